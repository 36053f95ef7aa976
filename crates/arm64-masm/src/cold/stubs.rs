//! Cold code that is data, not a closure, so that equal pieces can be shared: trap stubs,
//! deoptimisation exits, and the exits of a growing frame.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::internal::{Sink, SourceLine};
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, Mark, StackMap};

use super::interner::Interner;
use super::{Interrupted, Piece, Site};
use crate::frame::flow::Frames;
use crate::frame::growth::GrowthId;
use crate::{Callee, MacroAssembler};

/// The call of a deoptimisation exit is followed by `udf #tag`. After `udf` of this, the tag is in
/// the next eight bytes.
pub(crate) const LONG_TAG: u16 = u16::MAX;

/// Code that a failed check branches to, and that never comes back; see
/// [`MacroAssembler::trap_stub`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "give it to `trap_stub`"]
pub struct TrapStub(Action);

impl TrapStub {
    /// `udf #code`, which no trap site catches.
    pub const fn udf(code: u16) -> Self {
        Self(Action::Udf(code, None))
    }

    /// `brk #code`, and an undefined instruction in case a debugger goes on.
    pub const fn brk(code: u16) -> Self {
        Self(Action::Brk(code))
    }

    /// `udf #code` as a [trap site](Emitter::trap_site), which goes on at `resume`.
    pub const fn caught_udf(code: u16, resume: Label) -> Self {
        Self(Action::Udf(code, Some(resume)))
    }

    /// Loads `code` into `register`, and [jumps](MacroAssembler::jump) to `exit` with the frame
    /// still open.
    pub fn exit(register: XReg, code: u64, exit: impl Into<Callee>) -> Self {
        Self(Action::Exit(register, code, exit.into()))
    }

    /// The label at which the code goes on, and the register that the stub loads.
    #[doc(hidden)]
    pub fn parts(self) -> (Option<Label>, Option<XReg>) {
        match self.0 {
            Action::Exit(register, ..) => (self.0.label(), Some(register)),
            action => (action.label(), None),
        }
    }

    /// Emits the stub in line, going on at `label` in place of its own.
    #[doc(hidden)]
    pub fn emit_here(self, masm: &mut MacroAssembler, label: Option<Label>) {
        let action = match (self.0, label) {
            (Action::Udf(code, _), _) => Action::Udf(code, label),
            (Action::Exit(register, code, _), Some(exit)) => {
                Action::Exit(register, code, exit.into())
            }
            (action, _) => action,
        };
        masm.check_stub(action);
        masm.emit_stub(action, Vec::new());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Action {
    /// With the label of its trap site.
    Udf(u16, Option<Label>),
    Brk(u16),
    Exit(XReg, u64, Callee),
    /// A call that has a tag and never returns. A lazy exit has a label, for a call to return to.
    #[cfg_attr(not(feature = "runtime"), allow(dead_code))]
    Deopt(Callee, u64, Option<Label>),
    /// The epilogue, and a tail call or `ret`.
    Leave(GrowthId, Option<Callee>),
}

impl Action {
    fn callee(self) -> Option<Callee> {
        match self {
            Self::Exit(_, _, callee) | Self::Deopt(callee, ..) | Self::Leave(_, Some(callee)) => {
                Some(callee)
            }
            _ => None,
        }
    }

    /// The label at which the code goes on.
    fn label(self) -> Option<Label> {
        match (self, self.callee()) {
            (Self::Udf(_, resume), _) => resume,
            (_, Some(Callee::Label(label))) => Some(label),
            _ => None,
        }
    }

    /// Whether its jump may go through a trampoline, which overwrites x16 or x17.
    fn leaves_code(self) -> bool {
        !matches!(
            self.callee(),
            None | Some(Callee::Label(_) | Callee::Register(_))
        )
    }
}

/// What two stubs must agree on to be one. No stub uses the stack's depth, so that may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key {
    action: Action,
    frames: Frames,
    has_frame: bool,
    pointer: XReg,
    rules: u32,
    /// The register of its trampoline.
    through: Option<XReg>,
}

#[derive(Debug)]
struct Stub {
    label: Label,
    /// Until it is placed.
    site: Option<Site>,
    /// They go to its jump.
    marks: Vec<Mark>,
}

#[derive(Debug, Default)]
pub(super) struct Stubs {
    keys: Interner<Key>,
    /// By the numbers of their keys.
    stubs: Vec<Stub>,
    /// The labels that placed stubs and macros' slow paths jump to, each with the offset and the
    /// line that asked for it.
    pub exits: Vec<(Label, u32, &'static Location<'static>)>,
}

impl Stubs {
    pub fn clear(&mut self) {
        self.keys.clear();
        self.stubs.clear();
        self.exits.clear();
    }

    /// Makes later code use stubs of its own, which will be near it.
    pub fn stop_sharing(&mut self) {
        self.keys.stop_sharing();
    }
}

impl MacroAssembler {
    /// The label of `stub`, which is placed as [cold code](Self::cold).
    ///
    /// Until then, equal stubs get the same label if they are asked for in the same frame, with the
    /// same stack pointer selected and the same unwind steps. A stub that serves several source
    /// positions has none.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// const OUT_OF_BOUNDS: TrapStub = TrapStub::udf(1);
    /// for index in [X0, X1] {
    ///     let trap = masm.trap_stub(OUT_OF_BOUNDS);
    ///     masm.cmp(index, X2);
    ///     masm.b_cond(Cond::Hs, trap);
    /// }
    /// masm.ret();
    /// assert_eq!(masm.finish()?.bytes().len(), 6 * 4);
    /// # Ok::<(), arm64_masm::Error>(())
    /// ```
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn trap_stub(&mut self, TrapStub(action): TrapStub) -> Label {
        let loaded = self.check_stub(action);
        let held = self.hold(loaded);
        let (label, new) = self.stub(action, Vec::new());
        self.let_go(held);
        self.cold_state().pending.extend(new.map(Piece::Stub));
        label
    }

    /// Checks the operands of a trap stub, and gives the register that it loads, if any.
    #[track_caller]
    fn check_stub(&mut self, action: Action) -> RegList {
        let Action::Exit(register, _, exit) = action else {
            return RegList::EMPTY;
        };
        let is_special = [SP, XZR, FP, self.stack_pointer()].contains(&register);
        let has_virtual =
            register.is_virtual() || matches!(exit, Callee::Register(it) if it.is_virtual());
        if is_special || has_virtual || self.is_reserved(register.into()) || exit == register.into()
        {
            self.refuse(format_args!(
                "a trap stub that jumps to {exit} cannot load its code into {register}"
            ));
        }
        self.checked_callee(exit);
        RegList::from([register])
    }

    /// The label of an exit from a frame that is still growing, and the index of the stub if that
    /// is new. It takes the marks from `marks` on.
    #[track_caller]
    pub(crate) fn exit_stub(
        &mut self,
        growth: GrowthId,
        callee: Option<Callee>,
        marks: usize,
    ) -> (Label, Option<u32>) {
        let marks = self.raw.buffer.take_marks(marks);
        self.stub(Action::Leave(growth, callee), marks)
    }

    /// The label of an exit that calls `stub` with `tag`. `marks` go to that call.
    #[cfg(feature = "runtime")]
    #[track_caller]
    pub(crate) fn deopt_stub(
        &mut self,
        stub: Callee,
        tag: u64,
        landing: Option<Label>,
        marks: Vec<Mark>,
    ) -> Label {
        let (label, new) = self.stub(Action::Deopt(stub, tag, landing), marks);
        self.cold_state().pending.extend(new.map(Piece::Stub));
        label
    }

    /// Lets the exits of a frame be placed, once that has its size.
    pub(crate) fn release_exit_stubs(&mut self, indices: Vec<u32>) {
        if !indices.is_empty() {
            (self.cold_state().pending).extend(indices.into_iter().map(Piece::Stub));
        }
    }

    /// Whatever can be wrong with a stub is found here, so that the error has the caller's line.
    #[track_caller]
    fn stub(&mut self, action: Action, marks: Vec<Mark>) -> (Label, Option<u32>) {
        if let Some(label) = action.label() {
            self.raw.buffer.index_of(label);
        }
        let through = match action.leaves_code() {
            true => self.jump_register(&"a jump out of the code"),
            false => None,
        };
        let context = self.context();
        let state = context.bookmark.state;
        let key = Key {
            action,
            frames: state.frames,
            has_frame: state.has_frame,
            pointer: state.pointer,
            rules: context.rules,
            through,
        };
        let Stubs { keys, stubs, .. } = &mut self.cold_state().stubs;
        let index = match marks.is_empty() {
            true => keys.number(&key),
            false => keys.add_unshared(key),
        };
        if let Some(stub) = stubs.get_mut(index as usize) {
            if let Some(site) = (stub.site.as_mut()).filter(|it| it.context.line != context.line) {
                site.context.line = SourceLine::NONE;
            }
            return (stub.label, None);
        }
        let site = self.site_in(context);
        let label = site.label;
        self.cold_state().stubs.stubs.push(Stub {
            label,
            site: Some(site),
            marks,
        });
        (label, Some(index))
    }

    #[track_caller]
    pub(super) fn place_stub(&mut self, index: u32, interrupted: &Interrupted) {
        let stubs = &mut self.cold_state().stubs;
        let (action, stub) = (
            stubs.keys.get(index).action,
            &mut stubs.stubs[index as usize],
        );
        let (Some(site), marks) = (stub.site.take(), core::mem::take(&mut stub.marks)) else {
            return;
        };
        if let Some(label) = action.label() {
            stubs.exits.push((label, site.offset, site.location));
        }
        let start = self.begin_piece(&site);
        self.unwatched(site.location, |masm| masm.emit_stub(action, marks));
        self.end_piece(&site, start, interrupted);
    }

    fn emit_stub(&mut self, action: Action, marks: Vec<Mark>) {
        match action {
            Action::Udf(code, resume) => {
                if let Some(resume) = resume {
                    self.trap_site(resume);
                }
                self.udf(code);
                self.after_jump();
            }
            Action::Brk(code) => {
                self.brk(code);
                self.unreachable();
            }
            Action::Exit(register, code, exit) => {
                self.mov(register, imm(code));
                self.jump(exit);
            }
            Action::Deopt(stub, tag, landing) => self.emit_deopt(stub, tag, landing, marks),
            Action::Leave(growth, callee) => {
                let first = self.raw.buffer.waiting_marks();
                self.raw.buffer.put_marks(marks);
                let (inside, shape) = (self.frame_state(), self.growth(growth).shape());
                self.emit_exit(shape, callee, inside, first);
            }
        }
    }

    fn emit_deopt(&mut self, stub: Callee, tag: u64, landing: Option<Label>, marks: Vec<Mark>) {
        let block = self.begin_block(20);
        if let Some(landing) = landing {
            // An unwinder looks up the instruction before a return address.
            self.raw.nop();
            self.raw.bind(landing);
        }
        let buffer = &mut self.raw.buffer;
        let first = buffer.waiting_marks();
        buffer.put_marks(marks);
        if buffer.stack_map_among(first).is_none() {
            let (at, none) = (buffer.cursor() as usize, RegList::EMPTY);
            buffer.stack_map(StackMap::new(at, none, none, &[]));
        }
        buffer.lazy_exit(None);
        self.call(stub);
        let short = u16::try_from(tag).unwrap_or(LONG_TAG);
        self.raw.udf(short);
        if short == LONG_TAG {
            self.data(&tag.to_le_bytes());
        }
        self.end_block(block);
        self.after_jump();
    }

    /// Reports a stub's label that was never bound at the line that asked for the stub.
    pub(super) fn check_stub_labels(&mut self) {
        let (Some(cold), buffer) = (&self.cold, &mut self.raw.buffer) else {
            return;
        };
        let mut exits = cold.stubs.exits.iter();
        if let Some(&(_, at, location)) = exits.find(|exit| buffer.offset_of(exit.0).is_none()) {
            let message = "the label that this jumps to is never bound";
            buffer.fail_at(
                ErrorKind::UnboundLabel,
                at,
                location,
                format_args!("{message}"),
            );
        }
    }
}
