//! The steps that call, and those that pin registers.

use arm64_masm::Callee;
use arm64_regalloc::prelude::*;

use super::model::Then;
use super::plan::{Kind, kinds};
use super::writer::Writer;
use crate::conventions::{SHAPES, callee, received, with_prototype};

/// The callee of a shape, at its address or in a register.
fn destination(w: &mut Writer, shape: usize) -> Callee {
    let address = callee(shape);
    if w.choose(2) == 0 {
        return Absolute(address).into();
    }
    let register = w.x();
    w.f.mov(register, imm(address));
    w.assigns(register, move |_| address.into());
    register.into()
}

fn call(w: &mut Writer) {
    let index = w.choose(SHAPES.len());
    let (shape, callee) = (&SHAPES[index], destination(w, index));
    let arguments = Vec::from_iter(shape.parameters.iter().map(|&ty| w.argument(ty)));
    let results = Vec::from_iter(shape.results.iter().map(|&ty| w.result(ty)));
    with_prototype!(shape, |it| w.f.call(callee, it, &arguments, &results));
    w.then(move |m| {
        let values = shape.results_for(&m.values(&arguments, shape.parameters));
        for ((&result, &ty), value) in results.iter().zip(shape.results).zip(values) {
            m.write(result, received(ty, value));
        }
    });
    w.set_physical(shape.rules.preserved);
    w.has_flags = false;
}

pub fn tail_call(w: &mut Writer) {
    let fits = |&index: &usize| w.shape().may_tail_call(&SHAPES[index]);
    let index = w.one_of(&Vec::from_iter((0..SHAPES.len()).filter(fits)));
    w.store_all();
    let (shape, callee) = (&SHAPES[index], destination(w, index));
    let arguments = Vec::from_iter(shape.parameters.iter().map(|&ty| w.argument(ty)));
    with_prototype!(shape, |it| w.f.tail_call(callee, it, &arguments));
    w.then(move |m| Then::Return(shape.results_for(&m.values(&arguments, shape.parameters))));
}

pub const CALLS: &[Kind] = &[Kind("call", call)];

pub const STEPS: &[Kind] = kinds! { |w|
    "call" { call(w) }
    "call" { call(w) }
    "call" { call(w) }
    "pinned, with an early write" {
        let (rd, temporary) = (w.early_result(Width::W64).x(), w.f.new_x());
        let (rn, source) = (w.x(), w.source(Width::W64, Signedness::Signed));
        let pins = (writes(rd), writes(temporary), reads(rn), reads(source));
        w.f.pinned(pins, |masm, (rd, temporary, rn, source)| {
            masm.mov(rd, 3);
            masm.mov(temporary, 4);
            masm.mul(rd, rd, rn);
            masm.add(rd, rd, source);
            masm.add(rd, rd, temporary);
        });
        w.assigns(rd, move |m| 3 * m.read(rn) + u128::from(m.source(source, Width::W64)) + 4);
    }
    "pinned, with jumps" {
        w.has_flags = false;
        let (rd, rn, vector) = (w.exclusively(Writer::x), w.exclusively(Writer::x), w.v());
        let labels = [w.target(), w.target()];
        w.f.pinned((writes(rd), changes(rn), reads(vector), labels), |masm, (rd, rn, vector, labels)| {
            masm.umov(rd, vector.d().lane(1));
            masm.tbz(rn, 0, labels[0]);
            masm.add(rn, rn, rd);
            masm.jump_if_all_clear(rn, 6, labels[1]);
        });
        w.assigns(rd, move |m| m.vector(vector) >> 64);
        w.then(move |m| (m.get(rn) & 1 == 0).then_some(labels[0]));
        w.assigns(rn, move |m| m.read(rn) + m.read(rd));
        w.then(move |m| (m.get(rn) & 6 == 0).then_some(labels[1]));
    }
    "pinned, with clobbers and a jump" {
        let (rd, address, to) = (w.exclusively(Writer::x), w.plain_address(), w.target());
        let lost = RegList::from([X0, X9, X19]).with(V0).with(V8).with(V14);
        w.f.pinned((clobbers(lost), changes(rd), reads(address), to), move |masm, ((), rd, address, to)| {
            lost.general().for_each(|lost| masm.mov(lost, -5));
            lost.vector().for_each(|lost| masm.movi(lost.b16(), 5));
            masm.ldr(X9, address);
            masm.eor(rd, rd, X9);
            masm.tbz(rd, 1, to);
        });
        w.then(move |m| {
            let loaded = m.value(address.into(), 8);
            m.write(rd, m.read(rd) ^ loaded);
            (m.get(rd) & 2 == 0).then_some(to)
        });
    }
    "pinned, saving what is live" {
        let (rd, rn, callee) = (w.exclusively(Writer::x), w.x(), callee(1));
        w.f.pinned((writes(rd), reads(rn), live_registers()), move |masm, (rd, rn, live)| {
            let call = CCall::new(Absolute(callee)).arg(rn).arg(1).arg(2);
            masm.call_c(&call.result(rd).preserve(live));
        });
        w.assigns(rd, move |m| SHAPES[1].results_for(&[m.read(rn), 1, 2])[0]);
        w.has_flags = false;
    }
    "printf" {
        let (rn, address, callee) = (w.x(), w.plain_address(), destination(w, 0));
        w.f.printf(callee, "%lld %lld", &[rn.into(), address.into()]);
        w.then(|_| ());
    }
    "pinned_call" {
        let (rd, rn, callee) = (w.exclusively(Writer::x), w.x(), callee(1));
        w.f.pinned_call((writes(rd), reads(rn)), move |masm, (rd, rn)| {
            masm.call_c(&CCall::new(Absolute(callee)).arg(3).arg(rn).arg(4).result(rd));
        });
        w.assigns(rd, move |m| SHAPES[1].results_for(&[3, m.read(rn), 4])[0]);
        w.set_physical(RegList::EMPTY);
        w.has_flags = false;
    }
};
