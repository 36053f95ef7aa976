//! A VM's frames, calls and exceptions, under several layouts.

mod api_calls;
mod cold_code;
mod exit_frames;
mod frame_state;
mod frames;
mod growing_frames;
mod guard_pages;
mod handlers;
mod invocation;
mod landing_pads;
mod patching;
mod random_order;
mod reentry;
mod refusals;
mod runtime_calls;
mod safepoints;
mod stack_walk;
mod stepping;
#[cfg(target_arch = "aarch64")]
mod unwinding;
mod vm;
