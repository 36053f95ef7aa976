//! Why an object cannot be written.

use alloc::string::String;

use arm64_asm::Platform;

/// Why an object cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The code follows the conventions of a system that does not use ELF.
    #[error("the code is for {0:?}, which does not use ELF")]
    Platform(Platform),
    /// The code has [trap sites](arm64_asm::Code::trap_sites), which no handler would know of.
    #[error("the code has trap sites, which nothing would catch in an object file")]
    TrapSites,
    /// A name to export or import is empty, has a control character, or is one that Arm reserves,
    /// such as `$x` and `$d`.
    #[error("{0:?} cannot be the name of a symbol")]
    InvalidName(String),
    /// No bound label has a name that was to be exported.
    #[error("there is no label named {0:?} to export")]
    UnknownExport(String),
    /// Several labels have a name that was to be exported.
    #[error("several labels are named {0:?}, so it cannot be exported")]
    AmbiguousExport(String),
    /// The code refers to an address outside itself, which would mean nothing in another process.
    #[error("the code refers to {address:#x} at offset {offset:#x}: give it a name with `import`")]
    #[non_exhaustive]
    MissingImport {
        /// Where in the code.
        offset: usize,
        /// What it refers to.
        address: u64,
    },
    /// An instruction other than `b` or `bl` refers to an address, or one that ELF cannot relocate,
    /// such as `cbeq`, to a symbol.
    #[error(
        "the instruction at offset {offset:#x} leaves the code in a way that an object cannot \
         express: only `b` and `bl` may go to an address, and `cbeq` and its kin to no symbol"
    )]
    #[non_exhaustive]
    UnsupportedReference {
        /// Where in the code.
        offset: usize,
    },
    /// Code for Apple has a reference that only ELF has, or an eight-byte address, which Apple's
    /// loader will not write into code.
    #[error(
        "the reference at offset {offset:#x} cannot be in the code of a Mach-O object: refer to \
         symbols with `b`, `bl` or `adrp`, and to labels by their distances"
    )]
    #[non_exhaustive]
    NotInMachO {
        /// Where in the code.
        offset: usize,
    },
    /// The format has no way to say what a [`Relocation`](crate::Relocation) asks for.
    #[error("the reference to {symbol:?} at offset {offset:#x} of {section:?}: {reason}")]
    #[non_exhaustive]
    InvalidRelocation {
        /// The name of the section that has it.
        section: String,
        /// Where in that section.
        offset: u32,
        /// The name of what it refers to.
        symbol: String,
        /// What is wrong.
        reason: &'static str,
    },
    /// A section does not suit the format, or one of its fields contradicts another.
    #[error("the section {name:?}: {reason}")]
    #[non_exhaustive]
    InvalidSection {
        /// Its name.
        name: String,
        /// What is wrong.
        reason: &'static str,
    },
    /// The parts of an [`Object`](crate::Object) do not fit together.
    #[error("the object cannot be written: {0}")]
    InvalidObject(&'static str),
}
