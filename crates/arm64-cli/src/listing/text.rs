//! A listing as text.

use std::io::{self, Write};

use arm64_disasm::{Instruction, Mnemonic, decode};

use super::pages::Pages;
use super::symbols::{Place, Shown};
use super::{Item, Listing, Program, Section};
use crate::text::Harmless;

impl Listing<'_> {
    pub fn write(&self, is_mangled: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut gap = "";
        for member in &self.members {
            if let Some(name) = member.name {
                write!(out, "{gap}member {}", Harmless(name))?;
                match &member.program {
                    Ok(_) => writeln!(out)?,
                    Err(reason) => writeln!(out, ": {reason}")?,
                }
                gap = "\n";
            }
            let Ok(program) = &member.program else {
                continue;
            };
            for section in &program.sections {
                if let Some(name) = &section.name {
                    writeln!(out, "{gap}section {}", Harmless(name))?;
                    gap = "\n";
                }
                let mut writer = Writer {
                    program,
                    section,
                    is_mangled,
                    pages: Pages::default(),
                    out,
                };
                writer.write_section()?;
            }
        }
        Ok(())
    }
}

struct Writer<'a> {
    program: &'a Program<'a>,
    section: &'a Section<'a>,
    is_mangled: bool,
    pages: Pages,
    out: &'a mut dyn Write,
}

impl Writer<'_> {
    fn shown<'a, T>(&self, what: &'a T) -> Shown<'a, T> {
        let is_mangled = self.is_mangled;
        Shown { what, is_mangled }
    }

    fn write_section(&mut self) -> io::Result<()> {
        let (program, section) = (self.program, self.section);
        for (offset, item) in program.items(section) {
            let address = section.address.wrapping_add(offset);
            for (index, name) in program.symbols.names_at(section.space, address).enumerate() {
                let gap = if index == 0 { "\n" } else { "" };
                writeln!(self.out, "{gap}{}:", self.shown(name))?;
                self.pages = Pages::default();
            }
            write!(self.out, "{address:8x}  ")?;
            let relocation = section.relocations.get(&offset);
            match item {
                Item::Byte(byte) => write!(self.out, "{byte:02x}        .byte {byte:#04x}")?,
                Item::Data(word) => write!(self.out, "{word:08x}  .word {word:#010x}")?,
                Item::Code(word) => match decode(word) {
                    Err(_) => write!(self.out, "{word:08x}  .inst {word:#010x}")?,
                    Ok(one) => {
                        self.write_instruction(&one, address, relocation)?;
                        continue;
                    }
                },
            }
            self.pages = Pages::default();
            self.write_remark(relocation)?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn write_instruction(
        &mut self,
        instruction: &Instruction,
        address: u64,
        relocation: Option<&Place<'_>>,
    ) -> io::Result<()> {
        write!(self.out, "{:08x}  ", instruction.word())?;
        match (instruction.target(address), relocation) {
            (None, _) => {
                write!(self.out, "{instruction}")?;
                self.write_remark(relocation)?;
            }
            // The field is not filled in yet, so its own target would mislead.
            (Some(_), Some(place)) => {
                write!(
                    self.out,
                    "{}",
                    instruction.with_destination(self.shown(place))
                )?;
            }
            (Some(target), None) => {
                let text = format!("{target:#x}");
                write!(self.out, "{}", instruction.with_destination(text))?;
                // What happens to lie at the start of a page is not what `adrp` is after.
                if instruction.mnemonic() != Mnemonic::Adrp {
                    self.write_place_of(target)?;
                }
            }
        }
        if let Some(target) = self
            .pages
            .follow(instruction, address, relocation.is_some())
        {
            write!(self.out, "  // {target:#x}")?;
            self.write_place_of(target)?;
        }
        if instruction.is_unpredictable() {
            write!(self.out, "  // unpredictable")?;
        }
        writeln!(self.out)
    }

    fn write_place_of(&mut self, address: u64) -> io::Result<()> {
        match self.program.symbols.place_of(self.section.space, address) {
            Some(place) => write!(self.out, " <{}>", self.shown(&place)),
            None => Ok(()),
        }
    }

    fn write_remark(&mut self, relocation: Option<&Place<'_>>) -> io::Result<()> {
        match relocation {
            Some(place) => write!(self.out, "  // relocation: {}", self.shown(place)),
            None => Ok(()),
        }
    }
}
