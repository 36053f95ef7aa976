//! A representation that contradicts itself, or the macros that take none, is an error.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::refusals::refused;

const RUBY: Tagging = Tagging::new(ValueFormat::RUBY);
const JSC: Tagging = Tagging::new(ValueFormat::JAVASCRIPT_CORE);
const UNTAGGED: Tagging = Tagging::new(ValueFormat::Untagged);
const CAGE: Tagging = Tagging::V8_COMPRESSED;
const SPACE: AllocationSpace = AllocationSpace::v8(RootTable::V8.address(1));
const ROOT: Word = RootTable::V8.root(0);

#[test]
fn an_inconsistent_representation_is_named() {
    let (ValueFormat::LowTags(low), ValueFormat::NanTags(nan)) =
        (ValueFormat::RUBY, ValueFormat::LUAJIT)
    else {
        unreachable!()
    };
    let low_tags = |tags| Tagging::new(ValueFormat::LowTags(tags));
    let nan_tags = |tags| Tagging::new(ValueFormat::NanTags(tags));
    let offset = |number_tag, not_cell_mask| {
        Tagging::new(ValueFormat::OffsetDoubles {
            number_tag,
            not_cell_mask,
        })
    };
    let scaled = |shift| References::Scaled { base: None, shift };
    for (cause, tagging) in [
        ("must be 4, 8 or 16", UNTAGGED.with_alignment(0)),
        ("must be 4, 8 or 16", UNTAGGED.with_alignment(32)),
        (
            "`LowTags::smi_shift` is 0",
            low_tags(LowTags {
                smi_shift: 0,
                ..low
            }),
        ),
        (
            "`LowTags::smi_shift` is 200",
            low_tags(LowTags {
                smi_shift: 200,
                ..low
            }),
        ),
        (
            "outside `smi_mask`",
            low_tags(LowTags { smi_tag: 3, ..low }),
        ),
        ("`LowTags::pointer_mask` is 7", RUBY.with_alignment(4)),
        (
            "`LowTags::pointer_tag` is 8",
            low_tags(LowTags {
                pointer_tag: 8,
                ..low
            }),
        ),
        ("no bit that tells", low_tags(LowTags { smi_tag: 0, ..low })),
        (
            "no bit that tells",
            low_tags(LowTags {
                pointer_mask: 6,
                ..low
            }),
        ),
        (
            "`NanTags::smi` is 0x1fff0",
            nan_tags(NanTags {
                smi: 0x1fff0,
                ..nan
            }),
        ),
        (
            "and not `NanTags::smi`",
            nan_tags(NanTags {
                smi: 0x1fff5,
                ..nan
            }),
        ),
        (
            "include `NanTags::pointer`",
            nan_tags(NanTags { pointer: 0, ..nan }),
        ),
        ("the same register", offset(Some(X27), Some(X27))),
        ("only x19 to x28", offset(Some(X3), None)),
        (
            "`ValueFormat::OffsetDoubles` need 64",
            JSC.with_references(References::Cage(X20)),
        ),
        (
            "`ValueFormat::LowTags` need 64",
            Tagging::V8.with_references(References::Cage(X20)),
        ),
        ("would lose the tags", RUBY.with_references(scaled(0))),
        (
            "aligned to only 8 bytes",
            UNTAGGED.with_references(scaled(4)),
        ),
        (
            "must be 0 to 16",
            UNTAGGED.with_maps(MapFormat::Compressed {
                base: ROOT,
                shift: 200,
            }),
        ),
        (
            "`MapFormat::Id::own_id` is 2",
            UNTAGGED.with_maps(MapFormat::Id {
                table: ROOT,
                own_id: 2,
            }),
        ),
        (
            "`Tagging::heap_tag` is 1, but its",
            Tagging {
                heap_tag: 1,
                ..RUBY
            },
        ),
        (
            "there is `Tagging::new`",
            Tagging {
                heap_tag: 0,
                ..Tagging::V8
            },
        ),
    ] {
        refused(cause, |m, _| m.load_tagged(tagging, X0, X1.at(0)));
        refused(cause, |m, _| _ = m.set_tagging(tagging));
        let objects = ObjectLayout { tagging, map: 0 };
        refused(cause, |m, l| {
            m.allocate_object(SPACE, objects, X0, 16, Word::Constant(8), l)
        });
    }
}

#[test]
fn a_layout_must_suit_its_representation() {
    let ids = UNTAGGED.with_maps(MapFormat::Id {
        table: ROOT,
        own_id: 0,
    });
    let classes = UNTAGGED.with_maps(MapFormat::Compressed {
        base: Word::Constant(1 << 32),
        shift: 3,
    });
    for (tagging, map) in [
        (ids, 1 << 32),
        (classes, 8),
        (classes, (1 << 32) + 4),
        (classes, 9 << 32),
    ] {
        refused("no id or compressed reference", |m, _| {
            m.compare_map(ObjectLayout { tagging, map: 0 }, X0, Word::Constant(map))
        });
    }
    let objects = ObjectLayout {
        tagging: CAGE,
        map: 0,
    };
    let numbers = HeapNumberLayout {
        objects,
        map: ROOT,
        value: 4,
        size: 12,
    };
    refused("by its 8 bytes", |m, l| {
        m.load_number(HeapNumberLayout { size: 8, ..numbers }, D0, X0, l)
    });
    refused("both at offset 8", |m, l| {
        let objects = ObjectLayout { map: 8, ..objects };
        m.load_number(HeapNumberLayout { objects, ..numbers }, D0, X0, l)
    });
    refused(
        "`ObjectLayout::map` is 2, but must be a multiple of 4",
        |m, _| m.load_map(ObjectLayout { map: 2, ..objects }, X0, X1),
    );
    refused("overlaps `ObjectLayout::map`", |m, _| {
        let objects = ObjectLayout {
            tagging: CAGE.with_types_in_objects(),
            map: 0,
        };
        m.load_object_type(
            TypeLayout {
                objects,
                instance_type: BitField::byte(3),
            },
            X0,
            X1,
        )
    });
    refused("`StringHash::empty`", |m, l| {
        let hash = Some(StringHash {
            offset: 4,
            empty: 1 << 32,
        });
        let strings = StringLayout {
            objects,
            hash,
            length: 8,
            header_size: 12,
        };
        m.allocate_indirect_string(
            SPACE,
            IndirectString {
                strings,
                ..IndirectString::v8(ROOT)
            },
            X0,
            W1,
            l,
        )
    });
    refused("a register plus an offset", |m, _| {
        m.load_tagged(CAGE, X0, X1.post_index(4))
    });
    refused("multiple of 4", |m, _| {
        m.load_word(X0, Word::At32(Address::Based(X26, 2)))
    });
}

#[test]
fn the_registers_of_a_tagging_serve_nothing_else() {
    let cause = "which is the stack pointer or the context";
    refused("would overwrite x28", |m, _| {
        m.load_tagged(CAGE, X28, X1.at(0))
    });
    refused(cause, |m, _| {
        m.set_stack_pointer(X28);
        m.load_tagged(CAGE, X0, X1.at(0));
    });
    refused(cause, |m, _| {
        m.load_context(
            ContextLayout {
                tagging: JSC,
                ..ContextLayout::V8
            },
            X0,
            1,
        )
    });
    refused(cause, |m, _| {
        let callee = CalleeLayout {
            tagging: CAGE,
            ..CalleeLayout::V8
        };
        m.load_builtin_function(
            BuiltinLayout {
                callee,
                ..BuiltinLayout::V8
            },
            X0,
            0,
        )
    });
}

#[test]
fn a_macro_without_a_tagging_is_refused_where_its_default_is_wrong() {
    type Emit = fn(&mut MacroAssembler, Label);
    let wide = Tagging::V8.with_alignment(16);
    let macros: [(&str, Emit, Tagging); 8] = [
        ("jump_if_smi", |m, l| m.jump_if_smi(X0, l), RUBY),
        ("jump_if_not_smi", |m, l| m.jump_if_not_smi(X0, l), JSC),
        (
            "jump_if_both_smi",
            |m, l| m.jump_if_both_smi(X0, X1, l),
            RUBY,
        ),
        ("assert_smi", |m, _| m.assert_smi(X0), RUBY),
        (
            "compare_root",
            |m, l| m.jump_if_root(RootTable::V8, X0, 0, l),
            CAGE,
        ),
        ("allocate", |m, l| m.allocate(SPACE, X0, 32, l), wide),
        (
            "allocate_at_top",
            |m, l| m.allocate_at_top(SPACE, X0, 32, l),
            wide,
        ),
        ("undo_allocation", |m, _| m.undo_allocation(SPACE, X0), CAGE),
    ];
    for (name, emit, tagging) in macros {
        let uses = |m: &mut MacroAssembler| m.load_tagged(tagging, X0, X1.at(0));
        // Either may come first, and choosing afterwards is too late.
        for order in 0..3 {
            refused(&format!("`{name}` takes no tagging"), |m, l| {
                m.set_debug_code(true);
                if order == 0 {
                    uses(m);
                }
                emit(m, l);
                match order {
                    1 => uses(m),
                    _ => _ = m.set_tagging(tagging),
                }
            });
        }
        let mut masm = MacroAssembler::new(Target::linux());
        masm.set_tagging(tagging);
        // The choice outlasts the first piece of code.
        for _ in 0..2 {
            let label = masm.label();
            emit(&mut masm, label);
            uses(&mut masm);
            masm.bind(label);
            masm.finish().unwrap();
        }
    }
    refused("`jump_if_smi` takes no tagging", |m, l| {
        m.set_tagging(RUBY);
        m.jump_if_smi(X0, l);
        m.smi_untag(SmiFormat::Upper32, X0, X0);
    });
}

#[test]
fn cold_code_has_the_tagging_of_the_place_where_it_was_written() {
    let assemble = |later: Tagging| {
        let mut masm = MacroAssembler::new(Target::linux());
        let back = masm.label();
        masm.set_tagging(RUBY);
        let cold = masm.cold(move |masm| {
            masm.jump_if_smi(X0, back);
            masm.ret();
        });
        masm.cbz(X0, cold);
        masm.bind(back);
        masm.ret();
        masm.set_tagging(later);
        let bytes = masm.finish().unwrap().bytes().to_vec();
        assert_eq!(masm.set_tagging(None), Some(later));
        bytes
    };
    assert_eq!(assemble(JSC), assemble(RUBY));
}
