//! V8's presets pay nothing for the other representations.

use arm64_masm::prelude::*;
use arm64_masm::runtime::StringEncoding::OneByte;
use arm64_masm::runtime::*;

const SMI: SmiFormat = SmiFormat::Upper32;
const ROOTS: RootTable = RootTable::V8;
const ROOT: Word = ROOTS.root(0);
const TOP: Address = ROOTS.address(1);
const SPACE: AllocationSpace = AllocationSpace::v8(TOP);
const OBJECTS: ObjectLayout = ObjectLayout::V8;
const TYPES: TypeLayout = TypeLayout::V8;
const STRINGS: StringTypes = StringTypes::V8;
const NUMBERS: HeapNumberLayout = HeapNumberLayout::v8(ROOT);
const NAMES: EnumCacheLayout = EnumCacheLayout::v8(ROOT, ROOT, ROOT);
const FUNCTIONS: FunctionPrototypeLayout = FunctionPrototypeLayout::v8(ROOT);
const SEQUENTIAL: SequentialString = SequentialString {
    strings: StringLayout::V8,
    map: ROOT,
    encoding: OneByte,
};
const MARKS: MarkingLayout = MarkingLayout::V8;
const YOUNG: NewSpace = NewSpace {
    start: ROOT,
    size: Word::Constant(1 << 24),
};
const OLD_TO_NEW: WriteBarrier = WriteBarrier {
    filter: BarrierFilter::OldToNew(YOUNG),
    ..WriteBarrier::V8
};
const BUFFER: StoreBuffer = StoreBuffer::v8(TOP);
const STACK: StackLayout = StackLayout::V8;
const EXITS: ExitLayout = ExitLayout {
    stack: STACK,
    top_frame: TOP,
    saved_context: Some(ROOTS.address(2)),
};
const HANDLERS: HandlerLayout = HandlerLayout {
    stack: STACK,
    head: ROOTS.address(3),
    top_frame: Some(TOP),
    table: Some(HandlerTable::V8),
};
const THROWER: RuntimeFunction = RuntimeFunction::new(ROOT, 1);

/// The assembler, with V8's stack pointer.
fn on_stack(masm: &mut MacroAssembler) -> &mut MacroAssembler {
    masm.set_stack_pointer(STACK.stack_pointer);
    masm
}

/// The same, in a frame.
fn in_frame(masm: &mut MacroAssembler) -> &mut MacroAssembler {
    masm.set_has_frame(true);
    on_stack(masm)
}

fn invocations(adaptor: Label) -> InvokeLayout {
    InvokeLayout {
        stack: STACK,
        adaptor: adaptor.into(),
    }
}

type Emit = fn(&mut MacroAssembler, Label);

/// The most words that each macro may emit, without and with debug code. They were recorded from the
/// macros when those knew only this representation.
#[rustfmt::skip]
const BOUNDS: &[(usize, usize, Emit)] = &[
    (1, 1, |m, _| m.mov_smi(SMI, X0, 5)),
    (1, 1, |m, _| m.smi_tag(SMI, X0, W1)),
    (4, 4, |m, l| m.try_smi_tag(SMI, X0, X1, l)),
    (1, 1, |m, _| m.smi_untag(SMI, X0, X1)),
    (1, 1, |m, _| m.smi_to_float(SMI, D0, X1)),
    (8, 8, |m, l| m.try_float_to_smi(SMI, X0, D1, l)),
    (1, 1, |m, _| m.add_smi_index(SMI, X0, X1, X2)),
    (1, 1, |m, _| m.load_smi_field(Tagging::V8, X0, X1, 8)),
    (1, 1, |m, _| m.smi_extract(SMI, X0, X1, 2, 3)),
    (3, 3, |m, l| m.smi_abs(SMI, X0, l)),
    (2, 2, |m, _| m.compare_tagged(SMI, X0, ROOT)),
    (4, 4, |m, _| m.compare_tagged(SmiFormat::Shifted31, X0, ROOT)),
    (1, 1, |m, l| m.jump_if_smi(X0, l)),
    (1, 1, |m, l| m.jump_if_not_smi(X0, l)),
    (2, 2, |m, l| m.jump_if_both_smi(X0, X1, l)),
    (2, 2, |m, l| m.jump_if_either_smi(X0, X1, l)),
    (2, 2, |m, l| m.jump_if_either_not_smi(X0, X1, l)),
    (2, 2, |m, l| m.jump_if_both_not_smi(X0, X1, l)),
    (2, 2, |m, _| m.load_bit_field(Tagging::V8, X0, X1, ElementsLayout::V8.kind)),
    (6, 6, |m, _| m.copy_fields(Tagging::V8, X0, X1, 5)),
    (10, 10, |m, _| m.copy_fields(Tagging::V8, X0, X1, 51)),
    (1, 1, |m, _| m.store_word(X0, TOP)),
    (3, 3, |m, _| m.store_word(X0, Address::Absolute(0x1234_5678))),
    (1, 1, |m, _| m.load_root_pair(ROOTS, X0, X1, 3)),
    (3, 3, |m, l| m.jump_if_root(ROOTS, X0, 3, l)),
    (0, 14, |m, _| m.assert_root(ROOTS, X0, 3)),
    (0, 12, |m, _| m.assert_smi(X0)),
    (0, 11, |m, _| m.assert_not_smi(X0)),
    (0, 27, |m, _| m.assert_object_type(TYPES, X0, TypeLayout::V8_NAMES)),
    (0, 30, |m, _| m.assert_map(OBJECTS, X0, &[ROOT, ROOT])),
    (9, 27, |m, l| m.allocate(SPACE, X0, X1.lsl(3), l)),
    (6, 6, |m, l| m.allocate_at_top(SPACE, X0, 16, l)),
    (8, 8, |m, l| m.allocate_object(SPACE, OBJECTS, X0, 32, ROOT, l)),
    (2, 2, |m, _| m.undo_allocation(SPACE, X0)),
    (1, 1, |m, _| m.load_map(OBJECTS, X0, X1)),
    (3, 3, |m, _| m.store_map(OBJECTS, X0, Word::Constant(0x1234_5679))),
    (2, 2, |m, _| m.compare_map(OBJECTS, X0, X1.into())),
    (4, 15, |m, l| m.jump_if_map(OBJECTS, X0, ROOT, SmiCheck::Omitted, l)),
    (5, 5, |m, l| m.jump_if_not_map(OBJECTS, X0, ROOT, SmiCheck::Needed, l)),
    (3, 3, |m, _| m.test_map_bits(OBJECTS, X0, BitField::byte(14), 2)),
    (1, 1, |m, _| m.load_descriptors(DescriptorLayout::V8, X0, X1)),
    (2, 2, |m, _| m.load_own_descriptor_count(DescriptorLayout::V8, X0, X1)),
    (2, 2, |m, l| m.jump_if_deprecated(DeprecationLayout::V8, X0, l)),
    (2, 2, |m, _| m.compare_instance_type(TYPES, X0, 0x81)),
    (4, 4, |m, l| m.jump_if_not_object_type(TYPES, X0, 0x81, l)),
    (3, 3, |m, _| m.test_instance_type_in(TYPES, X0, 0xb8..=0xca)),
    (5, 5, |m, l| m.jump_if_object_type_not_in(TYPES, X0, 0xb8..=0xca, l)),
    (5, 5, |m, l| m.jump_if_not_heap_number(NUMBERS, X0, SmiCheck::Needed, l)),
    (8, 19, |m, l| m.load_number(NUMBERS, D0, X0, l)),
    (14, 40, |m, _| m.heap_number_to_int32(NUMBERS, W0, X1)),
    (9, 9, |m, l| m.allocate_heap_number(SPACE, NUMBERS, X0, D0, l)),
    (33, 44, |m, l| m.lookup_number_string(NumberStringCache::v8(ROOT, ROOT), X0, X1, l)),
    (11, 11, |m, l| m.jump_if_has_memento(MementoLayout::v8(ROOT, ROOT, TOP), X0, l)),
    (24, 24, |m, l| m.check_enum_cache(NAMES, X0, X1, l)),
    (3, 3, |m, _| m.load_enum_length_smi(NAMES, X0, X1)),
    (3, 3, |m, _| m.load_elements_kind(ElementsLayout::V8, X0, X1)),
    (5, 5, |m, l| m.jump_if_elements_kind_not_in(ElementsLayout::V8, X0, 2..=3, l)),
    (10, 10, |m, l| m.jump_if_elements_kind_in_chain(ElementsLayout::V8, NAMES.chain, X0, 6, l)),
    (14, 25, |m, l| m.store_double_element(NUMBERS, X0, X1, 16, X2, l)),
    (8, 36, |m, _| m.load_initial_array_map(ConstructorLayout::V8, ArrayMaps::v8(9), X0, X1, 0, 1)),
    (3, 3, |m, _| m.load_context(ContextLayout::V8, X0, 3)),
    (3, 3, |m, _| m.load_global_context_slot(GlobalLayout::V8, X0, 3)),
    (10, 10, |m, l| m.check_global_proxy_access(AccessCheckLayout::V8, X0, l)),
    (22, 22, |m, l| m.try_load_function_prototype(FUNCTIONS, X0, X1, BoundFunctions::V8_MISS, l)),
    (11, 11, |m, _| m.hash_integer(SMI, W0, ROOT)),
    (51, 51, |m, l| m.load_from_number_dictionary(NumberDictionary::v8(ROOT), X0, X1, X2, X3, l)),
    (14, 14, |m, l| m.jump_if_either_not_sequential_string(STRINGS, X0, X1, OneByte, SmiCheck::Needed, l)),
    (4, 4, |m, l| m.jump_if_not_unique_name(UniqueNames::V8, X0, l)),
    (2, 2, |m, _| m.index_from_hash(HashIndex::V8, X0, X1)),
    (48, 48, |m, _| m.check_string_index(STRINGS, StringLayout::V8, X0, X1, OneByte)),
    (17, 35, |m, l| m.allocate_string(SPACE, SEQUENTIAL, X0, W1, l)),
    (13, 13, |m, l| m.allocate_indirect_string(SPACE, IndirectString::v8(ROOT), X0, W1, l)),
    (4, 4, |m, _| m.load_builtin_entry(BuiltinLayout::V8, X0, X1, 3)),
    (13, 31, |m, l| m.record_write_field(WriteBarrier::V8, l, X1, 16, X2, SmiCheck::Needed)),
    (12, 41, |m, l| m.record_write(WriteBarrier::V8, l, X1, X3, X2, SmiCheck::Omitted)),
    (17, 35, |m, l| m.record_write_field(OLD_TO_NEW, l, X1, 16, X2, SmiCheck::Needed)),
    (5, 5, |m, l| m.jump_if_in_new_space(YOUNG, X0, l)),
    (3, 3, |m, l| m.jump_if_page_flags_set(PageLayout::V8, X0, 4, l)),
    (8, 8, |m, l| m.remember_slot(BUFFER, l, X0)),
    (71, 71, |m, _| m.store_buffer_stub(BUFFER, ROOT, ROOT)),
    (62, 62, |m, _| m.store_buffer_overflow_stub(ROOT, ROOT)),
    (5, 5, |m, _| m.locate_mark_bits(MARKS, X0, X1, X2)),
    (10, 10, |m, l| m.jump_if_color(MARKS, X0, Color::Black, l)),
    (0, 22, |m, _| m.assert_valid_color(MARKS, X0)),
    (21, 32, |m, l| m.jump_if_data_object(DataObjects::v8(ROOT), X0, l)),
    (59, 92, |m, l| m.ensure_not_white(MARKS, DataObjects::v8(ROOT), X0, X1, l)),
    (7, 7, |m, l| m.transition_array_map(ArrayMaps::v8(9), X0, 0, 1, l)),
    (14, 14, |m, _| on_stack(m).claim_by_smi(SMI, X0, 8)),
    (2, 2, |m, _| on_stack(m).drop_by_smi(SMI, X0, 8)),
    (6, 6, |m, _| on_stack(m).enter_vm_frame(STACK, StackLayout::V8_STUB_MARKER)),
    (4, 4, |m, _| in_frame(m).return_from_vm_frame(STACK, 2)),
    (11, 11, |m, _| on_stack(m).enter_exit_frame(EXITS, ExitFrame::new())),
    (42, 43, |m, _| on_stack(m).with_exit_frame(EXITS, ExitFrame::new().saving(SavedFloats::Doubles), |_| {})),
    (54, 54, |m, _| m.entry_stub(EXITS, None, &[(X26, X4.into())], |m| m.call(X0))),
    (24, 25, |m, _| on_stack(m).c_entry_stub(EXITS, None, SavedFloats::None, ROOT)),
    (36, 36, |m, _| on_stack(m).arguments_adaptor_stub(STACK, ROOT)),
    (10, 10, |m, l| in_frame(m).invoke_function(invocations(l), CalleeLayout::V8, Invoke::Call, X1, 2)),
    (5, 5, |m, _| in_frame(m).invoke_builtin(BuiltinLayout::V8, Invoke::Call, 3)),
    (3, 3, |m, l| in_frame(m).call_runtime(RuntimeCalls::new(STACK, l), THROWER, 1)),
    (9, 9, |m, l| in_frame(m).throw_message_if_smi(RuntimeCalls::new(STACK, l), X0, THROWER, ROOT)),
    (9, 9, |m, _| in_frame(m).push_indexed_try_handler(HANDLERS, HandlerKind::Catch, ROOT, 2)),
    (18, 18, |m, _| on_stack(m).throw(HANDLERS)),
    (20, 20, |m, _| on_stack(m).push_safepoint_registers(SafepointLayout::V8)),
    (5, 5, |m, _| on_stack(m).young_prologue(AgeLayout::V8)),
];

#[test]
fn no_macro_is_longer_than_its_bound() {
    let mut too_long = Vec::new();
    for (row, &(plain, debug, emit)) in BOUNDS.iter().enumerate() {
        for (bound, is_debug) in [(plain, false), (debug, true)] {
            let mut masm = MacroAssembler::new(Target::linux());
            let label = masm.label();
            masm.set_debug_code(is_debug);
            emit(&mut masm, label);
            let words = masm.offset() / 4;
            masm.bind(label);
            masm.finish().unwrap();
            if words > bound {
                too_long.push(format!("row {row} has {words} words, and may have {bound}"));
            }
        }
    }
    assert!(too_long.is_empty(), "{too_long:#?}");
}
