//! Storing a `Code` as bytes, for a cache of compiled code.
//!
//! The guide `docs/code-cache.md` describes the format. Stored files must open for ever, so a section
//! never changes: something new gets a new tag or a new number.

mod header;
mod numbers;
mod read;
mod write;

use alloc::string::String;
use alloc::vec::Vec;

use crate::{Code, PartsError};

/// A section's tag. If it starts with a lowercase letter, the code is right without the section,
/// and a reader that does not know it skips it.
type Tag = [u8; 4];

const TARGET: Tag = *b"TRGT";
const BYTES: Tag = *b"CODE";
const DATA_RANGES: Tag = *b"DATA";
const IMPORTS: Tag = *b"IMPT";
const EXPORTS: Tag = *b"EXPT";
const RELOCATIONS: Tag = *b"RELO";
const MARKS: Tag = *b"MARK";
const TRAP_SITES: Tag = *b"TRAP";
const STACK_MAPS: Tag = *b"SMAP";
const LAZY_EXITS: Tag = *b"LAZY";
const PATCH_POINTS: Tag = *b"PTCH";
const UNWIND_STEPS: Tag = *b"UNWD";
const NAMES: Tag = *b"NAME";
const COMMENTS: Tag = *b"cmnt";
const FILES: Tag = *b"file";
const LINES: Tag = *b"line";

/// Why bytes do not make a [`Code`]; see [`Code::from_bytes`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CacheError {
    /// They do not start as [`Code::to_bytes`] makes them.
    #[error("the data is not cached code")]
    Foreign,
    /// Their end is missing.
    #[error("the cached code is truncated: it has {found} bytes, and needs {needed}")]
    #[non_exhaustive]
    Truncated {
        /// How many bytes there are.
        found: usize,
        /// How many there should be, or the header's size if even that is incomplete.
        needed: u64,
    },
    /// They have changed since they were written.
    #[error("the cached code is damaged: {0}")]
    Damaged(&'static str),
    /// A later release wrote them, and used this thing that is unknown here: a version of the
    /// format, a section, a processor feature, or a kind of item.
    #[error("the cached code is from a newer release: this one does not know {0}")]
    Newer(String),
    /// The checksums are right, but the content does not follow the format.
    #[error("the cached code is malformed: {0}")]
    Malformed(String),
    /// The checksums are right, but the parts do not fit together.
    #[error("the cached code is inconsistent: {0}")]
    Inconsistent(PartsError),
}

impl Code {
    /// The code as bytes, from which [`from_bytes`](Self::from_bytes) rebuilds it on any host, with
    /// this release or a later one. It needs the cargo feature `serde`.
    ///
    /// Everything that [`CodeParts`](crate::CodeParts) has is kept. A
    /// [`Label`](crate::operand::Label) means nothing to the rebuilt code, so name or export those
    /// that are needed later. An [`Absolute`](crate::operand::Absolute) address stays what it was,
    /// so refer to the host's functions and data by [symbols](crate::operand::SymbolRef).
    ///
    /// ```
    /// # use arm64_asm::prelude::*;
    /// let mut asm = Assembler::new(Target::linux());
    /// asm.b(SymbolRef::new("report"));
    /// let stored = asm.finish()?.to_bytes();
    /// assert!(Code::from_bytes(&stored)?.imports().eq(["report"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = alloc::vec![0; header::SIZE];
        write::sections(self, &mut bytes);
        header::fill(&mut bytes);
        bytes
    }

    /// Rebuilds code from what [`to_bytes`](Self::to_bytes) gave, in time and memory that are
    /// linear in the size of `bytes`. It needs the cargo feature `serde`.
    ///
    /// # Errors
    ///
    /// See [`CacheError`]. The checksums find accidents, not forgery: whoever can write the cache
    /// chooses the instructions.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CacheError> {
        read::code(header::body(bytes)?)
    }
}
