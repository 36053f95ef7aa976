//! The registers that macros may overwrite, and acquiring them.

use core::fmt::Display;

use arm64_asm::internal::Token;
use arm64_asm::operand::{DReg, QReg, RegList, SReg, VReg, WReg, XReg};
use arm64_asm::registers::{FP, IP0, V31, X18};
use arm64_asm::{Emitter, ErrorKind};

use crate::MacroAssembler;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScratchRegisters {
    all: RegList,
    /// Those that are acquired, and the operands of the macros that are being expanded.
    held: RegList,
    /// Those that the compiler or a macro has acquired with a token.
    pub acquired: RegList,
    /// How many calls of `begin_macro` have not been ended.
    pub open_macros: u32,
}

impl ScratchRegisters {
    #[inline]
    pub fn new() -> Self {
        Self::of(RegList::from_masks(0b11 << 16, 1 << 31))
    }

    #[inline]
    pub fn of(all: RegList) -> Self {
        Self {
            all,
            held: RegList::EMPTY,
            acquired: RegList::EMPTY,
            open_macros: 0,
        }
    }

    #[inline]
    pub fn release_all(&mut self) {
        (self.held, self.acquired) = (RegList::EMPTY, RegList::EMPTY);
        self.open_macros = 0;
    }
}

/// A general scratch register that is acquired; see [`MacroAssembler::scratch`].
#[derive(Debug)]
#[must_use = "give it to `release`, or `finish` fails"]
pub struct Scratch {
    register: XReg,
    token: Token,
    /// The offset from which it is acquired.
    start: u32,
}

impl Scratch {
    /// The whole register.
    #[inline]
    pub fn x(&self) -> XReg {
        self.register
    }

    /// The register's low half.
    #[doc(alias = "WTmp0", alias = "WTmp1")]
    #[inline]
    pub fn w(&self) -> WReg {
        self.register.w()
    }
}

/// A vector scratch register that is acquired; see [`MacroAssembler::vector_scratch`].
#[derive(Debug)]
#[must_use = "give it to `release_vector`, or `finish` fails"]
pub struct VectorScratch(VReg, Token);

impl VectorScratch {
    /// The register, to be given any size.
    #[inline]
    pub fn v(&self) -> VReg {
        self.0
    }

    /// The register's low 32 bits.
    #[inline]
    pub fn s(&self) -> SReg {
        self.0.s()
    }

    /// The register's low 64 bits.
    #[inline]
    pub fn d(&self) -> DReg {
        self.0.d()
    }

    /// All 128 bits.
    #[inline]
    pub fn q(&self) -> QReg {
        self.0.q()
    }
}

/// The registers that [`MacroAssembler::hold`] took, which were not held before.
#[derive(Debug)]
#[must_use = "give it to `let_go`"]
pub(crate) struct Held(RegList);

impl MacroAssembler {
    /// Acquires a scratch register: no macro touches it until it is [released](Self::release).
    ///
    /// A callee may overwrite it, like any caller-saved register. [`call_c`](Self::call_c) saves
    /// it. After a macro that calls a VM's function or runtime, reading the old value is an error.
    /// Across [`call`](Self::call), `bl` and `blr`, it lasts if your callee keeps it.
    ///
    /// The token does not borrow the assembler, so a compiler can hold it while it calls its own
    /// methods. It is an error if no register is free, or if the token is never released.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let count = masm.scratch();
    /// masm.ldr(count.x(), X0.at(0x12345)); // uses the other one
    /// masm.add(count.x(), count.x(), 1);
    /// masm.str(count.x(), X0.at(0x12345));
    /// masm.release(count);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(
        alias = "UseScratchRegisterScope",
        alias = "AcquireX",
        alias = "Tmp0",
        alias = "Tmp1"
    )]
    #[track_caller]
    pub fn scratch(&mut self) -> Scratch {
        self.scratch_avoiding(RegList::EMPTY)
    }

    /// As [`scratch`](Self::scratch), but none of `live`: for a macro whose own operands may be
    /// scratch registers.
    #[doc(alias = "AppropriateTempFor")]
    #[track_caller]
    pub fn scratch_avoiding(&mut self, live: impl Into<RegList>) -> Scratch {
        let register = self.temporary(live.into(), None, &"the caller");
        self.scratch.held = self.scratch.held.with(register);
        self.scratch.acquired = self.scratch.acquired.with(register);
        Scratch {
            register,
            token: self.raw.buffer.open_scope("the use of a scratch register"),
            start: self.raw.buffer.cursor(),
        }
    }

    /// Gives a scratch register back.
    #[track_caller]
    pub fn release(&mut self, scratch: Scratch) {
        let register = scratch.register;
        if self.raw.buffer.close_scope(scratch.token) {
            self.scratch.held = self.scratch.held.without(register);
            self.scratch.acquired = self.scratch.acquired.without(register);
            self.note_release(register, scratch.start..self.raw.buffer.cursor());
        }
    }

    /// Runs `emit` with a [scratch register](Self::scratch).
    #[track_caller]
    pub fn with_scratch<T>(&mut self, emit: impl FnOnce(&mut Self, XReg) -> T) -> T {
        let scratch = self.scratch();
        let result = emit(self, scratch.x());
        self.release(scratch);
        result
    }

    /// As [`scratch`](Self::scratch), for a vector register.
    #[doc(alias = "FPTmp0", alias = "AcquireD")]
    #[track_caller]
    pub fn vector_scratch(&mut self) -> VectorScratch {
        self.vector_scratch_avoiding(RegList::EMPTY)
    }

    /// As [`scratch_avoiding`](Self::scratch_avoiding), for a vector register.
    #[track_caller]
    pub fn vector_scratch_avoiding(&mut self, live: impl Into<RegList>) -> VectorScratch {
        let register = self.vector_temporary(live.into(), &"the caller");
        self.scratch.held = self.scratch.held.with(register);
        VectorScratch(
            register,
            self.raw.buffer.open_scope("the use of a scratch register"),
        )
    }

    /// Gives a vector scratch register back.
    #[track_caller]
    pub fn release_vector(&mut self, VectorScratch(register, token): VectorScratch) {
        if self.raw.buffer.close_scope(token) {
            self.scratch.held = self.scratch.held.without(register);
        }
    }

    /// The scratch registers: x16, x17 and v31, unless they were [set](Self::set_scratch_registers).
    pub fn scratch_registers(&self) -> RegList {
        self.scratch.all
    }

    /// Those of them that are not acquired, and so may be overwritten by any macro.
    #[inline]
    pub fn free_scratch(&self) -> RegList {
        self.scratch.all - self.scratch.held
    }

    /// The registers that are acquired or held, even those that have since ceased to be scratch registers.
    pub(crate) fn held_registers(&self) -> RegList {
        self.scratch.held
    }

    /// The general registers that are acquired, without the operands that a macro holds.
    #[cfg(feature = "runtime")]
    pub(crate) fn acquired_general(&self) -> RegList {
        self.scratch.acquired
    }

    /// Chooses the scratch registers, and returns the previous choice. It outlasts `finish` and
    /// `reset`.
    ///
    /// A macro that needs one when none is free uses its own destination if it can, and is an error
    /// if not. It is also an error to choose x29, the stack pointer or a reserved x18; and inside a
    /// [`Frame`](crate::Frame), a callee-saved register that the frame does not
    /// [save](crate::FrameLayout::uses). A register that is acquired stays so. Choose x30 only while
    /// the return address is saved.
    #[doc(alias = "SetScratchRegisters", alias = "SetFPScratchRegister")]
    #[track_caller]
    pub fn set_scratch_registers(&mut self, registers: impl Into<RegList>) -> RegList {
        let (registers, platform): (RegList, _) = (registers.into(), self.target().platform());
        if !self.admit_physical("set_scratch_registers", registers) {
            return self.scratch.all;
        }
        if registers.contains(X18) && platform.reserves_x18() {
            self.refuse(format_args!(
                "x18 cannot be a scratch register: {platform:?} reserves it"
            ));
            return self.scratch.all;
        }
        let pointer = self.stack_pointer();
        if registers.contains(pointer) {
            self.refuse(format_args!(
                "{pointer} cannot be a scratch register: it is the stack pointer"
            ));
            return self.scratch.all;
        }
        if registers.contains(FP) {
            self.refuse(format_args!(
                "x29 cannot be a scratch register: it points to the frame"
            ));
            return self.scratch.all;
        }
        let unsaved = registers & self.unsaved;
        if !unsaved.is_empty() {
            self.refuse(format_args!(
                "{unsaved:?} cannot be scratch registers: the frame does not save them; name them \
                 in `FrameLayout::uses`, or `add_saved_registers`"
            ));
            return self.scratch.all;
        }
        core::mem::replace(&mut self.scratch.all, registers)
    }

    /// Whether `registers`, which `user` was given, are all physical. It is an error if not.
    #[inline]
    #[track_caller]
    pub(crate) fn admit_physical(&mut self, user: &str, registers: RegList) -> bool {
        self.admit_physical_in(&format_args!("`{user}`"), registers)
    }

    /// The same for a call that is quoted with its operands.
    #[inline]
    #[track_caller]
    pub(crate) fn admit_physical_in(&mut self, call: &dyn Display, registers: RegList) -> bool {
        if registers.has_virtual() {
            self.refuse(format_args!(
                "{call}: only the `FunctionBuilder` that made a virtual register takes it"
            ));
        }
        !registers.has_virtual()
    }

    /// A free scratch register that is not `live`, or else `fallback`, for `user` to overwrite. It
    /// is not held, so it is good only until the next macro. With neither, this is an error.
    #[inline]
    #[track_caller]
    pub(crate) fn temporary(
        &mut self,
        live: RegList,
        fallback: Option<XReg>,
        user: &dyn Display,
    ) -> XReg {
        let is_usable = |&register: &XReg| register.number() != 31 && !live.contains(register);
        match (self.free_scratch() - live)
            .general()
            .next()
            .or(fallback.filter(is_usable))
        {
            Some(register) => register,
            None => {
                self.lack_scratch("general", user);
                IP0
            }
        }
    }

    /// As [`temporary`](Self::temporary), for a vector register.
    #[track_caller]
    pub(crate) fn vector_temporary(&mut self, live: RegList, user: &dyn Display) -> VReg {
        let free = (self.free_scratch() - live).vector().next();
        if free.is_none() {
            self.lack_scratch("vector", user);
        }
        free.unwrap_or(V31)
    }

    #[cold]
    #[track_caller]
    fn lack_scratch(&mut self, kind: &str, user: &dyn Display) {
        let all = self.scratch.all;
        let cause = match all.is_empty() {
            true => "`set_scratch_registers` has left none; sp and the zero register do not count"
                .into(),
            false => alloc::format!("of {all:?} each is acquired or an operand"),
        };
        self.raw.buffer.fail(
            ErrorKind::NoScratchRegister,
            format_args!("{user} needs a {kind} scratch register, but {cause}"),
        );
    }

    /// Keeps macros from using `live` as scratch registers, until [`let_go`](Self::let_go). A macro
    /// that is made of others holds its operands so.
    #[inline]
    pub(crate) fn hold(&mut self, live: RegList) -> Held {
        let newly_held = live - self.scratch.held;
        self.scratch.held = self.scratch.held | live;
        Held(newly_held)
    }

    /// Makes `held` stand for `live` instead.
    #[inline]
    pub(crate) fn hold_instead(&mut self, held: &mut Held, live: RegList) {
        self.let_go(Held(held.0));
        *held = self.hold(live);
    }

    #[inline]
    pub(crate) fn let_go(&mut self, Held(registers): Held) {
        self.scratch.held = self.scratch.held - registers;
    }
}
