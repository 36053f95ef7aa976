//! The arguments and the results of a call, however they are written.

use alloc::vec::Vec;

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr, Imm, Label, Mem, SymbolRef};
use arm64_masm::{AnyReg, Place, Value};

/// Any number of [`Value`]s: `()`, one, a tuple of up to twelve, an array, a slice or a `Vec`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of arguments or results",
    note = "write `()`, one value, a tuple, an array or a slice",
    note = "a vector register needs a size, as in `v.q()`, and a constant is an `i64` or `imm(x)`"
)]
pub trait Values {
    /// Appends them to `list`.
    fn append_to(self, list: &mut Vec<Value>);
}

macro_rules! singles {
    ($(<$($size:ident: $bound:ident)?> $type:ty),*) => {$(
        impl<$($size: $bound)?> Values for $type {
            #[inline]
            fn append_to(self, list: &mut Vec<Value>) {
                list.push(self.into());
            }
        }
    )*};
}

singles!(
    <S: GeneralSize> Gpr<S>, <S: FloatSize> Fpr<S>, <> AnyReg, <> Mem, <> Place, <> Value,
    <> i64, <> Imm, <> f32, <> f64, <> Label, <> SymbolRef
);

impl<V: Into<Value> + Copy> Values for &[V] {
    #[inline]
    fn append_to(self, list: &mut Vec<Value>) {
        list.extend(self.iter().map(|&value| value.into()));
    }
}

macro_rules! like_slices {
    ($(<$($length:ident)?> $type:ty),*) => {$(
        impl<V: Into<Value> + Copy $(, const $length: usize)?> Values for $type {
            #[inline]
            fn append_to(self, list: &mut Vec<Value>) {
                self.as_slice().append_to(list);
            }
        }
    )*};
}

like_slices!(<N> [V; N], <N> &[V; N], <> Vec<V>, <> &Vec<V>);

macro_rules! tuples {
    () => {
        impl Values for () {
            #[inline]
            fn append_to(self, _: &mut Vec<Value>) {}
        }
    };
    ($($value:ident: $type:ident),+) => {
        impl<$($type: Into<Value>),+> Values for ($($type,)+) {
            #[inline]
            fn append_to(self, list: &mut Vec<Value>) {
                let ($($value,)+) = self;
                list.extend([$($value.into()),+]);
            }
        }

        tuples!(@shorter $($value: $type),+);
    };
    (@shorter $first:ident: $first_type:ident $(, $value:ident: $type:ident)*) => {
        tuples!($($value: $type),*);
    };
}

tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L);
