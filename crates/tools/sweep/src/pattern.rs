//! A set of words, given by some of their bits.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

/// The words that have `bits` under `mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub mask: u32,
    pub bits: u32,
}

impl Pattern {
    /// The words whose top `len` bits are those of `word`.
    pub fn prefix(word: u32, len: u32) -> Self {
        let mask = !(u32::MAX.checked_shr(len).unwrap_or(0));
        Self {
            mask,
            bits: word & mask,
        }
    }

    /// The words that are in both, if there are any.
    pub fn and(self, other: Self) -> Option<Self> {
        ((self.bits ^ other.bits) & self.mask & other.mask == 0).then_some(Self {
            mask: self.mask | other.mask,
            bits: self.bits | other.bits,
        })
    }

    /// The word that has the pattern's bits, and otherwise those of `free`.
    pub fn fill(self, free: u32) -> u32 {
        self.bits | free & !self.mask
    }

    /// Every word, in order.
    pub fn words(self) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.bits), move |word| {
            Some(self.fill((word | self.mask).checked_add(1)?))
        })
    }
}

/// Reads `0`, `1` and `x` from bit 31 down, or hex digits and `x` after `hex:`. What is left out at
/// the end is free.
impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (digits, width) = match text.strip_prefix("hex:") {
            Some(digits) => (digits, 4),
            None => (text, 1),
        };
        let (mut pattern, mut lsb) = (Self::prefix(0, 0), 32);
        for digit in digits.chars().filter(|digit| !" _".contains(*digit)) {
            ensure!(lsb > 0, "it has more than 32 bits");
            lsb -= width;
            match digit.to_digit(1 << width) {
                Some(value) => {
                    pattern.mask |= ((1 << width) - 1) << lsb;
                    pattern.bits |= value << lsb;
                }
                None if digit == 'x' => {}
                None => bail!("`{digit}` is neither a digit nor `x`; hex digits follow `hex:`"),
            }
        }
        Ok(pattern)
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for bit in (0..32).rev() {
            match self.mask >> bit & 1 {
                0 => f.write_str("x")?,
                _ => write!(f, "{}", self.bits >> bit & 1)?,
            }
            f.write_str(if bit % 8 == 0 && bit > 0 { "_" } else { "" })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_gives_each_of_its_words_once() {
        let pattern: Pattern = "11111111 11111111 11111111 1x10_110".parse().unwrap();
        let words: Vec<u32> = pattern.words().collect();
        assert_eq!(words, [0xffff_ffac, 0xffff_ffad, 0xffff_ffec, 0xffff_ffed]);
        assert_eq!(
            "hex:d5x".parse::<Pattern>().unwrap(),
            Pattern::prefix(0xd5 << 24, 8)
        );
        assert!("2".parse::<Pattern>().is_err());
        assert!("hex:123456789".parse::<Pattern>().is_err());
    }
}
