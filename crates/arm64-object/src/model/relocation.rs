//! What a linker fills in.

use core::ops::RangeInclusive;

use super::{Format, SymbolId};

/// A field that holds something of `symbol + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relocation {
    /// Where the instruction or the data is in its section.
    pub offset: u32,
    /// What is written there.
    pub kind: RelocationKind,
    /// It may be temporary: each format has its own way to refer to those.
    pub symbol: SymbolId,
    /// In bytes.
    pub addend: i64,
}

/// What a [`Relocation`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelocationKind {
    /// The address, as data of so many bytes.
    Address(u8),
    /// The distance from the field itself, as data of so many bytes.
    Distance(u8),
    /// The distance from another symbol, as data. For ELF that one must be in the field's section.
    Difference {
        /// In bytes.
        size: u8,
        /// What is subtracted.
        minus: SymbolId,
    },
    /// `bl`.
    Call26,
    /// `b`.
    Jump26,
    /// `b.cond`, `cbz` and `cbnz`. ELF only.
    Branch19,
    /// `tbz` and `tbnz`. ELF only.
    Branch14,
    /// A load of a literal. ELF only.
    Literal19,
    /// `adr`. ELF only.
    Address21,
    /// `adrp`: `@PAGE`.
    Page21,
    /// The low 12 bits, in an `add`: `:lo12:` or `@PAGEOFF`.
    PageOffset12,
    /// The same in a load or a store, whose size in bytes is 2 to this power.
    ScaledPageOffset12(u8),
    /// `adrp` of the symbol's entry in the global offset table: `:got:` or `@GOTPAGE`.
    GotPage21,
    /// The `ldr` that follows it: `:got_lo12:` or `@GOTPAGEOFF`.
    GotPageOffset12,
    /// The distance from the field to that entry, as four bytes: `@GOTPCREL`, or `@GOT - .`.
    GotRelative32,
    /// The address of that entry, as eight bytes: `@GOT`. Mach-O only.
    GotAbsolute64,
    /// `adrp` of a thread-local variable's descriptor: `@TLVPPAGE`. Mach-O only.
    DescriptorPage21,
    /// The `ldr` that follows it: `@TLVPPAGEOFF`. Mach-O only.
    DescriptorPageOffset12,
    /// Any other of ELF's, by its number: those for `movz` and `movk`, for threads, and so on.
    Elf(u16),
}

impl RelocationKind {
    /// Whether `format` has such a relocation.
    pub fn is_in(self, format: Format) -> bool {
        use RelocationKind::*;

        match self {
            Address(size) | Distance(size) | Difference { size, .. } => {
                matches!(size, 4 | 8) || (size == 2 && format == Format::Elf)
            }
            ScaledPageOffset12(log2) => log2 <= 4,
            Call26 | Jump26 | Page21 | PageOffset12 => true,
            GotPage21 | GotPageOffset12 | GotRelative32 => true,
            Branch19 | Branch14 | Literal19 | Address21 | Elf(_) => format == Format::Elf,
            GotAbsolute64 | DescriptorPage21 | DescriptorPageOffset12 => format == Format::MachO,
        }
    }

    /// The addends that such a relocation can have in `format`.
    pub fn addends(self, format: Format) -> RangeInclusive<i64> {
        use RelocationKind::*;

        // Mach-O keeps the addend of data in the field, and an instruction's in a record of its own.
        let bits = match self {
            _ if format == Format::Elf => 64,
            Address(8) | Distance(8) | Difference { size: 8, .. } => 64,
            Address(_) | Distance(_) | Difference { .. } => 32,
            Call26 | Jump26 | Page21 | PageOffset12 | ScaledPageOffset12(_) => 24,
            _ => return 0..=0,
        };
        i64::MIN >> (64 - bits)..=i64::MAX >> (64 - bits)
    }
}
