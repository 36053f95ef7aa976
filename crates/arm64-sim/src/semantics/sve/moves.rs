//! Copies, broadcasts, selections and sequences.

use arm64_asm::operand::{Extend, Operand, VectorIndex, VectorMem};
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::arrays::{Element, by_size};
use super::operands::{Destination, Operands, Source, broadcast, predicate_of, size_of};
use crate::cpu::scalable::ALL_ACTIVE;
use crate::cpu::{General, Registers, VectorFile};
use crate::semantics::Operation;

/// A value that is the same for all segments.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    General(General),
    /// The lowest element of a vector register.
    Vector(u8),
    Constant(i64),
}

impl Scalar {
    pub fn new(operand: Operand) -> Option<Self> {
        match operand {
            Operand::Reg(register) => Some(Self::General(register.into())),
            Operand::FpReg(register) => Some(Self::Vector(register.number())),
            Operand::Imm(constant) => Some(Self::Constant(constant.value())),
            _ => None,
        }
    }

    /// There may be any bits above the element.
    #[inline(always)]
    pub fn value(self, r: &Registers) -> u64 {
        match self {
            Self::General(register) => r.whole(register),
            Self::Vector(number) => r.v(number) as u64,
            Self::Constant(value) => value as u64,
        }
    }
}

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{FpReg, P, Reg, Z, ZLane};
    let &[first @ Z(d), ref rest @ ..] = context.operands else {
        return None;
    };
    let (d, size) = (d.number(), size_of(first));
    let merging = |predicate, inactive| Destination {
        register: d,
        predicate,
        inactive: Some(inactive),
    };
    match (context.mnemonic, rest) {
        (Sel, &[P(g), Z(n), Z(m)]) => {
            let destination = merging(g.number(), m.number());
            copy(context, destination, size, Source::Register(n.number()))
        }
        (Dup, &[n @ Reg(_)]) => spread(context, merging(ALL_ACTIVE, d), size, Scalar::new(n)?),
        (Cpy, &[g, n @ (Reg(_) | FpReg(_))]) => {
            spread(context, merging(predicate_of(g)?, d), size, Scalar::new(n)?)
        }
        (Dup, &[ZLane(n)]) => context.compute(move |r| {
            let (number, lane) = (n.register().number(), n.index() as usize);
            let segment = match lane < r.vectors.count(size) {
                false => [0; 16],
                true if size == 16 => r.vectors.element(number, size, lane).to_le_bytes(),
                true => broadcast(r.vectors.element(number, size, lane) as u64, size),
            };
            r.vectors.set_z(d, |_| segment);
        }),
        (Movprfx | Dup | Dupm | Dupq | Fdup | Cpy | Fcpy, _) => {
            let operands = Operands::new(context)?;
            copy(context, operands.destination, size, operands.sources[0])
        }
        (Index, &[start, step]) => {
            let (start, step) = (Scalar::new(start)?, Scalar::new(step)?);
            context.compute(move |r| {
                let (start, step) = (start.value(r), step.value(r));
                r.vectors.fill(d, size, &mut |_, lane| {
                    start.wrapping_add(step.wrapping_mul(lane as u64)).into()
                });
            })
        }
        (Adr, &[Operand::VectorMem(VectorMem::VectorPlusVector(bases, index))]) => {
            context.compute(move |r| {
                r.vectors.fill(d, size, &mut |vectors, lane| {
                    let offset = offset_of_lane(vectors, index, lane);
                    vectors.element(bases.number(), size, lane) + u128::from(offset)
                });
            })
        }
        _ => None,
    }
}

/// An element of a vector of offsets, extended and scaled.
pub(super) fn offset_of_lane(vectors: &VectorFile, index: VectorIndex, lane: usize) -> u64 {
    let register = index.register();
    let element = vectors.element(register.number(), size_of(Operand::Z(register)), lane);
    let extended = match index.extend() {
        Some(Extend::Sxtw) => element as i32 as u64,
        Some(Extend::Uxtw) => element as u32 as u64,
        _ => element as u64,
    };
    extended << index.amount()
}

fn copy(context: &Context, d: Destination, size: usize, n: Source) -> Option<Operation> {
    by_size!(unsigned, size, T => context.compute(move |r| {
        let (rows, predicate) = r.vectors.rows_under(d.predicate);
        for (segment, row) in rows.iter_mut().enumerate() {
            d.write(row, T::SIZE, predicate.segment(segment), n.segment(row, T::SIZE));
        }
    }))
}

fn spread(context: &Context, d: Destination, size: usize, n: Scalar) -> Option<Operation> {
    context.compute(move |r| {
        let value = broadcast(n.value(r), size);
        let (rows, predicate) = r.vectors.rows_under(d.predicate);
        for (segment, row) in rows.iter_mut().enumerate() {
            d.write(row, size, predicate.segment(segment), value);
        }
    })
}
