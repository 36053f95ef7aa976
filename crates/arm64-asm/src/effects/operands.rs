//! The registers that an operand names.

use super::{Register, RegisterSet};
use crate::operand::{MemMode, Operand, VectorMem};

impl Operand {
    /// The registers that it names, with each member of a list, and the base and the index of an
    /// address. A system register is not among them.
    pub fn registers(&self) -> RegisterSet {
        use Register::{P, V, Z, Za, Zt0};
        match *self {
            Self::Reg(register) => one(register),
            Self::Shifted(shifted) => one(shifted.register()),
            Self::Extended(extended) => one(extended.register()),
            Self::Updated(updated) => one(updated.register()),
            Self::FpReg(register) => one(register),
            Self::Vector(vector) => one(vector.register()),
            Self::Lane(lane) => one(lane.register()),
            Self::VectorList(all) => list(V, all.first().register().number(), all.count(), 1),
            Self::LaneList(all) => list(V, all.first().register().number(), all.count(), 1),
            Self::Z(register) => one(register),
            Self::ZLane(lane) => one(lane.register()),
            Self::ZList(all) => list(Z, all.first().number(), all.count(), all.stride()),
            Self::ZLaneList(lanes) => Self::ZList(lanes.list()).registers(),
            Self::P(register) => one(register),
            Self::PList(all) => {
                let predicate = |number| P(number % 16);
                list(predicate, all.first().number(), all.count(), all.stride())
            }
            Self::Governing(governing) => one(governing.register()),
            Self::Pn(register) => one(P(register.number())),
            Self::PnLane(lane) => one(P(lane.register().number())),
            Self::PnGoverning(governing) => one(P(governing.register().number())),
            Self::PredicateElement(element) => {
                one(element.register()) | one(element.selector().register())
            }
            Self::Tile(_) | Self::TileList(_) => one(Za),
            Self::TileSlice(slice) => one(Za) | one(slice.selector().register()),
            Self::ZaVectors(vectors) => one(Za) | one(vectors.selector().register()),
            Self::LookupTable(_) | Self::TablePart(_) => one(Zt0),
            Self::Mem(address) => match address.mode() {
                MemMode::Indexed(index) => one(address.base()) | one(index.register()),
                MemMode::PostIndexRegister(step) => one(address.base()) | one(step),
                _ => one(address.base()),
            },
            Self::VectorMem(address) => match address {
                VectorMem::ScalarPlusVector(base, index) => one(base) | one(index.register()),
                VectorMem::VectorPlusOffset(bases, _) => one(bases),
                VectorMem::VectorPlusScalar(bases, offset) => one(bases) | one(offset),
                VectorMem::VectorPlusVector(bases, index) => one(bases) | one(index.register()),
            },
            Self::Imm(_)
            | Self::ShiftedImm(_)
            | Self::Float(_)
            | Self::Destination(_)
            | Self::Cond(_)
            | Self::Nzcv(_)
            | Self::Pattern(_)
            | Self::Name(_)
            | Self::SysReg(_)
            | Self::Cr(_) => RegisterSet::EMPTY,
        }
    }
}

fn one(register: impl Into<Register>) -> RegisterSet {
    RegisterSet::from_iter([register])
}

/// Lists wrap around, so 32 members are as many as any can have.
fn list(register: fn(u8) -> Register, first: u8, count: i32, stride: i32) -> RegisterSet {
    let number = |index: i32| first.wrapping_add(index.wrapping_mul(stride) as u8) % 32;
    (0..count.min(32)).map(number).map(register).collect()
}
