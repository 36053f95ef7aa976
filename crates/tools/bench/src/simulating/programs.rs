//! What is simulated. Each program is a `fn(buffer: *mut u8, bytes: u64) -> u64` whose result does
//! not depend on what the buffer held.

use arm64_masm::prelude::*;

pub type Program = fn(&mut MacroAssembler);

/// The size of the buffer.
pub const BYTES: usize = 65_536;
/// How often the vector programs go over it.
const PASSES: i64 = 32;

/// Counts the primes below the buffer's size.
pub fn sieve(masm: &mut MacroAssembler) {
    let [clear, candidate, strike, next] = [(); 4].map(|()| masm.label());
    let (flags, count, number, multiple, primes) = (X0, X1, X2, X3, X4);
    masm.mov(number, 0);
    masm.bind(clear);
    masm.strb(WZR, flags.at(number));
    masm.add(number, number, 1);
    masm.cmp(number, count);
    masm.b_cond(Cond::Lo, clear);

    masm.mov(primes, 0);
    masm.mov(number, 2);
    masm.mov(W5, 1);
    masm.bind(candidate);
    masm.ldrb(W6, flags.at(number));
    masm.cbnz(W6, next);
    masm.add(primes, primes, 1);
    masm.mov(multiple, number);
    masm.bind(strike);
    masm.strb(W5, flags.at(multiple));
    masm.add(multiple, multiple, number);
    masm.cmp(multiple, count);
    masm.b_cond(Cond::Lo, strike);
    masm.bind(next);
    masm.add(number, number, 1);
    masm.cmp(number, count);
    masm.b_cond(Cond::Lo, candidate);
    masm.mov(X0, primes);
    masm.ret();
}

/// The 23rd Fibonacci number, by plain recursion.
pub fn fibonacci(masm: &mut MacroAssembler) {
    let (function, done) = (masm.label(), masm.label());
    masm.mov(X0, 23);
    masm.bind(function);
    masm.cmp(X0, 2);
    masm.b_cond(Cond::Lo, done);
    masm.stp(X29, X30, SP.pre_index(-32));
    masm.mov(X29, SP);
    masm.stp(X19, X20, SP.at(16));
    masm.mov(X19, X0);
    masm.sub(X0, X19, 1);
    masm.bl(function);
    masm.mov(X20, X0);
    masm.sub(X0, X19, 2);
    masm.bl(function);
    masm.add(X0, X0, X20);
    masm.ldp(X19, X20, SP.at(16));
    masm.ldp(X29, X30, SP.post_index(32));
    masm.bind(done);
    masm.ret();
}

/// The bits of a quarter of pi, as the integral of `1 / (1 + x²)`.
pub fn integral(masm: &mut MacroAssembler) {
    let again = masm.label();
    let (sum, x, term, one, width) = (D0, D1, D2, D3, D4);
    masm.fmov(sum, XZR);
    masm.fmov(one, 1.0);
    masm.scvtf(width, X1);
    masm.fdiv(width, one, width);
    masm.bind(again);
    masm.scvtf(x, X1);
    masm.fmul(x, x, width);
    masm.fmadd(term, x, x, one);
    masm.fdiv(term, width, term);
    masm.fadd(sum, sum, term);
    masm.subs(X1, X1, 1);
    masm.b_cond(Cond::Ne, again);
    masm.fmov(X0, sum);
    masm.ret();
}

/// Fills the buffer with floats, runs `pass` so many times, and gives a checksum of the buffer.
fn over_buffer(masm: &mut MacroAssembler, pass: impl FnOnce(&mut MacroAssembler)) {
    let [fill, again, check] = [(); 3].map(|()| masm.label());
    let (at, word, passes, sum) = (X2, X3, X9, X10);
    masm.mov(at, X1);
    masm.bind(fill);
    masm.ucvtf(S0, at);
    masm.subs(at, at, 4);
    masm.str(S0, X0.at(at));
    masm.b_cond(Cond::Ne, fill);

    masm.mov(passes, PASSES);
    masm.bind(again);
    pass(masm);
    masm.sub(passes, passes, 1);
    masm.cbnz(passes, again);

    masm.mov(sum, 0);
    masm.bind(check);
    masm.ldr(word, X0.post_index(8));
    masm.eor(sum, word, sum.ror(7));
    masm.subs(X1, X1, 8);
    masm.b_cond(Cond::Ne, check);
    masm.mov(X0, sum);
    masm.ret();
}

/// Runs `body` on each 16 bytes of the buffer, which it takes from v0 and leaves in v1.
fn each_vector(masm: &mut MacroAssembler, body: impl FnOnce(&mut MacroAssembler)) {
    let (again, at) = (masm.label(), X2);
    masm.mov(at, 0);
    masm.bind(again);
    masm.ldr(Q0, X0.at(at));
    body(masm);
    masm.str(Q1, X0.at(at));
    masm.add(at, at, 16);
    masm.cmp(at, X1);
    masm.b_cond(Cond::Lo, again);
}

/// `x = 0.9375 x + 0.25 x` for each float.
pub fn f32x4(masm: &mut MacroAssembler) {
    over_buffer(masm, |masm| {
        masm.fmov(V2.s4(), 0.9375);
        masm.fmov(V3.s4(), 0.25);
        each_vector(masm, |masm| {
            masm.fmul(V1.s4(), V0.s4(), V2.s4());
            masm.fmla(V1.s4(), V0.s4(), V3.s4());
        });
    });
}

/// `x = if 37 x > x { 37 x } else { x + 37 }` for each byte.
pub fn i8x16(masm: &mut MacroAssembler) {
    over_buffer(masm, |masm| {
        masm.movi(V2.b16(), 37);
        each_vector(masm, |masm| {
            masm.mul(V3.b16(), V0.b16(), V2.b16());
            masm.cmgt(V1.b16(), V3.b16(), V0.b16());
            masm.add(V0.b16(), V0.b16(), V2.b16());
            masm.bsl(V1.b16(), V3.b16(), V0.b16());
        });
    });
}

/// What [`f32x4`] does, with SVE.
pub fn scalable_floats(masm: &mut MacroAssembler) {
    over_buffer(masm, |masm| {
        let (again, at, count) = (masm.label(), X2, X3);
        masm.fdup(Z2.s(), 0.9375);
        masm.fdup(Z3.s(), 0.25);
        masm.mov(at, 0);
        masm.lsr(count, X1, 2);
        masm.whilelo(P0.s(), at, count);
        masm.bind(again);
        masm.ld1w(Z0.s(), P0.zeroing(), X0.at(at.lsl(2)));
        masm.fmul(Z1.s(), Z0.s(), Z2.s());
        masm.fmla_sve(Z1.s(), P0.merging(), Z0.s(), Z3.s());
        masm.st1w(Z1.s(), P0, X0.at(at.lsl(2)));
        masm.incw(at);
        masm.whilelo(P0.s(), at, count);
        masm.b_cond(Cond::Mi, again);
    });
}

/// What [`i8x16`] does, with SVE2.
pub fn scalable_bytes(masm: &mut MacroAssembler) {
    over_buffer(masm, |masm| {
        let (again, at) = (masm.label(), X2);
        masm.dup(Z2.b(), 37);
        masm.mov(at, 0);
        masm.whilelo(P0.b(), at, X1);
        masm.bind(again);
        masm.ld1b(Z0.b(), P0.zeroing(), X0.at(at));
        masm.mul(Z3.b(), Z0.b(), Z2.b());
        masm.cmpgt(P1.b(), P0.zeroing(), Z3.b(), Z0.b());
        masm.add(Z0.b(), Z0.b(), Z2.b());
        masm.sel(Z1.b(), P1, Z3.b(), Z0.b());
        masm.st1b(Z1.b(), P0, X0.at(at));
        masm.incb(at);
        masm.whilelo(P0.b(), at, X1);
        masm.b_cond(Cond::Mi, again);
    });
}
