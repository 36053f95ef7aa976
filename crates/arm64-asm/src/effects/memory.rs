//! What an instruction loads or stores.

/// The memory that an instruction loads or stores. An atomic update or a copy does both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryAccess {
    pub(crate) loads: bool,
    pub(crate) stores: bool,
    pub(crate) size: AccessSize,
}

impl MemoryAccess {
    /// Whether it may load.
    #[inline]
    pub const fn loads(self) -> bool {
        self.loads
    }

    /// Whether it may store.
    #[inline]
    pub const fn stores(self) -> bool {
        self.stores
    }

    /// How much it accesses in all, with every element active.
    #[inline]
    pub const fn size(self) -> AccessSize {
        self.size
    }

    /// The [`size`](Self::size) in bytes where a scalable vector has `vector_bytes`, unless it is
    /// [`Variable`](AccessSize::Variable).
    #[inline]
    pub const fn bytes(self, vector_bytes: u32) -> Option<u32> {
        match self.size {
            AccessSize::Fixed(bytes) => Some(bytes),
            AccessSize::Scalable(bytes) => bytes.checked_mul(vector_bytes / 16),
            AccessSize::Variable => None,
        }
    }
}

/// How much memory an instruction accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessSize {
    /// So many bytes.
    Fixed(u32),
    /// So many bytes for each 128 bits of the vector length.
    Scalable(u32),
    /// A register or the processor decides, as for `cpyp` and `dc zva`.
    Variable,
}
