//! Branches at and past their reach.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;

use crate::{assemble, nops, refusal, word_at, words};

fn branch_back(bytes: usize) -> Vec<u32> {
    let mut emitted = words(|masm| {
        let label = masm.label();
        masm.bind(label);
        nops(masm, bytes);
        masm.tbz(W2, 0, label);
    });
    emitted.split_off(bytes / 4)
}

#[test]
fn a_backward_branch_is_one_instruction_as_long_as_it_can_be() {
    assert_eq!(branch_back(32768), [0x3604_0002]);
    assert_eq!(branch_back(32772), [0x3700_0042, 0x17ff_dffe]);
}

#[test]
fn a_near_forward_branch_leaves_no_trace() {
    let emitted = words(|masm| {
        let label = masm.label();
        masm.tbz(W2, 0, label);
        nops(masm, 16380);
        masm.bind(label);
        nops(masm, 65536);
    });
    assert_eq!(
        (emitted[0], emitted.len()),
        (0x3602_0002, (16384 + 65536) / 4)
    );
}

#[test]
fn a_branch_reaches_across_the_largest_code() {
    let code = assemble(|masm| {
        let (start, end) = (masm.label(), masm.label());
        masm.bind(start);
        masm.cbz(X2, end);
        masm.data_zeros(Code::MAX_SIZE - 20);
        masm.bind(end);
        masm.cbz(X2, start);
    })
    .unwrap();
    // cbz to the veneer, a jump over the island, and the veneer.
    assert_eq!(
        [0, 4, 8].map(|at| word_at(&code, at)),
        [0xb400_0042, 0x1400_0002, 0x15ff_fffc]
    );
    let end = Code::MAX_SIZE - 8;
    assert_eq!(
        [end, end + 4].map(|at| word_at(&code, at)),
        [0xb500_0042, 0x1600_0001]
    );
}

#[test]
fn a_far_call_goes_through_x16_unless_it_turns_out_near() {
    let code = assemble(|masm| {
        masm.bl(Absolute(0x7_0000_0000));
        masm.ret();
    })
    .unwrap();
    let trampoline = [8, 12, 16, 20].map(|at| word_at(&code, at));
    assert_eq!(trampoline, [0x5800_0050, 0xd61f_0200, 0, 7]);
    for (address, call) in [(0x1000, 0x9400_0002_u32), (0x7_0000_0000 - 16, 0x9400_0004)] {
        let mut memory = [0; 24];
        code.relocate(&mut memory, address).unwrap();
        assert_eq!(memory[..4], call.to_le_bytes());
    }
}

#[test]
fn a_veneer_does_not_hide_an_unbound_label() {
    let unbound = refusal(|masm| {
        let label = masm.label();
        masm.tbz(W2, 0, label);
        nops(masm, 65536);
    });
    assert_eq!(unbound, ErrorKind::UnboundLabel);
}

#[test]
fn no_island_parts_a_label_or_a_mark_from_its_instruction() {
    let mut labels = Vec::new();
    let code = assemble(|masm| {
        let end = masm.label();
        masm.tbz(W2, 0, end);
        for tag in 0..10_000 {
            labels.push(masm.label());
            masm.bind(labels[tag]);
            masm.mark(tag as u64);
            masm.bti(Bti::J);
        }
        masm.bind(end);
    })
    .unwrap();
    assert!(code.bytes().len() > 40_004, "there must be an island");
    assert_eq!(code.marks().len(), labels.len());
    for (label, mark) in labels.into_iter().zip(code.marks()) {
        assert_eq!(code.offset_of(label), Some(mark.offset()));
        assert_eq!(word_at(&code, mark.offset()), 0xd503_249f);
    }
}

#[test]
fn a_label_at_the_end_does_not_lead_into_the_last_island() {
    let literal = |masm: &mut MacroAssembler| {
        masm.load_literal(X0, 0x1234_5678_9abc);
        masm.ret();
    };
    let trampoline = |masm: &mut MacroAssembler| masm.tail_call(Absolute(0x1234_5678_9ab0));
    for body in [literal, trampoline] {
        let mut masm = MacroAssembler::new(Target::linux());
        let done = masm.label();
        masm.cbnz(X0, done);
        body(&mut masm);
        masm.bind(done);
        let at = masm.offset();
        let code = masm.finish().unwrap();
        let jump_to_the_end = 0x1400_0000 | ((code.bytes().len() - at) / 4) as u32;
        assert_eq!(word_at(&code, at), jump_to_the_end);
    }
}
