//! The state that instructions work on.

mod access;
mod convention;
mod registers;
mod usage;

pub(crate) use convention::{InnerCalls, POISON, Preserved};
pub use registers::Registers;
pub(crate) use registers::{General, Mask};
pub(crate) use usage::Usage;

use crate::Options;
use crate::memory::Memory;

/// One processor and its memory.
pub(crate) struct Cpu {
    pub registers: Registers,
    pub memory: Memory,
    pub options: Options,
    pub thread_pointer: u64,
    pub reservation: Option<Reservation>,
    pub inner_calls: InnerCalls,
}

/// What an exclusive load has marked, and what it read there.
#[derive(Clone, Copy)]
pub(crate) struct Reservation {
    pub address: u64,
    pub size: usize,
    pub value: u128,
}

impl Cpu {
    pub fn new(options: Options, memory: Memory) -> Self {
        Self {
            registers: Registers::new(memory.stack().end),
            memory,
            options,
            thread_pointer: 0,
            reservation: None,
            inner_calls: InnerCalls::default(),
        }
    }
}
