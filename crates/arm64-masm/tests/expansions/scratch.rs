//! Lending scratch registers, and running out of them.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;

use crate::{refusal, word_at, words};

#[test]
fn a_trampoline_spares_the_register_that_its_branch_tests() {
    let emitted = crate::words(|masm| masm.cbz(X16, Absolute(0x7f00_0000_0000)));
    assert!(emitted.contains(&0xd61f_0220), "br x17: {emitted:x?}");
}

#[test]
fn a_macro_with_no_free_register_is_an_error() {
    let none_free = refusal(|masm| {
        masm.with_scratch(|masm, first| {
            masm.with_scratch(|masm, second| masm.str(first, second.at(0x8008)));
        });
    });
    let all_operands = refusal(|masm| masm.str(X16, X17.at(0x8008)));
    assert_eq!([none_free, all_operands], [ErrorKind::NoScratchRegister; 2]);
}

#[test]
fn a_leaked_register_is_reported_where_it_was_taken() {
    let mut masm = MacroAssembler::new(Target::linux());
    let line = line!() + 1;
    drop(masm.scratch());
    let error = masm.finish().unwrap_err();
    assert_eq!(
        (error.kind(), error.location().line()),
        (ErrorKind::UnbalancedScope, line)
    );

    masm.reset();
    assert_eq!(masm.free_scratch(), masm.scratch_registers());
}

#[test]
fn a_register_goes_back_to_the_assembler_that_lent_it() {
    let foreign = MacroAssembler::new(Target::linux()).scratch();
    assert_eq!(
        refusal(|masm| masm.release(foreign)),
        ErrorKind::UnbalancedScope
    );
}

#[test]
fn x18_is_no_scratch_register_where_the_system_owns_it() {
    for target in [Target::apple(), Target::windows(), Target::android()] {
        let mut masm = MacroAssembler::new(target);
        assert!(!masm.scratch_registers().contains(X18));
        masm.set_scratch_registers(RegList::from([X18]));
        assert!(masm.finish().unwrap_err().message().contains("x18"));
    }
}

#[test]
fn a_fill_keeps_a_base_that_is_a_scratch_register() {
    let mut masm = MacroAssembler::new(Target::linux().without(Feature::AdvSimd));
    masm.fill_fixed(X16.at(0), 0, 8);
    let code = masm.finish().unwrap();
    assert_eq!(word_at(&code, 0) & 31, 17, "the zero goes through x17");
}

#[test]
fn an_acquired_register_outlasts_a_change_of_the_scratch_registers() {
    let emitted = words(|masm| {
        masm.set_has_frame(true);
        let acquired = masm.scratch();
        masm.set_scratch_registers([X17, X9]);
        assert!(!masm.allocatable_registers().contains(acquired.x()));
        masm.call_c(&CCall::new(X19));
        masm.release(acquired);
    });
    let expected = [
        0xf81f_0ff0, // str x16, [sp, #-16]!
        0xd63f_0260, // blr x19
        0xf841_07f0, // ldr x16, [sp], #16
    ];
    assert_eq!(emitted, expected);
}

#[test]
fn having_chosen_none_is_named_as_the_cause() {
    crate::assert_refused("has left none", |masm| {
        masm.set_scratch_registers([SP]);
        masm.cmp(X0, 0x1234_5678);
    });
}
