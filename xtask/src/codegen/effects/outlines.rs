//! For each value of a word's top bits, the digits that `arm64-asm`'s `Outline` reads.

use anyhow::Result;

use super::words::Words;
use crate::isa::effects::{Bank, Usage};

const SHIFT: u32 = 21;
const OTHER: u8 = 9;
/// Added where a word may use the flags, or not go on to the next.
const MATTERS_TO_FLAGS: u8 = 16;

pub fn build(rows: &[Words], usages: &[Usage]) -> Result<Vec<u8>> {
    let digits = usages.iter().map(digits).collect::<Result<Vec<_>>>()?;
    let outline = |index: u32| {
        let rows = (rows.iter()).filter(|row| row.overlaps(!0 << SHIFT, index << SHIFT));
        let matters = (rows.clone()).any(|row| matters_to_flags(&usages[usize::from(row.usage)]));
        let mut each = rows.map(|row| digits[usize::from(row.usage)]);
        let widest = each.try_fold([0, 0], |[written, read], digits| {
            digits.map(|[one, other]| [written.max(one), read.max(other)])
        });
        widest.map_or(OTHER, |[written, read]| written * 3 + read)
            + MATTERS_TO_FLAGS * u8::from(matters)
    };
    Ok((0..1 << (32 - SHIFT)).map(outline).collect())
}

fn matters_to_flags(usage: &Usage) -> bool {
    usage.flow != "Next" || usage.reads.has_flags() || usage.writes.has_flags()
}

/// For the written register and the one that is read: 0 for none, 2 if it may be sp, else 1.
fn digits(usage: &Usage) -> Result<Option<[u8; 2]>> {
    let changes_unnamed = usage.writes.0[..3] != [0; 3];
    if usage.flow != "Next" || changes_unnamed {
        return Ok(None);
    }
    let [mut written, mut read] = [0, 0];
    for (field, access) in &usage.fields {
        let digit = match field.bank {
            Bank::X => 1,
            Bank::XOrSp => 2,
            _ => continue,
        };
        let number = field.number.as_register()?;
        let is_at = |lsb| field.members == 1 && number == ([(lsb, 31), (0, 0)], 0);
        if is_at(5) && access.reads() {
            read = digit;
        } else if is_at(0) && access.writes() {
            written = digit;
        } else if access.writes() || (digit == 2 && usage.memory.is_none()) {
            return Ok(None);
        }
    }
    Ok(Some([written, read]))
}
