//! Branching on what a value is.

use arm64_asm::prelude::*;

use super::assumptions::Aspect;
use super::expansion::{expand, input};
use super::tagging::BoxedDoubles;
use super::value_format::{NUMBER_TAG, OTHER_BIT};
use super::{NanTags, SmiCheck, SmiFormat, Tagging, ValueFormat};
use crate::MacroAssembler;

/// A test of two values: whether both must be what is asked for, and whether that is a small
/// integer.
#[derive(Clone, Copy)]
struct Pair {
    needs_both: bool,
    is_smi: bool,
}

impl MacroAssembler {
    /// Branches if `value` is a small integer of the [chosen tagging](Self::set_tagging).
    ///
    /// The flags are kept if one bit tells, as it does by default. That holds for all these tests.
    #[doc(alias = "JumpIfSmi", alias = "branchIfInt32")]
    #[track_caller]
    pub fn jump_if_smi(&mut self, value: XReg, target: Label) {
        self.jump_on_assumed_smi("jump_if_smi", value, true, target);
    }

    /// The opposite of [`jump_if_smi`](Self::jump_if_smi). Where values can be more than small
    /// integers and objects, that is not [`jump_if_heap_object`](Self::jump_if_heap_object).
    #[doc(alias = "JumpIfNotSmi", alias = "branchIfNotInt32")]
    #[track_caller]
    pub fn jump_if_not_smi(&mut self, value: XReg, target: Label) {
        self.jump_on_assumed_smi("jump_if_not_smi", value, false, target);
    }

    /// Branches if both values are [small integers](Self::jump_if_smi).
    #[doc(alias = "JumpIfBothSmi")]
    #[track_caller]
    pub fn jump_if_both_smi(&mut self, a: XReg, b: XReg, target: Label) {
        self.jump_on_pair("jump_if_both_smi", [a, b], Pair::both(true), target);
    }

    /// Branches if at least one value is a [small integer](Self::jump_if_smi).
    #[doc(alias = "JumpIfEitherSmi")]
    #[track_caller]
    pub fn jump_if_either_smi(&mut self, a: XReg, b: XReg, target: Label) {
        self.jump_on_pair("jump_if_either_smi", [a, b], Pair::either(true), target);
    }

    /// Branches if at least one value is not a [small integer](Self::jump_if_smi).
    #[doc(alias = "JumpIfEitherNotSmi")]
    #[track_caller]
    pub fn jump_if_either_not_smi(&mut self, a: XReg, b: XReg, target: Label) {
        self.jump_on_pair(
            "jump_if_either_not_smi",
            [a, b],
            Pair::either(false),
            target,
        );
    }

    /// Branches if neither value is a [small integer](Self::jump_if_smi).
    #[doc(alias = "JumpIfBothNotSmi")]
    #[track_caller]
    pub fn jump_if_both_not_smi(&mut self, a: XReg, b: XReg, target: Label) {
        self.jump_on_pair("jump_if_both_not_smi", [a, b], Pair::both(false), target);
    }

    /// Branches if `value` points to an object: it is no small integer, double, null or other
    /// constant.
    #[doc(alias("branchIfCell", "branchTestGCThing"))]
    #[track_caller]
    pub fn jump_if_heap_object(&mut self, tagging: Tagging, value: XReg, target: Label) {
        self.jump_on_heap_object("jump_if_heap_object", tagging, value, true, target);
    }

    /// The opposite of [`jump_if_heap_object`](Self::jump_if_heap_object).
    #[doc(alias("branchIfNotCell", "SPECIAL_CONST_P"))]
    #[track_caller]
    pub fn jump_if_not_heap_object(&mut self, tagging: Tagging, value: XReg, target: Label) {
        self.jump_on_heap_object("jump_if_not_heap_object", tagging, value, false, target);
    }

    /// Branches if `value` is a [boxed double](Self::box_double).
    #[doc(alias = "branchTestDouble")]
    #[track_caller]
    pub fn jump_if_double(&mut self, tagging: Tagging, value: XReg, target: Label) {
        self.jump_on_double("jump_if_double", tagging, value, true, target);
    }

    /// The opposite of [`jump_if_double`](Self::jump_if_double).
    #[track_caller]
    pub fn jump_if_not_double(&mut self, tagging: Tagging, value: XReg, target: Label) {
        self.jump_on_double("jump_if_not_double", tagging, value, false, target);
    }

    /// Branches if `value` is no heap object, unless `smi_check` rules that out.
    #[track_caller]
    pub(crate) fn filter_smi(
        &mut self,
        tagging: Tagging,
        smi_check: SmiCheck,
        value: XReg,
        target: Label,
    ) {
        match smi_check {
            SmiCheck::Needed => self.jump_if_not_heap_object(tagging, value, target),
            SmiCheck::Omitted => self.assert_heap_object(tagging, value),
        }
    }

    #[track_caller]
    pub(crate) fn jump_on_assumed_smi(
        &mut self,
        name: &'static str,
        value: XReg,
        is_smi: bool,
        target: Label,
    ) {
        let format = self.assumed_tagging(name, Aspect::SmiTest).smi;
        match format {
            SmiFormat::Custom(_) => expand!(self, name, format, [input("value", value)], {
                self.jump_on_smi(name, format, value, is_smi, target);
            }),
            // Passing the default on would make `compare_root` forget the format that it was given.
            _ => self.jump_on_bit(value, 0, !is_smi, target),
        }
    }

    /// Branches if whether `value` is a small integer is as `is_smi` says. `format` is checked.
    #[track_caller]
    pub(crate) fn jump_on_smi(
        &mut self,
        name: &'static str,
        format: SmiFormat,
        value: XReg,
        is_smi: bool,
        target: Label,
    ) {
        match format.values() {
            ValueFormat::Untagged if is_smi => {}
            ValueFormat::Untagged => self.b(target),
            ValueFormat::LowTags(tags) => {
                self.jump_on_low_tag(name, value, (tags.smi_mask, tags.smi_tag), is_smi, target);
            }
            ValueFormat::OffsetDoubles { number_tag, .. } => {
                match number_tag {
                    Some(tag) => self.cmp(value, tag),
                    None => self.compare_high_bits(name, value, NUMBER_TAG.trailing_zeros(), -1),
                }
                self.jump_on(Cond::Hs, is_smi, target);
            }
            ValueFormat::NanTags(tags) => {
                self.compare_high_bits(name, value, NanTags::SHIFT, extended(tags.smi));
                self.jump_on(Cond::Eq, is_smi, target);
            }
        }
    }

    #[track_caller]
    fn jump_on_pair(&mut self, name: &'static str, [a, b]: [XReg; 2], pair: Pair, target: Label) {
        let format = self.assumed_tagging(name, Aspect::SmiTest).smi;
        let (mask, tag) = format.values().smi_pattern().unwrap_or_default();
        let custom = matches!(format, SmiFormat::Custom(_)).then_some(format);
        // Both have a tag of all ones if their AND has it, and one of all zeros if their OR has.
        // With one bit, the other operation tells whether either has it.
        let asks_for_two_smis = pair.needs_both == pair.is_smi;
        let can_merge = (tag == 0 || tag == mask) && (asks_for_two_smis || mask.is_power_of_two());
        expand!(self, name, custom, [input("a", a), input("b", b)], {
            if can_merge {
                expand!(self, name, (), [], |tags| {
                    match (tag == 0) == asks_for_two_smis {
                        true => self.orr(tags, a, b),
                        false => self.and(tags, a, b),
                    }
                    self.jump_on_smi(name, format, tags, pair.is_smi, target);
                });
            } else {
                let done = self.label();
                match pair.needs_both {
                    true => self.jump_on_smi(name, format, a, !pair.is_smi, done),
                    false => self.jump_on_smi(name, format, a, pair.is_smi, target),
                }
                self.jump_on_smi(name, format, b, pair.is_smi, target);
                self.bind(done);
            }
        });
    }

    #[track_caller]
    pub(crate) fn jump_on_heap_object(
        &mut self,
        name: &'static str,
        tagging: Tagging,
        value: XReg,
        is_object: bool,
        target: Label,
    ) {
        let (values, nullable) = (tagging.values(), value.with_width(tagging.null_width()));
        expand!(self, name, tagging, [input("value", value)], {
            // Where the first of two tests goes for a value that is no object.
            let other = if is_object { self.label() } else { target };
            match values {
                ValueFormat::Untagged if is_object => self.cbnz(nullable, target),
                ValueFormat::Untagged => self.cbz(nullable, target),
                ValueFormat::LowTags(tags) => {
                    if values.has_null() {
                        self.cbz(nullable, other);
                    }
                    let pattern = (tags.pointer_mask, tags.pointer_tag & tags.pointer_mask);
                    self.jump_on_low_tag(name, value, pattern, is_object, target);
                }
                ValueFormat::OffsetDoubles { not_cell_mask, .. } => {
                    if let Some(mask) = not_cell_mask {
                        self.tst(value, mask);
                    } else {
                        self.tbnz(value, OTHER_BIT, other);
                        self.tst(value, imm(NUMBER_TAG));
                    }
                    self.jump_on(Cond::Eq, is_object, target);
                }
                ValueFormat::NanTags(tags) => {
                    let cond = self.test_pointer_tags(name, tags, value);
                    self.jump_on(cond, is_object, target);
                }
            }
            if is_object {
                self.bind(other);
            }
        });
    }

    /// Returns the condition that holds afterwards for a heap object.
    #[track_caller]
    fn test_pointer_tags(&mut self, name: &'static str, tags: NanTags, value: XReg) -> Cond {
        let (first, last) = (tags.first_pointer, tags.last_pointer);
        if first == last || last == NanTags::LAST {
            self.compare_high_bits(name, value, NanTags::SHIFT, extended(first));
            return if first == last { Cond::Eq } else { Cond::Hs };
        }
        expand!(self, name, (), [], |tag| {
            self.asr(tag, value, NanTags::SHIFT);
            self.add(tag, tag, -extended(first));
            self.cmp(tag, imm(last - first));
        });
        Cond::Ls
    }

    #[track_caller]
    fn jump_on_double(
        &mut self,
        name: &'static str,
        tagging: Tagging,
        value: XReg,
        is_double: bool,
        target: Label,
    ) {
        expand!(
            self,
            name,
            BoxedDoubles(tagging),
            [input("value", value)],
            {
                if tagging.boxes_references() {
                    self.compare_high_bits(name, value, NanTags::SHIFT, extended(NanTags::FIRST));
                    self.jump_on(Cond::Lo, is_double, target);
                } else {
                    // Only a double has two neighbouring bits of the tag that differ.
                    expand!(self, name, (), [], |changes| {
                        self.eor(changes, value, value.lsl(1));
                        self.tst(changes, imm(NUMBER_TAG << 1));
                    });
                    self.jump_on(Cond::Ne, is_double, target);
                }
            }
        );
    }

    /// Compares the bits from `lsb` up, extended by their sign, with the small negative `tag`.
    #[track_caller]
    fn compare_high_bits(&mut self, name: &'static str, value: XReg, lsb: u32, tag: i64) {
        expand!(self, name, (), [], |bits| {
            self.asr(bits, value, lsb);
            self.cmn(bits, -tag);
        });
    }

    #[track_caller]
    fn jump_on_low_tag(
        &mut self,
        name: &'static str,
        value: XReg,
        (mask, tag): (u8, u8),
        has_tag: bool,
        target: Label,
    ) {
        if mask.is_power_of_two() {
            return self.jump_on_bit(value, mask.ilog2(), (tag != 0) == has_tag, target);
        }
        if tag == 0 {
            self.tst(value, imm(mask));
        } else {
            expand!(self, name, (), [], |bits| {
                self.and(bits, value, imm(mask));
                self.cmp(bits, imm(tag));
            });
        }
        self.jump_on(Cond::Eq, has_tag, target);
    }

    #[track_caller]
    pub(crate) fn jump_on_bit(&mut self, value: XReg, bit: u32, is_set: bool, target: Label) {
        match is_set {
            true => self.tbnz(value, bit, target),
            false => self.tbz(value, bit, target),
        }
    }

    /// Branches if whether `cond` holds is as `holds` says.
    #[track_caller]
    fn jump_on(&mut self, cond: Cond, holds: bool, target: Label) {
        self.b_cond(cond.inverted().filter(|_| !holds).unwrap_or(cond), target);
    }
}

impl Pair {
    fn both(is_smi: bool) -> Self {
        Self {
            needs_both: true,
            is_smi,
        }
    }

    fn either(is_smi: bool) -> Self {
        Self {
            needs_both: false,
            is_smi,
        }
    }
}

/// A tag in the NaN space, as an arithmetic shift leaves it.
fn extended(tag: u32) -> i64 {
    NanTags::shifted(tag) as i64 >> NanTags::SHIFT
}
