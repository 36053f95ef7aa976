//! The scalable registers and their length.

use std::cell::RefCell;
use std::rc::Rc;

use arm64_disasm::decode;
use arm64_masm::prelude::*;
use arm64_sim::{Check, FaultKind, Protection, Simulator, VectorLength};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;

use super::{options, simulator};
use crate::{run, stop};

#[test]
fn a_length_is_a_multiple_of_128_bits_up_to_2048() {
    let valid = (0..5000).filter_map(|bits| VectorLength::from_bits(bits).ok());
    assert_eq!(Vec::from_iter(valid), Vec::from_iter(VectorLength::all()));
    assert_eq!(VectorLength::all().count(), 16);
    for text in ["", "0", "-128", "200", "2176", "4294967424", "wide"] {
        let error = text.parse::<VectorLength>().unwrap_err();
        assert!(error.to_string().contains("multiple of 128 bits"));
    }
    for length in VectorLength::all() {
        assert_eq!(length.to_string().parse(), Ok(length));
        let bytes = run(&mut simulator(length.bits()), 0, |asm| asm.rdvl(X0, 1));
        assert_eq!(bytes.unwrap(), u64::from(length.bits() / 8));
    }
}

#[test]
fn a_target_without_sve_refuses_it() {
    let (kind, _) = stop(run(&mut crate::simulator(), 0, |asm| asm.rdvl(X0, 1)));
    assert!(matches!(kind, FaultKind::MissingFeature(_)));
}

#[test]
fn the_code_and_the_host_see_the_same_registers() {
    let (mut sim, bytes) = (simulator(384), Vec::from_iter(1..=48_u8));
    let registers = sim.registers_mut();
    registers.set_z(Z1, &bytes);
    registers.set_z(Z8, &bytes[..20]);
    registers.set_predicate(P15, &bytes[..6]);
    registers.set_ffr(&[0xff, 0x01]);
    assert_eq!(registers.vector(V1).to_le_bytes(), bytes[..16]);
    let code = |asm: &mut Assembler| {
        asm.rev(Z20.b(), Z1.b());
        asm.mov(P2.b(), P15.b());
        asm.rdffr(P3.b());
    };
    run(&mut sim, 0, code).unwrap();
    let registers = sim.registers();
    assert_eq!(registers.z(Z20), Vec::from_iter((1..=48_u8).rev()));
    assert_eq!(registers.z(Z8), [&bytes[..20], &[0; 28]].concat());
    assert_eq!(registers.predicate(P2), bytes[..6]);
    assert_eq!(registers.predicate(P3), [0xff, 0x01, 0, 0, 0, 0]);
    assert_eq!(registers.ffr(), registers.predicate(P3));

    sim.registers_mut().set_vector_length(VectorLength::MAX);
    assert_eq!(sim.registers().z(Z1), [&bytes[..16], &[0; 240]].concat());
    assert_eq!(sim.registers().predicate(P2), [0; 32]);
}

#[test]
#[should_panic = "33 bytes do not fit a register of 32"]
fn too_many_bytes_are_refused() {
    simulator(256).registers_mut().set_z(Z0, &[0; 33]);
}

#[test]
fn any_write_of_a_v_register_zeroes_the_rest_of_its_z_register() {
    let writes: [fn(&mut Assembler); 10] = [
        |asm| asm.fmov(D16, X0),
        |asm| asm.fadd(D16, D16, D16),
        |asm| asm.add(V16.b16(), V16.b16(), V16.b16()),
        |asm| asm.fmla(V16.s4(), V16.s4(), V16.s4()),
        |asm| asm.ins(S16.lane(1), W0),
        |asm| asm.ldr(Q16, X0.at(0)),
        |asm| asm.ldp(D17, D16, X0.at(0)),
        |asm| asm.ld1(V16.s4().list(1), X0.at(0)),
        |asm| asm.uaddv(D16, P0, Z16.b()),
        |asm| asm.lasta(S16, P0, Z16.s()),
    ];
    for (write, bits) in writes.into_iter().zip([256, 2048].into_iter().cycle()) {
        for is_copied in [false, true] {
            let mut sim = simulator(bits);
            let data = sim.allocate(&[7; 16], Protection::Read).unwrap();
            let code = |asm: &mut Assembler| {
                asm.dup(Z16.b(), -1);
                asm.dup(Z18.b(), -1);
                write(asm);
                if is_copied {
                    asm.mov(Z19.d(), Z16.d());
                }
            };
            run(&mut sim, data, code).unwrap();
            let written = sim.registers().z(if is_copied { Z19 } else { Z16 });
            assert!(written[16..].iter().all(|&byte| byte == 0));
            assert!(sim.registers().z(Z18).iter().all(|&byte| byte == 0xff));
        }
    }
}

#[test]
fn a_trace_has_whole_registers() {
    let (mut sim, lines) = (simulator(256), Rc::new(RefCell::new(Vec::new())));
    let log = Rc::clone(&lines);
    sim.start_trace(move |step| log.borrow_mut().push(step.to_string()));
    let code = |asm: &mut Assembler| {
        asm.index(Z16.d(), 1, 1);
        asm.ptrues(P1.s());
    };
    run(&mut sim, 0, code).unwrap();
    let (lines, lanes) = (lines.borrow(), [4, 3, 2, 1].map(|it| format!("{it:016x}")));
    assert!(
        lines[0].ends_with(&format!(" z16=0x{}", lanes.concat())),
        "{lines:?}"
    );
    assert!(lines[1].ends_with(" p1=0x11111111 nzcv=N---"), "{lines:?}");
}

#[test]
fn random_words_never_panic_at_any_length() {
    const CODE: u64 = 0x1000;
    // Half have the top bits of SVE, and some those of its accesses to several vectors.
    let word = prop_oneof![
        4 => any::<u32>().prop_map(|word| word & !(0b1111 << 25) | 0b0010 << 25),
        1 => any::<u32>().prop_map(|word| word & 0x007f_ffff | 0xa000_0000),
        2 => any::<u32>(),
    ];
    let number = prop_oneof![
        any::<u64>(),
        0..0x3000_u64,
        (0..0x100_u64).prop_map(|it| !it)
    ];
    let bytes = vec(any::<u8>(), 512).no_shrink();
    for length in VectorLength::all() {
        let options = options(length.bits()).without(Check::Signature);
        let sim = RefCell::new(Simulator::new(
            options.without(Check::Prefix).without(Check::Flush),
        ));
        (sim.borrow_mut()
            .map(0, 0x4000, Protection::ReadWriteExecute))
        .unwrap();
        let cases = (
            vec(word.clone(), 400),
            vec(number.clone(), 31).no_shrink(),
            bytes.clone(),
        );
        check(1, cases, |(words, numbers, bytes)| {
            let (sim, mut ran) = (&mut *sim.borrow_mut(), 0);
            for (index, word) in words.iter().enumerate() {
                sim.write(CODE, &word.to_le_bytes()).unwrap();
                sim.flush(CODE..CODE + 4);
                sim.start(CODE, ()).unwrap();
                let (registers, source) = (sim.registers_mut(), &bytes[index % 256..]);
                for (register, &value) in RegList::from_masks(!0, 0).general().zip(&numbers) {
                    registers.set(register, value);
                }
                registers.set_z(
                    ZReg::new(index as u8 % 32).unwrap(),
                    &source[..length.bytes()],
                );
                let predicate = PReg::new(index as u8 % 16).unwrap();
                registers.set_predicate(predicate, &source[..length.bytes() / 8]);
                ran += usize::from(sim.step().is_ok());
            }
            let defined = words.iter().filter(|&&word| decode(word).is_ok()).count();
            assert!(3 * ran >= defined, "only {ran} of {defined} ran");
        });
    }
}
