//! Each row of the instruction table on virtual registers that have all been spilled.
//!
//! A row that the simulator executes must give what it gives on physical registers. Any other must
//! find its operands' values in the registers that it names, and what it writes must be kept.

mod function;
mod runner;

use std::collections::BTreeSet;

use arm64_disasm::internal::Candidate;
use arm64_disasm::operand::Operand;
use arm64_disasm::{Instruction, Listing, Mnemonic};
use arm64_masm::asm::effects::{Flow, Register};
use arm64_regalloc::prelude::*;
use arm64_tests::property::effort;

use crate::rows::rows;
use crate::words::Sampler;
use function::Function;
pub use function::{every_feature, members, mentions};
use runner::Runner;

/// Predictable instructions of a row, those with many different registers first.
pub fn samples(sampler: &Sampler, row: Candidate) -> Vec<Instruction> {
    let mut all = Vec::from_iter(match sampler.named(row) {
        [] => Vec::from_iter(sampler.random(row).take(6 + 2 * effort() as usize)),
        named => named.iter().copied().take(8).collect(),
    });
    let registers = |it: &Instruction| function::named(it).len();
    all.sort_by_key(|it| (it.effects().writes().contains(Register::Sp), !registers(it)));
    all
}

/// Whether no function may have the instruction, by the guide.
fn is_forbidden(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    let leaves = matches!(effects.flow(), Flow::IndirectJump | Flow::Return);
    let unnamed = (effects.reads() | effects.writes()).without(function::named(instruction));
    let uses_scratch = unnamed.contains(X16) || unnamed.contains(X17);
    // `chkfeat` takes only x16, and `movprfx` cannot stand alone.
    let is_special = matches!(
        instruction.mnemonic(),
        Mnemonic::Chkfeat | Mnemonic::Movprfx
    );
    leaves || is_special || uses_scratch || effects.writes().contains(Register::Sp)
}

/// Whether it is in a tier that must do with four registers of each bank.
fn is_common(instruction: &Instruction) -> bool {
    let is_scalable = |register| {
        matches!(
            register,
            Register::Z(_) | Register::P(_) | Register::Za | Register::Zt0
        )
    };
    let registers = instruction.operands().iter().map(Operand::registers);
    !registers.flat_map(|set| set.iter()).any(is_scalable)
}

#[derive(Debug, Default)]
struct Tally {
    executed: usize,
    by_operands: usize,
    forbidden: usize,
}

fn compare(
    runner: &mut Runner,
    instruction: &Instruction,
    tally: &mut Tally,
) -> Result<(), String> {
    let needed = function::named(instruction).iter();
    let (general, vectors): (Vec<_>, Vec<_>) = needed.partition(|it| matches!(it, Register::X(_)));
    let first = |count: usize| (1_u32 << count.max(4)) - 1;
    // SME selects its slices with w8 to w15, and the lists of SVE have their own starts and strides.
    let pools = match is_common(instruction) {
        true => vec![(first(general.len()) << 2, first(vectors.len()) << 4)],
        false => vec![(0xff00, 0xff), (0xff00, u32::MAX >> 1)],
    };
    let mut attempts = pools
        .into_iter()
        .map(|pool| Function::new(instruction, pool));
    let has_zero_register = instruction.to_string().contains("zr");
    let first_attempt = attempts.next().unwrap();
    match (
        first_attempt.or_else(|error| attempts.next().unwrap_or(Err(error))),
        is_forbidden(instruction),
    ) {
        (Err(_), true) => tally.forbidden += 1,
        (Ok(_), true) => return Err("it is accepted".into()),
        // The pair x30, xzr has no virtual spelling.
        (Err(error), false) if error.message().contains("pair") && has_zero_register => {
            tally.forbidden += 1;
        }
        (Err(error), false) => return Err(error.message().into()),
        (Ok(function), false) => match runner.compare(instruction, &function) {
            Ok(true) => tally.executed += 1,
            Ok(false) => tally.by_operands += 1,
            Err(difference) => {
                return Err(format!("{difference}\n{}", Listing::new(&function.code)));
            }
        },
    }
    Ok(())
}

#[test]
fn every_row_is_allocated() {
    let (sampler, mut runner, mut tally) = (Sampler::new(), Runner::new(), Tally::default());
    let (mut failures, mut failed) = (Vec::new(), BTreeSet::new());
    for row in rows() {
        let mut samples = samples(&sampler, row);
        assert!(!samples.is_empty(), "`{}` has no sample", row.form.mnemonic);
        // Beyond the usual effort come those whose operands coincide.
        samples.truncate(effort() as usize);
        for instruction in samples {
            if let Err(failure) = compare(&mut runner, &instruction, &mut tally) {
                if failed.insert(row.form.mnemonic) {
                    // Only the first few come with their listings.
                    let lines = if failed.len() < 3 { usize::MAX } else { 1 };
                    let failure = Vec::from_iter(failure.lines().take(lines)).join("\n");
                    failures.push(format!("{instruction}: {failure}"));
                }
            }
        }
    }
    println!("{tally:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(tally.executed > 4500 && tally.forbidden < 100 * effort() as usize);
}
