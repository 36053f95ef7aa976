//! The instruction table as data: for errors, the text assembler and the disassembler.

mod choice;
mod diagnosis;
pub(crate) mod packed;
mod requirement;

use core::fmt;

pub use diagnosis::Text;
pub use requirement::Requirement;

use crate::Reference;
use crate::codec::{AnyCodec, Miss, no_fit};
use crate::operand::parts::Size;
use crate::operand::{Cond, Operand};

/// The encodings of one mnemonic for one list of operand types.
#[derive(Debug)]
pub struct Form {
    /// As in assembly text. A suffix `.cond` stands for the first operand.
    pub mnemonic: &'static str,
    /// What may follow the instruction.
    pub sequel: Sequel,
    /// The field that holds the last operand, if that is a destination.
    pub reference: Option<Reference>,
    /// The first that fits is used.
    pub encodings: &'static [Encoding],
}

/// What an instruction asks of the code that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// Nothing.
    Any,
    /// Nothing, and execution never goes on to it.
    Unreached,
    /// So many bytes from the instruction on must stay together.
    Keep(u32),
    /// It must be an instruction that takes this one as its prefix.
    Prefixed,
}

/// One row of the table at one size.
#[derive(Debug)]
pub struct Encoding {
    /// The word with every operand's field zero.
    pub bits: u32,
    /// The bits that belong to no operand.
    pub mask: u32,
    /// The operands, in order.
    pub slots: &'static [Slot],
    /// What holds between the fields.
    pub rules: &'static [Rule],
    /// The features that it needs.
    pub needs: Requirement,
    /// The indices of its effects in the generated tables. If its words do not all have the same
    /// usage, as with `msr`, that index is out of range.
    pub(crate) usage: u16,
    pub(crate) roles: u16,
}

/// One operand of an encoding: its size, and how it is held.
pub struct Slot(pub Size, pub &'static dyn AnyCodec);

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slot({self})")
    }
}

/// A relation between two register fields, each given by its lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `Copy(to, from, count)`: `count` bits repeat those of another field.
    Copy(u8, u8, u8),
    /// The registers must differ, or the instruction is unpredictable.
    Distinct(u8, u8),
    /// As `Distinct`, but the second is a base, whose 31 is sp and so never the first.
    DistinctFromBase(u8, u8),
    /// The registers must differ, or the word is no instruction.
    Apart(u8, u8),
}

impl Rule {
    /// Completes a word that has all its operands, or refuses it.
    #[inline(always)]
    pub const fn apply(self, word: u32) -> Option<u32> {
        match self {
            Self::Copy(to, from, count) => Some(word | (word >> from & ((1 << count) - 1)) << to),
            _ if self.holds(word) => Some(word),
            _ => no_fit(),
        }
    }

    /// Whether a complete word keeps the rule.
    #[inline(always)]
    pub const fn holds(self, word: u32) -> bool {
        match self {
            Self::Copy(to, from, count) => (word >> to ^ word >> from) & ((1 << count) - 1) == 0,
            Self::Distinct(a, b) | Self::Apart(a, b) => (word >> a ^ word >> b) & 31 != 0,
            // Not by a call of this function, which could then fail to be inlined.
            Self::DistinctFromBase(a, base) => {
                (word >> a ^ word >> base) & 31 != 0 || word >> base & 31 == 31
            }
        }
    }
}

/// How far an encoding got with some operands. Later variants and operands are nearer misses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    Count,
    Operand(usize, Miss),
    Rule(usize),
}

impl Encoding {
    /// The word for `operands`, whatever the target's features.
    pub fn encode(&self, operands: &[Operand]) -> Option<u32> {
        self.attempt(operands).ok()
    }

    fn attempt(&self, operands: &[Operand]) -> Result<u32, Refusal> {
        if operands.len() != self.slots.len() {
            return Err(Refusal::Count);
        }
        let mut word = self.bits;
        for (place, (Slot(size, codec), &operand)) in self.slots.iter().zip(operands).enumerate() {
            word = codec
                .encode_any(operand, *size, word)
                .map_err(|miss| Refusal::Operand(place, miss))?;
        }
        for (place, rule) in self.rules.iter().enumerate() {
            word = rule.apply(word).ok_or(Refusal::Rule(place))?;
        }
        Ok(word)
    }
}

impl Form {
    /// Whether `word` has the fixed bits of one of the encodings.
    #[inline]
    pub fn has(&self, word: u32) -> bool {
        (self.encodings.iter()).any(|encoding| word & encoding.mask == encoding.bits)
    }

    /// The operands of `word`, if it is of this form and has so many.
    #[inline]
    pub fn decode<const N: usize>(&self, word: u32) -> Option<[Operand; N]> {
        let mut matching = (self.encodings.iter()).filter(|one| word & one.mask == one.bits);
        matching.find_map(|encoding| {
            let slots: &[Slot; N] = encoding.slots.try_into().ok()?;
            let mut operands = [Operand::Cond(Cond::Al); N];
            for (Slot(size, codec), operand) in slots.iter().zip(&mut operands) {
                *operand = codec.decode_any(word, *size)?;
            }
            Some(operands)
        })
    }

    /// The first encoding that takes `operands`, and the word.
    pub fn encode(&self, operands: &[Operand]) -> Option<(&'static Encoding, u32)> {
        self.encodings
            .iter()
            .find_map(|encoding| Some((encoding, encoding.encode(operands)?)))
    }
}
