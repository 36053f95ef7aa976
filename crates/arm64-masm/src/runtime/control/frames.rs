//! The frames of a VM's own code.
//!
//! Every kind of frame begins with the same four words, and is unwound through x29 alone. On a
//! second stack the unwinder's idea of sp is then wrong, which does no harm: the frame that Rust
//! called is on the hardware stack, and finds the true sp from its own x29.

use arm64_asm::UnwindStep;
use arm64_asm::internal::Sink;
use arm64_asm::prelude::*;

use super::invoke::Count;
use crate::frame::flow::{FrameKind, Frames, State};
use crate::frame::shape::Shape;
use crate::runtime::address::Whole;
use crate::runtime::assumptions::Aspect;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::runtime::{SmiFormat, Word};
use crate::{IntoSource, MacroAssembler, Source};

/// The bytes of the caller's x29 and the return address.
pub(super) const RECORD: i32 = 16;
/// The bytes of the record and the two words below it.
pub(super) const HEAD: i32 = 32;

/// The epilogue, the longest `drop`, and `ret`.
const MOST_RETURN_BYTES: usize = 8 * 4;

/// How a VM's code uses the stack.
///
/// ```text
/// x29 + 16   the arguments, the last one first; above them the receiver, if there is one
/// x29 + 8    return address
/// x29        the caller's x29
/// x29 - 8    context, or 0
/// x29 - 16   the function, or a marker
///            locals, handlers and temporaries
/// ```
///
/// The callee drops the arguments. On the hardware stack, an odd number of words has a word of
/// zero above it, if one [`push`](MacroAssembler::push) pushed them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackLayout {
    /// `SP`, or one of x19 to x28 as a [second stack pointer](MacroAssembler::set_stack_pointer).
    pub stack_pointer: XReg,
    /// The one of x19 to x28 that has the running function's context, if the VM has contexts.
    pub context: Option<XReg>,
    /// Whether a receiver is pushed before the arguments. No count includes it.
    pub has_receiver: bool,
    /// The marker of the [entry stub](MacroAssembler::entry_stub)'s frames, and of no others.
    pub entry_marker: u64,
    /// The marker of the [adaptor](MacroAssembler::arguments_adaptor_stub)'s frames, and of no
    /// others.
    pub adaptor_marker: u64,
}

impl StackLayout {
    /// A second stack pointer in x28, the context in x27, and a receiver.
    pub const V8: Self = Self {
        stack_pointer: X28,
        context: Some(X27),
        has_receiver: true,
        entry_marker: 1 << 32,
        adaptor_marker: 10 << 32,
    };
    /// The hardware stack alone, with no context and no receiver.
    pub const PLAIN: Self = Self {
        stack_pointer: SP,
        context: None,
        has_receiver: false,
        ..Self::V8
    };

    /// V8's marker for the frame of a stub.
    pub const V8_STUB_MARKER: Word = Word::Constant(6 << 32);
    /// V8's marker for an [internal frame](MacroAssembler::enter_internal_frame).
    pub const V8_INTERNAL_MARKER: Word = Word::Constant(8 << 32);

    /// Where the last argument is, from x29.
    pub const ARGUMENTS_OFFSET: i32 = RECORD;
    /// Where the context is, from x29.
    pub const CONTEXT_OFFSET: i32 = -8;
    /// Where the function or the marker is, from x29.
    pub const MARKER_OFFSET: i32 = -16;

    /// What goes into a context slot.
    pub(super) fn context_or_zero(self) -> XReg {
        self.context.unwrap_or(XZR)
    }
}

impl Layout for StackLayout {
    fn check(&self, check: &mut Check) {
        if !self.stack_pointer.is_sp() {
            check.kept_register("StackLayout::stack_pointer", self.stack_pointer);
        }
        if let Some(context) = self.context {
            check.kept_register("StackLayout::context", context);
            check.require(
                context != self.stack_pointer,
                format_args!("`StackLayout::context` and `stack_pointer` are both {context}"),
            );
        }
        check.changing =
            check.changing | RegList::from([self.stack_pointer, self.context_or_zero()]);
        let marker = self.entry_marker;
        check.require(
            marker != self.adaptor_marker,
            format_args!("`StackLayout::entry_marker` and `adaptor_marker` are both {marker:#x}"),
        );
    }
}

/// What tells the kind of a frame that the VM builds itself.
struct Marker(StackLayout, Word);

fn is_v8_marker(marker: Word) -> bool {
    [StackLayout::V8_STUB_MARKER, StackLayout::V8_INTERNAL_MARKER].contains(&marker)
}

impl Layout for Marker {
    fn check(&self, check: &mut Check) {
        let Self(stack, marker) = *self;
        check.whole_word("marker", marker);
        // A collector reads a marker as it does a function. Any constant may be the address of a
        // function that never moves, but for those in the first page and V8's markers.
        check.marker = match marker {
            Word::Constant(value) if value < 4096 || is_v8_marker(marker) => Some(value),
            _ => None,
        };
        for reserved in [stack.entry_marker, stack.adaptor_marker] {
            check.require(
                marker != Word::Constant(reserved),
                format_args!("the marker {reserved:#x} is that of the entry stub or the adaptor"),
            );
        }
    }
}

impl MacroAssembler {
    /// Begins a function or a stub: pushes the four words of a [frame](StackLayout), and points
    /// x29 to it. `marker` is the register that has the function, or a word that tells the frame's
    /// kind. A collector reads it, so it is one of the VM's values: boxed, if the VM boxes them. The
    /// flags are kept.
    ///
    /// It begins a function for the unwinder too, so a Rust panic passes through the frame. A
    /// VM's frames never sign their return address.
    #[doc(alias = "Prologue")]
    #[track_caller]
    pub fn enter_vm_frame(&mut self, stack: StackLayout, marker: impl Into<Word>) {
        let marker = marker.into();
        // A stub's frame, with a constant for a marker, may be built in the middle of a function.
        let outer = self.state_at_prologue(matches!(marker, Word::Register(_)));
        self.build_vm_frame("enter_vm_frame", stack, marker, outer);
    }

    /// As [`enter_vm_frame`](Self::enter_vm_frame), and then pushes `code_object`, which keeps the
    /// running code alive, at x29 - 24. On the hardware stack a zero follows it.
    #[doc(alias = "EnterFrame", alias = "CodeObject")]
    #[track_caller]
    pub fn enter_internal_frame(&mut self, stack: StackLayout, marker: Word, code_object: Word) {
        let mut outer = self.state_at_prologue(false);
        if outer.frames == Frames::Outside {
            // It may be a piece of a function whose frame is not in this code.
            outer.frames = Frames::Unknown;
        }
        let layout = (self.on_vm_stack(stack), Whole("code_object", code_object));
        expand!(self, "enter_internal_frame", layout, [], {
            self.build_vm_frame("enter_internal_frame", stack, marker, outer);
            let code_object = self.word_for_store(code_object);
            match stack.stack_pointer {
                SP => self.push((code_object, XZR)),
                _ => self.push(code_object),
            }
        });
    }

    /// Leaves the frame at x29, drops the receiver, if there is one, and `count` arguments, a
    /// constant or a register, and returns. A label after it is inside the frame if code inside
    /// the frame branches there.
    ///
    /// The frame may be the caller's, or one that you built. It is an error if it is known to be an
    /// exit frame, or an ordinary frame that saves registers.
    #[track_caller]
    pub fn return_from_vm_frame(&mut self, stack: StackLayout, count: impl IntoSource) {
        let (count, receiver) = (count.into(), i64::from(stack.has_receiver));
        let layout = (self.on_vm_stack(stack), Count("count", count));
        expand!(self, "return_from_vm_frame", layout, [], {
            let inside = self.begin_leaving_vm_frame("return_from_vm_frame");
            let steps = self.raw.buffer.unwind_step_count();
            let bytes = match count {
                Source::Constant(count) => Source::Constant((count + receiver) * i64::from(WORD)),
                _ => {
                    let words = self.temporary(RegList::EMPTY, None, &"`return_from_vm_frame`");
                    self.load_count(words, count);
                    self.add(words, words, receiver);
                    words.lsl(WORD.ilog2()).into()
                }
            };
            // An island after the `ret` serves the function's body, so it comes after the recall.
            let block = self.begin_block(MOST_RETURN_BYTES);
            self.describe(UnwindStep::Remember);
            self.pop_frame();
            self.describe_no_frame();
            self.drop(bytes);
            self.ret();
            self.describe(UnwindStep::Recall);
            self.end_block(block);
            self.note_exit(inside, steps);
            self.after_jump();
        });
    }

    /// Discards the frame at x29, and restores the caller's x29 and the return address. It neither
    /// drops the arguments nor returns. The flags are kept.
    ///
    /// The frame must be one that [`return_from_vm_frame`](Self::return_from_vm_frame) can leave.
    /// What follows [has no frame](Self::has_frame), unless this one was inside another.
    #[doc(alias = "LeaveFrame")]
    #[track_caller]
    pub fn leave_vm_frame(&mut self, stack: StackLayout) {
        let layout = self.on_vm_stack(stack);
        expand!(self, "leave_vm_frame", layout, [], {
            let inside = self.begin_leaving_vm_frame("leave_vm_frame");
            self.pop_frame();
            self.note_frame_left(inside, stack.stack_pointer, Some(Shape::RECORD));
            let outside = self.frame_state();
            self.record_exit_frame_again(outside);
        });
    }

    /// [Claims](Self::claim) `unit` bytes, a power of two, times the small integer `count`, which
    /// must not be negative. The flags are kept.
    #[doc(alias = "ClaimBySMI")]
    #[track_caller]
    pub fn claim_by_smi(&mut self, format: SmiFormat, count: XReg, unit: usize) {
        expand!(
            self,
            "claim_by_smi",
            (format, Unit(unit)),
            [input("count", count)],
            |value| {
                self.smi_untag(format, value, count);
                self.claim(value.lsl(unit.ilog2()));
            }
        );
    }

    /// Gives back what [`claim_by_smi`](Self::claim_by_smi) takes.
    #[doc(alias = "DropBySMI")]
    #[track_caller]
    pub fn drop_by_smi(&mut self, format: SmiFormat, count: XReg, unit: usize) {
        expand!(
            self,
            "drop_by_smi",
            (format, Unit(unit)),
            [input("count", count)],
            |value| {
                self.smi_untag(format, value, count);
                self.drop(value.lsl(unit.ilog2()));
            }
        );
    }

    #[track_caller]
    fn build_vm_frame(
        &mut self,
        name: &'static str,
        stack: StackLayout,
        marker: Word,
        outer: State,
    ) {
        let layout = (self.on_vm_stack(stack), Marker(stack, marker));
        self.assume_marker_is_smi(name, marker);
        expand!(self, name, layout, [], {
            self.prepare_outer_frame(outer);
            self.unwind(UnwindStep::Begin);
            self.push_frame_head(marker, stack.context_or_zero());
            self.note_vm_frame(outer);
        });
    }

    /// V8's markers are small integers only under some taggings.
    #[track_caller]
    fn assume_marker_is_smi(&mut self, name: &'static str, marker: Word) {
        if is_v8_marker(marker) {
            self.assumed_tagging(name, Aspect::Markers);
        }
    }

    #[track_caller]
    pub(super) fn note_vm_frame(&mut self, outer: State) {
        self.note_frame(FrameKind::Vm, outer, Some(RECORD - HEAD));
    }

    /// Checks that `pop_frame` leaves the frame at x29, and gives the state inside it.
    #[track_caller]
    fn begin_leaving_vm_frame(&mut self, user: &str) -> State {
        let inside = self.frame_state();
        let kind = match inside.frames {
            Frames::Open(id) | Frames::Callers(id) => Some(self.open_frame(id).kind),
            _ => None,
        };
        let cause = match kind {
            Some(FrameKind::Exit { .. }) => "x29 points to an exit frame; leave that first",
            Some(FrameKind::Entry(_)) => "x29 points to the entry stub's frame",
            Some(FrameKind::Ordinary(shape)) if shape != Shape::RECORD => {
                "x29 points to an ordinary frame, which has more to restore; use `leave_frame` or \
                 `return_from`"
            }
            None if inside.frames == Frames::Left => {
                "the function has left its frame already; to leave its caller's too, say so with \
                 `set_has_frame(true)`"
            }
            _ => "",
        };
        if !cause.is_empty() {
            self.refuse_in(inside, format_args!("`{user}`: {cause}"));
        }
        self.before_epilogue(inside);
        self.forget_frame();
        inside
    }

    /// Pushes the record, `upper` and `lower`, and points x29 to the record.
    #[track_caller]
    pub(super) fn push_frame_head(&mut self, lower: Word, upper: XReg) {
        let pointer = self.stack_pointer();
        let lower = self.word_for_store(lower);
        self.forget_frame();
        if pointer.is_sp() {
            self.raw.stp(lower, upper, SP.pre_index(-HEAD));
            self.describe_cfa(SP, HEAD);
        } else {
            self.raw.sub(pointer, pointer, i64::from(HEAD));
            self.sync_sp();
            self.raw.stp(lower, upper, pointer.at(0));
        }
        self.raw.stp(FP, LR, pointer.at(HEAD - RECORD));
        self.raw.add(FP, pointer, i64::from(HEAD - RECORD));
        self.skip_frame_code();
        self.describe_frame();
    }

    /// Tells the unwinder that x29 points to the record.
    #[track_caller]
    pub(super) fn describe_frame(&mut self) {
        self.describe_cfa(FP, RECORD);
        for (register, offset) in [(FP, -RECORD), (LR, WORD as i32 - RECORD)] {
            let register = register.into();
            self.describe(UnwindStep::Saved { register, offset });
        }
    }

    #[track_caller]
    fn describe_cfa(&mut self, base: XReg, offset: i32) {
        self.describe(UnwindStep::Cfa { base, offset });
    }

    /// Records `step`, unless the code around it has no unwind steps.
    #[track_caller]
    pub(super) fn describe(&mut self, step: UnwindStep) {
        if self.raw.buffer.is_in_function() {
            self.unwind(step);
        }
    }

    /// Tells the unwinder that x29 and x30 are the caller's.
    #[track_caller]
    pub(super) fn describe_no_frame(&mut self) {
        self.describe(UnwindStep::Cfa {
            base: SP,
            offset: 0,
        });
        self.describe(UnwindStep::Restored(FP.into()));
        self.describe(UnwindStep::Restored(LR.into()));
    }

    #[track_caller]
    pub(super) fn pop_frame(&mut self) {
        let pointer = self.stack_pointer();
        self.raw.mov(pointer, FP);
        self.raw.ldp(FP, LR, pointer.post_index(RECORD));
    }

    /// A register that has `word` until the next macro.
    #[track_caller]
    pub(super) fn word_for_store(&mut self, word: Word) -> XReg {
        match word {
            Word::Constant(0) => XZR,
            Word::Register(register) => register,
            _ => {
                let spare = self.temporary(RegList::EMPTY, None, &"a word of a frame");
                self.word_in(word, spare)
            }
        }
    }
}

struct Unit(usize);

impl Layout for Unit {
    fn check(&self, check: &mut Check) {
        check.require(
            self.0.is_power_of_two(),
            format_args!("`unit` is {}, but must be a power of two", self.0),
        );
    }
}
