//! Accesses that miss the locals they are meant for.

use core::fmt;

use arm64_asm::ErrorKind;
use arm64_asm::internal::Buffer;

use super::Flow;
use super::state::{FrameId, FrameKind};
use crate::frame::shape::Shape;

/// An access that runs from the locals of an ordinary frame into its saved x29.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overrun {
    frame: FrameId,
    at: u32,
    /// From x29.
    offset: i64,
    bytes: i64,
}

/// A use of x29 where that points to a frame inside an ordinary one.
#[derive(Clone, Copy, Debug)]
pub(super) struct InnerUse {
    inner: FrameId,
    at: u32,
    offset: Option<i64>,
}

impl Flow {
    /// Notes an access of `bytes` at `offset` from x29.
    pub(super) fn note_frame_access(&mut self, at: u32, (offset, bytes): (i64, i64)) {
        if offset >= 0 || offset + bytes <= 0 || self.overrun.is_some() {
            return;
        }
        let is_ordinary = |&id: &FrameId| matches!(self.frame(id).kind, FrameKind::Ordinary(_));
        self.overrun = (self.state.frame().filter(is_ordinary)).map(|frame| Overrun {
            frame,
            at,
            offset,
            bytes,
        });
    }

    /// Notes that an instruction adds `offset`, or a register, to x29.
    pub(super) fn note_slot_use(&mut self, at: u32, offset: Option<i64>) {
        if let Some(inner) = self
            .state
            .frame()
            .filter(|&id| self.frame(id).inside.is_some())
        {
            self.inner_uses.push(InnerUse { inner, at, offset });
        }
    }

    /// A walk finds a frame's map by the return address in the next one, so none may be stale.
    pub(super) fn check_frames_are_linked(&self, buffer: &mut Buffer) {
        if let Some((at, location)) = self.unlinked_frame.filter(|_| buffer.stack_map_count() > 0) {
            let message = format_args!(
                "this frame is inside another and saves a stale x30, by which a walk would find \
                 the wrong stack map: give the outer frame a `stack_map` just before it"
            );
            buffer.fail_at(ErrorKind::InvalidOperand, at, location, message);
        }
    }

    /// Records the first error. It waits for the end, since only then has each `Frame` said which
    /// slots it gave out.
    pub(super) fn check_slots(&self, buffer: &mut Buffer) {
        if let Some(overrun) = self.overrun {
            let (frame, bytes) = (self.frame(overrun.frame), overrun.bytes);
            let location = frame.slot_uses.caller_near_end(overrun.offset);
            let locals = -i64::from(frame.floor.unwrap_or(0));
            let mut fail = |message: fmt::Arguments<'_>| {
                let location = location.unwrap_or(frame.location);
                buffer.fail_at(ErrorKind::InvalidOperand, overrun.at, location, message);
            };
            match frame.kind.shape().and_then(Shape::growth) {
                Some(_) => fail(format_args!(
                    "the access of {bytes} bytes at x29 - {} runs past the frame's locals, into \
                     the saved x29",
                    -overrun.offset
                )),
                None => fail(format_args!(
                    "the access of {bytes} bytes at `local({})` runs past the frame's {locals} \
                     bytes of locals, into the saved x29",
                    locals + overrun.offset
                )),
            }
        }
        for inner_use in &self.inner_uses {
            let inner = self.frame(inner_use.inner);
            let outer = inner.inside.map(|id| &self.frame(id).slot_uses);
            if outer.is_some_and(|uses| uses.may_have_given(inner_use.offset)) {
                let name = match inner.kind {
                    FrameKind::Exit { .. } => "exit",
                    _ => "VM",
                };
                return buffer.fail_at(
                    ErrorKind::InvalidOperand,
                    inner_use.at,
                    inner.location,
                    format_args!(
                        "`Frame::local` or `incoming` is used inside this {name} frame, where x29 \
                         points elsewhere: load the value, or take its address, before entering it"
                    ),
                );
            }
        }
    }
}
