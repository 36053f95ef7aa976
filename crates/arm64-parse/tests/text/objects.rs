//! The contents of object files. `cargo xtask corpus` compares whole ones with other assemblers'.

use arm64_asm::Target;
use arm64_parse::TextAssembler;
use arm64_parse::object::RelocationKind::{self, *};
use arm64_parse::object::{Definition, FrameInstruction, Object, SectionKind};

use crate::{APPLE, ASSEMBLER};

fn elf(source: &str) -> Object {
    ASSEMBLER.assemble_object(source).unwrap()
}

fn mach_o(source: &str) -> Object {
    APPLE.assemble_object(source.replace(';', "\n")).unwrap()
}

/// Those of every section, each with its offset, its symbol's name and its addend.
fn relocations(object: &Object) -> Vec<(u32, RelocationKind, &str, i64)> {
    let all = object
        .sections
        .iter()
        .flat_map(|section| &section.relocations);
    all.map(|it| {
        (
            it.offset,
            it.kind,
            object.symbols.name(it.symbol),
            it.addend,
        )
    })
    .collect()
}

/// A line for each symbol.
fn symbols(object: &Object) -> Vec<String> {
    let lines = object.symbols.iter().map(|(id, it)| {
        let place = match it.definition {
            Definition::Section(section) => object.sections[section.0 as usize].name.clone(),
            other => format!("{other:?}"),
        };
        let (name, value, size) = (object.symbols.name(id), it.value, it.size);
        format!(
            "{name} {place}+{value} {size} {:?} {:?} {:?}",
            it.binding, it.kind, it.visibility
        )
    });
    lines.collect()
}

/// As in Arm's "ELF for the Arm 64-bit Architecture".
fn elf_number(kind: RelocationKind) -> u16 {
    match kind {
        Address(bytes) => 260 - bytes.ilog2() as u16,
        Difference { size, .. } => 263 - size.ilog2() as u16,
        Literal19 => 273,
        Address21 => 274,
        Page21 => 275,
        PageOffset12 => 277,
        ScaledPageOffset12(log2) => [278, 284, 285, 286, 299][usize::from(log2)],
        Branch14 => 279,
        Branch19 => 280,
        Jump26 => 282,
        Call26 => 283,
        GotPage21 => 311,
        GotPageOffset12 => 312,
        GotRelative32 => 315,
        Elf(number) => number,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_specifier_gives_the_word_and_the_relocation_that_others_give() {
    for line in include_str!("../data/relocations.txt").lines().skip(2) {
        let source = line.splitn(4, ' ').last().unwrap();
        let object = elf(source);
        let [(0, kind, "s", addend)] = relocations(&object)[..] else {
            panic!("{source}: {:?}", relocations(&object));
        };
        let word = u32::from_le_bytes(object.sections[0].bytes[..4].try_into().unwrap());
        assert_eq!(
            format!("{word:08x} {} {addend} {source}", elf_number(kind)),
            line
        );
    }
}

#[test]
fn elf_leaves_to_the_linker_what_it_may_change() {
    let object = elf("
        .globl global; .weak weak; .type picked, %gnu_indirect_function; .weak alias; alias = local
        local: global: weak: picked: .L1:
        b local; b .L1; b global; b picked; b alias; adrp x0, .L1; b.eq elsewhere
        .word global - ., weak - .; .section .text.b; elsewhere:");
    let found: Vec<_> = relocations(&object)
        .into_iter()
        .map(|(at, _, name, _)| (at, name))
        .collect();
    assert_eq!(
        found,
        [
            (8, "global"),
            (12, "picked"),
            (16, "alias"),
            (20, ".L1"),
            (24, "elsewhere"),
            (32, "weak")
        ]
    );
    assert_eq!(
        object.sections[0].bytes[4..8],
        0x17ff_ffff_u32.to_le_bytes()
    );
    assert_eq!(object.sections[0].data.first(), Some(&(28..36)));
}

#[test]
fn elf_symbols_have_their_attributes() {
    let object = elf("
        .type f, %function; .globl f; .hidden f; f: nop; .L1: ret; .size f, . - f
        .set g, f; n = 1; .word n; n = 2; .comm c, 24, 8; .local z; .comm z, 4, 4
        .weak w; .protected p; .weakref r, maybe; .weakref s, needed; .symver f, f@@V1
        .quad p, r, s, needed");
    assert_eq!(
        symbols(&object),
        [
            "f .text+0 8 Global Function Hidden",
            "g .text+0 8 Local Function Default",
            "n Constant+2 0 Local Unknown Default",
            "c Common+8 24 Global Data Default",
            "z .bss+0 4 Local Data Default",
            "w Undefined+0 0 Weak Unknown Default",
            "f@@V1 .text+0 8 Global Function Hidden",
            "p Undefined+0 0 Global Unknown Protected",
            "maybe Undefined+0 0 Weak Unknown Default",
            "needed Undefined+0 0 Global Unknown Default",
        ]
    );
}

#[test]
fn the_name_of_a_section_is_its_start() {
    let object = elf("nop; a: .word .debug_x + 2, a - .text; .section .debug_x; .byte 1");
    assert_eq!(relocations(&object), [(4, Address(4), ".debug_x", 2)]);
    assert_eq!(object.sections[0].bytes[8], 4);
    assert_eq!(
        symbols(&object)[1],
        ".debug_x .debug_x+0 0 Temporary Unknown Default"
    );
}

#[test]
fn elf_sections_have_their_types_and_flags() {
    let object = elf(r#"
        .section .rodata.str1.1, "aMS", @progbits, 1; .section .note.GNU-stack, "", %progbits
        .section .text.f, "axG", @progbits, f, comdat; f: ret; .section .data.f, "aw?"
        .section .text.f; .section .tbss; .zero 1 << 30; .section .init_array.5
        .section meta, "ao", @progbits, f, unique, 1; .ident "me""#);
    let sections = object.sections.iter().map(|it| match it.kind {
        SectionKind::Elf {
            section_type,
            flags,
            entry_size,
        } => {
            format!(
                "{} {section_type} {flags:#x} {entry_size} {}",
                it.name,
                it.size()
            )
        }
        _ => panic!("{:?}", it.kind),
    });
    assert_eq!(
        Vec::from_iter(sections),
        [
            ".text 1 0x6 0 0",
            ".rodata.str1.1 1 0x32 1 0",
            ".note.GNU-stack 1 0x0 0 0",
            ".text.f 1 0x206 0 4",
            ".data.f 1 0x203 0 0",
            ".text.f 1 0x6 0 0",
            ".tbss 8 0x403 0 1073741824",
            ".init_array.5 14 0x3 0 0",
            "meta 1 0x82 0 0",
            ".comment 1 0x30 1 4",
        ]
    );
    let group = object.sections[4].group.unwrap();
    assert!(group.is_comdat && object.symbols.name(group.signature) == "f");
    assert_eq!(object.sections[8].linked_to, Some(group.signature));
}

#[test]
fn a_subsection_takes_its_relocations_frames_and_lines_along() {
    let object = elf(
        r#".file 1 "a.c"; .text 1; .cfi_startproc; .loc 1 9; bl x; .cfi_undefined 30
        .cfi_personality 0x9b, p; .cfi_endproc; .text; .loc 1 5 is_stmt 0; nop; nop"#,
    );
    assert_eq!(relocations(&object), [(8, Call26, "x", 0)]);
    let frame = &object.frames[0];
    assert_eq!(
        (frame.range.clone(), &frame.instructions[..]),
        (8..12, &[(12, FrameInstruction::Undefined(30))][..])
    );
    assert_eq!(object.symbols.name(frame.personality.unwrap().symbol), "p");
    let rows = object
        .lines
        .rows
        .iter()
        .map(|row| (row.offset, row.line, row.is_statement));
    assert!(rows.eq([(0, 5, false), (8, 9, true)]));
}

#[test]
fn mach_o_has_its_own_specifiers() {
    let object = mach_o(
        "
        adrp x3, Ltext@PAGE; add x3, x3, Ltext@PAGEOFF+4; ldr w3, [x3, Ltext@PAGEOFF]
        adrp x4, _g@GOTPAGE; ldr x4, [x4, _g@GOTPAGEOFF]; adrp x0, _t@TLVPPAGE
        ldr x0, [x0, _t@TLVPPAGEOFF]; Ltext: .long _g@GOT-.; .quad _g@GOT",
    );
    assert_eq!(
        relocations(&object),
        [
            (0, Page21, "Ltext", 0),
            (4, PageOffset12, "Ltext", 4),
            (8, ScaledPageOffset12(2), "Ltext", 0),
            (12, GotPage21, "_g", 0),
            (16, GotPageOffset12, "_g", 0),
            (20, DescriptorPage21, "_t", 0),
            (24, DescriptorPageOffset12, "_t", 0),
            (28, GotRelative32, "_g", 0),
            (32, GotAbsolute64, "_g", 0),
        ]
    );
}

#[test]
fn mach_o_leaves_what_crosses_a_symbol_to_the_linker_if_that_may_split_there() {
    let source =
        "_a: nop; La: b.eq _a; .alt_entry _e; _e: bl _b; .long _e - _a; _b: b La; .long _b - La";
    assert_eq!(relocations(&mach_o(source)), []);
    let object = mach_o(&format!("{source}; .subsections_via_symbols"));
    let found = relocations(&object);
    assert!(
        matches!(
            found[..],
            [
                (8, Call26, "_b", 0),
                (20, Difference { size: 4, .. }, "_b", 0)
            ]
        ),
        "{found:?}"
    );
}

#[test]
fn mach_o_marks_the_regions_of_data_and_no_other_data() {
    let object = mach_o(
        ".long 1; .data_region; .long 2; nop; .end_data_region; ret
        .data_region jt8; .byte 1; .data; .long 3; .text; .byte 2; .end_data_region",
    );
    assert_eq!(object.sections[0].data, [4..12, 16..18]);
}

/// llvm-mc and GNU as give the same.
#[test]
fn reloc_keeps_a_symbol_without_changing_a_byte() {
    let source = "nop; 1: .reloc ., R_AARCH64_NONE, x + 4; nop; .reloc 1b, BFD_RELOC_NONE, y
        .reloc 8, R_AARCH64_NONE, x; .comm y, 0";
    let object = elf(source);
    let expected = [(4, "x", 4), (4, "y", 0), (8, "x", 0)];
    let expected = expected.map(|(at, name, addend)| (at, Elf(0), name, addend));
    assert_eq!(relocations(&object), expected);
    let code = ASSEMBLER.assemble(source).unwrap();
    assert_eq!(
        (code.bytes(), code.imports().len()),
        (&*object.sections[0].bytes, 0)
    );
    object.into_bytes().unwrap();
}

/// The commands are those of llvm-mc 22.
#[test]
fn each_linker_option_is_a_load_command() {
    let object = mach_o(r#".linker_option "-framework", "Metal"; .linker_option "-lz""#);
    let commands = b"\x2d\0\0\0\x20\0\0\0\x02\0\0\0-framework\0Metal\0\0\0\0\
        \x2d\0\0\0\x10\0\0\0\x01\0\0\0-lz\0";
    let bytes = object.into_bytes().unwrap();
    assert!(bytes.windows(commands.len()).any(|it| it == commands));
}

#[test]
fn mach_o_is_written_up_to_its_limits() {
    let object = mach_o(
        "_f: nop; La: .p2align 15; bl _x + 0x7ffffc; adrp x0, La@PAGE + 0x7fffff
        adrp x0, _x@PAGE - 0x800000; .long La + 0x7fffffff, _x - La - 0x80000000",
    );
    object.into_bytes().unwrap();

    let source = |count| {
        let sections = (0..count).map(|n| format!(".section __A,__s{n}\n"));
        String::from_iter(sections) + ".cfi_startproc\n.cfi_endproc"
    };
    mach_o(&source(253)).into_bytes().unwrap();
    let message = APPLE.assemble_object(source(254)).unwrap_err().to_string();
    assert!(
        message.starts_with("254:1:") && message.contains("255"),
        "{message}"
    );
}

#[test]
fn what_a_format_cannot_say_is_an_error() {
    for (assembler, source, cause) in [
        (ASSEMBLER, "bl .Lx", "1:4: error: `.Lx` is not defined"),
        (ASSEMBLER, ".byte x", "format does not have"),
        (ASSEMBLER, ".word x - y", "not in this section"),
        (ASSEMBLER, ".word x * 2", "`x` is not defined"),
        (
            ASSEMBLER,
            "cbeq x0, x1, x",
            "no relocation for this instruction",
        ),
        (
            ASSEMBLER,
            "ldur x0, [x0, :lo12:x]",
            "not for this instruction",
        ),
        (
            ASSEMBLER,
            "movk x0, :abs_g1_s:x",
            "not for this instruction",
        ),
        (ASSEMBLER, "movz w0, :abs_g2:x", "not for this instruction"),
        (ASSEMBLER, ".bss; .byte 1", "other than zeros"),
        (
            ASSEMBLER,
            ".section .a, \"a\"; .section .a, \"aw\"",
            "other flags",
        ),
        (ASSEMBLER, "x: .size x, y", "`y` is not defined"),
        (ASSEMBLER, ".zerofill __DATA,__bss", "Apple's dialect"),
        (APPLE, "b.eq _x", "no relocation for this instruction"),
        (APPLE, "movz x0, :abs_g1:_x", "format does not have"),
        (ASSEMBLER, ".section __TEXT,__text", "Apple's dialect"),
        (APPLE, ".section .note.GNU-stack,\"\"", "an ELF section"),
        (APPLE, ".section .rodata", "an ELF section"),
        (APPLE, ".data_region", "no `.end_data_region`"),
        (APPLE, ".end_data_region", "no `.data_region`"),
        (APPLE, ".data_region jt64", "`jt32`"),
        (
            APPLE,
            ".data_region\n.data_region\n.end_data_region",
            "inside another",
        ),
        (APPLE, ".globl _a\n_a = _b", "a global symbol cannot"),
        (
            ASSEMBLER,
            ".comm c, 4; .globl a; a = c",
            "a global symbol cannot",
        ),
        (
            ASSEMBLER,
            "x: .data; y: .globl a; a = x - y",
            "a global symbol cannot",
        ),
        (
            APPLE,
            "nop\nbl _x + (8 << 20)",
            "2:4: error: `_x + (8 << 20)` adds 8388608",
        ),
        (APPLE, "adrp x0, _x@PAGE - 0x800001", "-8388608 to 8388607"),
        (APPLE, ".long _x + (1 << 31)", "-2147483648 to 2147483647"),
        (APPLE, "adrp x0, _x@GOTPAGE + 8", "can add nothing"),
        (APPLE, ".p2align 16", "must be 0 to 15"),
        (APPLE, ".comm _c, 4, 16", "must be 0 to 15"),
        (APPLE, ".comm _c, 0", "needs a size"),
        (APPLE, ".linker_option -lz", "expected a string"),
        (ASSEMBLER, ".file 65538 \"a\"", "65,536 numbers"),
        (
            ASSEMBLER,
            ".reloc ., R_AARCH64_ABS64, x",
            "the only relocation",
        ),
        (ASSEMBLER, ".reloc 4, R_AARCH64_NONE, x", "lies outside"),
        (ASSEMBLER, ".reloc ., R_AARCH64_NONE, 8", "must be a symbol"),
        (ASSEMBLER, ".bss; .reloc ., R_AARCH64_NONE, x", "only zeros"),
        (
            ASSEMBLER,
            "i = 1; .eqv a, i + 1; i = 5",
            "cannot be set again",
        ),
        (ASSEMBLER, ".eqv a, 1; a = 2", "cannot be set again"),
        (ASSEMBLER, ".eqv a, . + 4", "another place at each use"),
        (ASSEMBLER, "1: .eqv a, 1b", "another place at each use"),
        (APPLE, ".size _x, 4", "is for ELF"),
        (TextAssembler::new(Target::windows()), "nop", "COFF"),
    ] {
        let message = assembler.assemble_object(source).unwrap_err().to_string();
        assert!(message.contains(cause), "{source}: {message}");
    }
}

/// But for the string, around which llvm-mc 22 keeps the quotes.
#[test]
fn build_attributes_have_the_bytes_that_llvm_gives() {
    let object = elf(
        r#".aeabi_subsection aeabi_feature_and_bits, optional, uleb128
        .aeabi_attribute Tag_Feature_BTI, 1; .aeabi_subsection mine, required, ntbs
        .aeabi_attribute 200, "a"; .aeabi_subsection aeabi_feature_and_bits, optional, uleb128
        .aeabi_attribute 2, 1"#,
    );
    assert_eq!(object.sections[1].name, ".ARM.attributes");
    assert_eq!(
        object.sections[1].bytes,
        b"A\x21\0\0\0aeabi_feature_and_bits\0\x01\0\0\x01\x02\x01\x0f\0\0\0mine\0\0\x01\xc8\x01a\0"
    );
}
