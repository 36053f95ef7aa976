//! Where errors point, and what they say.

use arm64_parse::{MAX_LINE, encode};

use crate::{assemble, refusal};

#[test]
fn every_bad_statement_is_reported_in_order() {
    let source = "b .Lnowhere\r\n.frob\r\nnop; frob x0\r\n/* é\n é */ .byte 300\nok: ok:";
    let errors = assemble(source).unwrap_err();
    let places = errors
        .as_slice()
        .iter()
        .map(|one| (one.line(), one.column()));
    assert_eq!(
        places.collect::<Vec<_>>(),
        [(1, 3), (2, 1), (3, 6), (5, 13), (6, 5)]
    );
    let text = errors.in_file("a.s").to_string();
    assert_eq!(text.lines().count(), 5);
    assert!(
        text.starts_with("a.s:1:3: error: `.Lnowhere` is not defined\na.s:2:1: error: `.frob`")
    );
}

#[test]
fn a_long_or_misaligned_line_hides_no_other() {
    let long = format!("frob\n{}\nb 1f\nnop", "a;".repeat(MAX_LINE));
    for (source, expected) in [
        (long.as_str(), [1, 2, 3]),
        (".byte 1\nnop\nnop\nfrob\nb 1f", [2, 4, 5]),
    ] {
        let errors = assemble(source).unwrap_err();
        let lines: Vec<_> = errors.as_slice().iter().map(|one| one.line()).collect();
        assert_eq!(lines, expected);
    }
}

#[test]
fn a_message_has_the_cause_and_what_is_valid() {
    for (source, expected) in [
        (
            "ror w0, w1, #32",
            "1:13: error: operand 3, `#32`, must be 0 to 31",
        ),
        (
            "add v0.4s, v1.4s, v2.8h",
            "1:19: error: operand 3, `v2.8h`, must be v0.4s to v31.4s",
        ),
        (
            "ldp x0, x1, [sp, #4]",
            "1:13: error: operand 3, `[sp, #4]`, must be [Xn|SP, #n] where n is -512 to 504 in steps of 8",
        ),
        (
            "udiv x0, x1",
            "1:12: error: operand 3 is missing: expected `udiv Rd, Rn, Rm`",
        ),
        (
            "br x0, x1",
            "1:8: error: operand 2, `x1`, is one too many: expected `br Xn`",
        ),
        (
            "br d0",
            "1:4: error: operand 1, `d0`, does not fit: expected `br Xn`",
        ),
        (
            "b.eq",
            "1:5: error: operand 1 is missing: expected `b.eq label`",
        ),
        (
            "cset x0, al",
            "1:10: error: operand 2, `al`, must be a condition other than al and nv",
        ),
        ("ldr x0, [x1", "1:12: error: expected `,` or `]`"),
        ("frob x0", "1:1: error: `frob` is not an instruction"),
        (".word 1 / 0", "1:9: error: division by zero"),
        (
            "b 1f",
            "1:3: error: `1f` is not defined: no label with that number follows",
        ),
        ("nop /* x", "1:5: error: this comment has no `*/`"),
        (
            "movprfx z0, z1; abs z2.s, p0/m, z1.s",
            "1:17: error: `abs` follows `movprfx`, so it must have the same destination",
        ),
    ] {
        assert_eq!(refusal(source), expected);
    }
}

#[test]
fn common_slips_are_named() {
    for (source, cause) in [
        ("ldr x0, [x0], #8", "unpredictable"),
        ("dmb all", "one of oshld, oshst"),
        ("msr ctr_el0, x0", "can be written"),
        ("mov x0, #09", "octal"),
        ("adr x0, =1", "needs `ldr`"),
        ("b b1", "register's name"),
        ("loop", "a label ends with `:`"),
        ("nop @ wait", "a comment starts with `//`"),
        ("nop ; wait", "a comment starts with `//`"),
        ("add.4s v0, v1, v2", "`v0.4s`"),
        ("add x0, x0, :got:a", "not for this instruction"),
        ("adrp x0, a@PAGE", "Apple's dialect"),
        (".altmacro", "not a supported directive"),
        ("mov\u{a0}x0, x1", r"`\u{a0}`"),
        ("mov x0, #\u{2212}1", r"`\u{2212}`"),
        (".ascii \u{201c}a\u{201d}", "outside ASCII"),
        ("n\0o\0p\0", "UTF-16"),
    ] {
        let message = refusal(source);
        assert!(message.contains(cause), "{source}: {message}");
    }
}

#[test]
fn one_instruction_means_one() {
    for text in [
        "", "// nop", "nop; nop", "nop\nnop", "a: nop", ".inst 0", "b a",
    ] {
        assert!(encode(text).is_err(), "{text}");
    }
    assert_eq!(encode("\u{feff}\n nop; // so\r\n"), Ok(0xd503_201f));
}
