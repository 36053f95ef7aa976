//! Registers of either bank, and sequences of them.

use alloc::vec::Vec;
use core::fmt::{self, Display};

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr, Operand};
use arm64_asm::prelude::*;

/// A general or a floating-point register, of any size.
#[doc(alias = "CPURegister")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AnyReg {
    /// A W or X register.
    General(Reg),
    /// A B, H, S, D or Q register.
    Float(FpReg),
}

impl AnyReg {
    /// The size in bytes.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.size().bytes()
    }

    #[inline]
    pub(crate) fn size(self) -> Element {
        match self {
            Self::General(register) if register.width() == Width::W32 => Element::S,
            Self::General(_) => Element::D,
            Self::Float(register) => register.element(),
        }
    }

    /// The register as an operand of any type.
    #[doc(hidden)]
    #[inline]
    pub fn operand(self) -> Operand {
        match self {
            Self::General(register) => register.into(),
            Self::Float(register) => register.into(),
        }
    }

    /// The same register at `size`, or as near to it as a general register comes.
    #[inline]
    pub(crate) fn resized(self, size: Element) -> Self {
        match self {
            Self::General(register) => general_for(register, size).into(),
            Self::Float(register) => register.v().scalar(size).into(),
        }
    }

    /// The register as a set, which is empty for sp and the zero register.
    #[inline]
    pub(crate) fn alone(self) -> RegList {
        match self {
            Self::General(register) => RegList::EMPTY.with(register),
            Self::Float(register) => RegList::EMPTY.with(register),
        }
    }

    /// Whether this is `other`, at any width.
    #[inline]
    pub(crate) fn is(self, other: XReg) -> bool {
        matches!(self, Self::General(register) if register.aliases(other))
    }
}

impl<Size: GeneralSize> From<Gpr<Size>> for AnyReg {
    #[inline]
    fn from(register: Gpr<Size>) -> Self {
        Self::General(register.untyped())
    }
}

impl<Size: FloatSize> From<Fpr<Size>> for AnyReg {
    #[inline]
    fn from(register: Fpr<Size>) -> Self {
        Self::Float(register.untyped())
    }
}

impl Display for AnyReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::General(register) => register.fmt(f),
            Self::Float(register) => register.fmt(f),
        }
    }
}

/// Registers in order: one alone, an array or slice of one type, a tuple of any types, or a
/// [`RegisterQueue`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a register or a sequence of registers",
    note = "write `X0`, `[X0, X1]` or `(X0, D1)`; a `RegList` goes to `push_list` and `pop_list`"
)]
pub trait Registers: Sealed {
    /// The registers, first to last.
    fn in_order(&self) -> impl DoubleEndedIterator<Item = AnyReg> + Clone;
}

/// Keeps other crates from implementing [`Registers`]: the macros go through the sequence more than
/// once, and it must not change.
pub trait Sealed {}

impl<R: Into<AnyReg> + Copy> Sealed for R {}

#[diagnostic::do_not_recommend]
impl<R: Into<AnyReg> + Copy> Registers for R {
    #[inline]
    fn in_order(&self) -> impl DoubleEndedIterator<Item = AnyReg> + Clone {
        core::iter::once((*self).into())
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<R: Into<AnyReg> + Copy, $($generics)*> Sealed for $type {}

        impl<R: Into<AnyReg> + Copy, $($generics)*> Registers for $type {
            #[inline]
            fn in_order(&self) -> impl DoubleEndedIterator<Item = AnyReg> + Clone {
                self.iter().map(|&register| register.into())
            }
        }
    )*};
}

sequences! {
    [const N: usize] [R; N];
    [] &[R];
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Into<AnyReg> + Copy),*> Sealed for ($($name,)*) {}

        impl<$($name: Into<AnyReg> + Copy),*> Registers for ($($name,)*) {
            #[inline]
            fn in_order(&self) -> impl DoubleEndedIterator<Item = AnyReg> + Clone {
                [$(self.$index.into()),*].into_iter()
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Registers of mixed sizes that a compiler collects, to push or pop them with one move of the
/// stack pointer.
///
/// ```
/// # use arm64_masm::{RegisterQueue, prelude::*};
/// # let mut masm = MacroAssembler::new(Target::linux());
/// let mut queue = RegisterQueue::new();
/// queue.queue(X0);
/// queue.queue(D1);
/// masm.push(queue);
/// # masm.finish().unwrap();
/// ```
#[doc(alias = "PushPopQueue")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "give it to `push` or `pop`"]
pub struct RegisterQueue(Vec<AnyReg>);

impl RegisterQueue {
    /// An empty queue.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds `register` at the end.
    #[doc(alias = "Queue")]
    pub fn queue(&mut self, register: impl Into<AnyReg>) {
        self.0.push(register.into());
    }
}

impl Sealed for RegisterQueue {}

impl Registers for RegisterQueue {
    fn in_order(&self) -> impl DoubleEndedIterator<Item = AnyReg> + Clone {
        self.0.iter().copied()
    }
}

/// The members of `list` by rising number, general before vector, at no more than `size`.
pub(crate) fn members(
    list: RegList,
    size: Element,
) -> impl DoubleEndedIterator<Item = AnyReg> + Clone {
    let general = list.general().map(move |x| AnyReg::from(x).resized(size));
    general.chain(list.vector().map(move |v| v.scalar(size).into()))
}

/// `register` as a W register if that holds `size`, and otherwise as an X register.
#[inline]
pub(crate) fn general_for(register: Reg, size: Element) -> Reg {
    register.with_width(match size >= Element::D {
        true => Width::W64,
        false => Width::W32,
    })
}
