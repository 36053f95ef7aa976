//! The steps that load and store.

use std::sync::atomic::Ordering;

use arm64_masm::asm::operand::Destination;
use arm64_masm::prelude::*;
use arm64_masm::{AnyReg, Counter, Place, Value};
use arm64_tests::property::constant_for;
use proptest::prelude::*;
use proptest::sample::select;

use super::model::{self, Model, truncated};
use super::operands::*;
use super::step::{Kind, kinds};
use crate::model::{by_width, signed};

/// What an integer of type `int` with these low bits is.
fn extended(bits: u128, int: IntType) -> i128 {
    match int.signedness() {
        Signedness::Signed => signed(bits as u64, 8 * int.bytes()).into(),
        Signedness::Unsigned => truncated(bits, int.bytes()) as i128,
    }
}

/// Calls an instruction with both registers of a [`pair`].
macro_rules! with_pair {
    ($masm:ident.$method:ident($pair:ident, $address:ident)) => {
        match $pair {
            [AnyReg::General(a), AnyReg::General(b)] => $masm.$method(a, b, $address),
            [AnyReg::Float(a), AnyReg::Float(b)] => $masm.$method(a, b, $address),
            _ => unreachable!("a pair is of one bank"),
        }
    };
}

pub fn load_from(masm: &mut MacroAssembler, rt: AnyReg, literal: Destination) {
    match rt {
        AnyReg::General(rt) => masm.ldr(rt, literal),
        AnyReg::Float(rt) => masm.ldr(rt, literal),
        _ => unreachable!("there is no other bank"),
    }
}

pub fn accesses() -> Vec<Kind> {
    let counter = by_width(|width| (Just(width), constant_for(width)));
    kinds! { |masm, context, model|
        "load_int" Kept ((int, rt) in int_in_register(), address in address()) {
            let address = address.marked(masm, context);
            masm.load_int(int, rt, address);
        } => {
            let at = address.resolve(model);
            model.assign(rt, |it| extended(it.load(at, int.bytes()), int) as u64);
        }
        "store_int" Kept ((int, rt) in int_in_register(), address in address()) {
            let address = address.marked(masm, context);
            masm.store_int(int, rt, address);
        } => {
            let at = address.resolve(model);
            model.store(at, int.bytes(), model.read(rt));
        }
        "ldr" Kept (rt in any_register(), address in address()) {
            let address = address.marked(masm, context);
            masm.ldr(rt, address);
        } => { model.load_registers(&[rt], address) }
        "str" Kept (rt in any_register(), address in address()) {
            let address = address.marked(masm, context);
            masm.str(rt, address);
        } => { model.store_registers(&[rt], address) }
        "ldr of an absolute address" Kept (rt in wide_register(), at in aligned_index()) {
            context.mark_access(masm);
            load_from(masm, rt, context.outside.at("memory", at));
        } => { model.write(rt, model.load(at, rt.bytes())) }
        "adr of an address" Kept (rd in x(), at in index(), has_page in any::<bool>()) {
            let address = context.outside.at("memory", at);
            match has_page {
                true => {
                    masm.adrp(rd, address);
                    masm.add_page_offset(rd, rd, address);
                }
                false => masm.adr(rd, address),
            }
        } => { model.assign(rd, |it| it.address(at)) }
        "ldp" Kept (pair in pair(), address in address()) {
            let address = address.marked(masm, context);
            with_pair!(masm.ldp(pair, address));
        } => { model.load_registers(&pair, address) }
        "stp" Kept (pair in pair(), address in address()) {
            let address = address.marked(masm, context);
            with_pair!(masm.stp(pair, address));
        } => { model.store_registers(&pair, address) }
        "ldnp" Kept (pair in pair(), address in address()) {
            let address = address.marked(masm, context);
            with_pair!(masm.ldnp(pair, address));
        } => { model.load_registers(&pair, address) }
        "stnp" Kept (pair in pair(), address in address()) {
            let address = address.marked(masm, context);
            with_pair!(masm.stnp(pair, address));
        } => { model.store_registers(&pair, address) }
        "prfm" Kept (address in address()) {
            let address = address.marked(masm, context);
            masm.prfm(Prefetch::Pldl1keep, address);
        } => { address.resolve(model); }
        "ld1" Kept (address in address()) {
            let address = address.marked(masm, context);
            masm.ld1(V7.b16().list(2), address);
        } => { model.load_registers(&[Q7.into(), Q8.into()], address) }
        "st1" Kept (address in address()) {
            let address = address.marked(masm, context);
            masm.st1(V0.s4().list(2), address);
        } => { model.store_registers(&[Q0.into(), Q1.into()], address) }
        "set_counter" Kept (at in index(), (width, value) in counter.clone())
            { masm.set_counter(Counter::new(context.outside.memory + at as u64, width), value) }
            => { model.store(at, width.bits() / 8, value as u128) }
        "add_to_counter" Kept (at in index(), (width, step) in counter)
            { masm.add_to_counter(Counter::new(context.outside.memory + at as u64, width), step) }
            => { model.store(at, width.bits() / 8, model.load(at, 8).wrapping_add(step as u128)) }
    }
}

impl Model {
    fn load_registers(&mut self, registers: &[AnyReg], address: Address) {
        let mut at = address.resolve(self);
        for &register in registers {
            self.write(register, self.load(at, register.bytes()));
            at += register.bytes() as usize;
        }
    }

    fn store_registers(&mut self, registers: &[AnyReg], address: Address) {
        let mut at = address.resolve(self);
        for &register in registers {
            self.store(at, register.bytes(), self.read(register));
            at += register.bytes() as usize;
        }
    }
}

/// Moves with different destinations, each with its size: of 8 bytes among general registers and
/// slots, and of 16 among vector registers and other slots.
fn moves() -> BoxedStrategy<Vec<(Place, Value, Element)>> {
    let narrow = prop_oneof![x().prop_map(Place::from), slot().prop_map(Place::from)];
    let wide_slot = (2..5).prop_map(|index| Place::from(MEMORY.at(16 * index)));
    let wide = prop_oneof![v().prop_map(|v| Place::from(v.q())), wide_slot].boxed();
    let one = prop_oneof![
        3 => (narrow, prop_oneof![4 => integer_value(), 1 => double_value()], Just(Element::D)),
        1 => (wide.clone(), prop_oneof![3 => wide.prop_map(Value::from), 1 => bits().prop_map(Value::Vector)], Just(Element::Q)),
    ];
    let distinct = |mut moves: Vec<(Place, Value, Element)>| {
        let mut seen = Vec::new();
        moves.retain(|&(to, ..)| {
            !seen.contains(&to) && {
                seen.push(to);
                true
            }
        });
        moves
    };
    prop::collection::vec(one, 0..14).prop_map(distinct).boxed()
}

/// Where a copy goes to and comes from, and its size. The two do not overlap.
fn copy(sizes: std::ops::Range<usize>) -> BoxedStrategy<(usize, usize, usize)> {
    (0..64_usize, 0..64_usize, length(sizes), any::<bool>())
        .prop_map(
            |(low, gap, bytes, rises)| match (rises, low + bytes + gap) {
                (true, high) => (high, low, bytes),
                (false, high) => (low, high, bytes),
            },
        )
        .boxed()
}

fn length(sizes: std::ops::Range<usize>) -> BoxedStrategy<usize> {
    prop_oneof![sizes.start..40, sizes].boxed()
}

/// Points `base` so that `offset` leads to `memory[at]`.
fn point(masm: &mut MacroAssembler, base: XReg, at: usize, offset: i64) -> Mem {
    masm.add(base, MEMORY, (at as i64).wrapping_sub(offset));
    base.at(offset)
}

impl Model {
    /// What [`point`] does.
    fn point(&mut self, base: XReg, at: usize, offset: i64) {
        self.assign(base, |it| it.address(at).wrapping_sub(offset as u64));
    }
}

pub fn copies() -> Vec<Kind> {
    let offset = || prop_oneof![-300..300_i64, -1 << 30..1_i64 << 30];
    kinds! { |masm, context, model|
        "parallel_move" Kept (moves in moves())
            { masm.parallel_move(moves.iter().map(|&(to, from, size)| Move::new(to, from).sized(size))) } => {
            let values = Vec::from_iter(moves.iter().map(|&(_, from, size)| model.value(from, size.bytes())));
            for ((to, _, size), bits) in moves.into_iter().zip(values) {
                match to {
                    Place::Register(register) => model.write(register, bits),
                    Place::Memory(slot) => model.store(model::offset(slot) as usize, size.bytes(), bits),
                    _ => unreachable!("there is no other place"),
                }
            }
        }
        "copy_bytes" Lost ((to, from, bytes) in copy(0..600)) {
            _ = point(masm, T0, to, 0);
            _ = point(masm, T1, from, 0);
            masm.mov(T2, imm(bytes));
            context.mark_access(masm);
            masm.copy_bytes(T0, T1, T2);
        } => {
            model.memory.copy_within(from..from + bytes, to);
            model.point(T0, to + bytes, 0);
            model.point(T1, from + bytes, 0);
            model.set(T2, 0);
        }
        "copy_fixed" Kept ((to, from, bytes) in copy(1..600), offsets in [offset(), offset()]) {
            let (to, from) = (point(masm, T0, to, offsets[0]), point(masm, T1, from, offsets[1]));
            context.mark_access(masm);
            masm.copy_fixed(to, from, bytes);
        } => {
            model.memory.copy_within(from..from + bytes, to);
            model.point(T0, to, offsets[0]);
            model.point(T1, from, offsets[1]);
        }
        "copy_fixed, overlapping" Kept (to in index(), from in index(), bytes in length(1..600)) {
            context.mark_access(masm);
            masm.copy_fixed(MEMORY.at(to), MEMORY.at(from), bytes);
            // A copy onto itself may emit nothing, and leave the mark to this.
            masm.ldr(XZR, MEMORY.at(0));
        } => { model.memory.copy_within(from..from + bytes, to) }
        "fill_bytes" Lost (to in index(), value in x(), bytes in length(0..600)) {
            _ = point(masm, T0, to, 0);
            masm.mov(T2, imm(bytes));
            context.mark_access(masm);
            masm.fill_bytes(T0, value.w(), T2);
        } => {
            let byte = model.get(value) as u8;
            model.memory[to..][..bytes].fill(byte);
            model.point(T0, to + bytes, 0);
            model.set(T2, 0);
        }
        "fill_fixed" Kept (to in index(), offset in offset(), byte in any::<u8>(), bytes in length(1..600)) {
            let to = point(masm, T0, to, offset);
            context.mark_access(masm);
            masm.fill_fixed(to, byte, bytes);
        } => {
            model.memory[to..][..bytes].fill(byte);
            model.point(T0, to, offset);
        }
        "fill_words" Lost (start in index(), value in x(), words in 0..20_usize) {
            _ = point(masm, T0, start, 0);
            _ = point(masm, T1, start + 8 * words, 0);
            context.mark_access(masm);
            masm.fill_words(T0, T1, value);
        } => {
            (0..words).for_each(|word| model.store(start + 8 * word, 8, model.read(value)));
            model.point(T0, start + 8 * words, 0);
            model.copy(T1, T0);
        }
    }
}

/// An index that any atomic access may have.
fn aligned_index() -> BoxedStrategy<usize> {
    index().prop_map(|at| at & !15).boxed()
}

fn aligned_address() -> BoxedStrategy<Address> {
    (aligned_index(), address())
        .prop_map(|(at, address)| Address { at, ..address })
        .boxed()
}

pub fn atomics() -> Vec<Kind> {
    use AtomicOp::*;
    use Ordering::*;
    let ordering = || select(&[Relaxed, Acquire, Release, AcqRel, SeqCst]);
    let op = select(&[Swap, Add, Sub, And, Or, Xor, Min, Max]);
    kinds! { |masm, context, model|
        "atomic_update" Lost (
            op in op, (int, operand) in int_in_register(), old in select(&[T1, XZR]),
            at in aligned_index(), ordering in ordering()
        ) {
            _ = point(masm, T0, at, 0);
            context.mark_access(masm);
            masm.atomic_update(op, int, old.with_width(operand.width()), operand, T0, ordering);
        } => {
            let [a, b] = [model.load(at, 8), model.read(operand)].map(|bits| extended(bits, int));
            let new = match op {
                Swap => b,
                Add => a + b,
                Sub => a - b,
                And => a & b,
                Or => a | b,
                Xor => a ^ b,
                Min => a.min(b),
                _ => a.max(b),
            };
            model.store(at, int.bytes(), new as u128);
            model.set(old.with_width(operand.width()), a as u64);
            model.point(T0, at, 0);
        }
        "compare_and_swap" Lost (
            (int, new) in int_in_register(), difference in select(&[0, 1, 1 << 8, 1 << 32]),
            at in aligned_index(), ordering in ordering(), is_swapped in x()
        ) {
            let [old, expected] = [T1, T2].map(|x| x.with_width(new.width()));
            let address = point(masm, T0, at, 0);
            masm.ldr(T2, address);
            masm.eor(T2, T2, difference);
            context.mark_access(masm);
            masm.compare_and_swap(int, old, expected, new, T0, ordering);
            masm.cset(is_swapped, Cond::Eq);
        } => {
            let (old, swaps) = (model.load(at, 8), truncated(difference as u128, int.bytes()) == 0);
            if swaps {
                model.store(at, int.bytes(), model.read(new));
            }
            model.point(T0, at, 0);
            model.set(T1.with_width(new.width()), extended(old, int) as u64);
            model.set(T2, old as u64 ^ difference as u64);
            model.set(is_swapped, swaps.into());
        }
        "ldar, ldapr, ldapur" Kept (which in 0..3, rt in r(), address in aligned_address()) {
            let address = address.marked(masm, context);
            match which {
                1 if masm.has_feature(Feature::Lrcpc) => masm.ldapr(rt, address),
                2 if masm.has_feature(Feature::Lrcpc2) => masm.ldapur(rt, address),
                _ => masm.ldar(rt, address),
            }
        } => { model.load_registers(&[rt.into()], address) }
        "stlr, stlur" Kept (is_unscaled in any::<bool>(), rt in r(), address in aligned_address()) {
            let address = address.marked(masm, context);
            match is_unscaled && masm.has_feature(Feature::Lrcpc2) {
                true => masm.stlur(rt, address),
                false => masm.stlr(rt, address),
            }
        } => { model.store_registers(&[rt.into()], address) }
        "ldadd" Kept (step in x(), address in aligned_address()) {
            let operand = address.marked(masm, context);
            if masm.has_feature(Feature::Lse) {
                masm.ldadd(step, T1, operand);
            } else {
                masm.ldr(T1, operand);
                masm.add(SPARE, T1, step);
                masm.str(SPARE, MEMORY.at(address.at));
            }
        } => {
            model.load_registers(&[T1.into()], address);
            model.store(address.at, 8, model.read(T1) + model.read(step));
        }
        "an exclusive loop" Kept (at in aligned_index(), offset in offset(), step in x()) {
            let (address, again) = (point(masm, T0, at, offset), masm.label());
            masm.bind(again);
            masm.ldxr(T1, address);
            masm.add(T1, T1, step);
            masm.stxr(SPARE.w(), T1, address);
            masm.cbnz(SPARE.w(), again);
        } => {
            model.point(T0, at, offset);
            model.write(T1, model.load(at, 8) + model.read(step));
            model.store(at, 8, model.read(T1));
        }
    }
}
