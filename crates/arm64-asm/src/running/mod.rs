//! What is said about installed code, in the same types natively and on the simulator.

mod frames;
mod location;
mod roots;
mod shape;
mod trap;

pub use frames::CallFrame;
pub use location::{CodeMap, Location};
pub use roots::{RootFinder, UnsavedRegister};
pub use shape::FrameShape;
pub use trap::{Trap, TrapKind};
