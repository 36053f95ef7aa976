//! The decoder of words, against what the assembler encodes.

use alloc::vec::Vec;

use arm64_asm::effects::{Flow, Register};
use arm64_asm::internal::{Outline, effects_of_word, forms};
use arm64_asm::prelude::*;
use arm64_asm::{FeatureSet, Platform};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::word::{self, Action, Effect, decode, may_matter};

type Emit = fn(&mut Assembler);

fn effect(emit: Emit) -> Effect {
    let mut asm = Assembler::new(Target::new(Platform::Linux, FeatureSet::ALL));
    emit(&mut asm);
    let code = asm.finish().unwrap();
    decode(u32::from_le_bytes(code.bytes().try_into().unwrap()))
}

fn mask(registers: &[XReg]) -> u32 {
    registers
        .iter()
        .map(|register| 1 << register.number())
        .sum()
}

#[test]
fn registers_are_written_and_read() {
    let cases: [(Emit, &[XReg], &[XReg]); 26] = [
        (|a| a.adds(XZR, SP, 1), &[], &[SP]),
        (|a| a.and(SP, X28, -16), &[SP], &[X28]),
        (|a| a.ands(XZR, X1, 1), &[], &[X1]),
        (|a| a.movz(X29, 1), &[X29], &[]),
        (|a| a.extr(X1, X2, X3, 4), &[X1], &[X2, X3]),
        (|a| a.sub(SP, SP, X16), &[SP], &[SP, X16]),
        (|a| a.add(XZR, XZR, X3), &[], &[X3]),
        (|a| a.madd(X1, X2, X3, X4), &[X1], &[X2, X3, X4]),
        (|a| a.clz(X1, X2), &[X1], &[X2]),
        (
            |a| a.ccmp(X1, 16, Nzcv::from_bits(15).unwrap(), Cond::Eq),
            &[],
            &[X1],
        ),
        (|a| a.mrs(X29, SysReg::NZCV), &[X29], &[]),
        (|a| a.fmov(X29, D1), &[X29], &[]),
        (|a| a.fmov(D29, X1), &[], &[X1]),
        (|a| a.fmov(D29.lane(1), X1), &[], &[X1]),
        (|a| a.scvtf(D29, W1), &[], &[X1]),
        (|a| a.fcvtzs(W1, D29), &[X1], &[]),
        (|a| a.fadd(D29, D16, D17), &[], &[]),
        (|a| a.dup(V29.s4(), W1), &[], &[X1]),
        (|a| a.umov(W29, V1.s().lane(1)), &[X29], &[]),
        (|a| a.ldp(FP, LR, SP.post_index(16)), &[FP, LR], &[SP]),
        (|a| a.ldr(D29, X1.at(X2)), &[], &[X1, X2]),
        (|a| a.str(X3, X1.at(8)), &[], &[X1, X3]),
        (|a| a.ldadd(X1, X29, X2.at(0)), &[X29], &[X1, X2]),
        (|a| a.stxr(W29, X1, X2.at(0)), &[X29], &[X1, X2]),
        (|a| a.ldapur(X1, FP.at(-8)), &[X1], &[FP]),
        (|a| a.blr(X16), &[LR], &[X16]),
    ];
    for (index, (emit, writes, reads)) in cases.into_iter().enumerate() {
        let effect = effect(emit);
        let expected = (mask(writes), mask(reads));
        assert_eq!((effect.writes, effect.reads), expected, "case {index}");
    }
}

#[test]
fn accesses_have_their_offset_size_and_step() {
    let cases: [(Emit, [i64; 3], bool); 10] = [
        (|a| a.strb(W0, SP.at(4095)), [4095, 1, 0], true),
        (|a| a.ldrsh(X0, SP.pre_index(-2)), [-2, 2, -2], false),
        (|a| a.ldr(Q0, SP.at(32)), [32, 16, 0], false),
        (|a| a.stur(Q0, SP.at(-8)), [-8, 16, 0], true),
        (|a| a.stlur(W0, SP.at(-3)), [-3, 4, 0], true),
        (|a| a.ldpsw(X0, X1, SP.at(-4)), [-4, 8, 0], false),
        (|a| a.stp(Q0, Q1, SP.post_index(64)), [0, 32, 64], true),
        (
            |a| a.ld3(V0.s4().list(3), SP.post_index(48)),
            [0, 48, 48],
            false,
        ),
        (|a| a.st1(V0.b8().list(2), SP.at(0)), [0, 16, 0], true),
        (|a| a.ld4r(V0.h4().list(4), SP.at(0)), [0, 8, 0], false),
    ];
    for (index, (emit, [offset, bytes, step], may_store)) in cases.into_iter().enumerate() {
        let expected = word::Access {
            base: word::SP,
            extent: Some((offset, bytes)),
            may_store,
            step,
        };
        assert_eq!(
            effect(emit).action,
            Action::Access(expected),
            "case {index}"
        );
    }
}

#[test]
fn control_flow_is_told_apart() {
    let cases: [(Emit, Action); 10] = [
        (|a| a.b(Relative(-8)), Action::Jump(-8)),
        (|a| a.bl(Relative(8)), Action::Call(Some(8))),
        (|a| a.tbz(X0, 40, Relative(-4)), Action::Branch(-4)),
        (|a| a.b_cond(Cond::Lt, Relative(12)), Action::Branch(12)),
        (|a| a.blraaz(X1), Action::Call(None)),
        (|a| a.ret(), Action::Return),
        (|a| a.retab(), Action::Return),
        (|a| a.ret_with(X16), Action::IndirectJump),
        (|a| a.udf(7), Action::Trap),
        (|a| a.brk(7), Action::Breakpoint),
    ];
    for (emit, action) in cases {
        assert_eq!(effect(emit).action, action);
    }
}

/// The mask and the fixed bits of an encoding.
fn patterns() -> impl Strategy<Value = (u32, u32)> {
    let encodings = forms::all().flat_map(|form| form.encodings);
    prop::sample::select(Vec::from_iter(encodings.map(|one| (one.mask, one.bits))))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(64),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_quick_tests_miss_no_write_to_a_pointer_and_no_use_of_the_flags(
        (mask, fixed) in patterns(),
        bits: u32,
        fields in prop::array::uniform4(prop_oneof![0..32_u32, 28..32_u32]),
        pointer in prop::sample::select(&[28, word::SP]),
    ) {
        let shifts = [0, 5, 10, 16];
        let word = (shifts.into_iter().zip(fields))
            .fold(bits, |word, (at, field)| word & !(31 << at) | field << at);
        let word = fixed | word & !mask;
        let Effect { action, writes, .. } = decode(word);
        let pointers = 1 << word::FP | 1 << word::SP | 1 << pointer;
        let matters = match action {
            Action::Other | Action::Add { .. } | Action::AlignSp(_) => writes & pointers != 0,
            Action::Access(access) => (writes | 1 << access.base) & pointers != 0,
            _ => true,
        };
        prop_assert!(!matters || may_matter(word, pointer), "{word:#010x}");

        let effects = effects_of_word(word);
        let uses_flags = (effects.reads() | effects.writes()).contains(Register::Flags);
        let matters = uses_flags || effects.flow() != Flow::Next;
        prop_assert!(!(matters && Outline::ignores_flags(word)), "{word:#010x}");
    }
}

#[test]
fn the_quick_test_of_a_local_agrees_with_the_table() {
    let mut passed = 0;
    // Every value of the bits that say what the instruction is, with the lowest four of the offset.
    for kind in 0..1_u32 << 17 {
        let word = kind >> 6 << 21 | (kind & 63) << 10 | u32::from(word::FP) << 5;
        for (rt, pointer) in [(0, 31), (28, 28), (28, 31), (29, 31), (30, 31), (31, 28)] {
            if word::is_usual_local_access(word | rt, pointer) {
                assert!(
                    word::is_aligned_access(word | rt, pointer),
                    "{:#x}",
                    word | rt
                );
                passed += 1;
            }
        }
    }
    // Three of the registers, in loads and stores of both banks, at 16, 8, 4 and 2 offsets.
    assert_eq!(passed, 3 * 4 * 30);
}
