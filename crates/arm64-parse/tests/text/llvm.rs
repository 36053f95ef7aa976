//! What people type, against llvm-mc.

use std::fmt::Write;

use arm64_parse::{Dialect, TextAssembler, encode, parse};

use crate::{ASSEMBLER, assemble, refusal};

#[test]
fn instructions_give_the_word_that_llvm_gives() {
    let record = include_str!("../data/llvm-instructions.txt");
    for line in record.lines().skip(1) {
        let (expected, text) = line.split_once(' ').unwrap();
        let word = encode(text).map_or("refused".to_owned(), |word| format!("{word:08x}"));
        assert_eq!(word, expected, "{text}");
    }
}

/// Each line of `record` but the first has a source, and its bytes.
fn check_sources(assembler: &TextAssembler, record: &str) {
    let mut differences = String::new();
    for line in record.lines().skip(1) {
        let (source, expected) = line.rsplit_once(" => ").unwrap();
        let code = assembler.assemble(source.replace("<LF>", "\n").replace("<CR>", "\r"));
        let outcome = match &code {
            Err(_) => "refused".to_owned(),
            Ok(code) if code.bytes().is_empty() => "nothing".to_owned(),
            Ok(code) => code.bytes().iter().fold(String::new(), |mut text, byte| {
                write!(text, "{byte:02x}").unwrap();
                text
            }),
        };
        if outcome != expected {
            let errors = code
                .err()
                .map(|errors| errors.to_string())
                .unwrap_or_default();
            writeln!(differences, "{line}, but we give {outcome} {errors}").unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn sources_give_the_bytes_that_llvm_gives() {
    check_sources(&ASSEMBLER, include_str!("../data/llvm-sources.txt"));
    check_sources(&ASSEMBLER, include_str!("../data/llvm-language.txt"));
}

#[test]
fn so_do_those_in_apples_dialect() {
    let assembler = ASSEMBLER.with_dialect(Dialect::Apple);
    check_sources(&assembler, include_str!("../data/llvm-apple.txt"));
}

#[test]
fn what_only_gnu_as_takes_gives_its_bytes() {
    check_sources(&ASSEMBLER, include_str!("../data/gnu-sources.txt"));
}

#[test]
fn movprfx_goes_before_what_llvm_allows() {
    for line in include_str!("../data/llvm-prefixes.txt").lines().skip(1) {
        let (allowed, text) = line.split_once(' ').unwrap();
        let mut words = text.split([' ', ',', '.', '/', '[']);
        let z = words.nth(1).unwrap();
        let p = words.find(|word| word.len() == 2 && word.starts_with('p') && *word < "p8");
        let p = p.unwrap_or("p0");
        for size in "ubhsd".chars() {
            let source = match size {
                'u' => format!("movprfx {z}, z1; {text}"),
                _ => format!("movprfx {z}.{size}, {p}/m, z1.{size}; {text}"),
            };
            match assemble(&source) {
                Ok(_) => assert!(allowed.contains(size), "{source}"),
                Err(errors) => assert!(
                    !allowed.contains(size) && errors.to_string().contains("follows `movprfx`"),
                    "{source}: {errors}"
                ),
            }
        }
    }
}

#[test]
fn what_llvm_takes_in_a_surprising_sense_is_refused() {
    for (source, cause) in [
        ("fmov d0, #0x70", "write the value in decimal"),
        ("fmov d0, #010", "leading zero"),
        ("fmov d0, #1.00000000000000000001", "must be exactly"),
        ("fmov d0, #1e-999", "must be exactly"),
        (r"mov x0, #'\0'", "write a number"),
        ("mov w0, #0x100000001", "32-bit"),
        ("add x0, x31, x1", "`x31`, is neither a register nor"),
        ("dup v0.2d, v1.d[1.0]", "not an integer"),
        ("dup v0.2d, v1.d[0x100000001]", "lane 0 or 1"),
        ("n = 8; b n", "`n` is a constant"),
        (".inst 0x100000000", "must be -2147483648 to 4294967295"),
        (".float 1e39", "too large"),
        (r#".ascii "\x141""#, "no further hex digit"),
        (".fill 1, 8, 1 << 32", "must be 0 to 4294967295"),
        (".fill 1, 1, 256", "must be -128 to 255"),
        (".byte 1; nop", "`.balign 4`"),
        (".equ ip0, 5; mov x0, ip0", "register's name"),
        ("X31 = 8; ldr x0, [x1, X31]", "register's name"),
    ] {
        let message = refusal(source);
        assert!(message.contains(cause), "{source}: {message}");
    }
}

#[test]
fn spellings_that_llvm_lacks_mean_the_obvious() {
    for (typed, meant) in [
        ("add x0, IP0, ip1", "add x0, x16, x17"),
        ("fcmp d0, #0", "fcmp d0, #0.0"),
        ("cntb x0, ALL, MUL 4", "cntb x0, all, mul #4"),
        ("casal x0, x1, [x2, #0]", "casal x0, x1, [x2]"),
    ] {
        assert_eq!(parse(typed).unwrap().to_string(), meant);
    }
}
