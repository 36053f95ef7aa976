//! Patching, also while other threads run the code.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use arm64_asm::prelude::*;
use arm64_asm::{PatchKind, PatchPoint};
use arm64_jit::{CodeMemory, Error, Function, Patch, PatchError, install};

use super::{CONSTANT, JUMP, new_memory, patch, patchable, returning, run};

/// A function that returns `value`, out of the direct reach of `from`.
fn far_from(from: &Function, value: u16) -> Function {
    let mut nearer = Vec::new();
    loop {
        let memory = new_memory(CodeMemory::MAX_CAPACITY);
        let function = memory.install(&returning(value, 8)).unwrap();
        if function.address().abs_diff(from.address()) > 256 << 20 {
            return function;
        }
        nearer.push(function);
    }
}

#[test]
fn a_running_thread_sees_the_old_or_the_new() {
    const CONSTANTS: [u64; 2] = [0x1111_1111_1111_1111, 0xeeee_eeee_eeee_eeee];
    let memory = new_memory(1);
    let function = memory.install(&patchable(CONSTANTS[0])).unwrap();
    let near = memory.install(&returning(1, 8)).unwrap();
    let far = [2, 3].map(|value| far_from(&function, value));
    let changes = [
        (JUMP, Patch::Target(near.address()), 1),
        (JUMP, Patch::Target(far[0].address()), 2),
        (JUMP, Patch::Target(far[1].address()), 3),
        (JUMP, Patch::Off, CONSTANTS[0]),
        (CONSTANT, Patch::Constant(CONSTANTS[1]), CONSTANTS[1]),
        (CONSTANT, Patch::Constant(CONSTANTS[0]), CONSTANTS[0]),
    ];

    let (is_done, latest) = (AtomicBool::new(false), AtomicU64::new(0));
    thread::scope(|scope| {
        let runner = scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let result = run(&function);
                assert!(
                    changes.iter().any(|change| change.2 == result),
                    "{result:#x}"
                );
                latest.store(result, Ordering::Relaxed);
            }
        });
        for (index, &(tag, change, result)) in changes.iter().cycle().take(3_000).enumerate() {
            patch(&function, tag, change).unwrap();
            // In the first rounds the other thread must see each; later ones come at full speed.
            while index < 18 && latest.load(Ordering::Relaxed) != result && !runner.is_finished() {
                thread::yield_now();
            }
        }
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn a_failed_patch_changes_nothing() {
    let function = install(&patchable(7)).unwrap();
    let error = |tag, change| patch(&function, tag, change).unwrap_err();
    assert!(matches!(
        error(0, Patch::Off),
        Error::Patch(PatchError::UnknownTag(0))
    ));
    assert!(matches!(
        error(CONSTANT, Patch::Off),
        Error::Patch(PatchError::WrongKind { .. })
    ));
    assert!(matches!(
        error(JUMP, Patch::Constant(1)),
        Error::Patch(PatchError::WrongKind { .. })
    ));
    assert!(matches!(
        error(JUMP, Patch::Target(2)),
        Error::Patch(PatchError::MisalignedTarget(2))
    ));
    assert_eq!(run(&function), 7);

    // Whichever of the two points comes first, it must not change before the other is refused.
    let mut parts = patchable(7).into_parts();
    parts.patch_points[0] = PatchPoint::new(4, PatchKind::Jump, 24, CONSTANT);
    let mixed = install(&Code::from_parts(parts).unwrap()).unwrap();
    let other = install(&returning(9, 8)).unwrap();
    for change in [Patch::Constant(8), Patch::Target(other.address())] {
        assert!(patch(&mixed, CONSTANT, change).is_err());
        assert_eq!(run(&mixed), 7);
    }
}
