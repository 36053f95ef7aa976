//! Macros, repetitions and included files: where their errors point, and their limits.

use std::fs;
use std::path::PathBuf;

use arm64_parse::{MAX_EXPANSION, MAX_NESTING};

use crate::{ASSEMBLER, NOP, RET, assemble, refusal, words};

/// A directory with these files, which is removed again.
struct Directory(PathBuf);

impl Directory {
    fn with(name: &str, files: &[(&str, &[u8])]) -> Self {
        let path = std::env::temp_dir().join(format!("arm64-parse-{}-{name}", std::process::id()));
        fs::create_dir_all(&path).unwrap();
        for (name, bytes) in files {
            fs::write(path.join(name), bytes).unwrap();
        }
        Self(path)
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

#[test]
fn an_error_in_a_macro_shows_each_use() {
    let source = ".macro shift n\n  nop\n  lsl w0, w0, #\\n\n.endm\n\
        .macro twice\n.irp n, 1, 40\n shift \\n\n.endr\n.endm\n\ntwice";
    assert_eq!(
        assemble(source).unwrap_err().in_file("a.s").to_string(),
        "a.s:3:15: error: operand 3, `#40`, must be 0 to 31\n\
         a.s:7:2: note: in the macro `shift`, used here\n\
         a.s:6:1: note: in round 2 of this\n\
         a.s:11:1: note: in the macro `twice`, used here"
    );
}

#[test]
fn so_does_one_that_only_shows_at_the_end() {
    let macros = ".macro go to\n b \\to\n.endm\n.macro put n\n lsl w0, w0, #\\n\n.endm\n";
    assert_eq!(
        refusal(format!(
            "{macros}go a\ngo .Lb\na: put big\nfrob\nbig = 0x12345"
        )),
        "2:4: error: `.Lb` is not defined\n\
         8:1: note: in the macro `go`, used here\n\
         5:14: error: operand 3, `#big`, must be 0 to 31\n\
         9:1: note: in the macro `put`, used here\n\
         10:1: error: `frob` is not an instruction (a label ends with `:`, and a comment starts \
         with `//`)"
    );
}

#[test]
fn line_markers_give_the_file_and_the_line() {
    let source = "frob 1\r\n# 1 \"asm.S\" 1\r\n.macro m\r\n# 40 \"asm.S\"\r\nfrob 2\r\n.endm\r\n\
        # 7 \"main.S\" 2\r\n# 3 apples\r\nm\r\n#line 20 \"x\\\\y.S\"\r\nfrob 3";
    let errors = assemble(source).unwrap_err();
    let places = errors.as_slice().iter().map(|one| (one.file(), one.line()));
    assert!(
        places.eq([(None, 1), (Some("asm.S"), 40), (Some("x\\y.S"), 20)]),
        "{errors}"
    );
    let [note] = errors.as_slice()[1].notes() else {
        panic!("{errors}");
    };
    assert_eq!((note.file(), note.line()), (Some("main.S"), 8));
}

#[test]
fn a_debugger_sees_the_line_that_uses_a_macro() {
    let source = ".macro m\nnop\nnop\n.endm\nm\n.rept 2\nnop\n.endr\n# 9 \"b.S\"\nret";
    let code = ASSEMBLER.assemble_with_lines("a.s", source).unwrap();
    let positions = code.source_positions().map(|it| (it.file(), it.line()));
    assert!(positions.eq([("a.s", 5), ("a.s", 5), ("a.s", 7), ("a.s", 7), ("b.S", 9)]));
}

#[test]
fn files_are_included_from_the_directories_in_order() {
    let first = Directory::with(
        "first",
        &[("m.inc", b"\xef\xbb\xbf.macro m\r\nnop\r\n.endm\r\n")],
    );
    let second = Directory::with(
        "second",
        &[
            ("m.inc", b"frob"),
            ("bad.inc", b"nop\n b .Lnone"),
            ("self.inc", b".include \"self.inc\""),
            ("bytes", &[9, 0xc0, 0x03, 0x5f, 0xd6, 9]),
        ],
    );
    let assembler = ASSEMBLER
        .with_include_directory(&first.0)
        .with_include_directory(&second.0);
    let code = assembler.assemble(".include \"m.inc\"\nm\n.incbin \"bytes\", 1, 4");
    assert_eq!(words(&code.unwrap()), [NOP, RET]);

    let error = |source| {
        assembler
            .assemble(source)
            .unwrap_err()
            .in_file("a.s")
            .to_string()
    };
    assert_eq!(
        error("\n.include \"bad.inc\""),
        format!(
            "{}:2:4: error: `.Lnone` is not defined\na.s:2:1: note: in the file that is included here",
            second.0.join("bad.inc").display()
        )
    );
    for (source, cause) in [
        (".include \"self.inc\"", "nested more than 100 deep"),
        (".include \"none.inc\"", "is not in \""),
        (".include \".\"", "not a regular file"),
        (".incbin \"bytes\", 2, 5", "`5` must be 0 to 4"),
    ] {
        assert!(error(source).contains(cause), "{}", error(source));
    }
    let absolute = format!(".incbin {:?}", second.0.join("bytes"));
    assert!(refusal(absolute).contains("no include directory"));
}

#[test]
fn nesting_has_an_exact_limit() {
    let source =
        |depth| format!(".macro m\nn = n - 1\n.if n\nm\n.endif\n.endm\nn = {depth}\nm\nnop");
    assert_eq!(words(&assemble(source(MAX_NESTING)).unwrap()), [NOP]);
    assert_eq!(
        refusal(source(MAX_NESTING + 1)),
        "4:1: error: macros, repetitions and included files are nested more than 100 deep\n\
         4:1: note: in the macro `m`, used here\n\
         8:1: note: in the macro `m`, used here"
    );
    // It would have 2^100 uses if reading went on.
    assert_eq!(
        assemble(".macro m\nm\nm\n.endm\nm")
            .unwrap_err()
            .as_slice()
            .len(),
        1
    );
}

#[test]
fn so_has_the_text_that_is_added() {
    const BODY: usize = 32 << 10;
    let source = |count| format!(".rept {count}\n//{}\n.endr", " ".repeat(BODY - 4));
    assert!(assemble(source(MAX_EXPANSION / BODY)).is_ok());
    let comment = format!("//{}", " ".repeat(BODY));
    for source in [
        source(MAX_EXPANSION / BODY + 1),
        ".rept 1 << 62\n.endr".into(),
        format!(".rept 100\n.rept 100\n{comment}\n.endr\n.endr"),
        format!(
            ".macro m a\n//{}\n.endm\nm {}",
            "\\a".repeat(9000),
            "x".repeat(9000)
        ),
    ] {
        assert!(
            refusal(source).contains("error: macros, repetitions and included files would add")
        );
    }
}

#[test]
fn misuse_is_named() {
    for (source, expected) in [
        (
            "nop\n.if 1\nnop",
            "2:1: error: `.if` has no `.endif` in this file or macro",
        ),
        (
            "nop\n.ifb x\nnop",
            "2:1: error: `.ifb` has no `.endif` in this file or macro",
        ),
        (".macro m\nnop", "1:1: error: `.macro` has no `.endm`"),
        (
            ".macro m a\n.endm\nm 1, 2",
            "3:6: error: this argument is one too many: `m` takes 1",
        ),
        (
            ".macro m a\n.endm\nm b=2",
            "3:3: error: `b` is not a parameter of `m`",
        ),
        (
            ".macro m a:req\n.endm\nm",
            "3:1: error: `m` needs a value for `a`",
        ),
        (
            ".if n\nfrob\n.else\nfrob\n.endif",
            "1:5: error: `n` must be defined before it is used here",
        ),
        (".error \"needs SVE\"", "1:1: error: `needs SVE`"),
        (
            "a = b\nb = a",
            "1:5: error: `a` is defined by itself\n2:5: error: `b` is defined by itself",
        ),
    ] {
        assert_eq!(refusal(source), expected);
    }
}
