//! `ldr x0, =value`, and the literal pools that it fills.

use arm64_asm::Reference;
use foldhash::HashMap;

use super::assembly::{Assembly, Outcome};
use super::fixup::{Field, check_fit};
use super::report::Site;
use crate::symbols::{Definition, Symbol, Value};
use crate::syntax::{Cursor, Diagnostic};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Literal {
    bytes: u8,
    value: Value,
    /// The upper half of 16 bytes.
    high: u64,
}

/// The literals that wait for `.ltorg`, or for the end of their section.
#[derive(Default)]
pub struct Pool {
    waiting: Vec<(Literal, Symbol, Site)>,
    labels: HashMap<Literal, Symbol>,
}

impl Assembly<'_> {
    /// The instruction for the load `word` of what follows `=`, and the literal's label if it has
    /// one.
    pub fn load_literal(
        &mut self,
        word: u32,
        reference: Option<Reference>,
        mut cursor: Cursor<'_>,
    ) -> Result<(u32, Option<Symbol>), Diagnostic> {
        let (span, is_general) = (cursor.span(), word >> 26 & 1 == 0);
        let (bytes, is_signed) = match (word >> 30, is_general) {
            _ if reference != Some(Reference::Literal19) => (0, false),
            (0, _) => (4, false),
            (1, _) => (8, false),
            (2, true) => (4, true),
            (2, false) => (16, false),
            _ => (0, false),
        };
        cursor.eat(b'=');
        let (value, high) = match bytes {
            0 => return Err(Diagnostic::about(span, "needs `ldr` or `ldrsw`")),
            16 => {
                let number = self.wide_constant(&mut cursor)?;
                (Value::from(number as i64), (number >> 64) as u64)
            }
            _ => (self.expression(&mut cursor)?, 0),
        };
        cursor.expect_end()?;
        let value = self.folded_for_data(value);
        if let Some(number) = value.constant() {
            check_fit(number, bytes.into(), span.clone())?;
            if is_signed && i32::try_from(number).is_err() {
                return Err(Diagnostic::about(
                    span,
                    "would be loaded as a negative number",
                ));
            }
            // As in LLVM, what one `movz` can make needs no literal.
            let half = (0..u32::from(bytes) / 2)
                .find(|half| is_general && !is_signed && number & !(0xffff << (16 * half)) == 0);
            if let Some(half) = half {
                const MOVZ: u32 = 0x5280_0000;
                let field = (number >> (16 * half)) as u32 & 0xffff;
                let movz = MOVZ | u32::from(bytes == 8) << 31 | half << 21 | field << 5;
                return Ok((movz | word & 31, None));
            }
        }
        let (literal, site) = (Literal { bytes, value, high }, self.site(span));
        let pool = self.sections.current_mut().pool.get_or_insert_default();
        let label = pool.labels.entry(literal).or_insert_with(|| {
            let label = self.symbols.get_mut().add(Definition::Undefined);
            pool.waiting.push((literal, label, site));
            label
        });
        Ok((word, Some(*label)))
    }

    /// `.ltorg`
    pub fn place_pool(&mut self) -> Outcome {
        let pool = self.sections.current_mut().pool.take().unwrap_or_default();
        for (Literal { bytes, value, high }, label, site) in pool.waiting {
            self.align(bytes.into(), Some(&[0]), u64::MAX)?;
            self.bind(label);
            self.put_field(bytes.min(8).into(), Field::Data(bytes.min(8)), value, site)?;
            if bytes == 16 {
                self.put_data(&high.to_le_bytes())?;
            }
        }
        Ok(())
    }

    pub fn end_pools(&mut self) {
        for piece in 0..self.sections.pieces.len() {
            let pool = self.sections.pieces[piece].pool.as_ref();
            if let Some(&(.., site)) = pool.and_then(|pool| pool.waiting.first()) {
                self.add_at_end(piece as u32, site, Self::place_pool);
            }
        }
    }
}
