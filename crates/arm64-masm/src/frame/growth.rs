//! Frames that get their size after the body has been emitted.
//!
//! The frame is laid out as any other. Its locals grow down from x29, so each keeps its address. Its
//! saves lie between x29 and the stack arguments, so a function that uses one of those gets room
//! for every callee-saved register.
//!
//! The prologue's place is reserved, and `finish` fills it and jumps over what is left. An exit is
//! a jump to an epilogue behind the function. Those two jumps are the whole cost.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::Location;

use arm64_asm::internal::{Buffer, Sink};
use arm64_asm::prelude::*;
use arm64_asm::{Code, UnwindStep};

use super::shape::{Room, Shape};
use super::stand_in::{STAND_IN, record_step};
use super::{Frame, FrameLayout};
use crate::scratch::ScratchRegisters;
use crate::stack::slots::round_up;
use crate::trap_sites::WaitingTrapSites;
use crate::words::{ADD_X_IMMEDIATE, NOP, jump_by};
use crate::{Callee, MacroAssembler, STACK_ALIGNMENT};

/// The record, nine pairs, the move to x29, five probes of two words, and the jump. That last word
/// is never an access, which an erratum would make matter to the instruction after it.
const PROLOGUE_WORDS: u32 = 1 + 9 + 1 + 10 + 1;
const MOV_FP_SP: u32 = ADD_X_IMMEDIATE | (SP.number() as u32) << 5 | FP.number() as u32;
/// The most pairs of zeros that are pushed without a loop.
const MOST_UNROLLED: i64 = 8;

/// An index into the growing frames of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GrowthId(pub(super) u32);

/// What a growing frame holds so far.
#[derive(Debug)]
pub(crate) struct Growth {
    shape: Shape,
    /// The bytes from the lowest local to x29.
    locals: i64,
    /// Whether an epilogue may have been emitted, which fixes the shape.
    is_sized: bool,
    /// Whether a VM's collector reads its words.
    is_scanned: bool,
    is_trap_site: bool,
    /// The offset of the reserved words.
    prologue: u32,
    /// The indices of the steps that stand in for the prologue's.
    steps: Range<usize>,
    /// As they were on entry.
    scratch: ScratchRegisters,
    /// The stubs that wait for the size.
    exits: Vec<u32>,
    /// The slots of stack maps that were given from the stack pointer, and so wait for it too: each
    /// is the index of a request, and an index into its slots.
    pub(crate) floating_slots: Vec<(usize, usize)>,
    location: &'static Location<'static>,
}

impl Growth {
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Its shape, once nothing can change that.
    pub(super) fn final_shape(&self) -> Option<Shape> {
        self.is_sized.then_some(self.shape)
    }

    /// Notes that a stack argument has been addressed.
    pub(super) fn pin_arguments(&mut self) {
        if !self.is_sized {
            self.shape.room = Room::Widest;
        }
    }

    /// Moves the slots that were placed as if the locals had their largest size.
    fn place_floating_slots(&self, buffer: &mut Buffer) {
        let unused = FrameLayout::MAX_LOCALS as i64 - round_up(self.locals, STACK_ALIGNMENT as i64);
        for &(request, index) in &self.floating_slots {
            let offset = &mut buffer.requested_slots_mut(request)[index].offset;
            *offset = offset.saturating_add(unused as i32);
        }
    }

    /// Makes the prologue zero the frame. A local that is added later cannot have been given a
    /// value before a call that is already emitted.
    #[cfg(feature = "runtime")]
    pub fn note_scanned(&mut self) {
        self.is_scanned = true;
    }
}

/// The growing frames of one piece of code.
#[derive(Debug)]
pub(crate) struct Growths {
    /// In the order of their prologues.
    frames: Vec<Growth>,
    /// Each prologue is assembled here, by the same code as any other, and then copied.
    assembler: MacroAssembler,
    prologue: Code,
    /// Memory for the rewritten steps.
    steps: Vec<(u32, UnwindStep)>,
}

impl Growths {
    pub fn clear(&mut self) {
        self.frames.clear();
    }

    /// Writes the prologues, and replaces the steps that stood in for the frames.
    #[inline(never)]
    pub fn finish(&mut self, buffer: &mut Buffer) {
        if self.frames.is_empty() || buffer.error().is_some() {
            return;
        }
        self.steps.clear();
        let mut taken = 0;
        for index in 0..self.frames.len() {
            let stand_ins = self.frames[index].steps.clone();
            self.copy_steps(&buffer.unwind_steps()[taken..stand_ins.start]);
            self.write_prologue(index, buffer);
            self.frames[index].place_floating_slots(buffer);
            taken = stand_ins.end;
        }
        self.copy_steps(&buffer.unwind_steps()[taken..]);
        core::mem::swap(buffer.unwind_steps_mut(), &mut self.steps);
    }

    fn copy_steps(&mut self, steps: &[(u32, UnwindStep)]) {
        for &(at, step) in steps {
            match step {
                UnwindStep::Saved {
                    register: STAND_IN,
                    offset,
                } => {
                    let real = self.frames[offset as usize].shape.steps();
                    let real = real.filter(|&step| step != UnwindStep::Signed);
                    self.steps.extend(real.map(|step| (at, step)));
                }
                _ => self.steps.push((at, step)),
            }
        }
    }

    fn write_prologue(&mut self, index: usize, buffer: &mut Buffer) {
        let (growth, masm) = (&self.frames[index], &mut self.assembler);
        masm.scratch = growth.scratch;
        masm.emit_grown_prologue(growth);
        if let Err(error) = masm.finish_into(&mut self.prologue) {
            masm.reset();
            let (at, location, cause) = (growth.prologue, growth.location, error.message());
            let bytes = growth.locals;
            return buffer.fail_at(
                error.kind(),
                at,
                location,
                format_args!("the frame has grown to {bytes} bytes of locals, and {cause}"),
            );
        }
        let (mut at, end) = (growth.prologue, growth.prologue + 4 * PROLOGUE_WORDS);
        for word in self.prologue.bytes().chunks_exact(4) {
            buffer.rewrite(at, u32::from_le_bytes([word[0], word[1], word[2], word[3]]));
            at += 4;
        }
        assert!(
            at < end,
            "`PROLOGUE_WORDS` is the most that a prologue takes"
        );
        buffer.rewrite(at, jump_by(end - at));
        let steps = self.prologue.unwind_steps().skip(1);
        (self.steps).extend(steps.map(|(at, step)| (growth.prologue + at as u32, step)));
    }
}

impl MacroAssembler {
    /// Adds a local of `bytes` bytes to a [growing](FrameLayout::growing) frame, and returns its
    /// first byte. [`Frame::part`] gives the others.
    ///
    /// It keeps its address, and exists from the prologue on, so it may be used on any path. It is
    /// aligned to its size, rounded up to a power of two, or to 16 if that is less. It is an error
    /// if the locals pass 1 GiB.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let frame = masm.enter_frame(FrameLayout::new().growing());
    /// let count = masm.add_local(&frame, 4);
    /// let pair = masm.add_local(&frame, 16);
    /// masm.str(W0, count);
    /// masm.str(X1, frame.part(pair, 8));
    /// masm.return_from(&frame);
    /// masm.end_frame(frame);
    /// # masm.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn add_local(&mut self, frame: &Frame, bytes: usize) -> Mem {
        let Some(id) = self.admit_growing("add_local", frame) else {
            return FP.at(0);
        };
        let growth = self.growth(id);
        let size = bytes.clamp(1, FrameLayout::MAX_LOCALS + 1);
        let alignment = size.min(STACK_ALIGNMENT).next_power_of_two();
        let locals = round_up(growth.locals + size as i64, alignment as i64);
        if locals > FrameLayout::MAX_LOCALS as i64 {
            self.refuse(format_args!(
                "`add_local` of {bytes} bytes: the locals would be larger than 1 GiB"
            ));
            return FP.at(0);
        }
        growth.locals = locals;
        frame.added_local(-locals, size as i64)
    }

    /// As [`FrameLayout::uses`], for a [growing](FrameLayout::growing) frame: the prologue saves the
    /// callee-saved ones among `registers`, and every exit restores them, also those that have
    /// been emitted already.
    ///
    /// Cold code that is placed after [`leave_frame`](Self::leave_frame) comes too late for that
    /// epilogue. There it is an error to add a register that the frame does not save.
    #[track_caller]
    pub fn add_saved_registers(&mut self, frame: &Frame, registers: impl Into<RegList>) {
        const NAME: &str = "add_saved_registers";
        let registers = registers.into();
        let Some(id) = self.admit_growing(NAME, frame) else {
            return;
        };
        if let Some(cause) = self.objection_to_using(registers) {
            return self.refuse(format_args!("`{NAME}`: {cause}"));
        }
        let growth = self.growth(id);
        let added = (registers & Shape::WIDEST.saved) - growth.shape.saved;
        if growth.is_sized && !added.is_empty() {
            return self.refuse(format_args!(
                "`{NAME}`: the frame is closed, and its epilogue does not restore {added:?}; add \
                 them before `leave_frame`, or end the function with `end_frame`"
            ));
        }
        growth.shape.saved = growth.shape.saved | added;
        if self.is_inside(frame.plan.id) {
            self.unsaved = self.unsaved - registers;
        }
    }

    #[track_caller]
    fn admit_growing(&mut self, user: &str, frame: &Frame) -> Option<GrowthId> {
        let id = frame.plan.shape.growth();
        if id.is_none() {
            self.refuse(format_args!(
                "`{user}`: the frame has a fixed size; enter it with `FrameLayout::growing`"
            ));
        }
        let is_own = self.admit_frame(frame);
        id.filter(|_| is_own)
    }

    fn growths(&mut self) -> &mut Growths {
        let target = self.target();
        self.growths.get_or_insert_with(|| {
            Box::new(Growths {
                frames: Vec::new(),
                assembler: Self::new(target),
                prologue: Code::default(),
                steps: Vec::new(),
            })
        })
    }

    pub(crate) fn growth(&mut self, GrowthId(index): GrowthId) -> &mut Growth {
        &mut self.growths().frames[index as usize]
    }

    /// Reserves the prologue of a frame that so far has `shape` and `locals`, and returns the shape
    /// that stands in for it.
    #[track_caller]
    pub(super) fn reserve_prologue(
        &mut self,
        shape: Shape,
        locals: i64,
        sites: &WaitingTrapSites,
    ) -> Shape {
        let stand_in = Shape {
            saved: RegList::EMPTY,
            room: Room::Growing(GrowthId(self.growths().frames.len() as u32)),
            ..shape
        };
        self.keep_together(4 * PROLOGUE_WORDS);
        // An option such as coverage may put something before the first word, but not after it.
        self.raw.stp(FP, LR, SP.pre_index(-16));
        let buffer = &mut self.raw.buffer;
        let (prologue, first_step) = (
            buffer.cursor().saturating_sub(4),
            buffer.unwind_step_count(),
        );
        // This shows the frame state what the label of a trap site must not rely on.
        buffer.force_put(MOV_FP_SP);
        for _ in 2..PROLOGUE_WORDS {
            buffer.force_put(NOP);
        }
        for step in stand_in.steps() {
            record_step(buffer, buffer.cursor(), step);
        }
        let growth = Growth {
            shape,
            locals,
            is_sized: false,
            is_scanned: false,
            is_trap_site: !sites.is_empty(),
            prologue,
            steps: first_step..buffer.unwind_step_count(),
            scratch: self.scratch,
            exits: Vec::new(),
            floating_slots: Vec::new(),
            location: Location::caller(),
        };
        self.growths().frames.push(growth);
        self.cover_reserved(sites, prologue..prologue + 4 * PROLOGUE_WORDS);
        self.skip_frame_code();
        stand_in
    }

    /// Jumps to where the exit will be. It gets the marks from `marks` on.
    #[track_caller]
    pub(super) fn jump_to_exit(&mut self, id: GrowthId, callee: Option<Callee>, marks: usize) {
        let (label, new) = self.exit_stub(id, callee, marks);
        self.growth(id).exits.extend(new);
        self.b(label);
    }

    /// The shape of `frame` for an epilogue. A growing frame keeps it from here on.
    pub(super) fn fix_shape(&mut self, frame: &Frame) -> Shape {
        let Some(id) = self.own_growth(frame) else {
            return frame.plan.shape;
        };
        let growth = self.growth(id);
        if frame.slot_uses.borrow().has_incoming() {
            growth.pin_arguments();
        }
        growth.is_sized = true;
        let (shape, exits) = (growth.shape, core::mem::take(&mut growth.exits));
        self.release_exit_stubs(exits);
        shape
    }

    /// The number of `frame`, if it is a growing frame of this code.
    pub(super) fn own_growth(&self, frame: &Frame) -> Option<GrowthId> {
        (frame.plan.shape.growth()).filter(|_| frame.plan.owner == self.raw.buffer.identity())
    }

    fn emit_grown_prologue(&mut self, growth: &Growth) {
        let (shape, locals) = (
            growth.shape,
            round_up(growth.locals, STACK_ALIGNMENT as i64),
        );
        self.raw.follow_to_cursor();
        self.unwind(UnwindStep::Begin);
        self.save_registers(shape);
        if !growth.is_scanned {
            return self.make_room_for_locals(locals, growth.is_trap_site);
        }
        let unused = shape.unused();
        if unused.start % 16 != 0 {
            self.raw.str(XZR, SP.at(unused.start));
        }
        for offset in (round_up(unused.start, 16)..unused.end).step_by(16) {
            self.raw.stp(XZR, XZR, SP.at(offset));
        }
        // These touch every page, so they need no probes.
        let (pairs, pushed) = (locals / 16, SP.pre_index(-16));
        if pairs <= MOST_UNROLLED {
            return (0..pairs).for_each(|_| self.raw.stp(XZR, XZR, pushed));
        }
        let left = self.temporary(RegList::EMPTY, None, &"zeroing them");
        let again = self.label();
        self.mov(left, pairs);
        self.bind(again);
        self.raw.stp(XZR, XZR, pushed);
        self.raw.sub(left, left, 1);
        self.cbnz(left, again);
    }
}
