use std::fs;

use crate::arm64;

const RET: [u8; 4] = [0xc0, 0x03, 0x5f, 0xd6];

#[test]
fn hex_has_a_word_a_line() {
    let outcome = arm64(&["asm", "--hex"], "add x0, x1, #1\r\nptrue p0.b; udf #1");
    assert_eq!(outcome.text(), "91000420\n2518e3e0\n00000001\n");
    let message = arm64(&["asm", "--hex", "-"], "ret; .byte 1").failure();
    assert!(message.contains("has 5 bytes"), "{message}");
}

#[test]
fn every_bad_line_is_reported() {
    assert_eq!(
        arm64(&["asm", "--hex"], "nop\nfrob\tx0\n  b there\n").failure(),
        "<stdin>:2:1: error: `frob` is not an instruction\n\
         <stdin>:3:5: error: `there` is not defined\n"
    );
}

#[test]
fn the_output_is_whole_or_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["in.s", "out.bin"].map(|name| folder.path().join(name));
    let [source, output] = paths.each_ref().map(|path| path.to_str().unwrap());
    let assemble = |text: &str, output| {
        fs::write(source, text).unwrap();
        arm64(&["asm", source, "-o", output], "")
    };

    let message = assemble("nop\nfrob", output).failure();
    assert!(message.starts_with(&format!("{source}:2:1: error: ")));
    assert!(!paths[1].exists());

    assert_eq!(assemble("nop; nop", output).text(), "");
    assert_eq!(assemble("ret", output).text(), "");
    assemble("frob", output).failure();
    assert_eq!(fs::read(output).unwrap(), RET);
    let [like_source, like_output] = [source, output].map(|path| fs::metadata(path).unwrap());
    assert_eq!(like_output.permissions(), like_source.permissions());

    assert!(
        assemble("ret", source)
            .failure()
            .contains("would replace the source")
    );
    assert_eq!(fs::read(source).unwrap(), b"ret");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let [link, real] = ["link", "real"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&real, &link).unwrap();
    // At first it leads nowhere.
    for (source, expected) in [("udf #0", [0; 4]), ("ret", RET)] {
        arm64(&["asm", "-o", link.to_str().unwrap()], source).text();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), expected);
    }
}

#[test]
fn an_address_in_data_needs_the_option() {
    let message = arm64(&["asm", "-o", "-"], "a: .quad a").failure();
    assert!(message.contains("give the code an address"), "{message}");
    let outcome = arm64(&["asm", "-o", "-", "--address", "0x4000"], "a: .quad a");
    assert_eq!(outcome.bytes(), 0x4000_u64.to_le_bytes());
    assert_eq!(
        arm64(&["asm", "--hex", "--address", "4000"], "").status,
        Some(2)
    );
}

#[test]
fn features_limit_the_instructions() {
    let source = "fabs d0, d0\nswp x0, x1, [x2]\nptrue p0.b";
    let message = arm64(&["asm", "--hex", "--features", "lse"], source).failure();
    assert!(message.starts_with("<stdin>:3:1: error: `ptrue p0.b` needs FEAT_SVE"));
    assert_eq!(message.lines().count(), 1);
    let message = arm64(&["asm", "--hex", "--features", "lse,-fp"], source).failure();
    assert!(message.starts_with("<stdin>:1:1: error: `fabs d0, d0` needs FEAT_FP"));
}

#[test]
fn with_an_address_it_reads_our_listings_and_refuses_capstones() {
    let asm = |source: &str| arm64(&["asm", "-o", "-", "--address", "0x417454"], source);
    let binary = asm("adrp x0, 0x418000; b #-8; tbz w1, #3, . + 0x10; ldr d0, #16").bytes();
    assert_eq!(binary[..4], 0xb000_0000_u32.to_le_bytes());
    let listing = arm64(&["dis", "--raw", "--address", "0x417454"], &binary).text();
    let texts: Vec<_> = listing.lines().map(|line| &line[20..]).collect();
    assert_eq!(asm(&texts.join("\n")).bytes(), binary);

    let message = asm("adrp x0, #0x418000").failure();
    assert!(message.contains("`0x418000` for the address, or `. + 0x418000`"));
}

#[test]
fn an_object_has_the_symbols_and_relocations_of_its_source() {
    for (format, source, listing) in [
        (
            "elf",
            "f: adrp x0, :got:outside; b f2\n.section .text.b, \"ax\"\nf2: .word 7",
            "section .text\n\nf:\n       0  90000000  adrp x0, outside@got\n       \
             4  14000000  b f2\n\nsection .text.b\n\nf2:\n       0  00000007  .word 0x00000007\n",
        ),
        (
            "macho",
            "_f: adrp x0, _outside@PAGE + 8 ; ret\n add.4s v0, v1, v2",
            "section __text\n\n_f:\n       0  90000000  adrp x0, _outside+0x8\n       \
             4  4ea28420  add v0.4s, v1.4s, v2.4s\n",
        ),
    ] {
        let object = arm64(&["asm", "--format", format, "-o", "-"], source).bytes();
        assert_eq!(arm64(&["dis"], object).text(), listing);
    }
    let outcome = arm64(&["asm", "--format", "elf", "--hex"], "");
    assert_eq!(outcome.status, Some(2), "{outcome:?}");
}

#[test]
fn included_files_are_found_by_the_option_and_then_beside_the_source() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("first")).unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("main.s"), ".include \"part.s\"").unwrap();
    fs::write(path("part.s"), "udf #1").unwrap();
    fs::write(path("first/part.s"), "udf #2").unwrap();
    let (main, first) = (path("main.s"), path("first"));
    assert_eq!(arm64(&["asm", "--hex", &main], "").text(), "00000001\n");
    assert_eq!(
        arm64(&["asm", "--hex", "-I", &first, &main], "").text(),
        "00000002\n"
    );
}
