//! Integers and floats.

use anyhow::Result;
use arm64_regalloc::masm::AnyReg;
use arm64_regalloc::masm::asm::operand::Shift;
use arm64_regalloc::prelude::*;
use wasmparser::Operator::{self, *};

use super::operands::{Condition, Operand, float, general};
use super::{Compiler, F};
use crate::Trap;

use Element::{D, S};
use Signedness::{Signed, Unsigned};
use Width::{W32, W64};

impl Compiler<'_> {
    pub fn translate_numeric(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            I64Const { value } => self.push(Operand::Constant(W64, value)),
            F32Const { value } => {
                let rd = self.float_result(S);
                self.f.fmov(rd.s(), f32::from(value));
            }
            F64Const { value } => {
                let rd = self.float_result(D);
                self.f.fmov(rd.d(), f64::from(value));
            }
            Select | TypedSelect { .. } => self.select(),

            I32Eqz | I64Eqz | RefIsNull => {
                let condition = self.pop_condition();
                self.push_condition(condition.inverted());
            }
            I32Eq | I64Eq => self.compare(Cond::Eq),
            I32Ne | I64Ne => self.compare(Cond::Ne),
            I32LtS | I64LtS => self.compare(Cond::Lt),
            I32LtU | I64LtU => self.compare(Cond::Lo),
            I32GtS | I64GtS => self.compare(Cond::Gt),
            I32GtU | I64GtU => self.compare(Cond::Hi),
            I32LeS | I64LeS => self.compare(Cond::Le),
            I32LeU | I64LeU => self.compare(Cond::Ls),
            I32GeS | I64GeS => self.compare(Cond::Ge),
            I32GeU | I64GeU => self.compare(Cond::Hs),
            // After a NaN, only `Ne` of these holds.
            F32Eq | F64Eq => self.compare_floats(Cond::Eq),
            F32Ne | F64Ne => self.compare_floats(Cond::Ne),
            F32Lt | F64Lt => self.compare_floats(Cond::Mi),
            F32Gt | F64Gt => self.compare_floats(Cond::Gt),
            F32Le | F64Le => self.compare_floats(Cond::Ls),
            F32Ge | F64Ge => self.compare_floats(Cond::Ge),

            I32Add | I64Add => self.sum(F::add, F::madd, true),
            I32Sub | I64Sub => self.sum(F::sub, F::msub, false),
            I32Mul | I64Mul => self.multiply(),
            I32And | I64And => self.and(),
            I32Or | I64Or => self.commutative(F::orr),
            I32Xor | I64Xor => self.commutative(F::eor),
            I32DivS | I64DivS => self.divide(Signed),
            I32DivU | I64DivU => self.divide(Unsigned),
            I32RemS | I64RemS => self.remainder(Signed),
            I32RemU | I64RemU => self.remainder(Unsigned),
            I32Shl | I64Shl => self.shift(Shift::Lsl, F::lsl),
            I32ShrS | I64ShrS => self.shift(Shift::Asr, F::asr),
            I32ShrU | I64ShrU => self.shift(Shift::Lsr, F::lsr),
            I32Rotr | I64Rotr => self.shift(Shift::Ror, F::ror),
            I32Rotl | I64Rotl => self.binary(F::rotate_left),
            I32Clz | I64Clz => self.unary(F::clz),
            I32Ctz | I64Ctz => self.unary(F::trailing_zeros),
            I32Popcnt | I64Popcnt => self.unary(F::count_ones),

            F32Abs | F64Abs => self.float_unary(F::fabs),
            F32Neg | F64Neg => self.float_unary(F::fneg),
            F32Ceil | F64Ceil => self.float_unary(F::frintp),
            F32Floor | F64Floor => self.float_unary(F::frintm),
            F32Trunc | F64Trunc => self.float_unary(F::frintz),
            F32Nearest | F64Nearest => self.float_unary(F::frintn),
            F32Sqrt | F64Sqrt => self.float_unary(F::fsqrt),
            F32Add | F64Add => self.float_binary(F::fadd),
            F32Sub | F64Sub => self.float_binary(F::fsub),
            F32Mul | F64Mul => self.float_binary(F::fmul),
            F32Div | F64Div => self.float_binary(F::fdiv),
            F32Min | F64Min => self.float_binary(F::fmin),
            F32Max | F64Max => self.float_binary(F::fmax),
            F32Copysign | F64Copysign => self.float_binary(F::copy_sign),

            // Nothing reads the upper half of an `i32`.
            I32WrapI64 => {
                let operand = match self.pop() {
                    Operand::Constant(_, value) => Operand::Constant(W32, (value as i32).into()),
                    Operand::Local(index, it) => Operand::Local(index, general(it).w().into()),
                    other => Operand::Temporary(general(self.register(other)).w().into()),
                };
                self.push(operand);
            }
            I32Extend8S | I64Extend8S => self.unary(|f, rd, rn| f.sxtb(rd, rn.w())),
            I32Extend16S | I64Extend16S => self.unary(|f, rd, rn| f.sxth(rd, rn.w())),
            I64Extend32S | I64ExtendI32S => self.extend(|f, rd, rn| f.sxtw(rd, rn.w())),
            I64ExtendI32U => self.extend(|f, rd, rn| f.ubfx(rd, rn, 0, 32)),
            I32TruncF32S | I32TruncF64S => self.truncate_float(W32, Signed),
            I32TruncF32U | I32TruncF64U => self.truncate_float(W32, Unsigned),
            I64TruncF32S | I64TruncF64S => self.truncate_float(W64, Signed),
            I64TruncF32U | I64TruncF64U => self.truncate_float(W64, Unsigned),
            I32TruncSatF32S | I32TruncSatF64S => self.make_integer(W32, F::fcvtzs),
            I32TruncSatF32U | I32TruncSatF64U => self.make_integer(W32, F::fcvtzu),
            I64TruncSatF32S | I64TruncSatF64S => self.make_integer(W64, F::fcvtzs),
            I64TruncSatF32U | I64TruncSatF64U => self.make_integer(W64, F::fcvtzu),
            I32ReinterpretF32 => self.make_integer(W32, F::fmov),
            I64ReinterpretF64 => self.make_integer(W64, F::fmov),
            F32ConvertI32S | F32ConvertI64S => self.make_float(S, F::scvtf),
            F32ConvertI32U | F32ConvertI64U => self.make_float(S, F::ucvtf),
            F64ConvertI32S | F64ConvertI64S => self.make_float(D, F::scvtf),
            F64ConvertI32U | F64ConvertI64U => self.make_float(D, F::ucvtf),
            F32ReinterpretI32 => self.make_float(S, F::fmov),
            F64ReinterpretI64 => self.make_float(D, F::fmov),
            F32DemoteF64 | F64PromoteF32 => {
                let rn = self.pop_float();
                let rd = self.float_result(if rn.element() == S { D } else { S });
                self.f.fcvt(rd, rn);
            }
            _ => return self.translate_state(operator),
        }
        Ok(())
    }

    fn select(&mut self) {
        let (condition, otherwise, chosen) = (self.pop_condition(), self.pop(), self.pop());
        let width = match chosen {
            Operand::Constant(width, _) => width,
            _ => match self.register(chosen) {
                AnyReg::General(register) => register.width(),
                chosen => return self.select_floats(condition, float(chosen), otherwise),
            },
        };
        let (chosen, otherwise) = (self.source(chosen), self.source(otherwise));
        let (rd, cond) = (self.general_result(width), self.set_flags(condition));
        self.f.csel(rd, chosen, otherwise, cond);
    }

    fn select_floats(&mut self, condition: Condition, chosen: FpReg, otherwise: Operand) {
        let (otherwise, cond) = (float(self.register(otherwise)), self.set_flags(condition));
        let rd = self.float_result(chosen.element());
        match rd.element() {
            Element::Q => (self.f).select_vector(rd.v(), chosen.v(), otherwise.v(), cond),
            _ => self.f.fcsel(rd, chosen, otherwise, cond),
        }
    }

    /// Puts a constant operand second, where it may be an immediate, and says whether it has moved.
    fn put_constant_last(&mut self) -> bool {
        let is_first = match self.stack[..] {
            [.., Operand::Constant(..), last] => {
                matches!(last, Operand::Temporary(_) | Operand::Local(..))
            }
            _ => false,
        };
        if is_first {
            self.swap();
        }
        is_first
    }

    fn compare(&mut self, mut cond: Cond) {
        if self.put_constant_last() {
            cond = cond.swapped().expect("it compares two integers");
        }
        let (source, rn) = (self.pop_source(), self.pop_general());
        self.push_condition(Condition::Compare(rn, source, cond));
    }

    fn compare_floats(&mut self, cond: Cond) {
        let (rm, rn) = (self.pop_float(), self.pop_float());
        self.f.fcmp(rn, rm);
        self.push_condition(Condition::Flags(cond));
    }

    fn unary(&mut self, emit: fn(&mut F, Reg, Reg)) {
        let rn = self.pop_general();
        let rd = self.general_result(rn.width());
        emit(&mut self.f, rd, rn);
    }

    fn extend(&mut self, emit: fn(&mut F, XReg, XReg)) {
        let (rn, rd) = (self.pop_general(), self.general_result(W64));
        emit(&mut self.f, rd.x(), rn.x());
    }

    fn binary(&mut self, emit: impl FnOnce(&mut F, Reg, Reg, Source)) {
        let (source, rn) = (self.pop_source(), self.pop_general());
        let rd = self.general_result(rn.width());
        emit(&mut self.f, rd, rn, source);
    }

    fn commutative(&mut self, emit: fn(&mut F, Reg, Reg, Source)) {
        self.put_constant_last();
        self.binary(emit);
    }

    fn sum(
        &mut self,
        plain: fn(&mut F, Reg, Reg, Source),
        fused: fn(&mut F, Reg, Reg, Reg, Reg),
        is_commutative: bool,
    ) {
        match self.stack[..] {
            [.., Operand::Product(rn, rm)] => {
                let (_, ra) = (self.pop(), self.pop_general());
                let rd = self.general_result(ra.width());
                fused(&mut self.f, rd, rn, rm, ra);
            }
            _ if is_commutative => self.commutative(plain),
            _ => self.binary(plain),
        }
    }

    fn multiply(&mut self) {
        if !self.next_sums() {
            return self.commutative(F::mul);
        }
        let (rm, rn) = (self.pop_general(), self.pop_general());
        self.push(Operand::Product(rn, rm));
    }

    fn and(&mut self) {
        self.put_constant_last();
        match self.stack[..] {
            // The macros refuse a test that has only one outcome.
            [.., Operand::Constant(_, mask)] if self.next_tests() && mask != 0 => {
                let (_, rn) = (self.pop(), self.pop_general());
                self.push_condition(Condition::Test(rn, mask, Cond::Ne));
            }
            _ => self.binary(F::and),
        }
    }

    fn shift(&mut self, shift: Shift, emit: fn(&mut F, Reg, Reg, Source)) {
        match self.stack[..] {
            // A sum can shift its second operand, but not rotate it.
            [.., Operand::Constant(width, amount)] if self.next_sums() && shift != Shift::Ror => {
                let (_, rn) = (self.pop(), self.pop_general());
                let amount = amount as u32 % width.bits();
                self.push(Operand::Shifted(rn.shifted(shift, amount)));
            }
            _ => self.binary(emit),
        }
    }

    /// A positive constant cannot trap, and the macros multiply in place of dividing by it.
    fn positive_divisor(&self) -> Option<i64> {
        match self.stack[..] {
            [.., Operand::Constant(_, divisor @ 1..)] => Some(divisor),
            _ => None,
        }
    }

    fn divide(&mut self, sign: Signedness) {
        if self.positive_divisor().is_some() {
            return self.binary(if sign == Signed { F::sdiv } else { F::udiv });
        }
        let (rm, rn) = (self.pop_general(), self.pop_general());
        let rd = self.general_result(rn.width());
        let by_zero = self.trap(Trap::DivideByZero);
        let overflow = match sign {
            Signed => self.trap(Trap::IntegerOverflow),
            Unsigned => by_zero,
        };
        (self.f).checked_div_with(sign, rd, rn, rm, by_zero, overflow);
    }

    fn remainder(&mut self, sign: Signedness) {
        if let Some(divisor) = self.positive_divisor() {
            return self.binary(|f, rd, rn, _| match sign {
                Signed => f.srem_by(rd, rn, divisor),
                Unsigned => f.urem_by(rd, rn, divisor),
            });
        }
        let (rm, rn) = (self.pop_general(), self.pop_general());
        let rd = self.general_result(rn.width());
        let by_zero = self.trap(Trap::DivideByZero);
        self.f.checked_rem(sign, rd, rn, rm, by_zero);
    }

    fn float_unary(&mut self, emit: fn(&mut F, FpReg, FpReg)) {
        let rn = self.pop_float();
        let rd = self.float_result(rn.element());
        emit(&mut self.f, rd, rn);
    }

    fn float_binary(&mut self, emit: fn(&mut F, FpReg, FpReg, FpReg)) {
        let (rm, rn) = (self.pop_float(), self.pop_float());
        let rd = self.float_result(rn.element());
        emit(&mut self.f, rd, rn, rm);
    }

    fn truncate_float(&mut self, width: Width, sign: Signedness) {
        let (rn, rd) = (self.pop_float(), self.general_result(width));
        let nan = self.trap(Trap::InvalidConversion);
        let overflow = self.trap(Trap::IntegerOverflow);
        self.f.checked_float_to_int(sign, rd, rn, nan, overflow);
    }

    fn make_integer(&mut self, width: Width, emit: fn(&mut F, Reg, FpReg)) {
        let (rn, rd) = (self.pop_float(), self.general_result(width));
        emit(&mut self.f, rd, rn);
    }

    fn make_float(&mut self, size: Element, emit: fn(&mut F, FpReg, Reg)) {
        let (rn, rd) = (self.pop_general(), self.float_result(size));
        emit(&mut self.f, rd, rn);
    }
}
