//! The peer asmjit, which is `peers/asmjit_compiler.cc`.

use anyhow::{Context, Result};

use super::rows::Rows;
use crate::cpp::Library;

/// Its time for all of `functions` in nanoseconds, and the machine code of each.
pub fn compile(library: Library, functions: &[Rows]) -> Result<(f64, Vec<Vec<u8>>)> {
    let mut rows = Vec::new();
    for function in functions {
        rows.push([function.registers, function.result, 0, 0, 0, 0]);
        rows.extend(function.rows.iter().map(|row| {
            let [a, b, c] = row.inputs;
            [row.kind as u32, row.result, a, b, c, row.number]
        }));
    }
    let numbers = rows.as_flattened().iter().map(|&number| i64::from(number));
    let input = Vec::from_iter(numbers.flat_map(i64::to_le_bytes));
    let (time, output) = library.run("asmjit_compiler", "allocate", &input)?;

    let (mut machine_code, mut rest) = (Vec::new(), &output[..]);
    while let Some((size, bytes)) = rest.split_first_chunk() {
        let parts = bytes.split_at_checked(u32::from_le_bytes(*size) as usize);
        let (code, after) = parts.context("AsmJit's output is cut short")?;
        machine_code.push(code.to_vec());
        rest = after;
    }
    Ok((time, machine_code))
}
