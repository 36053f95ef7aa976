//! The steps that may go to the context's target, and those that hold paths.

use arm64_masm::asm::PatchKind;
use arm64_masm::prelude::*;
use proptest::prelude::*;
use proptest::sample::select;

use super::Parts;
use super::context::Context;
use super::numbers::{number, signed_operands};
use super::operands::*;
use super::step::{Flags, Kind, Step, kinds, one_of};
use crate::model::cond;
use crate::operations::comparison;

/// A register, and a mask that is not the constant zero.
fn tested() -> BoxedStrategy<(Reg, Source)> {
    let fitted = |(rn, _, mask)| {
        (
            rn,
            if matches!(mask, Source::Constant(0)) {
                1.into()
            } else {
                mask
            },
        )
    };
    rrs().prop_map(fitted).boxed()
}

/// Emits a split between the target and what follows, which `split` gets as the label of either or
/// of none.
fn split(
    masm: &mut MacroAssembler,
    is_next: bool,
    split: impl FnOnce(&mut MacroAssembler, Label, Option<Label>),
) {
    let next = masm.label();
    split(masm, next, is_next.then_some(next));
    masm.bind(next);
}

pub fn conditional() -> Vec<Kind> {
    [
        general_conditions(),
        super::values::tests(),
        super::barriers::tests(),
    ]
    .concat()
}

fn general_conditions() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "b_cond" Used (cond in cond())
            { masm.b_cond(cond, context.target) } => { model.jumps = model.holds(cond) }
        "a load at a trap site" Used (faults in any::<bool>(), offset in offset()) {
            masm.adr(SPARE, context.outside.at(if faults { "guard" } else { "memory" }, 0));
            masm.sub(SPARE, SPARE, offset);
            masm.trap_site(context.target);
            masm.ldr(SPARE, SPARE.at(offset));
        } => { model.jumps = faults }
        "cbz" Used (rn in r())
            { masm.cbz(rn, context.target) } => { model.jumps = model.get(rn) == 0 }
        "cbnz" Used (rn in r())
            { masm.cbnz(rn, context.target) } => { model.jumps = model.get(rn) != 0 }
        "tbz" Used (rn in x(), bit in 0..64_u32)
            { masm.tbz(rn, bit, context.target) } => { model.jumps = model.get(rn) & 1_u64 << bit == 0 }
        "tbnz" Used (rn in x(), bit in 0..64_u32)
            { masm.tbnz(rn, bit, context.target) } => { model.jumps = model.get(rn) & 1_u64 << bit != 0 }
        "compare_and_branch" Lost ((rn, _, source) in rrs(), cond in cond())
            { masm.compare_and_branch(rn, source, cond, context.target) }
            => { model.jumps = cond.holds(comparison(model, rn, source, false)) }
        "jump_if_any_set" Lost ((rn, mask) in tested())
            { masm.jump_if_any_set(rn, mask, context.target) }
            => { model.jumps = model.get(rn) & model.source(mask, rn.width()) != 0 }
        "jump_if_all_clear" Lost ((rn, mask) in tested())
            { masm.jump_if_all_clear(rn, mask, context.target) }
            => { model.jumps = model.get(rn) & model.source(mask, rn.width()) == 0 }
        "compare_and_split" Lost ((rn, _, source) in rrs(), cond in cond(), is_next in any::<bool>()) {
            split(masm, is_next, |masm, other, next| masm.compare_and_split(rn, source, cond, other, context.target, next));
        } => { model.jumps = !cond.holds(comparison(model, rn, source, false)) }
        "test_and_split" Lost ((rn, mask) in tested(), is_next in any::<bool>()) {
            split(masm, is_next, |masm, other, next| masm.test_and_split(rn, mask, context.target, other, next));
        } => { model.jumps = model.get(rn) & model.source(mask, rn.width()) == 0 }
        "checked_add, checked_sub, checked_mul" Lost (op in select(&['+', '-', '*']), (sign, rd, rn, source) in signed_operands()) {
            match op {
                '+' => masm.checked_add(sign, rd, rn, source, context.target),
                '-' => masm.checked_sub(sign, rd, rn, source, context.target),
                _ => masm.checked_mul(sign, rd, rn, source, context.target),
            }
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            let (result, wraps) = match op {
                '+' => a.overflowing_add(b),
                '-' => a.overflowing_sub(b),
                _ => a.overflowing_mul(b),
            };
            model.set(rd, result as u64);
            model.jumps = wraps || number(result as u64, rd.width(), sign) != result;
        }
        "checked_div" Lost ((sign, rd, rn, source) in signed_operands())
            { masm.checked_div(sign, rd, rn, source, context.target) } => {
            let [a, b] = model.numbers(sign, rn, source);
            let quotient = a.checked_div(b).filter(|&it| number(it as u64, rd.width(), sign) == it);
            model.jumps = quotient.map(|it| model.set(rd, it as u64)).is_none();
        }
        "checked_div_with" Lost ((sign, rd, rn, source) in signed_operands()) {
            let overflow = masm.label();
            masm.checked_div_with(sign, rd, rn, source, context.target, overflow);
            masm.bind(overflow);
        } => {
            let [a, b] = model.numbers(sign, rn, source);
            if let Some(quotient) = a.checked_div(b).filter(|&it| number(it as u64, rd.width(), sign) == it) {
                model.set(rd, quotient as u64);
            }
            model.jumps = b == 0;
        }
        "checked_float_to_int" Lost (sign in sign(), rd in r(), rn in v()) {
            let nan = masm.label();
            masm.checked_float_to_int(sign, SPARE.with_width(rd.width()), rn.d(), nan, context.target);
            masm.mov(rd, SPARE.with_width(rd.width()));
            masm.bind(nan);
        } => {
            let (value, whole) = (model.double(rn), model.double(rn) as i128);
            model.jumps = number(whole as u64, rd.width(), sign) != whole;
            if !model.jumps && !value.is_nan() {
                model.set(rd, whole as u64);
            }
        }
        "checked_abs" Lost ((rd, rn, _) in rrs()) { masm.checked_abs(rd, rn, context.target) } => {
            let size = number(model.get(rn), rn.width(), Signedness::Signed).abs();
            model.set(rd, size as u64);
            model.jumps = size == 1 << (rn.width().bits() - 1);
        }
        "jump_if_minus_zero" Lost (rn in v())
            { masm.jump_if_minus_zero(rn.d(), context.target) } => { model.jumps = model.read(rn.d()) == 1 << 63 }
    }
}

pub fn unconditional() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "jump" Used (() in Just(())) { masm.jump(context.target) } => { model.jumps = true }
        "jump to a register" Used (() in Just(())) {
            masm.adr(SPARE, context.target);
            masm.jump(SPARE);
        } => { model.jumps = true }
        "patchable_jump" Used (() in Just(())) {
            context.counted(masm, |masm, context| masm.patchable_jump(context.target, context.patch_point()));
        } => { model.jumps = true }
        "patchable_nop" Used (kind in select(&[PatchKind::Jump, PatchKind::Call]))
            { masm.patchable_nop(kind, context.patch_point()) } => { model.jumps = false }
        "data_address" Used (() in Just(())) {
            let entry = masm.label();
            masm.ldr(SPARE, entry);
            masm.br(SPARE);
            masm.align(8);
            masm.bind(entry);
            masm.data_address(context.target);
        } => { model.jumps = true }
        "data_distance" Used (() in Just(())) {
            let entry = masm.label();
            masm.adr(SPARE, entry);
            masm.with_scratch(|masm, distance| {
                masm.ldrsw(distance, SPARE.at(0));
                masm.add(SPARE, SPARE, distance);
            });
            masm.br(SPARE);
            masm.bind(entry);
            masm.with_block(4, |masm| masm.data_distance(context.target, entry));
        } => { model.jumps = true }
    }
}

impl Context {
    fn branch(&mut self, masm: &mut MacroAssembler, branch: &Step, target: Label) {
        self.target = target;
        self.step(masm, branch);
    }

    /// Binds the label that `branch` goes to.
    fn arrive(&mut self, masm: &mut MacroAssembler, branch: &Step, target: Label) {
        masm.bind(target);
        self.are_flags_lost = branch.flags == Flags::Lost;
    }
}

/// The body of a case, and whether it falls into the next.
type Case = (Vec<Step>, bool);

fn emit_cases(
    masm: &mut MacroAssembler,
    context: &mut Context,
    cases: &[Case],
    labels: &[Label],
    end: Label,
) {
    // The flags are the same on each way into a case only if they count as lost on all, or none.
    let are_flags_lost = context.are_flags_lost;
    for ((body, falls), &label) in cases.iter().zip(labels) {
        masm.bind(label);
        context.are_flags_lost = are_flags_lost;
        context.path(masm, body);
        if !falls {
            masm.b(end);
        }
    }
    masm.bind(end);
    context.are_flags_lost = are_flags_lost;
}

fn run_cases(model: &mut super::model::Model, cases: &[Case], first: usize) {
    let are_flags_lost = model.are_flags_lost;
    for (body, falls) in cases.iter().skip(first) {
        model.are_flags_lost = are_flags_lost;
        if !model.path(body) || !falls {
            break;
        }
    }
}

pub fn paths(parts: &Parts) -> Vec<Kind> {
    let Parts { body, gap, .. } = parts;
    let branch = prop_oneof![3 => one_of(conditional()), 1 => one_of(unconditional())].boxed();
    let cases = prop::collection::vec((body.clone(), any::<bool>()), 1..4).boxed();
    // A scratch register as the index leaves only one for the table.
    let index = select(vec![
        T0.untyped(),
        T0.w().untyped(),
        X17.untyped(),
        W17.untyped(),
    ]);
    kinds! { |masm, context, model|
        "unless" Used (branch in branch.clone(), body in body.clone()) {
            let end = masm.label();
            context.branch(masm, &branch, end);
            context.path(masm, &body);
            context.arrive(masm, &branch, end);
        } => {
            model.step(&branch);
            if !model.jumps && model.path(&body) {
                model.are_flags_lost = branch.flags == Flags::Lost;
            }
        }
        "if, forward" Used (branch in branch.clone(), other in body.clone(), gap in gap.clone(), taken in body.clone()) {
            let (target, end) = (masm.label(), masm.label());
            context.branch(masm, &branch, target);
            context.path(masm, &other);
            masm.b(end);
            context.gap(masm, &gap, target);
            context.arrive(masm, &branch, target);
            context.path(masm, &taken);
            masm.bind(end);
        } => {
            model.step(&branch);
            model.path(if model.jumps { &taken } else { &other });
        }
        "if, backward" Used (taken in body.clone(), gap in gap.clone(), branch in branch, other in body.clone()) {
            let (target, test, end) = (masm.label(), masm.label(), masm.label());
            masm.b(test);
            context.arrive(masm, &branch, target);
            context.path(masm, &taken);
            masm.b(end);
            context.gap(masm, &gap, end);
            masm.bind(test);
            context.branch(masm, &branch, target);
            context.path(masm, &other);
            masm.bind(end);
        } => {
            model.step(&branch);
            model.path(if model.jumps { &taken } else { &other });
        }
        "loop" Used (rounds in 1..4_i64, alignment in parts.alignment.clone(), body in body.clone(), is_tbz in any::<bool>()) {
            let (counter, head) = (COUNTERS[context.depth], masm.label());
            masm.mov(counter, rounds - i64::from(is_tbz));
            masm.align(alignment);
            masm.bind(head);
            context.path(masm, &body);
            masm.sub(counter, counter, 1);
            match is_tbz {
                true => masm.tbz(counter, 63, head),
                false => masm.cbnz(counter, head),
            }
        } => { _ = (0..rounds).all(|_| model.path(&body)) }
        "jump_table" Used (value in x(), index in index.clone(), cases in cases.clone()) {
            let (labels, end) = (Vec::from_iter(cases.iter().map(|_| masm.label())), masm.label());
            masm.urem_by(T0, value, imm(cases.len()));
            masm.mov(index.x(), T0);
            context.counted(masm, |masm, _| masm.jump_table(index, &labels));
            emit_cases(masm, context, &cases, &labels, end);
        } => {
            model.assign(T0, |it| it.get(value) % cases.len() as u64);
            run_cases(model, &cases, model.get(T0) as usize);
        }
        "switch" Lost (value in x(), index in index, cases in cases) {
            let (labels, end) = (Vec::from_iter(cases.iter().map(|_| masm.label())), masm.label());
            masm.and(T0, value, 3);
            masm.mov(index.x(), T0);
            masm.switch(index, &labels, end);
            context.are_flags_lost = true;
            emit_cases(masm, context, &cases, &labels, end);
        } => {
            model.assign(T0, |it| it.get(value) & 3);
            model.are_flags_lost = true;
            run_cases(model, &cases, model.get(T0) as usize);
        }
    }
}
