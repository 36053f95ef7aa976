//! Try handlers, which are a list on the stack, and throwing to them.

use arm64_asm::prelude::*;

use super::StackLayout;
use crate::MacroAssembler;
use crate::frame::flow::{FrameKind, Frames, Item};
use crate::runtime::address::Whole;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout, WORD};
use crate::runtime::{Address, Tagging, Word};

// The words of a handler.
pub(super) const NEXT: u32 = 0;
pub(super) const CODE: u32 = 8;
pub(super) const STATE: u32 = 16;
pub(super) const CONTEXT: u32 = 24;
pub(super) const FRAME: u32 = 32;
const SIZE: u32 = 40;

const KIND_BITS: u32 = 2;
/// The index of a handler that has the address of its code, and no code object.
const NO_INDEX: i64 = -1;

/// Where a VM keeps its try handlers.
///
/// ```text
/// + 32   x29, or 0 in an entry handler
/// + 24   context, or 0
/// + 16   index << 2 | kind
/// + 8    the address to go to, if the index is -1; else a code object
/// + 0    the next handler, or 0
/// ```
///
/// On the hardware stack, a zero above these makes 48 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandlerLayout {
    /// The stack pointer and the context.
    pub stack: StackLayout,
    /// Has the address of the newest handler, or 0.
    pub head: Address,
    /// [`ExitLayout::top_frame`](super::ExitLayout::top_frame), in a VM that has exit frames. A
    /// throw clears it, since it may abandon one.
    pub top_frame: Option<Address>,
    /// For a VM whose code moves, and which so cannot keep its addresses on the stack.
    pub table: Option<HandlerTable>,
}

impl HandlerLayout {
    /// The bytes that a handler takes on the stack.
    pub const fn size(self) -> usize {
        match self.stack.stack_pointer.is_sp() {
            true => (SIZE + WORD) as usize,
            false => SIZE as usize,
        }
    }
}

impl Layout for HandlerLayout {
    fn check(&self, check: &mut Check) {
        self.stack.check(check);
        check.kept_address("HandlerLayout::head", self.head, self.stack);
        if let Some(address) = self.top_frame {
            check.kept_address("HandlerLayout::top_frame", address, self.stack);
        }
        check.distinct(&[
            ("HandlerLayout::head", Some(self.head)),
            ("top_frame", self.top_frame),
        ]);
        if let Some(table) = self.table {
            let tagging = table.tagging;
            (
                (tagging, tagging.smi),
                tagging.slot("HandlerTable::elements", table.elements),
            )
                .check(check);
        }
    }
}

/// How a code object leads to its handlers: it has an array of small integers, which are offsets
/// from its first instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandlerTable {
    /// How the code object, the array and its elements are tagged.
    pub tagging: Tagging,
    /// The offset of the array in the code object. It need not be aligned.
    pub table: u32,
    /// The offset of the first element in the array.
    pub elements: u32,
    /// The offset of the first instruction in the code object.
    pub instructions: u32,
}

impl HandlerTable {
    /// V8's code objects.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        table: 20,
        elements: 16,
        instructions: 96,
    };
}

/// What a try handler is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HandlerKind {
    /// Where Rust entered the VM. It stops uncatchable exceptions too, and is reached with x29 and
    /// the context 0.
    Entry = 0,
    /// A catch block.
    Catch = 1,
    /// A finally block.
    Finally = 2,
}

impl MacroAssembler {
    /// Pushes a handler, inside a [VM frame](Self::enter_vm_frame). The flags are kept.
    ///
    /// A [`throw`](Self::throw) arrives at `target` with the exception in x0, the handler popped,
    /// and x29, the context and the stack pointer as they are here. Other registers are as the
    /// thrower left them. `target` needs no `bti`.
    ///
    /// It is an error in an exit frame, and in an ordinary frame if the VM has a context, which a
    /// throw stores at x29 - 8.
    #[doc(alias = "PushTryHandler")]
    #[track_caller]
    pub fn push_try_handler(&mut self, handlers: HandlerLayout, kind: HandlerKind, target: Label) {
        let layout = (handlers, self.on_vm_stack(handlers.stack));
        expand!(self, "push_try_handler", layout, [], |code| {
            let mut caught = self.frame_state();
            if kind == HandlerKind::Entry {
                caught.frames = Frames::Unknown;
            }
            self.note_path_to(target, caught);
            self.adr(code, target);
            self.link_handler(handlers, kind, NO_INDEX, code);
        });
    }

    /// As [`push_try_handler`](Self::push_try_handler), for the place that entry `index` of the
    /// [table](HandlerTable) of `code_object` gives at the time of the throw. That is a value: boxed,
    /// if the VM boxes them.
    #[track_caller]
    pub fn push_indexed_try_handler(
        &mut self,
        handlers: HandlerLayout,
        kind: HandlerKind,
        code_object: Word,
        index: u32,
    ) {
        const NAME: &str = "push_indexed_try_handler";
        if handlers.table.is_none() {
            return self.refuse(format_args!("`{NAME}` needs a `HandlerLayout::table`"));
        }
        let operands = (handlers, Whole("code_object", code_object));
        let layout = (operands, self.on_vm_stack(handlers.stack));
        expand!(self, NAME, layout, [], |code| {
            self.load_word(code, code_object);
            self.link_handler(handlers, kind, index.into(), code);
        });
    }

    /// Unlinks and drops the handler on top of the stack. The flags are kept.
    ///
    /// It is an error if something is known to be on top of it.
    #[doc(alias = "PopTryHandler")]
    #[track_caller]
    pub fn pop_try_handler(&mut self, handlers: HandlerLayout) {
        let pointer = handlers.stack.stack_pointer;
        let layout = (handlers, self.on_vm_stack(handlers.stack));
        expand!(self, "pop_try_handler", layout, [], |next| {
            let state = self.frame_state();
            let is_handler = |&(item, _): &(Item, i64)| item == Item::Handler;
            let handler = self.stack_items(state).find(is_handler);
            if let Some((_, bytes @ 1..)) = handler {
                self.refuse(format_args!(
                    "`pop_try_handler`: {bytes} bytes are on top of the handler; drop them first"
                ));
            }
            self.ldr(next, pointer.at(NEXT));
            self.store_word(next, handlers.head);
            self.drop(i64::from(SIZE));
            self.note_handler_popped();
        });
    }

    /// Throws the value in x0 to the newest handler, of which there must be one.
    ///
    /// Either stack pointer may be selected. The frames in between are abandoned, so none may be
    /// Rust's: the [entry stub](Self::entry_stub) has a handler that sees to that. An exit frame
    /// may be among them: the throw clears [its record](HandlerLayout::top_frame).
    #[doc(alias = "Throw")]
    #[track_caller]
    pub fn throw(&mut self, handlers: HandlerLayout) {
        expand!(self, "throw", handlers, [input("x30", LR)], |handler| {
            self.load_word(handler, Word::At(handlers.head));
            self.jump_to_handler(handlers, handler);
        });
    }

    /// As [`throw`](Self::throw), but passes all handlers up to the newest
    /// [`Entry`](HandlerKind::Entry).
    #[doc(alias = "ThrowUncatchable")]
    #[track_caller]
    pub fn throw_uncatchable(&mut self, handlers: HandlerLayout) {
        expand!(
            self,
            "throw_uncatchable",
            handlers,
            [input("x30", LR)],
            |handler| {
                let (skip, test) = (self.label(), self.label());
                self.load_word(handler, Word::At(handlers.head));
                self.b(test);
                self.bind(skip);
                self.ldr(handler, handler.at(NEXT));
                self.bind(test);
                self.ldr(LR, handler.at(STATE));
                self.jump_if_any_set(LR, (1 << KIND_BITS) - 1, skip);
                self.jump_to_handler(handlers, handler);
            }
        );
    }

    /// Takes any handlers of the innermost frame out of the list at `head`, which would otherwise
    /// lead into a dead frame. It keeps the flags.
    ///
    /// They are found by their addresses, since other paths may lead here with fewer of them.
    #[track_caller]
    pub(crate) fn unlink_handlers(&mut self, head: Address) {
        let (again, done) = (self.label(), self.label());
        // The epilogue is about to load x30.
        let is_lr_free = !self.held_registers().contains(LR);
        let handler = match is_lr_free {
            true => LR,
            false => self.temporary(RegList::EMPTY, None, &"unlinking try handlers"),
        };
        let scope = self.begin_macro("unlinking try handlers", [handler]);
        self.load_word(handler, Word::At(head));
        self.bind(again);
        let distance = self.temporary(RegList::EMPTY, None, &"unlinking try handlers");
        self.sub(distance, handler, FP);
        self.tbz(distance, 63, done);
        self.mov(distance, SP);
        self.sub(distance, handler, distance);
        self.tbnz(distance, 63, done);
        self.ldr(handler, handler.at(NEXT));
        self.store_word(handler, head);
        self.b(again);
        self.bind(done);
        self.end_macro(scope);
    }

    /// A throw stores the context below x29, and takes the VM's code to be running.
    #[track_caller]
    fn check_handler_frame(&mut self, handlers: HandlerLayout) {
        let state = self.frame_state();
        let Some(frame) = state.frame().map(|id| self.open_frame(id)) else {
            return;
        };
        let cause = match frame.kind {
            FrameKind::Exit { .. } => "an exit frame, whose record a throw clears",
            FrameKind::Ordinary(_)
                if handlers.stack.context.is_some() && !frame.has_padded_locals =>
            {
                "an ordinary frame, where a throw would store the context over x29 - 8; use \
                 `enter_vm_frame`"
            }
            _ => return,
        };
        self.refuse_in(state, format_args!("a try handler cannot be in {cause}"));
    }

    /// Overwrites `code`.
    #[track_caller]
    fn link_handler(&mut self, handlers: HandlerLayout, kind: HandlerKind, index: i64, code: XReg) {
        let pointer = handlers.stack.stack_pointer;
        let (context, frame) = match kind {
            HandlerKind::Entry => (XZR, XZR),
            _ => (handlers.stack.context_or_zero(), FP),
        };
        let before = self.frame_state();
        if kind != HandlerKind::Entry {
            self.check_handler_frame(handlers);
        }
        self.claim_to_fill(i64::from(SIZE));
        if pointer.is_sp() {
            self.str(XZR, SP.at(SIZE));
        }
        self.stp(context, frame, pointer.at(CONTEXT));
        let state = self.word_for_store(Word::Constant((index << KIND_BITS | kind as i64) as u64));
        self.raw.stp(code, state, pointer.at(CODE));
        self.load_word(code, Word::At(handlers.head));
        self.str(code, pointer.at(NEXT));
        if pointer.is_sp() {
            self.mov(code, SP);
            self.store_word(code, handlers.head);
        } else {
            self.store_word(pointer, handlers.head);
        }
        self.restore_stack(before, -(handlers.size() as i64));
        self.note_item(Item::Handler, 0);
        let list = self.runtime_state().handler_list(handlers.head);
        self.note_handler_pushed(list);
    }

    /// Overwrites `handler` and x30.
    #[track_caller]
    fn jump_to_handler(&mut self, handlers: HandlerLayout, handler: XReg) {
        let (stack, state) = (handlers.stack, LR);
        let (before, steps) = (self.frame_state(), self.raw.buffer.unwind_step_count());
        self.forget_frame();
        if (self.last_top_frame()).is_some_and(|address| handlers.top_frame != Some(address)) {
            self.refuse(format_args!(
                "a throw cannot clear the record of this code's exit frame: \
                 `HandlerLayout::top_frame` is not `ExitLayout::top_frame`"
            ));
        }
        if let Some(top_frame) = handlers.top_frame {
            self.store_word(XZR, top_frame);
        }
        self.ldr(LR, handler.at(NEXT));
        self.store_word(LR, handlers.head);
        self.mov(stack.stack_pointer, handler);
        let (pointer, code) = (stack.stack_pointer, handler);
        self.ldp(code, state, pointer.at(CODE));
        self.ldp(stack.context_or_zero(), FP, pointer.at(CONTEXT));
        self.add(pointer, pointer, imm(handlers.size()));

        if let Some(context) = stack.context {
            let is_entry = self.label();
            self.cbz(FP, is_entry);
            self.str(context, FP.at(StackLayout::CONTEXT_OFFSET));
            self.bind(is_entry);
        }
        if let Some(table) = handlers.table {
            self.look_up_handler(table, code, state);
        }
        // Unlike `br`, this needs no landing pad.
        self.ret_with(code);
        self.note_exit(before, steps);
    }

    /// Makes `code` the address to go to, if it is a code object.
    #[track_caller]
    fn look_up_handler(&mut self, table: HandlerTable, code: XReg, state: XReg) {
        let (tagging, is_address) = (table.tagging, self.label());
        self.tbnz(state, 63, is_address);
        self.lsr(state, state, KIND_BITS);
        let array = self.temporary(RegList::EMPTY, None, &"`throw`");
        self.reference_in(tagging, code, code);
        self.load_reference(tagging, array, tagging.field(code, table.table));
        self.add(state, array, state.lsl(tagging.field_size().ilog2()));
        self.load_smi_field(tagging, state, state, table.elements);
        self.add(code, code, state);
        self.add(code, code, tagging.displacement(table.instructions));
        self.bind(is_address);
    }
}
