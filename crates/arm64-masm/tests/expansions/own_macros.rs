//! A user's macro, written with the public API alone, behaves like one of ours.

use arm64_masm::prelude::*;
use arm64_masm::{Coverage, ErrorKind};

use crate::{assemble, assert_refused, word_at, words};

/// `sum += object.field`, where the object has a tag of 1.
#[track_caller]
fn add_field(masm: &mut MacroAssembler, sum: XReg, object: XReg, offset: i64) {
    if offset % 8 != 0 {
        return masm.refuse(format_args!("`add_field`: {offset} is no multiple of 8"));
    }
    let marks = masm.waiting_marks();
    let mut scope = masm.begin_macro("add_field", [sum, object]);
    let field = masm.macro_scratch(&mut scope);
    masm.sub(field, object, 1);
    masm.move_marks(marks);
    masm.ldr(field, field.at(offset));
    masm.add(sum, sum, field);
    masm.end_macro(scope);
}

/// Increments the word at `base + offset`.
#[track_caller]
fn increment(masm: &mut MacroAssembler, base: XReg, offset: i64) {
    let marks = masm.waiting_marks();
    let mut scope = masm.begin_macro("increment", [base]);
    let value = masm.macro_scratch(&mut scope);
    masm.load_literal(value, 1);
    masm.ldr(value, base.at(offset));
    masm.add(value, value, 1);
    masm.str(value, base.at(offset));
    masm.end_macro(scope);
    masm.mark_accesses(marks);
}

#[test]
fn an_error_has_the_callers_line() {
    let mut masm = MacroAssembler::new(Target::linux());
    let ((), line) = (add_field(&mut masm, X0, X1, 4), line!());
    let error = masm.finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOperand);
    assert_eq!(
        (error.location().file(), error.location().line()),
        (file!(), line)
    );
    assert!(error.to_string().contains("4 is no multiple of 8"));

    masm.reset();
    let ((), line) = (add_field(&mut masm, X16, X17, 8), line!());
    let error = masm.finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoScratchRegister);
    assert_eq!(error.location().line(), line);
    assert!(error.to_string().contains("`add_field` needs"), "{error}");
}

#[test]
fn a_scratch_register_avoids_the_operands() {
    let emitted = words(|masm| {
        add_field(masm, X16, X1, 8);
        assert_eq!(masm.free_scratch(), masm.scratch_registers());
    });
    // sub x17, x1, #1; ldr x17, [x17, #8]; add x16, x16, x17
    assert_eq!(emitted, [0xd100_0431, 0xf940_0631, 0x8b11_0210]);
    // The inner `ldr` needs a register too, and must not take the operand x16.
    assert_refused("needs a general scratch register", |masm| {
        add_field(masm, X16, X1, 0x12_3458);
    });
}

#[test]
fn a_released_register_serves_the_inner_macros() {
    assemble(|masm| {
        let mut scope = masm.begin_macro("outer", [X16]);
        assert_eq!(masm.macro_scratch(&mut scope), X17);
        masm.macro_release(&mut scope, X17);
        let inner = masm.begin_macro("inner", [X16]);
        masm.end_macro(inner);
        assert_eq!(masm.free_scratch(), RegList::from([X17]).with(V31));
        masm.end_macro(scope);
    })
    .unwrap();
}

#[test]
fn marks_land_on_the_accesses() {
    let counts = Coverage::Counts {
        address: 0x1000,
        capacity: 9,
    };
    for coverage in [Coverage::Off, counts] {
        let code = assemble(|masm| {
            masm.set_coverage(coverage);
            masm.mark(1);
            add_field(masm, X0, X1, 0x8000);
            masm.mark(2);
            increment(masm, X1, 8);
        });
        let code = code.unwrap();
        let marked = (code.marks().iter()).map(|mark| (mark.tag(), word_at(&code, mark.offset())));
        // ldr x16, [x16, x17]; ldr x16, [x1, #8]; str x16, [x1, #8]
        let expected = [(1, 0xf871_6a10), (2, 0xf940_0430), (2, 0xf900_0430)];
        assert_eq!(Vec::from_iter(marked), expected);
    }
}

#[test]
fn misuse_is_an_error() {
    assert_refused("the scope of a macro", |masm| {
        let _open = masm.begin_macro("open", [X0]);
    });
    assert_refused("a macro inside it has not ended", |masm| {
        let outer = masm.begin_macro("outer", [X16]);
        let inner = masm.begin_macro("inner", [X16]);
        masm.end_macro(outer);
        masm.end_macro(inner);
    });
    let mut other = MacroAssembler::new(Target::linux());
    let (scope, marks) = (other.begin_macro("other", [X0]), other.waiting_marks());
    assert_refused("another assembler", |masm| masm.end_macro(scope));
    assert_refused("another assembler", |masm| {
        masm.mark(1);
        masm.move_marks(marks);
    });
    for pass_on in [MacroAssembler::move_marks, MacroAssembler::mark_accesses] {
        let error = assemble(|masm| {
            masm.mark(1);
            let marks = masm.waiting_marks();
            masm.nop();
            masm.raw().mark(2);
            masm.ldr(X0, X1.at(0));
            pass_on(masm, marks);
        });
        assert!(error.unwrap_err().to_string().contains("another mark"));
    }
}
