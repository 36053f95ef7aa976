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
use wasmparser::{BinaryReader, FuncValidator, ValType, ValidatorResources, VisitOperator};

use self::control::Block;
use self::operands::{Local, Operand, float, general};
use crate::abi::{self, Layout};
use crate::{Module, Trap};

type F = FunctionBuilder;

const LOCAL_GET: u8 = 0x20;
const LOCAL_SET: u8 = 0x21;
const LOCAL_TEE: u8 = 0x22;
const I32_CONST: u8 = 0x41;

/// The most that the linker takes as one set.
const MOST_CODE: usize = 128 << 20;
/// Two bytes of a call or a branch may pass a thousand values, so a function has a limit on those.
const MOST_PASSED: usize = 1 << 22;

/// Validates a binary module, and compiles its functions on this thread. Nothing runs.
pub fn compile(wasm: &[u8], target: Target) -> Result<Module<'_>> {
    let (module, bodies) = Module::parse(wasm)?;
    let mut compiler = Compiler::new(&module, target);
    let (mut code, mut size) = (Vec::with_capacity(bodies.len()), 0);
    let (mut allocations, mut finished) = Default::default();
    for (function, body) in bodies {
        let mut validator = function.into_validator(allocations);
        (compiler.function(&mut validator, body.get_binary_reader(), &mut finished))
            .with_context(|| format!("function {}", validator.index()))?;
        allocations = validator.into_allocations();
        size += finished.bytes().len();
        ensure!(size <= MOST_CODE, "the code would be over 128 MiB");
        // The copy has no spare capacity, and the builder goes on with the memory of `finished`.
        code.push(finished.clone());
    }
    Ok(Module { code, ..module })
}

/// One serves a whole module, so the builder and the lists keep their memory.
struct Compiler<'a> {
    module: &'a Module<'a>,
    layout: Layout,
    /// By the index of the type.
    prototypes: Vec<FunctionType>,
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
    /// How many values the function's blocks, branches and calls pass.
    passed: usize,
    /// While code is unreachable: one more than the number of blocks that it has opened.
    dead: u32,
    /// Counts labels and calls. What was computed in this epoch is still in a register.
    epoch: u32,
    /// The epoch that began at the last label. All code since then has run, on every path.
    last_label: u32,
    /// The bytes after the operator at hand, which have not been validated yet.
    ahead: &'a [u8],
    traps: [Option<Label>; Trap::ALL.len()],
    // For the operator at hand.
    cases: Vec<Label>,
    arguments: Vec<masm::Value>,
    results: Vec<AnyReg>,
}

impl<'a> Compiler<'a> {
    fn new(module: &'a Module<'a>, target: Target) -> Self {
        let functions = 0..module.functions.len();
        Self {
            module,
            layout: module.layout(),
            prototypes: module.types.iter().map(abi::prototype).collect(),
            names: functions.map(abi::function_name).collect(),
            f: abi::builder(target),
            locals: Vec::new(),
            stack: Vec::new(),
            settled: 0,
            blocks: Vec::new(),
            joins: Vec::new(),
            passed: 0,
            dead: 0,
            epoch: 0,
            last_label: 0,
            ahead: &[],
            traps: Default::default(),
            cases: Vec::new(),
            arguments: Vec::new(),
            results: Vec::new(),
        }
    }

    fn function(
        &mut self,
        validator: &mut FuncValidator<ValidatorResources>,
        mut reader: BinaryReader<'a>,
        code: &mut Code,
    ) -> Result<()> {
        let body = reader.clone().read_bytes(reader.bytes_remaining())?;
        validator.read_locals(&mut reader)?;
        self.begin_function(validator);
        while !reader.eof() {
            let offset = reader.original_position();
            // Over half of all operators are these, so it pays to make no `Operator` of them.
            match body[body.len() - reader.bytes_remaining()] {
                LOCAL_GET if self.dead == 0 => {
                    let (_, index) = (reader.read_u8()?, reader.read_var_u32()?);
                    validator.visitor(offset).visit_local_get(index)?;
                    self.get_local(index);
                }
                opcode @ (LOCAL_SET | LOCAL_TEE) if self.dead == 0 => {
                    let (_, index) = (reader.read_u8()?, reader.read_var_u32()?);
                    validator.visitor(offset).visit_local_set(index)?;
                    self.set_local(index);
                    if opcode == LOCAL_TEE {
                        validator.visitor(offset).visit_local_get(index)?;
                        self.get_local(index);
                    }
                }
                I32_CONST if self.dead == 0 => {
                    let (_, value) = (reader.read_u8()?, reader.read_var_i32()?);
                    validator.visitor(offset).visit_i32_const(value)?;
                    self.push(Operand::Constant(Width::W32, value.into()));
                }
                _ => {
                    let operator = reader.read_operator()?;
                    validator.op(offset, &operator)?;
                    self.ahead = &body[body.len() - reader.bytes_remaining()..];
                    match self.dead {
                        // Each topic passes on the operators that are not its own.
                        0 => self.translate_control(&operator)?,
                        _ => self.skip(&operator),
                    }
                    ensure!(self.passed <= MOST_PASSED, "it passes over 2^22 values");
                }
            }
        }
        validator.finish(reader.original_position())?;
        Ok(self.f.finish_into(code)?)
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
            let register = f.new_register(abi::c_type(&ty));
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
