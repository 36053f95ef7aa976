//! Making sure that libgcc 13 and newer find all of each function.
//!
//! Those keep their registrations in a B-tree, whose boundaries between nodes outlive the functions
//! that started there. Some versions, 13.2 and 14.2 among them, do not move a boundary that lies
//! inside a new function, and then never find what is beyond it: a panic there ends the process.
//! Such a function is registered in pieces that meet at the boundary. One that is found whole
//! stays so, because new boundaries come only at the start of a registration.

use arm64_object::code::CodeFrame;

use super::description::{__deregister_frame, __register_frame, Description};
use super::libgcc::Libgcc;

/// Takes the registered descriptions of `frames`, and gives those that are registered afterwards.
pub(super) fn mend(
    frames: Vec<CodeFrame>,
    whole: Vec<Description>,
    code: usize,
) -> Vec<Description> {
    let Some(libgcc) = Libgcc::linked() else {
        return whole;
    };
    let mut checked = Vec::with_capacity(whole.len());
    let mut unchecked: Vec<_> = frames.into_iter().zip(whole).collect();
    while let Some((frame, description)) = unchecked.pop() {
        let Some(boundary) = first_lost_instruction(libgcc, &frame, &description, code) else {
            checked.push(description);
            continue;
        };
        // SAFETY: it was registered once, and nothing runs the code yet.
        unsafe { __deregister_frame(description.entry()) };
        for piece in split(frame, boundary) {
            let description = Description::new(&piece, code);
            // SAFETY: the entry is well formed, and stays where it is until it is deregistered.
            unsafe { __register_frame(description.entry()) };
            unchecked.push((piece, description));
        }
    }
    checked
}

/// Its offset in the code. It is never the frame's first.
fn first_lost_instruction(
    libgcc: Libgcc,
    frame: &CodeFrame,
    description: &Description,
    code: usize,
) -> Option<usize> {
    let is_found = |offset: usize| libgcc.find(code + offset) == description.entry();
    let (first, last) = (frame.range.start, (frame.range.end - 1) & !3);
    if is_found(last) || !is_found(first) {
        return None;
    }
    let instructions: Vec<_> = (first + 4..=last).step_by(4).collect();
    let found = instructions.partition_point(|&offset| is_found(offset));
    instructions.get(found).copied()
}

/// The second piece starts by taking all the steps of the first.
fn split(frame: CodeFrame, boundary: usize) -> [CodeFrame; 2] {
    let steps = || frame.steps.iter().copied();
    [
        CodeFrame {
            range: frame.range.start..boundary,
            steps: steps().filter(|&(at, _)| at < boundary).collect(),
        },
        CodeFrame {
            range: boundary..frame.range.end,
            steps: steps().map(|(at, step)| (at.max(boundary), step)).collect(),
        },
    ]
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use std::collections::BTreeMap;

    use arm64_asm::UnwindStep;
    use arm64_asm::prelude::*;
    use proptest::strategy::{Strategy, ValueTree};
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::unwind::Tables;

    /// The functions are data and are only looked up, so any host will do. `cargo xtask jit-test`
    /// runs this with libgcc 14.2.
    #[test]
    fn functions_that_take_the_room_of_others_are_found_whole() {
        fn is_found(place: &u128) -> bool {
            let address = std::ptr::from_ref(place).addr();
            !Libgcc::linked().unwrap().find(address).is_null()
        }
        let memory = vec![0_u128; 1_000];
        let mut live = BTreeMap::new();
        let mut runner = TestRunner::deterministic();
        let ranges = (0..memory.len() - 12, 1..=12_usize);
        for _ in 0..2_000 {
            let (start, length) = ranges.new_tree(&mut runner).unwrap().current();
            let end = start + length;
            live.retain(|&other, &mut (other_end, _)| {
                let stays = other >= end || other_end <= start;
                assert!(stays || memory[other..other_end].iter().all(is_found));
                stays
            });

            let mut asm = Assembler::new(Target::linux());
            asm.unwind(UnwindStep::Begin);
            asm.data_zeros(16 * (end - start));
            let tables = Tables::new(&asm.finish().unwrap()).unwrap();
            let registration = tables.register(memory[start..].as_ptr().cast()).unwrap();
            live.insert(start, (end, registration));
            assert!(memory[start..end].iter().all(is_found));
        }
    }

    #[cfg(target_arch = "aarch64")]
    #[test]
    fn a_panic_passes_wherever_a_function_is_split() {
        use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

        use crate::{CodeMemory, Options};
        use arm64_object::code::frames;

        extern "C-unwind" fn throw() {
            resume_unwind(Box::new(()));
        }
        let mut asm = Assembler::new(Target::linux());
        asm.unwind(UnwindStep::Begin);
        asm.nop();
        asm.str(X30, SP.pre_index(-16));
        let (base, register) = (SP, X30.into());
        asm.unwind(UnwindStep::Cfa { base, offset: 16 });
        let offset = -16;
        asm.unwind(UnwindStep::Saved { register, offset });
        asm.unwind(UnwindStep::Remember);
        asm.unwind(UnwindStep::Restored(register));
        asm.nop();
        asm.unwind(UnwindStep::Recall);
        asm.blr(X0);
        asm.udf(0);
        let code = asm.finish().unwrap();

        let memory = CodeMemory::new(Options::new().unwinding(false)).unwrap();
        let function = memory.install(&code).unwrap();
        for boundary in (4..function.size()).step_by(4) {
            let pieces = split(frames(&code).remove(0), boundary);
            let _registration = Tables(pieces.into()).register(function.as_ptr()).unwrap();
            // SAFETY: the code calls its argument, which does not return.
            let call = || unsafe { function.call::<()>((throw as *const (),)) };
            assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
        }
    }
}
