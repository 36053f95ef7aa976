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
        let format = check.smi_format;
        let live = self.check_arguments(check, arguments, name)?;
        if let Some(format) = format {
            self.runtime_state().has_narrow_smis = Some(format.ignores_upper_half());
            self.note_format(format);
        }
        Some(self.begin_macro(name, live))
    }

    /// Returns all the registers of the layout and the arguments, if nothing is wrong.
    #[track_caller]
    fn check_arguments(
        &mut self,
        mut check: Check,
        arguments: &[Argument],
        user: &str,
    ) -> Option<RegList> {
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
        if !check.constant.is_empty() {
            let changing = check.changing.with(self.stack_pointer());
            if let Some(register) = (check.constant & changing).general().next() {
                check.require(
                    false,
                    format_args!(
                        "the tagging keeps a constant in {register}, which is the stack pointer or the context"
                    ),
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
        if let Some(problem) = check.problem {
            self.refuse(format_args!("`{user}`: {problem}"));
            return None;
        }
        Some(live)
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
