//! The note after an inline cache's call that tells its patcher where the inlined smi check is.

use arm64_asm::internal::forms;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::words::{X, opcode};

/// `movz xzr, #0`.
const INLINE_DATA: u32 = opcode(&forms::MOVZ_REG_IMM, X) | XZR.number() as u32;
const DATA_SHIFT: u32 = 5;
const REGISTER_BITS: u32 = 5;
const MAX_DISTANCE: u32 = u16::MAX as u32 >> REGISTER_BITS;

/// What [`MacroAssembler::smi_check_info`] or [`no_smi_check_info`] put into the code.
///
/// [`no_smi_check_info`]: MacroAssembler::no_smi_check_info
#[doc(alias = "InlineSmiCheckInfo")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmiCheckInfo {
    /// No check was inlined.
    NotInlined,
    /// A check was.
    #[doc(alias = "HasSmiCheck")]
    Inlined {
        /// The register that it tests.
        #[doc(alias = "SmiRegister")]
        register: XReg,
        /// How many bytes before the note it is.
        #[doc(alias = "SmiCheck")]
        distance: usize,
    },
}

impl SmiCheckInfo {
    /// The note that the instruction `word` is, if it is one.
    pub fn decode(word: u32) -> Option<Self> {
        let data = u32::from((word >> DATA_SHIFT) as u16);
        if word != INLINE_DATA | data << DATA_SHIFT {
            return None;
        }
        match (data >> REGISTER_BITS, data % (1 << REGISTER_BITS)) {
            (0, 0) => Some(Self::NotInlined),
            (0, _) => None,
            (instructions, number) => Some(Self::Inlined {
                register: XReg::new(number as u8).ok()?,
                distance: instructions as usize * 4,
            }),
        }
    }
}

impl MacroAssembler {
    /// Notes, in an instruction that does nothing, that `register` is tested at the label `check`,
    /// which is 1 to 2047 instructions back.
    ///
    /// A patcher finds it at the return address of a call, so put both in one
    /// [block](Self::begin_block).
    #[doc(alias = "Emit")]
    #[track_caller]
    pub fn smi_check_info(&mut self, register: XReg, check: Label) {
        let block = self.begin_exact_block(4);
        let cursor = self.offset() as u32;
        let distance = self.instruction_at(check).map(|at| (cursor - at) / 4);
        match distance {
            _ if register.number() == 31 => self.refuse(format_args!(
                "`smi_check_info`: `register` cannot be {register}"
            )),
            Some(distance @ 1..=MAX_DISTANCE) => {
                self.inline_data((distance << REGISTER_BITS) as u16 | u16::from(register.number()));
            }
            Some(distance) => self.refuse(format_args!(
                "`smi_check_info`: the check is {distance} instructions back, but must be 1 to {MAX_DISTANCE}"
            )),
            None => self.refuse(format_args!(
                "`smi_check_info`: the check's label must be bound earlier in this code"
            )),
        }
        self.end_block(block);
    }

    /// As [`smi_check_info`](Self::smi_check_info), where no check was inlined.
    #[doc(alias = "EmitNotInlined")]
    #[track_caller]
    pub fn no_smi_check_info(&mut self) {
        self.inline_data(0);
    }
}
