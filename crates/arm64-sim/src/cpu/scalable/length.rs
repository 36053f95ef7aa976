//! How long the scalable vectors are.

use std::fmt::{self, Display};
use std::str::FromStr;

/// The length of SVE's vectors: a multiple of 128 bits, up to 2,048.
///
/// Processors have only the powers of two among these.
///
/// ```
/// # use arm64_sim::VectorLength;
/// assert_eq!(VectorLength::from_bits(512)?.bytes(), 64);
/// assert!("100".parse::<VectorLength>().is_err());
/// # Ok::<(), arm64_sim::VectorLengthError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VectorLength {
    bits: u32,
}

/// What was given is no [`VectorLength`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a vector length is a multiple of 128 bits, from 128 to 2048")]
#[non_exhaustive]
pub struct VectorLengthError;

impl VectorLength {
    /// 128 bits.
    pub const MIN: Self = Self { bits: 128 };
    /// 2,048 bits.
    pub const MAX: Self = Self { bits: 2048 };
    /// 256 bits: the shortest at which code fails that takes a Z register for a V register.
    pub const DEFAULT: Self = Self { bits: 256 };
    /// 512 bits: the default in streaming mode, where it should not be taken for the other length.
    #[cfg(feature = "sme")]
    pub const DEFAULT_STREAMING: Self = Self { bits: 512 };

    /// The length of so many bits.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub const fn from_bits(bits: u32) -> Result<Self, VectorLengthError> {
        if bits % 128 != 0 || bits < Self::MIN.bits || bits > Self::MAX.bits {
            return Err(VectorLengthError);
        }
        Ok(Self { bits })
    }

    /// All sixteen lengths, from the shortest.
    pub fn all() -> impl Iterator<Item = Self> {
        (Self::MIN.bits..=Self::MAX.bits)
            .step_by(128)
            .map(|bits| Self { bits })
    }

    /// The bits of a Z register.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// The bytes of a Z register, which are also the bits of a predicate.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    #[cfg(feature = "sme")]
    #[track_caller]
    pub(crate) const fn for_streaming(self) -> Self {
        assert!(
            self.bits.is_power_of_two(),
            "a streaming vector length is a power of two"
        );
        self
    }

    #[inline(always)]
    pub(crate) const fn segments(self) -> usize {
        self.bits as usize / 128
    }
}

impl Default for VectorLength {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The number of bits.
impl Display for VectorLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bits.fmt(f)
    }
}

/// From a number of bits.
impl FromStr for VectorLength {
    type Err = VectorLengthError;

    fn from_str(bits: &str) -> Result<Self, Self::Err> {
        Self::from_bits(bits.parse().map_err(|_| VectorLengthError)?)
    }
}
