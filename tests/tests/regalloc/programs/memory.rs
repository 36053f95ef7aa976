//! The steps that load and store.

use std::sync::atomic::Ordering::SeqCst;

use arm64_masm::AnyReg;
use arm64_regalloc::prelude::*;

use super::model::{Model, low_bytes, signed};
use super::plan::{Kind, kinds};
use super::vectors::{from_lanes, lane};
use super::writer::{HASH, Writer};

/// They make a value count, whatever happens to it later.
pub const OBSERVERS: &[Kind] = kinds! { |w|
    "a hash of a value" {
        let (value, hash, place) = (w.x(), w.f.new_x(), w.base.at(HASH));
        w.load(hash.into(), place);
        w.f.add(hash, value, hash.lsl(1));
        w.assigns(hash, move |m| m.read(value) + 2 * m.read(hash));
        w.store(hash.into(), place);
    }
    "a hash of a vector" {
        let (value, hash, place) = (w.v(), w.f.new_v(), w.base.at(HASH));
        w.load(hash.q().into(), place);
        w.f.ext(hash.b16(), hash.b16(), hash.b16(), 3);
        w.f.eor(hash.b16(), hash.b16(), value.b16());
        w.assigns(hash.q(), move |m| m.vector(hash).rotate_right(24) ^ m.vector(value));
        w.store(hash.q().into(), place);
    }
};

/// An integer type, and a width that holds it.
fn int(w: &mut Writer) -> (IntType, Width) {
    use IntType::*;
    match w.one_of(&[U64, I32, U16, I8]) {
        U64 => (U64, Width::W64),
        narrow => (narrow, w.width()),
    }
}

fn load_int(m: &Model, int: IntType, index: usize) -> u128 {
    let value = m.load(index, int.bytes() as usize);
    match int.signedness() {
        Signedness::Signed => signed(value as u64, 8 * int.bytes()) as u128,
        Signedness::Unsigned => value,
    }
}

/// A register that no other operand is, with the address of an index that is a multiple of 16.
fn aligned_pointer(w: &mut Writer) -> (XReg, usize) {
    let (pointer, index) = (w.exclusively(Writer::x), 16 * w.choose(8));
    w.point(pointer, index as i64);
    (pointer, index)
}

/// A register that no other operand is, with a small number.
fn length(w: &mut Writer) -> (XReg, usize) {
    let (register, bytes) = (w.exclusively(Writer::x), w.choose(40));
    w.f.mov(register, imm(bytes));
    (register, bytes)
}

fn advance(w: &mut Writer, pointer: XReg, bytes: usize) {
    w.assigns(pointer, move |m| m.read(pointer) + bytes as u128);
}

fn members(w: &mut Writer) -> (VReg, Vec<VReg>) {
    let count = 1 + w.choose(4);
    let members = Vec::from_iter((0..count).map(|_| w.exclusively(|w| w.virtual_v().q()).v()));
    (w.f.list(members.iter().copied()), members)
}

pub const STEPS: &[Kind] = kinds! { |w|
    "ldr" {
        let (address, to) = (w.address(), w.any());
        w.load(to, address);
    }
    "str" {
        let (address, from) = (w.address(), w.any());
        w.store(from, address);
    }
    "ldr of a byte or a half" {
        let (address, size) = (w.address(), w.one_of(&[Element::B, Element::H]));
        let to = w.float(size);
        w.load(to.into(), address);
    }
    "load_int" {
        let (address, (int, width)) = (w.address(), int(w));
        let to = w.general(width);
        w.f.load_int(int, to, address);
        w.then(move |m| {
            let index = m.access(address);
            m.write(to, load_int(m, int, index));
        });
    }
    "store_int" {
        let (address, (int, width)) = (w.address(), int(w));
        let from = w.general(width);
        w.f.store_int(int, from, address);
        w.then(move |m| {
            let index = m.access(address);
            m.store(index, int.bytes() as usize, m.read(from));
        });
    }
    "ldp" {
        let (address, class) = (w.address(), w.class());
        let pair = [w.exclusively(class), class(w)];
        match pair {
            [AnyReg::General(first), AnyReg::General(second)] => w.f.ldp(first, second, address),
            [AnyReg::Float(first), AnyReg::Float(second)] => w.f.ldp(first, second, address),
            _ => unreachable!(),
        }
        w.then(move |m| {
            let (index, bytes) = (m.access(address), pair[0].bytes() as usize);
            m.write(pair[0], m.load(index, bytes));
            m.write(pair[1], m.load(index + bytes, bytes));
        });
    }
    "stp" {
        let (address, class) = (w.address(), w.class());
        let pair = [class(w), class(w)];
        match pair {
            [AnyReg::General(first), AnyReg::General(second)] => w.f.stp(first, second, address),
            [AnyReg::Float(first), AnyReg::Float(second)] => w.f.stp(first, second, address),
            _ => unreachable!(),
        }
        w.then(move |m| {
            let (index, bytes) = (m.access(address), pair[0].bytes() as usize);
            m.store(index, bytes, m.read(pair[0]));
            m.store(index + bytes, bytes, m.read(pair[1]));
        });
    }
    "ld1 of a list" {
        let (address, (list, members)) = (w.address(), members(w));
        w.f.ld1(list.b16().list(members.len()), address);
        w.then(move |m| {
            let index = m.access(address);
            for (&member, at) in members.iter().zip(0..) {
                m.set_vector(member, m.load(index + 16 * at, 16));
            }
        });
    }
    "st1 of a list" {
        let (address, (list, members)) = (w.address(), members(w));
        w.f.st1(list.b16().list(members.len()), address);
        w.then(move |m| {
            let index = m.access(address);
            for (&member, at) in members.iter().zip(0..) {
                m.store(index + 16 * at, 16, m.vector(member));
            }
        });
    }
    "ld2 of a lane" {
        let (address, at) = (w.address(), w.choose(4));
        let members = [w.exclusively(|w| w.virtual_v().q()).v(), w.virtual_v()];
        let list = w.f.list(members);
        w.f.ld2(list.s().lane(at).list(2), address);
        w.then(move |m| {
            let index = m.access(address);
            for (member, offset) in members.into_iter().zip([0, 4]) {
                let (old, new) = (m.vector(member), m.load(index + offset, 4));
                let merged = from_lanes(32, |it| if it == at { new } else { lane(old, 32, it) });
                m.set_vector(member, merged);
            }
        });
    }
    "copy_fixed" {
        let (to, from, bytes) = (w.plain_address(), w.plain_address(), w.choose(65));
        w.f.copy_fixed(to, from, bytes);
        w.then(move |m| {
            let (to, from) = (m.access(to), m.access(from));
            m.memory.copy_within(from..from + bytes, to);
        });
    }
    "fill_fixed" {
        let (to, byte, bytes) = (w.plain_address(), w.constant() as u8, w.choose(65));
        w.f.fill_fixed(to, byte, bytes);
        w.then(move |m| {
            let to = m.access(to);
            m.memory[to..][..bytes].fill(byte);
        });
    }
    "copy_bytes" {
        let ((to, index), from, (len, bytes)) = (aligned_pointer(w), w.exclusively(Writer::x), length(w));
        w.point(from, 160);
        w.f.copy_bytes(to, from, len);
        w.then(move |m| m.memory.copy_within(160..160 + bytes, index));
        advance(w, to, bytes);
        advance(w, from, bytes);
        w.assigns(len, |_| 0);
        w.has_flags = false;
    }
    "fill_bytes" {
        let ((to, index), (len, bytes), value) = (aligned_pointer(w), length(w), w.w());
        w.f.fill_bytes(to, value, len);
        w.then(move |m| {
            let byte = m.get(value) as u8;
            m.memory[index..][..bytes].fill(byte);
        });
        advance(w, to, bytes);
        w.assigns(len, |_| 0);
        w.has_flags = false;
    }
    "fill_words" {
        let ((start, index), end, words) = (aligned_pointer(w), w.exclusively(Writer::x), w.choose(6));
        let value = w.x();
        w.point(end, (index + 8 * words) as i64);
        w.f.fill_words(start, end, value);
        w.then(move |m| (0..words).for_each(|word| m.store(index + 8 * word, 8, m.read(value))));
        advance(w, start, 8 * words);
        w.has_flags = false;
    }
    "atomic_update" {
        let ((pointer, index), (int, width)) = (aligned_pointer(w), int(w));
        let (old, operand) = (w.early_result(width), w.general(width));
        w.f.atomic_update(AtomicOp::Add, int, old, operand, pointer, SeqCst);
        w.then(move |m| {
            let before = load_int(m, int, index);
            m.store(index, int.bytes() as usize, before.wrapping_add(m.read(operand)));
            m.write(old, before);
        });
        w.has_flags = false;
    }
    "compare_and_swap" {
        let ((pointer, index), (int, width)) = (aligned_pointer(w), int(w));
        let (old, expected, new) = (w.early_result(width), w.general(width), w.general(width));
        let bytes = int.bytes() as usize;
        if w.choose(2) == 0 {
            w.f.store_int(int, expected, pointer.at(0));
            w.then(move |m| m.store(index, bytes, m.read(expected)));
        }
        w.f.compare_and_swap(int, old, expected, new, pointer, SeqCst);
        w.then(move |m| {
            let before = load_int(m, int, index);
            if m.load(index, bytes) == low_bytes(m.read(expected), bytes) {
                m.store(index, bytes, m.read(new));
            }
            m.write(old, before);
        });
        w.has_flags = false;
    }
    "an exclusive loop" {
        let ((pointer, index), operand, old) = (aligned_pointer(w), w.exclusively(Writer::x), w.x());
        let (again, status) = (w.f.label(), w.f.new_w());
        w.f.bind(again);
        w.f.ldxr(old, pointer.at(0));
        w.f.eor(old, old, operand);
        w.f.stxr(status, old, pointer.at(0));
        w.f.cbnz(status, again);
        w.assigns(old, move |m| m.load(index, 8) ^ m.read(operand));
        w.then(move |m| m.store(index, 8, m.read(old)));
    }
    "casp" {
        let (pointer, index) = aligned_pointer(w);
        let [low, high, new_low, new_high] = [(); 4].map(|()| w.exclusively(Writer::virtual_x));
        let pair = |m: &Model, low: XReg, high: XReg| m.read(high) << 64 | m.read(low);
        if w.choose(2) == 0 {
            w.store(low.into(), pointer.at(0));
            w.store(high.into(), pointer.at(8));
        }
        // It needs five registers.
        if w.f.has_feature(Feature::Lse) && w.plan.pool.0.is_none() {
            w.f.casp(low, high, new_low, new_high, pointer.at(0));
            w.then(move |m| {
                let before = m.load(index, 16);
                if before == pair(m, low, high) {
                    m.store(index, 16, pair(m, new_low, new_high));
                }
                m.write(low, before);
                m.write(high, before >> 64);
            });
        }
    }
};
