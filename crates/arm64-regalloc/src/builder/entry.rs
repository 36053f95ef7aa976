//! The function's entry, and what the builder knows of its own convention.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::abi::CALLEE_SAVED;
use arm64_asm::internal::RegisterBank as Bank;
use arm64_asm::prelude::*;
use arm64_masm::AnyReg;

use super::FunctionBuilder;
use super::calls::address_of;
use super::passing::{Area, is_overaligned};
use crate::analysis::Pool;
use crate::convention::{Layout, Passing, is_in_memory};
use crate::physical::{Physical, Set};
use crate::program::{Mention, Op};

/// What the builder knows of the function's own convention.
#[derive(Debug, Default)]
pub(super) struct Own {
    pub layout: Layout,
    arguments: Vec<AnyReg>,
    /// What arrived in x8, if the result goes to memory.
    pub result_address: Option<XReg>,
    /// The values of the registers that the convention preserves, and that no frame saves.
    pub kept: Vec<(AnyReg, Physical)>,
    /// Those that a return or a tail call has restored so far.
    pub restored: Set,
    /// The first macro that saves only general and vector registers around a call.
    pub first_saving_code: Option<&'static Location<'static>>,
    /// How many units the entry takes.
    pub entry_units: usize,
    /// What the callees overwrite.
    pub lost: Set,
    /// Every register that has an argument or a result, and the first call that used any.
    pub fixed: Vec<(Set, &'static Location<'static>)>,
    /// Whether the builder itself is storing an argument or a result on the stack.
    pub is_passing: bool,
    /// A mistake that a method which takes `&self` has found.
    stray: core::cell::Cell<Option<(usize, &'static Location<'static>)>>,
}

impl Own {
    pub fn pool(&self, allocatable: Set) -> Pool {
        let has_calls = !self.lost.is_empty();
        Pool {
            allocatable,
            safe: if has_calls {
                allocatable - self.lost
            } else {
                Set::EMPTY
            },
            // What a callee overwrites is saved anyway.
            costly: Set::from(self.layout.preserved & CALLEE_SAVED) - self.lost,
        }
    }
}

impl FunctionBuilder {
    /// The register that has the integer or pointer argument of this index, counting all arguments.
    /// For a structure it has the address of the function's own copy.
    ///
    /// It is an ordinary virtual register, and may be written. An integer of 8 or 16 bits is extended
    /// to 32, and the upper half of one of up to 32 bits is zero.
    #[track_caller]
    pub fn argument(&self, index: usize) -> XReg {
        match self.own.arguments.get(index) {
            Some(AnyReg::General(register)) => register.x(),
            _ => self.stray_argument(index, XZR),
        }
    }

    /// The register that has the float or vector argument of this index, counting all arguments.
    #[track_caller]
    pub fn vector_argument(&self, index: usize) -> VReg {
        match self.own.arguments.get(index) {
            Some(AnyReg::Float(register)) => register.v(),
            _ => self.stray_argument(index, V0),
        }
    }

    #[cold]
    #[track_caller]
    fn stray_argument<R>(&self, index: usize, instead: R) -> R {
        let stray = &self.own.stray;
        stray.set(stray.get().or(Some((index, Location::caller()))));
        instead
    }

    /// Records the arrival of the arguments.
    #[track_caller]
    pub(super) fn enter(&mut self) {
        self.open.location = Location::caller();
        let layout = core::mem::take(&mut self.own.layout);
        self.own.arguments.clear();
        self.own.kept.clear();
        (self.own.restored, self.own.first_saving_code) = (Set::EMPTY, None);
        self.own.fixed.clear();
        (self.own.lost, self.own.result_address) = (Set::EMPTY, None);
        self.own.stray.set(None);
        self.admit(&layout);
        self.aside(|f| {
            let parameters = &layout.parameters;
            for passing in parameters {
                let argument = f.register_for(passing);
                f.own.arguments.push(argument);
                f.expect(passing, argument.into());
            }
            if let Some(register) = layout.results.first().and_then(address_of) {
                let address = f.new_x();
                f.own.result_address = Some(address);
                f.fix(address.into(), register, Mention::WRITE);
            }
            for register in Set::from(layout.preserved - CALLEE_SAVED).iter() {
                let value: AnyReg = match register.bank() {
                    Bank::General => f.new_x().into(),
                    _ => f.new_d().into(),
                };
                f.own.kept.push((value, register));
                f.fixed.push((value, register, Mention::WRITE));
            }
            f.add_fixed(Op::Nothing("enter"), None, Set::EMPTY);
            let mut arrived = 0;
            for (index, passing) in parameters.iter().enumerate() {
                f.receive(
                    passing,
                    f.own.arguments[index].into(),
                    Area::Incoming,
                    &mut arrived,
                );
            }
        });
        self.fixed.clear();
        self.own.layout = layout;
        self.own.entry_units = self.program.units.len();
    }

    /// Reports an argument that does not exist. It comes before what followed from it.
    pub(super) fn check_arguments(&mut self) {
        let Some((index, location)) = self.own.stray.take() else {
            return;
        };
        let cause = match self.own.arguments.get(index) {
            Some(AnyReg::General(_)) => "it is no float or vector, so use `argument`",
            Some(_) => "it is a float or a vector, so use `vector_argument`",
            None => "the function has fewer, and they count from 0",
        };
        self.open.location = location;
        self.reject(format_args!("argument {index}: {cause}"));
    }

    /// No value may travel in a register that is reserved, or the system's.
    pub(super) fn check_convention_against(&mut self, reserved: Set) {
        let reserved = reserved | self.system_registers();
        let mut uses = self.own.fixed.iter();
        if let Some(&(used, location)) = uses.find(|one| !(one.0 & reserved).is_empty()) {
            self.open.location = location;
            let registers = (used & reserved).list();
            self.reject(format_args!(
                "the convention uses {registers:?}, which are reserved"
            ));
        }
    }

    /// A new register for the argument that arrives so.
    pub(super) fn register_for(&mut self, passing: &Passing) -> AnyReg {
        match *passing {
            Passing::Pieces(location) if is_in_memory(location.ty()) => match location.address() {
                None if !is_overaligned(location.ty()) => self.slot_for(location.ty()).into(),
                _ => self.new_x().into(),
            },
            Passing::Pieces(location) => self.temporary(location.ty()),
            Passing::Scalar(scalar) => self.temporary(scalar.ty),
        }
    }
}
