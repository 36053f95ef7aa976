//! `arm64 run`

use std::io::Read;

use crate::{Outcome, arm64, start};

#[test]
fn it_passes_integers_and_prints_x0_unsigned() {
    let sum = "ldr x3, [sp, #8]; add x0, x0, x1; add x0, x0, x2; add x0, x0, x3; ret";
    let run = |arguments: &[&str]| arm64(&[&["run", "-"], arguments].concat(), sum);
    assert_eq!(run(&[]).text(), "0\n");
    assert_eq!(run(&["0x10", "-20", "3"]).text(), "18446744073709551615\n");
    assert_eq!(run(&["18446744073709551615", "2"]).text(), "1\n");
    assert_eq!(run(&["1"; 16]).text(), "4\n");
    let too_many = arm64(&[&["run", "-"][..], &["1"; 17]].concat(), "").failure();
    assert!(too_many.contains("17 arguments"), "{too_many}");
    assert_eq!(
        arm64(&["run", "-", "18446744073709551616"], "").status,
        Some(2)
    );
}

#[test]
fn without_a_file_it_reads_standard_input() {
    assert_eq!(arm64(&["run"], "mov x0, #7; ret").text(), "7\n");
}

#[test]
fn a_list_of_features_may_start_by_removing_one() {
    for command in [&["run"][..], &["asm", "--hex"]] {
        let arguments = [command, &["--features", "-advsimd,lse"]].concat();
        arm64(&arguments, "fadd d0, d0, d0; ret").text();
        let message = arm64(&arguments, "add v0.4s, v0.4s, v0.4s; ret").failure();
        assert!(message.contains("FEAT_AdvSIMD"), "{message}");
    }
}

#[test]
fn a_flat_binary_starts_a_page_and_may_write_its_data() {
    let source = "adrp x1, cell; add x1, x1, :lo12:cell; ldr x2, [x1]; add x0, x0, x2
                  str x0, [x1, #8]; ldr x0, [x1, #8]; ret; .balign 8; cell: .quad 40";
    let binary = arm64(&["asm", "-o", "-"], source).bytes();
    assert_eq!(arm64(&["run", "--raw", "-", "2"], binary).text(), "42\n");
}

#[test]
fn the_stack_has_8_mib() {
    let reach = "sub x1, sp, x0; strb wzr, [x1]; ret";
    arm64(&["run", "-", "0x800000"], reach).text();
    let beyond = arm64(&["run", "-", "0x800001"], reach).failure();
    assert!(beyond.starts_with("error: stack overflow"), "{beyond}");
}

#[test]
fn a_fault_names_its_line_after_the_trace() {
    let source = "// a comment\r\nstart: mov x1, #16\r\n\r\nldr x0, [x1]\r\nret\r\n";
    assert_eq!(
        arm64(&["run", "--trace", "-"], source).failure(),
        "0x400000  mov x1, #16                          x1=0x10\n\
         error: cannot read 0x10: no memory is mapped there\n  \
         at 0x400004 <start+0x4>: ldr x0, [x1] (<stdin>:4)\n"
    );
}

#[test]
fn options_choose_the_processor_and_its_limits() {
    let cases: [(&[&str], &str, &str); 4] = [
        (&["--fuel", "2"], "nop; nop; ret", "out of fuel"),
        (
            &["--features", "lse"],
            "abs x0, x0; ret",
            "undefined instruction",
        ),
        (&["--platform", "apple"], "mov x18, x0; ret", "write to x18"),
        (&["--bti"], "ret", "no BTI landing pad"),
    ];
    for (options, source, cause) in cases {
        assert_eq!(arm64(&["run", "-"], source).text(), "0\n");
        let message = arm64(&[&["run", "-"], options].concat(), source).failure();
        assert!(message.contains(cause), "{message}");
    }
    let message = arm64(&["run", "-"], "irg x0, x1").failure();
    assert_eq!(
        message,
        "error: not simulated\n  at 0x400000: irg x0, x1 (<stdin>:1)\n"
    );
    assert_eq!(
        arm64(&["run", "-"], "// nothing").failure(),
        "error: <stdin> has no code\n"
    );
}

#[test]
fn a_closed_pipe_ends_the_trace_of_an_endless_program() {
    let mut child = start(&["run", "--trace"], b"b .");
    child.stderr.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(Outcome::of(child).text(), "");
}
