//! References that one instruction cannot make: far backward, and to addresses and symbols outside
//! the code.

mod loads;

use alloc::vec::Vec;
use core::fmt::Display;
use core::panic::Location;

use arm64_asm::effects::Register;
use arm64_asm::instructions::Logic;
use arm64_asm::internal::{Buffer, Fixup, PAGE, Sink, effects_of_word, forms, register_or_zero};
use arm64_asm::operand::{Cond, RegList, SymbolRef, XReg};
use arm64_asm::registers::{IP0, IP1};
use arm64_asm::{
    Emitter, ErrorKind, PatchKind, Reference, RelocationKind, RelocationTarget, Width,
};

use loads::PendingLoads;

use crate::MacroAssembler;
use crate::islands::{Literal, Next};
use crate::words::{
    ADD_X_IMMEDIATE, ADRP, B, BR, LDR_X_LITERAL, NOP, OPPOSITE_TEST, is_one_of, jump_by,
};

/// Appends the `adrp` and the `add` that put the address of `label` into the register that the low
/// five bits of `word` name.
#[track_caller]
pub(crate) fn put_page_address(
    buffer: &mut Buffer,
    word: u32,
    label: u32,
    location: &'static Location<'static>,
) {
    let (rd, at) = (word & 31, buffer.cursor());
    buffer.require_alignment(PAGE);
    buffer.defer(Fixup {
        at,
        label,
        reference: Reference::Page21,
        location,
    });
    buffer.force_put(ADRP | rd);
    if rd == 31 {
        // For `adr` that is the zero register, but for `add` it would be sp.
        return buffer.force_put(NOP);
    }
    buffer.defer_page_offset(at + 4, label, location);
    buffer.force_put(ADD_X_IMMEDIATE | rd << 5 | rd);
}

/// The registers that the conditional branch `word` reads.
fn tested_registers(word: u32) -> RegList {
    let general = |register| match register {
        Register::X(number) => XReg::new(number).ok(),
        _ => None,
    };
    effects_of_word(word)
        .reads()
        .iter()
        .filter_map(general)
        .collect()
}

/// The branch that is taken when the conditional branch `word` is not. There is none for the
/// conditions al and nv, which always hold.
fn opposite_branch(word: u32) -> Option<u32> {
    let on_flags = [
        &forms::B_COND_COND_DESTINATION,
        &forms::BC_COND_COND_DESTINATION,
    ];
    if !is_one_of(word, &on_flags) {
        return Some(word ^ OPPOSITE_TEST);
    }
    let cond = Cond::ALL[word as usize % Cond::ALL.len()];
    Some(word ^ cond as u32 ^ cond.inverted()? as u32)
}

impl MacroAssembler {
    /// Does what `word` would, if its field reached back to `label`.
    #[track_caller]
    pub(crate) fn far_backward(&mut self, word: u32, reference: Reference, label: u32) {
        match reference {
            Reference::Branch19 | Reference::Branch14 | Reference::Branch9 => {
                self.skip_next_unless(word, reference);
                self.raw
                    .buffer
                    .force_put_reference(B, Reference::Branch26, label);
            }
            Reference::Address21 => {
                // Not `keep_together`: coverage and the workarounds never see these two words, and
                // would take the next instruction for the start of a sequence.
                self.raw.checkpoint(Next::Code(8));
                put_page_address(&mut self.raw.buffer, word, label, Location::caller());
            }
            _ => self.raw.reach_back(word, reference, label),
        }
    }

    /// Does what `word` would, if its field reached `target` from anywhere.
    #[track_caller]
    pub(crate) fn far_address(
        &mut self,
        word: u32,
        reference: Reference,
        target: RelocationTarget,
    ) {
        let rd = register_or_zero(word as u8, Width::W64);
        match reference {
            Reference::Branch26 => self.jump_through_trampoline(word, target),
            Reference::Branch19 | Reference::Branch14 | Reference::Branch9 => {
                self.skip_next_unless(word, reference);
                let held = self.hold(tested_registers(word));
                self.jump_through_trampoline(B, target);
                self.let_go(held);
            }
            Reference::Address21 => self.load_address(rd.x(), target, 1),
            Reference::Page21 => self.load_address(rd.x(), target, PAGE),
            _ => self.raw.reach_address(word, reference, target),
        }
    }

    /// Puts the address of `target` into `rd`, rounded down to a multiple of `unit`. A symbol may
    /// turn out to be anywhere, so its address is a literal.
    #[track_caller]
    fn load_address(&mut self, rd: XReg, target: RelocationTarget, unit: u32) {
        let mask = -i64::from(unit);
        if let RelocationTarget::Absolute(address) = target {
            self.raw.load_constant(rd.untyped(), address & mask as u64);
        } else if !rd.is_zero() {
            let word = LDR_X_LITERAL | u32::from(rd.number());
            self.put_literal_load(word, Literal::address(target));
            if unit > 1 {
                self.raw.and(rd, rd, mask);
            }
        }
    }

    /// Makes the one instruction that follows run only if the branch `word` would be taken.
    #[track_caller]
    fn skip_next_unless(&mut self, word: u32, reference: Reference) {
        const OVER_ONE: u32 = 2 << 5;
        if reference == Reference::Branch9 {
            // Not every comparison has an opposite, so this one jumps over a jump.
            self.keep_together(12);
            self.inst(word | OVER_ONE);
            self.raw.buffer.force_put(jump_by(8));
        } else if let Some(opposite) = opposite_branch(word) {
            self.keep_together(8);
            self.inst(opposite | OVER_ONE);
        }
    }

    /// Appends the `b` or `bl` of `word` without a search of the table, if the window has room.
    #[track_caller]
    pub(crate) fn try_jump_to_symbol(&mut self, word: u32, symbol: SymbolRef) -> bool {
        let has_room = self.raw.buffer.extend_window(4);
        if has_room {
            if let Some(target) = self.raw.buffer.import(symbol, Reference::Branch26.unit()) {
                self.jump_through_trampoline(word, target);
            }
        }
        has_room
    }

    /// Appends the `b` or `bl` of `word`. It goes straight to `target` if that turns out to be in
    /// reach, and otherwise through a trampoline at the end of the code.
    #[track_caller]
    fn jump_through_trampoline(&mut self, word: u32, target: RelocationTarget) {
        let through = match target {
            RelocationTarget::Absolute(address) => {
                self.jump_register(&format_args!("a jump or call to {address:#x}"))
            }
            _ => self.jump_register(&"a jump or call to a symbol"),
        };
        let Some(through) = through else {
            return;
        };
        let at = self.raw.buffer.cursor();
        self.raw.buffer.force_put(word);
        self.trampolines.shared.push(Jump {
            target,
            through,
            at,
        });
    }

    /// x16 or x17, unless neither is free, which is an error. Only through these two may a jump
    /// arrive at a function's `bti c`.
    #[track_caller]
    pub(crate) fn jump_register(&mut self, user: &dyn Display) -> Option<XReg> {
        let free = self.free_scratch();
        let register = [IP0, IP1].into_iter().find(|&ip| free.contains(ip));
        if register.is_none() {
            self.raw.buffer.fail(
                ErrorKind::NoScratchRegister,
                format_args!("{user} needs x16 or x17 as a free scratch register"),
            );
        }
        register
    }
}

#[derive(Clone, Copy, Debug)]
struct Jump {
    target: RelocationTarget,
    through: XReg,
    at: u32,
}

impl Jump {
    /// More than a piece of code has instructions.
    const INDICES: u128 = 1 << 31;

    /// A number that sorts by target and register, and has the jump's index in its lowest bits.
    fn key((jump, index): (&Self, u32)) -> u128 {
        let (import, value) = split_target(jump.target);
        let import = import.map_or(0, |import| u128::from(import) + 1);
        let trampoline = import << 65 | u128::from(value) << 1 | u128::from(jump.through == IP1);
        trampoline * Self::INDICES + u128::from(index)
    }
}

/// A patchable call or jump, which has a trampoline to itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patchable {
    pub tag: u64,
    pub kind: PatchKind,
    pub at: u32,
    pub through: XReg,
    /// Where it goes at first, if that is outside the code.
    pub target: Option<RelocationTarget>,
}

/// What may need code in the last island: jumps and calls to addresses outside the code, and loads
/// from far labels.
#[derive(Debug, Default)]
pub(crate) struct Trampolines {
    shared: Vec<Jump>,
    /// Their keys, while they are placed.
    order: Vec<u128>,
    pub patchable: Vec<Patchable>,
    pub loads: PendingLoads,
}

impl Trampolines {
    #[inline]
    pub fn clear(&mut self) {
        self.shared.clear();
        self.order.clear();
        self.patchable.clear();
        self.loads.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.patchable.is_empty() && self.loads.is_empty()
    }

    /// Writes one trampoline for each target, and one for each patch point, after the loads' veneers.
    #[track_caller]
    pub fn place(&mut self, buffer: &mut Buffer) {
        self.loads.place_veneers(buffer);
        // In this order the relocations mostly need no sorting.
        for jump in &self.shared {
            buffer.add_relocation(jump.at, RelocationKind::Shortcut26, jump.target);
        }
        (self.order).extend(self.shared.iter().zip(0..).map(Jump::key));
        self.order.sort_unstable();
        let jump = |key: &u128| &self.shared[(key % Jump::INDICES) as usize];
        for keys in (self.order).chunk_by(|a, b| a / Jump::INDICES == b / Jump::INDICES) {
            let (first, users) = (jump(&keys[0]), keys.iter().map(|key| jump(key).at));
            put_trampoline(buffer, first.target, first.through, users);
        }
        for point in &self.patchable {
            let user = point.target.map(|_| point.at);
            let target = point.target.unwrap_or(RelocationTarget::Absolute(0));
            put_trampoline(buffer, target, point.through, user);
            if let Some(at) = user {
                buffer.add_relocation(at, RelocationKind::Shortcut26, target);
            }
            let literal = buffer.cursor().saturating_sub(8);
            buffer.add_patch_point(point.tag, point.kind, point.at, literal);
        }
        self.clear();
    }
}

/// The import of a target outside the code, if it has one, and its addend or address.
pub(crate) fn split_target(target: RelocationTarget) -> (Option<u32>, u64) {
    match target {
        RelocationTarget::Symbol { import, addend } => (Some(import), addend as u64),
        RelocationTarget::Absolute(address) => (None, address),
        _ => unreachable!("a place in the code is a label until the end"),
    }
}

/// Writes a load, a jump and the address, and points the branches at the offsets `users` to them.
#[track_caller]
fn put_trampoline(
    buffer: &mut Buffer,
    target: RelocationTarget,
    through: XReg,
    users: impl IntoIterator<Item = u32>,
) {
    buffer.require_alignment(8);
    if buffer.padding(8) != 0 {
        buffer.pad_data(8);
    }
    let (start, register) = (buffer.cursor(), u32::from(through.number()));
    let words = [LDR_X_LITERAL | 2 << 5 | register, BR | register << 5];
    if let RelocationTarget::Absolute(address) = target {
        buffer.put_with_literal(words, address);
    } else {
        buffer.add_relocation(start + 8, RelocationKind::Address64, target);
        buffer.put_with_literal(words, 0);
    }
    if buffer.error().is_some() {
        return;
    }
    for at in users {
        buffer.rewrite(at, buffer.word_at(at) | jump_by(start - at));
    }
}
