//! The steps that keep something on the stack while a body runs.

use arm64_masm::AnyReg;
use arm64_masm::prelude::*;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::Parts;
use super::operands::*;
use super::step::{Kind, kinds};

/// Registers to push, and as many different ones of the same sizes to pop them into.
fn exchanged() -> BoxedStrategy<Vec<(AnyReg, AnyReg)>> {
    let with_destinations = |(sources, turn): (Vec<AnyReg>, usize)| {
        let destination = |index: usize, source| match source {
            AnyReg::General(it) => GENERAL[index % GENERAL.len()].with_width(it.width()).into(),
            AnyReg::Float(it) => VECTORS[index % VECTORS.len()].scalar(it.element()).into(),
            _ => unreachable!("there is no other bank"),
        };
        Vec::from_iter(
            (turn..)
                .zip(sources)
                .map(|(index, it)| (it, destination(index, it))),
        )
    };
    (prop::collection::vec(wide_register(), 1..=4), 0..7_usize)
        .prop_map(with_destinations)
        .boxed()
}

fn sides(pairs: &[(AnyReg, AnyReg)]) -> (Vec<AnyReg>, Vec<AnyReg>) {
    pairs.iter().copied().unzip()
}

/// The registers of `list` as `push_list` takes them for `size`.
fn sized(list: RegList, size: Element) -> impl Iterator<Item = AnyReg> {
    let width = if size == Element::S {
        Width::W32
    } else {
        Width::W64
    };
    let general = list.general().map(move |x| x.with_width(width).into());
    general.chain(list.vector().map(move |v| v.scalar(size).into()))
}

impl super::model::Model {
    /// Runs `body`, and then gives the second of each pair what the first had before it.
    fn across(&mut self, pairs: &[(AnyReg, AnyReg)], body: &[super::step::Step]) {
        let values = Vec::from_iter(pairs.iter().map(|&(from, _)| self.read(from)));
        if self.steps(body) {
            pairs
                .iter()
                .zip(values)
                .for_each(|(&(_, to), bits)| self.write(to, bits));
        }
    }
}

pub fn scopes(parts: &Parts) -> Vec<Kind> {
    let body = &parts.body;
    let list = (
        subsequence(GENERAL, 0..=GENERAL.len()),
        subsequence(VECTORS, 0..=VECTORS.len()),
    )
        .prop_map(|(x, v)| RegList::from_iter(x) | RegList::from_iter(v));
    let size = select(&[Element::D, Element::Q, Element::S]);
    // Up to past the size from which `claim` loops.
    let claimed = prop_oneof![128..1200_i64, 128..40_000_i64];
    kinds! { |masm, context, model|
        "push, pop" Kept (pairs in exchanged(), body in body.clone()) {
            let (sources, mut destinations) = sides(&pairs);
            destinations.reverse();
            masm.push(&sources[..]);
            context.steps(masm, &body);
            masm.pop(&destinations[..]);
        } => { model.across(&pairs, &body) }
        "push_list, pop_list" Kept (list in list, size in size, body in body.clone()) {
            masm.push_list(list, size);
            context.steps(masm, &body);
            masm.pop_list(list, size);
        } => { model.across(&Vec::from_iter(sized(list, size).map(|it| (it, it))), &body) }
        "claim, poke, peek, drop" Kept (
            bytes in claimed, is_variable in any::<bool>(), is_high in any::<bool>(),
            pairs in exchanged(), body in body.clone()
        ) {
            let ((sources, destinations), offset) = (sides(&pairs), if is_high { (bytes - 128) & !7 } else { 0 });
            let amount = if is_variable { SPARE.into() } else { Source::from(bytes) };
            masm.mov(SPARE, bytes);
            masm.claim(amount);
            masm.poke(&sources[..], offset);
            context.steps(masm, &body);
            masm.peek(&destinations[..], offset);
            masm.mov(SPARE, bytes);
            masm.drop(amount);
        } => { model.across(&pairs, &body) }
        "push_times" Kept (
            from in x(), count in prop_oneof![1..12_i64, 1..600_i64], is_variable in any::<bool>(),
            body in body.clone(), to in x(), index in 0..600_i64
        ) {
            masm.mov(SPARE, count);
            masm.push_times(from, if is_variable { SPARE.into() } else { Source::from(count) });
            context.steps(masm, &body);
            masm.peek(to, 8 * (index % count));
            masm.drop(8 * count);
        } => { model.across(&[(from.into(), to.into())], &body) }
        "a local" Kept (from in x(), is_high in any::<bool>(), body in body.clone(), to in x()) {
            let offset = if is_high { context.locals - 8 * (context.depth + 1) } else { 8 * context.depth };
            let local = context.frame.as_ref().unwrap().local(offset);
            masm.str(from, local);
            context.steps(masm, &body);
            masm.ldr(to, local);
        } => { model.across(&[(from.into(), to.into())], &body) }
        "the other stack pointer" Kept (body in body.clone()) {
            if masm.stack_pointer() == SP {
                masm.push(SECOND_SP);
                masm.switch_stack_pointer(SECOND_SP);
                context.steps(masm, &body);
                masm.switch_stack_pointer(SP);
                masm.pop(SECOND_SP);
            } else {
                masm.switch_stack_pointer(SP);
                context.steps(masm, &body);
                masm.set_stack_pointer(SECOND_SP);
            }
        } => { model.steps(&body); }
        "push_callee_saved, pop_callee_saved" Kept (body in body.clone()) {
            let pointer = masm.stack_pointer();
            masm.switch_stack_pointer(SP);
            masm.push_callee_saved();
            context.steps(masm, &body);
            masm.pop_callee_saved();
            masm.set_stack_pointer(pointer);
        } => {
            let saved = sized(RegList::from_masks(0x7ff8_0000, 0xff00), Element::D);
            model.across(&Vec::from_iter(saved.map(|it| (it, it))), &body);
        }
    }
}

pub fn leaves() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "assert_stack_consistency" Kept (() in Just(())) { masm.assert_stack_consistency() } => {}
        "cold" Kept (from in x(), to in x()) {
            let back = masm.label();
            let slow = masm.cold(move |masm| {
                masm.push(from);
                masm.pop(to);
                masm.b(back);
            });
            masm.tbz(XZR, 0, slow);
            masm.bind(back);
        } => { model.copy(to, from) }
        "sync_sp" Kept (from in x(), to in x()) {
            let pointer = masm.stack_pointer();
            masm.sub(pointer, pointer, 48);
            masm.sync_sp();
            masm.poke(from, 0);
            masm.peek(to, 0);
            masm.add(pointer, pointer, 48);
        } => { model.copy(to, from) }
    }
}
