//! Inconsistent layouts and aliased registers are errors that name their cause.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

const ROOTS: RootTable = RootTable::V8;
const ROOT: Word = ROOTS.root(0);
const TOP: Address = ROOTS.address(1);
const SPACE: AllocationSpace = AllocationSpace::v8(TOP);
const MEMENTOS: MementoLayout = MementoLayout::v8(ROOT, ROOT, TOP);
const NUMBERS: HeapNumberLayout = HeapNumberLayout::v8(ROOT);
const ENUM_CACHE: EnumCacheLayout = EnumCacheLayout::v8(ROOT, ROOT, ROOT);
const DICTIONARY: NumberDictionary = NumberDictionary::v8(ROOT);

/// The error has `cause` in its message, and is blamed on this file.
#[track_caller]
pub fn refused(cause: &str, emit: impl FnOnce(&mut MacroAssembler, Label)) -> ErrorKind {
    let mut masm = MacroAssembler::new(Target::linux());
    let (label, scratch) = (masm.label(), masm.free_scratch());
    emit(&mut masm, label);
    masm.bind(label);
    assert_eq!(masm.free_scratch(), scratch);
    let error = masm.finish().expect_err(cause);
    assert!(error.message().contains(cause), "{error}");
    let caller = std::panic::Location::caller().file();
    assert_eq!(error.location().file(), caller, "{error}");
    error.kind()
}

#[test]
fn a_result_cannot_overwrite_what_is_still_needed() {
    refused("`result` and `size` must differ", |m, l| {
        m.allocate(SPACE, X0, X0.lsl(3), l)
    });
    refused("`result` would overwrite x26", |m, l| {
        m.allocate(SPACE, X26, 8, l)
    });
    refused("`result` would overwrite x0", |m, l| {
        m.allocate_object(SPACE, ObjectLayout::V8, X0, 8, X0.into(), l)
    });
    refused("`result` and `length`", |m, l| {
        m.allocate_indirect_string(SPACE, IndirectString::v8(ROOT), X0, W0, l)
    });
    refused("`map` and `object`", |m, l| {
        m.check_enum_cache(ENUM_CACHE, X0, X0, l)
    });
    refused("`first` and `second`", |m, _| {
        m.load_root_pair(ROOTS, X0, X0, 0)
    });
    refused("`key` and `scratch`", |m, l| {
        m.load_from_number_dictionary(DICTIONARY, X0, X1, X2, X2, l)
    });
    refused("`result` and `number`", |m, l| {
        m.lookup_number_string(NumberStringCache::v8(ROOT, ROOT), X0, X0, l)
    });
    refused("`result` and `function`", |m, l| {
        m.try_load_function_prototype(
            FunctionPrototypeLayout::v8(ROOT),
            X0,
            X0,
            BoundFunctions::Allow,
            l,
        )
    });
    refused("`bit` and `object`", |m, _| {
        m.locate_mark_bits(MarkingLayout::V8, X0, X1, X1)
    });
    refused("`map` would overwrite x27", |m, l| {
        m.transition_array_map(ArrayMaps::v8(9), X27, 0, 1, l)
    });
    refused("would overwrite x2", |m, _| {
        m.store_buffer_stub(StoreBuffer::v8(Address::Based(X2, 0)), ROOT, ROOT)
    });
    refused("would overwrite x16", |m, _| {
        m.store_buffer_overflow_stub(ROOT, X16.into())
    });
    refused("`array` cannot be sp", |m, _| {
        m.test_for_memento(MEMENTOS, SP)
    });
    refused("`rd` cannot be xzr", |m, _| m.load_root(ROOTS, XZR, 0));
}

#[test]
fn an_inconsistent_layout_is_named() {
    let untagged = Tagging {
        heap_tag: 2,
        ..Tagging::V8
    };
    refused("`Tagging::heap_tag` is 2", |m, _| {
        m.copy_fields(untagged, X0, X1, 2)
    });
    refused("`MementoLayout::array_size` is 30", |m, _| {
        m.test_for_memento(
            MementoLayout {
                array_size: 30,
                ..MEMENTOS
            },
            X0,
        )
    });
    refused("less than `MementoLayout::memento_size`", |m, l| {
        m.jump_if_has_memento(
            MementoLayout {
                memento_size: 0,
                ..MEMENTOS
            },
            X0,
            l,
        )
    });
    refused("both at offset 0", |m, l| {
        m.load_number(
            HeapNumberLayout {
                value: 0,
                ..NUMBERS
            },
            D0,
            X0,
            l,
        )
    });
    refused("less than `HeapNumberLayout::size`", |m, l| {
        m.allocate_heap_number(SPACE, HeapNumberLayout { size: 8, ..NUMBERS }, X0, D0, l)
    });
    refused("the same variable", |m, l| {
        m.allocate(
            AllocationSpace {
                top: TOP,
                limit: Word::At(TOP),
            },
            X0,
            8,
            l,
        )
    });
    for address in [0, 12, u64::MAX - 7] {
        refused("multiple of 8", |m, l| {
            m.allocate(AllocationSpace::v8(Address::Absolute(address)), X0, 8, l)
        });
    }
    refused("`RootTable::register` is sp", |m, _| {
        m.load_root(RootTable { register: SP }, X0, 0)
    });
    for invalid_length in [0, 1024] {
        refused("`EnumCacheLayout::invalid_length`", |m, l| {
            m.check_enum_cache(
                EnumCacheLayout {
                    invalid_length,
                    ..ENUM_CACHE
                },
                X0,
                X1,
                l,
            )
        });
    }
    for field in [
        BitField::new(0, 0, 0),
        BitField::new(0, 0, 33),
        BitField::new(7, 7, 2),
    ] {
        refused("1 to 32 bits within one aligned word", |m, _| {
            m.load_bit_field(Tagging::V8, X0, X1, field)
        });
    }
    let internalized = TypePattern {
        mask: 0x87,
        value: 0x44,
    };
    refused("matches no type", |m, l| {
        m.jump_if_not_unique_name(
            UniqueNames {
                internalized,
                ..UniqueNames::V8
            },
            X0,
            l,
        )
    });
    refused("`IndirectString::size` is 16", |m, l| {
        m.allocate_indirect_string(
            SPACE,
            IndirectString {
                size: 16,
                ..IndirectString::v8(ROOT)
            },
            X0,
            W1,
            l,
        )
    });
    refused("not in one entry", |m, l| {
        m.load_from_number_dictionary(
            NumberDictionary {
                entry_size: 8,
                ..DICTIONARY
            },
            X0,
            X1,
            X2,
            X3,
            l,
        )
    });
    refused("power of two", |m, l| {
        m.jump_if_page_flags_set(
            PageLayout {
                size: 5000,
                flags: 0,
            },
            X0,
            1,
            l,
        )
    });
    refused("outside the bitmap", |m, l| {
        m.jump_if_color(
            MarkingLayout {
                live_bytes: Some(200),
                ..MarkingLayout::V8
            },
            X0,
            Color::Black,
            l,
        )
    });
    refused("must be 3 to 63", |m, l| {
        m.remember_slot(
            StoreBuffer {
                top: TOP,
                end: StoreBufferEnd::Bit(64),
            },
            l,
            X0,
        )
    });
    let chain = PrototypeChain {
        objects: ObjectLayout {
            map: 8,
            ..ObjectLayout::V8
        },
        ..PrototypeChain::v8(ROOT)
    };
    refused("the layouts disagree", |m, l| {
        m.jump_if_elements_kind_in_chain(ElementsLayout::V8, chain, X0, 6, l)
    });
}

#[test]
fn an_argument_out_of_range_is_named() {
    let (types, format) = (TypeLayout::V8, SmiFormat::Shifted31);
    refused("`size` is 12", |m, l| m.allocate(SPACE, X0, 12, l));
    refused("`size` is -8", |m, l| m.allocate(SPACE, X0, -8, l));
    refused("no room for a map", |m, l| {
        m.allocate_object(
            SPACE,
            ObjectLayout {
                map: 8,
                ..ObjectLayout::V8
            },
            X0,
            8,
            ROOT,
            l,
        )
    });
    refused("`expected` is 256", |m, _| {
        m.compare_object_type(types, X0, 256)
    });
    refused("which is empty", |m, l| {
        m.jump_if_object_type_not_in(types, X0, std::ops::RangeInclusive::new(5, 4), l)
    });
    let latin = StringTypes {
        sequential_two_byte: None,
        ..StringTypes::V8
    };
    let (wide, cause) = (
        StringEncoding::TwoByte,
        "no strings of the encoding TwoByte",
    );
    refused(cause, |m, l| {
        m.jump_if_either_not_sequential_type(latin, X0, X1, wide, l)
    });
    refused(cause, |m, l| {
        m.jump_if_either_not_sequential_string(latin, X0, X1, wide, SmiCheck::Needed, l)
    });
    refused(cause, |m, _| {
        m.check_string_index(latin, StringLayout::V8, X0, X1, wide)
    });
    refused("31 bits", |m, _| m.mov_smi(format, X0, 1 << 30));
    refused("not a field", |m, _| m.smi_extract(format, X0, X0, 30, 2));
    // One would reach into the ignored half, and the other into the next word.
    for (format, lsb) in [(format, 24), (SmiFormat::Upper32, 32)] {
        refused("within the small integer", |m, _| {
            m.load_bit_field(Tagging::V8, X0, X1, BitField::in_smi(format, 8, lsb, 8))
        });
    }
    refused("`offset` is 4", |m, l| {
        m.record_write_field(WriteBarrier::V8, l, X0, 4, X1, SmiCheck::Needed)
    });
}

#[test]
fn a_macro_without_enough_scratch_registers_is_an_error() {
    let kind = refused("needs a general scratch register", |m, _| {
        m.test_for_memento(MEMENTOS, X16)
    });
    assert_eq!(kind, ErrorKind::NoScratchRegister);
}
