//! Changing constants, calls and jumps while other threads run them.
//!
//! The rule is in the Arm Architecture Reference Manual (DDI 0487), "Concurrent modification and
//! execution of instructions": a thread that runs an instruction while it is replaced executes the
//! old or the new one only if both are among a few, such as `b`, `bl` and `nop`. Those three are
//! all that is written here. Everything else is an aligned 8-byte literal, which is data, and which
//! `ldr` reads in one piece.

use alloc::boxed::Box;

use crate::{PatchKind, PatchPoint, Reference};

const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
const NOP: u32 = 0xd503_201f;
/// The `ldr` and the `br` before a far target.
const TRAMPOLINE_BYTES: usize = 8;

/// What a patch point is to become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Patch {
    /// A constant gets this value.
    Constant(u64),
    /// A call or jump goes to this address: directly if that is in reach, and otherwise through its
    /// trampoline, which changes `x16` or `x17`.
    Target(u64),
    /// A call or jump does nothing, until it gets a target again.
    Off,
}

/// Why a [`Patch`] was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PatchError {
    /// No patch point has this tag.
    #[error("the code has no patch point with the tag {0}")]
    UnknownTag(u64),
    /// A constant was to get a target, or a call or jump a constant.
    #[error("the patch point with the tag {tag} is a {kind:?}, which cannot take {patch:?}")]
    #[non_exhaustive]
    WrongKind {
        /// Its tag.
        tag: u64,
        /// What it is.
        kind: PatchKind,
        /// What it was to become.
        patch: Patch,
    },
    /// A call or jump was to go to an address at which no instruction can be.
    #[error("the target {0:#x} is not a multiple of 4")]
    MisalignedTarget(u64),
}

/// A value to write in one piece, after its offset in the code.
#[derive(Clone, Copy, Debug)]
pub enum PatchStore {
    /// A constant or a far target.
    Literal(usize, u64),
    /// A `b`, `bl` or `nop`.
    Instruction(usize, u32),
}

/// A function's patch points, in the order of their tags.
#[derive(Debug)]
pub struct PatchPoints(Box<[PatchPoint]>);

impl PatchPoints {
    /// A sorted copy of `points`.
    pub fn new(points: &[PatchPoint]) -> Self {
        let mut points = Box::<[PatchPoint]>::from(points);
        points.sort_unstable_by_key(|point| point.tag());
        Self(points)
    }

    /// What to write, in order, into the code at `base`, if every point under `tag` takes `patch`.
    pub fn plan(
        &self,
        base: u64,
        tag: u64,
        patch: Patch,
    ) -> Result<impl Iterator<Item = PatchStore>, PatchError> {
        let from_first = &self.0[self.0.partition_point(|point| point.tag() < tag)..];
        let points = &from_first[..from_first.partition_point(|point| point.tag() == tag)];
        if points.is_empty() {
            return Err(PatchError::UnknownTag(tag));
        }
        let plans = points.iter().map(move |&point| stores(point, base, patch));
        plans.clone().try_for_each(|plan| plan.map(drop))?;
        Ok(plans.flatten().flatten().flatten())
    }
}

/// The literal comes first: a thread that takes the new branch must find the new target.
fn stores(
    point: PatchPoint,
    base: u64,
    patch: Patch,
) -> Result<[Option<PatchStore>; 2], PatchError> {
    let branch_to = |target: u64| {
        let opcode = if point.kind() == PatchKind::Call {
            BL
        } else {
            B
        };
        let distance = Reference::Branch26.distance(base + point.offset() as u64, target);
        Some(opcode | Reference::Branch26.encode(distance)?)
    };
    let (literal, instruction) = match (point.kind(), patch) {
        (PatchKind::Constant, Patch::Constant(value)) => (Some(value), None),
        (PatchKind::Call | PatchKind::Jump, Patch::Off) => (None, Some(NOP)),
        (PatchKind::Call | PatchKind::Jump, Patch::Target(target)) => {
            if target % 4 != 0 {
                return Err(PatchError::MisalignedTarget(target));
            }
            let trampoline = base + (point.literal() - TRAMPOLINE_BYTES) as u64;
            match branch_to(target) {
                // The literal stays for a thread that is in the trampoline, because a near
                // target need not be a landing pad for `br`.
                Some(direct) => (None, Some(direct)),
                None => (Some(target), branch_to(trampoline)),
            }
        }
        (kind, patch) => {
            let tag = point.tag();
            return Err(PatchError::WrongKind { tag, kind, patch });
        }
    };
    Ok([
        literal.map(|value| PatchStore::Literal(point.literal(), value)),
        instruction.map(|word| PatchStore::Instruction(point.offset(), word)),
    ])
}
