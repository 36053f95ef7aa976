//! The features that an encoding needs.

use alloc::format;
use alloc::string::String;
use core::fmt::{self, Display};

use arm64_cpu::{Feature, FeatureSet};

/// Alternatives, each a list of features that are needed together. With none, nothing is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requirement(pub &'static [&'static [Feature]]);

impl Requirement {
    /// The first alternative that `features` has in full.
    pub fn alternative_in(self, features: FeatureSet) -> Option<&'static [Feature]> {
        if self.0.is_empty() {
            return Some(&[]);
        }
        self.0
            .iter()
            .copied()
            .find(|all| all.iter().all(|&feature| features.contains(feature)))
    }

    /// Says what a target with `features` lacks, to follow an instruction's text.
    pub fn lacking_in(self, features: FeatureSet) -> String {
        let all = self.0.first().copied().unwrap_or_default();
        let mut missing = all.iter().filter(|&&feature| !features.contains(feature));
        match (self.0.len(), missing.next(), missing.next()) {
            (1, Some(one), None) if all.len() > 1 => {
                format!("needs {self}, and the target lacks {one}")
            }
            _ => format!("needs {self}, which the target lacks"),
        }
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.0.iter().any(|all| all.len() > 1) {
            ", or "
        } else {
            " or "
        };
        for (place, all) in self.0.iter().enumerate() {
            if place > 0 {
                f.write_str(separator)?;
            }
            for (place, feature) in all.iter().enumerate() {
                write!(f, "{}{feature}", if place > 0 { " and " } else { "" })?;
            }
        }
        Ok(())
    }
}
