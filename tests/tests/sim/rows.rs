//! The rows of the instruction table that the simulator promises, and words of each.

use std::collections::HashSet;
use std::ptr;

use arm64_disasm::internal::{self, Candidate};
use arm64_disasm::{Instruction, decode, decode_without_aliases};
use arm64_masm::asm::FeatureSet;

/// Each encoding that a processor with `features` has.
///
/// `ARM64_SIM_ROWS=fadd,fmul` narrows them to some mnemonics.
pub fn rows(features: FeatureSet) -> Vec<Candidate> {
    let wanted = std::env::var("ARM64_SIM_ROWS").ok();
    let mut seen = HashSet::new();
    let rows: Vec<_> = internal::candidates()
        .filter(|row| row.encoding.needs.alternative_in(features).is_some())
        .filter(|row| {
            wanted
                .as_ref()
                .is_none_or(|names| names.split(',').any(|name| name == row.form.mnemonic))
        })
        // Spellings of `sys`, whose few keywords random bits do not find.
        .filter(|row| !["dc", "ic", "at", "tlbi"].contains(&row.form.mnemonic))
        .filter(|row| seen.insert((ptr::from_ref(row.encoding), row.bits)))
        .collect();
    assert!(!rows.is_empty() || wanted.is_some());
    rows
}

/// Predictable instructions of the row: with its lowest operands, its highest, and then random
/// ones. There are none if the decoder prefers another row for all its words.
pub fn instructions(row: Candidate) -> impl Iterator<Item = Instruction> {
    // Some rows exist for one value of a field alone, such as a register that is sp.
    const TRIES: usize = 4096;
    let free = !row.mask & !row.encoding.mask;
    let fixed = row.bits | row.encoding.bits;
    let operands = seeded::operand_bits(seeded::test_seed() << 32 | u64::from(fixed));
    let words = operands.take(TRIES).map(move |bits| fixed | bits & free);
    let of_row = move |it: &Instruction| ptr::eq(internal::encoding(it), row.encoding);
    let read = move |word| {
        let plain = decode_without_aliases(word).ok().filter(of_row);
        plain.or_else(|| decode(word).ok().filter(of_row))
    };
    words.filter_map(read).filter(|it| !it.is_unpredictable())
}
