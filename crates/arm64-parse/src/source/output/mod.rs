//! What is done after the whole source has been read: laying the sections out, and filling in the
//! fixups or passing them on as relocations.

mod code;
mod layout;
mod notes;
mod object;
mod symbols;

use arm64_asm::Reference;
pub use code::code;
pub use object::object;

use super::assembly::{Assembly, Outcome};
use super::fixup::{Field, Fixup, check_fit};
use super::relocation;
use super::report::Site;
use crate::instruction::NOT_A_PLACE;
use crate::symbols::{Place, Unresolved, Value};
use crate::syntax::{Diagnostic, unresolved};

const NOT_A_NUMBER: &str = "is a place in the code, but a number is needed here";

/// As `into_iter`, but a long list gives its memory back bit by bit, for what is made of its items.
fn consume<T>(mut list: Vec<T>) -> impl Iterator<Item = T> {
    const LONG: usize = 1 << 10;

    list.reverse();
    std::iter::from_fn(move || {
        if list.len() > LONG && list.len() < list.capacity() / 8 * 7 {
            list.shrink_to_fit();
        }
        list.pop()
    })
}

impl Fixup {
    fn refuse<T>(
        &self,
        predicate: impl Into<std::borrow::Cow<'static, str>>,
    ) -> Result<T, Diagnostic> {
        Err(Diagnostic::about(self.site.span(), predicate))
    }
}

impl Assembly<'_> {
    /// Works out `value`. It may still have undefined names, but no local ones.
    fn resolve(&mut self, value: Value, site: Site) -> Result<Value, Diagnostic> {
        let outcome = self.symbols.get_mut().resolve(value).and_then(|value| {
            match value.symbols().find(|&symbol| !self.may_be_used(symbol)) {
                Some(symbol) => Err(Unresolved::Undefined(symbol)),
                None => Ok(value),
            }
        });
        outcome.map_err(|cause| unresolved(cause, self.symbols.get_mut(), site.span().start))
    }

    /// `value` as a number.
    fn resolve_number(&mut self, value: Value, site: Site) -> Result<i64, Diagnostic> {
        let value = self.resolve(value, site)?;
        let symbols = self.symbols.get_mut();
        if let Some(symbol) = value.symbols().find(|&symbol| !symbols.is_defined(symbol)) {
            return Err(unresolved(
                Unresolved::Undefined(symbol),
                symbols,
                site.span().start,
            ));
        }
        let predicate = match value.plus.and(value.minus) {
            Some(_) => "spans two sections, so it is not known here",
            None => NOT_A_NUMBER,
        };
        (value.folded(symbols).constant()).ok_or(Diagnostic::about(site.span(), predicate))
    }

    /// Encodes what was put off, and checks the definitions that were.
    fn finish_statements(&mut self) {
        self.encode_waiting();
        for index in 0..self.linkage.aliases.len() {
            let (alias, site) = self.linkage.aliases[index];
            if let Err(error) = self.resolve(alias.into(), site) {
                self.report.add_late(site, error);
                if self.report.is_full() {
                    break;
                }
            }
        }
    }

    /// Calls `fix` for each fixup of `piece`, with its value worked out. It passes over those that
    /// need no more than a number.
    fn fix_each(
        &mut self,
        piece: u32,
        mut fix: impl FnMut(&mut Self, Place, Fixup, Value) -> Outcome,
    ) {
        let fixups = std::mem::take(&mut self.sections.pieces[piece as usize].fixups);
        for fixup in consume(fixups) {
            if self.report.is_full() {
                break;
            } else if self.report.has_just_refused(fixup.site) {
                continue;
            }
            let place = Place {
                piece,
                offset: fixup.offset,
            };
            let outcome = match fixup.field {
                Field::Word => self
                    .resolve_number(fixup.value, fixup.site)
                    .map(Value::from),
                _ => self.resolve(fixup.value, fixup.site),
            };
            let outcome = outcome.and_then(|value| match self.folded_at_end(place, fixup, value) {
                value if value.constant().is_some() => self.fill_number(place, fixup, value.number),
                value => fix(self, place, fixup, value),
            });
            if let Err(error) = outcome {
                self.report.add_late(fixup.site, error);
            }
        }
    }

    /// Fills in a number, or an address that is known.
    fn fill_number(&mut self, place: Place, fixup: Fixup, number: i64) -> Outcome {
        use arm64_object::RelocationKind::{PageOffset12, ScaledPageOffset12};

        let bytes = match fixup.field {
            Field::Data(bytes) => bytes.into(),
            Field::Word => 4,
            Field::Specified(kind @ (PageOffset12 | ScaledPageOffset12(_))) => {
                return self.fill_part(place, fixup, kind, number);
            }
            Field::Specified(kind) if relocation::is_absolute_move(kind) => {
                return self.fill_part(place, fixup, kind, number);
            }
            Field::Specified(relocation::KEEPS_SYMBOL) => return fixup.refuse("must be a symbol"),
            Field::Distance(..) | Field::Specified(_) => return fixup.refuse(NOT_A_PLACE),
        };
        check_fit(number, bytes, fixup.site.span())?;
        self.sections.pieces[place.piece as usize]
            .overwrite(place.offset, &number.to_le_bytes()[..bytes]);
        Ok(())
    }

    fn fill_part(
        &mut self,
        place: Place,
        fixup: Fixup,
        kind: arm64_object::RelocationKind,
        number: i64,
    ) -> Outcome {
        let word = relocation::filled(self.word_at(place), kind, number);
        word.map(|word| self.set_word(place, word))
            .or_else(|predicate| fixup.refuse(predicate))
    }

    /// Fills in the distance to `address`, which is in the region of `place`.
    fn fill_distance(
        &mut self,
        place: Place,
        fixup: Fixup,
        reference: Reference,
        address: u64,
    ) -> Outcome {
        let from = self.symbols.get_mut().location_of(place).address;
        let distance = reference.distance(from, address);
        if let Some(bits) = reference.encode(distance) {
            self.set_word(place, self.word_at(place) & !reference.mask() | bits);
            return Ok(());
        }
        let (least, most) = reference.reach().into_inner();
        let mut predicate =
            format!("is {distance} bytes away, but must be {least} to {most} bytes away");
        if reference.unit() > 1 {
            predicate += &format!(" in steps of {}", reference.unit());
        }
        let error = Diagnostic::about(fixup.site.span(), predicate);
        Err(match fixup.field {
            Field::Distance(_, operand) => error.in_operand(operand),
            _ => error,
        })
    }

    fn word_at(&self, place: Place) -> u32 {
        self.sections.pieces[place.piece as usize].word(place.offset)
    }

    fn set_word(&mut self, place: Place, word: u32) {
        self.sections.pieces[place.piece as usize].overwrite(place.offset, &word.to_le_bytes());
    }
}
