//! SME, beyond what the differential test compares: its modes, and their checks.

use arm64_masm::asm::{FeatureSet, Platform};
use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, FaultKind, Options, Protection, Simulator, VectorLength};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{in_frame, run, stop};

type Emit = fn(&mut Assembler);

/// As on Apple's processors: SVE's instructions exist only in streaming mode.
const WITHOUT_SVE: FeatureSet = Simulator::FEATURES.union(Simulator::SME_FEATURES);
const WITH_SVE: FeatureSet = WITHOUT_SVE.union(Simulator::SVE_FEATURES);

/// `smstart` zeroes d8 to d15, which these tests do not save.
fn options(features: FeatureSet) -> Options {
    let options = Options::new(Target::new(Platform::Linux, features));
    options
        .without(Check::LandingPads)
        .without(Check::CalleeSaved)
}

fn streaming(options: Options, body: impl FnOnce(&mut Assembler)) -> Result<u64, Fault> {
    run(&mut Simulator::new(options), 0, |asm| {
        asm.smstart();
        body(asm);
        asm.smstop();
    })
}

#[test]
fn streaming_mode_forbids_most_of_neon_and_some_of_sve() {
    let forbidden: [Emit; 6] = [
        |asm| asm.add(V0.s4(), V1.s4(), V2.s4()),
        |asm| asm.fmla(V0.s4(), V1.s4(), V2.s4()),
        |asm| asm.umov(W0, V1.s().lane(1)),
        |asm| asm.fjcvtzs(W0, D0),
        |asm| asm.setffr(),
        |asm| asm.ld1d(Z0.d(), P0.zeroing(), Z1.d().at(0)),
    ];
    for emit in forbidden {
        let (kind, _) = stop(streaming(options(WITH_SVE), emit));
        assert_eq!(kind, FaultKind::ForbiddenInStreamingMode);
        streaming(options(WITH_SVE.with(Feature::SmeFa64)), emit).unwrap();
    }
    let allowed: [Emit; 4] = [
        |asm| asm.fadd(D0, D1, D2),
        |asm| asm.umov(W0, V1.s().lane(0)),
        |asm| asm.frecpe(S0, S1),
        |asm| asm.add(Z0.s(), Z1.s(), Z2.s()),
    ];
    for emit in allowed {
        streaming(options(WITH_SVE), emit).unwrap();
    }
}

#[test]
fn code_that_has_run_in_one_mode_is_refused_in_the_other() {
    let mut sim = Simulator::new(options(WITH_SVE));
    let fault = run(&mut sim, 0, |asm| {
        let again = asm.label();
        asm.bind(again);
        asm.add(X0, X0, 1);
        asm.lsr(X1, X0, 4);
        asm.msr(SysReg::SVCR, X1);
        asm.movi(V0.b16(), 1);
        asm.b(again);
    });
    let fault = fault.unwrap_err();
    assert_eq!(fault.kind(), FaultKind::ForbiddenInStreamingMode);
    assert_eq!(fault.registers().get(X0), 16);
    assert!(fault.registers().is_streaming() && !sim.registers().is_streaming());
}

#[test]
fn an_instruction_needs_its_modes() {
    let product: Emit = |asm| asm.fmopa(ZA0.s(), P0.merging(), P0.merging(), Z16.s(), Z16.s());
    let after = |features, svcr, emit: Emit| {
        let result = run(&mut Simulator::new(options(features)), svcr, |asm| {
            asm.msr(SysReg::SVCR, X0);
            emit(asm);
            asm.smstop();
        });
        result.err().map(|fault| fault.kind())
    };
    let (mode, za) = (
        Some(FaultKind::NeedsStreamingMode),
        Some(FaultKind::NeedsZa),
    );
    assert_eq!(
        [0, 1, 2, 3].map(|svcr| after(WITH_SVE, svcr, product)),
        [mode, za, mode, None]
    );
    let clear: Emit = |asm| asm.zero(ZA0.b());
    assert_eq!(
        [0, 1, 2, 3].map(|svcr| after(WITH_SVE, svcr, clear)),
        [za, za, None, None]
    );
    let narrow: Emit = |asm| asm.sqrshr(Z16.h(), Z16.s().list(2), 1);
    assert_eq!(
        [0, 1].map(|svcr| after(WITH_SVE, svcr, narrow)),
        [mode, None]
    );
    let count: Emit = |asm| asm.cntb(X0);
    assert_eq!(
        [0, 1].map(|svcr| after(WITHOUT_SVE, svcr, count)),
        [mode, None]
    );
    assert_eq!(after(WITH_SVE, 0, count), None);
}

#[test]
fn each_mode_has_its_own_length() {
    for length in VectorLength::all().filter(|it| it.bits().is_power_of_two()) {
        let options = options(WITH_SVE).vector_length(VectorLength::from_bits(384).unwrap());
        let mut sim = Simulator::new(options.streaming_vector_length(length));
        let code = |asm: &mut Assembler| {
            asm.rdsvl(X1, 1);
            asm.smstart();
            asm.rdvl(X2, 1);
            asm.smstop();
            asm.rdvl(X3, 1);
        };
        run(&mut sim, 0, code).unwrap();
        let lengths = [X1, X2, X3].map(|it| sim.registers().get(it) as usize);
        assert_eq!(lengths, [length.bytes(), length.bytes(), 48]);
    }
}

#[test]
#[should_panic = "a power of two"]
fn a_streaming_length_is_a_power_of_two() {
    let _ = options(WITH_SVE).streaming_vector_length(VectorLength::from_bits(384).unwrap());
}

#[test]
fn only_a_change_of_mode_resets_registers() {
    let mut sim = Simulator::new(options(WITH_SVE));
    assert_eq!((sim.registers().za(), sim.registers().zt0()), (None, None));
    let registers = sim.registers_mut();
    registers.set_za_enabled(true);
    registers.set_streaming(true);
    registers.za_mut().unwrap().fill(7);
    registers.zt0_mut().unwrap().fill(8);
    registers.set_z(Z16, &[9; 64]);
    registers.set_fpsr(0);
    let svcr = run(&mut sim, 0, |asm| {
        asm.smstart();
        asm.mrs(X0, SysReg::SVCR);
    });
    let registers = sim.registers();
    assert_eq!((svcr.unwrap(), registers.fpsr()), (3, 0));
    assert_eq!(
        (registers.za().unwrap(), registers.z(Z16)),
        (&[7; 4096][..], vec![9; 64])
    );
    assert_eq!(registers.zt0(), Some(&[8; 64]));

    let restart = |asm: &mut Assembler| {
        asm.smstop();
        asm.smstart();
    };
    run(&mut sim, 0, restart).unwrap();
    let registers = sim.registers();
    assert_eq!(
        (registers.za().unwrap(), registers.z(Z16)),
        (&[0; 4096][..], vec![0; 64])
    );
    assert_eq!(
        (registers.zt0(), registers.fpsr()),
        (Some(&[0; 64]), 0x0800_009f)
    );
}

#[test]
fn the_host_takes_over_with_the_modes_off() {
    let outcome = |options: Options, before: Emit, calls: bool| {
        let mut sim = Simulator::new(options);
        let function = sim.host_function(|_: &mut Simulator| 0_u64);
        let result = run(&mut sim, function, |asm| {
            in_frame(asm, |asm| {
                before(asm);
                if calls {
                    asm.blr(X0);
                    asm.smstop();
                }
            });
        });
        result.err().map(|fault| fault.kind())
    };
    let (mode, za): (Emit, Emit) = (
        |asm| asm.smstart_only(SmeState::Sm),
        |asm| asm.smstart_only(SmeState::Za),
    );
    let (checked, is_on) = (options(WITH_SVE), true);
    for calls in [false, true] {
        assert_eq!(
            outcome(checked, mode, calls),
            Some(FaultKind::WrongStreamingMode { is_on })
        );
        assert_eq!(
            outcome(checked, za, calls),
            Some(FaultKind::WrongZaState { is_on })
        );
        assert_eq!(
            outcome(checked.without(Check::StreamingMode), za, calls),
            None
        );
    }
    let lazily_saved: Emit = |asm| {
        asm.smstart_only(SmeState::Za);
        asm.msr(SysReg::TPIDR2_EL0, X29);
        asm.mrs(X1, SysReg::TPIDR2_EL0);
        asm.sub(X1, X1, X29);
        asm.add(X0, X0, X1);
    };
    assert_eq!(outcome(checked, lazily_saved, true), None);
    // A function that enters the mode must save d8 to d15.
    let (kind, _) = stop(streaming(checked.with(Check::CalleeSaved), |_| {}));
    assert!(matches!(kind, FaultKind::CalleeSaved { .. }));
}

#[test]
fn a_system_call_ends_streaming_mode_and_keeps_za() {
    let mut sim = Simulator::new(options(WITH_SVE));
    sim.set_svc_hook(|_, _| Ok(()));
    let svcr = run(&mut sim, 0, |asm| {
        asm.smstart();
        asm.svc(0);
        asm.mrs(X0, SysReg::SVCR);
        asm.smstop();
    });
    assert_eq!(svcr.unwrap(), 2);
}

#[test]
fn a_load_of_a_column_zeroes_its_inactive_elements() {
    let mut sim = Simulator::new(options(WITH_SVE).streaming_vector_length(VectorLength::MIN));
    let data = sim.allocate(&[1; 8], Protection::Read).unwrap();
    sim.registers_mut().set_za_enabled(true);
    sim.registers_mut().za_mut().unwrap().fill(7);
    let code = |asm: &mut Assembler| {
        asm.smstart_only(SmeState::Sm);
        asm.mov(W12, 0);
        asm.ptrue_with(P0.d(), Pattern::VL1);
        asm.ld1d(ZA0.d().vertical(W12, 0), P0.zeroing(), X0.at(0));
        asm.smstop_only(SmeState::Sm);
    };
    run(&mut sim, data, code).unwrap();
    let mut expected = [7; 256];
    expected[..8].fill(1);
    expected[8 * 16..][..8].fill(0);
    assert_eq!(sim.registers().za().unwrap(), expected);
}

#[test]
fn alternate_handling_flushes_what_becomes_a_bfloat() {
    let converted = |fpcr| {
        let result = streaming(options(WITH_SVE), |asm| {
            asm.mov(X1, fpcr);
            asm.msr(SysReg::FPCR, X1);
            asm.dupm(Z16.s(), 0x0040_0000);
            asm.mov(Z17.d(), Z16.d());
            asm.bfcvtn(Z18.h(), Z16.s().list(2));
            asm.fmov(W0, S18);
        });
        result.unwrap()
    };
    assert_eq!([0_i64, 0b10].map(converted), [0x0040_0040, 0]);
}

#[test]
fn random_words_never_panic_in_any_mode() {
    const CODE: u64 = 0x1000;
    // The top bits of SME's groups.
    let top = prop::sample::select(&[0x80, 0x81, 0xa0, 0xa1, 0xc0, 0xc1, 0xc1, 0xe0, 0xe1, 0x25]);
    let word = (top, any::<u32>(), any::<u32>())
        .prop_map(|(top, a, b): (u32, _, _)| top << 24 | (a & b) >> 8);
    let number = prop_oneof![any::<u64>(), 0..0x3000_u64];
    for length in VectorLength::all().filter(|it| it.bits().is_power_of_two()) {
        let cases = (vec(word.clone(), 1000), vec(number.clone(), 31).no_shrink());
        check(1, cases, |(words, numbers)| {
            let options = options(WITH_SVE).streaming_vector_length(length);
            let (mut sim, mut ran) = (Simulator::new(options.without(Check::Signature)), 0);
            sim.map(0, 0x4000, Protection::ReadWriteExecute).unwrap();
            for (index, word) in words.iter().enumerate() {
                sim.write(CODE, &word.to_le_bytes()).unwrap();
                sim.flush(CODE..CODE + 4);
                sim.start(CODE, ()).unwrap();
                let registers = sim.registers_mut();
                registers.set_streaming(index % 8 != 0);
                registers.set_za_enabled(index % 7 != 0);
                for (register, &value) in RegList::from_masks(!0, 0).general().zip(&numbers) {
                    registers.set(register, value);
                }
                for number in 0..16 {
                    let bytes = numbers[(index + number) % 31].to_le_bytes();
                    registers.set_predicate(PReg::new(number as u8).unwrap(), &bytes[..2]);
                }
                ran += usize::from(sim.step().is_ok());
            }
            assert!(ran > 100, "only {ran} ran");
        });
    }
}
