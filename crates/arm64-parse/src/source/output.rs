//! The second pass: the operands, and the bytes.

use arm64_asm::instructions::Hints;
use arm64_asm::internal::{PAGE, Sink, broken_prefix_rule, put_form};
use arm64_asm::{Assembler, Code, Emitter, RelocationKind, RelocationTarget};

use super::directive::{Padding, each};
use super::layout::{Item, Layout};
use super::{Placement, TextAssembler};
use crate::syntax::{Cursor, Diagnostic, Scope, Symbols, line_ends_at};
use crate::{MAX_ERRORS, instruction};

/// With a `file`, which is a name and the source, each instruction's line is recorded.
pub fn write(
    layout: Layout<'_>,
    options: &TextAssembler,
    file: Option<(&str, &[u8])>,
) -> Result<Code, Vec<Diagnostic>> {
    let (mut counted, mut line) = (0, 1);
    let mut errors = layout.errors;
    let mut output = Output {
        asm: Assembler::new(options.target),
        symbols: &layout.symbols,
        options,
        previous: None,
    };
    let most = errors.len() + MAX_ERRORS;
    let cursor_at = |span| Cursor::new(layout.source, span);
    for (offset, item) in layout.items {
        // An assembler keeps only its first error. Once there is one, it only serves to find more.
        if !errors.is_empty() {
            output.asm.reset();
            layout.symbols.take_miss();
        }
        let error = match item {
            Item::Instruction(text) => {
                if let Some((file, source)) = file {
                    let passed = core::mem::replace(&mut counted, text.start)..counted;
                    line += passed.filter(|&at| line_ends_at(source, at)).count() as u32;
                    output.asm.source_position(file, line);
                }
                let error = output.instruction(offset, cursor_at(text)).err();
                if let Some((file, _)) = file {
                    output.asm.source_position(file, 0);
                }
                error
            }
            Item::Words(text) => output.words(offset, cursor_at(text)).err(),
            Item::Integers(bytes, text) => {
                output.integers(offset, bytes.into(), cursor_at(text)).err()
            }
            _ if !errors.is_empty() => None,
            Item::Label(name) => {
                let label = output.asm.named_label(cursor_at(name).word().as_str());
                output.asm.bind(label);
                None
            }
            Item::Bytes(bytes) => {
                output.asm.data(&bytes);
                None
            }
            Item::Padding(padding) => {
                output.pad(padding);
                None
            }
        };
        // Where the first pass stopped early, a statement may only lack a label that comes later.
        errors.extend(error.filter(|_| !layout.symbols.take_miss()));
        if errors.len() > most {
            break;
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    (output.asm.finish()).map_err(|error| vec![Diagnostic::new(0, error.message().to_owned())])
}

struct Output<'a> {
    asm: Assembler,
    symbols: &'a Symbols<'a>,
    options: &'a TextAssembler,
    /// The latest instruction's word, and the offset after it.
    previous: Option<(u32, usize)>,
}

impl<'a> Output<'a> {
    fn scope(&self, offset: usize) -> Scope<'a> {
        Scope::new(self.symbols, self.options.origin(), offset)
    }

    fn instruction(&mut self, offset: usize, mut cursor: Cursor<'_>) -> Result<(), Diagnostic> {
        let (name, scope) = (cursor.word(), self.scope(offset));
        let previous = self.previous.take().filter(|&(_, end)| end == offset);
        let broken_rule = instruction::read(name, cursor, &scope, |form, operands, _| {
            put_form(&mut self.asm, form, operands);
            let words = self.asm.buffer().words();
            let word = u32::from_le_bytes(*words.last().filter(|_| self.asm.error().is_none())?);
            self.previous = Some((word, offset + 4));
            broken_prefix_rule(previous?.0, word)
        })?;
        if let Some(rule) = broken_rule {
            let predicate = format!("follows `movprfx`, so it must {rule}");
            return Err(Diagnostic::about(name.span(), predicate));
        }
        if scope.uses_pages() {
            self.asm.buffer_mut().require_alignment(PAGE);
        }
        match self.asm.error() {
            None => Ok(()),
            Some(error) => Err(Diagnostic::new(
                name.span().start,
                error.message().to_owned(),
            )),
        }
    }

    fn words(&mut self, mut offset: usize, mut cursor: Cursor<'_>) -> Result<(), Diagnostic> {
        each(&mut cursor, |cursor| {
            let (start, word) = (cursor.at(), cursor.constant(&self.scope(offset))?);
            check_fit(word, 4, start, cursor)?;
            self.asm.inst(word as u32);
            offset += 4;
            Ok(())
        })
    }

    fn integers(
        &mut self,
        mut offset: usize,
        bytes: usize,
        mut cursor: Cursor<'_>,
    ) -> Result<(), Diagnostic> {
        each(&mut cursor, |cursor| {
            let (start, value) = (cursor.at(), cursor.expression(&self.scope(offset))?);
            let refuse = |predicate| Err(Diagnostic::about(start..cursor.at(), predicate));
            let number = match (value.labels, self.options.placement) {
                (0, _) | (1, Placement::At(_)) => value.number,
                (1, Placement::PositionIndependent) => {
                    return refuse(
                        "is an address, which is not known: give the code an address, or store a \
                         distance such as `label - .`",
                    );
                }
                (1, _) if bytes < 8 => return refuse("is an address, which needs `.quad`"),
                (1, _) if !(0..=Code::MAX_SIZE as i64).contains(&value.number) => {
                    return refuse("lies outside the code");
                }
                (1, _) => {
                    let target = RelocationTarget::Offset(value.number as usize);
                    let buffer = self.asm.buffer_mut();
                    buffer.add_relocation(offset as u32, RelocationKind::Address64, target);
                    0
                }
                _ => return refuse("is neither a number nor a place in the code"),
            };
            check_fit(number, bytes, start, cursor)?;
            self.asm.data(&number.to_le_bytes()[..bytes]);
            offset += bytes;
            Ok(())
        })
    }

    fn pad(&mut self, padding: Padding) {
        if self.options.origin().is_none() {
            self.asm.buffer_mut().require_alignment(padding.alignment);
        }
        let ends_aligned = (self.asm.offset() + padding.length) % 4 == 0;
        let nops = match padding.fill {
            None if ends_aligned => padding.length / 4,
            _ => 0,
        };
        if let Some(place) = self.asm.buffer_mut().put_zeros(padding.length - nops * 4) {
            place.fill(padding.fill.unwrap_or(0));
        }
        for _ in 0..nops {
            self.asm.nop();
        }
    }
}

/// Refuses a value that is neither a signed nor an unsigned number of so many bytes.
fn check_fit(
    value: i64,
    bytes: usize,
    start: usize,
    cursor: &Cursor<'_>,
) -> Result<(), Diagnostic> {
    let limit = 1i128 << (bytes * 8);
    if (-limit / 2..limit).contains(&value.into()) {
        return Ok(());
    }
    let predicate = format!("must be {} to {}", -limit / 2, limit - 1);
    Err(Diagnostic::about(start..cursor.at(), predicate))
}
