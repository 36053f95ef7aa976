//! Hash tables whose keys are integers, for sparse arrays.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::address::Named;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{BitField, SmiFormat, Tagging, Word};

/// An open-addressed table. Probe `i` of a key is entry `(hash + i * (i + 1) / 2) % capacity`,
/// with the hash of [`MacroAssembler::hash_integer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NumberDictionary {
    /// How keys and pointers are tagged.
    pub tagging: Tagging,
    /// The seed of the hash, a small integer.
    pub seed: Word,
    /// The offset of the number of entries: a small integer that is a power of two.
    pub capacity: u32,
    /// The size of an entry.
    pub entry_size: u32,
    /// The offset of the first entry's key. An unused entry has another value than a small
    /// integer there.
    pub key: u32,
    /// The offset of the first entry's value.
    pub value: u32,
    /// Bits of the first entry that are not all zero if it is more than a plain value, such as an
    /// accessor.
    pub is_special: Option<BitField>,
    /// How many probes are made in line: 1 to 16.
    pub probes: u8,
}

impl NumberDictionary {
    /// Entries of a key, a value and details, and four probes.
    pub const fn v8(seed: Word) -> Self {
        Self {
            tagging: Tagging::V8,
            seed,
            capacity: 32,
            entry_size: 24,
            key: 56,
            value: 64,
            is_special: Some(BitField::in_smi(SmiFormat::Upper32, 72, 0, 3)),
            probes: 4,
        }
    }
}

impl Layout for NumberDictionary {
    fn check(&self, check: &mut Check) {
        let Self {
            key,
            value,
            entry_size,
            probes,
            ..
        } = *self;
        let tagging = self.tagging;
        (tagging, tagging.smi).check(check);
        check.word("NumberDictionary::seed", self.seed);
        check.multiple(
            "NumberDictionary::entry_size",
            entry_size.into(),
            tagging.field_size(),
        );
        check.fields(&[
            tagging.slot("NumberDictionary::capacity", self.capacity),
            tagging.slot("NumberDictionary::key", key),
            tagging.slot("NumberDictionary::value", value),
        ]);
        check.require(
            key.abs_diff(value) < entry_size,
            format_args!(
                "a key at {key} and a value at {value} are not in one entry of {entry_size} bytes"
            ),
        );
        if let Some(field) = self.is_special {
            check.bit_field("NumberDictionary::is_special", field);
        }
        check.require(
            (1..=16).contains(&probes),
            format_args!("`NumberDictionary::probes` is {probes}, but must be 1 to 16"),
        );
    }
}

impl MacroAssembler {
    /// Replaces the untagged `key` by its hash. `seed` is a small integer. The flags are kept.
    ///
    /// ```
    /// fn hash_integer(key: u32, seed: u32) -> u32 {
    ///     let h = key ^ seed;
    ///     let h = (!h).wrapping_add(h << 15);
    ///     let h = (h ^ h >> 12).wrapping_mul(5);
    ///     let h = (h ^ h >> 4).wrapping_mul(2057);
    ///     h ^ h >> 16
    /// }
    /// ```
    #[doc(alias = "GetNumberHash")]
    #[track_caller]
    pub fn hash_integer(&mut self, format: SmiFormat, key: WReg, seed: Word) {
        expand!(
            self,
            "hash_integer",
            (format, Named("seed", seed)),
            [early_output("key", key.x())],
            |spare| {
                let (seed, other) = (self.word_in(seed, spare), spare.w());
                self.smi_untag(format, spare, seed);
                self.eor(key, key, other);
                self.mvn(other, key);
                self.add(key, other, key.lsl(15));
                self.eor(key, key, key.lsr(12));
                self.add(key, key, key.lsl(2));
                self.eor(key, key, key.lsr(4));
                self.mov(other, 2057);
                self.mul(key, key, other);
                self.eor(key, key, key.lsr(16));
            }
        );
    }

    /// Loads the value that `dictionary` has for the small integer `key`, and overwrites `scratch`.
    ///
    /// It branches to `miss`, with `result` unchanged, if the entry is special or is not among the
    /// first probes. The key may then still be in the table.
    #[doc(alias = "LoadFromNumberDictionary")]
    #[track_caller]
    pub fn load_from_number_dictionary(
        &mut self,
        layout: NumberDictionary,
        result: XReg,
        dictionary: XReg,
        key: XReg,
        scratch: XReg,
        miss: Label,
    ) {
        const NAME: &str = "load_from_number_dictionary";
        let (tagging, width) = (layout.tagging, layout.tagging.smi.identity_width());
        let arguments = [
            output("result", result),
            input("dictionary", dictionary),
            input("key", key),
            early_output("scratch", scratch),
        ];
        expand_marked!(self, NAME, layout, arguments, |entry| {
            let (hash, found) = (scratch, self.label());
            self.smi_untag(tagging.smi, hash, key);
            self.hash_integer(tagging.smi, hash.w(), layout.seed);
            expand!(self, NAME, (), [], |other| {
                for probe in 1..=layout.probes {
                    self.load_smi_field(tagging, entry, dictionary, layout.capacity);
                    self.sub(entry, entry, 1);
                    self.and(entry, entry, hash);
                    self.mov(other, imm(layout.entry_size));
                    self.madd(entry, entry, other, dictionary);
                    self.ldr(
                        other.with_width(tagging.field_width()),
                        tagging.field(entry, layout.key),
                    );
                    self.cmp(other.with_width(width), key.with_width(width));
                    if probe == layout.probes {
                        self.b_cond(Cond::Ne, miss);
                    } else {
                        self.b_cond(Cond::Eq, found);
                        self.add(hash, hash, imm(probe));
                    }
                }
            });
            self.bind(found);
            if let Some(field) = layout.is_special {
                self.load_bit_field(tagging, scratch, entry, field);
                self.cbnz(scratch, miss);
            }
            self.load_tagged(tagging, result, tagging.field(entry, layout.value));
        });
    }
}
