//! What an instruction's word does to control flow and to the general registers, in the frame
//! state's terms. It comes from the table's effects, so it holds for raw words too.

use arm64_asm::Width;
use arm64_asm::effects::{AccessSize, Effects, Flow, Register};
use arm64_asm::internal::{
    Outline, based_access, effects_of_word, forms, pointer_sum, reference_of_word, streaming_switch,
};
use arm64_asm::operand::Operand;

/// A general register's number, where 31 is sp. The zero register is never one.
pub(super) type Number = u8;

pub(super) const FP: Number = 29;
pub(super) const LR: Number = 30;
pub(super) const SP: Number = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// `b`, by so many bytes.
    Jump(i64),
    /// A conditional branch.
    Branch(i64),
    /// `bl` by so many bytes, or a call through a register.
    Call(Option<i64>),
    /// `br`, or `ret` through another register than x30.
    IndirectJump,
    Return,
    /// `udf`.
    Trap,
    /// `brk` or `hlt`, after which a debugger may go on.
    Breakpoint,
    /// `smstart` or `smstop`: whether streaming mode is then on.
    SetStreaming(bool),
    /// A 64-bit sum or move. Without an amount, a register is added.
    Add {
        rd: Number,
        rn: Number,
        amount: Option<i64>,
    },
    /// sp becomes this register, rounded down to 16 bytes.
    AlignSp(Number),
    Access(Access),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Access {
    pub base: Number,
    /// The offset from the base before the instruction, and the number of bytes.
    pub extent: Option<(i64, i64)>,
    pub may_store: bool,
    /// What is added to the base. If that is not a constant, the base is among the writes.
    pub step: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Effect {
    pub action: Action,
    /// A bit for each register that may be written, other than by a constant step.
    pub writes: u32,
    /// A bit for each register whose value is used.
    pub reads: u32,
}

/// What a word's lowest two fields name, as a set of bits: x29, x30 and number 31 in the first, then
/// the same in the second.
const fn named_pointers(destinations: u32, sources: u32) -> u8 {
    (destinations >> FP | sources >> FP << 3) as u8
}

/// A further bit, which every word has.
const ANY_FIELDS: u8 = 1 << 6;

/// By a word's lowest ten bits, its `named_pointers`.
static NAMED: [u8; 1024] = {
    let (mut table, mut fields) = ([0; 1024], 0);
    while fields < table.len() {
        table[fields] = named_pointers(1 << (fields % 32), 1 << (fields / 32)) | ANY_FIELDS;
        fields += 1;
    }
    table
};

/// By a word's top bits, which of those make it worth decoding.
static WORTH_DECODING: [u8; 1 << (32 - Outline::SHIFT)] = {
    let mut table = [ANY_FIELDS; 1 << (32 - Outline::SHIFT)];
    let mut index = 0;
    while index < table.len() {
        if let Outline::Plain { written, read } = Outline::of(index) {
            table[index] = named_pointers(written, read & !(1 << LR));
        }
        index += 1;
    }
    table
};

/// A quick test: false if `word` leaves control flow, sp, x29, x30 and `pointer` alone.
#[inline(always)]
pub(super) fn may_matter(word: u32, pointer: Number) -> bool {
    let names = |field: u32| field & 31 == pointer.into();
    WORTH_DECODING[word as usize >> Outline::SHIFT] & NAMED[word as usize % 1024] != 0
        || (pointer != SP && (names(word) || names(word >> 5)))
}

/// Whether `word` loads or stores at an offset from x29 that is a multiple of its size, and writes
/// none of x29, x30 and `pointer`.
#[inline(always)]
pub(super) fn is_aligned_frame_access(word: u32, pointer: Number) -> bool {
    word >> 5 & 31 == FP.into()
        && (is_usual_local_access(word, pointer) || is_aligned_access(word, pointer))
}

/// A quick test that most accesses of a local pass: an aligned `ldur` or `stur` of up to eight bytes,
/// whose register's number is not that of a pointer. The table's effects say the same of each.
#[inline(always)]
pub(super) fn is_usual_local_access(word: u32, pointer: Number) -> bool {
    const MASK: u32 = 0x3ba0_0c00;
    const BITS: u32 = 0x3800_0000;
    let (bytes, offset, pointers) = (
        1 << (word >> 30),
        word >> 12,
        1 << FP | 1 << LR | 1 << pointer,
    );
    word & MASK == BITS && offset & (bytes - 1) == 0 && pointers & 1_u32 << (word & 31) == 0
}

#[inline(never)]
pub(super) fn is_aligned_access(word: u32, pointer: Number) -> bool {
    let effects = effects_of_word(word);
    let keeps_pointers = effects.writes().general_mask() & (1 << FP | 1 << LR | 1 << pointer) == 0;
    let extent = access(&effects, word).and_then(|access| access.extent);
    let is_aligned = |(offset, bytes): (i64, i64)| {
        matches!(bytes, 1 | 2 | 4 | 8 | 16) && offset & (bytes - 1) == 0
    };
    keeps_pointers && extent.is_some_and(is_aligned)
}

/// Whether `word` uses the vector register of this number.
pub(super) fn may_use_vector(word: u32, vector: u8) -> bool {
    let effects = effects_of_word(word);
    (effects.reads() | effects.writes()).contains(Register::V(vector))
}

pub(super) fn decode(word: u32) -> Effect {
    let effects = effects_of_word(word);
    let mut reads = effects.reads().general_mask();
    let mut writes = effects.writes().general_mask();
    let distance = || reference_of_word(word).map_or(0, |field| field.decode(word));
    let switch = || {
        effects
            .writes()
            .contains(Register::Ffr)
            .then(|| streaming_switch(word))?
    };
    let action = match effects.flow() {
        Flow::Jump => Action::Jump(distance()),
        Flow::Branch => Action::Branch(distance()),
        Flow::Call => Action::Call(Some(distance())),
        Flow::IndirectCall => Action::Call(None),
        Flow::Return if reads & 1 << LR != 0 => Action::Return,
        Flow::Return | Flow::IndirectJump => Action::IndirectJump,
        Flow::Trap if forms::UDF_IMM.has(word) => Action::Trap,
        Flow::Trap => Action::Breakpoint,
        _ => (access(&effects, word).map(Action::Access))
            .or_else(|| sum(&effects, word))
            .or_else(|| switch().map(Action::SetStreaming))
            .unwrap_or(Action::Other),
    };
    match action {
        Action::Access(access) if access.step != 0 => writes &= !(1 << access.base),
        // Signing x30 or checking it does not change where it leads.
        Action::Other if forms::HINT_IMM.has(word) => writes &= !(1 << LR),
        // A value may be built in pieces, in a register that had none.
        Action::Other if effects.merges() => reads &= !writes,
        _ => {}
    }
    Effect {
        action,
        writes,
        reads,
    }
}

#[inline(always)]
fn access(effects: &Effects, word: u32) -> Option<Access> {
    let (memory, based) = (effects.memory()?, based_access(effects, word)?);
    let bytes = match memory.size() {
        AccessSize::Fixed(bytes) => Some(bytes.into()),
        _ => None,
    };
    Some(Access {
        base: based.base,
        extent: based.offset.zip(bytes),
        may_store: memory.stores(),
        step: based.step.unwrap_or(0),
    })
}

fn sum(effects: &Effects, word: u32) -> Option<Action> {
    use Operand::{Imm, Reg, ShiftedImm};
    if let Some((rd, rn)) = pointer_sum(effects, word) {
        let sums = [
            (&forms::ADD_REG_REG_SHIFTED_IMM, 1),
            (&forms::SUB_REG_REG_SHIFTED_IMM, -1),
        ];
        let amount = sums
            .into_iter()
            .find_map(|(form, sign)| match form.decode(word)? {
                [Reg(to), _, ShiftedImm(added)] if to.width() == Width::W64 => {
                    Some(sign * (added.value() << added.amount()))
                }
                _ => None,
            });
        return Some(Action::Add { rd, rn, amount });
    }
    let [written, read] = [effects.writes(), effects.reads()].map(|set| set.general_mask());
    if written.count_ones() != 1 || read.count_ones() != 1 {
        return None;
    }
    let [rd, rn] = [written, read].map(|mask| mask.trailing_zeros() as Number);
    if rd == SP {
        return match forms::AND_REG_REG_IMM.decode(word)? {
            [Reg(to), _, Imm(mask)] if to.width() == Width::W64 && mask.value() == -16 => {
                Some(Action::AlignSp(rn))
            }
            _ => None,
        };
    }
    match forms::MOV_REG_REG.decode(word)? {
        [Reg(to), _] if to.width() == Width::W64 => Some(Action::Add {
            rd,
            rn,
            amount: Some(0),
        }),
        _ => None,
    }
}
