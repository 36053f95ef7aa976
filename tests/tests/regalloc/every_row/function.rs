//! A function around one instruction, with virtual registers in place of its own.

use std::collections::HashMap;

use arm64_disasm::operand::{Destination, Operand};
use arm64_disasm::{Emit, Instruction, Mnemonic};
use arm64_masm::asm::effects::{Flow, Register, RegisterSet};
use arm64_masm::asm::internal::{Mention, RegisterBank, general_of, predicate_of, vector_of};
use arm64_masm::asm::{FeatureSet, Platform};
use arm64_regalloc::Error;
use arm64_regalloc::prelude::*;

/// The function loads each register from its cell of a table at x28, and stores it there at last.
pub const CELL: usize = 32;
/// After the cells of the three banks come one that shows a branch, and those of the ballast.
pub const NOT_TAKEN: usize = 96 * CELL;
const BALLAST: usize = NOT_TAKEN + CELL;
pub const TABLE_BYTES: usize = BALLAST + 2 * 96 * CELL;

/// A bank and a number.
pub type Name = (RegisterBank, u32);

pub fn name(register: Register) -> Option<Name> {
    match register {
        Register::X(number) => Some((RegisterBank::General, number.into())),
        Register::V(number) | Register::Z(number) => Some((RegisterBank::Vector, number.into())),
        Register::P(number) => Some((RegisterBank::Predicate, number.into())),
        _ => None,
    }
}

pub fn cell((bank, number): Name) -> usize {
    (32 * bank as usize + number as usize) * CELL
}

/// The general, vector and predicate registers that the operands name.
pub fn named(instruction: &Instruction) -> RegisterSet {
    let all = (instruction.operands().iter()).flat_map(|it| it.registers().iter());
    let runs = whole_mentions(instruction)
        .into_iter()
        .filter(|it| it.bank == RegisterBank::General);
    let runs = runs
        .flat_map(members)
        .map(|(_, number)| Register::X(number as u8));
    (all.chain(runs).filter(|&register| name(register).is_some())).collect()
}

/// Whether the function around it has Z registers in place of V registers.
pub fn is_scalable(instruction: &Instruction) -> bool {
    named(instruction)
        .iter()
        .any(|it| matches!(it, Register::Z(_)))
}

/// The bytes of a register in such a function, or in another.
pub fn size_in(bank: RegisterBank, is_scalable: bool) -> usize {
    match bank {
        RegisterBank::General => 8,
        RegisterBank::Vector if is_scalable => CELL,
        RegisterBank::Vector => 16,
        RegisterBank::Predicate => CELL / 8,
    }
}

/// The operand of this index, as the registers that it stands for: `ld64b` names eight by the first.
fn whole(instruction: &Instruction, index: usize, mention: Mention) -> Mention {
    use Mnemonic::{Ld64b, St64b, St64bv, St64bv0};
    match (instruction.mnemonic(), index) {
        (Ld64b | St64b, 0) | (St64bv | St64bv0, 1) => Mention {
            count: 8,
            ..mention
        },
        _ => mention,
    }
}

pub fn whole_mentions(instruction: &Instruction) -> Vec<Mention> {
    let of = |(index, &operand)| {
        mentions(&[operand])
            .into_iter()
            .map(move |it| whole(instruction, index, it))
    };
    instruction
        .operands()
        .iter()
        .enumerate()
        .flat_map(of)
        .collect()
}

/// The registers of a mention, but for sp and the zero register.
pub fn members(it: Mention) -> impl Iterator<Item = Name> {
    let is_register = it.bank != RegisterBank::General || it.code < 31;
    let number = move |index| (it.code + (index * it.stride) as u32) % u32::from(it.bank.count());
    (0..if is_register { it.count } else { 0 }).map(move |index| (it.bank, number(index)))
}

pub fn mentions(operands: &[Operand]) -> Vec<Mention> {
    let mut all = Vec::new();
    for operand in operands {
        operand.rename(|mention| {
            all.push(mention);
            Some(mention.code)
        });
    }
    all
}

fn code_of(register: impl Into<Operand>) -> u32 {
    mentions(&[register.into()])[0].code
}

pub fn every_feature() -> Target {
    Target::new(Platform::Linux, FeatureSet::of(Feature::ALL))
}

pub struct Function {
    pub code: Code,
    /// The cells of other values, which are live throughout, and those that get their copies.
    pub ballast: Vec<(usize, usize, usize)>,
}

struct Writer {
    f: FunctionBuilder,
    is_scalable: bool,
}

/// Loads or stores the register of this bank and code.
macro_rules! transfer {
    ($w:ident.$method:ident($bank:ident, $code:ident, $cell:ident)) => {
        match $bank {
            RegisterBank::General => $w.f.$method(general_of($code), X28.at($cell)),
            RegisterBank::Vector if !$w.is_scalable => {
                $w.f.$method(vector_of($code).q(), X28.at($cell))
            }
            RegisterBank::Vector => {
                let address = $w.pointer_to($cell);
                $w.f.$method(vector_of($code).z(), address);
            }
            RegisterBank::Predicate => {
                let address = $w.pointer_to($cell);
                $w.f.$method(predicate_of($code), address);
            }
        }
    };
}

impl Writer {
    fn loaded(&mut self, bank: RegisterBank, cell: usize) -> u32 {
        let f = &mut self.f;
        let code = match bank {
            RegisterBank::General => code_of(f.new_x()),
            RegisterBank::Vector if self.is_scalable => code_of(f.new_z()),
            RegisterBank::Vector => code_of(f.new_q()),
            RegisterBank::Predicate => code_of(f.new_p()),
        };
        transfer!(self.ldr(bank, code, cell));
        code
    }

    fn store(&mut self, bank: RegisterBank, code: u32, cell: usize) {
        transfer!(self.str(bank, code, cell));
    }

    /// The address of a cell, with no offset in vector lengths.
    fn pointer_to(&mut self, cell: usize) -> Mem {
        self.f.add(X27, X28, imm(cell));
        X27.at(0)
    }

    fn list(&mut self, bank: RegisterBank, codes: Vec<u32>) -> u32 {
        match (bank, &codes[..]) {
            (_, &[only]) => only,
            (RegisterBank::General, _) => code_of(self.f.list(codes.into_iter().map(general_of))),
            (RegisterBank::Predicate, _) => {
                code_of(self.f.list(codes.into_iter().map(predicate_of)))
            }
            _ => code_of(self.f.list(codes.into_iter().map(vector_of)).q()),
        }
    }
}

impl Function {
    /// `pool` has the masks of the general and vector registers to allocate.
    pub fn new(instruction: &Instruction, pool: (u32, u32)) -> Result<Self, Error> {
        let mut f = FunctionBuilder::new(every_feature(), Signature::new([], CType::I64));
        f.reserve([X27, X28]);
        f.set_allocatable(RegList::from_masks(pool.0, pool.1));
        let registers = named(instruction);
        let is_scalable = is_scalable(instruction);
        let mut w = Writer { f, is_scalable };
        let names = Vec::from_iter(registers.iter().filter_map(name));
        let codes = HashMap::<_, _>::from_iter(
            names.iter().map(|&it| (cell(it), w.loaded(it.0, cell(it)))),
        );

        // As many other values as there are registers, all needed sooner, push those out.
        let banks = [
            (RegisterBank::General, pool.0.count_ones()),
            (RegisterBank::Vector, pool.1.count_ones()),
            (RegisterBank::Predicate, 16),
        ];
        let used = banks
            .into_iter()
            .filter(|(bank, _)| names.iter().any(|it| it.0 == *bank));
        let others = used.flat_map(|(bank, count)| (0..count).map(move |number| (bank, number)));
        let others = Vec::from_iter(others.map(|it| (it, w.loaded(it.0, BALLAST + cell(it)))));
        for &(other, code) in &others {
            w.store(other.0, code, BALLAST + cell(other));
        }

        let (target, literal) = (w.f.label(), w.f.label());
        let flow = instruction.effects().flow();
        let looks_back = flow == Flow::Call
            || matches!(
                instruction.mnemonic(),
                Mnemonic::Autiasppc | Mnemonic::Autibsppc
            );
        let operands = instruction
            .operands()
            .iter()
            .enumerate()
            .map(|(index, &operand)| match operand {
                Operand::Destination(_) if looks_back => Destination::from(w.f.entry()).into(),
                Operand::Destination(_) if flow == Flow::Next => Destination::from(literal).into(),
                Operand::Destination(_) => Destination::from(target).into(),
                _ => (operand.rename(|mention| {
                    let members = Vec::from_iter(
                        members(whole(instruction, index, mention)).map(|it| codes[&cell(it)]),
                    );
                    Some(if members.is_empty() {
                        mention.code
                    } else {
                        w.list(mention.bank, members)
                    })
                }))
                .unwrap(),
            });
        let operands = Vec::from_iter(operands);
        w.f.mark(1);
        w.f.emit(instruction.mnemonic(), &operands);
        w.f.str(X28, X28.at(NOT_TAKEN));
        w.f.bind(target);

        let copy = |other| BALLAST + 96 * CELL + cell(other);
        for &(other, code) in &others {
            w.store(other.0, code, copy(other));
        }
        for &name in &names {
            w.store(name.0, codes[&cell(name)], cell(name));
        }
        w.f.return_value(0);
        w.f.bind(literal);
        w.f.data_zeros(16);
        let ballast = others
            .iter()
            .map(|&(it, _)| (BALLAST + cell(it), copy(it), size_in(it.0, is_scalable)));
        Ok(Self {
            code: w.f.finish()?,
            ballast: ballast.collect(),
        })
    }
}
