//! What the table says of a word, in a form that a test can make wrong.

use arm64_disasm::Instruction;
use arm64_disasm::effects::{Flow, Register, RegisterSet, Role};
use arm64_disasm::operand::{MemMode, Operand};

#[derive(Clone, Debug)]
pub struct Claims {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    pub loads: bool,
    pub stores: bool,
    /// How many it accesses, unless that varies.
    pub bytes: Option<usize>,
    pub flow: Flow,
    pub roles: Vec<Role>,
}

/// One thing that some word of an encoding must be seen to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Reads(Part),
    Writes(Part),
    /// A write of a V register zeroes the rest of its Z register.
    ClearsUpperBits,
    Loads,
    Stores,
    Accesses {
        bytes: usize,
        vector_bytes: usize,
    },
    /// Each of the two ways of a conditional branch is a claim.
    Goes(Flow),
}

/// A register, in terms that are the same for all words of an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The operand's index, and the register's index among those that it names.
    Operand(usize, usize),
    Implicit(Register),
}

/// The registers that some instructions use without naming them, so that a word which also names
/// one says nothing about its operand.
const SOMETIMES_IMPLICIT: [Register; 5] = [
    Register::X(15),
    Register::X(16),
    Register::X(17),
    Register::X(30),
    Register::Sp,
];

impl Claims {
    pub fn of(instruction: &Instruction, vector_bytes: usize) -> Self {
        let effects = instruction.effects();
        let memory = effects.memory();
        let bytes = memory.and_then(|access| access.bytes(vector_bytes as u32));
        Self {
            reads: effects.reads(),
            writes: effects.writes(),
            loads: memory.is_some_and(|access| access.loads()),
            stores: memory.is_some_and(|access| access.stores()),
            bytes: bytes.map(|bytes| bytes as usize),
            flow: effects.flow(),
            roles: effects.roles().to_vec(),
        }
    }

    /// The ways in which control may leave.
    pub fn ways(&self) -> Vec<Flow> {
        match self.flow {
            Flow::Branch => vec![Flow::Next, Flow::Jump],
            flow => vec![flow],
        }
    }

    pub fn of_memory(&self, vector_bytes: usize) -> impl Iterator<Item = Claim> {
        let size = self.bytes.map(|bytes| Claim::Accesses {
            bytes,
            vector_bytes,
        });
        let (loads, stores) = (self.loads, self.stores);
        let directions = [
            loads.then_some(Claim::Loads),
            stores.then_some(Claim::Stores),
        ];
        directions.into_iter().chain([size]).flatten()
    }

    /// The claims about registers, each with its register. There are none if the word cannot show
    /// which part matters, because its operands overlap.
    pub fn of_registers(&self, operands: &[Operand]) -> Option<Vec<(Claim, Register)>> {
        let named = self.distinct_parts(operands)?;
        let part = |register: Register| {
            let found = named.iter().find(|(_, other)| is_same(*other, register));
            found.map_or(Part::Implicit(register), |(part, _)| *part)
        };
        let reads = self.reads.iter().map(|one| (Claim::Reads(part(one)), one));
        let writes = self
            .writes
            .iter()
            .map(|one| (Claim::Writes(part(one)), one));
        Some(reads.chain(writes).collect())
    }

    fn distinct_parts(&self, operands: &[Operand]) -> Option<Vec<(Part, Register)>> {
        let (mut parts, mut seen) = (Vec::new(), RegisterSet::EMPTY);
        for (index, operand) in operands.iter().enumerate() {
            if matches!(self.roles[index], Role::Tied(_)) {
                continue;
            }
            let members = members(operand)?;
            for (member, register) in members.into_iter().enumerate() {
                if seen.contains(register) {
                    return None;
                }
                seen |= RegisterSet::from_iter([register]);
                parts.push((Part::Operand(index, member), register));
            }
        }
        Some(parts)
    }

    /// Fails unless each operand's role says what the sets say.
    pub fn check_roles(&self, operands: &[Operand]) -> Result<(), String> {
        if self.roles.len() != operands.len() {
            return Err(format!("it has the roles {:?}", self.roles));
        }
        // `st64bv` names only the first of eight registers, and another operand may be among them.
        let mut named = RegisterSet::from_iter(SOMETIMES_IMPLICIT);
        operands.iter().for_each(|one| named |= one.registers());
        let names_all = (self.reads | self.writes).without(named).general_mask() == 0;
        let is_distinct = names_all && self.distinct_parts(operands).is_some();
        for (index, (operand, &role)) in operands.iter().zip(&self.roles).enumerate() {
            let registers = operand.registers();
            let is_tied_to = self.roles.contains(&Role::Tied(index as u8));
            let agrees = |register: Register| {
                let (reads, writes) = use_of(role, operand, register);
                let actual = (
                    self.reads.contains(register),
                    self.writes.contains(register),
                );
                let is_alone = is_distinct && !SOMETIMES_IMPLICIT.contains(&register);
                match is_alone && !matches!(role, Role::Tied(_)) {
                    true => actual == (reads || is_tied_to, writes),
                    false => actual.0 >= reads && actual.1 >= writes,
                }
            };
            let is_address = matches!(operand, Operand::Mem(_) | Operand::VectorMem(_));
            let fits_operand = match role {
                Role::Immediate => registers.is_empty(),
                Role::Address => is_address,
                Role::Tied(other) => {
                    usize::from(other) < index
                        && operands[usize::from(other)].registers() == registers
                }
                _ => !is_address,
            };
            if !fits_operand || !registers.iter().all(agrees) {
                return Err(format!("operand {index} is not {role:?} by the sets"));
            }
        }
        Ok(())
    }
}

/// Whether `role` says that this register of the operand is read, and whether written.
fn use_of(role: Role, operand: &Operand, register: Register) -> (bool, bool) {
    let is_general = matches!(register, Register::X(_));
    match (role, operand) {
        (_, Operand::TileSlice(_) | Operand::ZaVectors(_)) if is_general => (true, false),
        (_, Operand::Mem(address)) => {
            use MemMode::{Indexed, Offset, VectorLengths};
            let is_kept = matches!(address.mode(), Offset(_) | Indexed(_) | VectorLengths(_));
            (true, !is_kept && register == address.base().into())
        }
        (Role::Write, _) => (false, true),
        (Role::ReadWrite, _) => (true, true),
        _ => (true, false),
    }
}

/// The operand's registers in an order that does not depend on their numbers, if there is one.
fn members(operand: &Operand) -> Option<Vec<Register>> {
    use Register::{P, V};
    let registers = operand.registers();
    let mut members = Vec::from_iter(registers);
    if let Operand::Mem(address) = operand {
        members.sort_by_key(|&register| register != address.base().into());
        let index: Option<Register> = match address.mode() {
            MemMode::Indexed(index) => Some(index.register().into()),
            MemMode::PostIndexRegister(step) => Some(step.into()),
            _ => None,
        };
        return (index != Some(address.base().into())).then_some(members);
    }
    let has_both = |first, last| registers.contains(first) && registers.contains(last);
    let wraps = has_both(V(0), V(31)) || has_both(P(0), P(15));
    (!wraps).then_some(members)
}

fn is_same(one: Register, other: Register) -> bool {
    RegisterSet::from_iter([one]).contains(other)
}
