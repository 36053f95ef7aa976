//! The effects of all encodings, as data for `arm64-asm`. No cargo feature changes them.

mod outlines;
mod tree;
mod words;

use anyhow::Result;

use super::Output;
use crate::isa::effects::{Access, Field, FixedRegisters, Memory, Numbered, Prefix, Usage};
use crate::isa::{Addressing, Size, Table};

const FILE: &str = "crates/arm64-asm/src/generated/effects.rs";

const PREAMBLE: &str = "\
use crate::Reference::*;
use crate::codec::{Bits, Number};
use crate::effects::usage::{Access, Addressing, Bank, Field, Prefix, Usage, Writeback};
use crate::effects::{AccessSize::*, Flow::*, MemoryAccess, Role, Role::*};
use crate::operand::Element;

const USUAL: Usage = Usage { fields: &[], reads: [0; 4], writes: [0; 4], addressing: None, memory: None, flow: Next, reference: None, merges: false, prefix: Prefix::No, roles: None };
";

pub fn generate(table: &Table, output: &mut Output) -> Result<()> {
    let mut constants = Constants::default();
    let usages = table.effects.usages.values.iter();
    let usages = usages.map(|usage| constants.usage(usage));
    let usages = array("USAGES", "Usage", usages.collect::<Result<_>>()?, 1);
    let roles = table.effects.roles.values.iter();
    let roles = roles.map(|roles| format!("&{roles:?}")).collect();
    let words = words::most_specific_first(table)?;
    let tree = tree::build(&words)?.iter().map(u16::to_string).collect();
    let outlines = outlines::build(&words, &table.effects.usages.values)?;
    let outlines = outlines.iter().map(u8::to_string).collect();
    let text = [
        PREAMBLE.to_owned(),
        declarations("F", "Field", &constants.fields),
        declarations("A", "Option<&Addressing>", &constants.addressings),
        declarations("S", "[u32; 4]", &constants.sets),
        usages,
        array("ROLES", "&[Role]", roles, 1),
        array("OUTLINES", "u8", outlines, 32),
        array("TREE", "u16", tree, 32),
    ];
    output.add(FILE, &text.join("\n"));
    Ok(())
}

fn array(name: &str, element: &str, values: Vec<String>, per_line: usize) -> String {
    let lines = values.chunks(per_line);
    let lines = String::from_iter(lines.map(|line| format!("    {},\n", line.join(", "))));
    let len = values.len();
    format!("pub static {name}: [{element}; {len}] = [\n{lines}];\n")
}

fn declarations(prefix: &str, type_name: &str, constants: &Numbered<String>) -> String {
    (constants.values.iter().enumerate())
        .map(|(index, value)| format!("const {prefix}{index}: {type_name} = {value};\n"))
        .collect()
}

/// The values that several usages share.
#[derive(Default)]
struct Constants {
    fields: Numbered<String>,
    addressings: Numbered<String>,
    sets: Numbered<String>,
}

impl Constants {
    fn usage(&mut self, usage: &Usage) -> Result<String> {
        let fields = (usage.fields.iter()).map(|(field, access)| self.field(field, *access));
        let fields = fields.collect::<Result<Vec<_>>>()?.join(", ");
        let (reads, writes) = (self.set(usage.reads), self.set(usage.writes));
        let memory = option(usage.memory.map(memory));
        let addressing = option(usage.addressing.as_ref().map(addressing));
        let addressing = self.addressings.index_of(addressing);
        let (flow, reference) = (usage.flow, option(usage.reference.clone()));
        let (merges, prefix) = (usage.merges, prefix(usage.prefix));
        let roles = option(usage.roles.as_ref().map(|roles| format!("&{roles:?}")));
        let others = [
            ("memory", memory, "None"),
            ("flow", flow.to_owned(), "Next"),
            ("reference", reference, "None"),
            ("merges", merges.to_string(), "false"),
            ("prefix", prefix, "Prefix::No"),
            ("roles", roles, "None"),
        ];
        // Users compile each field that is written out.
        let others = others.iter().filter(|(_, value, usual)| value != usual);
        let others = String::from_iter(others.map(|(name, value, _)| format!("{name}: {value}, ")));
        Ok(format!(
            "Usage {{ fields: &[{fields}], reads: {reads}, writes: {writes}, addressing: A{addressing}, {others}..USUAL }}"
        ))
    }

    fn field(&mut self, field: &Field, access: Access) -> Result<String> {
        let Field { bank, members, .. } = field;
        let (runs, first) = field.number.as_register()?;
        let value = format!(
            "Field::new(Bank::{bank:?}, Access::{access:?}, {runs:?}, {first}, {members:#x})"
        );
        Ok(format!("F{}", self.fields.index_of(value)))
    }

    fn set(&mut self, FixedRegisters(words): FixedRegisters) -> String {
        let words = words.map(|word| format!("{word:#x}")).join(", ");
        format!("S{}", self.sets.index_of(format!("[{words}]")))
    }
}

fn option(value: Option<String>) -> String {
    value.map_or("None".to_owned(), |value| format!("Some({value})"))
}

fn memory(memory: Memory) -> String {
    let Memory {
        loads,
        stores,
        size,
    } = memory;
    format!("MemoryAccess {{ loads: {loads}, stores: {stores}, size: {size:?} }}")
}

fn addressing(addressing: &Addressing) -> String {
    let offset = option(addressing.offset.as_ref().map(|number| number.to_rust()));
    let writeback = addressing.writeback;
    format!("&Addressing {{ offset: {offset}, writeback: Writeback::{writeback:?} }}")
}

fn prefix(prefix: Prefix) -> String {
    let element = |size: Size| format!("Element::{}", size.text().to_uppercase());
    match prefix {
        Prefix::No => "Prefix::No".to_owned(),
        Prefix::Is(size) => format!("Prefix::Is({})", option(size.map(element))),
        Prefix::Takes(size) => format!("Prefix::Takes({})", option(size.map(element))),
    }
}
