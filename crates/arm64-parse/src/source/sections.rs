//! The sections, and adding bytes to the current one.

use std::hash::BuildHasher;
use std::ops::Range;

use arm64_asm::Code;
use arm64_asm::internal::NOP;
use arm64_object::{Section, SectionKind};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Placement;
use super::assembly::{Assembly, Outcome, Product};
use super::directives::OpenFrame;
use super::fixup::{Field, Fixup, Leb};
use super::pool::Pool;
use super::report::Site;
use crate::symbols::{Place, Symbol, Value};
use crate::syntax::Diagnostic;

pub const TOO_LARGE: &str = "the code would be larger than 128 MiB";

/// What a section is for. A `Code` has its sections in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Instructions,
    WritableInstructions,
    /// Also those that only a loader writes to.
    Constants,
    /// Constants for a linker or a loader.
    Notes,
    Variables,
    Zeros,
    ThreadVariables,
    /// Debugging information and the like.
    NotLoaded,
}

/// What makes two sections different.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub name: String,
    /// Its signature, and whether it is a COMDAT.
    pub group: Option<(Symbol, bool)>,
    pub linked_to: Option<Symbol>,
    pub unique: Option<u32>,
}

impl Identity {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

/// A section, or one of its subsections.
pub struct Piece {
    pub identity: Identity,
    pub role: Role,
    /// The piece of the section's subsection 0, and this one's number.
    pub subsection: (u32, u32),
    /// The kind, the alignment and the contents. Its relocations come at the end.
    pub contents: Section,
    pub fixups: Vec<Fixup>,
    pub pool: Option<Box<Pool>>,
    pub frame: Option<Box<OpenFrame>>,
    /// The offset of the latest `.loc`, and its view number.
    pub view: Option<(u32, u32)>,
    /// Where each of Mach-O's atoms starts, but for the first.
    pub atoms: Vec<u32>,
    /// What `.data_region` has marked.
    pub data_regions: Vec<Range<u32>>,
    /// The start of a region that has not ended yet.
    pub open_region: Option<(u32, Site)>,
    pub has_instructions: bool,
    /// The statement that made it.
    pub site: Site,
    /// Its address, as far as alignment goes.
    pub start: u64,
    /// Whether it takes any bytes, with no further check.
    is_open: bool,
}

#[derive(Default)]
pub struct Sections {
    pub pieces: Vec<Piece>,
    pub lebs: Vec<Leb>,
    current: u32,
    previous: Option<u32>,
    /// The current and the previous piece at each `.pushsection`.
    stack: Vec<(u32, Option<u32>)>,
    /// The first piece of each section.
    by_identity: HashTable<u32>,
    hasher: RandomState,
    /// The other pieces.
    subsections: HashMap<(u32, u32), u32>,
    /// The bytes that all pieces hold.
    size: usize,
}

impl Piece {
    #[inline]
    pub fn size(&self) -> u32 {
        self.contents.size() as u32
    }

    #[inline]
    pub fn atom(&self) -> u32 {
        self.atoms.len() as u32
    }

    pub fn atom_at(&self, offset: u32) -> u32 {
        self.atoms.partition_point(|&start| start <= offset) as u32
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.start.wrapping_add(self.size().into())
    }

    #[inline]
    pub fn add_fixup(&mut self, fixup: Fixup) {
        push_sparingly(&mut self.fixups, fixup);
    }

    pub fn word(&self, offset: u32) -> u32 {
        let bytes = &self.contents.bytes[offset as usize..][..4];
        u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
    }

    pub fn overwrite(&mut self, offset: u32, bytes: &[u8]) {
        self.contents.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// As `push`, but a list starts with room for one item, not four. A source may have millions.
#[inline]
pub fn push_sparingly<T>(list: &mut Vec<T>, item: T) {
    if list.capacity() == 0 {
        list.reserve_exact(1);
    }
    list.push(item);
}

/// Adds `new` to `ranges`, as part of the last one if it continues that.
#[inline]
pub fn extend_ranges(ranges: &mut Vec<Range<u32>>, new: Range<u32>) {
    match ranges.last_mut() {
        Some(last) if last.end == new.start => last.end = new.end,
        _ if new.is_empty() => {}
        _ => ranges.push(new),
    }
}

impl Sections {
    #[inline]
    pub fn current(&self) -> &Piece {
        &self.pieces[self.current as usize]
    }

    #[inline]
    pub fn current_mut(&mut self) -> &mut Piece {
        &mut self.pieces[self.current as usize]
    }

    #[inline]
    pub fn here(&self) -> Place {
        Place {
            piece: self.current,
            offset: self.current().size(),
        }
    }

    pub fn find(&self, identity: &Identity) -> Option<u32> {
        let is_it = |&piece: &u32| self.pieces[piece as usize].identity == *identity;
        let found = self.by_identity.find(self.hasher.hash_one(identity), is_it);
        found.copied()
    }

    pub fn switch_to(&mut self, piece: u32) {
        self.previous = Some(std::mem::replace(&mut self.current, piece));
    }

    pub fn previous(&self) -> Option<u32> {
        self.previous
    }

    pub fn push(&mut self) {
        self.stack.push((self.current, self.previous));
    }

    pub fn pop(&mut self) -> Option<()> {
        (self.current, self.previous) = self.stack.pop()?;
        Some(())
    }
}

impl Assembly<'_> {
    /// The piece for the start of a section. If it is new, it has this `kind`.
    pub fn section(&mut self, identity: Identity, kind: SectionKind, role: Role) -> u32 {
        self.sections.find(&identity).unwrap_or_else(|| {
            let first = self.sections.pieces.len() as u32;
            self.add_piece(identity, kind, role, (first, 0));
            let all = &mut self.sections;
            let hash = |&piece: &u32| all.hasher.hash_one(&all.pieces[piece as usize].identity);
            all.by_identity.insert_unique(hash(&first), first, hash);
            first
        })
    }

    /// The piece for a subsection of the section that `piece` is part of.
    pub fn subsection(&mut self, piece: u32, number: u32) -> u32 {
        let other = &self.sections.pieces[piece as usize];
        let subsection = (other.subsection.0, number);
        let found = self.sections.subsections.get(&subsection).copied();
        let (identity, kind, role) = match found {
            _ if number == 0 => return subsection.0,
            Some(found) => return found,
            None => (other.identity.clone(), other.contents.kind, other.role),
        };
        let piece = self.add_piece(identity, kind, role, subsection);
        self.sections.subsections.insert(subsection, piece);
        piece
    }

    fn add_piece(
        &mut self,
        identity: Identity,
        kind: SectionKind,
        role: Role,
        subsection: (u32, u32),
    ) -> u32 {
        let index = self.sections.pieces.len();
        let start = match index {
            0 => self.job.origin(),
            _ => self.guesses.piece_starts.get(index).copied(),
        };
        self.sections.pieces.push(Piece {
            identity,
            role,
            subsection,
            contents: Section::new("", kind),
            fixups: Vec::new(),
            pool: None,
            frame: None,
            view: None,
            atoms: Vec::new(),
            data_regions: Vec::new(),
            open_region: None,
            has_instructions: false,
            site: self.site(self.head.clone()),
            start: start.unwrap_or(0),
            is_open: false,
        });
        index as u32
    }

    /// Does something in another piece.
    pub fn in_piece(&mut self, piece: u32, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let current = std::mem::replace(&mut self.sections.current, piece);
        let outcome = work(self);
        self.sections.current = current;
        outcome
    }

    /// Adds what the statement of `site` has asked for, after the whole source has been read.
    pub fn add_at_end(&mut self, piece: u32, site: Site, add: impl FnOnce(&mut Self) -> Outcome) {
        if !self.report.is_cut_short() && self.in_piece(piece, add).is_err() {
            self.report.resume();
            self.report
                .refuse(site, "adds bytes at the end, for which there is no room");
        }
    }

    /// Checks that the current piece may get `length` more bytes, and gives it.
    #[inline]
    pub fn room(&mut self, length: usize) -> Result<&mut Section, Diagnostic> {
        if !self.sections.current().is_open || length > Code::MAX_SIZE - self.sections.size {
            self.check_room(length)?;
        }
        self.sections.size += length;
        Ok(&mut self.sections.current_mut().contents)
    }

    #[cold]
    fn check_room(&mut self, length: usize) -> Outcome {
        if length > Code::MAX_SIZE - self.sections.size {
            return self.give_up(TOO_LARGE);
        }
        if length > 0 && self.sections.current().contents.kind.is_zero_filled() {
            return self
                .refuse("puts something other than zeros into a section that has only those");
        }
        self.check_role(length)
    }

    /// An error after which nothing more is read.
    #[cold]
    pub fn give_up(&mut self, message: impl Into<std::borrow::Cow<'static, str>>) -> Outcome {
        self.report.cut_short();
        Err(Diagnostic::new(self.head.start, message))
    }

    /// Refuses the first bytes of a section that the product cannot have.
    fn check_role(&mut self, length: usize) -> Outcome {
        let piece = self.sections.current_mut();
        let is_first = length > 0 && piece.size() == 0 && !piece.is_open;
        piece.is_open |= length > 0 && !piece.contents.kind.is_zero_filled();
        match (piece.role, self.job.product) {
            _ if !is_first => Ok(()),
            (Role::ThreadVariables, Product::Code(_)) => {
                self.refuse("makes thread-local data, which only an object file can have")
            }
            (
                Role::WritableInstructions | Role::Variables | Role::Zeros,
                Product::Code(Placement::Relocatable),
            ) => self.refuse(
                "makes writable data, but the code will be installed read-only: use a read-only \
                 section, or import the data's address",
            ),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn put_data(&mut self, bytes: &[u8]) -> Outcome {
        if !self.sections.current().is_open && bytes.iter().all(|&byte| byte == 0) {
            return self.put_repeated(&[0], bytes.len());
        }
        let contents = self.room(bytes.len())?;
        let start = contents.bytes.len() as u32;
        contents.bytes.extend_from_slice(bytes);
        extend_ranges(&mut contents.data, start..contents.bytes.len() as u32);
        Ok(())
    }

    /// Adds `length` bytes of data that repeat `pattern`.
    pub fn put_repeated(&mut self, pattern: &[u8], length: usize) -> Outcome {
        let piece = self.sections.current();
        if piece.contents.kind.is_zero_filled() && pattern.iter().all(|&byte| byte == 0) {
            if length as u64 > u64::from(u32::MAX - piece.size()) {
                return self.give_up("the section would have 4 GiB or more");
            }
            let outcome = self.check_role(length);
            self.sections.current_mut().contents.zeros += length as u64;
            return outcome;
        }
        let contents = self.room(length)?;
        let start = contents.bytes.len();
        match pattern {
            [byte] => contents.bytes.resize(start + length, *byte),
            _ => (contents.bytes).extend(pattern.iter().cycle().take(length)),
        }
        extend_ranges(&mut contents.data, start as u32..(start + length) as u32);
        Ok(())
    }

    /// Adds a field of data, and a fixup for it.
    #[inline]
    pub fn put_field(&mut self, bytes: usize, field: Field, value: Value, site: Site) -> Outcome {
        let contents = self.room(bytes)?;
        let offset = contents.bytes.len() as u32;
        contents.bytes.extend_from_slice(&[0; 8][..bytes]);
        extend_ranges(&mut contents.data, offset..offset + bytes as u32);
        self.sections.current_mut().add_fixup(Fixup {
            offset,
            field,
            value,
            site,
        });
        Ok(())
    }

    /// Pads to a multiple of `alignment`, unless that takes more than `most` bytes. Without a
    /// pattern, instructions get `nop`.
    pub fn align(&mut self, alignment: u64, pattern: Option<&[u8]>, most: u64) -> Outcome {
        let piece = self.sections.current_mut();
        piece.contents.alignment = piece.contents.alignment.max(alignment);
        let length = piece.address().wrapping_neg() % alignment;
        let length = if length > most { 0 } else { length as usize };
        let ends_aligned = (piece.size() as usize + length) % 4 == 0 || piece.subsection.1 != 0;
        let nops = match pattern {
            None if piece.role <= Role::WritableInstructions && ends_aligned => length / 4,
            Some(pattern) if length % pattern.len() != 0 => {
                return self.refuse(format!(
                    "needs {length} bytes, which its fill does not divide"
                ));
            }
            _ => 0,
        };
        self.put_repeated(pattern.unwrap_or(&[0]), length - nops * 4)?;
        let contents = self.room(nops * 4)?;
        (contents.bytes).extend(std::iter::repeat_n(NOP.to_le_bytes(), nops).flatten());
        Ok(())
    }
}
