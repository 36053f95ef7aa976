//! Mark bits of objects that are not aligned to 8 bytes.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::refusals::refused;
use crate::vm::each_vm;

const MARKING: MarkingLayout = MarkingLayout {
    page_size: 4096,
    bitmap: 16,
    live_bytes: None,
};

#[test]
fn each_object_has_two_bits_of_its_own() {
    let wide_tag = ValueFormat::LowTags(LowTags {
        smi_mask: 1,
        smi_tag: 0,
        smi_shift: 1,
        smi_width: Width::W64,
        pointer_mask: 15,
        pointer_tag: 13,
        zero_is_null: false,
    });
    let untagged = Tagging::new(ValueFormat::Untagged);
    each_vm(|vm| {
        let page = vm.reserve(4096, 4096);
        for (tagging, word) in [
            (Tagging::V8_COMPRESSED, 4),
            (untagged.with_alignment(4), 4),
            (untagged, 8),
            (untagged.with_alignment(16), 8),
            (Tagging::new(wide_tag).with_alignment(16), 8),
        ] {
            let is_black = vm.probe(|masm, to| {
                masm.set_tagging(tagging);
                masm.jump_if_color(MARKING, X1, Color::Black, to);
            });
            let step = tagging.alignment() as usize;
            // They are on both sides of the end of a cell, and at the end of the page.
            for offset in (496..528).step_by(step).chain([4096 - 16]) {
                let (bit, mut bitmap) = (offset / word, [0_u8; 128]);
                bitmap[bit / 8] = 1 << (bit % 8);
                vm.copy_in(page + 16, &bitmap);
                for other in [offset - step, offset, offset + step] {
                    let object = page + (other % 4096) as u64 + u64::from(tagging.heap_tag);
                    is_black.with([(X1, object)]).branches_if(other == offset);
                }
            }
        }
    });
}

#[test]
fn compressed_data_objects_become_black_and_are_counted_by_fours() {
    let tagging = Tagging::V8_COMPRESSED;
    let objects = ObjectLayout { tagging, map: 0 };
    let marking = MarkingLayout {
        live_bytes: Some(8),
        ..MARKING
    };
    each_vm(|vm| {
        let page = vm.reserve(4096, 4096);
        let (number_map, string_map) = (page + 256, page + 272);
        let data = DataObjects {
            numbers: HeapNumberLayout {
                objects,
                map: Word::Constant(number_map + 1),
                value: 4,
                size: 12,
            },
            string_types: StringTypes {
                types: TypeLayout {
                    objects,
                    instance_type: BitField::byte(8),
                },
                ..StringTypes::V8
            },
            strings: StringLayout {
                objects,
                hash: None,
                length: 4,
                header_size: 8,
            },
            external: None,
        };
        let ensure = vm.probe(|masm, visit| {
            masm.set_tagging(tagging);
            masm.ensure_not_white(marking, data, X1, X2, visit);
        });
        // A one-byte string of three characters, right after a number.
        let (number, string) = (page + 512, page + 524);
        vm.write(string_map + 8, 0x44);
        vm.write(number, (number_map + 1) & 0xffff_ffff);
        vm.write(string, (string_map + 1) & 0xffff_ffff | (3 << 1) << 32);
        for (object, bit) in [(number, 0), (string, 3)] {
            let run = ensure.with([(X1, object + 1), (X28, page >> 32 << 32)]);
            let run = run.clobbers(X2).writes(page + 8, 12);
            run.writes(page + 16 + 16, 1 << bit).falls_through();
        }
    });
}

#[test]
fn the_alignment_must_be_known_and_the_larger_bitmap_must_fit() {
    refused("`jump_if_color` takes no tagging", |m, l| {
        m.jump_if_color(MARKING, X0, Color::Grey, l);
        m.load_tagged(Tagging::V8_COMPRESSED, X0, X0.at(3));
    });
    refused("`MarkingLayout::live_bytes` is 80", |m, _| {
        let live_bytes = Some(80);
        m.set_tagging(Tagging::V8_COMPRESSED);
        m.locate_mark_bits(
            MarkingLayout {
                live_bytes,
                ..MARKING
            },
            X0,
            X1,
            X2,
        );
    });
}
