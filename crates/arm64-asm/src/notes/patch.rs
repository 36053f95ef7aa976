//! Constants, calls and jumps that may be changed while the code runs.

use crate::Code;
use crate::buffer::Buffer;
use crate::parts::narrow;

/// What a [`PatchPoint`] is, and so which instructions it consists of.
///
/// While another thread may be running them, only `b`, `bl` and `nop` are rewritten, and aligned
/// literals, which are data. So a constant is a literal, and so is a far target:
///
/// ```text
/// Constant                          Call or Jump
/// offset:   ldr   Xd, literal       offset:       bl or b, to anywhere; or nop
///           ...                                   ...
/// literal:  .quad value             literal - 8:  ldr   x16, literal      (or x17)
///                                   literal - 4:  br    x16
///                                   literal:      .quad target
/// ```
///
/// The literal is at a multiple of 8 and belongs to this patch point alone. It may be anywhere in
/// reach, such as behind a jump just after the instruction, or at the end of the code.
///
/// A call or jump to a label starts out going straight there, and its literal is unused. One to an
/// address starts out going to its trampoline, with a
/// [`Shortcut26`](crate::RelocationKind::Shortcut26) relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PatchKind {
    /// A 64-bit constant.
    Constant,
    /// A `bl`, or a `nop` while it is switched off.
    Call,
    /// A `b`, or a `nop` while it is switched off.
    Jump,
}

/// A constant, call or jump that may be changed after the code is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PatchPoint {
    pub(crate) tag: u64,
    pub(crate) kind: PatchKind,
    pub(crate) offset: u32,
    pub(crate) literal: u32,
}

impl PatchPoint {
    /// A patch point for [`CodeParts`](crate::CodeParts).
    pub fn new(offset: usize, kind: PatchKind, literal: usize, tag: u64) -> Self {
        Self {
            tag,
            kind,
            offset: narrow(offset),
            literal: narrow(literal),
        }
    }

    /// The user's tag. Patch points that share one are patched together.
    pub fn tag(self) -> u64 {
        self.tag
    }

    /// What it is.
    pub fn kind(self) -> PatchKind {
        self.kind
    }

    /// Where the `ldr`, `bl`, `b` or `nop` is.
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Where the eight bytes of the constant or of the far target are.
    pub fn literal(self) -> usize {
        self.literal as usize
    }
}

impl Buffer {
    /// Records a patch point whose instruction and literal have the shape that [`PatchKind`]
    /// shows. Call it once both offsets are known, in any order of patch points.
    pub fn add_patch_point(&mut self, tag: u64, kind: PatchKind, offset: u32, literal: u32) {
        self.require_alignment(8);
        self.notes.patch_points.push(PatchPoint {
            tag,
            kind,
            offset,
            literal,
        });
    }
}

impl Code {
    /// The patch points, in no particular order.
    #[inline]
    pub fn patch_points(&self) -> &[PatchPoint] {
        &self.notes.patch_points
    }
}
