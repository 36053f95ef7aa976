//! Checks every encoding of the instruction table against llvm-mc.
//!
//! The program, which `cargo xtask vectors` runs, gives [`samples`] of each form to both
//! assemblers and records a digest of LLVM's answers. The test gives the same samples to the typed
//! methods and must arrive at the same digests, so it needs no LLVM.

mod digest;
mod llvm_mc;
mod record;
mod samples;

pub use digest::Digest;
pub use llvm_mc::{Answer, LlvmMc};
pub use record::{Tally, record_path, records_folder};
pub use samples::{Sample, samples};
