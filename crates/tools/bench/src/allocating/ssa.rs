//! A function as regalloc2 takes it: in SSA form, with block parameters and no critical edge.

use std::collections::BTreeSet;

use regalloc2::{Block, Inst, InstRange, Operand, PReg, PRegSet, RegClass, VReg};

use super::functions::{BASE, Function, Instruction, Operation, Register, Statement};

pub const fn x(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// Defines the argument.
    Enter,
    Plain(Operation),
    Jump,
    /// Goes to the first successor if its input has any of these bits, and else to the second.
    Test(u64),
    Return,
}

struct BasicBlock {
    instructions: InstRange,
    parameters: Vec<VReg>,
    predecessors: Vec<Block>,
    successors: Vec<Block>,
    /// For the parameters of the only successor.
    arguments: Vec<VReg>,
}

#[derive(Default)]
pub struct Ssa {
    blocks: Vec<BasicBlock>,
    /// The inputs come first among the operands.
    instructions: Vec<(Kind, Vec<Operand>)>,
    values: usize,
    /// While it is built, the value of each virtual register that has been set.
    current: Vec<Option<VReg>>,
    call_clobbers: PRegSet,
}

impl Ssa {
    pub fn of(function: &Function) -> Self {
        let mut ssa = Self {
            current: vec![None; function.registers as usize],
            // x0 is the call's result.
            call_clobbers: (1..=17).map(x).fold(PRegSet::empty(), PRegSet::with),
            ..Self::default()
        };
        ssa.begin_block(&[], &[]);
        let argument = Operand::reg_fixed_def(ssa.define(BASE), x(0));
        ssa.instructions.push((Kind::Enter, vec![argument]));
        ssa.lower(&function.body);
        let result = Operand::reg_fixed_use(ssa.value(function.result), x(0));
        ssa.end_block(Kind::Return, vec![result]);
        ssa
    }

    pub fn kind(&self, instruction: Inst) -> Kind {
        self.instructions[instruction.index()].0
    }

    fn lower(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Plain(instruction) => self.plain(instruction),
                Statement::Loop { counter, body } => {
                    let changed = self.changed_by(statement);
                    let before = self.jump(&changed);
                    let head = self.begin_block(&[before], &changed);
                    self.lower(body);
                    let end = self.test(*counter, u64::MAX);
                    self.begin_block(&[end], &[]);
                    let back = self.jump(&changed);
                    self.link(back, head);
                    self.begin_block(&[end], &[]);
                }
                Statement::Choice { tested, odd, even } => {
                    let changed = self.changed_by(statement);
                    let (fork, before) = (self.test(*tested, 1), self.current.clone());
                    let ends = [odd, even].map(|arm| {
                        self.current.clone_from(&before);
                        self.begin_block(&[fork], &[]);
                        self.lower(arm);
                        self.jump(&changed)
                    });
                    self.begin_block(&ends, &changed);
                }
            }
        }
    }

    fn plain(&mut self, instruction: &Instruction) {
        let is_call = matches!(instruction.operation, Operation::Call);
        let inputs = instruction.read().iter().enumerate();
        let mut operands = Vec::from_iter(inputs.map(|(index, &register)| match index {
            1.. if is_call => Operand::reg_fixed_use(self.value(register), x(index - 1)),
            _ => Operand::reg_use(self.value(register)),
        }));
        operands.extend(instruction.written().map(|register| match is_call {
            true => Operand::reg_fixed_def(self.define(register), x(0)),
            false => Operand::reg_def(self.define(register)),
        }));
        let kind = Kind::Plain(instruction.operation);
        self.instructions.push((kind, operands));
    }

    /// The registers that are set before `statement` and written in it. Only they need parameters.
    fn changed_by(&self, statement: &Statement) -> Vec<Register> {
        let (mut written, mut pending) = (BTreeSet::new(), vec![statement]);
        while let Some(statement) = pending.pop() {
            match statement {
                Statement::Plain(instruction) => written.extend(instruction.written()),
                Statement::Loop { body, .. } => pending.extend(body),
                Statement::Choice { odd, even, .. } => pending.extend(odd.iter().chain(even)),
            }
        }
        written.retain(|&register| self.current[register as usize].is_some());
        Vec::from_iter(written)
    }

    fn value(&self, register: Register) -> VReg {
        self.current[register as usize].expect("a register is set before it is read")
    }

    fn define(&mut self, register: Register) -> VReg {
        let value = VReg::new(self.values, RegClass::Int);
        self.values += 1;
        self.current[register as usize] = Some(value);
        value
    }

    fn begin_block(&mut self, predecessors: &[Block], parameters: &[Register]) -> Block {
        let (block, start) = (
            Block::new(self.blocks.len()),
            Inst::new(self.instructions.len()),
        );
        let parameters = parameters.iter().map(|&it| self.define(it)).collect();
        self.blocks.push(BasicBlock {
            instructions: InstRange::new(start, start.next()),
            parameters,
            predecessors: Vec::new(),
            successors: Vec::new(),
            arguments: Vec::new(),
        });
        for &predecessor in predecessors {
            self.link(predecessor, block);
        }
        block
    }

    fn end_block(&mut self, kind: Kind, operands: Vec<Operand>) -> Block {
        self.instructions.push((kind, operands));
        let last = self.blocks.len() - 1;
        let range = &mut self.blocks[last].instructions;
        *range = InstRange::new(range.first(), Inst::new(self.instructions.len()));
        Block::new(last)
    }

    fn jump(&mut self, arguments: &[Register]) -> Block {
        let block = self.end_block(Kind::Jump, Vec::new());
        self.blocks[block.index()].arguments = arguments.iter().map(|&it| self.value(it)).collect();
        block
    }

    fn test(&mut self, tested: Register, bits: u64) -> Block {
        self.end_block(Kind::Test(bits), vec![Operand::reg_use(self.value(tested))])
    }

    fn link(&mut self, from: Block, to: Block) {
        self.blocks[from.index()].successors.push(to);
        self.blocks[to.index()].predecessors.push(from);
    }
}

impl regalloc2::Function for Ssa {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.values
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].instructions
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        matches!(self.kind(instruction), Kind::Return)
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        matches!(self.kind(instruction), Kind::Jump | Kind::Test(_))
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        &self.instructions[instruction.index()].1
    }

    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        match self.kind(instruction) {
            Kind::Plain(Operation::Call) => self.call_clobbers,
            _ => PRegSet::empty(),
        }
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
