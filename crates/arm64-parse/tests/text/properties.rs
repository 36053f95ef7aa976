//! What holds for any input.

use arm64_disasm::decode;
use arm64_parse::{Error, MAX_ERRORS, Placement, encode, encode_at};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::memory::ALLOCATIONS;
use crate::{APPLE, ASSEMBLER, assemble, config};

const PIECES: &str = "\n \r ; , , , : = # # [ ] { } ( ) ! - + * / % << >> < > ~ ' \" \\ /* */ // . \
    0 1 1b 1f 0x 63 64 1e 1.5 0x8000000000000000 0xffffffffffffffff a a: 1: x0 w12 sp v0.4s v1.s \
    z31.d p0 pn8 za za0h.s zt0 lsl uxtw mul vl :lo12: \0 é \u{1b} \t b adrp ld1 mov fmov .byte \
    .quad .inst .ascii .float .zero .align .balign .equ .macro .endm .rept .irp .endr .if .ifc .else \
    .endif \\a \\() .req == && @PAGE :got: .section .uleb128 .org .fill .ltorg .loc .4s %% $0";

/// Whole statements, so that random sources get far enough to meet each other's effects.
const STATEMENTS: &str = r#"a:|b:|1:|.La:|_c:|a = b + 4|b = . - a|c = (a - b) / c|.set c, 1|.set c, c + 1|
    nop|b a|bl u|b 1f|cbz x0, 1b|tbz x0, #1, u|adr x0, b|adrp x0, a|adrp x0, :got:u|ldr x0, :got:a|
    ldr x0, [x0, :got_lo12:u]|ldr x0, [x0, :lo12:a]|ldr q0, [x0, :lo12:u]|movz x0, :abs_g1:c|
    movk x0, :prel_g0_nc:a|add x0, x0, a@PAGEOFF|mov x0, #c|mov r, #b - a|ldr x0, =a|ldr q0, =1|
    ldr w0, =c|.ltorg|r .req x3|.unreq r|movprfx z0, z1|add z0.s, z0.s, #c|add.4s v0, v1, v2|
    .byte 1|.byte a - b|.hword u - .|.word a - 1f|.quad a|.quad u + 8|.quad -a|.long u@GOT - .|
    .inst c|.uleb128 b - a|.sleb128 a - .|.zero 130|.zero c|.org 64|.balign 4|.p2align 4|
    .text|.text 1|.subsection 2|.data|.bss|.section .rodata|.section .x,"axG",@progbits,a,comdat|
    .section .y,"ao",@note,b|.section .debug_x|.section .tbss|.section __TEXT,__const|.previous|
    .pushsection .z,"a"|.popsection|.comm a, 8, 2|.lcomm b, 3|.zerofill __DATA,__bss,_c,4,2|
    .globl a|.weak b|.local u|.globl c|.weakref b, u|.symver a, a@V|.size a, b - a|.ident "i"|
    .aeabi_subsection s, optional, uleb128|.aeabi_attribute 1, 1|é: b é|.word .text|
    .type a, %gnu_indirect_function|.subsections_via_symbols|.alt_entry _c|.tlsdesccall u|
    .reloc ., R_AARCH64_NONE, a|.reloc b, BFD_RELOC_NONE, u|.eqv b, c + 1|.linker_option "-lz"|
    .cfi_startproc|.cfi_endproc|.cfi_def_cfa 29, 16|.cfi_offset x19, -8|.cfi_remember_state|
    .cfi_restore_state|.cfi_personality 0x9b, b|.file 1 "f"|.loc 1 2 3 view c|.arch armv8-a|
    .macro m p=1;.byte \p;m2;.endm|.macro m2;.if c;.exitm;.endif;m;.endm|m|m a|m2|.purgem m|
    .macro m3|.endm|.rept 2|.rept c|.irp p, a, b|\p:|.endr|.if c|.ifdef a|.else|.endif|.exitm|.end"#;

fn statement() -> impl Strategy<Value = &'static str> {
    select(STATEMENTS.split('|').map(str::trim).collect::<Vec<_>>())
}

fn piece() -> impl Strategy<Value = &'static str> {
    select(PIECES.split(' ').chain([" "; 12]).collect::<Vec<_>>())
}

fn valid_text() -> impl Strategy<Value = &'static str> {
    let instructions = include_str!("../data/llvm-instructions.txt").lines();
    let sources = [
        include_str!("../data/llvm-sources.txt"),
        include_str!("../data/llvm-language.txt"),
        include_str!("../data/llvm-apple.txt"),
    ];
    let sources = sources.into_iter().flat_map(str::lines);
    let texts = (instructions.filter_map(|line| line.get(9..)))
        .chain(sources.filter_map(|line| Some(line.split_once(" => ")?.0)));
    select(texts.collect::<Vec<_>>())
}

fn check_message(error: &Error) {
    assert!(error.line() > 0 && error.column() > 0, "{error}");
    assert!(!error.message().contains(char::is_control), "{error:?}");
    assert!(!error.message().contains("not known yet"), "{error}");
    assert!(!error.message().contains("has changed"), "{error}");
    assert!((1..4000).contains(&error.message().len()), "{error}");
}

fn check(source: &[u8]) {
    let high = ASSEMBLER.with_placement(Placement::At(u64::MAX - 7));
    // An error in writing would have no line.
    let write = |object: arm64_object::Object| object.into_bytes().unwrap();
    let outcomes = [
        assemble(source).err(),
        high.assemble_with_lines("f", source).err(),
        APPLE
            .with_placement(Placement::Standalone)
            .assemble(source)
            .err(),
        ASSEMBLER.assemble_object(source).map(write).err(),
        APPLE.assemble_object(source).map(write).err(),
    ];
    for errors in outcomes.into_iter().flatten() {
        assert!(!errors.as_slice().is_empty());
        errors.as_slice().iter().for_each(check_message);
    }
    let text = String::from_utf8_lossy(source);
    match encode(&text) {
        Ok(word) => assert_eq!(crate::words(&assemble(&*text).unwrap()), [word]),
        Err(error) => check_message(&error),
    }
    encode_at(&text, 1 << 63)
        .err()
        .iter()
        .for_each(check_message);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_bytes_give_code_or_printable_errors(source in vec(any::<u8>(), 0..40)) {
        check(&source);
    }

    #[test]
    fn so_do_any_tokens(pieces in vec(piece(), 0..16)) {
        check(pieces.concat().as_bytes());
    }

    #[test]
    fn so_do_any_statements(statements in vec(statement(), 0..24)) {
        // Each statement that is refused is taken out, so that the rest comes to the end.
        for assembler in [ASSEMBLER.with_placement(Placement::Standalone), ASSEMBLER, APPLE] {
            let mut lines = statements.clone();
            while let Err(errors) = assembler.assemble(lines.join("\n")) {
                let first = &errors.as_slice()[0];
                lines.remove(first.notes().last().map_or(first.line(), |note| note.line()) - 1);
            }
            check(lines.join("\n").as_bytes());
        }
        check(statements.join("\n").as_bytes());
    }

    #[test]
    fn so_does_damaged_text(text in valid_text(), edits in vec((any::<Index>(), 0..4usize, piece()), 1..3)) {
        let mut source = text.as_bytes().to_vec();
        for (place, length, piece) in edits {
            let start = place.index(source.len() + 1);
            source.splice(start..source.len().min(start + length), piece.bytes());
        }
        check(&source);
    }
}

/// This would take minutes if the work for a line grew with the lines before it.
#[test]
fn many_labels_are_quick() {
    const COUNT: usize = 20_000;
    let labels = (0..COUNT).map(|n| format!("a{n}: 1: b a{}; b 1b\n", COUNT - 1 - n));
    let code = assemble(labels.collect::<String>()).unwrap();
    assert_eq!(code.symbols().count(), COUNT);
    assert_eq!(
        crate::words(&code)[..2],
        [0x1400_0000 + 2 * (COUNT as u32 - 1), 0x17ff_ffff]
    );
}

/// Neither may take time that grows with the chain, nor recurse along it.
#[test]
fn long_chains_of_names_are_quick() {
    const COUNT: usize = 20_000;
    let forward: String = (0..COUNT)
        .map(|n| format!("a{n} = a{} + 1\n", n + 1))
        .collect();
    let code = assemble(format!("{forward}.word a0\na{COUNT} = 0")).unwrap();
    assert_eq!(crate::words(&code), [COUNT as u32]);
    let repeated = format!("a = z\n.rept {COUNT}\na = a + 1\n.word a\n.endr\nz = 0");
    assert!(
        crate::words(&assemble(repeated).unwrap())
            .into_iter()
            .eq(1..=COUNT as u32)
    );
}

#[test]
fn errors_stop_at_the_limit_and_cost_nothing_after_it() {
    for line in ["?\n", ".x\n", ".x\n?\n", "?\n.x\n", "ret w0\n"] {
        let allocations = [1_000, 100_000].map(|count| {
            let (source, before) = (line.repeat(count), ALLOCATIONS.get());
            let errors = assemble(source).unwrap_err();
            assert!((errors.as_slice().iter().map(Error::line)).eq(1..=MAX_ERRORS + 1));
            let last = &errors.as_slice()[MAX_ERRORS];
            assert_eq!(last.message(), "stopping after 100 errors");
            ALLOCATIONS.get() - before
        });
        assert_eq!(allocations[0], allocations[1]);
    }
    let errors = assemble("?\n".repeat(MAX_ERRORS)).unwrap_err();
    assert_eq!(errors.as_slice().len(), MAX_ERRORS);
    assert!(!errors.to_string().contains("stopping"));
}

#[test]
fn a_label_after_the_last_line_that_is_read_is_not_missed() {
    let lines = |rest: &str| -> Vec<usize> {
        let errors = assemble(format!("b end\nret w0\n{rest}end:")).unwrap_err();
        errors.as_slice().iter().map(Error::line).collect()
    };
    assert_eq!(lines(&".zero 128 << 20\n".repeat(3)), [2, 3]);
    assert_eq!(lines(&".x\n".repeat(200)), Vec::from_iter(2..=102));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..config() })]

    #[test]
    fn a_valid_instruction_allocates_nothing(
        instruction in any::<u32>().prop_filter_map("no valid instruction", |word| {
            decode(word).ok().filter(|one| !one.is_unpredictable())
        }),
    ) {
        let text = instruction.to_string();
        let before = ALLOCATIONS.get();
        let word = encode(&text);
        let after = ALLOCATIONS.get();
        prop_assert!(word.is_ok() && before > 0 && after == before, "{}", text);
    }
}
