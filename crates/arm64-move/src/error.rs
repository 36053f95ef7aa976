//! Why a run cannot be moved.

use core::fmt::{self, Debug, Display};

/// Why a run cannot be moved, and at which instruction.
///
/// It prints as ``cannot move `adr x0, #8` at 0x1000: ...``.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    address: u64,
    word: Option<u32>,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The run's address is not a multiple of 4.
    #[error("its address is not a multiple of 4")]
    Misaligned,
    /// The run reaches the end of the address space.
    #[error("it reaches the end of the address space")]
    WrapsAround,
    /// The run has more than [`Run::MAX_WORDS`](crate::Run::MAX_WORDS) words.
    #[error("it has more than 1,048,576 words")]
    TooLarge,
    /// The function has fewer words than were to be moved.
    #[error("the function has fewer words than were to be moved")]
    TooShort,
    /// Execution can arrive at a word that is no instruction.
    #[error("execution can arrive there, but it is no instruction")]
    Undefined,
    /// The architecture leaves open what an instruction does.
    #[error("the architecture leaves its effect unpredictable")]
    Unpredictable,
    /// A register is needed, and each scratch register is used by the run or is reserved.
    #[error(
        "reaching its target from any distance needs a scratch register that the run does not use"
    )]
    NoScratchRegister,
    /// The same, for the jump to the instruction after the run.
    #[error(
        "the jump to the next instruction, after the run, needs a scratch register that the run \
         does not use"
    )]
    NoWayBack,
    /// `adr`, or `adrp` with an offset, gives an address inside the run, which could mean the original or the copy.
    #[error("it takes an address inside the run, which could mean the original or the copy")]
    AddressInside,
    /// A literal lies partly inside the run and partly outside.
    #[error("its literal lies partly inside the run and partly outside")]
    SplitLiteral,
    /// An indirect jump may go to a word of the run that nothing else leads to.
    #[error("it may jump to a word of the run that no direct branch leads to")]
    IndirectJumpInside,
    /// The run uses the return address of one of its own calls as a value.
    #[error("it uses the return address of a call as a value, and moving the call changes that")]
    ReturnAddress,
    /// An instruction signs or authenticates with its own address, or is `pacm`.
    #[error("the signature that it leads to depends on the instruction's address")]
    SignsAddress,
    /// The run has only one half of an exclusive load and store.
    #[error("the run must have both the exclusive load and its store, in that order")]
    SplitExclusive,
    /// Moving would put an exclusive load and its store more than 128 bytes apart.
    #[error("it would be over 128 bytes from its exclusive load, and might never succeed")]
    LongExclusive,
    /// The run has `movprfx` without its instruction, or only part of a memory copy or fill.
    #[error("it is one of several instructions that must stay together, and the run lacks one")]
    SplitSequence,
    /// The rest of the function branches into the run, or refers to its words.
    #[error("it refers to the words that are moved, and is not moved itself")]
    ReferenceFromOutside,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, address: u64, word: Option<u32>) -> Self {
        Self {
            kind,
            address,
            word,
        }
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The original address of the instruction, or that of the run if no instruction is to blame.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.word.map(arm64_disasm::decode)) {
            (ErrorKind::ReferenceFromOutside, Some(Ok(instruction))) => {
                write!(f, "cannot move the run because of `{instruction}`")
            }
            (_, Some(Ok(instruction))) => write!(f, "cannot move `{instruction}`"),
            (_, Some(Err(undefined))) => write!(f, "cannot move {:#010x}", undefined.word()),
            (_, None) => f.write_str("cannot move the run"),
        }?;
        write!(f, " at {:#x}: {}", self.address, self.kind)
    }
}

/// As `Display`, so that `unwrap` and `?` in `main` show the message.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}
