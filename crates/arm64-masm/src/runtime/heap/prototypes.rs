//! Prototype chains, and the prototype that a function gives to its instances.

use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{BitField, ObjectLayout, TypeLayout, Word};

/// How an object leads, through its map, to its prototype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PrototypeChain {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The offset of the prototype, in the map.
    pub prototype: u32,
    /// The value that ends a chain.
    pub null: Word,
}

impl PrototypeChain {
    /// V8's offsets.
    pub const fn v8(null: Word) -> Self {
        Self {
            objects: ObjectLayout::V8,
            prototype: 16,
            null,
        }
    }
}

impl Layout for PrototypeChain {
    fn check(&self, check: &mut Check) {
        self.objects.check(check);
        check.aligned("PrototypeChain::prototype", self.prototype);
        check.word("PrototypeChain::null", self.null);
    }
}

/// Where a function has the prototype of the objects that it constructs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstructorLayout {
    /// How an object leads to its type.
    pub types: TypeLayout,
    /// The instance type of functions.
    pub function_type: u32,
    /// The instance type of maps.
    pub map_type: u32,
    /// The offset, in a function, of the map of its instances. Until there is one, the field has
    /// the prototype itself or the hole. It is always a heap object.
    pub initial_map: u32,
    /// The value that stands for no prototype yet.
    pub hole: Word,
    /// The offset of the prototype, in a map.
    pub prototype: u32,
    /// Set in a function's map if its `prototype` property is not an object.
    pub has_non_instance_prototype: BitField,
    /// The offset, in that map, of such a property's value.
    pub non_instance_prototype: u32,
    /// The offset, in a function, of what it shares with other closures of the same source.
    pub shared_info: u32,
    /// Set in the shared information of a bound function.
    pub is_bound: BitField,
}

impl ConstructorLayout {
    /// V8's offsets and types.
    pub const fn v8(hole: Word) -> Self {
        Self {
            types: TypeLayout::V8,
            function_type: 0xcb,
            map_type: 0x81,
            initial_map: 32,
            hole,
            prototype: 16,
            has_non_instance_prototype: BitField::new(14, 1, 1),
            non_instance_prototype: 24,
            shared_info: 40,
            is_bound: BitField::new(132, 10, 1),
        }
    }
}

impl Layout for ConstructorLayout {
    fn check(&self, check: &mut Check) {
        self.types.check(check);
        let width = self.types.instance_type.width;
        check.fits(
            "ConstructorLayout::function_type",
            self.function_type,
            width,
        );
        check.fits("ConstructorLayout::map_type", self.map_type, width);
        check.fields(&[
            self.types.objects.map_field(),
            ("ConstructorLayout::initial_map", self.initial_map),
            ("ConstructorLayout::shared_info", self.shared_info),
        ]);
        check.fields(&[
            ("ConstructorLayout::prototype", self.prototype),
            (
                "ConstructorLayout::non_instance_prototype",
                self.non_instance_prototype,
            ),
        ]);
        check.word("ConstructorLayout::hole", self.hole);
        check.bit_field(
            "ConstructorLayout::has_non_instance_prototype",
            self.has_non_instance_prototype,
        );
        check.bit_field("ConstructorLayout::is_bound", self.is_bound);
    }
}

/// What [`MacroAssembler::try_load_function_prototype`] does with a bound function.
#[doc(alias = "BoundFunctionAction")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BoundFunctions {
    /// Treats it as any other function.
    Allow,
    /// Branches to `miss`.
    Miss,
}

impl MacroAssembler {
    /// Loads the map of the instances of `function`, which must have one.
    #[doc(alias = "LoadGlobalFunctionInitialMap")]
    #[track_caller]
    pub fn load_initial_map(&mut self, layout: ConstructorLayout, rd: XReg, function: XReg) {
        expand!(
            self,
            "load_initial_map",
            layout,
            [output("rd", rd), input("function", function)],
            {
                self.ldr(
                    rd,
                    layout
                        .types
                        .objects
                        .tagging
                        .field(function, layout.initial_map),
                );
                self.assert_object_type(layout.types, rd, layout.map_type..=layout.map_type);
            }
        );
    }

    /// Loads the `prototype` property of `function`. Branches, with any value in `result`, if that
    /// is not a function or has no prototype yet.
    #[doc(alias = "TryGetFunctionPrototype")]
    #[track_caller]
    pub fn try_load_function_prototype(
        &mut self,
        layout: ConstructorLayout,
        result: XReg,
        function: XReg,
        bound: BoundFunctions,
        miss: Label,
    ) {
        let (types, tagging) = (layout.types, layout.types.objects.tagging);
        let arguments = [early_output("result", result), input("function", function)];
        expand!(self, "try_load_function_prototype", layout, arguments, {
            let (non_instance, done) = (self.label(), self.label());
            self.jump_if_smi(function, miss);
            self.jump_if_not_object_type(types, function, layout.function_type, miss);
            if bound == BoundFunctions::Miss {
                self.ldr(result, tagging.field(function, layout.shared_info));
                self.jump_if_bit_field_set(tagging, result, layout.is_bound, miss);
            }
            self.load_map(types.objects, result, function);
            self.jump_if_bit_field_set(
                tagging,
                result,
                layout.has_non_instance_prototype,
                non_instance,
            );

            self.ldr(result, tagging.field(function, layout.initial_map));
            self.jump_on_word(result, Cond::Eq, layout.hole, miss);
            self.jump_if_not_object_type(types, result, layout.map_type, done);
            self.ldr(result, tagging.field(result, layout.prototype));
            self.b(done);

            self.bind(non_instance);
            self.ldr(result, tagging.field(result, layout.non_instance_prototype));
            self.bind(done);
        });
    }
}
