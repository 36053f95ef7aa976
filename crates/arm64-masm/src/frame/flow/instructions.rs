//! Carrying the state over the instructions that have been emitted.

use core::cmp::Reverse;

use arm64_asm::internal::{Buffer, Fixup};
use arm64_asm::{ErrorKind, Reference};

use super::state::{FrameKind, Frames, Link, Reach};
use super::word::{self, Access, Action, Effect, FP, LR, Number, SP};
use super::{Flow, Stack};
use crate::stack::Untouched;
use crate::words::{BL, NOP};

impl Flow {
    /// Brings the state up to the cursor.
    pub(super) fn catch_up(&mut self, buffer: &mut Buffer) {
        // An island or padding may have come between the last label and its instruction.
        if let Some(label) = self.last_label.take() {
            self.position = self.position.max(buffer.offset_of(label).unwrap_or(0));
            self.last_label = (self.position >= buffer.cursor()).then_some(label);
        }
        self.note_if_function_ended(buffer);
        while let Some(fixup) = buffer.next_reference() {
            self.follow_words(buffer, fixup.at);
            self.follow_reference(buffer, fixup);
        }
        self.follow_words(buffer, buffer.cursor());
    }

    /// Follows an instruction that refers to a label ahead. A branch is known by its fixup, since its
    /// word may already lead to a veneer.
    #[inline]
    fn follow_reference(&mut self, buffer: &mut Buffer, fixup: Fixup) {
        let is_new = fixup.at >= self.position;
        if is_new {
            self.begin_instruction();
            self.position = fixup.at + 4;
        }
        match fixup.reference {
            Reference::Branch26 if buffer.word_at(fixup.at) & !fixup.reference.mask() == BL => {
                self.note_arrival(fixup.label, fixup.at, self.state.in_callee(), true);
                if is_new {
                    self.follow_call(buffer, fixup.at);
                }
            }
            Reference::Branch26
            | Reference::Branch19
            | Reference::Branch14
            | Reference::Branch9 => {
                self.note_branch(fixup.label, fixup.at);
                if is_new && fixup.reference == Reference::Branch26 {
                    self.check_guess();
                    self.end_path();
                    self.state_stands_at = self.position;
                }
            }
            // `adr`, or a load of a literal.
            _ if word::decode(buffer.word_at(fixup.at)).writes & 1 << LR != 0 => {
                (self.state.link, self.state_index) = (Link::Set, None);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn follow_words(&mut self, buffer: &mut Buffer, end: u32) {
        if self.position == end && self.counted_branches.is_empty() {
            return;
        }
        // Mostly there is no data on the way, and no word changes the state.
        let is_plain = self.counted_branches.is_empty()
            && (buffer.data_ranges().last()).is_none_or(|data| data.end <= self.position);
        if is_plain && self.position <= end {
            let Some(at) = self.find_word(buffer, end) else {
                self.position = end;
                return;
            };
            self.position = at;
        }
        self.follow_words_and_data(buffer, end);
    }

    #[inline(never)]
    fn follow_words_and_data(&mut self, buffer: &mut Buffer, end: u32) {
        loop {
            while let Some(&Reverse((offset, index))) = self.counted_branches.peek() {
                if offset > self.position {
                    break;
                }
                self.counted_branches.pop();
                self.merge(self.states[index as usize]);
            }
            if self.position >= end {
                return;
            }
            let ranges = buffer.data_ranges();
            while ranges
                .get(self.next_data + 1)
                .is_some_and(|next| next.start <= self.position)
            {
                self.next_data += 1;
            }
            let mut later = ranges[self.next_data..].iter();
            let data = later.find(|range| range.end > self.position);
            let branch = (self.counted_branches.peek()).map_or(end, |next| end.min(next.0.0));
            match data {
                Some(data) if data.start <= self.position => {
                    self.position = data.end.min(branch);
                    self.end_path();
                }
                Some(data) => self.follow_run(buffer, data.start.min(branch)),
                None => self.follow_run(buffer, branch),
            }
        }
    }

    /// Follows the first instruction before `end` that matters, if there is one.
    fn follow_run(&mut self, buffer: &mut Buffer, end: u32) {
        let Some(at) = self.find_word(buffer, end) else {
            self.position = end;
            return;
        };
        self.position = at + 4;
        self.begin_instruction();
        self.follow_word(buffer, at, word::decode(buffer.word_at(at)));
    }

    /// The offset of that instruction.
    #[inline(always)]
    fn find_word(&self, buffer: &Buffer, end: u32) -> Option<u32> {
        let (mut at, pointer) = (self.position & !3, self.state.pointer.number());
        let is_any_needed = self.state.reach == Reach::None || self.derived.is_some();
        for &word in buffer.words().get(at as usize / 4..end as usize / 4)? {
            let word = u32::from_le_bytes(word);
            let matters = match is_any_needed {
                true => word != NOP,
                false => word::may_matter(word, pointer) && !self.is_plain_slot_use(word),
            };
            if matters {
                return Some(at);
            }
            at += 4;
        }
        None
    }

    /// Whether `word` is an access of a slot that is sure to be right. These are the commonest
    /// words that name x29.
    #[inline]
    fn is_plain_slot_use(&self, word: u32) -> bool {
        let is_inner = |id| self.frame(id).inside.is_some();
        word::is_aligned_frame_access(word, self.state.pointer.number())
            && !self.state.stack.has_items()
            && !self.state.frame().is_some_and(is_inner)
    }

    fn follow_word(&mut self, buffer: &mut Buffer, at: u32, effect: Effect) {
        self.state_index = None;
        let derived = self.derived.take();
        if effect.writes & 1 << LR != 0 {
            self.state.link = Link::Set;
        }
        match effect.action {
            Action::Jump(distance) => {
                self.check_guess();
                self.follow_branch(buffer, at, distance);
                self.end_path();
            }
            Action::Branch(distance) => self.follow_branch(buffer, at, distance),
            Action::Call(_) => return self.follow_call(buffer, at),
            Action::Return => {
                self.check_return(buffer, at);
                self.end_path();
            }
            Action::IndirectJump | Action::Trap => self.end_path(),
            Action::SetStreaming(is_on) => self.state.may_be_streaming = is_on,
            Action::Add { rd, rn, amount } => return self.follow_add(at, rd, rn, amount),
            Action::Access(access) => {
                self.follow_access(at, access, effect.writes, derived);
                if effect.writes & 1 << LR != 0 {
                    self.describe_reload(buffer, at + 4);
                }
            }
            Action::AlignSp(from) if from == self.state.pointer.number() => {
                // Only an ordinary frame is known to be aligned itself.
                let is_aligned = |id| self.frame(id).kind.shape().is_some();
                let depth = self.state.stack.depth();
                let depth = depth.filter(|_| self.state.frame().is_some_and(is_aligned));
                return (self.state.stack).set_sp(depth.map(|depth| -depth.rem_euclid(16)));
            }
            Action::AlignSp(_) | Action::Breakpoint | Action::Other => {}
        }
        self.follow_writes(effect.writes);
    }

    /// A branch that waits for no label: a backward one, or one over so many bytes.
    fn follow_branch(&mut self, buffer: &mut Buffer, at: u32, distance: i64) {
        match u32::try_from(i64::from(at) + distance) {
            Ok(target) if target > at => {
                let index = self.remember(self.state);
                self.counted_branches.push(Reverse((target, index)));
            }
            // With a distance of 0, it leaves the code or never ends.
            Ok(target) if target < at => self.close_loop(buffer, target),
            _ => {}
        }
    }

    /// A `ret` in a frame may end a stub that builds it, but not once a call has overwritten x30,
    /// nor in a function that has an epilogue.
    fn check_return(&mut self, buffer: &mut Buffer, at: u32) {
        let Some(id) = (self.state.frame()).filter(|_| self.state.reach == Reach::Proven) else {
            return;
        };
        let advice = match self.state.link {
            Link::Clobbered => {
                ", and a call has overwritten x30: leave the frame first, or end with \
                 `unreachable` if the call never returns"
            }
            Link::Untouched if self.frame(id).is_left_by_owner => ": use `return_from`",
            _ => return,
        };
        buffer.fail_at(
            ErrorKind::UnbalancedScope,
            at,
            self.frame(id).location,
            format_args!("the frame that is entered here is still open at this `ret`{advice}"),
        );
    }

    fn follow_call(&mut self, buffer: &mut Buffer, at: u32) {
        self.describe_call(buffer, at);
        (self.state.link, self.state_index) = (Link::Clobbered, None);
        self.call_end = Some(at + 4);
        let frame = self.state.frame().map(|id| self.frame(id));
        let floor = frame.and_then(|frame| frame.floor).map(i64::from);
        let is_vm = frame.is_some_and(|frame| frame.kind == FrameKind::Vm);
        let stack = &mut self.state.stack;
        if floor.is_some() && stack.depth() == floor {
            stack.set_sp(None);
        } else if is_vm {
            // A VM's functions drop their arguments.
            *stack = Stack::UNKNOWN;
        } else {
            stack.doubt();
        }
    }

    fn follow_add(&mut self, at: u32, rd: Number, rn: Number, amount: Option<i64>) {
        let pointer = self.state.pointer.number();
        match amount {
            Some(amount) if rd == pointer && rn == pointer => self.raise(amount),
            Some(amount) if rd == pointer && rn == FP => {
                self.state.stack.set_from_fp(amount, &self.items);
                self.untouched = Untouched::UNKNOWN;
            }
            _ if rd == FP => {
                self.follow_writes(1 << FP);
                self.state.stack.set_fp(amount.filter(|_| rn == pointer));
            }
            _ if rd == SP && rn == pointer && rd != pointer => self.state.stack.set_sp(amount),
            _ if rd == pointer || rd == SP => self.follow_writes(1 << rd),
            _ if rn == FP => {
                self.note_slot_use(at, amount);
                self.derived = amount.map(|amount| (rd, amount));
            }
            _ if rn == pointer || rn == SP => {
                // Anything may now be stored through the copy.
                self.state.stack.note_store(None, &self.items);
                let depth = self.state.stack.depth().filter(|_| rn == pointer);
                self.derived = (depth.zip(amount)).map(|(depth, amount)| (rd, depth + amount));
            }
            _ => {}
        }
    }

    fn follow_access(&mut self, at: u32, access: Access, loaded: u32, derived: Option<(u8, i64)>) {
        let (pointer, base) = (self.state.pointer.number(), access.base);
        let depth = self.state.stack.depth();
        // Where the base is from x29, and from the stack pointer.
        let (from_fp, from_top) = match derived {
            _ if base == pointer => (depth, Some(0)),
            _ if base == FP => (Some(0), depth.map(|depth| -depth)),
            _ if base == SP => (None, self.state.stack.sp_distance()),
            Some((register, from_fp)) if base == register => {
                (Some(from_fp), depth.map(|depth| from_fp - depth))
            }
            _ => return,
        };
        let extent_from = |origin: Option<i64>| {
            let (offset, bytes) = access.extent?;
            Some((origin? + offset, bytes))
        };
        if base == FP {
            self.note_slot_use(at, access.extent.map(|(offset, _)| offset));
        }
        if let Some(extent) = extent_from(from_fp).filter(|_| loaded & 1 << FP == 0) {
            self.note_frame_access(at, extent);
        }
        // Beside a second stack pointer, what goes through sp is below all the items.
        if access.may_store && (base != SP || base == pointer) {
            (self.state.stack).note_store(extent_from(from_top), &self.items);
        }
        if base == pointer {
            self.raise(access.step);
        } else if access.step != 0 {
            self.follow_writes(1 << base);
        }
        if let (Some((offset, _)), true) = (access.extent, base == pointer || base == SP) {
            self.untouched.touch(offset - access.step);
        }
    }

    fn raise(&mut self, bytes: i64) {
        self.state.stack.raise(bytes, &self.items);
        self.untouched.raise(bytes);
    }

    /// Forgets what was known of the registers in the mask `writes`.
    fn follow_writes(&mut self, writes: u32) {
        if writes & 1 << FP != 0 {
            self.state.frames = Frames::Unknown;
            self.state.stack.set_fp(None);
        }
        if writes & 1 << self.state.pointer.number() != 0 {
            self.state.stack = Stack::UNKNOWN;
            self.untouched = Untouched::UNKNOWN;
        } else if writes & 1 << SP != 0 {
            self.state.stack.set_sp(None);
        }
    }
}
