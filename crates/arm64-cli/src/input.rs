//! Reading a file or standard input.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arm64_asm::Code;
use arm64_parse::{Errors, TextAssembler};

use crate::text;

const MAX_BYTES: u64 = 1 << 30;

/// Messages that each start with `FILE:LINE:COLUMN: error:`, to be printed as they are.
#[derive(Debug)]
pub struct BadLines(pub String);

impl Display for BadLines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub struct Input {
    /// For messages.
    pub name: String,
    pub bytes: Vec<u8>,
    path: Option<PathBuf>,
    /// That of the path as it was given, which may be a link.
    folder: Option<PathBuf>,
}

impl Input {
    /// Standard input if there is no path, or it is `-`.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|path| path.as_os_str() != "-");
        let name = path.map_or("<stdin>".to_owned(), text::path);
        let bytes = match path {
            Some(path) => read_file(path),
            None => read_all(io::stdin(), 0),
        };
        Ok(Self {
            bytes: bytes.with_context(|| format!("cannot read {name}"))?,
            path: path.and_then(|path| fs::canonicalize(path).ok()),
            folder: path.and_then(Path::parent).map(Path::to_owned),
            name,
        })
    }

    /// Whether `path` leads to the file that was read.
    pub fn is_at(&self, path: &Path) -> bool {
        path.is_file() && self.path.is_some() && self.path == fs::canonicalize(path).ok()
    }

    pub fn assemble(&self, assembler: TextAssembler) -> Result<Code> {
        self.report(assembler.assemble(&self.bytes))
    }

    pub fn assemble_with_lines(&self, assembler: TextAssembler) -> Result<Code> {
        self.report(assembler.assemble_with_lines(&self.name, &self.bytes))
    }

    pub fn assemble_object(&self, assembler: TextAssembler) -> Result<Vec<u8>> {
        let object = self.report(assembler.assemble_object(&self.bytes))?;
        object.into_bytes().with_context(|| self.name.clone())
    }

    /// Lets `.include` and `.incbin` look in `folders`, then beside the source, and then here.
    pub fn with_includes(&self, assembler: TextAssembler, folders: &[PathBuf]) -> TextAssembler {
        let folders = folders.iter().map(PathBuf::as_path);
        (folders
            .chain(self.folder.as_deref())
            .chain([Path::new(".")]))
        .fold(assembler, |assembler, folder| {
            assembler.with_include_directory(folder)
        })
    }

    fn report<T>(&self, result: Result<T, Errors>) -> Result<T> {
        result
            .map_err(|errors| anyhow::Error::msg(BadLines(errors.in_file(&self.name).to_string())))
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    read_all(&file, file.metadata()?.len())
}

/// `expected` is 0 for a pipe, whose length shows only in the reading.
fn read_all(source: impl Read, expected: u64) -> Result<Vec<u8>> {
    const TOO_LARGE: &str = "it is larger than 1 GiB";
    ensure!(expected <= MAX_BYTES, TOO_LARGE);
    let mut bytes = Vec::with_capacity(expected as usize);
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, TOO_LARGE);
    Ok(bytes)
}
