//! Putting every register where a collector can find and change it.

use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::Item;
use crate::runtime::expansion::{expand, input, output};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::stack::AnyReg;

/// Which registers an optimising compiler keeps at a safepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SafepointLayout {
    /// The general and the floating-point registers, without the stack pointer. The slots of each
    /// bank are in the order of their numbers, from the top of the stack.
    pub registers: RegList,
    /// The number of general slots, which is even. Those without a register are zero.
    pub slots: usize,
    /// How much of each floating-point register is kept.
    pub float_size: Element,
}

impl SafepointLayout {
    /// x0 to x15, x18 to x27, x29 and x30 in 32 slots; d0 to d14 and d16 to d29.
    pub const V8: Self = Self {
        registers: RegList::from_masks(!(0b11 << 16 | 1 << 28), 0x3fff_7fff),
        slots: 32,
        float_size: Element::D,
    };

    /// How many words from the top of the stack `register` is pushed, if it is.
    #[doc(alias = "SafepointRegisterStackIndex")]
    pub fn slot_of(self, register: XReg) -> Option<usize> {
        self.registers.general().position(|other| other == register)
    }

    fn floats(self) -> RegList {
        RegList::from_masks(0, self.registers.vector_mask())
    }
}

impl Layout for SafepointLayout {
    fn check(&self, check: &mut Check) {
        let (slots, count) = (self.slots, self.registers.general().len());
        check.count("SafepointLayout::slots", slots);
        check.require(
            slots % 2 == 0 && slots >= count,
            format_args!(
                "`SafepointLayout::slots` is {slots}, but must be even and at least {count}"
            ),
        );
    }
}

impl MacroAssembler {
    /// Pushes the general registers. Where the system reserves x18, its slot gets 0. The flags are
    /// kept.
    #[doc(alias = "PushSafepointRegisters")]
    #[track_caller]
    pub fn push_safepoint_registers(&mut self, safepoints: SafepointLayout) {
        expand!(self, "push_safepoint_registers", safepoints, [], {
            let mut registers = self.safepoint_registers(safepoints);
            let word = i64::from(WORD);
            let used = registers.len().next_multiple_of(2);
            self.push_times(XZR, imm(safepoints.slots - used));
            self.claim_to_fill(used as i64 * word);
            registers.resize(used, XZR.into());
            self.poke(registers.as_slice(), 0);
            self.note_item(Item::SafepointRegisters, 0);
        });
    }

    /// Pops the general registers, but never a reserved x18. The flags are kept.
    #[doc(alias = "PopSafepointRegisters")]
    #[track_caller]
    pub fn pop_safepoint_registers(&mut self, safepoints: SafepointLayout) {
        expand!(self, "pop_safepoint_registers", safepoints, [], {
            let registers = self.safepoint_registers(safepoints);
            let (before, bytes) = (
                self.frame_state(),
                safepoints.slots as i64 * i64::from(WORD),
            );
            self.check_safepoint_on_top("pop_safepoint_registers");
            self.peek(registers.as_slice(), 0);
            self.drop(bytes);
            // x29 may have been among them.
            self.restore_stack(before, bytes);
        });
    }

    /// Pushes the floating-point registers. The flags are kept.
    #[doc(alias = "PushSafepointFPRegisters")]
    #[track_caller]
    pub fn push_safepoint_floats(&mut self, safepoints: SafepointLayout) {
        self.push_list(safepoints.floats(), safepoints.float_size);
    }

    /// Pops the floating-point registers. The flags are kept.
    #[doc(alias = "PopSafepointFPRegisters")]
    #[track_caller]
    pub fn pop_safepoint_floats(&mut self, safepoints: SafepointLayout) {
        self.pop_list(safepoints.floats(), safepoints.float_size);
    }

    /// Stores `value` in the slot of `register`, which gets it when the registers are popped. It is
    /// an error if something is known to be on top of them. The flags are kept.
    #[doc(alias = "StoreToSafepointRegisterSlot")]
    #[track_caller]
    pub fn store_safepoint_slot(
        &mut self,
        safepoints: SafepointLayout,
        value: XReg,
        register: XReg,
    ) {
        const NAME: &str = "store_safepoint_slot";
        if let Some(slot) = self.top_safepoint_slot(NAME, safepoints, register) {
            expand!(
                self,
                NAME,
                safepoints,
                [input("value", value)],
                self.str(value, slot)
            );
        }
    }

    /// Loads `rd` from the slot of `register`. It is an error if something is known to be on top of
    /// the registers. The flags are kept.
    #[doc(alias = "LoadFromSafepointRegisterSlot")]
    #[track_caller]
    pub fn load_safepoint_slot(&mut self, safepoints: SafepointLayout, rd: XReg, register: XReg) {
        const NAME: &str = "load_safepoint_slot";
        if let Some(slot) = self.top_safepoint_slot(NAME, safepoints, register) {
            expand!(
                self,
                NAME,
                safepoints,
                [output("rd", rd)],
                self.ldr(rd, slot)
            );
        }
    }

    /// The slot of `register`, for a [stack map](Self::stack_map). Arguments may have been pushed
    /// on top of the registers. It is an error if it is not known where those are.
    #[doc(alias = "RecordSafepointWithRegisters")]
    #[track_caller]
    pub fn safepoint_slot(&mut self, safepoints: SafepointLayout, register: XReg) -> Mem {
        const NAME: &str = "safepoint_slot";
        let (slot, start) = (
            self.slot_offset(NAME, safepoints, register),
            self.safepoint_offset(),
        );
        if start.is_none() {
            self.refuse(format_args!(
                "`{NAME}`: no safepoint's registers are known to be on the stack here"
            ));
        }
        (self.stack_pointer()).at(start.unwrap_or(0) + slot.unwrap_or(0))
    }

    /// How far above the stack pointer the registers are, if that is known.
    fn safepoint_offset(&mut self) -> Option<i64> {
        let state = self.frame_state();
        let found = (self.stack_items(state)).find(|&(item, _)| item == Item::SafepointRegisters);
        found.map(|(_, offset)| offset)
    }

    #[track_caller]
    fn check_safepoint_on_top(&mut self, user: &str) {
        if let Some(bytes @ 1..) = self.safepoint_offset() {
            self.refuse(format_args!(
                "`{user}`: {bytes} bytes are on top of the safepoint's registers"
            ));
        }
    }

    /// What each slot is stored from and loaded to.
    fn safepoint_registers(&self, safepoints: SafepointLayout) -> alloc::vec::Vec<AnyReg> {
        let usable = |register| {
            if self.reserved().contains(register) {
                XZR
            } else {
                register
            }
        };
        safepoints
            .registers
            .general()
            .map(|register| usable(register).into())
            .collect()
    }

    #[track_caller]
    fn top_safepoint_slot(
        &mut self,
        name: &str,
        safepoints: SafepointLayout,
        register: XReg,
    ) -> Option<Mem> {
        let offset = self.slot_offset(name, safepoints, register);
        self.check_safepoint_on_top(name);
        Some(self.stack_pointer().at(offset?))
    }

    #[track_caller]
    fn slot_offset(
        &mut self,
        name: &str,
        safepoints: SafepointLayout,
        register: XReg,
    ) -> Option<i64> {
        let slot = safepoints
            .slot_of(register)
            .filter(|_| !self.reserved().contains(register));
        if slot.is_none() {
            self.refuse(format_args!(
                "`{name}`: {register} is not kept at a safepoint"
            ));
        }
        Some(slot? as i64 * i64::from(WORD))
    }
}
