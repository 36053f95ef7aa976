//! The operands of instructions.
//!
//! Making an operand never fails, except for a register from a number: an offset, shift or lane
//! that no encoding has is reported by the instruction that is given it.

mod any;
pub(crate) mod bounds;
mod change;
mod condition;
mod constant;
mod destination;
mod float;
mod general;
mod lookup_table;
mod matrix;
pub(crate) mod memory;
mod modifier;
pub(crate) mod packed;
pub(crate) mod parts;
mod pattern;
mod register_list;
mod scalable;
mod scalable_lanes;
mod scalable_memory;
pub mod size;
pub(crate) mod symbol;
pub(crate) mod system;
mod vector;
pub(crate) mod virtuals;

pub use any::Operand;
pub use condition::{Cond, Nzcv};
pub use constant::{Imm, ImmShift, Integer, ShiftedImm, imm};
pub use destination::{Absolute, Destination, Label, Relative};
pub use float::{BReg, DReg, FpReg, Fpr, HReg, QReg, SReg};
pub use general::{Gpr, Reg, RegisterError, Updated, WReg, XReg};
pub use lookup_table::{LookupTable, TableOffset, TablePart};
pub use matrix::{
    Direction, Offsets, PredicateElement, Selector, Tile, TileList, TileSlice, ZaArray, ZaVectors,
};
pub use memory::{Index, Mem, MemMode, Offset, Step, VectorLengths, mul_vl};
pub use modifier::{Extend, Extended, Shift, Shifted};
pub use pattern::Pattern;
pub use register_list::{ListMember, RegList};
pub use scalable::{
    Governing, Inactive, PReg, PnReg, Scalable, ScalableLane, ScalableList, ZReg, bank,
};
pub use scalable_lanes::ZLaneList;
pub use scalable_memory::{VectorIndex, VectorMem, VectorOffset};
pub use size::{Arrangement, Element};
pub use symbol::SymbolRef;
pub use system::{Cr, Name, SysReg};
pub use vector::{Lane, LaneList, VReg, Vector, VectorList};

/// Operands that are written as a keyword, such as a barrier's domain.
pub mod names {
    pub use crate::generated::names::*;
}
