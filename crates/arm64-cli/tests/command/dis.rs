//! The sources in `data` say how its objects were made. Their listings agree with objdump's.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::arm64;
use crate::dis_files::{DLL, NAMES, archive, without_section_headers};

const ELF_OBJECT: &[u8] = include_bytes!("../data/elf.o");
const ELF_LIBRARY: &[u8] = include_bytes!("../data/elf.so");
const MACH_O: &[u8] = include_bytes!("../data/mach-o.o");
const UNIVERSAL: &[u8] = include_bytes!("../data/universal.o");

#[test]
fn hex_gives_a_line_a_word() {
    let input = "\u{feff}D503201F, 0x17fffffe // back\r\n\n# none\nffffffff\r1";
    assert_eq!(
        arm64(&["dis", "--hex"], input).text(),
        "nop\nb #-8\n.inst 0xffffffff\nudf #1\n"
    );
}

#[test]
fn hex_reports_every_bad_line() {
    let input = "d503201f\nd503201f nop\n1f 20 03 d5\n1d503201f\n+1";
    let message = arm64(&["dis", "--hex"], input).failure();
    let places: Vec<_> = message
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(
        places,
        [
            "<stdin>:2:10:",
            "<stdin>:3:1:",
            "<stdin>:4:1:",
            "<stdin>:5:1:"
        ]
    );
    assert!(message.contains("dump of bytes"));
}

#[test]
fn a_flat_binary_is_listed_to_its_last_byte() {
    let outcome = arm64(
        &["dis", "--raw", "--address", "0x1000"],
        b"\xfe\xff\xff\x17\x2a",
    );
    assert_eq!(
        outcome.text(),
        "    1000  17fffffe  b 0xff8\n    1004  2a        .byte 0x2a\n"
    );
}

#[test]
fn an_elf_object_has_symbols_data_and_relocations() {
    let expected = "\
section .text

first:
       0  58000080  ldr x0, 0x10 <first+0x10>
       4  b4000040  cbz x0, 0xc <first+0xc>
       8  94000000  bl external
       c  d65f03c0  ret
      10  d503201f  .word 0xd503201f
      14  00000000  .word 0x00000000

section .text.other

second_function:
       0  ffffffff  .inst 0xffffffff
       4  f8408400  ldr x0, [x0], #8  // unpredictable
       8  17ffffff  b 0x4 <second_function+0x4>
       c  07        .byte 0x07
";
    assert_eq!(arm64(&["dis"], ELF_OBJECT).text(), expected);
}

#[test]
fn indirect_relocations_big_endian_data_and_misaligned_code_are_what_they_are() {
    let expected = "\
section .text
       0  90000000  adrp x0, shared@got
       4  f9400000  ldr x0, [x0]  // relocation: shared@got
       8  90000001  adrp x1, own@tls
       c  11223344  .word 0x11223344
      10  01        .byte 0x01
      11  d503201f  nop
";
    let file = include_bytes!("../data/big-endian.o");
    assert_eq!(arm64(&["dis"], file).text(), expected);
}

#[test]
fn a_stripped_library_has_its_exports_and_imports() {
    let text = arm64(&["dis"], ELF_LIBRARY).text();
    for expected in [
        "\nexternal@plt:\n     1f0  90000010  adrp x16, 0x0\n",
        "\nfirst:\n     200  58000080  ldr x0, 0x210 <first+0x10>\n",
        "     208  97fffffa  bl 0x1f0 <external@plt>\n",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn mach_o_is_listed_alone_or_from_a_universal_binary() {
    let expected = "\
section __text

_main:
       0  90000000  adrp x0, _text
       4  91000000  add x0, x0, #0  // relocation: _text
       8  b4000040  cbz x0, 0x10 <_main+0x10>
       c  94000000  bl _puts
      10  d65f03c0  ret
";
    assert_eq!(arm64(&["dis"], MACH_O).text(), expected);
    assert_eq!(arm64(&["dis"], UNIVERSAL).text(), expected);
}

#[test]
fn mach_o_tells_its_data_from_its_code() {
    let expected = "\
section __text

_main:
       0  18000020  ldr w0, 0x4 <_main+0x4>
       4  d503201f  .word 0xd503201f
       8  d65f03c0  .word 0xd65f03c0
       c  d65f03c0  ret
";
    let object = include_bytes!("../data/data-in-code.o");
    assert_eq!(arm64(&["dis"], object).text(), expected);
}

#[test]
fn names_are_printed_as_harmless_text() {
    let (name, hostile) = (
        b"second_function",
        b"a\n\x1b[2J\xe2\x80\xae\xff\xc3\xa9\xc2\x9bz",
    );
    let mut file = ELF_OBJECT.to_vec();
    let at = file
        .windows(name.len())
        .position(|bytes| bytes == name)
        .unwrap();
    file[at..][..name.len()].copy_from_slice(hostile);
    let expected = arm64(&["dis"], ELF_OBJECT).text();
    assert_eq!(
        arm64(&["dis"], file).text(),
        expected.replace("second_function", r"a\n\u{1b}[2J\u{202e}\xffé\u{9b}z")
    );
}

#[test]
fn other_files_are_refused_with_the_reason() {
    for (file, cause) in [
        (
            &include_bytes!("../data/x86-64.o")[..],
            "X86_64, not AArch64",
        ),
        (b"d503201f d503201f\n", "--raw"),
        (&ELF_OBJECT[..200], "damaged"),
    ] {
        let message = arm64(&["dis"], file).failure();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_damaged_file_gives_a_listing_or_an_error() {
    let config = ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let files = [ELF_OBJECT, ELF_LIBRARY, UNIVERSAL, DLL].map(Vec::from);
    let others = [without_section_headers(NAMES), archive(&[("a.o", MACH_O)])];
    let files = select([&files[..], &others].concat());
    proptest!(config, |(original in files, damage in any::<[Index; 4]>())| {
        let mut file = original.to_vec();
        for at in damage {
            file[at.index(original.len() - 8)..][..8].fill(0xff);
        }
        let outcome = arm64(&["dis"], file);
        prop_assert!(matches!(outcome.status, Some(0 | 1)), "{}", outcome.stderr);
    });
}
