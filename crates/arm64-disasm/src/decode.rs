//! From a word to an instruction.

use arm64_asm::internal::codec::Codec;
use arm64_asm::internal::{Rule, Size, Slot};
use arm64_asm::operand::{Cond, Operand};

use crate::Instruction;
use crate::generated::direct::DECODERS;
use crate::operands::{MAX_OPERANDS, Operands};
use crate::table::{Row, rows_of};

/// A word that is no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{word:#010x} is not an A64 instruction")]
pub struct Undefined {
    word: u32,
}

impl Undefined {
    /// The word.
    pub const fn word(self) -> u32 {
        self.word
    }
}

/// The instruction in `word`, under the alias that disassemblers prefer: `cmp x0, #1`.
///
/// Instructions are little-endian in memory, so read `word` with [`u32::from_le_bytes`].
/// [`scan`](crate::scan) is a little faster for many words in a row.
#[inline]
pub fn decode(word: u32) -> Result<Instruction, Undefined> {
    decoder_of(word)(word, Spelling::Preferred)
}

/// As [`decode`], but never under an alias: `subs xzr, x0, #1`.
///
/// This leaves fewer cases to a program that executes or analyses code. System operations such as
/// `dc` are aliases of `sys`.
#[inline]
pub fn decode_without_aliases(word: u32) -> Result<Instruction, Undefined> {
    decoder_of(word)(word, Spelling::Plain)
}

pub type Decoded = Result<Instruction, Undefined>;

/// Whether aliases are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Preferred,
    Plain,
}

/// A decoder for the words with some values in their top 11 bits.
pub type Decoder = fn(u32, Spelling) -> Decoded;

#[inline]
pub fn decoder_of(word: u32) -> Decoder {
    DECODERS[word as usize >> 21]
}

/// Decodes any word through the decision trees. The specialised `DECODERS` are faster for common
/// instructions, and call this for the rest.
#[inline(never)]
pub fn search(word: u32, spelling: Spelling) -> Decoded {
    let is_wanted = |row: &&Row| spelling == Spelling::Preferred || !row.is_alias;
    first_of(rows_of(word).filter(is_wanted), word)
}

/// The instruction of the first row whose rules and codecs take the word.
#[inline(always)]
fn first_of(rows: impl Iterator<Item = &'static Row>, word: u32) -> Decoded {
    let rules_out =
        |rule: &Rule| matches!(rule, Rule::Copy(..) | Rule::Apart(..)) && !rule.holds(word);
    let mut operands = [Operand::Cond(Cond::Al); MAX_OPERANDS];
    'rows: for row in rows {
        let encoding = row.encoding();
        if encoding.rules.iter().any(rules_out) {
            continue;
        }
        for (Slot(size, codec), decoded) in encoding.slots.iter().zip(&mut operands) {
            match codec.decode_any(word, *size) {
                Some(operand) => *decoded = operand,
                None => continue 'rows,
            }
        }
        let operands = Operands::first(encoding.slots.len(), &operands);
        return Ok(Instruction::new(row, word, operands));
    }
    Err(Undefined { word })
}

/// A debug build compiles this once for each type of codec, rather than for each row.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn operand(codec: &impl Codec, word: u32, size: Size) -> Option<Operand> {
    Some(codec.decode(word, size)?.into())
}

/// Returns the row's instruction from the calling function, if every codec takes the word.
macro_rules! try_row {
    ($row:ident, $word:ident) => {
        return Ok(crate::Instruction::new(&$row, $word, []))
    };
    ($row:ident, $word:ident $(, $operand:ident = $codec:ident $size:ident)+) => {
        if let ($(Some($operand),)+) = ($(crate::decode::operand(&$codec, $word, $size),)+) {
            return Ok(crate::Instruction::new(&$row, $word, [$($operand),+]));
        }
    };
}

pub(crate) use try_row;
