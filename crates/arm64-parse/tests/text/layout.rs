//! Sections, imports, exports and unwind steps in a `Code`.

use arm64_asm::registers::{D8, SP, X19, X29, X30};
use arm64_asm::{Code, RelocationError, UnwindStep};
use arm64_parse::{Placement, encode};

use crate::{APPLE, ASSEMBLER, NOP, RET, assemble, refusal, words};

fn encoded(text: &str) -> Vec<u32> {
    text.split(';').map(|one| encode(one).unwrap()).collect()
}

/// The code's words at 0x10000, where every import is at `import`.
fn linked(code: &Code, import: u64) -> Result<Vec<u32>, RelocationError> {
    let mut memory = code.bytes().to_vec();
    code.relocate_with(&mut memory, 0x1_0000, |_, _| Some(import))?;
    let words = memory.chunks(4).map(|word| word.try_into().unwrap());
    Ok(words.map(u32::from_le_bytes).collect())
}

#[test]
fn instructions_come_first_then_constants_then_variables() {
    let source = r#"
        .bss; zeros: .zero 4
        .data; variable: .word 5
        .section .rodata; .balign 16; constant: .word 7, variable - .
        .section .debug_info; .quad undefined
        .section .note.gnu.property, "a"; .word 9
        .section .text.cold; cold: ret
        .text; start: adr x0, constant; b cold
        .comm shared, 4, 8"#;
    let code = ASSEMBLER
        .with_placement(Placement::PositionIndependent)
        .assemble(source)
        .unwrap();
    assert_eq!(words(&code)[..3], encoded("adr x0, #16; b #4; ret"));
    assert_eq!(words(&code)[3..], [0, 7, 4, 5, 0, 0, 0, 0]);
    let symbols = code.symbols().map(|one| (one.name(), one.offset()));
    assert!(symbols.eq([
        ("start", 0),
        ("cold", 8),
        ("constant", 16),
        ("variable", 24),
        ("zeros", 32),
        ("shared", 40)
    ]));
    assert!(code.data_ranges().eq(std::iter::once(12..44)));
    assert_eq!(code.alignment(), 16);
}

#[test]
fn what_a_read_only_code_cannot_have_is_an_error() {
    for (source, cause) in [
        (".data; .word 1", "1:8: error: `.word` makes writable data"),
        (".bss; .zero 8", "1:7: error: `.zero` makes writable data"),
        (".comm a, 8", "makes writable data"),
        (".section .x, \"awx\"; nop", "makes writable data"),
        (".section .tdata; .word 1", "thread-local"),
        ("add x0, x0, :tprel_lo12:a", "only an object file has"),
        (
            ".section .boot; nop",
            "1:1: error: `.section` gets instructions",
        ),
        ("ldrsw x0, =1 << 31", "negative"),
        (".word a", "needs `.quad`"),
        (".quad a - .", "needs an object file"),
        ("b a + 2", "a multiple of 4"),
        ("adr x0, a; .section .debug_x; a:", "not loaded"),
        ("f: nop; .globl g; g = f + 1", "inside an instruction"),
        ("f: nop; .globl g; g = f + 8", "outside the code"),
        (".type f, %gnu_indirect_function", "needs an object file"),
        (
            ".cfi_startproc; .cfi_undefined x30; .cfi_endproc",
            "unwind steps cannot",
        ),
    ] {
        let message = refusal(source);
        assert!(message.contains(cause), "{source}: {message}");
    }
    let source = ".data; .section .data.rel.ro; a: .quad a";
    assert_eq!(
        linked(&assemble(source).unwrap(), 0).unwrap(),
        [0x1_0000, 0]
    );
}

#[test]
fn undefined_names_are_imports_and_global_ones_exports() {
    let source = ".globl f, other, unused; .weak g; other = g
        f: bl x; adrp x0, x + 8; add x1, x0, :lo12:x + 8; ldr x1, [x0, :lo12:x + 8]
        g: ldr x2, =x; local: ret";
    let code = assemble(source).unwrap();
    assert!(code.imports().eq(["x"]));
    let exports = code.exports().map(|one| (one.name(), one.offset()));
    assert!(exports.eq([("f", 0), ("g", 16), ("other", 16)]));
    let mut expected = encoded(
        "bl #0x2120; adrp x0, #0x2000; add x1, x0, #0x128; ldr x1, [x0, #0x128]; ldr x2, #8; ret",
    );
    expected.extend([0x1_2120, 0]);
    assert_eq!(linked(&code, 0x1_2120).unwrap(), expected);
    assert_eq!(
        Code::from_parts(code.clone().into_parts())
            .unwrap()
            .relocations(),
        code.relocations()
    );
    let error = linked(&code, 0x1_2124).unwrap_err().to_string();
    assert!(
        error.contains("multiple of the size that is loaded"),
        "{error}"
    );
}

#[test]
fn without_a_linker_an_undefined_name_is_an_error() {
    for placement in [
        Placement::PositionIndependent,
        Placement::At(0),
        Placement::Standalone,
    ] {
        let errors = ASSEMBLER
            .with_placement(placement)
            .assemble("nop\nbl x")
            .unwrap_err();
        assert_eq!(errors.to_string(), "2:4: error: `x` is not defined");
    }
    assert_eq!(refusal("bl .Lx"), "1:4: error: `.Lx` is not defined");
    assert_eq!(
        APPLE.assemble("bl Lx").unwrap_err().to_string(),
        "1:4: error: `Lx` is not defined"
    );
    let code = ASSEMBLER
        .with_placement(Placement::Standalone)
        .assemble(".data; a: .quad a");
    assert_eq!(linked(&code.unwrap(), 0).unwrap(), [0x1_0000, 0]);
}

#[test]
fn the_offset_table_has_an_entry_for_each_import_and_none_for_a_label() {
    let gnu =
        "adrp x0, :got:x; ldr x0, [x0, :got_lo12:x]; adrp x1, :got:a; ldr x2, [x1, :got_lo12:a]
        a: ret";
    let apple = "adrp x0, x@GOTPAGE\nldr x0, [x0, x@GOTPAGEOFF]\nadrp x1, a@GOTPAGE
        ldr x2, [x1, a@GOTPAGEOFF]\na: ret";
    let mut expected = encoded("adrp x0, #0; ldr x0, [x0, #24]; adrp x1, #0; add x2, x1, #16; ret");
    expected.extend([0, 0x89ab_cdef, 0x4567]);
    for code in [assemble(gnu).unwrap(), APPLE.assemble(apple).unwrap()] {
        assert_eq!(linked(&code, 0x4567_89ab_cdef).unwrap(), expected);
        assert_eq!(code.alignment(), 4096);
    }
    let code = assemble("ldr x0, :got:x; a: ldr x1, :got:a").unwrap();
    assert_eq!(
        linked(&code, 0).unwrap()[..2],
        encoded("ldr x0, #8; adr x1, #0")
    );
}

#[test]
fn moves_take_parts_of_an_address_or_a_distance() {
    let source = "a: movz x0, :abs_g2:a; movk x0, :abs_g0_nc:a; movz x1, :prel_g0:a; .word a >= .";
    let code = ASSEMBLER
        .with_placement(Placement::At(0x12_0000_3450))
        .assemble(source);
    assert_eq!(
        words(&code.unwrap())[..3],
        encoded("movz x0, #0x12, lsl #32; movk x0, #0x3450; movn x1, #7")
    );
}

#[test]
fn call_frame_information_becomes_unwind_steps() {
    use UnwindStep::*;

    let source = "
        .section .text.late; .cfi_startproc; ret; .cfi_endproc; .text
        .cfi_startproc
        paciasp;                   .cfi_negate_ra_state
        stp x29, x30, [sp, #-32]!; .cfi_adjust_cfa_offset 32; .cfi_rel_offset lr, 8
        mov x29, sp;               .cfi_def_cfa_register w29; .cfi_offset 72, -8; .cfi_remember_state
        autiasp;                   .cfi_def_cfa sp, 0; .cfi_restore x19; .cfi_window_save
        ret;                       .cfi_restore_state
        autiasp;                   .cfi_def_cfa_offset 16; .cfi_negate_ra_state
        .cfi_endproc";
    let cfa = |base, offset| Cfa { base, offset };
    let saved = |register, offset| Saved { register, offset };
    let expected = [
        (0, Begin),
        (4, Signed),
        (8, cfa(SP, 32)),
        (8, saved(X30.into(), -24)),
        (12, cfa(X29, 32)),
        (12, saved(D8.into(), -8)),
        (12, Remember),
        (16, cfa(SP, 0)),
        (16, Restored(X19.into())),
        (16, Authenticated),
        (20, Recall),
        (24, cfa(X29, 16)),
        (24, Authenticated),
        (24, End),
        (24, Begin),
        (28, End),
    ];
    assert_eq!(
        Vec::from_iter(assemble(source).unwrap().unwind_steps()),
        expected
    );

    let source = ".cfi_startproc; nop; .cfi_escape 0; ret; .cfi_endproc";
    let code = ASSEMBLER
        .with_placement(Placement::At(0))
        .assemble(source)
        .unwrap();
    assert_eq!(
        (words(&code), code.unwind_steps().len()),
        (vec![NOP, RET], 0)
    );
}

#[test]
fn loc_gives_the_source_positions() {
    let source = r#".file 1 "src" "a.c"; .file 2 "b.h"
        nop; .loc 1 7; .loc 1 8 2; nop; nop; .loc 2 3; ret; .section .rodata; .word 1"#;
    let code = assemble(source).unwrap();
    let positions = code
        .source_positions()
        .map(|it| (it.range(), it.file(), it.line()));
    assert!(positions.eq([(4..12, "src/a.c", 8), (12..16, "b.h", 3)]));
}
