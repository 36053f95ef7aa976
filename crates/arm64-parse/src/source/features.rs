//! Which instructions are allowed: the target's, as far as `.arch` and its kin leave them.

use arm64_asm::Feature::{self, *};
use arm64_asm::internal::Requirement;
use arm64_asm::{ArchLevel, FeatureSet, Target};

use super::assembly::{Assembly, Outcome};
use crate::syntax::{Cursor, Diagnostic};

/// What other assemblers allow at every level, or have no name for.
const UNNAMED: FeatureSet = FeatureSet::of(&[
    Amuv1p1, Bti, Ccidx, Chk, Clrbhb, Csv2_2, Dgh, Ete, Mpam, Nv2, Pmuv3, PrfmSlc, Rprfm, Sel2, Trf,
]);

pub struct Features {
    target: FeatureSet,
    /// What the source has asked for, which may be more than the target has.
    named: FeatureSet,
    pub allowed: FeatureSet,
    /// ARMv8.0's, and those that `needs` has added.
    used: FeatureSet,
    /// Each requirement that was the first to need some feature.
    pub needs: Vec<Requirement>,
}

impl Features {
    pub fn new(target: FeatureSet) -> Self {
        Self {
            target,
            named: target,
            allowed: target,
            used: Target::linux().features(),
            needs: Vec::new(),
        }
    }

    /// Records what an instruction needs, if that is allowed. An error is a predicate.
    #[inline]
    pub fn require(&mut self, needs: Requirement, allowed: &FeatureSet) -> Result<(), String> {
        match needs.0 {
            [] => Ok(()),
            [[only], ..] if allowed.contains(*only) && self.used.contains(*only) => Ok(()),
            _ => self.require_rare(needs, allowed),
        }
    }

    fn require_rare(&mut self, needs: Requirement, allowed: &FeatureSet) -> Result<(), String> {
        let Some(all) = needs.alternative_in(self.target) else {
            return Err(format!("needs {needs}, which the target lacks"));
        };
        if needs.alternative_in(*allowed).is_none() {
            return Err(format!(
                "needs {needs}, which the source's `.arch` leaves out"
            ));
        }
        if needs.alternative_in(self.used).is_none() {
            self.used = self.used.union(FeatureSet::of(all));
            self.needs.push(needs);
        }
        Ok(())
    }

    fn set(&mut self, named: FeatureSet) {
        (self.named, self.allowed) = (named, named.intersection(self.target));
    }
}

/// What an extension's name stands for in GNU as and LLVM. Most have the name that Arm gives them.
fn extension(name: &str) -> Option<Vec<Feature>> {
    let features: &[Feature] = match name {
        "crypto" => &[Aes, Pmull, Sha1, Sha256],
        "aes" => &[Aes, Pmull],
        "sha2" => &[Sha1, Sha256],
        "sha3" => &[Sha512, Sha3],
        "sm4" => &[Sm3, Sm4],
        "simd" | "neon" => &[AdvSimd],
        "crc" => &[Crc32],
        "rdma" => &[Rdm],
        "fp16fml" => &[Fhm],
        "compnum" => &[Fcma],
        "rcpc" => &[Lrcpc],
        "rcpc2" | "rcpc-immo" => &[Lrcpc2],
        "rcpc3" => &[Lrcpc3],
        "memtag" | "mte" => &[Mte, Mte2],
        "ssbs" => &[Ssbs, Ssbs2],
        "predres" => &[Specres],
        "predres2" => &[Specres2],
        "profile" => &[Spe, Spev1p2],
        "ls64" => &[Ls64, Ls64Accdata],
        "ccpp" => &[Dpb],
        "ccdp" => &[Dpb2],
        "pan-rwv" => &[Pan2],
        "uaops" => &[Uao],
        "vh" => &[Vhe],
        "tlb-rmi" => &[TlbiOs, TlbiRange],
        "sve-aes" => &[SveAes, SvePmull128],
        "sve2-aes" => &[SveAes, SvePmull128, Sve2],
        "sve2-bitperm" => &[SveBitPerm, Sve2],
        "sve2-sha3" => &[SveSha3, Sve2],
        "sve2-sm4" => &[SveSm4, Sve2],
        _ => return Some(vec![name.replace('-', "_").parse().ok()?]),
    };
    Some(features.into())
}

fn extended(set: FeatureSet, name: &str) -> Option<FeatureSet> {
    // From Armv8.4 on, `crypto` has the later algorithms too.
    let later: &[Feature] = match (name, set.contains(Lrcpc2)) {
        ("crypto", true) => &[Sha512, Sha3, Sm3, Sm4],
        _ => &[],
    };
    if let Some(added) = extension(name) {
        return Some(
            set.union(FeatureSet::of(&added))
                .union(FeatureSet::of(later)),
        );
    }
    // `nosve2-aes` leaves SVE2 itself.
    let removed = extension(name.strip_prefix("no")?)?.into_iter();
    let removed = removed.filter(|&feature| feature != Sve2 || name == "nosve2");
    Some(removed.fold(set, FeatureSet::without))
}

fn architecture(name: &str) -> Option<FeatureSet> {
    let level: ArchLevel = name.replace(".0-", "-").parse().ok()?;
    // Compilers assume more than the architecture demands.
    let assumed = match name.starts_with("armv9") {
        true => FeatureSet::of(&[Sve2, Fhm]),
        false => FeatureSet::EMPTY,
    };
    let speculation: &[Feature] = if level.features().contains(Sb) {
        &[Ssbs2]
    } else {
        &[]
    };
    Some(
        level
            .features()
            .union(assumed)
            .union(FeatureSet::of(speculation)),
    )
}

fn processor(name: &str) -> Option<FeatureSet> {
    let (level, added): (ArchLevel, &[Feature]) = match name {
        "generic" => return Some(ArchLevel::V8_0.features()),
        "cortex-a34" | "cortex-a35" | "cortex-a53" | "cortex-a57" | "cortex-a72" | "cortex-a73" => {
            (ArchLevel::V8_0, &[Crc32])
        }
        "cortex-a55" | "cortex-a75" => (ArchLevel::V8_2, &[Fp16, DotProd, Lrcpc]),
        "cortex-a76" | "cortex-a77" | "cortex-a78" | "cortex-x1" | "neoverse-n1" => {
            (ArchLevel::V8_2, &[Fp16, DotProd, Lrcpc, Ssbs2])
        }
        _ => return None,
    };
    let crypto = FeatureSet::of(&[Pmull, Sha256]);
    Some(level.features().union(FeatureSet::of(added)).union(crypto))
}

impl Assembly<'_> {
    /// `.arch armv8.2-a+sve`
    pub fn arch(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        self.choose_features(cursor, "an architecture such as `armv8.2-a`", |_, name| {
            Some(architecture(name)?.union(UNNAMED))
        })
    }

    /// `.cpu cortex-a53+nocrypto`
    pub fn cpu(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        self.choose_features(
            cursor,
            "a processor that is known here: use `.arch`",
            |_, name| Some(processor(name)?.union(UNNAMED)),
        )
    }

    /// `.arch_extension nosve`
    pub fn arch_extension(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        self.choose_features(cursor, EXTENSION, extended)
    }

    /// Reads a name that `first` knows, and then extensions after `+`.
    fn choose_features(
        &mut self,
        cursor: &mut Cursor<'_>,
        what: &str,
        first: fn(FeatureSet, &str) -> Option<FeatureSet>,
    ) -> Outcome {
        let (mut set, mut what, mut apply) = (self.features.named, what, first);
        loop {
            let mut span = cursor.word().span();
            if span.is_empty() {
                return Err(cursor.expected(what));
            }
            while cursor.eat(b'-') {
                span.end = cursor.word().span().end;
            }
            let name = String::from_utf8_lossy(cursor.text(span.clone())).to_ascii_lowercase();
            set = apply(set, &name)
                .ok_or_else(|| Diagnostic::about(span, format!("is not {what}")))?;
            (what, apply) = (EXTENSION, extended);
            if !cursor.eat(b'+') {
                self.features.set(set);
                return Ok(());
            }
        }
    }
}

const EXTENSION: &str = "an extension such as `sve`, `crypto` or `nolse`";
