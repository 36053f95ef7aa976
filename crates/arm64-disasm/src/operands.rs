//! The operands of a decoded instruction.

use arm64_asm::operand::Operand;

/// The most operands that an instruction has. The generator checks it.
pub const MAX_OPERANDS: usize = 6;

macro_rules! operands {
    ($($variant:ident $count:literal),*) => {
        /// A variant for each count, so that decoding need not initialise unused operands. With
        /// `repr(u8)` the tag is the count, and every variant's operands start at the same offset.
        #[derive(Clone, Copy)]
        #[repr(u8)]
        pub enum Operands {
            $($variant([Operand; $count]),)*
        }

        $(
            impl From<[Operand; $count]> for Operands {
                #[inline(always)]
                fn from(operands: [Operand; $count]) -> Self {
                    Self::$variant(operands)
                }
            }
        )*

        impl Operands {
            /// The first `count` of `operands`.
            #[inline(always)]
            pub fn first(count: usize, operands: &[Operand; MAX_OPERANDS]) -> Self {
                match count {
                    $($count => Self::$variant(core::array::from_fn(|index| operands[index])),)*
                    _ => unreachable!(),
                }
            }

            #[inline(always)]
            pub fn as_slice(&self) -> &[Operand] {
                match self {
                    $(Self::$variant(operands) => operands,)*
                }
            }
        }
    };
}

operands!(Zero 0, One 1, Two 2, Three 3, Four 4, Five 5, Six 6);
