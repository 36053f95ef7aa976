//! Each mistake is an error that names its cause and the caller's line.

use std::sync::atomic::Ordering;

use arm64_masm::Coverage;
use arm64_masm::asm::UnwindStep;
use arm64_regalloc::ErrorKind::{self, *};
use arm64_regalloc::prelude::*;

use crate::pools::Pool;
use crate::{builder, finish, multiples};

/// Asserts that the statements before `=>` are fine, and that the one after it is the error.
macro_rules! refused {
    ($kind:ident $words:literal, |$f:ident, $x:ident| $({ $($before:tt)* })? => $mistake:expr) => {{
        let $f = &mut builder(1);
        let $x = $f.argument(0);
        let _ = $x;
        $($($before)*;)?
        let _ = $mistake;
        $f.return_value(0);
        expect($f, $kind, $words, stringify!($mistake));
    }};
}

/// The error's line and column must be those of the method that `mistake` calls.
#[track_caller]
fn expect(f: &mut FunctionBuilder, kind: ErrorKind, words: &str, mistake: &str) {
    let error = f.finish().expect_err(mistake);
    assert!(
        error.kind() == kind && error.message().contains(words),
        "{:?}: {error}",
        error.kind()
    );
    let at = error.location();
    assert_eq!(error.to_string(), format!("{at}: {}", error.message()));
    assert_eq!(at.file(), file!(), "{error}");
    let line = include_str!("errors.rs")
        .lines()
        .nth(at.line() as usize - 1)
        .unwrap();
    let method = line[at.column() as usize - 1..].split('(').next().unwrap();
    let is_near = at.line().abs_diff(std::panic::Location::caller().line()) < 8;
    assert!(
        is_near && mistake.split('(').next().unwrap().ends_with(method),
        "{mistake}: {error}"
    );
}

fn unary() -> Signature {
    Signature::new([CType::I64], CType::I64)
}

const CALLEE: SymbolRef = SymbolRef::new("callee");

#[test]
fn a_register_of_another_function_is_an_error() {
    let mut other = builder(1);
    let (foreign, vector) = (other.argument(0), other.new_v());
    refused!(ForeignRegister "another function", |f, x| => f.add(x, x, foreign));
    refused!(ForeignRegister "another function", |f, x| => f.rbit(foreign, x));
    refused!(ForeignRegister "another function", |f, x| => f.ldr(x, x.at(foreign.lsl(3))));
    refused!(ForeignRegister "another function", |f, x| => f.dup(vector.d2(), x));
    refused!(ForeignRegister "another function", |f, x| => f.mul(vector.h8(), vector.h8(), vector.h().lane(1)));
    refused!(ForeignRegister "another function", |f, x| => f.list([vector]));
    refused!(ForeignRegister "another function", |f, x| => f.undefined(foreign));
    refused!(ForeignRegister "another function", |f, x| => f.declare_reference(foreign));
    refused!(ForeignRegister "another function", |f, x| => f.call(CALLEE, unary(), foreign, x));
    refused!(ForeignRegister "another function", |f, x| => f.call(CALLEE, unary(), x, foreign));
    refused!(ForeignRegister "another function", |f, x| => f.call(foreign, unary(), x, x));
    refused!(ForeignRegister "another function", |f, x| => f.return_value(foreign));
    refused!(ForeignRegister "another function", |f, x| => f.udiv_by(x, foreign, 7));
    refused!(ForeignRegister "another function", |f, x| => f.pinned(reads(foreign), |_, _| {}));
    refused!(ForeignRegister "another function", |f, x| { f.reset(unary()) } => f.neg(x, x));
}

#[test]
fn a_register_that_may_be_unset_is_an_error() {
    refused!(UnsetRegister "set", |f, x| { let y = f.new_x() } => f.add(x, x, y));
    refused!(UnsetRegister "set", |f, x| { let y = f.new_x() } => f.add(y, y, 1));
    refused!(UnsetRegister "set", |f, x| { let y = f.new_v() } => f.mla(y.s4(), y.s4(), y.s4()));
    refused!(UnsetRegister "set", |f, x| { let y = f.new_x() } => f.call(CALLEE, unary(), y, y));
    refused!(UnsetRegister "set", |f, x| { let y = f.new_x() } => f.pinned(changes(y), |_, _| {}));
    refused!(UnsetRegister "set", |f, x| { let (y, l) = (f.new_x(), f.label());
        f.checked_div(Signedness::Signed, y, x, x, l); f.bind(l) } => f.mov(x, y));
    refused!(UnsetRegister "(compiling a.c:7)", |f, x| { let y = f.new_x(); f.source_position("a.c", 7);
        let _ = f.cold(|f| { f.source_position("b.c", 9); f.return_value(x) }) } => f.add(x, x, y));
    refused!(InvalidOperand "reference", |f, x| { let y = f.new_reference() } => f.undefined(y));
}

#[test]
fn the_registers_of_the_frame_and_of_macros_cannot_be_taken() {
    refused!(InvalidOperand "scratch", |f, x| => f.mov(x, X16));
    refused!(InvalidOperand "scratch", |f, x| => f.ldr(x, x.at(X17)));
    refused!(InvalidOperand "scratch", |f, x| => f.ld2(V30.s4().list(2), x.at(0)));
    refused!(InvalidOperand "frame", |f, x| => f.mov(FP, x));
    refused!(InvalidOperand "frame", |f, x| => f.str(x, SP.pre_index(-16)));
    refused!(InvalidOperand "frame", |f, x| => f.inst(0xd100_43ff));
    refused!(InvalidOperand "reserved", |f, x| => f.reserve([X16]));
    refused!(InvalidOperand "reserved", |f, x| { f.reserve([X1]) } => f.call(CALLEE, Signature::new([CType::I64; 2], CType::Void), (x, x), ()));
    refused!(InvalidOperand "before", |f, x| { f.reset(Convention::new().preserves([X9]).function([], [CType::I64]));
        f.return_value(0) } => f.reserve([X9]));
    refused!(InvalidOperand "physical", |f, x| => f.set_allocatable([x]));
    refused!(InvalidOperand "configure", |f, x| => f.configure(|masm| masm.nop()));
    refused!(InvalidOperand "unwind", |f, x| => f.unwind(UnwindStep::Begin));
}

#[test]
fn stack_slots_and_lists_are_used_as_such() {
    refused!(InvalidOperand "cannot be written", |f, x| { let slot = f.stack_slot(8) } => f.add(slot, slot, 8));
    refused!(InvalidOperand "cannot be written", |f, x| { let slot = f.stack_slot(8) } => f.ldr(x, slot.post_index(8)));
    refused!(InvalidOperand "outside", |f, x| { let slot = f.stack_slot(8) } => f.ldr(x, slot.at(8)));
    refused!(InvalidOperand "outside", |f, x| { let slot = f.stack_slot(8) } => f.str(x, slot.at(-8)));
    refused!(InvalidOperand "list", |f, x| { let v = f.new_v() } => f.ld2(v.s4().list(2), x.at(0)));
    refused!(InvalidOperand "list", |f, x| { let v = [f.new_v(), f.new_v()]; let v = f.list(v) } => f.ld3(v.s4().list(3), x.at(0)));
    refused!(InvalidOperand "twice", |f, x| { let v = f.new_v(); let v = f.list([v, v]) } => f.ld2(v.s4().list(2), x.at(0)));
    refused!(InvalidOperand "virtual", |f, x| => f.list([V0, V1]));
    refused!(InvalidOperand "list", |f, x| => f.list(Vec::<VReg>::new()));
}

#[test]
fn nothing_overwrites_the_frame_or_outlives_it() {
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.str(x, SP.at(0)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.str(x, SP.at(x)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.stp(x, x, SP.at(-8)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.stlr(x, SP.at(0)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.str(x, FP.at(8)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.strb(x.w(), FP.at(-1)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.fill_fixed(SP.at(16), 0, 32));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.copy_fixed(SP.at(0), x.at(0), 8));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.call(CALLEE, unary(), x, SP.at(0)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, SP.at(8))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.str(x, FP.at(x)));
    // The callee-saved registers lie above the frame record, and spills below the stack slots.
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.str(x, FP.at(16)));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, FP.at(16))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, FP.at(x))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, FP.at(-8))));
    refused!(InvalidOperand "overwrite the frame", |f, x| { let _ = f.stack_slot(8) } => f.pinned(reads(x), |masm, x| masm.str(x, FP.at(-16))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.atomic_update(AtomicOp::Add, IntType::U64, x, x, FP, Ordering::SeqCst));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.compare_and_swap(IntType::U64, x, x, x, SP, Ordering::SeqCst));
    refused!(InvalidOperand "outside", |f, x| { let slot = f.stack_slot(4) } => f.compare_and_swap(IntType::U64, x, x, x, slot, Ordering::SeqCst));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, SP.at(x))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.stp(x, x, SP.at(-8))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| masm.str(x, FP.at(8))));
    refused!(InvalidOperand "overwrite the frame", |f, x| => f.pinned(reads(x), |masm, x| { masm.str(x, SP.pre_index(-16)); masm.str(x, SP.at(16)); masm.add(SP, SP, 16) }));
    refused!(InvalidOperand "overwrite the frame", |f, x| { f.configure(|masm| { masm.set_coverage(Coverage::Counts { address: 0x1_0000, capacity: 100 }); }) } => f.pinned(reads(x), |masm, x| masm.str(x, SP.at(8))));
    refused!(InvalidOperand "x29", |f, x| => f.pinned(reads(x), |masm, x| masm.mov(FP, x)));
    refused!(InvalidOperand "x29", |f, x| => f.pinned_call(reads(x), |masm, x| masm.ldr(FP, x.at(0))));
    refused!(InvalidOperand "gone", |f, x| { let slot = f.stack_slot(8) } => f.return_value(slot));

    let mut f = builder(1);
    let x = f.argument(0);
    f.ldr(x, FP.at(8));
    f.ldr(x, SP.at(0));
    f.pinned(reads(x), |masm, x| {
        masm.stp(FP, LR, SP.pre_index(-32));
        masm.str(x, SP.at(16));
        masm.str(x, SP.at(x));
        masm.ldp(FP, LR, SP.post_index(32));
        masm.str(x, SP.at(-5000));
    });
    for slot in [f.stack_slot(8), f.stack_slot(5000)] {
        f.pinned((reads(x), reads(slot.at(0))), |masm, (x, at)| {
            masm.str(x, at)
        });
    }
    f.return_value(x);
    finish(&mut f);
}

#[test]
fn a_scalable_access_fits_its_stack_slot_with_the_shortest_vectors() {
    type Access = fn(&mut FunctionBuilder, ZReg, PReg, XReg);
    let accesses: [(usize, Access); 5] = [
        (16, |f, z, _, slot| f.str(z, slot.at(0))),
        (48, |f, z, _, slot| f.ldr(z, slot.at(mul_vl(2)))),
        (8, |f, _, p, slot| f.str(p, slot.at(mul_vl(3)))),
        // A predicate may leave out all but the first element.
        (17, |f, z, p, slot| {
            f.st1b(z.b().list(1), p, slot.at(mul_vl(1)))
        }),
        (9, |f, z, p, slot| {
            f.st1b(z.s().list(1), p, slot.at(mul_vl(2)))
        }),
    ];
    for (index, (bytes, access)) in accesses.into_iter().enumerate() {
        for is_short in [false, true] {
            let mut f = FunctionBuilder::new(Target::linux().with(Feature::Sve), unary());
            let (z, p, slot) = (
                f.new_z(),
                f.new_p(),
                f.stack_slot(bytes - usize::from(is_short)),
            );
            f.undefined(z);
            f.undefined(p);
            access(&mut f, z, p, slot);
            f.return_value(0);
            let error = f.finish().err();
            assert_eq!(error.is_some(), is_short, "access {index}: {error:?}");
            assert!(error.is_none_or(|it| it.message().contains("outside the stack slot")));
        }
    }
}

#[test]
fn an_access_ends_inside_its_stack_slot() {
    type Access = fn(&mut FunctionBuilder, XReg, VReg, Mem);
    let accesses: [(usize, Access); 19] = [
        (1, |f, x, _, at| f.ldrsb(x, at)),
        (2, |f, x, _, at| f.strh(x.w(), at)),
        (4, |f, x, _, at| f.ldrsw(x, at)),
        (4, |f, x, _, at| f.str(x.w(), at)),
        (8, |f, x, _, at| f.ldr(x, at)),
        (16, |f, x, _, at| f.stp(x, x, at)),
        (16, |f, _, v, at| f.str(v.q(), at)),
        (8, |f, _, v, at| f.stp(v.s(), v.s(), at)),
        (4, |f, x, _, at| f.stlr(x.w(), at)),
        (8, |f, x, _, at| f.stlr(x, at)),
        (2, |f, _, v, at| f.stur(v.h(), at)),
        (16, |f, _, v, at| f.stur(v.q(), at)),
        (4, |f, _, v, at| f.ld1r(v.s4().list(1), at)),
        (24, |f, _, _, at| f.fill_fixed(at, 0, 24)),
        (24, |f, x, _, at| f.copy_fixed(at, x.at(0), 24)),
        (24, |f, x, _, at| f.copy_fixed(x.at(0), at, 24)),
        (8, |f, x, _, at| f.parallel_move([Move::new(at, x)])),
        (8, |f, x, _, at| f.call(CALLEE, unary(), at, x)),
        (8, |f, x, _, at| f.call(CALLEE, unary(), x, at)),
    ];
    for (index, (bytes, access)) in accesses.into_iter().enumerate() {
        for is_short in [false, true] {
            let mut f = builder(1);
            let (x, v, _neighbour) = (f.argument(0), f.new_v(), f.stack_slot(64));
            let slot = f.stack_slot(16 + bytes - usize::from(is_short));
            f.dup(v.d2(), x);
            access(&mut f, x, v, slot.at(16));
            f.return_value(x);
            let error = f.finish().err();
            assert_eq!(error.is_some(), is_short, "access {index}: {error:?}");
            assert!(error.is_none_or(|it| {
                it.message().contains("outside the stack slot") && it.location().file() == file!()
            }));
        }
    }
}

#[test]
fn a_mark_or_a_trap_site_needs_an_instruction() {
    refused!(InvalidOperand "emits nothing", |f, x| { let l = f.cold(|f| f.return_value(x)); f.trap_site(l) } => f.mov(x, x));
    refused!(InvalidOperand "emits nothing", |f, x| { let l = f.cold(|f| f.return_value(x)); f.trap_site(l) } => f.fill_fixed(x.at(0), 0, 0));
    refused!(InvalidOperand "emits nothing", |f, x| { let l = f.cold(|f| f.return_value(x)); f.trap_site(l) } => f.pinned((), |_, ()| {}));

    let mut f = builder(0);
    f.return_value(0);
    f.mark(1);
    expect(&mut f, InvalidOperand, "no instruction", "f.mark(1)");
}

#[test]
fn what_the_macro_assembler_refuses_has_the_callers_line() {
    refused!(InvalidOperand "lsl", |f, x| => f.lsl(x, x, 64));
    refused!(InvalidOperand "ubfx", |f, x| => f.ubfx(x, x, 60, 8));
    refused!(InvalidOperand "udiv_by", |f, x| => f.udiv_by(x, x, 0));
    refused!(Unpredictable "ldp", |f, x| => f.ldp(x, x, x.at(0)));
    refused!(Unpredictable "ldr", |f, x| => f.ldr(x, x.post_index(8)));
    refused!(MissingFeature "FEAT_MOPS", |f, x| { *f = FunctionBuilder::new(Target::linux(), unary());
        let x = f.argument(0); let [x, y, z] = multiples(f, x, 3)[..] else { panic!() } } => f.setp(x.advancing(), y.updated(), z));
}

#[test]
fn control_stays_in_the_function() {
    refused!(InvalidOperand "leave the function", |f, x| => f.cbz(x, CALLEE));
    refused!(InvalidOperand "leave the function", |f, x| => f.checked_abs(x, x, Absolute(4096)));
    refused!(InvalidOperand "tail_call", |f, x| => f.br(x));
    refused!(InvalidOperand "return_value", |f, x| => f.ret());
    refused!(InvalidOperand "prologue", |f, x| { let entry = f.entry() } => f.cbz(x, entry));
    refused!(InvalidOperand "entry()", |f, x| { let l = f.label(); f.bind(l) } => f.bl(l));
    refused!(InvalidOperand "entry()", |f, x| { let l = f.label(); f.bind(l) } => f.export("inside", l));
    refused!(UnbalancedScope "data", |f, x| => f.data_u32(7));
    refused!(UnboundLabel "never bound", |f, x| { let l = f.label() } => f.cbz(x, l));
    refused!(UnboundLabel "never bound", |f, x| { let l = f.label() } => f.adr(x, l));
    refused!(LabelBoundTwice "bound", |f, x| { let l = f.label(); f.bind(l) } => f.bind(l));
    refused!(ForeignLabel "label", |f, x| { let l = builder(0).label() } => f.b(l));
    refused!(UnbalancedScope "cold", |f, x| => f.begin_cold());

    let mut f = builder(0);
    f.nop();
    let error = f.finish().unwrap_err();
    assert!(
        error.message().contains("end") && error.location().file() == file!(),
        "{error}"
    );
    f.reset(unary());
    let slow = f.cold(|f| f.nop());
    f.b(slow);
    assert!(f.finish().unwrap_err().message().contains("cold"));
}

#[test]
fn calls_agree_with_their_prototypes() {
    let many = |count| Signature::new(vec![CType::I64; count], CType::I64);
    let own = |convention: Convention| convention.function([CType::I64], [CType::I64]);
    refused!(InvalidOperand "argument 1", |f, x| => f.argument(1));
    refused!(InvalidOperand "`argument`", |f, x| => f.vector_argument(0));
    refused!(InvalidOperand "1 arguments", |f, x| => f.call(CALLEE, unary(), (x, x), x));
    refused!(InvalidOperand "1 results", |f, x| => f.return_value(()));
    refused!(InvalidOperand "type", |f, x| => f.call(CALLEE, unary(), x.w(), x));
    refused!(InvalidOperand "type", |f, x| => f.call(CALLEE, unary(), 1.5, x));
    refused!(InvalidOperand "type", |f, x| => f.call(CALLEE, unary(), x, 7));
    refused!(InvalidOperand "type", |f, x| => f.call(CALLEE, Signature::new([CType::U8], CType::Void), 256, ()));
    refused!(InvalidOperand "twice", |f, x| => f.call(CALLEE, own(Convention::new().general_arguments([X1, X1])), x, x));
    refused!(InvalidOperand "preserves", |f, x| => f.call(CALLEE, own(Convention::new().preserves([X0])), x, x));
    refused!(InvalidOperand "x16", |f, x| => f.call(CALLEE, own(Convention::new().general_results([X16])), x, x));
    refused!(InvalidOperand "preserve", |f, x| => f.tail_call(CALLEE, own(Convention::new().preserves([X19])), x));
    refused!(InvalidOperand "results", |f, x| => f.tail_call(CALLEE, own(Convention::new().general_results([X1])), x));
    refused!(InvalidOperand "stack", |f, x| => f.tail_call(CALLEE, many(9), [x; 9]));
    refused!(InvalidOperand "stack slot", |f, x| { let slot = f.stack_slot(8) } => f.tail_call(CALLEE, unary(), slot));
    let pair = Convention::new().function([], [CType::I64; 2]);
    refused!(InvalidOperand "overlap", |f, x| => f.call(CALLEE, &pair, (), (x, x)));
    refused!(InvalidOperand "overlap", |f, x| => f.call(CALLEE, &pair, (), (x.at(0), x.at(4))));
    refused!(InvalidOperand "function's own", |f, x| { let entry = f.entry() } => f.call(entry, many(0), (), x));
    refused!(InvalidOperand "function's own", |f, x| { let entry = f.entry() } => f.tail_call(entry, many(0), ()));
    refused!(InvalidOperand "function's own", |f, x| { let entry = f.entry() } => f.call(entry, own(Convention::new().preserves([X9])), x, x));
    let mut f = builder(1);
    f.call(CALLEE, &pair, (), (XZR, XZR));
    let missing = f.argument(1);
    f.declare_reference(missing);
    expect(&mut f, InvalidOperand, "argument 1", "f.argument(1)");
    // A C caller may have a variable of its own right after the last argument.
    refused!(InvalidOperand "stack", |f, x| { f.reset(many(9)) } => f.tail_call(CALLEE, many(10), [0; 10]));
}

#[test]
fn pinned_code_keeps_to_its_pins() {
    refused!(InvalidOperand "x9", |f, x| => f.pinned((), |masm, ()| masm.mov(X9, 1)));
    refused!(InvalidOperand "v9", |f, x| => f.pinned((), |masm, ()| masm.fmov(D9, 1.0)));
    refused!(InvalidOperand "writes", |f, x| => f.pinned(reads(x), |masm, x| masm.neg(x, x)));
    refused!(InvalidOperand "sp", |f, x| => f.pinned((), |masm, ()| masm.claim(16)));
    refused!(InvalidOperand "label", |f, x| { let l = f.label(); f.bind(l); f.nop() } => f.pinned((), move |masm, ()| masm.b(l)));
    refused!(InvalidOperand "label", |f, x| { let l = f.cold(|f| f.return_value(1)) } => f.pinned((), move |masm, ()| masm.b(l)));
    refused!(InvalidOperand "twice", |f, x| => f.pinned((writes(x), changes(x)), |_, _| {}));
    refused!(InvalidOperand "x19", |f, x| => f.pinned(live_registers(), |masm, _| masm.mov(X19, 1)));
    refused!(InvalidOperand "Z or P", |f, x| { f.new_p() } => f.pinned(live_registers(), |_, _| {}));
    refused!(InvalidOperand "clobbers", |f, x| => f.pinned(clobbers([FP]), |_, ()| {}));
    refused!(InvalidOperand "pinned_call", |f, x| => f.pinned(live_references(), |_, _| {}));
    refused!(InvalidOperand "C function", |f, x| => f.pinned(reads(x), |masm, _| masm.call_c(&CCall::new(CALLEE))));

    let mut f = builder(1);
    let x = f.argument(0);
    f.pinned((), move |masm, ()| masm.add(x, x, 1));
    f.return_value(x);
    let error = f.finish().unwrap_err();
    assert!(error.message().contains("virtual register"), "{error}");
}

#[test]
fn moves_and_printing_check_their_operands() {
    refused!(InvalidOperand "overlap", |f, x| => f.parallel_move([Move::new(x, 1), Move::new(x.w(), 2)]));
    refused!(InvalidOperand "overlap", |f, x| => f.parallel_move([Move::new(x.at(7), 1), Move::new(x.at(0), 2)]));
    refused!(InvalidOperand "sizes differ", |f, x| => f.parallel_move([Move::new(x, x.w())]));
    refused!(InvalidOperand "mark", |f, x| { f.mark(1) } => f.parallel_move([Move::new(x, 1)]));
    refused!(UnsetRegister "set", |f, x| { let y = f.new_x() } => f.parallel_move([Move::new(y, x), Move::new(x, y)]));
    refused!(InvalidOperand "printf", |f, x| => f.printf(CALLEE, "%g", &[x.into()]));
    refused!(InvalidOperand "Z or P", |f, x| { f.new_p() } => f.printf(CALLEE, "", &[]));
}

#[test]
fn too_few_registers_are_an_error() {
    refused!(TooFewRegisters "registers", |f, x| { f.set_allocatable([X0]); let y = f.new_x(); f.mov(y, 1) } => f.add(x, x, y));
    refused!(TooFewRegisters "registers", |f, x| { f.set_allocatable([X0]); let v = f.new_d() } => f.fmov(v, x));
    refused!(TooFewRegisters "registers", |f, x| { f.set_allocatable(RegList::from([V0, V2]).with(X0));
        let v = [f.new_v(), f.new_v()]; let v = f.list(v) } => f.ld2(v.s4().list(2), x.at(0)));
    refused!(TooFewRegisters "registers", |f, x| { Pool::ARGUMENTS.apply(f);
        let all = multiples(f, x, 5) } => f.pinned(Vec::from_iter(all.into_iter().map(reads)), |_, _| {}));
}

#[test]
fn the_limits_are_errors() {
    refused!(TooLarge "512 MiB", |f, x| => f.stack_slot(usize::MAX));
    refused!(TooLarge "512 MiB", |f, x| { f.stack_slot(300 << 20) } => f.stack_slot(300 << 20));

    let mut f = builder(0);
    (0..1 << 24).for_each(|_| _ = f.new_x());
    assert_eq!(f.error(), None);
    let last = f.new_x();
    f.mov(last, 1);
    assert_eq!(f.finish().unwrap_err().kind(), TooLarge);
}

#[test]
fn a_builder_is_as_new_after_an_error_and_a_reset() {
    let write = |f: &mut FunctionBuilder| {
        let x = f.argument(0);
        let all = multiples(f, x, 40);
        f.call(CALLEE, unary(), x, x);
        crate::add_all(f, x, &all);
        f.return_value(x);
    };
    let mut f = builder(1);
    write(&mut f);
    let fresh = finish(&mut f);
    assert_eq!(f.finish().unwrap_err().kind(), UnbalancedScope);
    // An error while recording, one in the analysis, one in the allocation, and one in the emission.
    let mistakes: [fn(&mut FunctionBuilder, XReg); 4] = [
        |f, _| drop(f.begin_cold()),
        |f, x| {
            let unset = f.new_x();
            f.mov(x, unset);
        },
        |f, x| {
            let all = Vec::from_iter(multiples(f, x, 40).into_iter().map(reads));
            f.pinned(all, |_, _| {});
        },
        |f, x| f.lsl(x, x, 64),
    ];
    for mistake in mistakes {
        f.reset(unary());
        let x = f.argument(0);
        mistake(&mut f, x);
        write(&mut f);
        assert!(f.finish().is_err());
        f.reset(unary());
        write(&mut f);
        assert_eq!(finish(&mut f).bytes(), fresh.bytes());
    }
}

#[test]
fn the_macro_assembler_refuses_a_virtual_register_and_quotes_the_call() {
    let v = builder(1).argument(0);
    type Call = fn(&mut MacroAssembler, XReg);
    let calls: [(&str, Call); 12] = [
        ("#77`", |masm, v| masm.add(X0, v, 77)),
        ("#77`", |masm, v| masm.sub(W0, v.w(), 77)),
        ("#77`", |masm, v| masm.cmp(v, 77)),
        ("#1234567`", |masm, v| masm.and(v, X0, 1_234_567)),
        ("#1234567`", |masm, v| masm.mov(v, 1_234_567)),
        ("#1234567]`", |masm, v| masm.ldr(X0, v.at(1_234_567))),
        ("#1234567]`", |masm, v| masm.str(v, X0.at(1_234_567))),
        // With physical registers, these would not read `v`.
        ("`mul`", |masm, v| masm.mul(X0, v, 0)),
        ("`urem_by`", |masm, v| masm.urem_by(X0, v, 1)),
        ("`mov %", |masm, v| masm.mov(v, v)),
        ("`mov xzr", |masm, v| masm.mov(XZR, v)),
        ("`add xzr", |masm, v| masm.add(XZR, v, 0)),
    ];
    for (quoted, call) in calls {
        let mut masm = MacroAssembler::new(Target::linux());
        call(&mut masm, v);
        let error = masm.finish().expect_err(quoted);
        let message = error.message();
        assert!(
            message.contains(quoted) && message.contains("virtual register"),
            "{message}"
        );
    }
}
