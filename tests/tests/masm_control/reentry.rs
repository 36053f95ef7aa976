//! Rust calls the VM, which calls Rust, which calls the VM again.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_masm::{Coverage, Erratum};
use arm64_tests::machine::Program;

use crate::vm::*;

/// The values that the VM puts on its stack end in this, and a collection adds `MOVED`.
const VALUE: u64 = 0xabc1;
const MOVED: u64 = 1 << 40;

fn value(number: u64) -> u64 {
    number << 16 | VALUE
}

/// A function of two parameters, entered with one argument. It keeps a value in a local and
/// another below a handler, and passes a third to the runtime. Then it logs them all, or the
/// exception, which it throws again.
fn script(vm: &Vm, level: u64) -> Program {
    let [function, context, argument, local, temporary, passed] =
        [1, 2, 3, 4, 5, 6].map(|n| value(16 * level + n));
    vm.program(|masm| {
        if level == 1 {
            // What these insert must disturb no frame.
            masm.set_coverage(vm.coverage());
            masm.set_workaround(Erratum::A53PageAddress, true);
        }
        let (invocations, calls) = (
            vm.invocations(masm),
            vm.runtime_calls(masm, SavedFloats::Doubles),
        );
        let code = aside(masm, |masm| {
            let caught = masm.label();
            masm.enter_vm_frame(vm.stack, X1);
            vm.push_values(masm, &[local]);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
            vm.push_values(masm, &[temporary]);
            vm.push_values(masm, &[passed]);
            masm.mark(level);
            masm.call_runtime(calls, RuntimeFunction::variadic(Vm::runtime_address()), 1);
            vm.log_memory(masm, FP, StackLayout::MARKER_OFFSET.into(), 1);
            vm.log_memory(masm, FP, i64::from(StackLayout::ARGUMENTS_OFFSET) + 8, 1);
            vm.log_memory(masm, FP, -16 - vm.padded(1) as i64, 1);
            vm.log_memory(masm, vm.pointer(), 0, 1);
            vm.log(masm, vm.stack.context.unwrap_or(XZR));
            masm.drop(8);
            masm.pop_try_handler(vm.handlers());
            masm.return_from_vm_frame(vm.stack, 2);
            masm.bind(caught);
            vm.log(masm, X0);
            masm.add(X0, X0, 1);
            masm.throw(vm.handlers());
        });
        let entry = aside(masm, |masm| {
            masm.entry_stub(vm.exits(), Some(vm.exceptions()), &vm.pinned(), |masm| {
                masm.mov(vm.stack.context.unwrap_or(XZR), imm(context));
                masm.adr(X3, code);
                masm.invoke_code(
                    invocations,
                    Invoke::Call,
                    X3,
                    ParameterCount::Constant(2),
                    X0,
                );
            });
        });
        let array = aside(masm, |masm| masm.data_u64(argument));
        masm.mov(X0, imm(function));
        masm.mov(X1, 0);
        masm.mov(X2, 1);
        masm.adr(X3, array);
        masm.call(entry);
        masm.set_coverage(Coverage::Off);
    })
}

/// Runs level 0, whose runtime function runs level 1 on a stack `distance` away, whose runtime
/// function is `innermost`. Returns the result, and the return addresses of the runtime calls.
fn run_nested(vm: &Vm, distance: i64, innermost: impl Fn(&Vm) -> u64 + 'static) -> (u64, [u64; 2]) {
    let (outer, inner) = (script(vm, 0), script(vm, 1));
    let returns = [&outer, &inner]
        .map(|program| program.address() + program.code().marks()[0].offset() as u64 + 4);
    *vm.runtime.borrow_mut() = Box::new(move |vm, arguments| {
        if arguments != [value(6)] {
            return innermost(vm);
        }
        let mut state = vm.state();
        state.sp = state.sp.wrapping_add_signed(distance);
        run(&inner, &state).get(X0)
    });
    let (before, after) = (vm.state(), run(&outer, &vm.state()));
    assert_eq!((after.sp, &after.x[19..30]), (before.sp, &before.x[19..30]));
    for variable in [
        Variable::TopFrame,
        Variable::SavedContext,
        Variable::Handlers,
    ] {
        assert_eq!(vm.get(variable), 0);
    }
    (after.get(X0), returns)
}

fn walk(vm: &Vm) -> StackWalk<impl FnMut(u64) -> Option<u64>> {
    let middle = vm.state().sp;
    StackWalk::new(vm.stack, vm.get(Variable::TopFrame), move |address| {
        // SAFETY: the stack reaches further than this on both sides.
        (address.abs_diff(middle) < 4 << 20).then(|| unsafe { read(address) })
    })
}

#[test]
fn a_walk_passes_over_rust_s_frames_even_if_rust_changed_stacks() {
    for vm in &Vm::all() {
        for distance in [-1 << 20, 1 << 20] {
            let frames = std::rc::Rc::new(std::cell::RefCell::new(Ok(vec![])));
            let seen = frames.clone();
            let (result, returns) = run_nested(vm, distance, move |vm| {
                *seen.borrow_mut() = walk(vm).collect::<Result<Vec<_>, _>>();
                42
            });
            let frames = frames.borrow().clone().unwrap();
            let level = |level: u64| {
                [
                    FrameKind::Exit,
                    FrameKind::Vm(value(16 * level + 1)),
                    FrameKind::Adaptor,
                    FrameKind::Entry,
                ]
            };
            let kinds: Vec<_> = frames.iter().map(|frame| frame.kind).collect();
            assert_eq!((result, kinds), (42, [level(1), level(0)].concat()));
            assert_eq!(
                [5, 1].map(|place| frames[place].return_address),
                returns.map(Some)
            );
        }
    }
}

#[test]
fn a_collector_sees_only_values_and_moves_them_all() {
    for vm in &Vm::all() {
        run_nested(vm, -1 << 20, |vm| {
            let mut foreign = 0;
            let walked = walk(vm).visit_roots(vm.get(Variable::Handlers), |address| {
                // SAFETY: the walk gives words of the stack, which nothing else uses meanwhile.
                let root =
                    unsafe { &mut *std::ptr::with_exposed_provenance_mut::<u64>(address as usize) };
                match *root {
                    0 | UNDEFINED => {}
                    word if word & 0xffff == VALUE => *root += MOVED,
                    _ => foreign += 1,
                }
            });
            if vm.stack.context.is_some() {
                vm.set(
                    Variable::SavedContext,
                    vm.get(Variable::SavedContext) + MOVED,
                );
            }
            vm.note(&[walked.is_ok().into(), foreign]);
            0
        });
        let level = |level: u64| {
            let mut values = [1, 3, 4, 5, 2].map(|n| value(16 * level + n) + MOVED);
            values[4] *= u64::from(vm.stack.context.is_some());
            values
        };
        assert_eq!(
            vm.take_log(),
            [&[1, 0][..], &level(1), &level(0)].concat(),
            "{vm:?}"
        );
    }
}

#[test]
fn an_exception_crosses_exit_frames_and_rust_and_is_caught_unless_it_is_uncatchable() {
    for vm in &Vm::all() {
        for (exception, caught, pending) in
            [(70, vec![70, 71], 72), (TERMINATION, vec![], TERMINATION)]
        {
            let (result, _) = run_nested(vm, -1 << 20, move |vm| {
                vm.set(Variable::Pending, exception);
                EXCEPTION_MARKER
            });
            assert_eq!(
                (result, vm.get(Variable::Pending)),
                (EXCEPTION_MARKER, pending)
            );
            assert_eq!(vm.take_log(), caught);
        }
    }
}
