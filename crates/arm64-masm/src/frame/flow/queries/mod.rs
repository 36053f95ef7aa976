//! What the macros ask of the frame state, and what they tell it.

mod frames;
mod items;
mod pointer;
mod questions;
#[cfg(feature = "runtime")]
pub(crate) mod vm;
