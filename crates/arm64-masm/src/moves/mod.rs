//! Moves that take effect at once.

mod aliases;
mod emit;
mod operands;
mod order;
mod waits;

pub(crate) use emit::Step;
pub use emit::parts_of_move;
pub use operands::{Move, Place, Value};
