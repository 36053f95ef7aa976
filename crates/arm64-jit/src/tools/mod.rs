//! Showing generated code to profilers and debuggers.
//!
//! Each is off until its function is called, and then applies to all code that the process
//! installs afterwards.
//!
//! | Function | Cargo feature | Systems |
//! |---|---|---|
//! | `start_perf_map` | `perf` | Linux |
//! | `start_jitdump` | `perf` | Linux |
//! | `start_gdb` | `gdb` | all |
//!
//! A function has the name of the [named label](arm64_asm::Emitter::named_label) or the
//! [export](arm64_asm::Emitter::export) at its start, or else is called after its address. Neither
//! starts another inside a function that has unwind steps. What a linker adds is called `NAME@stub`
//! and `NAME@veneer`. Lines come from [`source_position`](arm64_asm::Emitter::source_position).

#[cfg(feature = "gdb")]
mod gdb;
#[cfg(all(feature = "perf", target_os = "linux"))]
mod perf;

use arm64_asm::Code;

use crate::Error;
#[cfg(feature = "gdb")]
pub use gdb::start_gdb;
#[cfg(all(feature = "perf", target_os = "linux"))]
pub use perf::{start_jitdump, start_perf_map};

/// The tools know some code until this is dropped.
#[derive(Debug)]
pub(crate) struct Announcement {
    #[cfg(feature = "gdb")]
    _gdb: Option<gdb::Registration>,
}

/// Tells the tools that have been started about `code`, which has been installed at `address`.
#[allow(unused_variables, reason = "a build may have no tools")]
pub(crate) fn announce(code: &Code, address: u64) -> Result<Announcement, Error> {
    #[cfg(all(feature = "perf", target_os = "linux"))]
    perf::announce(code, address)?;
    Ok(Announcement {
        #[cfg(feature = "gdb")]
        _gdb: gdb::register(code, address),
    })
}
