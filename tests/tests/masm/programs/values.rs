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
            masm.smi_tag(tagging.smi, T0, rn);
            masm.smi_untag(tagging.smi, rd, T0);
        } => {
            let unused = 64 - tagging.smi.bits();
            let value = (model.get(rn) << unused) as i64 >> unused;
            model.set(T0, tagging.smi.encode(value).unwrap());
            model.set(rd, value as u64);
        }
        "box_double, unbox_double" Lost (tagging in select(&NAN_BOXES), rd in x(), to in v(), from in v()) {
            masm.box_double(tagging, rd, from.d());
            masm.unbox_double(tagging, to.d(), rd);
        } => {
            let value = tagging.encode_double(model.double(from)).unwrap();
            model.set(rd, value);
            model.set_vector(to, tagging.decode_double(value).unwrap().to_bits());
        }
        "box_reference, unbox_reference" Kept (tagging in select(&NAN_BOXES), rd in x(), rn in x()) {
            masm.ubfx(T0, rn, 0, 47);
            masm.box_reference(tagging, rd, T0);
            masm.unbox_reference(tagging, T1, rd);
        } => {
            let address = model.get(rn) % (1 << 47);
            model.set(rd, tagging.encode_object(address));
            model.set(T0, address);
            model.set(T1, address);
        }
        "decompress_tagged" Kept (tagging in select(&COMPRESSED), rn in x())
            { masm.decompress_tagged(tagging, T0, rn.w()) }
            => { model.assign(T0, |it| tagging.decompress(it.get(rn), it.base(tagging))) }
        "load_tagged" Kept (tagging in tagging(), at in field()) {
            context.mark_access(masm);
            masm.load_tagged(tagging, T0, MEMORY.at(at));
        } => { model.assign(T0, |it| it.load_tagged(tagging, at)) }
        "store_tagged" Lost (tagging in tagging(), value in x(), at in field()) {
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
            let near = masm.label();
            match is_object {
                true => masm.jump_if_not_heap_object(tagging, value, near),
                false => masm.jump_if_heap_object(tagging, value, near),
            }
            masm.b(context.target);
            masm.bind(near);
        } => { model.jumps = tagging.is_heap_object(model.get(value)) == is_object }
        "jump_if_not_double" Lost (tagging in select(&NAN_BOXES), value in x()) {
            let near = masm.label();
            masm.jump_if_not_double(tagging, value, near);
            masm.b(context.target);
            masm.bind(near);
        } => { model.jumps = tagging.decode_double(model.get(value)).is_some() }
        "jump_if_either_not_smi" Lost (tagging in with_smis(), a in x(), b in x()) {
            let (near, previous) = (masm.label(), masm.set_tagging(tagging));
            masm.jump_if_either_not_smi(a, b, near);
            masm.set_tagging(previous);
            masm.b(context.target);
            masm.bind(near);
        } => { model.jumps = [a, b].iter().all(|&it| tagging.smi.is_smi(model.get(it))) }
    }
}
