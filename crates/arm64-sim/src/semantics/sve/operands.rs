//! The operands of instructions that work within segments.

use arm64_asm::operand::{Element, Inactive, Operand, ScalableList, bank};
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::float::format_of;
use crate::cpu::scalable::{ALL_ACTIVE, element_starts};
use crate::cpu::{Row, Segment};

/// The bytes of the operand's elements, or 1 if it names no size.
pub(in crate::semantics) fn size_of(operand: Operand) -> usize {
    let element = match operand {
        Operand::Z(it) => it.element(),
        Operand::ZLane(it) => it.register().element(),
        Operand::ZList(it) => it.first().element(),
        Operand::P(it) => it.element(),
        Operand::PList(it) => it.first().element(),
        Operand::Pn(it) => it.element(),
        Operand::FpReg(it) => Some(it.element()),
        _ => None,
    };
    element.map_or(1, Element::bytes) as usize
}

/// The number of a predicate that is used as a mask.
pub(in crate::semantics) fn predicate_of(operand: Operand) -> Option<u8> {
    match operand {
        Operand::P(it) => Some(it.number()),
        Operand::Governing(it) => Some(it.register().number()),
        _ => None,
    }
}

/// The number of a list's register with this index.
pub(in crate::semantics) fn member(list: ScalableList<bank::Z>, index: usize) -> u8 {
    (list.first().number() + list.stride() as u8 * index as u8) % 32
}

/// Ones in the low `size` bytes, from 1 to 8.
#[inline(always)]
pub(in crate::semantics) fn ones(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

/// The low `size` bytes of `value` in each element of a segment.
#[inline(always)]
pub(in crate::semantics) fn broadcast(value: u64, size: usize) -> Segment {
    let spread = match size {
        1 => 0x0101_0101_0101_0101,
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    };
    let half = u128::from((value & ones(size)) * spread);
    (half << 64 | half).to_le_bytes()
}

/// What an instruction reads.
#[derive(Clone, Copy)]
pub(in crate::semantics) enum Source {
    Register(u8),
    /// The indexed forms repeat one group of bytes from each segment across that segment.
    Group {
        register: u8,
        start: u8,
        size: u8,
    },
    /// It is in every element.
    Constant(i64),
}

impl Source {
    /// Its segment in this row, if its elements have `size` bytes.
    #[inline(always)]
    pub fn segment(self, row: &Row, element_size: usize) -> Segment {
        match self {
            Self::Register(number) => row[usize::from(number % 32)],
            Self::Group {
                register,
                start,
                size,
            } => {
                let whole = u128::from_le_bytes(row[usize::from(register % 32)]);
                broadcast((whole >> (8 * start)) as u64, size.into())
            }
            Self::Constant(value) => broadcast(value as u64, element_size),
        }
    }
}

/// A destination, and what becomes of its inactive elements.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Destination {
    pub register: u8,
    pub predicate: u8,
    /// The register that gives the inactive elements. Without one they become zero.
    pub inactive: Option<u8>,
}

/// For each value of eight bits of a predicate, the bytes that they stand for.
pub(in crate::semantics) const BYTE_MASKS: [u64; 256] = {
    let (mut masks, mut bits) = ([0; 256], 1);
    while bits < 256 {
        masks[bits] = masks[bits / 2] << 8 | (bits as u64 % 2 * 0xff);
        bits += 1;
    }
    masks
};

impl Destination {
    /// Writes one segment, for which the predicate has the bits `active`.
    #[inline(always)]
    pub fn write(self, row: &mut Row, size: usize, active: u16, mut value: Segment) {
        let starts = element_starts(size) as u16;
        if active & starts != starts {
            let [low, high] = ((active & starts) * (u16::MAX >> (16 - size))).to_le_bytes();
            let mask = [low, high].map(|bits| BYTE_MASKS[usize::from(bits)].to_le_bytes());
            let other = (self.inactive).map_or([0; 16], |number| row[usize::from(number % 32)]);
            for (byte, &mask) in mask.as_flattened().iter().enumerate() {
                value[byte] = value[byte] & mask | other[byte] & !mask;
            }
        }
        row[usize::from(self.register % 32)] = value;
    }
}

/// A first register, perhaps a governing predicate, and up to three sources.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Operands {
    pub destination: Destination,
    /// Those that are missing are zero.
    pub sources: [Source; 3],
    /// The sizes of the elements: the destination's, and then the sources'.
    pub sizes: [usize; 4],
}

impl Operands {
    pub fn new(context: &Context) -> Option<Self> {
        let (&first, rest) = context.operands.split_first()?;
        let register = match first {
            Operand::Z(it) => it.number(),
            Operand::P(it) => it.number(),
            _ => return None,
        };
        let mut destination = Destination {
            register,
            predicate: ALL_ACTIVE,
            inactive: Some(register),
        };
        let (size, mut sources) = (size_of(first), Vec::new());
        for &operand in rest {
            let own_size = size_of(operand);
            let constant = |value| (Source::Constant(value), size);
            match operand {
                Operand::Governing(it) => {
                    destination.predicate = it.register().number();
                    (destination.inactive).take_if(|_| it.inactive() == Inactive::Zeroed);
                }
                Operand::Z(it) => sources.push((Source::Register(it.number()), own_size)),
                Operand::ZList(list) => sources.extend(
                    (0..list.count() as usize)
                        .map(|index| (Source::Register(member(list, index)), own_size)),
                ),
                Operand::ZLane(lane) => {
                    let group = match context.mnemonic {
                        Cmla | Sqrdcmlah | Fcmla => 2 * own_size,
                        _ if context.name().ends_with("dot") => size,
                        _ => own_size,
                    };
                    let source = Source::Group {
                        register: lane.register().number(),
                        start: lane.index() as u8 * group as u8,
                        size: group as u8,
                    };
                    sources.push((source, own_size));
                }
                Operand::Imm(it) => sources.push(constant(it.value())),
                Operand::ShiftedImm(it) => sources.push(constant(it.value() << it.amount())),
                Operand::Float(it) => sources.push(constant(format_of(size).exactly(it) as i64)),
                _ => return None,
            }
        }
        sources.resize(3, (Source::Constant(0), size));
        Some(Self {
            destination,
            sources: [0, 1, 2].map(|index| sources[index].0),
            sizes: [size, sources[0].1, sources[1].1, sources[2].1],
        })
    }

    /// With the first two sources exchanged.
    pub fn reversed(mut self) -> Self {
        self.sources.swap(0, 1);
        self.sizes.swap(1, 2);
        self
    }

    /// The size of a lane: of the result's elements, or the source's if the instruction narrows.
    pub fn lane_size(&self) -> usize {
        self.sizes[0].max(self.sizes[1])
    }

    /// Whether all the elements have one size.
    pub fn is_uniform(&self) -> bool {
        self.sizes.iter().all(|&size| size == self.sizes[0])
    }

    /// The last operand of a complex instruction, in quarter turns.
    pub fn quarter_turns(&self) -> usize {
        match self.sources[2] {
            Source::Constant(degrees) => degrees as usize / 90,
            _ => 0,
        }
    }
}
