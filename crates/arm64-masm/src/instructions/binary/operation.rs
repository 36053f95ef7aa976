//! The operations on a register and a source, and their one-word encodings.

use arm64_asm::Width;
use arm64_asm::internal::{Features, encode, forms};
use arm64_asm::operand::{Reg, imm};

use crate::words::{W, opcode};
use crate::{IntoSource, Source};

macro_rules! operations {
    ($($name:ident: $register:ident $(, $constant:ident, $shifted:ident $(, $extended:ident)?)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operation {
            $($name,)*
        }

        impl Operation {
            /// The one word that does it, if there is one.
            pub fn encode(self, features: &Features, rd: Reg, rn: Reg, source: Source) -> Option<u32> {
                match self {
                    $(Self::$name => $name(features, rd, rn, source),)*
                }
            }
        }

        // Each has its variant's name, so that a macro can find both from one word.
        $(
            #[doc(hidden)]
            #[allow(non_snake_case, unreachable_patterns)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $name<S: IntoSource>(features: &Features, rd: Reg, rn: Reg, source: S) -> Option<u32> {
                $(if let Some(value) = S::constant(source) {
                    return encode::$constant(features, rd, rn, imm(value));
                })?
                match source.into() {
                    Source::Register(rm) => encode::$register(features, rd, rn, rm),
                    $(
                        Source::Constant(value) => encode::$constant(features, rd, rn, imm(value)),
                        Source::Shifted(shifted) => encode::$shifted(features, rd, rn, shifted),
                        $(Source::Extended(extended) => encode::$extended(features, rd, rn, extended),)?
                    )?
                    _ => None,
                }
            }
        )*
    };
}

operations! {
    Add: add_reg_reg_reg, add_reg_reg_imm, add_reg_reg_shifted, add_reg_reg_extended;
    Adds: adds_reg_reg_reg, adds_reg_reg_imm, adds_reg_reg_shifted, adds_reg_reg_extended;
    Sub: sub_reg_reg_reg, sub_reg_reg_imm, sub_reg_reg_shifted, sub_reg_reg_extended;
    Subs: subs_reg_reg_reg, subs_reg_reg_imm, subs_reg_reg_shifted, subs_reg_reg_extended;
    And: and_reg_reg_reg, and_reg_reg_imm, and_reg_reg_shifted;
    Ands: ands_reg_reg_reg, ands_reg_reg_imm, ands_reg_reg_shifted;
    Bic: bic_reg_reg_reg, bic_reg_reg_imm, bic_reg_reg_shifted;
    Bics: bics_reg_reg_reg, bics_reg_reg_imm, bics_reg_reg_shifted;
    Orr: orr_reg_reg_reg, orr_reg_reg_imm, orr_reg_reg_shifted;
    Orn: orn_reg_reg_reg, orn_reg_reg_imm, orn_reg_reg_shifted;
    Eor: eor_reg_reg_reg, eor_reg_reg_imm, eor_reg_reg_shifted;
    Eon: eon_reg_reg_reg, eon_reg_reg_imm, eon_reg_reg_shifted;
    Adc: adc_reg_reg_reg;
    Adcs: adcs_reg_reg_reg;
    Sbc: sbc_reg_reg_reg;
    Sbcs: sbcs_reg_reg_reg;
}

impl Operation {
    /// The word for three registers that are not sp, by their numbers, with the last shifted left.
    /// Those that use the carry take no shift.
    #[inline]
    pub fn on_numbers(self, width: Width, [rd, rn, rm]: [u8; 3], shift: u32) -> u32 {
        /// In the order of the variants.
        const OPCODES: [u32; 16] = [
            opcode(&forms::ADD_REG_REG_REG, W),
            opcode(&forms::ADDS_REG_REG_REG, W),
            opcode(&forms::SUB_REG_REG_REG, W),
            opcode(&forms::SUBS_REG_REG_REG, W),
            opcode(&forms::AND_REG_REG_REG, W),
            opcode(&forms::ANDS_REG_REG_REG, W),
            opcode(&forms::BIC_REG_REG_REG, W),
            opcode(&forms::BICS_REG_REG_REG, W),
            opcode(&forms::ORR_REG_REG_REG, W),
            opcode(&forms::ORN_REG_REG_REG, W),
            opcode(&forms::EOR_REG_REG_REG, W),
            opcode(&forms::EON_REG_REG_REG, W),
            opcode(&forms::ADC_REG_REG_REG, W),
            opcode(&forms::ADCS_REG_REG_REG, W),
            opcode(&forms::SBC_REG_REG_REG, W),
            opcode(&forms::SBCS_REG_REG_REG, W),
        ];
        let fields = u32::from(rd) | u32::from(rn) << 5 | shift << 10 | u32::from(rm) << 16;
        u32::from(width == Width::W64) << 31 | OPCODES[self as usize] | fields
    }

    #[inline]
    pub fn sets_flags(self) -> bool {
        use Operation::*;
        matches!(self, Adds | Subs | Ands | Bics | Adcs | Sbcs)
    }

    #[inline]
    pub fn uses_carry(self) -> bool {
        use Operation::*;
        matches!(self, Adc | Adcs | Sbc | Sbcs)
    }

    /// The operation that gives the same result and flags from the source's complement.
    pub fn on_complement(self) -> Option<Self> {
        use Operation::*;
        const PAIRS: [[Operation; 2]; 6] = [
            [And, Bic],
            [Ands, Bics],
            [Orr, Orn],
            [Eor, Eon],
            [Adc, Sbc],
            [Adcs, Sbcs],
        ];
        PAIRS
            .into_iter()
            .find(|pair| pair.contains(&self))
            .map(|[a, b]| if self == a { b } else { a })
    }

    /// The result for zero and `value`, if the flags have no part in it.
    pub fn on_zero(self, value: i64) -> Option<i64> {
        use Operation::*;
        match self {
            Add | Orr | Eor => Some(value),
            Sub => Some(value.wrapping_neg()),
            Orn | Eon => Some(!value),
            And | Bic => Some(0),
            _ => None,
        }
    }
}
