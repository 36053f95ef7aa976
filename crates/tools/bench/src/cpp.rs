//! The peers that are written in C++. Each is a program of `peers/`, which is built when needed.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const HOW_TO_INSTALL: &str =
    "on Debian, run `apt-get install g++ pkg-config libvixl-dev libasmjit-dev libunicorn-dev`";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Library {
    Vixl,
    AsmJit,
    /// The same source, which xtask builds without the assertions that Debian's library has.
    AsmJitRelease,
    Unicorn,
}

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vixl => "vixl",
            Self::AsmJit => "asmjit",
            Self::AsmJitRelease => "asmjit-release",
            Self::Unicorn => "unicorn",
        }
    }

    fn flags(self) -> Result<String> {
        Ok(match self {
            // Devirtualising calls functions that Debian's shared library does not export.
            Self::Vixl => {
                output_of(Command::new("pkg-config").args(["--cflags", "--libs", "vixl"]))?
                    + " -fno-devirtualize"
            }
            Self::AsmJit => "-DASMJIT_STATIC -lasmjit".to_owned(),
            Self::AsmJitRelease => {
                let folder = std::env::var("ARM64_BENCH_ASMJIT")
                    .context("ARM64_BENCH_ASMJIT is not set; use `cargo xtask bench`")?;
                format!("-DASMJIT_STATIC -I{folder}/src {folder}/libasmjit.a")
            }
            Self::Unicorn => "-lunicorn".to_owned(),
        })
    }

    /// Runs `peers/PROGRAM.cc` on `input`. Returns its least time in nanoseconds, and its output.
    pub fn run(self, program: &str, workload: &str, input: &[u8]) -> Result<(f64, Vec<u8>)> {
        let (folder, sources) = (
            crate::work_folder()?,
            Path::new(env!("CARGO_MANIFEST_DIR")).join("peers"),
        );
        let (executable, input_file, output_file) = (
            folder.join(format!("{program}-on-{}", self.name())),
            folder.join("input"),
            folder.join("output"),
        );
        let modified = |path: &Path| fs::metadata(path).and_then(|data| data.modified()).ok();
        let newest_source = fs::read_dir(&sources)?
            .filter_map(|entry| modified(&entry.ok()?.path()))
            .max();
        if modified(&executable) < newest_source {
            let mut compiler = Command::new("g++");
            compiler
                .args(["-std=c++17", "-O2", "-DNDEBUG", "-o"])
                .arg(&executable)
                .arg(sources.join(program).with_extension("cc"));
            let built = self
                .flags()
                .and_then(|flags| output_of(compiler.args(flags.split_whitespace())));
            built.with_context(|| {
                format!("cannot build the peer {}; {HOW_TO_INSTALL}", self.name())
            })?;
        }
        fs::write(&input_file, input)?;
        let time = output_of(
            Command::new(executable)
                .arg(workload)
                .args([&input_file, &output_file]),
        )?;
        Ok((time.trim().parse()?, fs::read(output_file)?))
    }
}

pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
