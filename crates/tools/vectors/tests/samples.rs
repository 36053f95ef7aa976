//! The samples reach both sides of each kind of limit. The limits here are the manual's.

use arm64_asm::internal::{Form, forms};
use vectors::samples;

/// Asserts that for each pattern, in which `*` is any text, `form` has a sample like it.
#[track_caller]
fn assert_tried(form: &Form, patterns: &[&str]) {
    let samples = samples(form).unwrap();
    for pattern in patterns {
        let (start, end) = pattern.split_once('*').unwrap();
        let is_like = |text: &str| text.starts_with(start) && text.ends_with(end);
        assert!(
            samples.iter().any(|sample| is_like(&sample.text)),
            "no sample is `{pattern}`"
        );
    }
}

#[test]
fn offsets_are_tried_at_their_limits_and_between_their_steps() {
    let form = &forms::LDP_REG_REG_MEM;
    assert_tried(
        form,
        &["ldp x*#504]", "ldp x*#512]", "ldp x*#-512]", "ldp x*#-520]"],
    );
    assert_tried(
        form,
        &[
            "ldp x*#-511]",
            "ldp x*#-508]",
            "ldp w*#256]!",
            "ldp w*], #-260",
        ],
    );
}

#[test]
fn shifts_are_tried_past_their_last_kind_and_amount() {
    assert_tried(
        &forms::NEG_REG_SHIFTED,
        &["neg w*#31", "neg w*#32", "neg x*#64", "neg x*#-1"],
    );
    let samples = samples(&forms::NEG_REG_SHIFTED).unwrap();
    assert!(samples.iter().any(|sample| sample.text.contains("ror")));
}

#[test]
fn both_meanings_of_register_31_are_tried() {
    assert_tried(&forms::BR_REG, &["br *xzr", "br *sp", "br x0*", "br w*"]);
    assert_tried(&forms::LDAR_REG_MEM, &["ldar *[sp]", "ldar *[xzr]"]);
}

#[test]
fn destinations_are_tried_just_out_of_reach() {
    let form = &forms::TBZ_REG_IMM_DESTINATION;
    assert_tried(
        form,
        &["tbz *#32764", "tbz *#32768", "tbz *#-32768", "tbz *#-32772"],
    );
}

#[test]
fn floats_are_tried_just_outside_the_8_bit_ones() {
    let form = &forms::FMOV_FP_REG_F64;
    assert_tried(
        form,
        &[
            "fmov d*31.0",
            "fmov d*32.0",
            "fmov d*0.12109375",
            "fmov d*#-0.0",
        ],
    );
}

#[test]
fn each_overlap_is_tried_alone() {
    let samples = samples(&forms::STXP_REG_REG_REG_MEM).unwrap();
    let places_of_6 = |text: &str| -> Vec<bool> {
        text.split(", ")
            .map(|operand| operand.trim_end_matches(']').ends_with('6'))
            .collect()
    };
    for other in 1..4 {
        let wanted: Vec<bool> = (0..4).map(|place| place == 0 || place == other).collect();
        assert!(
            samples
                .iter()
                .any(|sample| places_of_6(&sample.text) == wanted),
            "{wanted:?}"
        );
    }
}
