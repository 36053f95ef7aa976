//! Turning one argument or result into variables in fixed registers, and loads and stores.
//!
//! The side that has a value *gives* it before the fixed unit. The other side *expects* it in that
//! unit, and *receives* it after.

use arm64_asm::abi::{CType, Location, Piece, Storage};
use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;
use arm64_masm::{AnyReg, IntType, Place, STACK_ALIGNMENT, Source, Value};

use super::FunctionBuilder;
use crate::convention::{Passing, Scalar, is_in_memory};
use crate::program::{Mention, Op};

/// The part of the stack that has arguments and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Area {
    /// The function's own, above sp as it was on entry.
    Incoming,
    /// A callee's, above sp.
    Outgoing,
}

fn int_type(ty: CType) -> IntType {
    match ty {
        CType::I8 => IntType::I8,
        CType::U8 => IntType::U8,
        CType::I16 => IntType::I16,
        CType::U16 => IntType::U16,
        CType::I32 => IntType::U32,
        _ => IntType::U64,
    }
}

/// A type that moves a piece as a whole. One of an odd size has room for 8 bytes.
fn piece_type(piece: Piece) -> CType {
    match (piece.storage, piece.size) {
        (_, 16) => CType::V128,
        (Storage::Vector(_), 2) => CType::F16,
        (Storage::Vector(_), 4) => CType::F32,
        (Storage::Vector(_), _) => CType::F64,
        (Storage::Stack(_), 1) => CType::U8,
        (Storage::Stack(_), 2) => CType::U16,
        (Storage::Stack(_), 4) => CType::I32,
        _ => CType::I64,
    }
}

/// Whether it needs more alignment than sp has.
pub(super) fn is_overaligned(ty: CType) -> bool {
    ty.alignment() > STACK_ALIGNMENT
}

fn is_virtual(register: AnyReg) -> bool {
    match register {
        AnyReg::General(register) => register.is_virtual(),
        AnyReg::Float(register) => register.v().is_virtual(),
        _ => false,
    }
}

/// `register` at the size of `ty`, if it is of the right bank and holds all of that.
fn fitted(register: AnyReg, ty: CType) -> Option<AnyReg> {
    match (register, ty.vector_element()) {
        (AnyReg::General(general), None) if ty.size() <= 4 => Some(general.w().into()),
        _ if register.bytes() as usize != ty.size() => None,
        (AnyReg::General(_), None) | (AnyReg::Float(_), Some(_)) => Some(register),
        _ => None,
    }
}

fn register_of(value: Value) -> AnyReg {
    match value {
        Value::Place(Place::Register(register)) => register,
        _ => unreachable!("a value arrives in a register of the builder's choice"),
    }
}

fn general(register: AnyReg) -> Reg {
    match register {
        AnyReg::General(register) => register,
        _ => unreachable!("an integer has a general register"),
    }
}

fn float(register: AnyReg) -> FpReg {
    match register {
        AnyReg::Float(register) => register,
        _ => unreachable!("a float has a vector register"),
    }
}

impl Scalar {
    /// The type in which it travels.
    fn carrier(&self) -> CType {
        let ty = match self.extension {
            _ if self.is_promoted => CType::F64,
            Some(_) => CType::I32,
            None => self.ty,
        };
        match (self.storage, ty.vector_element()) {
            (Storage::General(_), Some(_)) => CType::I64,
            _ => ty,
        }
    }

    /// Whether it arrives in another bank or at another precision.
    fn is_converted(&self) -> bool {
        self.ty.vector_element().is_some() && self.carrier() != self.ty
    }
}

impl FunctionBuilder {
    /// A new register for a value of type `ty`.
    #[inline]
    pub(super) fn temporary(&mut self, ty: CType) -> AnyReg {
        match ty.vector_element() {
            Some(element) => self.new_v().scalar(element).into(),
            None if ty.size() <= 4 => self.new_w().into(),
            None => self.new_x().into(),
        }
    }

    /// The address of a stack slot for a value of type `ty`, with room for its last piece as a whole
    /// word. That takes code if the type [`is_overaligned`].
    pub(super) fn slot_for(&mut self, ty: CType) -> XReg {
        let (bytes, alignment) = (ty.size().next_multiple_of(8), ty.alignment());
        if !is_overaligned(ty) {
            return self.stack_slot(bytes);
        }
        let (slot, address) = (self.stack_slot(bytes + alignment), self.new_x());
        self.add(address, slot, alignment as i64);
        self.and(address, address, -(alignment as i64));
        address
    }

    /// Brings `value` to where `passing` has it.
    pub(super) fn give(&mut self, passing: &Passing, value: Value, area: Area) {
        match passing {
            Passing::Scalar(scalar) => {
                if let Some(register) = self.in_register(value, scalar.ty) {
                    let register = self.convert_to_carrier(register, scalar);
                    self.put(register, scalar.carrier(), scalar.storage, area);
                }
            }
            Passing::Pieces(location) => self.give_pieces(location, value, area),
        }
    }

    fn give_pieces(&mut self, location: &Location, value: Value, area: Area) {
        let (ty, copy) = (location.ty(), self.slot_for(location.ty()));
        if !is_in_memory(ty) {
            if let Some(register) = self.in_register(value, ty) {
                self.store(register, ty, copy.at(0));
            }
        } else if let Some(from) = self.memory_of(value, ty) {
            self.copy_fixed(copy.at(0), from, ty.size());
        }
        if let Some(storage) = location.address() {
            self.put(copy.into(), CType::I64, storage, area);
        }
        for piece in location.pieces() {
            let ty = piece_type(piece);
            let register = self.temporary(ty);
            self.load(register, ty, copy.at(piece.offset));
            self.put(register, ty, piece.storage, area);
        }
        // Compiled code may copy it, which the simulator reports unless it has a value.
        if let Some(padding) = location.padding() {
            let zero = self.new_x();
            self.mov(zero, 0);
            self.fix(zero.into(), Storage::General(padding), Mention::READ);
        }
    }

    /// Has the fixed unit read `register` in `storage`, or stores it on the stack.
    fn put(&mut self, register: AnyReg, ty: CType, storage: Storage, area: Area) {
        match storage {
            Storage::Stack(offset) => {
                self.own.is_passing = true;
                self.store(register, ty, SP.at(offset));
                self.own.is_passing = false;
                self.place_last_access(area);
            }
            _ => self.fix(register, storage, Mention::READ),
        }
    }

    /// The memory that is given for a structure. Anything else is an error.
    pub(super) fn memory_of(&mut self, value: Value, ty: CType) -> Option<Mem> {
        if let Value::Place(Place::Memory(memory)) = value {
            return Some(memory);
        }
        self.reject(format_args!(
            "a value of type {ty} is given as memory, such as `slot.at(0)`"
        ));
        None
    }

    /// A virtual register that has `value`. It is an error if that is not of type `ty`.
    fn in_register(&mut self, value: Value, ty: CType) -> Option<AnyReg> {
        if let Value::Place(Place::Register(register)) = value {
            let fitted = fitted(register, ty).filter(|&register| is_virtual(register));
            if fitted.is_some() {
                return fitted;
            }
        }
        let register = self.temporary(ty);
        match (value, ty) {
            (Value::Place(Place::Register(from)), _) if fitted(from, ty).is_some() => {
                self.mov(register, fitted(from, ty)?);
            }
            (Value::Place(Place::Memory(from)), _) => self.load(register, ty, from),
            (Value::Integer(value), _) if is_value_of(ty, value) => {
                self.mov(general(register), value)
            }
            (Value::Single(value), CType::F32) => self.fmov(float(register).s(), value),
            (Value::Double(value), CType::F64 | CType::F32 | CType::F16) => {
                self.fmov(float(register), value);
            }
            (Value::Vector(bits), CType::V128 | CType::F128) => {
                self.mov_vector(float(register).v(), bits);
            }
            (Value::Label(label), CType::I64) => self.adr(general(register), label),
            (Value::Symbol(symbol), CType::I64) => self.adr(general(register), symbol),
            (Value::Address(at), CType::I64) if matches!(at.mode(), MemMode::Offset(_)) => {
                let MemMode::Offset(offset) = at.mode() else {
                    return None;
                };
                self.add(general(register), at.base(), offset);
            }
            _ => return self.refuse_value(value, ty),
        }
        Some(register)
    }

    #[cold]
    fn refuse_value<T>(&mut self, value: Value, ty: CType) -> Option<T> {
        match value {
            Value::Place(Place::Register(register)) => {
                let (operand, first) = (register.operand(), self.program.first_code);
                let register = crate::listing::numbered(operand, first);
                self.reject(format_args!("{register} cannot be a value of type {ty}"));
            }
            _ => self.reject(format_args!("{value} cannot be a value of type {ty}")),
        }
        None
    }

    fn convert_to_carrier(&mut self, mut register: AnyReg, scalar: &Scalar) -> AnyReg {
        if scalar.is_promoted {
            let double = self.new_d();
            self.fcvt(double.untyped(), float(register));
            register = double.into();
        }
        match (register, scalar.storage, scalar.extension) {
            (AnyReg::General(narrow), _, Some(extend)) => {
                let extended = self.new_w();
                self.mov(extended, Source::from(narrow.extended(extend)));
                extended.into()
            }
            (AnyReg::Float(float), Storage::General(_), _) => {
                let bits = self.new_x();
                self.fmov(bits, float.d());
                bits.into()
            }
            _ => register,
        }
    }

    /// Whether a result can arrive in `target` itself.
    pub(super) fn takes_directly(&self, passing: &Passing, target: Value) -> bool {
        match (passing, target) {
            (Passing::Scalar(scalar), Value::Place(Place::Register(register))) => {
                is_virtual(register) && fitted(register, scalar.ty).is_some()
            }
            _ => false,
        }
    }

    /// Has the fixed unit write the registers in which a value arrives. `target` is its virtual
    /// register, or that of its address.
    pub(super) fn expect(&mut self, passing: &Passing, target: Value) {
        let target = register_of(target);
        let mut expect = |storage, ty: CType, register: Option<AnyReg>| {
            if !matches!(storage, Storage::Stack(_)) {
                let register = register.unwrap_or_else(|| self.temporary(ty));
                let narrow = if ty == CType::I32 { Mention::NARROW } else { 0 };
                self.fix(register, storage, Mention::WRITE | narrow);
            }
        };
        match passing {
            Passing::Scalar(scalar) if scalar.is_converted() => {
                expect(scalar.storage, scalar.carrier(), None);
            }
            Passing::Scalar(scalar) => expect(scalar.storage, scalar.ty, Some(target)),
            Passing::Pieces(location) => {
                if let Some(storage) = location.address() {
                    expect(storage, CType::I64, Some(target));
                }
                (location.pieces())
                    .for_each(|piece| expect(piece.storage, piece_type(piece), None));
            }
        }
    }

    /// Completes `target` after the fixed unit. `arrived` is the index in `fixed` of its first
    /// register, and then of the next value's.
    pub(super) fn receive(
        &mut self,
        passing: &Passing,
        target: Value,
        area: Area,
        arrived: &mut usize,
    ) {
        let target = register_of(target);
        let mut take = |f: &mut Self, storage, ty, register: Option<AnyReg>| match storage {
            Storage::Stack(offset) => {
                let register = register.and_then(|one| fitted(one, ty));
                let register = register.unwrap_or_else(|| f.temporary(ty));
                f.load(register, ty, SP.at(offset));
                f.place_last_access(area);
                register
            }
            _ => {
                *arrived += 1;
                f.fixed[*arrived - 1].0
            }
        };
        match passing {
            Passing::Scalar(scalar) if scalar.is_converted() => {
                let carried = take(self, scalar.storage, scalar.carrier(), None);
                self.convert_from_carrier(float(target), carried, scalar);
            }
            Passing::Scalar(scalar) => {
                take(self, scalar.storage, scalar.ty, Some(target));
                let is_loaded = matches!(scalar.storage, Storage::Stack(_));
                if let Some(extend) = scalar.ty.promotion().filter(|_| !is_loaded) {
                    let low = general(target).w();
                    self.mov(low, Source::from(low.extended(extend)));
                }
            }
            Passing::Pieces(location) if location.address().is_some() => {
                let storage = location.address().expect("it has one");
                take(self, storage, CType::I64, Some(target));
            }
            Passing::Pieces(location) => {
                let slot = match target {
                    AnyReg::General(address) if is_overaligned(location.ty()) => {
                        let slot = self.slot_for(location.ty());
                        self.mov(address.x(), slot);
                        slot
                    }
                    AnyReg::General(slot) => slot.x(),
                    _ => self.slot_for(location.ty()),
                };
                for piece in location.pieces() {
                    let register = take(self, piece.storage, piece_type(piece), None);
                    self.store(register, piece_type(piece), slot.at(piece.offset));
                }
                if let AnyReg::Float(vector) = target {
                    self.ldr(vector, slot.at(0));
                }
            }
        }
    }

    fn convert_from_carrier(&mut self, target: FpReg, carried: AnyReg, scalar: &Scalar) {
        let double = match carried {
            AnyReg::General(bits) => {
                let double = self.new_d();
                self.fmov(double, bits.x());
                double
            }
            _ => float(carried).d(),
        };
        match scalar.is_promoted {
            true => self.fcvt(target, double.untyped()),
            false => self.mov(target, double.v().scalar(target.element())),
        }
    }

    /// Moves a result from `arrived`, which has it or its address, to where the user wants it.
    pub(super) fn deliver(&mut self, ty: CType, arrived: Value, result: Value) {
        let arrived = register_of(arrived);
        match result {
            _ if is_in_memory(ty) => {
                if let Some(to) = self.memory_of(result, ty) {
                    self.copy_fixed(to, general(arrived).x().at(0), ty.size());
                }
            }
            Value::Place(Place::Memory(to)) => self.store(arrived, ty, to),
            Value::Place(Place::Register(to)) if fitted(to, ty).is_some() => {
                self.mov(fitted(to, ty).unwrap_or(to), arrived);
            }
            _ => {
                self.refuse_value::<()>(result, ty);
            }
        }
    }

    fn load(&mut self, register: AnyReg, ty: CType, from: Mem) {
        match register {
            AnyReg::General(register) => self.load_int(int_type(ty), register, from),
            _ => self.ldr(register, from),
        }
    }

    fn store(&mut self, register: AnyReg, ty: CType, to: Mem) {
        match register {
            AnyReg::General(register) => self.store_int(int_type(ty), register, to),
            _ => self.str(register, to),
        }
    }

    /// Says in which area the address of the last load or store is.
    fn place_last_access(&mut self, area: Area) {
        if let (Area::Incoming, Some(item)) = (area, self.program.items.last_mut()) {
            if let Op::Widened(access) = item.op {
                item.op = Op::Incoming(access);
            }
        }
    }
}

/// Whether an integer constant is a value of `ty`. One of 32 bits may have either sign.
pub(super) fn is_value_of(ty: CType, value: i64) -> bool {
    match ty {
        CType::I8 => i8::try_from(value).is_ok(),
        CType::U8 => u8::try_from(value).is_ok(),
        CType::I16 => i16::try_from(value).is_ok(),
        CType::U16 => u16::try_from(value).is_ok(),
        CType::I32 => i32::try_from(value).is_ok() || u32::try_from(value).is_ok(),
        _ => ty == CType::I64,
    }
}
