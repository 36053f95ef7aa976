//! The steps that test, box, load and store a VM's values. The model is the tagging's Rust side.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use proptest::prelude::*;
use proptest::sample::select;

use super::model::Model;
use super::operands::*;
use super::step::{Kind, kinds};

/// Whatever it has serves as the base of references.
const BASE: XReg = X20;
const UNTAGGED: Tagging = Tagging::new(ValueFormat::Untagged);
const NAN_BOXES: [Tagging; 3] = [
    Tagging::new(ValueFormat::OffsetDoubles {
        number_tag: None,
        not_cell_mask: None,
    }),
    Tagging::new(ValueFormat::SPIDERMONKEY),
    Tagging::new(ValueFormat::LUAJIT),
];
const PINNED_TAGS: Tagging = Tagging::new(ValueFormat::OffsetDoubles {
    number_tag: Some(X19),
    not_cell_mask: Some(X20),
});
/// The base of compressed maps.
const MAPS: u64 = 3 << 32;
const NARROW: Tagging = Tagging::new(ValueFormat::LowTags(LowTags {
    smi_mask: 5,
    smi_tag: 5,
    smi_shift: 3,
    smi_width: Width::W32,
    pointer_mask: 7,
    pointer_tag: 0,
    zero_is_null: true,
}));
const COMPRESSED: [Tagging; 4] = [
    Tagging::V8_COMPRESSED.with_references(References::Cage(BASE)),
    NARROW.with_references(References::Cage(BASE)),
    UNTAGGED.with_references(References::Scaled {
        base: Some(BASE),
        shift: 3,
    }),
    UNTAGGED.with_references(References::Scaled {
        base: None,
        shift: 2,
    }),
];

fn with_smis() -> BoxedStrategy<Tagging> {
    let low = [Tagging::V8, Tagging::new(ValueFormat::RUBY), NARROW];
    select([low, NAN_BOXES].concat()).boxed()
}

fn with_tag_registers() -> BoxedStrategy<Tagging> {
    prop_oneof![Just(PINNED_TAGS), select(&NAN_BOXES)].boxed()
}

fn tagging() -> BoxedStrategy<Tagging> {
    prop_oneof![with_smis(), select(&COMPRESSED)].boxed()
}

/// The offset of a field in the model's memory.
fn field() -> BoxedStrategy<usize> {
    index().prop_map(|at| at & !7).boxed()
}

impl Model {
    fn base(&self, tagging: Tagging) -> u64 {
        match tagging.references() {
            References::Full | References::Scaled { base: None, .. } => 0,
            _ => self.get(BASE),
        }
    }

    fn load_tagged(&self, tagging: Tagging, at: usize) -> u64 {
        tagging.decompress(
            self.load(at, tagging.field_size()) as u64,
            self.base(tagging),
        )
    }
}

pub fn conversions() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "smi_tag, smi_untag" Kept (tagging in with_smis(), rd in x(), rn in x()) {
            masm.set_tagging(tagging);
            masm.smi_tag(tagging.smi, T0, rn);
            masm.smi_untag(tagging.smi, rd, T0);
        } => {
            let unused = 64 - tagging.smi.bits();
            let value = (model.get(rn) << unused) as i64 >> unused;
            model.set(T0, tagging.smi.encode(value).unwrap());
            model.set(rd, value as u64);
        }
        "box_double, unbox_double" Lost (tagging in select(&NAN_BOXES), rd in x(), to in v(), from in v()) {
            masm.set_tagging(tagging);
            masm.box_double(tagging, rd, from.d());
            masm.unbox_double(tagging, to.d(), rd);
        } => {
            let value = tagging.encode_double(model.double(from)).unwrap();
            model.set(rd, value);
            model.set_vector(to, tagging.decode_double(value).unwrap().to_bits());
        }
        "box_reference, unbox_reference" Kept (tagging in select(&NAN_BOXES), rd in x(), rn in x()) {
            masm.set_tagging(tagging);
            masm.ubfx(T0, rn, 0, 47);
            masm.box_reference(tagging, rd, T0);
            masm.unbox_reference(tagging, T1, rd);
        } => {
            let address = model.get(rn) % (1 << 47);
            model.set(rd, tagging.encode_object(address));
            model.set(T0, address);
            model.set(T1, address);
        }
        "initialize_tag_registers, box_pure_double" Lost (tagging in with_tag_registers(), to in v(), rn in x()) {
            masm.set_tagging(tagging);
            masm.scvtf(to.d(), rn);
            masm.initialize_tag_registers(tagging);
            masm.box_pure_double(tagging, T0, to.d());
        } => {
            let double = model.get(rn) as i64 as f64;
            model.set_vector(to, double.to_bits());
            if tagging == PINNED_TAGS {
                model.set(X19, 0xfffe << 48);
                model.set(X20, 0xfffe << 48 | 2);
            }
            model.set(T0, tagging.encode_double(double).unwrap());
        }
        "assert_heap_object" Lost (tagging in tagging(), address in 1..1_u64 << 28) {
            masm.set_tagging(tagging);
            masm.mov(T0, imm(tagging.encode_object(8 * address)));
            masm.assert_heap_object(tagging, T0);
        } => { model.set(T0, tagging.encode_object(8 * address)) }
        "decompress_tagged" Kept (tagging in select(&COMPRESSED), rn in x()) {
            masm.set_tagging(tagging);
            masm.decompress_tagged(tagging, T0, rn.w());
        } => { model.assign(T0, |it| tagging.decompress(it.get(rn), it.base(tagging))) }
        "compress_tagged" Lost (tagging in select(&COMPRESSED), rn in x()) {
            masm.set_tagging(tagging);
            masm.decompress_tagged(tagging, T0, rn.w());
            masm.compress_tagged(tagging, T1.w(), T0);
        } => {
            model.assign(T0, |it| tagging.decompress(it.get(rn), it.base(tagging)));
            model.assign(T1, |it| tagging.compress(it.get(T0), it.base(tagging)));
        }
        "load_reference, store_reference" Kept (tagging in tagging(), rn in x(), at in field()) {
            masm.set_tagging(tagging);
            // The field must not be null.
            masm.orr(T0, rn, 8);
            masm.str(T0, MEMORY.at(at));
            context.mark_access(masm);
            masm.load_reference(tagging, T1, MEMORY.at(at));
            context.mark_access(masm);
            masm.store_reference(tagging, T1, MEMORY.at(at + 8));
        } => {
            model.assign(T0, |it| it.get(rn) | 8);
            model.store(at, 8, model.read(T0));
            let value = model.load_tagged(tagging, at);
            let (reference, stored) = match (tagging.values(), tagging.references()) {
                (ValueFormat::NanTags(_), _) => (value % (1 << 47), tagging.encode_object(value % (1 << 47))),
                // With any base, the reference may have wrapped around.
                (_, References::Scaled { .. }) => (value, model.get(T0)),
                _ => (value, value),
            };
            model.set(T1, reference);
            model.store(at + 8, tagging.field_size(), stored.into());
        }
        "store_map, load_map" Kept (shift in 0..4_u8, bits in any::<u32>(), is_constant in any::<bool>(), at in field()) {
            let maps = MapFormat::Compressed { base: Word::Constant(MAPS), shift };
            let objects = ObjectLayout { tagging: UNTAGGED.with_maps(maps), map: at as u32 };
            masm.set_tagging(objects.tagging);
            let map = MAPS + (u64::from(bits) << shift);
            masm.mov(T0, imm(map));
            context.mark_access(masm);
            masm.store_map(objects, MEMORY, if is_constant { Word::Constant(map) } else { T0.into() });
            masm.load_map(objects, T1, MEMORY);
        } => {
            model.store(at, 4, bits.into());
            for register in [T0, T1] {
                model.set(register, MAPS + (u64::from(bits) << shift));
            }
        }
        "load_tagged" Kept (tagging in tagging(), at in field()) {
            masm.set_tagging(tagging);
            context.mark_access(masm);
            masm.load_tagged(tagging, T0, MEMORY.at(at));
        } => { model.assign(T0, |it| it.load_tagged(tagging, at)) }
        "store_tagged" Lost (tagging in tagging(), value in x(), at in field()) {
            masm.set_tagging(tagging);
            context.mark_access(masm);
            masm.store_tagged(tagging, value, MEMORY.at(at));
        } => {
            let bits = tagging.compress(model.get(value), model.base(tagging));
            model.store(at, tagging.field_size(), bits.into());
        }
        "narrow variables" Kept (is_byte in any::<bool>(), rd in x(), value in x(), at in field()) {
            let address = arm64_masm::runtime::Address::Based(MEMORY, at as i32);
            let variable = if is_byte { SizedAddress::U8(address) } else { SizedAddress::U32(address) };
            masm.store_word(value, variable);
            masm.load_word(rd, variable.word());
        } => {
            let bytes = if is_byte { 1 } else { 4 };
            model.store(at, bytes, model.get(value).into());
            model.assign(rd, |it| it.load(at, bytes) as u64);
        }
    }
}

/// The steps that may go to the context's target.
pub fn tests() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "jump_if_heap_object" Lost (tagging in tagging(), value in x(), is_object in any::<bool>()) {
            masm.set_tagging(tagging);
            match is_object {
                true => masm.jump_if_heap_object(tagging, value, context.target),
                false => masm.jump_if_not_heap_object(tagging, value, context.target),
            }
        } => { model.jumps = tagging.is_heap_object(model.get(value)) == is_object }
        "jump_if_double" Lost (tagging in select(&NAN_BOXES), value in x(), is_double in any::<bool>()) {
            masm.set_tagging(tagging);
            match is_double {
                true => masm.jump_if_double(tagging, value, context.target),
                false => masm.jump_if_not_double(tagging, value, context.target),
            }
        } => { model.jumps = tagging.decode_double(model.get(value)).is_some() == is_double }
        "jump_if_both_smi" Lost (tagging in with_smis(), a in x(), b in x(), are_smis in any::<bool>()) {
            masm.set_tagging(tagging);
            match are_smis {
                true => masm.jump_if_both_smi(a, b, context.target),
                false => masm.jump_if_either_not_smi(a, b, context.target),
            }
        } => { model.jumps = [a, b].iter().all(|&it| tagging.smi.is_smi(model.get(it))) == are_smis }
    }
}
