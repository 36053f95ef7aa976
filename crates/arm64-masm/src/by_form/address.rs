//! Any address, for every load, store, atomic and prefetch that takes a plain base.
//!
//! The instruction itself stays, and with it its ordering and its hints. What comes around it is
//! arithmetic on registers that sets no flag, and so may stand inside an exclusive loop.

use arm64_asm::ErrorKind;
use arm64_asm::operand::{MemMode, Operand};
use arm64_asm::prelude::*;

use super::Call;
use crate::{MacroAssembler, Source};

/// These authenticate the base before they add the offset. A sum would fail that check.
const AUTHENTICATE_BASE: [&str; 2] = ["ldraa", "ldrab"];
/// These name only the first of the eight registers that they transfer, just before the address.
const TRANSFER_EIGHT: [&str; 4] = ["ld64b", "st64b", "st64bv", "st64bv0"];

/// When the base register is written, relative to the access.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    Never,
    Before,
    After,
}

impl Call<'_> {
    /// The general registers that the instruction reads or writes, beside those of its address.
    fn data_registers(&self) -> RegList {
        let register = |operand: &Operand| match *operand {
            Operand::Reg(register) => Some(register.x()),
            Operand::TileSlice(slice) => Some(slice.selector().register().x()),
            Operand::ZaVectors(vectors) => Some(vectors.selector().register().x()),
            _ => None,
        };
        let named: RegList = self.operands().iter().filter_map(register).collect();
        match *self.operands() {
            [.., Operand::Reg(first), _] if TRANSFER_EIGHT.contains(&self.form.mnemonic) => {
                named | RegList::from_masks(0xff << first.number(), 0)
            }
            _ => named,
        }
    }
}

impl MacroAssembler {
    /// Computes the address apart. Returns false if that would not help.
    #[track_caller]
    pub(super) fn expand_address(&mut self, call: Call<'_>, address: Mem) -> bool {
        let (base, form) = (address.base(), call.form);
        let (addend, update) = match address.mode() {
            _ if AUTHENTICATE_BASE.contains(&form.mnemonic) => return false,
            MemMode::Offset(bytes) => (bytes.into(), Update::Never),
            MemMode::Indexed(index) => (Source::of_index(index), Update::Never),
            MemMode::PreIndex(bytes) => (bytes.into(), Update::Before),
            MemMode::PostIndex(bytes) => (bytes.into(), Update::After),
            MemMode::PostIndexRegister(step) => (step.into(), Update::After),
            _ => return false,
        };
        let plain = call.with_last(base.at(0));
        let Some((encoding, _)) = form.encode(plain.operands()) else {
            let (kind, _, cause) = form.diagnose(plain.operands());
            if kind == ErrorKind::Unpredictable {
                self.raw.buffer.fail(kind, format_args!("{call}: {cause}"));
            }
            return kind == ErrorKind::Unpredictable;
        };

        let data = call.data_registers();
        let updates_data = update != Update::Never && data.contains(base);
        if !self.raw.buffer.require(encoding.needs) {
            let lack = encoding.needs.lacking_in(self.target().features());
            self.raw
                .buffer
                .fail(ErrorKind::MissingFeature, format_args!("{call} {lack}"));
        } else if updates_data && !call.with_last(base.post_index(0)).is_encodable() {
            // Only `stg` and its kin define this.
            self.raw.buffer.fail(
                ErrorKind::Unpredictable,
                format_args!(
                    "{call}: the result is unpredictable where the base register is updated and is \
                     also another operand; use distinct registers"
                ),
            );
        } else if let Err(cause) = addend.checked(Width::W64) {
            self.refuse(format_args!("{call}: {cause}"));
        } else {
            let held = self.hold(data | addend.reads().with(base));
            match update {
                Update::After => self.access_and_add(call, base, addend),
                _ => self.add_and_access(call, base, addend, update == Update::Before),
            }
            self.let_go(held);
        }
        true
    }

    /// Emits `call` at `base + addend`, which becomes the new base if `updates_base`.
    #[track_caller]
    fn add_and_access(&mut self, call: Call<'_>, base: XReg, addend: Source, updates_base: bool) {
        let marks = self.raw.buffer.waiting_marks();
        let sum = match updates_base && !call.data_registers().contains(base) {
            true => base,
            false => self.temporary(RegList::EMPTY, None, &call),
        };
        self.add(sum, base, addend);
        self.raw.buffer.move_marks(marks);
        call.with_last(sum.at(0)).emit(self);
        if updates_base && sum != base {
            self.mov(base, sum);
        }
    }

    /// Emits `call` at `base`, and then adds `step` to that.
    #[track_caller]
    fn access_and_add(&mut self, call: Call<'_>, base: XReg, mut step: Source) {
        let marks = self.raw.buffer.waiting_marks();
        if !(step.reads() & call.data_registers()).is_empty() {
            // The instruction may overwrite it.
            let copy = self.temporary(RegList::EMPTY, None, &call);
            self.mov(copy, step);
            step = copy.into();
        }
        self.raw.buffer.move_marks(marks);
        call.with_last(base.at(0)).emit(self);
        self.add(base, base, step);
    }
}
