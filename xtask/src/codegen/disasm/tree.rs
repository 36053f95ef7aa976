//! The decision tree of one page, in the format that `arm64-disasm`'s `Page` describes.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::Candidate;
use crate::codegen::switch::best_field;

/// So many rows are quicker to compare than to tell apart by another switch.
const LEAF_ROWS: usize = 2;
const SWITCH: u16 = 0x8000;

/// The tree for `rows`, of which the bits in `known` have been looked at.
pub fn build(rows: &[Candidate<'_>], known: u32) -> Result<Vec<u16>> {
    let mut builder = Builder {
        rows,
        nodes: Vec::new(),
        by_rows: HashMap::new(),
    };
    builder.node((0..u16::try_from(rows.len())?).collect(), known)?;
    Ok(builder.nodes)
}

struct Builder<'a> {
    rows: &'a [Candidate<'a>],
    nodes: Vec<u16>,
    /// The finished node that tells each set of rows apart.
    by_rows: HashMap<Vec<u16>, u16>,
}

impl Builder<'_> {
    fn node(&mut self, rows: Vec<u16>, known: u32) -> Result<u16> {
        if let Some(&node) = self.by_rows.get(&rows) {
            return Ok(node);
        }
        let start = self.nodes.len();
        if let Some((lsb, width)) = self.best_field(&rows, known) {
            let mask = ((1 << width) - 1) << lsb;
            self.nodes.push(SWITCH | (width << 8 | lsb) as u16);
            self.nodes.resize(start + 1 + (1 << width), 0);
            for value in 0..1 << width {
                let stays = |&row: &u16| self.rows[usize::from(row)].overlaps(mask, value << lsb);
                let child =
                    self.node(rows.iter().copied().filter(stays).collect(), known | mask)?;
                self.nodes[start + 1 + value as usize] = child;
            }
        } else {
            self.nodes.push(rows.len() as u16);
            self.nodes.extend(&rows);
        }
        let node = u16::try_from(start).context("the page's tree is too large")?;
        self.by_rows.insert(rows, node);
        Ok(node)
    }

    fn best_field(&self, rows: &[u16], known: u32) -> Option<(u32, u32)> {
        if rows.len() <= LEAF_ROWS {
            return None;
        }
        let rows = rows.iter().map(|&row| &self.rows[usize::from(row)]);
        best_field(&Vec::from_iter(
            rows.map(|row| (row.mask & !known, row.bits)),
        ))
    }
}
