//! The barrier before a store: telling the collector about the pointer that is about to be lost.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::barrier_filter::Branch;
use super::barrier_stub::StubCall;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{BarrierFilter, SmiCheck, Tagging, ValueFormat, WriteBarrier};
use crate::trap_sites::WaitingTrapSites;

/// A barrier that runs before there is a new value to look at.
struct BeforeStore(WriteBarrier);

impl Layout for BeforeStore {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        check.require(
            !self.0.filter.reads_value(),
            format_args!(
                "the filters `OldToNew`, `PageFlags` and `OtherRegion` look at the stored value, so only a barrier after the store takes them"
            ),
        );
    }
}

/// What is left to do once the filter has passed.
struct Logging {
    name: &'static str,
    tagging: Tagging,
    slot: Mem,
    smi_check: SmiCheck,
    sites: WaitingTrapSites,
    call: StubCall,
}

impl MacroAssembler {
    /// Goes before a store to the address `slot`, which is in `object`, for a collector that marks
    /// a snapshot of the heap. If the filter passes, [cold code](Self::cold) loads the slot and
    /// calls `stub` with the old value in x0, unboxed and not compressed.
    /// [`store_buffer_stub`](Self::store_buffer_stub) makes a stub that queues it.
    ///
    /// `smi_check` is for the old value, which is logged only if it is a heap object. The filter
    /// cannot be one that looks at the new value. After `All`, everything is in line.
    ///
    /// It needs no frame, and works on either stack pointer. Its operands and lr are kept.
    #[doc(alias("g1_write_barrier_pre", "satb", "pre_write_barrier"))]
    #[track_caller]
    pub fn log_old_value(
        &mut self,
        barrier: WriteBarrier,
        stub: impl Into<Destination>,
        object: XReg,
        slot: XReg,
        smi_check: SmiCheck,
    ) {
        const NAME: &str = "log_old_value";
        let arguments = [input("object", object), input("slot", slot)];
        expand!(self, NAME, BeforeStore(barrier), arguments, {
            self.log_old(NAME, barrier, stub.into(), object, slot.at(0), smi_check);
        });
    }

    /// As [`log_old_value`](Self::log_old_value), for the field at `offset` in `object`.
    #[track_caller]
    pub fn log_old_field(
        &mut self,
        barrier: WriteBarrier,
        stub: impl Into<Destination>,
        object: XReg,
        offset: u32,
        smi_check: SmiCheck,
    ) {
        const NAME: &str = "log_old_field";
        let layout = (BeforeStore(barrier), barrier.tagging.slot("offset", offset));
        expand!(self, NAME, layout, [input("object", object)], {
            let slot = barrier.tagging.field(object, offset);
            self.log_old(NAME, barrier, stub.into(), object, slot, smi_check);
        });
    }

    #[track_caller]
    fn log_old(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        stub: Destination,
        object: XReg,
        slot: Mem,
        smi_check: SmiCheck,
    ) {
        let done = self.label();
        let logging = Logging {
            name,
            tagging: barrier.tagging,
            slot,
            smi_check,
            sites: self.waiting_trap_sites(),
            call: self.stub_call(name, stub, barrier.passed(object)),
        };
        if barrier.filter == BarrierFilter::All {
            self.load_and_log(logging, done);
        } else {
            let cold = self.cold_in_macro(stub, done, move |masm| masm.load_and_log(logging, done));
            self.filter_object(name, barrier, object, XZR, Branch::IfPassed(cold));
        }
        self.bind(done);
    }

    #[track_caller]
    fn load_and_log(&mut self, logging: Logging, done: Label) {
        let Logging { name, tagging, .. } = logging;
        let sites = logging.sites.starting_at(self.raw.buffer.cursor());
        let mut scope = self.begin_macro(name, RegList::EMPTY);
        let old = self.macro_scratch(&mut scope);
        self.load_tagged(tagging, old, logging.slot);
        self.cover_accesses(sites);
        if matches!(tagging.values(), ValueFormat::OffsetDoubles { .. }) {
            // An empty slot has 0, which would pass for a heap object.
            self.cbz(old, done);
        }
        self.filter_smi(tagging, logging.smi_check, old, done);
        let reference = self.reference_in(tagging, old, old);
        // The call moves it to x0 before it needs a scratch register to reach the stub.
        self.end_macro(scope);
        self.call_barrier_stub(logging.call, reference, 0);
    }
}
