//! Referring by name to what the code does not define.

use core::fmt::{self, Display};

/// The address of a named symbol, plus a constant. It is a destination, like a
/// [`Label`](super::Label) or an [`Absolute`](super::Absolute).
///
/// Using it makes the name one of the code's [imports](crate::Code::imports), and whoever places
/// the code gives it an address: a linker, or [`Code::relocate_with`](crate::Code::relocate_with).
///
/// [`new`](Self::new) takes a static name, and its result is good on any assembler.
/// [`Emitter::symbol`](crate::Emitter::symbol) takes any name, and its result is good for one piece
/// of code, as a label is. With the same name, the two are one import, though they are not `==`.
///
/// ```
/// # use arm64_asm::prelude::*;
/// const COUNTERS: SymbolRef = SymbolRef::new("counters");
///
/// let mut asm = Assembler::new(Target::linux());
/// let callee = asm.symbol(format!("function{}", 7));
/// asm.adrp(X0, COUNTERS.plus(16));
/// asm.add_page_offset(X0, X0, COUNTERS.plus(16));
/// asm.b(callee);
/// assert!(asm.finish()?.imports().eq(["counters", "function7"]));
/// # Ok::<(), arm64_asm::Error>(())
/// ```
#[doc(alias = "ExternalName", alias = "import", alias = "extern")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolRef(pub(crate) Identity);

/// Each variant has its own addend, which then shares a word with the tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Identity {
    Static {
        name: &'static str,
        addend: i32,
    },
    /// An entry in the symbol table of the code whose identity is `owner`.
    Entry {
        owner: u64,
        index: u32,
        addend: i32,
    },
}

/// Stands for an addend that has left its range. Adding more does not bring it back.
const OVERFLOWED: i32 = i32::MIN;

impl SymbolRef {
    /// The symbol `name`, for a constant or for a VM's layout.
    #[inline]
    pub const fn new(name: &'static str) -> Self {
        Self(Identity::Static { name, addend: 0 })
    }

    /// The address so many bytes further on, or back.
    ///
    /// The sum must stay under 2 GiB either way. If not, the instruction that is given the result
    /// reports it.
    #[inline]
    #[must_use]
    pub const fn plus(mut self, bytes: i64) -> Self {
        let (Identity::Static { addend, .. } | Identity::Entry { addend, .. }) = &mut self.0;
        let sum = bytes.saturating_add(*addend as i64);
        let fits = *addend != OVERFLOWED && sum == sum as i32 as i64;
        *addend = if fits { sum as i32 } else { OVERFLOWED };
        self
    }

    /// The sum of what [`plus`](Self::plus) has added, unless that has left its range.
    #[inline]
    pub const fn addend(self) -> Option<i64> {
        let (Identity::Static { addend, .. } | Identity::Entry { addend, .. }) = self.0;
        match addend {
            OVERFLOWED => None,
            _ => Some(addend as i64),
        }
    }
}

impl Display for SymbolRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Identity::Static { name, .. } => write!(f, "{name:?}")?,
            Identity::Entry { .. } => f.write_str("<symbol>")?,
        }
        match self.addend() {
            Some(0) => Ok(()),
            Some(addend) => write!(f, "{addend:+}"),
            None => f.write_str("+<overflow>"),
        }
    }
}
