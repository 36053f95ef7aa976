//! The original words, and which of them execution can arrive at.

use alloc::vec;
use alloc::vec::Vec;

use arm64_disasm::effects::Flow;
use arm64_disasm::{Instruction, decode};

use crate::{Error, ErrorKind};

/// Words, and the address that they came from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub words: &'a [u32],
    pub address: u64,
}

impl Source<'_> {
    pub fn address_of(&self, index: usize) -> u64 {
        self.address.wrapping_add(4 * index as u64)
    }

    /// The address after the last word.
    pub fn end(&self) -> u64 {
        self.address_of(self.words.len())
    }

    /// The index of the word that has the byte at `address`.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        let index = usize::try_from(address.wrapping_sub(self.address) / 4).ok()?;
        (index < self.words.len()).then_some(index)
    }

    /// An error that blames the word at `index`.
    pub fn error(&self, index: usize, kind: ErrorKind) -> Error {
        Error::new(kind, self.address_of(index), self.words.get(index).copied())
    }

    pub fn decode(&self, index: usize) -> Result<Instruction, Error> {
        match decode(self.words[index]) {
            Ok(one) if one.is_unpredictable() => Err(self.error(index, ErrorKind::Unpredictable)),
            Ok(instruction) => Ok(instruction),
            Err(_) => Err(self.error(index, ErrorKind::Undefined)),
        }
    }

    /// The words of the run that can execute directly after `instruction`, which is at `index`.
    pub fn successors(&self, index: usize, instruction: &Instruction) -> [Option<usize>; 2] {
        let target = instruction.branch_target(self.address_of(index));
        let next = falls_through(instruction).then(|| self.address_of(index + 1));
        [target, next].map(|address| self.index_of(address?))
    }

    /// The indices of the words that can execute, in order. The others are data or dead code.
    pub fn reachable(&self) -> Result<Vec<usize>, Error> {
        let mut is_reached = vec![false; self.words.len()];
        let mut pending = Vec::from_iter(self.index_of(self.address));
        while let Some(index) = pending.pop() {
            if !core::mem::replace(&mut is_reached[index], true) {
                let successors = self.successors(index, &self.decode(index)?);
                pending.extend(successors.into_iter().flatten());
            }
        }
        Ok(Vec::from_iter(
            (0..is_reached.len()).filter(|&index| is_reached[index]),
        ))
    }
}

/// Whether the next instruction can execute after this one. That includes a trap, since a debugger
/// or a signal handler may step over it.
pub fn falls_through(instruction: &Instruction) -> bool {
    !matches!(
        instruction.effects().flow(),
        Flow::Jump | Flow::IndirectJump | Flow::Return
    )
}

/// The addresses of the first and the last word that a literal load at `address` reads.
pub fn literal_of(instruction: &Instruction, address: u64) -> Option<[u64; 2]> {
    let first = instruction.target(address)?;
    // No literal is a scalable vector, so any vector length gives the same size.
    let bytes = instruction.effects().memory()?.bytes(16)?;
    Some([first, first.wrapping_add(u64::from(bytes) - 4)])
}
