//! The source as the contents of an object file.

use arm64_asm::Reference;
use arm64_object::{
    Binding, Format, FramePointer, Group, Object, Relocation, RelocationKind, SectionId,
    SectionKind, SymbolId, SymbolKind,
};

use super::symbols::Table;
use crate::source::assembly::{Assembly, Outcome, Product};
use crate::source::directives::SOME_INSTRUCTIONS;
use crate::source::fixup::{Field, Fixup};
use crate::source::relocation::KEEPS_SYMBOL;
use crate::source::report::Site;
use crate::source::sections::{Role, extend_ranges, push_sparingly};
use crate::symbols::{Locate, Place, Symbol, Value};
use crate::syntax::Diagnostic;

pub fn object(assembly: &mut Assembly<'_>) -> Option<Object> {
    assembly.finish_statements();
    let mut count = 0;
    let sections = assembly.sections.pieces.iter().map(|piece| {
        count += u32::from(piece.subsection.1 == 0);
        SectionId(count - 1)
    });
    let sections = sections.collect();
    let mut table = assembly.symbol_table(sections);
    assembly.refuse_lost_exports(&table);
    assembly.refuse_excess_sections();
    for piece in 0..assembly.sections.pieces.len() as u32 {
        assembly.fix_each(piece, |assembly, place, fixup, value| {
            assembly.fix_in_object(place, fixup, value, &mut table)
        });
    }
    if assembly.report.has_errors() {
        return None;
    }
    let format = assembly.object.format;
    let mut object = std::mem::replace(&mut assembly.object, Object::new(format));
    let pieces = assembly.sections.pieces.len();
    assembly.move_sections(&mut object, &mut table);
    assembly.move_frames(&mut object, &mut table);
    for row in &mut object.lines.rows {
        (row.section, row.offset) = assembly.in_section(row.section.0, row.offset, &table);
    }
    if object.sections.len() < pieces {
        object
            .lines
            .rows
            .sort_by_key(|row| (row.section, row.offset));
    }
    object.symbols = table.symbols;
    Some(object)
}

impl Assembly<'_> {
    /// A number, if `value` is a difference that no linker can change.
    pub(super) fn folded_at_end(&self, place: Place, fixup: Fixup, value: Value) -> Value {
        let Some(minus) = value.minus else {
            return value;
        };
        let symbols = self.symbols.borrow();
        let is_fixed = match (self.job.product, fixup.field) {
            (Product::Object(Format::MachO), Field::Data(_)) => {
                let role = self.sections.pieces[place.piece as usize].role;
                !self.object.subsections_via_symbols || role == Role::NotLoaded
            }
            // ELF can only say how far a symbol is from the field's own section.
            (Product::Object(_), Field::Data(2..)) => {
                symbols.locate(minus).map(|it| it.region) != Some(symbols.location_of(place).region)
            }
            _ => true,
        };
        if is_fixed {
            value.folded(&*symbols)
        } else {
            self.folded_for_data(value)
        }
    }

    /// Refuses a global name for a value that no symbol can have.
    fn refuse_lost_exports(&mut self, table: &Table) {
        let symbols = self.symbols.get_mut();
        for &(alias, site) in &self.linkage.aliases {
            if !self.linkage.is_exported(alias) || !table.lacks(alias) || self.report.is_full() {
                continue;
            }
            // Sources for ELF rename an external symbol so, and no assembler writes the new name.
            let base = symbols.base(alias).ok().and_then(|base| base.symbol());
            let is_external = base.is_some_and(|base| !symbols.is_defined(base));
            if !is_external || self.object.format != Format::Elf {
                let predicate = "is neither a number nor a place in this object, so a global symbol cannot stand for it";
                self.report.refuse(site, predicate);
            }
        }
    }

    /// Refuses the first section for which the format has no room.
    fn refuse_excess_sections(&mut self) {
        let (object, pieces) = (&self.object, &self.sections.pieces);
        let has_frames = !self.frames.is_empty();
        let tables = [
            (has_frames && object.has_eh_frame, "eh_frame"),
            (has_frames && object.has_debug_frame, "debug_frame"),
            (!object.lines.files.is_empty(), "debug_line"),
        ];
        let lacks = |name| !pieces.iter().any(|it| it.identity.name.ends_with(name));
        let added = (tables.iter()).filter(|&&(is_needed, name)| is_needed && lacks(name));
        let most = object.format.max_sections();
        let mut sections = pieces.iter().filter(|piece| piece.subsection.1 == 0);
        if let Some(piece) = sections.nth(most - added.count()) {
            let predicate = format!(
                "makes a section too many: the object can have {most}, with those for frames and lines"
            );
            self.report.refuse(piece.site, predicate);
        }
    }

    /// Whether no linker can change how far `symbol` is from `place`, which is in its section.
    fn stays_near(&self, place: Place, symbol: Symbol, atom: u32) -> bool {
        let kind = self.linkage.attributes.get(symbol).map(|it| it.kind);
        match (self.binding_of(symbol), self.object.format) {
            _ if kind == Some(SymbolKind::IndirectFunction) => false,
            (Binding::Temporary, _) | (Binding::Local, Format::Elf) => true,
            (Binding::Local | Binding::Global, Format::MachO) => {
                let piece = &self.sections.pieces[place.piece as usize];
                !self.object.subsections_via_symbols || piece.atom_at(place.offset) == atom
            }
            _ => false,
        }
    }

    fn fix_in_object(
        &mut self,
        place: Place,
        fixup: Fixup,
        value: Value,
        table: &mut Table,
    ) -> Outcome {
        let symbols = self.symbols.get_mut();
        let (here, target) = (symbols.location_of(place), value.location(symbols));
        let Some(symbol) = value.plus else {
            return fixup.refuse("is neither a number nor a place in the code");
        };
        let format = self.object.format;
        let kind = match (fixup.field, value.minus) {
            (Field::Data(size), Some(minus)) => {
                let base = symbols.locate(minus).map(|base| base.region);
                if format == Format::Elf && base != Some(here.region) {
                    return fixup.refuse(
                        "subtracts a symbol that is not in this section, which ELF cannot say",
                    );
                }
                let minus = self.needed_symbol(minus, fixup.site, table)?;
                RelocationKind::Difference { size, minus }
            }
            (_, Some(_)) => return fixup.refuse("is not a place in the code"),
            (Field::Data(size), None) => RelocationKind::Address(size),
            (Field::Specified(kind), None) => kind,
            (Field::Word, None) => return fixup.refuse(super::NOT_A_NUMBER),
            (Field::Distance(reference, _), None) => {
                let near =
                    target.filter(|it| it.region == here.region && reference != Reference::Page21);
                let kind =
                    kind_of(reference, self.word_at(place)).filter(|kind| kind.is_in(format));
                // Without a relocation for it, ELF's field can only go to this object's definition.
                let is_fixed = |atom| {
                    self.stays_near(place, symbol, atom) || kind.is_none() && format == Format::Elf
                };
                match (near, kind) {
                    (Some(target), _) if is_fixed(target.atom) => {
                        return self.fill_distance(place, fixup, reference, target.address);
                    }
                    (_, Some(kind)) => kind,
                    (_, None) => {
                        return fixup.refuse(
                            "must be a local label in this section, as the object's format has no \
                             relocation for this instruction",
                        );
                    }
                }
            }
        };
        if !kind.is_in(format) {
            return fixup.refuse("needs a relocation that the object's format does not have");
        }
        let addends = kind.addends(format);
        if !addends.contains(&value.number) {
            let (addend, (least, most)) = (value.number, addends.into_inner());
            return fixup.refuse(match most {
                0 => format!("adds {addend} to its symbol, but its relocation can add nothing"),
                _ => format!(
                    "adds {addend} to its symbol, but its relocation can add {least} to {most}"
                ),
            });
        }
        let id = self.needed_symbol(symbol, fixup.site, table)?;
        let is_direct = fixup.value.plus == Some(symbol) && self.linkage.binding(symbol).is_none();
        if is_direct && table.symbols[id].binding == Binding::Weak {
            table.symbols[id].binding = Binding::Global;
        }
        let contents = &mut self.sections.pieces[place.piece as usize].contents;
        if fixup.offset as usize >= contents.bytes.len() && kind != KEEPS_SYMBOL {
            return fixup.refuse("has no instruction after it");
        }
        push_sparingly(
            &mut contents.relocations,
            Relocation {
                offset: here.address as u32,
                kind,
                symbol: id,
                addend: value.number,
            },
        );
        Ok(())
    }

    fn needed_symbol(
        &mut self,
        symbol: Symbol,
        site: Site,
        table: &mut Table,
    ) -> Result<SymbolId, Diagnostic> {
        let id = self.symbol_id(symbol, table);
        id.ok_or(Diagnostic::about(site.span(), "needs a symbol for a place"))
    }

    /// A symbol that a directive has named, and whose error is that directive's.
    fn named_symbol(&mut self, symbol: Symbol, site: Site, table: &mut Table) -> Option<SymbolId> {
        let id = self.resolve(symbol.into(), site).and_then(|value| {
            let whole = value.symbol().filter(|_| value.number == 0);
            self.needed_symbol(whole.unwrap_or(symbol), site, table)
        });
        id.map_err(|error| self.report.add_late(site, error)).ok()
    }

    fn in_section(&self, piece: u32, offset: u32, table: &Table) -> (SectionId, u32) {
        let location = self.symbols.borrow().location_of(Place { piece, offset });
        (
            table.sections[location.region as usize],
            location.address as u32,
        )
    }

    fn move_sections(&mut self, object: &mut Object, table: &mut Table) {
        let mut pieces = std::mem::take(&mut self.sections.pieces);
        for (index, piece) in (0..).zip(&mut pieces) {
            piece.start = self.start_of(index).address;
        }
        pieces.sort_unstable_by_key(|piece| piece.subsection);
        for piece in super::consume(pieces) {
            let (start, mut contents) = (piece.start as u32, piece.contents);
            // As in LLVM, only what the source marks: a `.long` may well be an instruction.
            if object.format == Format::MachO {
                contents.data = piece.data_regions;
            }
            if let (Some(section), 1..) = (object.sections.last_mut(), piece.subsection.1) {
                section.bytes.append(&mut contents.bytes);
                section.zeros += contents.zeros;
                section.relocations.append(&mut contents.relocations);
                for range in contents.data {
                    extend_ranges(&mut section.data, start + range.start..start + range.end);
                }
                continue;
            }
            if let (SectionKind::MachO { flags }, true) =
                (&mut contents.kind, piece.has_instructions)
            {
                *flags |= SOME_INSTRUCTIONS;
            }
            let (identity, site) = (piece.identity, piece.site);
            contents.name = identity.name;
            contents.linked_to =
                (identity.linked_to).and_then(|it| self.named_symbol(it, site, table));
            contents.group = identity.group.and_then(|(symbol, is_comdat)| {
                let is_only_a_name =
                    table.lacks(symbol) && !self.symbols.get_mut().is_defined(symbol);
                let signature = self.symbol_id(symbol, table);
                if let (Some(id), true) = (signature, is_only_a_name) {
                    // As an undefined symbol it would only be a burden to the linker.
                    let section = SectionId(object.sections.len() as u32);
                    table.symbols[id] = arm64_object::Symbol::at(section, 0, Binding::Local);
                }
                let signature = signature.or_else(|| self.named_symbol(symbol, site, table))?;
                Some(Group {
                    signature,
                    is_comdat,
                })
            });
            object.sections.push(contents);
        }
        for section in object
            .sections
            .iter_mut()
            .filter(|it| !it.kind.is_executable())
        {
            section.data.clear();
        }
    }

    fn move_frames(&mut self, object: &mut Object, table: &mut Table) {
        let frames = std::mem::take(&mut self.frames).into_iter().map(|open| {
            let mut frame = open.frame;
            let (section, start) = self.in_section(frame.section.0, 0, table);
            (frame.section, frame.range) =
                (section, start + frame.range.start..start + frame.range.end);
            frame
                .instructions
                .iter_mut()
                .for_each(|(offset, _)| *offset += start);
            let mut pointer = |(encoding, symbol)| {
                let symbol = self.named_symbol(symbol, open.site, table)?;
                Some(FramePointer { encoding, symbol })
            };
            frame.personality = open.personality.and_then(&mut pointer);
            frame.lsda = open.lsda.and_then(pointer);
            frame
        });
        object.frames = frames.collect();
    }
}

fn kind_of(reference: Reference, word: u32) -> Option<RelocationKind> {
    Some(match reference {
        Reference::Branch26 if word >> 31 == 1 => RelocationKind::Call26,
        Reference::Branch26 => RelocationKind::Jump26,
        Reference::Branch19 => RelocationKind::Branch19,
        Reference::Branch14 => RelocationKind::Branch14,
        Reference::Literal19 => RelocationKind::Literal19,
        Reference::Address21 => RelocationKind::Address21,
        Reference::Page21 => RelocationKind::Page21,
        _ => return None,
    })
}
