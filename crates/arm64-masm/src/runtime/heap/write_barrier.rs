//! The write barrier: telling the collector about a pointer that was stored in an object.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Aligned, Check, Layout};
use crate::runtime::{NewSpace, PageLayout, SmiCheck, Tagging};
use crate::{MacroAssembler, WaitingMarks};

/// Which stores a collector wants to hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BarrierFilter {
    /// Those of a young value into an object that is not young.
    OldToNew(NewSpace),
    /// Those between pages with certain flags, which a collector can change as it works.
    PageFlags {
        /// The pages.
        pages: PageLayout,
        /// The value's page must have one of these flags.
        to_here: u64,
        /// The object's page must have one of these flags.
        from_here: u64,
    },
}

/// A write barrier: a filter in line, and a call to a stub for the stores that pass it.
///
/// The stub gets the slot's address in x0, and is called with `bl` on an aligned sp. It may
/// push on sp or on the stack pointer that is selected at the barrier, and may change only the
/// registers of its arguments and the flags.
/// [`MacroAssembler::store_buffer_stub`] makes the one that a generational collector needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriteBarrier {
    /// How pointers are tagged.
    pub tagging: Tagging,
    /// Which stores reach the stub.
    pub filter: BarrierFilter,
    /// Whether the stub also gets the object, in x1, as one that marks incrementally needs.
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
        match self.filter {
            BarrierFilter::OldToNew(space) => space.check(check),
            BarrierFilter::PageFlags {
                pages,
                to_here,
                from_here,
            } => {
                pages.check(check);
                check.require(
                    to_here != 0 && from_here != 0,
                    format_args!(
                        "`to_here` and `from_here` must each have a flag, or no store is recorded"
                    ),
                );
            }
        }
    }
}

impl MacroAssembler {
    /// Follows a store of `value` to the address `slot`, which is in `object`.
    ///
    /// It needs no frame, and works on either stack pointer. Its operands and lr are kept.
    #[doc(alias = "RecordWrite")]
    #[track_caller]
    pub fn record_write(
        &mut self,
        barrier: WriteBarrier,
        stub: impl Into<Destination>,
        object: XReg,
        slot: XReg,
        value: XReg,
        smi_check: SmiCheck,
    ) {
        let arguments = [
            input("object", object),
            input("slot", slot),
            input("value", value),
        ];
        expand!(self, "record_write", barrier, arguments, {
            let marks = self.waiting_marks();
            let done = self.filter_store(barrier, object, slot.at(0), value, smi_check);
            self.call_barrier_stub(barrier, stub.into(), object, slot, 0, marks);
            self.bind(done);
        });
    }

    /// As [`record_write`](Self::record_write), for the field at `offset` in `object`.
    #[doc(alias("RecordWriteField", "RecordWriteContextSlot"))]
    #[track_caller]
    pub fn record_write_field(
        &mut self,
        barrier: WriteBarrier,
        stub: impl Into<Destination>,
        object: XReg,
        offset: u32,
        value: XReg,
        smi_check: SmiCheck,
    ) {
        let layout = (barrier, Aligned("offset", offset.into()));
        expand!(
            self,
            "record_write_field",
            layout,
            [input("object", object), input("value", value)],
            {
                let marks = self.waiting_marks();
                let displacement = barrier.tagging.displacement(offset);
                let done =
                    self.filter_store(barrier, object, object.at(displacement), value, smi_check);
                self.call_barrier_stub(barrier, stub.into(), object, object, displacement, marks);
                self.bind(done);
            }
        );
    }

    /// Returns the label to which it branches for a store that is of no interest.
    #[track_caller]
    fn filter_store(
        &mut self,
        barrier: WriteBarrier,
        object: XReg,
        slot: Mem,
        value: XReg,
        smi_check: SmiCheck,
    ) -> Label {
        if self.emits_debug_code() {
            expand!(self, "record_write", (), [], |stored| {
                self.ldr(stored, slot);
                self.cmp(stored, value);
            });
            self.check(Cond::Eq, "the write barrier's slot does not have its value");
        }
        let done = self.label();
        self.filter_smi(barrier.tagging, smi_check, value, done);
        match barrier.filter {
            BarrierFilter::OldToNew(space) => {
                self.jump_if_not_in_new_space(space, value, done);
                self.jump_if_in_new_space(space, object, done);
            }
            BarrierFilter::PageFlags {
                pages,
                to_here,
                from_here,
            } => {
                self.jump_if_page_flags_clear(pages, value, to_here, done);
                self.jump_if_page_flags_clear(pages, object, from_here, done);
            }
        }
        done
    }

    /// Calls `stub` for the slot at `base + offset`. No live data is below sp even where a second
    /// stack pointer is selected, so this always saves its registers there.
    #[track_caller]
    fn call_barrier_stub(
        &mut self,
        barrier: WriteBarrier,
        stub: Destination,
        object: XReg,
        base: XReg,
        offset: i64,
        marks: WaitingMarks,
    ) {
        let before = self.frame_state();
        self.stp(X0, LR, SP.pre_index(-16));
        if barrier.passes_object {
            self.str(X1, SP.pre_index(-16));
        }
        // They carry the arguments, even if the user made them scratch registers.
        let scope = self.begin_macro("record_write", [X0, X1, LR]);
        let object = if barrier.passes_object && object == X0 {
            // lr is saved, so it can be spared unless it is the slot.
            let copy = if base == LR { X1 } else { LR };
            self.mov(copy, object);
            copy
        } else {
            object
        };
        match offset {
            0 => self.mov(X0, base),
            _ => self.add(X0, base, offset),
        }
        if barrier.passes_object {
            self.mov(X1, object);
        }
        self.call_below_saves(stub, marks);
        self.end_macro(scope);
        if barrier.passes_object {
            self.ldr(X1, SP.post_index(16));
        }
        self.ldp(X0, LR, SP.post_index(16));
        self.restore_stack(before, 0);
    }

    /// Calls `stub` once registers have been saved through sp. A second stack pointer is lowered
    /// past them meanwhile, or the stub's pushes would overwrite them.
    #[track_caller]
    pub(super) fn call_below_saves(&mut self, stub: Destination, marks: WaitingMarks) {
        let pointer = self.stack_pointer();
        if !pointer.is_sp() {
            self.str(pointer, SP.pre_index(-16));
            self.mov(pointer, SP);
        }
        self.move_marks(marks);
        self.bl(stub);
        if !pointer.is_sp() {
            self.mov(SP, pointer);
            self.ldr(pointer, SP.post_index(16));
        }
    }
}
