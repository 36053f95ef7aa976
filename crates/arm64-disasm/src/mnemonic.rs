//! The macro that declares `Mnemonic`, which generated code calls with the list of names.

macro_rules! mnemonics {
    ($($variant:ident $text:literal)*) => {
        /// The name of an instruction.
        ///
        /// A condition is an operand, so `b.eq` is [`BCond`](Self::BCond). The values' numbers may
        /// change with any release.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// Packs `name`, cut off after any dot, into an integer that has the length in its highest byte.
pub const fn padded_stem(name: &str) -> u128 {
    assert!(name.len() < 16);
    let (mut stem, mut len) = ([0; 16], 0);
    while len < name.len() && (len == 0 || stem[len - 1] != b'.') {
        stem[len] = name.as_bytes()[len];
        len += 1;
    }
    stem[15] = len as u8;
    u128::from_le_bytes(stem)
}
