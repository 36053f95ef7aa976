//! Literal loads from any distance.
//!
//! One that is known to be out of reach computes its address first. One whose label lies ahead is
//! a single word, and is looked at again at the end of the code. If it then does not reach, it
//! becomes a `b` to a veneer in the last island, which loads and jumps back. A `b` reaches across
//! any code, so these loads set no deadline for islands, and those in reach leave no trace.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::internal::{Buffer, Fixup, forms, register_or_zero};
use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, Reference};

use super::put_page_address;
use crate::MacroAssembler;
use crate::words::{is_one_of, jump_by, opcode, size_in};

/// The word that does what the literal load `word` does, at the address in `base`.
fn load_from(word: u32, base: XReg) -> u32 {
    let loads = [
        (&forms::LDR_REG_DESTINATION, &forms::LDR_REG_MEM),
        (&forms::LDR_FP_REG_DESTINATION, &forms::LDR_FP_REG_MEM),
        (&forms::LDRSW_REG_DESTINATION, &forms::LDRSW_REG_MEM),
    ];
    const PREFETCH: u32 = forms::PRFM_IMM_MEM.encodings[0].bits;
    let based =
        (loads.iter()).find_map(|(literal, based)| Some(opcode(based, size_in(literal, word)?)));
    based.unwrap_or(PREFETCH) | u32::from(base.number()) << 5 | word & 31
}

/// The general register that the literal load `word` overwrites, if any.
#[inline]
fn loaded_register(word: u32) -> Option<XReg> {
    let rt = register_or_zero(word as u8, Width::W64).x();
    let general = [&forms::LDR_REG_DESTINATION, &forms::LDRSW_REG_DESTINATION];
    (is_one_of(word, &general) && !rt.is_zero()).then_some(rt)
}

impl MacroAssembler {
    /// Emits the literal load `word` so that it reaches `source`, unless it must stay as it is.
    #[inline]
    #[track_caller]
    pub(crate) fn far_load(&mut self, word: u32, source: Destination) -> bool {
        let (loaded, free) = (loaded_register(word), self.free_scratch());
        let base = match self.waiting_trap_sites().is_empty() {
            true => loaded.or_else(|| free.general().next()),
            // A load that traps must leave its destination as it was.
            false => free.general().find(|&register| Some(register) != loaded),
        };
        let buffer = &self.raw.buffer;
        let is_far = |label| {
            let offset = buffer.offset_of(label);
            offset.is_some_and(|offset| field(buffer.cursor(), offset).is_none())
        };
        match (source, base) {
            (Destination::Label(label), _) if base.is_none() || !is_far(label) => {
                self.load_from_label(word, base, label);
            }
            (
                Destination::Label(_) | Destination::Absolute(_) | Destination::Symbol(_),
                Some(base),
            ) => {
                self.load_through(word, base, source);
            }
            _ => return false,
        }
        true
    }

    /// Puts the address of `source` into `base`, and does the load `word` from there.
    #[cold]
    #[track_caller]
    fn load_through(&mut self, word: u32, base: XReg, source: Destination) {
        let marks = self.raw.buffer.waiting_marks();
        self.adr(base, source);
        self.raw.buffer.move_marks(marks);
        self.inst(load_from(word, base));
    }

    /// Emits `word` as it is, and leaves its field for the end. Even a label behind may be out of
    /// reach by then, if an island or a counter has come before the load.
    #[inline]
    #[track_caller]
    fn load_from_label(&mut self, word: u32, base: Option<XReg>, label: Label) {
        self.inst(word);
        let buffer = &mut self.raw.buffer;
        let (Some(index), None) = (buffer.index_of(label), buffer.error()) else {
            return;
        };
        let fixup = Fixup {
            at: buffer.cursor() - 4,
            label: index,
            reference: Reference::Literal19,
            location: Location::caller(),
        };
        let load = Load { fixup, label, base };
        self.trampolines.loads.0.push(load);
    }
}

/// The field by which a literal load at the offset `from` refers to `to`, if it can.
#[inline]
fn field(from: u32, to: u32) -> Option<u32> {
    Reference::Literal19.encode(i64::from(to) - i64::from(from))
}

/// A literal load whose field is still zero.
#[derive(Clone, Copy, Debug)]
struct Load {
    fixup: Fixup,
    label: Label,
    /// A register that was free for the address when the load was emitted.
    base: Option<XReg>,
}

impl Load {
    /// Fills in the field, if the label is bound and in reach.
    #[inline]
    fn try_resolve(&self, buffer: &mut Buffer) -> bool {
        let offset = buffer.offset_of(self.label);
        let at = self.fixup.at;
        let Some(field) = offset.and_then(|offset| field(at, offset)) else {
            return false;
        };
        buffer.rewrite(at, buffer.word_at(at) | field);
        true
    }
}

/// The literal loads that may need a veneer, in the order of the code.
#[derive(Debug, Default)]
pub(crate) struct PendingLoads(Vec<Load>);

impl PendingLoads {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// At the end of the code, lets go of those that need no veneer.
    #[inline]
    pub fn resolve_near(&mut self, buffer: &mut Buffer) {
        if !self.is_empty() {
            self.0.retain(|load| !load.try_resolve(buffer));
        }
    }

    /// Writes a veneer for each, and passes the load's marks on to it.
    #[track_caller]
    pub fn place_veneers(&self, buffer: &mut Buffer) {
        let mut moves = Vec::new();
        for &Load { fixup, label, base } in &self.0 {
            let Fixup { at, location, .. } = fixup;
            if buffer.offset_of(label).is_none() {
                // The buffer reports a label that is never bound.
                buffer.defer(fixup);
                continue;
            }
            let Some(base) = base else {
                let message = "the load cannot refer to its label, which is beyond 1 MiB or not at \
                               a multiple of 4 bytes, and no scratch register is free for the address";
                let kind = ErrorKind::NoScratchRegister;
                return buffer.fail_at(kind, at, location, format_args!("{message}"));
            };
            let word = buffer.word_at(at);
            buffer.rewrite(at, jump_by(buffer.cursor() - at));
            put_page_address(buffer, base.number().into(), fixup.label, location);
            moves.push((at, buffer.cursor()));
            buffer.force_put(load_from(word, base));
            buffer.force_put(jump_by((at + 4).wrapping_sub(buffer.cursor())));
        }
        if !moves.is_empty() {
            buffer.redirect_marks(&moves);
        }
    }
}
