//! The capability bits of Linux and Android, from the kernel's `asm/hwcap.h`.

use crate::Feature::{self, *};
use crate::FeatureSet;

/// Masks whose bits must all be set. A comment gives the kernel's name where it is not Arm's.
type Table = &'static [(u64, Feature)];

const HWCAP: Table = &[
    (1 << 0, Fp),
    (1 << 1, AdvSimd), // ASIMD
    (1 << 3, Aes),
    (1 << 4, Pmull),
    (1 << 5, Sha1),
    (1 << 6, Sha256), // SHA2
    (1 << 7, Crc32),
    (1 << 8, Lse),                // ATOMICS
    ((1 << 9) | (1 << 10), Fp16), // FPHP, ASIMDHP
    (1 << 12, Rdm),               // ASIMDRDM
    (1 << 13, Jscvt),
    (1 << 14, Fcma),
    (1 << 15, Lrcpc),
    (1 << 16, Dpb), // DCPOP
    (1 << 17, Sha3),
    (1 << 18, Sm3),
    (1 << 19, Sm4),
    (1 << 20, DotProd), // ASIMDDP
    (1 << 21, Sha512),
    (1 << 22, Sve),
    (1 << 23, Fhm), // ASIMDFHM
    (1 << 24, Dit),
    (1 << 25, Lse2),   // USCAT
    (1 << 26, Lrcpc2), // ILRCPC
    (1 << 27, FlagM),
    (1 << 28, Ssbs2), // SSBS
    (1 << 29, Sb),
    ((1 << 30) | (1 << 31), PAuth), // PACA, PACG
    (1 << 32, Gcs),
    (1 << 33, Cmpbr),
    (1 << 34, Fprcvt),
    (1 << 35, F8F32Mm),     // F8MM8
    (1 << 36, F8F16Mm),     // F8MM4
    (1 << 37, SveF16F32Mm), // SVE_F16MM
    (1 << 39, SveAes2),
    (1 << 40, SveBfscale),
    (1 << 41, Sve2p2),
    (1 << 42, Sme2p2),
    (1 << 43, SsveBitPerm), // SME_SBITPERM
    (1 << 44, SsveAes),     // SME_AES
    (1 << 45, SsveFexpa),   // SME_SFEXPA
    (1 << 46, SmeTmop),     // SME_STMOP
    (1 << 47, SmeMop4),     // SME_SMOP4
];

const HWCAP2: Table = &[
    (1 << 0, Dpb2), // DCPODP
    (1 << 1, Sve2),
    (1 << 2, SveAes),
    (1 << 3, SvePmull128), // SVEPMULL
    (1 << 4, SveBitPerm),
    (1 << 5, SveSha3),
    (1 << 6, SveSm4),
    (1 << 7, FlagM2),
    (1 << 8, Frintts), // FRINT
    (1 << 10, F32Mm),  // SVEF32MM
    (1 << 11, F64Mm),  // SVEF64MM
    (1 << 13, I8mm),
    (1 << 14, Bf16),
    (1 << 15, Dgh),
    (1 << 16, Rng),
    (1 << 17, Bti),
    (1 << 18, Mte2), // MTE
    (1 << 19, Ecv),
    (1 << 20, Afp),
    (1 << 21, Rpres),
    (1 << 22, Mte3),
    (1 << 23, Sme),
    (1 << 24, SmeI16I64),
    (1 << 25, SmeF64F64),
    (1 << 30, SmeFa64),
    (1 << 31, Wfxt),
    (1 << 32, Ebf16),
    (1 << 34, Cssc),
    (1 << 35, Rprfm),
    (1 << 36, Sve2p1),
    (1 << 37, Sme2),
    (1 << 38, Sme2p1),
    (1 << 41, SmeB16B16),
    (1 << 42, SmeF16F16),
    (1 << 43, Mops),
    (1 << 44, Hbc),
    (1 << 45, SveB16B16),
    (1 << 46, Lrcpc3),
    (1 << 47, Lse128),
    (1 << 48, Fpmr),
    (1 << 49, Lut),
    (1 << 50, Faminmax),
    (1 << 51, Fp8),     // F8CVT
    (1 << 52, Fp8Fma),  // F8FMA
    (1 << 53, Fp8Dot4), // F8DP4
    (1 << 54, Fp8Dot2), // F8DP2
    (1 << 57, SmeLutv2),
    (1 << 58, SmeF8F16),
    (1 << 59, SmeF8F32),
    (1 << 60, SsveFp8Fma),  // SME_SF8FMA
    (1 << 61, SsveFp8Dot4), // SME_SF8DP4
    (1 << 62, SsveFp8Dot2), // SME_SF8DP2
    (1 << 63, S1poe),       // POE
];

const HWCAP3: Table = &[
    (1 << 0, MteTaggedFar), // MTE_FAR
    (1 << 1, MteStoreOnly),
    (1 << 2, Lsfe),
    (1 << 3, Ls64),
    (1 << 4, SveB16Mm),
    (1 << 5, Sve2p3),
    (1 << 7, Sme2p3),
    (1 << 8, F16Mm),
    (1 << 9, F16F32Dot),
    (1 << 10, F16F32Mm),
];

/// Bits that repeat what others say, and so are not decoded. Programs still test them. Each row has
/// the index of a word, a mask, and the features that together set it.
const REDUNDANT: &[(usize, u64, &[Feature])] = &[
    (0, 1 << 38, &[Sve2p2]),     // SVE_ELTPERM
    (1, 1 << 9, &[Sve, I8mm]),   // SVEI8MM
    (1, 1 << 12, &[Sve, Bf16]),  // SVEBF16
    (1, 0b1111 << 26, &[Sme]),   // SME_I8I32, SME_F16F32, SME_B16F32, SME_F32F32
    (1, 1 << 33, &[Sve, Ebf16]), // SVE_EBF16
    (1, 0b11 << 39, &[Sme2]),    // SME_I16I32, SME_BI32I32
    (1, 0b11 << 55, &[Fp8]),     // F8E4M3, F8E5M2
];

impl FeatureSet {
    /// Decodes Linux's `AT_HWCAP`, `AT_HWCAP2` and `AT_HWCAP3`, given in that order.
    ///
    /// Missing words count as zero. Further words and unknown bits are ignored. Linux has no bit for
    /// `Lor` or `Xs`: they are given where the other features prove a version that requires them.
    ///
    /// ```
    /// use arm64_cpu::{Feature, FeatureSet};
    ///
    /// let cortex_a53 = FeatureSet::from_hwcaps(&[0x8fb]);
    /// assert!(cortex_a53.contains(Feature::Crc32) && !cortex_a53.contains(Feature::Lse));
    /// ```
    pub fn from_hwcaps(words: &[u64]) -> Self {
        let tables = [HWCAP, HWCAP2, HWCAP3];
        let has_bit = |feature| tables.into_iter().flatten().any(|row| row.1 == feature);
        let reported = tables.into_iter().zip(words).flat_map(|(table, &word)| {
            table
                .iter()
                .filter(move |(mask, _)| word & mask == *mask)
                .map(|&(_, feature)| feature)
        });
        super::usable(reported, has_bit)
    }

    /// The `AT_HWCAP`, `AT_HWCAP2` and `AT_HWCAP3` by which Linux would report these features.
    ///
    /// Bits that stand for no [`Feature`], such as `HWCAP_CPUID`, are clear.
    ///
    /// ```
    /// use arm64_cpu::FeatureSet;
    ///
    /// assert_eq!(FeatureSet::from_hwcaps(&[0x8fb]).to_hwcaps(), [0xfb, 0, 0]);
    /// ```
    pub fn to_hwcaps(self) -> [u64; 3] {
        let mut words = [HWCAP, HWCAP2, HWCAP3].map(|table| {
            let present = table.iter().filter(|(_, feature)| self.contains(*feature));
            present.fold(0, |word, (mask, _)| word | mask)
        });
        for &(index, mask, features) in REDUNDANT {
            if features.iter().all(|&feature| self.contains(feature)) {
                words[index] |= mask;
            }
        }
        words
    }
}

/// Narrows `reported` to what every core has, given Android's `ro.arch` property.
///
/// Old kernels for the Exynos 9810 report the features of its Armv8.2 little cores, but its big
/// cores are Armv8.0.
#[cfg(any(test, all(target_arch = "aarch64", target_os = "android")))]
pub(crate) fn common_to_all_cores(reported: FeatureSet, ro_arch: &[u8]) -> FeatureSet {
    if ro_arch.starts_with(b"exynos9810") {
        reported.intersection(FeatureSet::of(&[Crc32, Pmull, Sha256]))
    } else {
        reported
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exynos_9810_has_only_what_its_big_cores_have() {
        let armv8_2 = FeatureSet::from_hwcaps(&[0x11_9ffb]);
        assert!(armv8_2.contains(Lse));
        let armv8_0 = FeatureSet::from_hwcaps(&[0xff]);
        assert_eq!(common_to_all_cores(armv8_2, b"exynos9810\0\0"), armv8_0);
        assert_eq!(common_to_all_cores(armv8_2, b"exynos9820\0\0"), armv8_2);
        assert_eq!(common_to_all_cores(armv8_2, b"\0"), armv8_2);
    }
}
