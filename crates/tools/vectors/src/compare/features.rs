//! Whether each encoding needs the features that LLVM requires, and no others.

use std::collections::BTreeMap;

use anyhow::Result;
use arm64_asm::internal::{Encoding, Requirement};
use arm64_asm::{Feature, FeatureSet};

use super::{Comparison, LlvmMc, describe};

/// LLVM's name for a feature, where it is not Arm's in lower case, with `-` for `_`.
const RENAMED: &[(Feature, &str)] = {
    use Feature::*;
    &[
        (AdvSimd, "neon"),
        (Amuv1, "am"),
        (Amuv1p1, "amvs"),
        (Crc32, "crc"),
        (Csv2_2, "specrestrict"),
        (Dpb, "ccpp"),
        (Dpb2, "ccdp"),
        (Fcma, "complxnum"),
        (Fhm, "fp16fml"),
        (FlagM2, "altnzcv"),
        (Fp, "fp-armv8"),
        (Fp16, "fullfp16"),
        (Frintts, "fptoint"),
        (Jscvt, "jsconv"),
        (Lrcpc, "rcpc"),
        (Lrcpc2, "rcpc-immo"),
        (Lrcpc3, "rcpc3"),
        (Ls64Accdata, "ls64"),
        (Ls64V, "ls64"),
        (Mte2, "mte"),
        (Nv2, "nv"),
        (Pan2, "pan-rwv"),
        (Pmull, "aes"),
        (Pmuv3, "perfmon"),
        (PrfmSlc, "prfm-slc-target"),
        (Rng, "rand"),
        (S1poe2, "poe2"),
        (Sha1, "sha2"),
        (Sha256, "sha2"),
        (Sha512, "sha3"),
        (Sm3, "sm4"),
        (Specres, "predres"),
        (Spev1p2, "spe-eef"),
        (Ssbs2, "ssbs"),
        (SvePmull128, "sve-aes"),
        (Sysinstr128, "d128"),
        (Sysreg128, "d128"),
        (TlbiOs, "tlb-rmi"),
        (TlbiRange, "tlb-rmi"),
        (Trf, "tracev8.4"),
        (Uao, "uaops"),
        (Vhe, "vh"),
    ]
};

/// The A profile, without the features of LLVM's generic processor.
const NOTHING: &str = "+el2vmsa,+el3,-fp-armv8,-ete,-trbe";

/// An instruction on which both assemblers agree when they have every feature.
#[derive(Debug)]
pub struct Witness {
    pub encoding: &'static Encoding,
    pub word: u32,
    pub text: String,
}

impl Witness {
    /// Whether every processor executes the word, whatever LLVM asks for its name: a hint is a
    /// `nop` where it is unknown, and `dfb` is a `dsb`.
    fn is_universal(&self) -> bool {
        self.word & 0xffff_f01f == 0xd503_201f || self.text == "dfb"
    }

    /// Whether it names a register that LLVM ties to a profile or a version of the architecture.
    /// No `Feature` stands for those.
    fn is_versioned(&self) -> bool {
        let realtime = ["MPUIR_", "PRENR_", "PRSELR_", "PRBAR", "PRLAR", "VSCTLR_"];
        let others = ["VSTTBR_EL2", "ID_ISAR6_EL1", "CONTEXTIDR_EL2"];
        let is_one = |word: &str| {
            realtime
                .iter()
                .chain(&others)
                .any(|stem| word.starts_with(stem))
        };
        self.text.split(' ').any(is_one)
    }

    /// Whether this is an Advanced SIMD instruction that LLVM takes without that feature: a scalar
    /// comparison with swapped sources, or a vector's rounding into an integer's range.
    fn escapes_adv_simd(&self) -> bool {
        match self.text.split_once(' ') {
            Some(("fcmle" | "fcmlt" | "facle" | "faclt", operands)) => {
                operands.starts_with(['s', 'd']) && !operands.contains('#')
            }
            Some(("frint32x" | "frint32z" | "frint64x" | "frint64z", operands)) => {
                operands.starts_with('v')
            }
            _ => false,
        }
    }
}

/// One run of llvm-mc.
struct Trial {
    attributes: String,
    /// The needed features that are switched off. With none, the instruction must assemble.
    lacks: Vec<Feature>,
    /// The features, in words.
    condition: String,
}

/// Adds a fault to each form for each witness that needs other features than LLVM's.
pub fn check(llvm: &LlvmMc, forms: &mut [&mut Comparison]) -> Result<()> {
    let mut groups: BTreeMap<String, Vec<(usize, Witness)>> = BTreeMap::new();
    for (place, form) in forms.iter_mut().enumerate() {
        for witness in std::mem::take(&mut form.witnesses) {
            let needs = witness.encoding.needs;
            let mut features = needs.0.iter().copied().flatten();
            let text = &witness.text;
            if witness.is_universal() {
                if !needs.0.is_empty() {
                    form.faults
                        .push(format!("{text}\nneeds {needs}, but runs on any processor"));
                }
            } else if let Some(feature) = features.find(|&&one| attribute(llvm, one).is_none()) {
                let advice = format!("drop it, or give LLVM's name in {}", file!());
                form.faults.push(format!(
                    "{text}\nneeds {feature}, which LLVM lacks: {advice}"
                ));
            } else if !witness.is_versioned() {
                groups
                    .entry(needs.to_string())
                    .or_default()
                    .push((place, witness));
            }
        }
    }

    for (needs, group) in &groups {
        let needs = if needs.is_empty() { "nothing" } else { needs };
        let texts: Vec<&str> = group
            .iter()
            .map(|(_, witness)| witness.text.as_str())
            .collect();
        for trial in trials(llvm, group[0].1.encoding.needs) {
            let answers = llvm.assemble(&trial.attributes, &texts)?;
            for ((place, witness), answer) in group.iter().zip(answers) {
                let Witness { word, text, .. } = witness;
                let is_lax = trial.lacks == [Feature::AdvSimd] && witness.escapes_adv_simd();
                if (answer == Ok(*word)) != (trial.lacks.is_empty() || is_lax) {
                    let (condition, answer) = (&trial.condition, describe(&answer));
                    let fault =
                        format!("{text}\nours:    needs {needs}\nllvm-mc: {condition}, {answer}");
                    forms[*place].faults.push(fault);
                }
            }
        }
    }
    Ok(())
}

/// Each alternative must be enough alone, and all other features together must not be.
fn trials(llvm: &LlvmMc, Requirement(alternatives): Requirement) -> Vec<Trial> {
    let switches = |sign: char, features: &mut dyn Iterator<Item = Feature>| -> String {
        let names = features.filter_map(|feature| attribute(llvm, feature));
        names.map(|name| format!(",{sign}{name}")).collect()
    };
    let with_only = |features: &[Feature]| Trial {
        attributes: NOTHING.to_owned() + &switches('+', &mut FeatureSet::of(features).iter()),
        lacks: Vec::new(),
        condition: format!("with only {features:?}"),
    };
    if alternatives.is_empty() {
        return vec![with_only(&[])];
    }

    let everything = NOTHING.to_owned() + &switches('+', &mut Feature::ALL.iter().copied());
    let without = |features: Vec<Feature>| Trial {
        attributes: everything.clone() + &switches('-', &mut features.iter().copied()),
        condition: format!("with all but {features:?}"),
        lacks: features,
    };
    let enough = alternatives.iter().map(|features| with_only(features));
    enough
        .chain(one_of_each(alternatives).into_iter().map(without))
        .collect()
}

/// Every way to take one feature from each alternative.
fn one_of_each(alternatives: &[&[Feature]]) -> Vec<Vec<Feature>> {
    alternatives
        .iter()
        .fold(vec![Vec::new()], |ways, features| {
            let extended =
                |way: Vec<Feature>| features.iter().map(move |&one| [&way[..], &[one]].concat());
            ways.into_iter().flat_map(extended).collect()
        })
}

/// The feature's name in `-mattr`, if LLVM has it.
fn attribute(llvm: &LlvmMc, feature: Feature) -> Option<String> {
    let name = match RENAMED.iter().find(|(renamed, _)| *renamed == feature) {
        Some((_, name)) => (*name).to_owned(),
        None => feature
            .name()
            .trim_start_matches("FEAT_")
            .to_lowercase()
            .replace('_', "-"),
    };
    llvm.has_attribute(&name).then_some(name)
}
