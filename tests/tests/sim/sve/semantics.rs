//! Where QEMU is no witness. The expected values are worked out from Arm's pseudocode.

use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, Protection, Registers};

use super::simulator;
use crate::{run, stop};

const AH: u32 = 1 << 1;
const IDC: u32 = 1 << 7;

/// The registers after `body`, which finds p0 true and the address of the bytes 1 to 64 in x0.
fn after(bits: u32, fpcr: u32, body: impl FnOnce(&mut Assembler)) -> Registers {
    let mut sim = simulator(bits);
    let data = (sim.allocate(&Vec::from_iter(1..=64), Protection::Read)).unwrap();
    sim.registers_mut().set_fpcr(fpcr);
    let code = |asm: &mut Assembler| {
        asm.ptrue(P0.b());
        body(asm);
    };
    run(&mut sim, data, code).unwrap();
    sim.registers().clone()
}

fn doublewords(registers: &Registers) -> Vec<u64> {
    let word = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().unwrap());
    registers.z(Z16).chunks(8).map(word).collect()
}

#[test]
fn addresses_less_than_an_element_apart_do_not_conflict() {
    let registers = after(128, 0, |asm| {
        asm.add(X1, X0, 3);
        asm.whilewr(P1.s(), X0, X1);
        asm.whilerw(P2.s(), X1, X0);
    });
    assert_eq!([P1, P2].map(|it| registers.predicate(it)), [[0x11; 2]; 2]);
}

#[test]
fn a_first_fault_load_may_begin_at_any_element() {
    let registers = after(256, 0, |asm| {
        asm.setffr();
        asm.index(Z17.d(), 0, 1);
        asm.cmpeq(P1.d(), P0.zeroing(), Z17.d(), 2);
        asm.ldff1b(Z16.d(), P1.zeroing(), X0.at(0));
    });
    assert_eq!(doublewords(&registers), [0, 0, 3, 0]);
}

#[test]
fn alternate_handling_applies_to_all_instructions() {
    const NAN: u64 = 0x7fc0_0001;
    let with_nan_and_one = |asm: &mut Assembler| {
        asm.mov(X1, 0x3f80);
        asm.lsl(X1, X1, 48);
        asm.movk(X1, imm(0x7fc0).lsl(16));
        asm.movk(X1, imm(1).lsl(0));
        asm.dup(Z17.d(), X1);
        asm.mov(Z16.d(), Z17.d());
    };
    // If either operand is a NaN, the second is the result.
    let registers = after(128, AH, |asm| {
        with_nan_and_one(asm);
        asm.fmaxp_sve(Z16.s(), P0.merging(), Z16.s(), Z17.s());
    });
    assert_eq!(doublewords(&registers), [0x3f80_0000_3f80_0000; 2]);
    // A NaN is not negated.
    let registers = after(128, AH, |asm| {
        with_nan_and_one(asm);
        asm.mov(Z1.d(), Z17.d());
        asm.dup(Z16.s(), 0);
        asm.dup(Z17.s(), 0);
        asm.fcmla(Z16.s(), Z17.s(), Z1.s().lane(0), 180);
    });
    assert_eq!(doublewords(&registers), [NAN; 2]);
    // The use of a subnormal is reported, unless it is a half.
    let fpsr = |body: fn(&mut Assembler)| {
        let registers = after(128, AH, |asm| {
            asm.dup(Z17.h(), 1);
            body(asm);
        });
        registers.fpsr()
    };
    assert_eq!(fpsr(|asm| asm.flogb(Z16.s(), P0.merging(), Z17.s())), IDC);
    assert_eq!(fpsr(|asm| asm.fcvtlt(Z16.s(), P0.merging(), Z17.h())), 0);
}

#[test]
fn zero_times_infinity_is_invalid_in_a_dot_product() {
    let registers = after(128, 0, |asm| {
        asm.dup(Z16.s(), 0);
        asm.dup(Z17.s(), 0x7c00);
        asm.fdot(Z16.s(), Z16.h(), Z17.h());
    });
    assert_eq!(registers.fpsr(), 1);
}

#[test]
fn a_segment_that_is_left_over_becomes_zero() {
    let registers = after(384, 0, |asm| {
        asm.index(Z17.d(), 1, 1);
        asm.index(Z18.d(), 7, 1);
        asm.uzp1(Z16.q(), Z17.q(), Z18.q());
    });
    assert_eq!(doublewords(&registers), [1, 2, 7, 8, 0, 0]);
    let registers = after(384, 0, |asm| {
        asm.fdup(Z16.d(), 2.0);
        asm.fmmla(Z16.d(), Z16.d(), Z16.d());
    });
    let ten = 10.0_f64.to_bits();
    assert_eq!(doublewords(&registers), [ten, ten, ten, ten, 0, 0]);
}

#[test]
fn lengths_that_are_no_power_of_two_reduce_and_select() {
    let registers = after(384, 0, |asm| {
        asm.index(Z17.d(), 1, 1);
        asm.scvtf_sve(Z17.d(), P0.merging(), Z17.d());
        asm.faddqv(V16.d2(), P0, Z17.d());
    });
    assert_eq!(doublewords(&registers)[..2], [9.0, 12.0].map(f64::to_bits));
    let registers = after(640, 0, |asm| {
        asm.ptrue(P1.h());
        asm.uzp1(P2.b(), P1.b(), P1.b());
    });
    assert_eq!(registers.predicate(P2), [0xff; 10]);
    // The index is w12, not x12.
    let registers = after(384, 0, |asm| {
        asm.mov(X12, 1_i64 << 32);
        asm.ptrue_with(P1.b(), Pattern::VL1);
        asm.psel(P2, P0, P1.b().at(W12, 0));
    });
    assert_eq!(registers.predicate(P2), [0xff; 6]);
}

#[test]
fn what_needs_256_bits_is_undefined_with_128() {
    let instructions: [fn(&mut Assembler); 3] = [
        |asm| asm.zip1(Z16.q(), Z17.q(), Z18.q()),
        |asm| asm.fmmla(Z16.d(), Z17.d(), Z18.d()),
        |asm| asm.ld1rod(Z16.d(), P0.zeroing(), X0.at(0)),
    ];
    for instruction in instructions {
        assert_eq!(
            stop(run(&mut simulator(128), 0, instruction)).0,
            FaultKind::Undefined
        );
        run(&mut simulator(256), 0, instruction).unwrap();
    }
}
