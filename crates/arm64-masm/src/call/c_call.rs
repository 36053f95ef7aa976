//! Calls to C functions.

use alloc::vec::Vec;

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use super::{ArgumentLayout, CType, Callee};
use crate::moves::Step;
use crate::scratch::ScratchRegisters;
use crate::stack::registers::members;
use crate::stack::slots::{Direction, slots};
use crate::{AnyReg, MacroAssembler, Move, Place, Value};

/// x9 to x17 and v16 to v31: every call overwrites them, and none takes an argument in them.
const TEMPORARIES: RegList = RegList::from_masks(0x1ff << 9, 0xffff << 16);
/// Where the function's address waits if an argument may take its register.
const FUNCTION: XReg = X9;

/// A call to a C function, for [`MacroAssembler::call_c`].
///
/// Pass a structure as C does at the level of registers, or by its address.
#[derive(Clone, Debug)]
#[must_use = "give it to `call_c`"]
pub struct CCall {
    callee: Callee,
    arguments: Vec<(CType, Value)>,
    named: Option<usize>,
    indirect_result: Option<Value>,
    results: Vec<AnyReg>,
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
            (Some(false), _) => CType::F32,
            (_, Some(Element::S)) => CType::I32,
            _ => CType::I64,
        };
        self.arg_as(parameter, value)
    }

    /// Adds an argument of type `parameter`: the low bits of a general register, or so many bytes
    /// of memory. A constant must be a value of the type. Nothing is converted between integers and
    /// floats.
    pub fn arg_as(mut self, parameter: CType, value: impl Into<Value>) -> Self {
        self.arguments.push((parameter, value.into()));
        self
    }

    /// Stands for the `...` of a variadic function: the arguments after it have no name.
    pub fn variadic(mut self) -> Self {
        self.named.get_or_insert(self.arguments.len());
        self
    }

    /// Passes the address for a result that is returned in memory, in x8.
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
}

/// Whether `value` is an integer or a float. Memory may be either.
pub(crate) fn is_integer(value: Value) -> Option<bool> {
    match value {
        Value::Place(Place::Memory(_)) => None,
        Value::Place(Place::Register(register)) => Some(matches!(register, AnyReg::General(_))),
        Value::Single(_) | Value::Double(_) => Some(false),
        _ => Some(true),
    }
}

/// What gives `value` once sp is `bytes` lower.
pub(crate) fn after_lowering(value: Value, bytes: i64) -> Value {
    let moved = |memory: Mem| match (memory.base(), memory.mode()) {
        (SP, MemMode::Offset(offset)) => SP.at(offset.wrapping_add(bytes)),
        _ => memory,
    };
    match value {
        Value::Place(Place::Memory(memory)) => moved(memory).into(),
        Value::Address(memory) => Value::Address(moved(memory)),
        Value::Place(Place::Register(register)) if register.is(SP) => Value::Address(SP.at(bytes)),
        other => other,
    }
}

/// Places the next argument. Its source is given as it is once sp is `lowered`.
fn pass(
    layout: &mut ArgumentLayout,
    (parameter, value): (CType, Value),
    lowered: i64,
    is_variadic_function: bool,
) -> Result<Step, &'static str> {
    let is_variadic = layout.is_next_variadic();
    let is_resized = value.size().is_some_and(|size| size != parameter.size());
    if is_integer(value).is_some_and(|is_integer| is_integer != parameter.is_integer()) {
        return Err("one is an integer and the other is not");
    } else if is_resized && !parameter.is_integer() {
        return Err("the sizes differ");
    } else if matches!(value, Value::Integer(constant) if parameter.excludes(constant)) {
        return Err("the constant does not fit");
    } else if is_variadic && parameter == CType::F32 {
        return Err("C passes a variadic float as a double, so convert it first");
    } else if is_variadic_function && parameter == CType::V128 {
        return Err("a variadic function cannot be given a vector");
    }
    let place = layout.place(parameter);
    // Only Apple's callees rely on a named argument's extension, but it harms no other.
    let is_extended = is_variadic || matches!(place, Place::Register(_));
    let request = Move::new(place, after_lowering(value, lowered)).sized(parameter.size());
    Step::new(request, parameter.promotion().filter(|_| is_extended))
}

impl MacroAssembler {
    /// Calls a C function by the target's convention.
    ///
    /// It saves what is to be preserved, moves the arguments into place [all at
    /// once](Self::parallel_move), calls, takes the results, and restores. Operands that use sp
    /// mean sp as it is before the macro. A [mark](Emitter::mark) goes to the call itself.
    ///
    /// The flags and the other [caller-saved](Self::caller_saved) registers are lost, but scratch
    /// registers on loan and a second stack pointer are kept. The code must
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
        let results = call
            .results
            .iter()
            .fold(RegList::EMPTY, |all, result| all | result.alone());
        if !self.has_frame && !(call.whole | call.doubles).contains(LR) {
            return self.refuse(format_args!(
                "`call_c` would lose the return address: enter a frame, declare your own with \
                 `set_has_frame`, or preserve x30"
            ));
        }
        if results.contains(self.stack_pointer) {
            let pointer = self.stack_pointer;
            return self.refuse(format_args!(
                "`call_c` cannot put a result in {pointer}: it is the stack pointer"
            ));
        }
        let whole = (call.whole | self.on_loan()).with(self.stack_pointer);
        let whole = (whole & self.caller_saved(Element::Q)) - results;
        let doubles = (call.doubles & self.caller_saved(Element::D)) - results - whole;
        let quads = RegList::from_masks(0, whole.vector_mask());
        let saved =
            members(doubles | (whole - quads), Element::D).chain(members(quads, Element::Q));

        let marks = self.raw.buffer.waiting_marks();
        let pointer = core::mem::replace(&mut self.stack_pointer, SP);
        let scratch = core::mem::replace(&mut self.scratch, ScratchRegisters::of(TEMPORARIES));
        let saved_bytes = self.padded_size(slots(saved.clone(), Direction::Store));
        self.push_rising("call_c", saved.clone());
        self.pass_and_call(call, saved_bytes, marks);
        self.take_results(&call.results);
        self.pop_rising("call_c", saved);
        (self.stack_pointer, self.scratch) = (pointer, scratch);
    }

    #[track_caller]
    fn pass_and_call(&mut self, call: &CCall, saved_bytes: i64, marks: usize) {
        let mut layout = ArgumentLayout::with_named(self.target().platform(), call.named);
        let mut whole_layout = layout.clone();
        for &(parameter, _) in &call.arguments {
            whole_layout.place(parameter);
        }
        let stack_bytes = whole_layout.stack_bytes() as i64;
        let lowered = saved_bytes + stack_bytes;

        let mut steps = Vec::with_capacity(call.arguments.len() + 2);
        for (number, &argument) in (1..).zip(&call.arguments) {
            match pass(&mut layout, argument, lowered, call.named.is_some()) {
                Ok(step) => steps.push(step),
                Err(cause) => {
                    let (parameter, value) = argument;
                    return self.refuse(format_args!(
                        "argument {number} of `call_c`, {value} as {parameter:?}: {cause}"
                    ));
                }
            }
        }
        if let Some(address) = call.indirect_result {
            match Step::new(Move::new(X8, after_lowering(address, lowered)), None) {
                Ok(step) => steps.push(step),
                Err(cause) => {
                    return self.refuse(format_args!(
                        "the indirect result of `call_c`, {address}: {cause}"
                    ));
                }
            }
        }
        let mut callee = call.callee;
        let mut read = steps
            .iter()
            .fold(RegList::EMPTY, |all, step| all | step.sources());
        if let Callee::Register(register) = callee {
            read = read.with(register);
            if steps
                .iter()
                .any(|step| step.writes_any(RegList::from([register])))
            {
                steps.extend(Step::new(Move::new(FUNCTION, register), None));
                callee = FUNCTION.into();
            }
        }

        let held = self.hold(read);
        self.lower_sp_probing(stack_bytes);
        self.resolve(&steps);
        self.let_go(held);
        self.raw.buffer.move_marks(marks);
        self.call(callee);
        self.drop(stack_bytes);
    }

    #[track_caller]
    fn take_results(&mut self, results: &[AnyReg]) {
        let mut general = [X0, X1].into_iter().map(AnyReg::from);
        let mut vector = [Q0, Q1, Q2, Q3].into_iter().map(AnyReg::from);
        let mut moves = Vec::new();
        for &result in results {
            let source = match result {
                AnyReg::General(_) => general.next(),
                AnyReg::Float(_) => vector.next(),
            };
            let Some(source) = source else {
                return self.refuse(format_args!(
                    "`call_c` has no result for {result}: C returns at most two general or four \
                     floating-point registers"
                ));
            };
            moves.push(Move::new(result, source.resized(result.size())));
        }
        self.parallel_move(moves);
    }
}
