//! Adding an instruction to the current section.

use std::ops::Range;

use arm64_asm::internal::{Sequel, broken_prefix_rule};
use arm64_asm::{FeatureSet, Reference};

use super::assembly::{Assembly, Outcome};
use super::fixup::{Field, Fixup};
use super::relocation;
use super::report::Site;
use crate::input::Input;
use crate::instruction::{self, Encoded, Register, split_suffix};
use crate::symbols::{Place, RegisterName};
use crate::syntax::{Captured, Cursor, Diagnostic, Scope, Specifier, Word};

/// An instruction with a number that was not known yet. It is read again at the end.
struct Waiting {
    place: Place,
    site: Site,
    /// Its parts of [`Instructions::texts`] and [`Instructions::words`].
    text: Range<u32>,
    words: Range<u32>,
    /// The index of what `.arch` allowed.
    allowed: u32,
    /// The `movprfx` before it.
    prefix: Option<u32>,
}

#[derive(Default)]
pub struct Instructions {
    waiting: Vec<Waiting>,
    texts: Vec<u8>,
    words: Vec<Captured>,
    allowed: Vec<FeatureSet>,
    /// The latest `movprfx`, and the place after it.
    prefix: Option<(u32, Place)>,
    /// The place after the latest instruction that was misaligned.
    after_misaligned: Option<Place>,
    /// Whether the code must start at the start of a page.
    pub uses_pages: bool,
}

impl Assembly<'_> {
    #[inline]
    pub fn instruction(
        &mut self,
        name: Word<'_>,
        cursor: Cursor<'_>,
        input: &Input<'_>,
    ) -> Outcome {
        let place = self.here();
        // A bad instruction has four bytes too, so that the distances across it are right.
        self.room(4)?;
        let word = self.encode(name, cursor, place);
        self.put_word(*word.as_ref().unwrap_or(&0), place)?;
        if self.job.name.is_some() {
            self.lines
                .note_instruction(place, input.line_for_debugger());
        }
        word.map(drop)
    }

    #[inline]
    fn instruction_scope(&self) -> Scope<'_> {
        let mut scope = self.scope();
        (scope.origin, scope.may_wait) = (self.job.origin(), true);
        scope.computes_page_offsets = self.job.is_for_code();
        scope
    }

    pub fn is_instruction(&self, name: Word<'_>, cursor: Cursor<'_>) -> bool {
        let mut scope = self.instruction_scope();
        scope.computes_page_offsets = false;
        instruction::read(name, cursor, &scope).is_ok()
    }

    #[inline]
    fn encode(
        &mut self,
        name: Word<'_>,
        cursor: Cursor<'_>,
        place: Place,
    ) -> Result<u32, Diagnostic> {
        let prefix = self.instructions.prefix.take();
        let prefix = prefix
            .filter(|&(_, end)| end == place)
            .map(|(word, _)| word);
        let scope = self.instruction_scope();
        let encoded = match instruction::read(name, cursor, &scope) {
            Ok(encoded) => encoded,
            Err(_) if scope.is_waiting.get() => {
                self.put_off(cursor, place, prefix);
                return Ok(0);
            }
            Err(error) => return Err(error),
        };
        let reference = scope.reference.get();
        if encoded.form.sequel == Sequel::Prefixed {
            let offset = place.offset + 4;
            self.instructions.prefix = Some((encoded.word, Place { offset, ..place }));
        }
        let allowed = self.features.allowed;
        self.check(encoded, name, cursor, &allowed, prefix)?;
        let Some(reference) = reference else {
            return Ok(encoded.word);
        };
        let site = self.site(reference.start..reference.end);
        self.add_fixup(encoded, reference, cursor, place, site)
    }

    /// Checks what an instruction needs of the processor, and of the instruction before it.
    #[inline]
    fn check(
        &mut self,
        encoded: Encoded,
        name: Word<'_>,
        cursor: Cursor<'_>,
        allowed: &FeatureSet,
        prefix: Option<u32>,
    ) -> Outcome {
        if let Err(predicate) = self.features.require(encoded.encoding.needs, allowed) {
            return Err(Diagnostic::about(
                name.span().start..cursor.span().end,
                predicate,
            ));
        }
        match prefix.and_then(|prefix| broken_prefix_rule(prefix, encoded.word)) {
            Some(rule) => {
                let predicate = format!("follows `movprfx`, so it must {rule}");
                Err(Diagnostic::about(name.span(), predicate))
            }
            None => Ok(()),
        }
    }

    /// Gives the instruction's word, which a specifier may have changed.
    fn add_fixup(
        &mut self,
        Encoded { form, mut word, .. }: Encoded,
        reference: crate::syntax::Reference,
        cursor: Cursor<'_>,
        place: Place,
        site: Site,
    ) -> Result<u32, Diagnostic> {
        let (mut value, span) = (reference.value, reference.start..reference.end);
        let operand = form.arity() - usize::from(form.mnemonic.ends_with(".cond"));
        let distance = |reference: Reference| Field::Distance(reference, operand as u8);
        let field = match reference.specifier {
            None => form.reference.map(distance),
            Some(Specifier::Literal) => {
                let label;
                (word, label) = self.load_literal(word, form.reference, cursor.within(span))?;
                value = label.map_or(value, Into::into);
                label.and(form.reference).map(distance)
            }
            Some(specifier) => {
                let text = cursor.within(span);
                Some(relocation::field(
                    specifier,
                    text,
                    form.reference,
                    &mut word,
                )?)
            }
        };
        let piece = &mut self.sections.pieces[place.piece as usize];
        if let Some(field) = field {
            piece.add_fixup(Fixup {
                offset: place.offset,
                field,
                value,
                site,
            });
        }
        Ok(word)
    }

    /// Adds `word` as an instruction at the current place, where [`room`](Self::room) has been
    /// made.
    #[inline]
    pub fn put_word(&mut self, word: u32, place: Place) -> Outcome {
        let piece = self.sections.current_mut();
        piece.contents.bytes.extend_from_slice(&word.to_le_bytes());
        piece.has_instructions = true;
        let is_first_piece = place.piece == 0;
        match (piece.address() % 4, is_first_piece && place.offset % 4 != 0) {
            (0, false) => Ok(()),
            _ => self.refuse_misaligned(place),
        }
    }

    #[cold]
    fn refuse_misaligned(&mut self, place: Place) -> Outcome {
        // The instructions that follow a misaligned one are misaligned only because of it.
        let end = self.here();
        if self.instructions.after_misaligned.replace(end) == Some(place) {
            return Ok(());
        }
        let message = match place.offset % 4 {
            0 if place.piece == 0 => {
                "an instruction must be at a multiple of 4 bytes, and the code's address is not"
            }
            _ => "an instruction must be at a multiple of 4 bytes: put `.balign 4` before it",
        };
        Err(Diagnostic::new(self.head.start, message))
    }

    /// Keeps the instruction's text, and what each of its words means now.
    #[cold]
    fn put_off(&mut self, mut cursor: Cursor<'_>, place: Place, prefix: Option<u32>) {
        let (start, site) = (self.report.statement_start(), self.site(self.head.clone()));
        let mut words = std::mem::take(&mut self.instructions.words);
        let (first_word, scope) = (words.len() as u32, self.scope());
        let text = cursor.text(start..cursor.span().end);
        while !cursor.is_at_end() {
            let word = match cursor.peek() {
                b'"' => { cursor }.name().ok(),
                _ => Some({ cursor }.word()).filter(|word| !word.is_empty()),
            };
            if let Some(word) = word {
                let register = scope.register(word, split_suffix(&word).0);
                let is_number = word.starts_with_digit() && word.integer().is_ok();
                let symbol = (!is_number).then(|| scope.symbol(word).ok()).flatten();
                words.push(Captured {
                    at: (word.span().start - start) as u32,
                    symbol: symbol.map(|symbol| self.symbols.borrow_mut().hold(symbol)),
                    register,
                });
            }
            cursor.skip_token();
        }
        let all = &mut self.instructions;
        if all.allowed.last() != Some(&self.features.allowed) {
            all.allowed.push(self.features.allowed);
        }
        let text_start = all.texts.len() as u32;
        all.texts.extend_from_slice(text);
        all.waiting.push(Waiting {
            place,
            site,
            text: text_start..all.texts.len() as u32,
            words: first_word..words.len() as u32,
            allowed: all.allowed.len() as u32 - 1,
            prefix,
        });
        all.words = words;
    }

    /// Encodes the instructions that were put off. They may add fixups.
    pub fn encode_waiting(&mut self) {
        let all = std::mem::take(&mut self.instructions);
        for waiting in &all.waiting {
            match self.encode_again(waiting, &all) {
                Ok(word) => {
                    let Place { piece, offset } = waiting.place;
                    self.sections.pieces[piece as usize].overwrite(offset, &word.to_le_bytes());
                }
                Err(error) => self.report.add_late(waiting.site, error),
            }
            if self.report.is_full() {
                break;
            }
        }
    }

    fn encode_again(&mut self, waiting: &Waiting, all: &Instructions) -> Result<u32, Diagnostic> {
        let part = |range: &Range<u32>| range.start as usize..range.end as usize;
        let (text, words) = (
            &all.texts[part(&waiting.text)],
            &all.words[part(&waiting.words)],
        );
        let mut cursor = Cursor::new(text, waiting.site.span().start..text.len());
        let (name, mut scope) = (
            cursor.word(),
            Scope::captured(&self.symbols, words, self.job.syntax),
        );
        (scope.origin, scope.computes_page_offsets) = (self.job.origin(), self.job.is_for_code());
        let encoded = instruction::read(name, cursor, &scope)?;
        let reference = scope.reference.get();
        self.instructions.uses_pages |= scope.uses_pages.get();
        let allowed = &all.allowed[waiting.allowed as usize];
        self.check(encoded, name, cursor, allowed, waiting.prefix)?;
        match reference {
            None => Ok(encoded.word),
            Some(reference) if reference.specifier == Some(Specifier::Literal) => Err(
                Diagnostic::about(reference.start..reference.end, "needs `ldr` or `ldrsw`"),
            ),
            Some(reference) => {
                let site = waiting.site.part(reference.start..reference.end);
                self.add_fixup(encoded, reference, cursor, waiting.place, site)
            }
        }
    }

    /// `name .req register`
    pub fn name_register(&mut self, name: Word<'_>, mut cursor: Cursor<'_>) -> Outcome {
        if name.is_empty() || name.starts_with_digit() || name.contains(&b'.') {
            return self.refuse("must be a name without a dot, to stand for a register");
        }
        let symbols = self.symbols.get_mut();
        let register = cursor.word_as(|word| {
            let own = Register::named(&word).map(|_| {
                let mut text = RegisterName::default();
                text.iter_mut()
                    .zip(&*word)
                    .for_each(|(to, from)| *to = from.to_ascii_lowercase());
                text
            });
            own.or_else(|| symbols.register(&word))
        });
        let register = register.ok_or_else(|| cursor.expected("a register"))?;
        cursor.expect_end()?;
        let length = register.iter().take_while(|&&letter| letter != 0).count();
        match (Register::named(&name), symbols.register(&name)) {
            // Old sources say `lr .req x30`.
            (Some(own), _) if Some(own) == Register::named(&register[..length]) => Ok(()),
            (Some(_), _) => self.refuse("is the name of another register"),
            (_, Some(earlier)) if earlier != register => {
                self.refuse("already stands for another register: use `.unreq` first")
            }
            _ => {
                symbols.set_register(&name, Some(register));
                Ok(())
            }
        }
    }
}
