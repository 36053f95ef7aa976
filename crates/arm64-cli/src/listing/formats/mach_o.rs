//! What only Mach-O has: the tables of the data among its code, and of its slots.

use object::macho::*;
use object::read::macho::{MachHeader, MachOFile, Nlist};
use object::{Endianness, Object, ObjectSegment, ReadRef, SymbolIndex, U32};

use crate::listing::symbols::{Name, Symbols};

/// It is `None` without a readable table.
pub fn add_data<Mach>(symbols: &mut Symbols<'_>, file: &MachOFile<'_, Mach>) -> Option<()>
where
    Mach: MachHeader<Endian = Endianness>,
{
    let (endian, commands) = (file.endian(), file.macho_load_commands().ok()?);
    let command = (commands.map_while(Result::ok)).find(|it| it.cmd() == LC_DATA_IN_CODE)?;
    let table: &LinkeditDataCommand<Endianness> = command.data().ok()?;
    let count = table.datasize.get(endian) as usize / size_of::<DataInCodeEntry<Endianness>>();
    let entries: &[DataInCodeEntry<Endianness>] = (file
        .data()
        .read_slice_at(table.dataoff.get(endian).into(), count))
    .ok()?;

    // A linked file counts from its header, which starts `__TEXT`. An object counts from 0.
    let text = file.segments().find(|it| it.name() == Ok(Some("__TEXT")));
    let base = text.map_or(0, |segment| segment.address());
    let start = |entry: &DataInCodeEntry<_>| base.saturating_add(entry.offset.get(endian).into());
    let end =
        |entry: &DataInCodeEntry<_>| start(entry).saturating_add(entry.length.get(endian).into());
    for run in entries.chunk_by(|entry, next| end(entry) == start(next)) {
        symbols.add_data(0, start(run.first()?)..end(run.last()?));
    }
    Some(())
}

/// Each section of slots has a run of the *indirect* table, which holds the indices of symbols.
pub fn add_slots<'a>(
    symbols: &mut Symbols<'a>,
    file: &MachOFile<'a, MachHeader64<Endianness>>,
) -> Option<()> {
    let (endian, commands) = (file.endian(), file.macho_load_commands().ok()?);
    let command = (commands.map_while(Result::ok)).find_map(|it| it.dysymtab().ok().flatten())?;
    let (offset, count) = (
        command.indirectsymoff.get(endian),
        command.nindirectsyms.get(endian),
    );
    let indirect: &[U32<Endianness>] = file
        .data()
        .read_slice_at(offset.into(), count as usize)
        .ok()?;
    let slots = file.sections().flat_map(|section| {
        let section = section.macho_section();
        let count = match section.flags.get(endian) & SECTION_TYPE {
            S_NON_LAZY_SYMBOL_POINTERS | S_LAZY_SYMBOL_POINTERS => section.size.get(endian) / 8,
            _ => 0,
        };
        let indices = indirect.get(section.reserved1.get(endian) as usize..);
        let addresses = (0..count).map(move |slot| section.addr.get(endian).wrapping_add(8 * slot));
        addresses.zip(indices.unwrap_or_default())
    });
    let table = file.macho_symbol_table();
    for (address, index) in slots.take(indirect.len()) {
        // A slot for something local has no symbol.
        let symbol = table.symbol(SymbolIndex(index.get(endian) as usize));
        if let Ok(name) = symbol.and_then(|symbol| symbol.name(endian, table.strings())) {
            symbols.add_slot(address, Name::new(name));
        }
    }
    Some(())
}
