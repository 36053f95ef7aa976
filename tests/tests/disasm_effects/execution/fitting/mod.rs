//! Fits a state to an instruction, so that it runs and does all that it can: addresses lead to the
//! arena, pointers are signed, comparisons succeed. This looks at operands and never at effects.

mod signing;

use std::ops::Range;

use arm64_disasm::effects::Register;
use arm64_disasm::internal::{encoding, form};
use arm64_disasm::operand::{Destination, Mem, MemMode, Operand, VectorMem, ZReg};
use arm64_disasm::{Feature, Instruction, decode};
use arm64_masm::asm::Reference;

use crate::execution::machine::map::{self, LANDING, LARGE_ARENA, PAGE, SMALL_ARENA, WORD};
use crate::execution::machine::{SYSTEM_CALL, is_system_call};
use crate::execution::state::{GRANULE, State};
use signing::{Signing, branch_key};

const ZERO: Register = Register::X(31);
/// The distance between the elements of a gather, at which none overlap.
const GATHER_STEP: u64 = 16;

/// How a state is fitted.
#[derive(Clone, Copy)]
pub struct Fit {
    /// 0 or 1. The two have different values in every register of an address.
    pub variant: u64,
    /// Every element is active, and `cas` finds what it expects.
    pub is_full: bool,
    /// A load that may stop early runs off the arena's end.
    pub is_at_edge: bool,
}

pub struct Fitter {
    /// Under its alias, which for `hint` and `sys` tells what it does.
    instruction: Instruction,
    name: &'static str,
    signing: Option<Signing>,
    is_indirect_branch: bool,
}

/// The instruction, with its literal in the arena if it has one.
pub fn with_literal_in_arena(instruction: Instruction) -> Instruction {
    if !has_literal(&instruction) {
        return instruction;
    }
    let distance = Destination::Relative((SMALL_ARENA.start + PAGE / 2 - WORD) as i64);
    let operands = [instruction.operands()[0], Operand::Destination(distance)];
    decode(encoding(&instruction).encode(&operands).unwrap()).unwrap()
}

fn has_literal(instruction: &Instruction) -> bool {
    form(instruction).reference == Some(Reference::Literal19)
}

impl Fitter {
    pub fn new(word: u32) -> Self {
        let instruction = decode(word).unwrap();
        let name = form(&instruction).mnemonic;
        Self {
            name,
            signing: Signing::of(&instruction),
            is_indirect_branch: ["br", "blr", "ret"].contains(&name) || branch_key(name).is_some(),
            instruction,
        }
    }

    /// False if no state lets it run: it branches into the machine's own code, or one register
    /// would need two values, or the zero register would have to be a pointer.
    pub fn can_fit(&self) -> bool {
        let has_address = match *self.instruction.operands() {
            [.., Operand::Mem(address)] => match address.mode() {
                MemMode::Indexed(index) => {
                    Register::from(index.register()) != address.base().into()
                }
                _ => true,
            },
            [.., Operand::Reg(address)] if self.maintains_cache() => ZERO != address.into(),
            _ => true,
        };
        let runs_code = self
            .instruction
            .branch_target(WORD)
            .is_some_and(map::has_code);
        has_address && !runs_code && self.signing.is_none_or(Signing::is_possible)
    }

    /// Whether it stores to the pages of a guarded control stack, which the machine lacks.
    pub fn needs_control_stack(&self) -> bool {
        matches!(self.name, "gcsstr" | "gcssttr")
    }

    /// The word before it: for a store-exclusive the load that lets it succeed, or else `clrex`.
    pub fn preparation(&self) -> u32 {
        const CLREX: u32 = 0xd503_3f5f;
        const LOAD_INTO_ZERO_REGISTERS: u32 = 0x005f_7c1f;
        match self.name.starts_with("stx") || self.name.starts_with("stlx") {
            true => self.instruction.word() | LOAD_INTO_ZERO_REGISTERS,
            false => CLREX,
        }
    }

    /// The register that gets a time or a random number.
    pub fn unrepeatable_result(&self) -> Option<Register> {
        let [Operand::Reg(result), Operand::SysReg(source)] = self.instruction.operands() else {
            return None;
        };
        let name = source.to_string();
        (name.starts_with("RNDR") || name.starts_with("CNT")).then(|| (*result).into())
    }

    /// Gives the state the memory that the instruction can reach, from `contents`.
    pub fn add_memory(&self, state: &mut State, contents: &[u8], fit: Fit) {
        let Some(arena) = self.arena() else { return };
        let length = map::length(&arena);
        let needs = self.instruction.requirement().alternatives();
        if needs.flatten().any(|&feature| feature == Feature::Mte) {
            state.tags = length / GRANULE;
        }
        state.memory = contents[..length + state.tags].to_vec();
        for tag in &mut state.memory[length..] {
            *tag = *tag % 16 * 0x11;
        }
        if fit.is_full && self.name.starts_with("cas") {
            state.memory.fill(0x5a);
        }
    }

    fn arena(&self) -> Option<Range<u64>> {
        let is_literal = has_literal(&self.instruction);
        let arena = |operand: &Operand| match operand {
            Operand::Mem(address) if address.mode() == MemMode::Advancing => Some(LARGE_ARENA),
            Operand::Mem(_) | Operand::VectorMem(_) => Some(SMALL_ARENA),
            _ => (is_literal || self.maintains_cache()).then_some(SMALL_ARENA),
        };
        self.instruction.operands().iter().find_map(arena)
    }

    fn maintains_cache(&self) -> bool {
        matches!(self.name, "dc" | "ic")
    }

    pub fn fit_registers(&self, state: &mut State, fit: Fit) {
        if fit.is_full {
            self.make_full(state);
        }
        let start = match self.name.starts_with("ldff") || self.name.starts_with("ldnf") {
            true if fit.is_at_edge => SMALL_ARENA.end - self.element_in_memory(),
            _ => SMALL_ARENA.start + 1024 + 512 * fit.variant,
        };
        match *self.instruction.operands() {
            [Operand::Mem(_), ..] => self.fit_block(state, fit),
            [.., Operand::Mem(address)] => self.fit_address(state, address, start, fit),
            [.., Operand::VectorMem(address)] => fit_gather(state, address, start, fit),
            [.., Operand::Reg(address)] if self.maintains_cache() => state.set(address, start),
            _ => {}
        }
        if is_system_call(self.instruction.word()) {
            state.set(SYSTEM_CALL.0, SYSTEM_CALL.1);
        }
        if self.is_indirect_branch {
            let target = self.register(0).unwrap_or(Register::X(30));
            state.set(target, LANDING + 4 * fit.variant);
        }
        if let Some(signing) = self.signing {
            signing.sign(state);
        }
    }

    fn register(&self, index: usize) -> Option<Register> {
        general_register(&self.instruction, index)
    }

    fn make_full(&self, state: &mut State) {
        const ALL_BY_COUNTER: [u8; 2] = 0x8001_u16.to_le_bytes();
        let operands = self.instruction.operands();
        for (index, operand) in operands.iter().enumerate() {
            let Some(register) = operand.registers().iter().next() else {
                continue;
            };
            let governs_store = index == 1 && self.name.starts_with("st");
            let bytes = state.bytes_mut(register);
            match operand {
                Operand::Governing(_) => bytes.fill(0xff),
                Operand::P(_) if governs_store => bytes.fill(0xff),
                Operand::Pn(_) if governs_store => bytes[..2].copy_from_slice(&ALL_BY_COUNTER),
                Operand::PnGoverning(_) => bytes[..2].copy_from_slice(&ALL_BY_COUNTER),
                Operand::Reg(_) if self.name.starts_with("cas") && index < operands.len() / 2 => {
                    bytes.fill(0x5a);
                }
                _ => {}
            }
        }
    }

    /// The bytes of an element of an SVE load or store, by the mnemonic's last letter.
    fn element_in_memory(&self) -> u64 {
        let letter = self.name.chars().next_back().unwrap();
        1 << "bhwdq".find(letter).unwrap_or(0)
    }

    fn fit_address(&self, state: &mut State, address: Mem, start: u64, fit: Fit) {
        let offset = match address.mode() {
            MemMode::Offset(offset) | MemMode::PreIndex(offset) => offset,
            MemMode::Indexed(index) => {
                state.set(index.register(), 1 + fit.variant);
                (state.get(index.register()) << index.amount().unwrap_or(0)) as i64
            }
            MemMode::VectorLengths(count) => {
                let vector = state.vector_bytes as u64;
                let unit = match self.instruction.operands()[0] {
                    Operand::P(_) => vector / 8,
                    Operand::ZList(list) => {
                        vector / element(list.first()) * self.element_in_memory()
                    }
                    _ => vector,
                };
                count * unit as i64
            }
            _ => 0,
        };
        state.set(address.base(), start.wrapping_add_signed(-offset));
    }

    /// `cpyp`, `setm` and their kin. QEMU has the manual's option A, where after the prologue the
    /// addresses are the block's ends, the count is negative and C is clear. Its main stage does
    /// only whole pages, and its epilogue less than one.
    fn fit_block(&self, state: &mut State, fit: Fit) {
        let stems = ["cpyf", "cpy", "setgo", "setg", "set"];
        let rest = stems.iter().find_map(|stem| self.name.strip_prefix(stem));
        let stage = rest.unwrap().as_bytes()[0];
        let size = 48 + 16 * fit.variant + if stage == b'm' { PAGE } else { 0 };
        let (advance, count) = match stage {
            b'p' => (0, size),
            _ => (size, size.wrapping_neg()),
        };
        let destination = LARGE_ARENA.start + 32 * fit.variant + advance;
        let values: &[u64] = match self.name.starts_with("cpy") {
            true => &[destination, destination + 2 * PAGE, count],
            false => &[destination, count],
        };
        for (index, &value) in values.iter().enumerate() {
            state.set(self.register(index).unwrap(), value);
        }
        if stage != b'p' && fit.variant == 0 {
            state.set(Register::Flags, 0);
        }
    }
}

/// The operand's register or base.
fn general_register(instruction: &Instruction, index: usize) -> Option<Register> {
    match instruction.operands().get(index)? {
        Operand::Reg(register) => Some((*register).into()),
        Operand::Updated(updated) => Some(updated.register().into()),
        Operand::Mem(address) => Some(address.base().into()),
        _ => None,
    }
}

fn element(vector: ZReg) -> u64 {
    vector.element().unwrap().bytes().into()
}

fn fit_gather(state: &mut State, address: VectorMem, start: u64, fit: Fit) {
    let distance = GATHER_STEP * (1 + fit.variant);
    let (vector, first, shift) = match address {
        VectorMem::ScalarPlusVector(base, index) => {
            state.set(base, start - distance);
            (index.register(), distance, index.amount())
        }
        VectorMem::VectorPlusOffset(bases, offset) => (bases, start - offset as u64, 0),
        VectorMem::VectorPlusScalar(bases, offset) => {
            state.set(offset, distance);
            (bases, start - state.get(offset), 0)
        }
        // That is `adr`, which accesses nothing.
        _ => return,
    };
    let elements = state.bytes_mut(vector).chunks_mut(element(vector) as usize);
    for (bytes, value) in elements.zip((first..).step_by(GATHER_STEP as usize)) {
        bytes.copy_from_slice(&(value >> shift).to_le_bytes()[..bytes.len()]);
    }
}
