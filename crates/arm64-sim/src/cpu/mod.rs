//! The state that instructions work on.

mod access;
mod convention;
mod copies;
#[cfg(feature = "sme")]
pub(crate) mod matrix;
mod registers;
#[cfg(feature = "sve")]
pub(crate) mod scalable;
mod usage;
mod vectors;

use std::cell::Cell;
use std::collections::BTreeSet;

pub(crate) use convention::{InnerCalls, POISON, Preserved};
pub(crate) use copies::{Copies, Holder, Origin, Part};
pub use registers::Registers;
pub(crate) use registers::{General, Mask, Slot};
pub(crate) use usage::{Sources, Usage, is_push, operands_of_move, parts_read};
pub(crate) use vectors::{Segment, VectorFile};
#[cfg(feature = "sve")]
pub(crate) use {usage::ignores_operand, vectors::Row};

use crate::Options;
use crate::memory::Memory;
use crate::threaded::Context;

/// One processor and its memory.
pub(crate) struct Cpu {
    pub registers: Registers,
    pub memory: Memory,
    pub options: Options,
    pub thread_pointer: u64,
    /// PSTATE's DIT and SSBS, where their system registers have them. They change only timing.
    pub timing_controls: u64,
    pub reservation: Option<Reservation>,
    /// Whether there has been a store since the last exclusive load.
    pub has_stored: bool,
    pub inner_calls: InnerCalls,
    /// The copy of a clobbered register whose use is the fault that is on its way out.
    pub refused_copy: Cell<Option<Origin>>,
    /// Addresses after calls, whose code was found to return with x30 as the call left it.
    pub endless_returns: BTreeSet<u64>,
    /// Whether the user has asked for a pause before the next instruction.
    pub must_pause: bool,
    pub context: Context,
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
        #[cfg_attr(not(feature = "sve"), expect(unused_mut))]
        let mut registers = Registers::new(options.target.features(), memory.stack().end);
        #[cfg(feature = "sve")]
        registers.set_vector_length(options.vector_length);
        #[cfg(feature = "sme")]
        registers.set_streaming_vector_length(options.streaming_vector_length);
        Self {
            registers,
            memory,
            options,
            thread_pointer: 0,
            timing_controls: 0,
            reservation: None,
            has_stored: false,
            endless_returns: BTreeSet::new(),
            inner_calls: InnerCalls::default(),
            refused_copy: Cell::new(None),
            must_pause: false,
            context: Context::default(),
        }
    }
}
