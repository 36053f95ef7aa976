//! Loads and stores of elements that follow one another in memory.
//!
//! Each run of active elements is one access.

use std::ops::Range;

use super::{Address, Transfer};
use crate::cpu::scalable::{ALL_ACTIVE, Predicate};
use crate::cpu::{Cpu, VectorFile};
use crate::fault_kind::Trap;
use crate::semantics::Operation;
use crate::semantics::sve::operands::{Destination, broadcast, member};
use crate::semantics::sve::{Context, require_length};

/// The bytes of four of the longest vectors.
const MOST_BYTES: usize = 1024;

fn read(cpu: &mut Cpu, start: u64, image: &mut [u8], part: Range<usize>) -> Result<(), Trap> {
    cpu.read(start.wrapping_add(part.start as u64), &mut image[part])
}

fn write(cpu: &mut Cpu, start: u64, image: &[u8], part: Range<usize>) -> Result<(), Trap> {
    cpu.write(start.wrapping_add(part.start as u64), &image[part])
}

/// The bytes of the runs of active elements, if each element takes `stride` bytes.
fn byte_runs(active: Predicate, size: usize, stride: usize) -> impl Iterator<Item = Range<usize>> {
    (active.runs(size)).map(move |lanes| lanes.start * stride..lanes.end * stride)
}

pub(super) fn predicate(
    context: &Context,
    t: u8,
    address: Address,
    is_load: bool,
) -> Option<Operation> {
    context.access(move |cpu| {
        let count = cpu.registers.vectors.count(8);
        let start = address.value(&cpu.registers, count)?;
        let mut bytes = cpu.registers.vectors.predicate(t).to_bytes();
        if !is_load {
            return cpu.write(start, &bytes[..count]);
        }
        cpu.read(start, &mut bytes[..count])?;
        (cpu.registers.vectors).set_predicate(t, Predicate::from_bytes(bytes));
        Ok(())
    })
}

/// One register whose elements are as in memory, which is what most loops load and store.
pub(super) fn whole(
    context: &Context,
    t: u8,
    predicate: u8,
    size: usize,
    address: Address,
    is_load: bool,
) -> Option<Operation> {
    // With the length as a constant, a copy is a few of the host's instructions.
    macro_rules! by_length {
        ($function:ident) => {
            context.access(move |cpu| {
                let vectors = &cpu.registers.vectors;
                let (active, bytes) = (vectors.predicate(predicate), vectors.length().bytes());
                let start = address.value(&cpu.registers, bytes)?;
                let is_full =
                    (vectors.predicate(ALL_ACTIVE) & !active).of_size(size) == Predicate::NONE;
                match bytes {
                    16 if is_full => $function::<1>(cpu, t, start, None),
                    32 if is_full => $function::<2>(cpu, t, start, None),
                    64 if is_full => $function::<4>(cpu, t, start, None),
                    _ => $function::<16>(cpu, t, start, Some((active, size))),
                }
            })
        };
    }
    if is_load {
        by_length!(load_whole)
    } else {
        by_length!(store_whole)
    }
}

/// Without a predicate and its elements' size, all `SEGMENTS` are loaded.
#[inline]
fn load_whole<const SEGMENTS: usize>(
    cpu: &mut Cpu,
    t: u8,
    start: u64,
    active: Option<(Predicate, usize)>,
) -> Result<(), Trap> {
    let mut image = [[0; 16]; SEGMENTS];
    let bytes = image.as_flattened_mut();
    match active {
        None => cpu.read(start, bytes)?,
        Some((active, size)) => {
            byte_runs(active, size, size).try_for_each(|run| read(cpu, start, bytes, run))?;
        }
    }
    for (row, segment) in cpu.registers.vectors.rows_mut().iter_mut().zip(image) {
        row[usize::from(t % 32)] = segment;
    }
    Ok(())
}

#[inline]
fn store_whole<const SEGMENTS: usize>(
    cpu: &mut Cpu,
    t: u8,
    start: u64,
    active: Option<(Predicate, usize)>,
) -> Result<(), Trap> {
    let mut image = [[0; 16]; SEGMENTS];
    for (segment, row) in image.iter_mut().zip(cpu.registers.vectors.rows()) {
        *segment = row[usize::from(t % 32)];
    }
    let bytes = image.as_flattened();
    match active {
        None => cpu.write(start, bytes),
        Some((active, size)) => {
            byte_runs(active, size, size).try_for_each(|run| write(cpu, start, bytes, run))
        }
    }
}

/// Where the elements of a list of registers are in memory.
struct Layout {
    /// The bytes that one register takes.
    register_bytes: usize,
    /// The distance between the first elements of two registers, and between two elements of one.
    register_step: usize,
    lane_step: usize,
    /// The masks for the parts of the memory. Interleaved registers are one part.
    masks: [Predicate; 4],
}

impl Layout {
    fn of(transfer: &Transfer, vectors: &VectorFile) -> Self {
        let (registers, stored_size) = (transfer.list.count() as usize, transfer.stored_size);
        let register_bytes = vectors.count(transfer.size) * stored_size;
        let (parts, register_step, lane_step) = match transfer.is_counted {
            true => (registers, register_bytes, stored_size),
            false => (1, stored_size, registers * stored_size),
        };
        let mut masks = [Predicate::NONE; 4];
        for (index, mask) in masks[..parts].iter_mut().enumerate() {
            *mask = transfer.active(vectors, index);
        }
        Self {
            register_bytes,
            register_step,
            lane_step,
            masks,
        }
    }

    fn offset(&self, register: usize, lane: usize) -> usize {
        register * self.register_step + lane * self.lane_step
    }

    /// The bytes of the runs of active elements of `size`.
    fn runs(&self, size: usize) -> impl Iterator<Item = Range<usize>> {
        (self.masks.iter().enumerate()).flat_map(move |(part, mask)| {
            (mask.runs(size)).map(move |it| self.offset(part, it.start)..self.offset(part, it.end))
        })
    }
}

pub(super) fn load(context: &Context, transfer: Transfer, address: Address) -> Option<Operation> {
    context.access(move |cpu| {
        let layout = Layout::of(&transfer, &cpu.registers.vectors);
        let start = address.value(&cpu.registers, layout.register_bytes)?;
        let mut image = [0; MOST_BYTES];
        (layout.runs(transfer.size)).try_for_each(|run| read(cpu, start, &mut image, run))?;
        for index in 0..transfer.list.count() as usize {
            let t = member(transfer.list, index);
            (cpu.registers.vectors).fill(t, transfer.size, &mut |_, lane| {
                transfer.extended(&image[layout.offset(index, lane)..][..transfer.stored_size])
            });
        }
        Ok(())
    })
}

pub(super) fn store(context: &Context, transfer: Transfer, address: Address) -> Option<Operation> {
    let Transfer {
        size, stored_size, ..
    } = transfer;
    context.access(move |cpu| {
        let vectors = &cpu.registers.vectors;
        let layout = Layout::of(&transfer, vectors);
        let start = address.value(&cpu.registers, layout.register_bytes)?;
        let mut image = [0; MOST_BYTES];
        for index in 0..transfer.list.count() as usize {
            for lane in 0..vectors.count(size) {
                let element = vectors.element(member(transfer.list, index), size, lane);
                image[layout.offset(index, lane)..][..stored_size]
                    .copy_from_slice(&element.to_le_bytes()[..stored_size]);
            }
        }
        (layout.runs(size)).try_for_each(|run| write(cpu, start, &image, run))
    })
}

/// `ld1rw` and its kin, which read nothing if no element is active.
pub(super) fn broadcast_element(
    context: &Context,
    transfer: Transfer,
    address: Address,
) -> Option<Operation> {
    let d = Destination {
        register: transfer.list.first().number(),
        predicate: transfer.predicate,
        inactive: None,
    };
    context.access(move |cpu| {
        let (start, size) = (address.value(&cpu.registers, 0)?, transfer.size);
        let bytes = &mut [0; 8][..transfer.stored_size];
        if cpu.registers.vectors.predicate(d.predicate).of_size(size) != Predicate::NONE {
            cpu.read(start, bytes)?;
        }
        let value = broadcast(transfer.extended(bytes) as u64, size);
        let (rows, predicate) = cpu.registers.vectors.rows_under(d.predicate);
        for (segment, row) in rows.iter_mut().enumerate() {
            d.write(row, size, predicate.segment(segment), value);
        }
        Ok(())
    })
}

/// `ld1rqw` and `ld1row` and their kin, which repeat so many `segments` as often as they fit.
pub(super) fn broadcast_block(
    context: &Context,
    transfer: Transfer,
    address: Address,
    segments: usize,
) -> Option<Operation> {
    let (t, size) = (transfer.list.first().number(), transfer.size);
    context.access(move |cpu| {
        require_length(&cpu.registers, 16 * segments)?;
        let (start, mut image) = (address.value(&cpu.registers, 0)?, [[0; 16]; 2]);
        let active = transfer.active(&cpu.registers.vectors, 0) & Predicate::below(16 * segments);
        byte_runs(active, size, size)
            .try_for_each(|run| read(cpu, start, image.as_flattened_mut(), run))?;
        let filled = cpu.registers.vectors.count(16 * segments) * segments;
        (cpu.registers.vectors).set_z(t, |segment| match segment < filled {
            true => image[segment % segments],
            false => [0; 16],
        });
        Ok(())
    })
}
