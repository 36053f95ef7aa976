//! Rust functions that generated code calls.

use arm64_asm::abi::{CType, MaybeFallible, Signature};

use super::value::{append, take};
use super::{Value, for_each_arity};
use crate::{Fault, Simulator};

/// Takes the bytes of the arguments, one after another, and gives those of the result.
type Body = dyn Fn(&mut Simulator, &[u8]) -> Result<Vec<u8>, Fault>;

/// A host function with its type.
#[allow(missing_debug_implementations, reason = "only sealed traits name it")]
pub struct Callback {
    pub(crate) signature: Signature,
    pub(crate) body: Box<Body>,
}

impl Callback {
    /// For a function from the tuple `Parameters` to `Output`.
    pub(crate) fn typed<Parameters: FromBytes, Output: Value>(
        body: impl Fn(&mut Simulator, Parameters) -> Result<Output, Fault> + 'static,
    ) -> Self {
        Self {
            signature: Signature::new(Parameters::TYPES.iter().copied(), Output::TYPE),
            body: Box::new(move |sim, arguments| {
                let mut bytes = Vec::new();
                append(body(sim, Parameters::from_bytes(arguments))?, &mut bytes);
                Ok(bytes)
            }),
        }
    }
}

/// The tuple of a host function's arguments.
pub trait FromBytes {
    const TYPES: &[CType];

    fn from_bytes(bytes: &[u8]) -> Self;
}

pub(crate) mod sealed {
    use super::*;

    pub trait HostFunction<Parameters> {
        fn into_callback(self) -> Callback;
    }

    pub trait ExternFunction: Copy + Send {
        type Parameters: FromBytes;
        type Output: Value;

        fn address(self) -> u64;

        /// # Safety
        ///
        /// The function's own conditions must hold.
        unsafe fn invoke(self, arguments: Self::Parameters) -> Self::Output;
    }
}

/// What a [`HostFunction`] returns: a [`Value`], or a `Result` of one with a [`Fault`], such as
/// that of a call back into generated code. The fault then ends the outer call too.
pub trait HostResult: MaybeFallible<Fault> {}

impl<T: MaybeFallible<Fault>> HostResult for T {}

/// A closure for [`Simulator::host_function`]: `|sim: &mut Simulator, a: u64, b: f64| ...`.
///
/// After the simulator it takes up to 16 [`Value`]s, and it returns a [`HostResult`]. It is `Fn`
/// because it may be entered again through the code that it calls.
#[diagnostic::on_unimplemented(
    note = "write the type of each parameter, starting with `&mut Simulator`"
)]
pub trait HostFunction<Parameters>: sealed::HostFunction<Parameters> {}

impl<Parameters, T: sealed::HostFunction<Parameters>> HostFunction<Parameters> for T {}

/// A function pointer for [`Machine::host_function`](crate::Machine::host_function):
/// `extern "C"` or `extern "C-unwind"`, perhaps `unsafe`, from up to 16 [`Value`]s to one.
#[diagnostic::on_unimplemented(
    note = "cast the function to a pointer: `name as extern \"C-unwind\" fn(_, _) -> _`",
    note = "its parameters must be integers, floats, raw pointers and structures declared with `c_struct!`"
)]
pub trait ExternFunction: sealed::ExternFunction {}

impl<T: sealed::ExternFunction> ExternFunction for T {}

macro_rules! functions {
    ($($name:ident: $type:ident)*) => {
        impl<$($type: Value),*> FromBytes for ($($type,)*) {
            const TYPES: &[CType] = &[$($type::TYPE),*];

            #[allow(unused_mut, unused_variables, clippy::unused_unit, reason = "there may be no parameters")]
            fn from_bytes(mut bytes: &[u8]) -> Self {
                ($(take::<$type>(&mut bytes),)*)
            }
        }

        impl<Closure, Output, $($type: Value),*> sealed::HostFunction<($($type,)*)> for Closure
        where
            Closure: Fn(&mut Simulator, $($type),*) -> Output + 'static,
            Output: HostResult,
        {
            fn into_callback(self) -> Callback {
                Callback::typed(move |sim, ($($name,)*): ($($type,)*)| {
                    self(sim, $($name),*).into_result()
                })
            }
        }

        functions!(@pointer [extern "C"] $($name: $type)*);
        functions!(@pointer [extern "C-unwind"] $($name: $type)*);
        functions!(@pointer [unsafe extern "C"] $($name: $type)*);
        functions!(@pointer [unsafe extern "C-unwind"] $($name: $type)*);
    };
    (@pointer [$($abi:tt)*] $($name:ident: $type:ident)*) => {
        impl<Output: Value, $($type: Value),*> sealed::ExternFunction
            for $($abi)* fn($($type),*) -> Output
        {
            type Parameters = ($($type,)*);
            type Output = Output;

            fn address(self) -> u64 {
                const {
                    assert!(
                        CType::rustc_agrees_on(&[$($type::TYPE,)* Output::TYPE]),
                        "rustc does not pass this aggregate of vectors or aligned floats as C does"
                    );
                }
                self as usize as u64
            }

            #[allow(unused_unsafe, reason = "some of the functions are safe")]
            unsafe fn invoke(self, ($($name,)*): Self::Parameters) -> Output {
                // SAFETY: the caller's promise.
                unsafe { self($($name),*) }
            }
        }
    };
}

for_each_arity!(functions);
