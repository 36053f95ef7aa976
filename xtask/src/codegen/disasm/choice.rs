//! Which of the rows that share their top bits gets a recipe.

use super::candidates::Candidate;
use super::recipe::{self, Pattern};

/// Compilers use these far more than their share of the words suggests.
const FAVOURITES: [&str; 6] = ["cmn", "cmp", "mov", "nop", "ret", "tst"];

/// A favourite counts as if it had so many more free bits.
const FAVOUR: u32 = 6;

/// A row with fewer free bits than three registers have is too rare among its neighbours.
const FEWEST_FREE_BITS: u32 = 15;

/// A recipe, and the words that it is for.
pub struct Choice {
    /// The row's index among the candidates.
    index: usize,
    /// The recipe's arguments, in Rust.
    recipe: String,
    pattern: Pattern,
    /// A pattern of all the words that an earlier row may take, or that a codec refuses.
    except: Option<Pattern>,
}

impl Choice {
    /// The commonest of the `candidates` that can have a recipe. All have the pattern `top`.
    pub fn among(
        candidates: &[&Candidate<'_>],
        top: Pattern,
        is_common: impl Fn(&Candidate<'_>) -> bool,
    ) -> Option<Self> {
        let common = (0..candidates.len()).filter(|&index| is_common(candidates[index]));
        let choices = common.filter_map(|index| Self::of(candidates, index, top));
        choices.min_by_key(|choice| {
            // `ret` must win over `ret x30`, which has the same mnemonic and more words.
            let row = candidates[choice.index];
            let counts_more =
                is_favourite(row) && (row.is_alias() || row.encoding().operands.is_empty());
            choice.pattern.0.count_ones() + if counts_more { 0 } else { FAVOUR }
        })
    }

    fn of(candidates: &[&Candidate<'_>], index: usize, top: Pattern) -> Option<Self> {
        let candidate = candidates[index];
        let pattern @ (mask, bits) = (candidate.mask | top.0, candidate.bits | top.1);
        if mask.count_zeros() < FEWEST_FREE_BITS && !is_favourite(candidate) {
            return None;
        }
        let recipe = recipe::of(candidate, pattern)?;
        let earlier = candidates[..index].iter();
        let earlier = earlier.filter(|row| row.overlaps(mask, bits));
        let excepted = (earlier.map(|row| (row.mask, row.bits))).chain(recipe.exceptions);
        let except = excepted.reduce(|one, other| (one.0 & other.0 & !(one.1 ^ other.1), one.1));
        let except = except.map(|(all, bits)| (all & !mask, bits & all & !mask));
        except.is_none_or(|(mask, _)| mask != 0).then_some(Self {
            index,
            recipe: recipe.arguments,
            pattern,
            except,
        })
    }

    /// Whether it takes every word of the candidate that has the top bits.
    pub fn covers(&self, candidate: &Candidate<'_>, top: Pattern) -> bool {
        let (mask, bits) = self.pattern;
        let has_pattern = mask & !(candidate.mask | top.0) == 0 && candidate.overlaps(mask, bits);
        has_pattern && self.except.is_none()
    }

    /// Its `Recipe`, which leaves other words with the top bits to the function `otherwise`.
    pub fn to_rust(&self, top: Pattern, otherwise: &str) -> String {
        let (mask, bits) = (self.pattern.0 & !top.0, self.pattern.1 & !top.0);
        let except = self
            .except
            .map(|(mask, bits)| format!(".except({mask:#x}, {bits:#x})"));
        format!(
            "Recipe::new({}, Words::with({mask:#x}, {bits:#x}){}, {otherwise})",
            self.recipe,
            except.unwrap_or_default()
        )
    }
}

fn is_favourite(candidate: &Candidate<'_>) -> bool {
    FAVOURITES.contains(&candidate.form.mnemonic.as_str())
}
