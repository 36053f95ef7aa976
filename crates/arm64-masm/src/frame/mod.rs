//! Prologues and epilogues, with their unwind steps.

mod layout;

use core::cell::Cell;
use core::fmt;
use core::panic::Location;

use arm64_asm::internal::{Sink, Token};
use arm64_asm::operand::Integer;
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, Platform, SavedReg, UnwindStep};
pub use layout::FrameLayout;

use crate::stack::registers::members;
use crate::stack::slots::{Direction, Slot, round_up, slots};
use crate::{AnyReg, CALLEE_SAVED, Callee, MacroAssembler, STACK_ALIGNMENT};

/// More than a prologue takes before its probes, or an epilogue with its jump.
const MOST_BYTES: u32 = 80;
/// The bytes of x29 and x30.
const RECORD: i64 = 16;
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
    /// Without x29 and x30.
    saved: RegList,
    /// The bytes of locals that the layout asked for.
    declared_locals: i64,
    /// Those with their padding.
    locals: i64,
    is_signed: bool,
    /// What the assembler knew before the frame, for code that nests functions.
    outer_unsaved: RegList,
    was_in_exit_frame: bool,
    /// The first offset out of range. A `Mem` cannot carry a fault, so it waits here for the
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
    /// An offset outside the [locals](FrameLayout::locals) is a fault of this call, which is
    /// recorded when the frame is left or ended. An address has no size, so the caller must see to
    /// it that the access also ends inside them.
    #[track_caller]
    pub fn local(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Area::Locals, imm(offset).value(), self.declared_locals);
        FP.at(offset - self.locals)
    }

    /// The memory that was `offset` bytes above sp on entry, where stack arguments are.
    ///
    /// An offset that is negative, or 1 GiB or more, is a fault as for [`local`](Self::local).
    #[track_caller]
    pub fn incoming(&self, offset: impl Integer) -> Mem {
        let offset = self.checked(Area::Incoming, imm(offset).value(), MOST_INCOMING);
        FP.at(offset + self.saved_bytes())
    }

    /// How far the prologue lowers sp, in bytes.
    pub fn size(&self) -> usize {
        (self.saved_bytes() + self.locals) as usize
    }

    /// `offset` if it is within `bytes`. If not, it notes the fault and gives 0.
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

    /// The distance from x29 to sp on entry.
    fn saved_bytes(&self) -> i64 {
        round_up(RECORD + 8 * self.saved.len() as i64, STACK_ALIGNMENT as i64)
    }

    /// The saves above the record, with their offsets from x29.
    fn saves(&self) -> impl Iterator<Item = Slot> + use<> {
        slots(members(self.saved, Element::D), Direction::Load).map(|slot| Slot {
            offset: slot.offset + RECORD,
            ..slot
        })
    }
}

fn record() -> Slot {
    Slot {
        second: Some(LR.into()),
        ..Slot::single(FP.into())
    }
}

/// The registers of `slot`, each with its offset.
fn contents(slot: Slot) -> impl Iterator<Item = (SavedReg, i64)> {
    let saved = |register| match register {
        AnyReg::General(register) => SavedReg::X(register.x()),
        AnyReg::Float(register) => SavedReg::D(register.d()),
    };
    let registers = [Some(slot.first), slot.second].into_iter().flatten();
    registers.map(saved).zip([slot.offset, slot.offset + 8])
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
        self.check_frame(layout);
        let locals = layout.locals.min(FrameLayout::MAX_LOCALS) as i64;
        let written = layout.used | self.scratch_registers() | self.on_loan();
        let frame = Frame {
            token: self.raw.buffer.open_scope("a frame"),
            owner: self.raw.buffer.identity(),
            start: self.raw.buffer.cursor(),
            saved: (written & CALLEE_SAVED).without(FP),
            declared_locals: locals,
            locals: round_up(locals, STACK_ALIGNMENT as i64),
            is_signed: layout.is_signed,
            outer_unsaved: self.unsaved,
            was_in_exit_frame: self.is_in_exit_frame(),
            stray: Cell::new(None),
        };
        let bytes = frame.saved_bytes();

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
        self.note_saved(record(), bytes);
        for slot in frame.saves() {
            self.access_slot(Direction::Store, slot, SP.at(slot.offset));
            self.note_saved(slot, bytes);
        }
        self.raw.mov(FP, SP);
        self.note_cfa(FP, bytes);
        self.lower_sp_probing(frame.locals);
        self.has_frame = true;
        self.unsaved = CALLEE_SAVED - frame.saved;
        frame
    }

    /// Emits the epilogue. What follows, usually `ret`, runs without the frame.
    ///
    /// It selects sp again, since a second stack pointer no longer points into the stack.
    #[track_caller]
    pub fn leave_frame(&mut self, frame: Frame) {
        // No more than it takes, so that an island may still use the place after the `ret`.
        let instructions = 3 + frame.saves().count() as u32 + u32::from(frame.is_signed);
        self.keep_together(4 * instructions);
        self.epilogue(&frame);
        self.stack_pointer = SP;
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
        self.unwind(UnwindStep::End);
        self.close_frame(frame);
    }

    /// Whether the code being emitted runs in a frame, and so may overwrite x30 with a call.
    pub fn has_frame(&self) -> bool {
        self.has_frame
    }

    /// Declares that, for code that builds its own frame, and returns the previous answer.
    pub fn set_has_frame(&mut self, has_frame: bool) -> bool {
        core::mem::replace(&mut self.has_frame, has_frame)
    }

    /// The unwinder of Windows knows only key B, and those of the other systems assume key A.
    fn signs_with_key_b(&self) -> bool {
        self.target().platform() == Platform::Windows
    }

    #[track_caller]
    fn check_frame(&mut self, layout: FrameLayout) {
        self.require_hardware_stack("enter_frame");
        let cause = if self.has_frame {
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
            self.has_frame = false;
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

    /// It is a fault unless x29 points to `frame` here.
    #[track_caller]
    fn check_exit(&mut self, frame: &Frame) {
        let cause = if frame.owner != self.raw.buffer.identity() {
            "the frame was entered on another assembler, or before a finish or reset"
        } else if self.is_in_exit_frame() && !frame.was_in_exit_frame {
            "the frame cannot be left from inside an exit frame; leave that first"
        } else {
            return;
        };
        self.raw
            .buffer
            .fail(ErrorKind::UnbalancedScope, format_args!("{cause}"));
    }

    #[track_caller]
    fn exit(&mut self, frame: &Frame, mut callee: Option<Callee>) {
        let marks = self.raw.buffer.waiting_marks();
        if let Some(callee) = &mut callee {
            *callee = self.tail_callee(*callee);
        }
        // An island after the jump serves the function's body, so it must come after the recall.
        let block = self.begin_block(MOST_BYTES as usize);
        self.unwind(UnwindStep::Remember);
        self.epilogue(frame);
        self.raw.buffer.move_marks(marks);
        match callee {
            Some(callee) => self.jump(callee),
            None => self.ret(),
        }
        self.unwind(UnwindStep::Recall);
        self.end_block(block);
        self.after_jump();
    }

    #[track_caller]
    fn epilogue(&mut self, frame: &Frame) {
        self.check_exit(frame);
        let bytes = frame.saved_bytes();
        self.raw.mov(SP, FP);
        self.note_cfa(SP, bytes);
        for slot in frame.saves() {
            self.access_slot(Direction::Load, slot, SP.at(slot.offset));
            self.note_restored(slot);
        }
        self.raw.ldp(FP, LR, SP.post_index(bytes));
        self.note_cfa(SP, 0);
        self.note_restored(record());
        if frame.is_signed {
            match self.signs_with_key_b() {
                true => self.raw.autibsp(),
                false => self.raw.autiasp(),
            }
            self.unwind(UnwindStep::Authenticated);
        }
    }

    #[track_caller]
    fn note_cfa(&mut self, base: XReg, offset: i64) {
        let offset = offset as i32;
        self.unwind(UnwindStep::Cfa { base, offset });
    }

    #[track_caller]
    fn note_saved(&mut self, slot: Slot, saved_bytes: i64) {
        for (register, offset) in contents(slot) {
            let offset = (offset - saved_bytes) as i32;
            self.unwind(UnwindStep::Saved { register, offset });
        }
    }

    #[track_caller]
    fn note_restored(&mut self, slot: Slot) {
        for (register, _) in contents(slot) {
            self.unwind(UnwindStep::Restored(register));
        }
    }
}
