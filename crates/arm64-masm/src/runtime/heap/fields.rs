//! Copying the fields of one object to another.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::Tagging;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::WORD;

/// Up to so many pairs of words are copied without a loop.
const UNROLLED_PAIRS: i64 = 6;

impl MacroAssembler {
    /// Copies the first `count` [fields](Tagging::field_size) of the object `source` to another,
    /// with no write barrier.
    #[doc(alias = "CopyFields")]
    #[track_caller]
    pub fn copy_fields(&mut self, tagging: Tagging, destination: XReg, source: XReg, count: u32) {
        const NAME: &str = "copy_fields";
        const PAIR: i64 = 2 * WORD as i64;
        let bytes = i64::from(count) * i64::from(tagging.field_size());
        let pairs = bytes / PAIR;
        let (start, end) = (tagging.displacement(0), tagging.displacement(pairs * PAIR));
        expand_marked!(
            self,
            NAME,
            tagging,
            [input("destination", destination), input("source", source)],
            {
                let words = self.vector_scratch();
                if pairs <= UNROLLED_PAIRS {
                    for offset in (start..end).step_by(PAIR as usize) {
                        self.ldr(words.q(), source.at(offset));
                        self.str(words.q(), destination.at(offset));
                    }
                } else {
                    expand!(self, NAME, (), [], |offset| {
                        let again = self.label();
                        self.mov(offset, start);
                        self.bind(again);
                        self.ldr(words.q(), source.at(offset));
                        self.str(words.q(), destination.at(offset));
                        self.add(offset, offset, PAIR);
                        self.cmp(offset, end);
                        self.b_cond(Cond::Ne, again);
                    });
                }
                if bytes & 8 != 0 {
                    self.ldr(words.d(), source.at(end));
                    self.str(words.d(), destination.at(end));
                }
                if bytes & 4 != 0 {
                    let last = tagging.displacement(bytes - 4);
                    self.ldr(words.s(), source.at(last));
                    self.str(words.s(), destination.at(last));
                }
                self.release_vector(words);
            }
        );
    }
}
