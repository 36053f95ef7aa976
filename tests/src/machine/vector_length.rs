//! The length of the scalable vectors of the machine that runs the tests.

use arm64_masm::prelude::*;
use arm64_sim::VectorLength;

use super::{Program, State, machine, target};

/// Runs `test` with short, odd and long vectors, as far as the machine has them. It gets their
/// bytes. Returns whether the machine has SVE, as the simulator does.
#[must_use]
pub fn for_each_vector_length(mut test: impl FnMut(usize)) -> bool {
    if !target().features().contains(Feature::Sve) {
        return false;
    }
    let mut last = None;
    for bits in [128, 384, 2048] {
        let length = request_vector_length(VectorLength::from_bits(bits).unwrap());
        if last.replace(length) != Some(length) {
            test(length.bytes());
        }
    }
    true
}

/// Gives this thread the longest vectors that the machine has, up to `wanted`, and tells which.
pub fn request_vector_length(wanted: VectorLength) -> VectorLength {
    // SAFETY: this runs no code and reads no memory.
    unsafe { machine().with_simulator(|sim| sim.registers_mut().set_vector_length(wanted)) };
    // Other systems have one length.
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    {
        const PR_SVE_SET_VL: i32 = 50;
        unsafe extern "C" {
            fn prctl(option: i32, ...) -> i32;
        }
        // SAFETY: the option takes one integer, and no Rust code holds a scalable vector.
        assert!(unsafe { prctl(PR_SVE_SET_VL, wanted.bytes(), 0_usize, 0_usize, 0_usize) } >= 0);
    }
    // SAFETY: the body only writes a register.
    let after = unsafe { Program::new(|masm| masm.rdvl(X0, 8)).run(&State::zero()) };
    VectorLength::from_bits(after.x[0] as u32).unwrap()
}
