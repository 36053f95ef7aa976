//! Copies and fills in three instructions: a prologue, a main part and an epilogue.
//!
//! Processors have one of two ways to keep the progress in the registers. This is Arm's option A:
//! each address plus the count is the next byte upwards if the count is negative, and is just above
//! the next byte downwards if it is positive. The count ends at zero.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic;

use crate::FaultKind;
use crate::cpu::{Cpu, General};
use crate::fault_kind::{Trap, trap};
use crate::semantics::{Operation, access, compute, fail};

/// The most bytes that are moved at once.
const PIECE: u64 = 1024;
/// A prologue of option B sets this flag.
const CARRY: u8 = 0b0010;

#[derive(Clone, Copy)]
struct Block {
    destination: General,
    /// An address, or for a fill its byte.
    source: General,
    count: General,
    is_fill: bool,
}

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    use Operand::{Mem, Reg, Updated};
    let (destination, source, count, is_fill) = match *operands {
        [Mem(to), Mem(from), Updated(count)] => (to, from.base().into(), count, false),
        [Mem(to), Updated(count), Reg(byte)] => (to, byte.into(), count, true),
        _ => return None,
    };
    let block = Block {
        destination: destination.base().into(),
        source,
        count: count.register().into(),
        is_fill,
    };
    if block.count.is_zero() {
        return Some(fail(FaultKind::Unpredictable));
    }
    let name = mnemonic.as_str();
    let stem = ["cpyf", "cpy", "set"]
        .into_iter()
        .find(|it| name.starts_with(it))?;
    Some(match name.as_bytes()[stem.len()] {
        b'p' => block.prologue(stem == "cpy"),
        // A byte is left to the epilogue, so that it shows if that is missing.
        b'm' => access(move |cpu| block.advance_until(cpu, 1)),
        b'e' => access(move |cpu| block.advance_until(cpu, 0)),
        _ => return None,
    })
}

impl Block {
    fn prologue(self, may_overlap: bool) -> Operation {
        let greatest = u64::MAX >> if may_overlap { 9 } else { 1 };
        compute(move |r| {
            let (to, from) = (r.read(self.destination), r.read(self.source));
            let size = r.read(self.count).min(greatest);
            let [untagged_to, untagged_from] = [to, from].map(|address| address << 8 >> 8);
            r.flags = 0;
            if may_overlap && (untagged_from + 1..untagged_from + size).contains(&untagged_to) {
                r.write(self.count, size);
                return;
            }
            r.write(self.destination, to.wrapping_add(size));
            if !self.is_fill {
                r.write(self.source, from.wrapping_add(size));
            }
            r.write(self.count, size.wrapping_neg());
        })
    }

    /// At a fault, all bytes before the faulting one are done, and the registers say so.
    fn advance_until(self, cpu: &mut Cpu, left_over: u64) -> Result<(), Trap> {
        if cpu.registers.flags & CARRY != 0 {
            // No prologue of this processor has come before, or the flags have changed since.
            return trap(FaultKind::Unpredictable);
        }
        let (mut buffer, mut longest) = ([0; PIECE as usize], PIECE);
        loop {
            let count = cpu.registers.read(self.count) as i64;
            let size = count.unsigned_abs().saturating_sub(left_over).min(longest);
            if size == 0 {
                return Ok(());
            }
            let next = count - count.signum() * size as i64;
            match self.transfer(cpu, count.min(next), &mut buffer[..size as usize]) {
                Ok(()) => cpu.registers.write(self.count, next as u64),
                Err(fault) if size == 1 => return Err(fault),
                Err(_) => longest = size / 2,
            }
        }
    }

    fn transfer(self, cpu: &mut Cpu, offset: i64, bytes: &mut [u8]) -> Result<(), Trap> {
        let [to, source] = [self.destination, self.source].map(|it| cpu.registers.read(it));
        match self.is_fill {
            true => bytes.fill(source as u8),
            false => cpu.read(source.wrapping_add_signed(offset), bytes)?,
        }
        cpu.write(to.wrapping_add_signed(offset), bytes)
    }
}
