//! The features that an instruction needs.

use core::fmt::{self, Display};

use arm64_asm::{Feature, FeatureSet, internal};

/// The features that an instruction needs: all those of any one alternative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requirement(pub(crate) internal::Requirement);

impl Requirement {
    /// Whether a processor with `features` has the instruction.
    #[inline]
    pub fn is_met_by(self, features: FeatureSet) -> bool {
        self.0.alternative_in(features).is_some()
    }

    /// Each set of features that is enough. There are none where every processor has the
    /// instruction.
    pub fn alternatives(self) -> impl ExactSizeIterator<Item = &'static [Feature]> + Clone {
        self.0.0.iter().copied()
    }
}

/// Prints as `FEAT_SVE or FEAT_SME`, or as `nothing`.
impl Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.alternatives().len() {
            0 => f.write_str("nothing"),
            _ => self.0.fmt(f),
        }
    }
}
