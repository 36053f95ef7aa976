//! Decoding a run of words.

use core::fmt::{self, Debug};
use core::iter;

use crate::decode::{Decoder, Spelling, decoder_of};
use crate::{Instruction, Undefined};

/// Goes through a run of words, to decode them faster than a loop over [`decode`](crate::decode).
///
/// It reads one word ahead. The call of each word's decoder is often mispredicted, and the
/// processor recovers sooner if the decoder's address has been loaded already.
///
/// ```
/// let mut calls = Vec::new();
/// for (index, word) in arm64_disasm::scan([0xd503_201f, 0xffff_ffff, 0x9400_0010]).enumerate() {
///     if let Ok(instruction) = &word.decode() {
///         calls.extend(instruction.branch_target(0x1000 + 4 * index as u64));
///     }
/// }
/// assert_eq!(calls, [0x1048]);
/// ```
#[inline]
pub fn scan(words: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Word> {
    let mut words = words.into_iter().map(|bits| Word {
        bits,
        decoder: decoder_of(bits),
    });
    let mut ahead = words.next();
    iter::from_fn(move || {
        let word = ahead?;
        ahead = words.next();
        Some(word)
    })
}

/// A word from [`scan`], ready to be decoded.
// An iterator of instructions would copy each out of its `Option`, which doubles the time.
#[derive(Clone, Copy)]
pub struct Word {
    bits: u32,
    decoder: Decoder,
}

impl Word {
    /// The word itself.
    #[inline]
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// What [`decode`](crate::decode) gives for it.
    #[inline]
    pub fn decode(self) -> Result<Instruction, Undefined> {
        (self.decoder)(self.bits, Spelling::Preferred)
    }
}

impl Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Word({:#010x})", self.bits)
    }
}
