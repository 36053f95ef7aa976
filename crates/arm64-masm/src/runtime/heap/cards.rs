//! Card marking: a byte for each stretch of the heap, which says that a slot there has changed.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::Word;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};

/// A table with a byte for each *card*, an aligned stretch of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CardTable {
    /// Where the table would start if it began with the card of address 0: its address minus
    /// `heap_start >> shift`, wrapping. The table must cover all that a barrier may be given.
    #[doc(alias = "byte_map_base")]
    pub base: Word,
    /// A card has 2 to this power bytes, 4 to 32.
    pub shift: u8,
    /// What a barrier stores. Any other number than 0 costs an instruction.
    pub dirty: u8,
    /// When it stores that.
    pub marking: CardMarking,
    /// Whether another thread cleans and scans cards while the code runs. A `dmb` then keeps the
    /// access to the card behind the store to the slot.
    pub is_scanned_concurrently: bool,
}

/// When a barrier writes to a card. Reading it first keeps threads from fighting over its cache
/// line.
#[doc(alias = "UseCondCardMark")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CardMarking {
    /// Each time.
    Always,
    /// If it is not dirty yet.
    UnlessDirty,
    /// If it has this bit set, 0 to 7. The collector's own marks without that bit then last.
    IfBitSet(u8),
}

impl CardTable {
    /// The cards of HotSpot's serial and parallel collectors: 512 bytes, and 0 for dirty.
    pub const fn hotspot(base: Word) -> Self {
        Self {
            base,
            shift: 9,
            dirty: 0,
            marking: CardMarking::Always,
            is_scanned_concurrently: false,
        }
    }
}

impl Layout for CardTable {
    fn check(&self, check: &mut Check) {
        check.whole_word("CardTable::base", self.base);
        // No tag then leads from an object's start to the next card.
        check.shift("CardTable::shift", self.shift, 4, 32);
        if let CardMarking::IfBitSet(bit) = self.marking {
            check.require(
                self.dirty.checked_shr(bit.into()).is_some_and(|it| it & 1 == 0),
                format_args!(
                    "`CardMarking::IfBitSet` is {bit}, but must be one of the bits 0 to 7 that is clear in `dirty`"
                ),
            );
        }
    }
}

impl MacroAssembler {
    /// Marks the card of `address`, a slot or a heap object, after a store. It is what a
    /// [write barrier](crate::runtime::BarrierAction) does without a filter.
    #[doc(alias = "store_check")]
    #[track_caller]
    pub fn mark_card(&mut self, cards: CardTable, address: XReg) {
        const NAME: &str = "mark_card";
        expand_marked!(self, NAME, cards, [input("address", address)], {
            self.mark_card_at(NAME, cards, address, 0);
        });
    }

    /// Marks the card of the address `base + offset`.
    #[track_caller]
    pub(super) fn mark_card_at(
        &mut self,
        name: &'static str,
        cards: CardTable,
        base: XReg,
        offset: i64,
    ) {
        expand!(self, name, (), [], |card| {
            self.locate_card(name, cards, card, base, offset);
            if cards.is_scanned_concurrently {
                self.dmb(match cards.marking {
                    CardMarking::Always => Barrier::Ishst,
                    // Otherwise this could see a mark that the collector has cleaned already.
                    CardMarking::UnlessDirty | CardMarking::IfBitSet(_) => Barrier::Ish,
                });
            }
            if (cards.marking, cards.dirty) == (CardMarking::Always, 0) {
                self.strb(WZR, card.at(0));
            } else {
                expand!(self, name, (), [], |byte| {
                    self.update_card(cards, card.at(0), byte.w());
                });
            }
        });
    }

    #[track_caller]
    fn locate_card(
        &mut self,
        name: &'static str,
        cards: CardTable,
        card: XReg,
        base: XReg,
        offset: i64,
    ) {
        if offset == 0 {
            let table = self.word_in(cards.base, card);
            return self.add(card, table, base.lsr(cards.shift));
        }
        self.add(card, base, offset);
        match cards.base {
            Word::Register(table) => self.add(card, table, card.lsr(cards.shift)),
            _ => expand!(self, name, (), [], |spare| {
                let table = self.word_in(cards.base, spare);
                self.add(card, table, card.lsr(cards.shift));
            }),
        }
    }

    #[track_caller]
    fn update_card(&mut self, cards: CardTable, card: Mem, mut byte: WReg) {
        let done = self.label();
        match cards.marking {
            CardMarking::Always => {}
            CardMarking::UnlessDirty => {
                self.ldrb(byte, card);
                self.compare_and_branch(byte, imm(cards.dirty), Cond::Eq, done);
            }
            CardMarking::IfBitSet(bit) => {
                self.ldrb(byte, card);
                self.tbz(byte, bit, done);
            }
        }
        match cards.dirty {
            0 => byte = WZR,
            dirty => self.mov(byte, imm(dirty)),
        }
        self.strb(byte, card);
        self.bind(done);
    }
}
