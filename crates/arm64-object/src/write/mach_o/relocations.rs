//! Mach-O's relocations.

use object::RelocationFlags;
use object::macho::*;
use object::write;

use super::{File, flags_of};
use crate::{Definition, Format, Relocation, RelocationKind, SectionId};

/// An instruction's addend is in a record of its own, as a signed number of 24 bits.
const ADDEND_LIMIT: i64 = 1 << 23;

/// A type of relocation, whether it counts from the pc, and the size of its field in bytes.
type Shape = (u8, bool, u8);

impl File<'_> {
    pub(super) fn add_relocation(
        &mut self,
        home: SectionId,
        relocation: &Relocation,
    ) -> Result<(), &'static str> {
        use RelocationKind::*;

        let (kind, offset) = (relocation.kind, relocation.offset);
        let shape = shape(kind).filter(|_| kind.is_in(Format::MachO));
        let shape = shape.ok_or("Mach-O has no such relocation")?;
        let (section, symbol) = (&self.object[home], &self.object.symbols[relocation.symbol]);

        // Debuggers read an object as it is, so there a field holds the whole address.
        let is_for_debuggers = flags_of(section) & S_ATTR_DEBUG != 0;
        if let (Address(_), Definition::Section(target), true) =
            (kind, symbol.definition, is_for_debuggers)
        {
            let address = self.addresses[target.0 as usize].wrapping_add(symbol.value);
            let target = self.output.section_symbol(self.sections[target.0 as usize]);
            let address = relocation.addend.wrapping_add_unsigned(address);
            return self.push(home, offset, shape, target, address);
        }

        let reach = match kind {
            // A linker finds a frame's function by its symbol alone.
            Distance(_) if section.name == "__TEXT,__eh_frame" => 1,
            Address(_) | Distance(_) | Difference { .. } => u64::MAX,
            Call26 | Jump26 | Page21 | PageOffset12 | ScaledPageOffset12(_) => {
                ADDEND_LIMIT.saturating_sub(relocation.addend.max(0)).max(1) as u64
            }
            _ if relocation.addend != 0 => return Err("such a relocation takes no addend"),
            _ => 1,
        };
        let (base, distance) = self.base_of(relocation.symbol, reach)?;
        let mut addend = relocation.addend.wrapping_add_unsigned(distance);
        let minus = match kind {
            Difference { minus, .. } => Some(self.base_of(minus, u64::MAX)?),
            Distance(_) => Some(self.base_at(home, offset.into(), u64::MAX)),
            _ => None,
        };
        if let Some((minus, distance)) = minus {
            self.push(
                home,
                offset,
                (ARM64_RELOC_SUBTRACTOR, false, shape.2),
                minus,
                0,
            )?;
            addend = addend.wrapping_sub_unsigned(distance);
        }
        self.push(home, offset, shape, base, addend)
    }

    fn push(
        &mut self,
        home: SectionId,
        offset: u32,
        (r_type, r_pcrel, size): Shape,
        symbol: write::SymbolId,
        addend: i64,
    ) -> Result<(), &'static str> {
        match (r_type, size) {
            (ARM64_RELOC_UNSIGNED, 8) => {}
            (ARM64_RELOC_UNSIGNED, _) if i32::try_from(addend).is_ok() => {}
            _ if (-ADDEND_LIMIT..ADDEND_LIMIT).contains(&addend) => {}
            _ => return Err("the addend is too large for Mach-O"),
        }
        let relocation = write::Relocation {
            offset: offset.into(),
            symbol,
            addend,
            flags: RelocationFlags::MachO {
                r_type,
                r_pcrel,
                r_length: size.ilog2() as u8,
            },
        };
        let added = self
            .output
            .add_relocation(self.sections[home.0 as usize], relocation);
        added.map_err(|_| "it is outside the section's bytes")
    }
}

fn shape(kind: RelocationKind) -> Option<Shape> {
    use RelocationKind::*;

    Some(match kind {
        Address(size) | Distance(size) | Difference { size, .. } => {
            (ARM64_RELOC_UNSIGNED, false, size)
        }
        Call26 | Jump26 => (ARM64_RELOC_BRANCH26, true, 4),
        Page21 => (ARM64_RELOC_PAGE21, true, 4),
        PageOffset12 | ScaledPageOffset12(_) => (ARM64_RELOC_PAGEOFF12, false, 4),
        GotPage21 => (ARM64_RELOC_GOT_LOAD_PAGE21, true, 4),
        GotPageOffset12 => (ARM64_RELOC_GOT_LOAD_PAGEOFF12, false, 4),
        GotRelative32 => (ARM64_RELOC_POINTER_TO_GOT, true, 4),
        GotAbsolute64 => (ARM64_RELOC_POINTER_TO_GOT, false, 8),
        DescriptorPage21 => (ARM64_RELOC_TLVP_LOAD_PAGE21, true, 4),
        DescriptorPageOffset12 => (ARM64_RELOC_TLVP_LOAD_PAGEOFF12, false, 4),
        Branch19 | Branch14 | Literal19 | Address21 | Elf(_) => return None,
    })
}
