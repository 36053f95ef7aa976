//! Data and padding.

use std::ops::Neg;
use std::str::FromStr;

use arm64_object::{Binding, Format, RelocationKind};

use crate::source::assembly::{Assembly, Outcome, Product};
use crate::source::fixup::{Field, Fixup, Leb, check_fit, leb128};
use crate::symbols::{Locate, Value};
use crate::syntax::{Cursor, Diagnostic, Specifier, Suffix};

/// The largest page of any system, and so the most that a loader can promise.
const MAX_ALIGNMENT: i64 = 1 << 16;

/// ELF's `R_AARCH64_PLT32`.
const PLT_DISTANCE: RelocationKind = RelocationKind::Elf(314);

impl Assembly<'_> {
    /// A number, if `value` is a difference that no linker can change.
    #[inline]
    pub fn folded_for_data(&self, value: Value) -> Value {
        let (Some(plus), Some(minus)) = (value.plus, value.minus) else {
            return value;
        };
        let symbols = self.symbols.borrow();
        let may_change = match self.job.product {
            Product::Code(_) => false,
            Product::Object(Format::MachO) => {
                let atom = |symbol| symbols.locate(symbol).map(|location| location.atom);
                atom(plus) != atom(minus)
            }
            Product::Object(_) => self.linkage.binding(plus) == Some(Binding::Weak),
        };
        if may_change {
            value
        } else {
            value.folded(&*symbols)
        }
    }

    /// Calls `read` for each operand of a list that may be empty.
    #[inline]
    fn list<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        mut read: impl FnMut(&mut Self, &mut Cursor<'a>) -> Outcome,
    ) -> Outcome {
        match cursor.is_at_end() {
            true => Ok(()),
            false => cursor.each(|cursor| read(self, cursor)),
        }
    }

    #[inline]
    pub(super) fn integers(&mut self, bytes: usize, cursor: &mut Cursor<'_>) -> Outcome {
        self.list(cursor, |asm, cursor| {
            let start = cursor.at();
            let number = match cursor.plain_number() {
                Some(number) => number,
                None => {
                    let (specifier, value) = cursor.relocatable(&asm.scope())?;
                    let (span, value) = (start..cursor.at(), asm.folded_for_data(value));
                    match (specifier, value.constant()) {
                        (None, Some(number)) => number,
                        (None, None) => {
                            let (field, site) = (Field::Data(bytes as u8), asm.site(span));
                            return asm.put_field(bytes, field, value, site);
                        }
                        (Some(_), _) => return asm.specified(bytes, cursor.within(span)),
                    }
                }
            };
            check_fit(number, bytes, start..cursor.at())?;
            asm.put_data(&number.to_le_bytes()[..bytes])
        })
    }

    /// Data such as `name@GOT - .`.
    #[cold]
    fn specified(&mut self, bytes: usize, mut cursor: Cursor<'_>) -> Outcome {
        let (span, scope) = (cursor.span(), self.scope());
        let (specifier, mut value) = cursor.relocatable(&scope)?;
        // How far what is subtracted lies before the field.
        let here = self.symbols.borrow().location_of(self.here());
        let base = value.minus.take().map(|minus| {
            let base = scope
                .locate(minus)
                .filter(|base| base.region == here.region)?;
            Some(here.address.wrapping_sub(base.address) as i64)
        });
        let suffix = match specifier {
            Some(Specifier::Suffix(suffix)) => Some(suffix),
            _ => None,
        };
        let kind = match (suffix, bytes, base) {
            (Some(Suffix::Got), 8, None) => RelocationKind::GotAbsolute64,
            (Some(Suffix::Got), 4, Some(Some(0))) => RelocationKind::GotRelative32,
            (Some(Suffix::GotDistance), 4, None) => RelocationKind::GotRelative32,
            (Some(Suffix::Plt), 4, Some(Some(_))) => PLT_DISTANCE,
            _ => {
                return Err(Diagnostic::about(
                    span,
                    "has no relocation for data of this size",
                ));
            }
        };
        value.number = value.number.wrapping_add(base.flatten().unwrap_or(0));
        self.put_field(bytes, Field::Specified(kind), value, self.site(span))
    }

    /// A number of 128 bits, or an expression that is not negative.
    pub fn wide_constant(&self, cursor: &mut Cursor<'_>) -> Result<u128, Diagnostic> {
        match cursor.wide_number()? {
            Some(number) => Ok(number),
            None => Ok(self.constant_in(0..=i64::MAX, cursor)? as u128),
        }
    }

    pub(super) fn wide_integers(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        self.list(cursor, |asm, cursor| {
            asm.put_data(&asm.wide_constant(cursor)?.to_le_bytes())
        })
    }

    #[inline]
    pub(super) fn lebs(&mut self, is_signed: bool, cursor: &mut Cursor<'_>) -> Outcome {
        self.list(cursor, |asm, cursor| {
            let (start, place) = (cursor.at(), asm.here());
            let value = match cursor.plain_number() {
                Some(number) => number.into(),
                None => asm.expression(cursor)?.folded(asm.symbols.get_mut()),
            };
            if let Some(number) = value.constant() {
                let (bytes, length) = leb128(number, is_signed, 1);
                return asm.put_data(&bytes[..length]);
            }
            let guess = asm.guesses.leb_sizes.get(asm.sections.lebs.len());
            asm.put_repeated(&[0x80], guess.map_or(1, |&size| size.into()))?;
            let site = asm.site(start..cursor.at());
            asm.sections.lebs.push(Leb {
                place,
                value,
                is_signed,
                site,
            });
            Ok(())
        })
    }

    /// `.inst`
    pub(super) fn words(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        cursor.each(|cursor| {
            let (start, place) = (cursor.at(), self.here());
            let value = self.expression(cursor)?.folded(self.symbols.get_mut());
            let (span, word) = (start..cursor.at(), value.constant());
            check_fit(word.unwrap_or(0), 4, span.clone())?;
            self.room(4)?;
            if word.is_none() {
                let site = self.site(span);
                self.sections.current_mut().add_fixup(Fixup {
                    offset: place.offset,
                    field: Field::Word,
                    value,
                    site,
                });
            }
            self.put_word(word.unwrap_or(0) as u32, place)
        })
    }

    /// Each is rounded to the nearest.
    pub(super) fn floats<F, const N: usize>(
        &mut self,
        to_bytes: fn(F) -> [u8; N],
        cursor: &mut Cursor<'_>,
    ) -> Outcome
    where
        F: FromStr + Into<f64> + Copy + Neg<Output = F>,
    {
        self.list(cursor, |asm, cursor| {
            let (start, mut ahead) = (cursor.at(), *cursor);
            let is_negative = ahead.eat(b'-');
            let is_infinite = ahead.eat_word("inf") || ahead.eat_word("infinity");
            let (text, is_negative) = match is_infinite {
                true => {
                    *cursor = ahead;
                    ("inf", is_negative)
                }
                false => cursor.decimal().map(|it| (it.text, it.is_negative))?,
            };
            match text.parse::<F>() {
                Ok(value) if value.into().is_finite() != is_infinite => {
                    asm.put_data(&to_bytes(if is_negative { -value } else { value }))
                }
                _ => Err(Diagnostic::about(start..cursor.at(), "is too large")),
            }
        })
    }

    pub(super) fn strings(&mut self, end: &[u8], cursor: &mut Cursor<'_>) -> Outcome {
        let mut bytes = Vec::with_capacity(cursor.rest().len());
        self.list(cursor, |_, cursor| {
            cursor.string(&mut bytes)?;
            // Assemblers disagree on whether a zero goes between two strings without a comma.
            while end.is_empty() && cursor.peek() == b'"' {
                cursor.string(&mut bytes)?;
            }
            bytes.extend_from_slice(end);
            Ok(())
        })?;
        self.put_data(&bytes)
    }

    /// GCC 15 writes large arrays so.
    pub(super) fn base64(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        cursor.each(|cursor| {
            let (start, text) = (cursor.at(), cursor.text_string()?);
            let refusal = || Diagnostic::about(start..cursor.at(), "is not Base64");
            let digits = text.trim_end_matches('=');
            if text.len() % 4 != 0 || text.len() - digits.len() > 2 {
                return Err(refusal());
            }
            let mut bytes = Vec::with_capacity(digits.len());
            for group in digits.as_bytes().chunks(4) {
                let bits = group.iter().try_fold(0, |bits, &digit| {
                    Some(bits << 6 | memchr::memchr(digit, DIGITS)? as u32)
                });
                let bits = bits.ok_or_else(refusal)? << (6 * (4 - group.len()));
                bytes.extend_from_slice(&bits.to_be_bytes()[1..group.len()]);
            }
            self.put_data(&bytes)
        })
    }

    /// A number of so many bytes.
    fn pattern(&self, bytes: usize, cursor: &mut Cursor<'_>) -> Result<[u8; 8], Diagnostic> {
        let (start, number) = (cursor.at(), self.constant(cursor)?);
        check_fit(number, bytes, start..cursor.at()).map(|()| number.to_le_bytes())
    }

    /// Adds `length` bytes, which the rest of the statement may give a value.
    fn gap(&mut self, length: u32, cursor: &mut Cursor<'_>) -> Outcome {
        let fill = cursor.optional(|cursor| self.pattern(1, cursor))?;
        self.put_repeated(&fill.unwrap_or_default()[..1], length as usize)
    }

    /// `.space length, fill`
    pub(super) fn space(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        self.gap(self.unsigned(cursor)?, cursor)
    }

    /// `.fill count, size, value`
    pub(super) fn fill(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let count = self.unsigned(cursor)? as usize;
        let size = cursor.optional(|cursor| self.constant_in(1..=8, cursor))?;
        let size = size.unwrap_or(1) as usize;
        let pattern = cursor.optional(|cursor| match size {
            ..=4 => self.pattern(size, cursor),
            // Other assemblers take only the low four bytes.
            _ => Ok(u64::from(self.unsigned(cursor)?).to_le_bytes()),
        })?;
        self.put_repeated(
            &pattern.unwrap_or_default()[..size],
            count.saturating_mul(size),
        )
    }

    /// Reads a place in the current piece, where a number is an offset in the section.
    pub(super) fn offset_in_piece(&self, cursor: &mut Cursor<'_>) -> Result<i64, Diagnostic> {
        let (start, here, scope) = (cursor.at(), self.here(), self.scope());
        let value = scope.resolve(cursor.expression(&scope)?, start)?;
        let offset = match value.location(&scope) {
            Some(location) if location.region == here.piece => Some(location.address as i64),
            _ => value
                .constant()
                .filter(|_| self.sections.current().subsection.1 == 0),
        };
        offset
            .ok_or_else(|| Diagnostic::about(start..cursor.at(), "is not a place in this section"))
    }

    /// `.org place, fill`
    pub fn org(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let (start, here, offset) = (cursor.at(), self.here(), self.offset_in_piece(cursor)?);
        if offset < here.offset.into() {
            let predicate = "lies before the present place";
            return Err(Diagnostic::about(start..cursor.at(), predicate));
        }
        let length = (offset - i64::from(here.offset)).try_into();
        self.gap(length.unwrap_or(u32::MAX), cursor)
    }

    fn max_alignment(&self) -> i64 {
        match self.job.product {
            Product::Code(_) => MAX_ALIGNMENT,
            Product::Object(format) => format.max_alignment().min(MAX_ALIGNMENT as u64) as i64,
        }
    }

    /// An alignment that is written as its binary logarithm.
    pub(super) fn power(&self, cursor: &mut Cursor<'_>) -> Result<u64, Diagnostic> {
        Ok(1 << self.constant_in(0..=self.max_alignment().ilog2().into(), cursor)?)
    }

    /// An alignment that is written in bytes.
    pub(super) fn alignment(&self, cursor: &mut Cursor<'_>) -> Result<u64, Diagnostic> {
        let start = cursor.at();
        match self.constant_in(0..=self.max_alignment(), cursor)?.max(1) as u64 {
            bytes if bytes.is_power_of_two() => Ok(bytes),
            _ => Err(Diagnostic::about(
                start..cursor.at(),
                "must be a power of two",
            )),
        }
    }

    pub(super) fn align_to_power(&mut self, size: usize, cursor: &mut Cursor<'_>) -> Outcome {
        self.pad(self.power(cursor)?, size, cursor)
    }

    pub(super) fn align_to_bytes(&mut self, size: usize, cursor: &mut Cursor<'_>) -> Outcome {
        self.pad(self.alignment(cursor)?, size, cursor)
    }

    /// Reads `, fill, most`, where either may be left out. The fill has `size` bytes.
    fn pad(&mut self, alignment: u64, size: usize, cursor: &mut Cursor<'_>) -> Outcome {
        let has_fill = cursor.eat(b',') && cursor.peek() != b',';
        let fill = has_fill.then(|| self.pattern(size, cursor)).transpose()?;
        let most = cursor.optional(|cursor| self.constant_in(1..=MAX_ALIGNMENT, cursor))?;
        let most = most.map_or(u64::MAX, |most| most as u64);
        self.align(alignment, fill.as_ref().map(|fill| &fill[..size]), most)
    }
}
