//! The compiler: one pass that validates each operator and translates it.
//!
//! Every local and every value on the operand stack is a virtual register, so there is nothing here
//! about spills, frames or the moves around a call. What remains is to choose instructions.

mod control;
mod numeric;
mod operands;
mod state;
mod vector;

use anyhow::{Context, Result, ensure};
use arm64_regalloc::masm::{self, AnyReg};
use arm64_regalloc::prelude::*;
use wasmparser::{BinaryReader, FuncValidator, ValType, ValidatorResources};

use self::control::Block;
use self::operands::{Local, Next, Operand, float, general};
use crate::abi::{self, CONTEXT, Layout, MEMORY};
use crate::{Module, Trap};

/// The most that the linker takes as one set.
const MOST_CODE: usize = 128 << 20;

/// Validates a binary module, and compiles its functions on this thread. Nothing runs.
///
/// # Errors
///
/// If it is no valid module of WebAssembly 2.0, or its code would be too large.
pub fn compile(wasm: &[u8], target: Target) -> Result<Module> {
    let (module, bodies) = Module::parse(wasm)?;
    let mut compiler = Compiler::new(&module, target);
    let (mut code, mut size) = (Vec::with_capacity(bodies.len()), 0);
    let mut allocations = Default::default();
    for (function, body) in bodies {
        let mut validator = function.into_validator(allocations);
        let finished = (compiler.function(&mut validator, body.get_binary_reader()))
            .with_context(|| format!("function {}", validator.index()))?;
        allocations = validator.into_allocations();
        size += finished.bytes().len();
        ensure!(size <= MOST_CODE, "the code would be over 128 MiB");
        code.push(finished);
    }
    Ok(Module { code, ..module })
}

/// A register for a value of type `ty`.
pub(crate) fn new_register(f: &mut FunctionBuilder, ty: ValType) -> AnyReg {
    match ty {
        ValType::I32 => f.new_w().into(),
        ValType::I64 | ValType::Ref(_) => f.new_x().into(),
        ValType::F32 => f.new_s().into(),
        ValType::F64 => f.new_d().into(),
        ValType::V128 => f.new_q().into(),
    }
}

/// One serves a whole module, so the builder and the lists keep their memory.
struct Compiler<'a> {
    module: &'a Module,
    layout: Layout,
    /// By the index of the type.
    prototypes: Vec<FunctionType>,
    builtin: Signature,
    /// By the index of the function.
    names: Vec<String>,

    f: FunctionBuilder,
    locals: Vec<Local>,
    stack: Vec<Operand>,
    /// No operand below this height refers to a local.
    settled: usize,
    blocks: Vec<Block<'a>>,
    /// The registers in which branches pass values to the open blocks.
    joins: Vec<AnyReg>,
    /// While code is unreachable: one more than the number of blocks that it has opened.
    dead: u32,
    /// Counts labels and calls. What was computed in this epoch is still in a register.
    epoch: u32,
    next: Next,
    traps: [Option<Label>; Trap::ALL.len()],
    // For the operator at hand.
    cases: Vec<Label>,
    arguments: Vec<masm::Value>,
    results: Vec<AnyReg>,
}

impl<'a> Compiler<'a> {
    fn new(module: &'a Module, target: Target) -> Self {
        let builtin = abi::Builtin::signature();
        let mut f = FunctionBuilder::new(target, &builtin);
        f.reserve([CONTEXT, MEMORY]);
        f.set_stack_overflow_stub(Some(Trap::StackOverflow.stub()));
        Self {
            module,
            layout: module.layout(),
            prototypes: module.types.iter().map(abi::prototype).collect(),
            builtin,
            names: (0..module.functions.len())
                .map(abi::function_name)
                .collect(),
            f,
            locals: Vec::new(),
            stack: Vec::new(),
            settled: 0,
            blocks: Vec::new(),
            joins: Vec::new(),
            dead: 0,
            epoch: 0,
            next: Next::Other,
            traps: Default::default(),
            cases: Vec::new(),
            arguments: Vec::new(),
            results: Vec::new(),
        }
    }

    fn function(
        &mut self,
        validator: &mut FuncValidator<ValidatorResources>,
        mut reader: BinaryReader<'_>,
    ) -> Result<Code> {
        validator.read_locals(&mut reader)?;
        self.begin_function(validator);
        while !reader.eof() {
            let offset = reader.original_position();
            let operator = reader.read_operator()?;
            validator.op(offset, &operator)?;
            if self.dead == 0 {
                self.next = Next::peek(reader.clone());
                // Each topic passes on the operators that are not its own.
                self.translate_control(&operator)?;
            } else {
                self.skip(&operator);
            }
        }
        validator.finish(reader.original_position())?;
        Ok(self.f.finish()?)
    }

    fn begin_function(&mut self, validator: &FuncValidator<ValidatorResources>) {
        let index = validator.index() as usize;
        let type_index = self.module.functions[index] as usize;
        let (f, ty) = (&mut self.f, &self.module.types[type_index]);
        f.reset(&self.prototypes[type_index]);
        let entry = f.entry();
        f.export(&self.names[index], entry);

        self.locals.clear();
        for (index, &ty) in ty.params().iter().enumerate() {
            let register = match ty {
                ValType::I32 => f.argument(index).w().into(),
                ValType::I64 | ValType::Ref(_) => f.argument(index).into(),
                ValType::F32 => f.vector_argument(index).s().into(),
                ValType::F64 => f.vector_argument(index).d().into(),
                ValType::V128 => f.vector_argument(index).q().into(),
            };
            self.locals.push(Local::new(ty, register));
        }
        let declared = ty.params().len() as u32..validator.len_locals();
        for ty in declared.filter_map(|index| validator.get_local_type(index)) {
            let register = new_register(f, ty);
            match ty {
                ValType::V128 => f.mov_vector(float(register).v(), 0),
                ValType::F32 | ValType::F64 => f.fmov(float(register).d(), 0.0),
                _ => f.mov(general(register), 0),
            }
            self.locals.push(Local::new(ty, register));
        }
        self.traps = Default::default();
        self.begin_body(ty.results());
    }

    /// The label to branch to for `trap`.
    fn trap(&mut self, trap: Trap) -> Label {
        *self.traps[trap as usize].get_or_insert_with(|| self.f.trap_stub(trap.stub()))
    }
}
