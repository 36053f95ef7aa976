//! A whole source.
//!
//! It is read once, from start to end, and each statement adds its bytes to a section at once. What
//! depends on a later name is a [fixup](fixup::Fixup), and [`output`] fills those in. Two things
//! are rare enough to be done by reading the source again: correcting a [guess](assembly::Guesses)
//! at a size, and finding the line of an error that only showed at the end.

mod assembly;
mod attributes;
mod directives;
mod expansion;
mod features;
mod fixup;
mod instructions;
mod output;
mod pool;
mod relocation;
mod report;
mod sections;

use std::path::PathBuf;

use arm64_asm::{Code, Platform, Target};
use arm64_object::{Format, Object};
use assembly::{Job, Product};

use crate::Errors;
use crate::syntax::Syntax;

/// Where the code will lie, which decides what a label's address means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// Wherever a loader puts it, in memory that is read-only. `.quad label` becomes a relocation
    /// of the [`Code`], and an undefined name one of its imports.
    #[default]
    Relocatable,
    /// Anywhere, as its bytes are: `.quad label` is an error.
    PositionIndependent,
    /// At this address and no other. A destination may then be an address as objdump prints it.
    At(u64),
    /// Wherever a loader puts it, with no other code and in memory that may be written. `.quad
    /// label` becomes a relocation, and an undefined name is an error.
    Standalone,
}

/// A family of assemblers, whose syntax a source follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// GNU as, and LLVM for ELF: `;` ends a statement, and `:lo12:x` is a page offset.
    Gnu,
    /// Apple's: `;` starts a comment, and it has `x@PAGEOFF`, `add.4s` and Mach-O's sections.
    Apple,
}

/// Assembles sources, as people and compilers write them for GNU as and LLVM.
#[derive(Clone, Debug)]
pub struct TextAssembler {
    target: Target,
    placement: Placement,
    dialect: Option<Dialect>,
    include_directories: Vec<PathBuf>,
}

impl TextAssembler {
    /// An assembler that refuses what `target` lacks, whatever `.arch` says.
    pub const fn new(target: Target) -> Self {
        Self {
            target,
            placement: Placement::Relocatable,
            dialect: None,
            include_directories: Vec::new(),
        }
    }

    /// Says where a [`Code`] will lie.
    #[must_use]
    pub const fn with_placement(mut self, placement: Placement) -> Self {
        self.placement = placement;
        self
    }

    /// Says which dialect the source of a [`Code`] is in. That of an object follows from its
    /// format.
    ///
    /// Without this it is Apple's for an Apple target, and otherwise GNU's. As the target may just
    /// be the host, it is then an error if the two would differ unnoticed, as they do on `nop;
    /// ret`.
    #[must_use]
    pub const fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Adds a directory in which `.include` and `.incbin` look, after those that were added before.
    ///
    /// Without one, no file is ever read. With one, a source can name any file, also by `..` or by
    /// an absolute path.
    #[must_use]
    pub fn with_include_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.include_directories.push(directory.into());
        self
    }

    /// The code for `source`: its sections one after the other, with its named labels as symbols
    /// and its global ones as exports.
    ///
    /// The source is UTF-8, perhaps after a byte-order mark. Comments and strings may have any
    /// bytes.
    ///
    /// # Errors
    ///
    /// The first error of each statement that has one, up to [`MAX_ERRORS`](crate::MAX_ERRORS).
    /// Nothing is read after a statement that passes a limit on size or nesting.
    pub fn assemble(&self, source: impl AsRef<[u8]>) -> Result<Code, Errors> {
        self.code_job(None).run(source.as_ref(), output::code)
    }

    /// As [`assemble`](Self::assemble), and records each instruction's line in the file `name` as
    /// its [source position](Code::source_positions), for debuggers and the simulator. A source
    /// that has `.loc` keeps those positions instead.
    ///
    /// # Errors
    ///
    /// As for [`assemble`](Self::assemble).
    pub fn assemble_with_lines(
        &self,
        name: &str,
        source: impl AsRef<[u8]>,
    ) -> Result<Code, Errors> {
        self.code_job(Some(name)).run(source.as_ref(), output::code)
    }

    /// The contents of an object file for `source`: Mach-O for an Apple target, and otherwise ELF.
    /// With the cargo feature `object`, its `into_bytes` gives the file.
    ///
    /// # Errors
    ///
    /// As for [`assemble`](Self::assemble). For a Windows target it is always one, as that would
    /// need COFF.
    pub fn assemble_object(&self, source: impl AsRef<[u8]>) -> Result<Object, Errors> {
        let (format, syntax) = match self.target.platform() {
            Platform::Apple => (Format::MachO, Syntax::Apple),
            Platform::Windows => {
                let message = "an object is ELF or Mach-O, but Windows needs COFF";
                return Err(report::about_source(message));
            }
            _ => (Format::Elf, Syntax::Gnu),
        };
        let job = Job {
            options: self,
            product: Product::Object(format),
            syntax,
            name: None,
        };
        job.run(source.as_ref(), output::object)
    }

    fn code_job<'a>(&'a self, name: Option<&'a str>) -> Job<'a> {
        let syntax = match (self.dialect, self.target.platform()) {
            (Some(Dialect::Apple), _) => Syntax::Apple,
            (None, Platform::Apple) => Syntax::ImpliedApple,
            _ => Syntax::Gnu,
        };
        Job {
            options: self,
            product: Product::Code(self.placement),
            syntax,
            name,
        }
    }
}
