//! The steps that compute in registers.

use arm64_masm::AnyReg;
use arm64_masm::asm::operand::Shift;
use arm64_masm::prelude::*;
use arm64_tests::property::{constant, constant_for};
use proptest::prelude::*;
use proptest::sample::select;

use super::model::Model;
use super::operands::*;
use super::step::{Kind, kinds};
use crate::model::{by_width, cond, double, flags, float_flags, register, signed};
use crate::operations::{OPERATIONS, comparison};

/// The number that `bits` stand for in a register of `width`.
pub fn number(bits: u64, width: Width, sign: Signedness) -> i128 {
    match sign {
        Signedness::Signed => signed(bits, width.bits()).into(),
        Signedness::Unsigned => (bits & width.mask()).into(),
    }
}

/// A sign, two registers, and a divisor that is valid for them.
fn division() -> BoxedStrategy<(Signedness, Reg, Reg, i64)> {
    (sign(), rrs(), constant())
        .prop_map(
            |(sign, (rd, rn, _), divisor)| match number(divisor as u64, rd.width(), sign) {
                0 => (sign, rd, rn, 7),
                divisor => (sign, rd, rn, divisor as i64),
            },
        )
        .boxed()
}

pub fn integers() -> Vec<Kind> {
    let literal = by_width(|width| (register(GENERAL, width), constant_for(width)));
    kinds! { |masm, context, model|
        "operation" Used (operation in select(OPERATIONS), (rd, rn, source) in rrs())
            { (operation.emit)(masm, rd, rn, source) } => { operation.apply(model, rd, rn, source) }
        "mov" Kept ((rd, _, source) in rrs())
            { masm.mov(rd, source) } => { model.assign(rd, |it| it.source(source, rd.width())) }
        "load_literal" Kept ((rd, value) in literal)
            { masm.load_literal(rd, value) } => { model.set(rd, value as u64) }
        "patchable_constant" Kept (rd in x(), value in constant())
            { masm.patchable_constant(rd, value, context.patch_point()) } => { model.set(rd, value as u64) }
        "ccmp, ccmn" Used (is_ccmn in any::<bool>(), (_, rn, source) in rrs(), fallback in flags(), cond in cond()) {
            match is_ccmn {
                true => masm.ccmn(rn, source, fallback, cond),
                false => masm.ccmp(rn, source, fallback, cond),
            }
        } => {
            let compared = comparison(model, rn, source, is_ccmn);
            let flags = if model.holds(cond) { compared } else { fallback };
            model.set_flags(flags);
        }
        "csel" Used ((rd, rn, source) in rrs(), cond in cond()) { masm.csel(rd, source, rn, cond) } => {
            let chosen = if model.holds(cond) { source } else { rn.into() };
            model.assign(rd, |it| it.source(chosen, rd.width()));
        }
        "mov_if" Used ((rd, _, source) in rrs(), cond in cond()) { masm.mov_if(rd, source, cond) } => {
            let chosen = if model.holds(cond) { source } else { rd.into() };
            model.assign(rd, |it| it.source(chosen, rd.width()));
        }
        "zero_if" Used (rd in r(), cond in cond()) { masm.zero_if(rd, cond) }
            => { model.assign(rd, |it| if it.holds(cond) { 0 } else { it.get(rd) }) }
        "udiv_by, sdiv_by" Kept ((sign, rd, rn, divisor) in division()) {
            match sign {
                Signedness::Unsigned => masm.udiv_by(rd, rn, divisor),
                Signedness::Signed => masm.sdiv_by(rd, rn, divisor),
            }
        } => {
            let [a, b] = [model.get(rn), divisor as u64].map(|it| number(it, rd.width(), sign));
            model.set(rd, (a / b) as u64);
        }
        "urem_by, srem_by" Kept ((sign, rd, rn, divisor) in division()) {
            match sign {
                Signedness::Unsigned => masm.urem_by(rd, rn, divisor),
                Signedness::Signed => masm.srem_by(rd, rn, divisor),
            }
        } => {
            let [a, b] = [model.get(rn), divisor as u64].map(|it| number(it, rd.width(), sign));
            model.set(rd, (a % b) as u64);
        }
        "wrapping_abs" Lost ((rd, rn, _) in rrs()) { masm.wrapping_abs(rd, rn) }
            => { model.assign(rd, |it| signed(it.get(rn), rn.width().bits()).unsigned_abs()) }
        "clamp_to_u8" Lost (rd in x(), rn in x()) { masm.clamp_to_u8(rd.w(), rn.w()) }
            => { model.assign(rd, |it| (it.get(rn) as i32).clamp(0, 255) as u64) }
        "scratch" Kept (rd in x(), first in constant(), second in constant()) {
            masm.with_scratch(|masm, held| {
                masm.mov(held, first);
                masm.eor(rd, rd, second);
                masm.add(rd, rd, held);
            });
        } => { model.assign(rd, |it| (it.get(rd) ^ second as u64).wrapping_add(first as u64)) }
    }
}

/// A sign, and operands whose constant is valid for it.
pub fn signed_operands() -> BoxedStrategy<(Signedness, Reg, Reg, Source)> {
    let fitted = |(sign, (rd, rn, source)): (_, (Reg, Reg, Source))| match source {
        Source::Constant(it) => (
            sign,
            rd,
            rn,
            (number(it as u64, rd.width(), sign) as i64).into(),
        ),
        _ => (sign, rd, rn, source),
    };
    (sign(), rrs()).prop_map(fitted).boxed()
}

impl Model {
    /// The numbers in `rn` and `source`.
    pub fn numbers(&self, sign: Signedness, rn: Reg, source: Source) -> [i128; 2] {
        [rn.into(), source].map(|it| number(self.source(it, rn.width()), rn.width(), sign))
    }
}

pub fn products() -> Vec<Kind> {
    use Signedness::*;
    let shift = (select(&Shift::ALL), rrs()).prop_map(|(shift, (rd, rn, amount))| match amount {
        Source::Constant(it) => (
            shift,
            rd,
            rn,
            it.rem_euclid(rd.width().bits().into()).into(),
        ),
        _ => (shift, rd, rn, amount),
    });
    let of_width =
        |width| signed_operands().prop_filter("one width", move |it| it.1.width() == width);
    kinds! { |masm, context, model|
        "mul, mneg" Kept (negates in any::<bool>(), (rd, rn, source) in rrs()) {
            if negates { masm.mneg(rd, rn, source) } else { masm.mul(rd, rn, source) }
        } => {
            let [a, b] = model.numbers(Signed, rn, source);
            model.set(rd, if negates { -a * b } else { a * b } as u64);
        }
        "umull, smull" Kept ((sign, rd, rn, source) in of_width(Width::W32)) {
            match sign {
                Unsigned => masm.umull(rd.x(), rn, source),
                Signed => masm.smull(rd.x(), rn, source),
            }
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            model.set(rd.x(), (a * b) as u64);
        }
        "umulh, smulh" Kept ((sign, rd, rn, source) in of_width(Width::W64)) {
            match sign {
                Unsigned => masm.umulh(rd, rn, source),
                Signed => masm.smulh(rd, rn, source),
            }
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            model.set(rd, (a.wrapping_mul(b) >> 64) as u64);
        }
        "udiv, sdiv" Kept ((sign, rd, rn, source) in signed_operands()) {
            match sign {
                Unsigned => masm.udiv(rd, rn, source),
                Signed => masm.sdiv(rd, rn, source),
            }
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            model.set(rd, a.checked_div(b).unwrap_or(0) as u64);
        }
        "lsl, lsr, asr, ror" Kept ((shift, rd, rn, amount) in shift) {
            match shift {
                Shift::Lsl => masm.lsl(rd, rn, amount),
                Shift::Lsr => masm.lsr(rd, rn, amount),
                Shift::Asr => masm.asr(rd, rn, amount),
                Shift::Ror => masm.ror(rd, rn, amount),
            }
        } => {
            let amount = model.source(amount, rd.width()) % u64::from(rd.width().bits());
            model.assign(rd, |it| it.source(rn.shifted(shift, amount).into(), rd.width()));
        }
        "umax, smin" Lost ((sign, rd, rn, source) in signed_operands()) {
            match (masm.has_feature(Feature::Cssc), sign) {
                (true, Unsigned) => masm.umax(rd, rn, source),
                (true, Signed) => masm.smin(rd, rn, source),
                (false, _) => {
                    masm.cmp(rn, source);
                    masm.csel(rd, rn, source, if sign == Signed { Cond::Lt } else { Cond::Hi });
                }
            }
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            model.set(rd, if sign == Signed { a.min(b) } else { a.max(b) } as u64);
        }
    }
}

pub fn floats() -> Vec<Kind> {
    let doubleword = || prop_oneof![x().prop_map(AnyReg::from), v().prop_map(|v| v.d().into())];
    kinds! { |masm, context, model|
        "fmov of a double" Kept (rd in v(), value in double())
            { masm.fmov(rd.d(), value) } => { model.set_vector(rd, value.to_bits()) }
        "fmov of a single" Kept (rd in v(), value in double().prop_map(|it| it as f32))
            { masm.fmov(rd.s(), value) } => { model.set_vector(rd, value.to_bits()) }
        "mov of either bank" Kept (rd in doubleword(), rn in doubleword()) {
            masm.mov(rd, rn);
            if let AnyReg::Float(rd) = rd {
                masm.fmov(rd, rd);
            }
        } => { model.copy(rd, rn) }
        "load_literal of a double" Kept (rd in v(), value in double())
            { masm.load_literal(rd.d(), value) } => { model.set_vector(rd, value.to_bits()) }
        "load_literal of a vector" Kept (rd in v(), bits in bits())
            { masm.load_literal(rd.q(), bits) } => { model.set_vector(rd, bits) }
        "mov_vector" Kept (rd in v(), bits in bits())
            { masm.mov_vector(rd, bits) } => { model.set_vector(rd, bits) }
        "vector_scratch" Kept (rd in v(), bits in bits()) {
            let held = masm.vector_scratch();
            masm.mov_vector(held.v(), bits);
            masm.eor(rd.b16(), rd.b16(), held.v().b16());
            masm.release_vector(held);
        } => {
            let bits = model.vector(rd) ^ bits;
            model.set_vector(rd, bits);
        }
        "fcmp, fcmpe" Used (signals in any::<bool>(), rn in v(), value in double()) {
            if signals { masm.fcmpe(rn.d(), value) } else { masm.fcmp(rn.d(), value) }
        } => {
            let flags = float_flags(model.double(rn), value);
            model.set_flags(flags);
        }
        "table_lookup" Kept (rd in v(), table in [v(), v(), v()], indices in v())
            { masm.table_lookup(rd.b16(), &table, indices.b16()) } => {
            let entries = table.map(|it| model.vector(it).to_le_bytes()).concat();
            let entry = |index: u8| entries.get(usize::from(index)).map_or(0, |it| *it);
            let bytes = model.vector(indices).to_le_bytes().map(entry);
            model.set_vector(rd, u128::from_le_bytes(bytes));
        }
        "try_convert_to_int" Lost (rd in x(), rn in v(), is_exact in x()) {
            masm.try_convert_to_int(rd.w(), rn.d());
            masm.cset(is_exact, Cond::Eq);
        } => {
            let value = model.double(rn);
            model.set(rd.w(), value as i32 as u64);
            model.set(is_exact, (f64::from(value as i32) == value).into());
        }
        "truncate_to_int32" Lost (rd in r(), rn in v()) { masm.truncate_to_int32(rd, rn.d()) }
            => { model.assign(rd, |it| (it.double(rn).trunc() % 2_f64.powi(32)) as i64 as i32 as u64) }
        "clamp_float_to_u8" Lost (rd in x(), rn in v()) { masm.clamp_float_to_u8(rd.w(), rn.d()) }
            => { model.assign(rd, |it| (it.double(rn).round_ties_even() as u8).into()) }
    }
}
