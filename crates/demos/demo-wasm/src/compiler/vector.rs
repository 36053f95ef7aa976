//! Vectors of 128 bits. Most operators are one instruction of Advanced SIMD.

use anyhow::{Result, bail};
use arm64_regalloc::masm::AnyReg;
use arm64_regalloc::masm::asm::operand::{Lane, Vector};
use arm64_regalloc::prelude::*;
use wasmparser::MemArg;
use wasmparser::Operator::{self, *};

use super::operands::{Condition, float};
use super::{Compiler, F};

use Arrangement::{V2D as D2, V2S as S2, V4H as H4, V4S as S4, V8B as B8, V8H as H8, V16B as B16};
use Element::{B, D, H, Q, S};
use Signedness::{Signed, Unsigned};

type Unary = fn(&mut F, Vector, Vector);
type Binary = fn(&mut F, Vector, Vector, Vector);
/// Two instructions, each with the arrangement of its result.
type Chain = (Unary, Arrangement, Unary, Arrangement);

/// A row is a method with its second argument, and the operators that it translates. Each comes
/// after the method's first argument, which is the arrangement of its operands.
macro_rules! by_lanes {
    ($($method:ident $arguments:tt: $($lanes:ident $operator:ident),*;)*) => {
        impl Compiler<'_> {
            #[allow(unused_parens)]
            fn translate_by_lanes(&mut self, operator: &Operator<'_>) -> Result<()> {
                match operator {
                    $($($operator => self.$method($lanes, $arguments),)*)*
                    _ => bail!("{operator:?} is no operator of WebAssembly 2.0"),
                }
                Ok(())
            }
        }
    };
}

by_lanes! {
    map(F::mvn): B16 V128Not;
    zip(F::and): B16 V128And;
    zip(F::bic): B16 V128AndNot;
    zip(F::orr): B16 V128Or;
    zip(F::eor): B16 V128Xor;
    zip(|f, rd, rn, rm| f.tbl(rd, rn.list(1), rm)): B16 I8x16Swizzle;
    splat(F::dup): B16 I8x16Splat, H8 I16x8Splat, S4 I32x4Splat, D2 I64x2Splat;
    map(splat_first): S4 F32x4Splat, D2 F64x2Splat;
    test(F::test_all_lanes): B16 I8x16AllTrue, H8 I16x8AllTrue, S4 I32x4AllTrue, D2 I64x2AllTrue;
    test(|f, rn| f.test_any_bit(rn.register())): B16 V128AnyTrue;
    gather(F::sign_bits): B16 I8x16Bitmask, H8 I16x8Bitmask, S4 I32x4Bitmask, D2 I64x2Bitmask;

    zip(F::cmeq): B16 I8x16Eq, H8 I16x8Eq, S4 I32x4Eq, D2 I64x2Eq;
    inverted(F::cmeq): B16 I8x16Ne, H8 I16x8Ne, S4 I32x4Ne, D2 I64x2Ne;
    zip(F::cmgt): B16 I8x16GtS, H8 I16x8GtS, S4 I32x4GtS, D2 I64x2GtS;
    zip(F::cmge): B16 I8x16GeS, H8 I16x8GeS, S4 I32x4GeS, D2 I64x2GeS;
    zip(F::cmhi): B16 I8x16GtU, H8 I16x8GtU, S4 I32x4GtU;
    zip(F::cmhs): B16 I8x16GeU, H8 I16x8GeU, S4 I32x4GeU;
    swapped(F::cmgt): B16 I8x16LtS, H8 I16x8LtS, S4 I32x4LtS, D2 I64x2LtS;
    swapped(F::cmge): B16 I8x16LeS, H8 I16x8LeS, S4 I32x4LeS, D2 I64x2LeS;
    swapped(F::cmhi): B16 I8x16LtU, H8 I16x8LtU, S4 I32x4LtU;
    swapped(F::cmhs): B16 I8x16LeU, H8 I16x8LeU, S4 I32x4LeU;

    map(F::abs): B16 I8x16Abs, H8 I16x8Abs, S4 I32x4Abs, D2 I64x2Abs;
    map(F::neg): B16 I8x16Neg, H8 I16x8Neg, S4 I32x4Neg, D2 I64x2Neg;
    map(F::cnt): B16 I8x16Popcnt;
    zip(F::add): B16 I8x16Add, H8 I16x8Add, S4 I32x4Add, D2 I64x2Add;
    zip(F::sub): B16 I8x16Sub, H8 I16x8Sub, S4 I32x4Sub, D2 I64x2Sub;
    zip(F::mul_lanes): H8 I16x8Mul, S4 I32x4Mul, D2 I64x2Mul;
    zip(F::sqadd): B16 I8x16AddSatS, H8 I16x8AddSatS;
    zip(F::uqadd): B16 I8x16AddSatU, H8 I16x8AddSatU;
    zip(F::sqsub): B16 I8x16SubSatS, H8 I16x8SubSatS;
    zip(F::uqsub): B16 I8x16SubSatU, H8 I16x8SubSatU;
    zip(F::urhadd): B16 I8x16AvgrU, H8 I16x8AvgrU;
    zip(F::sqrdmulh): H8 I16x8Q15MulrSatS;
    zip(F::smin): B16 I8x16MinS, H8 I16x8MinS, S4 I32x4MinS;
    zip(F::umin): B16 I8x16MinU, H8 I16x8MinU, S4 I32x4MinU;
    zip(F::smax): B16 I8x16MaxS, H8 I16x8MaxS, S4 I32x4MaxS;
    zip(F::umax): B16 I8x16MaxU, H8 I16x8MaxU, S4 I32x4MaxU;
    shift_lanes(None): B16 I8x16Shl, H8 I16x8Shl, S4 I32x4Shl, D2 I64x2Shl;
    shift_lanes(Some(Signed)): B16 I8x16ShrS, H8 I16x8ShrS, S4 I32x4ShrS, D2 I64x2ShrS;
    shift_lanes(Some(Unsigned)): B16 I8x16ShrU, H8 I16x8ShrU, S4 I32x4ShrU, D2 I64x2ShrU;

    narrow(F::sqxtn, F::sqxtn2): H8 I8x16NarrowI16x8S, S4 I16x8NarrowI32x4S;
    narrow(F::sqxtun, F::sqxtun2): H8 I8x16NarrowI16x8U, S4 I16x8NarrowI32x4U;
    widen(F::sxtl): B8 I16x8ExtendLowI8x16S, H4 I32x4ExtendLowI16x8S, S2 I64x2ExtendLowI32x4S;
    widen(F::uxtl): B8 I16x8ExtendLowI8x16U, H4 I32x4ExtendLowI16x8U, S2 I64x2ExtendLowI32x4U;
    widen(F::sxtl2): B16 I16x8ExtendHighI8x16S, H8 I32x4ExtendHighI16x8S, S4 I64x2ExtendHighI32x4S;
    widen(F::uxtl2): B16 I16x8ExtendHighI8x16U, H8 I32x4ExtendHighI16x8U, S4 I64x2ExtendHighI32x4U;
    widen(F::saddlp): B16 I16x8ExtAddPairwiseI8x16S, H8 I32x4ExtAddPairwiseI16x8S;
    widen(F::uaddlp): B16 I16x8ExtAddPairwiseI8x16U, H8 I32x4ExtAddPairwiseI16x8U;
    long(F::smull): B8 I16x8ExtMulLowI8x16S, H4 I32x4ExtMulLowI16x8S, S2 I64x2ExtMulLowI32x4S;
    long(F::umull): B8 I16x8ExtMulLowI8x16U, H4 I32x4ExtMulLowI16x8U, S2 I64x2ExtMulLowI32x4U;
    long(F::smull2): B16 I16x8ExtMulHighI8x16S, H8 I32x4ExtMulHighI16x8S, S4 I64x2ExtMulHighI32x4S;
    long(F::umull2): B16 I16x8ExtMulHighI8x16U, H8 I32x4ExtMulHighI16x8U, S4 I64x2ExtMulHighI32x4U;
    long(dot_product): H8 I32x4DotI16x8S;

    zip(F::fcmeq): S4 F32x4Eq, D2 F64x2Eq;
    inverted(F::fcmeq): S4 F32x4Ne, D2 F64x2Ne;
    zip(F::fcmgt): S4 F32x4Gt, D2 F64x2Gt;
    zip(F::fcmge): S4 F32x4Ge, D2 F64x2Ge;
    swapped(F::fcmgt): S4 F32x4Lt, D2 F64x2Lt;
    swapped(F::fcmge): S4 F32x4Le, D2 F64x2Le;
    map(F::fabs): S4 F32x4Abs, D2 F64x2Abs;
    map(F::fneg): S4 F32x4Neg, D2 F64x2Neg;
    map(F::fsqrt): S4 F32x4Sqrt, D2 F64x2Sqrt;
    map(F::frintp): S4 F32x4Ceil, D2 F64x2Ceil;
    map(F::frintm): S4 F32x4Floor, D2 F64x2Floor;
    map(F::frintz): S4 F32x4Trunc, D2 F64x2Trunc;
    map(F::frintn): S4 F32x4Nearest, D2 F64x2Nearest;
    zip(F::fadd): S4 F32x4Add, D2 F64x2Add;
    zip(F::fsub): S4 F32x4Sub, D2 F64x2Sub;
    zip(F::fmul): S4 F32x4Mul, D2 F64x2Mul;
    zip(F::fdiv): S4 F32x4Div, D2 F64x2Div;
    zip(F::fmin): S4 F32x4Min, D2 F64x2Min;
    zip(F::fmax): S4 F32x4Max, D2 F64x2Max;
    second_if(F::fcmgt): S4 F32x4PMin, D2 F64x2PMin;
    second_if(|f, rd, rn, rm| f.fcmgt(rd, rm, rn)): S4 F32x4PMax, D2 F64x2PMax;

    map(F::fcvtzs): S4 I32x4TruncSatF32x4S;
    map(F::fcvtzu): S4 I32x4TruncSatF32x4U;
    map(F::scvtf): S4 F32x4ConvertI32x4S;
    map(F::ucvtf): S4 F32x4ConvertI32x4U;
    widen(F::fcvtl): S2 F64x2PromoteLowF32x4;
    map(|f, rd, rn| f.fcvtn(rd.register().s2(), rn)): D2 F32x4DemoteF64x2Zero;
    chain(F::fcvtzs, D2, F::sqxtn, S2): D2 I32x4TruncSatF64x2SZero;
    chain(F::fcvtzu, D2, F::uqxtn, S2): D2 I32x4TruncSatF64x2UZero;
    chain(F::sxtl, D2, F::scvtf, D2): S2 F64x2ConvertLowI32x4S;
    chain(F::uxtl, D2, F::ucvtf, D2): S2 F64x2ConvertLowI32x4U;
}

impl Compiler<'_> {
    pub fn translate_vector(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            V128Const { value } => {
                let rd = self.vector_result();
                self.f.mov_vector(rd, value.i128() as u128);
            }
            V128Load8x8S { memarg } => self.load_part(memarg, D).widen(B8, F::sxtl),
            V128Load8x8U { memarg } => self.load_part(memarg, D).widen(B8, F::uxtl),
            V128Load16x4S { memarg } => self.load_part(memarg, D).widen(H4, F::sxtl),
            V128Load16x4U { memarg } => self.load_part(memarg, D).widen(H4, F::uxtl),
            V128Load32x2S { memarg } => self.load_part(memarg, D).widen(S2, F::sxtl),
            V128Load32x2U { memarg } => self.load_part(memarg, D).widen(S2, F::uxtl),
            V128Load8Splat { memarg } => self.load_part(memarg, B).map(B16, splat_first),
            V128Load16Splat { memarg } => self.load_part(memarg, H).map(H8, splat_first),
            V128Load32Splat { memarg } => self.load_part(memarg, S).map(S4, splat_first),
            V128Load64Splat { memarg } => self.load_part(memarg, D).map(D2, splat_first),
            V128Load32Zero { memarg } => _ = self.load_part(memarg, S),
            V128Load64Zero { memarg } => _ = self.load_part(memarg, D),
            V128Load8Lane { memarg, lane } => self.swap().load_part(memarg, B).replace(B, lane),
            V128Load16Lane { memarg, lane } => self.swap().load_part(memarg, H).replace(H, lane),
            V128Load32Lane { memarg, lane } => self.swap().load_part(memarg, S).replace(S, lane),
            V128Load64Lane { memarg, lane } => self.swap().load_part(memarg, D).replace(D, lane),
            V128Store8Lane { memarg, lane } => self.store_lane(memarg, B, lane),
            V128Store16Lane { memarg, lane } => self.store_lane(memarg, H, lane),
            V128Store32Lane { memarg, lane } => self.store_lane(memarg, S, lane),
            V128Store64Lane { memarg, lane } => self.store_lane(memarg, D, lane),

            I8x16ExtractLaneS { lane } => self.extract(B, lane, F::smov),
            I8x16ExtractLaneU { lane } => self.extract(B, lane, F::umov),
            I16x8ExtractLaneS { lane } => self.extract(H, lane, F::smov),
            I16x8ExtractLaneU { lane } => self.extract(H, lane, F::umov),
            I32x4ExtractLane { lane } => self.extract(S, lane, F::umov),
            I64x2ExtractLane { lane } => self.extract(D, lane, F::umov),
            F32x4ExtractLane { lane } => self.extract_float(S, lane),
            F64x2ExtractLane { lane } => self.extract_float(D, lane),
            I8x16ReplaceLane { lane } => self.replace(B, lane),
            I16x8ReplaceLane { lane } => self.replace(H, lane),
            I32x4ReplaceLane { lane } | F32x4ReplaceLane { lane } => self.replace(S, lane),
            I64x2ReplaceLane { lane } | F64x2ReplaceLane { lane } => self.replace(D, lane),
            I8x16Shuffle { lanes } => {
                let (rm, rn, rd) = (self.pop_vector(), self.pop_vector(), self.vector_result());
                let indices = self.f.new_v();
                self.f.mov_vector(indices, u128::from_le_bytes(lanes));
                self.f.table_lookup(rd.b16(), &[rn, rm], indices.b16());
            }
            V128Bitselect => {
                let (mask, rm, rn) = (self.pop_vector(), self.pop_vector(), self.pop_vector());
                let rd = self.vector_result();
                self.f.select_bits(rd, mask, rn, rm);
            }
            _ => return self.translate_by_lanes(operator),
        }
        Ok(())
    }

    fn pop_vector(&mut self) -> VReg {
        self.pop_float().v()
    }

    fn vector_result(&mut self) -> VReg {
        self.float_result(Q).v()
    }

    fn map(&mut self, lanes: Arrangement, emit: Unary) {
        let (rn, rd) = (self.pop_vector(), self.vector_result());
        emit(&mut self.f, rd.arranged(lanes), rn.arranged(lanes));
    }

    fn widen(&mut self, lanes: Arrangement, emit: Unary) {
        let (rn, rd) = (self.pop_vector(), self.vector_result());
        emit(&mut self.f, rd.arranged(wider(lanes)), rn.arranged(lanes));
    }

    fn chain(&mut self, lanes: Arrangement, (first, middle, then, last): Chain) {
        let (rn, rd) = (self.pop_vector(), self.vector_result());
        first(&mut self.f, rd.arranged(middle), rn.arranged(lanes));
        then(&mut self.f, rd.arranged(last), rd.arranged(middle));
    }

    /// The two operands of a binary operator.
    fn pop_pair(&mut self, lanes: Arrangement) -> [Vector; 2] {
        let (rm, rn) = (self.pop_vector(), self.pop_vector());
        [rn.arranged(lanes), rm.arranged(lanes)]
    }

    fn zip(&mut self, lanes: Arrangement, emit: Binary) {
        let ([rn, rm], rd) = (self.pop_pair(lanes), self.vector_result());
        emit(&mut self.f, rd.arranged(lanes), rn, rm);
    }

    fn long(&mut self, lanes: Arrangement, emit: Binary) {
        let ([rn, rm], rd) = (self.pop_pair(lanes), self.vector_result());
        emit(&mut self.f, rd.arranged(wider(lanes)), rn, rm);
    }

    fn swapped(&mut self, lanes: Arrangement, emit: Binary) {
        self.swap().zip(lanes, emit);
    }

    fn inverted(&mut self, lanes: Arrangement, emit: Binary) {
        self.zip(lanes, emit);
        self.map(B16, F::mvn);
    }

    /// Takes the second operand's lanes where the comparison holds, and otherwise the first's.
    fn second_if(&mut self, lanes: Arrangement, compare: Binary) {
        let ([rn, rm], mask, rd) = (self.pop_pair(lanes), self.f.new_v(), self.vector_result());
        compare(&mut self.f, mask.arranged(lanes), rn, rm);
        self.f.select_bits(rd, mask, rm.register(), rn.register());
    }

    fn narrow(&mut self, lanes: Arrangement, (lower, upper): (Unary, Unary)) {
        let ([rn, rm], rd) = (self.pop_pair(lanes), self.f.new_v());
        let (half, whole) = if lanes == H8 { (B8, B16) } else { (H4, H8) };
        lower(&mut self.f, rd.arranged(half), rn);
        upper(&mut self.f, rd.arranged(whole), rm);
        self.push_temporary(rd.q());
    }

    /// A shift to the right has a sign.
    fn shift_lanes(&mut self, lanes: Arrangement, sign: Option<Signedness>) {
        let (amount, rn) = (self.pop_source(), self.pop_vector().arranged(lanes));
        let rd = self.vector_result().arranged(lanes);
        match sign {
            Some(sign) => self.f.shift_lanes_right(sign, rd, rn, amount),
            None => self.f.shift_lanes_left(rd, rn, amount),
        }
    }

    fn test(&mut self, lanes: Arrangement, emit: fn(&mut F, Vector) -> Cond) {
        let rn = self.pop_vector();
        let cond = emit(&mut self.f, rn.arranged(lanes));
        self.push_condition(Condition::Flags(cond));
    }

    fn gather(&mut self, lanes: Arrangement, emit: fn(&mut F, Reg, Vector)) {
        let (rn, rd) = (self.pop_vector(), self.general_result(Width::W32));
        emit(&mut self.f, rd, rn.arranged(lanes));
    }

    /// Pushes a vector with one element from the memory, and zeros above it.
    fn load_part(&mut self, memarg: MemArg, size: Element) -> &mut Self {
        let (access, rd) = (self.pop_access(memarg, size), self.f.new_v());
        self.guarded(access).ldr(rd.scalar(size), access.address);
        self.push_temporary(rd.q());
        self
    }

    fn store_lane(&mut self, memarg: MemArg, size: Element, lane: u8) {
        let (rn, value) = (self.pop_vector(), self.f.new_v().scalar(size));
        self.f.dup(value, rn.scalar(size).lane(lane));
        self.push_temporary(value);
        self.store(memarg, size);
    }

    fn splat(&mut self, lanes: Arrangement, emit: fn(&mut F, Vector, Reg)) {
        let (rn, rd) = (self.pop_general(), self.vector_result());
        emit(&mut self.f, rd.arranged(lanes), rn);
    }

    fn extract(&mut self, size: Element, lane: u8, emit: fn(&mut F, Reg, Lane)) {
        let rn = self.pop_vector();
        let rd = self.general_result(if size == D { Width::W64 } else { Width::W32 });
        emit(&mut self.f, rd, rn.scalar(size).lane(lane));
    }

    fn extract_float(&mut self, size: Element, lane: u8) {
        let (rn, rd) = (self.pop_vector(), self.float_result(size));
        self.f.dup(rd, rn.scalar(size).lane(lane));
    }

    fn replace(&mut self, size: Element, lane: u8) {
        // The value is a scalar or has just been loaded, so it is not where the result goes.
        let (value, rn, rd) = (self.pop_register(), self.pop_vector(), self.vector_result());
        self.f.mov(rd.q(), rn.q());
        let lane = rd.scalar(size).lane(lane);
        match value {
            AnyReg::General(value) => self.f.ins(lane, value),
            _ => self.f.ins(lane, float(value).v().scalar(size).lane(0)),
        }
    }
}

/// A whole vector of lanes that are twice as wide.
fn wider(lanes: Arrangement) -> Arrangement {
    match lanes.element() {
        B => H8,
        H => S4,
        _ => D2,
    }
}

fn splat_first(f: &mut F, rd: Vector, rn: Vector) {
    f.dup(rd, rn.register().scalar(rn.arrangement().element()).lane(0));
}

fn dot_product(f: &mut F, rd: Vector, rn: Vector, rm: Vector) {
    let (lower, upper) = (f.new_v().s4(), f.new_v().s4());
    f.smull(lower, rn.register().h4(), rm.register().h4());
    f.smull2(upper, rn, rm);
    f.addp(rd, lower, upper);
}
