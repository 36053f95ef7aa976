//! The guest's address space.
//!
//! It consists of regions, whose bytes the simulator owns. When memory is shared, the
//! regions that the simulator places have the addresses of their buffers, and what lies between the
//! regions is the host's own memory.

mod buffer;
mod coherence;
mod guarded;
mod layout;
#[cfg(feature = "linux")]
pub(crate) mod pages;
pub(crate) mod process;
mod space;
mod sparse;
mod tlb;
mod transfer;
mod watch;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use buffer::Buffer;
use coherence::Coherence;
pub(crate) use coherence::{CACHE_LINE, Maintenance};
pub(crate) use layout::HOST_FUNCTIONS;
use space::Space;
use sparse::SparseBytes;
pub(crate) use tlb::Hint;
use tlb::Tlb;
use watch::Watchpoints;

use crate::Access;

/// What simulated code may do with a region. The host may always read and write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// Nothing, as with a guard page.
    None,
    /// Constant data.
    Read,
    /// Ordinary data.
    ReadWrite,
    /// Code.
    ReadExecute,
    /// Code that holds its data, or changes itself.
    ReadWriteExecute,
}

impl Protection {
    fn allows(self, access: Access) -> bool {
        match access {
            Access::Read => self != Self::None,
            Access::Write => matches!(self, Self::ReadWrite | Self::ReadWriteExecute),
            Access::Execute => matches!(self, Self::ReadExecute | Self::ReadWriteExecute),
        }
    }
}

struct Region {
    end: u64,
    protection: Protection,
    backing: Backing,
    /// Only for what a program has mapped for itself.
    #[cfg(feature = "linux")]
    pages: Option<pages::PageUse>,
}

impl Region {
    fn new(end: u64, protection: Protection, backing: Backing) -> Self {
        Self {
            end,
            protection,
            backing,
            #[cfg(feature = "linux")]
            pages: None,
        }
    }
}

/// Where a region's bytes are.
enum Backing {
    Host {
        /// The host's address of the first byte. All the bytes stay valid while the region exists.
        start: u64,
        /// `None` for a part of the shared code space, and for the stack.
        #[cfg_attr(
            not(feature = "linux"),
            expect(dead_code, reason = "it owns the bytes")
        )]
        buffer: Option<Arc<Buffer>>,
    },
    /// For a guard, which only the host can read and write.
    Sparse(SparseBytes),
}

impl Backing {
    fn host(start: u64, buffer: Option<Arc<Buffer>>) -> Self {
        Self::Host { start, buffer }
    }
}

/// By their first addresses. They never overlap.
type Regions = BTreeMap<u64, Region>;

pub(crate) struct Memory {
    regions: Regions,
    /// The host's memory for code, if memory is shared.
    shared_code: Option<Buffer>,
    /// Whether it is a machine's, and so has the code of the whole [`process`].
    has_process_code: bool,
    code_space: Space,
    /// Not used if memory is shared.
    data_space: Space,
    stack_start: u64,
    stack_size: u64,
    tlb: Tlb,
    /// The generation of guarded memory that the TLB agrees with.
    guard_generation: u64,
    coherence: Coherence,
    #[cfg(feature = "linux")]
    chunks: pages::Chunks,
    pub watchpoints: Watchpoints,
}

impl Memory {
    pub fn stack(&self) -> Range<u64> {
        self.stack_start..self.stack_start + self.stack_size
    }

    /// The address just above the stack counts too, as an empty stack's sp is there.
    #[inline(always)]
    pub fn is_on_stack(&self, address: u64) -> bool {
        address.wrapping_sub(self.stack_start) <= self.stack_size
    }

    /// Whether `address` is in the host's own memory, of which it is not known what is mapped.
    #[cfg(any(feature = "sve", feature = "gdb"))]
    pub fn is_foreign(&self, address: u64) -> bool {
        self.shared_code.is_some() && self.region_at(untagged(address)).is_none()
    }

    /// Whether an indirect branch to `address` needs no landing pad, whatever the target.
    pub fn is_unguarded(&self, _address: u64) -> bool {
        #[cfg(feature = "linux")]
        if let Some(usage) = self.region_at(_address).and_then(|(_, it)| it.pages) {
            return !usage.has_landing_pads;
        }
        false
    }

    /// The region that holds `address`, and its start.
    fn region_at(&self, address: u64) -> Option<(u64, &Region)> {
        let (&start, region) = self.regions.range(..=address).next_back()?;
        (address < region.end).then_some((start, region))
    }
}

/// Loads and stores ignore an address's top byte, as they do on Linux and Apple's systems.
fn untagged(address: u64) -> u64 {
    address << 8 >> 8
}
