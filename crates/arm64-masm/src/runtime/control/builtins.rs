//! The functions that a VM writes in its own language, and finds through the global object.

use arm64_asm::prelude::*;

use super::invoke::{EXPECTED, FUNCTION};
use super::transfer::Transfer;
use super::{CalleeLayout, Invoke, StackLayout};
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, output};
use crate::runtime::layout::{Check, Layout};

/// The way from the running context to the built-in functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BuiltinLayout {
    /// The stack pointer, and the context, which there must be.
    pub stack: StackLayout,
    /// The functions, and how all these objects are tagged.
    pub callee: CalleeLayout,
    /// The offset of the global object in a context.
    pub global: u32,
    /// The offset of the builtins object in the global object.
    pub builtins: u32,
    /// The offset of function 0 in the builtins object.
    pub functions: u32,
}

impl BuiltinLayout {
    /// V8's builtins.
    pub const V8: Self = Self {
        stack: StackLayout::V8,
        callee: CalleeLayout::V8,
        global: 40,
        builtins: 24,
        functions: 56,
    };
}

impl Layout for BuiltinLayout {
    fn check(&self, check: &mut Check) {
        (self.stack, self.callee).check(check);
        check.require(
            self.stack.context.is_some(),
            format_args!("builtins are found through the context, but `StackLayout` has none"),
        );
        check.unboxed_context(self.callee.tagging);
        for (name, offset) in [
            ("BuiltinLayout::global", self.global),
            ("BuiltinLayout::builtins", self.builtins),
            ("BuiltinLayout::functions", self.functions),
        ] {
            self.callee.tagging.slot(name, offset).check(check);
        }
    }
}

impl MacroAssembler {
    /// Loads the built-in function `index`. The flags are kept.
    #[doc(alias = "GetBuiltinFunction")]
    #[track_caller]
    pub fn load_builtin_function(&mut self, builtins: BuiltinLayout, rd: XReg, index: u16) {
        let (tagging, context) = (builtins.callee.tagging, builtins.stack.context_or_zero());
        let offset =
            i64::from(builtins.functions) + i64::from(u32::from(index) * tagging.field_size());
        expand!(
            self,
            "load_builtin_function",
            builtins,
            [output("rd", rd)],
            {
                self.load_reference(tagging, rd, tagging.field(context, builtins.global));
                self.load_reference(tagging, rd, tagging.field(rd, builtins.builtins));
                self.load_reference(tagging, rd, rd.at(tagging.displacement(offset)));
            }
        );
    }

    /// Loads the built-in function `index`, and the address of its code. The flags are kept.
    #[doc(alias = "GetBuiltinEntry")]
    #[track_caller]
    pub fn load_builtin_entry(
        &mut self,
        builtins: BuiltinLayout,
        entry: XReg,
        function: XReg,
        index: u16,
    ) {
        let callee = builtins.callee;
        let arguments = [output("entry", entry), early_output("function", function)];
        expand!(self, "load_builtin_entry", builtins, arguments, {
            self.load_builtin_function(builtins, function, index);
            self.ldr(entry, callee.tagging.field(function, callee.entry));
        });
    }

    /// Calls or jumps to the built-in function `index`, with that in x1 and its entry in x2. The
    /// arguments are not adapted, and x0 and the context are passed on.
    #[doc(alias = "InvokeBuiltin")]
    #[track_caller]
    pub fn invoke_builtin(&mut self, builtins: BuiltinLayout, how: Invoke, index: u16) {
        let marks = self.waiting_marks();
        let layout = (builtins, self.on_vm_stack(builtins.stack));
        expand!(self, "invoke_builtin", layout, [], {
            self.load_builtin_entry(builtins, EXPECTED, FUNCTION, index);
            let transfer = Transfer {
                user: "invoke_builtin",
                how,
                words: None,
                marks,
            };
            self.transfer_to(transfer, EXPECTED);
        });
    }
}
