//! Instructions that must stay together: prefixes, memory copies and fills, and exclusive loops.

use alloc::vec;
use alloc::vec::Vec;

use arm64_asm::Feature;
use arm64_asm::internal::broken_prefix_rule;
use arm64_disasm::effects::Register;
use arm64_disasm::{Instruction, Mnemonic};

use crate::plan::Step;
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
        _ if is_mops && instruction.effects().writes().contains(Register::Flags) => Part::Prologue,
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
            (Part::Prefix, [_, ..]) => {
                let [prefix, sequel] = [at, at + 1].map(|at| source.words[steps[at].index]);
                if broken_prefix_rule(prefix, sequel).is_some() {
                    return Err(source.error(steps[at].index, ErrorKind::Unpredictable));
                }
                1
            }
            (Part::Prologue, [Part::Sequel, Part::Sequel, ..]) => 2,
            (Part::Sequel, _) if steps[at].is_joined => 0,
            (Part::Prefix | Part::Prologue | Part::Sequel, _) => {
                return Err(source.error(steps[at].index, ErrorKind::SplitSequence));
            }
            _ => 0,
        };
        join(&mut steps[at + 1..][..followers]);
    }
    check_exclusives(source, steps, &parts)?;
    join_exclusives(source, steps, &parts)
}

fn join(steps: &mut [Step]) {
    steps.iter_mut().for_each(|step| step.is_joined = true);
}

/// Joins each step that lies on a path from an exclusive load to an exclusive store.
fn join_exclusives(source: &Source<'_>, steps: &mut [Step], parts: &[Part]) -> Result<(), Error> {
    if !parts.contains(&Part::ExclusiveLoad) {
        return Ok(());
    }
    let mut edges = Vec::new();
    for (from, step) in steps.iter().enumerate() {
        let successors = source.successors(step.index, &source.decode(step.index)?);
        let position = |index| steps.binary_search_by_key(&index, |step| step.index).ok();
        let positions = successors.into_iter().flatten().filter_map(position);
        edges.extend(positions.map(|to| (from, to)));
    }
    let after_load = reached_from(Part::ExclusiveLoad, parts, &edges);
    edges.iter_mut().for_each(|edge| *edge = (edge.1, edge.0));
    edges.sort_unstable();
    let before_store = reached_from(Part::ExclusiveStore, parts, &edges);
    for (at, step) in steps.iter_mut().enumerate() {
        step.is_joined |= match parts[at] {
            Part::ExclusiveLoad => false,
            Part::ExclusiveStore => after_load[at],
            _ => after_load[at] && before_store[at],
        };
    }
    Ok(())
}

/// For each step, whether `edges`, sorted by their starts, lead there from a step that is a `start`,
/// past no other exclusive access.
fn reached_from(start: Part, parts: &[Part], edges: &[(usize, usize)]) -> Vec<bool> {
    let mut is_reached = vec![false; parts.len()];
    let mut pending = Vec::from_iter((0..parts.len()).filter(|&at| parts[at] == start));
    while let Some(at) = pending.pop() {
        let own = &edges[edges.partition_point(|&(from, _)| from < at)..];
        for &(_, to) in own.iter().take_while(|&&(from, _)| from == at) {
            let is_exclusive = matches!(parts[to], Part::ExclusiveLoad | Part::ExclusiveStore);
            if !core::mem::replace(&mut is_reached[to], true) && !is_exclusive {
                pending.push(to);
            }
        }
    }
    is_reached
}

/// Checks that each exclusive load has a store after it, which stays near.
fn check_exclusives(source: &Source<'_>, steps: &[Step], parts: &[Part]) -> Result<(), Error> {
    // The position of the load, and of its last store.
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
            (Part::ExclusiveStore, Some((load, _))) => {
                let original = 4 * (steps[at].index + 1 - steps[load].index);
                if original <= EXCLUSIVE_BYTES && bytes > EXCLUSIVE_BYTES {
                    return error(ErrorKind::LongExclusive);
                }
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
