//! The bounds behind the methods' compile errors. Users never name them.

use arm64_bits::Width;

use super::size::{B, D, Element, H, Q, S, W, X};
use super::{Absolute, Destination, Imm, Label, Relative, SymbolRef, imm};

/// Keeps other crates from implementing a public trait.
pub trait Sealed {}

/// Two register sizes that are equal, or may be so at run time.
#[diagnostic::on_unimplemented(
    message = "these registers must have the same size, but one is {Self} and another {Other}",
    label = "mixes {Self} and {Other} registers",
    note = "a method such as `.x()`, `.w()`, `.s()` or `.d()` gives a register at another size",
    note = "in generic code, `.untyped()` leaves the check to run time"
)]
pub trait SameSize<Other> {}

// One for all sizes, so that it also holds for a caller's type parameter.
impl<Size> SameSize<Size> for Size {}

macro_rules! same_size {
    ($any:ident: $($size:ident)*) => {
        $(
            impl SameSize<$any> for $size {}
            impl SameSize<$size> for $any {}
        )*
    };
}

same_size!(Width: W X);
same_size!(Element: B H S D Q);

/// The size of a register that can hold an address.
#[diagnostic::on_unimplemented(
    message = "the base of an address must be an X register or `SP`",
    label = "this needs an `XReg`",
    note = "`.x()` gives a register at 64 bits"
)]
pub trait BaseSize {}

impl BaseSize for X {}

/// A constant as wide as a register.
///
/// `i64` is the only integer type here, so that a literal takes that type: with more, it would
/// fall back to `i32`, where `1 << 31` is negative.
#[diagnostic::on_unimplemented(
    message = "this instruction takes no `{Self}` here",
    note = "a constant here is an `i64`: write `imm(value)` for another integer type",
    note = "`adr(X0, label)` gives a label's address, and `V0.d().lane(0)` a part of a V register"
)]
pub trait Constant: Copy {
    /// The constant as an operand.
    fn constant(self) -> Imm;
}

impl Constant for i64 {
    #[inline(always)]
    fn constant(self) -> Imm {
        imm(self)
    }
}

impl Constant for Imm {
    #[inline(always)]
    fn constant(self) -> Imm {
        self
    }
}

/// The type of a constant for a floating-point register of size `Size`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the type of a constant for a {Size} register",
    note = "an S register takes an `f32`; D and H registers take an `f64`"
)]
pub trait FloatFor<Size>: Copy + Into<f64> {}

impl FloatFor<S> for f32 {}
impl FloatFor<H> for f64 {}
impl FloatFor<D> for f64 {}
impl FloatFor<Element> for f32 {}
impl FloatFor<Element> for f64 {}

/// What a PC-relative instruction takes.
#[diagnostic::on_unimplemented(
    message = "this instruction takes no `{Self}` here",
    note = "a destination is a `Label`, a `SymbolRef`, `Absolute(address)` or `Relative(bytes)`",
    note = "an address in a register is written `X0.at(0)`, and `br` and `blr` branch to one"
)]
pub trait IsDestination: Copy + Into<Destination> {}

impl IsDestination for Label {}
impl IsDestination for Relative {}
impl IsDestination for Absolute {}
impl IsDestination for SymbolRef {}
impl IsDestination for Destination {}
