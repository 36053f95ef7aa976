//! A call loses the flags, so no path from it may read them before it sets them.

use arm64_regalloc::Error;
use arm64_regalloc::prelude::*;

type Emit = fn(&mut FunctionBuilder, XReg);

const CALLEE: SymbolRef = SymbolRef::new("callee");

/// Nothing here runs, so the machine need not have the features.
fn builder() -> FunctionBuilder {
    let target = Target::linux().with(Feature::FlagM).with(Feature::Hbc);
    FunctionBuilder::new(target, Signature::new([CType::I64], CType::I64))
}

/// The line of the call, and the error of a function that compares, calls, and goes on with `rest`.
fn error_after_call(rest: impl FnOnce(&mut FunctionBuilder, XReg)) -> (u32, Option<Error>) {
    let f = &mut builder();
    let (x, unary) = (f.argument(0), Signature::new([CType::I64], CType::I64));
    f.cmp(x, 1);
    f.call(CALLEE, unary, x, x);
    let line = line!() - 1;
    rest(f, x);
    f.return_value(x);
    (line, f.finish().err())
}

/// Each goes on to its end with the flags as they were.
const PATHS: [Emit; 7] = [
    |_, _| {},
    |f, x| f.printf(SymbolRef::new("printf"), "%ld", &[x.into()]),
    |f, x| (0..100).for_each(|_| f.add(x, x, 0x12_3456)),
    |f, x| skip_return(f, x, |f, end| f.cbz(x, end)),
    |f, x| skip_return(f, x, |f, end| f.jump_table(x, &[end, end])),
    |f, x| {
        skip_return(f, x, |f, end| {
            f.trap_site(end);
            f.ldr(x, x.at(0));
        });
    },
    |f, x| {
        let (back, end, start) = (f.label(), f.label(), f.label());
        f.b(start);
        f.bind(back);
        f.b(end);
        f.bind(start);
        f.tbz(x, 3, back);
        f.return_value(x);
        f.bind(end);
    },
];

fn skip_return(f: &mut FunctionBuilder, x: XReg, skip: impl FnOnce(&mut FunctionBuilder, Label)) {
    let end = f.label();
    skip(f, end);
    f.return_value(x);
    f.bind(end);
}

const READERS: [Emit; 6] = [
    |f, x| f.cset(x, Cond::Eq),
    |f, x| f.csel(x, x, 7, Cond::Lt),
    |f, x| f.adc(x, x, x),
    |f, x| f.ccmp(x, 3, Nzcv::Z, Cond::Ne),
    |f, x| skip_return(f, x, |f, end| f.b_cond(Cond::Hi, end)),
    |f, _| f.check(Cond::Vs, "overflow"),
];

const SETTERS: [Emit; 6] = [
    |f, x| f.setf8(x.w()),
    |f, x| f.rmif(x, 0, Nzcv::Z),
    |f, x| f.cmp(x, 0x12_3456),
    |f, x| f.ands(x, x, 1),
    |f, x| f.msr(SysReg::NZCV, x),
    |f, x| {
        let d = f.new_d();
        f.fmov(d, x);
        f.fcmp(d, d);
    },
];

#[test]
fn reading_them_by_any_path_is_an_error_at_the_call() {
    for (index, path) in PATHS.into_iter().enumerate() {
        for read in READERS {
            let (line, error) = error_after_call(|f, x| {
                path(f, x);
                read(f, x);
            });
            let error = error.unwrap_or_else(|| panic!("path {index}"));
            assert!(error.message().contains("loses the flags"), "{error}");
            let at = error.location();
            assert_eq!((at.file(), at.line()), (file!(), line));
        }
    }
}

#[test]
fn setting_them_first_is_right() {
    for path in PATHS {
        for (set, read) in SETTERS.into_iter().cycle().zip(READERS) {
            let (_, error) = error_after_call(|f, x| {
                path(f, x);
                set(f, x);
                path(f, x);
                read(f, x);
            });
            assert_eq!(error.map(|it| it.to_string()), None);
        }
    }
}

#[test]
fn saving_them_is_not_reading_them() {
    let (_, error) =
        error_after_call(|f, x| f.printf(SymbolRef::new("printf"), "%ld", &[x.into()]));
    assert_eq!(error.map(|it| it.to_string()), None);
}

#[test]
fn a_condition_that_always_holds_reads_none() {
    type Read = fn(&mut FunctionBuilder, XReg, DReg, Cond);
    let readers: [Read; 13] = [
        |f, x, _, cond| skip_return(f, x, |f, end| f.b_cond(cond, end)),
        |f, x, _, cond| skip_return(f, x, |f, end| f.bc_cond(cond, end)),
        |f, x, _, cond| f.csel(x, x, 7, cond),
        |f, x, _, cond| f.csinc(x, x, XZR, cond),
        |f, x, _, cond| f.csinv(x, x, XZR, cond),
        |f, x, _, cond| f.csneg(x, x, XZR, cond),
        |f, x, _, cond| f.ccmp(x, 3, Nzcv::Z, cond),
        |f, x, _, cond| f.ccmp(x, x, Nzcv::Z, cond),
        |f, x, _, cond| f.ccmn(x, 3, Nzcv::Z, cond),
        |f, x, _, cond| f.ccmn(x, x, Nzcv::Z, cond),
        |f, _, d, cond| f.fccmp(d, d, Nzcv::Z, cond),
        |f, _, d, cond| f.fccmpe(d, d, Nzcv::Z, cond),
        |f, _, d, cond| f.fcsel(d, d, d, cond),
    ];
    for (index, read) in readers.into_iter().enumerate() {
        for cond in [Cond::Al, Cond::Nv, Cond::Le] {
            let (_, error) = error_after_call(|f, x| {
                let d = f.new_d();
                f.fmov(d, x);
                read(f, x, d, cond);
            });
            assert_eq!(error.is_some(), cond == Cond::Le, "{index}: {error:?}");
        }
    }
}

/// The error of a function that compares, goes on with `between`, and uses the outcome.
fn error_across(between: Emit) -> Option<String> {
    let f = &mut builder();
    let x = f.argument(0);
    f.cmp(x, 1);
    between(f, x);
    f.cset(x, Cond::Eq);
    f.return_value(x);
    f.finish().err().map(|error| error.to_string())
}

#[test]
fn every_kind_of_call_loses_them() {
    let calls: [Emit; 5] = [
        |f, _| f.bl(CALLEE),
        |f, x| f.blr(x),
        |f, _| f.pinned_call((), |masm, ()| masm.call(CALLEE)),
        |f, _| f.pinned_call((), |masm, ()| masm.patchable_call(CALLEE, 1)),
        |f, _| {
            f.pinned(live_registers(), |masm, live| {
                masm.call_c(&CCall::new(CALLEE).preserve(live));
            });
        },
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let error = error_across(call).unwrap_or_else(|| panic!("call {index}"));
        assert!(error.starts_with(file!()), "{error}");
        assert!(error.contains("loses the flags"), "{error}");
    }
}

#[test]
fn pinned_code_may_answer_in_them_and_a_call_that_never_runs_loses_none() {
    let keepers: [Emit; 3] = [
        |f, _| f.pinned((), |masm, ()| masm.call(CALLEE)),
        |f, _| {
            f.pinned_call((), |masm, ()| {
                masm.call(CALLEE);
                masm.cmp(X0, 0);
            });
        },
        |f, _| {
            let end = f.label();
            f.b(end);
            f.call(CALLEE, Signature::new([], CType::Void), (), ());
            f.bind(end);
        },
    ];
    for keep in keepers {
        assert_eq!(error_across(keep), None);
    }
}

#[test]
fn a_cold_call_between_a_comparison_and_its_branch_is_an_error() {
    let f = &mut builder();
    let (x, back) = (f.argument(0), f.label());
    let slow = f.cold(|f| {
        let unary = Signature::new([CType::I64], CType::I64);
        f.call(CALLEE, unary, x, x);
        f.b(back);
    });
    f.cmp(x, 5);
    f.cbz(x, slow);
    f.bind(back);
    f.cset(x, Cond::Gt);
    f.return_value(x);
    let error = f.finish().unwrap_err();
    assert!(error.message().contains("loses the flags"), "{error}");
}
