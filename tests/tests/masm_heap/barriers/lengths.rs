//! The fast paths, instruction by instruction. `docs/barriers.md` has the same counts.

use arm64_disasm::decode;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

const VARIABLE: Address = Address::Based(X26, 8);
const CARDS: CardTable = CardTable::hotspot(Word::At(VARIABLE));
const UNTAGGED: Tagging = Tagging::new(ValueFormat::Untagged);

/// The mnemonics of what `emit` leaves in line. It gets the label of a stub.
fn in_line(emit: impl FnOnce(&mut MacroAssembler, Label)) -> String {
    let mut masm = MacroAssembler::new(Target::linux());
    let stub = masm.label();
    emit(&mut masm, stub);
    let end = masm.offset();
    masm.bind(stub);
    masm.ret();
    let code = masm.finish().unwrap();
    let words = code.bytes()[..end].chunks(4);
    let texts = words.map(|word| decode(u32::from_le_bytes(word.try_into().unwrap())).unwrap());
    let texts = texts.map(|it| it.to_string().split_whitespace().next().unwrap().to_owned());
    Vec::from_iter(texts).join(" ")
}

fn barrier(tagging: Tagging, filter: BarrierFilter) -> WriteBarrier {
    WriteBarrier {
        tagging,
        filter,
        passes_object: true,
    }
}

fn field(
    barrier: WriteBarrier,
    action: impl Fn(Label) -> BarrierAction,
    check: SmiCheck,
) -> String {
    in_line(|masm, stub| masm.record_write_field(barrier, action(stub), X1, 16, X2, check))
}

/// Each row of the guide's table: how it starts, and the instructions.
fn rows() -> Vec<(&'static str, String, &'static str)> {
    use BarrierAction::{ColdCall, ObjectCard, SlotCard};
    use SmiCheck::{Needed, Omitted};
    let all = barrier(UNTAGGED, BarrierFilter::All);
    let card = |action: BarrierAction| field(all, |_| action, Omitted);
    let call = |tagging, filter| field(barrier(tagging, filter), Into::into, Omitted);
    let (pinned, conditional) = (
        CardTable::hotspot(X27.into()),
        CardTable {
            marking: CardMarking::UnlessDirty,
            ..CARDS
        },
    );
    let g1 = CardTable {
        marking: CardMarking::IfBitSet(0),
        ..CARDS
    };
    let regions = barrier(UNTAGGED, BarrierFilter::OtherRegion { shift: 20 });
    let marking = barrier(UNTAGGED, BarrierFilter::While(Word::At8(VARIABLE)));
    let (cells, table) = (
        Tagging::new(ValueFormat::JAVASCRIPT_CORE),
        Word::At(VARIABLE),
    );
    let state = |at_most| call(cells, BarrierFilter::HeaderByte { offset: 7, at_most });
    let compressed = WriteBarrier {
        tagging: Tagging::V8_COMPRESSED,
        ..WriteBarrier::V8
    };
    let counts = RefCounts::CPYTHON;
    vec![
        ("the object's card", card(ObjectCard(CARDS)), "ldr add strb"),
        (
            "the same, with the base in a register",
            card(ObjectCard(pinned)),
            "add strb",
        ),
        (
            "a field's own card",
            card(SlotCard(CARDS)),
            "add ldr add strb",
        ),
        (
            "the object's card, unless dirty",
            card(ObjectCard(conditional)),
            "ldr add ldrb cbz strb",
        ),
        (
            "another region, not null, a clean card",
            in_line(|masm, _| masm.record_write(regions, SlotCard(g1), X1, X3, X2, Needed)),
            "cbz eor lsr cbz ldr add ldrb tbz strb",
        ),
        (
            "the old value, while marking",
            in_line(|masm, stub| masm.log_old_field(marking, stub, X1, 16, Needed)),
            "ldrb cbnz",
        ),
        (
            "a side bit",
            call(UNTAGGED, BarrierFilter::SideBit { table, shift: 3 }),
            "ldr lsr ldrb ubfx lsr tbnz",
        ),
        (
            "a header byte and a variable",
            state(Word::At32(VARIABLE)),
            "ldrb ldr cmp b.ls",
        ),
        ("a header byte and 0", state(Word::Constant(0)), "ldrb cbz"),
        (
            "no smi, the object's page flag",
            field(compressed, |stub| ColdCall(stub.into()), Needed),
            "tbz and ldr tbnz",
        ),
        (
            "retain",
            in_line(|masm, _| masm.retain_value(counts, X1, Omitted)),
            "ldr tbnz add str",
        ),
        (
            "release",
            in_line(|masm, stub| masm.release_value(counts, stub, X1, Omitted)),
            "ldr tbnz sub str cbz",
        ),
    ]
}

#[test]
fn each_fast_path_is_as_long_as_the_guide_says_and_no_longer_than_by_hand() {
    let guide = include_str!("../../../../docs/barriers.md");
    for (name, actual, expected) in rows() {
        assert_eq!(actual, expected, "{name}");
        let count = expected.split(' ').count();
        let start = format!("| {name} | {count} |");
        let (_, rest) = guide.split_once(&start).expect(&start);
        let by_hand: usize = rest.split('|').next().unwrap().trim().parse().unwrap();
        assert!(count <= by_hand, "{name} takes {by_hand} by hand");
    }
}

#[test]
fn the_v8_preset_has_its_call_in_line() {
    assert_eq!(
        field(WriteBarrier::V8, Into::into, SmiCheck::Needed),
        "tbz and ldr tbz and ldr tbz stp str add bl ldr ldp"
    );
}

#[test]
fn a_card_that_is_scanned_concurrently_is_touched_after_a_fence() {
    for (marking, fence, expected) in [
        (CardMarking::Always, Barrier::Ishst, "ldr add dmb strb"),
        (
            CardMarking::UnlessDirty,
            Barrier::Ish,
            "ldr add dmb ldrb cbz strb",
        ),
        (
            CardMarking::IfBitSet(0),
            Barrier::Ish,
            "ldr add dmb ldrb tbz strb",
        ),
    ] {
        let cards = CardTable {
            marking,
            is_scanned_concurrently: true,
            ..CARDS
        };
        assert_eq!(in_line(|masm, _| masm.mark_card(cards, X1)), expected);
        let mut masm = MacroAssembler::new(Target::linux());
        masm.dmb(fence);
        masm.mark_card(cards, X1);
        let code = masm.finish().unwrap();
        assert_eq!(code.bytes()[..4], code.bytes()[12..16]);
    }
}
