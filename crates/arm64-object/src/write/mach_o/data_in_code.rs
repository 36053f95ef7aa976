//! The table of data in code. The `object` crate cannot write it, so it is added to that crate's file.

use alloc::vec::Vec;
use core::mem::offset_of;

use object::LittleEndian;
use object::macho::{self, DICE_KIND_DATA, LC_DATA_IN_CODE, LC_SYMTAB};

use crate::Section;

type Header = macho::MachHeader64<LittleEndian>;
type Command = macho::LoadCommand<LittleEndian>;
type Segment = macho::SegmentCommand64<LittleEndian>;
type SectionHeader = macho::Section64<LittleEndian>;
type Symtab = macho::SymtabCommand<LittleEndian>;

const COMMAND_SIZE: u32 = size_of::<macho::LinkeditDataCommand<LittleEndian>>() as u32;
/// An entry has 16 bits for its length. This many bytes are whole words.
const MAX_LENGTH: u32 = 0xfffc;

/// Marks the data of `sections`, which lie at `addresses`, in `file`.
pub(super) fn add(file: &mut Vec<u8>, sections: &[Section], addresses: &[u64]) {
    let table = table(sections, addresses);
    if table.is_empty() {
        return;
    }
    let size = table.len() as u32;
    increase(file, offset_of!(Header, ncmds), 1);
    let commands_size = increase(file, offset_of!(Header, sizeofcmds), COMMAND_SIZE);

    // All that follows the commands moves. The first one is the only segment.
    let segment = size_of::<Header>();
    increase(file, segment + offset_of!(Segment, fileoff), COMMAND_SIZE);
    let mut at = segment + size_of::<Segment>();
    for _ in sections {
        for field in [
            offset_of!(SectionHeader, offset),
            offset_of!(SectionHeader, reloff),
        ] {
            if word(file, at + field) != 0 {
                increase(file, at + field, COMMAND_SIZE);
            }
        }
        at += size_of::<SectionHeader>();
    }
    while word(file, at) != LC_SYMTAB {
        at += word(file, at + offset_of!(Command, cmdsize)) as usize;
    }
    // The table goes before the symbols, as in LLVM's objects.
    increase(file, at + offset_of!(Symtab, stroff), COMMAND_SIZE + size);
    let symbols = increase(file, at + offset_of!(Symtab, symoff), COMMAND_SIZE + size);
    file.splice(symbols as usize..symbols as usize, table);

    let command = [LC_DATA_IN_CODE, COMMAND_SIZE, symbols + COMMAND_SIZE, size];
    let end = segment + commands_size as usize;
    file.splice(end..end, command.into_iter().flat_map(u32::to_le_bytes));
}

fn table(sections: &[Section], addresses: &[u64]) -> Vec<u8> {
    let mut table = Vec::new();
    for (section, &address) in sections.iter().zip(addresses) {
        for range in section.data.iter().filter(|_| section.kind.is_executable()) {
            for start in range.clone().step_by(MAX_LENGTH as usize) {
                let length = (range.end - start).min(MAX_LENGTH) as u16;
                table.extend(((address + u64::from(start)) as u32).to_le_bytes());
                table.extend(length.to_le_bytes());
                table.extend((DICE_KIND_DATA as u16).to_le_bytes());
            }
        }
    }
    table
}

fn word(file: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([file[at], file[at + 1], file[at + 2], file[at + 3]])
}

/// Gives the word as it was before.
fn increase(file: &mut [u8], at: usize, amount: u32) -> u32 {
    let old = word(file, at);
    file[at..at + 4].copy_from_slice(&(old + amount).to_le_bytes());
    old
}
