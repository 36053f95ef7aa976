//! What the writers rely on. Anyone may fill an [`Object`]'s fields, so nothing is taken on trust.

use alloc::vec;

use crate::{
    Binding, Definition, Error, Format, FrameDescription, Lines, Object, Relocation,
    RelocationKind, Section, SectionId, SectionKind, SymbolId,
};

fn require(holds: bool, otherwise: &'static str) -> Result<(), Error> {
    holds.then_some(()).ok_or(Error::InvalidObject(otherwise))
}

/// A zero would end the name in a table of strings.
fn check_name(name: &str) -> Result<(), Error> {
    match name.contains('\0') {
        true => Err(Error::InvalidName(name.into())),
        false => Ok(()),
    }
}

impl Object {
    pub(super) fn check(&self) -> Result<(), Error> {
        check_name(self.source_name.as_deref().unwrap_or_default())?;
        (self.linker_options.iter().flatten()).try_for_each(|word| check_name(word))?;
        require(
            self.linker_options.is_empty() || self.format == Format::MachO,
            "only Mach-O has options for the linker",
        )?;
        for (id, symbol) in self.symbols.iter() {
            check_name(self.symbols.name(id))?;
            match symbol.definition {
                Definition::Section(section) => _ = self.size_of(section)?,
                Definition::Common => require(
                    symbol.value.is_power_of_two()
                        && (symbol.size > 0 || self.format == Format::Elf),
                    "a common symbol needs a power of two for its alignment, and in Mach-O a size",
                )?,
                Definition::Undefined | Definition::Constant => {}
            }
        }
        (self.sections.iter()).try_for_each(|section| self.check_section(section))?;
        (self.frames.iter()).try_for_each(|frame| self.check_frame(frame))?;
        self.check_lines()
    }

    fn size_of(&self, section: SectionId) -> Result<u64, Error> {
        let section = self.sections.get(section.0 as usize);
        (section.map(Section::size)).ok_or(Error::InvalidObject("it lacks a section that it uses"))
    }

    fn check_symbol(&self, symbol: SymbolId) -> Result<(), Error> {
        let exists = (symbol.0 as usize) < self.symbols.len();
        require(exists, "it lacks a symbol that it uses")?;
        let symbol = &self.symbols[symbol];
        require(
            (symbol.binding, symbol.definition) != (Binding::Temporary, Definition::Undefined),
            "it uses a temporary label that is not defined",
        )
    }

    fn check_section(&self, section: &Section) -> Result<(), Error> {
        check_name(&section.name)?;
        let is_elf = matches!(section.kind, SectionKind::Elf { .. });
        let has_wrong_contents = match section.kind.is_zero_filled() {
            true => !section.bytes.is_empty(),
            false => section.zeros != 0,
        };
        let has_elf_fields =
            section.group.is_some() || section.linked_to.is_some() || section.address.is_some();
        let reason = if is_elf != (self.format == Format::Elf) || (has_elf_fields && !is_elf) {
            "it is meant for another format"
        } else if !section.alignment.is_power_of_two() {
            "its alignment is not a power of two"
        } else if has_wrong_contents {
            "it has either bytes or a count of zeros, as its kind says"
        } else {
            let signature = section.group.map(|group| group.signature);
            for symbol in signature.into_iter().chain(section.linked_to) {
                self.check_symbol(symbol)?;
            }
            let mut relocations = section.relocations.iter();
            return relocations.try_for_each(|it| self.check_relocation(section, it));
        };
        Err(section.refuse(reason))
    }

    fn check_relocation(&self, section: &Section, relocation: &Relocation) -> Result<(), Error> {
        self.check_symbol(relocation.symbol)?;
        let size = match relocation.kind {
            RelocationKind::Address(size) | RelocationKind::Distance(size) => size,
            RelocationKind::Difference { size, minus } => {
                self.check_symbol(minus).map(|()| size)?
            }
            RelocationKind::GotAbsolute64 => 8,
            // Some of these only mark a place.
            RelocationKind::Elf(_) => 0,
            _ => 4,
        };
        match u64::from(relocation.offset) + u64::from(size) <= section.bytes.len() as u64 {
            true => Ok(()),
            false => Err(self.refuse(section, relocation, "it is outside the section's bytes")),
        }
    }

    fn check_frame(&self, frame: &FrameDescription) -> Result<(), Error> {
        let offsets = frame.instructions.iter().map(|&(offset, _)| offset);
        let offsets = [frame.range.start].into_iter().chain(offsets);
        require(
            offsets.chain([frame.range.end]).is_sorted()
                && u64::from(frame.range.end) <= self.size_of(frame.section)?,
            "a frame's instructions are out of order, or outside it or its section",
        )?;
        require(
            frame.return_register <= 0xff,
            "a frame's return register is above 255",
        )?;
        for pointer in frame.personality.into_iter().chain(frame.lsda) {
            self.check_symbol(pointer.symbol)?;
            require(
                pointer.size().is_some(),
                "a frame's personality or LSDA has an encoding that no relocation fills in",
            )?;
        }
        Ok(())
    }

    fn check_lines(&self) -> Result<(), Error> {
        let files = &self.lines.files;
        for file in files.values() {
            check_name(&file.directory).and(check_name(&file.name))?;
        }
        require(
            (files.keys().max())
                .is_none_or(|&last| last as usize <= files.len() + Lines::MAX_UNUSED_FILES),
            "the files of its line table skip more than 65,536 numbers",
        )?;
        let mut reached = vec![0; self.sections.len()];
        for row in &self.lines.rows {
            let size = self.size_of(row.section)?;
            let reached = &mut reached[row.section.0 as usize];
            require(
                *reached <= row.offset && u64::from(row.offset) <= size,
                "the rows of its line table are out of order, or outside their section",
            )?;
            *reached = row.offset;
            require(
                row.ends_sequence || files.contains_key(&row.file),
                "a row of its line table has the number of no file",
            )?;
        }
        Ok(())
    }
}
