//! Threaded code: the form in which decoded instructions are kept and run.
//!
//! - A *node* is a *handler*, followed by the closure that it runs. Each type of closure has a
//!   handler of its own, which ends by calling the next node's. An optimising build makes that call
//!   a jump.
//! - An [`Operation`] is one node, usually for one instruction.
//! - A *block* is the nodes of consecutive instructions, up to a branch. Fuel and alerts are
//!   tested once, on entering it.
//! - A *link* leads from a direct branch to the block at its target. An indirect branch looks its
//!   target up in the *jump table*.
//! - A *run* goes from block to block until one cannot be entered or a node stops it. Its
//!   [`Outcome`] says exactly how many instructions were completed.
//!
//! Nodes and links are raw pointers, and all code that follows them is in this module. They stay
//! valid because the [`Cache`] frees blocks only all together, and is borrowed during a run.

mod block;
mod cache;
mod jumps;
mod node;
mod operation;

pub(crate) use block::{Block, Draft, Extent};
pub(crate) use cache::{Cache, End, Outcome, Start};
pub(crate) use node::Context;
pub(crate) use operation::Operation;
