//! Choosing the stack pointer, and moving it.

use arm64_asm::operand::Shift;
use arm64_asm::prelude::*;

use super::slots::round_up;
use crate::frame::flow::FrameKind;
use crate::{IntoSource, MacroAssembler, Source};

/// What sp must be a multiple of, in bytes, at a call and at every access through it.
#[doc(alias = "ActivationFrameAlignment")]
pub const STACK_ALIGNMENT: usize = 16;

const ALIGNMENT: i64 = STACK_ALIGNMENT as i64;

impl MacroAssembler {
    /// Chooses the register that the stack macros use, and returns the previous choice. It emits
    /// nothing, and outlasts `finish` and `reset`. A label inside a frame takes the choice of the
    /// branches to it, unless you choose again just before or after binding it.
    ///
    /// With [`SP`], each macro moves the stack by a multiple of 16 bytes. Any other register is a
    /// *second stack pointer* into the same stack, which moves by multiples of 8. The macros keep
    /// sp aligned and at or below it, so that neither a signal nor a call overwrites live data.
    ///
    /// It is an error to choose x29, x30, a scratch register or a reserved x18; and inside a
    /// [`Frame`](crate::Frame), a callee-saved register that the frame does not
    /// [save](crate::FrameLayout::uses).
    #[doc(alias = "SetStackPointer")]
    #[track_caller]
    pub fn set_stack_pointer(&mut self, pointer: XReg) -> XReg {
        let previous = self.stack_pointer();
        if self.admit_stack_pointer(pointer) {
            self.declare_stack_pointer(pointer);
        }
        previous
    }

    #[track_caller]
    pub(crate) fn admit_stack_pointer(&mut self, pointer: XReg) -> bool {
        let cause = if pointer.is_zero() {
            "it always reads as zero"
        } else if pointer.is_virtual() {
            "it is virtual"
        } else if self.scratch_registers().contains(pointer) {
            "it is a scratch register"
        } else if pointer == LR {
            "every call overwrites it"
        } else if pointer == FP {
            "it points to the frame"
        } else if self.unsaved.contains(pointer) {
            "the frame does not save it; name it in `FrameLayout::uses`, or `add_saved_registers`"
        } else if pointer == X18 && self.target().platform().reserves_x18() {
            "the system reserves it"
        } else {
            return true;
        };
        self.refuse(format_args!(
            "{pointer} cannot be the stack pointer: {cause}"
        ));
        false
    }

    /// Copies the selected stack pointer to `pointer`, and selects that.
    ///
    /// For [`SP`], the copy is rounded down to 16 bytes, as a frame or a call needs. The second
    /// pointer keeps its value, so to go back, just [select](Self::set_stack_pointer) it again.
    #[doc(alias = "AlignAndSetCSPForFrame")]
    #[track_caller]
    pub fn switch_stack_pointer(&mut self, pointer: XReg) {
        let before = self.frame_state();
        if pointer.is_sp() {
            self.sync_sp();
        } else {
            self.mov(pointer, before.pointer);
        }
        if self.admit_stack_pointer(pointer) {
            self.select_stack_pointer(pointer, !pointer.is_sp());
        }
    }

    /// Sets sp to the second stack pointer, rounded down to 16 bytes. Code that lowers that
    /// pointer by itself needs this before it stores there. With sp selected, it emits nothing.
    #[doc(alias = "BumpSystemStackPointer", alias = "SyncSystemStackPointer")]
    #[track_caller]
    pub fn sync_sp(&mut self) {
        if !self.stack_pointer().is_sp() {
            self.raw.and(SP, self.stack_pointer(), -ALIGNMENT);
        }
    }

    /// Makes room for `bytes` on the stack, rounded up to 16, or to 8 on a second stack pointer.
    ///
    /// It touches the pages in turn, so that no guard page is stepped over however an amount is
    /// split. A register, or more than 20 KiB, takes a scratch register. The flags are kept. In a
    /// VM's frame, a word of padding is set to zero.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// masm.claim(24);
    /// masm.claim(X0.lsl(3)); // x0 words
    /// masm.drop(X0.lsl(3));
    /// masm.drop(24);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "Claim")]
    #[track_caller]
    pub fn claim(&mut self, bytes: impl IntoSource) {
        let bytes = bytes.into();
        let Some(amount) = self.amount("claim", bytes) else {
            return;
        };
        let (state, sites) = (self.frame_state(), self.waiting_trap_sites());
        let has_roots = matches!(
            self.frame_kind(state),
            Some(FrameKind::Vm | FrameKind::Entry(_))
        );
        match amount {
            Amount::Whole(Source::Constant(bytes)) => self.lower_stack_probing(bytes),
            Amount::Whole(bytes) | Amount::Any(bytes) => {
                self.probe_whole_pages(bytes);
                self.lower_stack_by(amount);
                // A load, since with an amount of 0 this is live.
                self.raw.ldr(XZR, SP.at(0));
            }
        }
        if has_roots && state.pointer.is_sp() {
            match (bytes, amount) {
                (Source::Constant(bytes), _) if round_up(bytes, 8) % ALIGNMENT != 0 => {
                    self.str(XZR, SP.at(round_up(bytes, 8)));
                }
                (_, Amount::Any(bytes)) => self.zero_odd_word(bytes),
                _ => {}
            }
        }
        self.cover_accesses(sites);
    }

    /// Zeroes the padding above the `bytes` at sp, if there is a word of it.
    #[track_caller]
    fn zero_odd_word(&mut self, bytes: Source) {
        let (end, is_even) = (
            self.temporary(bytes.reads(), None, &"`claim`"),
            self.label(),
        );
        self.mov(end, bytes);
        self.raw.add(end, end, 7);
        self.tbz(end, 3, is_even);
        self.raw.and(end, end, -8);
        self.raw.str(XZR, SP.at(end));
        self.bind(is_even);
    }

    /// As [`claim`](Self::claim) without the probes, for code that fills the room downwards.
    #[track_caller]
    #[cfg(feature = "runtime")]
    pub(crate) fn claim_to_fill(&mut self, bytes: impl IntoSource) {
        if let Some(amount) = self.amount("claim", bytes.into()) {
            self.lower_stack_by(amount);
        }
    }

    #[track_caller]
    fn lower_stack_by(&mut self, amount: Amount) {
        let pointer = self.stack_pointer();
        match amount {
            Amount::Whole(bytes) => self.lower_stack(bytes),
            Amount::Any(bytes) => {
                let sum = self.unaligned_pointer(bytes, "`claim`");
                self.sub(sum, pointer, bytes);
                self.raw.and(pointer, sum, -self.stack_unit());
                self.sync_sp();
            }
        }
    }

    /// Gives back what [`claim`](Self::claim) takes for `bytes`.
    #[doc(alias = "Drop")]
    #[track_caller]
    pub fn drop(&mut self, bytes: impl IntoSource) {
        let (pointer, unit) = (self.stack_pointer(), self.stack_unit());
        match self.amount("drop", bytes.into()) {
            None => {}
            Some(Amount::Whole(bytes)) => self.add(pointer, pointer, bytes),
            Some(Amount::Any(bytes)) => {
                let sum = self.unaligned_pointer(bytes, "`drop`");
                self.add(sum, pointer, bytes);
                self.raw.add(sum, sum, unit - 1);
                self.raw.and(pointer, sum, -unit);
            }
        }
    }

    /// In [debug code](Self::set_debug_code), aborts unless sp is a multiple of 16 and a second
    /// stack pointer is a multiple of 8 at or above it. The flags are kept.
    #[doc(alias = "AssertStackConsistency")]
    #[track_caller]
    pub fn assert_stack_consistency(&mut self) {
        if !self.emits_debug_code() {
            return;
        }
        let pointer = self.stack_pointer();
        let wrong = self.temporary(RegList::EMPTY, None, &"`assert_stack_consistency`");
        self.raw.mov(wrong, SP);
        self.raw.and(wrong, wrong, ALIGNMENT - 1);
        self.check_zero(wrong, "sp is not a multiple of 16");
        if !pointer.is_sp() {
            self.raw.and(wrong, pointer, 7);
            self.check_zero(wrong, "the second stack pointer is not a multiple of 8");
            self.raw.mov(wrong, SP);
            self.raw.sub(wrong, pointer, wrong);
            self.raw.lsr(wrong, wrong, 63);
            self.check_zero(wrong, "the second stack pointer is below sp");
        }
    }

    /// What the selected stack pointer moves by multiples of.
    #[inline]
    pub(crate) fn stack_unit(&self) -> i64 {
        if self.stack_pointer().is_sp() {
            ALIGNMENT
        } else {
            8
        }
    }

    /// Claims `bytes`, which are a multiple of the unit.
    #[track_caller]
    pub(super) fn lower_stack(&mut self, bytes: Source) {
        self.sub(self.stack_pointer(), self.stack_pointer(), bytes);
        self.sync_sp();
    }

    /// Whether sp is selected. If not, this is an error of `user`.
    #[track_caller]
    pub(crate) fn require_hardware_stack(&mut self, user: &str) -> bool {
        let pointer = self.stack_pointer();
        if !pointer.is_sp() {
            self.refuse(format_args!(
                "`{user}` needs sp as the stack pointer, but {pointer} is selected"
            ));
        }
        pointer.is_sp()
    }

    /// Where the stack pointer's new value is before it is rounded: never in sp.
    #[track_caller]
    fn unaligned_pointer(&mut self, bytes: Source, user: &str) -> XReg {
        match self.stack_pointer().is_sp() {
            true => self.temporary(bytes.reads(), None, &user),
            false => self.stack_pointer(),
        }
    }

    /// How far to move the stack pointer, unless that is nothing or an error.
    #[track_caller]
    fn amount(&mut self, user: &str, bytes: Source) -> Option<Amount> {
        let unit = self.stack_unit();
        let (bytes, zero_bits) = match self.stack_operand(user, bytes)? {
            Source::Constant(0) => return None,
            Source::Constant(bytes) => return Some(Amount::Whole(round_up(bytes, unit).into())),
            bytes @ Source::Shifted(shifted) if shifted.shift() == Shift::Lsl => {
                (bytes, shifted.amount())
            }
            bytes @ Source::Extended(extended) => (bytes, extended.amount()),
            bytes => (bytes, 0),
        };
        Some(match zero_bits >= unit.ilog2() as i32 {
            true => Amount::Whole(bytes),
            false => Amount::Any(bytes),
        })
    }

    /// A size or a count as a 64-bit source, with a W register taken as unsigned; or an error.
    #[track_caller]
    pub(super) fn stack_operand(&mut self, user: &str, operand: Source) -> Option<Source> {
        let widened = match operand {
            Source::Register(register) if register.width() == Width::W32 => {
                register.w().uxtw().into()
            }
            other => other,
        };
        let cause = match widened.checked(Width::W64) {
            Ok(Source::Constant(value)) if !(0..1 << 48).contains(&value) => {
                "a constant must be from 0 to 2^48 - 1"
            }
            Ok(checked) if checked.register().is_some_and(Reg::is_sp) => {
                "the register cannot be sp"
            }
            Ok(checked) => return Some(checked),
            Err(cause) => cause,
        };
        self.refuse(format_args!("`{user}` of {operand}: {cause}"));
        None
    }
}

#[derive(Clone, Copy)]
enum Amount {
    /// Known to be a multiple of the stack's unit.
    Whole(Source),
    Any(Source),
}
