//! What cannot be compared with the processor: traps, refusals and the cache's geometry.

use std::cell::{Cell, RefCell};

use arm64_masm::asm::{FeatureSet, Platform};
use arm64_masm::prelude::*;
use arm64_sim::{Check, FaultKind, Options, Protection, Simulator};
use arm64_tests::property::{check, effort};
use proptest::array::uniform;
use proptest::prelude::*;

use crate::{run, simulator, stop};

type Body = fn(&mut Assembler);

#[test]
fn what_cannot_run_stops_with_its_reason() {
    const LDR_X0_X0_POST_INDEX: u32 = 0xf840_8400;
    let cases: [(Body, FaultKind); 10] = [
        (|asm| asm.inst(0xffff_ffff), FaultKind::Undefined),
        (|asm| asm.udf(1), FaultKind::Undefined),
        (|asm| asm.eret(), FaultKind::Undefined),
        (|asm| asm.dc(Dc::Ivac, X0), FaultKind::Undefined),
        (|asm| asm.tlbi(Tlbi::Vmalle1), FaultKind::Undefined),
        (
            |asm| asm.inst(LDR_X0_X0_POST_INDEX),
            FaultKind::Unpredictable,
        ),
        (|asm| asm.brk(0x3e8), FaultKind::Trap(0x3e8)),
        (|asm| asm.hlt(0xf000), FaultKind::Trap(0xf000)),
        (|asm| asm.svc(0), FaultKind::NotSimulated),
        (|asm| asm.irg(X0, X0), FaultKind::NotSimulated),
    ];
    let everything = Options::new(Target::new(Platform::Linux, FeatureSet::ALL));
    for (body, kind) in cases {
        let mut sim = Simulator::new(everything.without(Check::LandingPads));
        assert_eq!(stop(run(&mut sim, 0, body)).0, kind);
    }
}

#[test]
fn any_word_in_any_state_runs_or_stops_at_its_own_address() {
    const CODE: u64 = 0x1000;
    const WORDS: u32 = 4000;
    let everything = Options::new(Target::new(Platform::Linux, FeatureSet::ALL));
    let mut sim = Simulator::new(everything.without(Check::LandingPads));
    sim.map(CODE, 4, Protection::ReadExecute).unwrap();
    let data = sim.allocate(&[0; 100], Protection::ReadWrite).unwrap();
    let (sim, all) = (RefCell::new(sim), RegList::from_masks(!0, !0));
    let completed = Cell::new(0);

    // Each register, or half of one, holds one of seven values: edges, addresses, or any.
    let general = uniform::<_, 32>(0..7_usize);
    let vectors = uniform::<_, 32>([0..7_usize, 0..7]);
    let cases = (any::<(u32, u64, u32)>(), general, vectors);
    check(WORDS, cases, |((word, other, fpcr), general, vectors)| {
        let mut sim = sim.borrow_mut();
        sim.write(CODE, &word.to_le_bytes()).unwrap();
        sim.flush(CODE..CODE + 4);
        sim.start(CODE, ()).unwrap();
        let values = [0, 1 << 63, !0, !15, data, data + 96, other];
        let registers = sim.registers_mut();
        for (register, index) in all.general().chain([SP]).zip(general) {
            registers.set(register, values[index]);
        }
        for (register, indices) in all.vector().zip(vectors) {
            let [high, low] = indices.map(|index| u128::from(values[index]));
            registers.set_vector(register, high << 64 | low);
        }
        registers.set_fpcr(fpcr);
        match sim.step() {
            Ok(_) => completed.set(completed.get() + 1),
            Err(fault) => assert_eq!(fault.pc(), CODE, "{fault}"),
        }
    });
    assert!(completed.get() > WORDS / 8 * effort());
}

#[test]
fn a_feature_that_the_processor_lacks_is_undefined() {
    let body = |asm: &mut Assembler| asm.abs(X0, X0);
    let fault = run(&mut Simulator::new(Target::linux()), 0, body).unwrap_err();
    let message = fault.to_string();
    assert!(
        message.starts_with("undefined instruction: it needs FEAT_CSSC,"),
        "{message}"
    );
    assert!(message.ends_with(": abs x0, x0"), "{message}");
    let mut sim = Simulator::new(Target::linux().with(Feature::Cssc));
    assert_eq!(run(&mut sim, -4_i64 as u64, body).unwrap(), 4);
}

#[test]
fn ordered_and_atomic_accesses_must_be_aligned_or_with_lse2_within_16_bytes() {
    let accesses: [(Body, usize); 5] = [
        (|asm| asm.ldar(X1, X0.at(0)), 8),
        (|asm| asm.stlrh(W1, X0.at(0)), 2),
        (|asm| asm.ldxp(X1, X2, X0.at(0)), 16),
        (|asm| asm.stxr(W1, W2, X0.at(0)), 4),
        (|asm| asm.casp(X2, X3, X4, X5, X0.at(0)), 16),
    ];
    for feature in [Feature::Lse, Feature::Lse2] {
        let mut sim = Simulator::new(Target::linux().with(Feature::Lse).with(feature));
        let memory = sim.allocate(&[0; 32], Protection::ReadWrite).unwrap();
        for (access, alignment) in accesses {
            for offset in 0..=16 {
                let address = memory + offset as u64;
                let is_inside = feature == Feature::Lse2 && offset + alignment <= 16;
                let expected = (offset % alignment != 0 && !is_inside)
                    .then_some(FaultKind::Misaligned { address, alignment });
                let fault = run(&mut sim, address, access).err();
                assert_eq!(fault.map(|it| it.kind()), expected);
            }
        }
    }
}

#[test]
fn dc_zva_clears_the_block_that_dczid_describes() {
    let mut sim = simulator();
    let memory = sim.allocate(&[1; 192], Protection::ReadWrite).unwrap();
    let log_words = run(&mut sim, memory + 100, |asm| {
        asm.dc(Dc::Zva, X0);
        asm.mrs(X0, SysReg::DCZID_EL0);
    });
    assert_eq!(4 << log_words.unwrap(), 64);
    let mut after = [[0; 64]; 3];
    sim.read(memory, after.as_flattened_mut()).unwrap();
    assert_eq!(after, [[1; 64], [0; 64], [1; 64]]);
}

#[test]
fn the_thread_pointer_is_kept_between_calls() {
    let mut sim = simulator();
    run(&mut sim, 77, |asm| asm.msr(SysReg::TPIDR_EL0, X0)).unwrap();
    assert_eq!(
        run(&mut sim, 0, |asm| asm.mrs(X0, SysReg::TPIDR_EL0)).unwrap(),
        77
    );
}
