//! Choosing among the forms of a mnemonic, for operands whose types are known only at run time.

use super::{Form, Slot};
use crate::codec::Miss;
use crate::operand::Operand;

impl Form {
    /// The first of `forms` that encodes `operands`. If none does, the one that came nearest, to
    /// expand the operands or to explain the error. `None` if no form has so many operands.
    #[inline]
    pub fn choose<'a>(forms: &[&'a Self], operands: &[Operand]) -> Option<&'a Self> {
        let candidates = (forms.iter().copied()).filter(|form| form.arity() == operands.len());
        let encodes = |form: &&Self| form.encode(operands).is_some();
        // Of equals `max_by_key` gives the last, and the first is wanted.
        candidates.clone().find(encodes).or_else(|| {
            candidates.rev().max_by_key(|form| {
                let refusals = form.encodings.iter().map(|one| one.attempt(operands).err());
                (form.fitting_types(operands), refusals.max())
            })
        })
    }

    /// How many operands it takes.
    #[inline]
    pub fn arity(&self) -> usize {
        self.encodings[0].slots.len()
    }

    /// How many of `operands` have the type that the form takes, whatever their values.
    #[inline]
    fn fitting_types(&self, operands: &[Operand]) -> usize {
        let encoding = &self.encodings[0];
        let fits = |(Slot(size, codec), operand): &(&Slot, &Operand)| {
            codec.encode_any(**operand, *size, encoding.bits) != Err(Miss::Type)
        };
        encoding.slots.iter().zip(operands).filter(fits).count()
    }
}
