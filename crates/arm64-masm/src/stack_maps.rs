//! Saying which slots and registers hold references during a call.
//!
//! Every slot is recorded by its distance from x29, since that is all that a walk knows of a frame.

use core::fmt::{self, Display};

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;
use arm64_asm::{RefSize, StackMap, StackSlot};

use crate::frame::flow::{FrameKind, Frames, Item, State};
use crate::stack::slots::Slot;
use crate::{AnyReg, FrameLayout, MacroAssembler};

/// Where a reference is, for [`MacroAssembler::stack_map`].
///
/// An [`XReg`] or a [`Mem`] converts to a full reference, and a [`WReg`] to a compressed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LiveRef(Home, RefSize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Home {
    Register(XReg),
    Memory(Mem),
}

impl LiveRef {
    /// The 32 bits at `slot`.
    #[inline]
    pub fn compressed(slot: Mem) -> Self {
        Self(Home::Memory(slot), RefSize::Compressed)
    }
}

impl From<Mem> for LiveRef {
    #[inline]
    fn from(slot: Mem) -> Self {
        Self(Home::Memory(slot), RefSize::Full)
    }
}

impl From<XReg> for LiveRef {
    #[inline]
    fn from(register: XReg) -> Self {
        Self(Home::Register(register), RefSize::Full)
    }
}

impl From<WReg> for LiveRef {
    #[inline]
    fn from(register: WReg) -> Self {
        Self(Home::Register(register.x()), RefSize::Compressed)
    }
}

impl Display for LiveRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(Home::Register(register), RefSize::Full) => register.fmt(f),
            Self(Home::Register(register), RefSize::Compressed) => register.w().fmt(f),
            Self(Home::Memory(slot), _) => slot.fmt(f),
        }
    }
}

impl MacroAssembler {
    /// Says where this function has its references during the next call: in `references`, and
    /// nowhere else. It emits nothing, and follows the call as a [mark](Emitter::mark) does.
    /// [`Code::stack_maps`] has the result, and so has the call's
    /// [`Location`](arm64_asm::Location).
    ///
    /// A slot is an offset from x29, as [`Frame::local`](crate::Frame::local) gives, or from the
    /// stack pointer as it is here. List the arguments that you have pushed, too.
    ///
    /// A register must outlast the call. It is one of x19 to x28, or one that
    /// [`call_c`](Self::call_c) preserves, or the callee is a stub that saves every register.
    ///
    /// It is an error if no call follows, if the code has no frame, or if a slot is given from the
    /// stack pointer where its distance from x29 is not known.
    ///
    /// ```
    /// # use arm64_masm::{LiveRef, prelude::*};
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let frame = masm.enter_frame(FrameLayout::new().uses([X19, X20]).locals(16));
    /// let (object, field) = (frame.local(0), frame.local(8));
    /// masm.stack_map([X19.into(), W20.into(), object.into(), LiveRef::compressed(field)]);
    /// masm.call(X2);
    /// # masm.leave_frame(frame);
    /// let code = masm.finish()?;
    /// assert_eq!(code.stack_maps().iter().next().unwrap().slots()[0].offset, -16);
    /// # Ok::<(), arm64_masm::Error>(())
    /// ```
    #[doc(alias = "OopMap", alias = "RecordSafepoint", alias = "gc_map")]
    #[track_caller]
    pub fn stack_map(&mut self, references: impl IntoIterator<Item = LiveRef>) {
        let state = self.frame_state();
        self.require_own_frame("stack_map", state);
        let (mut full, mut compressed) = (RegList::EMPTY, RegList::EMPTY);
        let request = self.raw.buffer.stack_map_count();
        self.map_slots.clear();
        for reference in references {
            let outcome = match reference {
                LiveRef(Home::Memory(slot), size) => self.add_slot(state, request, slot, size),
                LiveRef(Home::Register(register), _)
                    if register.number() >= 29
                        || register.is_virtual()
                        || register == state.pointer
                        || self.is_reserved(register.into()) =>
                {
                    Err("it cannot hold a reference")
                }
                LiveRef(Home::Register(register), size) => {
                    match size {
                        RefSize::Full => full = full.with(register),
                        RefSize::Compressed => compressed = compressed.with(register),
                    }
                    Ok(())
                }
            };
            if let Err(cause) = outcome {
                return self.refuse(format_args!("`stack_map` of {reference}: {cause}"));
            }
        }
        let is_pushed = |(item, _)| item == Item::SafepointRegisters;
        if !(full | compressed).is_empty() && self.stack_items(state).any(is_pushed) {
            self.refuse(
                "`stack_map` lists a register, but the safepoint's registers will be popped over \
                 it: list its `safepoint_slot`",
            );
        }
        let raw = &mut self.raw;
        let map = StackMap::new(raw.offset(), full, compressed, &self.map_slots);
        raw.marks_made = raw.marks_made.wrapping_add(1);
        raw.buffer.stack_map(map);
    }

    /// It is an error of `user` unless a walk will find the frame of `state` by the next call.
    #[track_caller]
    pub(crate) fn require_own_frame(&mut self, user: &str, state: State) {
        let cause = match (self.frame_kind(state), state.frames) {
            (Some(FrameKind::Exit { .. }), _) => {
                "is inside an exit frame; it belongs before `with_exit_frame`, or the stub's call"
            }
            (Some(FrameKind::Entry(_)), _) => {
                "is in the entry stub's frame, which has its own rules"
            }
            (_, Frames::Outside | Frames::Left | Frames::Callers(_)) if !state.has_frame => {
                "needs a frame: enter one, or declare your own with `set_has_frame`"
            }
            _ => return,
        };
        self.refuse_in(state, format_args!("`{user}` {cause}"));
    }

    /// Adds `slot` to those that are gathered for the request of this index.
    #[track_caller]
    fn add_slot(
        &mut self,
        state: State,
        request: usize,
        slot: Mem,
        size: RefSize,
    ) -> Result<(), &'static str> {
        let (base, MemMode::Offset(mut offset)) = (slot.base(), slot.mode()) else {
            return Err("a slot is a constant offset from x29 or the stack pointer");
        };
        let shape = self.frame_kind(state).and_then(FrameKind::shape);
        if base != FP {
            if base != SP && base != state.pointer {
                return Err("a slot is a constant offset from x29 or the stack pointer");
            } else if offset < 0 {
                return Err("the call overwrites what is below the stack pointer");
            }
            offset = offset.saturating_add(self.depth_for_slot(state, request, base)?);
        }
        let saved = shape.map_or(0, |shape| shape.unused().start);
        if (0..saved).contains(&offset) {
            return Err("the frame keeps its caller's registers there");
        }
        let offset = i32::try_from(offset).map_err(|_| "it is 2 GiB or more from x29")?;
        self.map_slots.push(StackSlot { offset, size });
        Ok(())
    }

    /// Where `base` points to from x29, for the next slot of the request of this index.
    #[track_caller]
    fn depth_for_slot(
        &mut self,
        state: State,
        request: usize,
        base: XReg,
    ) -> Result<i64, &'static str> {
        let depth = self.rely_on_depth(base).ok_or(
            "the stack pointer's distance from x29 is not known here; keep the reference in a \
             slot that is given from x29",
        )?;
        let shape = self.frame_kind(state).and_then(FrameKind::shape);
        // After the stack pointer has been set from x29, its distance is the true one.
        let floats = depth <= -(FrameLayout::MAX_LOCALS as i64) / 2;
        if let Some(id) = shape.and_then(|shape| shape.growth()).filter(|_| floats) {
            let index = self.map_slots.len();
            self.growth(id).floating_slots.push((request, index));
        }
        Ok(depth)
    }

    /// If a map is among the marks from `first` on, adds the word that a macro has just pushed.
    #[cfg(feature = "runtime")]
    #[track_caller]
    pub(crate) fn map_pushed_word(&mut self, user: &str, first: usize) {
        let Some(request) = self.raw.buffer.stack_map_among(first) else {
            return;
        };
        let (state, map) = (self.frame_state(), self.raw.buffer.requested_map(request));
        let (at, full) = (map.offset(), map.registers(RefSize::Full));
        let compressed = map.registers(RefSize::Compressed);
        self.map_slots.clear();
        self.map_slots.extend(map.slots());
        if let Err(cause) = self.add_slot(state, request, state.pointer.at(0), RefSize::Full) {
            self.refuse(format_args!(
                "`{user}` cannot add its argument to the stack map: {cause}"
            ));
        }
        let map = StackMap::new(at, full, compressed, &self.map_slots);
        self.raw.buffer.replace_requested_map(request, map);
    }

    /// If a map is among the marks from `first` on, makes it list the slots in which `call_c` is
    /// about to keep its registers. Those are `saved`, in the `bytes` below sp.
    #[inline(never)]
    #[track_caller]
    pub(crate) fn map_preserved(
        &mut self,
        first: usize,
        saved: impl Iterator<Item = Slot>,
        bytes: i64,
    ) {
        if bytes > 0 && self.raw.buffer.has_lazy_exit_among(first) {
            self.refuse("`call_c` with a lazy exit cannot preserve registers: the exit would not");
        }
        let Some(request) = self.raw.buffer.stack_map_among(first) else {
            return;
        };
        let (state, map) = (self.frame_state(), self.raw.buffer.requested_map(request));
        let (at, sizes) = (map.offset(), [RefSize::Full, RefSize::Compressed]);
        let mut lists = sizes.map(|size| map.registers(size));
        let lost = (lists[0] | lists[1]) & self.caller_saved(Element::D);
        if lost.is_empty() {
            return;
        }
        self.map_slots.clear();
        self.map_slots.extend(map.slots());
        let homes = saved.flat_map(|it| [(Some(it.first), it.offset), (it.second, it.offset + 8)]);
        for (register, offset) in homes {
            let Some(AnyReg::General(register)) = register else {
                continue;
            };
            for (list, size) in lists.iter_mut().zip(sizes) {
                if !list.contains(register) {
                    continue;
                }
                *list = list.without(register);
                match self.depth_for_slot(state, request, SP) {
                    Ok(depth) => {
                        let offset = (depth - bytes + offset) as i32;
                        self.map_slots.push(StackSlot { offset, size });
                    }
                    Err(cause) => {
                        let register = register.x();
                        self.refuse(format_args!(
                            "`stack_map` of {register} at `call_c`: {cause}"
                        ));
                    }
                }
            }
        }
        if let Some(register) = ((lists[0] | lists[1]) & lost).general().next() {
            self.refuse(format_args!(
                "`stack_map` lists {register}, which `call_c` neither keeps nor preserves"
            ));
        }
        let map = StackMap::new(at, lists[0], lists[1], &self.map_slots);
        self.raw.buffer.replace_requested_map(request, map);
    }
}
