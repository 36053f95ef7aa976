//! A VM's frames, calls and exceptions, under several layouts.

mod api_calls;
mod cold_code;
mod deopt;
mod exit_frames;
mod frame_state;
mod frames;
mod growing_frames;
mod guard_pages;
mod handlers;
mod invocation;
mod landing_pads;
mod patching;
mod polls;
mod random_order;
mod reentry;
mod refusals;
mod runtime_calls;
mod safepoints;
mod shells;
mod stack_map;
mod stack_walk;
mod stepping;
mod taggings;
#[cfg(target_arch = "aarch64")]
mod unwinding;
mod vm;
