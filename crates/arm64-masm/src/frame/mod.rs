//! Prologues and epilogues, with their unwind steps.

mod c_calls;
pub(crate) mod flow;
pub(crate) mod growth;
mod handle;
mod layout;
pub(crate) mod shape;
mod slots;
pub(crate) mod stand_in;

use arm64_asm::internal::Sink;
use arm64_asm::prelude::*;
use arm64_asm::{Platform, UnwindStep};
use flow::{FrameKind, Frames, Reach, State};
pub use handle::Frame;
use handle::Plan;
pub use layout::FrameLayout;
use shape::{Room, Shape};

use crate::stack::slots::{Direction, Slot, round_up};
use crate::{CALLEE_SAVED, Callee, MacroAssembler, STACK_ALIGNMENT};

/// More than a prologue takes before its probes, or an epilogue with its jump.
const MOST_BYTES: u32 = 80;

impl MacroAssembler {
    /// Begins a function: saves registers in pairs, links x29 into the chain of frames, and makes
    /// room for the locals, touching each page of a large frame in turn.
    ///
    /// Panics, debuggers and profilers can unwind from every instruction of the function, as long
    /// as it keeps x29. It may move sp freely. The arguments and the flags are kept; more than
    /// 20 KiB of locals take a scratch register. sp must be the selected stack pointer.
    ///
    /// After a [`trap_site`](Emitter::trap_site), it touches the whole frame, and a stack overflow
    /// anywhere in it goes to the site's label. There sp and x29 are unknown.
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
        let sites = self.waiting_trap_sites();
        let outer = self.state_at_prologue(true);
        self.check_frame(layout);
        let declared_locals = layout.locals.min(FrameLayout::MAX_LOCALS) as i64;
        let locals = round_up(declared_locals, STACK_ALIGNMENT as i64);
        let written = layout.used | self.scratch_registers() | self.held_registers();
        let saved = (written & CALLEE_SAVED).without(FP);
        let mut shape = Shape {
            saved,
            is_signed: layout.is_signed,
            room: if is_entry {
                Room::WithSeal
            } else {
                Room::Exact
            },
        };
        let start = self.raw.buffer.cursor();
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
        let floor = if layout.is_growing {
            shape = self.reserve_prologue(shape, locals, &sites);
            // The frame state takes the locals to be as large as they may become. Then what is
            // pushed never seems to be one of them.
            FrameLayout::MAX_LOCALS as i64
        } else {
            self.save_registers(shape);
            self.make_room_for_locals(locals, !sites.is_empty());
            self.cover_accesses(sites);
            locals
        };
        let kind = match is_entry {
            true => FrameKind::Entry(shape),
            false => FrameKind::Ordinary(shape),
        };
        let id = self.note_frame(kind, outer, Some(-floor as i32));
        self.hold_frame(id, locals - declared_locals >= 8);
        let plan = Plan {
            owner: self.raw.buffer.identity(),
            start,
            id,
            shape,
            arguments: shape.bytes(),
            declared_locals,
            locals,
            outer_unsaved: core::mem::replace(&mut self.unsaved, CALLEE_SAVED - saved),
        };
        Frame::new(token, plan)
    }

    /// The prologue between its landing pad and the room for the locals.
    #[inline]
    #[track_caller]
    fn save_registers(&mut self, shape: Shape) {
        let bytes = shape.bytes();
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
    }

    /// A prologue that is a trap site touches the frame's lowest address, so that no access to a
    /// local is the first to find the guard.
    #[inline]
    #[track_caller]
    fn make_room_for_locals(&mut self, bytes: i64, is_trap_site: bool) {
        let has_probed = self.lower_sp_probing(bytes);
        if is_trap_site && bytes > 0 && !has_probed {
            self.raw.ldr(XZR, SP.at(0));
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
        let shape = self.fix_shape(&frame);
        self.keep_together(4 * (3 + shape.saves().count() as u32 + u32::from(shape.is_signed)));
        self.epilogue(shape);
        self.note_frame_left(inside, SP, None);
        self.close_frame(frame);
        if let Some(cold) = &mut self.cold {
            cold.note_function_left();
        }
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

    /// Ends a function whose exits have all been emitted. It emits only the
    /// [cold code](Self::cold) that waits, and the epilogues of a growing frame, whose code must
    /// not run on to here.
    #[track_caller]
    pub fn end_frame(&mut self, frame: Frame) {
        if self.cold.is_some() || self.growths.is_some() {
            self.place_rest_of(&frame);
        }
        self.note_function_end();
        if self.raw.buffer.is_in_function() {
            self.unwind(UnwindStep::End);
        }
        self.close_frame(frame);
    }

    /// A block has a size that the compiler has declared, so from there the code waits on.
    #[track_caller]
    fn place_rest_of(&mut self, frame: &Frame) {
        if self.own_growth(frame).is_some() && !self.has_path_ended() {
            self.refuse(
                "the code runs on into `end_frame`: end it with `return_from`, a jump or \
                 `unreachable`",
            );
        }
        let is_in_block = self.raw.islands.open_blocks > 0;
        if !is_in_block {
            // Cold code may still add to the frame.
            self.place_cold_code();
        }
        self.fix_shape(frame);
        if !is_in_block {
            self.place_cold_code();
        }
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
        } else if let Some(cause) = self.objection_to_using(layout.used) {
            cause
        } else {
            return;
        };
        self.refuse(format_args!("`enter_frame`: {cause}"));
    }

    /// Why a function cannot write `used`, if so.
    fn objection_to_using(&self, used: RegList) -> Option<&'static str> {
        if used.has_virtual() {
            return Some("it is given a virtual register");
        }
        if !(used & self.reserved()).is_empty() {
            return Some("the function uses x18, which the system reserves");
        }
        (used.contains(FP)).then_some("x29 points to the frame, so the function cannot use it")
    }

    /// Checks that x29 points to `frame` here, and gives the state inside it.
    #[track_caller]
    fn begin_leaving(&mut self, frame: &Frame) -> State {
        let inside = self.frame_state();
        self.admit_frame(frame);
        let cause = match (self.frame_kind(inside), inside.frames) {
            (Some(FrameKind::Exit { .. }), _) => "from inside an exit frame; leave that first",
            (Some(FrameKind::Vm), _) => "from inside a VM frame; leave that first",
            (Some(FrameKind::Ordinary(shape) | FrameKind::Entry(shape)), _)
                if shape != frame.plan.shape =>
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
        self.note_epilogue(inside);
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
        let mut shape = frame.plan.shape;
        if let Some(id) = self.own_growth(frame) {
            let Some(final_shape) = self.growth(id).final_shape() else {
                self.jump_to_exit(id, callee, marks);
                return self.note_exit(inside, self.raw.buffer.unwind_step_count());
            };
            shape = final_shape;
        }
        self.emit_exit(shape, callee, inside, marks);
    }

    /// Emits the epilogue in `inside`, and the jump or `ret`, which gets the marks from `marks` on.
    #[track_caller]
    pub(crate) fn emit_exit(
        &mut self,
        shape: Shape,
        callee: Option<Callee>,
        inside: State,
        marks: usize,
    ) {
        let steps = self.raw.buffer.unwind_step_count();
        // An island after the jump serves the function's body, so it must come after the recall.
        let block = self.begin_block(MOST_BYTES as usize);
        self.unwind(UnwindStep::Remember);
        self.epilogue(shape);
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
        self.raw.buffer.unwind(UnwindStep::Cfa { base, offset });
    }

    #[track_caller]
    fn note_saved(&mut self, shape: Shape, slot: Slot) {
        for (register, offset) in shape.contents(slot) {
            self.raw
                .buffer
                .unwind(UnwindStep::Saved { register, offset });
        }
    }

    #[track_caller]
    fn note_restored(&mut self, shape: Shape, slot: Slot) {
        for (register, _) in shape.contents(slot) {
            self.raw.buffer.unwind(UnwindStep::Restored(register));
        }
    }
}
