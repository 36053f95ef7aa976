//! Taking a `Code` apart and rebuilding it.

use arm64_masm::asm::RelocationKind::{Address64, Shortcut26};
use arm64_masm::asm::RelocationTarget::Offset;
use arm64_masm::asm::{
    CodeParts, Comment, Mark, PatchKind, PatchPoint, Relocation, SourceLine, UnwindStep,
};
use arm64_masm::prelude::*;

use crate::assemble;

/// Code with something in each of its lists, and one of its labels.
fn with_everything() -> (Code, Label) {
    let mut label = None;
    let code = assemble(|masm| {
        let (start, _unbound) = (masm.named_label("start"), masm.named_label("unbound"));
        masm.bind(*label.insert(start));
        masm.source_position("a.lang", 1);
        let frame = masm.enter_frame(FrameLayout::new().uses([X19]));
        masm.comment("the constant");
        masm.patchable_constant(X0, 5, 1);
        masm.source_position("", 0);
        masm.mark(9);
        masm.patchable_call(Absolute(0x7000_0000), 2);
        masm.source_position("b.lang", 2);
        masm.patchable_nop(PatchKind::Jump, 3);
        masm.return_from(&frame);
        masm.patchable_jump(start, 4);
        masm.end_frame(frame);
        masm.align(64);
        masm.data_address(start);
    });
    (code, label.unwrap())
}

#[test]
fn rebuilt_code_is_the_same_but_for_its_labels() {
    let (code, label) = with_everything();
    let mut parts = code.clone().into_parts();
    parts.features = Target::linux().with(Feature::Lse).features();
    let rebuilt = Code::from_parts(parts.clone()).unwrap();

    assert_eq!(rebuilt.features(), parts.features);
    assert_eq!(
        (rebuilt.alignment(), rebuilt.platform()),
        (64, code.platform())
    );
    assert!(rebuilt.symbols().eq(code.symbols()));
    assert!(rebuilt.data_ranges().eq(code.data_ranges()));
    assert!(rebuilt.unwind_steps().eq(code.unwind_steps()));
    assert!(rebuilt.source_positions().eq(code.source_positions()));
    assert_eq!(rebuilt.patch_points(), code.patch_points());
    assert_eq!(rebuilt.marks(), code.marks());
    assert_eq!(rebuilt.comments(), code.comments());
    assert_eq!(
        (code.offset_of(label), rebuilt.offset_of(label)),
        (Some(0), None)
    );
    for address in [0x7000_1000, 1 << 40] {
        let [one, other] = [&code, &rebuilt].map(|code| {
            let mut memory = vec![0; code.bytes().len()];
            code.relocate(&mut memory, address).unwrap();
            memory
        });
        assert_eq!(one, other);
    }
    assert_eq!(rebuilt.into_parts(), parts);
}

#[test]
fn parts_that_do_not_fit_together_are_refused() {
    let good = with_everything().0.into_parts();
    let size = good.bytes.len();
    let point = |tag| *(good.patch_points.iter().find(|point| point.tag() == tag)).unwrap();
    let (constant, call) = (point(1), point(2));
    let refused = |complaint: &str, damage: &dyn Fn(&mut CodeParts)| {
        let mut parts = good.clone();
        damage(&mut parts);
        let error = Code::from_parts(parts).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error:?} lacks {complaint:?}");
    };

    refused("limit is 128 MiB", &|p| {
        p.bytes = vec![0; Code::MAX_SIZE + 1]
    });
    for alignment in [0, 2, 24, 1 << 17] {
        refused("power of two", &|p| p.alignment = alignment);
    }
    refused("aligned to 8", &|p| p.alignment = 4);
    refused("outside the code", &|p| p.bytes.truncate(size - 1));
    refused("symbols[0]", &|p| p.symbols[0].1 = size + 1);
    refused("marks[1]", &|p| p.marks.push(Mark::new(0, 0)));
    refused("marks[0]", &|p| {
        p.marks[0] = Mark::new(usize::MAX / 2 + 1, 0)
    });
    refused("comments[1]", &|p| p.comments.push(Comment::new(0, "")));
    refused("data_ranges[0]", &|p| p.data_ranges[0].end = 0);
    refused("no function is open", &|p| _ = p.unwind_steps.remove(0));
    refused("no state has been remembered", &|p| {
        p.unwind_steps.insert(1, (0, UnwindStep::Recall));
    });
    refused("not after", &|p| {
        p.unwind_steps.push((0, UnwindStep::Begin))
    });
    refused("counted from 1", &|p| p.source_positions[0].line = 0);
    refused("source_positions[2]", &|p| {
        p.source_positions.push(SourceLine::new(0..4, "", 1));
    });
    for (complaint, offset, kind, target) in [
        ("it is outside", size - 4, Address64, 0),
        ("multiple of 4", 2, Shortcut26, 0),
        ("its target is outside", 0, Address64, size + 1),
    ] {
        let relocation = Relocation::new(offset, kind, Offset(target));
        refused(complaint, &|p| p.relocations = vec![relocation]);
    }
    refused("not after", &|p| p.relocations.insert(0, p.relocations[0]));
    for (complaint, kind, instruction, literal) in [
        ("loads something else", PatchKind::Constant, constant, call),
        ("not of its kind", PatchKind::Jump, call, call),
        ("no trampoline", PatchKind::Call, call, constant),
    ] {
        let point = PatchPoint::new(instruction.offset(), kind, literal.literal(), 0);
        refused(complaint, &|p| p.patch_points = vec![point]);
    }
}
