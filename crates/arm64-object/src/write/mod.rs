//! Writing an [`Object`] in its format.

mod check;
mod elf;
mod mach_o;

use alloc::vec::Vec;
use core::mem;

use crate::dwarf::{FrameSection, write_frames, write_lines};
use crate::{Error, Format, Object, Relocation, Section};

impl Object {
    /// The file's contents, with the sections that its frames and its lines need.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidRelocation`], [`InvalidSection`](Error::InvalidSection),
    /// [`InvalidName`](Error::InvalidName) or [`InvalidObject`](Error::InvalidObject).
    pub fn into_bytes(mut self) -> Result<Vec<u8>, Error> {
        self.check()?;
        let (frames, lines) = (mem::take(&mut self.frames), mem::take(&mut self.lines));
        for (is_wanted, section) in [
            (self.has_eh_frame, FrameSection::Eh),
            (self.has_debug_frame, FrameSection::Debug),
        ] {
            if is_wanted && !frames.is_empty() {
                write_frames(&mut self, &frames, section);
            }
        }
        drop(frames);
        if !lines.files.is_empty() {
            write_lines(&mut self, lines);
        }
        for section in &mut self.sections {
            section.relocations.sort_by_key(|it| it.offset);
        }
        match self.format {
            Format::Elf => elf::write(self),
            Format::MachO => mach_o::write(self),
        }
    }

    fn refuse(&self, section: &Section, relocation: &Relocation, reason: &'static str) -> Error {
        Error::InvalidRelocation {
            section: section.name.clone(),
            offset: relocation.offset,
            symbol: self.symbols.name(relocation.symbol).into(),
            reason,
        }
    }
}

impl Section {
    fn refuse(&self, reason: &'static str) -> Error {
        let name = self.name.clone();
        Error::InvalidSection { name, reason }
    }
}
