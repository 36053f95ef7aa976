//! A decoded instruction.

use core::fmt::{self, Debug};

use arm64_asm::Reference;
use arm64_asm::effects::Effects;
use arm64_asm::internal::PAGE;
use arm64_asm::internal::forms::HINT_IMM;
use arm64_asm::operand::{Destination, Operand};

use crate::operands::Operands;
use crate::recipe::Recipe;
use crate::table::Row;
use crate::{Mnemonic, Requirement};

/// A decoded instruction. It prints as llvm-mc 22 prints it, less the comments and with one space
/// after the mnemonic.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) row: &'static Row,
    pub(crate) word: u32,
    pub(crate) operands: Operands,
    /// How many of the first operands only fill a recipe's unused picks.
    pub(crate) unused: u8,
    pub(crate) recipe: Option<&'static Recipe>,
}

static_assertions::assert_impl_all!(Instruction: Send, Sync);

impl Instruction {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(row: &'static Row, word: u32, operands: impl Into<Operands>) -> Self {
        let operands = operands.into();
        Self {
            row,
            word,
            operands,
            unused: 0,
            recipe: None,
        }
    }

    /// The word that it was decoded from.
    #[inline]
    pub fn word(&self) -> u32 {
        self.word
    }

    /// Its name.
    #[inline]
    pub fn mnemonic(&self) -> Mnemonic {
        self.row.mnemonic
    }

    /// Its operands, as the assembler's method takes them. An operand that the text leaves out,
    /// such as a shift by 0, is left out here too.
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands.as_slice()[self.unused.into()..]
    }

    /// What it reads and writes, and where control goes. An alias has the same registers, memory
    /// and flow as its plain spelling.
    #[inline]
    pub fn effects(&self) -> Effects {
        match self.recipe.and_then(|recipe| recipe.effects.as_ref()) {
            Some(usage) => usage.effects(self.word),
            None => self.row.encoding().effects(self.word),
        }
    }

    /// The features that it needs. A hint needs none, since any processor may ignore it.
    #[inline]
    pub fn requirement(&self) -> Requirement {
        Requirement(self.row.encoding().needs)
    }

    /// Whether it is one of those that a processor without it executes as `nop`, such as `bti`.
    pub fn is_hint(&self) -> bool {
        HINT_IMM.has(self.word)
    }

    /// Whether the architecture leaves open what it does: registers overlap that must not, as in
    /// `ldr x0, [x0], #8`, or a bit that should have a fixed value has the other.
    pub fn is_unpredictable(&self) -> bool {
        let encoding = self.row.encoding();
        self.word & encoding.mask != encoding.bits
            || encoding.rules.iter().any(|rule| !rule.holds(self.word))
    }

    /// If this is a `movprfx` that the word `next` may not follow: what the next instruction must
    /// do, such as "have the same destination". The architecture leaves such a pair unpredictable.
    pub fn broken_prefix_rule(&self, next: u32) -> Option<&'static str> {
        arm64_asm::internal::broken_prefix_rule(self.word, next)
    }

    /// What it refers to if it lies at `address`: where a direct branch goes, what a literal load
    /// reads, or what `adr` and `adrp` give.
    #[inline]
    pub fn target(&self, address: u64) -> Option<u64> {
        let Operand::Destination(Destination::Relative(distance)) = self.operands().last()? else {
            return None;
        };
        let origin = match self.row.form.reference {
            Some(Reference::Page21) => address & !u64::from(PAGE - 1),
            _ => address,
        };
        Some(origin.wrapping_add_signed(*distance))
    }

    /// As [`target`](Self::target), but only for a direct branch or call.
    #[inline]
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        use Reference::{Branch9, Branch14, Branch19, Branch26};
        match self.row.form.reference? {
            Branch26 | Branch19 | Branch14 | Branch9 => self.target(address),
            _ => None,
        }
    }
}

/// Equal instructions have the same word, and are spelt alike.
impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        self.word == other.word && core::ptr::eq(self.row.encoding(), other.row.encoding())
    }
}

impl Eq for Instruction {}

impl Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instruction")
            .field("word", &format_args!("{:#010x}", self.word))
            .field("mnemonic", &self.mnemonic())
            .field("operands", &self.operands())
            .finish()
    }
}
