//! Assertions about tagged values. They emit nothing unless debug code is on.

use core::ops::RangeInclusive;

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::input;
use crate::runtime::{MarkingLayout, ObjectLayout, RootTable, TypeLayout, Word};

/// The second mark bit without the first.
const IMPOSSIBLE_COLOR: u8 = 0b10;

impl MacroAssembler {
    /// [Asserts](Self::assert) that `value` is a small integer. The flags are kept.
    #[doc(alias = "AssertSmi")]
    #[track_caller]
    pub fn assert_smi(&mut self, value: XReg) {
        if self.emits_debug_code() {
            let passed = self.label();
            self.jump_if_smi(value, passed);
            self.abort_before(passed, "the value is not a small integer");
        }
    }

    /// [Asserts](Self::assert) that `value` is a heap object. The flags are kept.
    #[doc(alias = "AssertNotSmi")]
    #[track_caller]
    pub fn assert_not_smi(&mut self, value: XReg) {
        if self.emits_debug_code() {
            let passed = self.label();
            self.jump_if_not_smi(value, passed);
            self.abort_before(passed, "the value is a small integer");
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
        if self.emits_debug_code() {
            let (failed, passed) = (self.label(), self.label());
            let marks = self.waiting_marks();
            self.assert_not_smi(value);
            self.jump_if_object_type_not_in(types, value, range, failed);
            self.mark_accesses(marks);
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
                self.assert_not_smi(value);
                for &map in maps {
                    self.compare_map(objects, value, map);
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
    fn abort_before(&mut self, passed: Label, message: &str) {
        self.abort(message);
        self.bind(passed);
    }
}
