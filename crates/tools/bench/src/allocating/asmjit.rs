//! The peer asmjit, which is `peers/asmjit_compiler.cc`.

use anyhow::{Context, Result};

use super::functions::{Function, Instruction, Operation, Statement};
use crate::cpp::Library;

/// Its time for all of `functions` in nanoseconds, and the machine code of each.
pub fn compile(functions: &[Function]) -> Result<(f64, Vec<Vec<u8>>)> {
    let mut rows = Vec::new();
    for function in functions {
        rows.push([function.registers, function.result, 0, 0, 0, 0]);
        write(&function.body, &mut rows);
    }
    let numbers = rows.as_flattened().iter().map(|&number| i64::from(number));
    let input = Vec::from_iter(numbers.flat_map(i64::to_le_bytes));
    let (time, output) = Library::AsmJit.run("asmjit_compiler", "allocate", &input)?;

    let (mut machine_code, mut rest) = (Vec::new(), &output[..]);
    while let Some((size, bytes)) = rest.split_first_chunk() {
        let parts = bytes.split_at_checked(u32::from_le_bytes(*size) as usize);
        let (code, after) = parts.context("AsmJit's output is cut short")?;
        machine_code.push(code.to_vec());
        rest = after;
    }
    Ok((time, machine_code))
}

/// The same as in the C++ program.
enum Kind {
    Constant,
    Decrement,
    Add,
    Eor,
    Madd,
    Load,
    Store,
    Call,
    Loop,
    Choice,
    End,
}

/// Writes a row for each statement, followed by the lists that it holds, and then an `End`.
fn write(statements: &[Statement], rows: &mut Vec<[u32; 6]>) {
    for statement in statements {
        match statement {
            Statement::Plain(instruction) => rows.push(row(instruction)),
            Statement::Loop { counter, body } => {
                rows.push([Kind::Loop as u32, 0, *counter, 0, 0, 0]);
                write(body, rows);
            }
            Statement::Choice { tested, odd, even } => {
                rows.push([Kind::Choice as u32, 0, *tested, 0, 0, 0]);
                write(odd, rows);
                write(even, rows);
            }
        }
    }
    rows.push([Kind::End as u32, 0, 0, 0, 0, 0]);
}

fn row(instruction: &Instruction) -> [u32; 6] {
    let (kind, number) = match instruction.operation {
        Operation::Constant(number) => (Kind::Constant, number),
        Operation::Decrement => (Kind::Decrement, 0),
        Operation::Add => (Kind::Add, 0),
        Operation::Eor => (Kind::Eor, 0),
        Operation::Madd => (Kind::Madd, 0),
        Operation::Load(slot) => (Kind::Load, slot),
        Operation::Store(slot) => (Kind::Store, slot),
        Operation::Call => (Kind::Call, 0),
    };
    let [a, b, c] = instruction.inputs;
    [kind as u32, instruction.result, a, b, c, number.into()]
}
