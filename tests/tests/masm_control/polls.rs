//! Polls and stack checks: when they stop, what they keep, and what they cost.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_sim::GuardedMemory;
use arm64_tests::machine::{State, machine};
use arm64_tests::property::check;
use proptest::prelude::*;

use crate::shells::*;
use crate::stepping::{assemble, assert_refused_at, line_of};
use crate::vm::*;

/// `state`, with the registers of the layout as they must be.
pub fn fitted(vm: &Vm, mut state: State) -> State {
    let layout = vm.state();
    state.sp = layout.sp;
    for register in [Some(vm.pointer()), vm.base].into_iter().flatten() {
        state.set(register, layout.get(register));
    }
    state
}

#[test]
fn a_poll_stops_exactly_when_it_is_armed_and_keeps_every_register() {
    let pages = machine().reserve(2 * GuardedMemory::PAGE_SIZE).unwrap();
    pages.make_accessible(0..GuardedMemory::PAGE_SIZE).unwrap();
    let (open, guard) = (
        pages.address(),
        pages.address() + GuardedMemory::PAGE_SIZE as u64,
    );
    let cases = (0..5_usize, 0..6_usize, any::<bool>(), State::any());
    check(120, cases, |(vm, kind, is_armed, state)| {
        let vm = &Vm::all()[vm];
        let (word, before) = (vm.word(Variable::Poll), fitted(vm, state));
        let in_frame = before.get(vm.pointer()) - 32;
        let limit = |bytes| Poll::StackLimit { limit: word, bytes };
        let (poll, values) = [
            (Poll::Flag(word), [0, 1 << 40]),
            (
                Poll::Flag(Word::At8(vm.address(Variable::Poll))),
                [0x100, 0x80],
            ),
            (Poll::Bit(word, 33), [!(1 << 33), 1 << 33]),
            (Poll::Page(word), [open, guard]),
            (limit(0), [in_frame - 1, in_frame]),
            (limit(0x12345), [in_frame - 0x12346, in_frame - 0x12345]),
        ][kind];
        vm.set(Variable::Poll, values[usize::from(is_armed)]);
        vm.at_safepoints(|vm, registers| {
            assert_eq!(registers.tag(), None);
            let call = machine().locate_call(registers.return_address()).unwrap();
            vm.note(&[call.marks()[0].tag(), registers.get(X7)]);
            registers.set(X7, 77);
            Outcome::Return
        });
        let program = vm.program(|masm| {
            let calls = vm.safepoint_calls(masm);
            masm.enter_vm_frame(vm.stack, X1);
            masm.mark(5);
            masm.poll(calls, poll);
            masm.leave_vm_frame(vm.stack);
            masm.place_cold_code();
        });
        let (after, mut expected) = (run(&program, &before), before.clone());
        assert_eq!(
            vm.take_log(),
            [5, before.get(X7)][..2 * usize::from(is_armed)]
        );
        if is_armed {
            expected.set(X7, 77);
        }
        if let Poll::StackLimit { .. } = poll {
            expected.nzcv = after.nzcv;
        }
        vm.assert_kept(&after, &expected, RegList::EMPTY);
        assert_eq!(vm.get(Variable::TopFrame), 0);
    });
}

#[test]
fn a_stack_check_ends_a_recursion_with_an_exception() {
    for vm in &Vm::all() {
        for &kind in Kind::all_for(vm) {
            let set_limit = |masm: &mut MacroAssembler, function| {
                masm.sub(X9, vm.pointer(), 10_000);
                masm.store_word(X9, vm.address(Variable::Poll));
                masm.call(function);
            };
            let installed = vm.install(set_limit, |masm, stubs| {
                let (itself, limit) = (masm.label(), vm.word(Variable::Poll));
                masm.bind(itself);
                let shell = Shell::enter(masm, vm, kind, RegList::from([X21]), 3);
                masm.poll(stubs.safepoints, Poll::StackLimit { limit, bytes: 0 });
                masm.call(itself);
                shell.leave(masm);
            });
            vm.at_safepoints(|vm, registers| {
                vm.set(
                    Variable::Pending,
                    vm.get(Variable::Poll) - registers.get(SP),
                );
                Outcome::Throw
            });
            assert_eq!(installed.run(), EXCEPTION_MARKER);
            // It has stopped in the first frame that reaches the limit.
            assert!(vm.get(Variable::Pending) < 64, "{vm:?} {kind:?}");
        }
    }
}

/// These are the counts of docs/safepoints.md and docs/deoptimisation.md.
#[test]
fn the_fast_paths_have_the_lengths_that_the_guides_give() {
    for stack in [StackLayout::PLAIN, StackLayout::V8] {
        let calls = SafepointCalls::new(stack, SymbolRef::new("stub"));
        let lengths = |emit: &dyn Fn(&mut MacroAssembler)| {
            let mut lengths = (0, 0);
            assemble(|masm| {
                masm.set_stack_pointer(stack.stack_pointer);
                masm.enter_vm_frame(stack, X1);
                let start = masm.offset();
                emit(masm);
                lengths.0 = (masm.offset() - start) / 4;
                masm.return_from_vm_frame(stack, 0);
                let end = masm.offset();
                masm.place_cold_code();
                lengths.1 = (masm.offset() - end) / 4;
            });
            lengths
        };
        let word = Word::At(Address::Based(X26, 8));
        let limit = |bytes| Poll::StackLimit { limit: word, bytes };
        for (poll, inline) in [
            (Poll::Flag(word), 2),
            (Poll::Bit(word, 0), 2),
            (Poll::Page(word), 2),
            (Poll::Flag(X25.into()), 1),
            (limit(0), 3),
            (limit(4000), 4),
        ] {
            assert_eq!(
                lengths(&|masm| masm.poll(calls, poll)),
                (inline, 2),
                "{poll:?}"
            );
        }
        let eager = |tag| {
            lengths(&|masm| {
                let exit = masm.deopt_exit(calls, tag);
                masm.b_cond(Cond::Vs, exit);
            })
        };
        assert_eq!([eager(65_534), eager(65_535)], [(1, 2), (1, 4)]);
        let call = |masm: &mut MacroAssembler| {
            masm.stack_map([X19.into()]);
            masm.lazy_exit(calls, 1);
            masm.call(X2);
        };
        assert_eq!(lengths(&call), (1, 3));
    }
}

#[test]
fn a_poll_that_cannot_work_is_refused() {
    let calls = SafepointCalls::new(StackLayout::PLAIN, Absolute(0x1000));
    let (address, flag) = (Address::Based(X26, 0), Poll::Flag(X20.into()));
    assert_refused_at("needs a frame", |masm| line_of!(masm.poll(calls, flag)));
    let (limit, bytes) = (Word::At(address), usize::MAX);
    for (cause, calls, poll) in [
        (
            "needs x28",
            SafepointCalls::new(StackLayout::V8, calls.stub),
            flag,
        ),
        (
            "bit 8 of a variable of 8",
            calls,
            Poll::Bit(Word::At8(address), 8),
        ),
        ("must have 64 bits", calls, Poll::Page(Word::At32(address))),
        ("at most 1 GiB", calls, Poll::StackLimit { limit, bytes }),
    ] {
        assert_refused_at(cause, |masm| {
            masm.enter_vm_frame(StackLayout::PLAIN, X1);
            line_of!(masm.poll(calls, poll))
        });
    }
    assert_refused_at("never bound", |masm| {
        let calls = SafepointCalls::new(calls.stack, masm.label());
        masm.enter_vm_frame(calls.stack, X1);
        let line = line_of!(masm.poll(calls, flag));
        masm.return_from_vm_frame(calls.stack, 0);
        line
    });
}
