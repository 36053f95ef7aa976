//! Calls, jumps and tail calls.

mod argument;
mod c_call;
mod c_function;
mod passing;
mod pieces;
mod registers;

use core::fmt::{self, Display};

pub(crate) use argument::{after_lowering, depth_below_sp, is_integer, memory_of};
use arm64_asm::internal::{B, BL, Sink};
use arm64_asm::prelude::*;
pub use c_call::CCall;
pub use c_function::ArgumentLayout;

use crate::MacroAssembler;

/// The bytes of every [`call`](MacroAssembler::call) and [`jump`](MacroAssembler::jump), patchable
/// or not. A call's return address is this far after its [mark](Emitter::mark).
#[doc(alias = "CallSize")]
pub const CALL_SIZE: usize = 4;

/// What is called or jumped to: a [`Label`], an [`XReg`], a [`SymbolRef`] or an [`Absolute`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Callee {
    /// A label in this code.
    Label(Label),
    /// The address in a register.
    Register(XReg),
    /// Any address.
    Absolute(u64),
    /// An address that is known by its name.
    Symbol(SymbolRef),
}

impl From<Label> for Callee {
    #[inline]
    fn from(label: Label) -> Self {
        Self::Label(label)
    }
}

impl From<XReg> for Callee {
    #[inline]
    fn from(register: XReg) -> Self {
        Self::Register(register)
    }
}

impl From<Absolute> for Callee {
    #[inline]
    fn from(Absolute(address): Absolute) -> Self {
        Self::Absolute(address)
    }
}

impl From<SymbolRef> for Callee {
    #[inline]
    fn from(symbol: SymbolRef) -> Self {
        Self::Symbol(symbol)
    }
}

impl Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(_) => f.write_str("a label"),
            Self::Register(register) => register.fmt(f),
            Self::Absolute(address) => write!(f, "{address:#x}"),
            Self::Symbol(symbol) => symbol.fmt(f),
        }
    }
}

impl MacroAssembler {
    /// Calls a label, a register, a symbol or any address, in one instruction.
    ///
    /// A symbol or an address that is out of reach where the code is installed goes through a
    /// trampoline. For that, x16 or x17 must be a free scratch register; nothing else but x30
    /// changes on the way.
    /// Nothing is saved from the callee, not even an [acquired scratch register](Self::scratch).
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// masm.call(X3);
    /// masm.call(Absolute(0x7f12_3456_7890));
    /// masm.tail_call(X19); // mov x16, x19; br x16
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "Call")]
    #[inline]
    #[track_caller]
    pub fn call(&mut self, callee: impl Into<Callee>) {
        match self.checked_callee(callee.into()) {
            Callee::Label(label) => self.bl(label),
            Callee::Register(register) => self.blr(register),
            Callee::Absolute(address) => self.bl(Absolute(address)),
            Callee::Symbol(symbol) if self.try_jump_to_symbol(BL, symbol) => {}
            Callee::Symbol(symbol) => self.bl(symbol),
        }
    }

    /// As [`call`](Self::call), but leaves x30 alone. In BTI-guarded pages, a register must lead
    /// to a `bti j`; for a function, use [`tail_call`](Self::tail_call).
    #[doc(alias = "Jump")]
    #[inline]
    #[track_caller]
    pub fn jump(&mut self, callee: impl Into<Callee>) {
        match self.checked_callee(callee.into()) {
            Callee::Label(label) => self.b(label),
            Callee::Register(register) => self.br(register),
            Callee::Absolute(address) => self.b(Absolute(address)),
            Callee::Symbol(symbol) if self.try_jump_to_symbol(B, symbol) => self.after_jump(),
            Callee::Symbol(symbol) => self.b(symbol),
        }
    }

    /// Jumps to a function. A register goes through x16 or x17, as the function's `bti c` needs.
    /// Out of a frame, use [`tail_call_from`](Self::tail_call_from).
    #[track_caller]
    pub fn tail_call(&mut self, callee: impl Into<Callee>) {
        let marks = self.raw.buffer.waiting_marks();
        let callee = self.tail_callee(callee.into());
        self.raw.buffer.move_marks(marks);
        self.note_tail_call();
        self.jump(callee);
    }

    /// `callee`, copied to x16 or x17 if it is another register.
    #[track_caller]
    pub(crate) fn tail_callee(&mut self, callee: Callee) -> Callee {
        match self.checked_callee(callee) {
            Callee::Register(register) if register != IP0 && register != IP1 => {
                let through = self
                    .jump_register(&format_args!("a tail call to {register}"))
                    .unwrap_or(IP0);
                self.raw.mov(through, register);
                through.into()
            }
            other => other,
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn checked_callee(&mut self, callee: Callee) -> Callee {
        match callee {
            Callee::Register(SP | XZR) => self.refuse(format_args!(
                "a call or jump to {callee}: the register must be x0 to x30"
            )),
            Callee::Absolute(address) if address % 4 != 0 => self.refuse(format_args!(
                "a call or jump to {callee}: the address must be a multiple of 4"
            )),
            _ => {}
        }
        callee
    }
}
