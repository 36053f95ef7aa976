//! The types that pass between Rust and generated code.

use std::ptr::{self, NonNull};

use super::for_each_arity;

/// How a type is passed.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub(super) class: Class,
    pub(super) size: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Class {
    Unsigned,
    Signed,
    Float,
}

impl Kind {
    /// Whether an integer of less than 32 bits fills the W register as its sign demands.
    pub(super) fn is_extended(self, bits: u32) -> bool {
        let spare = 32_usize.saturating_sub(8 * self.size);
        match (self.class, self.size) {
            (Class::Unsigned, 1 | 2) => bits << spare >> spare == bits,
            (Class::Signed, 1 | 2) => (bits as i32) << spare >> spare == bits as i32,
            _ => true,
        }
    }
}

pub(crate) mod sealed {
    use super::Kind;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be passed to generated code",
        note = "pass integers, floats and thin pointers; a slice is a pointer and a length"
    )]
    pub trait Argument {
        const KIND: Kind;
        /// As a compiler leaves it in a register: narrow integers are extended to 32 bits only.
        fn to_bits(self) -> u128;
    }

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot pass between Rust and generated code",
        note = "use integers, floats and thin raw pointers; a slice is a pointer and a length"
    )]
    pub trait Value: Argument + Copy {
        /// Ignores the bits beyond its size.
        fn from_bits(bits: u128) -> Self;
    }

    pub trait Arguments {
        fn with_bits<Output>(self, take: impl FnOnce(&[(Kind, u128)]) -> Output) -> Output;

        /// # Safety
        ///
        /// `code` must be a native C function of these arguments and this result.
        unsafe fn pass_to<Output>(self, code: *const u8) -> Output;
    }
}

/// An argument or result: an integer, `bool`, `f32`, `f64`, a thin raw pointer, or `()`.
///
/// A `u128` result is also the way to return two values, in `x0` and `x1`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot pass between Rust and generated code",
    note = "use integers, floats and thin raw pointers; a slice is a pointer and a length"
)]
pub trait Value: sealed::Value {}

impl<T: sealed::Value> Value for T {}

/// What the host may pass to generated code: a [`Value`], or a thin reference or `NonNull`.
///
/// The code can follow a pointer to the host's memory only on a [`Machine`](crate::Machine), or
/// with [`Simulator::sharing_memory`](crate::Simulator::sharing_memory).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to generated code",
    note = "pass integers, floats and thin pointers; a slice is a pointer and a length"
)]
pub trait Argument: sealed::Argument {}

impl<T: sealed::Argument> Argument for T {}

/// A tuple of up to 20 [`Argument`]s: `()`, `(a,)`, `(a, b)` and so on.
///
/// Give integers their types, as in `(5_i64,)`: a bare literal is an `i32`, which leaves the upper
/// half of its register undefined.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of arguments for generated code",
    note = "a single argument is written `(x,)`"
)]
pub trait Arguments: sealed::Arguments {}

macro_rules! values {
    ($(
        [$($generic:ident)?] $type:ty, $class:ident,
        |$value:pat_param| $to_bits:expr, |$bits:pat_param| $from_bits:expr;
    )*) => {$(
        impl<$($generic)?> sealed::Argument for $type {
            const KIND: Kind = Kind { class: Class::$class, size: size_of::<Self>() };

            #[inline]
            fn to_bits(self) -> u128 {
                let $value = self;
                $to_bits
            }
        }

        impl<$($generic)?> sealed::Value for $type {
            #[inline]
            fn from_bits($bits: u128) -> Self {
                $from_bits
            }
        }
    )*};
}

macro_rules! integers {
    ($($class:ident in $register:ty: $($type:ty)*;)*) => {
        values!($($([] $type, $class, |value| value as $register as u128, |bits| bits as $type;)*)*);
    };
}

integers! {
    Unsigned in u32: u8 u16 u32;
    Signed in u32: i8 i16 i32;
    Unsigned in u64: u64 usize;
    Signed in u64: i64 isize;
    Unsigned in u128: u128;
    Signed in u128: i128;
}

values! {
    [] (), Unsigned, |()| 0, |_| {};
    [] bool, Unsigned, |value| value.into(), |bits| bits as u8 != 0;
    [] f32, Float, |value| f32::to_bits(value).into(), |bits| f32::from_bits(bits as u32);
    [] f64, Float, |value| f64::to_bits(value).into(), |bits| f64::from_bits(bits as u64);
    [T] *const T, Unsigned,
        |value| value.expose_provenance() as u128, |bits| ptr::with_exposed_provenance(bits as usize);
    [T] *mut T, Unsigned,
        |value| value.expose_provenance() as u128, |bits| ptr::with_exposed_provenance_mut(bits as usize);
}

/// These are no [`Value`]s, since not every number that code gives is a valid one.
macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<T> sealed::Argument for $type {
            const KIND: Kind = <*mut T>::KIND;

            #[inline]
            fn to_bits(self) -> u128 {
                NonNull::<T>::from(self).as_ptr().to_bits()
            }
        }
    )*};
}

pointers!(&T, &mut T, NonNull<T>);

macro_rules! tuple {
    ($($name:ident: $type:ident)*) => {
        impl<$($type: Argument),*> Arguments for ($($type,)*) {}

        impl<$($type: Argument),*> sealed::Arguments for ($($type,)*) {
            #[inline]
            fn with_bits<Output>(self, take: impl FnOnce(&[(Kind, u128)]) -> Output) -> Output {
                let ($($name,)*) = self;
                take(&[$(($type::KIND, $name.to_bits())),*])
            }

            #[inline]
            unsafe fn pass_to<Output>(self, code: *const u8) -> Output {
                let ($($name,)*) = self;
                // SAFETY: the caller promises that this is the function's type.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($type),*) -> Output =
                        std::mem::transmute(code);
                    function($($name),*)
                }
            }
        }
    };
}

// As many as arm64-jit takes.
for_each_arity!(tuple;
    a: A b: B c: C d: D e: E f: F g: G h: H i: I j: J
    k: K l: L m: M n: N o: O p: P q: Q r: R s: S t: T
);
