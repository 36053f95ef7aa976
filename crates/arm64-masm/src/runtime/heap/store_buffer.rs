//! The store buffer: what a barrier has logged, such as the slots that may point to young objects.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::runtime::address::{Named, Whole};
use crate::runtime::expansion::{early_output, expand, input};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::runtime::{Address, Word};

/// An array of 64-bit entries: slots' addresses, or the old values of a snapshot's queue. One may
/// be in it more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreBuffer {
    /// The variable that points to the first free entry, or that
    /// [counts the free bytes](StoreBufferEnd::Zero). An entry must always be free.
    pub top: Address,
    /// How to tell, after adding an entry, that it was the last.
    pub end: StoreBufferEnd,
}

/// How the top shows that a [`StoreBuffer`] is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StoreBufferEnd {
    /// It has reached this address.
    Limit(Word),
    /// It has this bit set, 3 to 63: the buffer has 2 to that power bytes, and is aligned to twice
    /// as many.
    Bit(u8),
    /// It is 0. It is no address but the number of free bytes, and the buffer fills downward to
    /// `start`, as G1's queues do.
    Zero {
        /// The address of the buffer.
        start: Word,
    },
}

impl StoreBuffer {
    /// A buffer of 128 KiB, aligned to 256 KiB.
    pub const fn v8(top: Address) -> Self {
        Self {
            top,
            end: StoreBufferEnd::Bit(17),
        }
    }
}

impl Layout for StoreBuffer {
    fn check(&self, check: &mut Check) {
        check.address("StoreBuffer::top", self.top);
        match self.end {
            StoreBufferEnd::Limit(limit) => {
                check.whole_word("StoreBufferEnd::Limit", limit);
                check.require(
                    limit != Word::At(self.top),
                    format_args!("`StoreBuffer::top` and its limit are the same variable"),
                );
            }
            StoreBufferEnd::Bit(bit) => check.require(
                (3..64).contains(&bit),
                format_args!("`StoreBufferEnd::Bit` is {bit}, but must be 3 to 63"),
            ),
            StoreBufferEnd::Zero { start } => {
                check.whole_word("StoreBufferEnd::Zero", start);
                check.require(
                    start != Word::At(self.top),
                    format_args!("`StoreBuffer::top` and its start are the same variable"),
                );
            }
        }
    }
}

impl MacroAssembler {
    /// Adds the address `slot` to the buffer, in line, and calls the
    /// [overflow stub](Self::store_buffer_overflow_stub) if that fills it. It needs no frame, and
    /// keeps lr. To return afterwards, follow it with `ret`.
    #[doc(alias("RememberedSetHelper", "RememberedSetFinalAction"))]
    #[track_caller]
    pub fn remember_slot(
        &mut self,
        buffer: StoreBuffer,
        overflow_stub: impl Into<Destination>,
        slot: XReg,
    ) {
        expand!(self, "remember_slot", buffer, [input("slot", slot)], {
            let call = self.stub_call("remember_slot", overflow_stub.into(), None);
            let (done, has_room) = (self.label(), self.append_slot(buffer, slot));
            self.b_cond(has_room, done);
            let before = self.frame_state();
            self.str(LR, SP.pre_index(-16));
            self.call_below_saves(call);
            self.ldr(LR, SP.post_index(16));
            self.restore_stack(before, 0);
            self.bind(done);
        });
    }

    /// Emits the stub of a [`WriteBarrier`](crate::runtime::WriteBarrier) that adds x0, a slot or an
    /// old value, to the buffer. Bind a label before it, or make it a piece of code of its own.
    ///
    /// When the buffer is full, it goes on as
    /// [`store_buffer_overflow_stub`](Self::store_buffer_overflow_stub) does. It changes only the
    /// flags. The layout cannot name x0, x1, x2 or lr.
    #[doc(alias = "RecordWriteStub")]
    #[track_caller]
    pub fn store_buffer_stub(&mut self, buffer: StoreBuffer, on_full: Word, argument: Word) {
        let own = [X0, X1, X2, LR].map(|register| early_output("the stub", register));
        // This only checks them: x1 and x2 must stay free, to serve as scratch registers.
        expand!(self, "store_buffer_stub", buffer, own, self.bti(Bti::C));
        let done = self.label();
        let suspended = self.suspend_frame_state(SP);
        let scratch = self.set_scratch_registers([X1, X2]);
        self.stp(X1, X2, SP.pre_index(-16));
        let has_room = self.append_slot(buffer, X0);
        self.ldp(X1, X2, SP.post_index(16));
        self.b_cond(has_room, done);
        self.set_scratch_registers(scratch);
        self.store_buffer_overflow_stub(on_full, argument);
        self.bind(done);
        self.ret();
        self.resume_frame_state(suspended);
    }

    /// Emits a stub that calls `on_full`, an `extern "C" fn(argument: u64)`, and changes only the
    /// flags. It keeps all 128 bits of each vector register, but nothing more of SVE's state.
    ///
    /// The function must make room in the buffer, by moving its entries elsewhere or by growing
    /// it. It must not collect garbage or unwind. The words cannot name x0, x16, x29 or lr.
    #[doc(alias = "StoreBufferOverflowStub")]
    #[track_caller]
    pub fn store_buffer_overflow_stub(&mut self, on_full: Word, argument: Word) {
        let words = (Whole("on_full", on_full), Named("argument", argument));
        let own = [X0, IP0, X29, LR].map(|register| early_output("the stub", register));
        expand!(self, "store_buffer_overflow_stub", words, own, {
            // x19 makes their number even.
            let mut general = RegList::from_masks((1 << 20) - 1, 0);
            if self.target().platform().reserves_x18() {
                general = general.without(X18).without(X19);
            }
            let saved = general | RegList::from_masks(0, u32::MAX);
            self.saving_stub(on_full, argument, saved, false);
        });
    }

    /// Returns the condition that holds afterwards if there is room for more.
    #[track_caller]
    fn append_slot(&mut self, buffer: StoreBuffer, slot: XReg) -> Cond {
        const NAME: &str = "remember_slot";
        expand!(self, NAME, buffer, [input("slot", slot)], |top| {
            self.load_word(top, Word::At(buffer.top));
            match buffer.end {
                StoreBufferEnd::Zero { start } => expand!(self, NAME, (), [], |spare| {
                    self.subs(top, top, imm(WORD));
                    let start = self.word_in(start, spare);
                    self.str(slot, start.at(top));
                }),
                _ => self.str(slot, top.post_index(WORD)),
            }
            self.store_word(top, buffer.top);
            match buffer.end {
                StoreBufferEnd::Limit(limit) => self.compare_word(top, limit),
                StoreBufferEnd::Bit(bit) => self.tst(top, imm(1_u64 << bit)),
                StoreBufferEnd::Zero { .. } => {}
            }
        });
        match buffer.end {
            StoreBufferEnd::Limit(_) => Cond::Lo,
            StoreBufferEnd::Bit(_) => Cond::Eq,
            StoreBufferEnd::Zero { .. } => Cond::Ne,
        }
    }
}
