//! Aids for debugging generated code: assertions, printing, counters and markers.

mod abort;
mod counters;
mod markers;
mod printf;

use arm64_asm::operand::Destination;

pub use abort::abort_message;
pub use counters::Counter;
pub use markers::Instrumentation;

/// What the debugging aids emit. These outlast `finish` and `reset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DebugSettings {
    has_assertions: bool,
    has_counters: bool,
    abort_handler: Option<Destination>,
}

impl DebugSettings {
    pub const DEFAULT: Self = Self {
        has_assertions: false,
        has_counters: true,
        abort_handler: None,
    };
}
