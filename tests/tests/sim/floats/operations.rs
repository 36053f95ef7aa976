//! An instruction for each kind of floating-point computation, in each format.

use arm64_disasm::{Instruction, decode};
use arm64_masm::prelude::*;

use crate::assemble;

#[derive(Clone, Copy)]
pub struct Operation {
    /// The size of the floats that it takes.
    pub bits: u32,
    /// Whether it runs with the controls that later extensions have added to FPCR.
    pub has_later_controls: bool,
    pub emit: fn(&mut Assembler),
}

impl Operation {
    fn instruction(&self) -> Instruction {
        let word = *assemble(self.emit).bytes().first_chunk().unwrap();
        decode(u32::from_le_bytes(word)).unwrap()
    }

    pub fn text(&self) -> String {
        let remark = if self.has_later_controls {
            ", with later controls"
        } else {
            ""
        };
        format!("{}{remark}", self.instruction())
    }

    pub fn runs_on(&self, target: Target) -> bool {
        let requirement = self.instruction().requirement();
        let controls = [Feature::Fp16, Feature::Ebf16, Feature::Afp, Feature::Rpres];
        let has_controls = controls.iter().all(|&it| target.features().contains(it));
        requirement.is_met_by(target.features()) && (has_controls || !self.has_later_controls)
    }
}

macro_rules! operations {
    ($bits:literal: $($operands:tt => $($name:ident)+;)*) => {
        [$($(Operation { bits: $bits, has_later_controls: false, emit: |asm| asm.$name $operands }),+),*]
    };
}

macro_rules! in_format {
    ($bits:literal, $d:ident, $n:ident, $m:ident, $a:ident, $lanes:ident) => {
        operations! { $bits:
            ($d, $n, $m) => fadd fsub fmul fnmul fdiv fmulx fabd fmax fmin fmaxnm fminnm;
            ($d, $n, $m) => frecps frsqrts fcmeq fcmge facgt;
            ($d, $n, $m, $a) => fmadd fmsub fnmadd fnmsub;
            ($d, $n) => fsqrt frecpe frsqrte frecpx scvtf ucvtf;
            ($d, $n) => frintn frinta frintp frintm frintz frinti frintx;
            ($n, $m) => fcmp fcmpe;
            (W2, $n) => fcvtzs fcvtzu fcvtns fcvtau;
            (X2, $n) => fcvtzs fcvtzu fcvtms fcvtpu;
            (W2, $n, 15) => fcvtzs_fixed;
            ($d, W2) => scvtf ucvtf;
            ($d, X2) => scvtf ucvtf;
            ($d, X2, 64) => scvtf_fixed;
            (V0.$lanes(), V1.$lanes(), V2.$lanes()) => fadd fmul fdiv fmla faddp;
        }
    };
}

pub fn all() -> impl Iterator<Item = Operation> {
    let halves = in_format!(16, H0, H1, H2, H3, h8);
    let singles = in_format!(32, S0, S1, S2, S3, s4);
    let doubles = in_format!(64, D0, D1, D2, D3, d2);
    let from_half = operations! { 16:
        (S0, H1) => fcvt;
        (D0, H1) => fcvt;
        (V0.s4(), V1.h4(), V2.h4()) => fmlal fmlsl2;
    };
    let from_single = operations! { 32:
        (H0, S1) => fcvt bfcvt;
        (D0, S1) => fcvt;
        (S0, S1) => frint32x frint64z;
        (S0, V1.s4()) => fmaxv fminnmv;
        (V0.s4(), V1.h8(), V2.h8()) => bfdot bfmmla bfmlalt;
    };
    let from_double = operations! { 64:
        (H0, D1) => fcvt;
        (S0, D1) => fcvt fcvtxn;
        (D0, D1) => frint32z frint64x;
        (W2, D1) => fjcvtzs;
    };
    let both_ways = |operation| {
        [false, true].map(|has_later_controls| Operation {
            has_later_controls,
            ..operation
        })
    };
    (halves.into_iter().chain(singles).chain(doubles))
        .chain(from_half)
        .chain(from_single)
        .chain(from_double)
        .flat_map(both_ways)
}
