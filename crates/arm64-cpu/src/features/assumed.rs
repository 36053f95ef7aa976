//! The features that the Rust compiler was told to rely on.

use super::{Feature, FeatureSet};

macro_rules! enabled {
    ($($name:literal => [$($feature:ident),+],)*) => {{
        let mut set = FeatureSet::EMPTY;
        // Other architectures have target features of the same names.
        $(if cfg!(all(target_arch = "aarch64", target_feature = $name)) {
            set = set$(.with(Feature::$feature))+;
        })*
        set
    }};
}

impl FeatureSet {
    /// What every machine has that can run this program.
    pub(crate) const ASSUMED: Self = Self::PROMISED.kept(cfg!(target_vendor = "apple"));

    /// Rust's targets for macOS promise all that the M1 has, but the M4 has dropped SSBS. Programs
    /// still run there, because the compiler makes no use of it.
    const fn kept(self, is_apple: bool) -> Self {
        if is_apple {
            self.without(Feature::Ssbs)
        } else {
            self
        }
    }

    /// What this build's target, `-C target-cpu` and `-C target-feature` promise, as far as stable
    /// Rust shows it.
    const PROMISED: Self = enabled! {
        "aes" => [Pmull],
        "bf16" => [Bf16],
        "bti" => [Bti],
        "crc" => [Crc32],
        "dit" => [Dit],
        "dotprod" => [DotProd],
        "dpb" => [Dpb],
        "dpb2" => [Dpb2],
        "f32mm" => [F32Mm],
        "f64mm" => [F64Mm],
        "fcma" => [Fcma],
        "fhm" => [Fhm],
        "flagm" => [FlagM],
        "fp16" => [Fp16],
        "frintts" => [Frintts],
        "i8mm" => [I8mm],
        "jsconv" => [Jscvt],
        "lor" => [Lor],
        "lse" => [Lse],
        "mte" => [Mte2],
        "neon" => [AdvSimd],
        "paca" => [PAuth],
        "pan" => [Pan],
        "pmuv3" => [Pmuv3],
        "rand" => [Rng],
        "ras" => [Ras],
        "rcpc" => [Lrcpc],
        "rcpc2" => [Lrcpc2],
        "rdm" => [Rdm],
        "sb" => [Sb],
        "sha2" => [Sha256],
        "sha3" => [Sha3, Sha512],
        "sm4" => [Sm3, Sm4],
        "spe" => [Spe],
        "ssbs" => [Ssbs2],
        "sve" => [Sve],
        "sve2" => [Sve2],
        "sve2-aes" => [SvePmull128],
        "sve2-bitperm" => [SveBitPerm],
        "sve2-sha3" => [SveSha3],
        "sve2-sm4" => [SveSm4],
        "vh" => [Vhe],
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_for_macos_assumes_only_what_an_m4_has() {
        // Of rustc's features for aarch64-apple-darwin, those for which macOS has a key.
        let promised = "pmull crc32 dit dotprod dpb2 fcma fhm flagm frintts jscvt lse pauth lrcpc2 \
                        rdm sb sha3 sha512 ssbs2";
        // The keys that are set on an M4.
        let m4 = "crc32 flagm flagm2 fhm dotprod sha3 rdm lse sha256 sha512 sha1 aes pmull sb \
                  frintts lrcpc lrcpc2 fcma jscvt pauth pauth2 fpac dpb dpb2 bf16 i8mm wfxt rpres \
                  ecv afp lse2 csv2 csv3 dit fp16 bti sme sme2 sme_f64f64 sme_i16i64";
        let [promised, m4] = [promised, m4].map(|names| names.parse::<FeatureSet>().unwrap());
        assert_eq!(promised.kept(true), promised.intersection(m4));
        assert!(promised.kept(false).contains(Feature::Ssbs2));
    }
}
