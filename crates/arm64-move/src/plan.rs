//! Deciding what takes the place of each instruction.

use alloc::vec::Vec;
use core::ops::Range;

use arm64_asm::Platform;
use arm64_asm::operand::{Operand, RegList, XReg};
use arm64_asm::registers::{IP0, IP1, LR, X18, XZR};
use arm64_disasm::effects::{Flow, RegisterSet};
use arm64_disasm::{Instruction, Mnemonic};

use crate::source::{Source, literal_of};
use crate::{Error, ErrorKind};

/// The most bytes that put an address into a register: `movz` and three `movk`.
pub const CONSTANT_BYTES: usize = 16;

/// One instruction that can execute.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its index among the run's words.
    pub index: usize,
    pub action: Action,
    /// Whether it must follow the previous instruction with no instrumentation between them.
    pub is_joined: bool,
}

/// What takes the place of an instruction.
#[derive(Clone, Debug)]
pub enum Action {
    /// The instruction itself, which does not depend on its address.
    Copy,
    /// The same branch or call, to the copy of the word with this index.
    BranchInside(usize),
    /// The same branch or call, to this address outside the run.
    BranchOutside(u64),
    /// Instructions that put this address into this register.
    Constant(XReg, u64),
    /// The same load or prefetch, with this address in this register as its base.
    Access(XReg, u64),
    /// The same load, from a copy of these words of the run.
    LoadCopy(Range<usize>),
    /// This other mnemonic, with this register, which holds this address, as its only operand.
    Authenticate(Mnemonic, XReg, u64),
}

impl Action {
    /// An upper bound on its size in bytes, not counting a trampoline.
    pub fn max_bytes(&self) -> usize {
        match self {
            Self::Copy => 4,
            Self::BranchInside(_) | Self::BranchOutside(_) => 12,
            Self::Constant(..) => CONSTANT_BYTES,
            Self::Access(..) | Self::Authenticate(..) => CONSTANT_BYTES + 4,
            Self::LoadCopy(words) => 8 + 4 * words.len(),
        }
    }
}

/// One of the `named` registers whose value cannot matter anywhere in the run or after it.
///
/// The caller vouches only for the values that they have on entry. One that the run writes may be
/// a result for the code that follows, so every register that the run touches is left alone.
pub fn free_register(
    source: &Source<'_>,
    reachable: &[usize],
    named: RegList,
    platform: Platform,
) -> Result<Option<XReg>, Error> {
    /// x0 to x8, in which a function or the system takes arguments and gives results.
    const PASSED: RegList = RegList::from_masks(0x1ff, 0);
    let (mut used, mut free) = (RegisterSet::EMPTY, named.without(LR));
    for &index in reachable {
        let effects = source.decode(index)?.effects();
        used |= effects.reads() | effects.writes();
        if let Flow::Call | Flow::IndirectCall | Flow::SystemCall = effects.flow() {
            free = free - PASSED;
        }
    }
    if platform.reserves_x18() {
        free = free.without(X18);
    }
    // Only through x16 or x17 may a `br` arrive at a function's `bti c`.
    let mut preferred = [IP0, IP1].into_iter().chain(free.general());
    Ok(preferred.find(|&register| free.contains(register) && !used.contains(register)))
}

/// What takes the place of `instruction`, which is at `index`.
fn action(
    source: &Source<'_>,
    index: usize,
    instruction: &Instruction,
    scratch: Option<XReg>,
) -> Result<Action, ErrorKind> {
    use Mnemonic::*;
    let address = source.address_of(index);
    let Some(target) = instruction.target(address) else {
        return match instruction.mnemonic() {
            // The code that authenticates would go on using the original address.
            Paciasppc | Pacibsppc | Pacnbiasppc | Pacnbibsppc | Pacm => {
                Err(ErrorKind::SignsAddress)
            }
            _ => Ok(Action::Copy),
        };
    };
    let scratch = scratch.ok_or(ErrorKind::NoScratchRegister);
    let authenticate = |mnemonic| Ok(Action::Authenticate(mnemonic, scratch?, target));
    let result = match instruction.operands()[0] {
        Operand::Reg(register) => register.x(),
        _ => XZR,
    };
    let inside = source.index_of(target);
    match instruction.mnemonic() {
        Adr if inside.is_some() && !result.is_zero() => Err(ErrorKind::AddressInside),
        Adr | Adrp => Ok(Action::Constant(result, target)),
        // A call of the next instruction is a way to read the pc.
        Bl if target == source.address_of(index + 1) => match inside {
            Some(_) => Err(ErrorKind::ReturnAddress),
            None => Ok(Action::Constant(LR, target)),
        },
        Autiasppc => authenticate(Autiasppcr),
        Autibsppc => authenticate(Autibsppcr),
        Retaasppc => authenticate(Retaasppcr),
        Retabsppc => authenticate(Retabsppcr),
        _ if instruction.branch_target(address).is_some() => {
            Ok(inside.map_or(Action::BranchOutside(target), Action::BranchInside))
        }
        _ => {
            let ends = literal_of(instruction, address);
            match ends.map(|ends| ends.map(|end| source.index_of(end))) {
                Some([Some(first), Some(last)]) => Ok(Action::LoadCopy(first..last + 1)),
                _ if loads_from(source, instruction, address) => Err(ErrorKind::SplitLiteral),
                // A load overwrites its general register anyway, so that can hold the address.
                _ if !result.is_zero() => Ok(Action::Access(result, target)),
                _ => Ok(Action::Access(scratch?, target)),
            }
        }
    }
}

/// Whether `instruction`, at `address`, is a literal load that reads any word of `source`.
pub fn loads_from(source: &Source<'_>, instruction: &Instruction, address: u64) -> bool {
    literal_of(instruction, address).is_some_and(|[first, last]| {
        let offsets = (0..=last.wrapping_sub(first)).step_by(4);
        (offsets.map(|offset| first.wrapping_add(offset))).any(|at| source.index_of(at).is_some())
    })
}

/// A step for each word that can execute.
pub fn steps(
    source: &Source<'_>,
    reachable: &[usize],
    scratch: Option<XReg>,
) -> Result<Vec<Step>, Error> {
    let step = |&index: &usize| {
        let action = action(source, index, &source.decode(index)?, scratch);
        Ok(Step {
            index,
            action: action.map_err(|kind| source.error(index, kind))?,
            is_joined: false,
        })
    };
    reachable.iter().map(step).collect()
}
