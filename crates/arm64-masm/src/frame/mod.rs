//! Prologues and epilogues, with their unwind steps.

mod c_calls;
pub(crate) mod flow;
mod layout;
pub(crate) mod shape;
mod slots;

use core::cell::{Cell, RefCell};
use core::fmt;
use core::panic::Location;

use arm64_asm::internal::{Sink, Token};
use arm64_asm::operand::Integer;
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, Platform, UnwindStep};
use flow::{FrameId, FrameKind, Frames, Reach, State};
pub use layout::FrameLayout;
use shape::Shape;
use slots::SlotUses;

use crate::stack::slots::{Direction, Slot, round_up};
use crate::{CALLEE_SAVED, Callee, MacroAssembler, STACK_ALIGNMENT};

/// More than a prologue takes before its probes, or an epilogue with its jump.
const MOST_BYTES: u32 = 80;
/// More bytes of stack arguments than any function has.
const MOST_INCOMING: i64 = 1 << 30;

/// The frame of the function that is being emitted; see [`MacroAssembler::enter_frame`].
#[derive(Debug)]
#[must_use = "give it to `leave_frame` or `end_frame`, or `finish` fails"]
pub struct Frame {
    token: Token,
    /// The identity of the code that it is part of.
    owner: u64,
    /// The offset of the prologue.
    start: u32,
    id: FrameId,
    shape: Shape,
    /// The bytes of locals that the layout asked for.
    declared_locals: i64,
    /// Those with their padding.
    locals: i64,
    /// What the assembler knew before the frame, for code that nests functions.
    outer_unsaved: RegList,
    slot_uses: RefCell<SlotUses>,
    /// The first offset out of range. A `Mem` cannot carry an error, so it waits here for the
    /// frame's end, without which there is no code.
    stray: Cell<Option<Stray>>,
}

#[derive(Clone, Copy, Debug)]
struct Stray {
    area: Area,
    offset: i64,
    location: &'static Location<'static>,
}

#[derive(Clone, Copy, Debug)]
enum Area {
    Locals,
    Incoming,
}

impl Frame {
    /// The memory `offset` bytes into the locals, through x29. While nothing is pushed or claimed,
    /// `SP.at(offset)` is the same memory, and one instruction reaches further from there.
    ///
    /// `finish` fails if the offset is outside the [locals](FrameLayout::locals), if an access runs
    /// on into the saved x29, or if it is made inside an exit frame, where x29 points elsewhere.
    #[track_caller]
    pub fn local(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Area::Locals, imm(offset).value(), self.declared_locals);
        self.slot(offset - self.locals)
    }

    /// The memory that was `offset` bytes above sp on entry, where stack arguments are.
    ///
    /// An offset that is negative, or 1 GiB or more, is an error as for [`local`](Self::local).
    #[track_caller]
    pub fn incoming(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Area::Incoming, imm(offset).value(), MOST_INCOMING);
        self.slot(offset + self.shape.bytes())
    }

    /// How far the prologue lowers sp, in bytes.
    pub fn size(&self) -> usize {
        (self.shape.bytes() + self.locals) as usize
    }

    /// `offset` if it is within `bytes`. If not, it notes the error and gives 0.
    #[track_caller]
    fn checked(&self, area: Area, offset: i64, bytes: i64) -> i64 {
        if (0..bytes).contains(&offset) {
            return offset;
        }
        if self.stray.get().is_none() {
            let location = Location::caller();
            self.stray.set(Some(Stray {
                area,
                offset,
                location,
            }));
        }
        0
    }

    #[track_caller]
    fn slot(&self, offset: i64) -> Mem {
        self.slot_uses.borrow_mut().note(offset);
        FP.at(offset)
    }
}

impl MacroAssembler {
    /// Begins a function: saves registers in pairs, links x29 into the chain of frames, and makes
    /// room for the locals, touching each page of a large frame in turn.
    ///
    /// Panics, debuggers and profilers can unwind from every instruction of the function, as long
    /// as it keeps x29. It may move sp freely. The arguments and the flags are kept; more than
    /// 20 KiB of locals take a scratch register. sp must be the selected stack pointer.
    ///
    /// Callee-saved scratch registers are saved unasked. Any that will be
    /// [chosen](Self::set_scratch_registers) later, and a
    /// [second stack pointer](Self::set_stack_pointer), must be in [`FrameLayout::uses`].
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let frame = masm.enter_frame(FrameLayout::new().uses([X19, X20]).locals(24).with_bti());
    /// masm.mov(X19, X0);
    /// masm.str(X1, frame.local(8));
    /// masm.call(X2);
    /// masm.add(X0, X0, X19);
    /// masm.leave_frame(frame);
    /// masm.ret();
    /// # masm.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn enter_frame(&mut self, layout: FrameLayout) -> Frame {
        self.build_frame(layout, false)
    }

    /// An ordinary frame, or the entry stub's.
    #[track_caller]
    pub(crate) fn build_frame(&mut self, layout: FrameLayout, is_entry: bool) -> Frame {
        let outer = self.state_at_prologue(true);
        self.check_frame(layout);
        let declared_locals = layout.locals.min(FrameLayout::MAX_LOCALS) as i64;
        let locals = round_up(declared_locals, STACK_ALIGNMENT as i64);
        let written = layout.used | self.scratch_registers() | self.held_registers();
        let shape = Shape {
            saved: (written & CALLEE_SAVED).without(FP),
            is_signed: layout.is_signed,
            has_seal: is_entry,
        };
        let (start, bytes) = (self.raw.buffer.cursor(), shape.bytes());
        let token = self.raw.buffer.open_scope("a frame");

        self.keep_together(MOST_BYTES);
        self.unwind(UnwindStep::Begin);
        if layout.is_signed {
            // This is a landing pad for calls too.
            match self.signs_with_key_b() {
                true => self.raw.pacibsp(),
                false => self.raw.paciasp(),
            }
            self.unwind(UnwindStep::Signed);
        } else if layout.has_landing_pad {
            self.raw.bti(Bti::C);
        }
        self.raw.stp(FP, LR, SP.pre_index(-bytes));
        self.note_cfa(SP, bytes);
        self.note_saved(shape, Shape::record());
        for slot in shape.saves() {
            self.access_slot(Direction::Store, slot, SP.at(slot.offset));
            self.note_saved(shape, slot);
        }
        self.raw.mov(FP, SP);
        self.note_cfa(FP, bytes);
        self.skip_frame_code();
        self.lower_sp_probing(locals);
        let kind = match is_entry {
            true => FrameKind::Entry(shape),
            false => FrameKind::Ordinary(shape),
        };
        let id = self.note_frame(kind, outer, Some(-locals as i32));
        self.hold_frame(id, locals - declared_locals >= 8);
        Frame {
            token,
            owner: self.raw.buffer.identity(),
            start,
            id,
            shape,
            declared_locals,
            locals,
            outer_unsaved: core::mem::replace(&mut self.unsaved, CALLEE_SAVED - shape.saved),
            slot_uses: RefCell::default(),
            stray: Cell::new(None),
        }
    }

    /// Emits the epilogue. What follows, usually `ret`, runs without the frame.
    ///
    /// It is an error if another frame is open inside this one, or if the code comes here only
    /// from outside the frame. It selects sp again, since a second stack pointer no longer points into the stack.
    #[track_caller]
    pub fn leave_frame(&mut self, frame: Frame) {
        let inside = self.begin_leaving(&frame);
        // No more than it takes, so that an island may still use the place after the `ret`.
        let shape = frame.shape;
        self.keep_together(4 * (3 + shape.saves().count() as u32 + u32::from(shape.is_signed)));
        self.epilogue(shape);
        self.note_frame_left(inside, SP, None);
        self.close_frame(frame);
    }

    /// Emits an epilogue and `ret`. What follows is still inside the frame, so a function may have
    /// any number of these.
    #[track_caller]
    pub fn return_from(&mut self, frame: &Frame) {
        self.exit(frame, None);
    }

    /// As [`return_from`](Self::return_from), with a [tail call](Self::tail_call) in place of the
    /// `ret`. The callee may be in a register that the epilogue restores.
    #[track_caller]
    pub fn tail_call_from(&mut self, frame: &Frame, callee: impl Into<Callee>) {
        self.exit(frame, Some(callee.into()));
    }

    /// Ends a function whose exits have all been emitted. It emits nothing.
    #[track_caller]
    pub fn end_frame(&mut self, frame: Frame) {
        self.note_function_end();
        if self.raw.buffer.is_in_function() {
            self.unwind(UnwindStep::End);
        }
        self.close_frame(frame);
    }

    /// The unwinder of Windows knows only key B, and those of the other systems assume key A.
    fn signs_with_key_b(&self) -> bool {
        self.target().platform() == Platform::Windows
    }

    #[track_caller]
    fn check_frame(&mut self, layout: FrameLayout) {
        self.require_hardware_stack("enter_frame");
        let state = self.frame_state();
        let cause = if state.has_frame && state.reach == Reach::Proven && self.declared().has_frame
        {
            "the code already has a frame; leave or end that first"
        } else if layout.locals > FrameLayout::MAX_LOCALS {
            "the locals are larger than 1 GiB"
        } else if !(layout.used & self.reserved()).is_empty() {
            "the function uses x18, which the system reserves"
        } else if layout.used.contains(FP) {
            "x29 points to the frame, so the function cannot use it"
        } else {
            return;
        };
        self.refuse(format_args!("`enter_frame`: {cause}"));
    }

    #[track_caller]
    fn close_frame(&mut self, frame: Frame) {
        if self.raw.buffer.close_scope(frame.token) {
            self.release_frame(frame.id, frame.slot_uses.take());
            self.unsaved = frame.outer_unsaved;
        }
        let Some(Stray {
            area,
            offset,
            location,
        }) = frame.stray.get()
        else {
            return;
        };
        let (kind, bytes) = (ErrorKind::InvalidOperand, frame.declared_locals);
        let mut fail = |message: fmt::Arguments<'_>| {
            self.raw
                .buffer
                .fail_at(kind, frame.start, location, message);
        };
        match area {
            Area::Locals => fail(format_args!(
                "`local({offset})` is outside the frame's {bytes} bytes of locals, which \
                 `FrameLayout::locals` sets"
            )),
            Area::Incoming => fail(format_args!(
                "`incoming({offset})` is not a stack argument: the offset must be from 0 to 2^30 - 1"
            )),
        }
    }

    /// Checks that x29 points to `frame` here, and gives the state inside it.
    #[track_caller]
    fn begin_leaving(&mut self, frame: &Frame) -> State {
        let inside = self.frame_state();
        if frame.owner != self.raw.buffer.identity() {
            let cause = "the frame was entered on another assembler, or before a finish or reset";
            (self.raw.buffer).fail(ErrorKind::UnbalancedScope, format_args!("{cause}"));
        }
        let cause = match (self.frame_kind(inside), inside.frames) {
            (Some(FrameKind::Exit { .. }), _) => "from inside an exit frame; leave that first",
            (Some(FrameKind::Vm), _) => "from inside a VM frame; leave that first",
            (Some(FrameKind::Ordinary(shape) | FrameKind::Entry(shape)), _)
                if shape != frame.shape =>
            {
                "here, since the code runs in another frame"
            }
            (None, Frames::Outside) => "here, since the code comes from before its prologue",
            (None, Frames::Left) => "here, since the code has left its frame already",
            _ => "",
        };
        if !cause.is_empty() {
            self.refuse_in(inside, format_args!("the frame cannot be left {cause}"));
        }
        self.before_epilogue(inside);
        self.forget_frame();
        inside
    }

    #[track_caller]
    fn exit(&mut self, frame: &Frame, mut callee: Option<Callee>) {
        let marks = self.raw.buffer.waiting_marks();
        if let Some(callee) = &mut callee {
            *callee = self.tail_callee(*callee);
        }
        let held = self.hold(match callee {
            Some(Callee::Register(register)) => RegList::from([register]),
            _ => RegList::EMPTY,
        });
        let inside = self.begin_leaving(frame);
        self.let_go(held);
        let steps = self.raw.buffer.unwind_step_count();
        // An island after the jump serves the function's body, so it must come after the recall.
        let block = self.begin_block(MOST_BYTES as usize);
        self.unwind(UnwindStep::Remember);
        self.epilogue(frame.shape);
        self.raw.buffer.move_marks(marks);
        match callee {
            Some(callee) => self.jump(callee),
            None => self.ret(),
        }
        self.unwind(UnwindStep::Recall);
        self.end_block(block);
        self.note_exit(inside, steps);
        self.after_jump();
    }

    #[track_caller]
    fn epilogue(&mut self, shape: Shape) {
        let bytes = shape.bytes();
        self.raw.mov(SP, FP);
        self.note_cfa(SP, bytes);
        for slot in shape.saves() {
            self.access_slot(Direction::Load, slot, SP.at(slot.offset));
            self.note_restored(shape, slot);
        }
        self.raw.ldp(FP, LR, SP.post_index(bytes));
        self.note_cfa(SP, 0);
        self.note_restored(shape, Shape::record());
        if shape.is_signed {
            match self.signs_with_key_b() {
                true => self.raw.autibsp(),
                false => self.raw.autiasp(),
            }
            self.unwind(UnwindStep::Authenticated);
        }
        self.skip_frame_code();
    }

    #[track_caller]
    fn note_cfa(&mut self, base: XReg, offset: i64) {
        let offset = offset as i32;
        self.unwind(UnwindStep::Cfa { base, offset });
    }

    #[track_caller]
    fn note_saved(&mut self, shape: Shape, slot: Slot) {
        for (register, offset) in shape.contents(slot) {
            self.unwind(UnwindStep::Saved { register, offset });
        }
    }

    #[track_caller]
    fn note_restored(&mut self, shape: Shape, slot: Slot) {
        for (register, _) in shape.contents(slot) {
            self.unwind(UnwindStep::Restored(register));
        }
    }
}
