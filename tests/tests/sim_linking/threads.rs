//! Threads that share code.

use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use arm64_masm::prelude::*;
use arm64_sim::Patch;
use arm64_sim::asm::PatchKind;
use arm64_tests::property::effort;

use crate::{address_of_triple, calling, function, kinds, machines, returning, run};

const THREADS: u64 = 4;

/// What the function with this number computes. Each calls the next, and the last the first.
fn model(number: u64, depth: u64) -> u64 {
    match depth {
        0 => number,
        _ => 3 * model((number + 1) % THREADS, depth - 1) + number,
    }
}

/// Versions differ in their size, and in whether they call the host.
fn compile(number: u64, version: u64) -> Code {
    function(&format!("f{number}"), |masm| {
        let next = masm.symbol(format!("f{}", (number + 1) % THREADS));
        let (triple, done) = (masm.symbol("triple"), masm.label());
        let frame = masm.enter_frame(FrameLayout::new());
        (0..version % 7).for_each(|_| masm.nop());
        masm.cbz(X0, done);
        masm.sub(X0, X0, 1);
        masm.bl(next);
        match version % 2 {
            0 => masm.bl(triple),
            _ => masm.add(X0, X0, X0.lsl(1)),
        }
        masm.bind(done);
        masm.add(X0, X0, imm(number));
        masm.leave_frame(frame);
        masm.ret();
    })
}

#[test]
fn threads_compile_link_redefine_free_and_run_mutually_recursive_functions() {
    for new_machine in kinds() {
        let machine = new_machine();
        let linker = machine.linker();
        linker
            .define("triple", address_of_triple(&machine))
            .unwrap();
        let compilers = (0..THREADS)
            .rev()
            .map(|n| thread::spawn(move || compile(n, 0)));
        let codes = Vec::from_iter(compilers)
            .into_iter()
            .map(|it| it.join().unwrap());
        (0..THREADS).for_each(|n| linker.declare_replaceable(&format!("f{n}")).unwrap());
        linker.link(&Vec::from_iter(codes)).unwrap();

        // A thread holds this while it is in generated code.
        let (running, freed) = (RwLock::new(()), AtomicU64::new(0));
        let rounds = 150 * u64::from(effort());
        let work = |number: u64| {
            let (own_machine, name) = (new_machine(), format!("caller{number}"));
            let caller = linker.link([&calling(&name, &format!("f{number}"), 0)]);
            let caller = caller.unwrap().entry(&name).unwrap().address();
            for round in 0..rounds {
                let (depth, inside) = (round % 30, running.read().unwrap());
                // SAFETY: it takes a number and returns one, and nothing is freed meanwhile.
                let result = unsafe { own_machine.call::<u64>(caller, (depth,)) };
                assert_eq!(result.unwrap(), model(number, depth));
                drop(inside);

                let code = compile((number + round) % THREADS, round / THREADS + number);
                // SAFETY: every version computes the same.
                let replaced = unsafe { linker.redefine([&code]) }.unwrap().replaced;
                drop(running.write().unwrap());
                // SAFETY: each thread has been outside generated code since the redefinition.
                unsafe { linker.free(&replaced) }.unwrap();
                freed.fetch_add(replaced.len() as u64, Ordering::Relaxed);
            }
        };
        thread::scope(|scope| (0..THREADS).for_each(|n| drop(scope.spawn(move || work(n)))));
        // The first set had a definition of each, and each function has one left.
        assert_eq!(freed.into_inner(), THREADS * rounds + 1 - THREADS);
    }
}

/// Runs `spin` on another thread, and `release` on this one once that has written its argument.
fn while_spinning(spin: impl FnOnce(u64) -> u64 + Send, release: impl FnOnce()) -> u64 {
    let has_begun = AtomicU64::new(0);
    thread::scope(|scope| {
        let spinner = scope.spawn(|| spin(has_begun.as_ptr() as u64));
        while has_begun.load(Ordering::Acquire) == 0 && !spinner.is_finished() {
            thread::yield_now();
        }
        release();
        spinner.join().unwrap()
    })
}

#[test]
fn a_thread_that_never_returns_to_the_host_sees_a_redefinition() {
    for machine in machines() {
        let linker = machine.linker();
        linker.declare_replaceable("poll").unwrap();
        let spin = function("spin", |masm| {
            let (again, poll) = (masm.label(), masm.symbol("poll"));
            let frame = masm.enter_frame(FrameLayout::new().uses([X19]));
            masm.mov(X19, X0);
            masm.bind(again);
            masm.bl(poll);
            masm.stlr(X19, X19.at(0));
            masm.cbz(X0, again);
            masm.leave_frame(frame);
            masm.ret();
        });
        let set = linker.link([&spin, &returning("poll", 0)]).unwrap();
        // SAFETY: both definitions return a number.
        let release = || drop(unsafe { linker.redefine([&returning("poll", 9)]) }.unwrap());
        assert_eq!(while_spinning(|flag| run(&set, "spin", flag), release), 9);
    }
}

#[test]
fn a_thread_that_never_leaves_its_function_sees_a_patch() {
    for machine in machines() {
        let (mut again, mut done) = (None, None);
        let code = function("spin", |masm| {
            let (again, done) = (*again.insert(masm.label()), *done.insert(masm.label()));
            masm.bind(again);
            masm.patchable_nop(PatchKind::Jump, 1);
            masm.stlr(X0, X0.at(0));
            masm.b(again);
            masm.bind(done);
            masm.mov(X0, 9);
            masm.ret();
        });
        let function = machine.install(&code).unwrap();
        let done = Patch::Target(function.address_of(done.unwrap()).unwrap());
        // SAFETY: the code writes through its argument, and after the patch returns a number.
        let result = unsafe {
            while_spinning(
                |flag| function.call((flag,)).unwrap(),
                || function.patch(1, done).unwrap(),
            )
        };
        assert_eq!(result, 9);
    }
}

#[test]
fn code_and_host_functions_outlive_the_thread_and_the_machine_that_made_them() {
    for new_machine in kinds() {
        let machine = new_machine();
        let install = move || {
            let machine = new_machine();
            let triple = Absolute(address_of_triple(&machine));
            machine.install(&function("f", |masm| masm.b(triple)))
        };
        let function = thread::spawn(install).join().unwrap().unwrap();
        // SAFETY: it takes a number and returns one.
        unsafe {
            assert_eq!(
                machine.call::<u64>(function.address(), (2_u64,)).unwrap(),
                6
            );
            assert_eq!(function.call::<u64>((3_u64,)).unwrap(), 9);
        }
    }
}

#[test]
fn a_trap_in_linked_code_is_known_to_each_machine_of_the_thread() {
    for new_machine in kinds() {
        let code = function("trapping", |masm| {
            let resume = masm.label();
            masm.trap_site(resume);
            masm.udf(3);
            masm.bind(resume);
            masm.ret();
        });
        let set = new_machine().linker().link([&returning("first", 0), &code]);
        let work = move || {
            let (machine, set) = (new_machine(), set.unwrap());
            assert_eq!(run(&set, "trapping", 5), 5);
            let location = machine.locate(machine.take_trap().unwrap().pc()).unwrap();
            assert_eq!(location.symbol(), Some(("trapping", 0)));
        };
        thread::spawn(work).join().unwrap();
    }
}

#[test]
fn each_thread_has_its_own_simulator_of_a_shared_machine() {
    let machine = kinds()[0]();
    let set = machine.linker().link([&returning("f", 1)]).unwrap();
    // SAFETY: it only sets the fuel.
    unsafe { machine.with_simulator(|sim| sim.set_fuel(Some(0))) };
    let elsewhere = thread::scope(|scope| scope.spawn(|| run(&set, "f", 0)).join().unwrap());
    assert_eq!(elsewhere, 1);
    drop(machine);
    // SAFETY: it returns a number.
    assert!(unsafe { set.functions()[0].call::<u64>(()) }.is_err());
}
