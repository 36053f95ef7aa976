//! Accesses of one element at a time: gathers, scatters, and the loads that may stop early.

use arm64_asm::operand::{Operand, VectorIndex, VectorMem, ZReg};

use super::{Address, Faulting, Transfer};
use crate::cpu::scalable::{FFR, Predicate};
use crate::cpu::{Cpu, General, Registers};
use crate::fault_kind::Trap;
use crate::semantics::Operation;
use crate::semantics::memory::Base;
use crate::semantics::sve::Context;
use crate::semantics::sve::moves::offset_of_lane;

/// Where the elements are: each at its offset from a start.
#[derive(Clone, Copy)]
enum Addresses {
    Contiguous(Address),
    Offsets(Base, VectorIndex),
    /// The start is the sum of the register and the constant.
    Bases(ZReg, General, u64),
}

impl Addresses {
    fn new(context: &Context, operand: Operand) -> Option<Self> {
        let address = match operand {
            Operand::Mem(it) => return Address::new(it, context.options).map(Self::Contiguous),
            Operand::VectorMem(address) => address,
            _ => return None,
        };
        Some(match address {
            VectorMem::ScalarPlusVector(base, index) => {
                Self::Offsets(Base::new(base, context.options), index)
            }
            VectorMem::VectorPlusOffset(bases, bytes) => {
                Self::Bases(bases, General::ZERO, bytes as u64)
            }
            VectorMem::VectorPlusScalar(bases, index) => Self::Bases(bases, index.into(), 0),
            _ => return None,
        })
    }

    fn start(self, r: &Registers, transfer: &Transfer) -> Result<u64, Trap> {
        match self {
            Self::Contiguous(address) => {
                address.value(r, r.vectors.count(transfer.size) * transfer.stored_size)
            }
            Self::Offsets(base, _) => base.value(r),
            Self::Bases(_, index, bytes) => Ok(r.whole(index).wrapping_add(bytes)),
        }
    }

    fn offset(self, r: &Registers, transfer: &Transfer, lane: usize) -> u64 {
        match self {
            Self::Contiguous(_) => (lane * transfer.stored_size) as u64,
            Self::Offsets(_, index) => offset_of_lane(&r.vectors, index, lane),
            // The base of a quadword is its lower doubleword.
            Self::Bases(bases, ..) => r.vectors.element(bases.number(), transfer.size, lane) as u64,
        }
    }
}

pub(super) fn compile(
    context: &Context,
    transfer: Transfer,
    address: Operand,
    faulting: Faulting,
    is_load: bool,
) -> Option<Operation> {
    let addresses = Addresses::new(context, address)?;
    context.access(move |cpu| match is_load {
        true => gather(cpu, &transfer, addresses, faulting),
        false => scatter(cpu, &transfer, addresses),
    })
}

fn scatter(cpu: &mut Cpu, transfer: &Transfer, addresses: Addresses) -> Result<(), Trap> {
    let (start, size) = (addresses.start(&cpu.registers, transfer)?, transfer.size);
    for lane in transfer.active(&cpu.registers.vectors, 0).lanes(size) {
        let address = start.wrapping_add(addresses.offset(&cpu.registers, transfer, lane));
        let element = (cpu.registers.vectors).element(transfer.list.first().number(), size, lane);
        cpu.write(address, &element.to_le_bytes()[..transfer.stored_size])?;
    }
    Ok(())
}

fn gather(
    cpu: &mut Cpu,
    transfer: &Transfer,
    addresses: Addresses,
    faulting: Faulting,
) -> Result<(), Trap> {
    /// No system has smaller pages.
    const PAGE: u64 = 4096;
    let (size, stored_size) = (transfer.size, transfer.stored_size);
    let start = addresses.start(&cpu.registers, transfer)?;
    let (mut image, mut readable_page) = ([0; 256], None);
    for lane in transfer.active(&cpu.registers.vectors, 0).lanes(size) {
        let address = start.wrapping_add(addresses.offset(&cpu.registers, transfer, lane));
        let end = address.wrapping_add(stored_size as u64 - 1);
        let bytes = &mut image[lane * stored_size..][..stored_size];
        if faulting == Faulting::All || faulting == Faulting::First && readable_page.is_none() {
            cpu.read(address, bytes)?;
            readable_page = Some(end / PAGE);
            continue;
        }
        // The host's own memory cannot be tried without the risk of a crash, and such a load may
        // stop for any reason.
        let can_try = |byte| readable_page == Some(byte / PAGE) || !cpu.memory.is_foreign(byte);
        if !(can_try(address) && can_try(end) && cpu.read(address, bytes).is_ok()) {
            let vectors = &mut cpu.registers.vectors;
            vectors.set_predicate(FFR, vectors.predicate(FFR) & Predicate::below(lane * size));
            break;
        }
    }
    (cpu.registers.vectors).fill(transfer.list.first().number(), size, &mut |_, lane| {
        transfer.extended(&image[lane * stored_size..][..stored_size])
    });
    Ok(())
}
