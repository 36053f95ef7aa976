//! The literals that wait for an island, without duplicates.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::internal::Buffer;
use arm64_asm::{ErrorKind, PatchKind, Reference, RelocationKind, RelocationTarget};

use crate::far::split_target;

/// A constant in memory. Floats are here by their bits, so that 0.0 and -0.0 stay apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Literal {
    halves: [u64; 2],
    bytes: u32,
    /// For the address of a symbol, its import plus one; the first half is then the addend.
    symbol: u32,
}

impl Literal {
    /// The low `bytes` bytes of `bits`: 4, 8 or 16. The others are zero.
    #[inline]
    pub fn new(bits: u128, bytes: u32) -> Self {
        Self {
            halves: [bits as u64, (bits >> 64) as u64],
            bytes,
            symbol: 0,
        }
    }

    /// The address of something outside the code.
    pub fn address(target: RelocationTarget) -> Self {
        let (import, value) = split_target(target);
        Self {
            symbol: import.map_or(0, |import| import + 1),
            ..Self::new(value.into(), 8)
        }
    }

    /// The symbol whose address it is, if any.
    fn target(self) -> Option<RelocationTarget> {
        let (import, addend) = (self.symbol.checked_sub(1)?, self.halves[0] as i64);
        Some(RelocationTarget::Symbol { import, addend })
    }

    /// 0, 1 or 2, for 4, 8 or 16 bytes.
    #[inline]
    fn size_index(self) -> usize {
        self.bytes as usize / 8
    }

    #[inline]
    fn hash(self) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let [low, high] = self.halves;
        let mixed = low ^ (high ^ u64::from(self.symbol)).wrapping_mul(GOLDEN);
        // Doubles differ in their upper bits, which a product would not spread.
        ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 40) as usize
    }
}

/// A load whose field is still zero.
#[derive(Clone, Copy, Debug)]
struct Load {
    at: u32,
    entry: u32,
    location: &'static Location<'static>,
}

/// Constants that were chosen to collide cost a second copy after this many probes, not time.
const MAX_PROBES: usize = 64;

/// The hash table is kept this sparse, because each collision is a mispredicted branch.
const SLOTS_PER_ENTRY: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Pool {
    /// Each literal, and once it is placed its offset.
    entries: Vec<(Literal, u32)>,
    loads: Vec<Load>,
    /// The patchable ones: each one's index in `loads`, and its tag.
    patchable: Vec<(usize, u64)>,
    /// A hash table of indices in `entries`, plus one.
    table: Vec<u32>,
    /// The bytes of the literals of 4, 8 and 16 bytes.
    bytes_by_size: [u32; 3],
}

impl Pool {
    #[inline]
    pub fn clear(&mut self) {
        if !self.loads.is_empty() {
            // The next pool is probably as large, but a small one should not clear a large table.
            self.table
                .truncate((self.entries.len() * 2 * SLOTS_PER_ENTRY).next_power_of_two());
            self.table.fill(0);
            self.entries.clear();
            self.loads.clear();
            self.patchable.clear();
            self.bytes_by_size = [0; 3];
        }
    }

    /// The offset of the oldest load.
    #[inline]
    pub fn first_use(&self) -> Option<u32> {
        self.loads.first().map(|load| load.at)
    }

    /// The most bytes that placing it takes, with padding. An empty pool counts its padding too,
    /// so that the first literal adds no more than any other.
    pub fn size(&self) -> i64 {
        i64::from(self.bytes()) + 12
    }

    fn bytes(&self) -> u32 {
        self.bytes_by_size.iter().sum()
    }

    /// Notes that the instruction at `at` loads `literal`.
    #[track_caller]
    pub fn add(&mut self, at: u32, literal: Literal) {
        if self.entries.len() * SLOTS_PER_ENTRY >= self.table.len() {
            self.grow();
        }
        let entry = self.find_or_enter(literal, self.entries.len() as u32);
        if entry as usize == self.entries.len() {
            self.entries.push((literal, 0));
            self.bytes_by_size[literal.size_index()] += literal.bytes;
        }
        self.loads.push(Load {
            at,
            entry,
            location: Location::caller(),
        });
    }

    /// Notes that the instruction at `at` loads eight bytes that no other load may share.
    #[track_caller]
    pub fn add_patchable(&mut self, at: u32, mut literal: Literal, tag: u64) {
        self.patchable.push((self.loads.len(), tag));
        // The upper half is never written, and makes the literal unlike any other.
        literal.halves[1] = u64::from(at) + 1;
        self.add(at, literal);
    }

    /// The entry that has `literal`. If there is none, `new` is entered for it.
    #[inline]
    fn find_or_enter(&mut self, literal: Literal, new: u32) -> u32 {
        let (hash, mask) = (literal.hash(), self.table.len() - 1);
        for probe in 0..MAX_PROBES {
            let slot = &mut self.table[(hash + probe) & mask];
            match slot.checked_sub(1) {
                Some(entry) if self.entries[entry as usize].0 == literal => return entry,
                Some(_) => {}
                None => {
                    *slot = new + 1;
                    break;
                }
            }
        }
        new
    }

    #[cold]
    fn grow(&mut self) {
        let len = (self.table.len() * 4).max(64);
        self.table.clear();
        self.table.resize(len, 0);
        for entry in 0..self.entries.len() {
            self.find_or_enter(self.entries[entry].0, entry as u32);
        }
    }

    /// Writes the literals, the largest first so that each is aligned, and fills in their loads.
    #[track_caller]
    pub fn place(&mut self, buffer: &mut Buffer) {
        let [_, of_8, of_16] = self.bytes_by_size;
        buffer.pad_data(if of_16 > 0 {
            16
        } else if of_8 > 0 {
            8
        } else {
            4
        });
        let start = buffer.cursor();
        let Some(memory) = buffer.put_zeros(self.bytes() as usize) else {
            return;
        };

        let mut next = [of_16 + of_8, of_16, 0];
        let mut has_symbols = false;
        for (literal, offset) in &mut self.entries {
            let next = &mut next[literal.size_index()];
            let bytes = &mut memory[*next as usize..];
            match literal.bytes {
                _ if literal.symbol != 0 => has_symbols = true,
                4 => bytes[..4].copy_from_slice(&(literal.halves[0] as u32).to_le_bytes()),
                8 => bytes[..8].copy_from_slice(&literal.halves[0].to_le_bytes()),
                _ => {
                    bytes[..16].copy_from_slice(literal.halves.map(u64::to_le_bytes).as_flattened())
                }
            }
            *offset = start + *next;
            *next += literal.bytes;
        }
        if has_symbols {
            self.add_relocations(buffer);
        }
        for &Load {
            at,
            entry,
            location,
        } in &self.loads
        {
            match Reference::Literal19.encode((self.entries[entry as usize].1 - at).into()) {
                Some(field) => buffer.rewrite(at, buffer.word_at(at) | field),
                None => {
                    let message = "the block is too large for a literal in it to be within 1 MiB";
                    buffer.fail_at(
                        ErrorKind::OutOfReach,
                        at,
                        location,
                        format_args!("{message}"),
                    );
                }
            }
        }
        for &(load, tag) in &self.patchable {
            let Load { at, entry, .. } = self.loads[load];
            let literal = self.entries[entry as usize].1;
            buffer.add_patch_point(tag, PatchKind::Constant, at, literal);
        }
        self.clear();
    }

    fn add_relocations(&self, buffer: &mut Buffer) {
        for &(literal, offset) in &self.entries {
            if let Some(target) = literal.target() {
                buffer.add_relocation(offset, RelocationKind::Address64, target);
            }
        }
    }
}
