//! Loads and stores.
//!
//! Inactive elements are never accessed. A load that faults changes no register. A store that
//! faults may have written some of its elements, as on a processor.

mod address;
mod contiguous;
mod scattered;

use arm64_asm::operand::{Operand, ScalableList, bank};
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::operands::{predicate_of, size_of};
use crate::cpu::VectorFile;
use crate::cpu::scalable::{ALL_ACTIVE, Predicate};
use crate::semantics::operands::sign_extend;
use crate::semantics::{Operation, nothing};
pub(in crate::semantics) use address::Address;

/// Which elements of a load may fault. The others end it, and clear the rest of FFR.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Faulting {
    All,
    First,
    None,
}

/// What a load or a store moves.
#[derive(Clone, Copy)]
struct Transfer {
    list: ScalableList<bank::Z>,
    predicate: u8,
    /// The predicate is a counter, and the registers follow one another in memory. Otherwise their
    /// elements are interleaved.
    is_counted: bool,
    /// The size of an element in the registers, and in memory.
    size: usize,
    stored_size: usize,
    is_signed: bool,
}

impl Transfer {
    /// The mask for the list's register with this index.
    fn active(&self, vectors: &VectorFile, index: usize) -> Predicate {
        let predicate = vectors.predicate(self.predicate);
        match self.is_counted {
            true => predicate.counted(index, vectors.length()),
            false => predicate,
        }
    }

    /// The element that these bytes of memory stand for.
    fn extended(&self, bytes: &[u8]) -> u128 {
        let value = (bytes.iter().rev()).fold(0, |value, &byte| value << 8 | u128::from(byte));
        match self.is_signed {
            true => sign_extend(value as u64, 8 * bytes.len() as u32) as u128,
            false => value,
        }
    }
}

pub(in crate::semantics) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{Mem, P, PnGoverning, Z, ZList};
    let (name, is_load) = (context.name(), context.name().starts_with("ld"));
    let (list, governing, address) = match (context.mnemonic, context.operands) {
        (Prfb | Prfh | Prfw | Prfd, _) => return Some(nothing()),
        (Ldr | Str, &[P(t), Mem(address)]) => {
            let address = Address::new(address, context.options)?;
            return contiguous::predicate(context, t.number(), address, is_load);
        }
        (Ldr | Str, &[Z(t), Mem(address)]) => {
            let address = Address::new(address, context.options)?;
            return contiguous::whole(context, t.number(), ALL_ACTIVE, 1, address, is_load);
        }
        (_, &[ZList(list), governing, address]) => (list, governing, address),
        _ => return None,
    };
    // The name goes on with the number of registers, and ends with what memory holds.
    let (kind, rest) = name.split_once(|letter: char| letter.is_ascii_digit())?;
    let (replication, element) = match rest.split_at_checked(2) {
        Some((block @ ("rq" | "ro"), element)) => (block, element),
        _ => rest.split_at(usize::from(rest.starts_with('r'))),
    };
    let faulting = match kind {
        "ld" | "ldnt" | "st" | "stnt" => Faulting::All,
        "ldff" => Faulting::First,
        "ldnf" => Faulting::None,
        _ => return None,
    };
    let (predicate, is_counted) = match governing {
        PnGoverning(it) => (it.register().number(), true),
        Operand::Pn(it) => (it.number(), true),
        _ => (predicate_of(governing)?, false),
    };
    let transfer = Transfer {
        list,
        predicate,
        is_counted,
        size: size_of(ZList(list)),
        stored_size: 1 << "bhwdq".find(element.trim_start_matches('s'))?,
        is_signed: element.starts_with('s'),
    };
    let is_whole = list.count() == 1 && transfer.size == transfer.stored_size;
    let (Mem(address), Faulting::All) = (address, faulting) else {
        return scattered::compile(context, transfer, address, faulting, is_load);
    };
    let address = Address::new(address, context.options)?;
    match replication {
        "r" => contiguous::broadcast_element(context, transfer, address),
        "rq" => contiguous::broadcast_block(context, transfer, address, 1),
        "ro" => contiguous::broadcast_block(context, transfer, address, 2),
        _ if is_whole => {
            let t = list.first().number();
            contiguous::whole(context, t, predicate, transfer.size, address, is_load)
        }
        _ if is_load => contiguous::load(context, transfer, address),
        _ => contiguous::store(context, transfer, address),
    }
}
