//! The instructions that the macro assembler widens. Each takes the same operands here, and is
//! emitted by the same method.

use core::panic::Location;

use arm64_asm::internal::sizes::{IsDestination, SameSize};
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Destination, Gpr, Operand};
use arm64_asm::prelude::*;
use arm64_masm::internal::{Operands, mnemonics};
use arm64_masm::{AnyReg, IntoSource, MacroAssembler, Source};

use super::FunctionBuilder;
use super::forms::copy_of;
use crate::Pinnable;
use crate::program::{Mention, Op, Timing, UnitKind, Widened};

/// An operand as the type that it was recorded from.
#[inline(always)]
fn typed<T: Pinnable>(operand: Operand) -> T {
    T::restore(operand).expect("an operand keeps its type")
}

impl FunctionBuilder {
    #[inline(always)]
    fn add_operands(&mut self, results: usize, operands: &[Operand]) -> usize {
        let start = self.program.operands.len();
        for (index, &operand) in operands.iter().enumerate() {
            let is_result = index < results;
            self.add_operand(
                operand,
                if is_result {
                    Mention::WRITE
                } else {
                    Mention::READ
                },
            );
        }
        start
    }

    fn record_widened(&mut self, method: &'static Widened, operands: &[Operand]) {
        let start = self.add_operands(method.results, operands);
        self.add_instruction(Op::Widened(method), start, UnitKind::Plain);
    }

    /// Records a macro whose last operand is where it may branch to.
    #[track_caller]
    pub(super) fn record_branch(&mut self, method: &'static Widened, operands: &[Operand]) {
        self.open.location = Location::caller();
        let start = self.add_operands(0, operands);
        if let Some(&Operand::Destination(destination)) = operands.last() {
            self.add_edge(destination, Timing::AfterWrites);
        }
        self.add_instruction(Op::Widened(method), start, UnitKind::Plain);
    }

    pub(super) fn record_move(&mut self, operands: &[Operand]) {
        static MOV: Widened = Widened {
            name: "mov",
            results: 1,
            emit: emit_move,
        };
        let start = self.add_operands(1, operands);
        self.add_instruction(Op::Widened(&MOV), start, copy_of(operands));
    }

    /// As [`MacroAssembler::mov`]. A copy between virtual registers often costs nothing.
    #[inline(always)]
    #[track_caller]
    pub fn mov<D, S>(&mut self, rd: D, source: S)
    where
        (D, S): Operands<mnemonics::Mov>,
    {
        self.open.location = Location::caller();
        (rd, source).record(self, Self::record_move);
    }
}

fn emit_move(masm: &mut MacroAssembler, operands: &[Operand]) {
    match (operands[0], operands[1]) {
        (Operand::Reg(rd), Operand::Reg(rn)) => masm.mov(rd, rn),
        (Operand::Reg(rd), Operand::Imm(value)) => masm.mov(rd, value),
        (Operand::Reg(rd), Operand::Destination(symbol)) => masm.adr(rd, symbol),
        (to @ Operand::FpReg(_), from) | (to, from @ Operand::FpReg(_)) => {
            masm.mov(typed::<AnyReg>(to), typed::<AnyReg>(from));
        }
        #[cfg(feature = "sve")]
        (Operand::Z(zd), Operand::Z(zn)) => masm.mov(zd, zn),
        #[cfg(feature = "sve")]
        (Operand::P(pd), Operand::P(pn)) => masm.mov(pd, pn),
        #[cfg(not(feature = "sve"))]
        (Operand::Z(_), _) => masm.refuse(crate::NO_SVE),
        (rd, source) => masm.mov(typed::<Reg>(rd), typed::<Source>(source)),
    }
}

/// The ways to call the method `$method` with recorded operands.
macro_rules! emit {
    (source, $method:ident) => {
        |masm, at| masm.$method(typed::<Reg>(at[0]), typed::<Source>(at[1]))
    };
    (binary, $method:ident) => {
        |masm, at| {
            masm.$method(
                typed::<Reg>(at[0]),
                typed::<Reg>(at[1]),
                typed::<Source>(at[2]),
            )
        }
    };
    (accumulate, $method:ident) => {
        |masm, at| {
            let [rd, rn, ra] = [at[0], at[1], at[3]].map(typed::<Reg>);
            masm.$method(rd, rn, typed::<Source>(at[2]), ra);
        }
    };
    (integer, $method:ident) => {
        |masm, at| masm.$method(typed::<Reg>(at[0]), typed::<Mem>(at[1]))
    };
    (any, $method:ident) => {
        |masm, at| masm.$method(typed::<AnyReg>(at[0]), typed::<Mem>(at[1]))
    };
    (integers, $method:ident) => {
        |masm, at| {
            masm.$method(
                typed::<Reg>(at[0]),
                typed::<Reg>(at[1]),
                typed::<Mem>(at[2]),
            )
        }
    };
    (pair, $method:ident) => {
        |masm, at| match (at[0], at[1], typed::<Mem>(at[2])) {
            (Operand::FpReg(rt), Operand::FpReg(rt2), address) => masm.$method(rt, rt2, address),
            (rt, rt2, address) => masm.$method(typed::<Reg>(rt), typed::<Reg>(rt2), address),
        }
    };
    (float, $method:ident) => {
        |masm, at| {
            if let Operand::Float(value) = at[1] {
                masm.$method(typed::<FpReg>(at[0]), value);
            }
        }
    };
    (literal, $method:ident) => {
        emit_literal
    };
}

fn emit_literal(masm: &mut MacroAssembler, operands: &[Operand]) {
    match *operands {
        [Operand::Reg(rt), Operand::Imm(value)] => masm.load_literal(rt, value),
        [Operand::FpReg(rt), Operand::Imm(low), Operand::Imm(high)] => {
            let (low, high) = (low.value() as u64, high.value() as u64);
            match rt.element() {
                Element::S => masm.load_literal(rt.s(), f32::from_bits(low as u32)),
                Element::D => masm.load_literal(rt.d(), f64::from_bits(low)),
                _ => masm.load_literal(rt.q(), u128::from(high) << 64 | u128::from(low)),
            }
        }
        _ => unreachable!("a literal is recorded as its bits"),
    }
}

/// Declares methods that have the same parameters, write as many of them, and are emitted alike.
macro_rules! methods {
    ($parameters:tt writes $results:literal as $emit:ident: $($mnemonic:ident $method:ident),*) => {
        impl FunctionBuilder {
            $(methods!(@one $parameters $results $emit $mnemonic $method);)*
        }
    };
    (
        @one ($($operand:ident: $type:ident),* $(; $kind:ident)?)
        $results:literal $emit:ident $mnemonic:ident $method:ident
    ) => {
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
        #[inline(always)]
        #[track_caller]
        #[allow(unused_parens)]
        pub fn $method<$($type,)* $($kind)?>(&mut self, $($operand: $type),*)
        where
            ($($type,)*): Operands<(mnemonics::$mnemonic $(, $kind)?)>,
        {
            static METHOD: Widened = Widened {
                name: stringify!($method),
                results: $results,
                emit: emit!($emit, $method),
            };
            self.open.location = Location::caller();
            ($($operand,)*).record(self, |f, operands| f.record_widened(&METHOD, operands));
        }
    };
}

methods!((rd: D, rn: N, source: S) writes 1 as binary:
    Add add, Adds adds, Sub sub, Subs subs, Adc adc, Adcs adcs, Sbc sbc, Sbcs sbcs,
    And and, Ands ands, Bic bic, Bics bics, Orr orr, Orn orn, Eor eor, Eon eon,
    Mul mul, Mneg mneg, Sdiv sdiv, Udiv udiv, Smulh smulh, Umulh umulh,
    Smull smull, Umull umull, Smnegl smnegl, Umnegl umnegl,
    Smax smax, Smin smin, Umax umax, Umin umin);
methods!((rd: D, rn: N, amount: A; Kind) writes 1 as binary: Lsl lsl, Lsr lsr, Asr asr, Ror ror);
methods!((rd: D, rn: N, source: S, ra: A) writes 1 as accumulate:
    Madd madd, Msub msub, Smaddl smaddl, Umaddl umaddl, Smsubl smsubl, Umsubl umsubl);
methods!((rn: N, source: S) writes 0 as source: Cmp cmp, Cmn cmn, Tst tst);
methods!((rd: D, source: S) writes 1 as source: Neg neg, Negs negs, Ngc ngc, Ngcs ngcs, Mvn mvn);
methods!((rt: T, address: A) writes 1 as any: Ldr ldr);
methods!((rt: T, address: A) writes 0 as any: Str str);
methods!((rt: T, address: A) writes 1 as integer:
    Ldrb ldrb, Ldrh ldrh, Ldrsb ldrsb, Ldrsh ldrsh, Ldrsw ldrsw);
methods!((rt: T, address: A) writes 0 as integer: Strb strb, Strh strh);
methods!((rt: T, rt2: U, address: A) writes 2 as pair: Ldp ldp);
methods!((rt: T, rt2: U, address: A) writes 0 as pair: Stp stp);
methods!((rt: T, rt2: U, address: A) writes 2 as integers: Ldpsw ldpsw);
methods!((rd: D, source: S) writes 1 as float: Fmov fmov);
methods!((rn: N, source: S) writes 0 as float: Fcmp fcmp, Fcmpe fcmpe);
methods!((rt: T, value: V) writes 1 as literal: LoadLiteral load_literal);

macro_rules! conditional_comparisons {
    ($($method:ident),*) => {$(
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
        #[inline]
        #[track_caller]
        pub fn $method<N, S>(&mut self, rn: Gpr<N>, source: S, flags: Nzcv, cond: Cond)
        where
            N: GeneralSize + SameSize<S::Size>,
            S: IntoSource,
        {
            static METHOD: Widened = Widened {
                name: stringify!($method),
                results: 0,
                emit: |masm, at| {
                    if let [rn, source, Operand::Nzcv(flags), Operand::Cond(cond)] = *at {
                        masm.$method(typed::<Reg>(rn), typed::<Source>(source), flags, cond);
                    }
                },
            };
            self.open.location = Location::caller();
            let source = source.into().operand();
            self.record_widened(&METHOD, &[rn.untyped().into(), source, flags.into(), cond.into()]);
        }
    )*};
}

/// The branches on a register and a source.
macro_rules! branches {
    ([$($bound:tt)*] $($method:ident),*) => { branches!(@each ($($bound)*) $($method)*); };
    (@each $bound:tt $($method:ident)*) => { $(branches!(@one $bound $method);)* };
    (@one ($($bound:tt)*) $method:ident) => {
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
        #[inline]
        #[track_caller]
        pub fn $method<N, S>(&mut self, rn: Gpr<N>, source: S, to: impl $($bound)*)
        where
            N: GeneralSize + SameSize<S::Size>,
            S: IntoSource,
        {
            static METHOD: Widened = Widened {
                name: stringify!($method),
                results: 0,
                emit: |masm, at| {
                    if let [rn, source, Operand::Destination(to)] = *at {
                        masm.$method(typed::<Reg>(rn), typed::<Source>(source), to);
                    }
                },
            };
            let (source, to) = (source.into().operand(), Operand::Destination(to.into()));
            self.record_branch(&METHOD, &[rn.untyped().into(), source, to]);
        }
    };
}

impl FunctionBuilder {
    conditional_comparisons!(ccmp, ccmn);
    branches!([IsDestination] cbeq, cbne, cbgt, cbge, cblt, cble, cbhi, cbhs, cblo, cbls);
    branches!([Into<Destination>] jump_if_any_set, jump_if_all_clear);

    /// As [`MacroAssembler::csel`].
    #[inline]
    #[track_caller]
    pub fn csel<D, A, B>(&mut self, rd: Gpr<D>, chosen: A, otherwise: B, cond: Cond)
    where
        D: GeneralSize + SameSize<A::Size> + SameSize<B::Size>,
        A: IntoSource,
        B: IntoSource,
    {
        static CSEL: Widened = Widened {
            name: "csel",
            results: 1,
            emit: |masm, at| {
                if let [rd, chosen, otherwise, Operand::Cond(cond)] = *at {
                    let [chosen, otherwise] = [chosen, otherwise].map(typed::<Source>);
                    masm.csel(typed::<Reg>(rd), chosen, otherwise, cond);
                }
            },
        };
        self.open.location = Location::caller();
        let [chosen, otherwise] = [chosen.into(), otherwise.into()].map(Source::operand);
        self.record_widened(
            &CSEL,
            &[rd.untyped().into(), chosen, otherwise, cond.into()],
        );
    }

    /// As [`MacroAssembler::compare_and_branch`].
    #[inline]
    #[track_caller]
    pub fn compare_and_branch<N, S>(
        &mut self,
        rn: Gpr<N>,
        source: S,
        cond: Cond,
        to: impl Into<Destination>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        static METHOD: Widened = Widened {
            name: "compare_and_branch",
            results: 0,
            emit: |masm, at| {
                if let [rn, source, Operand::Cond(cond), Operand::Destination(to)] = *at {
                    masm.compare_and_branch(typed::<Reg>(rn), typed::<Source>(source), cond, to);
                }
            },
        };
        let (source, to) = (source.into().operand(), Operand::Destination(to.into()));
        self.record_branch(&METHOD, &[rn.untyped().into(), source, cond.into(), to]);
    }
}
