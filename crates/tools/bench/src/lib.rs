//! The workloads of `cargo xtask bench`. `docs/performance.md` describes them.

pub mod assembling;
mod build_time;
mod cpp;
mod decoding;
pub mod footprint;
mod installing;
mod race;
mod simulating;

use anyhow::Result;
pub use race::Measurement;

/// Measures us beside each peer.
pub type Workload = fn() -> Result<Vec<Measurement>>;

/// Every workload, under its name.
pub const WORKLOADS: &[(&str, Workload)] = &[
    ("straight", assembling::straight),
    ("straight-masm", assembling::straight_masm),
    ("branchy", assembling::branchy),
    ("macro", assembling::macros),
    ("tiny-reset", assembling::tiny_reset),
    ("tiny-new", assembling::tiny_new),
    ("scaling", assembling::scaling),
    ("decode", decoding::decode),
    ("decode-single", decoding::decode_single),
    ("effects", decoding::effects),
    ("text", decoding::text),
    ("install", installing::install),
    ("link", installing::link),
    ("simulate", simulating::simulate),
    ("build", build_time::build),
];

/// A folder for what the workloads build, beside this program.
fn work_folder() -> Result<std::path::PathBuf> {
    let folder = std::env::current_exe()?.with_file_name("bench-work");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}
