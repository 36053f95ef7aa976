//! The functions as flat rows, which is how both AsmJit's driver and ours read them.

use super::functions::{Function, Instruction, Operation, Register, Statement};

/// The same as in the C++ program.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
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

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub kind: Kind,
    pub result: Register,
    pub inputs: [Register; 3],
    pub number: u32,
}

/// A [`Function`] with a row for each statement, followed by the lists that it holds. Each list ends
/// with an `End`.
#[derive(Debug)]
pub struct Rows {
    pub registers: u32,
    pub result: Register,
    pub rows: Vec<Row>,
}

impl Rows {
    pub fn of(function: &Function) -> Self {
        let mut rows = Vec::new();
        write(&function.body, &mut rows);
        Self {
            registers: function.registers,
            result: function.result,
            rows,
        }
    }
}

fn write(statements: &[Statement], rows: &mut Vec<Row>) {
    let control = |kind, tested| Row {
        kind,
        result: 0,
        inputs: [tested, 0, 0],
        number: 0,
    };
    for statement in statements {
        match statement {
            Statement::Plain(instruction) => rows.push(row(instruction)),
            Statement::Loop { counter, body } => {
                rows.push(control(Kind::Loop, *counter));
                write(body, rows);
            }
            Statement::Choice { tested, odd, even } => {
                rows.push(control(Kind::Choice, *tested));
                write(odd, rows);
                write(even, rows);
            }
        }
    }
    rows.push(control(Kind::End, 0));
}

fn row(instruction: &Instruction) -> Row {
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
    Row {
        kind,
        result: instruction.result,
        inputs: instruction.inputs,
        number: number.into(),
    }
}
