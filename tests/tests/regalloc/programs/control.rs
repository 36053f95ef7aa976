//! The steps that jump, and the ways in which a block ends.

use arm64_regalloc::prelude::*;

use super::model::{CONDITIONS, Then, compares, number};
use super::plan::{Kind, kinds};
use super::writer::Writer;
use super::{calls, integers, memory, vectors};
use Signedness::Signed;

/// A target for a macro that loses the flags.
fn target_without_flags(w: &mut Writer) -> Label {
    w.has_flags = false;
    w.target()
}

fn go_on(w: &mut Writer) {
    w.then(|_| ());
    w.go_on();
}

/// Writes a step that does not jump out of the block.
fn nested(w: &mut Writer) {
    let kinds = [
        integers::COPIES,
        integers::STEPS,
        vectors::STEPS,
        memory::STEPS,
        calls::CALLS,
    ];
    let kinds = w.one_of(&kinds);
    w.nested(kinds);
}

/// Jumps on one bit of a value, and keeps the flags.
fn maybe_jump(w: &mut Writer, to: Label) {
    let (rn, bit) = (w.r(), w.choose(8));
    w.f.tbnz(rn, bit as i64, to);
    w.then(move |m| (m.get(rn) >> bit & 1 == 1).then_some(to));
}

/// A new register with the low bits of a value, up to `mask`.
fn masked(w: &mut Writer, mask: i64) -> Reg {
    let from = w.r();
    let to = w.f.new_general(from.width());
    w.f.and(to, from, mask);
    w.assigns(to, move |m| m.read(from) & mask as u128);
    to
}

/// A register, and a mask to test it with. The constant 0 is an error there.
fn masking(w: &mut Writer) -> (Reg, Source) {
    match w.rrs(Signed) {
        (_, rn, Source::Constant(0)) => (rn, 6.into()),
        (_, rn, mask) => (rn, mask),
    }
}

/// Writes a checked operation, which gives the wrapped result and jumps if that wrapped.
macro_rules! checked {
    ($w:ident.$method:ident, $result:expr) => {{
        let (sign, result): (_, fn(i128, i128) -> i128) = ($w.sign(), $result);
        let ((rd, rn, source), to) = ($w.rrs(sign), target_without_flags($w));
        $w.f.$method(sign, rd, rn, source, to);
        $w.then(move |m| {
            let (a, b) = m.numbers(sign, rn, source);
            m.set(rd, result(a, b) as u64);
            (number(m.get(rd), rd.width(), sign) != result(a, b)).then_some(to)
        });
    }};
}

pub const STEPS: &[Kind] = kinds! { |w|
    "b_cond" {
        let (cond, to) = (w.cond(), w.target());
        w.f.b_cond(cond, to);
        w.then(move |m| m.holds(cond).then_some(to));
    }
    "cbz" {
        let (rn, to) = (w.r(), w.target());
        w.f.cbz(rn, to);
        w.then(move |m| (m.get(rn) == 0).then_some(to));
    }
    "tbnz" {
        let to = w.target();
        maybe_jump(w, to);
    }
    "a step that is skipped" {
        let (skip, had_flags) = (w.f.label(), w.has_flags);
        maybe_jump(w, skip);
        nested(w);
        w.bind(skip);
        w.has_flags &= had_flags;
    }
    "a step in cold code" {
        let (back, had_flags) = (w.f.label(), w.has_flags);
        let slow = w.cold(|w| {
            nested(w);
            w.jump(back);
        });
        maybe_jump(w, slow);
        w.bind(back);
        w.has_flags &= had_flags;
    }
    "a step in a loop" {
        let (again, count) = (w.f.label(), w.f.new_w());
        w.f.mov(count, 3);
        w.assigns(count, |_| 3);
        w.bind(again);
        w.has_flags = false;
        nested(w);
        w.f.sub(count, count, 1);
        w.f.cbnz(count, again);
        w.assigns(count, move |m| m.read(count) - 1);
        w.then(move |m| (m.get(count) != 0).then_some(again));
    }
    "compare_and_branch" {
        let ((_, rn, source), cond, to) = (w.rrs(Signed), w.one_of(&CONDITIONS), target_without_flags(w));
        w.f.compare_and_branch(rn, source, cond, to);
        w.then(move |m| compares(m.comparison(rn, source), cond).then_some(to));
    }
    "jump_if_any_set, jump_if_all_clear" {
        let ((rn, mask), if_any, to) = (masking(w), w.choose(2) == 0, target_without_flags(w));
        if if_any { w.f.jump_if_any_set(rn, mask, to) } else { w.f.jump_if_all_clear(rn, mask, to) }
        w.then(move |m| ((m.get(rn) & m.source(mask, rn.width()) != 0) == if_any).then_some(to));
    }
    "compare_and_split" {
        let ((_, rn, source), cond, to) = (w.rrs(Signed), w.one_of(&CONDITIONS), target_without_flags(w));
        let next = w.f.label();
        w.f.compare_and_split(rn, source, cond, next, to, Some(next));
        w.then(move |m| (!compares(m.comparison(rn, source), cond)).then_some(to));
        w.bind(next);
    }
    "checked_add" { checked!(w.checked_add, |a, b| a + b) }
    "checked_sub" { checked!(w.checked_sub, |a, b| a - b) }
    "checked_mul" { checked!(w.checked_mul, |a, b| a.wrapping_mul(b)) }
    "checked_div_with" {
        let (sign, (rd, rn, _)) = (w.sign(), w.rrs(Signed));
        let (small, divisor) = (masked(w, 3), w.f.new_general(rd.width()));
        w.f.sub(divisor, small.with_width(rd.width()), 1);
        w.assigns(divisor, move |m| m.read(small).wrapping_sub(1));
        let (by_zero, overflow) = (target_without_flags(w), w.target());
        w.f.checked_div_with(sign, rd, rn, divisor, by_zero, overflow);
        w.then(move |m| match m.numbers(sign, rn, divisor.into()) {
            (_, 0) => Then::Jump(by_zero),
            (a, b) if number((a / b) as u64, rd.width(), sign) != a / b => Then::Jump(overflow),
            (a, b) => {
                m.set(rd, (a / b) as u64);
                Then::Next
            }
        });
    }
    "checked_div" {
        let sign = w.sign();
        let ((rd, rn, source), to) = (w.rrs(sign), target_without_flags(w));
        w.f.checked_div(sign, rd, rn, source, to);
        w.then(move |m| match m.numbers(sign, rn, source) {
            (a, b) if b == 0 || number((a / b) as u64, rd.width(), sign) != a / b => Then::Jump(to),
            (a, b) => {
                m.set(rd, (a / b) as u64);
                Then::Next
            }
        });
    }
    "checked_abs" {
        let ((rd, rn, _), to) = (w.rrs(Signed), target_without_flags(w));
        w.f.checked_abs(rd, rn, to);
        w.assigns(rd, move |m| number(m.get(rn), rn.width(), Signed).unsigned_abs());
        w.then(move |m| (number(m.get(rd), rd.width(), Signed) < 0).then_some(to));
    }
    "checked_float_to_int" {
        let (rd, rn, result) = (w.w(), w.d(), w.f.new_w());
        let (nan, overflow) = (target_without_flags(w), w.target());
        w.f.checked_float_to_int(Signed, result, rn, nan, overflow);
        w.f.mov(rd, result);
        w.then(move |m| match m.double(rn).trunc() {
            value if value.is_nan() => Then::Jump(nan),
            value if f64::from(value as i32) != value => Then::Jump(overflow),
            value => {
                m.set(rd, value as i32 as u64);
                Then::Next
            }
        });
    }
    "jump_if_minus_zero" {
        let (rn, to) = (w.d(), target_without_flags(w));
        w.f.jump_if_minus_zero(rn, to);
        w.then(move |m| (m.read(rn) == 1 << 63).then_some(to));
    }
    "a load that may trap" {
        // Half of the addresses are beyond the bound. Then no register has changed, but the base of
        // a pre-index that no encoding takes.
        let (offset, address, guard) = (masked(w, 64), w.exclusively(Writer::x), w.addresses.guard);
        let (from, before, step) = w.one_of(&[
            (address.at(0), 0, 0),
            (address.post_index(8), 0, 8),
            (address.pre_index(8), 8, 8),
            (address.at(0x12345), 0x12345, 0),
            (address.pre_index(0x1230), 0x1230, 0x1230),
        ]);
        w.f.add(address, offset.x(), imm(guard - 64 - before));
        w.assigns(address, move |m| m.read(offset) + u128::from(guard - 64 - before));
        let (rd, to) = (w.any(), w.target());
        w.f.trap_site(to);
        w.f.ldr(rd, from);
        let early = if step > 255 { step } else { 0 };
        w.assigns(address, move |m| m.read(address) + early);
        w.then(move |m| (m.get(offset) != 0).then_some(to));
        w.assigns(rd, |_| 0);
        w.assigns(address, move |m| m.read(address) + step - early);
    }
    "a store that may trap" {
        let (offset, address, guard) = (masked(w, 64), w.f.new_x(), w.addresses.guard);
        let (value, to) = (w.any(), w.target());
        // The offset makes a macro of it.
        w.f.add(address, offset.x(), imm(guard - 32 - 0x12345));
        w.f.trap_site(to);
        w.f.str(value, address.at(0x12345));
        w.then(move |m| (m.get(offset) != 0).then_some(to));
    }
    "a trap stub" {
        let to = w.target();
        let stub = w.f.trap_stub(TrapStub::caught_udf(7, to));
        let (rn, bit) = (w.r(), w.choose(8));
        w.f.tbz(rn, bit as i64, stub);
        w.then(move |m| (m.get(rn) >> bit & 1 == 0).then_some(to));
    }
    "a check that holds" {
        let (rn, zero) = (w.x(), w.f.new_x());
        w.f.eor(zero, rn, rn);
        w.f.check_zero(zero, "a value differs from itself");
        w.f.cmp(rn, rn);
        w.f.check(Cond::Eq, "a value differs from itself");
        w.then(|m| m.compared = (0, 0));
        w.has_flags = true;
    }
};

pub const ENDS: &[Kind] = kinds! { |w|
    "the next block" { go_on(w) }
    "the next block" { go_on(w) }
    "the next block" { go_on(w) }
    "the next block" { go_on(w) }
    "a branch, or the next block" {
        let to = w.target();
        maybe_jump(w, to);
        w.go_on();
    }
    "b" {
        let to = w.target();
        w.jump(to);
    }
    "switch" {
        let (index, default) = (masked(w, 7), target_without_flags(w));
        let labels = Vec::from_iter((0..w.choose(8)).map(|_| w.target()));
        w.f.switch(index, &labels, default);
        w.then(move |m| Some(*labels.get(m.get(index) as usize).unwrap_or(&default)));
    }
    "jump_table" {
        let (index, labels) = (masked(w, 3), [(); 4].map(|()| w.target()));
        w.f.jump_table(index, &labels);
        w.then(move |m| Some(labels[m.get(index) as usize]));
    }
    "test_and_split" {
        let (rn, mask) = masking(w);
        let labels = [target_without_flags(w), w.target()];
        w.f.test_and_split(rn, mask, labels[0], labels[1], None);
        w.then(move |m| Some(labels[usize::from(m.get(rn) & m.source(mask, rn.width()) != 0)]));
    }
    "udf at a trap site" {
        let to = w.target();
        w.f.trap_site(to);
        w.f.udf(9);
        w.then(move |_| Some(to));
    }
    "a return or a tail call" {
        if w.choose(3) == 0 { w.leave() } else { calls::tail_call(w) }
    }
};
