//! What may follow `movprfx`. The architecture leaves any other pair unpredictable.

use super::registers::OTHERS;
use super::usage::{Prefix, effects_of_word};
use crate::generated::forms::{BRK_IMM, HLT_IMM};

/// If `first` is a `movprfx` that `second` may not follow: what `second` must do.
pub fn broken_prefix_rule(first: u32, second: u32) -> Option<&'static str> {
    let prefix = effects_of_word(first);
    let Prefix::Is(element) = prefix.usage.prefix else {
        return None;
    };
    // A debugger may put one in place of any instruction.
    if BRK_IMM.has(second) || HLT_IMM.has(second) {
        return None;
    }
    let sequel = effects_of_word(second);
    let Prefix::Takes(governed) = sequel.usage.prefix else {
        return Some("be an SVE instruction that takes a prefix; use `mov` before any other");
    };
    let destination = prefix.writes.vector_mask();
    if sequel.writes.vector_mask() != destination {
        return Some("have the same destination");
    }
    if element.is_some() {
        let [own, theirs] = [prefix, sequel].map(|one| one.reads.0[OTHERS] as u16);
        if governed.is_none() || own != theirs {
            return Some("have the same governing predicate");
        }
        if element != governed {
            return Some("have the same element size");
        }
    }
    let is_misused = sequel.usage.sources(second).vector_mask() & destination != 0;
    is_misused.then_some("not have its destination as another source")
}
