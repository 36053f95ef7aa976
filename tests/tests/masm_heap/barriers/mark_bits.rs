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
