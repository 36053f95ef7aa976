//! The forms of the instruction table, and operands for them.

use arm64_masm::asm::internal::{Encoding, Form, Slot, forms};
use arm64_masm::asm::operand::Operand;
use arm64_masm::prelude::*;
use proptest::prelude::*;

/// Every form but those of SVE and SME.
pub fn forms() -> impl Iterator<Item = &'static Form> {
    let is_scalable = |group: &str| group.starts_with("sve_") || group.starts_with("sme_");
    let groups = forms::GROUPS.iter();
    groups
        .filter(move |(group, _)| !is_scalable(group))
        .flat_map(|(_, forms)| forms.iter().copied())
}

/// The operands of `encoding` whose fields have the bits of `fields`, if it takes those.
pub fn decode(encoding: &Encoding, fields: u32) -> Option<Vec<Operand>> {
    let word = encoding.bits | fields & !encoding.mask;
    let decode = |Slot(size, codec): &Slot| codec.decode_any(word, *size);
    let operands: Vec<Operand> = encoding.slots.iter().map(decode).collect::<Option<_>>()?;
    encoding.encode(&operands).map(|_| operands)
}

/// Some operands of `encoding`, with a different register in each usual field where it can have so.
pub fn example(encoding: &Encoding) -> Vec<Operand> {
    let fields = 2 | 4 << 5 | 6 << 10 | 8 << 16;
    // An index has a bit that must be set.
    let found = [fields, fields | 1 << 14, 0].map(|fields| decode(encoding, fields));
    let example = found.into_iter().flatten().next();
    example.unwrap_or_else(|| panic!("no operands for {:#010x}", encoding.bits))
}

/// Any operands of `form`, but x18, which the system may own.
pub fn any_operands(form: &'static Form) -> impl Strategy<Value = Vec<Operand>> {
    let fields = (0..form.encodings.len(), any::<u32>());
    fields.prop_filter_map("not an instruction", |(index, fields)| {
        let operands = decode(&form.encodings[index], fields)?;
        let has_x18 = data_registers(&operands)
            .with(base_of(&operands)?)
            .contains(X18);
        (!has_x18).then_some(operands)
    })
}

/// The base of the last operand, if that is an address.
pub fn base_of(operands: &[Operand]) -> Option<XReg> {
    match operands.last()? {
        Operand::Mem(address) => Some(address.base()),
        _ => None,
    }
}

/// The general registers that are operands of their own.
pub fn data_registers(operands: &[Operand]) -> RegList {
    let register = |operand: &Operand| match operand {
        Operand::Reg(register) => Some(*register),
        _ => None,
    };
    operands.iter().filter_map(register).collect()
}

/// `operands` with another address or destination.
pub fn with_last(operands: &[Operand], last: impl Into<Operand>) -> Vec<Operand> {
    [&operands[..operands.len() - 1], &[last.into()]].concat()
}

/// Whether the macro assembler has a method of its own for the access. That may leave part of the
/// sum to the access, where the other expansions compute the whole address first.
pub fn has_own_method(form: &Form, operands: &[Operand]) -> bool {
    let names = "ldr ldrb ldrh ldrsb ldrsh ldrsw ldp ldpsw str strb strh stp";
    matches!(operands[0], Operand::Reg(_) | Operand::FpReg(_))
        && names.split(' ').any(|name| name == form.mnemonic)
}
