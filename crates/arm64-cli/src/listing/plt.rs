//! The stubs through which a linked ELF file calls other libraries. They have no symbols.

use std::collections::HashMap;

use arm64_disasm::operand::{MemMode, Operand};
use arm64_disasm::{Mnemonic, decode};
use object::{File, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::Section;

/// The address of each stub in `section`, and the name of the function that it jumps to.
pub fn stubs<'a>(file: &File<'a>, section: &Section<'_>) -> Vec<(u64, &'a [u8])> {
    let slots = slots(file);
    let word = |offset: usize| {
        Some(u32::from_le_bytes(
            *section.bytes.get(offset..)?.first_chunk()?,
        ))
    };
    let stub = |offset: usize| {
        let address = section.address.wrapping_add(offset as u64);
        let name = slots.get(&loaded_from(word(offset)?, word(offset + 4)?, address)?)?;
        let before = offset.checked_sub(4).and_then(word).map(decode);
        let has_landing_pad = matches!(before, Some(Ok(pad)) if pad.mnemonic() == Mnemonic::Bti);
        Some((
            address.wrapping_sub(if has_landing_pad { 4 } else { 0 }),
            *name,
        ))
    };
    (0..section.bytes.len())
        .step_by(4)
        .filter_map(stub)
        .collect()
}

/// The name of what the loader writes at each address.
fn slots<'a>(file: &File<'a>) -> HashMap<u64, &'a [u8]> {
    let symbols = file.dynamic_symbol_table();
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let named = relocations.filter_map(|(address, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return None;
        };
        let symbol = symbols.as_ref()?.symbol_by_index(index).ok()?;
        Some((address, symbol.name_bytes().ok()?))
    });
    named.collect()
}

/// The address that an `adrp` and the `ldr` after it read.
fn loaded_from(first: u32, second: u32, address: u64) -> Option<u64> {
    let (page, load) = (decode(first).ok()?, decode(second).ok()?);
    let (Mnemonic::Adrp, Mnemonic::Ldr, [_, Operand::Mem(slot)]) =
        (page.mnemonic(), load.mnemonic(), load.operands())
    else {
        return None;
    };
    match slot.mode() {
        MemMode::Offset(offset) => Some(page.target(address)?.wrapping_add_signed(offset)),
        _ => None,
    }
}
