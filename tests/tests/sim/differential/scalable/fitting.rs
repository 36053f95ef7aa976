//! Contexts that suit an instruction: edge values of its operands' types, and valid addresses.
//!
//! Drawing a whole context would take far longer than running it. So the parts are drawn once, and
//! a few random numbers choose among them.

use std::collections::HashMap;

use arm64_disasm::effects::Register;
use arm64_disasm::operand::{Extend, MemMode, Operand, VectorMem};
use arm64_disasm::{Instruction, Mnemonic};
use arm64_masm::prelude::*;
use arm64_sim::VectorLength;
use arm64_tests::property::effort;
use proptest::collection::vec;
use proptest::prelude::*;

use super::super::states::{self, World};
use super::context::{Context, MOST_BYTES};

/// What a vector's elements stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Integer(u32),
    Float(u32),
    Bfloat,
}

pub struct Fitter {
    random: Box<dyn Iterator<Item = u64>>,
    /// What the registers hold that the instruction does not name.
    background: Vec<u8>,
    /// They give the general registers and the controls.
    worlds: Vec<World>,
    /// Groups of segments that have many elements in common.
    segments: HashMap<Kind, Vec<[u128; states::VECTORS]>>,
}

impl Fitter {
    pub fn new() -> Self {
        let (seed, count) = (seeded::test_seed(), 64 * effort().min(16) as usize);
        let kinds = ([8, 16, 32, 64].map(Kind::Integer).into_iter())
            .chain([16, 32, 64].map(Kind::Float))
            .chain([Kind::Bfloat]);
        let groups = |kind| {
            let strategy = match kind {
                Kind::Integer(bits) => states::vectors(bits, states::integer(bits)),
                Kind::Float(bits) => states::vectors(bits, states::float(bits)),
                Kind::Bfloat => states::vectors(16, states::bfloat()),
            };
            (kind, seeded::values(seed, strategy).take(count).collect())
        };
        Self {
            random: Box::new(seeded::values(!seed, any::<u64>())),
            background: (seeded::values(seed, vec(any::<u8>(), MOST_BYTES)).next()).unwrap(),
            worlds: seeded::values(seed, states::world()).take(count).collect(),
            segments: kinds.map(groups).collect(),
        }
    }

    fn bits(&mut self) -> u64 {
        self.random.next().unwrap()
    }

    fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    /// A context for `instruction`, which will be at the address `memory`.
    pub fn context(
        &mut self,
        instruction: &Instruction,
        (length, svcr): (VectorLength, u64),
        memory: u64,
    ) -> Context {
        let mut context = Context::new(length, svcr, &self.background);
        let (world, group) = (self.below(self.worlds.len()), self.below(self.worlds.len()));
        let world = &self.worlds[world];
        for (number, value) in (0..).zip(world.registers.x) {
            context.set(Register::X(number), value);
        }
        context.set(Register::Sp, world.registers.sp);
        context.set(Register::Flags, world.registers.nzcv);
        context.set(Register::Fpcr, world.fpcr);
        context.set(Register::Fpsr, world.fpsr);
        // What a load gives after a false element of FFR is unpredictable.
        let ffr = match instruction.effects().memory() {
            Some(_) => length.bytes(),
            None => self.below(length.bytes() + 1),
        };
        set_leading(context.register_mut(Register::Ffr), ffr);

        for (index, &operand) in instruction.operands().iter().enumerate() {
            for register in operand.registers() {
                let bytes = context.register_mut(register);
                match register {
                    Register::P(_) if instruction.mnemonic() == Mnemonic::Wrffr => {
                        set_leading(bytes, self.below(length.bytes() + 1));
                    }
                    Register::P(_) => self.fit_predicate(bytes, operand),
                    Register::V(_) | Register::Z(_) => {
                        let mut choices = self.bits();
                        let segments = &self.segments[&kind_of(instruction, index)][group];
                        for segment in bytes.chunks_exact_mut(16) {
                            let chosen = segments[choices as usize % segments.len()];
                            segment.copy_from_slice(&chosen.to_le_bytes());
                            choices >>= 3;
                        }
                    }
                    // The background shows better where elements move to.
                    Register::Za if instruction.effects().reads().contains(Register::Fpcr) => {
                        let segments = &self.segments[&kind_of(instruction, index)][group];
                        // An odd number of them, so that rows differ.
                        let pattern = [segments, &segments[2..7]].concat();
                        let pattern =
                            Vec::from_iter(pattern.iter().flat_map(|it| it.to_le_bytes()));
                        for part in bytes.chunks_mut(pattern.len()) {
                            part.copy_from_slice(&pattern[..part.len()]);
                        }
                    }
                    _ => {}
                }
            }
        }
        self.fit_general(&mut context, instruction, memory);
        context
    }

    fn fit_predicate(&mut self, bytes: &mut [u8], operand: Operand) {
        let count = 8 * bytes.len();
        if let Operand::Pn(_) | Operand::PnLane(_) | Operand::PnGoverning(_) = operand {
            return bytes[..2].copy_from_slice(&self.bits().to_le_bytes()[..2]);
        }
        match self.below(10) {
            0 | 1 => bytes.fill(0xff),
            2 => bytes.fill(0),
            3 => set_leading(bytes, self.below(count)),
            4 => {
                bytes.fill(0);
                bytes[self.below(count / 8)] = self.bits() as u8;
            }
            _ => {
                for word in bytes.chunks_mut(8) {
                    word.copy_from_slice(&self.bits().to_le_bytes()[..word.len()]);
                }
            }
        }
    }

    fn fit_general(&mut self, context: &mut Context, instruction: &Instruction, memory: u64) {
        let vector_bytes = context.length.bytes();
        let operands = instruction.operands();
        match (operands, operands.last()) {
            // A loop's counter is often near its limit.
            (&[_, Operand::Reg(n), Operand::Reg(m), ..], _) if self.below(4) != 0 => {
                let reach = 1 << self.below(vector_bytes.ilog2() as usize + 2);
                let distance = self.below(2 * reach + 1) as i64 - reach as i64;
                let near = context.get(general(n.x())).wrapping_add_signed(distance);
                context.set(general(m.x()), near);
            }
            (_, Some(&Operand::Mem(address))) => {
                let displacement = match address.mode() {
                    MemMode::Offset(bytes) => bytes as u64,
                    MemMode::VectorLengths(count) => {
                        let access = instruction.effects().memory();
                        let bytes = access.and_then(|it| it.bytes(vector_bytes as u32));
                        let registers = match operands[0] {
                            Operand::ZList(list) => list.count(),
                            _ => 1,
                        };
                        (count * i64::from(bytes.unwrap_or(0)) / i64::from(registers)) as u64
                    }
                    MemMode::Indexed(index) => {
                        context.get(general(index.register().x())) << index.amount().unwrap_or(0)
                    }
                    other => panic!("{other:?} is no address of SVE"),
                };
                let goal = memory + 32 + self.below(32) as u64;
                set_base(context, address.base(), goal.wrapping_sub(displacement));
            }
            (_, Some(&Operand::VectorMem(address))) if instruction.effects().memory().is_some() => {
                self.fit_addresses(context, address, memory + 512);
            }
            _ => {}
        }
    }

    /// Gives each element an address near `middle`.
    fn fit_addresses(&mut self, context: &mut Context, address: VectorMem, middle: u64) {
        let (vector, first, size) = match address {
            VectorMem::ScalarPlusVector(base, index) => {
                // With its top bit set, a word shows how it is extended.
                let first = match index.extend() {
                    Some(Extend::Uxtw) => 0xffff_ff00,
                    _ => -16_i64 as u64,
                };
                set_base(context, base, middle.wrapping_sub(first << index.amount()));
                (
                    index.register(),
                    first,
                    if index.extend().is_some() { 4 } else { 8 },
                )
            }
            VectorMem::VectorPlusOffset(bases, bytes) => (bases, middle - bytes as u64, 8),
            VectorMem::VectorPlusScalar(bases, index) => {
                context.set(general(index), middle.wrapping_sub(0xffff_ff00));
                (bases, middle.wrapping_sub(context.get(general(index))), 8)
            }
            other => panic!("{other} is no address of an access"),
        };
        let element = vector.element().unwrap().bytes() as usize;
        let steps = self.bits();
        let bytes = context.register_mut(Register::Z(vector.number()));
        for (lane, bytes) in bytes.chunks_exact_mut(element).enumerate() {
            let value = first.wrapping_add(steps.rotate_right(5 * lane as u32) % 32);
            let size = size.min(element);
            bytes[..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
}

fn general(register: XReg) -> Register {
    match register.is_sp() {
        true => Register::Sp,
        false => Register::X(register.number()),
    }
}

fn set_base(context: &mut Context, base: XReg, value: u64) {
    context.set(
        general(base),
        if base.is_sp() { value & !15 } else { value },
    );
}

fn set_leading(predicate: &mut [u8], count: usize) {
    for (index, byte) in predicate.iter_mut().enumerate() {
        *byte = !(0xff_u16 << count.saturating_sub(8 * index).min(8)) as u8;
    }
}

fn kind_of(instruction: &Instruction, index: usize) -> Kind {
    let element = match instruction.operands()[index] {
        Operand::Z(it) => it.element(),
        Operand::ZLane(it) => it.register().element(),
        Operand::ZList(it) => it.first().element(),
        Operand::FpReg(it) => Some(it.element()),
        Operand::Tile(it) => it.element(),
        Operand::ZaVectors(it) => it.element(),
        _ => None,
    };
    let bits = element.map_or(64, |it| 8 * it.bytes().min(8));
    let name = instruction.mnemonic().as_str();
    let is_last = index + 1 == instruction.operands().len();
    match name {
        "fscale" | "ftsmul" | "ftssel" | "fexpa" if is_last => Kind::Integer(bits),
        _ if name.starts_with("bf") && bits == 16 => Kind::Bfloat,
        _ if (name.starts_with('f') || name.starts_with("bf")) && bits > 8 => Kind::Float(bits),
        _ => Kind::Integer(bits),
    }
}
