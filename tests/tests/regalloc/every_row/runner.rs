//! Runs the function around an instruction, and the instruction alone.
//!
//! It has its own model of what spill code needs of SVE, for vectors of 32 bytes.

use arm64_disasm::operand::{MemMode, Operand};
use arm64_disasm::{Instruction, Mnemonic};
use arm64_masm::asm::effects::{Flow, Register};
use arm64_masm::asm::internal::RegisterBank::{General, Predicate, Vector};
use arm64_masm::asm::internal::{general_of, vector_of};
use arm64_regalloc::prelude::*;
use arm64_sim::{Check, Event, Options, Protection, Simulator};
use proptest::prelude::any;

use super::function::*;
use crate::words::spellings;
use crate::{instruction_at, marked};

const MEMORY_BYTES: usize = 1024;
const FLAGS: Nzcv = Nzcv::C;

/// The bytes of a register, with zeros beyond its size.
type Bytes = [u8; CELL];

pub struct Runner {
    sim: Simulator,
    /// What Z registers have beyond 128 bits.
    upper_halves: [u128; 32],
    predicates: [u32; 16],
    table: u64,
    memory: u64,
    noise: Vec<u8>,
}

/// What an instruction has left behind.
#[derive(PartialEq)]
struct Outcome {
    table: Vec<u8>,
    memory: Vec<u8>,
    flags: (Nzcv, u32),
}

fn size(register: Register) -> usize {
    match register {
        Register::X(_) => 8,
        Register::V(_) => 16,
        Register::Z(_) => CELL,
        _ => CELL / 8,
    }
}

fn padded(bytes: &[u8]) -> Bytes {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// The name and size of a Z or P register.
fn scalable(operand: &Operand) -> Option<(Name, usize)> {
    let register = operand.registers().iter().next()?;
    let is_scalable = matches!(operand, Operand::Z(_) | Operand::P(_));
    Some((name(register)?, size(register))).filter(|_| is_scalable)
}

/// The destination and the source of a copy, which the allocator may leave out.
fn scalable_copy(instruction: &Instruction) -> Option<[(Name, usize); 2]> {
    match (instruction.mnemonic(), instruction.operands()) {
        (Mnemonic::Mov, [to, from]) => Some([scalable(to)?, scalable(from)?]),
        _ => None,
    }
}

impl Runner {
    pub fn new() -> Self {
        let target = Target::new(every_feature().platform(), Simulator::FEATURES);
        let unchecked = [Check::Signature, Check::LandingPads, Check::CalleeSaved];
        let mut sim = Simulator::new(
            unchecked
                .into_iter()
                .fold(Options::new(target), Options::without),
        );
        let mut allocate = |bytes| {
            sim.allocate(&vec![0; bytes], Protection::ReadWrite)
                .unwrap()
        };
        Self {
            table: allocate(TABLE_BYTES),
            memory: allocate(MEMORY_BYTES),
            sim,
            upper_halves: [0; 32],
            predicates: [0; 16],
            noise: seeded::values(seeded::test_seed(), any::<u8>())
                .take(2 * TABLE_BYTES)
                .collect(),
        }
    }

    /// Says whether the instruction was executed, or else only its operands were compared.
    pub fn compare(
        &mut self,
        instruction: &Instruction,
        function: &Function,
    ) -> Result<bool, String> {
        let table = self.table_for(instruction);
        let executed = self.run_alone(instruction, &table);
        let is_executed = executed.is_some();
        let mut expected = executed.unwrap_or_else(|| self.pretended(instruction, &table));
        for &(from, to, bytes) in &function.ballast {
            expected.table.copy_within(from..from + bytes, to);
        }
        let stand_in = (!is_executed).then_some(instruction);
        let actual = self.run_function(&function.code, &table, stand_in)?;
        if actual == expected {
            return Ok(is_executed);
        }
        let cell = (actual.table.iter().zip(&expected.table)).position(|(a, b)| a != b);
        Err(format!("the outcome differs; in the table, at {cell:?}"))
    }

    /// Random values, but an address leads to the middle of the memory.
    fn table_for(&self, instruction: &Instruction) -> Vec<u8> {
        let mut table = self.noise[..TABLE_BYTES].to_vec();
        let mut set = |register: XReg, value: u64| {
            let at = cell((General, register.number().into()));
            table[at..][..8].copy_from_slice(&value.to_le_bytes());
        };
        for operand in instruction.operands() {
            if let Operand::Mem(address) = operand {
                let offset = match address.mode() {
                    MemMode::Offset(offset) | MemMode::PreIndex(offset) => offset,
                    MemMode::Indexed(index) => {
                        set(index.register().x(), 16);
                        0
                    }
                    _ => 0,
                };
                set(
                    address.base(),
                    (self.memory + 512).wrapping_sub(offset as u64),
                );
            }
        }
        table
    }

    fn begin(&mut self, code: &Code, table: &[u8]) -> u64 {
        let address = self.sim.install(code).unwrap();
        self.sim.write(self.table, table).unwrap();
        (self.sim.write(self.memory, &self.noise[..MEMORY_BYTES])).unwrap();
        self.sim.start(address, ()).unwrap();
        let registers = self.sim.registers_mut();
        registers.set(X28, self.table);
        registers.set_nzcv(FLAGS);
        registers.set_fpsr(0);
        address
    }

    fn end(&mut self, address: u64) -> Outcome {
        self.sim.unmap(address).unwrap();
        let (mut table, mut memory) = (vec![0; TABLE_BYTES], vec![0; MEMORY_BYTES]);
        self.sim.read(self.table, &mut table).unwrap();
        self.sim.read(self.memory, &mut memory).unwrap();
        let flags = (self.sim.registers().nzcv(), self.sim.registers().fpsr());
        Outcome {
            table,
            memory,
            flags,
        }
    }

    fn get(&self, (bank, number): Name) -> Bytes {
        let (registers, index) = (self.sim.registers(), number as usize);
        match bank {
            General => padded(&registers.get(general_of(number)).to_le_bytes()),
            Vector => {
                let halves = [
                    registers.vector(vector_of(number)),
                    self.upper_halves[index],
                ];
                padded(halves.map(u128::to_le_bytes).as_flattened())
            }
            Predicate => padded(&self.predicates[index].to_le_bytes()),
        }
    }

    fn set(&mut self, (bank, number): Name, bytes: &[u8]) {
        let (bytes, registers) = (padded(bytes), self.sim.registers_mut());
        let [low, high] =
            [0, 16].map(|at| u128::from_le_bytes(bytes[at..][..16].try_into().unwrap()));
        match bank {
            General => registers.set(general_of(number), low as u64),
            Vector => {
                registers.set_vector(vector_of(number), low);
                self.upper_halves[number as usize] = high;
            }
            Predicate => self.predicates[number as usize] = low as u32,
        }
    }

    /// The outcome on physical registers, if it can be executed and depends on nothing else.
    fn run_alone(&mut self, instruction: &Instruction, table: &[u8]) -> Option<Outcome> {
        let (effects, registers) = (instruction.effects(), named(instruction));
        if let Some([(to, size), (from, _)]) = scalable_copy(instruction) {
            let mut outcome = self.pretended(instruction, table);
            outcome.table[cell(to)..][..size].copy_from_slice(&table[cell(from)..][..size]);
            return Some(outcome);
        }
        let is_known = |it| matches!(it, Register::Flags | Register::Fpcr | Register::Fpsr);
        let is_system = |it: &Operand| matches!(it, Operand::SysReg(_) | Operand::Name(_));
        let has_address = effects.flow() == Flow::Next && instruction.target(0).is_some();
        let others = (effects.reads() | effects.writes()).without(registers);
        if has_address
            || !others.iter().all(is_known)
            || instruction.operands().iter().any(is_system)
        {
            return None;
        }
        let mut asm = Assembler::new(Target::linux());
        asm.clrex();
        asm.inst(instruction.word());
        let address = self.begin(&asm.finish().unwrap(), table);
        for register in registers.iter() {
            let name = name(register).unwrap();
            self.set(name, &table[cell(name)..][..size(register)]);
        }
        let stepped = self.sim.step().and_then(|_| self.sim.step());
        let mut outcome = self.end(address);
        stepped.ok()?;
        for register in registers.iter() {
            let (name, size) = (name(register).unwrap(), size(register));
            outcome.table[cell(name)..][..size].copy_from_slice(&self.get(name)[..size]);
        }
        if self.sim.registers().pc() == address + 8 {
            outcome.table[NOT_TAKEN..][..8].copy_from_slice(&self.table.to_le_bytes());
        }
        Some(outcome)
    }

    /// What the instruction is taken to write to a register.
    fn invented(&self, name: Name) -> &[u8] {
        &self.noise[TABLE_BYTES + cell(name)..][..CELL]
    }

    /// How much of each register the instruction writes, with the rest becoming zero.
    fn written(instruction: &Instruction) -> Vec<(Name, usize)> {
        let writes = Vec::from_iter(instruction.effects().writes().iter().filter_map(name));
        let mut written = Vec::<(Name, usize)>::new();
        for mention in whole_mentions(instruction) {
            for member in members(mention).filter(|it| writes.contains(it)) {
                if written.iter().all(|it| it.0 != member) {
                    written.push((member, CELL.min(mention.bytes as usize)));
                }
            }
        }
        written
    }

    fn pretended(&self, instruction: &Instruction, table: &[u8]) -> Outcome {
        let (mut table, written) = (table.to_vec(), Self::written(instruction));
        let is_scalable = named(instruction)
            .iter()
            .any(|it| matches!(it, Register::Z(_)));
        for (name, bytes) in written {
            let size = match name.0 {
                General => 8,
                Vector => 16 << usize::from(is_scalable),
                Predicate => CELL / 8,
            };
            table[cell(name)..][..size]
                .copy_from_slice(&padded(&self.invented(name)[..bytes])[..size]);
        }
        table[NOT_TAKEN..][..8].copy_from_slice(&self.table.to_le_bytes());
        Outcome {
            table,
            memory: self.noise[..MEMORY_BYTES].to_vec(),
            flags: (FLAGS, 0),
        }
    }

    /// Checks the operands of `word`, which `original` has become, and writes invented results.
    fn pretend(&mut self, original: &Instruction, word: u32, table: &[u8]) -> Result<(), String> {
        let blank = |it: &Instruction| {
            let operands = it
                .operands()
                .iter()
                .filter(|it| !matches!(it, Operand::Destination(_)));
            let keep_special = |it| Some(if members(it).count() == 0 { it.code } else { 0 });
            (
                it.mnemonic(),
                Vec::from_iter(operands.map(|it| it.rename(keep_special))),
            )
        };
        let actual = spellings(word).find(|it| blank(it) == blank(original));
        let actual = actual.ok_or("it has become another instruction")?;
        let all = |it: &Instruction| {
            Vec::from_iter(
                whole_mentions(it)
                    .into_iter()
                    .flat_map(|it| members(it).map(move |member| (member, it.bytes as usize))),
            )
        };
        let pairs = Vec::from_iter(all(original).into_iter().zip(all(&actual)));
        let reads = Vec::from_iter(original.effects().reads().iter().filter_map(name));
        let writes = Self::written(original);
        for &((old, bytes), (new, _)) in &pairs {
            let bytes = bytes.min(if old.0 == Predicate { CELL / 8 } else { CELL });
            let has_value = self.get(new)[..bytes] == table[cell(old)..][..bytes];
            // A register that one operand writes and another reads may have become two.
            let is_also_elsewhere = pairs.iter().any(|it| it.0.0 == old && it.1.0 != new);
            let is_output = is_also_elsewhere
                && actual
                    .effects()
                    .reads()
                    .iter()
                    .all(|it| name(it) != Some(new));
            if reads.contains(&old) && !has_value && !is_output {
                return Err(format!("`{actual}` does not find the value of {old:?}"));
            }
        }
        for (old, bytes) in writes {
            let (_, (new, _)) = *pairs.iter().find(|it| it.0.0 == old).unwrap();
            self.set(new, &padded(&self.invented(old)[..bytes]));
        }
        Ok(())
    }

    fn run_function(
        &mut self,
        code: &Code,
        table: &[u8],
        stand_in: Option<&Instruction>,
    ) -> Result<Outcome, String> {
        let (address, mark) = (self.begin(code, table), marked(code, 1));
        let mut go = || loop {
            let pc = self.sim.registers().pc();
            let next = instruction_at(code, (pc - address) as usize);
            match stand_in.filter(|_| pc == address + mark as u64) {
                Some(original) => self.pretend(original, next.word(), table)?,
                None if self.run_scalable(&next).is_some() => {}
                None => match self.sim.step().map_err(|fault| fault.to_string())? {
                    Event::Returned => return Ok::<_, String>(()),
                    _ => {
                        let written = next.effects().writes().vector_mask();
                        (0..32)
                            .filter(|it| written >> it & 1 == 1)
                            .for_each(|it| self.upper_halves[it] = 0);
                        continue;
                    }
                },
            }
            self.sim.registers_mut().set_pc(pc + 4);
        };
        let ended = go();
        let outcome = self.end(address);
        ended.map(|()| outcome)
    }

    /// Runs an instruction of SVE's spill code.
    fn run_scalable(&mut self, instruction: &Instruction) -> Option<()> {
        use Mnemonic::{Addpl, Addvl, Ldr, Mov, Rdvl, Str};
        match (instruction.mnemonic(), instruction.operands()) {
            (mnemonic @ (Ldr | Str), [register, Operand::Mem(address)]) => {
                let (name, size) = scalable(register)?;
                let (MemMode::VectorLengths(count) | MemMode::Offset(count @ 0)) = address.mode()
                else {
                    return None;
                };
                let at = (self.sim.registers().get(address.base()))
                    .wrapping_add_signed(count * size as i64);
                let mut bytes = self.get(name);
                match mnemonic {
                    Ldr => self.sim.read(at, &mut bytes[..size]).ok()?,
                    _ => self.sim.write(at, &bytes[..size]).ok()?,
                }
                self.set(name, &bytes);
            }
            (Mov, [to, from]) => self.set(scalable(to)?.0, &self.get(scalable(from)?.0)),
            (
                mnemonic @ (Addvl | Addpl | Rdvl),
                &[Operand::Reg(to), ref from @ .., Operand::Imm(count)],
            ) => {
                let start = match from {
                    &[Operand::Reg(from)] => self.sim.registers().get(from),
                    _ => 0,
                };
                let unit = if mnemonic == Addpl { CELL / 8 } else { CELL };
                (self.sim.registers_mut())
                    .set(to, start.wrapping_add_signed(count.value() * unit as i64));
            }
            _ => return None,
        }
        Some(())
    }
}
