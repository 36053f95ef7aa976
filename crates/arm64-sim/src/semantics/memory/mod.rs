//! Loads and stores.

mod address;
mod atomic;
mod blocks;
mod plain;
mod structure;

use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

use super::{Operation, Site, nothing};
#[cfg(feature = "sve")]
pub(super) use address::Base;
pub(super) use address::{Address, Mode};
pub(super) use atomic::is_indivisible_pair;
pub(super) use plain::Single;

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    use Mnemonic::*;
    let mnemonic = instruction.mnemonic();
    if matches!(mnemonic, Prfm | Prfum | Rprfm) {
        return Some(nothing());
    }
    if let [Operand::Mem(_), _, _] = instruction.operands() {
        return blocks::compile(mnemonic, instruction.operands());
    }
    let (data, address) = Address::of(instruction, site)?;
    match data {
        &[list @ (Operand::VectorList(_) | Operand::LaneList(_))] => {
            structure::compile(mnemonic, list, address)
        }
        _ if atomic::is_indivisible_pair(instruction, address, site.options) => {
            atomic::indivisible_pair(mnemonic, data, address)
        }
        _ => plain::compile(mnemonic, data, address)
            .or_else(|| atomic::compile(mnemonic, data, address)),
    }
}
