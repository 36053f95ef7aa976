//! Moving registers to and from the stack.

use core::ops::Range;

use arm64_asm::internal::address;
use arm64_asm::operand::{MemMode, Offset};
use arm64_asm::prelude::*;

use super::registers::members;
use super::slots::{Direction, Slot, round_up, slots, with_padding};
use super::{AnyReg, Registers};
use crate::frame::flow::Item;
use crate::{CALLEE_SAVED, IntoSource, MacroAssembler, Source};

/// What a callee must keep, and the return address.
const KEPT: RegList = RegList::from_masks(
    CALLEE_SAVED.general_mask() | 1 << 30,
    CALLEE_SAVED.vector_mask(),
);
/// The most copies that `push_times` stores without a loop.
const MOST_UNROLLED: i64 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    Zero,
    Unwritten,
}

impl MacroAssembler {
    /// Pushes registers in order, so that the last is on top, at the stack pointer.
    ///
    /// Each is aligned to its size from the top, and the whole is padded at its high end to 16
    /// bytes, or to 8 on a second stack pointer. The padding is zero, so a collector finds no stale
    /// pointer there. [`pop`](Self::pop) lays its registers out in the same way, so it undoes one
    /// `push`, and not two that were padded.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// masm.push(X0); // stp x0, xzr, [sp, #-16]!
    /// masm.push((X1, X2, D0));
    /// masm.pop((D0, X2, X1));
    /// masm.pop(X0);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "Push", alias = "PushQueued")]
    #[track_caller]
    pub fn push(&mut self, registers: impl Registers) {
        self.push_padded("push", registers.in_order().rev(), Padding::Zero);
    }

    /// Pops registers in order, the first from the top. They must differ, but for the zero
    /// register, which discards a value.
    #[doc(alias = "Pop", alias = "PopQueued")]
    #[track_caller]
    pub fn pop(&mut self, registers: impl Registers) {
        self.pop_rising("pop", registers.in_order());
    }

    /// Pushes a set of registers: by rising address the general ones, then the vector ones, each
    /// by rising number.
    ///
    /// [`Element::S`] pushes W and S registers, `D` pushes X and D, and `Q` pushes X and Q.
    #[doc(alias("PushCPURegList", "PushSizeRegList", "PushXRegList", "PushWRegList"))]
    #[doc(alias("PushDRegList", "PushSRegList"))]
    #[track_caller]
    pub fn push_list(&mut self, list: impl Into<RegList>, size: Element) {
        let list = list.into();
        self.admit_physical("push_list", list);
        self.push_padded("push_list", members(list, size), Padding::Zero);
    }

    /// Pops what [`push_list`](Self::push_list) pushed.
    #[doc(alias("PopCPURegList", "PopSizeRegList", "PopXRegList", "PopWRegList"))]
    #[doc(alias("PopDRegList", "PopSRegList"))]
    #[track_caller]
    pub fn pop_list(&mut self, list: impl Into<RegList>, size: Element) {
        let list = list.into();
        self.admit_physical("pop_list", list);
        self.pop_rising("pop_list", members(list, size));
    }

    /// Pushes x19 to x30 and then d8 to d15 by rising address, in 160 bytes. It needs sp selected,
    /// and unlike a [frame](Self::enter_frame) records no unwind steps.
    #[doc(alias = "PushCalleeSavedRegisters")]
    #[track_caller]
    pub fn push_callee_saved(&mut self) {
        if self.require_hardware_stack("push_callee_saved") {
            self.push_list(KEPT, Element::D);
        }
    }

    /// Pops what [`push_callee_saved`](Self::push_callee_saved) pushed.
    #[doc(alias = "PopCalleeSavedRegisters")]
    #[track_caller]
    pub fn pop_callee_saved(&mut self) {
        if self.require_hardware_stack("pop_callee_saved") {
            self.pop_list(KEPT, Element::D);
        }
    }

    /// Pushes `count` copies of `register`, padded as one [`push`](Self::push). The count is an
    /// unsigned constant or register, which is kept, as the flags are.
    #[doc(alias = "PushMultipleTimes")]
    #[track_caller]
    pub fn push_times(&mut self, register: impl Into<AnyReg>, count: impl IntoSource) {
        let register = register.into();
        let count = match self.stack_operand("push_times", count.into()) {
            None => return,
            Some(Source::Constant(count)) if count <= MOST_UNROLLED => {
                let copies = core::iter::repeat_n(register, count as usize);
                return self.push_padded("push_times", copies, Padding::Zero);
            }
            Some(count) => count,
        };
        let Some(live) = self.admit("push_times", [register].into_iter(), Direction::Store) else {
            return;
        };
        let (before, marks) = (self.frame_state(), self.waiting_marks());
        let scale = register.bytes().ilog2();
        let per_unit = self.stack_unit() >> scale;
        let held = self.hold(live | count.reads());
        let left = self.scratch();
        self.mov(left.x(), count);
        let (again, done) = (self.label(), self.label());
        if count.register().is_some() {
            self.cbz(left.x(), done);
        }
        if per_unit > 1 {
            self.raw.add(left.x(), left.x(), per_unit - 1);
            self.raw.and(left.x(), left.x(), -per_unit);
        }
        self.lower_stack(left.x().lsl(scale).into());
        if per_unit > 1 {
            // The highest unit has any padding, and the copies overwrite the rest of it.
            let pointer = self.stack_pointer();
            self.add(left.x(), pointer, left.x().lsl(scale));
            match pointer {
                SP => self.raw.stp(XZR, XZR, left.x().at(-16)),
                _ => self.raw.stur(XZR, left.x().at(-8)),
            }
            self.mov(left.x(), count);
        }

        self.bind(again);
        self.raw.sub(left.x(), left.x(), 1);
        let copy = self.stack_pointer().at(left.x().lsl(scale));
        self.access_slot(Direction::Store, Slot::single(register), copy);
        self.cbnz(left.x(), again);
        self.bind(done);
        self.release(left);
        self.let_go(held);
        self.mark_accesses(marks);
        if let Source::Constant(count) = count {
            let (end, bytes) = (count << scale, round_up(count << scale, self.stack_unit()));
            self.restore_stack(before, -bytes);
            if bytes - end >= 8 {
                self.note_item(Item::Padding, bytes - 8);
            }
        }
    }

    /// Loads registers from `offset` bytes above the stack pointer, the first from the lowest
    /// address. The offset is what [`XReg::at`] takes, and not negative.
    #[doc(alias = "Peek", alias = "PeekPair")]
    #[track_caller]
    pub fn peek(&mut self, registers: impl Registers, offset: impl Offset) {
        let address = self.stack_pointer().at(offset);
        self.access_in_place("peek", Direction::Load, registers.in_order(), address);
    }

    /// Stores registers where [`peek`](Self::peek) loads them from.
    #[doc(alias = "Poke", alias = "PokePair")]
    #[track_caller]
    pub fn poke(&mut self, registers: impl Registers, offset: impl Offset) {
        let address = self.stack_pointer().at(offset);
        self.access_in_place("poke", Direction::Store, registers.in_order(), address);
    }

    /// Saves `registers`, which are given by rising address, where no collector looks.
    #[track_caller]
    pub(crate) fn push_rising(
        &mut self,
        user: &str,
        registers: impl Iterator<Item = AnyReg> + Clone,
    ) {
        self.push_padded(user, registers, Padding::Unwritten);
    }

    #[track_caller]
    fn push_padded(
        &mut self,
        user: &str,
        registers: impl Iterator<Item = AnyReg> + Clone,
        padding: Padding,
    ) {
        let Some(live) = self.admit(user, registers.clone(), Direction::Store) else {
            return;
        };
        let (pointer, slots) = (self.stack_pointer(), slots(registers, Direction::Store));
        let end = slots.clone().last().map_or(0, Slot::end);
        let (bytes, marks) = (round_up(end, self.stack_unit()), self.waiting_marks());
        let held = self.hold(live);
        let lowers_by_storing = pointer.is_sp() && Self::is_within_guard(bytes);
        if !Self::is_within_guard(bytes) {
            self.lower_stack_probing(bytes);
        } else if !pointer.is_sp() {
            self.lower_stack(bytes.into());
        }
        for (slot, padding_end) in with_padding(slots, bytes) {
            let zeros_end = match padding {
                Padding::Zero => padding_end,
                Padding::Unwritten => slot.end(),
            };
            let slot = slot.paired_with_zero(zeros_end);
            let address = match slot.offset {
                0 if lowers_by_storing => SP.pre_index(-bytes),
                offset => pointer.at(offset),
            };
            self.access_slot(Direction::Store, slot, address);
            self.store_zeros(slot.end()..zeros_end);
        }
        self.let_go(held);
        self.mark_accesses(marks);
        if padding == Padding::Zero && bytes - end >= 8 {
            self.note_item(Item::Padding, bytes - 8);
        }
    }

    /// Zeroes padding at these offsets from the stack pointer.
    #[track_caller]
    fn store_zeros(&mut self, mut offsets: Range<i64>) {
        while !offsets.is_empty() {
            let address = self.stack_pointer().at(offsets.start);
            let scale = (offsets.start.trailing_zeros()).min((offsets.end - offsets.start).ilog2());
            match scale {
                0 => self.strb(WZR, address),
                1 => self.strh(WZR, address),
                2 => self.str(WZR, address),
                _ => self.str(XZR, address),
            }
            offsets.start += 1 << scale.min(3);
        }
    }

    /// Pops `registers`, which are given by rising address.
    #[track_caller]
    pub(crate) fn pop_rising(
        &mut self,
        user: &str,
        registers: impl Iterator<Item = AnyReg> + Clone,
    ) {
        let Some(live) = self.admit(user, registers.clone(), Direction::Load) else {
            return;
        };
        let (pointer, mut slots) = (self.stack_pointer(), slots(registers, Direction::Load));
        let bytes = self.padded_size(slots.clone());
        let held = self.hold(live);
        let marks = self.waiting_marks();
        // The top comes last, so that the stack pointer moves only when all has been read.
        if let Some(top) = slots.next() {
            for slot in slots {
                self.access_slot(Direction::Load, slot, pointer.at(slot.offset));
            }
            self.access_slot(Direction::Load, top, pointer.post_index(bytes));
        }
        self.mark_accesses(marks);
        self.let_go(held);
    }

    #[track_caller]
    fn access_in_place(
        &mut self,
        user: &str,
        direction: Direction,
        registers: impl Iterator<Item = AnyReg> + Clone,
        start: Mem,
    ) {
        let Some(live) = self.admit(user, registers.clone(), direction) else {
            return;
        };
        let (slots, marks) = (slots(registers, direction), self.waiting_marks());
        let (mut base, mut mode) = (start.base(), start.mode());
        match mode {
            MemMode::Offset(offset) if offset < 0 => {
                return self.refuse(format_args!(
                    "`{user}` at {start}: the offset is negative, and nothing below the stack pointer is safe"
                ));
            }
            MemMode::Indexed(index) if slots.clone().count() > 1 => {
                base = self.temporary(live.with(index.register()), None, &user);
                let held = self.hold(live);
                self.add(base, start.base(), Source::of_index(index));
                self.let_go(held);
                mode = MemMode::Offset(0);
            }
            MemMode::VectorLengths(_) => {
                return self.refuse(format_args!(
                    "`{user}` at {start}: the offset must be in bytes"
                ));
            }
            _ => {}
        }
        let held = self.hold(live.with(base));
        for slot in slots {
            let memory = match mode {
                MemMode::Offset(offset) => base.at(offset.saturating_add(slot.offset)),
                _ => address(base, mode),
            };
            self.access_slot(direction, slot, memory);
        }
        self.mark_accesses(marks);
        self.let_go(held);
    }

    pub(crate) fn padded_size(&self, slots: impl Iterator<Item = Slot>) -> i64 {
        round_up(slots.last().map_or(0, Slot::end), self.stack_unit())
    }

    /// The registers as a set, unless there are none or they are an error.
    #[track_caller]
    fn admit(
        &mut self,
        user: &str,
        registers: impl Iterator<Item = AnyReg>,
        direction: Direction,
    ) -> Option<RegList> {
        let mut all = None;
        for register in registers {
            let before = all.unwrap_or(RegList::EMPTY);
            let cause = if register.is(SP) || register.is(self.stack_pointer()) {
                "it is a stack pointer; copy it to another register"
            } else if direction == Direction::Load && self.is_reserved(register) {
                "the system reserves it"
            } else if direction == Direction::Load && !(before & register.alone()).is_empty() {
                "it is loaded twice"
            } else {
                all = Some(before | register.alone());
                continue;
            };
            self.refuse(format_args!("`{user}` of {register}: {cause}"));
            return None;
        }
        all
    }
}
