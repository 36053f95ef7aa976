//! What is known about the frame at one offset in the code.

use core::panic::Location;

use arm64_asm::operand::{RegList, XReg};

use super::stack::Stack;
use crate::frame::shape::Shape;
use crate::frame::slots::SlotUses;

/// An index into the frames that the code has opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FrameId(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameKind {
    /// That of `enter_frame`.
    Ordinary(Shape),
    /// The entry stub's: an ordinary frame whose locals are a VM frame's head.
    Entry(Shape),
    /// That of a VM's function.
    Vm,
    /// That through which a VM's code calls C.
    #[cfg_attr(not(feature = "runtime"), allow(dead_code))]
    Exit {
        /// A number that equal layouts share.
        layout: u32,
        /// The vector registers that leaving it restores.
        restored: RegList,
    },
}

impl FrameKind {
    /// The shape of a frame that `enter_frame` builds.
    pub fn shape(self) -> Option<Shape> {
        match self {
            Self::Ordinary(shape) | Self::Entry(shape) => Some(shape),
            Self::Vm | Self::Exit { .. } => None,
        }
    }
}

/// A frame that a macro has opened.
#[derive(Clone, Debug)]
pub(crate) struct OpenFrame {
    pub kind: FrameKind,
    /// The state to which leaving it leads.
    pub(super) outer: State,
    /// Where the stack pointer is from x29 while nothing is pushed, if that is fixed.
    pub(super) floor: Option<i32>,
    /// The nearest ordinary frame that it is inside of.
    pub(super) inside: Option<FrameId>,
    /// How many unbound labels were last branched to from it.
    pub(super) waiting_labels: u32,
    /// Whether the compiler still holds its `Frame`, and so says that the function goes on.
    pub(super) is_held: bool,
    /// Whether the function takes it apart itself, so that it is no stub that only builds it.
    pub(super) is_left_by_owner: bool,
    /// Whether the word below x29 is padding above the locals.
    pub has_padded_locals: bool,
    pub(super) slot_uses: SlotUses,
    pub(super) location: &'static Location<'static>,
}

/// What x29 points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Frames {
    Unknown,
    /// Whatever it did where the code was entered.
    Outside,
    /// This frame of the caller's.
    Callers(FrameId),
    /// Whatever it did before the function's frame, which has been left.
    Left,
    Open(FrameId),
}

/// What has happened to x30 since the last prologue. Where paths meet, the later variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Link {
    /// A call was the last to write it.
    Clobbered,
    Untouched,
    /// The compiler may have set it.
    Set,
}

/// How execution comes to be here, the surest way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// By a path from the start of the code, or from a prologue.
    Proven,
    /// By a path from this offset, to which no branch has led so far.
    Presumed(u32),
    /// Execution does not come here: the last instruction was a jump.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State {
    pub reach: Reach,
    pub frames: Frames,
    /// Whether the return address is saved, perhaps in a frame that the compiler built itself.
    pub has_frame: bool,
    pub link: Link,
    /// The most try handlers that may be linked in the innermost frame.
    pub handlers: u8,
    /// A bit for each list that they may be in. The runtime macros number the lists.
    pub handler_lists: u16,
    /// The selected stack pointer.
    pub pointer: XReg,
    pub stack: Stack,
    pub may_be_streaming: bool,
}

impl State {
    /// The state in which a function begins.
    pub fn at_entry(pointer: XReg) -> Self {
        Self {
            reach: Reach::Proven,
            frames: Frames::Outside,
            has_frame: false,
            link: Link::Untouched,
            handlers: 0,
            handler_lists: 0,
            pointer,
            stack: Stack::UNKNOWN,
            may_be_streaming: false,
        }
    }

    /// The innermost frame of the running function.
    pub fn frame(&self) -> Option<FrameId> {
        match self.frames {
            Frames::Open(id) => Some(id),
            _ => None,
        }
    }

    /// What a function finds that is called from here.
    pub(super) fn in_callee(&self) -> Self {
        Self {
            frames: match self.frames {
                Frames::Open(id) | Frames::Callers(id) => Frames::Callers(id),
                _ => Frames::Unknown,
            },
            reach: self.reach,
            may_be_streaming: self.may_be_streaming,
            ..Self::at_entry(self.pointer)
        }
    }

    /// What holds where this path and `other` meet. The stack pointer stays this one's.
    pub(super) fn join(&self, other: &Self, frames: &[OpenFrame]) -> Self {
        let is_same_frame = are_alike(self.frames, other.frames, frames);
        Self {
            reach: self.reach.min(other.reach),
            frames: if is_same_frame {
                self.frames
            } else {
                Frames::Unknown
            },
            has_frame: self.has_frame && other.has_frame,
            link: self.link.max(other.link),
            handlers: self.handlers.max(other.handlers),
            handler_lists: self.handler_lists | other.handler_lists,
            pointer: self.pointer,
            stack: match is_same_frame && self.pointer == other.pointer {
                true => self.stack.join(other.stack),
                false => Stack::UNKNOWN,
            },
            may_be_streaming: self.may_be_streaming || other.may_be_streaming,
        }
    }
}

/// Whether both frames are known, and are not alike.
pub(super) fn are_unlike(one: Frames, other: Frames, frames: &[OpenFrame]) -> bool {
    let is_known = |it| matches!(it, Frames::Outside | Frames::Left | Frames::Open(_));
    is_known(one) && is_known(other) && !are_alike(one, other, frames)
}

/// Two prologues that build the same frame may share a body.
pub(super) fn are_alike(one: Frames, other: Frames, frames: &[OpenFrame]) -> bool {
    match (one, other) {
        _ if one == other => true,
        (Frames::Outside | Frames::Left, Frames::Outside | Frames::Left) => true,
        (Frames::Open(one), Frames::Open(other)) => {
            let [one, other] = [one, other].map(|FrameId(index)| &frames[index as usize]);
            (one.kind, one.outer, one.has_padded_locals)
                == (other.kind, other.outer, other.has_padded_locals)
        }
        _ => false,
    }
}
