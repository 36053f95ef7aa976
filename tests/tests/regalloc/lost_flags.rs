//! A call loses the flags, so no path from it may read them before it sets them.

use arm64_regalloc::Error;
use arm64_regalloc::prelude::*;

use crate::builder;

type Emit = fn(&mut FunctionBuilder, XReg);

/// The line of the call, and the error of a function that compares, calls, and goes on with `rest`.
fn error_after_call(rest: impl FnOnce(&mut FunctionBuilder, XReg)) -> (u32, Option<Error>) {
    let f = &mut builder(1);
    let (x, unary) = (f.argument(0), Signature::new([CType::I64], CType::I64));
    f.cmp(x, 1);
    f.call(SymbolRef::new("callee"), unary, x, x);
    let line = line!() - 1;
    rest(f, x);
    f.return_value(x);
    (line, f.finish().err())
}

/// Each goes on to its end with the flags as they were.
const PATHS: [Emit; 6] = [
    |_, _| {},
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
fn a_cold_call_between_a_comparison_and_its_branch_is_an_error() {
    let f = &mut builder(1);
    let (x, back) = (f.argument(0), f.label());
    let slow = f.cold(|f| {
        let unary = Signature::new([CType::I64], CType::I64);
        f.call(SymbolRef::new("callee"), unary, x, x);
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
