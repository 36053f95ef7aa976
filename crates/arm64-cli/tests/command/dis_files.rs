//! Linked files, archives and selections. The sources in `data` say how the files were made, and
//! the addresses and names are those that llvm-objdump shows.

use crate::arm64;

pub const NAMES: &[u8] = include_bytes!("../data/names.so");
pub const DLL: &[u8] = include_bytes!("../data/windows.dll");
const COFF: &[u8] = include_bytes!("../data/windows.obj");
const DYLIB: &[u8] = include_bytes!("../data/mach-o.dylib");

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, contents) in members {
        let (name, size) = (format!("{name}/"), contents.len());
        bytes.extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).bytes());
        bytes.extend(*contents);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

pub fn without_section_headers(elf: &[u8]) -> Vec<u8> {
    let mut bytes = elf.to_vec();
    // `e_shoff`, and then `e_shnum` and `e_shstrndx`.
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    bytes
}

#[test]
fn a_page_is_followed_until_a_call_or_a_write_replaces_it() {
    let expected = "\
section .text

shape::area(int, int):
     2d0  90000001  adrp x1, 0x0
     2d4  90000013  adrp x19, 0x0
     2d8  910d0020  add x0, x1, #832  // 0x340 <table>
     2dc  94000015  bl 0x330 <chosen@plt>
     2e0  f9400422  ldr x2, [x1, #8]
     2e4  f941a673  ldr x19, [x19, #840]  // 0x348 <table+0x8>
     2e8  f9400663  ldr x3, [x19, #8]

inner:
     2ec  d65f03c0  ret
";
    for name in ["shape::area", "shape::area(int, int)", "_ZN5shape4areaEii"] {
        assert_eq!(arm64(&["dis", "--symbol", name], NAMES).text(), expected);
    }
}

#[test]
fn names_are_demangled_with_or_without_section_headers() {
    let demangled = [
        "\ndemo::run:\n     2f0 ",
        "// 0x420 <core::fmt::write@got>\n",
        "b 0x320 <operator delete(void*)@plt>\n",
    ];
    assert_has(&arm64(&["dis"], NAMES).text(), &demangled);
    let text = arm64(&["dis"], without_section_headers(NAMES)).text();
    assert_has(&text, &demangled);
    assert_has(&text, &["section LOAD2\n", "bl 0x330 <ifunc_0x2fc@plt>\n"]);
    let text = arm64(&["dis", "--mangled"], NAMES).text();
    assert_has(&text, &["\n_RNvCs1234_4demo3run:\n", "<_ZdlPv@plt>"]);
}

#[test]
fn windows_and_apple_have_their_imports_named() {
    let parts = ["\ngreet:\n180001000 ", "bl 0x180001014 <puts@stub>\n"];
    assert_has(&arm64(&["dis"], DLL).text(), &parts);
    let parts = [
        "\nwork():\n",
        "// 0x4008 <_errno@got>\n",
        "b 0x318 <_puts@stub>\n     314  d503201f  .word 0xd503201f\n",
    ];
    assert_has(&arm64(&["dis"], DYLIB).text(), &parts);
}

#[test]
fn an_archive_is_listed_by_its_members() {
    let foreign = include_bytes!("../data/x86-64.o");
    let file = archive(&[("notes", b"odd"), ("x.o", foreign), ("w.obj", COFF)]);
    let expected = "\
member notes: it is not ELF, Mach-O, PE or COFF

member x.o: its architecture is X86_64, not AArch64

member w.obj

section .text

greet:
       0  d0000000  adrp x0, text+0x2
       4  91000800  add x0, x0, #2  // relocation: text
       8  94000000  bl puts
       c  d65f03c0  ret

section .text$other

other:
       0  d65f03c0  ret
";
    assert_eq!(arm64(&["dis"], &file).text(), expected);
    let json = arm64(&["dis", "--json", "--symbol", "other"], &file).text();
    assert!(json.starts_with(r#"{"member":"w.obj","section":".text$other","address":"0x0","#));
    assert_eq!(json.lines().count(), 1);

    let index = archive(&[("", &[0; 8])]);
    for (file, cause) in [
        (archive(&[("x.o", foreign)]), "no member of the archive"),
        (
            archive(&[("cut.so", &NAMES[..200])]),
            "its member cut.so: the file is damaged",
        ),
        (b"!<thin>\n".to_vec(), "thin archive"),
        (b"!<arch>\n".to_vec(), "is empty"),
        (index[..70].to_vec(), "damaged"),
        (archive(&[("cut.dylib", &DYLIB[..70])]), "damaged"),
    ] {
        assert_has(&arm64(&["dis"], file).failure(), &[cause]);
    }
}

#[test]
fn selections_narrow_each_other_and_must_match() {
    let dis = |options: &str| {
        arm64(
            &Vec::from_iter(["dis"].into_iter().chain(options.split(' '))),
            NAMES,
        )
    };
    let addresses = |options: &str| {
        let text = dis(options).text();
        Vec::from_iter(
            text.lines()
                .filter_map(|line| line.strip_prefix("     ")?.get(..3)),
        )
        .join(" ")
    };
    assert_eq!(addresses("--section .iplt"), "330 334 338 33c");
    assert_eq!(addresses("--start 0x2fc --end 0x304"), "2fc 300");
    assert_eq!(
        addresses("--symbol chosen --symbol demo::run --start 0x2f8"),
        "2f8 2fc"
    );
    assert_eq!(addresses("--symbol chosen@plt --end 0x334"), "330");
    for (options, cause) in [
        ("--symbol shape", "no symbol in its code called `shape`"),
        ("--section .data", "no section of code called `.data`"),
        ("--symbol chosen --section .plt", "none of its code"),
    ] {
        assert_has(&dis(options).failure(), &[cause]);
    }
}
