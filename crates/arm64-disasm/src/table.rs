//! The types of the generated decision trees.

use arm64_asm::internal::{Encoding, Form};

use crate::Mnemonic;
use crate::generated::PAGES;

/// The rows of all words that share their top seven bits.
pub struct Page {
    /// Nodes, with the root first. A switch is `0x8000 | width << 8 | lsb`, and then the index of a
    /// node for each value of that field. A leaf is a count, and then so many indices of rows.
    pub tree: &'static [u16],
    pub rows: &'static [Row],
}

impl Page {
    pub const EMPTY: Self = Self {
        tree: &[0],
        rows: &[],
    };
}

/// An encoding, with the bits that a word must have for it to be tried.
pub struct Row {
    mask: u32,
    bits: u32,
    pub mnemonic: Mnemonic,
    pub is_alias: bool,
    /// The length of the comma and the spaces between two operands.
    pub separator: u8,
    pub form: &'static Form,
    /// The encoding's index in the form.
    index: u16,
}

pub const fn plain(
    mask: u32,
    bits: u32,
    mnemonic: Mnemonic,
    form: &'static Form,
    index: u16,
) -> Row {
    Row {
        mask,
        bits,
        mnemonic,
        is_alias: false,
        separator: 2,
        form,
        index,
    }
}

pub const fn alias(
    mask: u32,
    bits: u32,
    mnemonic: Mnemonic,
    form: &'static Form,
    index: u16,
) -> Row {
    Row {
        is_alias: true,
        ..plain(mask, bits, mnemonic, form, index)
    }
}

impl Row {
    pub const fn spaced(self) -> Self {
        Self {
            separator: 3,
            ..self
        }
    }

    #[inline]
    pub const fn encoding(&self) -> &'static Encoding {
        &self.form.encodings[self.index as usize]
    }

    /// The mask of the bits that every word of the row has, and their values.
    pub fn pattern(&self) -> (u32, u32) {
        (self.mask, self.bits)
    }
}

/// The rows whose fixed bits `word` has, the preferred one first.
#[inline]
pub fn rows_of(word: u32) -> impl Iterator<Item = &'static Row> {
    const SWITCH: u16 = 0x8000;
    let Page { tree, rows } = PAGES[word as usize >> 25];
    let mut node = 0;
    while tree[node] >= SWITCH {
        let [lsb, width] = (tree[node] - SWITCH).to_le_bytes();
        let field = word >> lsb & ((1 << width) - 1);
        node = tree[node + 1 + field as usize].into();
    }
    let leaf = &tree[node + 1..][..tree[node].into()];
    leaf.iter()
        .map(|&index| &rows[usize::from(index)])
        .filter(move |row| word & row.mask == row.bits)
}
