//! Real assembly files to objects, each with a process of its own, as in a build.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::Measurement;

const ROUNDS: usize = 3;
/// Of a smaller file, the memory is mostly that of the program itself.
const LARGE: u64 = 500_000;

/// What a process has used.
#[derive(Clone, Copy)]
struct Cost {
    processor_ns: f64,
    peak_bytes: f64,
}

/// What `cargo xtask bench` has found or built.
fn given(name: &str) -> Result<PathBuf> {
    let value = env::var_os(format!("ARM64_BENCH_{name}"));
    Ok(value
        .context("run this workload through `cargo xtask bench`")?
        .into())
}

pub(crate) fn assemble() -> Result<Vec<Measurement>> {
    let (ours, llvm_mc, gnu_as) = (given("COMMAND")?, given("LLVM_MC")?, given("GNU_AS")?);
    let object = crate::work_folder()?.join("assembled.o");
    // For each peer: its time, ours, and the bytes and the count of the files that it takes.
    let mut totals = ["the faster one", "llvm-mc", "GNU as"].map(|peer| (peer, 0.0, 0.0, 0, 0));
    let mut most_memory = 0.0_f64;
    // Linux counts a parent's peak as its child's too.
    anyhow::ensure!(
        crate::footprint::peak_mib()? < 8,
        "run `assemble` alone, or an earlier workload's memory counts as the assembler's"
    );
    for source in env::split_paths(&given("SOURCES")?) {
        let is_apple =
            (source.parent()).is_some_and(|set| set.to_string_lossy().ends_with("-apple"));
        let (format, triple, cpu) = match is_apple {
            true => (
                "--format=macho",
                "--triple=arm64-apple-macos13",
                "--mcpu=apple-m1",
            ),
            false => (
                "--format=elf",
                "--triple=aarch64-linux-gnu",
                "--mcpu=generic",
            ),
        };
        let least = |program: &Path, options: &[&str]| {
            least_cost(
                Command::new(program)
                    .args(options)
                    .arg(&source)
                    .arg("-o")
                    .arg(&object),
            )
        };
        let ours = least(&ours, &["asm", format])?;
        let ours = ours.with_context(|| format!("we refuse {}", source.display()))?;
        let llvm = least(&llvm_mc, &["--filetype=obj", triple, cpu])?;
        let gnu = if is_apple { None } else { least(&gnu_as, &[])? };
        let [llvm, gnu] = [llvm, gnu].map(|cost| cost.map(|cost| cost.processor_ns));
        let faster = llvm.into_iter().chain(gnu).reduce(f64::min);
        ensure!(faster.is_some(), "no peer takes {}", source.display());

        let size = fs::metadata(&source)?.len();
        for ((_, theirs, our_total, bytes, files), time) in
            totals.iter_mut().zip([faster, llvm, gnu])
        {
            let Some(time) = time else { continue };
            *theirs += time;
            *our_total += ours.processor_ns;
            *bytes += size;
            *files += 1;
        }
        if size >= LARGE {
            most_memory = most_memory.max(ours.peak_bytes / size as f64);
        }
    }
    let mut lines = Vec::from(
        totals.map(|(peer, theirs, ours, bytes, files)| Measurement {
            remark: format!("{files} files of {:.1} MB", bytes as f64 / 1e6),
            ..Measurement::new(peer, theirs / bytes as f64, ours / bytes as f64)
        }),
    );
    lines[0].remark += &format!("; our memory is at most {most_memory:.1} times a large file");
    lines[0].figures.push(("memory_ratio".into(), most_memory));
    Ok(lines)
}

/// It is `None` if the program refuses the file.
fn least_cost(command: &mut Command) -> Result<Option<Cost>> {
    let mut costs = Vec::new();
    for _ in 0..ROUNDS {
        match cost(command.stderr(Stdio::null()))? {
            Some(cost) => costs.push(cost),
            None => return Ok(None),
        }
    }
    Ok((costs.into_iter()).min_by(|a, b| a.processor_ns.total_cmp(&b.processor_ns)))
}

#[cfg(target_os = "linux")]
fn cost(command: &mut Command) -> Result<Option<Cost>> {
    let child = (command.spawn()).with_context(|| format!("cannot start {command:?}"))?;
    // SAFETY: the structure has only integers, for which zero is a value.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to variables of the right types, and nothing else waits for it.
    let waited = unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    ensure!(waited > 0, std::io::Error::last_os_error());
    let nanoseconds = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    Ok((status == 0).then(|| Cost {
        processor_ns: nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }))
}

#[cfg(not(target_os = "linux"))]
fn cost(_: &mut Command) -> Result<Option<Cost>> {
    anyhow::bail!("the workload `assemble` needs Linux")
}
