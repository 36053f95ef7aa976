//! A set whose names are resolved, and which lacks only addresses.

use arm64_asm::{Code, Reference, Relocation, RelocationError, RelocationKind, RelocationTarget};
use foldhash::HashMap;

use crate::LinkError;
use crate::glue::{VENEER_SIZE, branch_field};

/// The usual alignment of a function.
const LEAST_ALIGNMENT: usize = 16;

/// What an import stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// So many bytes into the piece with this index.
    Inside(usize, usize),
    /// An address of the host or of an earlier set.
    Outside(u64),
}

/// The pieces of code that are to be installed together: the user's, and then any that the linker
/// has added. There is at least one.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(crate) codes: Vec<&'a Code>,
    /// Also the index of the piece with the new stubs, if there is one.
    pub(crate) user_pieces: usize,
    /// Those of each piece's imports, one piece after another.
    pub(crate) targets: Vec<Target>,
    /// For each piece, the index of its first target.
    pub(crate) first_targets: Vec<usize>,
    /// For each address that has a veneer, that veneer's index. They are in the last piece.
    pub(crate) veneers: HashMap<u64, usize>,
    pub(crate) near: Option<u64>,
}

/// Where the pieces of a [`Batch`] go in one range of memory, which has the batch's alignment.
#[derive(Clone, Debug)]
pub struct Layout {
    offsets: Vec<usize>,
    size: usize,
}

impl<'a> Batch<'a> {
    /// The pieces.
    pub fn codes(&self) -> &[&'a Code] {
        &self.codes
    }

    /// How many of them are the user's. Those are dropped together, so they may share their memory.
    pub fn user_pieces(&self) -> usize {
        self.user_pieces
    }

    /// The largest of their alignments, and at least 16.
    pub fn alignment(&self) -> usize {
        (self.codes.iter().map(|code| code.alignment())).fold(LEAST_ALIGNMENT, usize::max)
    }

    /// If they redefine symbols, the address of a stub from which a `b` must reach them.
    pub fn near(&self) -> Option<u64> {
        self.near
    }

    /// Puts the pieces one after another, each at a multiple of 16 and of its own alignment.
    /// `margin` gives the bytes to leave after the piece with an index.
    ///
    /// # Errors
    ///
    /// [`LinkError::TooLarge`] if they would not all reach each other with `bl`.
    pub fn layout(&self, margin: impl Fn(usize) -> usize) -> Result<Layout, LinkError> {
        let mut offsets = Vec::with_capacity(self.codes.len());
        let mut size = 0_usize;
        for (index, code) in self.codes.iter().enumerate() {
            let start = size.next_multiple_of(code.alignment().max(LEAST_ALIGNMENT));
            let end = start + code.bytes().len();
            if end > Code::MAX_SIZE {
                return Err(LinkError::TooLarge);
            }
            offsets.push(start);
            size = end + margin(index);
        }
        Ok(Layout { offsets, size })
    }

    /// Writes the piece with this index to the start of `memory`, given where each piece will run.
    ///
    /// # Errors
    ///
    /// As for [`Code::relocate`].
    ///
    /// # Panics
    ///
    /// If there is no such piece, or `addresses` lacks one.
    pub fn write(
        &self,
        index: usize,
        addresses: &[u64],
        memory: &mut [u8],
    ) -> Result<(), RelocationError> {
        let (address, targets) = (addresses[index], &self.targets[self.first_targets[index]..]);
        self.codes[index].relocate_with(memory, address, |_, relocation| {
            let RelocationTarget::Symbol { import, addend } = relocation.target() else {
                return None;
            };
            let symbol = match targets[import as usize] {
                Target::Inside(piece, offset) => addresses[piece] + offset as u64,
                Target::Outside(address) => address,
            };
            let from = address + relocation.offset() as u64;
            let to = symbol.wrapping_add_signed(addend);
            let is_far = takes_veneer(relocation) && branch_field(from, to).is_none();
            let Some(veneer) = is_far.then(|| self.veneers.get(&to)).flatten() else {
                return Some(symbol);
            };
            let veneer = addresses[self.codes.len() - 1] + (veneer * VENEER_SIZE) as u64;
            // The veneer has the addend already.
            Some(veneer.wrapping_sub(addend as u64))
        })
    }
}

/// Whether this is a `b` or `bl` without a trampoline of its own, which the macro assembler's have.
pub(crate) fn takes_veneer(relocation: Relocation) -> bool {
    relocation.kind() == RelocationKind::Field(Reference::Branch26)
}

impl Layout {
    /// Where each piece starts.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The same for a range that starts at `base`.
    pub fn addresses(&self, base: u64) -> Vec<u64> {
        self.offsets.iter().map(|&at| base + at as u64).collect()
    }

    /// The range's size in bytes, with the last margin.
    pub fn size(&self) -> usize {
        self.size
    }
}
