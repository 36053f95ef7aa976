//! Why simulated code stopped, and where.

use std::fmt::{self, Debug, Display};

use arm64_disasm::{Instruction, decode};

use crate::{FaultKind, Registers};

/// Why simulated code stopped, where, and in what state.
///
/// It prints as the cause and, on a second line, the address, symbol, instruction and source line.
/// If a clobbered register was used through a copy, a third line has the move that copied it.
#[derive(thiserror::Error)]
pub struct Fault(Box<Details>);

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  at {}", self.0.kind, self.0.location)?;
        (self.0.copied_at.iter()).try_for_each(|at| write!(f, "\n  through a copy made at {at}"))
    }
}

impl Clone for Fault {
    // It is not inlined, for the same reason as `new`.
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

static_assertions::assert_impl_all!(Fault: Send, Sync);

#[derive(Clone)]
struct Details {
    kind: FaultKind,
    location: CodeLocation,
    copied_at: Option<CodeLocation>,
    registers: Registers,
}

/// All that is known of an instruction's address.
#[derive(Clone, Debug)]
pub(crate) struct CodeLocation {
    pub pc: u64,
    pub word: Option<u32>,
    /// The nearest symbol before it, and the distance.
    pub symbol: Option<(String, usize)>,
    pub source: Option<(String, u32)>,
}

impl Display for CodeLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.pc)?;
        if let Some((name, distance)) = &self.symbol {
            write!(f, " <{}+{distance:#x}>", name.escape_debug())?;
        }
        match self.word.map(decode) {
            Some(Ok(instruction)) => write!(f, ": {instruction}")?,
            Some(Err(undefined)) => write!(f, ": .inst {:#010x}", undefined.word())?,
            None => {}
        }
        match &self.source {
            Some((file, line)) => write!(f, " ({}:{line})", file.replace(char::is_control, "?")),
            None => Ok(()),
        }
    }
}

impl Fault {
    /// It is not inlined, so that no copy of the registers lies in the frames of nested calls.
    #[inline(never)]
    pub(crate) fn new(kind: FaultKind, location: CodeLocation, registers: &Registers) -> Self {
        Self(Box::new(Details {
            kind,
            location,
            copied_at: None,
            registers: registers.clone(),
        }))
    }

    pub(crate) fn with_copy_at(mut self, location: Option<CodeLocation>) -> Self {
        self.0.copied_at = location;
        self
    }

    /// One from before any code has run.
    #[inline(never)]
    pub(crate) fn without_registers(kind: FaultKind, location: CodeLocation) -> Self {
        Self::new(
            kind,
            location,
            &Registers::new(crate::Simulator::FEATURES, 0),
        )
    }

    /// What went wrong.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// The address of the instruction at fault. For a branch to where nothing can run, and for
    /// what is found on entering or leaving the host, that is the branch.
    pub fn pc(&self) -> u64 {
        self.0.location.pc
    }

    /// The instruction, if there is one at that address.
    pub fn instruction(&self) -> Option<Instruction> {
        decode(self.0.location.word?).ok()
    }

    /// The file and line that the code's
    /// [`source_position`](arm64_asm::Emitter::source_position) gives for the instruction. The
    /// macro assembler's `set_coverage(Coverage::Lines)` records one for every instruction.
    pub fn source_position(&self) -> Option<(&str, u32)> {
        let (file, line) = self.0.location.source.as_ref()?;
        Some((file, *line))
    }

    /// The registers at that moment.
    pub fn registers(&self) -> &Registers {
        &self.0.registers
    }
}

/// As `Display`, so that `unwrap` and `?` in a test show the message.
impl Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
