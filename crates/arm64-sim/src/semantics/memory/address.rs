//! Addressing modes.

use arm64_asm::operand::{Extend, Index, Mem, MemMode, Operand, XReg};
use arm64_disasm::Instruction;

use crate::cpu::{Cpu, General, Registers};
use crate::fault_kind::{Trap, trap};
use crate::semantics::operands::{Scaled, Source};
use crate::semantics::{Operation, Site, access};
use crate::{Check, FaultKind, Options};

/// A base register, and the bits that must be clear in it.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Base {
    pub register: General,
    pub misalignment: u64,
}

impl Base {
    pub fn new(register: XReg, options: &Options) -> Self {
        let is_checked = register.is_sp() && options.checks(Check::StackAlignment);
        Self {
            register: register.into(),
            misalignment: if is_checked { 15 } else { 0 },
        }
    }

    #[inline(always)]
    pub fn value(self, registers: &Registers) -> Result<u64, Trap> {
        let value = registers.whole(self.register);
        match value & self.misalignment {
            0 => Ok(value),
            _ => misaligned(value),
        }
    }
}

#[cold]
#[inline(never)]
fn misaligned(sp: u64) -> Result<u64, Trap> {
    trap(FaultKind::MisalignedStack { sp })
}

#[derive(Clone, Copy)]
pub(in crate::semantics) enum Mode {
    Offset(u64),
    Indexed(Scaled),
    /// The access is at the base plus `offset`. The base then moves by `step` and a register.
    Moving {
        offset: u64,
        step: u64,
        register: General,
    },
}

#[derive(Clone, Copy)]
pub(in crate::semantics) struct Address {
    pub base: Base,
    pub mode: Mode,
}

impl Address {
    /// The address that is an instruction's last operand, after the other operands.
    pub fn of<'a>(instruction: &'a Instruction, site: Site) -> Option<(&'a [Operand], Self)> {
        let (&last, data) = instruction.operands().split_last()?;
        let address = match last {
            Operand::Mem(address) => Self::new(address, site.options)?,
            _ => Self::absolute(instruction.target(site.pc)?),
        };
        Some((data, address))
    }

    pub fn new(address: Mem, options: &Options) -> Option<Self> {
        let moving = |offset: i64, step: i64, register| Mode::Moving {
            offset: offset as u64,
            step: step as u64,
            register,
        };
        let mode = match address.mode() {
            MemMode::Offset(offset) => Mode::Offset(offset as u64),
            MemMode::PreIndex(step) => moving(step, step, General::ZERO),
            MemMode::PostIndex(step) => moving(0, step, General::ZERO),
            MemMode::PostIndexRegister(register) => moving(0, 0, register.into()),
            MemMode::Indexed(index) => {
                let extend = match index {
                    Index::Extended(extended) => extended.extend(),
                    _ => Extend::Uxtx,
                };
                let amount = index.amount().unwrap_or(0);
                Mode::Indexed(Scaled::new(index.register(), extend, amount))
            }
            _ => return None,
        };
        let base = Base::new(address.base(), options);
        Some(Self { base, mode })
    }

    pub fn absolute(address: u64) -> Self {
        let base = Base {
            register: General::ZERO,
            misalignment: 0,
        };
        let mode = Mode::Offset(address);
        Self { base, mode }
    }

    /// An operation that runs `transfer` at the address, with a closure for this very mode.
    pub fn specialized(
        self,
        transfer: impl Fn(&mut Cpu, u64) -> Result<(), Trap> + 'static,
    ) -> Operation {
        let base = self.base;
        match self.mode {
            Mode::Offset(offset) => access(move |cpu| {
                let address = base.value(&cpu.registers)?.wrapping_add(offset);
                transfer(cpu, address)
            }),
            Mode::Indexed(index) => access(move |cpu| {
                let address =
                    (base.value(&cpu.registers)?).wrapping_add(index.value(&cpu.registers));
                transfer(cpu, address)
            }),
            Mode::Moving {
                offset,
                step,
                register,
            } => access(move |cpu| {
                let start = base.value(&cpu.registers)?;
                let end = (start.wrapping_add(step)).wrapping_add(cpu.registers.whole(register));
                transfer(cpu, start.wrapping_add(offset))?;
                cpu.registers.write(base.register, end);
                Ok(())
            }),
        }
    }

    /// The same for the rarer instructions, which all share one closure for each mode.
    pub fn shared(
        self,
        transfer: impl Fn(&mut Cpu, u64) -> Result<(), Trap> + 'static,
    ) -> Operation {
        type Transfer = Box<dyn Fn(&mut Cpu, u64) -> Result<(), Trap>>;
        self.specialized(Box::new(transfer) as Transfer)
    }

    /// Where the access would be now.
    pub fn first_byte(self, registers: &Registers) -> u64 {
        let offset = match self.mode {
            Mode::Offset(offset) | Mode::Moving { offset, .. } => offset,
            Mode::Indexed(index) => index.value(registers),
        };
        registers.whole(self.base.register).wrapping_add(offset)
    }

    /// Whether this is below sp whatever sp is, and so also on a stack of the user's own.
    pub fn is_below_sp(self) -> bool {
        let (Mode::Offset(offset) | Mode::Moving { offset, .. }) = self.mode else {
            return false;
        };
        self.base.register == General::SP && (offset as i64) < 0
    }
}
