//! Allocation mementos: the object that may lie directly after a young array, and leads to the site
//! that allocated it.

use arm64_asm::prelude::*;

use super::map_field::MapWord;
use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::input;
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{Address, ObjectLayout, Word};

/// How to find the memento after an array.
///
/// ```text
/// new_space_start   array            memento           top
///       |    ...    | array_size     | memento_size |  ...  |
/// ```
///
/// Below the top, the new space must be readable and hold whole objects with their maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MementoLayout {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The size of an array object, without its elements.
    pub array_size: u32,
    /// The size of a memento.
    pub memento_size: u32,
    /// The map that only mementos have.
    pub memento_map: Word,
    /// The lowest address of the new space.
    pub new_space_start: Word,
    /// The new space's allocation top.
    pub top: Address,
}

impl MementoLayout {
    /// Arrays of 32 bytes, and mementos of 16.
    pub const fn v8(memento_map: Word, new_space_start: Word, top: Address) -> Self {
        Self {
            objects: ObjectLayout::V8,
            array_size: 32,
            memento_size: 16,
            memento_map,
            new_space_start,
            top,
        }
    }
}

impl Layout for MementoLayout {
    fn check(&self, check: &mut Check) {
        MapWord("MementoLayout::memento_map", self.objects, self.memento_map).check(check);
        let (tagging, map) = (self.objects.tagging, [self.objects.map_field()]);
        check.fields_before(
            tagging.size("MementoLayout::array_size", self.array_size),
            &map,
        );
        check.fields_before(
            tagging.size("MementoLayout::memento_size", self.memento_size),
            &map,
        );
        check.whole_word("MementoLayout::new_space_start", self.new_space_start);
        check.address("MementoLayout::top", self.top);
    }
}

impl MacroAssembler {
    /// Sets Z exactly if a memento follows `array`, and always falls through.
    ///
    /// The memory after the array is read only if a memento there would end between the start of
    /// the new space and its top, both included. The memento's other fields are not checked.
    #[doc(alias("TestJSArrayForAllocationMemento", "TestJSArrayForAllocationSiteInfo"))]
    #[track_caller]
    pub fn test_for_memento(&mut self, layout: MementoLayout, array: XReg) {
        let done = self.label();
        self.probe_memento("test_for_memento", layout, array, done);
        self.bind(done);
    }

    /// As [`test_for_memento`](Self::test_for_memento), but branches to `no_room`, with Z clear,
    /// where no memento can be. **Another object after the array still falls through**, with Z
    /// clear.
    #[doc(alias = "TestJSArrayForAllocationMemento")]
    #[track_caller]
    pub fn test_for_memento_or_jump(&mut self, layout: MementoLayout, array: XReg, no_room: Label) {
        self.probe_memento("test_for_memento_or_jump", layout, array, no_room);
    }

    /// Branches exactly if a memento follows `array`. Its fields are then at
    /// `tagging.field(array, array_size + offset)`.
    #[doc(alias = "JumpIfJSArrayHasAllocationMemento")]
    #[track_caller]
    pub fn jump_if_has_memento(&mut self, layout: MementoLayout, array: XReg, target: Label) {
        let absent = self.label();
        self.probe_memento("jump_if_has_memento", layout, array, absent);
        self.b_cond(Cond::Eq, target);
        self.bind(absent);
    }

    #[track_caller]
    fn probe_memento(
        &mut self,
        name: &'static str,
        layout: MementoLayout,
        array: XReg,
        no_room: Label,
    ) {
        let memento = layout.objects.tagging.displacement(layout.array_size);
        expand_marked!(self, name, layout, [input("array", array)], |end| {
            self.add(end, array, memento + i64::from(layout.memento_size));
            // Both conditions are strict, so Z is clear at `no_room`.
            self.jump_on_word(end, Cond::Lo, layout.new_space_start, no_room);
            self.jump_on_word(end, Cond::Hi, Word::At(layout.top), no_room);
            let field = array.at(memento + i64::from(layout.objects.map));
            self.compare_map_field(layout.objects, end, field, layout.memento_map);
        });
    }
}
