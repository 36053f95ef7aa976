//! Why a linker refused a request.

/// Why a linker refused a request. Nothing has been installed, redirected or freed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// Nothing defines this symbol.
    #[error("the symbol {0:?} is not defined")]
    Undefined(String),
    /// This symbol has a definition already, or two in one set.
    #[error(
        "the symbol {0:?} is defined twice; only `redefine` gives a new definition, to a symbol \
         that was declared replaceable before its first"
    )]
    Duplicate(String),
    /// This symbol was to be freed, but a set that stays refers to it.
    #[error("the symbol {0:?} cannot be freed, as other linked code refers to it")]
    InUse(String),
    /// This symbol was to be treated as the host's, but it is one of linked code, or replaceable.
    #[error("the symbol {0:?} belongs to linked code, and not to the host")]
    NotOfHost(String),
    /// Code loads from this replaceable symbol, or adds an offset to it.
    #[error("the symbol {0:?} is replaceable, so code cannot load from it or add an offset to it")]
    InsideReplaceable(String),
    /// A `b` in this replaceable symbol's stub cannot get to the new definition.
    #[error(
        "the symbol {0:?} cannot be redefined: the new definition must be an instruction within \
         128 MiB of the first"
    )]
    OutOfReach(String),
    /// The set is larger than `bl` reaches.
    #[error("the code takes more than 128 MiB, which is the most that can be linked as one set")]
    TooLarge,
    /// A set has been freed already, is given twice, or is another linker's.
    #[error("the set has been freed already, is given twice, or belongs to another linker")]
    UnknownSet,
}
