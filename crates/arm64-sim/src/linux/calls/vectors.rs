//! `prctl`, which here only reads and sets the lengths of the vectors.

use arm64_asm::Feature;

use super::caller::{Caller, Errno, Outcome, require};
use crate::VectorLength;

const PR_SVE_SET_VL: i32 = 50;
const PR_SVE_GET_VL: i32 = 51;
#[cfg(feature = "sme")]
const PR_SME_SET_VL: i32 = 63;
#[cfg(feature = "sme")]
const PR_SME_GET_VL: i32 = 64;

pub(super) fn prctl(caller: &mut Caller, option: i32, bytes: u64) -> Outcome {
    let features = caller.sim.target().features();
    let registers = caller.sim.registers_mut();
    let length = match option {
        PR_SVE_SET_VL | PR_SVE_GET_VL => {
            require(features.contains(Feature::Sve), Errno::EINVAL)?;
            if option == PR_SVE_SET_VL {
                registers.set_vector_length(longest_within(bytes, |_| true)?);
            }
            registers.vector_length()
        }
        #[cfg(feature = "sme")]
        PR_SME_SET_VL | PR_SME_GET_VL => {
            require(features.contains(Feature::Sme), Errno::EINVAL)?;
            if option == PR_SME_SET_VL {
                let length = longest_within(bytes, |it| it.bits().is_power_of_two())?;
                // A change turns ZA off.
                if length != registers.streaming_vector_length() {
                    registers.set_streaming_vector_length(length);
                }
            }
            registers.streaming_vector_length()
        }
        _ => return Err(Errno::ENOSYS),
    };
    Ok(length.bytes() as u64)
}

/// Linux takes up to 8,192 bytes, and rounds down to a length that the processor has.
fn longest_within(bytes: u64, exists: fn(&VectorLength) -> bool) -> Outcome<VectorLength> {
    require(bytes % 16 == 0 && bytes <= 8192, Errno::EINVAL)?;
    let fitting = VectorLength::all().filter(|it| it.bytes() as u64 <= bytes);
    fitting.filter(exists).last().ok_or(Errno::EINVAL)
}
