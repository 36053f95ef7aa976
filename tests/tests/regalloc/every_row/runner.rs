//! Runs the function around an instruction, and the instruction alone.

use arm64_disasm::Instruction;
use arm64_disasm::operand::{MemMode, Operand};
use arm64_masm::asm::effects::{Flow, Register};
use arm64_masm::asm::internal::RegisterBank::{General, Predicate, Vector};
use arm64_masm::asm::internal::{general_of, predicate_of, vector_of};
use arm64_regalloc::prelude::*;
use arm64_sim::{Check, Event, Options, Protection, Simulator, VectorLength};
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

/// The bytes of a register that the function around `instruction` loads and stores.
fn size(instruction: &Instruction, (bank, _): Name) -> usize {
    size_in(bank, is_scalable(instruction))
}

fn padded(bytes: &[u8]) -> Bytes {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

impl Runner {
    pub fn new() -> Self {
        let features = Simulator::FEATURES.union(Simulator::SVE_FEATURES);
        let length = VectorLength::from_bits(8 * CELL as u32).unwrap();
        let options = Options::new(Target::new(every_feature().platform(), features));
        let unchecked = [Check::Signature, Check::LandingPads, Check::CalleeSaved];
        let mut sim = Simulator::new(
            unchecked
                .into_iter()
                .fold(options.vector_length(length), Options::without),
        );
        let mut allocate = |bytes| {
            sim.allocate(&vec![0; bytes], Protection::ReadWrite)
                .unwrap()
        };
        Self {
            table: allocate(TABLE_BYTES),
            memory: allocate(MEMORY_BYTES),
            sim,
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
                    MemMode::VectorLengths(count) => count * CELL as i64,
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
        let registers = self.sim.registers();
        match bank {
            General => padded(&registers.get(general_of(number)).to_le_bytes()),
            Vector => padded(&registers.z(vector_of(number).z())),
            Predicate => padded(&registers.predicate(predicate_of(number))),
        }
    }

    fn set(&mut self, (bank, number): Name, bytes: &[u8]) {
        let (bytes, registers) = (padded(bytes), self.sim.registers_mut());
        match bank {
            General => {
                let low = bytes[..8].try_into().unwrap();
                registers.set(general_of(number), u64::from_le_bytes(low));
            }
            Vector => registers.set_z(vector_of(number).z(), &bytes),
            Predicate => registers.set_predicate(predicate_of(number), &bytes[..CELL / 8]),
        }
    }

    /// The outcome on physical registers, if it can be executed and depends on nothing else.
    fn run_alone(&mut self, instruction: &Instruction, table: &[u8]) -> Option<Outcome> {
        let (effects, registers) = (instruction.effects(), named(instruction));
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
            self.set(name, &table[cell(name)..][..size(instruction, name)]);
        }
        let stepped = self.sim.step().and_then(|_| self.sim.step());
        let mut outcome = self.end(address);
        stepped.ok()?;
        for register in registers.iter() {
            let name = name(register).unwrap();
            let size = size(instruction, name);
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
        for (name, bytes) in written {
            let size = size(instruction, name);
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
        let mut go = || {
            if let Some(original) = stand_in {
                let marked = address + mark as u64;
                while self.sim.registers().pc() != marked {
                    self.sim.step().map_err(|fault| fault.to_string())?;
                }
                self.pretend(original, instruction_at(code, mark).word(), table)?;
                self.sim.registers_mut().set_pc(marked + 4);
            }
            let event = self.sim.resume().map_err(|fault| fault.to_string())?;
            assert_eq!(event, Event::Returned);
            Ok::<_, String>(())
        };
        let ended = go();
        let outcome = self.end(address);
        ended.map(|()| outcome)
    }
}
