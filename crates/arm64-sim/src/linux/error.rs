//! Why a program could not be started.

/// Why a program could not be started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file does not start as ELF files do.
    #[error("it is not an ELF file")]
    NotElf,
    /// It is for another architecture, for 32 bits, or big-endian.
    #[error("it is not for little-endian AArch64 with 64-bit pointers")]
    OtherProcessor,
    /// It needs a dynamic linker.
    #[error("it is dynamically linked, and only static programs run: link it with -static")]
    Dynamic,
    /// It is an ELF file of another kind, such as an object file.
    #[error("it is {0}, not a program")]
    NotProgram(&'static str),
    /// Its headers contradict themselves or the file's size.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// The segment at this address is too large, or lies where no memory can be or some already is.
    #[error("there is no room for its segment at {0:#x}")]
    NoRoom(u64),
    /// The arguments and the environment cannot be put on the stack.
    #[error("its arguments and environment {0}")]
    Arguments(&'static str),
    /// The host gave no random bytes, which every program gets at its start.
    #[error("the host gives no random bytes")]
    NoRandomBytes,
    /// The simulator is in the host's address space.
    #[error("a program needs a simulator that does not share the host's memory")]
    SharedMemory,
}
