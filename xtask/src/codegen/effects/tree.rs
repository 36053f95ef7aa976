//! The decision tree from a word to its usage, in the format that `arm64-asm`'s `usage_of` reads.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::words::Words;
use crate::codegen::switch::best_field;

const SWITCH: u16 = 0x8000;

/// The root switches on so many of the highest bits.
const ROOT_WIDTH: u32 = 8;

pub fn build(rows: &[Words]) -> Result<Vec<u16>> {
    let mut builder = Builder::default();
    builder.switch(rows, 32 - ROOT_WIDTH, ROOT_WIDTH)?;
    Ok(builder.nodes)
}

#[derive(Default)]
struct Builder {
    nodes: Vec<u16>,
    finished: HashMap<Vec<Words>, u16>,
}

impl Builder {
    /// `rows` have only the bits that no switch above has looked at.
    fn child(&mut self, mut rows: Vec<Words>) -> Result<u16> {
        if let Some(certain) = rows.iter().position(|words| words.mask == 0) {
            rows.truncate(certain + 1);
        }
        // A word that is no instruction may have any usage.
        let Some(&first) = rows.first() else {
            return Ok(0);
        };
        if rows.iter().all(|words| words.usage == first.usage) {
            return Ok(first.usage);
        }
        if let Some(&node) = self.finished.get(&rows) {
            return Ok(node);
        }
        let patterns = Vec::from_iter(rows.iter().map(|words| (words.mask, words.bits)));
        // Where no bit is 0 in one row and 1 in another, the first row is a special case.
        let (lsb, width) = best_field(&patterns).unwrap_or_else(|| {
            let lsb = first.mask.trailing_zeros();
            (lsb, (first.mask >> lsb).trailing_ones().min(2))
        });
        let node = self.switch(&rows, lsb, width)?;
        self.finished.insert(rows, node);
        Ok(node)
    }

    fn switch(&mut self, rows: &[Words], lsb: u32, width: u32) -> Result<u16> {
        let start = self.nodes.len();
        ensure!(start < SWITCH.into(), "the tree of effects is too large");
        let mask = ((1 << width) - 1) << lsb;
        self.nodes.push((width << 8 | lsb) as u16);
        self.nodes.resize(start + 1 + (1 << width), 0);
        for value in 0..1 << width {
            let staying = rows.iter().filter(|row| row.overlaps(mask, value << lsb));
            let rest = staying.map(|row| Words {
                mask: row.mask & !mask,
                bits: row.bits & !mask,
                ..*row
            });
            self.nodes[start + 1 + value as usize] = self.child(rest.collect())?;
        }
        Ok(SWITCH | start as u16)
    }
}
