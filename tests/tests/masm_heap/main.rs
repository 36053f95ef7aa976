//! The runtime macros for the heap, executed on heaps that the tests build, under many layouts.

mod allocation;
mod barrier;
mod barriers;
mod collected;
mod contexts;
mod elements;
mod enum_cache;
mod formats;
mod lists;
mod marking;
mod mementos;
mod numbers;
mod probe;
mod refusals;
mod smi;
mod strings;
mod types;
mod vm;
