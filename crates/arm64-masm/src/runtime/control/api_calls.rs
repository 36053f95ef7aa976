//! Calling an embedder's callback, inside a scope for the handles that it makes.

use arm64_asm::UnwindStep;
use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use super::{ExitFrame, ExitLayout, RuntimeCalls, RuntimeFunction};
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout, Same, WORD};
use crate::runtime::{Address, Word};
use crate::{Callee, MacroAssembler};

/// Where the direct-entry stub finds the function. It outlasts a trampoline, and is no argument.
const TARGET: XReg = X9;
/// For use before and after the call.
const NEXT: XReg = X10;
const LIMIT: XReg = X11;
const TEMPORARIES: RegList = RegList::from_masks(0b111 << 9, 0);

/// What a VM keeps for the callbacks of its embedding API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ApiLayout {
    /// The exit frames.
    pub exits: ExitLayout,
    /// Has where the next handle goes.
    pub next_handle: Address,
    /// Has where the block of handles ends.
    pub handle_limit: Address,
    /// Has the depth of handle scopes, in 32 bits.
    pub scope_level: Address,
    /// The address of an `extern "C" fn(state)` that frees the blocks that the callback added.
    pub free_extensions: Word,
    /// Its argument.
    pub state: Word,
    /// Has an exception that the callback wants thrown, or else `no_exception`.
    pub scheduled_exception: Address,
    /// What `scheduled_exception` has while there is none. In V8, the hole.
    pub no_exception: Word,
    /// How `promote_exception` is called.
    pub runtime: RuntimeCalls,
    /// A function without arguments that throws the scheduled exception.
    pub promote_exception: RuntimeFunction,
    /// Where the [direct-entry stub](MacroAssembler::direct_entry_stub) is, if code can move.
    pub direct_entry: Option<Callee>,
}

impl Layout for ApiLayout {
    fn check(&self, check: &mut Check) {
        let stack = self.exits.stack;
        (self.exits, self.runtime).check(check);
        if let Some(stub) = self.direct_entry {
            check.stub("ApiLayout::direct_entry", stub, stack);
        }
        Same(stack, self.runtime.stack).check(check);
        let variables = [
            ("ApiLayout::next_handle", self.next_handle),
            ("ApiLayout::handle_limit", self.handle_limit),
            ("ApiLayout::scope_level", self.scope_level),
            ("ApiLayout::scheduled_exception", self.scheduled_exception),
        ];
        for (name, address) in variables {
            check.kept_address(name, address, stack);
        }
        check.distinct(&variables.map(|(name, address)| (name, Some(address))));
        check.kept_word("ApiLayout::free_extensions", self.free_extensions, stack);
        check.kept_word("ApiLayout::state", self.state, stack);
        check.kept_word("ApiLayout::no_exception", self.no_exception, stack);
        check.kept_word(
            "ApiLayout::promote_exception",
            self.promote_exception.address,
            stack,
        );
    }
}

/// A function that is called instead of a callback while a profiler runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profiling {
    /// Has a byte that is not 0 while the profiler runs.
    pub is_on: Address,
    /// The address of the function. It gets the callback's arguments, and so finds the callback
    /// after them if [`ApiCall::function`] is the next argument register.
    pub thunk: Word,
}

/// One call of a callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ApiCall {
    /// The one of x0 to x7 that has the callback's address.
    pub function: XReg,
    /// The exit frame that was entered. Its last [`SPILL_WORDS`](Self::SPILL_WORDS) extra words
    /// are the macro's.
    pub frame: ExitFrame,
    /// Where the callback leaves its result: an offset from x29 or sp.
    pub result: Mem,
    /// Where the context to return with is, likewise. Without it, the frame says.
    pub context: Option<Mem>,
    /// How many words to drop from the VM's stack on return.
    pub stack_words: usize,
    /// The profiler's hook, if the VM has one.
    pub profiling: Option<Profiling>,
}

impl ApiCall {
    /// The extra words that the call needs in its exit frame.
    #[doc(alias = "kCallApiFunctionSpillSpace")]
    pub const SPILL_WORDS: usize = 2;

    /// A call that returns with the frame's context, drops no words and has no profiler's hook.
    /// Set the other fields to change that.
    pub const fn new(function: XReg, frame: ExitFrame, result: Mem) -> Self {
        Self {
            function,
            frame,
            result,
            context: None,
            stack_words: 0,
            profiling: None,
        }
    }
}

struct Call(ApiLayout, ApiCall);

impl Layout for Call {
    fn check(&self, check: &mut Check) {
        let Self(api, call) = *self;
        let (function, words, stack) = (call.function, call.frame.extra_words, api.exits.stack);
        (api, call.frame).check(check);
        check.require(
            function.number() < 8,
            format_args!("`ApiCall::function` is {function}, but must be one of x0 to x7"),
        );
        check.require(
            words >= ApiCall::SPILL_WORDS,
            format_args!("the frame has {words} extra words, fewer than `ApiCall::SPILL_WORDS`"),
        );
        check.count("ApiCall::stack_words", call.stack_words);
        for slot in [Some(call.result), call.context].into_iter().flatten() {
            check.require(
                matches!((slot.base(), slot.mode()), (FP | SP, MemMode::Offset(_))),
                format_args!("the slot {slot} must be at an offset from x29 or sp"),
            );
        }
        check.require(
            call.context.is_none() || stack.context.is_some(),
            format_args!("`ApiCall::context` is given, but no `StackLayout::context`"),
        );
        if let Some(profiling) = call.profiling {
            check.kept_address("Profiling::is_on", profiling.is_on, stack);
            check.kept_word("Profiling::thunk", profiling.thunk, stack);
        }
        check.registers = check.registers | RegList::from_masks(0xff, 0) | TEMPORARIES;
    }
}

impl MacroAssembler {
    /// Ends a stub that has [entered an exit frame](Self::enter_exit_frame) and put a callback's
    /// arguments into x0 to x7.
    ///
    /// It opens a handle scope, calls the callback, closes the scope, leaves the frame, drops the
    /// arguments, and returns the result or throws the scheduled exception. Afterwards the VM's
    /// stack pointer is selected. A [mark](Emitter::mark) goes to the call.
    #[doc(alias = "CallApiFunctionAndReturn")]
    #[track_caller]
    pub fn call_api_function_and_return(&mut self, api: ApiLayout, call: ApiCall) {
        let marks = self.waiting_marks();
        let layout = (Call(api, call), self.on_stack(SP));
        expand!(self, "call_api_function_and_return", layout, [], {
            let first_spill = call.frame.extra_words - ApiCall::SPILL_WORDS;
            let spill = SP.at(ExitFrame::EXTRA_OFFSET + first_spill * WORD as usize);
            self.load_word(NEXT, Word::At(api.next_handle));
            self.load_word(LIMIT, Word::At(api.handle_limit));
            self.stp(NEXT, LIMIT, spill);
            self.add_to_scope_level(api, 1);

            self.choose_callback(call);
            self.move_marks(marks);
            match api.direct_entry {
                Some(stub) => self.call(stub),
                None => self.blr(TARGET),
            }

            self.close_handle_scope(api, spill);
            self.return_from_api_call(api, call);
        });
    }

    /// The stub that [`ApiLayout::direct_entry`] names. It calls the address in x9, with its own
    /// return address in the exit frame's lowest word, where a collector that moves the caller can
    /// update it. The stub itself must not move, and the callee takes no arguments on the stack.
    #[doc(alias = "DirectCEntryStub")]
    #[track_caller]
    pub fn direct_entry_stub(&mut self) {
        let before = self.begin_stub(SP);
        self.bti(Bti::C);
        self.str(LR, SP.at(0));
        let register = LR.into();
        self.unwind(UnwindStep::Saved {
            register,
            offset: 0,
        });
        self.blr(TARGET);
        self.ldr(LR, SP.at(0));
        self.ret();
        self.end_stub(before);
    }

    #[track_caller]
    fn choose_callback(&mut self, call: ApiCall) {
        self.mov(TARGET, call.function);
        if let Some(profiling) = call.profiling {
            let is_off = self.label();
            let flag = self.memory_at(profiling.is_on, NEXT);
            self.ldrb(NEXT.w(), flag);
            self.cbz(NEXT, is_off);
            self.load_word(TARGET, profiling.thunk);
            self.bind(is_off);
        }
    }

    #[track_caller]
    fn add_to_scope_level(&mut self, api: ApiLayout, step: i64) {
        let level = self.memory_at(api.scope_level, TARGET);
        self.ldr(NEXT.w(), level);
        self.add(NEXT.w(), NEXT.w(), step);
        self.str(NEXT.w(), level);
    }

    #[track_caller]
    fn close_handle_scope(&mut self, api: ApiLayout, spill: Mem) {
        let is_closed = self.label();
        self.add_to_scope_level(api, -1);
        self.ldp(NEXT, LIMIT, spill);
        self.store_word(NEXT, api.next_handle);
        self.jump_on_word(LIMIT, Cond::Eq, Word::At(api.handle_limit), is_closed);
        self.store_word(LIMIT, api.handle_limit);
        self.load_word(X0, api.state);
        self.load_word(TARGET, api.free_extensions);
        self.blr(TARGET);
        self.bind(is_closed);
    }

    #[track_caller]
    fn return_from_api_call(&mut self, api: ApiLayout, call: ApiCall) {
        let (mut frame, is_scheduled) = (call.frame, self.label());
        self.ldr(X0, call.result);
        if let (Some(register), Some(slot)) = (api.exits.stack.context, call.context) {
            self.ldr(register, slot);
            frame = frame.reloading_context(false);
        }
        self.leave_exit_frame(api.exits, frame);
        self.drop(call.stack_words as i64 * i64::from(WORD));
        self.load_word(NEXT, Word::At(api.scheduled_exception));
        self.jump_on_word(NEXT, Cond::Ne, api.no_exception, is_scheduled);
        self.ret();
        self.bind(is_scheduled);
        let exact = RuntimeCalls::new(api.runtime.stack, api.runtime.c_entry);
        self.tail_call_runtime(exact, api.promote_exception, 0);
    }
}
