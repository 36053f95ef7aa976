//! Checking a VM's layout before code is made from it.

use alloc::string::{String, ToString};
use core::fmt;

use arm64_asm::operand::{RegList, XReg};

use super::{MapFormat, SmiFormat};

/// The bytes in a register, a stack slot and a root.
pub(crate) const WORD: u32 = 8;

/// Data that a VM passes to a macro.
pub(crate) trait Layout {
    /// Tells `check` what must hold, and which registers the layout names.
    fn check(&self, check: &mut Check);
}

impl Layout for () {
    fn check(&self, _: &mut Check) {}
}

impl<T: Layout> Layout for Option<T> {
    fn check(&self, check: &mut Check) {
        if let Some(layout) = self {
            layout.check(check);
        }
    }
}

impl<A: Layout, B: Layout> Layout for (A, B) {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        self.1.check(check);
    }
}

/// A part of an object, or its end, under the name by which the user knows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<'a> {
    pub name: &'a str,
    pub offset: u32,
    pub bytes: u32,
    /// What the offset must be a multiple of.
    pub alignment: u32,
}

/// A word.
impl<'a> From<(&'a str, u32)> for Field<'a> {
    fn from((name, offset): (&'a str, u32)) -> Self {
        Self {
            name,
            offset,
            bytes: WORD,
            alignment: WORD,
        }
    }
}

impl Field<'_> {
    fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.bytes)
    }
}

impl Layout for Field<'_> {
    fn check(&self, check: &mut Check) {
        check.multiple(self.name, self.offset.into(), self.alignment);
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
    /// Those of them that the tagging names, which are constant.
    pub constant: RegList,
    /// Those of the constant ones that have a tag, and no address.
    pub tags: RegList,
    /// Those that point to the VM's variables.
    pub bases: RegList,
    /// Those that change as the code runs: the context and a second stack pointer.
    pub changing: RegList,
    /// The format of small integers, if the layout has one.
    pub smi_format: Option<SmiFormat>,
    /// How objects hold their maps, if the macro depends on that.
    pub maps: Option<MapFormat>,
    /// A frame's marker, if it is a constant that cannot be meant as an object.
    pub marker: Option<u64>,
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

    /// As [`lasting_register`](Self::lasting_register), for a tag or the base of references.
    pub fn constant_register(&mut self, name: &str, register: XReg) {
        self.require(
            (19..=28).contains(&register.number()),
            format_args!("`{name}` is {register}, but only x19 to x28 outlast a call"),
        );
        self.lasting_register(name, register);
        self.constant = self.constant.with(register);
    }

    /// An offset or a size in whole words.
    pub fn aligned(&mut self, name: &str, bytes: impl Into<i64>) {
        self.multiple(name, bytes.into(), WORD);
    }

    pub fn multiple(&mut self, name: &str, bytes: i64, unit: u32) {
        self.require(
            bytes.checked_rem(unit.into()) == Some(0),
            format_args!("`{name}` is {bytes}, but must be a multiple of {unit}"),
        );
    }

    /// A number of words on the stack, whose bytes must not overflow.
    pub fn count(&mut self, name: &str, count: usize) {
        self.require(
            u32::try_from(count).is_ok(),
            format_args!("`{name}` is {count}, but must be less than 2^32"),
        );
    }

    /// Different parts of one object.
    pub fn fields<'a>(&mut self, fields: &[impl Copy + Into<Field<'a>>]) {
        for (index, &field) in fields.iter().enumerate() {
            let field: Field = field.into();
            field.check(self);
            for &earlier in &fields[..index] {
                let earlier: Field = earlier.into();
                let offset = field.offset.max(earlier.offset);
                self.require(
                    u64::from(offset) >= field.end().min(earlier.end()),
                    format_args!(
                        "`{}` and `{}` are both at offset {offset}",
                        earlier.name, field.name
                    ),
                );
            }
        }
    }

    /// As [`fields`](Self::fields), where all lie before `end`: a size, or the start of a body.
    pub fn fields_before<'a>(
        &mut self,
        end: impl Into<Field<'a>>,
        fields: &[impl Copy + Into<Field<'a>>],
    ) {
        let end: Field = end.into();
        end.check(self);
        self.fields(fields);
        for &field in fields {
            let field: Field = field.into();
            self.require(
                field.end() <= end.offset.into(),
                format_args!(
                    "`{}` is {}, but must be less than `{}`, which is {}, by its {} bytes",
                    field.name, field.offset, end.name, end.offset, field.bytes
                ),
            );
        }
    }
}
