//! Unwind steps as Windows's `.pdata` and `.xdata`; see Microsoft's "ARM64 exception handling".
//!
//! Windows's codes for a prologue or an epilogue must match its instructions one for one, which
//! steps do not. So each stretch of code with one state of the frame becomes a *fragment* with
//! neither, whose codes undo that state. That is right at every instruction.

mod state;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use arm64_asm::Code;
use arm64_object::code::frames;

use crate::Error;
use crate::layout::trailer_start;
use state::States;

/// A record counts its fragment's instructions in 18 bits.
const LONGEST_FRAGMENT: usize = ((1 << 18) - 1) * 4;
/// With this bit, the header itself says where among the codes the one epilogue starts. That is 0,
/// at their `end_c`, which is how a fragment says that it has none.
const PACKED_EPILOGUE: u32 = 1 << 21;

/// A `RUNTIME_FUNCTION`. Both fields are offsets from the start of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Entry {
    start: u32,
    record: u32,
}

#[derive(Debug, Default)]
pub(super) struct FunctionTable {
    /// In order. Code without an entry is taken for a leaf, as a function is on entry.
    pub entries: Vec<Entry>,
    /// To be installed at [`trailer_start`].
    pub records: Vec<u8>,
}

pub(super) fn function_table(code: &Code) -> Result<FunctionTable, Error> {
    let first_record = trailer_start(code);
    let (mut table, mut known) = (FunctionTable::default(), HashMap::new());
    for frame in frames(code) {
        let mut states = States::default();
        let ends = frame.steps.iter().skip(1).map(|&(offset, _)| offset);
        for (&(offset, step), end) in frame.steps.iter().zip(ends.chain([frame.range.end])) {
            states.apply(step);
            for start in (offset..end).step_by(LONGEST_FRAGMENT) {
                let codes = (states.codes()).map_err(|reason| Error::Unwind { offset, reason })?;
                let Some(codes) = codes else { break };
                let record = record(LONGEST_FRAGMENT.min(end - start), &codes);
                let record = *known.entry(record).or_insert_with_key(|record| {
                    table.records.extend(record);
                    first_record + table.records.len() - record.len()
                });
                table.entries.push(Entry {
                    start: start as u32,
                    record: record as u32,
                });
            }
        }
    }
    Ok(table)
}

fn record(len: usize, codes: &[u8]) -> Vec<u8> {
    let words = codes.len().div_ceil(4);
    let header = len.div_ceil(4) as u32 | PACKED_EPILOGUE | (words as u32) << 27;
    let mut record = [&header.to_le_bytes(), codes].concat();
    record.resize(4 + 4 * words, state::NOP);
    record
}
