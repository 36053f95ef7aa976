//! The macros that take any [`Value`]: moves that take effect at once, and printing.

use alloc::string::String;
use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;
#[cfg(doc)]
use arm64_masm::MacroAssembler;
use arm64_masm::internal::parts_of_move;
use arm64_masm::{AnyReg, Callee, Move, Place, Value};

use super::FunctionBuilder;
use super::registers::first_named;
use crate::pins::ReadValue;
use crate::{reads, writes};

/// A move that has been checked, with its size.
pub(super) type Parts = (Place, Value, Element);

impl FunctionBuilder {
    /// As [`MacroAssembler::parallel_move`], as for the arguments of a block. Memory under two base
    /// registers must be distinct, and no mark or trap site may wait for it.
    ///
    /// ```
    /// # use arm64_regalloc::prelude::*;
    /// # let mut f = FunctionBuilder::new(Target::linux(), Signature::new([CType::I64; 2], CType::I64));
    /// let (a, b) = (f.argument(0), f.argument(1));
    /// f.parallel_move([Move::new(a, b), Move::new(b, a), Move::new(a.at(8), 42)]);
    /// # f.return_value(a);
    /// # f.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn parallel_move(&mut self, moves: impl IntoIterator<Item = Move>) {
        self.open.location = Location::caller();
        if !self.open.waiting.is_empty() {
            return self.refuse("`parallel_move` takes no mark and no trap site");
        }
        let mut all = Vec::new();
        for (index, request) in moves.into_iter().enumerate() {
            match parts_of_move(request) {
                Ok(parts) => all.push(parts),
                Err(cause) => return self.refuse(format_args!("move {index}, from 0: {cause}")),
            }
        }
        if have_overlap(&all) {
            return self.refuse("two destinations of the `parallel_move` overlap");
        }
        // All that may be overwritten is read first. A store needs the registers as they were.
        for (to, from, size) in &mut all {
            let may_change = match *from {
                Value::Place(Place::Memory(_)) => true,
                Value::Place(_) | Value::Address(_) => !is_memory(*to),
                _ => false,
            };
            if may_change {
                let copy = self.register_on_the_way(*to, *size);
                self.single_move((copy.into(), *from, *size));
                *from = copy.into();
            }
        }
        all.sort_by_key(|&(to, ..)| !is_memory(to));
        for parts in all {
            self.single_move(parts);
        }
    }

    /// A new register for a value of this size that goes to `to`.
    fn register_on_the_way(&mut self, to: Place, size: Element) -> AnyReg {
        match (to, size) {
            (Place::Register(AnyReg::Float(_)), _) | (_, Element::Q) => {
                self.new_v().scalar(size).into()
            }
            (_, Element::D) => self.new_x().into(),
            _ => self.new_w().into(),
        }
    }

    #[track_caller]
    fn single_move(&mut self, (to, from, size): Parts) {
        let emit = move |masm: &mut arm64_masm::MacroAssembler, to: Place, from: Value| {
            masm.parallel_move([Move::new(to, from).sized(size)]);
        };
        if let Place::Memory(address) = to {
            self.check_store(address, size.bytes() as usize);
        }
        if let Value::Place(Place::Memory(address)) = from {
            self.check_extent(address, size.bytes() as usize);
        }
        match (to, from) {
            (Place::Register(to), Value::Place(Place::Register(from)))
                if [to, from].map(AnyReg::bytes) == [size.bytes(); 2] && size >= Element::S =>
            {
                self.mov(to, from);
            }
            (Place::Register(to), _) => {
                let pins = (writes(to), ReadValue(from));
                self.sequence("move", pins, move |masm, (to, from)| {
                    emit(masm, to.into(), from)
                });
            }
            (Place::Memory(to), _) => {
                let pins = (reads(to), ReadValue(from));
                self.sequence("move", pins, move |masm, (to, from)| {
                    emit(masm, to.into(), from)
                });
            }
            _ => self.refuse(format_args!("nothing can be moved to {to}")),
        }
    }

    /// As [`MacroAssembler::printf`]. It is an error in a function that has Z or P registers, which
    /// the call would not keep.
    #[track_caller]
    pub fn printf(&mut self, function: impl Into<Callee>, format: &str, arguments: &[Value]) {
        let (function, format) = (function.into(), String::from(format));
        self.open.location = Location::caller();
        self.check_callee(function);
        self.note_saving_code();
        let register = match function {
            Callee::Register(register) => Vec::from([reads(register)]),
            _ => Vec::new(),
        };
        let pins = (
            register,
            Vec::from_iter(arguments.iter().copied().map(ReadValue)),
        );
        self.sequence("printf", pins, move |masm, (register, arguments)| {
            let function = register.first().map_or(function, |&it| it.into());
            masm.printf(function, &format, &arguments);
        });
    }
}

fn is_memory(place: Place) -> bool {
    matches!(place, Place::Memory(_))
}

/// Whether two of the moves write one register, or the same bytes under one base.
pub(super) fn have_overlap(moves: &[Parts]) -> bool {
    let mut extents = Vec::from_iter(moves.iter().filter_map(|&(to, _, size)| {
        let (register, start, bytes) = match to {
            Place::Memory(memory) => match memory.mode() {
                MemMode::Offset(offset) => (memory.base().into(), offset, size.bytes()),
                _ => return None,
            },
            Place::Register(register) => (register.operand(), 0, 1),
            _ => return None,
        };
        let named = first_named(register)?;
        let space = (is_memory(to), named.bank as u8, named.code);
        Some((space, i128::from(start), i128::from(bytes)))
    }));
    extents.sort_unstable();
    (extents.windows(2)).any(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].1 + pair[0].2)
}
