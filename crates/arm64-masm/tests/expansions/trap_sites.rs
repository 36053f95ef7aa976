//! Where the trap sites of macros end up, and the frame state at their labels.

use arm64_masm::prelude::*;
use arm64_masm::{Coverage, Error};

use crate::{assemble, assert_refused, nops, word_at};

/// Emits `body` after a trap site whose label is at a last `brk`.
fn guarded(masm: &mut MacroAssembler, body: impl FnOnce(&mut MacroAssembler)) {
    let resume = masm.label();
    masm.trap_site(resume);
    body(masm);
    masm.bind(resume);
    masm.brk(0);
}

/// The words that are trap sites.
fn sites(code: &Code) -> Vec<u32> {
    let sites = code.trap_sites().iter();
    sites.map(|site| word_at(code, site.offset())).collect()
}

/// The loads and stores among the instructions, other than loads of literals.
fn accesses(code: &Code) -> Vec<u32> {
    let is_code = |at: &usize| !code.data_ranges().any(|data| data.contains(at));
    let offsets = (0..code.bytes().len()).step_by(4).filter(is_code);
    (offsets.map(|at| word_at(code, at)))
        .filter(|word| word & 0x0a00_0000 == 0x0800_0000 && word & 0x3b00_0000 != 0x1800_0000)
        .collect()
}

#[test]
fn every_access_of_a_macro_is_a_site_and_nothing_else_is() {
    type Emit = fn(&mut MacroAssembler);
    let macros: &[Emit] = &[
        |masm| masm.ldr(X0, X1.at(0x12_3456_7891_i64)),
        |masm| masm.ldr(D0, SymbolRef::new("far")),
        |masm| masm.stlr(X0, X1.at(8)),
        |masm| masm.push([X0, X1, X2, X3, X4, X5]),
        |masm| masm.claim(3 << 12),
        |masm| {
            let scope = masm.begin_macro("own", [X0]);
            masm.add(X0, X0, 1);
            masm.ldr(X1, X0.at(0));
            masm.str(X1, X0.at(1 << 20));
            masm.end_macro(scope);
        },
    ];
    for (index, &emit) in macros.iter().enumerate() {
        let plain = assemble(|masm| guarded(masm, emit)).unwrap();
        assert_eq!(sites(&plain), accesses(&plain), "macro {index}");
        assert!(plain.marks().is_empty());

        let counted = assemble(|masm| {
            masm.set_coverage(Coverage::Counts {
                address: 0x1000,
                capacity: 100,
            });
            guarded(masm, emit);
        });
        assert_eq!(sites(&counted.unwrap()), accesses(&plain), "macro {index}");
    }
}

#[test]
fn an_abort_traps_at_its_udf() {
    let code = assemble(|masm| guarded(masm, |masm| masm.check_zero(X0, "not zero"))).unwrap();
    assert_eq!(sites(&code), [0xdeb0]);
}

#[test]
fn a_macro_that_is_no_access_is_refused() {
    assert_refused("must follow", |masm| {
        guarded(masm, |masm| masm.add(X0, X1, 0x12_3456))
    });
    assert_refused("must follow", |masm| {
        let frame = masm.enter_frame(FrameLayout::new().uses([X19]));
        guarded(masm, |masm| masm.leave_frame(frame));
    });
    // It stores the ninth argument.
    let call = (0..9).fold(CCall::new(X9), |call, _| call.arg(X0));
    assert_refused("must follow", |masm| {
        guarded(masm, |masm| masm.call_c(&call))
    });
}

#[test]
fn no_island_comes_between_a_site_and_its_instruction() {
    let code = assemble(|masm| {
        let resume = masm.label();
        masm.tbz(X0, 0, resume);
        nops(masm, 20 << 10);
        for _ in 0..4 << 10 {
            masm.trap_site(resume);
            masm.ldr(X0, X1.at(0));
        }
        masm.bind(resume);
        masm.ret();
    })
    .unwrap();
    assert_eq!(sites(&code), [0xf940_0020; 4 << 10]);
    let [first, .., last] = code.trap_sites() else {
        panic!("there are no sites");
    };
    assert!(last.offset() - first.offset() > 16 << 10, "no island came");
    assert_eq!(word_at(&code, first.resume()), 0xd65f_03c0);
}

#[test]
fn a_site_is_a_branch_to_its_label() {
    let mut masm = MacroAssembler::new(Target::linux());
    let (outside, inside) = (masm.label(), masm.label());
    masm.trap_site(outside);
    masm.ldr(X0, X0.at(0));
    let frame = masm.enter_frame(FrameLayout::new());
    masm.trap_site(inside);
    masm.ldr(X0, X0.at(0));
    masm.return_from(&frame);
    masm.bind(outside);
    assert!(!masm.has_frame());
    masm.ret();
    masm.bind(inside);
    assert!(masm.has_frame());
    masm.return_from(&frame);
    masm.end_frame(frame);
    masm.finish().unwrap();
}

#[test]
fn a_register_that_is_lost_on_the_way_to_the_label_is_noticed() {
    let emit = |has_site: bool| -> Result<Code, Error> {
        assemble(|masm| {
            let resume = masm.label();
            masm.printf_clobbering(Absolute(0x1000), "x30 is lost", &[]);
            if has_site {
                masm.trap_site(resume);
            }
            masm.udf(0);
            masm.bind(resume);
            masm.ret();
        })
    };
    emit(false).unwrap();
    assert!(emit(true).unwrap_err().message().contains("return address"));
}

#[test]
fn the_stack_pointer_is_unknown_at_the_label_if_the_macro_moves_it_between_accesses() {
    // At the site's depth, the load at the label would run from the locals into the saved x29.
    let emit = |access: fn(&mut MacroAssembler)| {
        assemble(|masm| {
            let (frame, resume) = (
                masm.enter_frame(FrameLayout::new().locals(16)),
                masm.label(),
            );
            masm.trap_site(resume);
            access(masm);
            masm.return_from(&frame);
            masm.bind(resume);
            masm.ldp(X0, X1, SP.at(8));
            masm.leave_frame(frame);
            masm.ret();
        })
    };
    let known = emit(|masm| masm.push([X0, X1])).unwrap_err();
    assert!(known.message().contains("x29"), "{known}");
    emit(|masm| masm.push([X0, X1, X2, X3])).unwrap();
}
