//! What the barriers refuse, and what their cold code keeps of the place that asked for it.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_masm::{Coverage, ErrorKind};
use arm64_sim::GuardedMemory;
use arm64_tests::machine::{Program, State, machine};

use crate::refusals::refused;

const FLAG: Word = Word::At8(Address::Based(X26, 3));
const CARDS: CardTable = CardTable::hotspot(Word::Register(X27));
const MARKING: WriteBarrier = WriteBarrier {
    tagging: Tagging::new(ValueFormat::Untagged),
    filter: BarrierFilter::While(FLAG),
    passes_object: false,
};

#[test]
fn a_filter_that_cannot_work_is_refused_by_name() {
    use BarrierFilter::*;
    let (table, offset) = (Word::Register(X27), 7);
    let tagging = Tagging {
        heap_tag: 7,
        ..Tagging::V8
    };
    for (cause, filter) in [
        ("`OtherRegion::shift` is 64", OtherRegion { shift: 64 }),
        ("`SideBit::shift` is 255", SideBit { table, shift: 255 }),
        ("a `heap_tag` of 7", SideBit { table, shift: 2 }),
        ("`HeaderBits::mask`", HeaderBits { offset, mask: 0 }),
        (
            "no byte can be",
            HeaderByte {
                offset,
                at_most: Word::Constant(256),
            },
        ),
        ("never changes", While(Word::Constant(1))),
        ("`BarrierFilter::While` is sp", While(SP.into())),
    ] {
        let barrier = WriteBarrier {
            tagging,
            filter,
            ..MARKING
        };
        refused(cause, |m, l| {
            m.record_write(barrier, l, X0, X1, X2, SmiCheck::Needed)
        });
    }
    refused("look at the stored value", |m, l| {
        m.log_old_field(WriteBarrier::V8, l, X0, 8, SmiCheck::Needed)
    });
    refused("`offset` is 12", |m, l| {
        m.log_old_field(MARKING, l, X0, 12, SmiCheck::Needed)
    });
}

#[test]
fn so_are_cards_counts_and_stubs() {
    refused("`CardTable::shift` is 3", |m, _| {
        m.mark_card(CardTable { shift: 3, ..CARDS }, X0)
    });
    for (bit, dirty) in [(8, 0), (1, 2)] {
        let marking = CardMarking::IfBitSet(bit);
        let action = BarrierAction::SlotCard(CardTable {
            marking,
            dirty,
            ..CARDS
        });
        refused("`CardMarking::IfBitSet`", |m, _| {
            m.record_write(MARKING, action, X0, X1, X2, SmiCheck::Needed)
        });
    }
    let counts = RefCounts::CPYTHON;
    for (cause, count, bit) in [
        ("`RefCounts::count` is 2", 2, 31),
        ("must be 1 to 31", 0, 32),
    ] {
        let counts = RefCounts {
            count,
            immortal_bit: Some(bit),
            ..counts
        };
        refused(cause, |m, _| m.retain_value(counts, X0, SmiCheck::Needed));
    }
    refused("cannot call by 8 bytes", |m, _| {
        m.release_value(counts, Relative(8), X0, SmiCheck::Needed)
    });
    refused("would overwrite x1", |m, _| {
        m.barrier_stub(X20.into(), X1.into(), [X0])
    });
}

#[test]
fn an_error_in_the_cold_code_has_the_line_of_the_macro() {
    let kind = refused("never bound", |m, _| {
        let stub = m.label();
        m.release_value(RefCounts::CPYTHON, stub, X0, SmiCheck::Needed);
    });
    assert_eq!(kind, ErrorKind::UnboundLabel);
    // The filter needs no register, and the load of the old value does.
    let barrier = WriteBarrier {
        filter: BarrierFilter::While(X20.into()),
        ..MARKING
    };
    let kind = refused(
        "`log_old_value` needs a general scratch register",
        |m, l| {
            m.log_old_value(barrier, l, X16, X17, SmiCheck::Needed);
            assert!(m.error().is_none());
        },
    );
    assert_eq!(kind, ErrorKind::NoScratchRegister);
}

#[test]
fn so_has_its_coverage() {
    let mut masm = MacroAssembler::new(Target::linux());
    masm.set_coverage(Coverage::Lines);
    let line = line!() + 1;
    masm.log_old_field(MARKING, Absolute(0x4000), X0, 8, SmiCheck::Needed);
    masm.ret();
    let cold = masm.offset();
    let code = masm.finish().unwrap();
    let mut positions = code.source_positions();
    let position = positions
        .find(|it| it.range().contains(&(cold + 8)))
        .unwrap();
    assert_eq!((position.file(), position.line()), (file!(), line));
}

#[test]
fn a_trap_site_covers_the_load_of_the_old_value() {
    let guard = machine().reserve(GuardedMemory::PAGE_SIZE).unwrap();
    let barrier = WriteBarrier {
        filter: BarrierFilter::While(X20.into()),
        ..MARKING
    };
    let program = Program::new(|masm| {
        let (faulted, end) = (masm.label(), masm.label());
        masm.trap_site(faulted);
        masm.log_old_field(barrier, end, X1, 8, SmiCheck::Needed);
        masm.b(end);
        masm.bind(faulted);
        masm.mov(X0, 42);
        masm.bind(end);
    });
    let mut before = State::zero();
    before.set(X20, 1);
    before.set(X1, guard.address());
    // SAFETY: the only access is a trap site.
    assert_eq!(unsafe { program.run(&before) }.get(X0), 42);
}
