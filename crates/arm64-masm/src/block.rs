//! Code that must stay in one piece.

use arm64_asm::ErrorKind;
use arm64_asm::internal::Token;

use crate::MacroAssembler;
use crate::islands::Next;

/// An open block; see [`MacroAssembler::begin_block`].
#[derive(Debug)]
#[must_use = "give it to `end_block`, or `finish` fails"]
pub struct Block {
    token: Token,
    start: u32,
    bytes: usize,
    is_exact: bool,
}

impl MacroAssembler {
    /// Begins a block of at most `bytes` bytes, inside which no island is placed.
    ///
    /// An island that would fall due inside it goes before it. Blocks may nest. Only in a block
    /// may a destination be [`Relative`](arm64_asm::operand::Relative). It is an error if an island
    /// falls between the block and such a destination outside it, or data that continues its own.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let block = masm.begin_block(20);
    /// masm.mov(X0, 0x1_2345_6789);
    /// masm.blr(X0);
    /// masm.end_block(block);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "BlockPoolsScope")]
    #[track_caller]
    pub fn begin_block(&mut self, bytes: usize) -> Block {
        self.open_block(bytes, false)
    }

    /// As [`begin_block`](Self::begin_block), for a block of exactly `bytes` bytes. A label that is
    /// bound right before it stays at its start, also with [coverage](Self::set_coverage).
    #[doc(alias = "InstructionAccurateScope", alias = "ExactAssemblyScope")]
    #[track_caller]
    pub fn begin_exact_block(&mut self, bytes: usize) -> Block {
        self.open_block(bytes, true)
    }

    #[track_caller]
    fn open_block(&mut self, bytes: usize, is_exact: bool) -> Block {
        let raw = &mut self.raw;
        if raw.buffer.admit_size(bytes) && !raw.buffer.extend_window(bytes as u32) {
            let data = raw.buffer.open_data();
            raw.watch_block(bytes as u32, is_exact);
            raw.checkpoint(Next::Block(bytes as u32));
            raw.buffer.resume_data(data);
        }
        if raw.islands.open_blocks == 0 {
            raw.pin_labels();
        }
        raw.islands.open_blocks += 1;
        Block {
            token: raw.buffer.open_scope("a block"),
            start: raw.bytes_emitted(),
            bytes,
            is_exact,
        }
    }

    /// Ends a block. It is an error if its size is not as declared.
    #[track_caller]
    pub fn end_block(&mut self, block: Block) {
        let Block {
            token,
            start,
            bytes,
            is_exact,
        } = block;
        let raw = &mut self.raw;
        if !raw.buffer.close_scope(token) {
            return;
        }
        raw.islands.open_blocks -= 1;
        let size = raw.bytes_emitted().wrapping_sub(start) as usize;
        if size > bytes || (is_exact && size != bytes) {
            let declared = if is_exact { "exactly" } else { "at most" };
            raw.buffer.fail(
                ErrorKind::BlockSize,
                format_args!(
                    "the block has {size} bytes, but was declared with {declared} {bytes}"
                ),
            );
        }
        // The block's branches and labels may lead to its end. Its windows ignored the islands'
        // deadline, so the next instruction must take the slow path.
        if raw.islands.open_blocks == 0 {
            raw.pin_labels();
            raw.buffer.end_counting();
        }
        raw.islands.note_entry();
        raw.buffer.close_window();
    }

    /// Runs `emit` in a [block](Self::begin_block) of at most `bytes` bytes.
    #[track_caller]
    pub fn with_block<T>(&mut self, bytes: usize, emit: impl FnOnce(&mut Self) -> T) -> T {
        let block = self.begin_block(bytes);
        let result = emit(self);
        self.end_block(block);
        result
    }

    /// Runs `emit` in a [block](Self::begin_block) of exactly `bytes` bytes.
    #[track_caller]
    pub fn with_exact_block<T>(&mut self, bytes: usize, emit: impl FnOnce(&mut Self) -> T) -> T {
        let block = self.begin_exact_block(bytes);
        let result = emit(self);
        self.end_block(block);
        result
    }
}
