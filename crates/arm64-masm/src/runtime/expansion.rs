//! What every runtime macro begins with: a check of its layout and its operands.

use arm64_asm::operand::{RegList, XReg};

use super::layout::{Check, Layout};
use crate::{MacroAssembler, MacroScope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Input,
    Output,
    EarlyOutput,
}

/// A register argument, under the name of its parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Argument(&'static str, XReg, Role);

/// A register that is only read. It may be the zero register.
pub(crate) fn input(name: &'static str, register: XReg) -> Argument {
    Argument(name, register, Role::Input)
}

/// A register that is written once the inputs have been read, and so may be one of them.
pub(crate) fn output(name: &'static str, register: XReg) -> Argument {
    Argument(name, register, Role::Output)
}

/// A register that is written while the inputs are still needed.
pub(crate) fn early_output(name: &'static str, register: XReg) -> Argument {
    Argument(name, register, Role::EarlyOutput)
}

impl Argument {
    fn conflicts_with(self, other: Self) -> bool {
        use Role::*;
        self.1 == other.1 && !matches!((self.2, other.2), (Input, Input | Output) | (Output, Input))
    }
}

impl MacroAssembler {
    /// Begins the macro `name`, or records why it cannot be emitted.
    #[track_caller]
    pub(crate) fn begin_expansion(
        &mut self,
        name: &'static str,
        layout: impl Layout,
        arguments: &[Argument],
    ) -> Option<MacroScope> {
        let mut check = Check::default();
        layout.check(&mut check);
        let live = self.check_arguments(&mut check, arguments);
        if check.problem.is_none() {
            self.check_agreement(&mut check);
        }
        if let Some(problem) = check.problem {
            self.refuse(format_args!("`{name}`: {problem}"));
            return None;
        }
        Some(self.begin_macro(name, live))
    }

    /// Compares a layout that is right by itself with the tagging and the layouts before it.
    #[track_caller]
    fn check_agreement(&mut self, check: &mut Check) {
        if let Some(format) = check.smi_format {
            self.runtime_state().has_narrow_smis = Some(format.ignores_upper_half());
            self.note_format(format);
        }
        let agreement = &mut self.runtime_state().assumptions.agreement;
        agreement.add(check);
        let constant = agreement.constant_registers();
        if !constant.is_empty() {
            let pointer = RegList::from([self.stack_pointer()]);
            check.require_no_constant(constant & pointer, "is the stack pointer or the context");
            check.require_no_constant(constant & self.free_scratch(), "is a scratch register");
        }
    }

    /// Returns all the registers of the layout and the arguments.
    fn check_arguments(&self, check: &mut Check, arguments: &[Argument]) -> RegList {
        let mut live = check.registers;
        for (taken, cause) in [
            (self.free_scratch(), "is a scratch register"),
            (self.reserved(), "the system reserves"),
        ] {
            if let Some(register) = (check.lasting & taken).general().next() {
                check.require(
                    false,
                    format_args!("the layout keeps a value in {register}, which {cause}"),
                );
            }
        }
        for (index, &argument) in arguments.iter().enumerate() {
            let Argument(name, register, role) = argument;
            let is_written = role != Role::Input;
            check.require(
                !(register.is_sp() || is_written && register.is_zero()),
                format_args!("`{name}` cannot be {register}"),
            );
            check.require(
                !(is_written && check.registers.contains(register)),
                format_args!(
                    "`{name}` would overwrite {register}, which the layout or another operand needs"
                ),
            );
            for earlier in &arguments[..index] {
                check.require(
                    !argument.conflicts_with(*earlier),
                    format_args!(
                        "`{}` and `{name}` must differ, but both are {register}",
                        earlier.0
                    ),
                );
            }
            live = live.with(register);
        }
        live
    }
}

/// Emits `$body` as the macro `$name`, unless its layout or arguments are refused.
///
/// `|a, b|` before the body names temporaries. `$body` must not return early.
macro_rules! expand {
    ($masm:ident, $name:expr, $layout:expr, $arguments:expr, |$($temporary:ident),+| $body:expr) => {
        if let Some(mut scope) = $masm.begin_expansion($name, $layout, &$arguments) {
            $(let $temporary = $masm.macro_scratch(&mut scope);)+
            $body;
            $masm.end_macro(scope);
        }
    };
    ($masm:ident, $name:expr, $layout:expr, $arguments:expr, $body:expr) => {
        if let Some(scope) = $masm.begin_expansion($name, $layout, &$arguments) {
            $body;
            $masm.end_macro(scope);
        }
    };
}

pub(crate) use expand;
