//! Mach-O's relocations.

use alloc::vec::Vec;
use core::mem;

use object::LittleEndian;
use object::macho::{self, *};

use super::atoms::Atoms;
use super::flags_of;
use crate::{Definition, Error, Format, Object, Relocation, RelocationKind, SectionId};

pub(super) const RECORD_SIZE: usize = size_of::<macho::Relocation<LittleEndian>>();

const TOO_LARGE: &str = "the addend is too large for Mach-O";

/// A type of relocation, whether it counts from the pc, and the size of its field in bytes.
type Shape = (u8, bool, u8);

/// The records of one section.
struct Records<'a, 'b> {
    atoms: &'a mut Atoms<'b>,
    addresses: &'a [u64],
    home: SectionId,
    list: Vec<RelocationInfo>,
}

/// Turns the relocations of each section into records, whose symbols are still those of `object`.
/// The addends of data go into the section's bytes.
pub(super) fn take(
    object: &mut Object,
    addresses: &[u64],
) -> Result<Vec<Vec<RelocationInfo>>, Error> {
    let (mut atoms, mut all) = (Atoms::new(object), Vec::new());
    for home in (0..addresses.len() as u32).map(SectionId) {
        let relocations = mem::take(&mut atoms.object[home].relocations);
        let mut records = Records {
            atoms: &mut atoms,
            addresses,
            home,
            list: Vec::with_capacity(relocations.len()),
        };
        // Apple's linker expects them from the last to the first.
        for relocation in relocations.iter().rev() {
            records.add(relocation).map_err(|reason| {
                let object = &records.atoms.object;
                object.refuse(&object[home], relocation, reason)
            })?;
        }
        all.push(records.list);
    }
    Ok(all)
}

impl Records<'_, '_> {
    fn add(&mut self, relocation: &Relocation) -> Result<(), &'static str> {
        use RelocationKind::*;

        let (kind, offset) = (relocation.kind, relocation.offset);
        let shape = shape(kind).filter(|_| kind.is_in(Format::MachO));
        let (r_type, r_pcrel, size) = shape.ok_or("Mach-O has no such relocation")?;
        let addends = kind.addends(Format::MachO);
        let (least, most) = (*addends.start(), *addends.end());
        if !addends.contains(&relocation.addend) {
            return Err(match most {
                0 => "such a relocation takes no addend",
                _ => TOO_LARGE,
            });
        }
        let record = |r_type, r_symbolnum, r_extern| RelocationInfo {
            r_address: offset,
            r_symbolnum,
            r_pcrel: r_pcrel && r_type != ARM64_RELOC_ADDEND,
            r_length: size.ilog2() as u8,
            r_extern,
            r_type,
        };
        let object = &self.atoms.object;
        let (section, symbol) = (&object[self.home], &object.symbols[relocation.symbol]);

        // Debuggers read an object as it is, so there a field holds the whole address.
        let is_for_debuggers = flags_of(section) & S_ATTR_DEBUG != 0;
        if let (Address(_), Definition::Section(target), true) =
            (kind, symbol.definition, is_for_debuggers)
        {
            let address = self.addresses[target.0 as usize].wrapping_add(symbol.value);
            let address = relocation.addend.wrapping_add_unsigned(address);
            if !addends.contains(&address) {
                return Err(TOO_LARGE);
            }
            self.list.push(record(r_type, target.0 + 1, false));
            self.store(offset, size, address);
            return Ok(());
        }

        // Each base is so near that its distance leaves the addend in range.
        let reach = match kind {
            // A linker finds a frame's function by its symbol alone.
            Distance(_) if section.name == "__TEXT,__eh_frame" => 0,
            _ => most.abs_diff(relocation.addend.max(0)),
        };
        let (base, distance) = self.atoms.base_of(relocation.symbol, reach)?;
        let mut addend = relocation.addend.wrapping_add_unsigned(distance);
        let reach = addend.abs_diff(least);
        let minus = match kind {
            Difference { minus, .. } => Some(self.atoms.base_of(minus, reach)?),
            Distance(_) => Some(self.atoms.base_at(self.home, offset.into(), reach)),
            _ => None,
        };
        if let Some((minus, distance)) = minus {
            self.list
                .push(record(ARM64_RELOC_SUBTRACTOR, minus.0, true));
            addend = addend.wrapping_sub_unsigned(distance);
        }
        match r_type {
            _ if addend == 0 => {}
            ARM64_RELOC_UNSIGNED => self.store(offset, size, addend),
            _ => (self.list).push(record(ARM64_RELOC_ADDEND, addend as u32 & 0xff_ffff, false)),
        }
        self.list.push(record(r_type, base.0, true));
        Ok(())
    }

    fn store(&mut self, offset: u32, size: u8, value: i64) {
        let field = &mut self.atoms.object[self.home].bytes[offset as usize..][..size.into()];
        field.copy_from_slice(&value.to_le_bytes()[..size.into()]);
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
