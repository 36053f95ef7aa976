//! `Emit::emit` on the macro assembler gives what its own methods give.

use arm64_disasm::{Emit, Mnemonic, decode};
use arm64_masm::asm::ErrorKind;
use arm64_masm::prelude::*;
use arm64_tests::property::{check, constant};

/// Asserts that `emit` and the direct call give the same code, or both an error.
macro_rules! assert_alike {
    ($mnemonic:ident $method:ident($($operand:expr),*)) => {{
        let target = Target::linux().with(Feature::Sve);
        let (mut direct, mut emitted) = (MacroAssembler::new(target), MacroAssembler::new(target));
        direct.$method($($operand),*);
        emitted.emit(Mnemonic::$mnemonic, &[$($operand.into()),*]);
        let [direct, emitted] = [direct.finish(), emitted.finish()]
            .map(|code| code.map(|code| code.bytes().to_vec()).map_err(|error| error.kind()));
        assert_eq!(direct, emitted, stringify!($method($($operand),*)));
    }};
}

#[test]
fn operands_that_no_encoding_takes_expand_as_in_a_direct_call() {
    check(200, constant(), |value| {
        assert_alike!(Mov mov(X0, imm(value)));
        assert_alike!(Add add(X0, X1, imm(value)));
        assert_alike!(Sub sub(SP, SP, imm(value)));
        assert_alike!(And and(W0, W1, imm(value)));
        assert_alike!(Cmp cmp(X1, imm(value)));
        assert_alike!(Mul mul(X0, X1, imm(value)));
        assert_alike!(Csel csel(X0, imm(value), X1, Cond::Eq));
        assert_alike!(Ldr ldr(X0, X1.at(value)));
        assert_alike!(Str str(D0, X1.pre_index(value)));
        assert_alike!(Ldp ldp(W0, W2, X1.at(value)));
        assert_alike!(Ldar ldar(X0, X1.at(value)));
        assert_alike!(Ld2 ld2(V0.s4().list(2), X1.at(value)));
        assert_alike!(Ld1w ld1w(Z0.s().list(1), P0.zeroing(), X1.at(mul_vl(value))));
        assert_alike!(Ldr ldr(D0, Absolute(value as u64 & !3)));
        assert_alike!(Cbz cbz(X0, Absolute(value as u64 & !3)));
    });
    assert_alike!(Add add(X0, X1, X2.ror(3)));
    assert_alike!(Sdiv sdiv_sve(Z0.s(), P0.merging(), Z1.s(), Z2.s()));
}

#[test]
fn a_decoded_distance_is_refused_where_an_island_could_change_it() {
    let (mut masm, branch) = (
        MacroAssembler::new(Target::linux()),
        decode(0x1400_0010).unwrap(),
    );
    masm.emit(branch.mnemonic(), branch.operands());
    let error = masm.finish().unwrap_err();
    assert_eq!(
        (error.kind(), error.location().file()),
        (ErrorKind::InvalidOperand, file!())
    );
}
