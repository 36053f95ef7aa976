//! perf's map file; see `tools/perf/Documentation/jit-interface.txt` in Linux's source.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process;

use arm64_object::code::Function;

use super::ProcessFile;

pub(super) struct Map(ProcessFile);

impl Map {
    /// perf looks nowhere else, whatever `TMPDIR` says.
    pub fn path() -> PathBuf {
        format!("/tmp/perf-{}.map", process::id()).into()
    }

    /// It appends, because another compiler in this process may write the same file.
    pub fn create() -> io::Result<Self> {
        ProcessFile::open(&Self::path(), File::options().append(true)).map(Self)
    }

    pub fn add(&mut self, symbols: &[Function<'_>], address: u64) -> io::Result<()> {
        if self.0.is_inherited() {
            *self = Self::create()?;
        }
        let mut lines = Vec::new();
        for Function { name, range } in symbols {
            let start = address + range.start as u64;
            writeln!(lines, "{start:x} {:x} {name}", range.len())?;
        }
        self.0.write(&lines)
    }
}
