//! The workloads of `cargo xtask bench`. `docs/performance.md` describes them.

mod allocating;
pub mod assembling;
mod build_time;
mod cpp;
mod decoding;
pub mod footprint;
mod installing;
mod race;
mod simulating;
mod wasm;

use anyhow::Result;
pub use race::Measurement;

/// Measures us beside each peer.
pub type Workload = fn() -> Result<Vec<Measurement>>;

/// Every workload, under its name.
pub const WORKLOADS: &[(&str, Workload)] = &[
    ("straight", assembling::straight),
    ("straight-masm", assembling::straight_masm),
    ("branchy", assembling::branchy),
    ("branchy-masm", assembling::branchy_masm),
    ("framed-masm", assembling::framed_masm),
    ("macro", assembling::macros),
    ("tiny-reset", assembling::tiny_reset),
    ("tiny-new", assembling::tiny_new),
    ("scaling", assembling::scaling),
    ("allocate", allocating::allocate),
    ("allocate-release", allocating::beside_release),
    ("allocate-scaling", allocating::scaling),
    ("wasm", wasm::wasm),
    ("decode", decoding::decode),
    ("decode-single", decoding::decode_single),
    ("effects", decoding::effects),
    ("text", decoding::text),
    ("text-no-aliases", decoding::text_without_aliases),
    ("assemble", assembling::files::assemble),
    ("install", installing::install),
    ("link", installing::link),
    ("simulate", simulating::simulate),
    ("simulate-calls", simulating::calls),
    ("simulate-float", simulating::float),
    ("simulate-f32x4", simulating::f32x4),
    ("simulate-i8x16", simulating::i8x16),
    ("simulate-sve", simulating::sve),
    ("simulate-lua", simulating::lua),
    ("simulate-hooked", simulating::hooked),
    ("build", build_time::build),
    ("build-readme", build_time::readme),
];

/// The workloads that run only when they are named, because their peers or their inputs take long
/// to build.
pub const ON_REQUEST: &[&str] = &["allocate-release", "assemble", "wasm"];

/// Runs our side of a workload ten times, with no peer and no check.
pub type Profile = fn() -> Result<()>;

/// What a profiler can be given, under its name.
pub const PROFILES: &[(&str, Profile)] = &[
    ("allocate-12", allocating::profile::<12>),
    ("allocate-40", allocating::profile::<40>),
    ("simulate-lua", simulating::profile_lua),
    ("wasm", wasm::profile),
];

/// A folder for what the workloads build, beside this program.
fn work_folder() -> Result<std::path::PathBuf> {
    let folder = std::env::current_exe()?.with_file_name("bench-work");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}
