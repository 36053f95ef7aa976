//! The designs under test, and a model of each that uses none of the library's encoders.

use std::cell::Cell;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::probe::{Probe, Run};
use crate::vm::{Flavor, Vm, with_vm};

/// The base of references, or the tag of numbers.
const FIRST: XReg = X27;
const SECOND: XReg = X28;
pub const NAN: u64 = 0x7ff8 << 48;
/// In an object that has its type, and in a map.
const OWN_TYPE: BitField = BitField::byte(1);
const TYPE_IN_MAP: BitField = BitField::byte(2);
const OWN_ID: u32 = 16;
pub const MAP_TYPE: u32 = 0x81;

type Encode = fn(i64) -> u64;

/// A format of values, as its VM describes it.
#[derive(Clone, Copy)]
pub struct Values {
    pub format: ValueFormat,
    /// The bits of a small integer, and how to make one.
    pub smi: Option<(u32, Encode)>,
    /// Whether the upper half of one may be anything.
    is_loose: bool,
    /// What is added to an address for a reference, and to that for a value.
    low_tag: u64,
    high_tag: u64,
    /// What is added to a double's bits.
    pub double_offset: Option<u64>,
    /// Values that are no number and no object.
    pub others: &'static [u64],
}

const UNTAGGED: Values = Values {
    format: ValueFormat::Untagged,
    smi: None,
    is_loose: false,
    low_tag: 0,
    high_tag: 0,
    double_offset: None,
    others: &[0],
};
const RUBY: Values = Values {
    format: ValueFormat::RUBY,
    smi: Some((63, |n| (2 * n + 1) as u64)),
    others: &[0, 4, 0x14, 0x120c, 0x8000_0000_0000_0002],
    ..UNTAGGED
};
const JSC: Values = Values {
    format: ValueFormat::JAVASCRIPT_CORE,
    smi: Some((32, |n| 0xfffe_0000_0000_0000 | u64::from(n as u32))),
    double_offset: Some(1 << 49),
    others: &[2, 6, 7, 10],
    ..UNTAGGED
};
const JSC_WITHOUT_REGISTERS: Values = Values {
    format: ValueFormat::OffsetDoubles {
        number_tag: None,
        not_cell_mask: None,
    },
    ..JSC
};
const SPIDERMONKEY: Values = Values {
    format: ValueFormat::SPIDERMONKEY,
    smi: Some((32, |n| 0xfff8_8000_0000_0000 | u64::from(n as u32))),
    high_tag: 0xfffe_0000_0000_0000,
    double_offset: Some(0),
    others: &[
        0xfff9_0000_0000_0000,
        0xfffa_8000_0000_0003,
        0xfffa_ffff_ffff_ffff,
    ],
    ..UNTAGGED
};
const LUAJIT: Values = Values {
    format: ValueFormat::LUAJIT,
    smi: Some((32, |n| 0xfff9_0000_0000_0000 | u64::from(n as u32))),
    high_tag: 0xfffa_0000_0000_0000,
    others: &[u64::MAX, 0xfffe_0000_0000_0000, 0xfff8_8000_0000_0000],
    ..SPIDERMONKEY
};
/// The same, where only tables count as objects.
const LUAJIT_TABLES: Values = Values {
    format: ValueFormat::NanTags(NanTags {
        smi: 0x1fff2,
        first_pointer: 0x1fff4,
        last_pointer: 0x1fff4,
        pointer: 0x1fff4,
    }),
    others: &[u64::MAX, 0xfff9_ffff_ffff_fff8, 0xfffa_8000_0000_0000],
    ..LUAJIT
};

/// Each pair is a mask and a tag.
const fn low_tags(
    (smi_mask, smi_tag): (u8, u8),
    smi_shift: u8,
    smi_width: Width,
    (pointer_mask, pointer_tag): (u8, u8),
) -> Values {
    Values {
        format: ValueFormat::LowTags(LowTags {
            smi_mask,
            smi_tag,
            smi_shift,
            smi_width,
            pointer_mask,
            pointer_tag,
            zero_is_null: pointer_tag == 0,
        }),
        is_loose: matches!(smi_width, Width::W32),
        low_tag: pointer_tag as u64,
        ..UNTAGGED
    }
}

const V8: Values = Values {
    smi: Some((31, |n| (2 * n) as u64)),
    others: &[],
    ..low_tags((1, 0), 1, Width::W32, (1, 1))
};
const LISP: Values = Values {
    smi: Some((62, |n| (4 * n) as u64)),
    others: &[1, 0x106, 7],
    ..low_tags((3, 0), 2, Width::W64, (7, 3))
};
/// No logical immediate is either of its masks.
const SPARSE: Values = Values {
    smi: Some((32, |n| (n << 32) as u64 + 0x81)),
    others: &[0, 1, 5, 0x85],
    ..low_tags((0x85, 0x81), 32, Width::W64, (5, 4))
};
const NARROW: Values = Values {
    smi: Some((30, |n| (4 * n + 3) as u64)),
    others: &[0, 1, 0x12],
    ..low_tags((3, 3), 2, Width::W32, (3, 0))
};
const NARROW_EVEN: Values = Values {
    smi: Some((28, |n| (16 * n) as u64)),
    others: &[2, 7],
    ..low_tags((3, 0), 4, Width::W32, (3, 1))
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fields {
    Full,
    Cage,
    Scaled(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Maps {
    Reference,
    Pointer,
    /// From the multiple of 4 GiB below the heap.
    LowerHalf,
    /// Words from the heap's start, which is a constant or in a variable.
    FromConstant,
    FromVariable,
    Id,
}

/// The name, the values, the fields, the maps, the alignment, and whether objects have their types.
const DESIGNS: [(&str, Values, Fields, Maps, u8, bool); 16] = [
    ("V8", V8, Fields::Cage, Maps::Reference, 4, false),
    ("JSC", JSC, Fields::Full, Maps::LowerHalf, 16, true),
    (
        "JSC, ids",
        JSC_WITHOUT_REGISTERS,
        Fields::Full,
        Maps::Id,
        16,
        false,
    ),
    (
        "SpiderMonkey",
        SPIDERMONKEY,
        Fields::Full,
        Maps::Reference,
        8,
        false,
    ),
    ("LuaJIT", LUAJIT, Fields::Full, Maps::Id, 8, false),
    (
        "LuaJIT, tables",
        LUAJIT_TABLES,
        Fields::Full,
        Maps::FromVariable,
        8,
        true,
    ),
    ("Ruby", RUBY, Fields::Full, Maps::Reference, 8, true),
    (
        "CPython",
        UNTAGGED,
        Fields::Full,
        Maps::Reference,
        16,
        false,
    ),
    (
        "HotSpot",
        UNTAGGED,
        Fields::Scaled(3),
        Maps::FromConstant,
        8,
        false,
    ),
    (
        "scaled maps",
        UNTAGGED,
        Fields::Scaled(4),
        Maps::Reference,
        16,
        false,
    ),
    (
        "untagged cage",
        UNTAGGED,
        Fields::Cage,
        Maps::Pointer,
        4,
        false,
    ),
    ("Lisp", LISP, Fields::Full, Maps::FromVariable, 8, false),
    (
        "sparse masks",
        SPARSE,
        Fields::Full,
        Maps::FromConstant,
        8,
        false,
    ),
    ("narrow", NARROW, Fields::Full, Maps::Reference, 4, false),
    ("narrow, cage", NARROW, Fields::Cage, Maps::Id, 4, true),
    (
        "narrow, even",
        NARROW_EVEN,
        Fields::Cage,
        Maps::Reference,
        16,
        false,
    ),
];

/// A heap in one design. Addresses of objects are given as references.
pub struct Design<'a> {
    pub vm: &'a Vm,
    pub values: Values,
    pub fields: Fields,
    pub tagging: Tagging,
    pub alignment: u32,
    pub has_own_types: bool,
    maps: Maps,
    /// The array of maps, and its length.
    table: u64,
    ids: Cell<u64>,
    /// The map of maps.
    meta_map: Cell<u64>,
}

/// Runs `test` on a fresh heap of each design.
#[track_caller]
pub fn each_design(test: impl Fn(&Design)) {
    with_vm(Flavor::V8, |vm| {
        for (name, values, fields, maps, alignment, has_own_types) in DESIGNS {
            // A failing test shows it.
            println!("{name}");
            vm.clear();
            let table = vm.reserve(2048, 8);
            let references = match fields {
                Fields::Full => References::Full,
                Fields::Cage => References::Cage(FIRST),
                Fields::Scaled(shift) => References::Scaled {
                    base: Some(FIRST),
                    shift,
                },
            };
            let compressed = |base, shift| MapFormat::Compressed { base, shift };
            let start = vm.start() + values.low_tag;
            let map_format = match maps {
                Maps::Reference => MapFormat::Reference,
                Maps::Pointer => MapFormat::Pointer,
                Maps::LowerHalf => compressed(Word::Constant(start >> 32 << 32), 0),
                Maps::FromConstant => compressed(Word::Constant(start), 3),
                Maps::FromVariable => compressed(vm.word(start), 3),
                Maps::Id => MapFormat::Id {
                    table: vm.word(table),
                    own_id: OWN_ID,
                },
            };
            let tagging = Tagging::new(values.format)
                .with_references(references)
                .with_maps(map_format)
                .with_alignment(alignment);
            let design = Design {
                vm: &vm,
                values,
                fields,
                tagging: if has_own_types {
                    tagging.with_types_in_objects()
                } else {
                    tagging
                },
                alignment: alignment.into(),
                has_own_types,
                maps,
                table,
                ids: Cell::new(0),
                meta_map: Cell::new(0),
            };
            design.meta_map.set(design.map(MAP_TYPE));
            test(&design);
        }
    });
}

impl<'a> Design<'a> {
    pub fn field_size(&self) -> u32 {
        if self.fields == Fields::Full { 8 } else { 4 }
    }

    /// The offset of a field. With compression, the first is not a multiple of 8.
    pub fn at(&self, index: u32) -> u32 {
        16 + (1 + index) * self.field_size()
    }

    /// The size of an object with so many fields.
    pub fn size(&self, fields: u32) -> u32 {
        self.at(fields).next_multiple_of(self.alignment)
    }

    /// What the base register has.
    pub fn base(&self) -> u64 {
        match self.fields {
            Fields::Full => 0,
            Fields::Cage => self.vm.start() >> 32 << 32,
            Fields::Scaled(_) => self.vm.start() - (3 << 30),
        }
    }

    /// The registers that the tagging may name, with their values.
    pub fn pinned(&self) -> [(XReg, u64); 2] {
        match self.fields {
            Fields::Full => [(FIRST, 0xfffe << 48), (SECOND, 0xfffe << 48 | 2)],
            _ => [(FIRST, self.base()), (SECOND, 0)],
        }
    }

    pub fn has_smis(&self) -> bool {
        self.values.smi.is_some()
    }

    pub fn smi_range(&self) -> (i64, i64) {
        let limit = 1 << (self.values.smi.unwrap().0 - 1);
        (-limit, limit - 1)
    }

    pub fn smi(&self, value: i64) -> u64 {
        self.values.smi.unwrap().1(value)
    }

    /// As [`smi`](Self::smi), with junk in the bits that macros ignore.
    pub fn loose_smi(&self, value: i64) -> u64 {
        self.smi(value)
            ^ if self.values.is_loose {
                self.vm.junk() << 32
            } else {
                0
            }
    }

    /// What arithmetic at the format's width leaves of a small integer.
    pub fn computed_smi(&self, value: i64) -> u64 {
        self.smi(value)
            & if self.values.is_loose {
                0xffff_ffff
            } else {
                u64::MAX
            }
    }

    /// Values of each kind that is no heap object.
    pub fn immediates(&self) -> Vec<u64> {
        let mut values = self.values.others.to_vec();
        if self.has_smis() {
            values.extend([0, -1, self.smi_range().0].map(|value| self.loose_smi(value)));
        }
        if let Some(offset) = self.values.double_offset {
            values.extend([0, 8, NAN, NAN | 1 << 63].map(|bits| bits + offset));
        }
        values
    }

    /// The value for a reference.
    pub fn boxed(&self, object: u64) -> u64 {
        object + self.values.high_tag
    }

    pub fn reference(&self, address: u64) -> u64 {
        address + self.values.low_tag
    }

    pub fn address(&self, object: u64, offset: u32) -> u64 {
        object - self.values.low_tag + u64::from(offset)
    }

    /// The bytes of a field that holds `value`.
    pub fn stored(&self, value: u64) -> Vec<u8> {
        let bits = match self.fields {
            Fields::Scaled(shift) if value != 0 => (value - self.base()) >> shift,
            _ => value,
        };
        bits.to_le_bytes()[..self.field_size() as usize].to_vec()
    }

    /// What a register has once `value` has been stored and loaded.
    pub fn loaded(&self, value: u64) -> u64 {
        let is_null = value == 0 && self.values.others.contains(&0);
        match self.fields {
            Fields::Cage if !is_null => self.base() + u64::from(value as u32),
            _ => value,
        }
    }

    pub fn set(&self, object: u64, offset: u32, value: u64) {
        self.vm
            .copy_in(self.address(object, offset), &self.stored(value));
    }

    pub fn set_byte(&self, object: u64, offset: u32, byte: u32) {
        self.vm.copy_in(self.address(object, offset), &[byte as u8]);
    }

    /// Junk, at an address that is no more aligned than it must be.
    pub fn blob(&self) -> u64 {
        let address = self.vm.reserve(288, 2 * self.alignment) + u64::from(self.alignment);
        for offset in (0..256).step_by(8) {
            self.vm.write(address + offset, self.vm.junk());
        }
        self.reference(address)
    }

    /// An object that has no map, with these values.
    pub fn record(&self, fields: &[(u32, u64)]) -> u64 {
        let object = self.blob();
        for &(offset, value) in fields {
            self.set(object, offset, value);
        }
        object
    }

    pub fn map(&self, instance_type: u32) -> u64 {
        let (map, id) = (self.blob(), self.ids.replace(self.ids.get() + 1));
        self.vm.write(self.table + 8 * id, map);
        self.vm
            .copy_in(self.address(map, OWN_ID), &(id as u32).to_le_bytes());
        self.set_byte(map, TYPE_IN_MAP.offset, instance_type);
        if self.meta_map.get() != 0 {
            self.set_map(map, self.meta_map.get());
        }
        map
    }

    pub fn object(&self, map: u64, fields: &[(u32, u64)]) -> u64 {
        let object = self.record(fields);
        self.set_map(object, map);
        object
    }

    fn set_map(&self, object: u64, map: u64) {
        self.vm.copy_in(
            self.address(object, self.objects().map),
            &self.stored_map(map),
        );
        let instance_type = self.vm.read(self.address(map, TYPE_IN_MAP.offset));
        if self.has_own_types {
            self.set_byte(object, OWN_TYPE.offset, instance_type as u32);
        }
    }

    /// The bytes of the field in which an object holds `map`.
    pub fn stored_map(&self, map: u64) -> Vec<u8> {
        let bits = match self.maps {
            Maps::Reference => return self.stored(map),
            Maps::Pointer => return map.to_le_bytes().to_vec(),
            Maps::LowerHalf => map,
            Maps::FromConstant | Maps::FromVariable => (self.address(map, 0) - self.vm.start()) / 8,
            Maps::Id => self.vm.read(self.address(map, OWN_ID)),
        };
        (bits as u32).to_le_bytes().to_vec()
    }

    /// Each way to name `map` in a layout. The first needs it in x5.
    pub fn map_words(&self, map: u64) -> Vec<Word> {
        let mut words = vec![X5.into(), self.vm.word(map)];
        let narrow = <[u8; 4]>::try_from(self.stored_map(map)).map(u32::from_le_bytes);
        match narrow {
            Ok(id) if self.maps == Maps::Id => words.push(Word::Constant(id.into())),
            _ => words.push(Word::Constant(map)),
        }
        words.extend(narrow.map(|bits| self.narrow_word(bits)));
        words
    }

    /// A variable that has `value` as a field would.
    pub fn field_word(&self, value: u64) -> Word {
        match <[u8; 4]>::try_from(self.stored(value)) {
            Ok(bytes) => self.narrow_word(u32::from_le_bytes(bytes)),
            Err(_) => self.vm.word(value),
        }
    }

    fn narrow_word(&self, bits: u32) -> Word {
        Word::At32(self.vm.variable(self.vm.junk() << 32 | u64::from(bits)).0)
    }

    pub fn objects(&self) -> ObjectLayout {
        let is_whole = self.maps == Maps::Pointer
            || (self.maps, self.fields) == (Maps::Reference, Fields::Full);
        ObjectLayout {
            tagging: self.tagging,
            map: if is_whole { 8 } else { 4 },
        }
    }

    pub fn types(&self) -> TypeLayout {
        TypeLayout {
            objects: self.objects(),
            instance_type: if self.has_own_types {
                OWN_TYPE
            } else {
                TYPE_IN_MAP
            },
        }
    }

    /// The layout of heap numbers, which not every design may have, and their map.
    pub fn heap_numbers(&self) -> (HeapNumberLayout, u64) {
        let (objects, map) = (self.objects(), self.map(0x84));
        let (value, size) = (self.at(0), self.size(2));
        (
            HeapNumberLayout {
                objects,
                map: self.vm.word(map),
                value,
                size,
            },
            map,
        )
    }

    /// A value for the double with `bits`: a box, or an object with `map`.
    pub fn double(&self, map: u64, bits: u64) -> u64 {
        if let Some(offset) = self.values.double_offset {
            return bits + offset;
        }
        let number = self.object(map, &[]);
        self.vm.write(self.address(number, self.at(0)), bits);
        number
    }

    /// As [`Vm::probe`], with this tagging chosen and its registers set.
    #[track_caller]
    pub fn probe(&self, emit: impl Fn(&mut MacroAssembler, Label)) -> Probe<'a> {
        let probe = self.vm.probe(|masm, label| {
            masm.set_tagging(self.tagging);
            emit(masm, label);
        });
        probe.pinning(&self.pinned())
    }

    #[track_caller]
    pub fn straight(&self, emit: impl Fn(&mut MacroAssembler)) -> Probe<'a> {
        self.probe(|masm, _| emit(masm))
    }

    #[track_caller]
    pub fn condition(&self, cond: Cond, emit: impl Fn(&mut MacroAssembler)) -> Probe<'a> {
        self.probe(|masm, taken| {
            emit(masm);
            masm.b_cond(cond, taken);
        })
    }

    /// The probe if `works`. If not, the error must name the macro and have `cause`.
    #[track_caller]
    pub fn probe_if(
        &self,
        works: bool,
        name: &str,
        cause: &str,
        emit: impl Fn(&mut MacroAssembler, Label),
    ) -> Option<Probe<'a>> {
        if works {
            return Some(self.probe(emit));
        }
        let mut masm = MacroAssembler::new(Target::linux());
        let label = masm.label();
        masm.set_tagging(self.tagging);
        emit(&mut masm, label);
        masm.bind(label);
        let error = masm.finish().expect_err(name);
        let message = error.message();
        assert!(
            message.contains(&format!("`{name}`")) && message.contains(cause),
            "{error}"
        );
        None
    }

    /// As [`probe_if`](Self::probe_if), for a macro that needs small integers.
    #[track_caller]
    pub fn smi_probe(
        &self,
        name: &str,
        emit: impl Fn(&mut MacroAssembler, Label),
    ) -> Option<Probe<'a>> {
        self.probe_if(self.has_smis(), name, "has no small integers", emit)
    }

    /// `run` also stores `map` in `object`.
    pub fn with_map<'r>(&self, run: Run<'r>, object: u64, map: u64) -> Run<'r> {
        run.writes_bytes(
            self.address(object, self.objects().map),
            &self.stored_map(map),
        )
    }
}
