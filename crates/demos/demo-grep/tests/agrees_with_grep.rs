//! The program against the system's grep, on real text.

#![cfg(unix)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Output};

const PROSE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../LICENSE-APACHE");
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/compiler.rs");

fn ours(arguments: &[&OsStr]) -> Output {
    let program = OsStr::new(env!("CARGO_BIN_EXE_demo-grep"));
    let mut words = std::env::var_os("ARM64_TEST_RUNNER")
        .into_iter()
        .chain([program.to_owned()]);
    Command::new(words.next().unwrap())
        .args(words)
        .args(arguments)
        .output()
        .unwrap()
}

fn assert_agrees(options: &[&str], pattern: &[u8], file: impl AsRef<Path>) {
    let operands = [
        OsStr::new("--"),
        OsStr::from_bytes(pattern),
        file.as_ref().as_os_str(),
    ];
    let arguments: Vec<&OsStr> = options.iter().map(OsStr::new).chain(operands).collect();
    let grep = Command::new("grep")
        .env("LC_ALL", "C")
        .arg("-aE")
        .args(&arguments)
        .output()
        .unwrap();
    let ours = ours(&arguments);
    assert_eq!(
        ours.status.code(),
        grep.status.code(),
        "{arguments:?}: {ours:?}"
    );
    assert!(ours.stdout == grep.stdout, "{arguments:?}");
}

#[test]
fn common_patterns() {
    let patterns = [
        "License",
        "^ +[0-9]\\.",
        "[[:upper:]]{4,}|\\bor$",
        "(a|b)+c?d*e",
        "^$",
        "",
        "zzz",
        "fn [a-z_]+\\(\nlet",
    ];
    for pattern in patterns {
        assert_agrees(&[], pattern.as_bytes(), PROSE);
        assert_agrees(&["-c"], pattern.as_bytes(), SOURCE);
    }
}

#[test]
fn a_pattern_whose_code_passes_a_mebibyte() {
    assert_agrees(&[], b"[a-m].{14}x", PROSE);
}

#[test]
fn any_bytes_and_any_line_ending() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("bytes-{}", std::process::id()));
    for text in [
        &b""[..],
        b"\n",
        b"\xef\xbb\xbfcaf\xc3\xa9\r\nna\xefve\0\n\nlast",
    ] {
        std::fs::write(&file, text).unwrap();
        for pattern in [&b""[..], b"\xc3\xa9.$", b"a\xefv", b"^....$"] {
            assert_agrees(&[], pattern, &file);
        }
    }
    std::fs::remove_file(file).unwrap();
}

#[test]
fn errors_name_their_cause() {
    let cases = [
        (["(a", PROSE], "unclosed group"),
        (["[a-m].{40}x", PROSE], "too large"),
        (["(a{1000}){10000}", PROSE], "too large"),
        (["a", "no-such-file"], "no-such-file: No such file"),
    ];
    for (arguments, cause) in cases {
        let output = ours(&arguments.map(OsStr::new));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(message.contains(cause), "{message}");
    }
}
