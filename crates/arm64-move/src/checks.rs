//! Refusing runs whose instructions can each be moved, but that would do something else as a whole.

use alloc::vec;
use alloc::vec::Vec;

use arm64_asm::Feature;
use arm64_asm::registers::LR;
use arm64_disasm::effects::{Flow, Register};
use arm64_disasm::{Instruction, Mnemonic, decode};

use crate::plan::{Action, Step, loads_from};
use crate::source::Source;
use crate::{Error, ErrorKind};

/// The architecture promises progress only to an exclusive loop of at most this size.
const EXCLUSIVE_BYTES: usize = 128;

/// An instruction's part in a sequence that nothing may interrupt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    None,
    Prefix,
    /// The first of the three instructions of a memory copy or fill.
    Prologue,
    /// The second or the third.
    Sequel,
    ExclusiveLoad,
    ExclusiveStore,
}

fn part(instruction: &Instruction) -> Part {
    use Mnemonic::*;
    let mut features = instruction.requirement().alternatives().flatten();
    let is_mops = features.any(|feature| matches!(feature, Feature::Mops | Feature::MopsGo));
    match instruction.mnemonic() {
        Movprfx => Part::Prefix,
        Ldxr | Ldxrb | Ldxrh | Ldxp | Ldtxr | Ldaxr | Ldaxrb | Ldaxrh | Ldaxp | Ldatxr => {
            Part::ExclusiveLoad
        }
        Stxr | Stxrb | Stxrh | Stxp | Sttxr | Stlxr | Stlxrb | Stlxrh | Stlxp | Stltxr => {
            Part::ExclusiveStore
        }
        // The prologue tells the other two in the flags which algorithm it chose.
        _ if is_mops && instruction.effects().writes().contains(Register::Nzcv) => Part::Prologue,
        _ if is_mops => Part::Sequel,
        _ => Part::None,
    }
}

/// Checks that the run has the whole of each sequence, and joins the steps of each.
pub fn join_sequences(source: &Source<'_>, steps: &mut [Step]) -> Result<(), Error> {
    let parts = steps
        .iter()
        .map(|step| Ok(part(&source.decode(step.index)?)));
    let parts: Vec<Part> = parts.collect::<Result<_, Error>>()?;
    for (at, part) in parts.iter().enumerate() {
        let followers = match (part, &parts[at + 1..]) {
            (Part::Prefix, [_, ..]) => 1,
            (Part::Prologue, [Part::Sequel, Part::Sequel, ..]) => 2,
            (Part::Sequel, _) if steps[at].is_joined => 0,
            (Part::Prefix | Part::Prologue | Part::Sequel, _) => {
                return Err(source.error(steps[at].index, ErrorKind::SplitSequence));
            }
            _ => 0,
        };
        join(&mut steps[at + 1..][..followers]);
    }
    join_exclusives(source, steps, &parts)
}

fn join(steps: &mut [Step]) {
    steps.iter_mut().for_each(|step| step.is_joined = true);
}

/// Joins each exclusive load to the stores that follow it before the next such load.
fn join_exclusives(source: &Source<'_>, steps: &mut [Step], parts: &[Part]) -> Result<(), Error> {
    // The position of the load, and of the last step that is joined to it.
    let mut pair: Option<(usize, usize)> = None;
    let mut bytes = 0;
    for (at, part) in parts.iter().enumerate() {
        bytes += steps[at].action.max_bytes();
        let error = |kind| Err(source.error(steps[at].index, kind));
        match (part, pair) {
            // Two loads on different paths may share a store.
            (Part::ExclusiveLoad, Some((load, last))) if load == last => {}
            (Part::ExclusiveLoad, _) => (pair, bytes) = (Some((at, at)), 4),
            (Part::ExclusiveStore, None) => return error(ErrorKind::SplitExclusive),
            (Part::ExclusiveStore, Some((load, last))) => {
                let original = 4 * (steps[at].index + 1 - steps[load].index);
                if original <= EXCLUSIVE_BYTES && bytes > EXCLUSIVE_BYTES {
                    return error(ErrorKind::LongExclusive);
                }
                join(&mut steps[last + 1..=at]);
                pair = Some((load, at));
            }
            _ => {}
        }
    }
    match pair {
        Some((load, last)) if load == last => {
            Err(source.error(steps[load].index, ErrorKind::SplitExclusive))
        }
        _ => Ok(()),
    }
}

/// A moved call leaves an address in the copy in x30. Checks that the run only returns to it.
pub fn return_addresses(source: &Source<'_>, steps: &[Step]) -> Result<(), Error> {
    let mut pending = Vec::new();
    for step in steps {
        let instruction = source.decode(step.index)?;
        if let Flow::Call | Flow::IndirectCall = instruction.effects().flow() {
            // A call of the first word is recursion, and that word expects any return address.
            let successors = source.successors(step.index, &instruction);
            pending.extend(successors.into_iter().flatten().filter(|&index| index != 0));
        }
    }
    let mut is_seen = vec![false; source.words.len()];
    while let Some(index) = pending.pop() {
        if core::mem::replace(&mut is_seen[index], true) {
            continue;
        }
        let instruction = source.decode(index)?;
        let effects = instruction.effects();
        if effects.reads().contains(LR) && effects.flow() != Flow::Return {
            return Err(source.error(index, ErrorKind::ReturnAddress));
        }
        if !effects.writes().contains(LR) {
            pending.extend(source.successors(index, &instruction).into_iter().flatten());
        }
    }
    Ok(())
}

/// An indirect jump goes to an original address. Checks that the run has no code that only such a
/// jump could lead to, as the cases of a jump table are.
pub fn indirect_jumps(source: &Source<'_>, steps: &[Step]) -> Result<(), Error> {
    let mut is_explained = Vec::from_iter(source.words.iter().map(|&word| is_padding(word)));
    let mut jump = None;
    for step in steps {
        is_explained[step.index] = true;
        if let Action::LoadCopy(words) = &step.action {
            is_explained[words.clone()].fill(true);
        }
        if source.decode(step.index)?.effects().flow() == Flow::IndirectJump {
            jump = jump.or(Some(step.index));
        }
    }
    match jump {
        Some(index) if is_explained.contains(&false) => {
            Err(source.error(index, ErrorKind::IndirectJumpInside))
        }
        _ => Ok(()),
    }
}

fn is_padding(word: u32) -> bool {
    decode(word).is_ok_and(|one| matches!(one.mnemonic(), Mnemonic::Nop | Mnemonic::Udf))
}

/// Checks that `rest`, the part of the function that stays, can do without the words of `run`.
pub fn references_from(rest: &Source<'_>, run: &Source<'_>) -> Result<(), Error> {
    for (index, &word) in rest.words.iter().enumerate() {
        let (Ok(instruction), address) = (decode(word), rest.address_of(index)) else {
            continue;
        };
        let Some(target) = instruction.target(address) else {
            continue;
        };
        let depends = match instruction.mnemonic() {
            Mnemonic::Adrp | Mnemonic::Prfm => false,
            // Recursion and the function's own address lead through a hook, as any other call does.
            Mnemonic::Bl | Mnemonic::Adr if target == run.address => false,
            _ => run.index_of(target).is_some() || loads_from(run, &instruction, address),
        };
        if depends {
            return Err(rest.error(index, ErrorKind::ReferenceFromOutside));
        }
    }
    Ok(())
}
