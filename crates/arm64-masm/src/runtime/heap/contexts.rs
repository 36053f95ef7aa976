//! Contexts: the heap objects that hold a scope's variables, and lead to the global object.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::Tagging;
use crate::runtime::expansion::{Argument, input, output};
use crate::runtime::layout::{Check, Layout};

/// An array of slots, one of which points to the enclosing context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContextLayout {
    /// How a pointer to a context is tagged.
    pub tagging: Tagging,
    /// Has a reference to the current context.
    pub register: XReg,
    /// The offset of slot 0.
    pub first_slot: u32,
    /// The slot that has the enclosing context.
    pub previous: u16,
}

impl ContextLayout {
    /// V8's values, with the current context in x27.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        register: X27,
        first_slot: 16,
        previous: 1,
    };

    /// The offset of slot `index`, as [`MacroAssembler::record_write_field`] takes it.
    pub const fn slot_offset(self, index: u16) -> u32 {
        // A sum that saturates is not aligned, so it is refused when it is used.
        self.first_slot
            .saturating_add(index as u32 * self.tagging.field_size())
    }

    /// Slot `index` of `context`.
    #[doc(alias = "ContextMemOperand")]
    pub fn slot(self, context: XReg, index: u16) -> Mem {
        let offset =
            u64::from(self.first_slot) + u64::from(index) * u64::from(self.tagging.field_size());
        self.tagging.field(context, offset)
    }

    /// The register is an argument and not part of the layout, since a result may replace it.
    pub(crate) fn current(self) -> Argument {
        input("ContextLayout::register", self.register)
    }
}

impl Layout for ContextLayout {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        check.fields(&[self
            .tagging
            .slot("ContextLayout::first_slot", self.first_slot)]);
        check.require(
            self.slot_offset(u16::MAX) != u32::MAX,
            format_args!("`ContextLayout::first_slot` leaves no room for the slots"),
        );
        check.changing = check.changing.with(self.register);
        check.lasting = check.lasting.with(self.register);
    }
}

/// How any context leads to the global object, and that to the contexts of a whole realm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalLayout {
    /// The contexts.
    pub contexts: ContextLayout,
    /// The slot of every context that has the global object.
    pub global_object: u16,
    /// The offset, in the global object, of the context that has the built-in functions and maps.
    pub native_context: u32,
    /// The offset, in the global object, of the context of top-level code. It may be the same.
    pub global_context: u32,
}

impl GlobalLayout {
    /// V8's values.
    pub const V8: Self = Self {
        contexts: ContextLayout::V8,
        global_object: 3,
        native_context: 32,
        global_context: 40,
    };
}

impl Layout for GlobalLayout {
    fn check(&self, check: &mut Check) {
        let (contexts, tagging) = (self.contexts, self.contexts.tagging);
        contexts.check(check);
        check.fields(&[
            tagging.slot(
                "ContextLayout::previous",
                contexts.slot_offset(contexts.previous),
            ),
            tagging.slot(
                "GlobalLayout::global_object",
                contexts.slot_offset(self.global_object),
            ),
        ]);
        check.fields(&[tagging.slot("GlobalLayout::native_context", self.native_context)]);
        check.fields(&[tagging.slot("GlobalLayout::global_context", self.global_context)]);
    }
}

/// What decides whether code may touch the global object of another realm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessCheckLayout {
    /// How a context leads to its native context.
    pub globals: GlobalLayout,
    /// Where a frame has its context, in bytes from x29.
    pub frame_context: i32,
    /// The offset of the native context, in the proxy that stands for a global object.
    pub proxy_native_context: u32,
    /// The slot of a native context whose tagged value realms share if they trust each other.
    pub security_token: u16,
}

impl AccessCheckLayout {
    /// V8's values.
    pub const V8: Self = Self {
        globals: GlobalLayout::V8,
        frame_context: -8,
        proxy_native_context: 24,
        security_token: 5,
    };
}

impl Layout for AccessCheckLayout {
    fn check(&self, check: &mut Check) {
        self.globals.check(check);
        check.aligned("AccessCheckLayout::frame_context", self.frame_context);
        let name = "AccessCheckLayout::proxy_native_context";
        check.fields(&[self
            .globals
            .contexts
            .tagging
            .slot(name, self.proxy_native_context)]);
    }
}

impl MacroAssembler {
    /// Loads the context `depth` scopes out from the current one. The flags are kept.
    #[doc(alias = "LoadContext")]
    #[track_caller]
    pub fn load_context(&mut self, contexts: ContextLayout, rd: XReg, depth: u16) {
        expand_marked!(
            self,
            "load_context",
            contexts,
            [output("rd", rd), contexts.current()],
            {
                let mut context = contexts.register;
                for _ in 0..depth {
                    self.load_reference(
                        contexts.tagging,
                        rd,
                        contexts.slot(context, contexts.previous),
                    );
                    context = rd;
                }
                self.mov(rd, context);
            }
        );
    }

    /// Loads a slot of the current native context, such as a built-in function. The flags are kept.
    #[doc(alias = "LoadGlobalFunction")]
    #[track_caller]
    pub fn load_native_context_slot(&mut self, globals: GlobalLayout, rd: XReg, index: u16) {
        self.load_realm_slot(
            "load_native_context_slot",
            globals,
            rd,
            globals.native_context,
            index,
        );
    }

    /// Loads a slot of the current global context. The flags are kept.
    #[doc(alias = "LoadArrayFunction")]
    #[track_caller]
    pub fn load_global_context_slot(&mut self, globals: GlobalLayout, rd: XReg, index: u16) {
        self.load_realm_slot(
            "load_global_context_slot",
            globals,
            rd,
            globals.global_context,
            index,
        );
    }

    /// Branches to `denied` unless the frame's context and the global `proxy` have the same native
    /// context, or two with the same security token.
    #[doc(alias = "CheckAccessGlobalProxy")]
    #[track_caller]
    pub fn check_global_proxy_access(
        &mut self,
        layout: AccessCheckLayout,
        proxy: XReg,
        denied: Label,
    ) {
        let (globals, contexts) = (layout.globals, layout.globals.contexts);
        let tagging = contexts.tagging;
        let arguments = [input("proxy", proxy), input("the frame pointer", X29)];
        expand_marked!(
            self,
            "check_global_proxy_access",
            layout,
            arguments,
            |ours, theirs| {
                let allowed = self.label();
                self.ldr(ours, X29.at(layout.frame_context));
                self.load_reference(tagging, theirs, contexts.slot(ours, globals.global_object));
                self.load_reference(tagging, ours, tagging.field(theirs, globals.native_context));
                self.load_reference(
                    tagging,
                    theirs,
                    tagging.field(proxy, layout.proxy_native_context),
                );
                self.cmp(ours, theirs);
                self.b_cond(Cond::Eq, allowed);
                for context in [ours, theirs] {
                    self.load_in_place(
                        context,
                        tagging,
                        contexts.slot_offset(layout.security_token),
                    );
                }
                self.jump_on_tagged(tagging.smi, ours, Cond::Ne, theirs.into(), denied);
                self.bind(allowed);
            }
        );
    }

    /// Loads a slot of the context at offset `context` in the global object.
    #[track_caller]
    fn load_realm_slot(
        &mut self,
        name: &'static str,
        globals: GlobalLayout,
        rd: XReg,
        context: u32,
        index: u16,
    ) {
        let (contexts, tagging) = (globals.contexts, globals.contexts.tagging);
        expand_marked!(
            self,
            name,
            globals,
            [output("rd", rd), contexts.current()],
            {
                self.load_reference(
                    tagging,
                    rd,
                    contexts.slot(contexts.register, globals.global_object),
                );
                self.load_reference(tagging, rd, tagging.field(rd, context));
                self.load_tagged(tagging, rd, contexts.slot(rd, index));
            }
        );
    }
}
