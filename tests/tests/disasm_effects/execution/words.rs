//! Sample words of each encoding.

use std::collections::{BTreeSet, HashMap};

use arm64_disasm::internal::{self, Candidate};
use arm64_disasm::operand::Operand;
use arm64_disasm::{Instruction, decode, decode_without_aliases};
use arm64_masm::asm::internal::SYSTEM_REGISTERS;

use crate::rows::{Identity, identity};

/// Some rows exist for one value of a field alone, such as a register that is sp.
const TRIES: usize = 1 << 13;
/// The top ten bits of hints, barriers, `sys`, `mrs` and `msr`, and of their 128-bit forms.
const SYSTEM: [u32; 2] = [0xd500_0000, 0xd540_0000];
/// Of the system words without a name, one in so many is sampled.
const UNNAMED_STEP: usize = 509;

pub struct Sampler {
    operand_bits: Vec<u32>,
    system_words: HashMap<Identity, Vec<Instruction>>,
}

impl Sampler {
    pub fn new() -> Self {
        let operand_bits = Vec::from_iter(seeded::operand_bits(seeded::test_seed()).take(TRIES));
        Self {
            system_words: system_words(&operand_bits),
            operand_bits,
        }
    }

    /// Words that must all be run, as each names its own operation or system register.
    pub fn named(&self, row: Candidate) -> &[Instruction] {
        let words = self.system_words.get(&identity(row.form, row.encoding));
        words.map_or(&[], Vec::as_slice)
    }

    /// Predictable words: with the lowest operands, the highest, and then random ones.
    pub fn random(&self, row: Candidate) -> impl Iterator<Item = Instruction> {
        let (free, fixed) = (!row.mask & !row.encoding.mask, row.bits | row.encoding.bits);
        let (edges, random) = self.operand_bits.split_at(2);
        let (before, after) = random.split_at(fixed as usize % random.len());
        let words = (edges.iter().chain(after).chain(before)).filter_map(move |bits| {
            let mut rules = row.encoding.rules.iter();
            rules.try_fold(fixed | bits & free, |word, rule| rule.apply(word))
        });
        let wanted = identity(row.form, row.encoding);
        words.filter_map(move |word| spellings(word).find(|one| identity_of(one) == wanted))
    }
}

/// QEMU takes `hlt #0xf000` as a request to the host, which its registers describe.
pub fn is_semihosting(word: u32) -> bool {
    word == 0xd45e_0000
}

/// The word with and without aliases.
pub fn spellings(word: u32) -> impl Iterator<Item = Instruction> {
    let decoders = [decode, decode_without_aliases].into_iter();
    let instructions = decoders.filter_map(move |decode| decode(word).ok());
    instructions.filter(move |one| !one.is_unpredictable() && !is_semihosting(word))
}

fn identity_of(instruction: &Instruction) -> Identity {
    let form = internal::form(instruction);
    identity(form, internal::encoding(instruction))
}

/// Chance would not find the few words that have a keyword, so this goes through them all.
fn system_words(random: &[u32]) -> HashMap<Identity, Vec<Instruction>> {
    let registers = SYSTEM_REGISTERS
        .iter()
        .map(|(_, one)| u32::from(one.bits()));
    // The 16 bits of a system register are those of an operation, under the bit that says "read".
    let accesses = registers.flat_map(|bits| [bits, bits | 1 << 16]);
    let others = (0..1 << 15).chain(1 << 16..3 << 15).filter(|&operation| {
        let is_named = |low| decode(SYSTEM[0] | operation << 5 | low).is_ok_and(has_name);
        is_named(0) || is_named(31)
    });
    let unnamed = (0..1 << 17).step_by(UNNAMED_STEP);

    let mut by_encoding: HashMap<_, Vec<_>> = HashMap::new();
    for operation in BTreeSet::from_iter(accesses.chain(others).chain(unnamed)) {
        let register = random[operation as usize % random.len()] % 31;
        for space in SYSTEM {
            let words = [register, register & !1, 31].map(|low| space | operation << 5 | low);
            for instruction in words.into_iter().flat_map(spellings) {
                let known = by_encoding.entry(identity_of(&instruction)).or_default();
                let is_repeat = |last: &Instruction| last.word() >> 5 == instruction.word() >> 5;
                if !known.last().is_some_and(is_repeat) {
                    known.push(instruction);
                }
            }
        }
    }
    by_encoding
}

fn has_name(instruction: Instruction) -> bool {
    let is_generic = |operand: &Operand| matches!(operand, Operand::SysReg(_) | Operand::Cr(_));
    !instruction.operands().iter().any(is_generic)
}
