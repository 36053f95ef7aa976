//! How each format refers to a label that has no symbol.

use arm64_object::RelocationKind::{self, Address, Difference, GotPage21, Page21};
use arm64_object::{Binding, Format, Object, Relocation, Section, SectionKind, Symbol, SymbolId};
use object::{elf, macho};

use crate::{TEXT, contents, label, relocations_of, with_text};

pub fn refer(
    object: &mut Object,
    offset: u32,
    kind: RelocationKind,
    symbol: SymbolId,
    addend: i64,
) {
    let relocation = Relocation {
        offset,
        kind,
        symbol,
        addend,
    };
    object[TEXT].relocations.push(relocation);
}

#[test]
fn elf_counts_from_the_section_unless_the_linker_needs_the_label() {
    let mut object = with_text(Format::Elf, 32);
    let kind = SectionKind::Elf {
        section_type: elf::SHT_PROGBITS,
        flags: 0x32,
        entry_size: 1,
    };
    let strings = object.add_section(Section::new(".rodata.str", kind));
    object[strings].bytes = b"one\0two\0".into();
    let (two, minus) = (label(&mut object, strings, 4), label(&mut object, TEXT, 4));
    refer(&mut object, 0, Page21, two, 0);
    refer(&mut object, 4, Page21, two, -1);
    refer(&mut object, 8, GotPage21, minus, 0);
    refer(&mut object, 16, Address(8), minus, 3);
    let outside = object.symbols.add("outside", Symbol::default());
    refer(&mut object, 24, Difference { size: 4, minus }, outside, 1);

    let expected = [
        (0, elf::R_AARCH64_ADR_PREL_PG_HI21, ".rodata.str".into(), 4),
        (4, elf::R_AARCH64_ADR_PREL_PG_HI21, ".L".into(), -1),
        (8, elf::R_AARCH64_ADR_GOT_PAGE, ".L".into(), 0),
        (16, elf::R_AARCH64_ABS64, ".text".into(), 7),
        (24, elf::R_AARCH64_PREL32, "outside".into(), 21),
    ];
    assert_eq!(
        relocations_of(&object.into_bytes().unwrap(), ".text"),
        expected
    );
}

#[test]
fn mach_o_counts_from_the_atom_unless_that_is_too_far_or_a_literal() {
    let mut object = with_text(Format::MachO, 9 << 20);
    object.subsections_via_symbols = true;
    let flags = macho::S_CSTRING_LITERALS;
    let strings = object.add_section(Section::new(
        "__TEXT,__cstring",
        SectionKind::MachO { flags },
    ));
    object[strings].bytes = b"one\0two\0".into();
    object
        .symbols
        .add("_one", Symbol::at(strings, 0, Binding::Local));
    object
        .symbols
        .add("_f", Symbol::at(TEXT, 32, Binding::Global));
    let [minus, near, far] = [8, 44, 9 << 20].map(|offset| label(&mut object, TEXT, offset));
    let two = label(&mut object, strings, 4);
    refer(&mut object, 0, Page21, near, -20);
    refer(&mut object, 4, Page21, far, 0);
    refer(&mut object, 8, Page21, two, 0);
    refer(&mut object, 12, Difference { size: 4, minus }, near, 100);

    let bytes = object.into_bytes().unwrap();
    let expected = [
        (12, macho::ARM64_RELOC_SUBTRACTOR, "ltmp0", 0),
        (12, macho::ARM64_RELOC_UNSIGNED, "_f", 0),
        (8, macho::ARM64_RELOC_PAGE21, "ltmp1", 0),
        (4, macho::ARM64_RELOC_PAGE21, "ltmp2", 0),
        (0, macho::ARM64_RELOC_PAGE21, "_f", -8),
    ];
    let expected =
        expected.map(|(offset, kind, name, addend)| (offset, kind.into(), name.into(), addend));
    assert_eq!(relocations_of(&bytes, "__text"), expected);
    assert_eq!(
        contents(&bytes, "__text")[12..16],
        (100 + 12 - 8_u32).to_le_bytes()
    );
}

#[test]
fn elf_finds_a_section_whose_index_is_too_large_for_a_symbol() {
    let mut object = with_text(Format::Elf, 8);
    let mut last = TEXT;
    for number in 0..elf::SHN_LORESERVE {
        last = object.add_section(Section::new(
            format!("s{number}"),
            SectionKind::elf_bytes(2),
        ));
    }
    let start = label(&mut object, last, 0);
    refer(&mut object, 0, Address(8), start, 0);
    let expected = [(0, elf::R_AARCH64_ABS64, object[last].name.clone(), 0)];
    assert_eq!(
        relocations_of(&object.into_bytes().unwrap(), ".text"),
        expected
    );
}
