//! The text of an instruction that has a recipe, with no branch on its operands' types.

use super::line::{Line, Piece};
use super::names::{FOLLOWED, NAMES};
use crate::recipe::{Bank, Last, Pick, Recipe};

/// The text that all of a recipe's instructions share.
pub struct Template {
    /// The mnemonic and a space, or the `b.` that a condition follows at once.
    head: Piece,
    /// What comes between the last pick and the digits. A minus sign lies just beyond its end.
    before_digits: Piece,
    tail: Piece,
    /// Whether a number that is zero is left out, with the text before it.
    omits_zero: bool,
}

impl Template {
    pub const fn new(stem: &str, picks: &[Pick], last: Last) -> Self {
        let gap = match picks {
            []
            | [
                Pick {
                    bank: Bank::Cond, ..
                },
                ..,
            ] => "",
            _ => " ",
        };
        let (before_digits, tail, omits_zero) = match last {
            Last::Picked => ("", "", true),
            Last::Imm | Last::Destination => ("#", "", false),
            Last::Offset => (", #", "]", true),
            Last::PreIndex => (", #", "]!", false),
            Last::PostIndex => ("], #", "", false),
        };
        Self {
            head: Piece::new(stem).and(gap),
            before_digits: Piece::signed(before_digits),
            tail: Piece::new(tail),
            omits_zero,
        }
    }
}

impl Line<'_> {
    /// Appends the instruction in `word`, whose `number` is short.
    #[inline(always)]
    pub fn by_recipe(&mut self, recipe: &Recipe, word: u32, number: i64) {
        let (template, [first, second, last]) = (&recipe.template, &recipe.picks);
        self.piece(template.head);
        self.piece(FOLLOWED[first.entry(word)]);
        self.piece(FOLLOWED[second.entry(word)]);
        self.piece(NAMES[last.entry(word)]);
        let without_number = self.len();
        self.short_decimal(template.before_digits, number);
        self.cut_if(
            number | i64::from(!template.omits_zero) == 0,
            without_number,
        );
        self.piece(template.tail);
    }
}
