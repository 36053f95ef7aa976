//! Calling a VM's functions, through the adaptor if the number of arguments is not theirs.

use arm64_asm::prelude::*;

use super::StackLayout;
use super::transfer::Transfer;
use crate::runtime::Tagging;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout};
use crate::{Callee, IntoSource, MacroAssembler, Source, WaitingMarks};

// Where the callee and the adaptor find their operands.
pub(super) const ACTUAL: XReg = X0;
pub(super) const FUNCTION: XReg = X1;
pub(super) const EXPECTED: XReg = X2;
pub(super) const ENTRY: XReg = X3;
const OPERANDS: RegList = RegList::from_masks(0b1111, 0);

/// How a VM calls its functions.
///
/// The caller pushes the receiver, if there is one, and the arguments in order. The callee gets
/// the number of arguments that the caller pushed in x0, and its function in x1. On the stack it
/// finds as many as it expects, and drops them before it returns its result in x0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InvokeLayout {
    /// The stack pointer and the context.
    pub stack: StackLayout,
    /// Where the [adaptor](MacroAssembler::arguments_adaptor_stub) is.
    pub adaptor: Callee,
}

impl Layout for InvokeLayout {
    fn check(&self, check: &mut Check) {
        check.stub("InvokeLayout::adaptor", self.adaptor, self.stack);
    }
}

/// What a call reads from a function object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CalleeLayout {
    /// How the function and its shared part are tagged.
    pub tagging: Tagging,
    /// The offset of the address of its first instruction.
    pub entry: u32,
    /// The offset of its context, if a call should load that.
    pub context: Option<u32>,
    /// The offset of the object that has the parameter count, unless the function itself has it.
    pub shared: Option<u32>,
    /// The offset of the parameter count: an `i32`, with -1 for [any](ParameterCount::Any).
    pub parameter_count: u32,
}

impl CalleeLayout {
    /// V8's functions.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        entry: 24,
        context: Some(48),
        shared: Some(40),
        parameter_count: 108,
    };
}

impl Layout for CalleeLayout {
    fn check(&self, check: &mut Check) {
        let tagging = self.tagging;
        tagging.check(check);
        let count = self.parameter_count;
        check.require(
            count % 4 == 0,
            format_args!("`CalleeLayout::parameter_count` is {count}, but must be a multiple of 4"),
        );
        let second = match self.shared {
            Some(shared) => tagging.slot("CalleeLayout::shared", shared),
            None => tagging.part("CalleeLayout::parameter_count", count, 4),
        };
        let entry = tagging.part("CalleeLayout::entry", self.entry, 8);
        match self.context {
            Some(context) => {
                check.fields(&[
                    entry,
                    second,
                    tagging.slot("CalleeLayout::context", context),
                ]);
            }
            None => check.fields(&[entry, second]),
        }
    }
}

/// Whether control comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Invoke {
    /// Call. It has one return address, and a [mark](Emitter::mark) goes to the instruction before
    /// that.
    Call,
    /// Jump, so that the callee returns to x30.
    Jump,
}

/// How many arguments a function expects, without the receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterCount {
    /// So many.
    Constant(usize),
    /// As many as the register has, or any if that is negative.
    Register(XReg),
    /// However many there are, which it learns from x0.
    Any,
}

impl ParameterCount {
    fn source(self) -> Source {
        match self {
            Self::Constant(count) => Source::Constant(count as i64),
            Self::Register(register) => register.into(),
            Self::Any => Source::Constant(-1),
        }
    }
}

impl Layout for ParameterCount {
    fn check(&self, check: &mut Check) {
        if let Self::Constant(count) = *self {
            check.count("expected", count);
        }
        Operand("expected", self.source(), EXPECTED).check(check);
    }
}

/// A number of arguments.
pub(super) struct Count(pub &'static str, pub Source);

impl Layout for Count {
    fn check(&self, check: &mut Check) {
        let Self(name, count) = *self;
        let is_valid = match count {
            Source::Constant(count) => u32::try_from(count).is_ok(),
            Source::Register(register) => !register.is_sp(),
            _ => false,
        };
        check.require(
            is_valid,
            format_args!(
                "`{name}` is {count}, but must be a plain register, or from 0 to 2^32 - 1"
            ),
        );
        check.registers = check.registers | count.reads();
    }
}

/// A value that goes into its own one of x0 to x3.
struct Operand(&'static str, Source, XReg);

impl Layout for Operand {
    fn check(&self, check: &mut Check) {
        let Self(name, source, own) = *self;
        if let Some(register) = source.register() {
            check.require(
                !register.is_sp() && !OPERANDS.without(own).contains(register),
                format_args!("`{name}` is {register}, but must be {own} or one of x4 to x30"),
            );
        }
        check.registers = check.registers | OPERANDS | source.reads();
    }
}

/// The layout that checks both counts of an invocation.
fn counts(expected: ParameterCount, actual: Source) -> impl Layout {
    let actual = (Count("actual", actual), Operand("actual", actual, ACTUAL));
    (actual, expected)
}

/// The condition that a function's context has a register to go to.
struct Functions(StackLayout, CalleeLayout);

impl Layout for Functions {
    fn check(&self, check: &mut Check) {
        self.1.check(check);
        if self.1.context.is_some() {
            check.unboxed_context(self.1.tagging);
        }
        check.require(
            self.1.context.is_none() || self.0.context.is_some(),
            format_args!("`CalleeLayout::context` is given, but no `StackLayout::context`"),
        );
    }
}

impl MacroAssembler {
    /// Calls or jumps to the address in `entry`, with `actual` arguments on the stack, a constant
    /// or a register. It goes through the adaptor unless that is what the code expects.
    ///
    /// It overwrites x0, x2 and x3, and passes on x1 and x4 to x8. A register operand is in its
    /// place already (`actual` in x0, `expected` in x2, `entry` in x3), or is none of x0 to x3.
    #[doc(alias = "InvokeCode", alias = "InvokePrologue")]
    #[track_caller]
    pub fn invoke_code(
        &mut self,
        calls: InvokeLayout,
        how: Invoke,
        entry: XReg,
        expected: ParameterCount,
        actual: impl IntoSource,
    ) {
        let (marks, actual) = (self.waiting_marks(), actual.into());
        let operands = (
            counts(expected, actual),
            Operand("entry", entry.into(), ENTRY),
        );
        let layout = (self.on_vm_stack(calls.stack), (calls, operands));
        expand!(self, "invoke_code", layout, [], {
            self.mov(ENTRY, entry);
            self.load_count(ACTUAL, actual);
            self.enter_callee("invoke_code", calls, how, expected, actual, marks);
        });
    }

    /// As [`invoke_code`](Self::invoke_code), for the function object in `function`, which goes
    /// into x1. It gives the entry, the parameter count and the context. Under
    /// [`NanTags`](crate::runtime::NanTags) it is a boxed value, and a context is an error.
    ///
    /// The caller's context is not restored after a call: reload it from
    /// [its slot](StackLayout::CONTEXT_OFFSET).
    #[doc(alias = "InvokeFunction")]
    #[track_caller]
    pub fn invoke_function(
        &mut self,
        calls: InvokeLayout,
        callee: CalleeLayout,
        how: Invoke,
        function: XReg,
        actual: impl IntoSource,
    ) {
        self.invoke_object(calls, callee, how, function, None, actual.into());
    }

    /// As [`invoke_function`](Self::invoke_function), where the parameter count is known.
    #[track_caller]
    pub fn invoke_function_expecting(
        &mut self,
        calls: InvokeLayout,
        callee: CalleeLayout,
        how: Invoke,
        function: XReg,
        expected: ParameterCount,
        actual: impl IntoSource,
    ) {
        self.invoke_object(calls, callee, how, function, Some(expected), actual.into());
    }

    #[track_caller]
    fn invoke_object(
        &mut self,
        calls: InvokeLayout,
        callee: CalleeLayout,
        how: Invoke,
        function: XReg,
        known: Option<ParameterCount>,
        actual: Source,
    ) {
        let (marks, tagging) = (self.waiting_marks(), callee.tagging);
        let mut expected = known.unwrap_or(ParameterCount::Register(EXPECTED));
        let operands = (
            counts(expected, actual),
            Operand("function", function.into(), FUNCTION),
        );
        let layouts = (
            self.on_vm_stack(calls.stack),
            Functions(calls.stack, callee),
        );
        expand!(self, "invoke_function", (layouts, (calls, operands)), [], {
            // The operands first, as one may be in the context's register.
            self.mov(FUNCTION, function);
            self.load_count(ACTUAL, actual);
            if let ParameterCount::Register(register) = expected {
                self.mov(EXPECTED, register);
                expected = ParameterCount::Register(EXPECTED);
            }
            // x1 goes into the callee's frame, so it stays a value.
            if tagging.boxes_references() {
                self.assert_heap_object(tagging, FUNCTION);
            }
            let object = self.reference_in(tagging, FUNCTION, ENTRY);
            if known.is_none() {
                let mut holder = object;
                if let Some(shared) = callee.shared {
                    self.load_reference(tagging, EXPECTED, tagging.field(object, shared));
                    holder = EXPECTED;
                }
                self.ldrsw(EXPECTED, tagging.field(holder, callee.parameter_count));
            }
            if let (Some(register), Some(offset)) = (calls.stack.context, callee.context) {
                self.load_reference(tagging, register, tagging.field(object, offset));
            }
            self.ldr(ENTRY, tagging.field(object, callee.entry));
            self.enter_callee("invoke_function", calls, how, expected, actual, marks);
        });
    }

    /// A W register is taken as unsigned.
    #[track_caller]
    pub(super) fn load_count(&mut self, rd: XReg, count: Source) {
        let width = count.register().map_or(Width::W64, Reg::width);
        self.mov(rd.with_width(width), count);
    }

    /// Goes to x3 or to the adaptor, once x0 has `actual`.
    #[track_caller]
    fn enter_callee(
        &mut self,
        user: &'static str,
        calls: InvokeLayout,
        how: Invoke,
        expected: ParameterCount,
        actual: Source,
        marks: WaitingMarks,
    ) {
        let words = match actual {
            Source::Constant(count) => Some(count + i64::from(calls.stack.has_receiver)),
            _ => None,
        };
        let transfer = Transfer {
            user,
            how,
            words,
            marks,
        };
        if expected == ParameterCount::Any || expected.source() == actual {
            return self.transfer_to(transfer, ENTRY);
        }
        self.mov(EXPECTED, expected.source());
        if let (ParameterCount::Constant(_), Source::Constant(_)) = (expected, actual) {
            return self.transfer_to(transfer, calls.adaptor);
        }
        // Both ways end in the same instruction, so that a safepoint has one return address.
        let target = self.jump_register(&"an invocation").unwrap_or(IP0);
        let is_chosen = self.label();
        self.mov(target, ENTRY);
        self.cmp(ACTUAL, EXPECTED);
        self.b_cond(Cond::Eq, is_chosen);
        match calls.adaptor {
            Callee::Label(label) => self.adr(target, label),
            Callee::Absolute(address) => self.mov(target, imm(address)),
            Callee::Symbol(symbol) => self.adr(target, symbol),
            Callee::Register(register) => self.mov(target, register),
        }
        self.bind(is_chosen);
        self.transfer_to(transfer, target);
    }
}
