//! How a widened method chooses by its operands' types.

use arm64_asm::internal::Sink;
use arm64_asm::operand::Operand;

use crate::MacroAssembler;

/// Implemented by each tuple of operands that the method named by `Mnemonic` takes.
#[diagnostic::on_unimplemented(
    message = "this instruction has no form for these operands",
    label = "the operands are `{Self}`",
    note = "write `V0.s4()` for a vector, `V0.d()` or `V0.q()` for a scalar, `1.0` for a float",
    note = "registers must agree in size: `.x()` and `.w()` convert, also a `Scratch`",
    note = "an address in a register is written `X0.at(0)`, and a constant one `Absolute(address)`",
    note = "forms on Z and P registers need the cargo feature `sve`, and those on ZA `sme`",
    note = "the method's doc lists its forms"
)]
pub trait Operands<Mnemonic>: Sized {
    /// What the provided methods call. Most tuples only go on to the assembler, and hundreds of
    /// methods that said so would slow the build.
    type Route: Route<Self>;

    /// Emits the instruction, or its expansion.
    #[inline(always)]
    #[track_caller]
    fn emit(self, masm: &mut MacroAssembler) {
        Self::Route::emit(self, masm);
    }

    /// Is the assembler's method on `sink` where `emit` is that, and otherwise calls `widened`.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn record<K: Sink>(self, sink: &mut K, _widened: impl FnOnce(&mut K, &[Operand])) {
        Self::Route::emit(self, sink);
    }
}

/// The way to the assembler's method for a `Tuple` of operands.
pub trait Route<Tuple> {
    /// Calls that method.
    #[track_caller]
    fn emit(operands: Tuple, sink: &mut impl Sink);
}

/// The route of a tuple that has its own methods, or that no call can have.
#[derive(Debug)]
pub enum NoRoute {}

impl<Tuple> Route<Tuple> for NoRoute {
    fn emit(_: Tuple, _: &mut impl Sink) {
        const { panic!("a tuple without a route must have both methods of `Operands`") }
    }
}

/// Implements [`Operands::record`] for a tuple that the macro assembler widens.
macro_rules! record_as {
    (|$tuple:pat_param| $operands:expr) => {
        type Route = $crate::instructions::overloads::NoRoute;

        #[inline(always)]
        fn record<K: arm64_asm::internal::Sink>(
            self,
            sink: &mut K,
            widened: impl FnOnce(&mut K, &[arm64_asm::operand::Operand]),
        ) {
            let $tuple = self;
            widened(sink, &$operands);
        }
    };
}

/// Implements [`Operands`] by the assembler's method, whose trait is `$plain`.
macro_rules! as_assembler {
    ($plain:ident) => {
        type Route = $crate::instructions::overloads::NoRoute;

        #[inline(always)]
        fn emit(self, masm: &mut $crate::MacroAssembler) {
            arm64_asm::internal::overloads::$plain::emit(self, masm);
        }

        #[inline(always)]
        fn record<K: arm64_asm::internal::Sink>(
            self,
            sink: &mut K,
            _: impl FnOnce(&mut K, &[arm64_asm::operand::Operand]),
        ) {
            arm64_asm::internal::overloads::$plain::emit(self, sink);
        }
    };
}

/// The body of a widened method: appends `$word` if there is one and the window has room, and
/// otherwise does `$slow_path` out of line. As in the assembler, the operands keep their types and
/// travel in machine registers, so that the call is small.
macro_rules! word_or {
    (
        $masm:ident, $word:expr,
        <$($generic:ident: $bound:path),*> |$($operand:ident: $type:ty),*| $slow_path:expr
    ) => {{
        use arm64_asm::internal::{Argument, Position, put};

        #[cold]
        #[inline(never)]
        #[track_caller]
        fn slow_path<$($generic: $bound),*>(
            $masm: &mut $crate::MacroAssembler,
            $($operand: <$type as Argument>::Packed),*
        ) -> Position {
            $(let $operand = <$type>::unpack($operand);)*
            $slow_path;
            $masm.raw.buffer.position()
        }

        if !($masm.raw.buffer.is_open() && put($masm, $word)) {
            let end = slow_path::<$($generic),*>($masm, $(<$type>::pack($operand)),*);
            $masm.raw.buffer.resume(end);
        }
    }};
}

/// Implemented by nothing. It gives a call that starts with a bare V register an error of its own.
#[diagnostic::on_unimplemented(
    message = "a V register needs a size here",
    label = "this register has none",
    note = "write `V0.q()`, `.d()` or `.s()` for a scalar, `V0.b16()` or `.s4()` for a vector"
)]
pub trait HasSize {}

/// Declares a widened method, and the type that stands for its mnemonic.
macro_rules! method {
    ($(#[$doc:meta])* $mnemonic:ident: $method:ident($($operand:ident: $type:ident),*)) => {
        #[doc(hidden)]
        #[derive(Debug)]
        pub enum $mnemonic {}

        impl $crate::MacroAssembler {
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $method<$($type),*>(&mut self, $($operand: $type),*)
            where
                ($($type,)*): Operands<$mnemonic>,
            {
                Operands::<$mnemonic>::emit(($($operand,)*), self);
            }
        }
    };
}

/// Hands tuples of operands on to the assembler's method, whose trait is `$plain`.
///
/// The impls are by concrete type, not one blanket: then a wrong call has only one candidate, and
/// the compiler says which of its bounds fails.
macro_rules! forward {
    ($mnemonic:ident to $plain:ident: $(<$($generic:ident $(: $bound:path)?),*> $tuple:ty),* $(,)?) => {$(
        impl<$($generic $(: $bound)?),*> Operands<$mnemonic> for $tuple
        where
            $tuple: arm64_asm::internal::overloads::$plain,
        {
            $crate::instructions::overloads::as_assembler!($plain);
        }
    )*};
}

/// Sends the tuples that start with a bare V register, and go on with `$rest`, to [`HasSize`].
macro_rules! refuse_bare_vector {
    ($mnemonic:ident: $($rest:ident),*) => {
        impl<$($rest),*> Operands<$mnemonic> for (arm64_asm::operand::VReg, $($rest),*)
        where
            Self: $crate::instructions::overloads::HasSize,
        {
            type Route = $crate::instructions::overloads::NoRoute;
        }
    };
}

/// Forwards the tuples that start with a vector of any kind or a part of SME's storage,
/// and go on with `$rest`.
macro_rules! forward_vectors {
    ($mnemonic:ident to $plain:ident: $($rest:ident),*) => {
        impl<Tuple> $crate::instructions::overloads::Route<Tuple> for $mnemonic
        where
            Tuple: arm64_asm::internal::overloads::$plain,
        {
            #[inline(always)]
            fn emit(operands: Tuple, sink: &mut impl arm64_asm::internal::Sink) {
                operands.emit(sink);
            }
        }

        $crate::instructions::overloads::forward_vectors!(@each $mnemonic to $plain:
            <$($rest),*> (arm64_asm::operand::Vector, $($rest),*),
            <$($rest),*> (arm64_asm::operand::Lane, $($rest),*),
            <Bank, $($rest),*> (arm64_asm::operand::Scalable<Bank>, $($rest),*),
            <Bank, $($rest),*> (arm64_asm::operand::ScalableList<Bank>, $($rest),*),
            <$($rest),*> (arm64_asm::operand::TileSlice, $($rest),*),
            <$($rest),*> (arm64_asm::operand::ZaVectors, $($rest),*),
            <$($rest),*> (arm64_asm::operand::LookupTable, $($rest),*),
        );
        $crate::instructions::overloads::refuse_bare_vector!($mnemonic: $($rest),*);
    };
    (@each $mnemonic:ident to $plain:ident: $(<$($generic:ident),*> $tuple:ty,)*) => {$(
        impl<$($generic),*> Operands<$mnemonic> for $tuple
        where
            $tuple: arm64_asm::internal::overloads::$plain,
        {
            type Route = $mnemonic;
        }
    )*};
}

pub(super) use {
    as_assembler, forward, forward_vectors, method, record_as, refuse_bare_vector, word_or,
};
