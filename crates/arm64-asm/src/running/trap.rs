//! Faults that a trap site has caught.

use core::fmt;

use crate::Platform;
use crate::generated::forms::{BRK_IMM, HLT_IMM, UDF_IMM};
use crate::operand::Operand;
use crate::table::Form;

/// A fault at a [trap site](crate::TrapSite), after which the code went on at the site's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trap {
    kind: TrapKind,
    pc: u64,
}

/// What a trap site catches. Any other fault there is an ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum TrapKind {
    /// An access to the part of guarded memory that is not accessible.
    #[error("out-of-bounds access to {address:#x}")]
    OutOfBounds {
        /// One of the bytes that were accessed.
        address: u64,
    },
    /// An access beyond the end of the stack.
    #[error("stack overflow at {address:#x}")]
    StackOverflow {
        /// One of the bytes that were accessed.
        address: u64,
    },
    /// A `udf` with this number.
    #[error("udf #{0:#x}")]
    Undefined(u16),
    /// A `brk` with this number.
    #[error("brk #{0:#x}")]
    Breakpoint(u16),
    /// A `hlt` with this number.
    #[error("hlt #{0:#x}")]
    Halt(u16),
}

impl Trap {
    /// The trap of the instruction at `pc`, for a handler of your own.
    pub fn new(pc: u64, kind: TrapKind) -> Self {
        Self { kind, pc }
    }

    /// What happened.
    pub fn kind(self) -> TrapKind {
        self.kind
    }

    /// The address of the site's instruction.
    pub fn pc(self) -> u64 {
        self.pc
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by the instruction at {:#x}", self.kind, self.pc)
    }
}

impl core::error::Error for Trap {}

impl TrapKind {
    /// The trap of a `udf`, `brk` or `hlt`, or `None` for another word.
    pub fn of_instruction(word: u32) -> Option<Self> {
        let number = |form: &Form| match form.decode(word)? {
            [Operand::Imm(number)] => u16::try_from(number.value()).ok(),
            _ => None,
        };
        (number(&UDF_IMM).map(Self::Undefined))
            .or_else(|| number(&BRK_IMM).map(Self::Breakpoint))
            .or_else(|| number(&HLT_IMM).map(Self::Halt))
    }

    /// A stack overflow, if an access that has faulted at `address` was within 64 KiB of `sp`.
    ///
    /// A signal handler cannot ask where the thread's stack ends, and the code may be on a stack of
    /// its own. But all that is near sp is stack, unless the stack has ended.
    pub fn of_stack_access(address: u64, sp: u64) -> Option<Self> {
        (address.abs_diff(sp) <= 64 << 10).then_some(Self::StackOverflow { address })
    }

    /// Whether a handler gets to see this on `platform`. Windows keeps `brk #0xf002` for its
    /// debugger, and ends the process at `brk #0xf003`, which is `__fastfail`.
    pub fn is_catchable_on(self, platform: Platform) -> bool {
        platform != Platform::Windows || !matches!(self, Self::Breakpoint(0xf002 | 0xf003))
    }
}
