//! The macro assembler's own methods hide the assembler's, and so must take all their forms.

use arm64_masm::asm::FeatureSet;
use arm64_masm::prelude::*;

/// Makes the same calls on both assemblers, and requires the same words.
macro_rules! same {
    ($($method:ident $operands:tt;)*) => {{
        let target = Target::new(Target::linux().platform(), FeatureSet::ALL);
        let (mut asm, mut masm) = (Assembler::new(target), MacroAssembler::new(target));
        $(asm.$method $operands; masm.$method $operands;)*
        assert_eq!(masm.finish().unwrap().bytes(), asm.finish().unwrap().bytes());
    }};
}

#[test]
fn advanced_simd_and_explicit_shifts() {
    let (a, b, lane) = (V0.b16(), V1.b16(), V2.d().lane(1));
    same! {
        mov(D0, lane); mov(X0, lane); mov(lane, X0); mov(lane, lane); mov(a, b);
        fmov(D0, D1); fmov(D0, X1); fmov(X0, D1); fmov(X0, lane); fmov(lane, X0); fmov(V0.s4(), 1.0);
        fcmp(D0, D1); add(D0, D1, D2); sub(D0, D1, D2); neg(D0, D1); neg(a, b); mvn(a, b);
        add(a, b, b); sub(a, b, b); and(a, b, b); bic(a, b, b); orr(a, b, b); orn(a, b, b); eor(a, b, b);
        mul(a, b, b); mul(V0.s4(), V1.s4(), V2.s().lane(1)); smax(a, b, b); umin(a, b, b); fcmpe(D0, D1);
        smull(V0.h8(), V1.b8(), V2.b8()); umull(V0.d2(), V1.s2(), V2.s().lane(1)); fcmpe(S0, 0.0);
        lsl(X0, X1, 3); lsr(W0, W1, 3_u8); asr(X0, X1, 3_usize); ror(X0, X1, X2); smax(W0, W1, -128);
        add(X0, X1, imm(1).lsl(12)); adds(X0, X1, imm(1).lsl(12)); cmn(X0, imm(1).lsl(12));
        sub(X0, X1, imm(1).lsl(12)); subs(X0, X1, imm(1).lsl(12)); cmp(X0, imm(1).lsl(12));
    }
}

#[cfg(feature = "sve")]
#[test]
fn sve() {
    let (a, b, shifted, address) = (Z0.d(), Z1.d(), imm(1).lsl(8), X0.at(mul_vl(1)));
    same! {
        mov(P0.b(), P1.b()); mov(PN8.b(), PN9.b()); mov(a, D1); mov(a, X1); mov(a, b);
        mov(a, b.lane(1)); mov(a, shifted); mov(a, 5); fmov(a, 1.0);
        add(a, b, b); add(a, a, shifted); add(a, a, 5); sub(a, b, b); sub(a, a, shifted); sub(a, a, 5);
        and(a, b, b); bic(a, b, b); orr(a, b, b); eor(a, b, b);
        and(a, a, 6); bic(a, a, 6); orr(a, a, 6); orn(a, a, 6); eor(a, a, 6); eon(a, a, 6);
        mul(a, b, b); mul(a, a, 5); smulh(a, b, b); umulh(a, b, b); smin(a, a, 5); lsl(a, b, 3);
        ldr(Z0, address); ldr(P0, address); ldr(PN8, address);
        str(Z0, address); str(P0, address); str(PN8, address);
    }
}

#[cfg(feature = "sme")]
#[test]
fn sme() {
    let (list, slice) = (Z4.s().list(2), ZA1.s().horizontal(W12, 0..=1));
    let (vectors, doubles) = (ZA.s().at(W8, 1).vgx(2), ZA.d().at(W8, 1).vgx(2));
    same! {
        mov(list, slice); mov(slice, list); mov(Z4.d().list(2), doubles); mov(doubles, Z4.d().list(2));
        add(list, list, Z0.s()); add(vectors, list, Z0.s()); add(vectors, list, list);
        sub(vectors, list, Z0.s()); sub(vectors, list, list);
        ldr(ZT0, X0.at(0)); ldr(ZA.at(W12, 1), X0.at(mul_vl(1)));
        str(ZT0, X0.at(0)); str(ZA.at(W12, 1), X0.at(mul_vl(1)));
    }
}

#[cfg(not(feature = "sve"))]
#[test]
fn the_methods_of_sve_without_their_macros_name_the_cargo_feature() {
    let emit = |body: fn(&mut MacroAssembler)| {
        let mut masm = MacroAssembler::new(Target::linux().with(Feature::Sve));
        body(&mut masm);
        masm.finish()
    };
    let plain = emit(|masm| masm.add_sve(Z0.s(), P0.merging(), Z0.s(), Z2.s()));
    assert_eq!(plain.unwrap().bytes(), 0x0480_0040_u32.to_le_bytes());
    for refused in [
        emit(|masm| masm.add_sve(Z0.s(), P0.merging(), Z1.s(), Z2.s())),
        emit(|masm| masm.ldr(Z0, X0.at(mul_vl(1000)))),
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains("feature `sve` of arm64-masm"), "{message}");
    }
}
