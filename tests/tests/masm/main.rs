//! The instruction macros and islands, executed and compared with a model.

mod arithmetic;
mod emit;
mod floats;
mod islands;
mod jump_tables;
mod memory;
mod model;
mod operations;
mod padding;
mod programs;
