//! The stubs that every VM would write in the same way.

use arm64_asm::UnwindStep;
use arm64_asm::prelude::*;

use super::checks::KEPT_BY_C;
use super::frames::HEAD;
use super::invoke::{ACTUAL, ENTRY, EXPECTED, FUNCTION};
use super::{ExitFrame, ExitLayout, HandlerKind, HandlerLayout, StackLayout};
use crate::frame::flow::Suspended;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout, Same, WORD};
use crate::runtime::{Address, Word};
use crate::{CALLEE_SAVED, FrameLayout, MacroAssembler};

/// Where an entry frame has x29 of the exit frame before it.
pub(super) const OUTER_EXIT_SLOT: i32 = -24;
/// Where an entry frame has its seal: above x29, x30, x19 to x28 and d8 to d15.
pub(super) const SEAL_SLOT: i32 = 160;
/// The seal is the frame's x29 with these bits flipped. A value in an ordinary frame may equal the
/// entry marker by chance, but none is the seal of its own address.
pub(super) const SEAL: u64 = 0x3c3c_3c3c_3c3c_3c3c;
/// Where an adaptor frame has the size of the caller's arguments.
pub(super) const ADAPTOR_BYTES_SLOT: i32 = -32;

/// x0 to x13, which the stubs name and so must not be taken as scratch registers.
const WORKING: RegList = RegList::from_masks(0x3fff, 0);

/// How an exception crosses between a VM's code and Rust.
///
/// Whichever side has it puts it into `pending` and returns `marker`. So a runtime function that
/// gets `marker` from the entry stub passes the exception on by returning that in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExceptionLayout {
    /// The try handlers.
    pub handlers: HandlerLayout,
    /// Has the exception while Rust code runs. It is a root, and is set to 0 when thrown.
    pub pending: Address,
    /// A word that is none of the VM's values.
    pub marker: Word,
    /// The exception that no catch or finally block sees, if there is one.
    pub uncatchable: Option<Word>,
}

/// What both ways between the VM and Rust need.
pub(super) struct Boundary(pub ExitLayout, pub Option<ExceptionLayout>);

impl Layout for Boundary {
    fn check(&self, check: &mut Check) {
        let Self(exits, exceptions) = *self;
        exits.check(check);
        check.registers = check.registers | WORKING;
        let Some(exceptions) = exceptions else { return };
        exceptions.handlers.check(check);
        Same(exits.stack, exceptions.handlers.stack).check(check);
        check.require(
            exceptions.handlers.top_frame == Some(exits.top_frame),
            format_args!("`HandlerLayout::top_frame` is not `ExitLayout::top_frame`"),
        );
        check.kept_address("ExceptionLayout::pending", exceptions.pending, exits.stack);
        check.kept_word("ExceptionLayout::marker", exceptions.marker, exits.stack);
        if let Some(word) = exceptions.uncatchable {
            check.kept_word("ExceptionLayout::uncatchable", word, exits.stack);
        }
        check.distinct(&[
            ("ExitLayout::top_frame", Some(exits.top_frame)),
            ("ExitLayout::saved_context", exits.saved_context),
            ("HandlerLayout::head", Some(exceptions.handlers.head)),
            ("ExceptionLayout::pending", Some(exceptions.pending)),
        ]);
    }
}

/// The registers that the entry stub sets, beside those that the layouts need.
struct Pinned<'a>(Boundary, &'a [(XReg, Word)]);

impl Layout for Pinned<'_> {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        let stack = self.0.0.stack;
        let needed = check.registers & KEPT_BY_C;
        let mut set = RegList::EMPTY;
        for &(register, value) in self.1 {
            check.kept_word("pinned", Word::Register(register), stack);
            check.word("pinned", value);
            set = set.with(register);
        }
        let unset = needed - set - RegList::from([stack.stack_pointer, stack.context_or_zero()]);
        check.require(
            unset.is_empty(),
            format_args!("the layouts use {unset:?}, which `pinned` must set"),
        );
    }
}

/// A value that a stub loads after it has overwritten the working registers.
pub(super) struct Kept(pub &'static str, pub Word, pub StackLayout);

impl Layout for Kept {
    fn check(&self, check: &mut Check) {
        check.kept_word(self.0, self.1, self.2);
        check.registers = check.registers | WORKING;
    }
}

impl MacroAssembler {
    /// Emits the function through which Rust calls the VM:
    ///
    /// ```text
    /// extern "C-unwind" fn(function: u64, receiver: u64, count: usize, arguments: *const u64, ...) -> u64
    /// ```
    ///
    /// It saves the callee-saved registers, sets the `pinned` ones in order, such as the root
    /// register, and pushes the receiver, if the VM has one, and the arguments. Then comes what
    /// `call` emits, usually [`invoke_function`](Self::invoke_function), with the count in x0, the
    /// function in x1 and the context 0. Further arguments, in x4 to x7, are there for `pinned` and
    /// for `call`. The stub returns what that leaves in x0, or [the marker](ExceptionLayout) of an
    /// exception that nothing caught.
    ///
    /// A runtime function may call it again. If Rust catches a panic that came through it, it must
    /// itself put back the variables of `exits` and the head of the handlers.
    ///
    /// As with every stub, bind a label first. Either stack pointer may be selected, and still is
    /// afterwards.
    #[doc(alias = "JSEntryStub")]
    #[track_caller]
    pub fn entry_stub(
        &mut self,
        exits: ExitLayout,
        exceptions: Option<ExceptionLayout>,
        pinned: &[(XReg, Word)],
        call: impl FnOnce(&mut Self),
    ) {
        let layout = Pinned(Boundary(exits, exceptions), pinned);
        let Some(scope) = self.begin_expansion("entry_stub", layout, &[]) else {
            return;
        };
        let before = self.begin_stub(SP);
        let frame = FrameLayout::new().uses(CALLEE_SAVED.without(FP));
        let frame = self.build_frame(frame.locals(HEAD as usize).with_bti(), true);
        for &(register, value) in pinned {
            self.load_word(register, value);
        }
        self.record_entry(exits);
        self.switch_stack_pointer(exits.stack.stack_pointer);
        let (caught, done) = (self.label(), self.label());
        if let Some(exceptions) = exceptions {
            self.push_try_handler(exceptions.handlers, HandlerKind::Entry, caught);
        }
        self.push_entry_arguments(exits.stack);
        self.end_macro(scope);

        call(self);

        expand!(self, "entry_stub", Boundary(exits, exceptions), [], {
            if let Some(exceptions) = exceptions {
                // From x29, so that it does not matter whether the arguments were dropped.
                let (pointer, handlers) = (exits.stack.stack_pointer, exceptions.handlers);
                self.sub(pointer, FP, i64::from(HEAD) + handlers.size() as i64);
                self.sync_sp();
                self.pop_try_handler(handlers);
            }
            self.bind(done);
            self.erase_entry(exits);
            self.return_from(&frame);
            if let Some(exceptions) = exceptions {
                self.bind(caught);
                self.add(FP, exits.stack.stack_pointer, i64::from(HEAD));
                self.store_word(X0, exceptions.pending);
                self.load_word(X0, exceptions.marker);
                self.b(done);
            }
        });
        self.end_frame(frame);
        self.end_stub(before);
    }

    /// Emits the stub through which [`call_runtime`](Self::call_runtime) calls a function
    ///
    /// ```text
    /// extern "C-unwind" fn(count: usize, arguments: *mut u64, state: u64) -> u64
    /// ```
    ///
    /// whose address is in x1, with the count in x0. `arguments` points to the *last* argument; the
    /// others follow it, and a collector updates them in place. The function runs in an exit frame
    /// that is `saving` some [`SavedFloats`](super::SavedFloats), or is like the [`ExitFrame`] that
    /// you give. The stub then drops the arguments, and returns the result, which may be a pair in
    /// x0 and x1, or throws if that is [the marker](ExceptionLayout).
    #[doc(alias = "CEntryStub")]
    #[track_caller]
    pub fn c_entry_stub(
        &mut self,
        exits: ExitLayout,
        exceptions: Option<ExceptionLayout>,
        saving: impl Into<ExitFrame>,
        state: Word,
    ) {
        let layout = (
            Boundary(exits, exceptions),
            Kept("state", state, exits.stack),
        );
        let frame = saving.into().extra_words(1);
        let count = SP.at(ExitFrame::EXTRA_OFFSET);
        expand!(self, "c_entry_stub", layout, [], {
            let before = self.begin_stub(exits.stack.stack_pointer);
            self.bti(Bti::C);
            self.enter_exit_frame(exits, frame);
            self.str(ACTUAL, count);
            self.mov(X9, FUNCTION);
            self.add(X1, FP, i64::from(StackLayout::ARGUMENTS_OFFSET));
            self.load_word(X2, state);
            self.blr(X9);
            self.ldr(X2, count);
            self.leave_exit_frame(exits, frame);
            self.drop(X2.lsl(WORD.ilog2()));
            match exceptions {
                Some(exceptions) => self.return_or_throw(exceptions),
                None => self.ret(),
            }
            self.end_stub(before);
        });
    }

    /// Emits the stub that an [invocation](super::InvokeLayout) goes through when the number of
    /// arguments, in x0, is not what the code at x3 expects, in x2.
    ///
    /// It pushes a copy of the receiver and of as many arguments as are expected, with `undefined`
    /// for those that are missing, and calls the code with x0 to x8 unchanged. Then it drops the
    /// caller's arguments. Its frame has the function at x29 - 24, and the bytes of the caller's
    /// arguments and receiver at x29 - 32. With x2 negative it just jumps to the code.
    #[doc(alias = "ArgumentsAdaptorTrampoline")]
    #[track_caller]
    pub fn arguments_adaptor_stub(&mut self, stack: StackLayout, undefined: Word) {
        let layout = (stack, Kept("undefined", undefined, stack));
        let (given, wanted, filler) = (X9, X10, X11);
        expand!(self, "arguments_adaptor_stub", layout, [], {
            let before = self.begin_stub(stack.stack_pointer);
            let (adapt, receiver) = (self.label(), i64::from(stack.has_receiver));
            self.bti(Bti::C);
            self.tbz(EXPECTED, 63, adapt);
            self.tail_call(ENTRY);

            self.bind(adapt);
            self.unwind(UnwindStep::Begin);
            self.push_frame_head(
                Word::Constant(stack.adaptor_marker),
                stack.context_or_zero(),
            );
            self.add(given, ACTUAL, receiver);
            self.lsl(filler, given, WORD.ilog2());
            self.push((FUNCTION, filler));
            self.add(wanted, EXPECTED, receiver);
            self.load_word(filler, undefined);
            self.claim_words(wanted);
            self.adapt_arguments(given, wanted, filler);
            self.blr(ENTRY);

            self.ldr(given, FP.at(ADAPTOR_BYTES_SLOT));
            self.pop_frame();
            self.describe_no_frame();
            self.drop(given);
            self.ret();
            self.end_stub(before);
        });
    }

    /// Returns the settings for [`end_stub`](Self::end_stub).
    #[track_caller]
    pub(super) fn begin_stub(&mut self, pointer: XReg) -> (Suspended, RegList) {
        let unsaved = core::mem::replace(&mut self.unsaved, RegList::EMPTY);
        self.admit_stack_pointer(pointer);
        let suspended = self.suspend_frame_state(pointer);
        self.unwind(UnwindStep::Begin);
        self.note_described();
        (suspended, unsaved)
    }

    #[track_caller]
    pub(super) fn end_stub(&mut self, (suspended, unsaved): (Suspended, RegList)) {
        self.resume_frame_state(suspended);
        self.describe(UnwindStep::End);
        self.unsaved = unsaved;
    }

    /// Fills the four words of an entry frame, and marks the VM's code as running.
    #[track_caller]
    fn record_entry(&mut self, exits: ExitLayout) {
        self.mov(X9, imm(exits.stack.entry_marker));
        self.load_word(X10, exits.saved_context.map_or(Word::Constant(0), Word::At));
        self.stp(X9, X10, FP.at(StackLayout::MARKER_OFFSET));
        self.load_word(X9, Word::At(exits.top_frame));
        self.stp(XZR, X9, FP.at(OUTER_EXIT_SLOT - WORD as i32));
        self.eor(X9, FP, imm(SEAL));
        self.str(X9, FP.at(SEAL_SLOT));
        self.store_word(XZR, exits.top_frame);
        if let Some(context) = exits.stack.context {
            self.mov(context, 0);
        }
    }

    #[track_caller]
    fn erase_entry(&mut self, exits: ExitLayout) {
        if let Some(saved) = exits.saved_context {
            self.ldr(X9, FP.at(StackLayout::CONTEXT_OFFSET));
            self.store_word(X9, saved);
        }
        self.ldr(X9, FP.at(OUTER_EXIT_SLOT));
        self.store_word(X9, exits.top_frame);
        self.str(XZR, FP.at(SEAL_SLOT));
    }

    /// Turns the C arguments in x0 to x3 into those of an invocation.
    #[track_caller]
    fn push_entry_arguments(&mut self, stack: StackLayout) {
        let (function, receiver, count, array, left, value) = (X0, X1, X2, X3, X9, X10);
        let (again, done, pointer) = (self.label(), self.label(), stack.stack_pointer);
        self.add(left, count, i64::from(stack.has_receiver));
        self.claim_words(left);
        if stack.has_receiver {
            self.sub(left, left, 1);
            self.str(receiver, pointer.at(left.lsl(WORD.ilog2())));
        }
        self.cbz(left, done);
        self.bind(again);
        self.sub(left, left, 1);
        self.ldr(value, array.post_index(WORD));
        self.str(value, pointer.at(left.lsl(WORD.ilog2())));
        self.cbnz(left, again);
        self.bind(done);
        self.mov(FUNCTION, function);
        self.mov(ACTUAL, count);
    }

    /// Claims `count` words, with a zero in any padding. Fill them downwards, to meet a guard page.
    #[track_caller]
    fn claim_words(&mut self, count: XReg) {
        self.claim_to_fill(count.lsl(WORD.ilog2()));
        if self.stack_pointer().is_sp() {
            let is_even = self.label();
            self.tbz(count, 0, is_even);
            self.str(XZR, SP.at(count.lsl(WORD.ilog2())));
            self.bind(is_even);
        }
    }

    /// Fills the top `wanted` words from the caller's `given` ones, and then with `filler`.
    #[track_caller]
    fn adapt_arguments(&mut self, given: XReg, wanted: XReg, filler: XReg) {
        let (source, value, scale) = (X12, X13, WORD.ilog2());
        let (again, store, done) = (self.label(), self.label(), self.label());
        self.add(source, FP, i64::from(StackLayout::ARGUMENTS_OFFSET));
        self.cbz(wanted, done);
        self.bind(again);
        self.mov(value, filler);
        self.cbz(given, store);
        self.sub(given, given, 1);
        self.ldr(value, source.at(given.lsl(scale)));
        self.bind(store);
        self.sub(wanted, wanted, 1);
        self.str(value, self.stack_pointer().at(wanted.lsl(scale)));
        self.cbnz(wanted, again);
        self.bind(done);
    }

    #[track_caller]
    fn return_or_throw(&mut self, exceptions: ExceptionLayout) {
        let throws = self.label();
        self.jump_on_word(X0, Cond::Eq, exceptions.marker, throws);
        self.ret();
        self.bind(throws);
        self.throw_pending(exceptions);
    }

    #[track_caller]
    pub(super) fn throw_pending(&mut self, exceptions: ExceptionLayout) {
        self.load_word(X0, Word::At(exceptions.pending));
        self.store_word(XZR, exceptions.pending);
        if let Some(uncatchable) = exceptions.uncatchable {
            let is_catchable = self.label();
            self.jump_on_word(X0, Cond::Ne, uncatchable, is_catchable);
            self.throw_uncatchable(exceptions.handlers);
            self.bind(is_catchable);
        }
        self.throw(exceptions.handlers);
    }
}
