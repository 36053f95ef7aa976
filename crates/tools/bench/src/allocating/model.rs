//! What a function should do, and the check that its machine code does it.

use anyhow::{Context, Result, ensure};
use arm64_masm::prelude::*;
use arm64_sim::{Protection, Simulator};

use super::functions::{Function, Operation, SLOTS, Statement};

/// The slots, and the callee's address.
pub type Memory = [u64; SLOTS as usize + 1];

/// The memory at a function's start. Only machine code needs the address of the callee.
pub fn first_memory(callee: u64) -> Memory {
    let mut memory = [callee; SLOTS as usize + 1];
    for (slot, number) in memory
        .iter_mut()
        .zip(seeded::values(2, 0..u64::MAX))
        .take(SLOTS.into())
    {
        *slot = number;
    }
    memory
}

fn callee(a: u64, b: u64) -> u64 {
    a.rotate_left(7).wrapping_sub(b)
}

/// The result of one instruction.
pub fn execute(operation: Operation, [a, b, c]: [u64; 3], memory: &mut Memory) -> u64 {
    match operation {
        Operation::Constant(number) => number.into(),
        Operation::Decrement => a.wrapping_sub(1),
        Operation::Add => a.wrapping_add(b),
        Operation::Eor => a ^ b,
        Operation::Madd => a.wrapping_mul(b).wrapping_add(c),
        Operation::Load(slot) => memory[usize::from(slot)],
        Operation::Store(slot) => {
            memory[usize::from(slot)] = b;
            b
        }
        Operation::Call => callee(b, c),
    }
}

/// One call of a function, with a register for each virtual one.
pub struct Model {
    registers: Vec<u64>,
    memory: Memory,
    result: u64,
    /// The input instructions that it executes.
    pub executed: u64,
}

impl Model {
    pub fn of(function: &Function) -> Self {
        let mut model = Self {
            registers: vec![0; function.registers as usize],
            memory: first_memory(0),
            result: 0,
            executed: 1, // the return
        };
        model.run(&function.body);
        model.result = model.registers[function.result as usize];
        model
    }

    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Plain(instruction) => {
                    let inputs = instruction.inputs.map(|it| self.registers[it as usize]);
                    let result = execute(instruction.operation, inputs, &mut self.memory);
                    if let Some(written) = instruction.written() {
                        self.registers[written as usize] = result;
                    }
                    self.executed += 1;
                }
                Statement::Loop { counter, body } => loop {
                    self.run(body);
                    self.executed += 1;
                    if self.registers[*counter as usize] == 0 {
                        break;
                    }
                },
                Statement::Choice { tested, odd, even } => {
                    let is_odd = self.registers[*tested as usize] & 1 == 1;
                    self.run(if is_odd { odd } else { even });
                    self.executed += 1 + u64::from(is_odd);
                }
            }
        }
    }

    /// Fails unless a call has ended as the model's did.
    pub fn check(&self, result: u64, memory: &Memory) -> Result<()> {
        let expected = self.result;
        ensure!(
            result == expected,
            "it gives {result:#x}, not {expected:#x}"
        );
        let slots = ..usize::from(SLOTS);
        ensure!(memory[slots] == self.memory[slots], "its stores are wrong");
        Ok(())
    }
}

/// Runs and checks the machine code of each model's function. Returns the instructions executed.
pub fn simulate(models: &[Model], machine_code: &[Vec<u8>]) -> Result<u64> {
    ensure!(models.len() == machine_code.len(), "functions are missing");
    let mut sim = Simulator::new(Target::linux());
    // The simulator poisons what a host function may clobber, and counts no instruction for it.
    let memory = first_memory(sim.host_function(|_: &mut Simulator, a: u64, b: u64| callee(a, b)))
        .map(u64::to_le_bytes);
    let base = sim.allocate(memory.as_flattened(), Protection::ReadWrite)?;
    for (index, (model, bytes)) in models.iter().zip(machine_code).enumerate() {
        let mut run = || {
            let (address, mut memory) = (sim.allocate(bytes, Protection::ReadExecute)?, memory);
            sim.write(base, memory.as_flattened())?;
            sim.set_fuel(Some(100 * model.executed));
            let result = sim.call::<u64>(address, (base,))?;
            sim.read(base, memory.as_flattened_mut())?;
            model.check(result, &memory.map(u64::from_le_bytes))
        };
        run().with_context(|| format!("function {index} is wrong"))?;
    }
    Ok(sim.executed())
}
