//! A clean build, with one job, of a program that assembles one function.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::Measurement;
use crate::cpp::output_of;

const OURS: &str = "use arm64_masm::prelude::*;
fn main() {
    let mut masm = MacroAssembler::new(Target::linux());
    masm.add(X0, X0, X1);
    masm.ret();
    println!(\"{:x?}\", masm.finish().unwrap().bytes());
}";

const DYNASM: &str = "use dynasmrt::{DynasmApi, VecAssembler, aarch64::Aarch64Relocation, dynasm};
fn main() {
    let mut ops = VecAssembler::<Aarch64Relocation>::new(0);
    dynasm!(ops; .arch aarch64; add x0, x0, x1; ret);
    println!(\"{:x?}\", ops.finalize().unwrap());
}";

pub(crate) fn build() -> Result<Vec<Measurement>> {
    let masm = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../arm64-masm");
    let masm = format!(
        "arm64-masm = {{ path = {} }}",
        serde_json::to_string(&masm)?
    );
    let (mut ours, mut dynasm) = (f64::MAX, f64::MAX);
    for _ in 0..2 {
        ours = ours.min(time_of("hello-masm", &masm, OURS)?);
        dynasm = dynasm.min(time_of("hello-dynasm", "dynasmrt = \"5\"", DYNASM)?);
    }
    Ok(vec![Measurement::new("dynasm", dynasm, ours)])
}

fn time_of(name: &str, dependency: &str, program: &str) -> Result<f64> {
    let folder = crate::work_folder()?.join(name);
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("src/main.rs"), program)?;
    // Cargo compiles a dependency from a registry without incremental state, but not one by path.
    let manifest = format!(
        "[package]\nname = \"{name}\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n\
         [profile.dev.package.\"*\"]\nincremental = false\n[workspace]\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    let cargo = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO"));
        output_of(
            command
                .current_dir(&folder)
                .env("CARGO_TARGET_DIR", folder.join("target"))
                .args(arguments),
        )
    };
    cargo(&["fetch"])?;
    cargo(&["clean"])?;
    let start = Instant::now();
    cargo(&["build", "--offline", "--jobs=1"])?;
    Ok(start.elapsed().as_secs_f64() * 1e9)
}
