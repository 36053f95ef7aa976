//! What arm64-masm, arm64-disasm, arm64-move and arm64-parse need of this crate's insides. Any
//! release may change it, so a crate that uses it pins its dependency to an exact version.

pub use crate::buffer::{Buffer, Features, Fixup, Position, Token};
pub use crate::effects::demands::Demands;
pub use crate::effects::prefix::broken_prefix_rule;
pub use crate::effects::streaming::streaming_switch;
pub use crate::effects::usage::{
    BasedAccess, Outline, UnrolledUsage, based_access, effects_of_word, pointer_sum,
    reference_of_word,
};
pub use crate::emit::sink::{Room, Sink};
pub use crate::emit::{put, put_form, put_reference};
pub use crate::generated::system_registers::NAMED as SYSTEM_REGISTERS;
pub use crate::notes::SourceLine;
pub use crate::opcodes::{B, BL, BR, NOP};
pub use crate::operand::packed::Argument;
pub use crate::operand::parts::{
    Erased, Keyword, Size, address, constant, name, plain_offset, register_or_zero, with_number,
};
pub use crate::operand::virtuals::{
    FIRST_VIRTUAL, Mention, RegisterBank, general_of, is_virtual, predicate_of, vector_of,
};
pub use crate::reference::PAGE;
pub use crate::table::{Encoding, Form, Requirement, Rule, Sequel, Slot, Text};

/// How operands become bits, and bits operands.
pub mod codec {
    pub use crate::codec::*;
}

/// For each group, the inlined encoders. They give `None` where the slow path must decide.
pub mod shapes {
    pub use crate::generated::shapes::*;
}

/// Those of the forms that the macro assembler widens, by the form's name.
pub mod encode {
    pub use crate::generated::encode::*;
}

/// For each method, the trait that the tuples of its operands implement.
pub mod overloads {
    pub use crate::generated::overloads::*;
}

/// The table: every form as a static.
pub mod forms {
    pub use crate::generated::forms::*;
}

/// The bounds that turn a wrong register size into a compile error.
pub mod sizes {
    pub use crate::generated::sizes::*;
    pub use crate::operand::bounds::*;
}
