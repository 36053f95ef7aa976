//! What these macros require of a layout, because they work across calls and frames.

use arm64_asm::prelude::*;

use super::StackLayout;
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{Address, Tagging, Word};
use crate::{Callee, MacroAssembler};

/// x19 to x28.
pub(super) const KEPT_BY_C: RegList = RegList::from_masks(0x3ff << 19, 0);

impl Check {
    /// Where a stub is.
    pub(super) fn stub(&mut self, name: &str, stub: Callee, stack: StackLayout) {
        match stub {
            Callee::Label(_) | Callee::Symbol(_) => {}
            Callee::Register(register) => self.kept_word(name, register.into(), stack),
            Callee::Absolute(address) => self.require(
                address % 4 == 0,
                format_args!("`{name}` is at {address:#x}, but must be at a multiple of 4"),
            ),
        }
    }

    /// A register whose value must outlast a call to C.
    pub(super) fn kept_register(&mut self, name: &str, register: XReg) {
        self.require(
            KEPT_BY_C.contains(register),
            format_args!("`{name}` uses {register}, but only x19 to x28 outlast a call"),
        );
        self.lasting_register(name, register);
    }

    /// A variable that is reached before and after calls, whatever the frame and the context.
    pub(super) fn kept_address(&mut self, name: &str, address: Address, stack: StackLayout) {
        self.kept_word(name, Word::At(address), stack);
    }

    /// As [`kept_address`](Self::kept_address), for a value.
    pub(super) fn kept_word(&mut self, name: &str, word: Word, stack: StackLayout) {
        match word {
            Word::Constant(_) | Word::Symbol(_) => {}
            Word::At(address) | Word::At32(address) | Word::At8(address) => {
                self.whole_word(name, word);
                if let Address::Based(base, _) = address {
                    self.kept_word(name, Word::Register(base), stack);
                }
            }
            Word::Register(register) => {
                self.kept_register(name, register);
                self.require(
                    register != stack.stack_pointer && Some(register) != stack.context,
                    format_args!("`{name}` uses {register}, the stack pointer or the context"),
                );
            }
        }
    }

    /// A context that is loaded as a reference, and that frames store as it is.
    pub(super) fn unboxed_context(&mut self, tagging: Tagging) {
        self.require(
            !tagging.boxes_references(),
            format_args!(
                "under `ValueFormat::NanTags` a collector would take the context in a frame for a \
                 double: keep it in a slot of your own, boxed"
            ),
        );
    }

    /// Variables that must be different ones.
    pub(super) fn distinct(&mut self, addresses: &[(&str, Option<Address>)]) {
        for (index, &(name, address)) in addresses.iter().enumerate() {
            for &(earlier, other) in &addresses[..index] {
                self.require(
                    address.is_none() || address != other,
                    format_args!("`{earlier}` and `{name}` are the same variable"),
                );
            }
        }
    }
}

/// The stack pointer that a macro needs, and the one that is selected.
pub(super) struct Selected {
    needed: XReg,
    selected: XReg,
}

impl Layout for Selected {
    fn check(&self, check: &mut Check) {
        let Self { needed, selected } = self;
        check.require(
            needed == selected,
            format_args!("it needs {needed} as the stack pointer, but {selected} is selected"),
        );
    }
}

impl MacroAssembler {
    /// The condition that `needed` is the selected stack pointer.
    pub(super) fn on_stack(&self, needed: XReg) -> Selected {
        Selected {
            needed,
            selected: self.stack_pointer(),
        }
    }

    /// `stack`, with the condition that its stack pointer is selected.
    pub(super) fn on_vm_stack(&self, stack: StackLayout) -> (StackLayout, Selected) {
        (stack, self.on_stack(stack.stack_pointer))
    }
}
