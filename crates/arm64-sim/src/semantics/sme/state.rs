//! The instructions that switch modes, and that read SME's length and system registers.

use arm64_asm::operand::{Operand, SysReg};
use arm64_disasm::Mnemonic::*;

use crate::cpu::General;
use crate::cpu::matrix::{STREAMING, ZA_ENABLED};
use crate::semantics::sve::Context;
use crate::semantics::{Operation, access, compute};

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{Imm, Name, Reg};
    let scaled = |d: General, n: General, factor: i64, divisor: usize| {
        compute(move |r| {
            let bytes = factor * (r.matrix.vector_bytes() / divisor) as i64;
            r.write(d, r.read(n).wrapping_add_signed(bytes));
        })
    };
    Some(match (context.mnemonic, context.operands) {
        (Smstart | Smstop, operands) => {
            let bits = match operands {
                [Name(name)] if name.as_str() == "sm" => STREAMING,
                [_] => ZA_ENABLED,
                _ => STREAMING | ZA_ENABLED,
            };
            let is_on = context.mnemonic == Smstart;
            // Only after an access does the run loop look whether it should stop.
            access(move |cpu| {
                cpu.registers.switch_modes(bits, is_on);
                Ok(())
            })
        }
        (Msr, &[Operand::SysReg(SysReg::SVCR), Reg(t)]) => access(move |cpu| {
            cpu.registers.set_svcr(cpu.registers.get(t));
            Ok(())
        }),
        (Mrs, &[Reg(t), Operand::SysReg(SysReg::SVCR)]) => {
            compute(move |r| r.write(t.into(), r.matrix.svcr()))
        }
        (Msr, &[Operand::SysReg(SysReg::TPIDR2_EL0), Reg(t)]) => {
            compute(move |r| r.matrix.lazy_save_block = r.get(t))
        }
        (Mrs, &[Reg(t), Operand::SysReg(SysReg::TPIDR2_EL0)]) => {
            compute(move |r| r.write(t.into(), r.matrix.lazy_save_block))
        }
        (Addsvl, &[Reg(d), Reg(n), Imm(by)]) => scaled(d.into(), n.into(), by.value(), 1),
        (Addspl, &[Reg(d), Reg(n), Imm(by)]) => scaled(d.into(), n.into(), by.value(), 8),
        (Rdsvl, &[Reg(d), Imm(by)]) => scaled(d.into(), General::ZERO, by.value(), 1),
        _ => return None,
    })
}
