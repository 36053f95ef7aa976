//! What code records for the runtime that will host it: how to unwind it, where it may be
//! patched or may fault, and what source it came from. Also what must
//! stay adjacent while it is assembled.

mod adjacency;
mod patch;
mod source;
mod trap;
mod unwind;

pub(crate) use adjacency::Adjacency;
pub use patch::{PatchKind, PatchPoint};
pub(crate) use source::Line;
pub use source::{SourceLine, SourcePosition};
pub(crate) use trap::TrapRequest;
pub use trap::TrapSite;
pub(crate) use unwind::Nesting;
pub use unwind::{SavedReg, UnwindStep};
