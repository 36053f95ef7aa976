//! The function's calls and its returns.
//!
//! Each is one unit whose variables are in fixed registers. What travels on the stack, or needs a
//! conversion, is recorded around it as ordinary instructions; see [`passing`](super::passing).

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::abi::{CALLEE_SAVED, CType, Storage};
use arm64_asm::internal::{Form, RegisterBank as Bank};
use arm64_asm::operand::{Destination, Operand};
use arm64_asm::prelude::*;
use arm64_masm::{AnyReg, Callee, Place, Value};

use super::FunctionBuilder;
use super::passing::{Area, is_value_of};
use super::registers::first_named;
use crate::convention::{Layout, Passing, Scalar};
use crate::physical::{Physical, Set};
use crate::program::{Constraints, Mention, Op, Unit, UnitKind};
use crate::{Prototype, Values};

impl FunctionBuilder {
    /// Calls `callee`, a function of type `prototype`, and keeps all that is live.
    ///
    /// An argument is a register, a constant, a symbol or memory; a structure is its memory. A result
    /// goes to a register or to memory. A [mark](Emitter::mark) goes to the call itself. The flags
    /// are lost, and it is an error if the code goes on to read them before it sets them.
    ///
    /// ```
    /// # use arm64_regalloc::prelude::*;
    /// let power = Signature::new([CType::F64, CType::F64], CType::F64);
    /// let mut f = FunctionBuilder::new(Target::linux(), &power);
    /// let (x, y, cube) = (f.vector_argument(0).d(), f.vector_argument(1).d(), f.new_d());
    /// f.call(SymbolRef::new("pow"), &power, (x, 3.0), cube);
    /// f.fadd(cube, cube, y);
    /// f.return_value(cube);
    /// # f.finish().unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn call(
        &mut self,
        callee: impl Into<Callee>,
        prototype: impl Prototype,
        arguments: impl Values,
        results: impl Values,
    ) {
        prototype.lay_out(self.target().platform(), &mut self.layout);
        self.values.clear();
        arguments.append_to(&mut self.values);
        let arguments = self.values.len();
        results.append_to(&mut self.values);
        self.record_call(callee.into(), arguments);
    }

    /// Leaves the function by a jump to `callee`, whose results become its own.
    ///
    /// The callee must preserve as much as the function does, return its results in the same places,
    /// and need no more of the stack than the function's own arguments and results have. No argument
    /// may be the address of a stack slot, as the frame is gone by then.
    #[inline]
    #[track_caller]
    pub fn tail_call(
        &mut self,
        callee: impl Into<Callee>,
        prototype: impl Prototype,
        arguments: impl Values,
    ) {
        prototype.lay_out(self.target().platform(), &mut self.layout);
        self.values.clear();
        arguments.append_to(&mut self.values);
        self.record_tail_call(callee.into());
    }

    /// Returns with these results: `()`, one, or as many as the function has.
    #[inline]
    #[track_caller]
    pub fn return_value(&mut self, results: impl Values) {
        self.values.clear();
        results.append_to(&mut self.values);
        self.open.location = Location::caller();
        self.record_return();
    }

    #[track_caller]
    fn record_call(&mut self, mut callee: Callee, arguments: usize) {
        self.open.location = Location::caller();
        if self.is_simple_call(callee, arguments) {
            return self.record_simple_call(callee, arguments);
        }
        let layout = core::mem::take(&mut self.layout);
        let values = core::mem::take(&mut self.values);
        let (arguments, results) = values.split_at(arguments);
        let is_valid = self.admit(&layout)
            && self.admit_count("arguments", arguments, &layout.parameters)
            && self.admit_count("results", results, &layout.results);
        self.check_recursion(callee, &layout);
        if is_valid && results.len() > 1 {
            self.check_results(&layout.results, results);
        }
        if is_valid {
            let bytes = &mut self.program.outgoing_bytes;
            *bytes = (*bytes).max(layout.stack_bytes as u32);
            let mut targets = Vec::new();
            self.aside(|f| {
                f.give_all(&layout.parameters, arguments, Area::Outgoing);
                f.expect_results(&layout.results, results, &mut targets);
                callee = f.out_of_the_way(callee);
            });
            let first_result = self
                .fixed
                .partition_point(|fixed| fixed.2 & Mention::READ != 0);
            self.add_call(callee, layout.preserved);
            self.aside(|f| f.receive_results(&layout.results, results, &targets, first_result));
        }
        self.fixed.clear();
        (self.layout, self.values) = (layout, values);
    }

    /// Whether the call needs no conversion, no memory and no care for marks. Most are such.
    fn is_simple_call(&self, callee: Callee, arguments: usize) -> bool {
        let (layout, (arguments, results)) = (&self.layout, self.values.split_at(arguments));
        let is_direct = |(passing, value): (&Passing, &Value), may_be_constant: bool| match (
            plain_integer(passing),
            *value,
        ) {
            (Some((ty, _)), Value::Place(Place::Register(AnyReg::General(register)))) => {
                register.is_virtual() && (ty == CType::I32 || register.width() == Width::W64)
            }
            (Some((ty, _)), Value::Integer(value)) => may_be_constant && is_value_of(ty, value),
            _ => false,
        };
        let is_plain_callee = match callee {
            Callee::Register(register) => register.is_virtual(),
            callee => !matches!(callee, Callee::Label(_)),
        };
        is_plain_callee
            && !self.open.is_unusual
            && (layout.flaw.is_none() && layout.stack_bytes == 0 && results.len() <= 1)
            && (arguments.len(), results.len()) == (layout.parameters.len(), layout.results.len())
            && (layout.parameters.iter().zip(arguments)).all(|it| is_direct(it, true))
            && (layout.results.iter().zip(results)).all(|it| is_direct(it, false))
    }

    fn record_simple_call(&mut self, callee: Callee, arguments: usize) {
        for index in 0..self.values.len() {
            let (passing, flags) = match self.layout.parameters.get(index) {
                Some(passing) => (passing, Mention::READ),
                None => (&self.layout.results[index - arguments], Mention::WRITE),
            };
            let (ty, storage) = plain_integer(passing).expect("the call is simple");
            let is_narrow = ty == CType::I32;
            let width = if is_narrow { Width::W32 } else { Width::W64 };
            let (register, narrow) = match self.values[index] {
                Value::Integer(value) => {
                    let register = self.new_general(width);
                    self.record_constant(register.into(), imm(value));
                    (register, 0)
                }
                Value::Place(Place::Register(AnyReg::General(it))) if flags == Mention::READ => {
                    (it.with_width(width), 0)
                }
                Value::Place(Place::Register(AnyReg::General(it))) => {
                    (it, Mention::NARROW * u8::from(is_narrow))
                }
                _ => unreachable!("the call is simple"),
            };
            self.fix(register.into(), storage, flags | narrow);
        }
        self.add_call(callee, self.layout.preserved);
        self.fixed.clear();
    }

    fn add_call(&mut self, callee: Callee, preserved: RegList) {
        let lost = Set::ALL - preserved.into() - self.system_registers();
        self.end_run();
        self.own.lost |= lost;
        (self.open.flags, self.program.needs_frame) = (self.open.flags | Unit::CALL, true);
        self.add_fixed(Op::Call, Some(callee), lost);
    }

    #[track_caller]
    fn record_tail_call(&mut self, mut callee: Callee) {
        self.open.location = Location::caller();
        let layout = core::mem::take(&mut self.layout);
        let values = core::mem::take(&mut self.values);
        self.check_recursion(callee, &layout);
        if let Some(cause) = self.objection_to_tail_call(&layout, &values) {
            self.reject(format_args!("`tail_call`: {cause}"));
        } else if self.admit(&layout) && self.admit_count("arguments", &values, &layout.parameters)
        {
            self.aside(|f| f.give_all(&layout.parameters, &values, Area::Incoming));
            let register = layout.results.first().and_then(address_of);
            if let (Some(address), Some(register)) = (self.own.result_address, register) {
                self.fix(address.into(), register, Mention::READ);
            }
            self.aside(|f| callee = f.out_of_the_way(callee));
            self.leave(Op::TailCall, Some(callee));
        }
        (self.layout, self.values) = (layout, values);
    }

    /// Refuses a call of the function itself as one of another type. It may add variadic arguments,
    /// and leave out results.
    #[inline]
    fn check_recursion(&mut self, callee: Callee, layout: &Layout) {
        if !matches!(callee, Callee::Label(label) if label == self.entry) {
            return;
        }
        let own = &self.own.layout;
        let agrees = layout.parameters.starts_with(&own.parameters)
            && own.results.starts_with(&layout.results)
            && own.results.first().and_then(address_of)
                == layout.results.first().and_then(address_of)
            && own.owned_bytes <= layout.stack_bytes
            && (layout.preserved - own.preserved).is_empty();
        if !agrees {
            self.reject(format_args!(
                "`entry()` is called with a prototype that is not the function's own"
            ));
        }
    }

    /// Refuses results that would overwrite each other. The zero register may take any number.
    fn check_results(&mut self, passings: &[Passing], results: &[Value]) {
        let places = passings
            .iter()
            .zip(results)
            .filter_map(|(passing, &result)| {
                let size = [Element::B, Element::H, Element::S, Element::D, Element::Q]
                    .into_iter()
                    .find(|it| it.bytes() as usize == passing.ty().size())?;
                match result {
                    Value::Place(Place::Register(AnyReg::General(it))) if it.is_zero() => None,
                    Value::Place(place) => Some((place, result, size)),
                    _ => None,
                }
            });
        if super::moves::have_overlap(&Vec::from_iter(places)) {
            self.reject(format_args!("the places of two results overlap"));
        }
    }

    /// `callee`, or a copy if it is in a physical register that the call may set first.
    fn out_of_the_way(&mut self, callee: Callee) -> Callee {
        let Callee::Register(register) = callee else {
            return callee;
        };
        let physical = Physical::new(Bank::General, register.number().into());
        let is_set = self.fixed.iter().any(|fixed| fixed.1 == physical)
            || self.own.kept.iter().any(|kept| kept.1 == physical);
        if register.is_virtual() || !is_set {
            return callee;
        }
        let copy = self.new_x();
        self.mov(copy, register);
        copy.into()
    }

    fn objection_to_tail_call(&self, callee: &Layout, arguments: &[Value]) -> Option<&'static str> {
        let own = &self.own.layout;
        let is_in_registers = |passing: &Passing| match passing {
            Passing::Scalar(scalar) => !matches!(scalar.storage, Storage::Stack(_)),
            Passing::Pieces(location) => location.address().is_none(),
        };
        let drops_results = own.results.is_empty() && callee.results.iter().all(is_in_registers);
        let is_copied = |passing: &Passing| address_of(passing).is_some();
        if callee.flaw.is_some() {
            None
        } else if !(own.preserved - callee.preserved).is_empty() {
            Some("the callee does not preserve all that this function must")
        } else if own.results != callee.results && !drops_results {
            Some("the callee's results are not this function's, in the same places")
        } else if callee.owned_bytes > own.owned_bytes {
            Some("the callee's arguments need more of the stack than this function's have")
        } else if callee.parameters.iter().any(is_copied) {
            Some("a large structure is passed as a copy in the frame, which is gone by then")
        } else if arguments.iter().any(|&value| self.is_slot_address(value)) {
            Some("an argument is the address of a stack slot, which is gone by then")
        } else {
            None
        }
    }

    fn record_return(&mut self) {
        let layout = core::mem::take(&mut self.own.layout);
        let values = core::mem::take(&mut self.values);
        if values.iter().any(|&value| self.is_slot_address(value)) {
            self.reject(format_args!(
                "a result is the address of a stack slot, which is gone after the return"
            ));
        } else if self.admit_count("results", &values, &layout.results) {
            self.aside(|f| match (f.own.result_address, &layout.results[..]) {
                (Some(address), [Passing::Pieces(result)]) => {
                    if let Some(from) = f.memory_of(values[0], result.ty()) {
                        f.copy_fixed(address.at(0), from, result.ty().size());
                    }
                }
                _ => f.give_all(&layout.results, &values, Area::Incoming),
            });
            self.leave(Op::Return, None);
        }
        (self.own.layout, self.values) = (layout, values);
    }

    /// A `ret` returns from a function that has no results.
    pub(super) fn record_ret(&mut self, form: &Form, operands: &[Operand]) {
        let is_plain = form.mnemonic == "ret" && operands.iter().all(|&one| one == LR.into());
        if !is_plain || !self.own.layout.results.is_empty() {
            let mnemonic = form.mnemonic;
            return self.reject(format_args!(
                "`{mnemonic}`: end the function with `return_value`"
            ));
        }
        self.values.clear();
        self.record_return();
    }

    fn leave(&mut self, op: Op, callee: Option<Callee>) {
        for &(value, register) in &self.own.kept {
            if !self.settings.reserved.contains(register) {
                self.fixed.push((value, register, Mention::READ));
                self.own.restored.insert(register);
            }
        }
        self.close_bundle();
        self.open.flags |= Unit::ENDS;
        self.add_fixed(op, callee, Set::EMPTY);
        self.fixed.clear();
    }

    /// Has the next fixed unit read or write `variable` in the register `storage`.
    #[inline]
    pub(super) fn fix(&mut self, variable: AnyReg, storage: Storage, flags: u8) {
        let register = match storage {
            Storage::General(register) => Physical::new(Bank::General, register.number().into()),
            Storage::Vector(register) => Physical::new(Bank::Vector, register.number().into()),
            Storage::Stack(_) => unreachable!("the stack is reached by loads and stores"),
        };
        self.fixed.push((variable, register, flags));
    }

    /// Adds the unit that has the variables of `fixed`.
    pub(super) fn add_fixed(&mut self, op: Op, callee: Option<Callee>, lost: Set) {
        self.end_run();
        let (start, mut registers) = (self.program.operands.len(), Set::EMPTY);
        for index in 0..self.fixed.len() {
            let (variable, register, flags) = self.fixed[index];
            self.mention_fixed(variable, register, flags);
            if !self.own.kept.contains(&(variable, register)) {
                registers.insert(register);
            }
        }
        if !(self.own.fixed.last()).is_some_and(|&(known, _)| (registers - known).is_empty()) {
            let known = self.own.fixed.last().map_or(Set::EMPTY, |last| last.0);
            self.own.fixed.push((known | registers, self.open.location));
        }
        if let Some(callee) = callee {
            self.check_callee(callee);
            let operand = match callee {
                Callee::Register(register) if register.is_virtual() => {
                    let flags = Mention::READ | Mention::CALLEE;
                    self.mention_fixed(register.into(), Physical::X17, flags);
                    register.into()
                }
                Callee::Register(register) => {
                    self.name_physical(RegList::from([register]).into(), false);
                    register.into()
                }
                Callee::Label(label) => label.into(),
                Callee::Absolute(address) => Destination::Absolute(address).into(),
                Callee::Symbol(symbol) => symbol.into(),
                _ => return self.reject(format_args!("{callee} cannot be called")),
            };
            self.program.operands.push(operand);
        }
        let constraints = self.add_constraints(Constraints {
            lost,
            ..Constraints::default()
        });
        self.add_instruction(op, start, UnitKind::Fixed(constraints));
    }

    #[inline(always)]
    fn mention_fixed(&mut self, variable: AnyReg, register: Physical, flags: u8) {
        let count = self.program.mentions.len();
        let named = match variable {
            AnyReg::General(general) => first_named(general.into()),
            other => first_named(other.operand()),
        };
        if let Some(named) = named {
            self.mention(named, flags);
        }
        if let Some(mention) = self.program.mentions.get_mut(count) {
            mention.register = register;
        }
    }

    pub(super) fn check_callee(&mut self, callee: Callee) {
        if matches!(callee, Callee::Label(label) if label != self.entry) {
            self.reject(format_args!(
                "the only label that can be called is `entry()`"
            ));
        }
    }

    /// Notes that the open unit overwrites what a C function may. It gets the unit flags `flags`.
    pub(super) fn note_c_call(&mut self, flags: u8) {
        let lost = Set::ALL - CALLEE_SAVED.into() - self.system_registers();
        self.open.flags |= flags;
        self.own.lost |= lost;
        self.program.needs_frame |= flags & Unit::CALL != 0;
        self.lose(lost);
    }

    /// Notes that the open unit overwrites `registers`, once it has read its operands.
    pub(super) fn lose(&mut self, registers: Set) {
        self.program.written |= registers;
        (self.open.lost, self.open.is_unusual) = (self.open.lost | registers, true);
    }

    /// x18, where the system has it.
    pub(super) fn system_registers(&self) -> Set {
        Set::new(
            u32::from(self.target().platform().reserves_x18()) << 18,
            0,
            0,
        )
    }

    /// Records instructions of the builder's own, which take none of the user's marks.
    pub(super) fn aside(&mut self, record: impl FnOnce(&mut Self)) {
        self.close_bundle();
        self.end_exclusive_loop();
        let (location, waiting) = (self.open.location, core::mem::take(&mut self.open.waiting));
        let (first_item, had_error) = (self.program.items.len(), self.error().is_some());
        record(self);
        for item in &mut self.program.items[first_item..] {
            item.location = location;
        }
        if !had_error {
            arm64_asm::internal::Sink::buffer_mut(self).blame(location);
        }
        self.open.is_unusual |= !waiting.is_empty();
        (self.open.location, self.open.waiting) = (location, waiting);
        self.end_run();
    }

    pub(super) fn admit(&mut self, layout: &Layout) -> bool {
        let is_large = layout.stack_bytes > 1 << 28;
        let flaw = (layout.flaw).or(is_large.then_some("the arguments take more than 256 MiB"));
        if let Some(flaw) = flaw {
            self.reject(format_args!("{flaw}"));
        }
        flaw.is_none()
    }

    fn admit_count(&mut self, what: &str, values: &[Value], passings: &[Passing]) -> bool {
        let (given, needed) = (values.len(), passings.len());
        if given != needed {
            self.reject(format_args!(
                "the prototype has {needed} {what}, but {given} are given"
            ));
        }
        given == needed
    }

    fn give_all(&mut self, passings: &[Passing], values: &[Value], area: Area) {
        for (passing, &value) in passings.iter().zip(values) {
            self.give(passing, value, area);
        }
    }

    /// Prepares for a call's results. Those that cannot arrive in the user's own register get an
    /// entry in `targets`.
    fn expect_results(
        &mut self,
        passings: &[Passing],
        results: &[Value],
        targets: &mut Vec<Value>,
    ) {
        if let (Some(storage), [Passing::Pieces(result)]) =
            (passings.first().and_then(address_of), passings)
        {
            let slot = self.slot_for(result.ty());
            targets.push(slot.into());
            return self.fix(slot.into(), storage, Mention::READ);
        }
        for (index, (passing, &result)) in passings.iter().zip(results).enumerate() {
            let is_alone = results.len() == 1;
            let target = match self.takes_directly(passing, result) && is_alone {
                true => result,
                false => {
                    targets.push(self.register_for(passing).into());
                    targets[index]
                }
            };
            self.expect(passing, target);
        }
    }

    fn receive_results(
        &mut self,
        passings: &[Passing],
        results: &[Value],
        targets: &[Value],
        mut arrived: usize,
    ) {
        for (index, passing) in passings.iter().enumerate() {
            if address_of(passing).is_none() {
                let target = *targets.get(index).unwrap_or(&results[index]);
                self.receive(passing, target, Area::Outgoing, &mut arrived);
            }
        }
        // An address means what it did before the call, so memory is written before any register.
        for to_memory in [true, false] {
            for ((passing, &result), &target) in passings.iter().zip(results).zip(targets) {
                if matches!(result, Value::Place(Place::Memory(_))) == to_memory {
                    self.deliver(passing.ty(), target, result);
                }
            }
        }
    }
}

/// Where the address of a value that is passed by its address is.
pub(super) fn address_of(passing: &Passing) -> Option<Storage> {
    match passing {
        Passing::Pieces(location) => location.address(),
        Passing::Scalar(_) => None,
    }
}

/// The type and the register of an integer of 32 or 64 bits that travels in one as it is.
#[inline(always)]
fn plain_integer(passing: &Passing) -> Option<(CType, Storage)> {
    match *passing {
        Passing::Scalar(Scalar {
            ty: ty @ (CType::I32 | CType::I64),
            storage: storage @ Storage::General(_),
            extension: None,
            ..
        }) => Some((ty, storage)),
        _ => None,
    }
}
