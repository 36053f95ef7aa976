//! Operations that many languages have and AArch64 lacks. Each is a few instructions on
//! temporaries, and only the last of those that read an operand may write the result.

use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Destination, Fpr, Gpr, Vector};
use arm64_asm::prelude::*;
use arm64_masm::{AnyReg, CType, Signedness, Source};

use super::FunctionBuilder;
use crate::convention::is_in_memory;

/// Registers whose bank is chosen at run time.
impl FunctionBuilder {
    /// A new register for a value of type `ty`. An integer of up to 32 bits gets a W register.
    #[inline]
    #[track_caller]
    pub fn new_register(&mut self, ty: CType) -> AnyReg {
        if is_in_memory(ty) {
            self.refuse(format_args!("no register holds a value of type {ty}"));
        }
        self.temporary(ty)
    }

    /// A new register of the same size, with the value that `register` has here.
    #[track_caller]
    pub fn new_copy(&mut self, register: impl Into<AnyReg>) -> AnyReg {
        let register = register.into();
        let copy: AnyReg = match register {
            AnyReg::Float(float) => self.new_v().scalar(float.element()).into(),
            _ if register.bytes() == 4 => self.new_w().into(),
            _ => self.new_x().into(),
        };
        self.mov(copy, register);
        copy
    }
}

/// Scalars. The result may be any of the operands, and the flags are kept.
impl FunctionBuilder {
    /// The number of bits that are set in `rn`.
    #[doc(alias = "popcount")]
    #[track_caller]
    pub fn count_ones<D: GeneralSize, N: GeneralSize>(&mut self, rd: Gpr<D>, rn: Gpr<N>) {
        let bytes = self.new_v();
        match rn.width() {
            Width::W32 => self.fmov(bytes.s(), rn.w()),
            Width::W64 => self.fmov(bytes.d(), rn.x()),
        }
        self.cnt(bytes.b8(), bytes.b8());
        self.addv(bytes.b(), bytes.b8());
        self.fmov(rd.w(), bytes.s());
    }

    /// The number of clear bits below the lowest that is set in `rn`. For zero it is the width.
    #[track_caller]
    pub fn trailing_zeros<D: GeneralSize, N: GeneralSize>(&mut self, rd: Gpr<D>, rn: Gpr<N>) {
        let reversed = self.new_general(rn.width());
        self.rbit(reversed, rn.untyped());
        self.clz(rd.with_width(rn.width()), reversed);
    }

    /// Rotates `rn` left by a constant or a register, modulo the width.
    #[doc(alias = "rol")]
    #[track_caller]
    pub fn rotate_left<D: GeneralSize + SameSize<N>, N: GeneralSize>(
        &mut self,
        rd: Gpr<D>,
        rn: Gpr<N>,
        amount: impl Into<Source>,
    ) {
        let right = self.masked_amount(amount.into(), rn.width().bits(), true);
        let right = match right {
            Source::Register(right) => right.with_width(rn.width()).into(),
            Source::Constant(right) => (right & i64::from(rn.width().bits() - 1)).into(),
            _ => right,
        };
        self.ror(rd.untyped(), rn.untyped(), right);
    }

    /// The remainder of `rn / rm`, which has the sign of `rn`. Jumps to `by_zero`, with `rd`
    /// unchanged, if `rm` is zero. That of the least integer and -1 is 0.
    #[track_caller]
    pub fn checked_rem<D, N, M>(
        &mut self,
        sign: Signedness,
        rd: Gpr<D>,
        rn: Gpr<N>,
        rm: Gpr<M>,
        by_zero: Label,
    ) where
        D: GeneralSize + SameSize<N> + SameSize<M>,
        N: GeneralSize + SameSize<M>,
        M: GeneralSize,
    {
        let (rn, rm, quotient) = (rn.untyped(), rm.untyped(), self.new_general(rn.width()));
        self.cbz(rm, Destination::from(by_zero));
        match sign {
            Signedness::Signed => self.sdiv(quotient, rn, rm),
            Signedness::Unsigned => self.udiv(quotient, rn, rm),
        }
        self.msub(rd.untyped(), quotient, rm, rn);
    }

    /// `magnitude` with the sign bit of `sign`. A NaN keeps its payload.
    #[track_caller]
    pub fn copy_sign<Size: FloatSize>(
        &mut self,
        rd: Fpr<Size>,
        magnitude: Fpr<Size>,
        sign: Fpr<Size>,
    ) {
        let size = rd.element();
        let is_float = matches!(size, Element::H | Element::S | Element::D);
        if !is_float || [magnitude.element(), sign.element()] != [size; 2] {
            return self.refuse("`copy_sign` takes three H, S or D registers of one size");
        }
        let bits = self.new_v();
        self.fmov(bits.d(), f64::from_bits(1 << (8 * size.bytes() - 1)));
        self.bsl(bits.b8(), sign.v().b8(), magnitude.v().b8());
        self.mov(rd.untyped(), bits.scalar(size));
    }

    /// `amount` modulo `bits`, and then negated if so asked.
    #[track_caller]
    fn masked_amount(&mut self, amount: Source, bits: u32, is_negated: bool) -> Source {
        let mask = i64::from(bits - 1);
        match amount {
            Source::Constant(amount) if is_negated => (-(amount & mask)).into(),
            Source::Constant(amount) => (amount & mask).into(),
            Source::Register(amount) => {
                let masked = self.new_w();
                self.and(masked, amount.w(), mask);
                if is_negated {
                    self.neg(masked, masked);
                }
                masked.into()
            }
            _ => {
                self.refuse("the amount is a constant or a plain register");
                0.into()
            }
        }
    }
}

/// Vectors. The result may be any of the operands, and only the two tests change the flags.
impl FunctionBuilder {
    /// Takes each bit from `if_set` where `mask` has a one, and from `if_clear` elsewhere.
    #[track_caller]
    pub fn select_bits(&mut self, rd: VReg, mask: VReg, if_set: VReg, if_clear: VReg) {
        let bits = self.new_v();
        self.mov(bits.q(), mask.q());
        self.bsl(bits.b16(), if_set.b16(), if_clear.b16());
        self.mov(rd.q(), bits.q());
    }

    /// As `fcsel`, on all 128 bits.
    #[track_caller]
    pub fn select_vector(&mut self, rd: VReg, chosen: VReg, otherwise: VReg, cond: Cond) {
        let (ones, mask) = (self.new_w(), self.new_v());
        self.csel(ones, -1, 0, cond);
        self.dup(mask.s4(), ones);
        self.select_bits(rd, mask, chosen, otherwise);
    }

    /// As `mul`, but also on two lanes of 64 bits.
    #[track_caller]
    pub fn mul_lanes(&mut self, rd: Vector, rn: Vector, rm: Vector) {
        if [rd, rn, rm].map(Vector::arrangement) != [Arrangement::D2; 3] {
            return self.mul(rd, rn, rm);
        }
        // Long multiplication, with digits of 32 bits.
        let (cross, low_n, low_m) = (self.new_v().s4(), self.new_v().s2(), self.new_v().s2());
        self.rev64(cross, rm.register().s4());
        self.mul(cross, cross, rn.register().s4());
        self.xtn(low_n, rn);
        self.xtn(low_m, rm);
        self.uaddlp(rd, cross);
        self.shl(rd, rd, 32);
        self.umlal(rd, low_n, low_m);
    }

    /// Shifts each lane left by a constant or a general register, modulo the lane's width.
    #[track_caller]
    pub fn shift_lanes_left(&mut self, rd: Vector, rn: Vector, amount: impl Into<Source>) {
        let amount = self.masked_amount(amount.into(), lane_bits(rn), false);
        self.shift_lanes(Signedness::Unsigned, rd, rn, amount);
    }

    /// Shifts each lane right by a constant or a general register, modulo the lane's width.
    #[track_caller]
    pub fn shift_lanes_right(
        &mut self,
        sign: Signedness,
        rd: Vector,
        rn: Vector,
        amount: impl Into<Source>,
    ) {
        let amount = self.masked_amount(amount.into(), lane_bits(rn), true);
        self.shift_lanes(sign, rd, rn, amount);
    }

    /// A negative amount shifts right.
    #[track_caller]
    fn shift_lanes(&mut self, sign: Signedness, rd: Vector, rn: Vector, left: Source) {
        let left = match (left, sign) {
            (Source::Constant(left @ 0..), _) => return self.shl(rd, rn, left),
            (Source::Constant(left), Signedness::Signed) => return self.sshr(rd, rn, -left),
            (Source::Constant(left), Signedness::Unsigned) => return self.ushr(rd, rn, -left),
            (Source::Register(left), _) => left,
            _ => unreachable!("a masked amount is a constant or a plain register"),
        };
        // Each lane takes its amount from its low byte.
        let amounts = self.new_v();
        self.dup(amounts.b16(), left);
        let amounts = amounts.arranged(rn.arrangement());
        match sign {
            Signedness::Signed => self.sshl(rd, rn, amounts),
            Signedness::Unsigned => self.ushl(rd, rn, amounts),
        }
    }

    /// Gathers the highest bit of each lane, with that of lane 0 as bit 0.
    #[doc(alias = "movemask", alias = "bitmask")]
    #[track_caller]
    pub fn sign_bits<Size: GeneralSize>(&mut self, rd: Gpr<Size>, rn: Vector) {
        let (lanes, size) = (rn.arrangement(), lane_bits(rn));
        // Each negative lane gets the value of its bit, and those are added up.
        let (bits, weights) = (self.new_v(), self.new_v());
        let weight = |lane| 1_u128 << (lane * size + lane % 8);
        self.mov_vector(weights, (0..lanes.lanes()).map(weight).sum());
        self.cmlt(bits.arranged(lanes), rn, 0);
        self.and(bits.b16(), bits.b16(), weights.b16());
        if lanes.element() == Element::B {
            // The upper eight become the high bytes of halfwords.
            self.ext(weights.b16(), bits.b16(), bits.b16(), 8);
            self.zip1(bits.b16(), bits.b16(), weights.b16());
        }
        self.addv(bits.h(), bits.h8());
        self.fmov(rd.w(), bits.s());
    }

    /// Sets the flags, and gives the condition that holds if any of the 128 bits is set.
    #[must_use = "branch or select on the condition"]
    #[track_caller]
    pub fn test_any_bit(&mut self, rn: VReg) -> Cond {
        let (folded, bits) = (self.new_v(), self.new_x());
        self.umaxp(folded.s4(), rn.s4(), rn.s4());
        self.fmov(bits, folded.d());
        self.cmp(bits, 0);
        Cond::Ne
    }

    /// Sets the flags, and gives the condition that holds if no lane is zero.
    #[must_use = "branch or select on the condition"]
    #[track_caller]
    pub fn test_all_lanes(&mut self, rn: Vector) -> Cond {
        let zeros = self.new_v();
        self.cmeq(zeros.arranged(rn.arrangement()), rn, 0);
        _ = self.test_any_bit(zeros);
        Cond::Eq
    }
}

fn lane_bits(vector: Vector) -> u32 {
    8 * vector.arrangement().element().bytes()
}
