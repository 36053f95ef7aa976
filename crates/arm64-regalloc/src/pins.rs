//! What code of the macro assembler does with virtual registers; see [`FunctionBuilder::pinned`].

use alloc::vec::Vec;

use arm64_asm::internal::Erased;
use arm64_asm::operand::*;
use arm64_asm::registers::*;
use arm64_masm::{AnyReg, LiveRef, Place, Source, Value};

#[cfg(doc)]
use crate::FunctionBuilder;
use crate::program::{Mention, Timing};

/// An operand that may have virtual registers: a register of any type, a vector, a lane, an address
/// or a [`Source`].
pub trait Pinnable: Copy + Send + 'static {
    #[doc(hidden)]
    fn erase(self) -> Operand;

    /// The reverse of `erase`, for an operand whose registers have been replaced.
    #[doc(hidden)]
    fn restore(operand: Operand) -> Option<Self>;

    /// What a method gives after an error.
    #[doc(hidden)]
    fn placeholder() -> Self;
}

/// Each line has a type, its placeholder, how it becomes an operand, and how the erased type becomes
/// it again.
macro_rules! pinnable {
    ($($type:ty = $placeholder:expr, $erase:expr, $erased:ty, $restore:expr;)*) => {$(
        impl Pinnable for $type {
            #[inline]
            fn erase(self) -> Operand {
                let erase: fn(Self) -> $erased = $erase;
                erase(self).into()
            }

            #[inline]
            fn restore(operand: Operand) -> Option<Self> {
                <$erased>::from_operand(operand).map($restore)
            }

            fn placeholder() -> Self {
                $placeholder
            }
        }
    )*};
    ($($type:ty = $placeholder:expr;)*) => {
        pinnable! { $($type = $placeholder, core::convert::identity, $type, core::convert::identity;)* }
    };
}

pinnable! {
    XReg = X0, Gpr::untyped, Reg, Gpr::x;
    WReg = W0, Gpr::untyped, Reg, Gpr::w;
    BReg = B0, Fpr::untyped, FpReg, Fpr::b;
    HReg = H0, Fpr::untyped, FpReg, Fpr::h;
    SReg = S0, Fpr::untyped, FpReg, Fpr::s;
    DReg = D0, Fpr::untyped, FpReg, Fpr::d;
    QReg = Q0, Fpr::untyped, FpReg, Fpr::q;
    VReg = V0, |register| register.q().untyped(), FpReg, Fpr::v;
}

pinnable! {
    Reg = X0.untyped();
    FpReg = D0.untyped();
    Vector = V0.b16();
    Lane = V0.b().lane(0);
    Mem = X0.at(0);
    Extended = W0.uxtw();
    ZReg = Z0;
    PReg = P0;
    PnReg = PN0;
}

impl Pinnable for Source {
    fn erase(self) -> Operand {
        self.operand()
    }

    fn restore(operand: Operand) -> Option<Self> {
        Self::of_operand(operand)
    }

    fn placeholder() -> Self {
        X0.into()
    }
}

impl Pinnable for AnyReg {
    fn erase(self) -> Operand {
        self.operand()
    }

    fn restore(operand: Operand) -> Option<Self> {
        (Reg::restore(operand).map(Self::from)).or(FpReg::restore(operand).map(Self::from))
    }

    fn placeholder() -> Self {
        X0.into()
    }
}

/// What code does with its operands: one of the pins of [`FunctionBuilder::pinned`], or a tuple, an
/// array or a `Vec` of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what the code does with it",
    note = "write `reads(register)`, `writes(register)` or `changes(register)`"
)]
pub trait Pins: Send + 'static {
    /// What the closure gets.
    type Resolved;

    #[doc(hidden)]
    fn declare(&self, builder: &mut Declaration<'_>);

    #[doc(hidden)]
    fn resolve(self, resolution: &mut Resolution<'_>) -> Self::Resolved;
}

/// What some pins say. Other crates cannot name it, and so cannot implement [`Pins`].
#[derive(Debug)]
pub struct Declaration<'a> {
    pub(crate) operands: &'a mut Vec<Declared>,
    pub(crate) clobbered: RegList,
    pub(crate) makes_stack_maps: bool,
    pub(crate) asks_live: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Declared {
    /// With the flags of its mentions.
    Operand(Operand, u8),
    Exit(Destination, Timing),
}

/// What the allocator has decided for some pins.
#[derive(Debug)]
pub struct Resolution<'a> {
    /// Those that no pin has taken yet.
    pub(crate) operands: core::slice::Iter<'a, Operand>,
    pub(crate) live: RegList,
    /// Whether the code has been told of those, and so may overwrite others.
    pub(crate) knows_live: bool,
    pub(crate) references: &'a [LiveRef],
}

impl Resolution<'_> {
    fn take<T>(&mut self, restore: fn(Operand) -> Option<T>) -> T {
        let operand = self.operands.next().copied();
        (operand.and_then(restore)).expect("each pin takes the operand that it declared")
    }

    fn take_label(&mut self) -> Label {
        self.take(|operand| match operand {
            Operand::Destination(Destination::Label(label)) => Some(label),
            _ => None,
        })
    }
}

/// An operand, and what is done with it; see [`reads`], [`writes`] and [`changes`].
#[derive(Clone, Copy, Debug)]
pub struct Pinned<T>(T, u8);

/// Says that the code reads the registers of `operand`. The base of an address that has an update
/// is also written. If another pin writes a virtual register, this one gets a copy.
pub fn reads<T: Pinnable>(operand: T) -> Pinned<T> {
    Pinned(operand, Mention::READ)
}

/// Says that the code sets `register` on every way out, and does not read what it had. It gets a
/// physical register that no other operand has, so this also serves for a temporary.
pub fn writes<T: Pinnable>(register: T) -> Pinned<T> {
    Pinned(register, Mention::WRITE)
}

/// Says that the code reads `register`, and may write it.
pub fn changes<T: Pinnable>(register: T) -> Pinned<T> {
    Pinned(register, Mention::READ | Mention::WRITE)
}

impl<T: Pinnable> Pins for Pinned<T> {
    type Resolved = T;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        (declaration.operands).push(Declared::Operand(self.0.erase(), self.1));
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> T {
        resolution.take(T::restore)
    }
}

impl Pins for Label {
    type Resolved = Self;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        Exit((*self).into(), Timing::AfterWrites).declare(declaration);
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Self {
        resolution.take_label()
    }
}

/// Where a macro may jump, and when.
pub(crate) struct Exit(pub Destination, pub Timing);

impl Pins for Exit {
    type Resolved = Label;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        declaration.operands.push(Declared::Exit(self.0, self.1));
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Label {
        resolution.take_label()
    }
}

/// Reads the register of a value, if it has one.
pub(crate) struct ReadValue(pub Value);

impl Pins for ReadValue {
    type Resolved = Value;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        match self.0 {
            Value::Place(Place::Register(register)) => reads(register).declare(declaration),
            Value::Place(Place::Memory(memory)) => reads(memory).declare(declaration),
            // An address may lie outside its stack slot, as an access may not.
            Value::Address(address) => reads(address.base()).declare(declaration),
            _ => {}
        }
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Value {
        match self.0 {
            Value::Place(Place::Register(register)) => reads(register).resolve(resolution).into(),
            Value::Place(Place::Memory(memory)) => reads(memory).resolve(resolution).into(),
            Value::Address(address) => {
                let base = reads(address.base()).resolve(resolution);
                match address.mode() {
                    MemMode::Offset(offset) => Value::Address(base.at(offset)),
                    // The macro refuses it.
                    _ => self.0,
                }
            }
            constant => constant,
        }
    }
}

/// The pin that [`clobbers`] gives.
#[derive(Clone, Copy, Debug)]
pub struct Clobbers(RegList);

/// Says that the code overwrites these physical registers, so that no operand and no live value is
/// in one.
pub fn clobbers(registers: impl Into<RegList>) -> Clobbers {
    Clobbers(registers.into())
}

impl Pins for Clobbers {
    type Resolved = ();

    fn declare(&self, declaration: &mut Declaration<'_>) {
        declaration.clobbered = declaration.clobbered | self.0;
    }

    fn resolve(self, _: &mut Resolution<'_>) {}
}

/// The pin that [`live_registers`] gives.
#[derive(Clone, Copy, Debug)]
pub struct LiveRegisters(());

/// Asks which general and vector registers the code must keep: those of its operands, those with
/// values that are needed later, and those that the function names or reserves. The code may
/// then overwrite any other that a C function may.
///
/// It is an error in a function that has Z or P registers, which the list cannot describe.
pub fn live_registers() -> LiveRegisters {
    LiveRegisters(())
}

impl Pins for LiveRegisters {
    type Resolved = RegList;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        declaration.asks_live = true;
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> RegList {
        resolution.knows_live = true;
        resolution.live
    }
}

/// The pin that [`live_references`] gives.
#[derive(Clone, Copy, Debug)]
pub struct LiveReferences(());

/// Asks for the references that are live across a [`pinned_call`](FunctionBuilder::pinned_call). The
/// code then gives them to [`stack_map`](arm64_masm::MacroAssembler::stack_map) before each call.
pub fn live_references() -> LiveReferences {
    LiveReferences(())
}

impl Pins for LiveReferences {
    type Resolved = Vec<LiveRef>;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        declaration.makes_stack_maps = true;
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Vec<LiveRef> {
        resolution.references.to_vec()
    }
}

impl<P: Pins, const N: usize> Pins for [P; N] {
    type Resolved = [P::Resolved; N];

    fn declare(&self, declaration: &mut Declaration<'_>) {
        self.iter().for_each(|pin| pin.declare(declaration));
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Self::Resolved {
        self.map(|pin| pin.resolve(resolution))
    }
}

impl<P: Pins> Pins for Vec<P> {
    type Resolved = Vec<P::Resolved>;

    fn declare(&self, declaration: &mut Declaration<'_>) {
        self.iter().for_each(|pin| pin.declare(declaration));
    }

    fn resolve(self, resolution: &mut Resolution<'_>) -> Self::Resolved {
        Vec::from_iter(self.into_iter().map(|pin| pin.resolve(resolution)))
    }
}

macro_rules! tuples {
    () => {
        impl Pins for () {
            type Resolved = ();

            fn declare(&self, _: &mut Declaration<'_>) {}

            fn resolve(self, _: &mut Resolution<'_>) {}
        }
    };
    ($first:ident: $first_type:ident $(, $pin:ident: $type:ident)*) => {
        impl<$first_type: Pins, $($type: Pins),*> Pins for ($first_type, $($type),*) {
            type Resolved = ($first_type::Resolved, $($type::Resolved),*);

            fn declare(&self, declaration: &mut Declaration<'_>) {
                let ($first, $($pin),*) = self;
                $first.declare(declaration);
                $($pin.declare(declaration);)*
            }

            fn resolve(self, resolution: &mut Resolution<'_>) -> Self::Resolved {
                let ($first, $($pin),*) = self;
                ($first.resolve(resolution), $($pin.resolve(resolution)),*)
            }
        }

        tuples!($($pin: $type),*);
    };
}

tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);
