//! Calls to C functions.

use alloc::vec::Vec;

use arm64_asm::abi::CType;
use arm64_asm::prelude::*;

use super::Callee;
use super::argument::{Argument, ArgumentSource, is_integer};
use crate::scratch::ScratchRegisters;
use crate::stack::registers::members;
use crate::stack::slots::{Direction, slots};
use crate::{AnyReg, MacroAssembler, Place, Value};

/// x9 to x17 and v16 to v31: every call overwrites them, and none takes an argument in them.
const TEMPORARIES: RegList = RegList::from_masks(0x1ff << 9, 0xffff << 16);

/// A call to a C function, for [`MacroAssembler::call_c`].
#[derive(Clone, Debug)]
#[must_use = "give it to `call_c`"]
pub struct CCall {
    pub(super) callee: Callee,
    pub(super) arguments: Vec<Argument>,
    pub(super) named: Option<usize>,
    pub(super) indirect_result: Option<Value>,
    pub(super) results: Vec<AnyReg>,
    /// A call with more than one is refused.
    pub(super) typed_results: Vec<(CType, Place)>,
    whole: RegList,
    doubles: RegList,
}

impl CCall {
    /// A call with no arguments yet.
    pub fn new(callee: impl Into<Callee>) -> Self {
        Self {
            callee: callee.into(),
            arguments: Vec::new(),
            named: None,
            indirect_result: None,
            results: Vec::new(),
            typed_results: Vec::new(),
            whole: RegList::EMPTY,
            doubles: RegList::EMPTY,
        }
    }

    /// Adds an argument with the type of its register or float. An integer constant, an address or
    /// what is in memory is a 64-bit integer; for another type, use [`arg_as`](Self::arg_as).
    pub fn arg(self, value: impl Into<Value>) -> Self {
        let value = value.into();
        let parameter = match (is_integer(value), value.size()) {
            (Some(false), Some(Element::Q)) => CType::V128,
            (Some(false), Some(Element::D)) => CType::F64,
            (Some(false), Some(Element::H)) => CType::F16,
            (Some(false), _) => CType::F32,
            (_, Some(Element::S)) => CType::I32,
            _ => CType::I64,
        };
        self.arg_as(parameter, value)
    }

    /// Adds an argument of type `parameter`: the low bits of a register, or exactly so many bytes
    /// of memory. A constant must be a value of the type; an [`I128`](CType::I128) takes an `i64`,
    /// or any bits as a [`Value::Vector`]. Nothing is converted between integers and floats.
    ///
    /// A structure is passed by value, so the callee cannot change the original. For a value in
    /// several registers, use [`arg_parts`](Self::arg_parts).
    pub fn arg_as(self, parameter: CType, value: impl Into<Value>) -> Self {
        match (parameter, value.into()) {
            (CType::I128, Value::Integer(low)) => self.arg_parts(parameter, [low, low >> 63]),
            (CType::I128, Value::Vector(bits)) => {
                self.arg_parts(parameter, [bits as i64, (bits >> 64) as i64])
            }
            (_, value) => self.with(parameter, ArgumentSource::Whole(value)),
        }
    }

    /// Adds an argument of type `parameter` that is in several registers, constants or slots.
    ///
    /// The [parts](CType::parts) of a homogeneous aggregate are its members. Those of any other
    /// type are each 8 bytes as they would lie in memory, so an [`I128`](CType::I128) has its low
    /// half first. They are the same on every system, wherever the argument then goes.
    ///
    /// ```
    /// # use arm64_masm::{Value, prelude::*};
    /// let point = CType::structure(&[CType::F64, CType::F64]);
    /// let slice = CType::structure(&[CType::I64, CType::I64]);
    /// let call = CCall::new(X19)
    ///     .arg_parts(CType::I128, [X4, X5])
    ///     .arg_parts(point, [D3, D7])
    ///     .arg_parts(slice, [Value::from(X0), Value::from(10)]);
    /// ```
    pub fn arg_parts<V: Into<Value>>(
        self,
        parameter: CType,
        parts: impl IntoIterator<Item = V>,
    ) -> Self {
        let parts = Vec::from_iter(parts.into_iter().map(V::into));
        self.with(parameter, ArgumentSource::Parts(parts))
    }

    /// Adds the value of a W register as an unsigned 64-bit integer.
    pub(crate) fn arg_zero_extended(self, low: Value) -> Self {
        self.with(CType::I64, ArgumentSource::ZeroExtended([low, 0.into()]))
    }

    fn with(mut self, ty: CType, source: ArgumentSource) -> Self {
        self.arguments.push(Argument { ty, source });
        self
    }

    /// Stands for the `...` of a variadic function: the arguments after it have no name. C's
    /// promotions apply to them, so a `float` is converted to a `double`.
    pub fn variadic(mut self) -> Self {
        self.named.get_or_insert(self.arguments.len());
        self
    }

    /// Passes the address for a result that is returned in memory, in x8. The callee writes there
    /// directly, and assumes that nothing else that it uses is there. [`result_as`](Self::result_as)
    /// takes a result of any type to any memory.
    pub fn indirect_result(mut self, address: impl Into<Value>) -> Self {
        self.indirect_result = Some(address.into());
        self
    }

    /// Puts the result in `register`, which is then not preserved. For a result in several
    /// registers, repeat it: general ones get x0 and x1, and floating-point ones v0 to v3.
    pub fn result(mut self, register: impl Into<AnyReg>) -> Self {
        self.results.push(register.into());
        self
    }

    /// Puts a result of type `result` in memory, or in a register of its size.
    ///
    /// Exactly its bytes are written to memory, after the callee has returned, at the address as
    /// it was before the call. An 8- or 16-bit integer in a W register is extended to 32 bits,
    /// which with [`result`](Self::result) it is only on Apple's systems.
    pub fn result_as(mut self, result: CType, to: impl Into<Place>) -> Self {
        self.typed_results.push((result, to.into()));
        self
    }

    /// Keeps the `live` registers, by saving those that the callee may overwrite. Vector registers
    /// keep all 128 bits, so v8 to v15 are saved too.
    pub fn preserve(mut self, live: impl Into<RegList>) -> Self {
        self.whole = self.whole | live.into();
        self
    }

    /// As [`preserve`](Self::preserve), but keeps only the low 64 bits of vector registers.
    pub fn preserve_doubles(mut self, live: impl Into<RegList>) -> Self {
        self.doubles = self.doubles | live.into();
        self
    }

    /// The type and the address of a result that goes to memory.
    pub(super) fn stored_result(&self) -> Option<(CType, Mem)> {
        match self.typed_results[..] {
            [(ty, Place::Memory(to))] => Some((ty, to)),
            _ => None,
        }
    }

    /// The registers that are read up to the call itself.
    pub(super) fn sources(&self) -> RegList {
        let callee = match self.callee {
            Callee::Register(register) => RegList::from([register]),
            _ => RegList::EMPTY,
        };
        let values = self.arguments.iter().flat_map(Argument::values).copied();
        let stored = self.stored_result().map(|(_, to)| to.into());
        let values = values.chain(self.indirect_result).chain(stored);
        values.fold(callee, |all, value| all | value.registers())
    }

    /// The registers that get a result.
    fn result_registers(&self) -> RegList {
        let typed = self
            .typed_results
            .iter()
            .filter_map(|result| match result.1 {
                Place::Register(register) => Some(register),
                Place::Memory(_) => None,
            });
        let registers = typed.chain(self.results.iter().copied());
        registers.fold(RegList::EMPTY, |all, result| all | result.alone())
    }

    fn has_conflicting_results(&self) -> bool {
        let has_untyped = !self.results.is_empty() || self.indirect_result.is_some();
        self.typed_results.len() + usize::from(has_untyped) > 1
    }
}

impl MacroAssembler {
    /// Calls a C function by the target's convention.
    ///
    /// It saves what is to be preserved, moves the arguments into place [all at
    /// once](Self::parallel_move), calls, takes the results, and restores. Operands that use sp
    /// mean sp as it is before the macro. A [mark](Emitter::mark) goes to the call itself.
    ///
    /// The flags and the other [caller-saved](Self::caller_saved) registers are lost, but scratch
    /// registers that are acquired and a second stack pointer are kept. The code must
    /// [have a frame](Self::has_frame), or else preserve x30.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::apple());
    /// # let (snprintf, frame) = (Absolute(0x1000), masm.enter_frame(FrameLayout::new()));
    /// let call = CCall::new(snprintf).arg(X1).arg(64).arg(X0);
    /// let call = call.variadic().arg(D3).arg_as(CType::I32, SP.at(8));
    /// masm.call_c(&call.result(W5).preserve([X1, X2]));
    /// # masm.leave_frame(frame);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "CallCFunction")]
    #[track_caller]
    pub fn call_c(&mut self, call: &CCall) {
        let results = call.result_registers();
        self.admit_physical("call_c", call.whole | call.doubles);
        if call.has_conflicting_results() {
            return self.refuse(format_args!(
                "`call_c` has more than one result: `result_as` describes all of it"
            ));
        }
        if results.contains(self.stack_pointer()) {
            let pointer = self.stack_pointer();
            return self.refuse(format_args!(
                "`call_c` cannot put a result in {pointer}: it is the stack pointer"
            ));
        }
        let whole = (call.whole | self.held_registers()).with(self.stack_pointer());
        let whole = (whole & self.caller_saved(Element::Q)) - results;
        let doubles = (call.doubles & self.caller_saved(Element::D)) - results - whole;
        let quads = RegList::from_masks(0, whole.vector_mask());
        let saved =
            members(doubles | (whole - quads), Element::D).chain(members(quads, Element::Q));

        let marks = self.raw.buffer.waiting_marks();
        let before = self.use_hardware_stack();
        let scratch = core::mem::replace(&mut self.scratch, ScratchRegisters::of(TEMPORARIES));
        let saved_bytes = self.padded_size(slots(saved.clone(), Direction::Store));
        if self.raw.buffer.has_mark(marks) {
            self.map_preserved(marks, slots(saved.clone(), Direction::Store), saved_bytes);
        }
        self.push_rising("call_c", saved.clone());
        self.c_calls = self.c_calls.wrapping_add(1);
        self.pass_and_call(call, saved_bytes, marks);
        self.pop_rising("call_c", saved);
        self.scratch = scratch;
        self.end_c_call(before, whole | doubles, results);
    }
}
