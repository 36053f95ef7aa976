//! Mach-O's header, and the load commands that follow it and say where the other parts are.

use alloc::vec::Vec;

use object::macho::*;
use object::{BigEndian, LittleEndian, Pod, U32, U64, bytes_of};

use super::relocations::RECORD_SIZE;
use super::{File, Offsets, POINTER_SIZE, flags_of, names_of};

/// Every offset and count has been checked to fit.
fn word(value: usize) -> U32<LittleEndian> {
    U32::new(LittleEndian, value as u32)
}

#[derive(Default)]
struct Commands {
    count: usize,
    bytes: Vec<u8>,
}

impl Commands {
    /// Adds a command of the type `cmd`. `fields` makes its structure from its first two fields,
    /// and `rest` follows that.
    fn add<T: Pod>(
        &mut self,
        cmd: u32,
        rest: &[u8],
        fields: impl FnOnce(U32<LittleEndian>, U32<LittleEndian>) -> T,
    ) {
        let size = (size_of::<T>() + rest.len()).next_multiple_of(POINTER_SIZE);
        let end = self.bytes.len() + size;
        let command = fields(U32::new(LittleEndian, cmd), word(size));
        self.bytes.extend(bytes_of(&command));
        self.bytes.extend(rest);
        self.bytes.resize(end, 0);
        self.count += 1;
    }
}

impl File<'_> {
    pub(super) fn header_and_commands(&self, offsets: &Offsets) -> Vec<u8> {
        let mut commands = Commands::default();
        self.add_segment(offsets, &mut commands);
        if let Some(version) = self.object.build_version {
            commands.add(LC_BUILD_VERSION, &[], |cmd, cmdsize| BuildVersionCommand {
                cmd,
                cmdsize,
                platform: U32::new(LittleEndian, version.platform),
                minos: U32::new(LittleEndian, version.minimum),
                sdk: U32::new(LittleEndian, version.sdk),
                ntools: word(0),
            });
        }
        if !self.data_in_code.is_empty() {
            commands.add(LC_DATA_IN_CODE, &[], |cmd, cmdsize| LinkeditDataCommand {
                cmd,
                cmdsize,
                dataoff: word(offsets.data_in_code),
                datasize: word(self.data_in_code.len()),
            });
        }
        self.add_symbol_tables(offsets, &mut commands);
        for option in &self.object.linker_options {
            let strings = option.iter().flat_map(|it| it.bytes().chain([0]));
            commands.add(
                LC_LINKER_OPTION,
                &Vec::from_iter(strings),
                |cmd, cmdsize| LinkerOptionCommand {
                    cmd,
                    cmdsize,
                    count: word(option.len()),
                },
            );
        }

        let flags = match self.object.subsections_via_symbols {
            true => MH_SUBSECTIONS_VIA_SYMBOLS,
            false => 0,
        };
        let header = MachHeader64 {
            magic: U32::new(BigEndian, MH_CIGAM_64),
            cputype: U32::new(LittleEndian, CPU_TYPE_ARM64),
            cpusubtype: U32::new(LittleEndian, CPU_SUBTYPE_ARM64_ALL),
            filetype: U32::new(LittleEndian, MH_OBJECT),
            ncmds: word(commands.count),
            sizeofcmds: word(commands.bytes.len()),
            flags: U32::new(LittleEndian, flags),
            reserved: word(0),
        };
        [bytes_of(&header), &commands.bytes].concat()
    }

    /// An object has one segment, without a name, for all its sections.
    fn add_segment(&self, offsets: &Offsets, commands: &mut Commands) {
        let (mut headers, mut end, mut next_record) = (Vec::new(), 0, offsets.relocations);
        for (index, section) in self.object.sections.iter().enumerate() {
            let (address, records) = (self.addresses[index], self.relocations[index].len());
            let [segname, sectname] = names_of(section).unwrap_or_default();
            let offset = match section.kind.is_zero_filled() {
                true => 0,
                false => offsets.contents + address as usize,
            };
            headers.extend(bytes_of(&Section64 {
                sectname,
                segname,
                addr: U64::new(LittleEndian, address),
                size: U64::new(LittleEndian, section.size()),
                offset: word(offset),
                align: U32::new(LittleEndian, section.alignment.ilog2()),
                reloff: word(if records == 0 { 0 } else { next_record }),
                nreloc: word(records),
                flags: U32::new(LittleEndian, flags_of(section)),
                reserved1: word(0),
                reserved2: word(0),
                reserved3: word(0),
            }));
            next_record += records * RECORD_SIZE;
            end = end.max(address + section.size());
        }
        let protection = U32::new(LittleEndian, VM_PROT_READ | VM_PROT_WRITE | VM_PROT_EXECUTE);
        commands.add(LC_SEGMENT_64, &headers, |cmd, cmdsize| SegmentCommand64 {
            cmd,
            cmdsize,
            segname: [0; 16],
            vmaddr: U64::new(LittleEndian, 0),
            vmsize: U64::new(LittleEndian, end),
            fileoff: U64::new(LittleEndian, offsets.contents as u64),
            filesize: U64::new(LittleEndian, self.contents_size() as u64),
            maxprot: protection,
            initprot: protection,
            nsects: word(self.object.sections.len()),
            flags: word(0),
        });
    }

    fn add_symbol_tables(&self, offsets: &Offsets, commands: &mut Commands) {
        let [local, exported, undefined] = self.symbols.counts;
        commands.add(LC_SYMTAB, &[], |cmd, cmdsize| SymtabCommand {
            cmd,
            cmdsize,
            symoff: word(offsets.symbols),
            nsyms: word(local + exported + undefined),
            stroff: word(offsets.strings),
            strsize: word(offsets.end - offsets.strings),
        });
        commands.add(LC_DYSYMTAB, &[], |cmd, cmdsize| DysymtabCommand {
            cmd,
            cmdsize,
            ilocalsym: word(0),
            nlocalsym: word(local),
            iextdefsym: word(local),
            nextdefsym: word(exported),
            iundefsym: word(local + exported),
            nundefsym: word(undefined),
            tocoff: word(0),
            ntoc: word(0),
            modtaboff: word(0),
            nmodtab: word(0),
            extrefsymoff: word(0),
            nextrefsyms: word(0),
            indirectsymoff: word(0),
            nindirectsyms: word(0),
            extreloff: word(0),
            nextrel: word(0),
            locreloff: word(0),
            nlocrel: word(0),
        });
    }
}
