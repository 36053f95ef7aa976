//! The frames through which a VM's code calls Rust or C.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use arm64_asm::UnwindStep;
use arm64_asm::prelude::*;

use super::StackLayout;
use super::checks::KEPT_BY_C;
use super::saved_registers::GENERAL;
use crate::MacroAssembler;
use crate::frame::flow::{FrameKind, Frames, State};
use crate::frame::shape::Shape;
use crate::runtime::expansion::{early_output, expand};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::runtime::{Address, Word};
use crate::stack::registers::members;
use crate::stack::slots::{Direction, round_up, slots};

/// Where the address of the extra words is, from x29.
pub(super) const SP_SLOT: i32 = -8;
/// Where the code object is, from x29.
pub(super) const CODE_SLOT: i32 = -16;

/// Where exit frames are recorded, so that Rust code can [walk](super::StackWalk) the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExitLayout {
    /// The stack pointer and the context.
    pub stack: StackLayout,
    /// Has x29 of the newest exit frame while Rust code runs, and 0 while the VM's code does.
    #[doc(alias = "c_entry_fp")]
    pub top_frame: Address,
    /// Has the context while Rust code runs, if the VM wants it there. It is a root.
    pub saved_context: Option<Address>,
}

impl Layout for ExitLayout {
    fn check(&self, check: &mut Check) {
        self.stack.check(check);
        check.kept_address("ExitLayout::top_frame", self.top_frame, self.stack);
        if let Some(address) = self.saved_context {
            check.kept_address("ExitLayout::saved_context", address, self.stack);
            check.require(
                self.stack.context.is_some(),
                format_args!("`ExitLayout::saved_context` is given, but no `StackLayout::context`"),
            );
        }
        check.distinct(&[
            ("ExitLayout::top_frame", Some(self.top_frame)),
            ("saved_context", self.saved_context),
        ]);
    }
}

/// Which floating-point registers an [`ExitFrame`] keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SavedFloats {
    /// None, so only d8 to d15 outlast a call.
    #[default]
    None,
    /// d0 to d7 and d16 to d31, in 192 bytes. The callee keeps d8 to d15.
    Doubles,
    /// All 128 bits of v0 to v31, in 512 bytes. A callee keeps only half of v8 to v15.
    Vectors,
}

impl SavedFloats {
    fn registers(self) -> (RegList, Element) {
        match self {
            Self::None => (RegList::EMPTY, Element::D),
            Self::Doubles => (RegList::from_masks(0, !0xff00), Element::D),
            Self::Vectors => (RegList::from_masks(0, !0), Element::Q),
        }
    }

    fn bytes(self) -> i64 {
        let (list, size) = self.registers();
        list.len() as i64 * i64::from(size.bytes())
    }
}

/// Which general registers an [`ExitFrame`] keeps, just below its code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SavedGeneral {
    None,
    /// x19 to x28.
    CalleeSaved,
    /// x0 to x28, and below them three words for the safepoint stub.
    All,
}

impl SavedGeneral {
    /// A walk learns the variant from these two bits of the word at [`SP_SLOT`]. No address of a
    /// stack has them.
    const SHIFT: u32 = 61;

    /// What the frame with this word at [`SP_SLOT`] keeps, and the address of its extra words.
    pub fn split(word: u64) -> (Self, u64) {
        let saved = match word >> Self::SHIFT & 3 {
            1 => Self::CalleeSaved,
            2 => Self::All,
            _ => Self::None,
        };
        (saved, word ^ saved.bits())
    }

    fn bits(self) -> u64 {
        (self as u64) << Self::SHIFT
    }

    /// The registers, each with its offset from x29.
    pub fn slots(self) -> impl Iterator<Item = (XReg, i32)> {
        let registers = match self {
            Self::None => RegList::EMPTY,
            Self::CalleeSaved => KEPT_BY_C,
            Self::All => RegList::from_masks((1 << GENERAL) - 1, 0),
        };
        let offset =
            |register: XReg| CODE_SLOT - 8 * (GENERAL as i32 - i32::from(register.number()));
        registers.general().map(move |it| (it, offset(it)))
    }

    fn bytes(self) -> i64 {
        (self.slots().count() as i64 + if self == Self::All { 3 } else { 0 }) * i64::from(WORD)
    }
}

/// What one exit frame holds. Give the same to the macros that enter and leave it.
///
/// ```text
/// x29 + 16   the caller's stack
/// x29 + 8    return address
/// x29        the caller's x29
/// x29 - 8    the address of the extra words, or 0 until the frame is complete
/// x29 - 16   code object
///            x28 down to x19, if it saves them; then bit 61 is set at x29 - 8
///            the saved floats, the highest number first
///            padding, if any; inside another exit frame, first the address of that
/// sp + 8     the extra words, which no collector reads
/// sp         a word for the direct-entry stub's return address
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct ExitFrame {
    general: SavedGeneral,
    floats: SavedFloats,
    pub(super) extra_words: usize,
    code_object: Word,
    reloads_context: bool,
}

impl ExitFrame {
    /// Where the extra words begin, from sp. How far they are from x29 varies with the padding.
    pub const EXTRA_OFFSET: usize = WORD as usize;
    /// The most extra words. Entering touches each page of a large frame in turn.
    pub const MAX_EXTRA_WORDS: usize = 1 << 20;

    /// That of the safepoint stub, which has the layout of [`SavedRegisters`](super::SavedRegisters).
    pub(super) const WITH_EVERYTHING: Self = Self {
        general: SavedGeneral::All,
        ..Self::new().saving(SavedFloats::Vectors)
    };

    /// A frame with no floats, no extra words and 0 for the code object.
    pub const fn new() -> Self {
        Self {
            general: SavedGeneral::None,
            floats: SavedFloats::None,
            extra_words: 0,
            code_object: Word::Constant(0),
            reloads_context: true,
        }
    }

    /// Keeps these registers from entering to leaving.
    pub const fn saving(self, floats: SavedFloats) -> Self {
        Self { floats, ..self }
    }

    /// Keeps x19 to x28 in the frame, and reloads them on leaving. So a collector can find and
    /// change those that a [stack map](MacroAssembler::stack_map) lists.
    pub const fn saving_registers(self) -> Self {
        Self {
            general: SavedGeneral::CalleeSaved,
            ..self
        }
    }

    /// Makes room for `count` words at [`EXTRA_OFFSET`](Self::EXTRA_OFFSET).
    pub const fn extra_words(self, count: usize) -> Self {
        Self {
            extra_words: count,
            ..self
        }
    }

    /// Keeps the running code alive, in a VM whose collector frees code.
    pub const fn code_object(self, code_object: Word) -> Self {
        Self {
            code_object,
            ..self
        }
    }

    /// Whether leaving reloads the context from [`ExitLayout::saved_context`], where a collector
    /// may have changed it. It does unless told not to.
    pub const fn reloading_context(self, reloads_context: bool) -> Self {
        Self {
            reloads_context,
            ..self
        }
    }
}

impl From<SavedFloats> for ExitFrame {
    fn from(floats: SavedFloats) -> Self {
        Self::new().saving(floats)
    }
}

impl Default for ExitFrame {
    fn default() -> Self {
        Self::new()
    }
}

impl Layout for ExitFrame {
    fn check(&self, check: &mut Check) {
        let (count, most) = (self.extra_words, Self::MAX_EXTRA_WORDS);
        check.require(
            count <= most,
            format_args!("{count} extra words are more than the {most} that an exit frame holds"),
        );
        check.whole_word("ExitFrame::code_object", self.code_object);
    }
}

/// What the macros that leave an exit frame must agree on with the one that entered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EnteredExitFrame {
    top_frame: Address,
    saved_context: Option<Address>,
    stack_pointer: XReg,
    context: Option<XReg>,
    general: SavedGeneral,
    floats: SavedFloats,
    extra_words: u32,
    /// Whether it may be inside another, and so keeps the old `top_frame` below its floats.
    is_nested: bool,
}

impl EnteredExitFrame {
    /// Where the old `top_frame` is, from x29.
    fn outer_slot(self) -> Mem {
        FP.at(floats_offset(self.general, self.floats) - i64::from(WORD))
    }

    /// Its fields as numbers, which can be ordered.
    fn key(self) -> Key {
        let address = |address| match address {
            Address::Absolute(address) => (None, None, address),
            Address::Based(base, offset) => (Some(base.number()), None, offset as u64),
            Address::Symbol(symbol) => (None, Some(symbol), 0),
        };
        (
            [Some(self.top_frame), self.saved_context].map(|it| it.map(address)),
            [Some(self.stack_pointer), self.context].map(|it| it.map(XReg::number)),
            (
                [self.general as u8, self.floats as u8],
                self.extra_words,
                self.is_nested,
            ),
        )
    }
}

/// Where the saved floats begin, from x29.
fn floats_offset(general: SavedGeneral, floats: SavedFloats) -> i64 {
    i64::from(CODE_SLOT) - general.bytes() - floats.bytes()
}

type Key = (
    [Option<(Option<u8>, Option<SymbolRef>, u64)>; 2],
    [Option<u8>; 2],
    ([u8; 2], u32, bool),
);

/// The exit frames of one piece of code. The frame state knows each only by an index, and equal
/// frames have the same, so that two paths which entered alike may meet.
#[derive(Debug, Default)]
pub(crate) struct ExitFrames {
    layouts: Vec<EnteredExitFrame>,
    /// The indices of all but the first, so that code with one kind of frame allocates nothing.
    indices: BTreeMap<Key, u32>,
    /// The one that was entered last, for code whose frame is not known.
    pub last: Option<EnteredExitFrame>,
}

impl ExitFrames {
    pub fn clear(&mut self) {
        self.layouts.clear();
        self.indices.clear();
        self.last = None;
    }

    /// Records that `entered` is entered, and returns its index.
    fn enter(&mut self, entered: EnteredExitFrame) -> u32 {
        self.last = Some(entered);
        let next = self.layouts.len() as u32;
        let index = match self.layouts.first() {
            Some(&first) if first != entered => *self.indices.entry(entered.key()).or_insert(next),
            _ => 0,
        };
        if index == next {
            self.layouts.push(entered);
        }
        index
    }
}

/// The exit frame that was entered, and what a macro is given to leave it.
struct Leaving(Option<EnteredExitFrame>, ExitLayout, ExitFrame);

impl Layout for Leaving {
    fn check(&self, check: &mut Check) {
        let Self(Some(entered), exits, frame) = *self else {
            return check.require(false, format_args!("no exit frame has been entered"));
        };
        let (floats, words) = (entered.floats, entered.extra_words as usize);
        check.require(
            (floats, words) == (frame.floats, frame.extra_words),
            format_args!(
                "the exit frame was entered with `SavedFloats::{floats:?}` and {words} extra \
                 words, not with `SavedFloats::{:?}` and {}",
                frame.floats, frame.extra_words
            ),
        );
        check.require(
            entered.general == frame.general,
            format_args!("only one of the frames that enter and leave is `saving_registers`"),
        );
        check.require(
            entered.top_frame == exits.top_frame
                && entered.saved_context == exits.saved_context
                && entered.stack_pointer == exits.stack.stack_pointer
                && entered.context == exits.stack.context,
            format_args!("the exit frame was entered with another `ExitLayout`"),
        );
    }
}

impl MacroAssembler {
    /// Begins a stub that calls Rust or C: builds an [`ExitFrame`], records it, and selects sp,
    /// which is then aligned for a call.
    ///
    /// The VM's stack pointer must be selected, and x30 must have the stub's return address. In
    /// the middle of a function, use [`with_exit_frame`](Self::with_exit_frame). Only x29, the
    /// stack pointers and the scratch registers change. A Rust panic passes through the frame.
    #[doc(alias = "EnterExitFrame")]
    #[track_caller]
    pub fn enter_exit_frame(&mut self, exits: ExitLayout, frame: ExitFrame) {
        let outer = self.state_at_prologue(false);
        let layout = ((exits, frame), self.on_vm_stack(exits.stack));
        expand!(self, "enter_exit_frame", layout, [], {
            self.prepare_outer_frame(outer);
            self.unwind(UnwindStep::Begin);
            self.build_exit_frame(exits, frame, outer);
        });
    }

    /// Restores the floats and the context, discards the exit frame, and selects the VM's stack
    /// pointer again. It neither drops arguments nor returns, and keeps the flags and the callee's
    /// results in the registers that it did not save.
    ///
    /// It is an error unless the code is in an exit frame with the same `exits`, floats and extra
    /// words, which may be left on several paths. So is a result of [`call_c`](Self::call_c) that
    /// nothing uses before this overwrites it.
    #[doc(alias = "LeaveExitFrame")]
    #[track_caller]
    pub fn leave_exit_frame(&mut self, exits: ExitLayout, frame: ExitFrame) {
        let inside = self.frame_state();
        let entered = (self.entered_exit_frame(inside)).or(self.runtime_state().exit_frames.last);
        let layout = (
            ((exits, frame), self.on_stack(SP)),
            Leaving(entered, exits, frame),
        );
        expand!(self, "leave_exit_frame", layout, [], {
            self.check_in_exit_frame(inside);
            self.forget_frame();
            self.note_exit_frame_end();
            let nested = entered.filter(|entered| entered.is_nested);
            self.restore_saved_floats(frame);
            let pointer = exits.stack.stack_pointer;
            let mut are_set = RegList::from([pointer]);
            if let (Some(context), Some(saved)) = (exits.stack.context, exits.saved_context) {
                if frame.reloads_context {
                    self.load_word(context, Word::At(saved));
                    are_set = are_set.with(context);
                }
                if self.emits_debug_code() && nested.is_none() {
                    self.store_word(XZR, saved);
                }
            }
            match nested {
                Some(entered) => self.with_scratch(|masm, outer| {
                    masm.ldr(outer, entered.outer_slot());
                    masm.store_word(outer, exits.top_frame);
                }),
                None => self.store_word(XZR, exits.top_frame),
            }
            self.restore_general(frame.general, are_set);
            if self.admit_stack_pointer(pointer) {
                self.select_stack_pointer(pointer, false);
            }
            self.pop_frame();
            self.note_frame_left(inside, pointer, Some(Shape::RECORD));
        });
    }

    /// Runs `emit` inside an exit frame, in the middle of a function that has a frame of its own.
    ///
    /// It overwrites x30, so that the exit frame seems to have been called from here. Inside, x29
    /// points to the exit frame, so it is an error to use [`Frame::local`](crate::Frame::local). A
    /// [stack map](Self::stack_map) before it holds for all of `emit`.
    #[track_caller]
    pub fn with_exit_frame<T>(
        &mut self,
        exits: ExitLayout,
        frame: ExitFrame,
        emit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (outer, outer_exit) = (self.frame_state(), self.runtime_state().exit_frames.last);
        let layout = ((exits, frame), self.on_vm_stack(exits.stack));
        expand!(
            self,
            "with_exit_frame",
            layout,
            [early_output("x30", LR)],
            {
                self.zero_frame_padding(outer, self.waiting_marks());
                self.link_to_next_instruction();
                self.describe_call_from_here();
                self.build_exit_frame(exits, frame, outer);
            }
        );
        let remembered = self.raw.buffer.remembered_states();
        let result = emit(self);
        self.leave_exit_frame(exits, frame);
        // A prologue inside has begun another function for the unwinder, which remembers nothing.
        if self.raw.buffer.remembered_states() >= remembered.max(1) {
            self.unwind(UnwindStep::Recall);
        }
        self.note_described();
        self.note_return_address_lost(outer, "with_exit_frame", false);
        self.runtime_state().exit_frames.last = outer_exit;
        result
    }

    /// Pushes `floats` as an [`ExitFrame`] holds them, for a VM that builds its own. The flags are
    /// kept.
    #[doc(alias = "ExitFramePreserveFPRegs")]
    #[track_caller]
    pub fn preserve_exit_frame_floats(&mut self, floats: SavedFloats) {
        let (list, size) = floats.registers();
        self.push_list(list, size);
    }

    /// Reloads `floats` from just below x29 - 16, and moves no stack pointer. The flags are kept.
    #[doc(alias = "ExitFrameRestoreFPRegs")]
    #[track_caller]
    pub fn restore_exit_frame_floats(&mut self, floats: SavedFloats) {
        self.restore_saved_floats(floats.into());
    }

    #[track_caller]
    pub(super) fn restore_saved_floats(&mut self, frame: ExitFrame) {
        let (list, size) = frame.floats.registers();
        let start = floats_offset(frame.general, frame.floats);
        let sites = self.waiting_trap_sites();
        for slot in slots(members(list, size), Direction::Load) {
            self.access_slot(Direction::Load, slot, FP.at(start + slot.offset));
        }
        self.cover_accesses(sites);
    }

    /// Reloads the `saved` registers, but for those of `except`.
    #[track_caller]
    pub(super) fn restore_general(&mut self, saved: SavedGeneral, except: RegList) {
        self.access_general(Direction::Load, saved, except);
    }

    /// The zero register stands in for those of `except`, and for a reserved x18.
    #[track_caller]
    fn access_general(&mut self, direction: Direction, saved: SavedGeneral, except: RegList) {
        let Some((_, start)) = saved.slots().next() else {
            return;
        };
        let except = except | self.reserved();
        let usable = |(register, _)| {
            if except.contains(register) {
                XZR
            } else {
                register
            }
        };
        let registers = Vec::from_iter(saved.slots().map(usable).map(Into::into));
        for slot in slots(registers.into_iter(), direction) {
            self.access_slot(direction, slot, FP.at(i64::from(start) + slot.offset));
        }
    }

    /// How the innermost frame of `state` was entered, if it is an exit frame.
    fn entered_exit_frame(&mut self, state: State) -> Option<EnteredExitFrame> {
        match self.frame_kind(state)? {
            FrameKind::Exit { layout, .. } => {
                Some(self.runtime_state().exit_frames.layouts[layout as usize])
            }
            _ => None,
        }
    }

    /// If `state` is in an exit frame, makes that the newest again, after the VM's code has run.
    #[track_caller]
    pub(super) fn record_exit_frame_again(&mut self, state: State) {
        if let Some(entered) = self.entered_exit_frame(state) {
            self.store_word(FP, entered.top_frame);
        }
    }

    #[track_caller]
    fn check_in_exit_frame(&mut self, state: State) {
        let cause = match (self.frame_kind(state), state.frames) {
            (Some(FrameKind::Exit { .. }), _) | (None, Frames::Unknown | Frames::Callers(_)) => {
                return;
            }
            (Some(_), _) => "the innermost frame is not an exit frame",
            (None, _) => "the code is in no frame here",
        };
        self.refuse_in(state, format_args!("`leave_exit_frame`: {cause}"));
    }

    /// Tells the unwinder that a callee follows, which has saved no register yet.
    ///
    /// The next instruction stays the function's: it is the return address, and backtraces on
    /// Windows look for the caller's frame there, not at the call before it.
    #[track_caller]
    fn describe_call_from_here(&mut self) {
        let buffer = &mut self.raw.buffer;
        if !buffer.is_in_function() {
            return;
        }
        let floats = RegList::from_masks(0, 0xff00).vector();
        let general = KEPT_BY_C.general().chain([FP, LR]).map(Into::into);
        let restored = general.chain(floats.map(|v| v.d().into()));
        let (base, offset, at) = (SP, 0, buffer.cursor() + 4);
        let cfa = UnwindStep::Cfa { base, offset };
        let steps = [UnwindStep::Remember, UnwindStep::Authenticated, cfa];
        for step in steps.into_iter().chain(restored.map(UnwindStep::Restored)) {
            buffer.unwind_at(at, step);
        }
    }

    /// Whether x29 points to an exit frame in `state`, the function's own or its caller's.
    fn is_in_exit_frame(&mut self, state: State) -> bool {
        let (Frames::Open(id) | Frames::Callers(id)) = state.frames else {
            return false;
        };
        matches!(self.open_frame(id).kind, FrameKind::Exit { .. })
    }

    /// Where the last exit frame is recorded. Another path may still be inside one that was left.
    pub(super) fn last_top_frame(&mut self) -> Option<Address> {
        (self.runtime_state().exit_frames.last).map(|entered| entered.top_frame)
    }

    #[track_caller]
    fn build_exit_frame(&mut self, exits: ExitLayout, frame: ExitFrame, outer: State) {
        let entered = EnteredExitFrame {
            top_frame: exits.top_frame,
            saved_context: exits.saved_context,
            stack_pointer: exits.stack.stack_pointer,
            context: exits.stack.context,
            general: frame.general,
            floats: frame.floats,
            extra_words: frame.extra_words as u32,
            is_nested: self.is_in_exit_frame(outer),
        };
        self.push_frame_head(frame.code_object, XZR);
        self.claim_to_fill(frame.general.bytes());
        self.access_general(Direction::Store, frame.general, RegList::EMPTY);
        self.preserve_exit_frame_floats(frame.floats);
        let words = frame.extra_words + usize::from(entered.is_nested);
        self.claim(imm(ExitFrame::EXTRA_OFFSET + words * WORD as usize));
        self.select_stack_pointer(SP, false);
        if entered.is_nested {
            let outer = self.word_for_store(Word::At(exits.top_frame));
            self.str(outer, entered.outer_slot());
        }

        let extra = self.temporary(RegList::EMPTY, None, &"an exit frame");
        self.raw.add(extra, SP, imm(ExitFrame::EXTRA_OFFSET));
        if frame.general != SavedGeneral::None {
            self.raw.orr(extra, extra, imm(frame.general.bits()));
        }
        self.raw.str(extra, FP.at(SP_SLOT));
        if let Some(saved) = exits.saved_context {
            self.store_word(exits.stack.context_or_zero(), saved);
        }
        // Last, so that a signal handler never finds half a frame.
        self.store_word(FP, exits.top_frame);
        let layout = self.runtime_state().exit_frames.enter(entered);
        let bytes = 8 * (1 + words as i64) - floats_offset(frame.general, frame.floats);
        // From a second stack pointer, how far sp was rounded down is not known.
        let floor = (entered.stack_pointer.is_sp()).then_some(-round_up(bytes, 16) as i32);
        let (restored, _) = frame.floats.registers();
        self.note_frame(FrameKind::Exit { layout, restored }, outer, floor);
    }
}
