//! Which frames are open, and entering and leaving them.

use alloc::string::ToString;
use core::fmt;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::{
    Declared, Doubt, FrameId, FrameKind, Frames, Link, OpenFrame, Reach, Stack, State,
};
use crate::frame::shape::Shape;
use crate::frame::slots::SlotUses;
use crate::stack::Untouched;

/// The most bytes between a function's label and its prologue: a landing pad, and alignment to 16.
const MOST_BEFORE_PROLOGUE: u32 = 16;

impl MacroAssembler {
    /// Whether the code being emitted runs in a frame, and so may overwrite x30 with a call.
    ///
    /// At a label, it is true if the code that leads there has a frame. So a slow path after a
    /// return has one, and the next function has none.
    pub fn has_frame(&self) -> bool {
        (self.raw.flow.as_ref()).is_some_and(|flow| flow.state.has_frame)
    }

    /// Declares whether the code runs in a frame, for code that builds or leaves one by itself.
    /// Returns the previous answer.
    pub fn set_has_frame(&mut self, has_frame: bool) -> bool {
        let (flow, buffer) = self.raw.followed();
        (flow.declared.has_frame, flow.declared.has_frame_at) = (has_frame, Some(buffer.cursor()));
        if flow.state.has_frame != has_frame {
            flow.state.frames = Frames::Unknown;
        }
        core::mem::replace(&mut flow.state.has_frame, has_frame)
    }

    /// The state in which the next instruction runs.
    pub(crate) fn frame_state(&mut self) -> State {
        let (flow, _) = self.raw.followed();
        flow.begin_instruction();
        flow.state
    }

    /// The state in which a prologue runs. A frame that is only presumed here is taken to be the
    /// previous function's, and is dropped. If `begins_function` is false, the prologue may also be
    /// in the middle of a function.
    pub(crate) fn state_at_prologue(&mut self, begins_function: bool) -> State {
        let (flow, buffer) = self.raw.followed();
        let is_near = |at| buffer.cursor() - at <= MOST_BEFORE_PROLOGUE;
        let follows_label = flow.function_label.is_some_and(is_near);
        match flow.state.reach {
            Reach::Proven => {}
            Reach::Presumed(_) if !follows_label => {}
            _ => flow.select(flow.declared.pointer),
        }
        let is_outermost = match flow.state.frames {
            Frames::Unknown => begins_function && !flow.state.has_frame,
            frames => !matches!(frames, Frames::Open(_)),
        };
        // A prologue saves x30, so it needs the return address. One that follows a function's label
        // is exempt: the code before that label may end with a call that never returns.
        if is_outermost && !follows_label {
            flow.questions.return_address_uses.push(buffer.cursor());
        }
        let mut state = flow.state;
        if state.reach != Reach::Proven && state.frames != Frames::Outside {
            (state.frames, state.has_frame) = (Frames::Unknown, false);
        }
        state.reach = Reach::Proven;
        if begins_function && state.frames == Frames::Unknown && !state.has_frame {
            state.frames = Frames::Outside;
        }
        state
    }

    pub(crate) fn declared(&mut self) -> Declared {
        self.raw.idle_flow().0.declared
    }

    pub(crate) fn open_frame(&mut self, id: FrameId) -> &OpenFrame {
        self.raw.idle_flow().0.frame(id)
    }

    /// The kind of the running function's innermost frame.
    pub(crate) fn frame_kind(&mut self, state: State) -> Option<FrameKind> {
        state.frame().map(|id| self.open_frame(id).kind)
    }

    /// Records an error that follows from the frames of `state`, once it is proven that the code
    /// runs in them.
    #[cold]
    #[track_caller]
    pub(crate) fn refuse_in(&mut self, state: State, message: fmt::Arguments<'_>) {
        let (flow, buffer) = self.raw.idle_flow();
        let Reach::Presumed(origin) = state.reach else {
            return buffer.fail(ErrorKind::UnbalancedScope, message);
        };
        let location = Location::caller();
        let presumption = flow.presumptions.entry(origin).or_default();
        presumption.doubt.get_or_insert_with(|| Doubt {
            frames: state.frames,
            at: buffer.cursor(),
            location,
            message: message.to_string(),
        });
    }

    /// Notes that a frame has been built and described on top of `outer`, with the stack pointer at
    /// `floor` from x29.
    #[track_caller]
    pub(crate) fn note_frame(
        &mut self,
        kind: FrameKind,
        outer: State,
        floor: Option<i32>,
    ) -> FrameId {
        let (flow, buffer) = self.raw.followed();
        let id = FrameId(flow.frames.len() as u32);
        let is_function = kind.shape().is_some();
        let inside =
            outer
                .frame()
                .filter(|_| !is_function)
                .and_then(|outer| match flow.frame(outer) {
                    frame if matches!(frame.kind, FrameKind::Ordinary(_)) => Some(outer),
                    frame => frame.inside,
                });
        flow.frames.push(OpenFrame {
            kind,
            outer,
            floor,
            inside,
            waiting_labels: 0,
            is_held: false,
            is_left_by_owner: kind.shape().is_some_and(|shape| shape.growth().is_some()),
            has_padded_locals: false,
            slot_uses: SlotUses::default(),
            location: Location::caller(),
        });
        flow.state = State {
            reach: Reach::Proven,
            frames: Frames::Open(id),
            has_frame: true,
            link: Link::Untouched,
            handlers: 0,
            handler_lists: 0,
            stack: Stack::in_frame(floor),
            ..flow.state
        };
        flow.declared.has_frame = true;
        flow.note_described(buffer);
        id
    }

    /// Passes over a prologue or an epilogue, which has begun since the state was last asked for.
    /// It has no branch, and its last access is at the stack pointer.
    pub(crate) fn skip_frame_code(&mut self) {
        let (flow, buffer) = self.raw.idle_flow();
        (flow.position, flow.derived) = (buffer.cursor(), None);
        flow.untouched = Untouched::NONE;
    }

    /// Notes that the frame of `inside` has an epilogue of its own.
    pub(crate) fn note_epilogue(&mut self, inside: State) {
        if let Some(id) = inside.frame() {
            self.raw.followed().0.frame_mut(id).is_left_by_owner = true;
        }
    }

    /// Notes that the instructions up to the next `note_` call take the frame apart.
    pub(crate) fn forget_frame(&mut self) {
        self.raw.followed().0.state.frames = Frames::Unknown;
    }

    /// Notes that the frame of `inside` has been left, with `pointer` selected. The unwinder,
    /// which was last told of the frame `described`, is told of the one outside.
    pub(crate) fn note_frame_left(
        &mut self,
        inside: State,
        pointer: XReg,
        described: Option<Shape>,
    ) {
        let (flow, buffer) = self.raw.followed();
        let outer = match inside.frame().map(|id| flow.frame(id).outer) {
            Some(outer) if outer.frames == Frames::Outside => State {
                frames: Frames::Left,
                ..outer
            },
            Some(outer) => outer,
            None => State {
                frames: Frames::Unknown,
                ..State::at_entry(pointer)
            },
        };
        let is_presumed = matches!(inside.reach, Reach::Presumed(_));
        flow.state = State {
            reach: if is_presumed {
                inside.reach
            } else {
                outer.reach
            },
            may_be_streaming: flow.state.may_be_streaming,
            ..outer
        };
        flow.state.stack.set_sp(None);
        flow.select(pointer);
        (flow.declared.pointer, flow.declared.has_frame) = (pointer, outer.has_frame);
        flow.describe_leaving(buffer, described);
    }

    /// Notes that an epilogue and a jump have been emitted in `inside`. Before them the code had
    /// `steps` unwind steps.
    /// What follows is in that frame again, if it belongs to the function.
    pub(crate) fn note_exit(&mut self, inside: State, steps: usize) {
        let (flow, buffer) = self.raw.followed();
        flow.end_path_in(inside);
        flow.note_balanced_steps(buffer, steps);
    }

    /// Notes that the compiler gets a `Frame` for `id`.
    pub(crate) fn hold_frame(&mut self, id: FrameId, has_padded_locals: bool) {
        let frame = self.raw.idle_flow().0.frame_mut(id);
        (frame.is_held, frame.has_padded_locals) = (true, has_padded_locals);
    }

    /// Notes that the compiler has given back the `Frame` of `id`.
    pub(crate) fn release_frame(&mut self, id: FrameId, slot_uses: SlotUses) {
        let (flow, _) = self.raw.followed();
        flow.frame_mut(id).is_held = false;
        self.note_slot_uses(id, slot_uses);
    }

    /// Notes which slots a `Frame` of `id` has given out.
    pub(crate) fn note_slot_uses(&mut self, id: FrameId, slot_uses: SlotUses) {
        (self.raw.idle_flow().0.frame_mut(id).slot_uses).add(slot_uses);
    }

    /// Whether the code may be that of the function whose frame is `id`.
    pub(crate) fn is_inside(&mut self, id: FrameId) -> bool {
        let flow = self.raw.idle_flow().0;
        let is_it = |inner| inner == id || flow.frame(inner).inside == Some(id);
        flow.state.frame().is_none_or(is_it)
    }

    /// Notes that the function ends here, whether the last instruction is a jump or not.
    pub(crate) fn note_function_end(&mut self) {
        let (flow, _) = self.raw.followed();
        flow.end_path_in(State::at_entry(flow.declared.pointer));
        flow.state_stands_at = flow.path_end;
        flow.declared.has_frame = false;
    }
}
