//! Why the host's request was refused.

use arm64_asm::{PatchError, Platform, RelocationError};
use arm64_link::LinkError;

/// Why memory or code could not be set up, read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A region or a piece of code has no bytes.
    #[error("there are no bytes to map or install")]
    Empty,
    /// The host cannot provide so many bytes.
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(usize),
    /// A region must start at a multiple of 16, end by 2^48, and avoid the 4 GiB from
    /// 0xff00_0000_0000, which stand for the host's functions.
    #[error(
        "cannot map {size} bytes at {address:#x}: a region starts at a multiple of 16, ends by \
         2^48 and avoids the 4 GiB from 0xff0000000000"
    )]
    #[non_exhaustive]
    BadRegion {
        /// Where it was to start.
        address: u64,
        /// Its size.
        size: usize,
    },
    /// A new region would overlap the one that starts at this address.
    #[error("the region would overlap the one at {0:#x}")]
    Overlap(u64),
    /// No region starts at this address, or the stack does.
    #[error("no region that can be unmapped starts at {0:#x}")]
    NoRegion(u64),
    /// No memory is at this address.
    #[error("no memory is mapped at {0:#x}")]
    Unmapped(u64),
    /// The label is not bound in this code.
    #[error("the label is not bound in this code")]
    UnknownLabel,
    /// An offset is past the end of the code.
    #[error("the offset {offset:#x} is outside the code's {size:#x} bytes")]
    #[non_exhaustive]
    OutsideCode {
        /// The offset.
        offset: usize,
        /// The code's size.
        size: usize,
    },
    /// The code was made for another platform; see [`Check::SamePlatform`](crate::Check).
    #[error(
        "the code follows the conventions of {code:?}, but would run under those of {runner:?}: \
         assemble it for the `target()` of the machine or simulator, or for `Target::host()` if \
         that is `Machine::new()`"
    )]
    #[non_exhaustive]
    Platform {
        /// The code's platform.
        code: Platform,
        /// That of the machine or simulator.
        runner: Platform,
    },
    /// Code could not be linked, or a symbol not defined, found or freed.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The code cannot run at the address that it got, or has an import and so must be linked.
    #[error(transparent)]
    Relocation(#[from] RelocationError),
    /// No installed code starts at this address.
    #[error("no code is installed at {0:#x}")]
    NoCode(u64),
    /// The code's patch points cannot take the patch.
    #[error(transparent)]
    Patch(#[from] PatchError),
    /// The system refused to run code natively. This holds an `arm64_jit::Error`.
    #[error(transparent)]
    Native(Box<dyn std::error::Error + Send + Sync>),
}
