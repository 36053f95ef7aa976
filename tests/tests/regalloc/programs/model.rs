//! What a function must do, as Rust on a map of its virtual registers.

use std::collections::{BTreeSet, HashMap};

use arm64_masm::asm::operand::size::GeneralSize;
use arm64_masm::asm::operand::{Gpr, MemMode, Shift};
use arm64_masm::{AnyReg, Place, Value};
use arm64_regalloc::prelude::*;

/// Where the model goes after an effect.
pub enum Then {
    Next,
    Jump(Label),
    Return(Vec<u128>),
}

impl From<()> for Then {
    fn from((): ()) -> Self {
        Self::Next
    }
}

impl From<Option<Label>> for Then {
    fn from(taken: Option<Label>) -> Self {
        taken.map_or(Self::Next, Self::Jump)
    }
}

/// The meaning of some instructions, and the kind of step that wrote them.
pub struct Effect(pub &'static str, pub Box<dyn Fn(&mut Model) -> Then>);

/// The effects of a function. The first run is its hot code, and each other is a piece of cold code.
#[derive(Default)]
pub struct Script {
    pub runs: Vec<Vec<Effect>>,
    /// A run, and an index in it.
    pub labels: HashMap<Label, (usize, usize)>,
}

impl Script {
    /// Gives the results, and adds the kinds of steps that ran to `reached`.
    pub fn run(&self, model: &mut Model, reached: &mut BTreeSet<&'static str>) -> Vec<u128> {
        let (mut run, mut index) = (0, 0);
        loop {
            let Effect(kind, effect) = &self.runs[run][index];
            reached.insert(kind);
            match effect(model) {
                Then::Next => index += 1,
                Then::Jump(label) => (run, index) = self.labels[&label],
                Then::Return(results) => return results,
            }
        }
    }
}

/// Reading a register that has not been written is a panic, and so a mistake in the test.
pub struct Model {
    general: HashMap<XReg, u64>,
    vectors: HashMap<VReg, u128>,
    pub arguments: Vec<u128>,
    /// The operands of the last comparison, sign-extended.
    pub compared: (i64, i64),
    /// The function's memory, and after it the stack slots.
    pub memory: Vec<u8>,
    address: u64,
}

pub fn low_bytes(value: u128, bytes: usize) -> u128 {
    value & u128::MAX >> (128 - 8 * bytes)
}

pub fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The number that `bits` stand for in a register of `width`.
pub fn number(bits: u64, width: Width, sign: Signedness) -> i128 {
    match sign {
        Signedness::Signed => signed(bits, width.bits()).into(),
        Signedness::Unsigned => (bits & width.mask()).into(),
    }
}

/// The conditions that [`compares`] knows.
pub const CONDITIONS: [Cond; 6] = [Cond::Ne, Cond::Eq, Cond::Lt, Cond::Ge, Cond::Hi, Cond::Ls];

pub fn compares((a, b): (i64, i64), cond: Cond) -> bool {
    match cond {
        Cond::Ne => a != b,
        Cond::Eq => a == b,
        Cond::Lt => a < b,
        Cond::Ge => a >= b,
        Cond::Hi => a as u64 > b as u64,
        Cond::Ls => a as u64 <= b as u64,
        _ => unreachable!("{cond} is not in the list"),
    }
}

impl Model {
    pub fn new(address: u64, memory: Vec<u8>, arguments: Vec<u128>) -> Self {
        Self {
            general: HashMap::from([(XZR, 0)]),
            vectors: HashMap::new(),
            arguments,
            compared: (0, 0),
            memory,
            address,
        }
    }

    pub fn get<Size: GeneralSize>(&self, register: Gpr<Size>) -> u64 {
        self.general[&register.x()] & register.width().mask()
    }

    pub fn set<Size: GeneralSize>(&mut self, register: Gpr<Size>, value: u64) {
        (self.general).insert(register.x(), value & register.width().mask());
    }

    pub fn vector(&self, register: VReg) -> u128 {
        self.vectors[&register]
    }

    pub fn set_vector(&mut self, register: VReg, value: u128) {
        self.vectors.insert(register, value);
    }

    pub fn double(&self, register: DReg) -> f64 {
        f64::from_bits(self.vector(register.v()) as u64)
    }

    pub fn read(&self, register: impl Into<AnyReg>) -> u128 {
        match register.into() {
            AnyReg::General(register) => self.get(register).into(),
            all @ AnyReg::Float(one) => low_bytes(self.vector(one.v()), all.bytes() as usize),
            _ => unreachable!(),
        }
    }

    pub fn write(&mut self, register: impl Into<AnyReg>, value: u128) {
        match register.into() {
            AnyReg::General(register) => self.set(register, value as u64),
            all @ AnyReg::Float(one) => {
                self.set_vector(one.v(), low_bytes(value, all.bytes() as usize));
            }
            _ => unreachable!(),
        }
    }

    pub fn holds(&self, cond: Cond) -> bool {
        compares(self.compared, cond)
    }

    pub fn source(&self, source: impl Into<Source>, width: Width) -> u64 {
        let whole = match source.into() {
            Source::Constant(value) => value as u64,
            Source::Register(register) => self.get(register),
            Source::Shifted(it) if it.shift() == Shift::Lsl => {
                self.get(it.register()) << it.amount()
            }
            Source::Shifted(it) => self.get(it.register()) >> it.amount(),
            Source::Extended(it) => {
                (signed(self.get(it.register()), it.extend().bits()) << it.amount()) as u64
            }
            _ => unreachable!("the steps make no other source"),
        };
        whole & width.mask()
    }

    /// The numbers in `rn` and `source`.
    pub fn numbers(&self, sign: Signedness, rn: Reg, source: Source) -> (i128, i128) {
        let of = |source: Source| number(self.source(source, rn.width()), rn.width(), sign);
        (of(rn.into()), of(source))
    }

    /// What `cmp` would compare.
    pub fn comparison(&self, rn: Reg, source: Source) -> (i64, i64) {
        let (a, b) = self.numbers(Signedness::Signed, rn, source);
        (a as i64, b as i64)
    }

    /// The index in the memory of an access. It updates the base as the access does.
    pub fn access(&mut self, address: Mem) -> usize {
        let base = self.get(address.base());
        let (offset, step) = match address.mode() {
            MemMode::Offset(offset) => (offset as u64, 0),
            MemMode::PreIndex(step) => (step as u64, step as u64),
            MemMode::PostIndex(step) => (0, step as u64),
            MemMode::Indexed(index) => {
                (self.get(index.register()) << index.amount().unwrap_or(0), 0)
            }
            _ => unreachable!("the steps make no other address"),
        };
        self.set(address.base(), base.wrapping_add(step));
        (base.wrapping_add(offset) - self.address) as usize
    }

    pub fn load(&self, index: usize, bytes: usize) -> u128 {
        let bytes = self.memory[index..][..bytes].iter().rev();
        bytes.fold(0, |all, &byte| all << 8 | u128::from(byte))
    }

    pub fn store(&mut self, index: usize, bytes: usize, value: u128) {
        self.memory[index..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }

    /// The value of an argument or of a move's source, of so many `bytes`.
    pub fn value(&mut self, value: Value, bytes: usize) -> u128 {
        let whole = match value {
            Value::Place(Place::Register(register)) => self.read(register),
            Value::Place(Place::Memory(address)) => {
                let index = self.access(address);
                self.load(index, bytes)
            }
            Value::Integer(constant) => constant as u128,
            Value::Single(constant) => constant.to_bits().into(),
            Value::Double(constant) => constant.to_bits().into(),
            Value::Vector(constant) => constant,
            Value::Address(address) => (self.access(address) as u64 + self.address).into(),
            _ => unreachable!("the steps make no other value"),
        };
        low_bytes(whole, bytes)
    }

    pub fn values(&mut self, values: &[Value], types: &[CType]) -> Vec<u128> {
        let value = |(&value, ty): (&Value, &CType)| self.value(value, ty.size());
        values.iter().zip(types).map(value).collect()
    }
}
