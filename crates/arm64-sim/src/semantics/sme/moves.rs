//! Moves between ZA and the vectors or memory, and the clearing of ZA.

use arm64_asm::operand::{Mem, Operand};
use arm64_disasm::Mnemonic::*;

use super::lists::Vectors;
use super::za::{Location, Part};
use crate::cpu::scalable::{ALL_ACTIVE, Predicate};
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::memory::Address;
use crate::semantics::sve::operands::predicate_of;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let (&first, &last) = (context.operands.first()?, context.operands.last()?);
    let predicate = match *context.operands {
        [_, governing, _] => predicate_of(governing)?,
        _ => ALL_ACTIVE,
    };
    match (context.mnemonic, last) {
        (Zero, Operand::TileList(tiles)) => {
            let mask = tiles.mask()?;
            context.compute(move |r| {
                let bytes = r.matrix.vector_bytes();
                let vectors = r.matrix.za.chunks_exact_mut(bytes).enumerate();
                (vectors.filter(|(index, _)| mask >> (index % 8) & 1 == 1))
                    .for_each(|(_, vector)| vector.fill(0));
            })
        }
        (Zero, _) => {
            let part = Part::new(first)?;
            context.compute(move |r| {
                let (location, bytes) = (part.locate(r), r.matrix.vector_bytes());
                (0..part.count()).for_each(|at| r.matrix.za[location.of(at, 0)..][..bytes].fill(0));
            })
        }
        (_, Operand::Mem(address)) => transfer(context, Part::new(first)?, predicate, address),
        (Mova | Movaz, _) => match Part::new(first) {
            Some(part) => insert(context, part, predicate, Vectors::new(last)?),
            None => extract(context, Vectors::new(first)?, predicate, Part::new(last)?),
        },
        _ => None,
    }
}

fn element(za: &mut [u8], location: Location, index: usize, lane: usize, size: usize) -> &mut [u8] {
    &mut za[location.of(index, lane)..][..size]
}

fn insert(context: &Context, part: Part, predicate: u8, from: Vectors) -> Option<Operation> {
    let size = part.size;
    context.compute_if_length_holds(part.least_vector_bytes(), move |r| {
        let location = part.locate(r);
        for index in 0..from.count {
            for lane in r.vectors.predicate(predicate).lanes(size) {
                let value = r.vectors.element(from.get(index), size, lane).to_le_bytes();
                element(&mut r.matrix.za, location, index, lane, size)
                    .copy_from_slice(&value[..size]);
            }
        }
    })
}

fn extract(context: &Context, to: Vectors, predicate: u8, part: Part) -> Option<Operation> {
    let (size, clears) = (part.size, context.mnemonic == Movaz);
    context.compute_if_length_holds(part.least_vector_bytes(), move |r| {
        let (location, active) = (part.locate(r), r.vectors.predicate(predicate));
        for index in 0..to.count {
            r.vectors.fill(to.get(index), size, &mut |vectors, lane| {
                if !active.get(lane * size) {
                    return vectors.element(to.get(index), size, lane);
                }
                let (bytes, mut value) = (
                    element(&mut r.matrix.za, location, index, lane, size),
                    [0; 16],
                );
                value[..size].copy_from_slice(bytes);
                if clears {
                    bytes.fill(0);
                }
                u128::from_le_bytes(value)
            });
        }
    })
}

/// A load makes the inactive elements zero.
fn transfer(context: &Context, part: Part, predicate: u8, address: Mem) -> Option<Operation> {
    let (address, size) = (Address::new(address, context.options)?, part.size);
    let is_load = context.name().starts_with("ld");
    context.access(move |cpu| {
        let r = &mut cpu.registers;
        let (location, bytes) = (part.locate(r), r.matrix.vector_bytes());
        let (start, mut image) = (address.value(r, bytes)?, [0; 256]);
        // `ldr` and `str` work outside streaming mode too, where predicates have another length.
        let active = match predicate {
            ALL_ACTIVE => Predicate::below(bytes),
            _ => r.vectors.predicate(predicate),
        };
        if !is_load {
            for (lane, bytes) in image[..bytes].chunks_exact_mut(size).enumerate() {
                bytes.copy_from_slice(element(&mut r.matrix.za, location, 0, lane, size));
            }
        }
        for lanes in active.runs(size) {
            let address = start.wrapping_add((lanes.start * size) as u64);
            let run = &mut image[lanes.start * size..lanes.end * size];
            match is_load {
                true => cpu.read(address, run)?,
                false => cpu.write(address, run)?,
            }
        }
        if is_load {
            for (lane, bytes) in image[..bytes].chunks_exact(size).enumerate() {
                element(&mut cpu.registers.matrix.za, location, 0, lane, size)
                    .copy_from_slice(bytes);
            }
        }
        Ok(())
    })
}
