//! Changing constants, calls and jumps while other threads run them.
//!
//! The rule is in the Arm Architecture Reference Manual (DDI 0487), "Concurrent modification and
//! execution of instructions": a thread that runs an instruction while it is replaced executes the
//! old or the new one only if both are among a few, such as `b`, `bl` and `nop`. Those three are
//! all that is written here. Everything else is an aligned 8-byte literal, which is data, and which
//! `ldr` reads in one piece.

use alloc::boxed::Box;

use crate::opcodes::{B, BL, NOP};
use crate::{Code, PatchKind, PatchPoint, Reference};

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

/// One write of a patch: an offset in the code, and the little-endian value to put there.
///
/// If another thread may be running the code, each must be a single atomic store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PatchStore {
    /// A constant or a far target, at a multiple of 8. It is data, and needs no cache flush.
    Literal(usize, u64),
    /// A `b`, `bl` or `nop`. Flush the instruction cache for it afterwards.
    Instruction(usize, u32),
}

/// The patch points of a [`Code`], indexed by tag, for a runtime that patches code in its own memory.
///
/// It works out what to write and writes nothing. `arm64-jit` and `arm64-sim` patch through it.
///
/// ```
/// use arm64_asm::{Code, Patch, PatchError, PatchPoints, PatchStore};
///
/// /// Patches a copy of `code` that will run at `base`, and that no thread is running.
/// fn patch(code: &Code, memory: &mut [u8], base: u64, tag: u64, to: Patch) -> Result<(), PatchError> {
///     for store in PatchPoints::of(code).plan(base, tag, to)? {
///         match store {
///             PatchStore::Literal(at, value) => memory[at..at + 8].copy_from_slice(&value.to_le_bytes()),
///             PatchStore::Instruction(at, word) => memory[at..at + 4].copy_from_slice(&word.to_le_bytes()),
///         }
///     }
///     Ok(())
/// }
///
/// let refused = patch(&Code::default(), &mut [], 0x1000, 7, Patch::Off);
/// assert_eq!(refused, Err(PatchError::UnknownTag(7)));
/// ```
#[derive(Clone, Debug)]
pub struct PatchPoints(Box<[PatchPoint]>);

impl PatchPoints {
    /// Copies the patch points of `code`, which may then be dropped.
    #[inline] // So that only a loader compiles it, with its sort.
    pub fn of(code: &Code) -> Self {
        let mut points = Box::<[PatchPoint]>::from(code.patch_points());
        points.sort_unstable_by_key(|point| point.tag());
        Self(points)
    }

    /// The stores that apply `patch` to every point under `tag`, in code that runs at `base`.
    ///
    /// Other threads must see them in this order, so that one that takes a new branch finds its
    /// new target.
    ///
    /// # Errors
    ///
    /// See [`PatchError`]. If one of the points cannot take the patch, none gets it.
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
        let distance =
            Reference::Branch26.distance(base.wrapping_add(point.offset() as u64), target);
        Some(opcode | Reference::Branch26.encode(distance)?)
    };
    let (literal, instruction) = match (point.kind(), patch) {
        (PatchKind::Constant, Patch::Constant(value)) => (Some(value), None),
        (PatchKind::Call | PatchKind::Jump, Patch::Off) => (None, Some(NOP)),
        (PatchKind::Call | PatchKind::Jump, Patch::Target(target)) => {
            if target % 4 != 0 {
                return Err(PatchError::MisalignedTarget(target));
            }
            let trampoline = base.wrapping_add((point.literal() - TRAMPOLINE_BYTES) as u64);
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
