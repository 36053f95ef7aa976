//! The frame and VM macros in random order. Each program is refused, or keeps its locals, its roots
//! and its return address.
//!
//! A model follows the operations as they are compiled. One that is a mistake where it stands is
//! mostly left out, and otherwise `finish` must fail. A program without a mistake must be accepted.
//! It then runs under a collector that moves every root, and logs what the model expects.

mod compiler;
mod environment;
mod model;
mod operations;

use std::rc::Rc;

use arm64_masm::Coverage;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{Program, machine, target};
use arm64_tests::property::check;
use arm64_tests::unwinding::{Rules, rules_at};
use compiler::Compiler;
use environment::{Environment, RESUME, SAVED};
use model::{EPOCH, Object};
use operations::Step;
use proptest::prelude::*;

use crate::shells::{sign, without_frame};
use crate::vm::*;

const RESULT: u64 = 0x2a;

/// Logs the objects that the roots point to, and moves them.
fn collect(vm: &Vm, epoch: &Memory, has_stops: bool) -> u64 {
    let mut objects = Vec::new();
    // SAFETY: the walk stays in the test's stack, of which the roots are words.
    let walk = StackWalk::new(vm.stack, vm.get(Variable::TopFrame), |at| unsafe {
        Some(read(at))
    });
    let mut visit = |root| {
        // SAFETY: as above.
        let value = unsafe { read(root) };
        if value % 2 == 1 {
            objects.push(value.wrapping_sub(epoch.get(0)));
            // SAFETY: as above.
            unsafe { write(root, value + EPOCH) };
        }
    };
    let handler = vm.get(Variable::Handlers);
    if has_stops {
        vm.invalidate(|call| call.lazy_exit().is_some()).unwrap();
        (vm.walk().visit_references(handler, |root, _| visit(root))).unwrap();
    } else {
        walk.visit_roots(handler, visit).unwrap();
    }
    epoch.set(0, epoch.get(0) + EPOCH);
    objects.sort_unstable();
    vm.note(&objects);
    0
}

/// Takes the frame of an exit off the stack, and puts an equal one there.
fn rebuild(vm: &Vm, registers: &SavedRegisters) -> Continuation {
    let mut next = without_frame(vm, registers);
    next.push_frame(&machine().locate(registers.get(RESUME)).unwrap(), sign);
    for address in (registers.get(SP) / 8..registers.get(FP) / 8).rev() {
        // SAFETY: it is a word of that frame.
        next.push(unsafe { read(8 * address) });
    }
    // What the frame has saved of its caller's is not its own.
    SAVED
        .into_iter()
        .for_each(|it| next.registers().set(it, registers.get(it)));
    next
}

/// Whether the program was accepted.
fn compile_and_run(vm: &Vm, steps: &[Step], has_coverage: bool, has_stops: bool) -> bool {
    let epoch = Rc::new(Memory::new(1024));
    let mut compiled = None;
    let program = Program::try_new(MacroAssembler::new(target()), |masm| {
        let (function, stub, done) = (masm.label(), masm.label(), masm.label());
        masm.mov(X2, 0);
        masm.call(stub);
        masm.b(done);
        masm.set_stack_pointer(vm.pointer());
        let environment = Environment::new(masm, vm, epoch.address(0));
        masm.bind(stub);
        masm.entry_stub(vm.exits(), Some(vm.exceptions()), &vm.pinned(), |masm| {
            environment.call_with_argument(masm, function);
        });
        masm.bind(function);
        masm.set_coverage(if has_coverage {
            vm.coverage()
        } else {
            Coverage::Off
        });
        compiled = Some(Compiler::compile(masm, environment, steps, has_stops));
        masm.set_coverage(Coverage::Off);
        masm.bind(done);
    });
    let compiled = compiled.unwrap();
    let program = match (program, compiled.mistake) {
        (Ok(program), None) => program,
        (Ok(_), Some(mistake)) => panic!("accepted, though {mistake}"),
        (Err(error), None) => panic!("refused: {error}"),
        (Err(error), Some(_)) => {
            assert!(error.location().file().contains("random_order"), "{error}");
            return false;
        }
    };

    // Each mark has the distance from x29 to the CFA there, or 0 outside a frame.
    for mark in program.code().marks() {
        let rules = rules_at(program.code(), mark.offset()).unwrap_or_else(Rules::at_entry);
        let expected = match mark.tag() as i32 {
            0 => ((SP, 0), None),
            bytes => ((FP, bytes), Some(8 - bytes)),
        };
        let described = (rules.cfa, rules.saved.get(&LR.into()).copied());
        assert_eq!(described, expected, "the unwind steps at {mark:?}");
    }

    let moved = epoch.clone();
    *vm.runtime.borrow_mut() = Box::new(move |vm, arguments| {
        let objects = arguments.iter().map(|value| value - moved.get(0));
        vm.note(&Vec::from_iter(objects));
        collect(vm, &moved, has_stops)
    });
    let moved = epoch.clone();
    *vm.safepoint.borrow_mut() = Box::new(move |vm, registers| {
        // SAFETY: the stub passes its own frame.
        let registers = unsafe { (*registers).clone() };
        let Some(tag) = registers.tag() else {
            collect(vm, &moved, true);
            return Outcome::Return;
        };
        vm.note(&[tag]);
        rebuild(vm, &registers).into()
    });
    let mut before = vm.state();
    before.x[1] = 0;
    // What a collector would take for objects, were it to read a word that was never written.
    for word in 1..2048 {
        // SAFETY: it is in the test's stack.
        unsafe { write(before.sp - 8 * word, Object::STALE) };
    }
    let after = run(&program, &before);
    assert_eq!(vm.take_log(), compiled.log);
    assert_eq!(after.get(X0), RESULT);
    after.assert_is(
        &arm64_tests::machine::State {
            nzcv: after.nzcv,
            ..before
        },
        VOLATILE,
        vm,
    );
    assert_eq!(vm.get(Variable::TopFrame), 0);
    assert_eq!(vm.get(Variable::Handlers), 0);
    true
}

#[test]
fn each_program_is_refused_or_keeps_its_locals_roots_and_return_address() {
    let outcomes = std::cell::Cell::new([0; 2]);
    let programs = (
        0..5_usize,
        operations::steps(),
        prop::bool::weighted(0.1),
        any::<bool>(),
    );
    check(800, programs, |(vm, steps, has_coverage, has_stops)| {
        let mut counts = outcomes.get();
        counts[usize::from(compile_and_run(
            &Vm::all()[vm],
            &steps,
            has_coverage,
            has_stops,
        ))] += 1;
        outcomes.set(counts);
    });
    let [refused, run] = outcomes.get();
    println!("{run} programs ran, and {refused} were refused");
    assert!(run > refused && refused > run / 20, "{run} and {refused}");
}
