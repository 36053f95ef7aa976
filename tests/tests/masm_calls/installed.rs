//! Frames and patch points in code that `arm64-jit` installs, with the system's unwinder.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use arm64_jit::{Patch, install};
use arm64_masm::asm::PatchKind;
use arm64_masm::prelude::*;

type Unary = extern "C-unwind" fn(u64) -> u64;

#[test]
fn a_panic_passes_through_a_frame_from_behind_its_early_exit() {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        resume_unwind(Box::new(value))
    }
    let plain = FrameLayout::new().uses([X19, X28]).uses([D8]).with_bti();
    for layout in [plain, plain.locals(30_000), plain.with_signed_return()] {
        let mut masm = MacroAssembler::new(Target::host());
        let slow = masm.label();
        let frame = masm.enter_frame(layout);
        masm.add(X19, X0, 1);
        masm.cbnz(X0, slow);
        masm.return_from(&frame);
        masm.bind(slow);
        masm.switch_stack_pointer(X28);
        masm.push(X19);
        let call = CCall::new(Absolute(throw as Unary as usize as u64)).arg(X28.at(0));
        masm.call_c(&call.preserve([Q8]));
        masm.return_from(&frame);
        masm.end_frame(frame);
        let function = install(&masm.finish().unwrap()).unwrap();
        // SAFETY: the code follows the C convention, and describes its frame.
        let call = |value: u64| -> u64 { unsafe { function.call((value,)) } };
        assert_eq!(call(0), 0);
        let payload = catch_unwind(AssertUnwindSafe(|| call(41))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&42_u64));
    }
}

#[test]
fn each_kind_of_patch_point_can_be_patched() {
    extern "C-unwind" fn double(value: u64) -> u64 {
        2 * value
    }
    let double = Patch::Target(double as Unary as usize as u64);
    let mut masm = MacroAssembler::new(Target::host());
    let increment = masm.label();
    let frame = masm.enter_frame(FrameLayout::new().with_bti());
    masm.patchable_constant(X0, 1, 0);
    masm.patchable_nop(PatchKind::Call, 1);
    masm.patchable_call(increment, 2);
    masm.leave_frame(frame);
    masm.patchable_jump(increment, 3);
    masm.ret();
    masm.bind(increment);
    masm.add(X0, X0, 1);
    masm.ret();
    let function = install(&masm.finish().unwrap()).unwrap();

    // SAFETY: the code follows the C convention, with any of the patches.
    let call = || -> u64 { unsafe { function.call(()) } };
    assert_eq!(call(), 3);
    let patches = [
        (0, Patch::Constant(10), 12),
        (1, double, 22),
        (2, double, 41),
        (3, double, 80),
        (3, Patch::Off, 40),
        (2, Patch::Off, 20),
    ];
    for (tag, patch, result) in patches {
        // SAFETY: as above.
        unsafe { function.patch(tag, patch) }.unwrap();
        assert_eq!(call(), result, "{tag}: {patch:?}");
    }
}
