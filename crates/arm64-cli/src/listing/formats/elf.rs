//! What only ELF has: the slots that the loader fills, and files without section headers.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use object::elf::*;
use object::read::elf::{
    Dyn, ElfFile, FileHeader, GnuHashTable, HashTable, ProgramHeader, Rela, SectionHeader, Sym,
};
use object::{Endianness, ReadRef, StringTable};

use super::DAMAGED;
use crate::listing::symbols::{Extent, Name};
use crate::listing::{Program, Section};

/// The tables that the loader reads.
struct Dynamic<'a, Elf: FileHeader> {
    symbols: &'a [Elf::Sym],
    names: StringTable<'a>,
    relocations: Vec<&'a [Elf::Rela]>,
}

pub fn add_to<'a, Elf>(program: &mut Program<'a>, file: &ElfFile<'a, Elf>) -> Result<()>
where
    Elf: FileHeader<Endian = Endianness>,
{
    let dynamic = match file.elf_section_table().is_empty() {
        true => {
            add_segments(program, file)?;
            let dynamic = Dynamic::by_segments(file).unwrap_or(Dynamic::none());
            dynamic.add_names(program, file.endian());
            dynamic
        }
        false => Dynamic::by_sections(file),
    };
    dynamic.add_slots(program, file);
    Ok(())
}

/// Lists each executable segment as a section.
fn add_segments<'a, Elf>(program: &mut Program<'a>, file: &ElfFile<'a, Elf>) -> Result<()>
where
    Elf: FileHeader<Endian = Endianness>,
{
    let (endian, segments) = (file.endian(), file.elf_program_headers());
    let mut total = 0;
    for (index, segment) in segments.iter().enumerate() {
        if segment.p_type(endian) != PT_LOAD || segment.p_flags(endian) & PF_X == 0 {
            continue;
        }
        let bytes = segment.data(endian, file.data()).ok().context(DAMAGED)?;
        // Segments that overlap could make a small file list without end.
        total += bytes.len();
        anyhow::ensure!(total <= 2 * file.data().len(), DAMAGED);
        let address: u64 = segment.p_vaddr(endian).into();
        if segment.p_offset(endian).into() == 0 {
            let start: u64 = file.elf_header().e_phoff(endian).into();
            let headers = start.saturating_add(size_of_val(segments) as u64);
            (program.symbols).add_data(0, address..address.saturating_add(headers));
        }
        program.sections.push(Section {
            name: Some(format!("LOAD{index}").into_bytes().into()),
            address,
            bytes,
            is_big_endian: endian == Endianness::Big,
            ..Section::default()
        });
    }
    Ok(())
}

impl<'a, Elf: FileHeader<Endian = Endianness>> Dynamic<'a, Elf> {
    fn none() -> Self {
        Self {
            symbols: &[],
            names: StringTable::default(),
            relocations: Vec::new(),
        }
    }

    /// A static program has no dynamic segment, but has relocations for its indirect functions.
    fn by_sections(file: &ElfFile<'a, Elf>) -> Self {
        let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
        let loaded = (file.elf_section_table().iter())
            .filter(|section| section.sh_flags(endian).into() & u64::from(SHF_ALLOC) != 0);
        let tables = loaded.filter_map(|section| Some(section.rela(endian, file.data()).ok()??.0));
        Self {
            symbols: symbols.symbols(),
            names: symbols.strings(),
            relocations: tables.take(4).collect(),
        }
    }

    fn by_segments(file: &ElfFile<'a, Elf>) -> Option<Self> {
        let (endian, bytes, segments) = (file.endian(), file.data(), file.elf_program_headers());
        let entries = (segments.iter()).find_map(|it| it.dynamic(endian, bytes).ok().flatten())?;
        let tags: BTreeMap<u32, u64> = (entries.iter())
            .map_while(|it| {
                Some((
                    it.tag32(endian).filter(|&tag| tag != DT_NULL)?,
                    it.d_val(endian).into(),
                ))
            })
            .collect();
        // From the address that a tag gives to the end of its segment.
        let at = |tag| {
            let mut loaded = segments.iter().filter(|it| it.p_type(endian) == PT_LOAD);
            loaded.find_map(|segment| {
                let offset = tags
                    .get(&tag)?
                    .checked_sub(segment.p_vaddr(endian).into())?;
                let rest = segment.data(endian, bytes).ok()?.get(offset as usize..)?;
                (!rest.is_empty()).then_some(rest)
            })
        };
        let relocations = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].map(|(start, size)| {
            let count = *tags.get(&size)? as usize / size_of::<Elf::Rela>();
            at(start)?.read_slice_at::<Elf::Rela>(0, count).ok()
        });
        let relocations = Vec::from_iter(relocations.into_iter().flatten());

        // Only the hash tables tell how many symbols there are, and GNU's leaves out the imports.
        let plain = at(DT_HASH).and_then(|it| HashTable::<Elf>::parse(endian, it).ok());
        let gnu = at(DT_GNU_HASH).and_then(|it| GnuHashTable::<Elf>::parse(endian, it).ok());
        let used = (relocations.iter().copied().flatten()).map(|it| it.r_sym(endian, false));
        let count = (used.map(|index| index.saturating_add(1)))
            .chain(plain.map(|table| table.symbol_table_length()))
            .chain(gnu.and_then(|table| table.symbol_table_length(endian)))
            .max()?;
        let names = at(DT_STRTAB)?;
        Some(Self {
            symbols: at(DT_SYMTAB)?.read_slice_at(0, count as usize).ok()?,
            names: StringTable::new(names, 0, names.len() as u64),
            relocations,
        })
    }

    fn add_names(&self, program: &mut Program<'a>, endian: Endianness) {
        for symbol in self.symbols {
            let is_address = !matches!(symbol.st_shndx(endian), SHN_UNDEF | SHN_ABS)
                && !matches!(symbol.st_type(), STT_TLS | STT_SECTION);
            if let (Ok(name @ [_, ..]), true) = (symbol.name(endian, self.names), is_address) {
                let address: u64 = symbol.st_value(endian).into();
                let extent = Extent::of_size(symbol.st_size(endian).into());
                (program.symbols).add_name(
                    0,
                    address,
                    Name::new(name),
                    extent.unwrap_or(Extent::Unknown),
                );
            }
        }
    }

    fn add_slots(&self, program: &mut Program<'a>, file: &ElfFile<'a, Elf>) {
        // ILP32 has numbers of its own, of which `object` names only one.
        const P32_COPY: u32 = 180;
        const P32_IRELATIVE: u32 = 188;

        // An indirect function's slot is known by the function that chooses its value.
        let (endian, all) = (file.endian(), file.elf_symbol_table());
        let mut choosers = HashMap::<u64, &[u8]>::new();
        for (symbols, names) in [(all.symbols(), all.strings()), (self.symbols, self.names)] {
            for symbol in symbols.iter().filter(|it| it.st_type() == STT_GNU_IFUNC) {
                let name = symbol.name(endian, names).unwrap_or_default();
                // Of aliases, the one that sorts last is the best known.
                let best = choosers.entry(symbol.st_value(endian).into()).or_default();
                *best = name.max(*best);
            }
        }
        for relocation in self.relocations.iter().copied().flatten() {
            let name = match relocation.r_type(endian, false) {
                R_AARCH64_IRELATIVE | P32_IRELATIVE => {
                    let chooser = relocation.r_addend(endian).into() as u64;
                    match choosers.get(&chooser) {
                        Some(&name) => Name::new(name),
                        None => Name::new(format!("ifunc_{chooser:#x}").into_bytes()),
                    }
                }
                // These fill variables of the program's own.
                R_AARCH64_ABS64 | R_AARCH64_COPY | R_AARCH64_P32_ABS32 | P32_COPY => continue,
                _ => {
                    let symbol = self.symbols.get(relocation.r_sym(endian, false) as usize);
                    match symbol.map(|symbol| symbol.name(endian, self.names)) {
                        Some(Ok(name @ [_, ..])) => Name::new(name),
                        _ => continue,
                    }
                }
            };
            (program.symbols).add_slot(relocation.r_offset(endian).into(), name);
        }
    }
}
