//! The table of instruction counts in the guide is what the macros emit.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

const GUIDE: &str = include_str!("../../../../docs/vm-values.md");
const SPACE: AllocationSpace = AllocationSpace::v8(Address::Based(X26, 0));

/// A column of the table: a VM's objects, and how its code names a map.
#[derive(Clone, Copy)]
struct Column {
    tagging: Tagging,
    map: Word,
}

impl Column {
    fn objects(self) -> ObjectLayout {
        ObjectLayout {
            tagging: self.tagging,
            map: 8,
        }
    }

    fn types(self) -> TypeLayout {
        TypeLayout {
            objects: self.objects(),
            instance_type: BitField::byte(5),
        }
    }
}

fn columns() -> [Column; 5] {
    let maps = MapFormat::Compressed {
        base: Word::Constant(8 << 32),
        shift: 0,
    };
    let (compressed, loaded) = (
        Word::Constant(8 << 32 | 0x12_3450),
        Word::At(Address::Based(X26, 16)),
    );
    let scaled = References::Scaled {
        base: Some(X27),
        shift: 3,
    };
    [
        (
            Tagging::new(ValueFormat::JAVASCRIPT_CORE)
                .with_maps(maps)
                .with_types_in_objects(),
            compressed,
        ),
        (Tagging::new(ValueFormat::SPIDERMONKEY), loaded),
        (Tagging::V8_COMPRESSED, Word::Constant(0x515)),
        (
            Tagging::new(ValueFormat::Untagged)
                .with_references(scaled)
                .with_maps(maps),
            compressed,
        ),
        (
            Tagging::new(ValueFormat::RUBY).with_types_in_objects(),
            loaded,
        ),
    ]
    .map(|(tagging, map)| Column { tagging, map })
}

type Emit = fn(&mut MacroAssembler, Column, Label);

const ROWS: &[(&str, Emit)] = &[
    ("jump_if_not_smi", |m, _, l| m.jump_if_not_smi(X0, l)),
    ("jump_if_either_not_smi", |m, _, l| {
        m.jump_if_either_not_smi(X0, X1, l)
    }),
    ("jump_if_not_heap_object", |m, c, l| {
        m.jump_if_not_heap_object(c.tagging, X0, l)
    }),
    ("jump_if_not_double", |m, c, l| {
        m.jump_if_not_double(c.tagging, X0, l)
    }),
    ("smi_tag", |m, c, _| m.smi_tag(c.tagging.smi, X0, W1)),
    ("smi_untag", |m, c, _| m.smi_untag(c.tagging.smi, X0, X1)),
    ("box_double", |m, c, _| m.box_double(c.tagging, X0, D0)),
    ("box_pure_double", |m, c, _| {
        m.box_pure_double(c.tagging, X0, D0)
    }),
    ("unbox_double", |m, c, _| m.unbox_double(c.tagging, D0, X0)),
    ("box_reference", |m, c, _| {
        m.box_reference(c.tagging, X0, X0)
    }),
    ("unbox_reference", |m, c, _| {
        m.unbox_reference(c.tagging, X0, X0)
    }),
    ("load_tagged", |m, c, _| {
        m.load_tagged(c.tagging, X0, c.tagging.field(X1, 16))
    }),
    ("load_reference", |m, c, _| {
        m.load_reference(c.tagging, X0, c.tagging.field(X1, 16))
    }),
    ("store_tagged", |m, c, _| {
        m.store_tagged(c.tagging, X0, c.tagging.field(X1, 16))
    }),
    ("jump_if_root", |m, _, l| {
        m.jump_if_root(RootTable::V8, X0, 3, l)
    }),
    ("load_map", |m, c, _| m.load_map(c.objects(), X0, X1)),
    ("compare_map", |m, c, _| {
        m.compare_map(c.objects(), X0, c.map)
    }),
    ("compare_object_type", |m, c, _| {
        m.compare_object_type(c.types(), X0, 9)
    }),
    ("allocate_object", |m, c, l| {
        m.allocate_object(SPACE, c.objects(), X0, 32, c.map, l)
    }),
];

/// The instructions, unless the macro is refused.
fn count(emit: Emit, column: Column) -> Option<usize> {
    let mut masm = MacroAssembler::new(Target::linux());
    let label = masm.label();
    masm.set_tagging(column.tagging);
    emit(&mut masm, column, label);
    masm.bind(label);
    masm.finish().ok().map(|code| code.bytes().len() / 4)
}

#[test]
fn each_fast_path_is_as_long_as_the_guide_says_and_no_longer_than_by_hand() {
    let rows = GUIDE
        .lines()
        .skip_while(|line| !line.starts_with("| Macro | JavaScriptCore"));
    let rows = Vec::from_iter(rows.skip(2).take_while(|line| line.starts_with('|')));
    assert_eq!(rows.len(), ROWS.len());
    for (row, &(name, emit)) in rows.into_iter().zip(ROWS) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        assert_eq!(cells[1], format!("`{name}`"));
        // A cell is empty, a count, or a count with that by hand in brackets.
        let listed = Vec::from_iter(cells[2..7].iter().map(|cell| {
            let mut numbers = cell
                .split(['(', ')'])
                .filter_map(|it| it.trim().parse::<usize>().ok());
            let ours = numbers.next();
            assert!(numbers.all(|by_hand| ours < Some(by_hand)), "{row}");
            ours
        }));
        assert_eq!(
            listed,
            columns().map(|column| count(emit, column)),
            "{name}"
        );
    }
}
