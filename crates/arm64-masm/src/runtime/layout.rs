//! Checking a VM's layout before code is made from it.

use alloc::string::{String, ToString};
use core::fmt;

use arm64_asm::operand::{RegList, XReg};

use super::SmiFormat;

/// The bytes in a field, and the alignment of every object.
pub(crate) const WORD: u32 = 8;

/// Data that a VM passes to a macro.
pub(crate) trait Layout {
    /// Tells `check` what must hold, and which registers the layout names.
    fn check(&self, check: &mut Check);
}

impl Layout for () {
    fn check(&self, _: &mut Check) {}
}

impl<A: Layout, B: Layout> Layout for (A, B) {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        self.1.check(check);
    }
}

/// A macro's own offset or size, under the name of its parameter.
pub(crate) struct Aligned(pub &'static str, pub i64);

impl Layout for Aligned {
    fn check(&self, check: &mut Check) {
        check.aligned(self.0, self.1);
    }
}

/// A part that two layouts both have, and must agree on.
pub(crate) struct Same<T>(pub T, pub T);

impl<T: PartialEq + fmt::Debug> Layout for Same<T> {
    fn check(&self, check: &mut Check) {
        let Self(one, other) = self;
        check.require(
            one == other,
            format_args!("the layouts disagree: one has {one:?}, and another {other:?}"),
        );
    }
}

/// What is learned from a layout. Each method takes the name by which the user knows the value.
#[derive(Debug, Default)]
pub(crate) struct Check {
    /// The first thing that is wrong.
    pub problem: Option<String>,
    /// The registers that the layout names, which no result may overwrite.
    pub registers: RegList,
    /// Those of them that keep their value from one macro to the next.
    pub lasting: RegList,
    /// The format of small integers, if the layout has one.
    pub smi_format: Option<SmiFormat>,
}

impl Check {
    #[inline]
    pub fn require(&mut self, holds: bool, problem: fmt::Arguments<'_>) {
        if !holds && self.problem.is_none() {
            self.problem = Some(problem.to_string());
        }
    }

    /// A register that keeps a value of the VM's.
    pub fn register(&mut self, name: &str, register: XReg) {
        self.require(
            register.number() != 31,
            format_args!("`{name}` is {register}, but must be one of x0 to x30"),
        );
        self.registers = self.registers.with(register);
    }

    /// As [`register`](Self::register), for one that other macros must leave alone too.
    pub fn lasting_register(&mut self, name: &str, register: XReg) {
        self.register(name, register);
        self.lasting = self.lasting.with(register);
    }

    /// An offset or a size in whole words.
    pub fn aligned(&mut self, name: &str, bytes: impl Into<i64>) {
        let bytes = bytes.into();
        self.require(
            bytes % i64::from(WORD) == 0,
            format_args!("`{name}` is {bytes}, but must be a multiple of {WORD}"),
        );
    }

    /// A number of words on the stack, whose bytes must not overflow.
    pub fn count(&mut self, name: &str, count: usize) {
        self.require(
            u32::try_from(count).is_ok(),
            format_args!("`{name}` is {count}, but must be less than 2^32"),
        );
    }

    /// The offsets of different words of one object.
    pub fn fields(&mut self, fields: &[(&str, u32)]) {
        for (index, &(name, offset)) in fields.iter().enumerate() {
            self.aligned(name, offset);
            for &(earlier, other) in &fields[..index] {
                self.require(
                    offset != other,
                    format_args!("`{earlier}` and `{name}` are both at offset {offset}"),
                );
            }
        }
    }

    /// As [`fields`](Self::fields), where all lie before `end`: a size, or the start of a body.
    pub fn fields_before(&mut self, (end_name, end): (&str, u32), fields: &[(&str, u32)]) {
        self.aligned(end_name, end);
        self.fields(fields);
        for &(name, offset) in fields {
            self.require(
                offset < end,
                format_args!(
                    "`{name}` is {offset}, but must be less than `{end_name}`, which is {end}"
                ),
            );
        }
    }
}
