//! Constants and offsets that no one instruction takes.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;

use crate::{assemble, refusal, word_at, words};

#[test]
fn the_most_negative_value_is_not_negated() {
    assert_eq!(words(|masm| masm.cmp(W2, -5)), [0x3100_145f]);
    let lowest = words(|masm| masm.cmp(W2, imm(i32::MIN)));
    assert_eq!(lowest, [0x52b0_0010, 0x6b10_005f]);
}

#[test]
fn the_two_zeros_stay_apart() {
    assert_eq!(words(|masm| masm.fmov(D2, 1.0)), [0x1e6e_1002]);
    assert_eq!(words(|masm| masm.fmov(D2, 0.0)), [0x2f00_e402]);
    assert_eq!(
        words(|masm| masm.fmov(D2, -0.0)),
        [0xd2f0_0010, 0x9e67_0202]
    );
}

#[test]
fn a_pool_has_each_bit_pattern_once() {
    let code = assemble(|masm| {
        for value in [0.0, -0.0, f64::NAN, 0.0, f64::NAN] {
            masm.load_literal(D0, value);
        }
        masm.ret();
    })
    .unwrap();
    assert!(code.data_ranges().eq(std::iter::once(24..48)));
}

#[test]
fn a_far_offset_goes_through_a_scratch_register_that_is_no_operand() {
    assert_eq!(
        words(|masm| masm.ldr(X2, X1.at(260))),
        [0xd280_2090, 0xf870_6822]
    );
    assert_eq!(
        words(|masm| masm.str(X16, X1.at(0x8008))),
        [0xd290_0111, 0xf831_6830]
    );
}

#[test]
fn a_mark_is_on_the_access_itself() {
    let code = assemble(|masm| {
        masm.mark(1);
        masm.ldr(X2, X1.at(260));
    })
    .unwrap();
    assert_eq!(word_at(&code, code.marks()[0].offset()), 0xf870_6822);
}

#[test]
fn what_has_no_meaning_is_refused() {
    assert_eq!(
        refusal(|masm| masm.mov(W0, 1 << 32)),
        ErrorKind::InvalidOperand
    );
    assert_eq!(
        refusal(|masm| masm.add(W0, W1, W2.lsl(32))),
        ErrorKind::InvalidOperand
    );
    assert_eq!(
        refusal(|masm| masm.ldr(X0, XZR.at(1 << 20))),
        ErrorKind::InvalidOperand
    );
    assert_eq!(
        refusal(|masm| masm.ldp(X2, X2, X1.at(4096))),
        ErrorKind::Unpredictable
    );
    assert_eq!(
        refusal(|masm| masm.str(X2, X2.pre_index(4096))),
        ErrorKind::Unpredictable
    );
    assert_eq!(
        refusal(|masm| masm.raw().ldr(X2, X1.at(260))),
        ErrorKind::InvalidOperand
    );
}

#[test]
fn an_error_inside_a_macro_names_the_caller_and_what_it_wrote() {
    let mut masm = MacroAssembler::new(Target::linux());
    let line = line!() + 1;
    masm.cmp(W3, 0x1_0000_0001);
    let error = masm.finish().unwrap_err();
    assert_eq!(
        (error.location().file(), error.location().line()),
        (file!(), line)
    );
    assert!(error.message().starts_with("`cmp w3, "), "{error}");
    assert_eq!(masm.finish().unwrap_err(), error);
}

#[test]
fn an_error_quotes_the_call_and_not_its_expansion() {
    crate::assert_refused("[x1, #80000]`", |masm| masm.ldp(X0, X0, X1.at(80_000)));
    crate::assert_refused("[x1, #80000]`", |masm| masm.ldp(D0, D0, X1.at(80_000)));
}

#[test]
fn only_the_missing_feature_is_called_missing() {
    crate::assert_refused("and the target lacks FEAT_FP16", |masm| {
        masm.fadd(H0, H0, H1)
    });
}
