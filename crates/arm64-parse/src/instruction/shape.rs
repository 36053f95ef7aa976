//! How a form is written: the kind of each of its operands.

use arm64_asm::internal::Form;

/// As many as any form has.
pub const MAX_OPERANDS: usize = 6;

/// What sort of operand a form takes. The codecs check the exact type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    General = 1,
    Scalar,
    Vector,
    Scalable,
    Predicate,
    Matrix,
    Address,
    /// This and those below are written as a number or a word, and look alike.
    Integer,
    Float,
    Flags,
    Pattern,
    Destination,
    Condition,
    Keyword,
    SystemRegister,
    Control,
}

impl Kind {
    /// A number that is the same for the kinds that look alike.
    #[inline]
    pub const fn look(self) -> u32 {
        match self as u32 {
            own if own < Self::Integer as u32 => own,
            _ => Self::Integer as u32,
        }
    }
}

/// Adds an operand to a signature: a number with four bits for each operand's [`Kind::look`].
#[inline]
pub const fn signature_with(earlier: u32, last: Kind) -> u32 {
    earlier << 4 | last.look()
}

/// A form, and how it is written.
#[derive(Debug)]
pub struct Shape {
    pub form: &'static Form,
    pub kinds: &'static [Kind],
    pub signature: u32,
    /// The operands as the docs show them, a line for each row of the table.
    pub syntax: &'static str,
}

pub const fn shape(form: &'static Form, kinds: &'static [Kind], syntax: &'static str) -> Shape {
    assert!(kinds.len() <= MAX_OPERANDS);
    let (mut signature, mut place) = (0, 0);
    while place < kinds.len() {
        signature = signature_with(signature, kinds[place]);
        place += 1;
    }
    Shape {
        form,
        kinds,
        signature,
        syntax,
    }
}
