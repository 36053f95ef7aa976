//! A line with `//~ TEXT` must give an error that contains TEXT. No other line may give one.

use arm64_masm::prelude::*;

pub fn assembler(asm: &mut Assembler, count: u32) {
    asm.add(X0, X1, X2);
    asm.add(X0, W1, X2); //~ `add` has no form for these operands
    asm.add(X0, X1, W2.lsl(1)); //~ `add` has no form for these operands
    asm.add(X0, X1, D2); //~ this instruction takes no
    asm.ldset(X0, W1, X2.at(0)); //~ these registers must have the same size
    asm.mul(X0, D1, X2); //~ expected struct `Gpr
    asm.fadd(D0, S1, D2); //~ these registers must have the same size
    asm.add(X0, X1, imm(count));
    asm.add(X0, X1, count); //~ write `imm(value)`
    asm.fmov(S0, 1.0_f64); //~ an S register takes an `f32`
    asm.ldrb(X0, X1.at(0)); //~ this register must have the size W
    asm.ldr(X0, X1); //~ an address in a register is written `X0.at(0)`
    asm.ldr(X0, X1.at(D0)); //~ cannot be added to a base register
    asm.ldr(X0, W1.at(0)); //~ the base of an address must be an X register
    asm.ldr(X0, W1.post_index(8)); //~ the base of an address must be an X register
    asm.b(8); //~ a destination is a `Label`
}

pub fn macro_assembler(masm: &mut MacroAssembler, bits: u64) {
    masm.mov(X0, imm(bits));
    masm.mov(X0, bits); //~ write `imm(value)`
    masm.mov(X0, W1); //~ these registers must have the same size
    masm.cmp(W0, X1); //~ these registers must have the same size
    masm.add(X0, X1, D2); //~ is not a constant or a general register
    masm.ldp(X0, W1, X2.at(0)); //~ these registers must have the same size
    masm.fmov(D0, 1.0_f32); //~ D and H registers take an `f64`
    masm.add(X0, W1, 1); //~ registers must agree in size
    masm.ldr(X0, X1); //~ an address in a register is written `X0.at(0)`
    masm.add(Z0.s(), Z1.s(), Z2.s()); //~ need the cargo feature `sve`
    masm.ptrue(P0.s()); //~ no method named `ptrue`
    masm.push(0); //~ is not a register or a sequence of registers
}

pub fn assembler_spellings(asm: &mut Assembler, label: Label, bits: u64, size: usize) {
    asm.ldr(V0, X1.at(0)); //~ .q()
    asm.str(V0, X1.at(0)); //~ .q()
    asm.ldr(V0.b16(), X1.at(0)); //~ .q()
    asm.ldp(V0, V1, X1.at(0)); //~ .q()
    asm.stp(Q0, V1, X1.at(0)); //~ .q()
    asm.ld1(V0, X1.at(0)); //~ `V0.b16().list(2)`
    asm.add(V0, V1, V2); //~ .s4()
    asm.mov(V0, V1); //~ .s4()
    asm.fadd(V0, V1, V2); //~ `V0.s4()` for a vector
    asm.fadd(D0, D1, V2); //~ `V0.d()`
    asm.cnt(V0.b8(), V1); //~ `V0.s4()` for a vector
    asm.add(V0.s4(), V1, V2); //~ `V0.s4()` for a vector
    asm.fmov(X0, V1); //~ `V0.d()`
    asm.mov(X0, V1); //~ `V0.d().lane(0)`

    asm.str(X0, X1); //~ `X0.at(0)`
    asm.ldr(X0, 0x1000); //~ `Absolute(address)`
    asm.str(X0, 0x1000); //~ `X0.at(0)`
    asm.ldrb(W0, X1); //~ `X0.at(0)`
    asm.ldp(X0, X1, SP); //~ `X0.at(0)`
    asm.ldar(X0, X1); //~ `X0.at(0)`
    asm.ldadd(X0, X1, X2); //~ `X0.at(0)`
    asm.ld1(V0.b16(), X1); //~ `X0.at(0)`
    asm.ldr(X0, X1.at(W2)); //~ `W1.uxtw()`

    asm.and(X0, X1, bits); //~ `imm(value)`
    asm.cmp(X0, size); //~ `imm(value)`
    asm.movz(X0, bits); //~ `imm(value)`
    asm.ccmp(X0, size, Nzcv::Z, Cond::Eq); //~ `imm(value)`
    asm.bl(bits); //~ `Absolute(address)`
    asm.fmov(D0, 1); //~ `1.0` for a float

    asm.add(X0, W1, X2); //~ `.x()`
    asm.add(X0, X1, W2); //~ `.x()`
    asm.cmp(W0, X1); //~ `.x()`
    asm.madd(X0, X1, X2, W3); //~ `.x()`

    asm.mov(X0, label); //~ `adr(X0, label)`
    asm.add(X0, X1, label); //~ `adr(X0, label)`
    asm.str(X0, label); //~ `X0.at(0)`
    asm.ldar(X0, label); //~ `X0.at(0)`
    asm.br(label); //~ found `Label`
    asm.b(X0); //~ `br` and `blr`
}

pub fn macro_spellings(masm: &mut MacroAssembler, label: Label, bits: u64, size: usize) {
    masm.ldr(V0, X1.at(0)); //~ .q()
    masm.str(V0, X1.at(0)); //~ .q()
    masm.ldr(V0.b16(), X1.at(0)); //~ .q()
    masm.ldp(V0, V1, X1.at(0)); //~ .q()
    masm.stp(Q0, V1, X1.at(0)); //~ .q()
    masm.ld1(V0, X1.at(0)); //~ `V0.b16().list(2)`
    masm.add(V0, V1, V2); //~ .s4()
    masm.mov(V0, V1); //~ .s4()
    masm.fadd(V0, V1, V2); //~ `V0.s4()` for a vector
    masm.fadd(D0, D1, V2); //~ `V0.d()`
    masm.cnt(V0.b8(), V1); //~ `V0.s4()` for a vector
    masm.add(V0.s4(), V1, V2); //~ expected `Vector`, found `VReg`
    masm.fmov(X0, V1); //~ `V0.d()`
    masm.mov(X0, V1); //~ `V0.d().lane(0)`

    masm.str(X0, X1); //~ `X0.at(0)`
    masm.ldr(X0, 0x1000); //~ `Absolute(address)`
    masm.str(X0, 0x1000); //~ `X0.at(0)`
    masm.ldrb(W0, X1); //~ `X0.at(0)`
    masm.ldp(X0, X1, SP); //~ `X0.at(0)`
    masm.ldar(X0, X1); //~ `X0.at(0)`
    masm.ldadd(X0, X1, X2); //~ `X0.at(0)`
    masm.ld1(V0.b16(), X1); //~ `X0.at(0)`
    masm.ldr(X0, X1.at(W2)); //~ `W1.uxtw()`

    masm.and(X0, X1, bits); //~ `imm(value)`
    masm.cmp(X0, size); //~ `imm(value)`
    masm.movz(X0, bits); //~ `imm(value)`
    masm.ccmp(X0, size, Nzcv::Z, Cond::Eq); //~ `imm(value)`
    masm.bl(bits); //~ `Absolute(address)`
    masm.fmov(D0, 1); //~ `1.0` for a float

    masm.add(X0, W1, X2); //~ `.x()`
    masm.add(X0, X1, W2); //~ `.x()`
    masm.cmp(W0, X1); //~ `.x()`
    masm.madd(X0, X1, X2, W3); //~ `.x()`

    masm.mov(X0, label); //~ `adr(X0, label)`
    masm.add(X0, X1, label); //~ `adr(X0, label)`
    masm.str(X0, label); //~ `X0.at(0)`
    masm.ldar(X0, label); //~ `X0.at(0)`
    masm.br(label); //~ found `Label`
    masm.b(X0); //~ `br` and `blr`
}

/// Where the earlier operands leave one form, that gives the later ones their types.
pub fn inferred(masm: &mut MacroAssembler, slot: impl Into<Mem> + Copy) {
    masm.str(X0, slot.into());
    masm.ldar(X0, slot.into());
}

/// An arrangement is written as its register's method is, and a glob of them hides no register.
mod arrangements {
    use arm64_masm::prelude::{Arrangement::*, *};

    pub fn low_half(arrangement: Arrangement) -> (Arrangement, Option<BReg>, Option<SReg>) {
        match arrangement {
            Arrangement::B16 => (Arrangement::B8, Some(B8), None),
            V4S => (V2S, None, Some(S4)),
            other => (other, None, None),
        }
    }
}

/// The prelude hides nothing of the standard one.
pub fn shared<T: Send + Sync + Copy + Default + Extend<u8>>(_: Option<Box<T>>) {}

pub fn released_twice(masm: &mut MacroAssembler) {
    let scratch = masm.scratch();
    masm.release(scratch);
    masm.release(scratch); //~ use of moved value
}
