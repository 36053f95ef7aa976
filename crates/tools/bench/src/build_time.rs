//! Clean debug builds, with one job, of a small program and of all that it depends on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::Measurement;
use crate::cpp::output_of;

/// The first release.
const RELEASED: &str = "5651985";

const OURS: &str = "use arm64_masm::prelude::*;
fn main() {
    let mut masm = MacroAssembler::new(Target::linux());
    masm.add(X0, X0, X1);
    masm.ret();
    println!(\"{:x?}\", masm.finish().unwrap().bytes());
}";

const DYNASM: &str = "use dynasmrt::{VecAssembler, aarch64::Aarch64Relocation, dynasm};
fn main() {
    let mut ops = VecAssembler::<Aarch64Relocation>::new(0);
    dynasm!(ops; .arch aarch64; add x0, x0, x1; ret);
    println!(\"{:x?}\", ops.finalize().unwrap());
}";

/// A program that assembles one function, on arm64-masm without `runtime` and on dynasm.
pub(crate) fn build() -> Result<Vec<Measurement>> {
    let masm = dependency(&workspace(), "arm64-masm", false)?;
    let ours = Package::new("hello-masm", &masm, OURS)?;
    let dynasm = Package::new("hello-dynasm", "dynasmrt = \"5\"", DYNASM)?;
    compare("dynasm", &dynasm, &ours)
}

/// The first example of the first release's README, on today's crates and on that release's.
pub(crate) fn readme() -> Result<Vec<Measurement>> {
    let released = released_tree()?;
    let readme = fs::read_to_string(released.join("README.md"))?;
    let (example, _) = (readme.split_once("```rust\n"))
        .and_then(|(_, rest)| rest.split_once("```"))
        .context("the released README has no example")?;
    let package = |name, tree: &Path| {
        let both = dependency(tree, "arm64-masm", true)? + &dependency(tree, "arm64-sim", true)?;
        Package::new(name, &both, example)
    };
    let peer = package("readme-released", &released)?;
    compare(RELEASED, &peer, &package("readme-today", &workspace())?)
}

fn compare(name: &'static str, peer: &Package, ours: &Package) -> Result<Vec<Measurement>> {
    let (mut peer_ns, mut ours_ns) = (f64::MAX, f64::MAX);
    for _ in 0..2 {
        ours_ns = ours_ns.min(ours.time_build()?);
        peer_ns = peer_ns.min(peer.time_build()?);
    }
    Ok(vec![Measurement::new(name, peer_ns, ours_ns)])
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

/// Unpacks the first release from git.
fn released_tree() -> Result<PathBuf> {
    let folder = crate::work_folder()?;
    let archive = folder.join("released.tar");
    let mut git = Command::new("git");
    git.current_dir(workspace())
        .args(["archive", "--prefix=released/", RELEASED, "--output"]);
    output_of(git.arg(&archive)).with_context(|| {
        format!("`build-readme` needs a git clone that has the commit {RELEASED}")
    })?;
    let mut tar = Command::new("tar");
    output_of(tar.arg("-xf").arg(archive).arg("-C").arg(&folder))?;
    Ok(folder.join("released"))
}

/// A manifest's line for one of the crates in `tree`.
fn dependency(tree: &Path, name: &str, has_defaults: bool) -> Result<String> {
    let path = serde_json::to_string(&tree.join("crates").join(name))?;
    Ok(format!(
        "{name} = {{ path = {path}, default-features = {has_defaults} }}\n"
    ))
}

/// The folder of a program.
struct Package(PathBuf);

impl Package {
    fn new(name: &str, dependencies: &str, program: &str) -> Result<Self> {
        let folder = crate::work_folder()?.join(name);
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), program)?;
        // Users get our crates from a registry. Cargo compiles those without incremental state and
        // without lints, but not crates that it finds by path.
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n[dependencies]\n{dependencies}\n\
             [profile.dev.package.\"*\"]\nincremental = false\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        Ok(Self(folder))
    }

    fn cargo(&self, arguments: &[&str]) -> Result<String> {
        output_of(
            Command::new(env!("CARGO"))
                .current_dir(&self.0)
                .env("CARGO_TARGET_DIR", self.0.join("target"))
                .env("CARGO_ENCODED_RUSTFLAGS", "--cap-lints=allow")
                .args(arguments),
        )
    }

    /// The nanoseconds of one clean build. The program must then run.
    fn time_build(&self) -> Result<f64> {
        self.cargo(&["fetch"])?;
        self.cargo(&["clean"])?;
        let start = Instant::now();
        self.cargo(&["build", "--offline", "--jobs=1"])?;
        let time = start.elapsed();
        self.cargo(&["run", "--offline"])?;
        Ok(time.as_secs_f64() * 1e9)
    }
}
