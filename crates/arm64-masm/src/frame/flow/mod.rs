//! The frame state: which frames are open, where the stack pointer is in them, and which register
//! that is. Every macro that enters, leaves, addresses or calls asks it.
//!
//! **It follows control flow.** A label takes what the branches to it and the instruction before it
//! agree on, and the rest is unknown. A label that has had no branch, and follows a jump or a call
//! that may not return, gets a *presumed* state. An error there waits until a backward branch
//! proves the presumption.
//!
//! **It follows instructions that the compiler writes itself**, at no cost to the fast path: when
//! a macro asks or a label is bound, the words since the last time are read back. That begins with
//! the first macro that asks, and the code before it is never read.
//!
//! A frame macro takes the state before it emits, and sets the state afterwards.

mod cold;
mod flags;
mod instructions;
mod labels;
mod loops;
mod paths;
mod queries;
mod slot_checks;
mod stack;
mod state;
pub(crate) mod steady;
#[cfg(test)]
mod tests;
mod trap_sites;
mod unwinding;
mod word;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BinaryHeap};
use alloc::string::String;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::Buffer;
use arm64_asm::operand::{Label, XReg};
use arm64_asm::registers::SP;
pub(crate) use cold::Bookmark;
pub(crate) use paths::Loss;
#[cfg(feature = "runtime")]
pub(crate) use queries::vm::Suspended;
pub(crate) use stack::{Item, Stack};
pub(crate) use state::{FrameId, FrameKind, Frames, Link, OpenFrame, Reach, State};

use crate::RawAssembler;
use crate::stack::Untouched;

/// The stack pointer and frame that the compiler or the last macro chose. They apply at a label
/// that no branch has led to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Declared {
    pub pointer: XReg,
    pub has_frame: bool,
    /// Where the compiler itself last chose each.
    pointer_at: Option<u32>,
    has_frame_at: Option<u32>,
}

/// What has come of presuming a state at a label that no branch had led to.
#[derive(Debug, Default)]
struct Presumption {
    /// The guess at the stack pointer, if the code has moved the one that was guessed.
    moved_guess: Option<loops::Guess>,
    /// The first that rests on it.
    doubt: Option<Doubt>,
    /// How the label is reached, once a backward branch has confirmed its frame.
    confirmed: Option<Reach>,
}

/// An error that counts only if the code turns out to run in the frame that was presumed.
#[derive(Debug)]
struct Doubt {
    frames: Frames,
    at: u32,
    location: &'static Location<'static>,
    message: String,
}

impl Doubt {
    fn report(self, buffer: &mut Buffer) {
        let kind = ErrorKind::UnbalancedScope;
        buffer.fail_at(
            kind,
            self.at,
            self.location,
            format_args!("{}", self.message),
        );
    }
}

#[derive(Debug)]
pub(crate) struct Flow {
    /// The state at `position`.
    state: State,
    position: u32,
    /// Where `state` is among the remembered ones, unless it may have changed since.
    state_index: Option<u32>,
    /// The state at every label of a function's body, if that has been promised.
    body: Option<State>,
    /// Whether the code since `position` is known to leave `state` as it is.
    is_steady: bool,
    declared: Declared,
    untouched: Untouched,
    /// A register that the last instruction set to x29 plus so much.
    derived: Option<(u8, i64)>,
    /// The index of the first range of data that may not have been passed.
    next_data: usize,
    /// The offset after the jump that ended the last path.
    path_end: u32,
    /// The last path end that a new label is presumed to continue from: a `b` to a label that was
    /// unbound, or the end of a function.
    state_stands_at: u32,
    /// The offset of the last label, or after the last jump.
    last_entry: u32,
    /// The last label, until an instruction follows it.
    last_label: Option<Label>,
    /// The offset of the last label that no jump had led to, and so may begin a function, until
    /// a macro overwrites x30.
    function_label: Option<u32>,
    /// The end of the last loop whose rounds leave the stack in different states.
    last_growing_loop: u32,
    /// That of the last of those in which even the stack pointer's place differs.
    last_moving_loop: u32,

    frames: Vec<OpenFrame>,
    items: Vec<stack::Pushed>,
    /// The states of branches.
    states: Vec<State>,
    /// By the label's index.
    arrivals: Vec<Option<labels::Arrival>>,
    /// The destinations of forward branches that have no label, each with the index of its state.
    counted_branches: BinaryHeap<Reverse<(u32, u32)>>,
    /// What is known at each label, where that is not as at the label before.
    label_heads: Vec<(u32, loops::Head)>,
    /// The index of the state from which the last of those came, if it has one.
    head_index: Option<u32>,
    /// The last label that follows a jump and has had no branch.
    guess: Option<loops::Guess>,
    /// The stores that zero the padding of an ordinary frame.
    padding_stores: Vec<u32>,
    /// The stack maps that rely on the stack pointer's distance from x29, in order.
    depth_uses: Vec<loops::DepthUse>,
    /// The first frame that is built inside another while x30 leads to no place in that.
    unlinked_frame: Option<(u32, &'static Location<'static>)>,
    /// The offset after the last call.
    call_end: Option<u32>,
    /// The last label whose state is presumed only because it follows a call.
    after_call: Option<u32>,
    /// By the offsets at which a state was presumed.
    presumptions: BTreeMap<u32, Presumption>,

    description: unwinding::Description,
    trap_sites: trap_sites::TrapSites,
    questions: paths::Questions,
    overrun: Option<slot_checks::Overrun>,
    inner_uses: Vec<slot_checks::InnerUse>,
}

impl Flow {
    #[cold]
    fn boxed() -> Box<Self> {
        Box::new(Self {
            state: State::at_entry(SP),
            position: 0,
            state_index: None,
            body: None,
            is_steady: false,
            declared: Declared {
                pointer: SP,
                has_frame: false,
                pointer_at: None,
                has_frame_at: None,
            },
            untouched: Untouched::AT_ENTRY,
            derived: None,
            next_data: 0,
            path_end: 0,
            state_stands_at: 0,
            last_entry: 0,
            last_label: None,
            function_label: None,
            last_growing_loop: 0,
            last_moving_loop: 0,
            frames: Vec::new(),
            items: Vec::new(),
            states: Vec::new(),
            arrivals: Vec::new(),
            counted_branches: BinaryHeap::new(),
            label_heads: Vec::new(),
            head_index: None,
            guess: None,
            padding_stores: Vec::new(),
            depth_uses: Vec::new(),
            unlinked_frame: None,
            call_end: None,
            after_call: None,
            presumptions: BTreeMap::new(),
            description: unwinding::Description::default(),
            trap_sites: trap_sites::TrapSites::default(),
            questions: paths::Questions::default(),
            overrun: None,
            inner_uses: Vec::new(),
        })
    }

    /// Forgets the code, and keeps the memory and the declared stack pointer.
    pub fn clear(&mut self) {
        self.state = State::at_entry(self.declared.pointer);
        self.declared = Declared {
            pointer: self.declared.pointer,
            has_frame: false,
            pointer_at: None,
            has_frame_at: None,
        };
        (self.next_data, self.path_end, self.last_growing_loop) = (0, 0, 0);
        (self.derived, self.last_label, self.overrun) = (None, None, None);
        (self.state_index, self.last_moving_loop) = (None, 0);
        (self.function_label, self.state_stands_at) = (None, 0);
        (self.body, self.is_steady) = (None, false);
        self.frames.clear();
        self.items.clear();
        self.states.clear();
        self.arrivals.clear();
        self.counted_branches.clear();
        self.label_heads.clear();
        self.head_index = None;
        (self.guess, self.call_end, self.after_call) = (None, None, None);
        self.padding_stores.clear();
        self.depth_uses.clear();
        self.unlinked_frame = None;
        self.presumptions.clear();
        self.description = unwinding::Description::default();
        self.trap_sites.clear();
        self.questions.clear();
        self.inner_uses.clear();
    }

    /// Begins to follow at the cursor. No macro has opened a frame before it.
    #[cold]
    fn start(&mut self, buffer: &mut Buffer) {
        (self.position, self.last_entry) = (buffer.cursor(), 0);
        buffer.follow();
        self.untouched = match buffer.has_bound_label() {
            true => Untouched::UNKNOWN,
            false => Untouched::AT_ENTRY,
        };
        // Which of the earlier branches were in streaming mode is not known.
        let mut is_streaming = false;
        if buffer.may_have_smstart() {
            for (_, word) in buffer.instructions_from(0) {
                if let word::Action::SetStreaming(is_on) = word::decode(word).action {
                    self.state.may_be_streaming |= is_on;
                    is_streaming = is_on;
                }
            }
        }
        let has_branches_in_streaming_mode =
            self.state.may_be_streaming && buffer.has_bound_label();
        self.catch_up(buffer);
        self.state.may_be_streaming = is_streaming || has_branches_in_streaming_mode;
        // Earlier code may have built a frame by hand, and branched here from it.
        if buffer.has_bound_label() && buffer.cursor() > 0 {
            self.state.frames = Frames::Unknown;
        }
    }

    pub fn frame(&self, FrameId(index): FrameId) -> &OpenFrame {
        &self.frames[index as usize]
    }

    fn frame_mut(&mut self, FrameId(index): FrameId) -> &mut OpenFrame {
        &mut self.frames[index as usize]
    }

    /// Makes `pointer` the selected stack pointer of this path.
    fn select(&mut self, pointer: XReg) {
        if self.state.pointer != pointer {
            (self.state.pointer, self.state.stack) = (pointer, Stack::UNKNOWN);
        }
    }
}

impl RawAssembler {
    /// The frame state as far as it has been followed, which may be short of the cursor.
    #[inline]
    fn idle_flow(&mut self) -> (&mut Flow, &mut Buffer) {
        let flow = self.flow.get_or_insert_with(Flow::boxed);
        if flow.is_steady {
            flow.end_steady(&mut self.buffer);
        }
        flow.state_index = None;
        (flow, &mut self.buffer)
    }

    /// The frame state, followed up to the cursor.
    fn followed(&mut self) -> (&mut Flow, &mut Buffer) {
        let (flow, buffer) = self.idle_flow();
        match buffer.is_followed() {
            true => flow.catch_up(buffer),
            false => flow.start(buffer),
        }
        flow.state_index = None;
        (flow, buffer)
    }

    pub(crate) fn follow_to_cursor(&mut self) {
        self.followed();
    }

    /// Follows up to the cursor, unless no macro has asked yet.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        if let (Some(flow), true) = (&mut self.flow, self.buffer.is_followed()) {
            if flow.position < self.buffer.cursor() && !flow.is_steady {
                flow.catch_up(&mut self.buffer);
            }
        }
    }

    /// Passes over the instructions since [`catch_up`](Self::catch_up), which change no state.
    #[inline]
    pub(crate) fn skip_to_cursor(&mut self) {
        let cursor = self.buffer.cursor();
        if let (Some(flow), true) = (&mut self.flow, self.buffer.is_followed()) {
            if flow.position < cursor {
                flow.begin_instruction();
                (flow.position, flow.derived, flow.last_label) = (cursor, None, None);
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn bind_following(&mut self, label: Label) {
        self.buffer.bind(label);
        if self.buffer.is_followed() {
            self.follow_label(label);
        }
    }

    #[inline(never)]
    #[track_caller]
    fn follow_label(&mut self, label: Label) {
        let (index, buffer) = (self.buffer.find_index(label), &mut self.buffer);
        if let (Some(flow), Some(index), None) = (&mut self.flow, index, buffer.error()) {
            if !flow.is_steady {
                flow.bind(buffer, label, index);
            }
        }
    }

    /// Follows the rest of the code, before the last island is placed.
    #[inline]
    pub(crate) fn follow_to_end(&mut self) {
        if self.buffer.is_followed() && self.buffer.error().is_none() {
            let (flow, buffer) = self.followed();
            flow.check_slots(buffer);
            flow.check_frames_are_linked(buffer);
        }
    }

    /// Notes that a call has lost the flags. This leaves a steady state as it is.
    #[inline]
    #[track_caller]
    pub(crate) fn note_flags_lost(&mut self) {
        let call = (self.buffer.cursor(), Location::caller());
        self.lost_flags().returns.push(call);
    }

    /// Notes that the flags are again as the instruction at `saved_at` found them.
    pub(crate) fn note_flags_restored(&mut self, saved_at: u32) {
        let restored_at = self.buffer.cursor();
        self.lost_flags().restores.push((saved_at, restored_at));
    }

    #[inline]
    fn lost_flags(&mut self) -> &mut flags::LostFlags {
        let flow = self.flow.get_or_insert_with(Flow::boxed);
        &mut flow.questions.lost_flags
    }

    /// Does the checks that need the whole code.
    #[inline]
    pub(crate) fn check_paths(&mut self) {
        if let Some(flow) = &mut self.flow {
            flow.questions.answer(&mut self.buffer, &self.increments);
        }
    }
}
