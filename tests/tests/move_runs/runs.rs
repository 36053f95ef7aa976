//! Particular runs: the ways back, instrumentation, and any words at all.

use arm64_masm::Coverage;
use arm64_masm::prelude::*;
use arm64_move::disasm::internal::candidates;
use arm64_move::{FarJump, Run};
use arm64_sim::{FaultKind, Protection};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{FAR, NEAR, ORIGIN, TARGET, simulator_with, words, words_of};

#[test]
fn only_a_far_br_needs_a_landing_pad() {
    let function = words("add x0, x0, #1; lsl x0, x0, #1; ret");
    let call = |jump, address| {
        let run = Run::start_of(&function, ORIGIN, 1).scratch([X9]);
        let code = run.far_jump(jump).assemble(TARGET).unwrap();
        let mut sim = simulator_with(&function, ORIGIN);
        sim.install_at(&code, address, Protection::ReadExecute)
            .ok()?;
        Some(
            sim.call::<u64>(address, (20_u64,))
                .map_err(|fault| fault.kind()),
        )
    };
    for jump in [FarJump::Ret, FarJump::Br, FarJump::Never] {
        assert_eq!(call(jump, NEAR), Some(Ok(42)));
    }
    assert_eq!(call(FarJump::Ret, FAR), Some(Ok(42)));
    assert_eq!(call(FarJump::Never, FAR), None);
    let Some(Err(FaultKind::NoLandingPad { target, .. })) = call(FarJump::Br, FAR) else {
        panic!("the `br` found a landing pad");
    };
    assert_eq!(target, ORIGIN + 4);
}

#[test]
fn a_call_that_reads_the_pc_gives_the_original_address() {
    let function = words("mov x9, x30; bl #4; mov x0, x30; ret x9");
    let run = Run::start_of(&function, ORIGIN, 2).scratch([X16]);
    let mut sim = simulator_with(&function, ORIGIN);
    let moved = sim.install(&run.assemble(TARGET).unwrap()).unwrap();
    assert_eq!(sim.call::<u64>(moved, ()).unwrap(), ORIGIN + 8);
}

#[test]
fn instrumentation_never_comes_inside_a_sequence() {
    let words = words(
        "ldxr x0, [x1]; add x0, x0, #1; stxr w2, x0, [x1]; cbnz w2, #-12; \
         movprfx z0, z1; abs z0.s, p0/m, z2.s; \
         setp [x0]!, x1!, x2; setm [x0]!, x1!, x2; sete [x0]!, x1!, x2; ret; nop",
    );
    let (mut masm, mut seen) = (MacroAssembler::new(TARGET), Vec::new());
    let run = Run::new(&words, ORIGIN);
    run.emit_with(&mut masm, |_, address, instruction| {
        let index = (address - ORIGIN) as usize / 4;
        assert_eq!(instruction.word(), words[index]);
        seen.push(index);
    })
    .unwrap();
    assert_eq!(seen, [0, 3, 4, 6, 9]);
    assert!(words_of(masm.finish().unwrap().bytes()).ends_with(&words[4..10]));
}

#[test]
fn a_macro_assembler_may_put_counters_and_islands_into_the_run() {
    let function = words(
        "mov x16, #5; subs x0, x0, #1; add x16, x16, #2; b.ne #-8; tbz w16, #0, #8; \
         add x0, x0, x16; ret",
    );
    let mut sim = simulator_with(&function, ORIGIN);
    let counters = sim.allocate(&[0; 4096], Protection::ReadWrite).unwrap();
    let mut masm = MacroAssembler::new(TARGET);
    masm.bti(Bti::C);
    masm.set_coverage(Coverage::Counts {
        address: counters,
        capacity: 512,
    });
    let run = Run::start_of(&function, ORIGIN, 5).scratch([X16, X17]);
    run.emit_with(&mut masm, |masm, address, _| {
        // A literal, and enough code for its pool or a veneer to fall due.
        masm.mov(X9, 0x1234_5678_9abc_def1 + address as i64);
        (0..9000).for_each(|_| masm.nop());
    })
    .unwrap();
    let code = masm.finish().unwrap();
    sim.set_fuel(None);
    for address in [NEAR, FAR] {
        sim.install_at(&code, address, Protection::ReadExecute)
            .unwrap();
        assert_eq!(sim.call::<u64>(address, (2_u64,)).unwrap(), 9);
    }
}

#[test]
fn the_code_needs_the_features_that_the_run_uses_and_the_target_has() {
    let words = words("cas x0, x1, [x2]; ret");
    let needs = |target| {
        Run::new(&words, ORIGIN)
            .assemble(target)
            .unwrap()
            .features()
    };
    assert!(needs(TARGET.with(Feature::Lse)).contains(Feature::Lse));
    assert!(!needs(TARGET).contains(Feature::Lse));
}

#[test]
fn any_words_are_moved_or_refused_without_a_panic() {
    let all = Vec::from_iter(candidates().map(|one| (one.mask, one.bits)));
    let relative = candidates().filter(|one| one.form.reference.is_some());
    let relative = Vec::from_iter(relative.map(|one| (one.mask, one.bits)));
    let free = prop_oneof![any::<u32>(), 0..256_u32];
    let word = (prop_oneof![select(all), select(relative)], free);
    let word = word.prop_map(|((mask, bits), free)| bits | free & !mask);
    let address = prop_oneof![0..16_u64, any::<u64>(), u64::MAX - 64..];
    let target = select(vec![TARGET, Target::apple(), Target::windows()]);
    let cases = (vec(word, 0..6), address, any::<u32>(), target);
    check(2000, cases, |(words, address, scratch, target)| {
        let run = Run::new(&words, address & !3).scratch(RegList::from_masks(scratch, 0));
        let mut masm = MacroAssembler::new(target);
        assert_eq!(run.assemble(target).err(), run.emit(&mut masm).err());
        masm.finish().unwrap();
    });
}
