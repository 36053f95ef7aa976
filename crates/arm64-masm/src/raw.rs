//! The layer under the macro assembler, which places islands but expands nothing.

use alloc::boxed::Box;

use arm64_asm::internal::{Buffer, Room, Sink};
use arm64_asm::operand::Label;
use arm64_asm::{Emitter, Target};

use crate::frame::flow::Flow;
use crate::islands::{Islands, Next};
use crate::watch::{Increments, Watch};

/// A [`MacroAssembler`](crate::MacroAssembler) without its macros; see
/// [`raw`](crate::MacroAssembler::raw).
///
/// Each instruction is one word, or an error, as with [`Assembler`](arm64_asm::Assembler).
/// Outside a block, islands may still come between them.
#[derive(Debug)]
pub struct RawAssembler {
    pub(crate) buffer: Buffer,
    pub(crate) islands: Islands,
    pub(crate) watch: Option<Box<Watch>>,
    pub(crate) increments: Increments,
    pub(crate) flow: Option<Box<Flow>>,
    /// Counts the calls of `mark`, so that a macro can tell new marks from copies of its caller's.
    pub(crate) marks_made: u32,
}

impl RawAssembler {
    #[inline]
    pub(crate) fn new(target: Target) -> Self {
        Self {
            buffer: Buffer::new(target),
            islands: Islands::new(),
            watch: None,
            increments: Increments::default(),
            flow: None,
            marks_made: 0,
        }
    }
}

#[doc(hidden)]
impl Sink for RawAssembler {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    #[inline(always)]
    fn buffer_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }

    #[inline(always)]
    fn has_deadlines(&self) -> bool {
        true
    }

    fn make_room(&mut self, room: Room) {
        if self.watch.is_some() {
            self.watch_emission(room);
        }
        self.checkpoint(match room {
            Room::Instruction(_) => Next::Code(4),
            Room::Alignment(alignment) => Next::Code(alignment),
            Room::Data(0) => return,
            Room::Data(_) => Next::Data,
        });
    }

    #[inline(always)]
    fn keep_together(&mut self, mut bytes: u32) {
        if !self.buffer.extend_window(bytes) {
            bytes = self.watch_sequence(bytes);
            self.checkpoint(Next::Code(bytes));
        }
        self.islands.keep_until(self.buffer.cursor() + bytes);
    }

    #[inline(always)]
    fn after_jump(&mut self) {
        if self.islands.note_jump(self.buffer.cursor()) {
            self.offer_island();
        }
    }

    fn keeps_distances(&self) -> bool {
        self.islands.open_blocks > 0
    }
}

impl Emitter for RawAssembler {
    #[inline(always)]
    #[track_caller]
    fn bind(&mut self, label: Label) {
        self.bind_following(label);
    }

    #[inline]
    fn mark(&mut self, tag: u64) {
        self.marks_made = self.marks_made.wrapping_add(1);
        self.buffer.mark(tag);
    }

    #[track_caller]
    fn trap_site(&mut self, resume: Label) {
        self.follow_trap_site(resume);
    }
}
