//! A listing of finished code.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt::{self, Display, Write};

use arm64_asm::{Code, RefSize, Relocation, RelocationKind, RelocationTarget};

use crate::decode;

/// Prints a [`Code`], a line for each instruction: its offset, its word and its text.
///
/// Named labels, exports and comments have lines of their own, and data such as a literal pool is
/// shown as directives. A destination is shown by its label's name, or else as an offset from the
/// `start` of the code. One outside the code is shown as its symbol or its address.
///
/// The layout is meant for people, and may change in any release.
#[derive(Clone, Debug)]
pub struct Listing<'a> {
    code: &'a Code,
    notes: BTreeMap<usize, Notes<'a>>,
}

/// What is known of one offset.
#[derive(Clone, Debug, Default)]
struct Notes<'a> {
    names: Vec<&'a str>,
    exports: Vec<&'a str>,
    comments: Vec<&'a str>,
    relocation: Option<Relocation>,
    /// Where execution goes on, if this is a trap site.
    resume: Option<usize>,
}

impl<'a> Listing<'a> {
    /// The listing of `code`.
    pub fn new(code: &'a Code) -> Self {
        let mut notes: BTreeMap<usize, Notes<'a>> = BTreeMap::new();
        for symbol in code.symbols() {
            notes
                .entry(symbol.offset())
                .or_default()
                .names
                .push(symbol.name());
        }
        for export in code.exports() {
            (notes.entry(export.offset()).or_default().exports).push(export.name());
        }
        for site in code.trap_sites() {
            notes.entry(site.offset()).or_default().resume = Some(site.resume());
        }
        for comment in code.comments() {
            notes
                .entry(comment.offset())
                .or_default()
                .comments
                .push(comment.text());
        }
        for &relocation in code.relocations() {
            notes.entry(relocation.offset()).or_default().relocation = Some(relocation);
        }
        Self { code, notes }
    }

    fn write_notes(&self, offset: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(notes) = self.notes.get(&offset) else {
            return Ok(());
        };
        for name in &notes.exports {
            writeln!(f, "{}:  // exported", SymbolName(name))?;
        }
        for name in (notes.names.iter()).filter(|name| self.code.export(name) != Some(offset)) {
            writeln!(f, "{}:", Escaped(name))?;
        }
        for line in notes.comments.iter().flat_map(|comment| comment.lines()) {
            writeln!(f, "{:18}// {}", "", Escaped(line))?;
        }
        Ok(())
    }

    fn write_call_notes(&self, offset: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(map) = self.code.stack_maps().at(offset) {
            f.write_str("  // references:")?;
            for register in map.registers(RefSize::Full).general() {
                write!(f, " {register}")?;
            }
            for register in map.registers(RefSize::Compressed).general() {
                write!(f, " {}", register.w())?;
            }
            for slot in map.slots() {
                let size = if slot.size == RefSize::Full { "" } else { "w" };
                write!(f, " {size}[x29{:+}]", slot.offset)?;
            }
        }
        let exits = self.code.lazy_exits();
        let found = exits.binary_search_by_key(&offset, |it| it.call());
        match found.map(|index| exits[index].exit()) {
            Ok(exit) if exit != offset + 4 => {
                write!(f, "  // lazy exit at {}", self.place(exit as i64))
            }
            _ => Ok(()),
        }
    }

    fn relocation_at(&self, offset: usize) -> Option<Relocation> {
        self.notes.get(&offset)?.relocation
    }

    fn place(&self, offset: i64) -> Place<'a> {
        let notes = usize::try_from(offset)
            .ok()
            .and_then(|offset| self.notes.get(&offset));
        let name = notes.and_then(|notes| notes.names.first());
        match (name, notes.and_then(|notes| notes.exports.first())) {
            (Some(name), _) => Place::Name(name),
            (None, Some(export)) => Place::Symbol(export, 0),
            (None, None) => Place::Offset(offset),
        }
    }

    fn place_of(&self, relocation: Relocation) -> Option<Place<'a>> {
        match relocation.target() {
            RelocationTarget::Absolute(address) => Some(Place::Address(address)),
            RelocationTarget::Offset(offset) => Some(self.place(offset as i64)),
            RelocationTarget::Symbol { import, addend } => {
                Some(Place::Symbol(self.code.import(import)?, addend))
            }
            _ => None,
        }
    }

    fn write_instruction(
        &self,
        offset: usize,
        word: u32,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        write!(f, "{offset:6x}  {word:08x}  ")?;
        let Ok(instruction) = decode(word) else {
            return writeln!(f, ".inst {word:#010x}");
        };
        let relocation = self.relocation_at(offset);
        let relocated = relocation.and_then(|relocation| self.place_of(relocation));
        let is_page_offset = relocation.is_some_and(|it| it.kind() == RelocationKind::PageOffset12);
        let is_scaled =
            relocation.is_some_and(|it| matches!(it.kind(), RelocationKind::ScaledPageOffset12(_)));
        let own = instruction
            .target(offset as u64)
            .map(|target| self.place(target as i64));
        match (relocated.or(own), instruction.operands()) {
            (Some(place), [rd, rn, ..]) if is_page_offset => {
                write!(f, "add {rd}, {rn}, :lo12:{place}")?;
            }
            (Some(place), _) if is_scaled => write!(f, "{instruction}  // :lo12:{place}")?,
            (Some(place), _) => write!(f, "{}", instruction.with_destination(place))?,
            (None, _) => write!(f, "{instruction}")?,
        }
        if let Some(resume) = self.notes.get(&offset).and_then(|notes| notes.resume) {
            write!(f, "  // a fault goes to {}", self.place(resume as i64))?;
        }
        self.write_call_notes(offset, f)?;
        if instruction.is_unpredictable() {
            f.write_str("  // unpredictable")?;
        }
        writeln!(f)
    }

    /// Writes one directive for the start of `bytes`, and gives the number that it took.
    fn write_data(
        &self,
        offset: usize,
        bytes: &[u8],
        f: &mut fmt::Formatter<'_>,
    ) -> Result<usize, fmt::Error> {
        write!(f, "{offset:6x}{:12}", "")?;
        let is_address = |relocation: &Relocation| relocation.kind() == RelocationKind::Address64;
        let address = self.relocation_at(offset).filter(is_address);
        if let Some(place) = address.and_then(|relocation| self.place_of(relocation)) {
            return writeln!(f, ".quad {place}").map(|()| 8);
        }
        let next_note = self.notes.range(offset + 1..).next();
        let bytes =
            &bytes[..next_note.map_or(bytes.len(), |(next, _)| bytes.len().min(next - offset))];
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count() / 8 * 8;
        match bytes.first_chunk() {
            _ if zeros > 16 && offset % 4 == 0 => writeln!(f, ".zero {zeros}").map(|()| zeros),
            Some(&word) if offset % 4 == 0 => {
                writeln!(f, ".word {:#010x}", u32::from_le_bytes(word)).map(|()| 4)
            }
            _ => writeln!(f, ".byte {:#04x}", bytes[0]).map(|()| 1),
        }
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.code.bytes();
        let mut data = self.code.data_ranges().peekable();
        let mut offset = 0;
        while offset < bytes.len() {
            self.write_notes(offset, f)?;
            while data.next_if(|range| range.end <= offset).is_some() {}
            let range = data.peek().filter(|range| range.start <= offset);
            offset += match (range, bytes[offset..].first_chunk()) {
                (None, Some(&word)) => {
                    self.write_instruction(offset, u32::from_le_bytes(word), f)?;
                    4
                }
                _ => {
                    let end = range.map_or(bytes.len(), |range| range.end);
                    self.write_data(offset, &bytes[offset..end], f)?
                }
            };
        }
        self.write_notes(offset, f)
    }
}

/// What an instruction or an address refers to.
enum Place<'a> {
    Name(&'a str),
    Offset(i64),
    Address(u64),
    /// With an addend.
    Symbol(&'a str, i64),
}

impl Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(name) => Escaped(name).fmt(f),
            Self::Offset(offset @ ..0) => write!(f, "start-{:#x}", offset.unsigned_abs()),
            Self::Offset(offset) => write!(f, "start+{offset:#x}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Symbol(name, 0) => SymbolName(name).fmt(f),
            Self::Symbol(name, addend) => write!(f, "{}{addend:+}", SymbolName(name)),
        }
    }
}

/// A symbol's name, in quotes if it could be taken for anything else, such as a number or a sum.
struct SymbolName<'a>(&'a str);

impl Display for SymbolName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_letter = |it: char| it.is_ascii_alphabetic() || "_.$".contains(it);
        let is_plain = self.0.starts_with(is_letter)
            && self.0 != "start"
            && (self.0.chars()).all(|it| is_letter(it) || it.is_ascii_digit());
        match is_plain {
            true => f.write_str(self.0),
            false => write!(f, "{:?}", self.0),
        }
    }
}

/// The user's text, which must neither start a line nor command a terminal.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '\t' | '\\' | '"' | '\'' => f.write_char(letter),
            _ => letter.escape_debug().fmt(f),
        })
    }
}
