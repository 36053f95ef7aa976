//! The peers ion and fastalloc. They only allocate, so their results are interpreted.

use std::collections::BTreeMap;
use std::hint::black_box;

use anyhow::{Context, Result};
use regalloc2::{
    Algorithm, Ctx, Edit, Function, InstOrEdit, MachineEnv, OperandKind, Output, PRegSet,
    RegallocOptions,
};

use super::model::{self, Model};
use super::ssa::{Kind, Ssa, x};

pub struct Regalloc2 {
    registers: MachineEnv,
    options: RegallocOptions,
    /// Ion reuses this memory from one function to the next.
    context: Ctx,
}

impl Regalloc2 {
    /// It has Cranelift's registers: x0 to x15, and then x19 to x28.
    pub fn new(algorithm: Algorithm) -> Self {
        let [preferred, others] = [0..=15, 19..=28].map(|numbers| {
            let general = numbers.map(x).fold(PRegSet::empty(), PRegSet::with);
            [general, PRegSet::empty(), PRegSet::empty()]
        });
        Self {
            registers: MachineEnv {
                preferred_regs_by_class: preferred,
                non_preferred_regs_by_class: others,
                scratch_by_class: [None; 3],
                fixed_stack_slots: Vec::new(),
            },
            options: RegallocOptions {
                algorithm,
                ..RegallocOptions::default()
            },
            context: Ctx::default(),
        }
    }

    fn allocate(&mut self, function: &Ssa) -> Result<&Output> {
        let context = &mut self.context;
        Ok(regalloc2::run_with_ctx(
            function,
            &self.registers,
            &self.options,
            context,
        )?)
    }

    pub fn allocate_all(&mut self, functions: &[Ssa]) {
        for function in functions {
            black_box(self.allocate(function).expect("it has been checked"));
        }
    }

    /// Checks each allocation. Returns the instructions executed: those of the input and the edits.
    pub fn executed(&mut self, functions: &[Ssa], models: &[Model]) -> Result<u64> {
        let counts = functions.iter().zip(models).map(|(function, model)| {
            Ok(model.executed + executed_edits(function, self.allocate(function)?, model)?)
        });
        counts.sum()
    }
}

fn executed_edits(function: &Ssa, output: &Output, model: &Model) -> Result<u64> {
    let (mut memory, mut locations) = (model::first_memory(0), BTreeMap::new());
    let (mut block, mut edits) = (function.entry_block(), 0);
    loop {
        let mut successor = 0;
        for step in output.block_insts_and_edits(function, block) {
            let read = |location| {
                locations
                    .get(location)
                    .copied()
                    .context("it reads no value")
            };
            let instruction = match step {
                InstOrEdit::Inst(instruction) => instruction,
                InstOrEdit::Edit(Edit::Move { from, to }) => {
                    locations.insert(*to, read(from)?);
                    edits += 1;
                    continue;
                }
            };
            let (mut inputs, mut written) = ([0; 3], None);
            let operands = function.inst_operands(instruction).iter().enumerate();
            for ((index, operand), location) in operands.zip(output.inst_allocs(instruction)) {
                match operand.kind() {
                    OperandKind::Use => inputs[index] = read(location)?,
                    OperandKind::Def => written = Some(*location),
                }
            }
            let mut result = 0;
            match function.kind(instruction) {
                Kind::Enter | Kind::Jump => {}
                Kind::Plain(operation) => result = model::execute(operation, inputs, &mut memory),
                Kind::Test(bits) => successor = usize::from(inputs[0] & bits == 0),
                Kind::Return => return model.check(inputs[0], &memory).map(|()| edits),
            }
            locations.extend(written.map(|location| (location, result)));
        }
        block = function.block_succs(block)[successor];
    }
}
