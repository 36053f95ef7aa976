//! Checks that `CodeParts` keep the rules that an assembler keeps. Relocating, patching and
//! unwinding rely on them.

use alloc::collections::BTreeSet;
use core::ops::Range;

use super::{CodeParts, PartsError, narrow};
use crate::generated::forms::LDR_REG_DESTINATION;
use crate::notes::Nesting;
use crate::opcodes::{B, BL, BR, NOP};
use crate::operand::{Destination, Operand};
use crate::{
    Code, PatchKind, PatchPoint, Reference, Relocation, RelocationKind, RelocationTarget, Width,
};

const OUTSIDE: &str = "it is outside the code";
const REPEATED: &str = "an earlier one has the same name";

/// Nothing, or what is wrong.
type Verdict = Result<(), &'static str>;

#[inline] // As `Code::from_parts` is.
pub(super) fn all(parts: &CodeParts) -> Result<(), PartsError> {
    let size = parts.bytes.len();
    if size > Code::MAX_SIZE {
        return Err(PartsError::TooLarge(size));
    }
    if !parts.alignment.is_power_of_two() || !(4..=65_536).contains(&parts.alignment) {
        return Err(PartsError::Alignment(parts.alignment));
    }
    // Each of these takes the ranges of one list in turn.
    let in_order = || {
        let mut end = 0;
        move |range: Range<usize>| {
            ensure(range.start <= size && range.end <= size, OUTSIDE)?;
            ensure(end <= range.start, "it is not after the one before it")?;
            end = range.end;
            Ok(())
        }
    };

    each("symbols", &parts.symbols, |&(_, at)| {
        ensure(at <= size, OUTSIDE)
    })?;
    let mut names = BTreeSet::new();
    each("imports", &parts.imports, |name| {
        ensure(names.insert(name), REPEATED)
    })?;
    let mut names = BTreeSet::new();
    each("exports", &parts.exports, |(name, at)| {
        ensure(*at <= size, OUTSIDE)?;
        ensure(names.insert(name), REPEATED)
    })?;
    let mut next = in_order();
    each("relocations", &parts.relocations, |&item| {
        next(relocation(parts, item)?)
    })?;
    let mut next = in_order();
    each("marks", &parts.marks, |mark| {
        next(mark.offset()..mark.offset())
    })?;
    let mut next = in_order();
    each("comments", &parts.comments, |comment| {
        next(comment.offset()..comment.offset())
    })?;
    let mut next = in_order();
    each("data_ranges", &parts.data_ranges, |range| {
        ensure(!range.is_empty(), "it is empty")?;
        next(range.clone())
    })?;
    let mut next = in_order();
    each("trap_sites", &parts.trap_sites, |site| {
        let is_inside = is_instruction(parts, site.offset());
        ensure(is_inside, "it is not at an instruction")?;
        let resumes_inside = is_instruction(parts, site.resume());
        ensure(resumes_inside, "it does not resume at an instruction")?;
        next(site.offset()..site.offset() + 4)
    })?;
    let mut next = in_order();
    each("stack_maps", parts.stack_maps.iter(), |map| {
        let is_inside = is_instruction(parts, map.offset());
        ensure(is_inside, "it is not at an instruction")?;
        map.check()?;
        next(map.offset()..map.offset() + 4)
    })?;
    let (mut next, mut exits) = (in_order(), BTreeSet::new());
    each("lazy_exits", &parts.lazy_exits, |it| {
        let mut offsets = [it.call(), it.exit(), it.exit().wrapping_sub(4)].into_iter();
        let is_inside = offsets.all(|at| is_instruction(parts, at));
        ensure(is_inside, "its call or its exit is not at an instruction")?;
        ensure(exits.insert(it.exit()), "an earlier one has the same exit")?;
        next(it.call()..it.call() + 4)
    })?;
    let (mut next, mut nesting) = (in_order(), Nesting::OUTSIDE);
    each("unwind_steps", &parts.unwind_steps, |&(at, step)| {
        next(at..at)?;
        nesting.advance(narrow(at), step)
    })?;
    each("patch_points", &parts.patch_points, |&point| {
        patch_point(parts, point)
    })?;
    let mut next = in_order();
    each("source_positions", &parts.source_positions, |position| {
        ensure(!position.range.is_empty(), "it is empty")?;
        ensure(position.line != 0, "lines are counted from 1")?;
        next(position.range.clone())
    })
}

fn each<T>(
    list: &'static str,
    items: impl IntoIterator<Item = T>,
    mut check: impl FnMut(T) -> Verdict,
) -> Result<(), PartsError> {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|reason| PartsError::Item {
            list,
            index,
            reason,
        })
    })
}

fn ensure(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn instruction(parts: &CodeParts, offset: usize) -> Result<u32, &'static str> {
    let bytes = (parts.bytes.get(offset..)).and_then(<[u8]>::first_chunk);
    let word = u32::from_le_bytes(*bytes.ok_or(OUTSIDE)?);
    ensure(offset % 4 == 0, "it is not at a multiple of 4 bytes").map(|()| word)
}

/// Whether an instruction starts at `offset`. The ranges of data must have been checked.
fn is_instruction(parts: &CodeParts, offset: usize) -> bool {
    let data = &parts.data_ranges;
    let next = data.get(data.partition_point(|range| range.end <= offset));
    instruction(parts, offset).is_ok() && next.is_none_or(|range| offset + 4 <= range.start)
}

/// Gives the bytes that it writes.
fn relocation(parts: &CodeParts, relocation: Relocation) -> Result<Range<usize>, &'static str> {
    match relocation.target {
        RelocationTarget::Absolute(_) => {}
        RelocationTarget::Offset(target) => {
            let is_inside = target <= parts.bytes.len();
            ensure(is_inside, "its target is outside the code")?;
        }
        RelocationTarget::Symbol { import, .. } => {
            let is_listed = (import as usize) < parts.imports.len();
            ensure(is_listed, "its symbol is not among the imports")?;
        }
    }
    let at = relocation.offset();
    let len = match relocation.kind {
        RelocationKind::Address64 => 8,
        RelocationKind::ScaledPageOffset12(_) => {
            let is_symbol = matches!(relocation.target, RelocationTarget::Symbol { .. });
            ensure(is_symbol, "its target must be a symbol")?;
            instruction(parts, at).map(|_| 4)?
        }
        RelocationKind::Field(_) | RelocationKind::Shortcut26 | RelocationKind::PageOffset12 => {
            instruction(parts, at).map(|_| 4)?
        }
    };
    Ok(at..at.saturating_add(len))
}

fn patch_point(parts: &CodeParts, point: PatchPoint) -> Verdict {
    let (at, literal) = (point.offset(), point.literal());
    let word = instruction(parts, at)?;
    ensure(literal.saturating_add(8) <= parts.bytes.len(), OUTSIDE)?;
    let is_aligned = literal % 8 == 0 && parts.alignment >= 8;
    ensure(is_aligned, "its literal must be aligned to 8 bytes")?;

    let loads_literal = |word: u32, from: usize| {
        let source = Destination::Relative(literal as i64 - from as i64);
        matches!(
            LDR_REG_DESTINATION.decode(word),
            Some([Operand::Reg(to), Operand::Destination(found)])
                if to.width() == Width::W64 && found == source
        )
    };
    let opcode = match point.kind {
        PatchKind::Constant => return ensure(loads_literal(word, at), "it loads something else"),
        PatchKind::Call => BL,
        PatchKind::Jump => B,
    };
    let is_branch = word == NOP || word & !Reference::Branch26.mask() == opcode;
    ensure(is_branch, "its instruction is not of its kind")?;
    let trampoline = literal.checked_sub(8).ok_or(OUTSIDE)?;
    let load = instruction(parts, trampoline)?;
    let jumps = instruction(parts, trampoline + 4)? == BR | (load & 31) << 5;
    let is_whole = loads_literal(load, trampoline) && jumps;
    ensure(is_whole, "there is no trampoline before its literal")
}
