//! Doubles on the heap, and the cache of their strings.

use arm64_asm::operand::Gpr;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::prelude::*;

use super::map_field::MapWord;
use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::runtime::tagging::BoxedDoubles;
use crate::runtime::value_format::NUMBER_TAG;
use crate::runtime::{AllocationSpace, ObjectLayout, SmiCheck, Tagging, ValueFormat, Word};

/// An object that holds one double. A VM with NaN boxes has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeapNumberLayout {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The map of every heap number. [`Word::Register`] saves loading it each time.
    pub map: Word,
    /// The offset of the double.
    pub value: u32,
    /// The size of the object.
    pub size: u32,
}

impl HeapNumberLayout {
    /// The map, then the double.
    pub const fn v8(map: Word) -> Self {
        Self {
            objects: ObjectLayout::V8,
            map,
            value: 8,
            size: 16,
        }
    }

    fn value_of(&self, number: XReg) -> Mem {
        self.objects.tagging.field(number, self.value)
    }
}

impl Layout for HeapNumberLayout {
    fn check(&self, check: &mut Check) {
        MapWord("HeapNumberLayout::map", self.objects, self.map).check(check);
        let tagging = self.objects.tagging;
        check.require(
            !tagging.values().boxes_doubles(),
            format_args!(
                "`{}` has boxed doubles, and no heap numbers",
                tagging.values().name()
            ),
        );
        check.fields_before(
            tagging.size("HeapNumberLayout::size", self.size),
            &[
                self.objects.map_field(),
                tagging.part("HeapNumberLayout::value", self.value, WORD),
            ],
        );
    }
}

/// Where a VM keeps the numbers that are not small integers. A [`HeapNumberLayout`] and a
/// [`Tagging`] both convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NumberLayout {
    /// In objects.
    Heap(HeapNumberLayout),
    /// In NaN boxes.
    Boxed(Tagging),
}

impl NumberLayout {
    pub(super) fn tagging(self) -> Tagging {
        match self {
            Self::Heap(numbers) => numbers.objects.tagging,
            Self::Boxed(tagging) => tagging,
        }
    }
}

impl From<HeapNumberLayout> for NumberLayout {
    fn from(numbers: HeapNumberLayout) -> Self {
        Self::Heap(numbers)
    }
}

impl From<Tagging> for NumberLayout {
    fn from(tagging: Tagging) -> Self {
        Self::Boxed(tagging)
    }
}

impl Layout for NumberLayout {
    fn check(&self, check: &mut Check) {
        match *self {
            Self::Heap(numbers) => numbers.check(check),
            Self::Boxed(tagging) => BoxedDoubles(tagging).check(check),
        }
    }
}

/// An array of pairs: a number, then its string. The number of pairs is a power of two.
///
/// The index of a small integer's pair is its low bits. That of a double's pair is the low bits
/// of the XOR of its halves. An unused pair has a value that is not a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NumberStringCache {
    /// The heap numbers.
    pub numbers: HeapNumberLayout,
    /// The array.
    pub table: Word,
    /// The offset of its length, a small integer: twice the number of pairs.
    pub length: u32,
    /// The offset of its first pair.
    pub first: u32,
}

impl NumberStringCache {
    /// V8's offsets.
    pub const fn v8(heap_number_map: Word, table: Word) -> Self {
        Self {
            numbers: HeapNumberLayout::v8(heap_number_map),
            table,
            length: 8,
            first: 16,
        }
    }
}

impl Layout for NumberStringCache {
    fn check(&self, check: &mut Check) {
        let tagging = self.numbers.objects.tagging;
        (self.numbers, tagging.smi).check(check);
        check.word("NumberStringCache::table", self.table);
        check.fields_before(
            tagging.slot("NumberStringCache::first", self.first),
            &[tagging.slot("NumberStringCache::length", self.length)],
        );
    }
}

impl MacroAssembler {
    /// Branches if `value` is a heap number.
    #[doc(alias("JumpIfHeapNumber", "JumpForHeapNumber"))]
    #[track_caller]
    pub fn jump_if_heap_number(
        &mut self,
        numbers: HeapNumberLayout,
        value: XReg,
        smi_check: SmiCheck,
        target: Label,
    ) {
        expand!(
            self,
            "jump_if_heap_number",
            numbers,
            [input("value", value)],
            {
                self.jump_if_map(numbers.objects, value, numbers.map, smi_check, target);
            }
        );
    }

    /// Branches unless `value` is a heap number.
    #[doc(alias = "JumpIfNotHeapNumber")]
    #[track_caller]
    pub fn jump_if_not_heap_number(
        &mut self,
        numbers: HeapNumberLayout,
        value: XReg,
        smi_check: SmiCheck,
        target: Label,
    ) {
        expand!(
            self,
            "jump_if_not_heap_number",
            numbers,
            [input("value", value)],
            {
                self.jump_if_not_map(numbers.objects, value, numbers.map, smi_check, target);
            }
        );
    }

    /// Loads a small integer, and a heap number or a boxed double, as a double. For any other
    /// `value`, branches with `rd` unchanged.
    #[track_caller]
    pub fn load_number(
        &mut self,
        numbers: impl Into<NumberLayout>,
        rd: DReg,
        value: XReg,
        not_number: Label,
    ) {
        const NAME: &str = "load_number";
        let numbers = numbers.into();
        let tagging = numbers.tagging();
        expand_marked!(self, NAME, numbers, [input("value", value)], {
            let (smi, done) = (self.label(), self.label());
            self.jump_on_smi(NAME, tagging.smi, value, true, smi);
            match numbers {
                NumberLayout::Heap(numbers) => {
                    self.jump_if_not_heap_number(
                        numbers,
                        value,
                        tagging.check_after_smi(),
                        not_number,
                    );
                    self.ldr(rd, numbers.value_of(value));
                }
                NumberLayout::Boxed(_) => {
                    match tagging.values() {
                        // Integers are ruled out, so any bit of the tag means a double.
                        ValueFormat::OffsetDoubles { .. } => {
                            self.jump_if_all_clear(value, imm(NUMBER_TAG), not_number);
                        }
                        _ => self.jump_if_not_double(tagging, value, not_number),
                    }
                    self.unbox_double(tagging, rd, value);
                }
            }
            if tagging.smi.bits() != 0 {
                self.b(done);
                self.bind(smi);
                self.smi_to_float(tagging.smi, rd, value);
                self.bind(done);
            }
        });
    }

    /// [Truncates](Self::truncate_to_int32) the heap number `number` as JavaScript's `ToInt32`
    /// does. To get a small integer, follow it with [`try_smi_tag`](Self::try_smi_tag).
    #[doc(alias = "HeapNumberECMA262ToInt32")]
    #[track_caller]
    pub fn heap_number_to_int32<S: GeneralSize>(
        &mut self,
        numbers: HeapNumberLayout,
        rd: Gpr<S>,
        number: XReg,
    ) {
        expand_marked!(
            self,
            "heap_number_to_int32",
            numbers,
            [output("rd", rd.x()), input("number", number)],
            {
                self.assert_map(numbers.objects, number, &[numbers.map]);
                let double = self.vector_scratch();
                self.ldr(double.d(), numbers.value_of(number));
                self.truncate_to_int32(rd, double.d());
                self.release_vector(double);
            }
        );
    }

    /// [Allocates](Self::allocate) a heap number, and stores its map and any `value`.
    #[doc(alias("AllocateHeapNumber", "AllocateHeapNumberWithValue"))]
    #[track_caller]
    pub fn allocate_heap_number(
        &mut self,
        space: AllocationSpace,
        numbers: HeapNumberLayout,
        result: XReg,
        value: impl Into<Option<DReg>>,
        gc_required: Label,
    ) {
        expand_marked!(
            self,
            "allocate_heap_number",
            (space, numbers),
            [early_output("result", result)],
            {
                self.allocate_object(
                    space,
                    numbers.objects,
                    result,
                    imm(numbers.size),
                    numbers.map,
                    gc_required,
                );
                if let Some(value) = value.into() {
                    self.str(value, numbers.value_of(result));
                }
            }
        );
    }

    /// Loads the string that the cache has for `number`. Branches, with any value in `result`, if
    /// it has none or `number` is not a number. Doubles match if their bits do.
    #[doc(alias = "LookupNumberStringCache")]
    #[track_caller]
    pub fn lookup_number_string(
        &mut self,
        cache: NumberStringCache,
        result: XReg,
        number: XReg,
        not_found: Label,
    ) {
        const NAME: &str = "lookup_number_string";
        let (numbers, tagging) = (cache.numbers, cache.numbers.objects.tagging);
        expand_marked!(
            self,
            NAME,
            cache,
            [early_output("result", result), input("number", number)],
            {
                let (smi, found) = (self.label(), self.label());
                let pair = result;
                let cached_number = tagging.field(pair, cache.first);
                self.jump_on_smi(NAME, tagging.smi, number, true, smi);
                self.jump_if_not_heap_number(numbers, number, tagging.check_after_smi(), not_found);
                self.ldr(pair, numbers.value_of(number));
                self.eor(pair, pair, pair.lsr(32));
                self.find_cached_pair(cache, pair);
                expand!(self, NAME, (), [], |cached| {
                    self.load_tagged(tagging, cached, cached_number);
                    self.jump_if_not_heap_object(tagging, cached, not_found);
                    let map = tagging.field(cached, numbers.objects.map);
                    self.compare_map_field(numbers.objects, cached, map, numbers.map);
                    self.b_cond(Cond::Ne, not_found);
                    self.load_reference(tagging, cached, cached_number);
                    self.ldr(cached, numbers.value_of(cached));
                    expand!(self, NAME, (), [], |wanted| {
                        self.ldr(wanted, numbers.value_of(number));
                        self.cmp(cached, wanted);
                    });
                });
                self.b(found);

                self.bind(smi);
                self.smi_untag(tagging.smi, pair, number);
                self.find_cached_pair(cache, pair);
                expand!(self, NAME, (), [], |cached| {
                    let width = tagging.smi.identity_width();
                    self.ldr(cached.with_width(tagging.field_width()), cached_number);
                    self.cmp(cached.with_width(width), number.with_width(width));
                });

                self.bind(found);
                self.b_cond(Cond::Ne, not_found);
                let string = i64::from(cache.first) + i64::from(tagging.field_size());
                self.load_tagged(tagging, result, tagging.field(pair, string));
            }
        );
    }

    /// Replaces `hash` by the table, advanced by as many pairs as that selects.
    #[track_caller]
    fn find_cached_pair(&mut self, cache: NumberStringCache, hash: XReg) {
        expand!(self, "lookup_number_string", (), [], |spare, mask| {
            let tagging = cache.numbers.objects.tagging;
            let table = self.object_in(tagging, cache.table, spare);
            self.load_smi_field(tagging, mask, table, cache.length);
            self.sub(mask, mask, 1);
            self.and(hash, hash, mask.lsr(1));
            self.add(hash, table, hash.lsl(tagging.field_size().ilog2() + 1));
        });
    }
}
