//! What branches and other PC-relative instructions refer to.

use core::fmt::{self, Display};

use super::SymbolRef;

/// A place in the code, made by [`Emitter::label`](crate::Emitter::label) and fixed by
/// [`Emitter::bind`](crate::Emitter::bind).
///
/// It is good for one piece of code: another assembler refuses it, and so does its own after
/// `finish` or `reset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub(crate) u64);

/// So many bytes from the instruction itself; for `adrp`, from its page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relative(pub i64);

/// An address outside the code. Using it adds a [`Relocation`](crate::Relocation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Absolute(pub u64);

/// A [`Label`], [`Relative`], [`Absolute`] or [`SymbolRef`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Destination {
    /// A place in this code.
    Label(Label),
    /// So many bytes from the instruction.
    Relative(i64),
    /// An address.
    Absolute(u64),
    /// An address that is known by its name.
    Symbol(SymbolRef),
}

impl From<Label> for Destination {
    #[inline(always)]
    fn from(label: Label) -> Self {
        Self::Label(label)
    }
}

impl From<Relative> for Destination {
    #[inline(always)]
    fn from(Relative(bytes): Relative) -> Self {
        Self::Relative(bytes)
    }
}

impl From<Absolute> for Destination {
    #[inline(always)]
    fn from(Absolute(address): Absolute) -> Self {
        Self::Absolute(address)
    }
}

impl From<SymbolRef> for Destination {
    #[inline(always)]
    fn from(symbol: SymbolRef) -> Self {
        Self::Symbol(symbol)
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(_) => f.write_str("<label>"),
            Self::Relative(bytes) => write!(f, "#{bytes}"),
            Self::Absolute(address) => write!(f, "{address:#x}"),
            Self::Symbol(symbol) => symbol.fmt(f),
        }
    }
}
