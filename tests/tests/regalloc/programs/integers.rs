//! The steps that compute in general registers.

use arm64_masm::asm::operand::MemMode;
use arm64_masm::{AnyReg, Place, Value};
use arm64_regalloc::prelude::*;

use super::model::{number, signed};
use super::plan::{Kind, kinds};
use super::writer::Writer;
use Signedness::{Signed, Unsigned};

/// Writes a method of two registers and a source, with its result for two numbers of that sign.
macro_rules! binary {
    ($w:ident.$method:ident, $sign:expr, $result:expr) => {{
        let ((rd, rn, source), result): (_, fn(i128, i128) -> i128) = ($w.rrs($sign), $result);
        $w.f.$method(rd, rn, source);
        $w.assigns(rd, move |m| {
            let (a, b) = m.numbers($sign, rn, source);
            result(a, b) as u128
        });
    }};
}

/// The same for a method that takes a constant divisor.
macro_rules! by_constant {
    ($w:ident.$method:ident, $sign:expr, $result:expr) => {{
        let ((rd, rn, _), result): (_, fn(i128, i128) -> i128) = ($w.rrs($sign), $result);
        let divisor = number($w.constant() as u64, rd.width(), $sign);
        let divisor = if divisor == 0 { 7 } else { divisor };
        $w.f.$method(rd, rn, divisor as i64);
        $w.assigns(rd, move |m| {
            result(number(m.get(rn), rd.width(), $sign), divisor) as u128
        });
    }};
}

/// Moves among a few registers and the words at one address, with a constant or an address as well.
fn parallel_move(w: &mut Writer) {
    let (class, memory) = (w.class(), w.plain_address());
    let MemMode::Offset(offset) = memory.mode() else {
        unreachable!()
    };
    let registers = [(); 3].map(|()| w.exclusively(class));
    let words = [0, 16].map(|at| Place::from(memory.base().at(offset + at)));
    let places = [&registers.map(Place::from)[..], &words].concat();
    let bytes = registers[0].bytes() as usize;
    let size = [Element::S, Element::D, Element::Q][bytes / 8];
    let mut sources = Vec::from_iter(places.iter().map(|&place| Value::from(place)));
    match size {
        Element::S => sources.push(1.5_f32.into()),
        Element::D => sources.extend([w.x().into(), Value::Double(-0.1)]),
        _ => sources.push(Value::Vector(0x1234 << 100 | 5)),
    }
    if size == Element::D && memory.base() == w.base {
        sources.push(Value::Address(memory));
    }
    let moves = Vec::from_iter(places.into_iter().map(|to| (to, w.one_of(&sources))));
    w.f.parallel_move(
        moves
            .iter()
            .map(|&(to, from)| Move::new(to, from).sized(size)),
    );
    // The rest of a register is unspecified.
    for register in registers {
        match register {
            AnyReg::General(it) if bytes < 8 => w.f.orr(it, it, it),
            AnyReg::Float(it) if bytes < 16 => w.f.fmov(it, it),
            _ => {}
        }
    }
    w.then(move |m| {
        let values = Vec::from_iter(moves.iter().map(|&(_, from)| m.value(from, bytes)));
        for (&(to, _), value) in moves.iter().zip(values) {
            match to {
                Place::Register(register) => m.write(register, value),
                Place::Memory(address) => {
                    let index = m.access(address);
                    m.store(index, bytes, value);
                }
                _ => unreachable!(),
            }
        }
    });
}

/// They keep the flags, and need three registers at most.
pub const COPIES: &[Kind] = kinds! { |w|
    "mov of a register" {
        let class = w.class();
        let (to, from) = (class(w), class(w));
        w.f.mov(to, from);
        // A move onto itself may keep the rest of a float's register.
        match (to == from, to) {
            (true, AnyReg::Float(it)) if to.bytes() < 16 => w.f.fmov(it, it),
            _ => {}
        }
        w.assigns(to, move |m| m.read(from));
    }
    "mov of a source" {
        let (rd, _, source) = w.rrs(Signed);
        w.f.mov(rd, source);
        w.assigns(rd, move |m| m.source(source, rd.width()).into());
    }
    "a rotation through temporaries" {
        let class = w.class();
        let values = Vec::from_iter((0..2 + w.choose(4)).map(|_| class(w)));
        let copies = Vec::from_iter(values.iter().map(|value| match value {
            AnyReg::General(it) => w.f.new_general(it.width()).into(),
            AnyReg::Float(it) => AnyReg::from(w.f.new_v().scalar(it.element())),
            _ => unreachable!(),
        }));
        let rotated = values.iter().zip(copies.iter().cycle().skip(1));
        for (&to, &from) in copies.iter().zip(&values).chain(rotated) {
            w.f.mov(to, from);
            w.assigns(to, move |m| m.read(from));
        }
    }
    "parallel_move" { parallel_move(w) }
    "a step of a copy" {
        let (value, copy, step) = (w.x(), w.f.new_x(), w.choose(9) as u64);
        w.f.mov(copy, value);
        w.f.add(copy, copy, imm(step));
        w.f.eor(value, value, copy.lsl(1));
        w.assigns(value, move |m| (m.get(value) ^ m.get(value).wrapping_add(step) << 1).into());
    }
    "mov between the banks" {
        let (x, d) = (w.x(), w.d());
        let (to, from) = w.one_of::<(AnyReg, AnyReg)>(&[(x.into(), d.into()), (d.into(), x.into())]);
        w.f.mov(to, from);
        w.assigns(to, move |m| m.read(from));
    }
    "add" { binary!(w.add, Signed, |a, b| a + b) }
};

pub const STEPS: &[Kind] = kinds! { |w|
    "sub" { binary!(w.sub, Signed, |a, b| a - b) }
    "eor" { binary!(w.eor, Signed, |a, b| a ^ b) }
    "orr" { binary!(w.orr, Signed, |a, b| a | b) }
    "bic" { binary!(w.bic, Signed, |a, b| a & !b) }
    "mul" { binary!(w.mul, Signed, |a, b| a * b) }
    "mneg" { binary!(w.mneg, Signed, |a, b| -a * b) }
    "udiv" { binary!(w.udiv, Unsigned, |a, b| a.checked_div(b).unwrap_or(0)) }
    "sdiv" { binary!(w.sdiv, Signed, |a, b| a.checked_div(b).unwrap_or(0)) }
    "udiv_by" { by_constant!(w.udiv_by, Unsigned, |a, b| a / b) }
    "sdiv_by" { by_constant!(w.sdiv_by, Signed, |a, b| a / b) }
    "urem_by" { by_constant!(w.urem_by, Unsigned, |a, b| a % b) }
    "srem_by" { by_constant!(w.srem_by, Signed, |a, b| a % b) }
    "smax" {
        match w.f.has_feature(Feature::Cssc) {
            true => binary!(w.smax, Signed, i128::max),
            false => binary!(w.eon, Signed, |a, b| a ^ !b),
        }
    }
    "neg, mvn" {
        let ((rd, _, source), negates) = (w.rrs(Signed), w.choose(2));
        if negates == 1 { w.f.neg(rd, source) } else { w.f.mvn(rd, source) }
        w.assigns(rd, move |m| u128::from(!m.source(source, rd.width())) + negates as u128);
    }
    "madd" {
        let (rd, rn, source) = w.rrs(Signed);
        let addend = w.general(rd.width());
        w.f.madd(rd, rn, source, addend);
        w.assigns(rd, move |m| {
            let (a, b) = m.numbers(Signed, rn, source);
            (a * b + i128::from(m.get(addend))) as u128
        });
    }
    "smull" {
        let (rd, rn, source) = (w.x(), w.general(Width::W32), w.source(Width::W32, Signed));
        w.f.smull(rd, rn, source);
        w.assigns(rd, move |m| {
            let (a, b) = m.numbers(Signed, rn, source);
            (a * b) as u128
        });
    }
    "umulh" {
        let (rd, rn, source) = (w.x(), w.x(), w.source(Width::W64, Unsigned));
        w.f.umulh(rd, rn, source);
        w.assigns(rd, move |m| (m.read(rn) * u128::from(m.source(source, Width::W64))) >> 64);
    }
    "ror" {
        let (rd, rn, amount) = (w.x(), w.x(), w.x());
        w.f.ror(rd, rn, amount);
        w.assigns(rd, move |m| m.get(rn).rotate_right(m.get(amount) as u32 % 64).into());
    }
    "lsl" {
        let ((rd, rn, _), amount) = (w.rrs(Signed), w.choose(8));
        w.f.lsl(rd, rn, amount as i64);
        w.assigns(rd, move |m| m.read(rn) << amount);
    }
    "movk" {
        let (rd, half) = (w.r(), w.constant() as u16);
        w.f.movk(rd, i64::from(half));
        w.assigns(rd, move |m| m.read(rd) & !0xffff | u128::from(half));
    }
    "bfi" {
        let (rd, rn, _) = w.rrs(Signed);
        w.f.bfi(rd, rn, 4, 12);
        w.assigns(rd, move |m| m.read(rd) & !0xfff0 | m.read(rn) << 4 & 0xfff0);
    }
    "bfi into a new register" {
        let (rd, rn, new) = (w.x(), w.x(), w.f.new_x());
        w.f.bfi(new, rn, 0, 40);
        w.f.sbfx(rd, new, 0, 40);
        w.assigns(rd, move |m| signed(m.get(rn), 40) as u128);
    }
    "load_literal" {
        let (rd, value) = (w.x(), w.constant());
        w.f.load_literal(rd, value);
        w.assigns(rd, move |_| value as u128);
    }
    "cmp" { w.compare() }
    "subs" {
        let (rd, rn, source) = w.rrs(Signed);
        w.f.subs(rd, rn, source);
        w.then(move |m| m.compared = m.comparison(rn, source));
        w.assigns(rd, |m| m.compared.0.wrapping_sub(m.compared.1) as u128);
        w.has_flags = true;
    }
    "ccmp" {
        let (cond, (_, rn, source)) = (w.cond(), w.rrs(Signed));
        w.f.ccmp(rn, source, Nzcv::Z | Nzcv::C, cond);
        w.then(move |m| m.compared = if m.holds(cond) { m.comparison(rn, source) } else { (0, 0) });
    }
    "cset" {
        let (cond, rd) = (w.cond(), w.r());
        w.f.cset(rd, cond);
        w.assigns(rd, move |m| m.holds(cond).into());
    }
    "csel" {
        let (cond, (rd, rn, source)) = (w.cond(), w.rrs(Signed));
        w.f.csel(rd, source, rn, cond);
        w.assigns(rd, move |m| m.source(if m.holds(cond) { source } else { rn.into() }, rd.width()).into());
    }
    "mov_if" {
        let (cond, (rd, _, source)) = (w.cond(), w.rrs(Signed));
        w.f.mov_if(rd, source, cond);
        w.assigns(rd, move |m| m.source(if m.holds(cond) { source } else { rd.into() }, rd.width()).into());
    }
    "zero_if" {
        let (cond, rd) = (w.cond(), w.r());
        w.f.zero_if(rd, cond);
        w.assigns(rd, move |m| if m.holds(cond) { 0 } else { m.read(rd) });
    }
    "wrapping_abs" {
        let (rd, rn, _) = w.rrs(Signed);
        w.f.wrapping_abs(rd, rn);
        w.assigns(rd, move |m| number(m.get(rn), rn.width(), Signed).unsigned_abs());
        w.has_flags = false;
    }
    "clamp_to_u8" {
        let (rd, rn) = (w.w(), w.w());
        w.f.clamp_to_u8(rd, rn);
        w.assigns(rd, move |m| (m.get(rn) as i32).clamp(0, 255) as u128);
        w.has_flags = false;
    }
    "undefined" {
        let (cond, rd, rn, maybe, skip) = (w.cond(), w.x(), w.x(), w.f.new_x(), w.f.label());
        w.f.undefined(maybe);
        w.f.b_cond(cond, skip);
        w.f.mvn(maybe, rn);
        w.bind(skip);
        w.f.csel(rd, rd, maybe, cond);
        w.assigns(rd, move |m| if m.holds(cond) { m.read(rd) } else { !m.read(rn) });
    }
};
