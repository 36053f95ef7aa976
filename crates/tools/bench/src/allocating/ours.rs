//! The functions on our `FunctionBuilder`.

use std::hint::black_box;
use std::slice::Iter;

use anyhow::Result;
use arm64_regalloc::prelude::*;

use super::rows::{Kind, Row, Rows};

/// What is reused from one function to the next.
pub struct Ours {
    builder: FunctionBuilder,
    signature: Signature,
    callee: Signature,
    registers: Vec<XReg>,
    code: Code,
}

impl Ours {
    pub fn new() -> Self {
        let signature = Signature::new([CType::I64], CType::I64);
        Self {
            builder: FunctionBuilder::new(Target::linux(), &signature),
            signature,
            callee: Signature::new([CType::I64, CType::I64], CType::I64),
            registers: Vec::new(),
            code: Code::default(),
        }
    }

    /// Never inlined, so that a profiler can count it apart from the making of the input.
    #[inline(never)]
    pub fn compile_all(&mut self, functions: &[Rows]) -> Result<()> {
        for function in functions {
            black_box(self.compile(function)?);
        }
        Ok(())
    }

    pub fn machine_code(&mut self, functions: &[Rows]) -> Result<Vec<Vec<u8>>> {
        let bytes = |function| Ok(self.compile(function)?.to_vec());
        functions.iter().map(bytes).collect()
    }

    fn compile(&mut self, function: &Rows) -> Result<&[u8]> {
        let (f, x) = (&mut self.builder, &mut self.registers);
        f.reset(&self.signature);
        x.clear();
        x.push(f.argument(0));
        x.extend((1..function.registers).map(|_| f.new_x()));
        emit(f, x, &self.callee, &mut function.rows.iter());
        f.return_value(x[function.result as usize]);
        f.finish_into(&mut self.code)?;
        Ok(self.code.bytes())
    }
}

/// Emits one list of statements.
fn emit(f: &mut FunctionBuilder, x: &[XReg], callee: &Signature, rows: &mut Iter<'_, Row>) {
    while let Some(row) = rows.next() {
        let (d, input) = (x[row.result as usize], |at: usize| {
            x[row.inputs[at] as usize]
        });
        let number = i64::from(row.number);
        match row.kind {
            Kind::Constant => f.mov(d, number),
            Kind::Decrement => f.sub(d, input(0), 1),
            Kind::Add => f.add(d, input(0), input(1)),
            Kind::Eor => f.eor(d, input(0), input(1)),
            Kind::Madd => f.madd(d, input(0), input(1), input(2)),
            Kind::Load => f.ldr(d, input(0).at(8 * number)),
            Kind::Store => f.str(input(1), input(0).at(8 * number)),
            Kind::Call => f.call(input(0), callee, (input(1), input(2)), d),
            Kind::Loop => {
                let again = f.label();
                f.bind(again);
                emit(f, x, callee, rows);
                f.cbnz(input(0), again);
            }
            Kind::Choice => {
                let (even, done) = (f.label(), f.label());
                f.tbz(input(0), 0, even);
                emit(f, x, callee, rows);
                f.b(done);
                f.bind(even);
                emit(f, x, callee, rows);
                f.bind(done);
            }
            Kind::End => return,
        }
    }
}
