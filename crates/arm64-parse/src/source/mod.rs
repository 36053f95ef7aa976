//! A whole source, in two passes.
//!
//! Every instruction has four bytes, so the first pass lays the code out without reading operands.
//! The second then knows every label, and reports a bad one at the line that uses it.

mod directive;
mod layout;
mod output;

use std::borrow::Cow;

use arm64_asm::{Code, Target};

use crate::Errors;
use crate::syntax::{self, Diagnostic};

/// Where the code will lie, which decides what a label's address means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// Wherever a loader puts it: `.quad label` becomes a relocation of the [`Code`].
    #[default]
    Relocatable,
    /// Anywhere, as its bytes are: `.quad label` is an error.
    PositionIndependent,
    /// At this address and no other. A destination may then be an address as objdump prints it.
    At(u64),
}

/// Assembles sources: instructions, labels, data and comments.
// Not `Copy`, so that it can come to own settings such as predefined symbols.
#[derive(Clone, Debug)]
pub struct TextAssembler {
    target: Target,
    placement: Placement,
}

impl TextAssembler {
    /// An assembler that refuses what `target` lacks.
    pub const fn new(target: Target) -> Self {
        Self {
            target,
            placement: Placement::Relocatable,
        }
    }

    /// Says where the code will lie.
    #[must_use]
    pub const fn with_placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// The code for `source`, whose named labels are its symbols.
    ///
    /// The source is ASCII, but for a UTF-8 byte-order mark and the bytes of comments and strings.
    ///
    /// # Errors
    ///
    /// The first error of each statement that has one, up to [`MAX_ERRORS`](crate::MAX_ERRORS).
    /// Nothing is read after the statement that makes the code too large.
    pub fn assemble(&self, source: impl AsRef<[u8]>) -> Result<Code, Errors> {
        self.assemble_from(None, source.as_ref())
    }

    /// As [`assemble`](Self::assemble), and records each instruction's line in the file `name` as
    /// its [source position](Code::source_positions), for debuggers and the simulator.
    ///
    /// # Errors
    ///
    /// As for [`assemble`](Self::assemble).
    pub fn assemble_with_lines(
        &self,
        name: &str,
        source: impl AsRef<[u8]>,
    ) -> Result<Code, Errors> {
        self.assemble_from(Some(name), source.as_ref())
    }

    fn assemble_from(&self, name: Option<&str>, source: &[u8]) -> Result<Code, Errors> {
        let source = syntax::without_byte_order_mark(source);
        (self.run(name, source)).map_err(|errors| Errors::new(source, errors))
    }

    fn run(&self, name: Option<&str>, source: &[u8]) -> Result<Code, Vec<Diagnostic>> {
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] = source {
            let message = "the source is UTF-16 or binary: save it as UTF-8 text";
            return Err(vec![Diagnostic::new(0, message)]);
        }
        // A long line is not read, but the others are, for their own errors.
        let (mut readable, mut errors) = (Cow::Borrowed(source), Vec::new());
        for (line, diagnostic) in syntax::long_lines(source) {
            readable.to_mut()[line].fill(b' ');
            errors.push(diagnostic);
        }
        let mut layout = layout::of(&readable, self.origin());
        layout.errors.extend(errors);
        output::write(layout, self, name.map(|name| (name, source)))
    }

    fn origin(&self) -> Option<u64> {
        match self.placement {
            Placement::At(address) => Some(address),
            Placement::Relocatable | Placement::PositionIndependent => None,
        }
    }
}
