//! Fitting code to the address where it will run.

use crate::parts::narrow;
use crate::{Code, Reference};

/// A place in a [`Code`] that depends on the code's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relocation {
    pub(crate) offset: u32,
    pub(crate) kind: RelocationKind,
    pub(crate) target: RelocationTarget,
}

/// What a [`Relocation`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelocationKind {
    /// The distance to the target, into an instruction's field. It must be in reach.
    Field(Reference),
    /// The target's address, as eight bytes.
    Address64,
    /// The distance to the target, into a `b` or `bl`, if it is in reach. Otherwise the
    /// instruction is left as it is, and gets there through a trampoline.
    Shortcut26,
}

/// What a [`Relocation`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelocationTarget {
    /// An address outside the code.
    Absolute(u64),
    /// So many bytes into the code itself.
    Offset(usize),
}

/// Why code cannot be placed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RelocationError {
    /// The memory is smaller than the code.
    #[error("the code has {needed} bytes, but the memory only {available}")]
    #[non_exhaustive]
    TooSmall {
        /// The code's size.
        needed: usize,
        /// The memory's size.
        available: usize,
    },
    /// The address lacks the code's alignment.
    #[error("the code must be at a multiple of {alignment}, which {address:#x} is not")]
    #[non_exhaustive]
    Misaligned {
        /// The address.
        address: u64,
        /// The code's alignment.
        alignment: usize,
    },
    /// An instruction cannot refer to its target from there.
    #[error(
        "the instruction at offset {offset:#x} cannot refer to {target:#x} from {from:#x}: it must \
         be {}", .reference.distances()
    )]
    #[non_exhaustive]
    OutOfReach {
        /// The instruction's offset in the code.
        offset: usize,
        /// The address that it would have.
        from: u64,
        /// The address that it refers to.
        target: u64,
        /// Its field.
        reference: Reference,
    },
}

impl Relocation {
    /// A relocation for [`CodeParts`](crate::CodeParts).
    pub fn new(offset: usize, kind: RelocationKind, target: RelocationTarget) -> Self {
        Self {
            offset: narrow(offset),
            kind,
            target,
        }
    }

    /// Where the instruction or the address is.
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// What is written there.
    pub fn kind(self) -> RelocationKind {
        self.kind
    }

    /// What it refers to.
    pub fn target(self) -> RelocationTarget {
        self.target
    }

    /// The addresses of the place and of the target, for code at `base`.
    fn addresses(self, base: u64) -> (u64, u64) {
        let target = match self.target {
            RelocationTarget::Absolute(address) => address,
            RelocationTarget::Offset(offset) => base.wrapping_add(offset as u64),
        };
        (base.wrapping_add(self.offset.into()), target)
    }

    fn check(self, base: u64) -> Result<(), RelocationError> {
        let (from, target) = self.addresses(base);
        match self.kind {
            RelocationKind::Field(reference)
                if reference.encode(reference.distance(from, target)).is_none() =>
            {
                Err(RelocationError::OutOfReach {
                    offset: self.offset(),
                    from,
                    target,
                    reference,
                })
            }
            _ => Ok(()),
        }
    }

    fn apply(self, original: &[u8], memory: &mut [u8], base: u64) {
        let (at, (from, target)) = (self.offset(), self.addresses(base));
        let reference = match self.kind {
            RelocationKind::Address64 => {
                return memory[at..at + 8].copy_from_slice(&target.to_le_bytes());
            }
            RelocationKind::Field(reference) => reference,
            RelocationKind::Shortcut26 => Reference::Branch26,
        };
        if let Some(field) = reference.encode(reference.distance(from, target)) {
            let word = u32::from_le_bytes([0, 1, 2, 3].map(|byte| original[at + byte]));
            memory[at..at + 4].copy_from_slice(&(word & !reference.mask() | field).to_le_bytes());
        }
    }
}

impl Code {
    /// Writes the code to the start of `memory`, as it must be to run at `address`.
    ///
    /// Where memory is mapped twice, `address` is that of the executable view. The caller flushes
    /// the instruction cache.
    ///
    /// # Errors
    ///
    /// See [`RelocationError`]. The memory is then unchanged.
    pub fn relocate(&self, memory: &mut [u8], address: u64) -> Result<(), RelocationError> {
        let (needed, available) = (self.bytes().len(), memory.len());
        let memory = memory
            .get_mut(..needed)
            .ok_or(RelocationError::TooSmall { needed, available })?;
        if address % self.alignment() as u64 != 0 {
            return Err(RelocationError::Misaligned {
                address,
                alignment: self.alignment(),
            });
        }
        self.relocations()
            .iter()
            .try_for_each(|relocation| relocation.check(address))?;
        memory.copy_from_slice(self.bytes());
        for relocation in self.relocations() {
            relocation.apply(self.bytes(), memory, address);
        }
        Ok(())
    }
}
