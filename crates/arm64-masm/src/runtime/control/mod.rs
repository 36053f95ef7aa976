//! Frames, calls and exceptions. Nothing here knows how a VM allocates or what its objects hold.

mod ageing;
mod api_calls;
mod builtins;
mod checks;
mod exit_frames;
mod frames;
mod handlers;
mod invoke;
mod runtime_calls;
mod safepoints;
mod smi_check_info;
mod stack_walk;
mod stubs;
mod transfer;

pub use ageing::{AgeLayout, AgeSequences, literal_address};
pub use api_calls::{ApiCall, ApiLayout, Profiling};
pub use builtins::BuiltinLayout;
pub(super) use exit_frames::{EnteredExitFrame, ExitFrames};
pub use exit_frames::{ExitFrame, ExitLayout, SavedFloats};
pub use frames::StackLayout;
pub use handlers::{HandlerKind, HandlerLayout, HandlerTable};
pub use invoke::{CalleeLayout, Invoke, InvokeLayout, ParameterCount};
pub use runtime_calls::{RuntimeCalls, RuntimeFunction};
pub use safepoints::SafepointLayout;
pub use smi_check_info::SmiCheckInfo;
pub use stack_walk::{FrameKind, StackFrame, StackWalk, WalkError};
pub use stubs::ExceptionLayout;
