//! Labels, and every instruction that refers to one.

use arm64_asm::ErrorKind;
use arm64_asm::prelude::*;

use crate::{assemble, nops, refusal, words};

type Refer = fn(&mut Assembler, Label);

/// The word of `refer`, with its label so many bytes away.
fn word_at_distance(refer: Refer, distance: i64) -> Result<u32, ErrorKind> {
    let bytes = distance.unsigned_abs() as usize;
    let code = assemble(|asm| {
        let label = asm.label();
        if distance > 0 {
            refer(asm, label);
            nops(asm, bytes - 4);
            asm.bind(label);
        } else {
            asm.bind(label);
            nops(asm, bytes);
            refer(asm, label);
        }
    });
    let (code, at) = (code.map_err(|error| error.kind())?, (-distance).max(0));
    Ok(crate::words_of(&code.bytes()[at as usize..][..4])[0])
}

#[test]
fn each_reference_reaches_as_far_as_its_field_and_no_farther() {
    let cases: [(Refer, i64, [u32; 2]); 5] = [
        (
            |asm, to| asm.tbz(W2, 0, to),
            1 << 15,
            [0x3603_ffe2, 0x3604_0002],
        ),
        (
            |asm, to| asm.cbz(X2, to),
            1 << 20,
            [0xb47f_ffe2, 0xb480_0002],
        ),
        (
            |asm, to| asm.b_cond(Cond::Ne, to),
            1 << 20,
            [0x547f_ffe1, 0x5480_0001],
        ),
        (
            |asm, to| asm.ldr(X2, to),
            1 << 20,
            [0x587f_ffe2, 0x5880_0002],
        ),
        (
            |asm, to| asm.adr(X2, to),
            1 << 20,
            [0x107f_ffe2, 0x1080_0002],
        ),
    ];
    for (refer, reach, [forward, backward]) in cases {
        assert_eq!(word_at_distance(refer, reach - 4), Ok(forward));
        assert_eq!(word_at_distance(refer, -reach), Ok(backward));
        for too_far in [reach, -reach - 4] {
            assert_eq!(word_at_distance(refer, too_far), Err(ErrorKind::OutOfReach));
        }
    }
}

#[test]
fn many_references_share_a_label() {
    let emitted = words(|asm| {
        let label = asm.label();
        asm.b(label);
        asm.bl(label);
        assert!(!asm.is_bound(label));
        asm.bind(label);
        assert!(asm.is_bound(label));
        asm.b(label);
        asm.cbnz(W3, label);
    });
    assert_eq!(
        emitted,
        [0x1400_0002, 0x9400_0001, 0x1400_0000, 0x35ff_ffe3]
    );
}

#[test]
fn an_unbound_label_is_reported_by_name_where_it_is_used() {
    let mut asm = Assembler::new(Target::linux());
    let (_unused, exit) = (asm.label(), asm.named_label("exit"));
    asm.nop();
    let line = line!() + 1;
    asm.b(exit);
    let error = asm.finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnboundLabel);
    assert_eq!((error.offset(), error.location().line()), (4, line));
    assert!(error.message().contains("exit"), "{error}");

    asm.bind(exit);
    assert_eq!(asm.finish().unwrap_err(), error);
}

#[test]
fn a_label_is_bound_once() {
    let twice = refusal(|asm| {
        let label = asm.label();
        asm.bind(label);
        asm.bind(label);
    });
    assert_eq!(twice, ErrorKind::LabelBoundTwice);
}

#[test]
fn a_label_of_other_code_is_refused() {
    let uses: [Refer; 5] = [
        |asm, label| asm.b(label),
        |asm, label| asm.bind(label),
        |asm, label| asm.adrp(X0, label),
        |asm, label| asm.add_page_offset(X0, X0, label),
        |asm, label| asm.data_address(label),
    ];
    let leavings: [fn(&mut Assembler); 3] = [
        |asm| *asm = Assembler::new(Target::linux()),
        |asm| asm.reset(),
        |asm| drop(asm.finish().unwrap()),
    ];
    for (refer, leave) in uses.iter().flat_map(|u| leavings.map(|leave| (u, leave))) {
        let mut asm = Assembler::new(Target::linux());
        let foreign = asm.label();
        leave(&mut asm);
        // It has the index that the foreign label had.
        let own = asm.label();
        asm.bind(own);
        refer(&mut asm, foreign);
        assert_eq!(asm.finish().unwrap_err().kind(), ErrorKind::ForeignLabel);
    }
}

#[test]
fn finished_code_knows_its_own_labels_marks_and_comments() {
    let mut asm = Assembler::new(Target::linux());
    let (entry, unbound) = (asm.named_label("entry"), asm.named_label("unbound"));
    asm.nop();
    asm.bind(entry);
    asm.comment("the call");
    asm.mark(7);
    asm.blr(X0);
    let code = asm.finish().unwrap();
    let later = asm.label();

    let offsets = [entry, unbound, later].map(|label| code.offset_of(label));
    assert_eq!(offsets, [Some(4), None, None]);
    let symbols: Vec<_> = code.symbols().map(|s| (s.name(), s.offset())).collect();
    assert_eq!(symbols, [("entry", 4)]);
    let ([mark], [comment]) = (code.marks(), code.comments()) else {
        panic!("{code:?}");
    };
    assert_eq!((mark.tag(), mark.offset()), (7, 4));
    assert_eq!((comment.text(), comment.offset()), ("the call", 4));
    assert!(asm.finish().unwrap().marks().is_empty());
}
