//! The write barrier: telling the collector about a pointer that was stored in an object.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::barrier_filter::Branch;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{BarrierFilter, CardTable, PageLayout, References, SmiCheck, Tagging};

/// A write barrier: a filter in line, and a [call to a stub or a card](BarrierAction) for the
/// stores that pass it.
///
/// The stub gets the slot's address in x0, and is called with `bl` on an aligned sp. It may
/// push on sp or on the stack pointer that is selected at the barrier, and may change only the
/// registers of its arguments, the flags, and registers that no barrier needs kept.
/// [`MacroAssembler::store_buffer_stub`] makes one that adds the slot to a buffer, and
/// [`MacroAssembler::barrier_stub`] one that calls Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriteBarrier {
    /// How values are represented.
    pub tagging: Tagging,
    /// Which stores are recorded.
    pub filter: BarrierFilter,
    /// Whether the stub also gets the object, in x1, as one that marks incrementally or remembers
    /// whole objects needs.
    pub passes_object: bool,
}

impl WriteBarrier {
    /// V8's page flags.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        filter: BarrierFilter::PageFlags {
            pages: PageLayout::V8,
            to_here: 4,
            from_here: 8,
        },
        passes_object: true,
    };
}

impl Layout for WriteBarrier {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        self.filter.check(self.tagging, check);
    }
}

/// What a [`WriteBarrier`] does about a store that passes its filter. A label, an address or a
/// symbol converts to [`Call`](Self::Call).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BarrierAction {
    /// Calls a stub: in line after the filters `OldToNew`, `PageFlags` and `All`, and from
    /// [cold code](MacroAssembler::cold) after the others.
    Call(Destination),
    /// Calls a stub from cold code, after any filter. Of `PageFlags`, only the object's test stays
    /// in line.
    ColdCall(Destination),
    /// Marks the card on which the object starts.
    ObjectCard(CardTable),
    /// Marks the card of the slot, so that the collector need not scan all of a large object.
    SlotCard(CardTable),
}

impl<Stub: Into<Destination>> From<Stub> for BarrierAction {
    fn from(stub: Stub) -> Self {
        Self::Call(stub.into())
    }
}

impl Layout for BarrierAction {
    fn check(&self, check: &mut Check) {
        if let Self::ObjectCard(cards) | Self::SlotCard(cards) = self {
            cards.check(check);
        }
    }
}

/// A store of `value` to the address `base + offset`, which is in `object`.
#[derive(Clone, Copy, Debug)]
struct Store {
    object: XReg,
    base: XReg,
    offset: i64,
    value: XReg,
    smi_check: SmiCheck,
}

impl MacroAssembler {
    /// Follows a store of `value` to the address `slot`, which is in `object`. `action` is a stub,
    /// or another [`BarrierAction`].
    ///
    /// `value` is as a register has it: boxed if the VM boxes, and never compressed. With
    /// [`SmiCheck::Omitted`] it must be a heap object, unless the filter does not look at it.
    ///
    /// It needs no frame, and works on either stack pointer. Its operands and lr are kept.
    #[doc(alias = "RecordWrite")]
    #[track_caller]
    pub fn record_write(
        &mut self,
        barrier: WriteBarrier,
        action: impl Into<BarrierAction>,
        object: XReg,
        slot: XReg,
        value: XReg,
        smi_check: SmiCheck,
    ) {
        const NAME: &str = "record_write";
        let action = action.into();
        let arguments = [
            input("object", object),
            input("slot", slot),
            input("value", value),
        ];
        let store = Store {
            object,
            base: slot,
            offset: 0,
            value,
            smi_check,
        };
        expand!(self, NAME, (barrier, action), arguments, {
            self.record_store(NAME, barrier, action, store);
        });
    }

    /// As [`record_write`](Self::record_write), for the field at `offset` in `object`.
    #[doc(alias("RecordWriteField", "RecordWriteContextSlot"))]
    #[track_caller]
    pub fn record_write_field(
        &mut self,
        barrier: WriteBarrier,
        action: impl Into<BarrierAction>,
        object: XReg,
        offset: u32,
        value: XReg,
        smi_check: SmiCheck,
    ) {
        const NAME: &str = "record_write_field";
        let action = action.into();
        let layout = ((barrier, action), barrier.tagging.slot("offset", offset));
        let arguments = [input("object", object), input("value", value)];
        let store = Store {
            object,
            base: object,
            offset: barrier.tagging.displacement(offset),
            value,
            smi_check,
        };
        expand!(self, NAME, layout, arguments, {
            self.record_store(NAME, barrier, action, store);
        });
    }

    #[track_caller]
    fn record_store(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        action: BarrierAction,
        store: Store,
    ) {
        use BarrierFilter::{All, OldToNew, PageFlags};
        let done = self.label();
        match action {
            BarrierAction::Call(stub)
                if matches!(barrier.filter, OldToNew(_) | PageFlags { .. } | All) =>
            {
                let call = self.stub_call(name, stub, barrier.passed(store.object));
                self.filter_store(name, barrier, store, done);
                self.call_barrier_stub(call, store.base, store.offset);
            }
            BarrierAction::Call(stub) | BarrierAction::ColdCall(stub) => {
                self.record_in_cold_code(name, barrier, stub, store, done);
            }
            BarrierAction::ObjectCard(cards) | BarrierAction::SlotCard(cards) => {
                let marks = self.waiting_marks();
                self.filter_store(name, barrier, store, done);
                match action {
                    BarrierAction::ObjectCard(_) => self.mark_card_at(name, cards, store.object, 0),
                    _ => self.mark_card_at(name, cards, store.base, store.offset),
                }
                self.mark_accesses(marks);
            }
        }
        self.bind(done);
    }

    #[track_caller]
    fn record_in_cold_code(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        stub: Destination,
        store: Store,
        done: Label,
    ) {
        let sites = self.waiting_trap_sites();
        let call = self.stub_call(name, stub, barrier.passed(store.object));
        // Most stores are into young objects, whose pages have no flag.
        let is_value_cold = matches!(barrier.filter, BarrierFilter::PageFlags { .. });
        let cold = self.cold_in_macro(stub, done, move |masm| {
            if is_value_cold {
                let sites = sites.starting_at(masm.raw.buffer.cursor());
                masm.filter_value(name, barrier, store.value, done);
                masm.cover_accesses(sites);
            }
            masm.call_barrier_stub(call, store.base, store.offset);
        });
        self.filter_non_objects(name, barrier, store, done);
        if !is_value_cold {
            self.filter_value(name, barrier, store.value, done);
        }
        let passed = Branch::IfPassed(cold);
        self.filter_object(name, barrier, store.object, store.value, passed);
    }

    /// Branches to `skipped` for a store that is of no interest.
    #[track_caller]
    fn filter_store(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        store: Store,
        skipped: Label,
    ) {
        self.filter_non_objects(name, barrier, store, skipped);
        self.filter_value(name, barrier, store.value, skipped);
        let skipped = Branch::IfSkipped(skipped);
        self.filter_object(name, barrier, store.object, store.value, skipped);
    }

    /// What every barrier begins with: debug code's checks, and the smi check.
    #[track_caller]
    fn filter_non_objects(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        store: Store,
        skipped: Label,
    ) {
        let tagging = barrier.tagging;
        if self.emits_debug_code() {
            expand!(self, name, (), [], |stored| {
                self.load_tagged(tagging, stored, store.base.at(store.offset));
                let compared = self.label();
                if let References::Cage(_) = tagging.references() {
                    // Only a heap object has an upper half that counts, and a filter needs it.
                    let is_whole = self.label();
                    self.jump_if_heap_object(tagging, store.value, is_whole);
                    self.cmp(stored.w(), store.value.w());
                    self.b(compared);
                    self.bind(is_whole);
                }
                self.cmp(stored, store.value);
                self.bind(compared);
            });
            self.check(Cond::Eq, "the write barrier's slot does not have its value");
        }
        if store.smi_check == SmiCheck::Needed || barrier.filter.reads_value() {
            self.filter_smi(tagging, store.smi_check, store.value, skipped);
        }
    }
}

impl WriteBarrier {
    /// `object`, if the stub gets it.
    pub(super) fn passed(self, object: XReg) -> Option<XReg> {
        self.passes_object.then_some(object)
    }
}
