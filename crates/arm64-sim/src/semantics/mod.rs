//! What instructions do.
//!
//! Each word is decoded once, when its block first runs, into an [`Operation`]: a closure that has
//! captured its operands in the form in which it needs them. So whatever can be decided from the
//! instruction, its address and the options is decided here, outside the closure.
//!
//! To add an instruction, match its mnemonic and operands in the `compile` of its group and return
//! [`compute`] or [`access`] of a closure. If it belongs to a new feature, add that to
//! [`FEATURES`]: the differential tests then demand and compare all of the feature's rows.

mod authentication;
mod branch;
mod clobbered;
mod extensions;
mod fast;
mod integer;
mod memory;
mod operands;
mod return_address;
#[cfg(feature = "sme")]
pub(crate) mod sme;
#[cfg(feature = "sve")]
pub(crate) mod sve;
mod system;
mod vector;

use arm64_asm::{Feature, FeatureSet};
use arm64_disasm::{Instruction, Undefined, decode, decode_without_aliases};

#[cfg(feature = "traps")]
pub(crate) use authentication::{sign_return_address, strip as strip_signature};
pub(crate) use branch::{Branch, landing_pad, require_landing_pad};
pub(crate) use clobbered::check_use;
pub(crate) use integer::fuse;
pub(crate) use return_address::note_if_endless;

use crate::cpu::{Cpu, Registers};
use crate::fault_kind::{Trap, trap};
use crate::threaded::Operation;
use crate::{FaultKind, Options};

/// The features whose instructions all have semantics.
pub(crate) const FEATURES: FeatureSet = FeatureSet::of(&[
    Feature::Fp,
    Feature::AdvSimd,
    Feature::Jscvt,
    Feature::DotProd,
    Feature::Fp16,
    Feature::Rdm,
    Feature::Fhm,
    Feature::Frintts,
    Feature::Fcma,
    Feature::Bf16,
    Feature::I8mm,
    Feature::Ebf16,
    Feature::Afp,
    Feature::Rpres,
    Feature::Aes,
    Feature::Pmull,
    Feature::Sha1,
    Feature::Sha256,
    Feature::Sha512,
    Feature::Sha3,
    Feature::Sm3,
    Feature::Sm4,
    Feature::Crc32,
    Feature::FlagM,
    Feature::FlagM2,
    Feature::Cssc,
    Feature::Lse,
    Feature::Lse2,
    Feature::Lse128,
    Feature::Mops,
    Feature::Hbc,
    Feature::Rng,
    Feature::Wfxt,
    Feature::Dpb,
    Feature::Dpb2,
    Feature::Xs,
    Feature::Dit,
    Feature::Ssbs,
    Feature::Ssbs2,
    Feature::Ecv,
    Feature::Lor,
    Feature::Lrcpc,
    Feature::Lrcpc2,
    Feature::Sb,
    Feature::Bti,
    Feature::Chk,
    Feature::PAuth,
]);

/// An operation on registers alone.
fn compute(run: impl Fn(&mut Registers) + 'static) -> Operation {
    Operation::compute(run)
}

/// The same, for a closure of a few machine instructions that calls nothing.
fn inline(run: impl Fn(&mut Registers) + 'static) -> Operation {
    Operation::inline(run)
}

/// An operation that may reach memory, and fault.
fn access(run: impl Fn(&mut Cpu) -> Result<(), Trap> + 'static) -> Operation {
    Operation::access(run)
}

fn nothing() -> Operation {
    inline(|_| {})
}

fn fail(kind: FaultKind) -> Operation {
    access(move |_| trap(kind))
}

/// Where an instruction is, and on what processor.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub pc: u64,
    pub options: &'a Options,
}

/// Without aliases, which leaves fewer cases, except where only an alias says what is meant: `dc`
/// and `cfinv` are spellings of `sys` and `msr`.
pub(crate) fn decode_for_execution(word: u32) -> Result<Instruction, Undefined> {
    use arm64_disasm::Mnemonic::{Dsb, Mrs, Msr, Sys, Sysl};
    let plain = decode_without_aliases(word)?;
    match plain.mnemonic() {
        Sys | Sysl | Msr | Mrs | Dsb => decode(word),
        _ => Ok(plain),
    }
}

/// The operation of an instruction that [`decode_for_execution`] gave, or why it cannot run.
pub(crate) fn compile(instruction: &Instruction, site: Site) -> Result<Operation, FaultKind> {
    compile_general(instruction, site).map(|general| fast::accelerate(general, instruction, site))
}

/// The same without a fast path.
fn compile_general(instruction: &Instruction, site: Site) -> Result<Operation, FaultKind> {
    let requirement = instruction.requirement();
    if !requirement.is_met_by(site.options.target.features()) {
        return Err(FaultKind::MissingFeature(requirement));
    }
    if instruction.is_unpredictable() {
        return Err(FaultKind::Unpredictable);
    }
    if !requirement.is_met_by(FEATURES) {
        return compile_scalable(instruction, site).ok_or(FaultKind::NotSimulated);
    }
    // The architecture's top-level groups.
    let word = instruction.word();
    let operation = match word >> 25 & 0b1111 {
        0b0000 => system::compile(instruction, site),
        0b1000 | 0b1001 | 0b0101 | 0b1101 => integer::compile(instruction, site)
            .or_else(|| authentication::compile(instruction, site)),
        0b1010 | 0b1011 => branch::compile(instruction, site)
            .or_else(|| authentication::compile(instruction, site))
            .or_else(|| system::compile(instruction, site)),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => memory::compile(instruction, site),
        0b0111 | 0b1111 => (extensions::compile(instruction)
            .or_else(|| vector::compile(instruction)))
        .map(|operation| match site.options.has(Feature::Afp) {
            true => extensions::merge_if_asked(instruction, operation),
            false => operation,
        }),
        _ => None,
    };
    operation.ok_or(FaultKind::NotSimulated)
}

/// An instruction beyond [`FEATURES`], as far as the cargo features go.
#[cfg_attr(not(feature = "sve"), expect(unused_variables))]
fn compile_scalable(instruction: &Instruction, site: Site) -> Option<Operation> {
    #[cfg(feature = "sve")]
    {
        let is_within = |features| {
            instruction
                .requirement()
                .is_met_by(FEATURES.union(features))
        };
        // A processor with SME alone has SVE's instructions only in streaming mode.
        let can_run = cfg!(feature = "sme") || site.options.has(Feature::Sve);
        if is_within(sve::FEATURES) && can_run {
            return sve::compile(instruction, site);
        }
        #[cfg(feature = "sme")]
        if is_within(sme::FEATURES) {
            return sme::compile(instruction, site);
        }
    }
    None
}
