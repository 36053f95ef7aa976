//! What a program asks about itself and its machine.

use super::PROCESS;
use super::caller::{Caller, Errno, Outcome, require};
use super::streams::pieces;
use crate::Event;

pub(super) fn exit(caller: &mut Caller, status: u64) -> Outcome {
    caller.sim.end_program(Event::Exited(status as u8));
    Ok(status)
}

/// Nothing here is the host's. glibc does not start on a release that it cannot read, or is too old.
pub(super) fn uname(caller: &mut Caller, result: u64) -> Outcome {
    let names = ["Linux", "arm64-sim", "6.12.0", "#1", "aarch64", "(none)"];
    let fields = names.map(|name| format!("{name:\0<65}"));
    caller.write(result, fields.concat().as_bytes()).map(|()| 0)
}

/// Only the size of the stack can be read, and no limit can be changed.
pub(super) fn prlimit(
    caller: &mut Caller,
    process: i32,
    resource: i32,
    new: u64,
    old: u64,
) -> Outcome {
    const RLIMIT_STACK: i32 = 3;
    let is_own = [0, PROCESS].contains(&(process as u64));
    require(
        is_own && resource == RLIMIT_STACK && new == 0,
        Errno::ENOSYS,
    )?;
    let stack = caller.sim.stack();
    caller.write_if_wanted(old, [stack.end - stack.start; 2])
}

pub(super) fn getrandom(caller: &mut Caller, address: u64, length: u64, flags: i32) -> Outcome {
    require(flags & !0b111 == 0, Errno::EINVAL)?;
    let mut done = 0;
    for (address, length) in pieces(&[[address, length]]) {
        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes).map_err(|_| Errno::EIO)?;
        caller.write(address, &bytes)?;
        done += length as u64;
    }
    Ok(done)
}
