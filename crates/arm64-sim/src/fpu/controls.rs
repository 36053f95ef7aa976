//! The bits of FPCR that a processor has.

use arm64_asm::{Feature, FeatureSet};

use super::{ALTERNATE_HANDLING, ALTERNATIVE_HALF, DEFAULT_NAN, EXTENDED_BFLOAT, FLUSH_HALVES};
use super::{FLUSH_INPUTS, FLUSH_TO_ZERO, MERGES_SCALARS, PRECISE_ESTIMATES, ROUNDING_MODE};

#[derive(Clone, Copy)]
pub(crate) struct Controls(u32);

impl Controls {
    pub fn of(features: FeatureSet) -> Self {
        let optional = [
            (Feature::Fp16, FLUSH_HALVES),
            (Feature::Ebf16, EXTENDED_BFLOAT),
            (
                Feature::Afp,
                FLUSH_INPUTS | ALTERNATE_HANDLING | MERGES_SCALARS,
            ),
            (Feature::Rpres, PRECISE_ESTIMATES),
        ];
        let present = optional.into_iter().filter(|it| features.contains(it.0));
        let basic = ROUNDING_MODE | FLUSH_TO_ZERO | DEFAULT_NAN | ALTERNATIVE_HALF;
        Self(present.fold(basic, |all, (_, bits)| all | bits))
    }

    /// What an [`Fpu`](super::Fpu) gets once `value` is written to FPCR.
    pub fn after_writing(self, value: u32) -> u32 {
        self.0
            & match value & ALTERNATE_HANDLING {
                0 => value & !PRECISE_ESTIMATES,
                _ => value | PRECISE_ESTIMATES,
            }
    }

    /// What a program reads back of that.
    pub fn visible(fpcr: u32) -> u32 {
        fpcr & !PRECISE_ESTIMATES
    }
}
