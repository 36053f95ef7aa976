//! The source as a `Code`: what is left for its loader, and its bytes.

use arm64_asm::internal::{PAGE, Sink};
use arm64_asm::operand::Element;
use arm64_asm::{Assembler, Code, Emitter, Reference, RelocationKind, RelocationTarget};
use arm64_object::RelocationKind as Specified;
use foldhash::HashMap;

use crate::source::Placement;
use crate::source::assembly::{Assembly, Outcome, Product};
use crate::source::fixup::{Field, Fixup};
use crate::source::relocation::{self, GOT_LITERAL};
use crate::source::report::Site;
use crate::source::sections::{Role, TOO_LARGE};
use crate::symbols::{Locate, Place, Value};
use crate::syntax::Diagnostic;

const ADD: u32 = 0x9100_0000;
const ADR: u32 = 0x1000_0000;

/// The code that is being made. Its bytes come last, when all are known.
struct Output {
    asm: Assembler,
    origin: u64,
    /// The size of the sections.
    size: u32,
    /// What would be a linker's global offset table: the addresses of imports, after the sections.
    entries: HashMap<Value, u32>,
}

pub fn code(assembly: &mut Assembly<'_>) -> Option<Code> {
    assembly.finish_statements();
    let mut pieces = assembly.pieces_in_order();
    pieces.retain(|&piece| assembly.start_of(piece).region == 0);
    assembly.refuse_lost_instructions();
    let origin = assembly.job.origin().unwrap_or(0);
    let end_of = |&piece: &u32| {
        let size = assembly.sections.pieces[piece as usize].size();
        (assembly.start_of(piece).address.wrapping_sub(origin) as u32).wrapping_add(size)
    };
    let mut output = Output {
        asm: Assembler::new(assembly.job.options.target),
        origin,
        size: pieces.last().map_or(0, end_of),
        entries: HashMap::default(),
    };
    for &piece in &pieces {
        assembly.fix_each(piece, |assembly, place, fixup, value| {
            assembly.fix_in_code(place, fixup, value, &mut output)
        });
    }
    assembly.check_exports(&pieces, &output);
    if assembly.report.has_errors() {
        return None;
    }
    let Output {
        mut asm,
        size,
        entries,
        ..
    } = output;
    if assembly.job.origin().is_none() {
        let pieces = pieces
            .iter()
            .map(|&piece| &assembly.sections.pieces[piece as usize]);
        let pages = assembly.instructions.uses_pages.then_some(PAGE);
        for alignment in pieces
            .map(|piece| piece.contents.alignment as u32)
            .chain(pages)
        {
            asm.buffer_mut().require_alignment(alignment);
        }
    }
    assembly.write_sections(&pieces, &mut asm);
    if !entries.is_empty() {
        asm.buffer_mut().require_alignment(8);
        asm.data_zeros((size.next_multiple_of(8) - size) as usize + 8 * entries.len());
    }
    let late = |error: arm64_asm::Error| Diagnostic::new(0, error.message().to_owned());
    (asm.finish())
        .map_err(|error| assembly.report.add_late(Site::default(), late(error)))
        .ok()
}

impl Assembly<'_> {
    fn fix_in_code(
        &mut self,
        place: Place,
        fixup: Fixup,
        value: Value,
        output: &mut Output,
    ) -> Outcome {
        let symbols = self.symbols.get_mut();
        let is_outside = |symbol| symbols.locate(symbol).is_some_and(|it| it.region != 0);
        if value.symbols().any(is_outside) {
            return fixup.refuse("is in a section that is not loaded");
        }
        if let Some(target) = value.location(symbols) {
            return self.fix_to_label(place, fixup, target.address, output);
        }
        match value.symbols().all(|symbol| symbols.is_defined(symbol)) {
            true => fixup.refuse("is neither a number nor a place in the code"),
            false => self.fix_to_import(place, fixup, value, output),
        }
    }

    /// A section with an unusual name needs flags, which are easily forgotten.
    fn refuse_lost_instructions(&mut self) {
        for piece in &self.sections.pieces {
            if piece.has_instructions && piece.role == Role::NotLoaded {
                let predicate = "gets instructions, but is not loaded: give it the flags \"ax\"";
                self.report.refuse(piece.site, predicate);
            }
        }
    }

    /// Refuses another name for a place, if it is exported and no label can be there.
    fn check_exports(&mut self, order: &[u32], output: &Output) {
        let symbols = self.symbols.borrow();
        let start_of = |piece| {
            symbols
                .location_of(Place { piece, offset: 0 })
                .address
                .wrapping_sub(output.origin)
        };
        let is_between_items = |offset: u64| {
            let index = order.partition_point(|&piece| start_of(piece) <= offset);
            let piece = order[index.saturating_sub(1)];
            let (own, piece) = (
                (offset - start_of(piece)) as u32,
                &self.sections.pieces[piece as usize],
            );
            let data = &piece.contents.data;
            let next = data.get(data.partition_point(|range| range.end < own));
            offset % 4 == 0
                || own as usize >= piece.contents.bytes.len()
                || next.is_some_and(|range| range.start <= own)
        };
        for &(alias, site) in &self.linkage.aliases {
            let location = symbols
                .locate(alias)
                .filter(|it| it.region == 0 && self.linkage.is_exported(alias));
            let offset = location.map(|location| location.address.wrapping_sub(output.origin));
            if offset.is_some_and(|offset| offset > output.size.into() || !is_between_items(offset))
            {
                self.report.refuse(
                    site,
                    "is exported, but lies outside the code or inside an instruction",
                );
            }
        }
    }

    fn offset_in(&mut self, output: &Output, place: Place) -> u32 {
        self.symbols
            .get_mut()
            .location_of(place)
            .address
            .wrapping_sub(output.origin) as u32
    }

    fn fix_to_label(
        &mut self,
        place: Place,
        fixup: Fixup,
        address: u64,
        output: &mut Output,
    ) -> Outcome {
        let has_address = self.job.origin().is_some();
        let is_relocatable = matches!(
            self.job.product,
            Product::Code(Placement::Relocatable | Placement::Standalone)
        );
        // A label needs no entry in a table: the load of its address becomes an `adr` or an `add`.
        let reference = match fixup.field {
            Field::Distance(reference, _) => reference,
            Field::Specified(Specified::GotPage21 | Specified::Elf(276)) => Reference::Page21,
            Field::Specified(GOT_LITERAL) if self.word_at(place) >> 24 == 0x58 => {
                self.set_word(place, ADR | self.word_at(place) & 0x1f);
                Reference::Address21
            }
            Field::Specified(Specified::GotPageOffset12) => {
                self.instructions.uses_pages = true;
                self.set_word(place, ADD | self.word_at(place) & 0x3ff);
                return self.fill_part(place, fixup, Specified::PageOffset12, address as i64);
            }
            Field::Specified(kind) if relocation::is_relative_move(kind) => {
                let from = self.symbols.get_mut().location_of(place).address;
                return self.fill_part(place, fixup, kind, address.wrapping_sub(from) as i64);
            }
            Field::Specified(kind) if !relocation::is_absolute_move(kind) => {
                return fixup.refuse(NEEDS_OBJECT);
            }
            _ if has_address => return self.fill_number(place, fixup, address as i64),
            Field::Data(8) if is_relocatable => {
                if address > Code::MAX_SIZE as u64 {
                    return fixup.refuse("lies outside the code");
                }
                let (at, target) = (
                    self.offset_in(output, place),
                    RelocationTarget::Offset(address as usize),
                );
                output
                    .asm
                    .buffer_mut()
                    .add_relocation(at, RelocationKind::Address64, target);
                return Ok(());
            }
            _ if is_relocatable => return fixup.refuse("is an address, which needs `.quad`"),
            _ => {
                return fixup.refuse(
                    "is an address, which is not known: give the code an address, or store a \
                     distance such as `label - .`",
                );
            }
        };
        self.instructions.uses_pages |= reference == Reference::Page21;
        self.fill_distance(place, fixup, reference, address)
    }

    fn fix_to_import(
        &mut self,
        place: Place,
        fixup: Fixup,
        value: Value,
        output: &mut Output,
    ) -> Outcome {
        let (kind, unit) = match fixup.field {
            Field::Data(8) => (RelocationKind::Address64, 1),
            Field::Distance(Reference::Page21, _) => (RelocationKind::Field(Reference::Page21), 1),
            Field::Distance(reference, _) => (RelocationKind::Field(reference), reference.unit()),
            Field::Specified(Specified::PageOffset12) => (RelocationKind::PageOffset12, 1),
            Field::Specified(Specified::GotPage21 | Specified::GotPageOffset12 | GOT_LITERAL) => {
                return self.fix_to_entry(place, fixup, value, output);
            }
            Field::Specified(Specified::ScaledPageOffset12(log2)) => {
                let size =
                    [Element::B, Element::H, Element::S, Element::D, Element::Q][usize::from(log2)];
                (RelocationKind::ScaledPageOffset12(size), 1)
            }
            Field::Data(_) => {
                return fixup.refuse("has an undefined name, whose address needs `.quad`");
            }
            _ => return fixup.refuse(NEEDS_OBJECT),
        };
        let at = self.offset_in(output, place);
        self.relocate_to_import(at, (kind, unit), fixup, value, output)
    }

    fn relocate_to_import(
        &mut self,
        at: u32,
        (kind, unit): (RelocationKind, u32),
        fixup: Fixup,
        value: Value,
        output: &mut Output,
    ) -> Outcome {
        let Some(symbol) = value.symbol() else {
            return fixup
                .refuse("subtracts from or with an undefined name, which needs an object file");
        };
        let symbol = output
            .asm
            .symbol(self.symbols.get_mut().text(symbol))
            .plus(value.number);
        if symbol
            .addend()
            .is_none_or(|addend| addend % i64::from(unit) != 0)
        {
            return fixup.refuse(format!(
                "must add a multiple of {unit} that is less than 2 GiB"
            ));
        }
        let buffer = output.asm.buffer_mut();
        if let Some(target) = buffer.import(symbol, unit) {
            buffer.add_relocation(at, kind, target);
        }
        Ok(())
    }

    /// Refers to the entry that holds the address of an import.
    fn fix_to_entry(
        &mut self,
        place: Place,
        fixup: Fixup,
        value: Value,
        output: &mut Output,
    ) -> Outcome {
        let next = output.size.next_multiple_of(8) + 8 * output.entries.len() as u32;
        let entry = *output.entries.entry(value).or_insert(next);
        if next as usize >= Code::MAX_SIZE {
            return Err(Diagnostic::new(fixup.site.span().start, TOO_LARGE));
        } else if entry == next {
            self.relocate_to_import(entry, (RelocationKind::Address64, 1), fixup, value, output)?;
        }
        self.instructions.uses_pages |= fixup.field != Field::Specified(GOT_LITERAL);
        match fixup.field {
            Field::Specified(GOT_LITERAL) => {
                self.fill_distance(place, fixup, Reference::Literal19, entry.into())
            }
            Field::Specified(Specified::GotPage21) => {
                self.fill_distance(place, fixup, Reference::Page21, entry.into())
            }
            _ => self.fill_part(place, fixup, Specified::ScaledPageOffset12(3), entry.into()),
        }
    }
}

const NEEDS_OBJECT: &str = "needs a relocation that only an object file has";
