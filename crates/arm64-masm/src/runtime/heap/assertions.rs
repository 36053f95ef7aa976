//! Assertions about tagged values. They emit nothing unless debug code is on.

use core::ops::RangeInclusive;

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input};
use crate::runtime::tagging::FieldRange;
use crate::runtime::{
    MarkingLayout, ObjectLayout, RootTable, SmiFormat, Tagging, TypeLayout, Word,
};

/// The second mark bit without the first.
const IMPOSSIBLE_COLOR: u8 = 0b10;

impl MacroAssembler {
    /// [Asserts](Self::assert) that `value` is a [small integer](Self::jump_if_smi). The flags
    /// are kept if one bit tells.
    #[doc(alias = "AssertSmi")]
    #[track_caller]
    pub fn assert_smi(&mut self, value: XReg) {
        if self.emits_debug_code() {
            let passed = self.label();
            self.jump_on_assumed_smi("assert_smi", value, true, passed);
            self.abort_before(passed, "the value is not a small integer");
        }
    }

    /// [Asserts](Self::assert) that `value` is not a [small integer](Self::jump_if_smi). The flags
    /// are kept if one bit tells.
    #[doc(alias = "AssertNotSmi")]
    #[track_caller]
    pub fn assert_not_smi(&mut self, value: XReg) {
        if self.emits_debug_code() {
            let passed = self.label();
            self.jump_on_assumed_smi("assert_not_smi", value, false, passed);
            self.abort_before(passed, "the value is a small integer");
        }
    }

    /// [Asserts](Self::assert) that `value` is a [heap object](Self::jump_if_heap_object).
    #[track_caller]
    pub fn assert_heap_object(&mut self, tagging: Tagging, value: XReg) {
        if self.emits_debug_code() {
            let passed = self.label();
            self.jump_on_heap_object("assert_heap_object", tagging, value, true, passed);
            let message = match tagging.smi {
                SmiFormat::Custom(_) => {
                    "the value is a small integer, or another that is no object"
                }
                _ => "the value is a small integer",
            };
            self.abort_before(passed, message);
        }
    }

    /// [Asserts](Self::assert) that `value` is a heap object with a type in `range`.
    #[doc(alias("AssertName", "AssertString", "AssertIsString"))]
    #[track_caller]
    pub fn assert_object_type(
        &mut self,
        types: TypeLayout,
        value: XReg,
        range: RangeInclusive<u32>,
    ) {
        let marks = self.waiting_marks();
        self.assert_heap_object(types.objects.tagging, value);
        self.assert_type_in(types, value, range);
        self.mark_accesses(marks);
    }

    /// As `assert_object_type`, for a heap object that may be unboxed already.
    #[track_caller]
    pub(crate) fn assert_type_in(
        &mut self,
        types: TypeLayout,
        value: XReg,
        range: RangeInclusive<u32>,
    ) {
        if self.emits_debug_code() {
            let (failed, passed) = (self.label(), self.label());
            let tagging = types.objects.tagging;
            let layout = (types, FieldRange("range", &range, types.instance_type));
            expand!(
                self,
                "assert_object_type",
                layout,
                [input("value", value)],
                |actual| {
                    let object = self.reference_in(tagging, value, actual);
                    self.load_object_type(types, actual, object);
                    self.test_range(actual, &range);
                    self.b_cond(Cond::Hi, failed);
                }
            );
            self.b(passed);
            self.bind(failed);
            self.abort_before(passed, "the object has an unexpected type");
        }
    }

    /// [Asserts](Self::assert) that `value` is a heap object with one of `maps`.
    #[doc(alias = "AssertFastElements")]
    #[track_caller]
    pub fn assert_map(&mut self, objects: ObjectLayout, value: XReg, maps: &[Word]) {
        if self.emits_debug_code() {
            expand_marked!(self, "assert_map", objects, [input("value", value)], {
                let passed = self.label();
                self.assert_heap_object(objects.tagging, value);
                for &map in maps {
                    self.compare_value_map("assert_map", objects, value, map);
                    self.b_cond(Cond::Eq, passed);
                }
                self.abort_before(passed, "the object has an unexpected map");
            });
        }
    }

    /// [Asserts](Self::assert) that `value` is the root `index`.
    #[doc(alias = "AssertRegisterIsRoot")]
    #[track_caller]
    pub fn assert_root(&mut self, roots: RootTable, value: XReg, index: u16) {
        if self.emits_debug_code() {
            self.compare_root(roots, value, index);
            self.check(Cond::Eq, "the value is not the expected root");
        }
    }

    /// [Asserts](Self::assert) that the mark bits of `object` are a [`Color`](crate::runtime::Color).
    #[doc(alias = "AssertHasValidColor")]
    #[track_caller]
    pub fn assert_valid_color(&mut self, marking: MarkingLayout, object: XReg) {
        if self.emits_debug_code() {
            self.compare_color("assert_valid_color", marking, object, IMPOSSIBLE_COLOR);
            self.check(Cond::Ne, "the object's mark bits are not a colour");
        }
    }

    #[track_caller]
    pub(crate) fn abort_before(&mut self, passed: Label, message: &str) {
        self.abort(message);
        self.bind(passed);
    }
}
