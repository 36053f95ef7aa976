//! Running one instruction of a feature.

use std::fmt::{self, Display};

use anyhow::Result;
use arm64_asm::{Code, Feature, FeatureSet, Platform, Target};
use arm64_cpu::Host;
use arm64_parse::{Dialect, TextAssembler};

#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Runs(Instruction),
    /// Why the feature has no instruction that a program can run.
    Impossible(&'static str),
}

/// It may change the flags, x1 to x17, v0 to v7, z16 to z31, the predicates and the 4 KiB at x0.
/// x2 to x4 and w8 start as zero.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub text: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It faults on a core without the feature.
    Plain,
    /// It does nothing on a core without the feature, so running it shows less.
    Hint,
    /// It runs in streaming mode, with ZA on.
    Streaming,
    /// It runs in streaming mode only on a core that lacks SVE.
    Scalable,
    /// It is undefined unless SVE's vectors have at least 256 bits.
    Wide,
}

impl Instruction {
    /// Why it cannot run here, even on a core that has its feature.
    pub fn obstacle(self) -> Option<&'static str> {
        let vector_bytes = Host::get().ok()?.sve_vector_bytes()?;
        (self.kind == Kind::Wide && vector_bytes < 32)
            .then_some("its instructions need vectors of at least 256 bits")
    }

    /// Runs it whether or not the processor is known to have `features`.
    pub fn run(self, features: FeatureSet) -> Result<()> {
        #[repr(align(4096))]
        struct Memory(#[expect(dead_code, reason = "the code uses it")] [u8; 4096]);

        let mut parts = self.assemble(features)?.into_parts();
        // Otherwise installing would refuse what was not detected.
        parts.features = FeatureSet::EMPTY;
        let function = super::jit::new_memory()?.install(&Code::from_parts(parts)?)?;
        let mut memory = Box::new(Memory([0; 4096]));
        // SAFETY: the code keeps to the C convention and to that memory. If the processor lacks
        // the instruction, this process ends, which is what its parent looks for.
        unsafe { function.call::<()>((&mut *memory,)) };
        Ok(())
    }

    /// A function of one pointer, for a core with `features`.
    pub fn assemble(self, features: FeatureSet) -> Result<Code> {
        let is_streaming = match self.kind {
            Kind::Plain | Kind::Hint | Kind::Wide => false,
            Kind::Streaming => true,
            Kind::Scalable => !features.contains(Feature::Sve),
        };
        let body = match is_streaming {
            true => format!("{SAVE}; smstart; {}; smstop; {RESTORE}", self.text),
            false => self.text.into(),
        };
        let source = format!("bti c; mov x2, #0; mov x3, #0; mov x4, #0; mov w8, #0; {body}; ret");
        let target = Target::new(Platform::HOST, FeatureSet::ALL);
        let assembler = TextAssembler::new(target).with_dialect(Dialect::Gnu);
        Ok(assembler.assemble(&source)?)
    }
}

// A change of mode zeroes the vector registers, and d8 to d15 belong to the caller.
const SAVE: &str =
    "stp d8, d9, [x0]; stp d10, d11, [x0, #16]; stp d12, d13, [x0, #32]; stp d14, d15, [x0, #48]";
const RESTORE: &str =
    "ldp d8, d9, [x0]; ldp d10, d11, [x0, #16]; ldp d12, d13, [x0, #32]; ldp d14, d15, [x0, #48]";

impl Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = match self.kind {
            Kind::Plain | Kind::Scalable | Kind::Wide => "",
            Kind::Hint => " (a hint, which any core runs)",
            Kind::Streaming => " (in streaming mode)",
        };
        write!(f, "{}{note}", self.text)
    }
}
