//! Moving the pieces of a C value between registers and memory, without touching a byte beyond it.

use alloc::vec::Vec;

use arm64_asm::abi::{CType, Location, Storage};
use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use crate::moves::Step;
use crate::{AnyReg, MacroAssembler, Move, Place, Value};

/// The smallest access that covers `bytes`, which are at most 16.
pub(super) fn covering(bytes: usize) -> Element {
    match bytes {
        0..=1 => Element::B,
        2 => Element::H,
        3..=4 => Element::S,
        5..=8 => Element::D,
        _ => Element::Q,
    }
}

/// `storage` as an operand for so many bytes, with sp as it is at the call.
pub(super) fn place_of(storage: Storage, bytes: usize) -> Place {
    match storage {
        Storage::General(register) => AnyReg::from(register).resized(covering(bytes)).into(),
        Storage::Vector(register) => register.scalar(covering(bytes)).into(),
        Storage::Stack(offset) => SP.at(offset).into(),
    }
}

/// The same, where the stack arguments are at `incoming`.
pub(super) fn incoming_place(storage: Storage, bytes: usize, incoming: Mem) -> Place {
    match storage {
        Storage::Stack(offset) => advanced(incoming, offset).into(),
        register => place_of(register, bytes),
    }
}

/// The memory `bytes` after `memory`, if that is a base and a constant offset.
pub(super) fn advanced(memory: Mem, bytes: usize) -> Mem {
    match memory.mode() {
        MemMode::Offset(offset) => memory.base().at(offset.wrapping_add(bytes as i64)),
        _ => memory,
    }
}

pub(super) fn check_address(memory: Mem) -> Result<(), &'static str> {
    match memory.mode() {
        MemMode::Offset(_) if !memory.base().is_zero() && !memory.base().is_virtual() => Ok(()),
        _ => Err("an address must be sp or x0 to x30, plus a constant offset"),
    }
}

pub(super) fn check_size(ty: CType) -> Result<(), &'static str> {
    match ty.size() <= CType::MAX_SIZE {
        true => Ok(()),
        false => Err("a value may have at most 128 MiB"),
    }
}

/// For 3, 5, 6 or 7 bytes: the size of two accesses that overlap to cover them, and the second's
/// offset.
fn overlapping_halves(bytes: usize) -> (Element, usize) {
    let half = 1 << bytes.ilog2();
    (covering(half), bytes - half)
}

/// Gives a value to a register that has only padding, so that the simulator lets code copy it.
pub(super) fn clear_padding(location: &Location) -> Option<Step> {
    Step::new(Move::new(location.padding()?, 0), None).ok()
}

impl MacroAssembler {
    /// Moves `size` bytes between operands that have been checked.
    #[track_caller]
    fn move_checked(&mut self, to: impl Into<Place>, from: impl Into<Value>, size: Element) {
        let step = Step::new(Move::new(to, from).sized(size), None);
        self.resolve(&[step.expect("the operands have been checked")]);
    }

    /// Converts the float `from` of `from_size` to one of `to_size`, and stores that.
    #[track_caller]
    pub(super) fn convert_float(
        &mut self,
        to: Mem,
        to_size: Element,
        from: Value,
        from_size: Element,
    ) -> Result<(), &'static str> {
        let through = self.vector_temporary(from.registers(), &"converting a variadic float");
        let (source, converted) = (through.scalar(from_size), through.scalar(to_size));
        self.resolve(&[Step::new(Move::new(source, from).sized(from_size), None)?]);
        self.raw.fcvt(converted, source);
        self.str(converted, to);
        Ok(())
    }

    /// Stores the value that is in the pieces of `location` at `to`. Pieces on the stack are above
    /// `incoming`.
    #[track_caller]
    pub(super) fn store_pieces(&mut self, to: Mem, location: &Location, incoming: Mem) {
        let held = self.hold(registers_of(location));
        for piece in location.pieces() {
            let to = advanced(to, piece.offset);
            let from = incoming_place(piece.storage, piece.size, incoming);
            if piece.size.is_power_of_two() {
                self.move_checked(to, from, covering(piece.size));
                continue;
            }
            let (half, second) = overlapping_halves(piece.size);
            self.move_checked(to, from, half);
            let high: Place = match from {
                Place::Register(AnyReg::General(word)) => {
                    let high = self.temporary(RegList::EMPTY, None, &"storing a C structure");
                    self.raw.lsr(high, word.x(), 8 * second as u32);
                    high.into()
                }
                Place::Memory(word) => advanced(word, second).into(),
                Place::Register(AnyReg::Float(_)) => unreachable!("no float has an odd size"),
            };
            self.move_checked(advanced(to, second), high, half);
        }
        self.let_go(held);
    }

    /// Loads the value at `from` into the pieces of `location`, which are all registers.
    #[track_caller]
    pub(super) fn load_pieces(&mut self, location: &Location, from: Mem) {
        let held = self.hold(registers_of(location).with(from.base()));
        let mut pieces = Vec::from_iter(location.pieces());
        // The piece that replaces the base goes last.
        let base = Storage::General(from.base());
        if let Some(index) = pieces.iter().position(|piece| piece.storage == base) {
            let last = pieces.remove(index);
            pieces.push(last);
        }
        for piece in pieces {
            let from = advanced(from, piece.offset);
            match piece.storage {
                Storage::General(register) if !piece.size.is_power_of_two() => {
                    let (half, second) = overlapping_halves(piece.size);
                    let high = self.temporary(RegList::EMPTY, None, &"loading a C structure");
                    for (to, from) in [(high, advanced(from, second)), (register, from)] {
                        match half {
                            Element::H => self.ldrh(to.w(), from),
                            _ => self.ldr(to.w(), from),
                        }
                    }
                    self.raw
                        .orr(register, register, high.lsl(8 * second as u32));
                }
                storage => {
                    let to = place_of(storage, piece.size);
                    let request = Move::new(to, from).sized(covering(piece.size));
                    self.resolve(&Vec::from_iter(Step::new(request, location.extension())));
                }
            }
        }
        self.resolve(clear_padding(location).as_slice());
        self.let_go(held);
    }
}

fn registers_of(location: &Location) -> RegList {
    (location.pieces()).fold(RegList::EMPTY, |all, piece| match piece.storage {
        Storage::General(register) => all.with(register),
        Storage::Vector(register) => all.with(register),
        Storage::Stack(_) => all,
    })
}
