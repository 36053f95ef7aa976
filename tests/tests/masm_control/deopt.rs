//! Leaving optimised code by eager and lazy exits, and going on in frames that Rust has filled.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use arm64_masm::asm::{Location, Patch, PatchKind};
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_sim::{GuardedMemory, Machine};
use arm64_tests::machine::{State, machine, target};
use arm64_tests::property::check;
use proptest::prelude::*;
use proptest::sample::select;

use crate::polls::fitted;
use crate::shells::*;
use crate::stepping::{assert_refused_at, line_of};
use crate::vm::*;

const ALL: RegList = RegList::from_masks(!0, !0);
/// What optimised code uses of its caller's.
const USED: RegList = RegList::from_masks(0b11 << 21, 1 << 8);

#[test]
fn an_eager_deopt_shows_every_register_with_its_tag_and_a_continuation_sets_them_all() {
    let tags = prop_oneof![select(&[0, 0xfffe, 0xffff, 0x1_0000]), any::<u64>()];
    let cases = (0..5_usize, tags, State::any(), State::any());
    check(60, cases, |(vm, tag, before, wanted)| {
        let vm = &Vm::all()[vm];
        let (before, mut wanted) = (fitted(vm, before), fitted(vm, wanted));
        let mut label = None;
        let program = vm.program(|masm| {
            let calls = vm.safepoint_calls(masm);
            masm.enter_vm_frame(vm.stack, X1);
            let (exit, resume) = (masm.deopt_exit(calls, tag), *label.insert(masm.label()));
            masm.cbz(XZR, exit);
            masm.mov(X0, 0);
            masm.bind(resume);
            masm.leave_vm_frame(vm.stack);
            masm.place_cold_code();
        });
        let (resume, seen) = (
            address_of(&program, label.unwrap()),
            Rc::new(RefCell::new(None)),
        );
        let (shared, new) = (seen.clone(), wanted.clone());
        vm.at_safepoints(move |vm, registers| {
            shared.replace(Some(registers.clone()));
            let mut next = Continuation::new(vm.stack, registers);
            let set = next.registers();
            ALL.general().for_each(|x| set.set(x, new.get(x)));
            (ALL.vector().zip(new.v)).for_each(|(v, value)| set.set_vector(v, value));
            set.set_flags(new.flags());
            next.jump(resume);
            next.into()
        });
        let after = run(&program, &before);

        let (seen, top) = (seen.take().unwrap(), before.get(vm.pointer()));
        assert_eq!((seen.tag(), seen.flags()), (Some(tag), before.flags()));
        assert_eq!((seen.get(SP), seen.get(FP)), (top - 32, top - 16));
        let platform = target().platform();
        for x in (ALL - RegList::from([FP, LR])).general() {
            let expected = match x {
                _ if x == vm.pointer() => top - 32,
                X18 if platform.reserves_x18() => 0,
                _ => before.get(x),
            };
            assert_eq!(seen.get(x), expected, "{x}");
        }
        assert!(ALL.vector().map(|v| seen.vector(v)).eq(before.v));

        wanted.x[29..].copy_from_slice(&before.x[29..]);
        if platform.reserves_x18() {
            wanted.x[18] = before.x[18];
        }
        // The test's own code keeps x0 in the upper half of v30.
        wanted.v[30] = after.v[30] >> 64 << 64 | u128::from(wanted.v[30] as u64);
        assert_eq!(after.x[16..18], wanted.x[16..18]);
        vm.assert_kept(&after, &wanted, RegList::EMPTY);
        assert_eq!(vm.get(Variable::TopFrame), 0);
    });
}

/// Calls `function` with x0, and logs its result and what it must keep unless it has a VM's frame.
fn call_and_log(vm: &Vm, argument: u64) -> impl FnOnce(&mut MacroAssembler, Label) {
    move |masm, function| {
        masm.mov(X21, 21);
        masm.mov(X22, 22);
        masm.fmov(D8, X21);
        masm.mov(X0, imm(argument));
        masm.call(function);
        masm.fmov(X9, D8);
        [X21, X22, X9].into_iter().for_each(|it| vm.log(masm, it));
    }
}

#[track_caller]
fn assert_caller_kept(vm: &Vm, optimised: Kind, mut log: Vec<u64>) -> Vec<u64> {
    let kept = log.split_off(log.len() - 3);
    if optimised != Kind::Vm {
        assert_eq!(kept, [21, 22, 21], "{vm:?} {optimised:?}");
    }
    log
}

/// A place in a function, and that function's frame.
#[derive(Clone)]
struct Place {
    label: Label,
    slots: Vec<Mem>,
    bytes: usize,
}

impl Place {
    fn bind(masm: &mut MacroAssembler, shell: &Shell) -> Self {
        let (label, slots, bytes) = (masm.label(), shell.slots.clone(), shell.bytes);
        masm.bind(label);
        Self {
            label,
            slots,
            bytes,
        }
    }

    /// Pushes the frame, with `values` in its first slots.
    fn push(&self, next: &mut Continuation, installed: &Installed, values: &[u64]) {
        next.push_frame(&installed.locate(self.label), sign);
        next.claim(self.bytes);
        (self.slots.iter().zip(values)).for_each(|(&slot, &value)| next.store(slot, value));
    }
}

fn tiers(mut test: impl FnMut(&Vm, Kind, Kind)) {
    for vm in &Vm::all() {
        for &baseline in Kind::all_for(vm) {
            (Kind::all_for(vm).iter()).for_each(|&optimised| test(vm, baseline, optimised));
        }
    }
}

#[test]
fn a_loop_is_replaced_on_the_stack_and_deopts_back_when_it_overflows() {
    const STEP: u64 = 0x1000_0001;
    tiers(|vm, baseline, optimised| {
        let mut places = None;
        let installed = Rc::new(vm.install(call_and_log(vm, 20), |masm, stubs| {
            // sum = 0; do { sum += STEP } while (--count), with both in a frame of many pages.
            let shell = Shell::enter(masm, vm, baseline, RegList::EMPTY, 1200);
            let (sum, count) = (shell.slots[0], shell.slots[1]);
            masm.str(XZR, sum);
            masm.str(X0, count);
            let slow = Place::bind(masm, &shell);
            masm.ldr(X1, count);
            masm.cmp(X1, 17);
            masm.cset(X2, Cond::Eq);
            masm.stack_map([]);
            masm.poll(stubs.safepoints, Poll::Flag(X2.into()));
            masm.ldr(X0, sum);
            masm.add(X0, X0, imm(STEP));
            masm.str(X0, sum);
            masm.subs(X1, X1, 1);
            masm.str(X1, count);
            masm.b_cond(Cond::Ne, slow.label);
            shell.leave(masm);

            // The same with a sum of 32 bits, in registers.
            let shell = Shell::enter(masm, vm, optimised, USED, 0);
            let fast = Place::bind(masm, &shell);
            let overflows = masm.deopt_exit(stubs.safepoints, 9);
            masm.fmov(D8, X22);
            masm.adds(W0, W21, imm(STEP));
            masm.b_cond(Cond::Vs, overflows);
            masm.mov(W21, W0);
            masm.subs(X22, X22, 1);
            masm.b_cond(Cond::Ne, fast.label);
            shell.leave(masm);
            places = Some((slow, fast));
        }));
        let ((slow, fast), code) = (places.unwrap(), installed.clone());
        vm.at_safepoints(move |vm, registers| {
            let mut next = without_frame(vm, registers);
            if registers.tag() == Some(9) {
                let count = registers.double(D8).to_bits();
                vm.note(&[count]);
                slow.push(&mut next, &code, &[registers.get(X21), count]);
            } else {
                let [sum, count] = [0, 1].map(|index| value_in(registers, slow.slots[index]));
                vm.note(&[count]);
                fast.push(&mut next, &code, &[]);
                next.registers().set(X21, sum);
                next.registers().set(X22, count);
            }
            next.into()
        });
        assert_eq!(installed.run(), 20 * STEP);
        // The eighth step passes 2^31.
        assert_eq!(assert_caller_kept(vm, optimised, vm.take_log()), [17, 13]);
    });
}

/// Adds 100 to each root that is not null, and logs how many there are.
fn collect(vm: &Vm) {
    let mut count = 0;
    // SAFETY: a root is a word of the stack.
    let update = |at, _| unsafe {
        if read(at) != 0 {
            count += 1;
            write(at, read(at) + 100);
        }
    };
    (vm.walk()
        .visit_references(vm.get(Variable::Handlers), update))
    .unwrap();
    vm.note(&[count]);
}

#[test]
fn a_deopt_in_an_inlined_function_makes_two_frames_that_a_collector_can_walk() {
    tiers(|vm, baseline, optimised| {
        let mut places = None;
        let installed = Rc::new(vm.install(call_and_log(vm, 0), |masm, stubs| {
            let shell = Shell::enter(masm, vm, optimised, USED, 0);
            masm.mov(X21, 1);
            masm.mov(X3, 2);
            masm.stack_map([X21.into(), X3.into()]);
            let exit = masm.deopt_exit(stubs.safepoints, 0);
            masm.cbz(XZR, exit);
            shell.leave(masm);

            // Each adds its slot to the result of its call.
            places = Some([true, false].map(|is_outer| {
                let shell = Shell::enter(masm, vm, baseline, RegList::EMPTY, 1);
                let mut place = Place::bind(masm, &shell);
                masm.stack_map([shell.slots[0].into()]);
                call_runtime(masm, stubs);
                if is_outer {
                    place = Place::bind(masm, &shell);
                }
                masm.ldr(X1, shell.slots[0]);
                masm.add(X0, X1, X0.lsl(16));
                shell.leave(masm);
                place
            }));
        }));
        let ([outer, inner], code) = (places.unwrap(), installed.clone());
        *vm.safepoint.borrow_mut() = Box::new(move |vm, registers| {
            collect(vm);
            // A frame at an exit is on its way out already.
            assert_eq!(vm.invalidate(|call| call.stack_map().is_some()), Ok(0));
            // SAFETY: the stub passes its own frame, which nothing changes from here on.
            let registers = unsafe { &*registers };
            let mut next = without_frame(vm, registers);
            outer.push(&mut next, &code, &[registers.get(X21)]);
            inner.push(&mut next, &code, &[registers.get(X3)]);
            next.into()
        });
        *vm.runtime.borrow_mut() = Box::new(|vm, _| {
            collect(vm);
            0
        });
        assert_eq!(installed.run(), 202 << 16 | 201);
        assert_eq!(assert_caller_kept(vm, optimised, vm.take_log()), [2, 2]);
    });
}

/// `f(n)` is `f(n - 1) + object * factor`, and `f(0)` calls the runtime. Optimised, it takes the
/// factor to be 1. Its object is `n` until it is moved.
fn recursion(vm: &Vm, baseline: Kind, optimised: Kind) -> Rc<Installed> {
    let mut places = None;
    let installed = Rc::new(vm.install(call_and_log(vm, 3), |masm, stubs| {
        let (itself, deepest, add) = (masm.label(), masm.label(), masm.label());
        masm.bind(itself);
        let shell = Shell::enter(masm, vm, optimised, USED, 1);
        let object = shell.slots[0];
        masm.str(X0, object);
        masm.mov(X21, -1);
        masm.cbz(X0, deepest);
        masm.sub(X0, X0, 1);
        masm.stack_map([object.into()]);
        masm.mark(1);
        masm.lazy_exit(stubs.safepoints, 1);
        masm.call(itself);
        masm.b(add);
        masm.bind(deepest);
        masm.lazy_exit(stubs.safepoints, 2);
        masm.mark(2);
        masm.stack_map([]);
        call_runtime(masm, stubs);
        masm.bind(add);
        masm.ldr(X1, object);
        masm.add(X0, X0, X1);
        shell.leave(masm);

        let shell = Shell::enter(masm, vm, baseline, RegList::EMPTY, 5);
        places = Some((object, Place::bind(masm, &shell)));
        masm.ldr(X1, shell.slots[0]);
        masm.load_word(X2, vm.word(Variable::Poll));
        masm.madd(X0, X1, X2, X0);
        shell.leave(masm);
    }));
    let ((object, slow), code) = (places.unwrap(), installed.clone());
    vm.at_safepoints(move |vm, registers| {
        vm.note(&[registers.tag().unwrap()]);
        let mut next = without_frame(vm, registers);
        slow.push(&mut next, &code, &[value_in(registers, object)]);
        next.into()
    });
    installed
}

fn is_optimised(call: &Location) -> bool {
    !call.marks().is_empty()
}

#[test]
fn a_lazy_deopt_replaces_each_live_frame_as_its_callee_returns() {
    tiers(|vm, baseline, optimised| {
        let installed = recursion(vm, baseline, optimised);
        *vm.runtime.borrow_mut() = Box::new(|_, _| 1000);
        assert_eq!(installed.run(), 1006);
        assert_eq!(assert_caller_kept(vm, optimised, vm.take_log()), [0; 0]);

        *vm.runtime.borrow_mut() = Box::new(|vm, _| {
            vm.set(Variable::Poll, 7);
            assert!(matches!(
                vm.invalidate(|_| true),
                Err(WalkError::NoLazyExit(_))
            ));
            assert_eq!(vm.invalidate(is_optimised), Ok(4));
            assert_eq!(vm.invalidate(is_optimised), Ok(0));
            collect(vm);
            1000
        });
        assert_eq!(installed.run(), 1000 + 7 * 306);
        assert_eq!(
            assert_caller_kept(vm, optimised, vm.take_log()),
            [3, 2, 1, 1, 1]
        );
    });
}

#[test]
fn a_panic_passes_through_frames_that_wait_for_a_lazy_deopt_and_through_its_stub() {
    tiers(|vm, baseline, optimised| {
        for is_in_stub in [false, true].into_iter().filter(|_| baseline == optimised) {
            let installed = recursion(vm, baseline, optimised);
            vm.at_safepoints(|_, _| resume_unwind(Box::new(true)));
            *vm.runtime.borrow_mut() = Box::new(move |vm, _| {
                assert_eq!(vm.invalidate(is_optimised), Ok(4));
                if is_in_stub {
                    0
                } else {
                    resume_unwind(Box::new(false))
                }
            });
            let panic = catch_unwind(AssertUnwindSafe(|| installed.run())).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&is_in_stub));
            vm.set(Variable::TopFrame, 0);
            vm.set(Variable::Handlers, 0);
        }
    });
}

#[test]
fn a_catch_block_deopts_through_a_patch_point() {
    for vm in &Vm::all() {
        let mut stub = None;
        let installed = vm.install(MacroAssembler::call, |masm, stubs| {
            let (shell, caught) = (
                Shell::enter(masm, vm, Kind::Vm, RegList::EMPTY, 0),
                masm.label(),
            );
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
            masm.mov(X0, 40);
            masm.throw(vm.handlers());
            masm.bind(caught);
            masm.mark(2);
            masm.stack_map([]);
            masm.patchable_nop(PatchKind::Call, 0);
            shell.leave(masm);
            stub = Some(stubs.safepoints.stub);
        });
        vm.at_safepoints(|vm, registers| {
            let call = machine().locate_call(registers.return_address()).unwrap();
            let mut next = without_frame(vm, registers);
            next.registers()
                .set(X0, registers.get(X0) + call.marks()[0].tag());
            next.into()
        });
        assert_eq!(installed.run(), 40);
        let Some(arm64_masm::Callee::Label(stub)) = stub else {
            unreachable!()
        };
        // SAFETY: no thread is in the code, and the stub may be called there.
        unsafe {
            installed
                .0
                .patch(0, Patch::Target(installed.locate(stub).pc()))
        }
        .unwrap();
        assert_eq!(installed.run(), 42);
    }
}

/// On a simulator with landing pads, and at the end of `stack`: deopts through a stub in a
/// register, and claims `bytes` more.
fn deopt_guarded(stack: &GuardedMemory, bytes: usize) -> Result<u64, arm64_sim::Fault> {
    let (vm, machine) = (
        &Vm::all()[4],
        Machine::simulated(Target::linux().with(Feature::Bti)),
    );
    let mut masm = MacroAssembler::new(machine.target());
    let (stub, resume) = (masm.label(), masm.label());
    let frame = masm.enter_frame(FrameLayout::new().uses([X23]).with_bti());
    masm.mov(SP, X0);
    masm.adr(X23, stub);
    masm.adr(X1, resume);
    let exit = masm.deopt_exit(SafepointCalls::new(vm.stack, X23), 0);
    masm.cbz(XZR, exit);
    masm.bind(resume);
    masm.mov(X1, SP);
    masm.sub(X0, X0, X1);
    masm.return_from(&frame);
    masm.end_frame(frame);
    masm.bind(stub);
    let function = Word::Constant(machine.host_function(Vm::safepoint_function()));
    masm.safepoint_stub(vm.exits(), None, function, vm.state_word());
    vm.at_safepoints(move |vm, registers| {
        let mut next = Continuation::new(vm.stack, registers);
        next.claim(bytes);
        next.jump(registers.get(X1));
        next.into()
    });
    let function = machine.install(&masm.finish().unwrap()).unwrap();
    // SAFETY: the code is a C function, and the simulator stops at the guard.
    unsafe { function.call((stack.address() + stack.size() as u64,)) }
}

#[test]
fn a_deopt_needs_no_landing_pad_and_steps_over_no_guard_page() {
    const PAGE: usize = GuardedMemory::PAGE_SIZE;
    let stack = GuardedMemory::reserve(4 * PAGE).unwrap();
    stack.make_accessible(3 * PAGE..4 * PAGE).unwrap();
    assert_eq!(deopt_guarded(&stack, PAGE).unwrap(), PAGE as u64);
    let fault = deopt_guarded(&stack, 3 * PAGE).unwrap_err().to_string();
    let first_of_guard = stack.address() + 3 * PAGE as u64 - 8;
    assert!(fault.contains(&format!("{first_of_guard:#x}")), "{fault}");
}

#[test]
fn a_deopt_continuation_that_cannot_work_has_no_address() {
    use ContinuationError::*;
    let vm = &Vm::all()[2];
    let installed = vm.install(MacroAssembler::call, |masm, stubs| {
        let shell = Shell::enter(masm, vm, Kind::Vm, RegList::EMPTY, 0);
        masm.poll(stubs.safepoints, Poll::Flag(Word::Constant(1)));
        shell.leave(masm);
    });
    let start = machine().locate(installed.0.address()).unwrap();
    vm.at_safepoints(move |vm, registers| {
        let error = |steps: &dyn Fn(&mut Continuation)| {
            let mut next = Continuation::new(vm.stack, registers);
            steps(&mut next);
            next.address().unwrap_err()
        };
        let (fp, sp) = (registers.get(FP), registers.get(SP));
        let here = machine().locate_call(registers.return_address()).unwrap();
        assert_eq!(error(&|it| it.push(0)), Misaligned(sp - 8));
        assert_eq!(error(&|it| it.jump(2)), Misaligned(2));
        assert_eq!(error(&|it| it.claim(usize::MAX)), TooLarge);
        assert_eq!(error(&|it| it.drop(usize::MAX)), TooLarge);
        assert_eq!(
            error(&|it| it.push_frame(&start, sign)),
            NoFrame(start.pc())
        );
        assert_eq!(
            error(&|it| it.pop_frame(&here, |_| None, |it| it)),
            Unreadable(fp)
        );
        let pop_after_push = |it: &mut Continuation| {
            it.claim(16);
            it.pop_frame(&here, |_| Some(0), |it| it);
        };
        assert_eq!(error(&pop_after_push), NotOnStack(fp));
        for slot in [SP.at(-8), SP.at(9), FP.at(-16), X1.at(0), SP.at(i64::MIN)] {
            let store = |it: &mut Continuation| {
                it.claim(16);
                it.store(slot, 0);
            };
            assert_eq!(error(&store), Outside(slot));
        }
        registers.set(X0, 1);
        Outcome::Return
    });
    assert_eq!(installed.run(), 1);
}

#[test]
fn a_deopt_exit_that_cannot_work_is_refused() {
    let vm = &Vm::all()[2];
    let calls = SafepointCalls::new(vm.stack, Absolute(0x1000));
    assert_refused_at("needs a frame", |masm| line_of!(masm.deopt_exit(calls, 0)));
    let lazy = |cause, call: &dyn Fn(&mut MacroAssembler) -> Option<u32>| {
        assert_refused_at(cause, |masm| {
            masm.enter_vm_frame(vm.stack, X1);
            let line = line_of!(masm.lazy_exit(calls, 0));
            let line = call(masm).unwrap_or(line);
            masm.return_from_vm_frame(vm.stack, 0);
            line
        });
    };
    lazy("a call must follow", &|_| None);
    lazy("a call must follow", &|masm| {
        masm.with_exit_frame(vm.exits(), ExitFrame::new(), |masm| masm.call(X2));
        None
    });
    let preserving = CCall::new(X2).preserve([X3]);
    lazy("cannot preserve", &|masm| {
        Some(line_of!(masm.call_c(&preserving)))
    });
}
