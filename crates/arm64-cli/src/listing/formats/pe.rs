//! What only a PE file has. It seldom has symbols, so these are all its names.

use object::pe::ImageNtHeaders64;
use object::read::pe::{Import, PeFile64};
use object::{LittleEndian, Object};

use crate::listing::symbols::{Extent, Name, Symbols};

pub fn add_exports<'a>(symbols: &mut Symbols<'a>, file: &PeFile64<'a>) {
    for export in file.exports().unwrap_or_default() {
        symbols.add_name(
            0,
            export.address(),
            Name::new(export.name()),
            Extent::Unknown,
        );
    }
}

/// It is `None` without a readable table.
pub fn add_slots<'a>(symbols: &mut Symbols<'a>, file: &PeFile64<'a>) -> Option<()> {
    let table = file.import_table().ok()??;
    let mut libraries = table.descriptors().ok()?;
    // Libraries that share their lists could otherwise take quadratic time.
    let mut budget = file.data().len() / 8;
    while let Some(library) = libraries.next().ok()? {
        let slots = library.first_thunk.get(LittleEndian);
        let names = match library.original_first_thunk.get(LittleEndian) {
            0 => slots,
            names => names,
        };
        let mut address = file.relative_address_base().wrapping_add(slots.into());
        let mut thunks = table.thunks(names).ok()?;
        while let Some(thunk) = thunks.next::<ImageNtHeaders64>().ok()? {
            budget = budget.checked_sub(1)?;
            let name = match table.import::<ImageNtHeaders64>(thunk).ok()? {
                Import::Name(_, name) => Name::new(name),
                Import::Ordinal(number) => Name::new(format!("ordinal_{number}").into_bytes()),
            };
            symbols.add_slot(address, name);
            address = address.wrapping_add(8);
        }
    }
    Some(())
}
