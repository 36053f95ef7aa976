//! `arm64 run` with system calls. `cargo xtask linux-test` runs compiled programs.

use std::io::Read;

use crate::{Outcome, arm64, start};

const HELLO: &str = r#"
    .data
message:
    .ascii "Hello, world!\n"
    length = . - message
    .text
print:
    mov x0, #1
    mov w8, #64
    svc #0
    ret
    .globl _start
_start:
    ldr x1, =message
    ldr x2, =length
    bl print
    mov x0, #0
    mov w8, #93
    svc #0
"#;

#[test]
fn a_tutorials_hello_starts_at_its_start() {
    assert_eq!(arm64(&["run"], HELLO).text(), "Hello, world!\n");
}

#[test]
fn a_program_has_arguments_and_an_exit_status() {
    let initial =
        "_start: ldr x0, [sp]; ldr x0, [sp, x0, lsl #3]; ldrb w0, [x0]; mov x8, #93; svc 0";
    for (arguments, status) in [
        (&["b", "a", "--fuel", "9"][..], b'a'),
        (&["--", "-x"], b'-'),
    ] {
        let outcome = arm64(&[&["run", "-"], arguments].concat(), initial);
        assert_eq!(
            (outcome.status, outcome.stdout),
            (Some(status.into()), vec![])
        );
    }
}

#[test]
fn a_function_may_make_system_calls_and_be_called_start() {
    assert_eq!(
        arm64(&["run", "-", "6", "7"], "_start: mul x0, x0, x1; ret").text(),
        "42\n"
    );
    let open = "mov x8, #56; svc #0; neg x0, x0; ret";
    assert_eq!(arm64(&["run"], open).text(), "38\n");
    let on_apple = arm64(&["run", "--platform", "apple"], open).failure();
    assert!(on_apple.starts_with("error: not simulated"), "{on_apple}");
}

#[test]
fn a_signal_is_reported_as_by_a_shell() {
    let outcome = arm64(
        &["run"],
        "mov x8, #172; svc 0; mov x1, #6; mov x8, #129; svc 0; ret",
    );
    assert_eq!(outcome.status, Some(134));
    assert_eq!(
        outcome.stderr,
        "error: the program was killed by signal 6 (abort)\n"
    );

    let mut child = start(
        &["run"],
        b"1: mov x0, #1; adr x1, .; mov x2, #4; mov x8, #64; svc 0; b 1b",
    );
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let outcome = Outcome::of(child);
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(141), ""));
}

#[test]
fn the_vector_length_can_be_chosen() {
    let bytes = "rdvl x0, #1; ret";
    assert_eq!(arm64(&["run"], bytes).text(), "32\n");
    assert_eq!(
        arm64(&["run", "-", "--vector-bits", "384"], bytes).text(),
        "48\n"
    );
    assert_eq!(arm64(&["run", "--vector-bits", "100"], "").status, Some(2));
}

#[test]
fn the_streaming_length_can_be_chosen() {
    let run = |bits, source| arm64(&["run", "--streaming-bits", bits], source);
    assert_eq!(run("1024", "rdsvl x0, #1; ret").text(), "128\n");
    assert_eq!(run("384", "").status, Some(2));
}

#[test]
fn streaming_mode_forbids_neon_unless_it_is_asked_for() {
    let source = "_start: smstart; add v0.4s, v0.4s, v0.4s; mov x0, #0; mov x8, #93; svc #0";
    let message = arm64(&["run"], source).failure();
    assert!(message.contains("streaming mode forbids"), "{message}");
    arm64(&["run", "--features", "sme2,sme_fa64"], source).text();
}

#[test]
fn a_function_is_told_what_streaming_mode_clobbers() {
    let message = arm64(&["run"], "smstart; smstop; ret").failure();
    assert!(message.contains("must save d8 to d15"), "{message}");
    let message = arm64(&["run"], "fmov d8, #1.0; ret").failure();
    assert!(!message.contains("streaming"), "{message}");
}

#[test]
fn a_check_can_be_switched_off() {
    let inner = "mov x9, x30; mov x10, x19; bl 1f; mov x19, x10; ret x9; 1: mov x19, #0; ret";
    for (options, source) in [
        (&[][..], "ldur x0, [sp, #-8]; ret"),
        (&[], "str x0, [sp, #-8]!; ldr x0, [sp], #8; ret"),
        (&[], "mov x19, #0; ret"),
        (
            &[],
            "adr x1, 1f; ldxr x0, [x1]; str x0, [sp, #8]; stxr w2, x0, [x1]; ret; .balign 8; 1: .quad 0",
        ),
        (&[], "smstart za; ret"),
        (&["--platform", "apple"], "mov x18, #0; ret"),
        (&["--check", "inner-calls"], inner),
    ] {
        let command = [&["run"], options].concat();
        let message = arm64(&command, source).failure();
        let advice = message
            .lines()
            .last()
            .unwrap()
            .split('`')
            .nth(1)
            .expect(source);
        arm64(&[command, advice.split(' ').collect()].concat(), source).text();
    }
    let message = arm64(&["run"], "ldr x0, [x0]").failure();
    assert!(!message.contains("--no-check"), "{message}");
}

#[test]
fn an_unknown_feature_gets_a_suggestion() {
    for (list, suggestion) in [
        ("sme2,sme-fa64", Some("sme_fa64")),
        ("-crc", Some("crc32")),
        ("sve2-bitperm", Some("sve_bitperm")),
        ("armv8.2a", Some("armv8.2-a")),
        ("avx512", None),
    ] {
        let outcome = arm64(&["run", "--features", list], "");
        assert_eq!(outcome.status, Some(2));
        let message = outcome.stderr;
        assert_eq!(message.split('`').nth(1), suggestion, "{message}");
    }
}

#[test]
fn an_elf_file_that_cannot_run_is_explained() {
    for (file, cause) in [
        (
            &include_bytes!("../data/elf.o")[..],
            "an object file, not a program",
        ),
        (
            include_bytes!("../data/elf.so"),
            "a shared library, not a program",
        ),
        (
            include_bytes!("../data/big-endian.o"),
            "not for little-endian AArch64",
        ),
        (b"\x7fELF", "damaged"),
    ] {
        let message = arm64(&["run"], file).failure();
        assert!(
            message.starts_with(&format!("error: cannot run <stdin>: it is {cause}")),
            "{message}"
        );
    }
}
