//! Raw register and hwcap values, decoded on any host.

mod qemu;

use arm64_cpu::Feature::*;
use arm64_cpu::{CacheInfo, CoreId, FeatureSet};

const FP_AND_ASIMD: u64 = 0b11;

fn features_of(model: &str) -> FeatureSet {
    FeatureSet::from_hwcaps(&qemu::model(model).unwrap().hwcaps)
}

#[test]
fn features_of_known_cores_give_their_hwcaps() {
    const EVTSTRM_AND_CPUID: u64 = (1 << 2) | (1 << 11);
    for model in ["cortex-a53", "neoverse-n1", "a64fx", "max"] {
        let [hwcap, hwcap2] = qemu::model(model).unwrap().hwcaps;
        let expected = [hwcap & !EVTSTRM_AND_CPUID, hwcap2, 0];
        assert_eq!(features_of(model).to_hwcaps(), expected, "{model}");
    }
    // The kernel gives every bit of the second word a meaning.
    assert_eq!(FeatureSet::ALL.to_hwcaps()[1], u64::MAX);
    let sve_i8mm_bf16_and_ebf16 = (1 << 9) | (1 << 12) | (1 << 33);
    let without_sve = FeatureSet::ALL.without(Sve).to_hwcaps();
    assert_eq!(without_sve[1] & sve_i8mm_bf16_and_ebf16, 0);
}

#[test]
fn hwcaps_of_known_cores_give_their_features() {
    let base = "fp advsimd aes pmull sha1 sha256 crc32";
    for (model, more) in [
        ("cortex-a53", ""),
        ("neoverse-n1", "lse fp16 rdm lrcpc dpb dotprod lor"),
        ("a64fx", "lse fp16 rdm fcma dpb sve lor"),
        (
            "max",
            "lse128 lse2 fp16 fhm rdm jscvt fcma lrcpc2 dpb2 sha3 sha512 sm3 sm4 dotprod dit flagm2 \
             sb pauth gcs frintts i8mm bf16 rng bti mte3 cssc mops sve2p1 sve_pmull128 \
             sve_bitperm sve_sha3 sve_sm4 f32mm f64mm sme2p1 sme_i16i64 sme_f64f64 sme_fa64 \
             sme_b16b16 sme_f16f16 hbc lor xs",
        ),
    ] {
        assert_eq!(
            Ok(features_of(model)),
            format!("{base} {more}").parse(),
            "{model}"
        );
    }
}

#[test]
fn each_bit_of_the_third_word_gives_its_feature() {
    let (sve, sme) = (1 << 22, 1 << 23);
    let decode = |hwcap3| FeatureSet::from_hwcaps(&[FP_AND_ASIMD | sve, sme, hwcap3]);
    // In the order of the kernel's header. Bit 6, SME_LUT6, is no feature of its own.
    let names = "mte_tagged_far mte_store_only lsfe ls64 sve_b16mm sve2p3 none sme2p3 f16mm \
                 f16f32dot f16f32mm";
    for (bit, name) in names.split(' ').enumerate() {
        let expected = decode(0).union(name.parse().unwrap());
        assert_eq!(decode(1 << bit), expected, "{name}");
    }
}

#[test]
fn sme_without_sve_does_not_bring_sve2() {
    let (sve2, sve_aes, sve_bitperm, sme, sme_fa64) = (1 << 1, 1 << 2, 1 << 4, 1 << 23, 1 << 30);
    let hwcap2 = sve2 | sve_aes | sve_bitperm | sme | sme_fa64;
    let found = FeatureSet::from_hwcaps(&[FP_AND_ASIMD, hwcap2]);
    assert!(found.contains(Sme) && !found.contains(Sve) && !found.contains(Sve2));
    assert_eq!(found, FeatureSet::of(&[Sme, Lor]));
}

#[test]
fn only_a_feature_without_a_bit_is_implied() {
    let (atomics, rdm, dot_product) = (1 << 8, 1 << 12, 1 << 20);
    let decode = |bits| FeatureSet::from_hwcaps(&[FP_AND_ASIMD | bits]);
    // An Armv8.0 core may have these two.
    assert_eq!(decode(atomics | rdm), FeatureSet::of(&[Lse, Rdm]));
    // This one proves Armv8.1, but the kernel has left out the other two.
    assert_eq!(decode(dot_product), FeatureSet::of(&[DotProd, Lor]));
}

#[test]
fn no_other_bit_brings_a_register_file_that_the_kernel_withholds() {
    for (word, bit, file) in [(0, 0, Fp), (0, 1, AdvSimd), (0, 22, Sve), (1, 23, Sme)] {
        let mut hwcaps = [u64::MAX; 3];
        assert!(FeatureSet::from_hwcaps(&hwcaps).contains(file));
        hwcaps[word] ^= 1 << bit;
        assert!(!FeatureSet::from_hwcaps(&hwcaps).contains(file), "{file}");
    }
}

#[test]
fn a_feature_of_two_bits_needs_both() {
    for (first, second, feature) in [(1 << 9, 1 << 10, Fp16), (1 << 30, 1 << 31, PAuth)] {
        let has = |bits| FeatureSet::from_hwcaps(&[FP_AND_ASIMD | bits]).contains(feature);
        assert_eq!(
            [first, second, first | second].map(has),
            [false, false, true]
        );
    }
}

#[test]
fn missing_and_extra_words_add_nothing() {
    assert_eq!(FeatureSet::from_hwcaps(&[]), FeatureSet::EMPTY);
    assert_eq!(
        FeatureSet::from_hwcaps(&[0, 0, 0, u64::MAX]),
        FeatureSet::EMPTY
    );
}

#[test]
fn cache_size_fields_count_words() {
    for (name, line, block) in [
        ("cortex-a53", 64, 64),
        ("neoverse-n1", 64, 64),
        ("a64fx", 256, 256),
        ("max", 32, 512),
    ] {
        let model = qemu::model(name).unwrap();
        let cache = CacheInfo::from_registers(model.ctr_el0, model.dczid_el0);
        assert_eq!(cache.instruction_line_bytes(), line, "{name}");
        assert_eq!(cache.data_line_bytes(), line, "{name}");
        assert_eq!(cache.zero_block_bytes(), Some(block), "{name}");
    }
}

#[test]
fn each_cache_field_is_read_on_its_own() {
    let cache = CacheInfo::from_registers(0x9444_8003, 0x14);
    assert_eq!(
        (cache.instruction_line_bytes(), cache.data_line_bytes()),
        (32, 64)
    );
    assert_eq!((cache.has_idc(), cache.has_dic()), (true, false));
    assert_eq!(cache.zero_block_bytes(), None);
    assert!(CacheInfo::from_registers(0xb444_c004, 4).has_dic());
}

#[test]
fn a_core_is_named_by_its_maker_and_part() {
    let n1 = CoreId::from_midr(0x413f_d0c1);
    assert_eq!(
        (n1.implementer(), n1.part(), n1.variant(), n1.revision()),
        (0x41, 0xd0c, 3, 1)
    );
    assert_eq!(n1.name(), Some("Neoverse N1"));
    assert_eq!(CoreId::from_midr(0x003f_d0c1).name(), None);
}
