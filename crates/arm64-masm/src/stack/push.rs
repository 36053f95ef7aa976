//! Moving registers to and from the stack.

use arm64_asm::internal::address;
use arm64_asm::operand::{MemMode, Offset};
use arm64_asm::prelude::*;

use super::registers::members;
use super::slots::{Direction, Slot, round_up, slots};
use super::{AnyReg, Registers};
use crate::{CALLEE_SAVED, IntoSource, MacroAssembler, Source};

/// What a callee must keep, and the return address.
const KEPT: RegList = RegList::from_masks(
    CALLEE_SAVED.general_mask() | 1 << 30,
    CALLEE_SAVED.vector_mask(),
);
/// The most copies that `push_times` stores without a loop.
const MOST_UNROLLED: i64 = 12;

impl MacroAssembler {
    /// Pushes registers in order, so that the last is on top, at the stack pointer.
    ///
    /// Each is aligned to its size from the top, and the whole is padded at its high end to 16
    /// bytes, or to 8 on a second stack pointer. So what one `push` pushed, one [`pop`](Self::pop)
    /// must pop, unless no padding is involved.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// masm.push(X0); // str x0, [sp, #-16]!
    /// masm.push((X1, X2, D0));
    /// masm.pop((D0, X2, X1));
    /// masm.pop(X0);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "Push", alias = "PushQueued")]
    #[track_caller]
    pub fn push(&mut self, registers: impl Registers) {
        self.push_rising("push", registers.in_order().rev());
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
        self.push_rising("push_list", members(list.into(), size));
    }

    /// Pops what [`push_list`](Self::push_list) pushed.
    #[doc(alias("PopCPURegList", "PopSizeRegList", "PopXRegList", "PopWRegList"))]
    #[doc(alias("PopDRegList", "PopSRegList"))]
    #[track_caller]
    pub fn pop_list(&mut self, list: impl Into<RegList>, size: Element) {
        self.pop_rising("pop_list", members(list.into(), size));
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
                return self.push_rising("push_times", copies);
            }
            Some(count) => count,
        };
        let Some(live) = self.admit("push_times", [register].into_iter(), Direction::Store) else {
            return;
        };
        let marks = self.raw.buffer.waiting_marks();
        let scale = register.bytes().ilog2();
        let per_unit = self.stack_unit() >> scale;
        let held = self.hold(live | count.reads());
        let left = self.scratch();
        self.mov(left.x(), count);
        if per_unit > 1 {
            self.raw.add(left.x(), left.x(), per_unit - 1);
            self.raw.and(left.x(), left.x(), -per_unit);
        }
        self.lower_stack(left.x().lsl(scale).into());

        let (again, done) = (self.label(), self.label());
        if count.register().is_some() {
            self.cbz(left.x(), done);
        }
        self.bind(again);
        self.raw.sub(left.x(), left.x(), 1);
        self.raw.buffer.move_marks(marks);
        let copy = self.stack_pointer.at(left.x().lsl(scale));
        self.access_slot(Direction::Store, Slot::single(register), copy);
        self.cbnz(left.x(), again);
        self.bind(done);
        self.release(left);
        self.let_go(held);
    }

    /// Loads registers from `offset` bytes above the stack pointer, the first from the lowest
    /// address. The offset is what [`XReg::at`] takes, and not negative.
    #[doc(alias = "Peek", alias = "PeekPair")]
    #[track_caller]
    pub fn peek(&mut self, registers: impl Registers, offset: impl Offset) {
        let place = self.stack_pointer.at(offset);
        self.access_in_place("peek", Direction::Load, registers.in_order(), place);
    }

    /// Stores registers where [`peek`](Self::peek) loads them from.
    #[doc(alias = "Poke", alias = "PokePair")]
    #[track_caller]
    pub fn poke(&mut self, registers: impl Registers, offset: impl Offset) {
        let place = self.stack_pointer.at(offset);
        self.access_in_place("poke", Direction::Store, registers.in_order(), place);
    }

    /// Pushes `registers`, which are given by rising address.
    #[track_caller]
    pub(crate) fn push_rising(
        &mut self,
        user: &str,
        registers: impl Iterator<Item = AnyReg> + Clone,
    ) {
        let Some(live) = self.admit(user, registers.clone(), Direction::Store) else {
            return;
        };
        let (pointer, slots) = (self.stack_pointer, slots(registers, Direction::Store));
        let bytes = self.padded_size(slots.clone());
        let held = self.hold(live);
        if !pointer.is_sp() {
            let marks = self.raw.buffer.waiting_marks();
            self.lower_stack(bytes.into());
            self.raw.buffer.move_marks(marks);
        }
        for slot in slots {
            let place = match slot.offset {
                0 if pointer.is_sp() => SP.pre_index(-bytes),
                offset => pointer.at(offset),
            };
            self.access_slot(Direction::Store, slot, place);
        }
        self.let_go(held);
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
        let (pointer, mut slots) = (self.stack_pointer, slots(registers, Direction::Load));
        let bytes = self.padded_size(slots.clone());
        let held = self.hold(live);
        // The top comes last, so that the stack pointer moves only when all has been read.
        if let Some(top) = slots.next() {
            for slot in slots {
                self.access_slot(Direction::Load, slot, pointer.at(slot.offset));
            }
            self.access_slot(Direction::Load, top, pointer.post_index(bytes));
        }
        self.let_go(held);
    }

    #[track_caller]
    fn access_in_place(
        &mut self,
        user: &str,
        direction: Direction,
        registers: impl Iterator<Item = AnyReg> + Clone,
        place: Mem,
    ) {
        let Some(live) = self.admit(user, registers.clone(), direction) else {
            return;
        };
        let (slots, marks) = (slots(registers, direction), self.raw.buffer.waiting_marks());
        let (mut base, mut mode) = (place.base(), place.mode());
        match mode {
            MemMode::Offset(offset) if offset < 0 => {
                return self.refuse(format_args!(
                    "`{user}` at {place}: the offset is negative, and nothing below the stack pointer is safe"
                ));
            }
            MemMode::Indexed(index) if slots.clone().count() > 1 => {
                base = self.temporary(live.with(index.register()), None, &user);
                let held = self.hold(live);
                self.add(base, place.base(), Source::of_index(index));
                self.let_go(held);
                mode = MemMode::Offset(0);
            }
            MemMode::VectorLengths(_) => {
                return self.refuse(format_args!(
                    "`{user}` at {place}: the offset must be in bytes"
                ));
            }
            _ => {}
        }
        let held = self.hold(live.with(base));
        self.raw.buffer.move_marks(marks);
        for slot in slots {
            let place = match mode {
                MemMode::Offset(offset) => base.at(offset.saturating_add(slot.offset)),
                _ => address(base, mode),
            };
            self.access_slot(direction, slot, place);
        }
        self.let_go(held);
    }

    pub(crate) fn padded_size(&self, slots: impl Iterator<Item = Slot>) -> i64 {
        round_up(slots.last().map_or(0, Slot::end), self.stack_unit())
    }

    /// The registers as a set, unless there are none or they are a fault.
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
            let cause = if register.is(SP) || register.is(self.stack_pointer) {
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
