//! Prototype chains, and the prototype that a function gives to its instances.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Field, Layout};
use crate::runtime::{BitField, ObjectLayout, TypeLayout, Word};

/// How an object leads, through its map, to its prototype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PrototypeChain {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The offset of the prototype, in the map.
    pub prototype: u32,
    /// What that field has at the end of a chain.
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
        check.fields(&[self
            .objects
            .tagging
            .slot("PrototypeChain::prototype", self.prototype)]);
        check.word("PrototypeChain::null", self.null);
    }
}

/// Where a function has the map of the objects that it constructs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstructorLayout {
    /// How an object leads to its type.
    pub types: TypeLayout,
    /// The instance type of maps.
    pub map_type: u32,
    /// The offset of that map, in a function.
    pub initial_map: u32,
}

impl ConstructorLayout {
    /// V8's values.
    pub const V8: Self = Self {
        types: TypeLayout::V8,
        map_type: 0x81,
        initial_map: 32,
    };

    fn initial_map_field(self) -> Field<'static> {
        self.types
            .objects
            .tagging
            .slot("ConstructorLayout::initial_map", self.initial_map)
    }
}

impl Layout for ConstructorLayout {
    fn check(&self, check: &mut Check) {
        self.types.check(check);
        let width = self.types.instance_type.width;
        check.fits("ConstructorLayout::map_type", self.map_type, width);
        check.fields(&[self.types.objects.map_field(), self.initial_map_field()]);
    }
}

/// Where a function has its `prototype` property.
///
/// That is the prototype in its [initial map](ConstructorLayout::initial_map). Until there is such
/// a map, the field has the prototype itself or the hole. Unless it is the hole, it is a heap
/// object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionPrototypeLayout {
    /// How a function leads to its initial map.
    pub constructors: ConstructorLayout,
    /// The instance type of functions.
    pub function_type: u32,
    /// The value that stands for no prototype yet.
    pub hole: Word,
    /// The offset of the prototype, in a map.
    pub prototype: u32,
    /// Where the property is while it is not an object, if the language allows that.
    pub non_instance: Option<NonInstancePrototype>,
}

/// Where a function's own map keeps a `prototype` property that is not an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NonInstancePrototype {
    /// Set if there is such a property.
    pub is_present: BitField,
    /// The offset of its value.
    pub value: u32,
}

impl FunctionPrototypeLayout {
    /// V8's offsets and types.
    pub const fn v8(hole: Word) -> Self {
        Self {
            constructors: ConstructorLayout::V8,
            function_type: 0xcb,
            hole,
            prototype: 16,
            non_instance: Some(NonInstancePrototype {
                is_present: BitField::new(14, 1, 1),
                value: 24,
            }),
        }
    }
}

impl Layout for FunctionPrototypeLayout {
    fn check(&self, check: &mut Check) {
        self.constructors.check(check);
        let width = self.constructors.types.instance_type.width;
        check.fits(
            "FunctionPrototypeLayout::function_type",
            self.function_type,
            width,
        );
        check.word("FunctionPrototypeLayout::hole", self.hole);
        let tagging = self.constructors.types.objects.tagging;
        let prototype = tagging.slot("FunctionPrototypeLayout::prototype", self.prototype);
        check.fields(&[prototype]);
        if let Some(NonInstancePrototype { is_present, value }) = self.non_instance {
            check.fields(&[
                prototype,
                tagging.slot("NonInstancePrototype::value", value),
            ]);
            check.bit_field("NonInstancePrototype::is_present", is_present);
        }
    }
}

/// What [`MacroAssembler::try_load_function_prototype`] does with a bound function.
#[doc(alias = "BoundFunctionAction")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BoundFunctions {
    /// Treats it as any other function.
    Allow,
    /// Branches to `miss`.
    Miss {
        /// The offset of the object that has `is_bound`, unless the function itself has it.
        shared: Option<u32>,
        /// Set for a bound function.
        is_bound: BitField,
    },
}

impl BoundFunctions {
    /// [`Miss`](Self::Miss), with V8's values.
    pub const V8_MISS: Self = Self::Miss {
        shared: Some(40),
        is_bound: BitField::new(132, 10, 1),
    };
}

/// The way to tell a bound function, which must not overlap the function's other fields.
struct Bound(BoundFunctions, ConstructorLayout);

impl Layout for Bound {
    fn check(&self, check: &mut Check) {
        let Self(BoundFunctions::Miss { shared, is_bound }, constructors) = *self else {
            return;
        };
        check.bit_field("BoundFunctions::Miss::is_bound", is_bound);
        if let Some(shared) = shared {
            check.fields(&[
                constructors.types.objects.map_field(),
                constructors.initial_map_field(),
                constructors
                    .types
                    .objects
                    .tagging
                    .slot("BoundFunctions::Miss::shared", shared),
            ]);
        }
    }
}

impl MacroAssembler {
    /// Loads the prototype in `map`, which may be boxed, and branches unless the chain ends there.
    #[track_caller]
    pub(super) fn follow_prototype(
        &mut self,
        chain: PrototypeChain,
        rd: XReg,
        map: XReg,
        more: Label,
    ) {
        let tagging = chain.objects.tagging;
        self.load_tagged(tagging, rd, tagging.field(map, chain.prototype));
        self.jump_on_tagged(tagging.smi, rd, Cond::Ne, chain.null, more);
    }

    /// Loads the map of the instances of `function`, which must have one.
    #[doc(alias = "LoadGlobalFunctionInitialMap")]
    #[track_caller]
    pub fn load_initial_map(&mut self, layout: ConstructorLayout, rd: XReg, function: XReg) {
        expand_marked!(
            self,
            "load_initial_map",
            layout,
            [output("rd", rd), input("function", function)],
            {
                let (types, tagging) = (layout.types, layout.types.objects.tagging);
                self.load_reference(tagging, rd, tagging.field(function, layout.initial_map));
                if !tagging.boxes_references() {
                    self.assert_heap_object(tagging, rd);
                }
                self.assert_type_in(types, rd, layout.map_type..=layout.map_type);
            }
        );
    }

    /// Loads the `prototype` property of the value `function`. Branches, with any value in `result`, if that
    /// is not a function or has no prototype yet.
    #[doc(alias = "TryGetFunctionPrototype")]
    #[track_caller]
    pub fn try_load_function_prototype(
        &mut self,
        layout: FunctionPrototypeLayout,
        result: XReg,
        function: XReg,
        bound: BoundFunctions,
        miss: Label,
    ) {
        const NAME: &str = "try_load_function_prototype";
        let constructors = layout.constructors;
        let (types, tagging) = (constructors.types, constructors.types.objects.tagging);
        let checked = (layout, Bound(bound, constructors));
        let arguments = [early_output("result", result), input("function", function)];
        expand_marked!(self, NAME, checked, arguments, {
            let (is_non_instance, done) = (self.label(), self.label());
            self.jump_if_not_heap_object(tagging, function, miss);
            // A boxed function is unboxed for each use, as no register can be spared to keep it.
            let object = self.reference_in(tagging, function, result);
            self.jump_if_not_object_type(types, object, layout.function_type, miss);
            if let BoundFunctions::Miss { shared, is_bound } = bound {
                let mut holder = object;
                if let Some(shared) = shared {
                    self.load_reference(tagging, result, tagging.field(object, shared));
                    holder = result;
                }
                self.jump_if_bit_field_set(tagging, holder, is_bound, miss);
                self.reference_in(tagging, function, result);
            }
            if let Some(NonInstancePrototype { is_present, .. }) = layout.non_instance {
                self.load_map(types.objects, result, object);
                self.jump_if_bit_field_set(tagging, result, is_present, is_non_instance);
                self.reference_in(tagging, function, result);
            }

            self.load_tagged(
                tagging,
                result,
                tagging.field(object, constructors.initial_map),
            );
            self.jump_on_object(tagging.smi, result, Cond::Eq, layout.hole, miss);
            expand!(self, NAME, (), [], |actual| {
                let candidate = self.reference_in(tagging, result, actual);
                self.load_object_type(types, actual, candidate);
                self.cmp(actual, imm(constructors.map_type));
            });
            self.b_cond(Cond::Ne, done);
            self.reference_in(tagging, result, result);
            self.load_tagged(tagging, result, tagging.field(result, layout.prototype));

            if let Some(NonInstancePrototype { value, .. }) = layout.non_instance {
                self.b(done);
                self.bind(is_non_instance);
                self.load_tagged(tagging, result, tagging.field(result, value));
            }
            self.bind(done);
        });
    }
}
