//! The assembler that emits one word a call.

use crate::buffer::Buffer;
use crate::emit::sink::Sink;
use crate::{Code, Emitter, Error, Target};

/// Emits exactly one word for each instruction: the one that LLVM's assembler would.
///
/// Its methods come from [`Emitter`] and the traits in [`instructions`](crate::instructions);
/// the [`prelude`](crate::prelude) has them all. None of them fails or panics. The first error is
/// kept, and [`finish`](Self::finish) returns it.
///
/// ```
/// use arm64_asm::prelude::*;
///
/// let mut asm = Assembler::new(Target::linux());
/// asm.add(X0, X0, 4097);
/// let error = asm.finish().unwrap_err();
/// assert!(error.message().starts_with("`add x0, x0, #4097`: operand 3, #4097, must be 0 to 4095"));
/// ```
#[derive(Debug)]
pub struct Assembler {
    buffer: Buffer,
}

static_assertions::assert_impl_all!(Assembler: Send, Sync);

impl Assembler {
    /// An assembler with no code yet.
    #[inline]
    pub fn new(target: Target) -> Self {
        Self {
            buffer: Buffer::new(target),
        }
    }

    /// Takes the code out, and leaves the assembler ready for more.
    ///
    /// # Errors
    ///
    /// The first error. It stays, and is returned again, until [`reset`](Self::reset).
    #[inline]
    pub fn finish(&mut self) -> Result<Code, Error> {
        self.buffer.finish()
    }

    /// As [`finish`](Self::finish), but replaces `code` and goes on with its memory. A compiler
    /// that reuses one assembler and one `Code` soon allocates nothing.
    ///
    /// # Errors
    ///
    /// As for `finish`; `code` is then unchanged.
    #[inline]
    pub fn finish_into(&mut self, code: &mut Code) -> Result<(), Error> {
        self.buffer.finish_into(code)
    }

    /// Forgets the code, its labels and any error, and keeps the memory.
    #[inline]
    pub fn reset(&mut self) {
        self.buffer.reset();
    }
}

impl Sink for Assembler {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    #[inline(always)]
    fn buffer_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }
}

impl Emitter for Assembler {}
