//! Call frame information, as the `.cfi_*` directives give it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{SectionId, SymbolId};

/// How to find the caller from each instruction of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameDescription {
    /// Where the function is.
    pub section: SectionId,
    /// Its offsets there.
    pub range: Range<u32>,
    /// In order, each with the offset in the section from which it holds.
    pub instructions: Vec<(u32, FrameInstruction)>,
    /// Whether it lacks the usual first rule, that the CFA is `sp`: `.cfi_startproc simple`.
    pub is_simple: bool,
    /// `.cfi_signal_frame`.
    pub is_signal_frame: bool,
    /// `.cfi_b_key_frame`.
    pub uses_b_key: bool,
    /// `.cfi_mte_tagged_frame`.
    pub is_tagged: bool,
    /// `.cfi_return_column`. It starts as 30.
    pub return_register: u16,
    /// `.cfi_personality`.
    pub personality: Option<FramePointer>,
    /// `.cfi_lsda`.
    pub lsda: Option<FramePointer>,
}

/// A symbol that a [`FrameDescription`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FramePointer {
    /// One of DWARF's `DW_EH_PE_*`, other than `omit`.
    pub encoding: u8,
    /// What it points to.
    pub symbol: SymbolId,
}

/// One of DWARF's call frame instructions.
///
/// Registers have DWARF's numbers: `x0` is 0, `sp` 31, `p0` 48, `v0` 64 and `z0` 96. Offsets are in
/// bytes. The *CFA* is the value that `sp` had before the call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameInstruction {
    /// The CFA is a register plus an offset.
    Cfa(u16, i32),
    /// Changes only that register.
    CfaRegister(u16),
    /// Changes only that offset.
    CfaOffset(i32),
    /// The caller's value of a register is in memory, at the CFA plus an offset.
    Offset(u16, i32),
    /// It is the CFA plus an offset.
    ValueOffset(u16, i32),
    /// That of the first register is in the second.
    Register(u16, u16),
    /// A register has the rule that it had at first.
    Restore(u16),
    /// The caller's value is lost.
    Undefined(u16),
    /// The register has the caller's value.
    SameValue(u16),
    /// Pushes all rules on a stack.
    RememberState,
    /// Pops them.
    RestoreState,
    /// Toggles whether the return address is signed. `.cfi_window_save` has the same encoding.
    NegateRaState,
    /// The same, for a signature that depends on the pc.
    NegateRaStateWithPc,
    /// Instructions that are already encoded. The data alignment factor is -4 for ELF and -8 for
    /// Mach-O, and the code alignment factor 1, as LLVM has them.
    Escape(Box<[u8]>),
}

impl FrameDescription {
    /// A frame whose CFA is `sp` throughout.
    pub fn new(section: SectionId, range: Range<u32>) -> Self {
        Self {
            section,
            range,
            instructions: Vec::new(),
            is_simple: false,
            is_signal_frame: false,
            uses_b_key: false,
            is_tagged: false,
            return_register: 30,
            personality: None,
            lsda: None,
        }
    }
}
