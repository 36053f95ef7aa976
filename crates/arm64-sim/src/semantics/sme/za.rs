//! The parts of ZA that operands name.
//!
//! ZA is a square of bytes. For elements of `size` bytes it holds `size` tiles, whose rows take
//! turns: row `r` of tile `t` is ZA's vector `r × size + t`.

use arm64_asm::operand::{Direction, Element, Operand, Selector};

use crate::cpu::{General, Registers};

/// An element of at most eight bytes.
#[inline(always)]
pub(super) fn read(bytes: &[u8], start: usize, size: usize) -> u64 {
    let bytes = &bytes[start..][..size];
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => (bytes.iter().rev()).fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub(super) fn write(bytes: &mut [u8], start: usize, size: usize, value: u64) {
    let value = value.to_le_bytes();
    match size {
        4 => bytes[start..][..4].copy_from_slice(&value[..4]),
        _ => bytes[start..][..size].copy_from_slice(&value[..size]),
    }
}

#[derive(Clone, Copy)]
enum Shape {
    /// Neighbouring rows or columns of a tile.
    Slices { tile: usize, direction: Direction },
    /// So many groups of neighbouring vectors, spread evenly over ZA.
    Groups(usize),
}

/// Some vectors' worth of ZA, which a register selects.
#[derive(Clone, Copy)]
pub(super) struct Part {
    shape: Shape,
    select: General,
    offset: usize,
    /// How many slices there are, or how many vectors in a group.
    pub neighbours: usize,
    /// The bytes of an element.
    pub size: usize,
}

/// Where the vectors of a [`Part`] are in ZA's bytes.
#[derive(Clone, Copy)]
pub(super) struct Location {
    start: usize,
    neighbours: usize,
    group_step: usize,
    neighbour_step: usize,
    lane_step: usize,
}

impl Location {
    /// The first byte of an element of the vector with this index.
    #[inline(always)]
    pub fn of(&self, index: usize, lane: usize) -> usize {
        let (group, neighbour) = (
            index >> self.neighbours.ilog2(),
            index & (self.neighbours - 1),
        );
        self.start
            + group * self.group_step
            + neighbour * self.neighbour_step
            + lane * self.lane_step
    }
}

impl Part {
    pub fn new(operand: Operand) -> Option<Self> {
        let (shape, selector, element): (_, Selector, _) = match operand {
            Operand::TileSlice(it) => {
                let (tile, direction) = (it.tile().number().into(), it.direction());
                (
                    Shape::Slices { tile, direction },
                    it.selector(),
                    it.tile().element(),
                )
            }
            Operand::ZaVectors(it) => {
                let groups = it.groups().unwrap_or(1) as usize;
                (Shape::Groups(groups), it.selector(), it.element())
            }
            _ => return None,
        };
        Some(Self {
            shape,
            select: selector.register().into(),
            offset: *selector.offsets().start() as usize,
            neighbours: selector.offsets().count(),
            size: element.map_or(1, Element::bytes) as usize,
        })
    }

    /// How many vectors it has.
    pub fn count(&self) -> usize {
        match self.shape {
            Shape::Slices { .. } => self.neighbours,
            Shape::Groups(groups) => groups * self.neighbours,
        }
    }

    /// With shorter vectors than this a tile has too few slices, and the instruction is undefined.
    pub fn least_vector_bytes(&self) -> usize {
        match self.shape {
            Shape::Slices { .. } => self.neighbours * self.size,
            Shape::Groups(_) => 0,
        }
    }

    pub fn locate(&self, r: &Registers) -> Location {
        let (bytes, size, neighbours) = (r.matrix.vector_bytes(), self.size, self.neighbours);
        // The selection wraps around, and is rounded down to a whole number of neighbours.
        let first = |limit: usize| {
            ((r.read(self.select) as usize + self.offset) % limit) & !(neighbours - 1)
        };
        let (start, group_step, neighbour_step, lane_step) = match self.shape {
            Shape::Groups(groups) => {
                let stride = bytes / groups;
                (first(stride) * bytes, stride * bytes, bytes, size)
            }
            Shape::Slices { tile, direction } => {
                let (slice_step, lane_step) = match direction {
                    Direction::Horizontal => (size * bytes, size),
                    Direction::Vertical => (size, size * bytes),
                };
                (
                    tile * bytes + first(bytes / size) * slice_step,
                    0,
                    slice_step,
                    lane_step,
                )
            }
        };
        Location {
            start,
            neighbours,
            group_step,
            neighbour_step,
            lane_step,
        }
    }
}
