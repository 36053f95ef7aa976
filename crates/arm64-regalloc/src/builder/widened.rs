//! The instructions that the macro assembler widens. Each takes the same operands here, and is
//! emitted by the same method.

use core::panic::Location;

use arm64_asm::internal::sizes::{IsDestination, SameSize};
use arm64_asm::internal::{Form, encode, forms};
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Destination, Gpr, Imm, Operand};
use arm64_asm::prelude::*;
use arm64_masm::internal::{Operands, mnemonics, operations};
use arm64_masm::{AnyReg, IntoSource, MacroAssembler, Source};

use super::FunctionBuilder;
use super::forms::copy_of;
use super::words::Template;
use crate::Pinnable;
use crate::program::{Mention, Op, Timing, Unit, UnitKind, Widened};

/// An operand as the type that it was recorded from.
#[inline(always)]
fn typed<T: Pinnable>(operand: Operand) -> T {
    T::restore(operand).expect("an operand keeps its type")
}

static MOV: Widened = Widened {
    name: "mov",
    results: 1,
    emit: emit_move,
};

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
        if let [registers @ .., Operand::Mem(address)] = operands {
            self.check_transfer(method, registers, *address);
        }
        let start = self.add_operands(method.results, operands);
        self.add_instruction(Op::Widened(method), start, UnitKind::Plain);
    }

    /// Records a macro whose last operand is where it may branch to.
    #[track_caller]
    pub(super) fn record_branch(&mut self, method: &'static Widened, operands: &[Operand]) {
        self.open.location = Location::caller();
        self.record_common_branch(method, operands);
    }

    pub(super) fn record_common_branch(&mut self, method: &'static Widened, operands: &[Operand]) {
        if let [Operand::Destination(_)] = operands {
            self.open.flags |= Unit::ENDS | Unit::JUMP;
        }
        let start = self.program.operands.len();
        // Only the first two operands of a branch may have registers.
        for &operand in operands.iter().take(2) {
            if !matches!(
                operand,
                Operand::Imm(_) | Operand::Cond(_) | Operand::Destination(_)
            ) {
                operand.rename(
                    #[inline(always)]
                    |named| self.mention(named, Mention::READ),
                );
            }
        }
        self.program.operands.extend_from_slice(operands);
        if let Some(&Operand::Destination(destination)) = operands.last() {
            self.add_edge(destination, Timing::AfterWrites);
        }
        self.add_instruction(Op::Widened(method), start, UnitKind::Plain);
    }

    pub(super) fn record_move(&mut self, operands: &[Operand]) {
        let start = self.add_operands(1, operands);
        self.add_instruction(Op::Widened(&MOV), start, copy_of(operands));
    }

    #[inline(always)]
    pub(super) fn record_constant(&mut self, rd: Operand, value: Imm) {
        let encode = |it: &mut Template<'_>| it.constant(rd, value);
        self.record_word_or::<1>(&MOV, &[rd, value.into()], encode, Self::record_widened);
    }

    /// As [`MacroAssembler::mov`]. A copy between virtual registers often costs nothing.
    #[track_caller]
    pub fn mov<D, S>(&mut self, rd: D, source: S)
    where
        (D, S): Operands<mnemonics::Mov>,
    {
        self.open.location = Location::caller();
        (rd, source).record(
            self,
            #[inline(always)]
            |f, at| {
                let Operand::Imm(value) = at[1] else {
                    return f.record_move(at);
                };
                f.record_constant(at[0], value);
            },
        );
    }
}

/// The method that emits `form`, if that is one of the commonest branches. It spares them the
/// search of the table.
pub(super) fn common_branch(form: &Form, operands: &[Operand]) -> Option<&'static Widened> {
    use Operand::{Cond, Destination as To, Imm, Reg};
    macro_rules! methods {
        ($($form:ident $method:ident [$($operand:ident($name:ident) $(. $value:ident)?),*];)*) => {$(
            if core::ptr::eq(form, &forms::$form) {
                static METHOD: Widened = Widened {
                    name: forms::$form.mnemonic,
                    results: 0,
                    emit: |masm, at| {
                        if let [$($operand($name)),*] = *at {
                            masm.$method($($name $(.$value())?),*);
                        }
                    },
                };
                return matches!(operands, [$($operand(_)),*]).then_some(&METHOD);
            }
        )*};
    }
    methods! {
        B_DESTINATION b [To(to)];
        CBZ_REG_DESTINATION cbz [Reg(rt), To(to)];
        CBNZ_REG_DESTINATION cbnz [Reg(rt), To(to)];
        TBZ_REG_IMM_DESTINATION tbz [Reg(rt), Imm(bit).value, To(to)];
        TBNZ_REG_IMM_DESTINATION tbnz [Reg(rt), Imm(bit).value, To(to)];
        B_COND_COND_DESTINATION b_cond [Cond(cond), To(to)];
    }
    None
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
/// After `=` is the method of [`Template`] that may make one a word.
macro_rules! methods {
    (
        $parameters:tt writes $results:literal as $emit:ident:
        $($mnemonic:ident $method:ident $(= $template:ident $encoder:tt)?),*
    ) => {
        impl FunctionBuilder {
            $(methods!(@one $parameters $results $emit $mnemonic $method $($template $encoder)?);)*
        }
    };
    (@record $f:ident $method:ident $results:literal $at:ident) => {
        $f.record_widened(&$method, $at)
    };
    (@record $f:ident $method:ident $results:literal $at:ident $template:ident($($encoder:path),*)) => {
        $f.record_word_or::<$results>(
            &$method,
            $at,
            #[inline(always)]
            |template| template.$template($at $(, $encoder)*),
            Self::record_widened,
        )
    };
    (
        @one ($($operand:ident: $type:ident),* $(; $kind:ident)?)
        $results:literal $emit:ident $mnemonic:ident $method:ident $($word:tt)*
    ) => {
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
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
            ($($operand,)*).record(self, #[inline(always)] |f, at| methods!(@record f METHOD $results at $($word)*));
        }
    };
}

methods!((rd: D, rn: N, source: S) writes 1 as binary:
    Add add = binary(operations::Add),
    Adds adds = binary(operations::Adds),
    Sub sub = binary(operations::Sub),
    Subs subs = binary(operations::Subs),
    Adc adc = binary(operations::Adc),
    Adcs adcs = binary(operations::Adcs),
    Sbc sbc = binary(operations::Sbc),
    Sbcs sbcs = binary(operations::Sbcs),
    And and = binary(operations::And),
    Ands ands = binary(operations::Ands),
    Bic bic = binary(operations::Bic),
    Bics bics = binary(operations::Bics),
    Orr orr = binary(operations::Orr),
    Orn orn = binary(operations::Orn),
    Eor eor = binary(operations::Eor),
    Eon eon = binary(operations::Eon),
    Mul mul = product(encode::mul_reg_reg_reg),
    Mneg mneg = product(encode::mneg_reg_reg_reg),
    Sdiv sdiv = product(encode::sdiv_reg_reg_reg),
    Udiv udiv = product(encode::udiv_reg_reg_reg),
    Smulh smulh = product(encode::smulh_reg_reg_reg),
    Umulh umulh = product(encode::umulh_reg_reg_reg),
    Smull smull = product(encode::smull_reg_reg_reg),
    Umull umull = product(encode::umull_reg_reg_reg),
    Smnegl smnegl = product(encode::smnegl_reg_reg_reg),
    Umnegl umnegl = product(encode::umnegl_reg_reg_reg),
    Smax smax, Smin smin, Umax umax, Umin umin);
methods!((rd: D, rn: N, amount: A; Kind) writes 1 as binary: Lsl lsl, Lsr lsr, Asr asr, Ror ror);
methods!((rd: D, rn: N, source: S, ra: A) writes 1 as accumulate:
    Madd madd = accumulation(encode::madd_reg_reg_reg_reg),
    Msub msub = accumulation(encode::msub_reg_reg_reg_reg),
    Smaddl smaddl = accumulation(encode::smaddl_reg_reg_reg_reg),
    Umaddl umaddl = accumulation(encode::umaddl_reg_reg_reg_reg),
    Smsubl smsubl = accumulation(encode::smsubl_reg_reg_reg_reg),
    Umsubl umsubl = accumulation(encode::umsubl_reg_reg_reg_reg));
methods!((rn: N, source: S) writes 0 as source:
    Cmp cmp = comparison(operations::Subs),
    Cmn cmn = comparison(operations::Adds),
    Tst tst = comparison(operations::Ands));
methods!((rd: D, source: S) writes 1 as source:
    Neg neg = unary(operations::Sub),
    Negs negs = unary(operations::Subs),
    Ngc ngc = unary(operations::Sbc),
    Ngcs ngcs = unary(operations::Sbcs),
    Mvn mvn = unary(operations::Orn));
methods!((rt: T, address: A) writes 1 as any: Ldr ldr = access_any(encode::ldr_reg_mem, encode::ldr_fp_reg_mem));
methods!((rt: T, address: A) writes 0 as any: Str str = access_any(encode::str_reg_mem, encode::str_fp_reg_mem));
methods!((rt: T, address: A) writes 1 as integer:
    Ldrb ldrb = access(encode::ldrb_reg_mem),
    Ldrh ldrh = access(encode::ldrh_reg_mem),
    Ldrsb ldrsb = access(encode::ldrsb_reg_mem),
    Ldrsh ldrsh = access(encode::ldrsh_reg_mem),
    Ldrsw ldrsw = access(encode::ldrsw_reg_mem));
methods!((rt: T, address: A) writes 0 as integer:
    Strb strb = access(encode::strb_reg_mem),
    Strh strh = access(encode::strh_reg_mem));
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
        let at = &[rd.untyped().into(), chosen, otherwise, cond.into()];
        self.record_word_or::<1>(&CSEL, at, |it| it.selection(at, cond), Self::record_widened);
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
