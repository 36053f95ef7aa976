//! Running closures, and checking that a user's code does only what its pins say.

use alloc::vec::Vec;
use core::ops::Range;

use arm64_asm::abi::CALLEE_SAVED;
use arm64_asm::effects::{AccessSize, Effects, Flow, Register};
use arm64_asm::internal::{Sink, based_access, effects_of_word, reference_of_word};
use arm64_asm::prelude::*;
use arm64_masm::internal::{c_calls, stack_depth};

use super::Emission;
use crate::physical::{Physical, Set};
use crate::pins::Resolution;
use crate::program::{Constraints, Mention, Span, Unit, UnitKind};

impl Emission<'_> {
    pub(super) fn closure(&mut self, unit: &Unit, operands: Span, index: usize) {
        let closure = &mut self.function.program.closures[index];
        let (is_users, makes_stack_maps) = (closure.is_users, closure.makes_stack_maps);
        let emit = closure.emit.take().expect("a closure belongs to one item");
        let mut watch = None;
        let mut live = Set::EMPTY;
        if let (true, UnitKind::Constrained(constraints)) = (is_users, unit.kind) {
            let program = &*self.function.program;
            let constraints = program.constraints[constraints as usize];
            live = constraints.live | program.named | self.function.settings.reserved;
            watch = Some((
                constraints,
                self.masm.buffer().cursor(),
                stack_depth(self.masm),
            ));
            self.masm.buffer_mut().watch_references();
            match makes_stack_maps {
                true => self.gather_references(unit),
                false if unit.has(Unit::CALL) => self.stack_map(unit),
                false => {}
            }
        }
        let mut resolution = Resolution {
            operands: self.function.program.operands[operands.range()].iter(),
            live: live.list().without(FP).without(LR),
            knows_live: false,
            references: &self.lists.references,
        };
        let earlier_calls = c_calls(self.masm);
        emit(self.masm, &mut resolution);
        if let Some((mut constraints, start, depth)) = watch {
            if resolution.knows_live {
                let caller_saved = self.masm.allocatable_registers() - CALLEE_SAVED;
                constraints.clobbered |= Set::from(caller_saved) - live;
            }
            self.check_jumps(unit, start);
            self.check_stores(start);
            let calls_c = c_calls(self.masm) != earlier_calls;
            self.check_writes(unit, &constraints, start, calls_c);
            if (calls_c || unit.has(Unit::CALL)) && self.ends_with_flags_lost(start) {
                self.lose_flags(unit);
            }
            let depths = depth.zip(stack_depth(self.masm));
            if depths.is_some_and(|(before, after)| before != after) {
                self.masm.refuse("pinned code must leave sp where it was");
            }
            if self.masm.stack_pointer() != SP
                || Set::from(self.masm.free_scratch()) != Set::SCRATCH
            {
                self.masm.refuse(
                    "pinned code must leave sp selected, and x16, x17 and v31 as the free scratch \
                     registers",
                );
                self.masm.set_scratch_registers(Set::SCRATCH.list());
                self.masm.set_stack_pointer(SP);
            }
        }
    }

    /// Refuses a branch to a label of the function that the allocator was not told of.
    fn check_jumps(&mut self, unit: &Unit, start: u32) {
        let program = &*self.function.program;
        let pinned = program.edges[unit.edges.range()]
            .iter()
            .map(|edge| edge.emitted);
        let (buffer, entry) = (self.masm.buffer_mut(), self.function.entry);
        let indices = Vec::from_iter(pinned.clone().filter_map(|label| buffer.find_index(label)));
        let offsets = Vec::from_iter(pinned.chain([entry]).filter_map(|it| buffer.offset_of(it)));
        let is_branch = |word| matches!(effects_of_word(word).flow(), Flow::Jump | Flow::Branch);

        let ahead = Vec::from_iter(buffer.references_from(start));
        let strays_ahead = ahead.iter().any(|fixup| {
            let is_functions =
                (program.labels.get(fixup.label as usize)).is_some_and(|it| it.is_bound);
            is_functions && !indices.contains(&fixup.label) && is_branch(buffer.word_at(fixup.at))
        });
        let strays_back = buffer.instructions_from(start).any(|(at, word)| {
            let distance = reference_of_word(word).filter(|_| is_branch(word));
            let target = i64::from(at) + distance.map_or(0, |field| field.decode(word));
            target < start.into() && !offsets.iter().any(|&offset| i64::from(offset) == target)
        });
        if strays_ahead || strays_back {
            self.masm.refuse(
                "pinned code branches to a label of the function; pin it, and use the label that \
                 the closure is given",
            );
        }
    }

    /// Refuses a store into the frame, other than into its stack slots.
    fn check_stores(&mut self, start: u32) {
        let slots = -i64::from(self.function.program.slot_bytes)..0;
        for (base, own) in [(SP, i64::MIN..0), (FP, slots)] {
            let words = self.masm.buffer().instructions_from(start);
            if stores_outside(words.map(|(_, word)| word), base, own) {
                self.masm.refuse(format_args!(
                    "pinned code stores through {base}, which would overwrite the frame; `push` or \
                     `claim` first, or pin a `stack_slot`"
                ));
            }
        }
    }

    /// Whether the code goes from a call to its end without setting the flags.
    fn ends_with_flags_lost(&self, start: u32) -> bool {
        let words = self.masm.buffer().instructions_from(start);
        words.fold(false, |are_lost, (_, word)| {
            let effects = effects_of_word(word);
            match effects.flow() {
                Flow::Call | Flow::IndirectCall => true,
                Flow::Jump | Flow::IndirectJump | Flow::Return | Flow::Trap => false,
                _ => are_lost && !effects.writes().contains(Register::Flags),
            }
        })
    }

    /// Refuses a write of a register that is not the code's to write. One that it has stored counts
    /// as saved, and a path that ends in a trap may do anything. If the code `calls_c`, its calls
    /// write all that a C function may.
    fn check_writes(&mut self, unit: &Unit, constraints: &Constraints, start: u32, calls_c: bool) {
        let program = &*self.function.program;
        let results = program.mentions[unit.mentions.range()].iter();
        let results = results
            .filter(|it| it.has(Mention::WRITE))
            .map(|it| it.register);
        let mut allowed = Set::from_iter(results.chain([Physical::LR, Physical::SP]))
            | constraints.clobbered
            | constraints.lost
            | (program.written & program.named)
            | self.function.settings.reserved
            | Set::SCRATCH;
        allowed.remove(Physical::FP);
        let (mut strays, mut in_run) = (Set::EMPTY, Set::EMPTY);
        let exposed = constraints.live - CALLEE_SAVED.into();
        let (mut loses, mut loses_in_run) = (false, false);
        for (_, word) in self.masm.buffer().instructions_from(start) {
            let effects = effects_of_word(word);
            if is_stack_store(word, &effects) {
                allowed |= effects.reads().into();
            }
            in_run |= Set::from(effects.writes()) - allowed;
            match effects.flow() {
                Flow::Trap => (in_run, loses_in_run) = (Set::EMPTY, false),
                Flow::Jump | Flow::Branch => {
                    strays |= core::mem::take(&mut in_run);
                    loses |= loses_in_run;
                }
                Flow::Call | Flow::IndirectCall if calls_c => {
                    loses_in_run |= !(exposed - allowed).is_empty();
                }
                // Code that leaves the function, as by an exception, may go to another frame.
                Flow::IndirectJump | Flow::Return => in_run.remove(Physical::FP),
                _ => {}
            }
        }
        if (strays | in_run).contains(Physical::FP) {
            (self.masm)
                .refuse("pinned code writes x29, which belongs to the frame, and has not saved it");
        }
        if loses || loses_in_run {
            self.masm.refuse(
                "pinned code calls a C function, which may overwrite live registers; use \
                 `pinned_call`, or preserve `live_registers()`",
            );
        }
        if let Some(register) = (strays | in_run).iter().next() {
            self.masm.refuse(format_args!(
                "pinned code writes {}, which is not pinned by `writes`, `changes` or `clobbers`",
                Register::from(register)
            ));
        }
    }
}

/// Whether one of `words` stores through `base` outside the offsets `own`, which count from its
/// first value. The search ends where it is no longer known how far `base` has moved.
fn stores_outside(words: impl Iterator<Item = u32>, base: XReg, own: Range<i64>) -> bool {
    let mut moved = 0;
    for word in words {
        let effects = effects_of_word(word);
        let access = based_access(&effects, word).filter(|it| it.base == base.number());
        if let (Some(access), Some(bytes)) = (access, stored_bytes(&effects)) {
            let is_outside = match access.offset {
                Some(offset) => moved + offset < own.start || moved + offset + bytes > own.end,
                // A scratch register holds a constant offset that the instruction cannot.
                None => moved == 0 && (Set::from(effects.reads()) & Set::SCRATCH).is_empty(),
            };
            if is_outside {
                return true;
            }
        }
        if effects.writes().general_mask() & 1 << base.number() != 0 {
            match access.and_then(|it| it.step) {
                None | Some(0) => return false,
                Some(step) => moved += step,
            }
        }
        // The paths may move it by different amounts before they meet.
        if moved != 0 && effects.flow() != Flow::Next {
            return false;
        }
    }
    false
}

/// The least that an instruction stores, if it is a store.
fn stored_bytes(effects: &Effects) -> Option<i64> {
    let memory = effects.memory().filter(|memory| memory.stores())?;
    match memory.size() {
        AccessSize::Fixed(bytes) => Some(bytes.into()),
        _ => Some(1),
    }
}

fn is_stack_store(word: u32, effects: &Effects) -> bool {
    let access = based_access(effects, word);
    stored_bytes(effects).is_some() && access.is_some_and(|it| it.base == SP.number())
}
