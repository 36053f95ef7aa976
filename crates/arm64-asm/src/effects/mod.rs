//! What an instruction reads and writes, and where control goes after it.
//!
//! `arm64-disasm` gives the [`Effects`] of each instruction that it decodes.

pub(crate) mod demands;
mod memory;
mod operands;
pub(crate) mod prefix;
mod registers;
pub(crate) mod streaming;
pub(crate) mod usage;

use core::fmt::{self, Debug};

pub use memory::{AccessSize, MemoryAccess};
pub use registers::{Register, RegisterSet, Registers};
use usage::{Prefix, Usage};

/// What one instruction does.
///
/// - A write that keeps part of a register, or that may not happen, also reads it: `movk`, a lane,
///   a merging predicate, one flag, the sticky bits of `fpsr`.
/// - A write of `w0`, `s0` or `v0` zeroes the rest of the register, and so does not read it. This
///   takes `FPCR.NEP` to be 0, as the procedure call standard does.
/// - A call or `svc` has only the effects of the instruction itself, not those of what it calls.
/// - The zero register is in no set, nor is a system register that [`Register`] does not name.
#[derive(Clone, Copy)]
pub struct Effects {
    reads: RegisterSet,
    writes: RegisterSet,
    usage: &'static Usage,
    roles: &'static [Role],
}

impl Effects {
    /// The registers that the outcome may depend on, whether an operand names them or not.
    #[inline]
    pub fn reads(&self) -> RegisterSet {
        self.reads
    }

    /// The registers that may change.
    #[inline]
    pub fn writes(&self) -> RegisterSet {
        self.writes
    }

    /// What it loads or stores. A prefetch does neither. Allocation tags count as memory.
    #[inline]
    pub fn memory(&self) -> Option<MemoryAccess> {
        self.usage.memory
    }

    /// Where control goes.
    #[inline]
    pub fn flow(&self) -> Flow {
        self.usage.flow
    }

    /// The part that each operand plays, in the order of the operands.
    #[inline]
    pub fn roles(&self) -> &'static [Role] {
        self.roles
    }

    /// Whether the first operand is read only because part of it is kept, as by `movk`, `ins` or
    /// `xtn2`. The new part does not depend on the old value, as it does for `mla`.
    #[inline]
    pub fn merges(&self) -> bool {
        self.usage.merges
    }

    /// Whether it may follow a `movprfx` of its destination.
    #[inline]
    pub fn takes_prefix(&self) -> bool {
        matches!(self.usage.prefix, Prefix::Takes(_))
    }
}

impl PartialEq for Effects {
    fn eq(&self, other: &Self) -> bool {
        let operands = |one: &Self| (one.roles, one.merges(), one.takes_prefix());
        let state = |one: &Self| (one.reads, one.writes, one.memory(), one.flow());
        (operands(self), state(self)) == (operands(other), state(other))
    }
}

impl Eq for Effects {}

impl Debug for Effects {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effects")
            .field("reads", &self.reads)
            .field("writes", &self.writes)
            .field("memory", &self.memory())
            .field("flow", &self.flow())
            .field("roles", &self.roles())
            .field("merges", &self.merges())
            .field("takes_prefix", &self.takes_prefix())
            .finish()
    }
}

/// Where control goes after an instruction that does not fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To its destination: `b`.
    Jump,
    /// To its destination or to the next instruction: `b.eq`, `cbz`.
    Branch,
    /// To its destination, with the return address in x30: `bl`.
    Call,
    /// To the address in a register: `br`.
    IndirectJump,
    /// The same, with the return address in x30: `blr`.
    IndirectCall,
    /// Back from a call or an exception: `ret`, `eret`.
    Return,
    /// To a higher exception level, which usually comes back to the next instruction: `svc`.
    SystemCall,
    /// To a debugger or a signal handler: `udf`, `brk`.
    Trap,
}

/// The part that an operand plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It is no register: a constant, a condition, a destination, a name.
    Immediate,
    /// Its registers are read.
    Read,
    /// They are written, and what they held does not matter.
    ///
    /// Those that select a slice of `za` are only read, here and under `ReadWrite`.
    Write,
    /// They are read and written.
    ReadWrite,
    /// They are read, and must be those of the earlier operand with this index.
    Tied(u8),
    /// Its registers are read to form an address. One with an update writes its base too.
    Address,
}
