//! ELF's sections.

use arm64_object::{Binding, SectionKind};

use crate::source::assembly::{Assembly, Outcome};
use crate::source::sections::{Identity, Piece, Role};
use crate::symbols::{Definition, Place};
use crate::syntax::{Cursor, Diagnostic, Word};

const PROGBITS: u32 = 1;
const NOTE: u32 = 7;
const NOBITS: u32 = 8;
const INIT_ARRAY: u32 = 14;
const FINI_ARRAY: u32 = 15;
const PREINIT_ARRAY: u32 = 16;

const WRITE: u64 = 1;
const ALLOC: u64 = 2;
const EXECUTE: u64 = 4;
const MERGE: u64 = 0x10;
const STRINGS: u64 = 0x20;
const LINK_ORDER: u64 = 0x80;
const GROUP: u64 = 0x200;
const TLS: u64 = 0x400;

/// Whether `name` is `stem`, or that and a dot and more.
fn is_of_family(name: &str, stem: &str) -> bool {
    (name.strip_prefix(stem)).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The type and the flags that a section has by its name alone.
fn implied_by(name: &str) -> (u32, u64) {
    const FAMILIES: [(&str, u32, u64); 15] = [
        (".text", PROGBITS, ALLOC | EXECUTE),
        (".init", PROGBITS, ALLOC | EXECUTE),
        (".fini", PROGBITS, ALLOC | EXECUTE),
        (".rodata", PROGBITS, ALLOC),
        (".rodata1", PROGBITS, ALLOC),
        (".eh_frame", PROGBITS, ALLOC),
        (".gcc_except_table", PROGBITS, ALLOC),
        (".data", PROGBITS, ALLOC | WRITE),
        (".data1", PROGBITS, ALLOC | WRITE),
        (".bss", NOBITS, ALLOC | WRITE),
        (".tdata", PROGBITS, ALLOC | WRITE | TLS),
        (".tbss", NOBITS, ALLOC | WRITE | TLS),
        (".init_array", INIT_ARRAY, ALLOC | WRITE),
        (".fini_array", FINI_ARRAY, ALLOC | WRITE),
        (".preinit_array", PREINIT_ARRAY, ALLOC | WRITE),
    ];
    // `.init.data` is not of the family of `.init`.
    let is_member =
        |stem| name == stem || is_of_family(name, stem) && !matches!(stem, ".init" | ".fini");
    match FAMILIES.iter().find(|(stem, ..)| is_member(stem)) {
        Some(&(_, section_type, flags)) => (section_type, flags),
        None if name.starts_with(".note") && name != ".note.GNU-stack" => (NOTE, 0),
        None => (PROGBITS, 0),
    }
}

fn role_of(name: &str, section_type: u32, flags: u64) -> Role {
    match () {
        () if flags & ALLOC == 0 => Role::NotLoaded,
        () if flags & TLS != 0 => Role::ThreadVariables,
        () if section_type == NOBITS => Role::Zeros,
        () if flags & WRITE != 0 && !is_of_family(name, ".data.rel.ro") && flags & EXECUTE == 0 => {
            Role::Variables
        }
        () if flags & EXECUTE != 0 && flags & WRITE != 0 => Role::WritableInstructions,
        () if flags & EXECUTE != 0 => Role::Instructions,
        () if section_type == NOTE => Role::Notes,
        () => Role::Constants,
    }
}

/// A name after `@` or `%`, in quotes, or bare.
pub fn tag<'a>(cursor: &mut Cursor<'a>) -> Result<Word<'a>, Diagnostic> {
    let _ = cursor.eat(b'@') || cursor.eat(b'%') || cursor.eat(b'#');
    match cursor.peek() {
        b'0'..=b'9' => Ok(cursor.word()),
        _ => cursor.name(),
    }
}

fn section_type(cursor: &mut Cursor<'_>) -> Result<u32, Diagnostic> {
    let name = tag(cursor)?;
    Ok(match name.bytes() {
        b"progbits" => PROGBITS,
        b"note" => NOTE,
        b"nobits" => NOBITS,
        b"init_array" => INIT_ARRAY,
        b"fini_array" => FINI_ARRAY,
        b"preinit_array" => PREINIT_ARRAY,
        b"llvm_linker_options" => 0x6fff_4c01,
        b"llvm_dependent_libraries" => 0x6fff_4c04,
        _ => (name
            .integer()
            .ok()
            .and_then(|number| number.try_into().ok()))
        .ok_or_else(|| {
            Diagnostic::about(name.span(), "is not a section's type, such as `@progbits`")
        })?,
    })
}

/// The flags in a string such as `"ax"`, and whether it has the `?` that keeps the present group.
fn section_flags(cursor: &mut Cursor<'_>) -> Result<(u64, bool), Diagnostic> {
    let (start, text) = (cursor.at(), cursor.text_string()?);
    let flags = text.bytes().try_fold(0, |flags, letter| {
        let flag = match letter {
            b'w' => WRITE,
            b'a' => ALLOC,
            b'x' => EXECUTE,
            b'M' => MERGE,
            b'S' => STRINGS,
            b'o' => LINK_ORDER,
            b'G' => GROUP,
            b'T' => TLS,
            b'R' => 0x20_0000,
            b'y' => 0x2000_0000,
            b'e' => 0x8000_0000,
            b'?' => 0,
            _ => return None,
        };
        Some(flags | flag)
    });
    let predicate = "may have only the flags a, w, x, M, S, o, G, T, R, y, e and ?";
    let flags = flags.ok_or_else(|| Diagnostic::about(start..cursor.at(), predicate))?;
    Ok((flags, text.contains('?')))
}

/// A section's name, which may have any punctuation but a comma.
pub fn section_name(cursor: &mut Cursor<'_>) -> Result<String, Diagnostic> {
    if cursor.peek() == b'"' {
        return Ok(cursor.name()?.as_str().into());
    }
    let mut span = cursor.at()..cursor.at();
    while cursor.at() == span.end
        && cursor.peek().is_ascii_graphic()
        && !b",\"'".contains(&cursor.peek())
    {
        span.end = cursor.skip_token().end;
    }
    match span.is_empty() {
        true => Err(cursor.expected("the name of a section")),
        false => Ok(String::from_utf8_lossy(cursor.text(span)).into()),
    }
}

impl Assembly<'_> {
    pub(super) fn elf_section_with(
        &mut self,
        identity: Identity,
        section_type: u32,
        flags: u64,
        entry_size: u64,
    ) -> u32 {
        let role = role_of(&identity.name, section_type, flags);
        let kind = SectionKind::Elf {
            section_type,
            flags,
            entry_size,
        };
        self.section(identity, kind, role)
    }

    pub(super) fn elf_section(&mut self, name: &str) -> u32 {
        let (section_type, flags) = implied_by(name);
        self.elf_section_with(Identity::named(name), section_type, flags, 0)
    }

    /// Lets the name of each section stand for its start, unless it has become a symbol's.
    pub fn define_section_symbols(&mut self) {
        let symbols = self.symbols.get_mut();
        for (piece, Piece { identity, .. }) in (0..).zip(&self.sections.pieces) {
            let found = symbols.find(identity.name.as_bytes());
            let is_free = |&it: &_| !symbols.is_defined(it) && self.linkage.binding(it).is_none();
            if let Some(symbol) = found.filter(is_free) {
                let (place, atom) = (Place { piece, offset: 0 }, 0);
                symbols.define(symbol, Definition::Label { place, atom });
                // A group needs its signature in the symbol table.
                let is_signature = identity.group.is_some_and(|(it, _)| it == symbol);
                let binding = if is_signature {
                    Binding::Local
                } else {
                    Binding::Temporary
                };
                self.linkage.of(symbol).binding = Some(binding);
            }
        }
    }

    pub(super) fn enter_well_known(&mut self, name: &str, cursor: &mut Cursor<'_>) -> Outcome {
        let piece = self.elf_section(name);
        self.enter_subsection(piece, cursor)
    }

    pub(super) fn enter_subsection(&mut self, piece: u32, cursor: &mut Cursor<'_>) -> Outcome {
        let number = if cursor.is_at_end() {
            0
        } else {
            self.unsigned(cursor)?
        };
        let piece = self.subsection(piece, number);
        self.sections.switch_to(piece);
        Ok(())
    }

    /// `.section name, subsection, "flags", @type, entry_size, linked_to, group, comdat, unique,
    /// id`
    pub(super) fn enter_elf_section(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let (start, name) = (cursor.at(), section_name(cursor)?);
        let (span, (implied_type, mut flags)) = (start..cursor.at(), implied_by(&name));
        let (mut identity, mut has_more) = (Identity::named(name), cursor.eat(b','));
        if has_more && identity.name.starts_with("__") && cursor.peek() == b'_' {
            let predicate =
                "is a segment of Apple's dialect, which the target or the format chooses";
            return Err(Diagnostic::about(span, predicate));
        }
        let mut subsection = 0;
        if has_more && cursor.peek().is_ascii_digit() {
            (subsection, has_more) = (self.unsigned(cursor)?, cursor.eat(b','));
        }
        let (mut given_type, mut entry_size) = (None, 0);
        if has_more {
            let (given, keeps_group) = section_flags(cursor)?;
            flags |= given;
            given_type = cursor.optional(section_type)?;
            if flags & MERGE != 0 {
                cursor.expect(b',')?;
                entry_size = self.constant_in(1..=u32::MAX.into(), cursor)? as u64;
            }
            if flags & LINK_ORDER != 0 {
                cursor.expect(b',')?;
                let is_none = cursor.eat_word("0");
                identity.linked_to = (!is_none).then(|| self.symbol(cursor)).transpose()?;
            }
            if flags & GROUP != 0 {
                cursor.expect(b',')?;
                let (signature, mut ahead) = (self.symbol(cursor)?, *cursor);
                let is_comdat = ahead.eat(b',') && ahead.eat_word("comdat");
                *cursor = if is_comdat { ahead } else { *cursor };
                identity.group = Some((signature, is_comdat));
            } else if keeps_group {
                identity.group = self.sections.current().identity.group;
                flags |= if identity.group.is_some() { GROUP } else { 0 };
            }
            identity.unique = cursor.optional(|cursor| match cursor.eat_word("unique") {
                true => cursor.expect(b',').and_then(|()| self.unsigned(cursor)),
                false => Err(cursor.expected("`unique`")),
            })?;
        }
        let piece = self.elf_section_with(
            identity,
            given_type.unwrap_or(implied_type),
            flags,
            entry_size,
        );
        let agrees = match self.sections.pieces[piece as usize].contents.kind {
            SectionKind::Elf {
                section_type,
                flags: earlier,
                entry_size: size,
            } if has_more => {
                (earlier, size) == (flags, entry_size)
                    && given_type.is_none_or(|it| it == section_type)
            }
            _ => true,
        };
        let piece = self.subsection(piece, subsection);
        self.sections.switch_to(piece);
        match agrees {
            true => Ok(()),
            false => Err(Diagnostic::about(
                span,
                "had other flags, or another type, before",
            )),
        }
    }

    pub(super) fn ident(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let mut text = Vec::new();
        cursor.string(&mut text)?;
        text.push(0);
        let piece =
            self.elf_section_with(Identity::named(".comment"), PROGBITS, MERGE | STRINGS, 1);
        self.in_piece(piece, |asm| {
            if asm.here().offset == 0 {
                asm.put_data(&[0])?;
            }
            asm.put_data(&text)
        })
    }
}
