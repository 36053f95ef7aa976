//! The `demo-wasm` command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

const NUMBERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/numbers.wat");
const OPERANDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operands.wast");

/// The output if the exit status is 0, and all that was printed if it is 1.
fn command(arguments: &[&str]) -> Result<String, String> {
    let program = env!("CARGO_BIN_EXE_demo-wasm");
    let runner = std::env::var("ARM64_TEST_RUNNER").ok();
    let mut command = Command::new(runner.as_deref().unwrap_or(program));
    let output = command.args(runner.map(|_| program)).args(arguments);
    let output = output.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(1) => Err(text),
        _ => panic!("{}: {text}", output.status),
    }
}

fn numbers(call: &str) -> Result<String, String> {
    command(&Vec::from_iter(
        ["run", NUMBERS].into_iter().chain(call.split(' ')),
    ))
}

#[track_caller]
fn assert_fails(outcome: Result<String, String>, expected: &str) {
    let message = outcome.unwrap_err();
    assert!(message.contains(expected), "{message}");
}

/// A folder that is removed with this.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", process::id()));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.0.join(name), contents).unwrap();
        self.0.join(name).display().to_string()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn results_are_printed_in_decimal() {
    assert_eq!(numbers("factorial 20").unwrap(), "2432902008176640000\n");
    assert_eq!(numbers("divide -7 2").unwrap(), "-3\n-1\n");
    assert_eq!(numbers("divide 4294967295 1").unwrap(), "-1\n0\n");
    assert_eq!(numbers("length 1.5 -2").unwrap(), "2.5\n");
}

#[test]
fn a_file_is_binary_or_text() {
    let (folder, text) = (Folder::new("formats"), fs::read_to_string(NUMBERS).unwrap());
    let binary = demo_wasm::to_binary(text.as_bytes()).unwrap();
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for file in [
        folder.write("a.wasm", binary),
        folder.write("a.wat", from_windows),
    ] {
        assert_eq!(command(&["run", &file, "factorial", "5"]).unwrap(), "120\n");
    }
}

#[test]
fn traps_and_bad_arguments_are_named() {
    for (call, message) in [
        ("divide 1 0", "trap: integer divide by zero"),
        ("peek 65536", "trap: out of bounds memory access"),
        ("factorial -1", "trap: call stack exhausted"),
        ("sum 1", "exports no function `sum`"),
        ("divide 1", "expected 2 argument(s), got 1"),
        ("peek 4294967296", "`4294967296` is no i32"),
        ("peek 1.5", "`1.5` is no i32"),
        ("length 1e39 0", "`1e39` is no f32"),
    ] {
        assert_fails(numbers(call), message);
    }
}

#[test]
fn bad_modules_are_named() {
    let folder = Folder::new("bad");
    for (contents, message) in [
        (&b"\0asm\x01\0\0\0\x01"[..], "unexpected end"),
        (b"\xff\xfe(\0", "not UTF-8"),
        (b"(module\n  (func i32.plus))", "line 2, column 9"),
        (
            b"(func (result i32) f32.const 1)",
            "function 0: type mismatch",
        ),
        (b"(func return_call 0)", "tail calls"),
        (b"(import \"a\" \"b\" (func))", "unknown import \"a\" \"b\""),
        (b"(memory 65537)", "at most"),
        (b"(table 4000000000 funcref)", "too large"),
        (
            b"(memory 0) (data (i32.const 0) \"a\")",
            "trap: out of bounds",
        ),
    ] {
        let file = folder.write("bad.wasm", contents);
        assert_fails(command(&["run", &file, "main"]), message);
    }
    assert_fails(command(&["run", "missing.wat", "main"]), "missing.wat: ");
}

#[test]
fn lazy_operands_keep_their_values() {
    assert_eq!(
        command(&["test", OPERANDS]).unwrap(),
        "34 passed, 0 failed\n"
    );
}

#[test]
fn every_kind_of_assertion_can_fail() {
    let wrong = [
        r#"(assert_return (invoke "same" (f32.const 0)) (f32.const -0))"#,
        r#"(assert_return (invoke "same" (f32.const 0)) (i32.const 0))"#,
        r#"(assert_return (invoke "same" (f32.const 0)))"#,
        r#"(assert_return (invoke "same" (i32.const 0)) (f32.const 0))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x400001)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x1)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (get "vector") (v128.const i32x4 1 2 3 5))"#,
        r#"(assert_trap (invoke "same" (f32.const 0)) "unreachable")"#,
        r#"(assert_trap (invoke "stop") "integer overflow")"#,
        r#"(assert_exhaustion (invoke "stop") "call stack exhausted")"#,
        r#"(assert_invalid (module (import "a" "b" (func))) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unexpected token")"#,
        r#"(assert_unlinkable (module (import "a" "b" (func))) "incompatible import type")"#,
        r#"(invoke "stop")"#,
    ];
    let start = r#"(module (func (export "same") (param f32) (result f32) local.get 0)
        (func (export "stop") unreachable) (global (export "vector") v128 (v128.const i32x4 1 2 3 4)))
        (assert_return (get "vector") (v128.const i32x4 1 2 3 4))"#;
    let folder = Folder::new("wrong");
    let script = folder.write("wrong.wast", format!("{start}\n{}", wrong.join("\n")));
    let output = command(&["test", &script, "missing.wast"]).unwrap_err();
    for line in 4..4 + wrong.len() {
        assert!(
            output.contains(&format!("wrong.wast: line {line}: ")),
            "{output}"
        );
    }
    for message in [
        "line 5: expected [i32 0], got [f32 0]",
        "line 8: expected [f32 0x7fc00000], got [f32 0x7fc00001]",
    ] {
        assert!(output.contains(message), "{output}");
    }
    assert!(output.ends_with("\n1 passed, 15 failed\n"), "{output}");
}

#[test]
fn the_cache_is_used_unless_it_is_damaged() {
    let folder = Folder::new("cache");
    let run = || {
        let cache = folder.0.to_str().unwrap();
        let output = command(&["run", "--cache", cache, NUMBERS, "factorial", "5"]);
        assert_eq!(output.unwrap(), "120\n");
    };
    run();
    let file = fs::read_dir(&folder.0)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let (first, written) = (fs::read(&file).unwrap(), || {
        file.metadata().unwrap().modified().unwrap()
    });
    let time = written();
    run();
    assert_eq!(written(), time);

    let mut damaged = first.clone();
    damaged[first.len() - 20] ^= 1;
    fs::write(&file, damaged).unwrap();
    run();
    assert_eq!(fs::read(&file).unwrap(), first);
}
