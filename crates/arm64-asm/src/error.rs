//! Why code could not be assembled.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;
use core::panic::Location;

/// The first error that an assembler met.
///
/// It prints as `src/compile.rs:80:14: at offset 0x24: ...`, with what was asked for and what
/// would be valid. One of a `FunctionBuilder` has no offset.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {offset}{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    offset: Offset,
    pub(crate) location: &'static Location<'static>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Offset {
    pub bytes: u32,
    pub is_shown: bool,
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_shown {
            true => write!(f, "at offset {:#x}: ", self.bytes),
            false => Ok(()),
        }
    }
}

/// As `Display`, so that `unwrap`, and `?` in `main` or a test, show the message and a location
/// that an editor can open.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No encoding or macro takes this operand.
    InvalidOperand,
    /// The architecture leaves it unpredictable: registers overlap, or `movprfx` is misused.
    Unpredictable,
    /// The target lacks a feature that the instruction needs.
    MissingFeature,
    /// A destination is farther than the instruction reaches.
    OutOfReach,
    /// A label is used but never bound.
    UnboundLabel,
    /// A label is bound a second time.
    LabelBoundTwice,
    /// A label is from another assembler, or from before a reset.
    ForeignLabel,
    /// An instruction or a branch's destination is not at a multiple of 4 bytes.
    Misaligned,
    /// The code passes [`Code::MAX_SIZE`](crate::Code::MAX_SIZE).
    TooLarge,
    /// A macro needs a scratch register and none is free.
    NoScratchRegister,
    /// A scope is still open at the end, or is closed on another assembler.
    UnbalancedScope,
    /// A block's size is not the one that was declared.
    BlockSize,
    /// A symbol is from another assembler, or from before a reset.
    ForeignSymbol,
    /// A name is exported a second time.
    ExportedTwice,
    /// A virtual register is from another function.
    ForeignRegister,
    /// A virtual register is read where it may not have been set.
    UnsetRegister,
    /// An instruction or an exclusive loop needs more registers than may be allocated.
    TooFewRegisters,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        message: String,
        offset: Offset,
        location: &'static Location<'static>,
    ) -> Self {
        let message = message.into_boxed_str();
        Self {
            kind,
            message,
            offset,
            location,
        }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What was asked for and what would be valid, without the location or the offset.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where in the code the error is, in bytes.
    pub fn offset(&self) -> usize {
        self.offset.bytes as usize
    }

    /// The call that caused it.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}
