//! Fitting code to the address where it will run.

use alloc::string::String;

use crate::operand::Element;
use crate::parts::narrow;
use crate::reference::PAGE;
use crate::{Code, Reference};

/// A place in a [`Code`] that depends on the code's address, or on a symbol's.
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
    /// The low 12 bits of the target's address, into the `add` that follows an `adrp`.
    PageOffset12,
    /// The same, into a load or a store of this size, of which the address must be a multiple. The
    /// target is a symbol.
    ScaledPageOffset12(Element),
}

/// What a [`Relocation`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelocationTarget {
    /// An address outside the code.
    Absolute(u64),
    /// So many bytes into the code itself.
    Offset(usize),
    /// The address of a symbol, plus a constant.
    Symbol {
        /// Which of the code's [`imports`](Code::imports) it is.
        import: u32,
        /// In bytes.
        addend: i64,
    },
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
    /// The code imports a name that has no address.
    #[error("the code refers to the symbol {name:?}, which is not defined")]
    #[non_exhaustive]
    UndefinedSymbol {
        /// The name.
        name: String,
    },
    /// An instruction cannot refer to a symbol from there.
    #[error(
        "the instruction at offset {offset:#x} cannot refer to {name:?} at {target:#x} from \
         {from:#x}: it must be {}", .reference.distances()
    )]
    #[non_exhaustive]
    SymbolOutOfReach {
        /// The symbol's name.
        name: String,
        /// The instruction's offset in the code.
        offset: usize,
        /// The address that it would have.
        from: u64,
        /// The address that it refers to, with the addend.
        target: u64,
        /// Its field.
        reference: Reference,
    },
    /// A symbol's address does not suit a use of it, wherever the code is.
    #[error("the symbol {name:?} at {address:#x} cannot be used at offset {offset:#x}: {reason}")]
    #[non_exhaustive]
    InvalidSymbolAddress {
        /// The symbol's name.
        name: String,
        /// Its address.
        address: u64,
        /// Where in the code it is used.
        offset: usize,
        /// What is wrong.
        reason: &'static str,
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
}

/// Code, its address, and what gives the addresses of its imports.
struct Placement<'a, F> {
    code: &'a Code,
    base: u64,
    resolve: F,
}

impl<F: Fn(&str, Relocation) -> Option<u64>> Placement<'_, F> {
    fn write(&self, memory: &mut [u8]) -> Result<(), RelocationError> {
        let code = self.code;
        let (needed, available) = (code.bytes().len(), memory.len());
        let memory = memory
            .get_mut(..needed)
            .ok_or(RelocationError::TooSmall { needed, available })?;
        if self.base % code.alignment() as u64 != 0 {
            return Err(RelocationError::Misaligned {
                address: self.base,
                alignment: code.alignment(),
            });
        }
        for &relocation in code.relocations() {
            self.check(relocation)?;
        }
        memory.copy_from_slice(code.bytes());
        for &relocation in code.relocations() {
            self.apply(relocation, memory)?;
        }
        Ok(())
    }

    /// The addresses of the place and of the target.
    fn addresses(&self, relocation: Relocation) -> Result<(u64, u64), RelocationError> {
        let target = match relocation.target {
            RelocationTarget::Absolute(address) => address,
            RelocationTarget::Offset(offset) => self.base.wrapping_add(offset as u64),
            RelocationTarget::Symbol { import, addend } => {
                self.symbol_address(relocation, import, addend)?
            }
        };
        Ok((self.base.wrapping_add(relocation.offset.into()), target))
    }

    fn symbol_address(
        &self,
        relocation: Relocation,
        import: u32,
        addend: i64,
    ) -> Result<u64, RelocationError> {
        let Some(address) = (self.resolve)(self.name(import), relocation) else {
            let name = self.name(import).into();
            return Err(RelocationError::UndefinedSymbol { name });
        };
        let access_size = match relocation.kind {
            RelocationKind::ScaledPageOffset12(size) => size.bytes().into(),
            _ => 1,
        };
        let reason = match address.checked_add_signed(addend) {
            None => "with the addend, it is outside the address space",
            // The trampoline would take it, and the jump would fault.
            Some(target) if relocation.kind == RelocationKind::Shortcut26 && target % 4 != 0 => {
                "a jump or call must go to a multiple of 4"
            }
            Some(target) if target % access_size != 0 => {
                "the address must be a multiple of the size that is loaded or stored"
            }
            Some(target) => return Ok(target),
        };
        Err(RelocationError::InvalidSymbolAddress {
            name: self.name(import).into(),
            address,
            offset: relocation.offset(),
            reason,
        })
    }

    fn name(&self, import: u32) -> &str {
        self.code.import(import).unwrap_or_default()
    }

    fn check(&self, relocation: Relocation) -> Result<(), RelocationError> {
        let (offset, (from, target)) = (relocation.offset(), self.addresses(relocation)?);
        let RelocationKind::Field(reference) = relocation.kind else {
            return Ok(());
        };
        match relocation.target {
            _ if reference.encode(reference.distance(from, target)).is_some() => Ok(()),
            RelocationTarget::Symbol { import, .. } => Err(RelocationError::SymbolOutOfReach {
                name: self.name(import).into(),
                offset,
                from,
                target,
                reference,
            }),
            _ => Err(RelocationError::OutOfReach {
                offset,
                from,
                target,
                reference,
            }),
        }
    }

    fn apply(&self, relocation: Relocation, memory: &mut [u8]) -> Result<(), RelocationError> {
        let (at, (from, target)) = (relocation.offset(), self.addresses(relocation)?);
        let distance_in =
            |field: Reference| (field.mask(), field.encode(field.distance(from, target)));
        let page_offset = |unit: u32| ((PAGE - 1) << 10, Some((target as u32 % PAGE / unit) << 10));
        let (mask, bits) = match relocation.kind {
            RelocationKind::Address64 => {
                memory[at..at + 8].copy_from_slice(&target.to_le_bytes());
                return Ok(());
            }
            RelocationKind::Field(reference) => distance_in(reference),
            RelocationKind::Shortcut26 => distance_in(Reference::Branch26),
            RelocationKind::PageOffset12 => page_offset(1),
            RelocationKind::ScaledPageOffset12(size) => page_offset(size.bytes()),
        };
        if let Some(bits) = bits {
            // From the code's own bytes, as `memory` may be slow to read.
            let word = u32::from_le_bytes(self.code.words[at / 4]);
            memory[at..at + 4].copy_from_slice(&(word & !mask | bits).to_le_bytes());
        }
        Ok(())
    }
}

impl Code {
    /// Writes the code to the start of `memory`, as it must be to run at `address`.
    ///
    /// Where memory is mapped twice, `address` is that of the executable view. The caller flushes
    /// the instruction cache. The code may import only names that it exports itself; for others,
    /// use [`relocate_with`](Self::relocate_with).
    ///
    /// # Errors
    ///
    /// See [`RelocationError`]. The memory is then unchanged.
    pub fn relocate(&self, memory: &mut [u8], address: u64) -> Result<(), RelocationError> {
        self.relocate_with(memory, address, |name, _| {
            Some(address.wrapping_add(self.export(name)? as u64))
        })
    }

    /// As [`relocate`](Self::relocate), for code that has [`imports`](Self::imports).
    ///
    /// For each relocation that refers to a symbol, `resolve` gives that symbol's address, to which
    /// the addend is then added. It also decides a name that the code exports itself. It is asked
    /// more than once, and must give the same answer.
    ///
    /// ```
    /// # use arm64_asm::prelude::*;
    /// let mut asm = Assembler::new(Target::linux());
    /// asm.bl(SymbolRef::new("helper"));
    /// let mut memory = [0; 4];
    /// let resolve = |name: &str, _| (name == "helper").then_some(0x1040);
    /// asm.finish()?.relocate_with(&mut memory, 0x1000, resolve)?;
    /// assert_eq!(u32::from_le_bytes(memory), 0x9400_0010); // bl #0x40
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// See [`RelocationError`]. The memory is then unchanged.
    pub fn relocate_with(
        &self,
        memory: &mut [u8],
        address: u64,
        resolve: impl Fn(&str, Relocation) -> Option<u64>,
    ) -> Result<(), RelocationError> {
        Placement {
            code: self,
            base: address,
            resolve,
        }
        .write(memory)
    }
}
