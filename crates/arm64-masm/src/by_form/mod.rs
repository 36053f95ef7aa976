//! Expansions that serve many mnemonics at once. They have no methods of their own: the assembler's
//! slow path calls them with the form and the operands that no encoding takes.

mod address;

use core::fmt::{self, Display};

use arm64_asm::internal::{Form, Text, put_form};
use arm64_asm::operand::{MemMode, Operand};

use crate::MacroAssembler;

/// More than any instruction has.
const MOST_OPERANDS: usize = 6;

/// A call of a method, whose operands can be exchanged.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub form: &'a Form,
    pub operands: [Operand; MOST_OPERANDS],
    count: usize,
}

impl<'a> Call<'a> {
    fn new(form: &'a Form, given: &[Operand]) -> Option<Self> {
        let mut operands = [*given.first()?; MOST_OPERANDS];
        operands.get_mut(..given.len())?.copy_from_slice(given);
        Some(Self {
            form,
            operands,
            count: given.len(),
        })
    }

    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.count]
    }

    pub fn with(mut self, index: usize, operand: impl Into<Operand>) -> Self {
        self.operands[index] = operand.into();
        self
    }

    pub fn with_last(self, operand: impl Into<Operand>) -> Self {
        self.with(self.count - 1, operand)
    }

    pub fn is_encodable(&self) -> bool {
        self.form.encode(self.operands()).is_some()
    }

    #[track_caller]
    pub fn emit(&self, masm: &mut MacroAssembler) {
        put_form(&mut masm.raw, self.form, self.operands());
    }
}

impl Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", Text(self.form.mnemonic, self.operands()))
    }
}

impl MacroAssembler {
    /// Emits a sequence for operands that no encoding of `form` takes on this target, if there is
    /// one.
    #[track_caller]
    pub(crate) fn expand_form(&mut self, form: &Form, operands: &[Operand]) -> bool {
        let Some(call) = Call::new(form, operands) else {
            return false;
        };
        match *operands {
            [.., Operand::Mem(address)] if !matches!(address.mode(), MemMode::VectorLengths(_)) => {
                self.expand_address(call, address)
            }
            // If the call is encodable, the target lacks its feature.
            #[cfg(feature = "sve")]
            _ if !call.is_encodable() => self.expand_sve(call),
            #[cfg(not(feature = "sve"))]
            _ if !call.is_encodable() => self.refuse_sve(call),
            _ => false,
        }
    }

    /// Another crate of the build may turn on arm64-asm's SVE methods, which then appear here
    /// without their macros. Reports operands that those might have taken, and says if it did.
    #[cfg(not(feature = "sve"))]
    #[track_caller]
    fn refuse_sve(&mut self, call: Call<'_>) -> bool {
        use Operand::{P, Pn, Z, ZList};
        let is_scalable = |operand: &Operand| matches!(operand, Z(_) | ZList(_) | P(_) | Pn(_));
        if !call.operands().iter().any(is_scalable) {
            return false;
        }
        let (kind, _, cause) = call.form.diagnose(call.operands());
        let advice = "the macros for SVE need the cargo feature `sve` of arm64-masm";
        (self.raw.buffer).fail(kind, format_args!("{call}: {cause}; {advice}"));
        true
    }
}
