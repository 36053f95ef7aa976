//! The functions on our `FunctionBuilder`.

use std::hint::black_box;

use anyhow::Result;
use arm64_regalloc::prelude::*;

use super::functions::{Function, Instruction, Operation, Statement};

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
    pub fn compile_all(&mut self, functions: &[Function]) -> Result<()> {
        for function in functions {
            black_box(self.compile(function)?);
        }
        Ok(())
    }

    pub fn machine_code(&mut self, functions: &[Function]) -> Result<Vec<Vec<u8>>> {
        let bytes = |function| Ok(self.compile(function)?.to_vec());
        functions.iter().map(bytes).collect()
    }

    fn compile(&mut self, function: &Function) -> Result<&[u8]> {
        let (f, x) = (&mut self.builder, &mut self.registers);
        f.reset(&self.signature);
        x.clear();
        x.push(f.argument(0));
        x.extend((1..function.registers).map(|_| f.new_x()));
        emit(f, x, &self.callee, &function.body);
        f.return_value(x[function.result as usize]);
        f.finish_into(&mut self.code)?;
        Ok(self.code.bytes())
    }
}

fn emit(f: &mut FunctionBuilder, x: &[XReg], callee: &Signature, statements: &[Statement]) {
    for statement in statements {
        match statement {
            &Statement::Plain(Instruction {
                operation,
                result,
                inputs,
            }) => {
                let (d, input) = (x[result as usize], |at: usize| x[inputs[at] as usize]);
                match operation {
                    Operation::Constant(number) => f.mov(d, i64::from(number)),
                    Operation::Decrement => f.sub(d, input(0), 1),
                    Operation::Add => f.add(d, input(0), input(1)),
                    Operation::Eor => f.eor(d, input(0), input(1)),
                    Operation::Madd => f.madd(d, input(0), input(1), input(2)),
                    Operation::Load(slot) => f.ldr(d, input(0).at(8 * i64::from(slot))),
                    Operation::Store(slot) => f.str(input(1), input(0).at(8 * i64::from(slot))),
                    Operation::Call => f.call(input(0), callee, (input(1), input(2)), d),
                }
            }
            Statement::Loop { counter, body } => {
                let again = f.label();
                f.bind(again);
                emit(f, x, callee, body);
                f.cbnz(x[*counter as usize], again);
            }
            Statement::Choice { tested, odd, even } => {
                let (otherwise, done) = (f.label(), f.label());
                f.tbz(x[*tested as usize], 0, otherwise);
                emit(f, x, callee, odd);
                f.b(done);
                f.bind(otherwise);
                emit(f, x, callee, even);
                f.bind(done);
            }
        }
    }
}
