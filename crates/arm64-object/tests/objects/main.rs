//! Objects are read back with gimli and with the `object` crate's reader.

mod code;
mod dwarf;
mod refusals;
mod relocations;

use arm64_object::{Binding, Format, Object, Section, SectionId, SectionKind, Symbol, SymbolId};
use object::{File, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

const TEXT: SectionId = SectionId(0);

/// An object whose first section is code of so many zeros.
fn with_text(format: Format, size: usize) -> Object {
    let mut text = match format {
        Format::Elf => Section::new(".text", SectionKind::elf_bytes(6)),
        _ => Section::new("__TEXT,__text", SectionKind::MachO { flags: 0x8000_0400 }),
    };
    (text.bytes, text.alignment) = (vec![0; size], 4);
    let mut object = Object::new(format);
    object.add_section(text);
    object
}

fn label(object: &mut Object, section: SectionId, offset: u64) -> SymbolId {
    let label = Symbol::at(section, offset, Binding::Temporary);
    object.symbols.add(".L", label)
}

/// The offset, the type, the target's name and the addend of each relocation in a section.
fn relocations_of(bytes: &[u8], section: &str) -> Vec<(u64, u32, String, i64)> {
    let file = File::parse(bytes).unwrap();
    let section_name = |index| file.section_by_index(index).unwrap().name().unwrap();
    let relocations = file.section_by_name(section).unwrap().relocations();
    let described = relocations.map(|(offset, relocation)| {
        let kind = match relocation.flags() {
            RelocationFlags::Elf { r_type } => r_type,
            RelocationFlags::MachO { r_type, .. } => r_type.into(),
            other => panic!("{other:?}"),
        };
        let name = match relocation.target() {
            RelocationTarget::Symbol(index) => match file.symbol_by_index(index).unwrap() {
                it if it.kind() == object::SymbolKind::Section => {
                    section_name(it.section_index().unwrap())
                }
                symbol => symbol.name().unwrap(),
            },
            RelocationTarget::Section(index) => section_name(index),
            other => panic!("{other:?}"),
        };
        (offset, kind, name.to_owned(), relocation.addend())
    });
    described.collect()
}

fn contents<'a>(bytes: &'a [u8], section: &str) -> &'a [u8] {
    let file = File::parse(bytes).unwrap();
    file.section_by_name(section).unwrap().data().unwrap()
}
