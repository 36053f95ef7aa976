//! The features of the processor that runs the tests.

use std::sync::LazyLock;

use arm64_masm::prelude::*;
use arm64_tests::machine::install;

use crate::assemble;

/// The host's target, with the controls in FPCR that it has but does not announce, as QEMU's `max`
/// has those of FEAT_AFP.
pub fn target() -> Target {
    static TARGET: LazyLock<Target> = LazyLock::new(|| {
        const AH: u64 = 1 << 1;
        const EBF: u64 = 1 << 13;
        let controls = with_controls(AH | EBF, |asm| asm.mrs(X0, SysReg::FPCR));
        let estimate = with_controls(AH, |asm| {
            asm.fmov(S0, 3.0);
            asm.frecpe(S0, S0);
            asm.fmov(W0, S0);
        });
        let found = [
            (Feature::Afp, controls & AH != 0),
            (Feature::Ebf16, controls & EBF != 0),
            // The usual estimate has only 8 of a single's 23 bits.
            (Feature::Rpres, estimate.trailing_zeros() < 15),
        ];
        (found.into_iter().filter(|it| it.1)).fold(Target::host(), |all, it| all.with(it.0))
    });
    *TARGET
}

/// What `body` leaves in x0.
fn with_controls(fpcr: u64, body: fn(&mut Assembler)) -> u64 {
    let function = install(&assemble(|asm| {
        asm.bti(Bti::C);
        asm.msr(SysReg::FPCR, X0);
        body(asm);
        asm.msr(SysReg::FPCR, XZR);
    }));
    // SAFETY: the code touches no memory, and restores FPCR.
    unsafe { function.call((fpcr,)) }.unwrap()
}
