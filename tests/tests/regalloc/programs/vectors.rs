//! The steps that compute in vector registers.

use std::array;

use arm64_regalloc::prelude::*;

use super::plan::{Kind, kinds};

/// The vector whose lanes of `bits` bits are what `lane` gives for each index.
pub fn from_lanes(bits: usize, lane: impl Fn(usize) -> u128) -> u128 {
    let mask = u128::MAX >> (128 - bits);
    (0..128 / bits).fold(0, |all, index| all | (lane(index) & mask) << (bits * index))
}

pub fn lane(vector: u128, bits: usize, index: usize) -> u128 {
    vector >> (bits * index) & u128::MAX >> (128 - bits)
}

fn look_up(table: &[u128], indices: u128) -> u128 {
    from_lanes(8, |at| {
        let index = lane(indices, 8, at) as usize;
        table
            .get(index / 16)
            .map_or(0, |&it| lane(it, 8, index % 16))
    })
}

pub const STEPS: &[Kind] = kinds! { |w|
    "add of vectors" {
        let [rd, rn, rm] = array::from_fn(|_| w.v());
        w.f.add(rd.s4(), rn.s4(), rm.s4());
        w.assigns(rd.q(), move |m| {
            from_lanes(32, |at| lane(m.vector(rn), 32, at) + lane(m.vector(rm), 32, at))
        });
    }
    "eor of halves" {
        let [rd, rn, rm] = array::from_fn(|_| w.d());
        w.f.eor(rd.v().b8(), rn.v().b8(), rm.v().b8());
        w.assigns(rd, move |m| m.read(rn) ^ m.read(rm));
    }
    "bsl" {
        let [rd, rn, rm] = array::from_fn(|_| w.v());
        w.f.bsl(rd.b16(), rn.b16(), rm.b16());
        w.assigns(rd.q(), move |m| m.vector(rd) & m.vector(rn) | !m.vector(rd) & m.vector(rm));
    }
    "mov of a vector" {
        let (rd, rn) = (w.v(), w.v());
        w.f.mov(rd.b16(), rn.b16());
        w.assigns(rd.q(), move |m| m.vector(rn));
    }
    "mov of half a vector" {
        let (rd, rn) = (w.d(), w.d());
        w.f.mov(rd.v().b8(), rn.v().b8());
        w.assigns(rd, move |m| m.read(rn));
    }
    "fmov of a register" {
        let size = w.one_of(&[Element::S, Element::D]);
        let (rd, rn) = (w.float(size), w.float(size));
        w.f.fmov(rd, rn);
        w.assigns(rd, move |m| m.read(rn));
    }
    "fneg" {
        let size = w.one_of(&[Element::S, Element::D]);
        let (rd, rn) = (w.float(size), w.float(size));
        w.f.fneg(rd, rn);
        w.assigns(rd, move |m| m.read(rn) ^ 1 << (8 * size.bytes() - 1));
    }
    "mla by an element" {
        let ([rd, rn, rm], index) = (array::from_fn(|_| w.v()), w.choose(8));
        w.f.mla(rd.h8(), rn.h8(), rm.h().lane(index));
        w.assigns(rd.q(), move |m| {
            let factor = lane(m.vector(rm), 16, index);
            from_lanes(16, |at| lane(m.vector(rd), 16, at) + lane(m.vector(rn), 16, at) * factor)
        });
    }
    "ins" {
        let (rd, rn, index) = (w.v(), w.w(), w.choose(4));
        w.f.ins(rd.s().lane(index), rn);
        w.assigns(rd.q(), move |m| {
            from_lanes(32, |at| if at == index { m.read(rn) } else { lane(m.vector(rd), 32, at) })
        });
    }
    "a new vector by lanes" {
        let (rd, low, high, new) = (w.v(), w.x(), w.x(), w.f.new_v());
        w.f.ins(new.d().lane(1), high);
        w.f.ins(new.d().lane(0), low);
        w.f.mov(rd.b16(), new.b16());
        w.assigns(rd.q(), move |m| m.read(high) << 64 | m.read(low));
    }
    "umov" {
        let (rd, rn, index) = (w.x(), w.v(), w.choose(2));
        w.f.umov(rd, rn.d().lane(index));
        w.assigns(rd, move |m| lane(m.vector(rn), 64, index));
    }
    "xtn2" {
        let (rd, rn) = (w.v(), w.v());
        w.f.xtn2(rd.s4(), rn.d2());
        w.assigns(rd.q(), move |m| {
            from_lanes(32, |at| match at {
                ..2 => lane(m.vector(rd), 32, at),
                _ => lane(m.vector(rn), 64, at - 2),
            })
        });
    }
    "fcsel" {
        let (cond, [rd, rn, rm]) = (w.cond(), array::from_fn(|_| w.d()));
        w.f.fcsel(rd, rn, rm, cond);
        w.assigns(rd, move |m| m.read(if m.holds(cond) { rn } else { rm }));
    }
    "fmov of a constant" {
        let (rd, value) = (w.d(), w.constant() as f64 / 8.0);
        w.f.fmov(rd, value);
        w.assigns(rd, move |_| value.to_bits().into());
    }
    "mov_vector" {
        let (rd, bits) = (w.v(), (w.constant() as u128).rotate_left(8 * w.choose(16) as u32));
        w.f.mov_vector(rd, bits);
        w.assigns(rd.q(), move |_| bits);
    }
    "scvtf" {
        let (rd, rn) = (w.d(), w.w());
        w.f.scvtf(rd, rn);
        w.assigns(rd, move |m| f64::from(m.get(rn) as i32).to_bits().into());
    }
    "fcmp of a constant" {
        let (rd, rn, value) = (w.r(), w.d(), w.constant() as f64);
        w.f.fcmp(rn, value);
        w.f.cset(rd, Cond::Gt);
        w.assigns(rd, move |m| (m.double(rn) > value).into());
        w.has_flags = false;
    }
    "tbl" {
        // A list may have one register twice.
        let (rd, table, indices, small) = (w.v(), [w.virtual_v(), w.virtual_v()], w.v(), w.f.new_v());
        let list = w.f.list(table);
        w.f.ushr(small.b16(), indices.b16(), 3);
        w.f.tbl(rd.b16(), list.b16().list(2), small.b16());
        w.assigns(rd.q(), move |m| {
            let small = from_lanes(8, |at| lane(m.vector(indices), 8, at) >> 3);
            look_up(&table.map(|it| m.vector(it)), small)
        });
    }
    "table_lookup" {
        let count = 1 + w.choose(if w.plan.pool.0.is_some() { 2 } else { 16 });
        let (rd, indices, table) = (w.v(), w.v(), Vec::from_iter((0..count).map(|_| w.v())));
        w.f.table_lookup(rd.b16(), &table, indices.b16());
        w.assigns(rd.q(), move |m| {
            look_up(&Vec::from_iter(table.iter().map(|&it| m.vector(it))), m.vector(indices))
        });
    }
    "try_convert_to_int" {
        let (rd, rn, is_exact) = (w.w(), w.d(), w.r());
        w.f.try_convert_to_int(rd, rn);
        w.f.cset(is_exact, Cond::Eq);
        w.assigns(rd, move |m| m.double(rn) as i32 as u128);
        w.assigns(is_exact, move |m| (f64::from(m.double(rn) as i32) == m.double(rn)).into());
        w.has_flags = false;
    }
    "truncate_to_int32" {
        let (rd, rn) = (w.r(), w.d());
        w.f.truncate_to_int32(rd, rn);
        w.assigns(rd, move |m| (m.double(rn).trunc() % 2_f64.powi(32)) as i64 as i32 as u128);
        w.has_flags = false;
    }
    "clamp_float_to_u8" {
        let (rd, rn) = (w.w(), w.d());
        w.f.clamp_float_to_u8(rd, rn);
        w.assigns(rd, move |m| (m.double(rn).round_ties_even() as u8).into());
        w.has_flags = false;
    }
};
