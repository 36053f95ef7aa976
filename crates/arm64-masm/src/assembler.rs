//! The macro assembler's state, and taking the code out.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt::Display;
use core::panic::{RefUnwindSafe, UnwindSafe};

use arm64_asm::internal::{Buffer, Form, Room, Sink};
use arm64_asm::operand::{Destination, Label, Operand, RegList};
use arm64_asm::{Code, Emitter, Error, ErrorKind, Reference, RelocationTarget, StackSlot, Target};

use crate::RawAssembler;
use crate::cold::Cold;
use crate::debug::DebugSettings;
use crate::extension::Extension;
use crate::far::Trampolines;
use crate::frame::growth::Growths;
use crate::scratch::ScratchRegisters;

/// Emits instructions, and expands those whose operands no encoding takes.
///
/// It has every method of [`Assembler`](arm64_asm::Assembler). Its own methods of the same names
/// take more: any constant, any offset, and sp wherever that has a meaning. Branches and `adr`
/// reach any label. What one instruction can do stays one instruction.
///
/// Code that is generic over [`Emitter`] gets the same expansions, for the operand types that the
/// assembler's methods take. There, a call that has an encoding is always that word: a `mov` that
/// changes nothing is kept, and `fmov` of zero is no `movi`. For one word a call or an error, use
/// [`raw`](Self::raw).
///
/// A macro changes only its destination, the flags if its mnemonic sets them, and the free
/// [scratch registers](Self::scratch).
///
/// Veneers for far branches, and literals, go into *islands* between instructions. An island
/// changes no register and no flag. Code that must stay in one piece goes in a
/// [block](Self::begin_block).
#[derive(Debug)]
pub struct MacroAssembler {
    pub(crate) raw: RawAssembler,
    pub(crate) debug: DebugSettings,
    pub(crate) scratch: ScratchRegisters,
    pub(crate) trampolines: Trampolines,
    /// The callee-saved registers that the open [`Frame`](crate::Frame), if any, does not restore.
    pub(crate) unsaved: RegList,
    pub(crate) extension: Option<Box<dyn Extension>>,
    pub(crate) cold: Option<Box<Cold>>,
    pub(crate) growths: Option<Box<Growths>>,
    /// Memory for the slots of one stack map.
    pub(crate) map_slots: Vec<StackSlot>,
    /// Counts the uses of `call_c`, and wraps.
    pub(crate) c_calls: u32,
}

static_assertions::assert_impl_all!(MacroAssembler: Send, Sync, UnwindSafe, RefUnwindSafe);

impl MacroAssembler {
    /// A macro assembler with no code yet.
    #[inline]
    pub fn new(target: Target) -> Self {
        Self {
            raw: RawAssembler::new(target),
            debug: DebugSettings::DEFAULT,
            scratch: ScratchRegisters::new(),
            c_calls: 0,
            trampolines: Trampolines::default(),
            unsaved: RegList::EMPTY,
            extension: None,
            cold: None,
            growths: None,
            map_slots: Vec::new(),
        }
    }

    /// This assembler without its macros: each instruction is one word, or an error.
    #[doc(
        alias = "allow_macro_instructions",
        alias = "set_allow_macro_instructions"
    )]
    #[inline(always)]
    pub fn raw(&mut self) -> &mut RawAssembler {
        &mut self.raw
    }

    /// Places what is pending, takes the code out, and leaves the assembler ready for more.
    ///
    /// # Errors
    ///
    /// The first error. It stays, and is returned again, until [`reset`](Self::reset).
    #[inline]
    #[track_caller]
    pub fn finish(&mut self) -> Result<Code, Error> {
        let mut code = Code::default();
        self.finish_into(&mut code).map(|()| code)
    }

    /// As [`finish`](Self::finish), but replaces `code` and goes on with its memory. A compiler
    /// that reuses one assembler and one `Code` soon allocates nothing.
    ///
    /// # Errors
    ///
    /// As for `finish`; `code` is then unchanged.
    #[track_caller]
    pub fn finish_into(&mut self, code: &mut Code) -> Result<(), Error> {
        if self.cold.is_some() {
            self.finish_cold_code();
        }
        self.raw.buffer.check_scopes();
        self.raw.follow_to_end();
        if let Some(growths) = &mut self.growths {
            growths.finish(&mut self.raw.buffer);
        }
        self.raw.place_last_island(&mut self.trampolines);
        self.raw.check_paths();
        self.raw.buffer.finish_into(code)?;
        self.forget(true);
        Ok(())
    }

    /// Forgets the code, its labels and any error. The memory and the settings are kept.
    pub fn reset(&mut self) {
        self.raw.buffer.reset();
        self.forget(false);
    }

    /// Clears what belongs to one piece of code and is not in the buffer.
    fn forget(&mut self, was_finished: bool) {
        self.raw.islands.clear();
        self.raw.increments.clear();
        self.scratch.release_all();
        self.trampolines.clear();
        if self.raw.watch.is_some() {
            self.raw.restart_watch(was_finished);
        }
        if let Some(flow) = &mut self.raw.flow {
            flow.clear();
        }
        self.unsaved = RegList::EMPTY;
        if let Some(extension) = &mut self.extension {
            extension.clear();
        }
        if let Some(cold) = &mut self.cold {
            cold.clear();
        }
        if let Some(growths) = &mut self.growths {
            growths.clear();
        }
    }

    /// Records an error of the kind [`InvalidOperand`](ErrorKind::InvalidOperand), unless there is
    /// an earlier one. This is how a macro of your own rejects its arguments.
    ///
    /// The error has the line of this call. Give your macro `#[track_caller]`, and it has the line
    /// that called the macro. From here on nothing is emitted, so the macro may simply go on.
    #[cold]
    #[track_caller]
    pub fn refuse(&mut self, message: impl Display) {
        (self.raw.buffer).fail(ErrorKind::InvalidOperand, format_args!("{message}"));
    }

    /// The size or count that the macro `user` got as `name`, unless it is absurdly large.
    #[track_caller]
    pub(crate) fn admit_amount(&mut self, user: &str, name: &str, amount: usize) -> Option<u32> {
        let admitted = u32::try_from(amount).ok();
        if admitted.is_none() {
            self.refuse(format_args!(
                "`{user}`: `{name}` is {amount}, but must be less than 2^32"
            ));
        }
        admitted
    }
}

#[doc(hidden)]
impl Sink for MacroAssembler {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        &self.raw.buffer
    }

    #[inline(always)]
    fn buffer_mut(&mut self) -> &mut Buffer {
        &mut self.raw.buffer
    }

    #[inline(always)]
    fn has_deadlines(&self) -> bool {
        true
    }

    fn make_room(&mut self, room: Room) {
        self.raw.make_room(room);
    }

    fn expand(&mut self, form: &Form, operands: &[Operand]) -> bool {
        self.widen(form.mnemonic, operands) || self.expand_form(form, operands)
    }

    fn extend_load(&mut self, word: u32, source: Destination) -> bool {
        self.far_load(word, source)
    }

    #[inline(always)]
    fn keep_together(&mut self, bytes: u32) {
        self.raw.keep_together(bytes);
    }

    #[inline(always)]
    fn after_jump(&mut self) {
        self.raw.after_jump();
    }

    fn keeps_distances(&self) -> bool {
        self.raw.keeps_distances()
    }

    fn reach_back(&mut self, word: u32, reference: Reference, label: u32) {
        self.far_backward(word, reference, label);
    }

    fn reach_address(&mut self, word: u32, reference: Reference, target: RelocationTarget) {
        self.far_address(word, reference, target);
    }
}

impl Emitter for MacroAssembler {
    #[inline(always)]
    #[track_caller]
    fn bind(&mut self, label: Label) {
        if self.cold.is_some() {
            self.place_cold_code_before(label);
        }
        self.raw.bind_following(label);
    }

    #[inline]
    fn mark(&mut self, tag: u64) {
        self.raw.mark(tag);
    }

    #[track_caller]
    fn trap_site(&mut self, resume: Label) {
        self.raw.follow_trap_site(resume);
    }
}
