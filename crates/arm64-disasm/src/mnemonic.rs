//! The macro that declares `Mnemonic`, which generated code calls with the list of names.

use core::fmt::{self, Write};

use crate::Mnemonic;

macro_rules! mnemonics {
    ($($variant:ident $text:literal)*) => {
        /// The name of an instruction.
        ///
        /// A condition is an operand, so `b.eq` is [`BCond`](Self::BCond). The values' numbers may
        /// change with any release.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Mnemonic {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl Mnemonic {
            /// The name in lower case, such as `add` or `b.cond`.
            #[inline]
            pub fn as_str(self) -> &'static str {
                static NAMES: &[&str] = &[$($text),*];
                NAMES[self as usize]
            }

            /// The name without the `cond` of `b.cond`, padded to 16 bytes, and its length.
            #[inline(always)]
            pub(crate) fn padded_stem(self) -> ([u8; 16], usize) {
                static STEMS: &[u128] = &[$(crate::mnemonic::padded_stem($text)),*];
                let stem = STEMS[self as usize];
                (stem.to_le_bytes(), (stem >> 120) as usize)
            }
        }

        impl core::fmt::Display for Mnemonic {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

pub(crate) use mnemonics;

// As `derive` would, whose `match` on every variant is slow to compile.
impl fmt::Debug for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = '.';
        for letter in self.as_str().chars() {
            match (previous, letter) {
                (_, '.') => {}
                ('.', _) => f.write_char(letter.to_ascii_uppercase())?,
                _ => f.write_char(letter)?,
            }
            previous = letter;
        }
        Ok(())
    }
}

/// Packs `name`, cut off after any dot, into an integer that has the length in its highest byte.
pub const fn padded_stem(name: &str) -> u128 {
    // The compiler runs this for every mnemonic, and a call in the loop would be most of its time.
    let (mut stem, mut len, mut rest) = ([0; 16], 0, name.as_bytes());
    while let [letter, after @ ..] = rest {
        stem[len] = *letter;
        len += 1;
        rest = if *letter == b'.' { &[] } else { after };
    }
    assert!(len < 16);
    stem[15] = len as u8;
    u128::from_le_bytes(stem)
}
