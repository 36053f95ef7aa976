//! Vectors of 128 bits. Most operators are one instruction of Advanced SIMD.

use anyhow::{Result, bail};
use arm64_regalloc::masm::AnyReg;
use arm64_regalloc::masm::asm::operand::{Lane, Shift, Vector};
use arm64_regalloc::prelude::*;
use wasmparser::MemArg;
use wasmparser::Operator::{self, *};

use super::Compiler;
use super::operands::{Condition, Operand, float, general};

use Arrangement::{V2D as D2, V2S as S2, V4H as H4, V4S as S4, V8B as B8, V8H as H8, V16B as B16};
use Element::{B, D, H, Q, S};

type F = FunctionBuilder;
type Unary = fn(&mut F, Vector, Vector);
type Binary = fn(&mut F, Vector, Vector, Vector);

impl Compiler<'_> {
    pub fn translate_vector(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            V128Const { value } => {
                let rd = self.vector_result();
                self.f.mov_vector(rd, value.i128() as u128);
            }
            V128Load8x8S { memarg } => self.load_part(memarg, D).map(H8, B8, F::sxtl),
            V128Load8x8U { memarg } => self.load_part(memarg, D).map(H8, B8, F::uxtl),
            V128Load16x4S { memarg } => self.load_part(memarg, D).map(S4, H4, F::sxtl),
            V128Load16x4U { memarg } => self.load_part(memarg, D).map(S4, H4, F::uxtl),
            V128Load32x2S { memarg } => self.load_part(memarg, D).map(D2, S2, F::sxtl),
            V128Load32x2U { memarg } => self.load_part(memarg, D).map(D2, S2, F::uxtl),
            V128Load8Splat { memarg } => self.load_part(memarg, B).splat_first(B16),
            V128Load16Splat { memarg } => self.load_part(memarg, H).splat_first(H8),
            V128Load32Splat { memarg } => self.load_part(memarg, S).splat_first(S4),
            V128Load64Splat { memarg } => self.load_part(memarg, D).splat_first(D2),
            V128Load32Zero { memarg } => _ = self.load_part(memarg, S),
            V128Load64Zero { memarg } => _ = self.load_part(memarg, D),
            V128Load8Lane { memarg, lane } => self.load_lane(memarg, B, lane),
            V128Load16Lane { memarg, lane } => self.load_lane(memarg, H, lane),
            V128Load32Lane { memarg, lane } => self.load_lane(memarg, S, lane),
            V128Load64Lane { memarg, lane } => self.load_lane(memarg, D, lane),
            V128Store8Lane { memarg, lane } => self.store_lane(memarg, B, lane),
            V128Store16Lane { memarg, lane } => self.store_lane(memarg, H, lane),
            V128Store32Lane { memarg, lane } => self.store_lane(memarg, S, lane),
            V128Store64Lane { memarg, lane } => self.store_lane(memarg, D, lane),

            I8x16Splat => self.splat(B16),
            I16x8Splat => self.splat(H8),
            I32x4Splat => self.splat(S4),
            I64x2Splat => self.splat(D2),
            F32x4Splat => self.splat_first(S4),
            F64x2Splat => self.splat_first(D2),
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
            I8x16Swizzle => self.lanes(B16, |f, rd, rn, rm| f.tbl(rd, rn.list(1), rm)),
            I8x16Shuffle { lanes } => {
                let (rm, rn, indices) = (self.pop_vector(), self.pop_vector(), self.f.new_v());
                let (rd, table) = (self.vector_result(), self.f.list([rn, rm]));
                self.f.mov_vector(indices, u128::from_le_bytes(lanes));
                self.f.tbl(rd.b16(), table.b16().list(2), indices.b16());
            }

            V128Not => self.map(B16, B16, F::mvn),
            V128And => self.lanes(B16, F::and),
            V128AndNot => self.lanes(B16, F::bic),
            V128Or => self.lanes(B16, F::orr),
            V128Xor => self.lanes(B16, F::eor),
            V128Bitselect => {
                let (mask, rm, rn) = (self.pop_float(), self.pop_vector(), self.pop_vector());
                let rd = self.f.new_v();
                self.f.mov(rd.q(), mask.q());
                self.f.bsl(rd.b16(), rn.b16(), rm.b16());
                self.push_temporary(rd.q());
            }
            V128AnyTrue => {
                let vector = self.pop_vector();
                self.compare_with_zero(vector, Cond::Ne);
            }

            I8x16Eq => self.lanes(B16, F::cmeq),
            I8x16Ne => self.lanes(B16, not_equal),
            I8x16LtS => self.swapped(B16, F::cmgt),
            I8x16LtU => self.swapped(B16, F::cmhi),
            I8x16GtS => self.lanes(B16, F::cmgt),
            I8x16GtU => self.lanes(B16, F::cmhi),
            I8x16LeS => self.swapped(B16, F::cmge),
            I8x16LeU => self.swapped(B16, F::cmhs),
            I8x16GeS => self.lanes(B16, F::cmge),
            I8x16GeU => self.lanes(B16, F::cmhs),
            I8x16Abs => self.map(B16, B16, F::abs),
            I8x16Neg => self.map(B16, B16, F::neg),
            I8x16Add => self.lanes(B16, F::add),
            I8x16Sub => self.lanes(B16, F::sub),
            I8x16AddSatS => self.lanes(B16, F::sqadd),
            I8x16AddSatU => self.lanes(B16, F::uqadd),
            I8x16SubSatS => self.lanes(B16, F::sqsub),
            I8x16SubSatU => self.lanes(B16, F::uqsub),
            I8x16AvgrU => self.lanes(B16, F::urhadd),
            I8x16MinS => self.lanes(B16, F::smin),
            I8x16MinU => self.lanes(B16, F::umin),
            I8x16MaxS => self.lanes(B16, F::smax),
            I8x16MaxU => self.lanes(B16, F::umax),
            I8x16Shl => self.shift_lanes(B16, Shift::Lsl),
            I8x16ShrS => self.shift_lanes(B16, Shift::Asr),
            I8x16ShrU => self.shift_lanes(B16, Shift::Lsr),
            I8x16AllTrue => self.all_true(B16),
            I8x16Bitmask => self.bitmask(B16),
            I8x16NarrowI16x8S => self.narrow([B8, B16, H8], F::sqxtn, F::sqxtn2),
            I8x16NarrowI16x8U => self.narrow([B8, B16, H8], F::sqxtun, F::sqxtun2),
            I8x16Popcnt => self.map(B16, B16, F::cnt),

            I16x8Eq => self.lanes(H8, F::cmeq),
            I16x8Ne => self.lanes(H8, not_equal),
            I16x8LtS => self.swapped(H8, F::cmgt),
            I16x8LtU => self.swapped(H8, F::cmhi),
            I16x8GtS => self.lanes(H8, F::cmgt),
            I16x8GtU => self.lanes(H8, F::cmhi),
            I16x8LeS => self.swapped(H8, F::cmge),
            I16x8LeU => self.swapped(H8, F::cmhs),
            I16x8GeS => self.lanes(H8, F::cmge),
            I16x8GeU => self.lanes(H8, F::cmhs),
            I16x8Abs => self.map(H8, H8, F::abs),
            I16x8Neg => self.map(H8, H8, F::neg),
            I16x8Add => self.lanes(H8, F::add),
            I16x8Sub => self.lanes(H8, F::sub),
            I16x8Mul => self.lanes(H8, F::mul),
            I16x8AddSatS => self.lanes(H8, F::sqadd),
            I16x8AddSatU => self.lanes(H8, F::uqadd),
            I16x8SubSatS => self.lanes(H8, F::sqsub),
            I16x8SubSatU => self.lanes(H8, F::uqsub),
            I16x8AvgrU => self.lanes(H8, F::urhadd),
            I16x8MinS => self.lanes(H8, F::smin),
            I16x8MinU => self.lanes(H8, F::umin),
            I16x8MaxS => self.lanes(H8, F::smax),
            I16x8MaxU => self.lanes(H8, F::umax),
            I16x8Shl => self.shift_lanes(H8, Shift::Lsl),
            I16x8ShrS => self.shift_lanes(H8, Shift::Asr),
            I16x8ShrU => self.shift_lanes(H8, Shift::Lsr),
            I16x8AllTrue => self.all_true(H8),
            I16x8Bitmask => self.bitmask(H8),
            I16x8ExtendLowI8x16S => self.map(H8, B8, F::sxtl),
            I16x8ExtendHighI8x16S => self.map(H8, B16, F::sxtl2),
            I16x8ExtMulLowI8x16S => self.zip(H8, B8, F::smull),
            I16x8ExtMulHighI8x16S => self.zip(H8, B16, F::smull2),
            I16x8ExtAddPairwiseI8x16S => self.map(H8, B16, F::saddlp),
            I16x8ExtendLowI8x16U => self.map(H8, B8, F::uxtl),
            I16x8ExtendHighI8x16U => self.map(H8, B16, F::uxtl2),
            I16x8ExtMulLowI8x16U => self.zip(H8, B8, F::umull),
            I16x8ExtMulHighI8x16U => self.zip(H8, B16, F::umull2),
            I16x8ExtAddPairwiseI8x16U => self.map(H8, B16, F::uaddlp),
            I16x8NarrowI32x4S => self.narrow([H4, H8, S4], F::sqxtn, F::sqxtn2),
            I16x8NarrowI32x4U => self.narrow([H4, H8, S4], F::sqxtun, F::sqxtun2),
            I16x8Q15MulrSatS => self.lanes(H8, F::sqrdmulh),

            I32x4Eq => self.lanes(S4, F::cmeq),
            I32x4Ne => self.lanes(S4, not_equal),
            I32x4LtS => self.swapped(S4, F::cmgt),
            I32x4LtU => self.swapped(S4, F::cmhi),
            I32x4GtS => self.lanes(S4, F::cmgt),
            I32x4GtU => self.lanes(S4, F::cmhi),
            I32x4LeS => self.swapped(S4, F::cmge),
            I32x4LeU => self.swapped(S4, F::cmhs),
            I32x4GeS => self.lanes(S4, F::cmge),
            I32x4GeU => self.lanes(S4, F::cmhs),
            I32x4Abs => self.map(S4, S4, F::abs),
            I32x4Neg => self.map(S4, S4, F::neg),
            I32x4Add => self.lanes(S4, F::add),
            I32x4Sub => self.lanes(S4, F::sub),
            I32x4Mul => self.lanes(S4, F::mul),
            I32x4MinS => self.lanes(S4, F::smin),
            I32x4MinU => self.lanes(S4, F::umin),
            I32x4MaxS => self.lanes(S4, F::smax),
            I32x4MaxU => self.lanes(S4, F::umax),
            I32x4Shl => self.shift_lanes(S4, Shift::Lsl),
            I32x4ShrS => self.shift_lanes(S4, Shift::Asr),
            I32x4ShrU => self.shift_lanes(S4, Shift::Lsr),
            I32x4AllTrue => self.all_true(S4),
            I32x4Bitmask => self.bitmask(S4),
            I32x4ExtendLowI16x8S => self.map(S4, H4, F::sxtl),
            I32x4ExtendHighI16x8S => self.map(S4, H8, F::sxtl2),
            I32x4ExtMulLowI16x8S => self.zip(S4, H4, F::smull),
            I32x4ExtMulHighI16x8S => self.zip(S4, H8, F::smull2),
            I32x4ExtAddPairwiseI16x8S => self.map(S4, H8, F::saddlp),
            I32x4ExtendLowI16x8U => self.map(S4, H4, F::uxtl),
            I32x4ExtendHighI16x8U => self.map(S4, H8, F::uxtl2),
            I32x4ExtMulLowI16x8U => self.zip(S4, H4, F::umull),
            I32x4ExtMulHighI16x8U => self.zip(S4, H8, F::umull2),
            I32x4ExtAddPairwiseI16x8U => self.map(S4, H8, F::uaddlp),
            I32x4DotI16x8S => self.zip(S4, H8, dot_product),

            I64x2Eq => self.lanes(D2, F::cmeq),
            I64x2Ne => self.lanes(D2, not_equal),
            I64x2LtS => self.swapped(D2, F::cmgt),
            I64x2GtS => self.lanes(D2, F::cmgt),
            I64x2LeS => self.swapped(D2, F::cmge),
            I64x2GeS => self.lanes(D2, F::cmge),
            I64x2Abs => self.map(D2, D2, F::abs),
            I64x2Neg => self.map(D2, D2, F::neg),
            I64x2Add => self.lanes(D2, F::add),
            I64x2Sub => self.lanes(D2, F::sub),
            I64x2Mul => self.lanes(D2, multiply_doublewords),
            I64x2Shl => self.shift_lanes(D2, Shift::Lsl),
            I64x2ShrS => self.shift_lanes(D2, Shift::Asr),
            I64x2ShrU => self.shift_lanes(D2, Shift::Lsr),
            I64x2AllTrue => self.all_true(D2),
            I64x2Bitmask => self.bitmask(D2),
            I64x2ExtendLowI32x4S => self.map(D2, S2, F::sxtl),
            I64x2ExtendHighI32x4S => self.map(D2, S4, F::sxtl2),
            I64x2ExtMulLowI32x4S => self.zip(D2, S2, F::smull),
            I64x2ExtMulHighI32x4S => self.zip(D2, S4, F::smull2),
            I64x2ExtendLowI32x4U => self.map(D2, S2, F::uxtl),
            I64x2ExtendHighI32x4U => self.map(D2, S4, F::uxtl2),
            I64x2ExtMulLowI32x4U => self.zip(D2, S2, F::umull),
            I64x2ExtMulHighI32x4U => self.zip(D2, S4, F::umull2),

            F32x4Eq => self.lanes(S4, F::fcmeq),
            F32x4Ne => self.lanes(S4, floats_not_equal),
            F32x4Lt => self.swapped(S4, F::fcmgt),
            F32x4Gt => self.lanes(S4, F::fcmgt),
            F32x4Le => self.swapped(S4, F::fcmge),
            F32x4Ge => self.lanes(S4, F::fcmge),
            F32x4Abs => self.map(S4, S4, F::fabs),
            F32x4Neg => self.map(S4, S4, F::fneg),
            F32x4Sqrt => self.map(S4, S4, F::fsqrt),
            F32x4Ceil => self.map(S4, S4, F::frintp),
            F32x4Floor => self.map(S4, S4, F::frintm),
            F32x4Trunc => self.map(S4, S4, F::frintz),
            F32x4Nearest => self.map(S4, S4, F::frintn),
            F32x4Add => self.lanes(S4, F::fadd),
            F32x4Sub => self.lanes(S4, F::fsub),
            F32x4Mul => self.lanes(S4, F::fmul),
            F32x4Div => self.lanes(S4, F::fdiv),
            F32x4Min => self.lanes(S4, F::fmin),
            F32x4Max => self.lanes(S4, F::fmax),
            F32x4PMin => self.second_if(S4, F::fcmgt),
            F32x4PMax => self.second_if(S4, |f, rd, rn, rm| f.fcmgt(rd, rm, rn)),

            F64x2Eq => self.lanes(D2, F::fcmeq),
            F64x2Ne => self.lanes(D2, floats_not_equal),
            F64x2Lt => self.swapped(D2, F::fcmgt),
            F64x2Gt => self.lanes(D2, F::fcmgt),
            F64x2Le => self.swapped(D2, F::fcmge),
            F64x2Ge => self.lanes(D2, F::fcmge),
            F64x2Abs => self.map(D2, D2, F::fabs),
            F64x2Neg => self.map(D2, D2, F::fneg),
            F64x2Sqrt => self.map(D2, D2, F::fsqrt),
            F64x2Ceil => self.map(D2, D2, F::frintp),
            F64x2Floor => self.map(D2, D2, F::frintm),
            F64x2Trunc => self.map(D2, D2, F::frintz),
            F64x2Nearest => self.map(D2, D2, F::frintn),
            F64x2Add => self.lanes(D2, F::fadd),
            F64x2Sub => self.lanes(D2, F::fsub),
            F64x2Mul => self.lanes(D2, F::fmul),
            F64x2Div => self.lanes(D2, F::fdiv),
            F64x2Min => self.lanes(D2, F::fmin),
            F64x2Max => self.lanes(D2, F::fmax),
            F64x2PMin => self.second_if(D2, F::fcmgt),
            F64x2PMax => self.second_if(D2, |f, rd, rn, rm| f.fcmgt(rd, rm, rn)),

            I32x4TruncSatF32x4S => self.map(S4, S4, F::fcvtzs),
            I32x4TruncSatF32x4U => self.map(S4, S4, F::fcvtzu),
            F32x4ConvertI32x4S => self.map(S4, S4, F::scvtf),
            F32x4ConvertI32x4U => self.map(S4, S4, F::ucvtf),
            F32x4DemoteF64x2Zero => self.map(S2, D2, F::fcvtn),
            F64x2PromoteLowF32x4 => self.map(D2, S2, F::fcvtl),
            I32x4TruncSatF64x2SZero => self.map(D2, D2, |f, rd, rn| {
                f.fcvtzs(rd, rn);
                f.sqxtn(rd.register().s2(), rd);
            }),
            I32x4TruncSatF64x2UZero => self.map(D2, D2, |f, rd, rn| {
                f.fcvtzu(rd, rn);
                f.uqxtn(rd.register().s2(), rd);
            }),
            F64x2ConvertLowI32x4S => self.map(D2, S2, |f, rd, rn| {
                f.sxtl(rd, rn);
                f.scvtf(rd, rd);
            }),
            F64x2ConvertLowI32x4U => self.map(D2, S2, |f, rd, rn| {
                f.uxtl(rd, rn);
                f.ucvtf(rd, rd);
            }),
            _ => bail!("{operator:?} is no operator of WebAssembly 2.0"),
        }
        Ok(())
    }

    fn pop_vector(&mut self) -> VReg {
        self.pop_float().v()
    }

    fn vector_result(&mut self) -> VReg {
        self.float_result(Q).v()
    }

    fn map(&mut self, to: Arrangement, from: Arrangement, emit: Unary) {
        let (rn, rd) = (self.pop_vector(), self.vector_result());
        emit(&mut self.f, rd.arranged(to), rn.arranged(from));
    }

    fn zip(&mut self, to: Arrangement, from: Arrangement, emit: Binary) {
        let (rm, rn, rd) = (self.pop_vector(), self.pop_vector(), self.vector_result());
        emit(
            &mut self.f,
            rd.arranged(to),
            rn.arranged(from),
            rm.arranged(from),
        );
    }

    fn lanes(&mut self, lanes: Arrangement, emit: Binary) {
        self.zip(lanes, lanes, emit);
    }

    fn swapped(&mut self, lanes: Arrangement, emit: Binary) {
        self.swap();
        self.lanes(lanes, emit);
    }

    /// Takes the second operand's lanes where the comparison holds, and otherwise the first's.
    fn second_if(&mut self, lanes: Arrangement, compare: Binary) {
        let (rm, rn, rd) = (self.pop_vector(), self.pop_vector(), self.f.new_v());
        compare(
            &mut self.f,
            rd.arranged(lanes),
            rn.arranged(lanes),
            rm.arranged(lanes),
        );
        self.f.bsl(rd.b16(), rm.b16(), rn.b16());
        self.push_temporary(rd.q());
    }

    fn narrow(&mut self, [half, whole, from]: [Arrangement; 3], lower: Unary, upper: Unary) {
        let (rm, rn, rd) = (self.pop_vector(), self.pop_vector(), self.f.new_v());
        lower(&mut self.f, rd.arranged(half), rn.arranged(from));
        upper(&mut self.f, rd.arranged(whole), rm.arranged(from));
        self.push_temporary(rd.q());
    }

    fn shift_lanes(&mut self, lanes: Arrangement, shift: Shift) {
        let (amount, mask) = (self.pop(), i64::from(lanes.element().bytes() * 8 - 1));
        let rn = self.pop_vector().arranged(lanes);
        let rd = self.vector_result().arranged(lanes);
        if let Operand::Constant(_, amount) = amount {
            return match (shift, amount & mask) {
                (Shift::Asr, amount @ 1..) => self.f.sshr(rd, rn, amount),
                (Shift::Lsr, amount @ 1..) => self.f.ushr(rd, rn, amount),
                (_, amount) => self.f.shl(rd, rn, amount),
            };
        }
        // Each lane is shifted left by the low byte of its amount, which is signed.
        let (amount, left, amounts) = (
            general(self.register(amount)),
            self.f.new_w(),
            self.f.new_v(),
        );
        self.f.and(left, amount.w(), mask);
        if shift != Shift::Lsl {
            self.f.neg(left, left);
        }
        self.f.dup(amounts.b16(), left);
        match shift {
            Shift::Asr => self.f.sshl(rd, rn, amounts.arranged(lanes)),
            _ => self.f.ushl(rd, rn, amounts.arranged(lanes)),
        }
    }

    fn compare_with_zero(&mut self, vector: VReg, cond: Cond) {
        let (folded, bits) = (self.f.new_v(), self.f.new_x());
        self.f.umaxp(folded.s4(), vector.s4(), vector.s4());
        self.f.fmov(bits, folded.d());
        self.push_condition(Condition::Compare(bits.into(), 0.into(), cond));
    }

    fn all_true(&mut self, lanes: Arrangement) {
        let (rn, zeros) = (self.pop_vector(), self.f.new_v());
        self.f.cmeq(zeros.arranged(lanes), rn.arranged(lanes), 0);
        self.compare_with_zero(zeros, Cond::Eq);
    }

    /// Gives each negative lane the value of its bit, and adds those up.
    fn bitmask(&mut self, lanes: Arrangement) {
        let (rn, rd) = (self.pop_vector(), self.general_result(Width::W32));
        let (f, size) = (&mut self.f, lanes.element().bytes() * 8);
        let (bits, weights) = (f.new_v(), f.new_v());
        let weight = |lane| 1_u128 << (lane * size + lane % 8);
        f.mov_vector(weights, (0..128 / size).map(weight).sum());
        f.cmlt(bits.arranged(lanes), rn.arranged(lanes), 0);
        f.and(bits.b16(), bits.b16(), weights.b16());
        if lanes == B16 {
            // The upper eight become the high bytes of halfwords.
            f.ext(weights.b16(), bits.b16(), bits.b16(), 8);
            f.zip1(bits.b16(), bits.b16(), weights.b16());
        }
        f.addv(bits.h(), bits.h8());
        f.fmov(rd.w(), bits.s());
    }

    /// Pushes a vector with one element from the memory, and zeros above it.
    fn load_part(&mut self, memarg: MemArg, size: Element) -> &mut Self {
        let (address, rd) = (self.pop_address(memarg), self.f.new_v());
        self.guarded().ldr(rd.scalar(size), address);
        self.push_temporary(rd.q());
        self
    }

    fn load_lane(&mut self, memarg: MemArg, size: Element, lane: u8) {
        self.swap();
        self.load_part(memarg, size).replace(size, lane);
    }

    fn store_lane(&mut self, memarg: MemArg, size: Element, lane: u8) {
        let (rn, address) = (self.pop_vector(), self.pop_address(memarg));
        let value = self.f.new_v().scalar(size);
        self.f.dup(value, rn.scalar(size).lane(lane));
        self.guarded().str(value, address);
    }

    fn splat(&mut self, lanes: Arrangement) {
        let (rn, rd) = (self.pop_general(), self.vector_result());
        self.f.dup(rd.arranged(lanes), rn);
    }

    fn splat_first(&mut self, lanes: Arrangement) {
        let (rn, rd) = (self.pop_vector(), self.vector_result());
        (self.f).dup(rd.arranged(lanes), rn.scalar(lanes.element()).lane(0));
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
        let value = self.pop();
        // The value is a scalar or has just been loaded, so it is not where the result goes.
        let (value, rn, rd) = (
            self.register(value),
            self.pop_vector(),
            self.vector_result(),
        );
        self.f.mov(rd.q(), rn.q());
        let lane = rd.scalar(size).lane(lane);
        match value {
            AnyReg::General(value) => self.f.ins(lane, value),
            _ => self.f.ins(lane, float(value).v().scalar(size).lane(0)),
        }
    }
}

fn not_equal(f: &mut F, rd: Vector, rn: Vector, rm: Vector) {
    f.cmeq(rd, rn, rm);
    f.mvn(rd.register().b16(), rd.register().b16());
}

fn floats_not_equal(f: &mut F, rd: Vector, rn: Vector, rm: Vector) {
    f.fcmeq(rd, rn, rm);
    f.mvn(rd.register().b16(), rd.register().b16());
}

fn dot_product(f: &mut F, rd: Vector, rn: Vector, rm: Vector) {
    let (lower, upper) = (f.new_v().s4(), f.new_v().s4());
    f.smull(lower, rn.register().h4(), rm.register().h4());
    f.smull2(upper, rn, rm);
    f.addp(rd, lower, upper);
}

/// No instruction does this, so it is long multiplication with digits of 32 bits.
fn multiply_doublewords(f: &mut F, rd: Vector, rn: Vector, rm: Vector) {
    let (cross, low_n, low_m) = (f.new_v().s4(), f.new_v().s2(), f.new_v().s2());
    f.rev64(cross, rm.register().s4());
    f.mul(cross, cross, rn.register().s4());
    f.xtn(low_n, rn);
    f.xtn(low_m, rm);
    f.uaddlp(rd, cross);
    f.shl(rd, rd, 32);
    f.umlal(rd, low_n, low_m);
}
