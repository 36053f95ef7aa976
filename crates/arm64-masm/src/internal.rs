//! What arm64-regalloc needs of this crate's insides, so that its methods take the same operands.
//! Any release may change it, so that crate pins its dependency to an exact version.

use arm64_asm::Emitter;
use arm64_asm::operand::Label;

use crate::MacroAssembler;
pub use crate::frame::flow::steady::{begin_body, bind_in_body};
pub use crate::instructions::overloads::Operands;
pub use crate::moves::parts_of_move;

/// Where the stack pointer is from x29, if that is known.
pub fn stack_depth(masm: &mut MacroAssembler) -> Option<i64> {
    masm.frame_state().stack.depth()
}

/// Says, before any code, about how many instructions there will be.
pub fn expect_words(masm: &mut MacroAssembler, words: usize) {
    masm.raw.buffer.expect_words(words);
}

/// A number that each `call_c` changes.
pub fn c_calls(masm: &MacroAssembler) -> u32 {
    masm.c_calls
}

/// Says that a call has lost the flags, so that it is an error to read them before setting them.
#[inline]
#[track_caller]
pub fn note_flags_lost(masm: &mut MacroAssembler) {
    masm.raw.note_flags_lost();
}

/// Appends instructions that go on to the next, need no feature, and leave sp, x29 and the frame's
/// own slots as they are. So the frame state need not read them back.
///
/// `sites` has the index of each load or store that is a trap site, in order, and its label. No path
/// may lead on from that.
#[inline]
#[track_caller]
pub fn put_plain_words(
    masm: &mut MacroAssembler,
    words: &[u32],
    sites: impl Iterator<Item = (usize, Label)>,
) {
    if !masm.raw.is_following() && masm.raw.buffer.extend_window(4 * words.len() as u32) {
        let buffer = &mut masm.raw.buffer;
        for (index, resume) in sites {
            buffer.add_known_trap_site(buffer.cursor() + 4 * index as u32, resume);
        }
        buffer.put_what_fits(words);
        return;
    }
    let mut done = 0;
    for (index, resume) in sites {
        put_followed_words(masm, &words[done..index]);
        masm.trap_site(resume);
        done = index;
    }
    put_followed_words(masm, &words[done..]);
}

#[inline(never)]
#[track_caller]
fn put_followed_words(masm: &mut MacroAssembler, mut words: &[u32]) {
    masm.raw.catch_up();
    loop {
        words = masm.raw.buffer.put_what_fits(words);
        masm.raw.skip_to_cursor();
        let Some((&word, rest)) = words.split_first() else {
            return;
        };
        // This opens the next window, and may place an island, which must be followed.
        masm.inst(word);
        masm.raw.catch_up();
        words = rest;
    }
}

/// For each operation on a register and a source, the one word that does it, if there is one.
pub mod operations {
    pub use crate::instructions::binary::operation::*;
}

/// For each widened method, the type that stands for it in [`Operands`].
pub mod mnemonics {
    pub use crate::instructions::binary::products::*;
    pub use crate::instructions::binary::ranges::*;
    pub use crate::instructions::binary::shifts::*;
    pub use crate::instructions::binary::*;
    pub use crate::instructions::constant::*;
    pub use crate::instructions::float::*;
    pub use crate::instructions::transfer::*;
}
