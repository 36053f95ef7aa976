//! Reading a VM's stack from Rust.

use core::iter::FusedIterator;
use core::ops::Range;

use arm64_asm::{FrameShape, Location, UnsavedRegister};

use super::StackLayout;
use super::exit_frames::{CODE_SLOT, SP_SLOT, SavedGeneral};
use super::stubs::{ADAPTOR_BYTES_SLOT, OUTER_EXIT_SLOT, SEAL, SEAL_SLOT};
use crate::runtime::layout::WORD;

/// What built a [`StackFrame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameKind {
    /// An [exit frame](super::ExitFrame): the VM called Rust here.
    Exit,
    /// The [entry stub](crate::MacroAssembler::entry_stub): Rust called the VM here.
    Entry,
    /// The [adaptor](crate::MacroAssembler::arguments_adaptor_stub).
    Adaptor,
    /// The VM's own code, which [gave](crate::MacroAssembler::enter_vm_frame) this function or
    /// marker. An [ordinary frame](crate::MacroAssembler::enter_frame) is one too, with whatever
    /// its locals have in that place.
    Vm(u64),
}

/// One frame of a [`StackWalk`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StackFrame {
    /// What built it.
    pub kind: FrameKind,
    /// Its x29.
    pub frame_pointer: u64,
    /// Where its code goes on when its callee returns. Where an exit frame's callee is Rust's, that
    /// is not walked, and there is none.
    pub return_address: Option<u64>,
    /// The addresses of its words below x29, down to the arguments of its callee. Of an exit
    /// frame, only the code object.
    pub slots: Range<u64>,
}

/// Why a stack cannot be walked: it is damaged, or is not laid out as the walk was told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WalkError {
    /// The reader refused an address, or it is not a multiple of 8.
    #[error("the stack cannot be read at {0:#x}")]
    Unreadable(u64),
    /// A frame's caller is not above it.
    #[error("the frame at {frame:#x} names {caller:#x} as its caller, which is not above it")]
    CallerNotAbove {
        /// The frame's x29.
        frame: u64,
        /// The x29 that it saved.
        caller: u64,
    },
    /// The entry frames lead back to this exit frame.
    #[error("the exit frame at {0:#x} is reached a second time")]
    Cycle(u64),
    /// A handler is in none of the frames, or out of order.
    #[error("the try handler at {0:#x} is not in any frame, or is out of order")]
    StrayHandler(u64),
    /// A stack map lists a register that is nowhere on the stack. The exit frame is not
    /// [`saving_registers`](super::ExitFrame::saving_registers), or the register does not outlast
    /// the call.
    #[error(transparent)]
    Unsaved(#[from] UnsavedRegister),
    /// A stack map lists a compressed reference at this address, but the tagging has none.
    #[error("the reference at {0:#x} is compressed, but the tagging has `References::Full`")]
    NotCompressed(u64),
    /// A frame that is to be invalidated waits at the call at this address, which has no
    /// [lazy exit](crate::MacroAssembler::lazy_exit).
    #[error("the call at {0:#x} has no lazy exit")]
    NoLazyExit(u64),
}

/// The frames of a VM, from the newest exit frame to the oldest entry frame. Rust's frames in
/// between are passed over.
///
/// It touches no memory itself. `read` gives the word at an address, or `None` if that is outside
/// the stack, so a debugger can walk another process and a damaged stack is an error.
#[derive(Clone, Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct StackWalk<R, L = fn(u64) -> Option<Location>> {
    stack: StackLayout,
    read: R,
    locate: L,
    /// The call at which the frame that was last given waits, if that is known.
    pub(super) call: Option<Location>,
    next: Next,
    /// How many exit frames there have been, and the last whose number was a power of two. Rust
    /// may have changed stacks between them, so their order shows nothing.
    exits: (u64, u64),
    /// The sealed entry frame that was last found ahead, or 0 if there was none.
    entry_ahead: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
enum Next {
    /// The exit frame at this address, or the end at 0.
    Exit(u64),
    CallerOf(u64),
}

impl<R: FnMut(u64) -> Option<u64>> StackWalk<R> {
    /// Starts from `top_frame`, the value of [`ExitLayout::top_frame`](super::ExitLayout). At 0
    /// there are no frames.
    pub fn new(stack: StackLayout, top_frame: u64, read: R) -> Self {
        Self {
            stack,
            read,
            locate: |_| None,
            call: None,
            next: Next::Exit(top_frame),
            exits: (0, 0),
            entry_ahead: None,
        }
    }

    /// Lets the walk look up each call, and so use [stack maps](crate::MacroAssembler::stack_map)
    /// and [lazy exits](crate::MacroAssembler::lazy_exit). `locate` is the machine's `locate_call`:
    /// it gets a return address, which may be signed.
    pub fn with_code<L: FnMut(u64) -> Option<Location>>(self, locate: L) -> StackWalk<R, L> {
        StackWalk {
            stack: self.stack,
            read: self.read,
            locate,
            call: None,
            next: self.next,
            exits: self.exits,
            entry_ahead: self.entry_ahead,
        }
    }
}

impl<R: FnMut(u64) -> Option<u64>, L: FnMut(u64) -> Option<Location>> StackWalk<R, L> {
    /// What the frame that was last given holds of its caller.
    pub(super) fn shape(&self) -> FrameShape {
        let shape = self.call.as_ref().and_then(Location::frame);
        shape.copied().unwrap_or(FrameShape::RECORD)
    }

    /// The x29 of that frame, or 0 if the next is not its caller.
    pub(super) fn last_frame(&self) -> u64 {
        match self.next {
            Next::CallerOf(frame) => frame,
            Next::Exit(_) => 0,
        }
    }

    /// Where the words of its caller begin.
    pub(super) fn lowest_of_next(&self) -> u64 {
        let bytes = self.shape().bytes().max(FrameShape::RECORD.bytes());
        self.last_frame().saturating_add_signed(bytes)
    }

    pub(super) fn word(&mut self, base: u64, bytes: i32) -> Result<u64, WalkError> {
        (base.checked_add_signed(bytes.into()))
            .filter(|address| address % u64::from(WORD) == 0)
            .and_then(&mut self.read)
            .ok_or(WalkError::Unreadable(offset(base, bytes)))
    }

    /// The address of a word, once the reader has vouched for it.
    pub(super) fn readable(&mut self, base: u64, bytes: u32) -> Result<u64, WalkError> {
        self.word(base, bytes as i32)
            .map(|_| offset(base, bytes as i32))
    }

    fn exit_frame(&mut self, frame_pointer: u64) -> Result<StackFrame, WalkError> {
        let (count, remembered) = &mut self.exits;
        if frame_pointer == *remembered {
            return Err(WalkError::Cycle(frame_pointer));
        }
        *count += 1;
        if count.is_power_of_two() {
            *remembered = frame_pointer;
        }
        self.word(frame_pointer, CODE_SLOT)?;
        (self.next, self.call) = (Next::CallerOf(frame_pointer), None);
        Ok(StackFrame {
            kind: FrameKind::Exit,
            frame_pointer,
            return_address: None,
            slots: code_object(frame_pointer),
        })
    }

    fn caller_of(&mut self, frame: u64, lowest: u64) -> Result<StackFrame, WalkError> {
        let (caller, return_address) = (self.word(frame, 0)?, self.word(frame, WORD as i32)?);
        if caller < lowest {
            return Err(WalkError::CallerNotAbove { frame, caller });
        }
        self.call = (self.locate)(return_address);
        let kind = self.kind_of(caller, lowest)?;
        self.next = match kind {
            FrameKind::Entry => Next::Exit(self.word(caller, OUTER_EXIT_SLOT)?),
            _ => Next::CallerOf(caller),
        };
        Ok(StackFrame {
            kind,
            frame_pointer: caller,
            return_address: Some(return_address),
            slots: match kind {
                FrameKind::Exit => code_object(caller),
                _ => lowest..caller,
            },
        })
    }

    /// What built `frame`, whose lowest word is at `lowest`. The marker is not enough, since an
    /// ordinary frame or an exit frame may have any value in its place.
    fn kind_of(&mut self, frame: u64, lowest: u64) -> Result<FrameKind, WalkError> {
        let marker = self.word(frame, StackLayout::MARKER_OFFSET)?;
        if offset(frame, StackLayout::MARKER_OFFSET) < lowest {
            // An ordinary frame that is too small to have a marker.
            return Ok(FrameKind::Vm(0));
        }
        // A frame with a map is not zeroed, so it may have what an earlier frame has left.
        if self
            .call
            .as_ref()
            .is_some_and(|it| it.stack_map().is_some())
        {
            return Ok(FrameKind::Vm(marker));
        }
        // No context is in its own frame, but an exit frame's extra words are.
        let (_, extra) = SavedGeneral::split(self.word(frame, SP_SLOT)?);
        if extra % 16 == 8 && lowest < extra && extra <= offset(frame, CODE_SLOT) {
            return Ok(FrameKind::Exit);
        }
        let is_size = |bytes: u64| bytes % u64::from(WORD) == 0 && bytes < 1 << 35;
        Ok(match marker {
            _ if marker == self.stack.entry_marker && self.is_entry(frame) => FrameKind::Entry,
            _ if marker == self.stack.adaptor_marker
                && lowest <= offset(frame, ADAPTOR_BYTES_SLOT)
                && is_size(self.word(frame, ADAPTOR_BYTES_SLOT)?) =>
            {
                FrameKind::Adaptor
            }
            _ => FrameKind::Vm(marker),
        })
    }

    /// Whether `frame`, which has the entry marker, is the last of the VM's before Rust's. It is,
    /// unless its callers lead to one with a seal.
    fn is_entry(&mut self, frame: u64) -> bool {
        if self.is_sealed(frame) {
            self.entry_ahead = None;
            return true;
        }
        if self.entry_ahead.is_none() {
            let mut next = Some(frame);
            while let Some(frame) = next.filter(|&frame| !self.is_sealed(frame)) {
                next = self.word(frame, 0).ok().filter(|&caller| caller > frame);
            }
            self.entry_ahead = Some(next.unwrap_or(0));
        }
        self.entry_ahead == Some(0)
    }

    fn is_sealed(&mut self, frame: u64) -> bool {
        self.word(frame, StackLayout::MARKER_OFFSET) == Ok(self.stack.entry_marker)
            && self.word(frame, SEAL_SLOT) == Ok(frame ^ SEAL)
    }
}

impl<R: FnMut(u64) -> Option<u64>, L: FnMut(u64) -> Option<Location>> Iterator for StackWalk<R, L> {
    type Item = Result<StackFrame, WalkError>;

    fn next(&mut self) -> Option<Self::Item> {
        let lowest = self.lowest_of_next();
        // An error leaves the end in place.
        match core::mem::replace(&mut self.next, Next::Exit(0)) {
            Next::Exit(0) => None,
            Next::Exit(frame_pointer) => Some(self.exit_frame(frame_pointer)),
            Next::CallerOf(frame) => Some(self.caller_of(frame, lowest)),
        }
    }
}

impl<R: FnMut(u64) -> Option<u64>, L: FnMut(u64) -> Option<Location>> FusedIterator
    for StackWalk<R, L>
{
}

/// The one slot of the exit frame at `frame` that has a value.
fn code_object(frame: u64) -> Range<u64> {
    offset(frame, CODE_SLOT)..offset(frame, CODE_SLOT + WORD as i32)
}

pub(super) fn offset(base: u64, bytes: i32) -> u64 {
    base.wrapping_add_signed(bytes.into())
}
