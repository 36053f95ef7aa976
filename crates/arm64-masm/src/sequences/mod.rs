//! Operations that no one instruction does, and that most compilers need.

mod atomic;
mod branch;
mod conversion;
mod copy;
mod division;
mod integer;
mod overflow;
mod streaming;
mod table_lookup;
mod vector;

use arm64_asm::Width;
use arm64_asm::operand::Reg;
pub use atomic::AtomicOp;
pub use integer::{IntType, Signedness};

use crate::MacroAssembler;

impl MacroAssembler {
    /// Whether `registers` have one width, and none is sp or virtual. It is an error of `user` if not.
    #[track_caller]
    pub(crate) fn admit_operands(&mut self, user: &str, registers: &[Reg]) -> bool {
        let is_valid = |r: &Reg| !r.is_sp() && r.width() == registers[0].width();
        let are_valid = registers.iter().all(is_valid);
        if !are_valid {
            self.refuse(format_args!(
                "`{user}` of {registers:?}: the registers must have the same width, and none may be sp"
            ));
        }
        are_valid && self.admit_physical(user, registers.iter().copied().collect())
    }

    /// Whether `constant` keeps its value as a number of `sign` beside `register`. It is an error
    /// of `user` if not. All do beside an X register, since `imm` makes a large `u64` negative.
    #[track_caller]
    pub(crate) fn admit_constant(
        &mut self,
        user: &str,
        sign: Signedness,
        register: Reg,
        constant: i64,
    ) -> bool {
        let (name, fits) = match sign {
            Signedness::Signed => ("an i32", i32::try_from(constant).is_ok()),
            Signedness::Unsigned => ("a u32", u32::try_from(constant).is_ok()),
        };
        let is_valid = fits || register.width() == Width::W64;
        if !is_valid {
            self.refuse(format_args!(
                "`{user}` of {register} and #{constant}: the constant must fit in {name}"
            ));
        }
        is_valid
    }

    /// Whether `written` is none of `others`, nor sp or the zero register. It is an error of `user`
    /// if not.
    #[track_caller]
    fn admit_destination(&mut self, user: &str, written: Reg, others: &[Reg]) -> bool {
        if written.number() == 31 {
            self.refuse(format_args!(
                "`{user}` writes {written}, which must be one of the registers 0 to 30"
            ));
            return false;
        }
        let is_aliased = others.iter().any(|other| other.aliases(written));
        if is_aliased {
            self.refuse(format_args!(
                "`{user}` writes {written}, which therefore must differ from its other operands"
            ));
        }
        !is_aliased
    }
}
