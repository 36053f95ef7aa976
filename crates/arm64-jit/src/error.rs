//! Why code could not be installed, entered or patched.

use std::io;

use arm64_asm::{FeatureSet, PatchError, Platform, RelocationError, TrapKind};
use arm64_cpu::HostError;
use arm64_link::LinkError;

/// Why code could not be installed, entered or patched. Installed code is never harmed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host is not AArch64, or could not flush its caches.
    #[error("cannot run AArch64 code: {0}")]
    Host(HostError),
    /// The code needs features that this processor lacks.
    #[error("the code needs {0}, which this processor lacks")]
    MissingFeatures(FeatureSet),
    /// The code follows the conventions of this platform, which is not the host's.
    #[error(
        "the code follows the conventions of {0:?}, but this system those of {host:?}: assemble \
         it for `Target::host()`",
        host = Platform::HOST
    )]
    Platform(Platform),
    /// The code has no bytes.
    #[error("the code is empty")]
    Empty,
    /// A linker refused the request.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The code refers to an address that it cannot reach from where it would be, or has an import
    /// and so needs a [`Linker`](crate::Linker).
    #[error(transparent)]
    Relocation(#[from] RelocationError),
    /// The system refused a request.
    #[error("the system refused to {action}: {cause}")]
    #[non_exhaustive]
    System {
        /// What was asked of it.
        action: &'static str,
        /// Its answer.
        cause: io::Error,
    },
    /// A [`CodeMemory`](crate::CodeMemory) cannot have this capacity.
    #[error("code memory must have between 1 byte and 128 MiB, not {0} bytes")]
    Capacity(usize),
    /// No free part of the code memory is large enough.
    #[error("the code memory is full: its {free} free bytes have no room for {needed} in a row")]
    #[non_exhaustive]
    Full {
        /// The bytes that the code takes.
        needed: usize,
        /// The sum of the free parts.
        free: usize,
    },
    /// The system's unwind tables cannot express an unwind step.
    #[error("the frame at offset {offset:#x} cannot be described to this system: {reason}")]
    #[non_exhaustive]
    Unwind {
        /// Where in the code.
        offset: usize,
        /// What the tables lack.
        reason: &'static str,
    },
    /// The code has trap sites, and the cargo feature `traps` is off.
    #[error("the code has trap sites, which need the cargo feature `traps` of arm64-jit")]
    TrapsDisabled,
    /// A trap site is a `brk` that this system shows to no handler.
    #[error(
        "the trap site at offset {offset:#x} is a `{kind}`, which this system lets nobody catch"
    )]
    #[non_exhaustive]
    UncatchableTrap {
        /// Where in the code.
        offset: usize,
        /// The instruction.
        kind: TrapKind,
    },
    /// The code's patch points cannot take the patch.
    #[error(transparent)]
    Patch(#[from] PatchError),
    /// A label is from other code, or was never bound.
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
}

// Not derived, which would also make it the source, and so print it twice in a report.
impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        Self::Host(error)
    }
}

impl Error {
    /// For `map_err`.
    pub(crate) fn system(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }

    /// The error of the system call that has just failed on this thread.
    #[cfg(any(target_os = "linux", target_os = "android", windows))]
    pub(crate) fn last_system(action: &'static str) -> Self {
        Self::system(action)(io::Error::last_os_error())
    }
}
