//! The compiler's handle on a frame, which gives out its slots.

use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::fmt;
use core::ops::Range;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::Token;
use arm64_asm::operand::{Integer, MemMode};
use arm64_asm::prelude::*;

use super::flow::FrameId;
use super::shape::Shape;
use super::slots::SlotUses;
use crate::MacroAssembler;

/// More bytes of stack arguments than any function has.
const MOST_INCOMING: i64 = 1 << 30;

/// The frame of the function that is being emitted; see [`MacroAssembler::enter_frame`].
#[derive(Debug)]
#[must_use = "give it to `leave_frame` or `end_frame`, or `finish` fails"]
pub struct Frame {
    token: Token,
    pub(super) plan: Plan,
    pub(super) slot_uses: RefCell<SlotUses>,
    /// The offsets of the locals that were added through this handle, from the highest down.
    added: RefCell<Vec<Range<i64>>>,
    /// The first thing that was asked wrongly. A `Mem` cannot carry an error, so it waits here for
    /// the frame's end, without which there is no code.
    stray: Cell<Option<(Stray, &'static Location<'static>)>>,
}

/// What a [`Frame`] knows from its prologue on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    /// The identity of the code that it is part of.
    pub(super) owner: u64,
    /// The offset of the prologue.
    pub(super) start: u32,
    pub(super) id: FrameId,
    pub(super) shape: Shape,
    /// The offset of the stack arguments from x29.
    pub(super) arguments: i64,
    /// The bytes of locals that the layout asked for.
    pub(super) declared_locals: i64,
    /// Those with their padding.
    pub(super) locals: i64,
    /// What the assembler knew before the frame, for code that nests functions.
    pub(super) outer_unsaved: RegList,
}

#[derive(Clone, Copy, Debug)]
enum Stray {
    Local(i64),
    Incoming(i64),
    Part(i64),
    Size,
}

impl Frame {
    pub(super) fn new(token: Token, plan: Plan) -> Self {
        Self {
            token,
            plan,
            slot_uses: RefCell::default(),
            added: RefCell::default(),
            stray: Cell::new(None),
        }
    }

    pub(crate) fn plan(&self) -> Plan {
        self.plan
    }

    /// The memory `offset` bytes into the locals, through x29. While nothing is pushed or claimed,
    /// and the frame has not grown, `SP.at(offset)` is the same memory, and one instruction reaches
    /// further from there.
    ///
    /// `finish` fails if the offset is outside the [locals](super::FrameLayout::locals), if an access
    /// runs on into the saved x29, or if it is made inside an exit frame, where x29 points elsewhere.
    #[track_caller]
    pub fn local(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Stray::Local, imm(offset).value(), self.plan.declared_locals);
        self.slot(offset - self.plan.locals)
    }

    /// The memory `offset` bytes into `local`, which [`add_local`](MacroAssembler::add_local) or
    /// [`local`](Self::local) has given.
    ///
    /// It is an error if the offset is negative, or leads out of an added local or of the frame's
    /// locals.
    #[track_caller]
    pub fn part(&self, local: Mem, offset: impl Integer) -> Mem {
        let start = match (local.base(), local.mode()) {
            (FP, MemMode::Offset(start @ ..0)) => start,
            _ => 0,
        };
        let added = self.added.borrow();
        let own = added.get(added.partition_point(|local| local.start > start));
        let end = (own.filter(|local| local.contains(&start))).map_or(0, |local| local.end);
        self.slot(start + self.checked(Stray::Part, imm(offset).value(), end.saturating_sub(start)))
    }

    #[track_caller]
    pub(super) fn added_local(&self, offset: i64, bytes: i64) -> Mem {
        self.added.borrow_mut().push(offset..offset + bytes);
        self.slot(offset)
    }

    /// The memory that was `offset` bytes above sp on entry, where stack arguments are.
    ///
    /// An offset that is negative, or 1 GiB or more, is an error as for [`local`](Self::local). So
    /// that the address stays right, a [growing](super::FrameLayout::growing) frame then has room
    /// for every callee-saved register.
    #[track_caller]
    pub fn incoming(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Stray::Incoming, imm(offset).value(), MOST_INCOMING);
        self.slot(offset + self.plan.arguments)
    }

    /// How far the prologue lowers sp, in bytes. It is an error to ask a
    /// [growing](super::FrameLayout::growing) frame, which does not know yet.
    #[track_caller]
    pub fn size(&self) -> usize {
        if self.plan.shape.growth().is_some() {
            self.note_stray(Stray::Size);
        }
        (self.plan.arguments + self.plan.locals) as usize
    }

    /// `offset` if it is within `bytes`. If not, it notes the error and gives 0.
    #[inline]
    #[track_caller]
    fn checked(&self, stray: fn(i64) -> Stray, offset: i64, bytes: i64) -> i64 {
        if (0..bytes).contains(&offset) {
            return offset;
        }
        self.note_stray(stray(offset));
        0
    }

    #[cold]
    #[track_caller]
    fn note_stray(&self, stray: Stray) {
        (self.stray).set(self.stray.get().or(Some((stray, Location::caller()))));
    }

    #[inline]
    #[track_caller]
    pub(super) fn slot(&self, offset: i64) -> Mem {
        self.slot_uses.borrow_mut().note(offset);
        FP.at(offset)
    }
}

impl MacroAssembler {
    /// Whether `frame` is one of this code. It is an error if not.
    #[track_caller]
    pub(crate) fn admit_frame(&mut self, frame: &Frame) -> bool {
        let is_own = frame.plan.owner == self.raw.buffer.identity();
        if !is_own {
            let cause = "the frame was entered on another assembler, or before a finish or reset";
            (self.raw.buffer).fail(ErrorKind::UnbalancedScope, format_args!("{cause}"));
        }
        is_own
    }

    /// Runs `emit` with another `Frame` for the frame of `plan`, which is one of this code.
    pub(crate) fn with_frame_again(
        &mut self,
        mut plan: Plan,
        emit: impl FnOnce(&mut Self, &Frame),
    ) {
        let growth = plan.shape.growth();
        if let Some(shape) = growth.and_then(|id| self.growth(id).final_shape()) {
            plan.arguments = shape.bytes();
        }
        let frame = Frame::new(self.raw.buffer.open_scope("a frame"), plan);
        emit(self, &frame);
        self.report_stray(&frame);
        let slot_uses = frame.slot_uses.take();
        if self.raw.buffer.close_scope(frame.token) {
            if let Some(id) = growth.filter(|_| slot_uses.has_incoming()) {
                self.growth(id).pin_arguments();
            }
            self.note_slot_uses(plan.id, slot_uses);
        }
    }

    #[track_caller]
    pub(super) fn close_frame(&mut self, frame: Frame) {
        self.report_stray(&frame);
        if self.raw.buffer.close_scope(frame.token) {
            self.release_frame(frame.plan.id, frame.slot_uses.take());
            self.unsaved = frame.plan.outer_unsaved;
        }
    }

    fn report_stray(&mut self, frame: &Frame) {
        let Some((stray, location)) = frame.stray.get() else {
            return;
        };
        let (kind, bytes) = (ErrorKind::InvalidOperand, frame.plan.declared_locals);
        let mut fail = |message: fmt::Arguments<'_>| {
            (self.raw.buffer).fail_at(kind, frame.plan.start, location, message);
        };
        match stray {
            Stray::Local(offset) => fail(format_args!(
                "`local({offset})` is outside the frame's {bytes} bytes of locals, which \
                 `FrameLayout::locals` sets"
            )),
            Stray::Incoming(offset) => fail(format_args!(
                "`incoming({offset})` is not a stack argument: the offset must be from 0 to 2^30 - 1"
            )),
            Stray::Part(offset) => fail(format_args!(
                "`part(local, {offset})` is outside that local"
            )),
            Stray::Size => fail(format_args!(
                "`size` is not known for a growing frame; address it through x29"
            )),
        }
    }
}
