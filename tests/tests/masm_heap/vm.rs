//! A heap to build objects in, and three VMs that lay them out differently.

use std::cell::Cell;
use std::fmt::Debug;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::low_memory::LowMemory;
use arm64_tests::machine::State;
use arm64_tests::property::{check, constant};
use proptest::collection::vec;
use proptest::prelude::*;

/// Enough for the farthest field of any layout.
pub const OBJECT_BYTES: u32 = 1536;
const HEAP_BYTES: usize = 8 << 20;
/// The variables come first in the heap.
const VARIABLE_BYTES: u64 = 1024;
/// Points to the variables, or for [`Flavor::Far`] this far before them.
pub const STATE: XReg = X26;
const FAR: i32 = 32_768;

/// What fills the memory and the registers that a macro must not depend on.
#[derive(Clone)]
struct Noise {
    bytes: Vec<u8>,
    words: Vec<u64>,
    states: Vec<State>,
}

impl Noise {
    /// It does not shrink, since its thousands of numbers would use up a failing test's attempts.
    fn any() -> impl Strategy<Value = Self> {
        let parts = (vec(any::<u64>(), 1021), vec(State::any(), 7)).no_shrink();
        parts.prop_map(|(words, states)| Self {
            bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            words,
            states,
        })
    }
}

/// Too long to print. The test's seed brings it back.
impl Debug for Noise {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Noise")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// V8's presets, with everything reached through a register.
    V8,
    /// 31-bit integers, spread-out fields, and everything at an absolute address.
    Absolute,
    /// 63-bit integers, offsets that no load takes, and values as constants.
    Far,
}

pub struct Vm {
    pub flavor: Flavor,
    memory: LowMemory,
    variables: Cell<u64>,
    used: Cell<u64>,
    noise: Noise,
    /// How many times the noise has been drawn on.
    draws: Cell<usize>,
}

/// Runs `test` on a fresh VM of each flavour.
#[track_caller]
pub fn each_vm(test: impl Fn(Vm)) {
    for flavor in [Flavor::V8, Flavor::Absolute, Flavor::Far] {
        with_vm(flavor, &test);
    }
}

#[track_caller]
pub fn with_vm(flavor: Flavor, test: impl Fn(Vm)) {
    check(1, Noise::any(), |noise| test(Vm::new(flavor, noise)));
}

impl Vm {
    fn new(flavor: Flavor, noise: Noise) -> Self {
        let vm = Self {
            flavor,
            memory: LowMemory::new(HEAP_BYTES),
            variables: Cell::new(0),
            used: Cell::new(0),
            noise,
            draws: Cell::new(0),
        };
        vm.used.set(vm.start() + VARIABLE_BYTES);
        vm
    }

    /// Frees all objects and variables.
    pub fn clear(&self) {
        self.copy_in(
            self.start(),
            &vec![0; (self.used.get() - self.start()) as usize],
        );
        self.used.set(self.start() + VARIABLE_BYTES);
        self.variables.set(0);
    }

    /// The first address of the heap, which is a multiple of 1 MiB.
    pub fn start(&self) -> u64 {
        (self.memory.as_ptr().expose_provenance() as u64).next_multiple_of(1 << 20)
    }

    /// The value of [`STATE`].
    pub fn state(&self) -> u64 {
        self.start() - self.pick([0, 0, FAR as u64])
    }

    /// The one of `choices` for this flavour.
    pub fn pick<T: Clone>(&self, choices: [T; 3]) -> T {
        choices[self.flavor as usize].clone()
    }

    /// `layout`, which for V8 must be the `preset`.
    #[track_caller]
    pub fn preset<L: PartialEq + Debug>(&self, layout: L, preset: L) -> L {
        if self.flavor == Flavor::V8 {
            assert_eq!(layout, preset);
        }
        layout
    }

    /// Where this VM has what V8 has at `offset`.
    pub fn at(&self, offset: u32) -> u32 {
        self.pick([offset, 2 * offset + 16, offset + 1024])
    }

    pub fn tagging(&self) -> Tagging {
        let smi = self.pick([
            SmiFormat::Upper32,
            SmiFormat::Shifted31,
            SmiFormat::Shifted63,
        ]);
        self.preset(
            Tagging {
                smi,
                heap_tag: self.pick([1, 3, 7]),
            },
            Tagging::V8,
        )
    }

    pub fn objects(&self) -> ObjectLayout {
        self.preset(
            ObjectLayout {
                tagging: self.tagging(),
                map: self.pick([0, 8, 512]),
            },
            ObjectLayout::V8,
        )
    }

    pub fn types(&self) -> TypeLayout {
        let instance_type = self.pick([
            BitField::byte(12),
            BitField::new(18, 0, 16),
            BitField::new(600, 27, 9),
        ]);
        self.preset(
            TypeLayout {
                objects: self.objects(),
                instance_type,
            },
            TypeLayout::V8,
        )
    }

    pub fn chain(&self, null: u64) -> PrototypeChain {
        let null = self.word(null);
        self.preset(
            PrototypeChain {
                objects: self.objects(),
                prototype: self.at(16),
                null,
            },
            PrototypeChain::v8(null),
        )
    }

    /// The layout of heap numbers, and their map.
    pub fn numbers(&self) -> (HeapNumberLayout, u64) {
        let address = self.map(0x84);
        let map = self.word(address);
        let layout = HeapNumberLayout {
            objects: self.objects(),
            map,
            value: self.at(8),
            size: self.at(16),
        };
        (self.preset(layout, HeapNumberLayout::v8(map)), address)
    }

    pub fn smi(&self, value: i64) -> u64 {
        (value << self.pick([32, 1, 1])) as u64
    }

    /// The least and the greatest small integer.
    pub fn smi_range(&self) -> (i64, i64) {
        let limit = 1 << self.pick([31, 30, 62]);
        (-limit, limit - 1)
    }

    /// The value of any small integer: at either end of the range, or near an edge of an encoding.
    pub fn any_smi(&self) -> impl Strategy<Value = i64> + use<> {
        let (min, max) = self.smi_range();
        let unused = max.leading_zeros() - 1;
        prop_oneof![
            4 => constant().prop_map(move |value| value << unused >> unused),
            1 => min..min + 2,
            1 => max - 1..=max,
        ]
    }

    /// As [`smi`](Self::smi), with junk in the bits that macros ignore.
    pub fn loose_smi(&self, value: i64) -> u64 {
        self.smi(value) ^ self.pick([0, self.junk() << 32, 0])
    }

    pub fn junk(&self) -> u64 {
        *self.draw(&self.noise.words)
    }

    /// Junk in every register.
    pub fn registers(&self) -> State {
        self.draw(&self.noise.states).clone()
    }

    fn draw<'a, T>(&self, items: &'a [T]) -> &'a T {
        &items[self.draws.replace(self.draws.get() + 1) % items.len()]
    }

    pub fn tag(&self, address: u64) -> u64 {
        address + self.pick([1, 3, 7])
    }

    /// Takes zeroed memory.
    pub fn reserve(&self, bytes: u32, alignment: u32) -> u64 {
        let address = self.used.get().next_multiple_of(alignment.into());
        self.used.set(address + u64::from(bytes));
        address
    }

    /// An object full of junk.
    pub fn blob(&self) -> u64 {
        let address = self.reserve(OBJECT_BYTES, 8);
        let (noise, size) = (&self.noise.bytes, OBJECT_BYTES as usize);
        let start = self.junk() as usize % (noise.len() - size);
        self.copy_in(address, &noise[start..][..size]);
        self.tag(address)
    }

    pub fn object(&self, map: u64) -> u64 {
        self.object_with(&[(self.objects().map, map)])
    }

    pub fn object_with(&self, fields: &[(u32, u64)]) -> u64 {
        let object = self.blob();
        for &(offset, value) in fields {
            self.set(object, offset, value);
        }
        object
    }

    pub fn map(&self, instance_type: u32) -> u64 {
        let map = self.blob();
        self.set_bits(map, self.types().instance_type, instance_type);
        map
    }

    pub fn heap_number(&self, map: u64, bits: u64) -> u64 {
        self.object_with(&[(self.objects().map, map), (self.at(8), bits)])
    }

    /// A new variable: as a layout names it, and its address.
    pub fn variable(&self, value: u64) -> (Address, u64) {
        let offset = self.variables.replace(self.variables.get() + 8);
        assert!(offset < VARIABLE_BYTES);
        let address = self.start() + offset;
        self.write(address, value);
        let based = Address::Based(STATE, (address - self.state()) as i32);
        (
            self.pick([based, Address::Absolute(address), based]),
            address,
        )
    }

    pub fn word(&self, value: u64) -> Word {
        match self.flavor {
            Flavor::Far => Word::Constant(value),
            _ => Word::At(self.variable(value).0),
        }
    }

    pub fn set(&self, object: u64, offset: u32, value: u64) {
        self.write(field(object, offset), value);
    }

    pub fn set_bits(&self, object: u64, bits: BitField, value: u32) {
        for bit in 0..u64::from(bits.width) {
            let place = u64::from(bits.lsb) + bit;
            let byte = &self.bytes(field(object, bits.offset) + place / 8, 1)[0];
            byte.set(
                byte.get() & !(1 << (place % 8))
                    | (value >> bit & 1).to_le_bytes()[0] << (place % 8),
            );
        }
    }

    pub fn read(&self, address: u64) -> u64 {
        let bytes = self.bytes(address, 8);
        u64::from_le_bytes(std::array::from_fn(|place| bytes[place].get()))
    }

    pub fn write(&self, address: u64, value: u64) {
        self.copy_in(address, &value.to_le_bytes());
    }

    pub fn copy_in(&self, address: u64, bytes: &[u8]) {
        let target = self.bytes(address, bytes.len());
        // SAFETY: the lengths are equal, and cells may be written through a shared reference.
        unsafe { (target.as_ptr() as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// All the memory that is in use.
    pub fn snapshot(&self) -> Vec<u8> {
        let cells = self.bytes(self.start(), (self.used.get() - self.start()) as usize);
        // SAFETY: nothing writes to the cells while they are copied.
        unsafe { std::slice::from_raw_parts(cells.as_ptr().cast::<u8>(), cells.len()) }.to_vec()
    }

    fn bytes(&self, address: u64, len: usize) -> &[Cell<u8>] {
        &self.memory[address as usize - self.memory.as_ptr().addr()..][..len]
    }
}

/// The address of the field at `offset` in the tagged `object`.
pub fn field(object: u64, offset: u32) -> u64 {
    (object & !7) + u64::from(offset)
}
