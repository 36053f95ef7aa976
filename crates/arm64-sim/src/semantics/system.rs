//! Hints, barriers, exceptions, cache maintenance and system registers, as a program sees them.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Instant;

use arm64_asm::Feature;
use arm64_asm::operand::{Operand, SysReg};
use arm64_disasm::{Instruction, Mnemonic};

use super::operands::Source;
use super::{Operation, Site, access, compute, fail, nothing};
use crate::cpu::{Cpu, General};
use crate::memory::{CACHE_LINE, Maintenance};
use crate::{Access, FaultKind};

/// As the system registers give it: the logarithm of a number of words.
const LINE_SIZE: u64 = (CACHE_LINE / 4).ilog2() as u64;

/// PSTATE's bits, where their system registers have them.
const DIT: u64 = 1 << 24;
const SSBS: u64 = 1 << 12;

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    use Mnemonic::*;
    use Operand::{Imm, Name, Reg};
    Some(match (instruction.mnemonic(), instruction.operands()) {
        _ if instruction.is_hint() => nothing(),
        (Brk | Hlt, &[Imm(number)]) => fail(FaultKind::Trap(number.value() as u16)),
        (Dmb, _) => access(|cpu| {
            cpu.synchronize();
            Ok(())
        }),
        (Dsb | Dfb, _) => barrier(Maintenance::Complete),
        (Isb, _) => barrier(Maintenance::Synchronize),
        // A wait may end at any time.
        (Ssbb | Pssbb | Sb | Wfet | Wfit, _) => nothing(),
        (Clrex, _) => access(|cpu| {
            cpu.reservation = None;
            Ok(())
        }),
        (Dc | Ic, &[Name(name), Reg(address)]) => maintain(name.as_str(), address.into()),
        (Mrs, &[Reg(t), Operand::SysReg(register)]) => read(register, t.into())?,
        (Msr, &[Operand::SysReg(register), Reg(t)]) => write(register, t.into())?,
        (Msr, &[Name(name), Imm(value)]) if matches!(name.as_str(), "DIT" | "SSBS") => {
            let bit = if name.as_str() == "DIT" { DIT } else { SSBS };
            set_timing_control(bit, (value.value() as u64 & 1) * bit)
        }
        (Cfinv, _) => compute(|r| r.flags ^= 0b0010),
        (Axflag, _) => convert_flags(|[_, z, c, v]| [false, z | v, c & !v, false]),
        (Xaflag, _) => convert_flags(|[_, z, c, _]| [!c & !z, z & c, c | z, !c & z]),
        (Smstart | Smstop, _) if !site.options.has(Feature::Sme) => fail(FaultKind::Undefined),
        #[cfg(feature = "sme")]
        (Smstart | Smstop, _) => super::sme::compile(instruction, site)?,
        (Udf | Hvc | Smc | Eret | Eretaa | Eretab | Drps | Dcps1 | Dcps2 | Dcps3, _)
        | (Ic | At | Tlbi | Apas | Sys | Sysl | Msr, _) => fail(FaultKind::Undefined),
        _ => return None,
    })
}

fn convert_flags(convert: fn([bool; 4]) -> [bool; 4]) -> Operation {
    compute(move |r| {
        let flags = convert([3, 2, 1, 0].map(|bit| r.flags >> bit & 1 == 1));
        r.flags = flags
            .into_iter()
            .fold(0, |all, flag| all << 1 | u8::from(flag));
    })
}

fn barrier(step: Maintenance) -> Operation {
    access(move |cpu| {
        cpu.synchronize();
        cpu.memory.barrier(step);
        Ok(())
    })
}

fn maintain(name: &str, address: General) -> Operation {
    let step = match name {
        "cvau" | "cvac" | "civac" | "cvap" | "cvadp" => Maintenance::Clean,
        "ivau" => Maintenance::Invalidate,
        "zva" => {
            return access(move |cpu| {
                let block = cpu.registers.read(address) & !(CACHE_LINE - 1);
                cpu.write(block, &[0; CACHE_LINE as usize])
            });
        }
        _ => return fail(FaultKind::Undefined),
    };
    access(move |cpu| {
        let address = cpu.registers.read(address);
        // Any byte of a line names it, also where a region ends inside the line.
        let line = address & !(CACHE_LINE - 1);
        let mut starts = (0..CACHE_LINE).step_by(16).map(|offset| line + offset);
        if !starts.any(|start| cpu.memory.admit(start, 1, Access::Read).is_ok()) {
            cpu.memory.admit(address, 1, Access::Read)?;
        }
        cpu.memory.maintain_line(step, address);
        cpu.notice_changed_code();
        Ok(())
    })
}

fn read(register: SysReg, t: General) -> Option<Operation> {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let value: fn(&Cpu) -> u64 = match register {
        SysReg::NZCV => |cpu| u64::from(cpu.registers.flags) << 28,
        SysReg::FPCR => |cpu| cpu.registers.fpcr().into(),
        SysReg::FPSR => |cpu| cpu.registers.fpsr.into(),
        SysReg::TPIDR_EL0 => |cpu| cpu.thread_pointer,
        SysReg::TPIDRRO_EL0 => |_| 0,
        // Neither IDC nor DIC, so both caches need maintenance.
        SysReg::CTR_EL0 => |_| 0x8440_c000 | LINE_SIZE << 16 | LINE_SIZE,
        SysReg::DCZID_EL0 => |_| LINE_SIZE,
        SysReg::CNTFRQ_EL0 => |_| 1_000_000_000,
        SysReg::CNTVCT_EL0 | SysReg::CNTVCTSS_EL0 => |_| START.elapsed().as_nanos() as u64,
        SysReg::DIT => |cpu| cpu.timing_controls & DIT,
        SysReg::SSBS => |cpu| cpu.timing_controls & SSBS,
        SysReg::RNDR | SysReg::RNDRRS => {
            // Each hasher has a key of its own, which stems from the system's random bytes.
            return Some(compute(move |r| {
                r.write(t, RandomState::new().hash_one(()));
                r.flags = 0;
            }));
        }
        _ => return None,
    };
    Some(access(move |cpu| {
        cpu.registers.write(t, value(cpu));
        Ok(())
    }))
}

fn write(register: SysReg, t: General) -> Option<Operation> {
    Some(match register {
        SysReg::NZCV => compute(move |r| r.flags = (r.read(t) >> 28) as u8 & 0b1111),
        SysReg::FPCR => compute(move |r| r.set_fpcr(r.read(t) as u32)),
        SysReg::DIT => set_timing_control(DIT, t),
        SysReg::SSBS => set_timing_control(SSBS, t),
        SysReg::FPSR => compute(move |r| r.set_fpsr(r.read(t) as u32)),
        SysReg::TPIDR_EL0 => access(move |cpu| {
            cpu.thread_pointer = cpu.registers.read(t);
            Ok(())
        }),
        _ => return None,
    })
}

fn set_timing_control(bit: u64, value: impl Source) -> Operation {
    access(move |cpu| {
        cpu.timing_controls = cpu.timing_controls & !bit | value.value(&cpu.registers) & bit;
        Ok(())
    })
}
