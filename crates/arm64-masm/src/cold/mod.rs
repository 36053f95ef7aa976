//! Cold code: slow paths that are written in the middle of a function and placed after it.
//!
//! A *piece* of cold code is a label, the *context* in which it was written, and a closure. Placing
//! it restores the context, binds the label and runs the closure.
//!
//! **Why closures, and no side buffer.** A side buffer would let the closure run at once, and so
//! borrow anything. But the assembler works in one pass on final offsets: it chooses a backward
//! branch by its distance, sets the islands' deadlines, pads for alignment and errata, and tells
//! the compiler its `offset`. Code that moved afterwards would need all of that done again, and
//! every kind of note moved with it, where one that was forgotten would be wrong silently. A closure
//! emits at its final offset, so whatever works elsewhere works in it. The price is that it runs
//! later: it gets the compiler's state as an argument (`queue.rs`) and cannot capture it.

mod context;
#[cfg(feature = "runtime")]
mod in_macro;
mod interner;
mod queue;
mod rules;
mod stubs;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::fmt;
use core::panic::{AssertUnwindSafe, Location};

use arm64_asm::ErrorKind;
use arm64_asm::internal::Token;
use arm64_asm::prelude::*;
use context::Context;
pub use queue::{ColdQueue, WritesColdCode};
#[cfg(feature = "runtime")]
pub(crate) use stubs::LONG_TAG;
pub use stubs::TrapStub;

use crate::{Frame, MacroAssembler};

/// Where a piece was written.
#[derive(Debug)]
struct Site {
    label: Label,
    context: Context,
    offset: u32,
    location: &'static Location<'static>,
}

type Closure = Box<dyn FnOnce(&mut MacroAssembler) + Send + Sync>;

// Boxing the site would cost each piece a second allocation.
#[allow(clippy::large_enum_variant)]
enum Piece {
    /// A closure is only ever called once, so nothing can see what a panic leaves of it.
    Closure(Site, AssertUnwindSafe<Closure>),
    /// An index into the stubs.
    Stub(u32),
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closure(site, _) => site.fmt(f),
            Self::Stub(index) => write!(f, "stub {index}"),
        }
    }
}

/// The cold code of one piece of code.
#[derive(Debug, Default)]
pub(crate) struct Cold {
    /// In the order of writing.
    pending: VecDeque<Piece>,
    stubs: stubs::Stubs,
    rules: rules::Tracker,
    is_placing: bool,
    /// Whether pieces wait whose function has had its `leave_frame`.
    awaits_next_function: bool,
}

impl Cold {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.stubs.clear();
        self.rules.clear();
        (self.is_placing, self.awaits_next_function) = (false, false);
    }

    pub fn note_function_left(&mut self) {
        self.awaits_next_function = !self.pending.is_empty();
    }
}

/// The code that is interrupted while pieces are placed.
#[derive(Debug)]
struct Interrupted {
    context: Context,
    /// Where it goes on, if it has jumped over them.
    after: Option<Label>,
    /// The identity of the code. A closure can reset the assembler.
    owner: u64,
    token: Token,
}

impl MacroAssembler {
    /// Writes a slow path here, to be placed after the function, and returns its label. It emits
    /// nothing now. Any branch reaches the label, at any distance.
    ///
    /// `emit` runs when the code is [placed](Self::place_cold_code), under what is in force here:
    /// the frame and its unwind steps, the stack pointer, the source position, the scratch
    /// registers (those that are acquired stay so), the feature scopes, the debug settings and the
    /// workarounds. For a closure that borrows, or needs your compiler, see [`WritesColdCode`].
    ///
    /// It is an error if the code runs off its end, or if a branch comes from another frame.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let back = masm.label();
    /// let saturate = masm.cold(move |masm| {
    ///     masm.mov(X0, i64::MAX);
    ///     masm.b(back);
    /// });
    /// masm.adds(X0, X0, 1);
    /// masm.b_cond(Cond::Vs, saturate);
    /// masm.bind(back);
    /// masm.ret();
    /// assert_eq!(masm.finish()?.offset_of(saturate), Some(12));
    /// # Ok::<(), arm64_masm::Error>(())
    /// ```
    #[doc(alias = "deferred", alias = "out_of_line", alias = "slow_path")]
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn cold(&mut self, emit: impl FnOnce(&mut Self) + Send + Sync + 'static) -> Label {
        let site = self.new_site();
        let label = site.label;
        let piece = Piece::Closure(site, AssertUnwindSafe(Box::new(emit)));
        self.cold_state().pending.push_back(piece);
        label
    }

    /// As [`cold`](Self::cold), for code that needs `frame`: to return from it, to add to it, or
    /// to ask for its slots. `emit` gets it back, even if the function has ended by then.
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn cold_in(
        &mut self,
        frame: &Frame,
        emit: impl FnOnce(&mut Self, &Frame) + Send + Sync + 'static,
    ) -> Label {
        self.admit_frame(frame);
        let plan = frame.plan();
        self.cold(move |masm| masm.with_frame_again(plan, emit))
    }

    /// Places the [cold code](Self::cold) and the [trap stubs](Self::trap_stub) that wait. If
    /// execution can arrive here, it jumps over them. What follows is as if they were not there.
    ///
    /// [`end_frame`](Self::end_frame) and [`finish`](Self::finish) do this, and so does the next
    /// function's label after [`leave_frame`](Self::leave_frame). Call it after a function without a
    /// frame, so that backtraces take its cold code for a part of it. Inside cold code it does nothing, as what that
    /// writes is placed right after the rest.
    #[inline]
    #[track_caller]
    pub fn place_cold_code(&mut self) {
        if (self.cold.as_ref()).is_some_and(|cold| !cold.pending.is_empty()) {
            self.place_alone();
        }
    }

    #[inline(never)]
    #[track_caller]
    fn place_alone(&mut self) {
        if let Some(interrupted) = self.interrupt() {
            self.place_pending(&interrupted);
            self.resume(interrupted);
        }
    }

    /// Places a function's cold code before `label`, if that begins the next function. Backtraces
    /// and profiles name an address by the symbol before it.
    #[inline(never)]
    #[track_caller]
    pub(crate) fn place_cold_code_before(&mut self, label: Label) {
        let may_place = self.cold_state().awaits_next_function && self.raw.islands.open_blocks == 0;
        if may_place && self.is_dead_end() && !self.is_branched_to(label) {
            self.place_cold_code();
        }
    }

    /// Places the rest, at the end of the code.
    #[inline(never)]
    #[track_caller]
    pub(crate) fn finish_cold_code(&mut self) {
        self.place_cold_code();
        self.check_stub_labels();
    }

    fn cold_state(&mut self) -> &mut Cold {
        self.cold.get_or_insert_default()
    }

    #[track_caller]
    fn new_site(&mut self) -> Site {
        let context = self.context();
        self.site_in(context)
    }

    #[track_caller]
    fn site_in(&mut self, context: Context) -> Site {
        let label = self.label();
        self.note_written(label, context.bookmark);
        Site {
            label,
            context,
            offset: self.raw.buffer.cursor(),
            location: Location::caller(),
        }
    }

    /// Makes way for pieces, unless some are being placed already or there is an error.
    #[track_caller]
    fn interrupt(&mut self) -> Option<Interrupted> {
        if self.error().is_some() || core::mem::replace(&mut self.cold_state().is_placing, true) {
            return None;
        }
        let context = self.context();
        let after = (!self.is_dead_end()).then(|| self.label());
        if let Some(after) = after {
            self.align_after_data();
            self.b(after);
        }
        Some(Interrupted {
            context,
            after,
            owner: self.raw.buffer.identity(),
            token: self.raw.buffer.open_scope("the placing of cold code"),
        })
    }

    /// Whether the code is still the one that was interrupted, and has no error.
    fn can_place(&self, interrupted: &Interrupted) -> bool {
        interrupted.owner == self.raw.buffer.identity() && self.error().is_none()
    }

    #[track_caller]
    fn place_pending(&mut self, interrupted: &Interrupted) {
        while self.can_place(interrupted) {
            match self.cold_state().pending.pop_front() {
                Some(Piece::Closure(site, AssertUnwindSafe(emit))) => {
                    let start = self.begin_piece(&site);
                    emit(self);
                    self.end_piece(&site, start, interrupted);
                }
                Some(Piece::Stub(index)) => self.place_stub(index, interrupted),
                None => return,
            }
        }
    }

    /// Returns the offset at which the piece starts.
    #[track_caller]
    fn begin_piece(&mut self, site: &Site) -> u32 {
        self.restore_context(&site.context);
        if !self.enter_cold_code(site.label, site.context.bookmark) {
            self.fail_site(
                site,
                "a branch to this cold code comes from another frame than the one that it is \
                 written in",
            );
        }
        self.raw.buffer.cursor()
    }

    #[track_caller]
    fn end_piece(&mut self, site: &Site, start: u32, interrupted: &Interrupted) {
        if !self.can_place(interrupted) {
            return;
        }
        if !self.has_path_ended() {
            return self.fail_site(
                site,
                "this cold code runs off its end: end it with a jump, a return or `unreachable`",
            );
        }
        // A later branch may lead to a label at its end, and a patchable jump may be switched off.
        if !self.is_dead_end() {
            self.align_after_data();
            self.unreachable();
        }
        for register in site.context.acquired().general() {
            self.note_release(register, start..self.raw.buffer.cursor());
        }
    }

    #[track_caller]
    fn resume(&mut self, interrupted: Interrupted) {
        let can_place = self.can_place(&interrupted);
        if !self.raw.buffer.close_scope(interrupted.token) {
            return;
        }
        let cold = self.cold_state();
        (cold.is_placing, cold.awaits_next_function) = (false, false);
        cold.stubs.stop_sharing();
        // Also after an error, since the settings outlast a reset.
        self.restore_context(&interrupted.context);
        self.leave_cold_code(
            interrupted.after.filter(|_| can_place),
            interrupted.context.bookmark,
        );
    }

    /// Whether the last instruction is a jump, and nothing can lead to the place after it.
    fn is_dead_end(&mut self) -> bool {
        let buffer = &self.raw.buffer;
        let follows_jump = self.raw.islands.follows_jump(buffer.cursor());
        let is_named = buffer.has_label_at_cursor() || buffer.has_mark(buffer.waiting_marks());
        follows_jump && !is_named && self.has_path_ended()
    }

    #[track_caller]
    fn align_after_data(&mut self) {
        if self.raw.buffer.padding(4) > 0 {
            self.align(4);
        }
    }

    fn fail_site(&mut self, site: &Site, message: &str) {
        let (kind, buffer) = (ErrorKind::UnbalancedScope, &mut self.raw.buffer);
        buffer.fail_at(kind, site.offset, site.location, format_args!("{message}"));
    }
}
