//! Writing the sections into a `Code`, with their labels, source positions and unwind steps.

use std::mem::take;
use std::ops::Range;

use arm64_asm::internal::Sink;
use arm64_asm::{Assembler, Emitter};

use crate::source::assembly::Assembly;
use crate::source::sections::Piece;
use crate::symbols::{Definition, Locate, Place, Symbol};

/// The source of what follows an offset.
#[derive(Clone, Copy)]
enum Note {
    /// An index into the line table's rows.
    Row(u32),
    /// An index into the lines of the instructions.
    Instruction(u32),
    NoSource,
}

/// Gives an assembler the bytes of the pieces, a stretch at a time.
struct Writer<'a> {
    asm: &'a mut Assembler,
    /// Those that are not finished, each with its offset.
    pieces: &'a [(u32, &'a Piece)],
    /// The first piece's ranges of data that are finished.
    ranges_done: usize,
}

impl Writer<'_> {
    /// Writes up to `end`, or past the instruction that this is inside.
    fn write_to(&mut self, end: u32) {
        while let (at, [(start, piece), rest @ ..]) = (self.asm.offset() as u32, self.pieces) {
            if at >= end {
                return;
            }
            let (contents, own) = (&piece.contents, at.saturating_sub(*start));
            let bytes =
                |range: Range<u32>| &contents.bytes[range.start as usize..range.end as usize];
            let next_data = contents.data.get(self.ranges_done);
            if at < *start || own < piece.size() && contents.bytes.is_empty() {
                let zeros_end = if at < *start {
                    *start
                } else {
                    start + piece.size()
                };
                self.asm.data_zeros((zeros_end.min(end) - at) as usize);
            } else if own == piece.size() {
                (self.pieces, self.ranges_done) = (rest, 0);
            } else if let Some(data) = next_data.filter(|data| data.start <= own) {
                let stop = data.end.min(end - start);
                self.asm.data(bytes(own..stop));
                self.ranges_done += usize::from(stop == data.end);
            } else {
                let stop = next_data
                    .map_or(piece.size(), |data| data.start)
                    .min(end - start);
                (own..stop)
                    .step_by(4)
                    .for_each(|offset| self.asm.inst(piece.word(offset)));
            }
            if self.asm.error().is_some() {
                return;
            }
        }
    }
}

impl Assembly<'_> {
    fn offset_of(&self, place: Place) -> Option<u32> {
        let location = self.symbols.borrow().location_of(place);
        let offset = location
            .address
            .wrapping_sub(self.job.origin().unwrap_or(0));
        (location.region == 0).then_some(offset as u32)
    }

    pub(super) fn write_sections(&mut self, order: &[u32], asm: &mut Assembler) {
        for &needs in &self.features.needs {
            // The target has allowed it already.
            let _ = asm.buffer_mut().require(needs);
        }
        let labels = self.take_labels();
        let pieces = order.iter().filter_map(|&piece| {
            let start = self.offset_of(Place { piece, offset: 0 })?;
            Some((start, &self.sections.pieces[piece as usize]))
        });
        let pieces: Vec<_> = pieces.collect();
        let mut writer = Writer {
            asm,
            pieces: &pieces,
            ranges_done: 0,
        };
        let mut labels = labels.into_iter().peekable();
        let mut bind_up_to = |end: u32, writer: &mut Writer<'_>| {
            while let Some((offset, symbol)) = labels.next_if(|&(offset, _)| offset <= end) {
                writer.write_to(offset);
                self.bind_in_code(symbol, writer.asm);
            }
            writer.write_to(end);
        };
        let mut file = String::new();
        for (offset, note) in self.source_notes() {
            bind_up_to(offset, &mut writer);
            let line = self.source_line(note, &mut file);
            writer.asm.source_position(&file, line);
        }
        bind_up_to(u32::MAX, &mut writer);
        self.write_unwind_steps(asm);
    }

    /// The named labels and the exports, each with its offset and in the order of those.
    fn take_labels(&mut self) -> Vec<(u32, Symbol)> {
        let origin = self.job.origin().unwrap_or(0);
        let (symbols, named) = (self.symbols.get_mut(), take(&mut self.linkage.labels));
        let is_alias = |it: &Symbol| matches!(symbols.definition(*it), Definition::Alias(_));
        let exported = (symbols.all().filter(is_alias)).filter(|&it| self.linkage.is_exported(it));
        let located = named.into_iter().chain(exported).filter_map(|symbol| {
            let location = symbols.locate(symbol).filter(|it| it.region == 0)?;
            let offset = u32::try_from(location.address.wrapping_sub(origin)).ok()?;
            Some((offset, symbol))
        });
        let mut labels = Vec::from_iter(located);
        labels.sort_by_key(|&(offset, _)| offset);
        labels
    }

    fn bind_in_code(&self, symbol: Symbol, asm: &mut Assembler) {
        let symbols = self.symbols.borrow();
        let label = match symbols.definition(symbol) {
            Definition::Label { .. } => asm.named_label(symbols.text(symbol)),
            _ => asm.label(),
        };
        asm.bind(label);
        if self.linkage.is_exported(symbol) {
            asm.export(symbols.text(symbol), label);
        }
    }

    /// Where the source position changes, in order.
    fn source_notes(&self) -> Vec<(u32, Note)> {
        let (rows, mut notes) = (&self.object.lines.rows, Vec::new());
        if rows.is_empty() {
            for (index, (place, _)) in (0..).zip(&self.lines.instructions) {
                notes.extend(
                    self.offset_of(*place)
                        .map(|at| (at, Note::Instruction(index))),
                );
                notes.extend(self.offset_of(*place).map(|at| (at + 4, Note::NoSource)));
            }
        } else {
            for (piece, contents) in (0..).zip(&self.sections.pieces) {
                let offset = contents.size();
                notes.extend(
                    self.offset_of(Place { piece, offset })
                        .map(|at| (at, Note::NoSource)),
                );
            }
            for (index, row) in (0..).zip(rows) {
                let (piece, offset) = (row.section.0, row.offset);
                let has_bytes = offset < self.sections.pieces[piece as usize].size();
                let at = self
                    .offset_of(Place { piece, offset })
                    .filter(|_| has_bytes);
                notes.extend(at.map(|at| (at, Note::Row(index))));
            }
        }
        notes.sort_by_key(|&(offset, note)| (offset, !matches!(note, Note::NoSource)));
        notes
    }

    /// Gives the line of `note`, and puts its file into `file`.
    fn source_line(&self, note: Note, file: &mut String) -> u32 {
        match note {
            Note::NoSource => 0,
            Note::Instruction(index) => {
                let (_, position) = &self.lines.instructions[index as usize];
                let name = position.file.as_deref().or(self.job.name);
                name.unwrap_or_default().clone_into(file);
                position.line.try_into().unwrap_or(0)
            }
            Note::Row(index) => {
                let row = self.object.lines.rows[index as usize];
                let source = &self.object.lines.files[&row.file];
                file.clear();
                if !source.directory.is_empty() && !source.name.starts_with('/') {
                    file.extend([source.directory.trim_end_matches('/'), "/"]);
                }
                file.push_str(&source.name);
                row.line
            }
        }
    }

    fn write_unwind_steps(&self, asm: &mut Assembler) {
        let frames = self.frames.iter().filter_map(|open| {
            let piece = open.frame.section.0;
            let start = self.offset_of(Place { piece, offset: 0 })?;
            let range = &open.frame.range;
            Some((
                (start + range.start, start + range.end),
                start,
                open.steps.as_ref()?,
            ))
        });
        let mut frames: Vec<_> = frames.collect();
        frames.sort_by_key(|&(range, ..)| range);
        for (_, start, steps) in frames {
            for &(offset, step) in steps {
                asm.buffer_mut().unwind_at(start + offset, step);
            }
        }
    }
}
