//! Calling a VM's runtime, which is written in Rust or C and may collect garbage or throw.

use arm64_asm::prelude::*;

use super::invoke::{ACTUAL, FUNCTION};
use super::transfer::Transfer;
use super::{Invoke, StackLayout};
use crate::runtime::Word;
use crate::runtime::address::Whole;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout, WORD};
use crate::{Callee, MacroAssembler};

/// How a VM calls its runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuntimeCalls {
    /// The stack pointer.
    pub stack: StackLayout,
    /// Where a [C entry stub](MacroAssembler::c_entry_stub) is. To keep the floats across a call,
    /// name one that saves them.
    pub c_entry: Callee,
    /// The result of a call with the wrong number of arguments, for a language whose programs can
    /// write one. Without it, such a call is an error.
    pub wrong_count_result: Option<Word>,
}

impl RuntimeCalls {
    /// Calls through the stub at `c_entry`, with a wrong count an error.
    pub fn new(stack: StackLayout, c_entry: impl Into<Callee>) -> Self {
        Self {
            stack,
            c_entry: c_entry.into(),
            wrong_count_result: None,
        }
    }
}

impl Layout for RuntimeCalls {
    fn check(&self, check: &mut Check) {
        self.stack.check(check);
        check.stub("RuntimeCalls::c_entry", self.c_entry, self.stack);
        if let Some(result) = self.wrong_count_result {
            check.whole_word("RuntimeCalls::wrong_count_result", result);
        }
    }
}

/// A function that the [C entry stub](MacroAssembler::c_entry_stub) can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuntimeFunction {
    pub(super) address: Word,
    arity: Option<usize>,
}

impl RuntimeFunction {
    /// The function at `address`, which takes `arity` arguments.
    pub const fn new(address: Word, arity: usize) -> Self {
        Self {
            address,
            arity: Some(arity),
        }
    }

    /// The function at `address`, which takes any number of arguments.
    pub const fn variadic(address: Word) -> Self {
        Self {
            address,
            arity: None,
        }
    }
}

impl MacroAssembler {
    /// Calls `function` with the top `count` words of the stack, drops them, and leaves the result
    /// in x0. The registers that a C function keeps are kept, and the floats that the stub saves.
    /// A [mark](Emitter::mark) goes to the call. To stop in the VM's debugger, call that.
    ///
    /// On sp, push the arguments with one [`push`](Self::push): it is an error if padding is known
    /// to be among them. So is returning afterwards without a frame.
    #[doc(alias("CallRuntime", "CallRuntimeSaveDoubles", "CallExternalReference"))]
    #[doc(alias = "DebugBreak")]
    #[track_caller]
    pub fn call_runtime(&mut self, calls: RuntimeCalls, function: RuntimeFunction, count: usize) {
        self.enter_runtime("call_runtime", calls, Invoke::Call, function, count);
    }

    /// As [`call_runtime`](Self::call_runtime), but the function returns to x30. It is an
    /// error inside a frame, unless you have set x30.
    #[doc(alias = "TailCallRuntime", alias = "TailCallExternalReference")]
    #[track_caller]
    pub fn tail_call_runtime(
        &mut self,
        calls: RuntimeCalls,
        function: RuntimeFunction,
        count: usize,
    ) {
        self.enter_runtime("tail_call_runtime", calls, Invoke::Jump, function, count);
    }

    /// Calls or jumps to the function at `address`, with the number of its arguments in x0 already.
    #[doc(alias = "JumpToExternalReference")]
    #[track_caller]
    pub fn invoke_runtime(&mut self, calls: RuntimeCalls, how: Invoke, address: Word) {
        let marks = self.waiting_marks();
        self.check_runtime_can_return("invoke_runtime", how);
        let operands = (calls, Whole("address", address));
        let layout = (operands, self.on_vm_stack(calls.stack));
        expand!(
            self,
            "invoke_runtime",
            layout,
            [],
            self.move_word(FUNCTION, address)
        );
        let transfer = Transfer {
            user: "invoke_runtime",
            how,
            words: None,
            marks,
        };
        self.transfer_to(transfer, calls.c_entry);
    }

    /// Passes `reason` to `thrower`, a function of one argument that always throws. It does not
    /// come back. A [mark](Emitter::mark) goes to the call, also in the conditional forms. So does
    /// a [stack map](Self::stack_map), to which a `reason` that is no constant is added.
    #[track_caller]
    pub fn throw_message(&mut self, calls: RuntimeCalls, thrower: RuntimeFunction, reason: Word) {
        let (marks, first) = (self.waiting_marks(), self.raw.buffer.waiting_marks());
        let may_move = !matches!(reason, Word::Constant(_) | Word::Symbol(_));
        let operands = (Whole("reason", reason), Whole("thrower", thrower.address));
        let layout = (operands, self.on_vm_stack(calls.stack));
        expand!(self, "throw_message", layout, [], {
            let reason = self.word_for_store(reason);
            match calls.stack.stack_pointer {
                SP => self.push((XZR, reason)),
                _ => self.push(reason),
            }
            if may_move {
                self.map_pushed_word("throw_message", first);
            }
            let exact = RuntimeCalls::new(calls.stack, calls.c_entry);
            self.move_marks(marks);
            self.enter_runtime("throw_message", exact, Invoke::Call, thrower, 1);
            self.unreachable();
        });
    }

    /// [Throws](Self::throw_message) if `cond` holds. If not, no register or flag changes.
    #[doc(alias = "ThrowIf")]
    #[track_caller]
    pub fn throw_message_if(
        &mut self,
        calls: RuntimeCalls,
        cond: Cond,
        thrower: RuntimeFunction,
        reason: Word,
    ) {
        let (marks, passed) = (self.waiting_marks(), self.label());
        if let Some(opposite) = cond.inverted() {
            self.b_cond(opposite, passed);
        }
        self.move_marks(marks);
        self.throw_message(calls, thrower, reason);
        self.bind(passed);
    }

    /// [Throws](Self::throw_message) if `value` is a [small integer](Self::jump_if_smi). If not,
    /// and one bit tells, no register or flag changes.
    #[doc(alias = "ThrowIfSmi")]
    #[track_caller]
    pub fn throw_message_if_smi(
        &mut self,
        calls: RuntimeCalls,
        value: XReg,
        thrower: RuntimeFunction,
        reason: Word,
    ) {
        let (marks, passed) = (self.waiting_marks(), self.label());
        self.jump_on_assumed_smi("throw_message_if_smi", value, false, passed);
        self.move_marks(marks);
        self.throw_message(calls, thrower, reason);
        self.bind(passed);
    }

    /// As [`load_word`](Self::load_word), where `word` may come from `rd` itself.
    #[track_caller]
    fn move_word(&mut self, rd: XReg, word: Word) {
        let value = self.word_in(word, rd);
        self.mov(rd, value);
    }

    #[track_caller]
    fn enter_runtime(
        &mut self,
        name: &'static str,
        calls: RuntimeCalls,
        how: Invoke,
        function: RuntimeFunction,
        count: usize,
    ) {
        let marks = self.waiting_marks();
        let Some(words) = self.admit_amount(name, "count", count) else {
            return;
        };
        self.check_runtime_can_return(name, how);
        let operands = (calls, Whole("function", function.address));
        let layout = (operands, self.on_vm_stack(calls.stack));
        let wrong_arity = function.arity.filter(|&arity| arity != count);
        match (wrong_arity, calls.wrong_count_result) {
            (None, _) => {
                // The address first, as it may be in x0.
                expand!(
                    self,
                    name,
                    layout,
                    [],
                    self.move_word(FUNCTION, function.address)
                );
                self.mov(ACTUAL, i64::from(words));
                let transfer = Transfer {
                    user: name,
                    how,
                    words: Some(words.into()),
                    marks,
                };
                self.transfer_to(transfer, calls.c_entry);
            }
            (Some(_), Some(result)) => expand!(self, name, layout, [], {
                self.move_word(X0, result);
                self.drop(i64::from(words) * i64::from(WORD));
                if how == Invoke::Jump {
                    self.ret();
                }
            }),
            (Some(arity), None) => self.refuse(format_args!(
                "`{name}`: the function takes {arity} arguments, but is given {count}"
            )),
        }
    }
}
