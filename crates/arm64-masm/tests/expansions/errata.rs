//! The workarounds for the Cortex-A53.

use arm64_masm::Erratum::{A53MultiplyAccumulate, A53PageAddress};
use arm64_masm::prelude::*;
use arm64_masm::{Coverage, ErrorKind};

use crate::{assemble, nops, refusal, word_at, words};

const NOP: u32 = 0xd503_201f;
const MADD: u32 = 0x9b02_0c20;

type Emit = fn(&mut MacroAssembler);

#[test]
fn a_nop_parts_each_access_from_each_wide_multiply_accumulate() {
    let firsts: [(Emit, bool); 9] = [
        (|masm| masm.ldr(X5, X6.at(0)), true),
        (|masm| masm.strb(W5, X6.at(0x12345)), true),
        (|masm| masm.raw().stp(Q0, Q1, SP.pre_index(-32)), true),
        (|masm| masm.ld1(V0.b16().list(2), X6.at(0)), true),
        (|masm| masm.ldar(X5, X6.at(0)), true),
        (|masm| masm.load_literal(X5, 1), true),
        (|masm| masm.inst(0xf980_00c0), true), // prfm pldl1keep, [x6]
        (|masm| masm.add(X5, X6, 1), false),
        (|masm| masm.data_u32(0xf940_00c5), false),
    ];
    let seconds: [(Emit, bool); 11] = [
        (|masm| masm.madd(X0, X1, X2, X3), true),
        (|masm| masm.raw().msub(X0, X1, X2, X3), true),
        (|masm| masm.smaddl(X0, W1, W2, X3), true),
        (|masm| masm.smsubl(X0, W1, W2, X3), true),
        (|masm| masm.umaddl(X0, W1, W2, X3), true),
        (|masm| masm.umsubl(X0, W1, W2, X3), true),
        (|masm| masm.inst(MADD), true),
        (|masm| masm.madd(W0, W1, W2, W3), false),
        (|masm| masm.mul(X0, X1, X2), false),
        (|masm| masm.umull(X0, W1, W2), false),
        (|masm| masm.smulh(X0, X1, X2), false),
    ];
    for (first, is_access) in firsts {
        for (second, is_accumulating) in seconds {
            let actual = words(|masm| {
                masm.set_workaround(A53MultiplyAccumulate, true);
                first(masm);
                second(masm);
            });
            let expected = words(|masm| {
                first(masm);
                nops(masm, if is_access && is_accumulating { 4 } else { 0 });
                second(masm);
            });
            assert_eq!(actual, expected);
        }
    }
}

#[test]
fn the_workaround_lasts_until_it_is_switched_off() {
    let mut masm = MacroAssembler::new(Target::linux());
    let size = |masm: &mut MacroAssembler| {
        for _ in 0..100 {
            masm.ldr(X5, X6.at(0));
            masm.madd(X0, X1, X2, X3);
        }
        masm.finish().unwrap().bytes().len()
    };
    masm.set_workaround(A53MultiplyAccumulate, true);
    assert_eq!([size(&mut masm), size(&mut masm)], [1200; 2]);
    masm.reset();
    assert_eq!(size(&mut masm), 1200);
    masm.set_workaround(A53MultiplyAccumulate, false);
    assert_eq!(size(&mut masm), 800);
}

#[test]
fn a_block_is_padded_before_but_never_inside() {
    let before = words(|masm| {
        masm.set_workaround(A53MultiplyAccumulate, true);
        masm.ldr(X5, X6.at(0));
        masm.with_exact_block(4, |masm| masm.madd(X0, X1, X2, X3));
    });
    assert_eq!(before, [0xf940_00c5, NOP, MADD]);
    let inside = assemble(|masm| {
        masm.set_workaround(A53MultiplyAccumulate, true);
        masm.with_block(64, |masm| {
            masm.ldr(X5, X6.at(0));
            masm.madd(X0, X1, X2, X3);
        });
    });
    assert!(inside.unwrap_err().message().contains("835769"));
    let large = refusal(|masm| {
        masm.set_workaround(A53PageAddress, true);
        let start = masm.label();
        masm.bind(start);
        masm.with_block(8192, |masm| {
            nops(masm, 0xffc);
            masm.adrp(X0, start);
        });
    });
    assert_eq!(large, ErrorKind::BlockSize);
}

#[test]
fn no_adrp_ends_a_page_and_its_label_and_mark_move_with_it() {
    for start in (0x1fe8..=0x2004).step_by(4) {
        for is_in_block in [false, true] {
            let mut masm = MacroAssembler::new(Target::linux());
            masm.set_workaround(A53PageAddress, true);
            let (first, here) = (masm.label(), masm.label());
            masm.bind(first);
            nops(&mut masm, start);
            masm.bind(here);
            masm.mark(1);
            let block = is_in_block.then(|| masm.begin_exact_block(12));
            masm.adrp(X0, first);
            masm.ldr(X1, X1.at(0));
            masm.ldr(X0, X0.at(8));
            if let Some(block) = block {
                masm.end_block(block);
            }
            let code = masm.finish().unwrap();
            let moved = if is_in_block {
                0x1ff0..0x2000
            } else {
                0x1ff8..0x2000
            };
            let at = if moved.contains(&start) {
                0x2000
            } else {
                start
            };
            assert_eq!(
                (code.offset_of(here), code.marks()[0].offset()),
                (Some(at), at)
            );
            // adrp x0, #-4096 or #-8192
            assert_eq!(
                word_at(&code, at),
                if at < 0x2000 {
                    0xf0ff_ffe0
                } else {
                    0xd0ff_ffe0
                }
            );
            assert_eq!(code.alignment(), 4096);
        }
    }
}

#[test]
fn padding_keeps_pending_branches_in_reach() {
    for lead in (0..48).step_by(4) {
        let code = assemble(|masm| {
            masm.set_workaround(A53PageAddress, true);
            masm.set_workaround(A53MultiplyAccumulate, true);
            let end = masm.label();
            nops(masm, 1000 + lead);
            masm.tbz(X0, 0, end);
            for _ in 0..2500 {
                masm.adrp(X0, end);
                masm.ldr(X5, X6.at(0));
                masm.madd(X0, X1, X2, X3);
            }
            masm.bind(end);
        });
        let code = code.unwrap();
        for at in (4..code.bytes().len()).step_by(4) {
            let pair = [word_at(&code, at - 4), word_at(&code, at)];
            assert_ne!(pair, [0xf940_00c5, MADD]);
            assert!(pair[1] & 0x9f00_001f != 0x9000_0000 || at % 4096 < 0xff8);
        }
    }
}

#[test]
fn choosing_an_option_returns_the_previous_choice() {
    let mut masm = MacroAssembler::new(Target::linux());
    assert!(!masm.set_workaround(A53PageAddress, true));
    assert!(!masm.set_workaround(A53MultiplyAccumulate, false));
    assert_eq!(masm.set_coverage(Coverage::Lines), Coverage::Off);
    assert!(masm.set_workaround(A53PageAddress, false));
    assert_eq!(masm.set_coverage(Coverage::Off), Coverage::Lines);
}
