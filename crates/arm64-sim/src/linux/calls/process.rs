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

/// Only reads and sets the length of SVE's vectors.
#[cfg(feature = "sve")]
pub(super) fn prctl(caller: &mut Caller, option: i32, value: u64) -> Outcome {
    const PR_SVE_SET_VL: i32 = 50;
    const PR_SVE_GET_VL: i32 = 51;
    require(
        matches!(option, PR_SVE_SET_VL | PR_SVE_GET_VL),
        Errno::ENOSYS,
    )?;
    let features = caller.sim.target().features();
    require(features.contains(arm64_asm::Feature::Sve), Errno::EINVAL)?;
    let registers = caller.sim.registers_mut();
    if option == PR_SVE_SET_VL {
        // Linux takes up to 8,192 bytes, and gives the longest that the processor has.
        require(
            value % 16 == 0 && (16..=8192).contains(&value),
            Errno::EINVAL,
        )?;
        let length = crate::VectorLength::from_bits(8 * value as u32);
        registers.set_vector_length(length.unwrap_or(crate::VectorLength::MAX));
    }
    Ok(registers.vector_length().bytes() as u64)
}
