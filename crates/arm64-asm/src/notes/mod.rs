//! What code records for the runtime that will host it: how to unwind it, where it may be
//! patched or may fault, where its references are, and what source it came from. Also what must
//! stay adjacent while it is assembled.

mod adjacency;
mod lazy_exit;
mod patch;
mod source;
mod stack_map;
mod trap;
mod unwind;

pub(crate) use adjacency::Adjacency;
pub(crate) use lazy_exit::ExitRequest;
pub use lazy_exit::LazyExit;
pub use patch::{PatchKind, PatchPoint};
pub(crate) use source::Line;
pub use source::{SourceLine, SourcePosition};
pub(crate) use stack_map::MapRequest;
pub use stack_map::{RefSize, StackMap, StackMaps, StackSlot};
pub(crate) use trap::TrapRequest;
pub use trap::TrapSite;
pub(crate) use unwind::Nesting;
pub use unwind::{SavedReg, UnwindStep};

use crate::effects::Flow;
use crate::effects::usage::effects_of_word;

const CALL_MUST_FOLLOW: &str = "a call must follow, or a macro whose purpose is one";

pub(crate) fn is_call(word: u32) -> bool {
    // Every call is in the group of branches, which is quicker to see than its effects.
    word >> 26 & 0b111 == 0b101
        && matches!(
            effects_of_word(word).flow(),
            Flow::Call | Flow::IndirectCall
        )
}
