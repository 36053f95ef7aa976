//! The memory of a VM, and its objects.
//!
//! An object is a 32-bit count of references, its number, a pointer to its map, and its slots. No
//! reference has a tag.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

/// Points to the heap's start, where the variables are.
pub const STATE: XReg = X26;
pub const NUMBER: u32 = 4;
pub const MAP: u32 = 8;
pub const FIRST_SLOT: u32 = 16;
/// The count of the permanent object.
pub const IMMORTAL: u32 = 3 << 30;

/// The size and alignment of each area of the heap.
pub const AREA: u64 = 1 << 16;
/// The variables and the permanent objects, a table, and two spaces.
const AREAS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Leaf,
    Pair,
    Array,
}

impl Kind {
    pub fn slots(self) -> usize {
        [0, 2, 24][self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Variable {
    Top,
    Limit,
    TopFrame,
    /// The table's address, biased for the heap's start.
    Table,
    IsMarking,
    Queue,
    QueueIndex,
}

impl Variable {
    pub const fn address(self) -> Address {
        Address::Based(STATE, 8 * self as i32)
    }

    pub const fn word(self) -> Word {
        Word::At(self.address())
    }
}

pub struct Heap {
    tagging: Tagging,
    memory: Vec<Cell<u64>>,
}

impl Heap {
    pub fn new(tagging: Tagging) -> Self {
        let memory = vec![Cell::new(0); ((AREAS + 1) * AREA / 8) as usize];
        let heap = Self { tagging, memory };
        heap.write(heap.permanent(), IMMORTAL);
        heap.write(heap.permanent() + u64::from(MAP), heap.map(Kind::Leaf));
        heap
    }

    pub fn start(&self) -> u64 {
        (self.memory.as_ptr().expose_provenance() as u64).next_multiple_of(AREA)
    }

    pub fn permanent(&self) -> u64 {
        self.start() + 256
    }

    /// Only its address matters.
    pub fn map(&self, kind: Kind) -> u64 {
        self.start() + 512 + 8 * kind as u64
    }

    /// Memory for a collector's own data.
    pub fn table(&self) -> u64 {
        self.start() + AREA
    }

    /// One of the two spaces for objects.
    pub fn space(&self, index: usize) -> Range<u64> {
        let start = self.start() + (2 + index as u64) * AREA;
        start..start + AREA
    }

    /// The address of the table's byte for `address`, where each is for 2 to the `shift` bytes.
    pub fn table_byte(&self, address: u64, shift: u8) -> u64 {
        self.table() + ((address - self.start()) >> shift)
    }

    /// Fills such a table with `byte`, and tells the code where it is.
    pub fn reset_table(&self, shift: u8, byte: u8) {
        self.set(Variable::Table, self.table() - (self.start() >> shift));
        self.fill(
            self.table()..self.table_byte(self.space(1).end, shift),
            byte,
        );
    }

    /// The address and the mask of an object's bit, in a table with a bit for each 8 bytes.
    fn side_bit(&self, object: u64) -> (u64, u8) {
        (self.table_byte(object, 6), 1 << (object / 8 % 8))
    }

    /// Sets or clears that bit, and says whether it was set.
    pub fn replace_side_bit(&self, object: u64, is_set: bool) -> bool {
        let (address, mask) = self.side_bit(object);
        let byte: u8 = self.read(address);
        self.write(address, if is_set { byte | mask } else { byte & !mask });
        byte & mask != 0
    }

    pub fn get(&self, variable: Variable) -> u64 {
        self.read(self.start() + 8 * variable as u64)
    }

    pub fn set(&self, variable: Variable, value: u64) {
        self.write(self.start() + 8 * variable as u64, value);
    }

    pub fn read<T: Copy>(&self, address: u64) -> T {
        // SAFETY: the tests read only integers, in this heap or in the frames of their code.
        unsafe { with_exposed_provenance::<T>(address as usize).read() }
    }

    pub fn write<T: Copy>(&self, address: u64, value: T) {
        // SAFETY: as for reading. The heap is made of cells.
        unsafe { with_exposed_provenance_mut::<T>(address as usize).write(value) }
    }

    pub fn fill(&self, range: Range<u64>, byte: u8) {
        let start = with_exposed_provenance_mut::<u8>(range.start as usize);
        // SAFETY: as for one write.
        unsafe { start.write_bytes(byte, range.end.saturating_sub(range.start) as usize) }
    }

    /// What `object` is, unless it has been freed.
    pub fn kind(&self, object: u64) -> Option<Kind> {
        let is_inside = (self.start()..self.space(1).end).contains(&object) && object % 8 == 0;
        let map: u64 = is_inside.then(|| self.read(object + u64::from(MAP)))?;
        [Kind::Leaf, Kind::Pair, Kind::Array]
            .into_iter()
            .find(|&kind| self.map(kind) == map)
    }

    pub fn number(&self, object: u64) -> u32 {
        self.read(object + u64::from(NUMBER))
    }

    pub fn size(&self, kind: Kind) -> u64 {
        u64::from(FIRST_SLOT) + kind.slots() as u64 * u64::from(self.tagging.field_size())
    }

    /// The addresses of the slots of `object`.
    pub fn slots(&self, object: u64) -> impl Iterator<Item = u64> + use<> {
        let end = object + self.size(self.kind(object).unwrap_or(Kind::Leaf));
        (object + u64::from(FIRST_SLOT)..end).step_by(self.tagging.field_size() as usize)
    }

    /// The objects that lie one after the other in `range`.
    pub fn objects(&self, range: Range<u64>) -> Vec<u64> {
        let (mut objects, mut object) = (Vec::new(), range.start);
        while object < range.end {
            objects.push(object);
            object += self.size(self.kind(object).unwrap());
        }
        objects
    }

    /// Copies `object` to `top`, which it advances.
    pub fn copy(&self, object: u64, top: &mut u64) -> u64 {
        let (copy, size) = (*top, self.size(self.kind(object).unwrap()));
        for offset in (0..size).step_by(8) {
            self.write::<u64>(copy + offset, self.read(object + offset));
        }
        *top += size;
        copy
    }

    /// A compressed reference counts words from the heap's start.
    pub fn load(&self, slot: u64) -> u64 {
        match self.tagging.field_size() {
            8 => self.read(slot),
            _ => match self.read::<u32>(slot) {
                0 => 0,
                words => self.start() + 8 * u64::from(words),
            },
        }
    }

    pub fn store(&self, slot: u64, value: u64) {
        match self.tagging.field_size() {
            8 => self.write(slot, value),
            _ => self.write(slot, (value.saturating_sub(self.start()) / 8) as u32),
        }
    }
}

/// Untagged references, as HotSpot has them with and without compression.
pub fn untagged(is_compressed: bool) -> Tagging {
    let tagging = Tagging::new(ValueFormat::Untagged).with_maps(MapFormat::Pointer);
    match is_compressed {
        true => tagging.with_references(References::Scaled {
            base: Some(STATE),
            shift: 3,
        }),
        false => tagging,
    }
}
