//! System calls, by the numbers of the kernel's `asm-generic/unistd.h`.

use std::io;

use arm64_sim::asm::prelude::*;
use arm64_sim::linux::{Error, Output, Process};
use arm64_sim::{Event, FaultKind, Protection, Simulator};
use proptest::prelude::*;

use crate::{Guest, code, config, exit, simulator};

const EBADF: i64 = -9;
const EFAULT: i64 = -14;
const ENOTTY: i64 = -25;
const ENOSYS: i64 = -38;

#[test]
fn files_processes_and_networks_are_out_of_reach() {
    let mut guest = Guest::new(Process::new());
    let path = guest.buffer(b"Cargo.toml\0");
    // mkdirat, unlinkat, openat, readlinkat, fstatat, socket, connect, clone, execve, statx
    for number in [34, 35, 56, 78, 79, 198, 203, 220, 221, 291] {
        let current_folder = -100_i64 as u64;
        assert_eq!(
            guest.call(number, &[current_folder, path]),
            ENOSYS,
            "{number}"
        );
    }
    // A file's pages, and a signal to another process.
    assert_eq!(guest.call(222, &[0, 4096, 1, 2, 0]), ENOSYS);
    assert_eq!(guest.call(129, &[1, 0]), ENOSYS);
    assert_eq!(guest.call(64, &[3, path, 1]), EBADF);
}

#[test]
fn a_call_has_only_the_programs_own_access_to_memory() {
    let output = Output::new();
    let mut guest = Guest::new(Process::new().stdin(&b"abcdef"[..]).stdout(output.clone()));
    let constant = guest.sim.allocate(b"1234", Protection::Read).unwrap();
    let buffer = guest.buffer(b"....");
    assert_eq!(guest.call(63, &[0, constant, 4]), EFAULT);
    assert_eq!(guest.call(64, &[1, 0, 4]), EFAULT);
    // The input that does not fit is kept for the next call.
    for expected in [4, 2, 0] {
        assert_eq!(guest.call(63, &[0, buffer, u64::MAX]), expected);
        assert_eq!(guest.call(64, &[1, buffer, expected as u64]), expected);
    }
    assert_eq!(output.take(), b"abcdef");
}

#[test]
fn only_a_terminal_has_modes() {
    let mut guest = Guest::new(Process::new().terminals([false, true, false]));
    let modes = guest.buffer(&[0; 36]);
    let answers = [0, 1, 2, 3].map(|descriptor| guest.call(29, &[descriptor, 0x5401, modes]));
    assert_eq!(answers, [ENOTTY, 0, ENOTTY, EBADF]);
}

#[test]
fn a_closed_pipe_kills_the_program_unless_it_ignores_that() {
    struct Closed;
    impl io::Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut guest = Guest::new(Process::new().stdout(Closed));
    let ignore = guest.buffer([1_u64, 0, 0, 0].map(u64::to_le_bytes).as_flattened());
    assert_eq!(
        guest.try_call(64, &[1, ignore, 1]).unwrap(),
        Event::Killed(13)
    );
    assert_eq!(guest.call(134, &[13, ignore, 0, 8]), 0);
    assert_eq!(guest.call(64, &[1, ignore, 1]), -32);
}

#[test]
fn nothing_runs_after_an_exit() {
    let mut guest = Guest::new(Process::new());
    assert_eq!(guest.try_call(94, &[0x1ff]).unwrap(), Event::Exited(255));
    assert_eq!(
        guest.sim.resume().unwrap_err().kind(),
        FaultKind::NotStarted
    );

    guest.sim.set_debugger(|_, _| {});
    let arguments = (3_u64, 0, 0, 0, 0, 0, 93_u64);
    let fault = guest
        .sim
        .call::<()>(guest.system_call, arguments)
        .unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Paused(Event::Exited(3)));
}

#[test]
fn the_environment_follows_the_arguments() {
    let mut sim = simulator();
    let entry = sim.install(&code(|asm| {
        asm.ldr(X0, SP.at(0));
        asm.add(X1, SP, X0.lsl(3));
        asm.ldr(X1, X1.at(16));
        asm.ldrb(W0, X1.at(2));
        exit(asm);
    }));
    let entry = entry.unwrap();
    let process = Process::new().arguments(["a", "b"]).environment(["C=7"]);
    process.start_at(&mut sim, entry).unwrap();
    assert_eq!(sim.resume().unwrap(), Event::Exited(b'7'));

    for (argument, cause) in [("\0".into(), "zero byte"), ("x".repeat(2 << 20), "quarter")] {
        let error = Process::new()
            .arguments([argument])
            .start_at(&mut sim, entry);
        assert!(error.unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn shared_memory_is_refused() {
    // SAFETY: no code runs.
    let mut sim = unsafe { Simulator::sharing_memory(Target::linux()) };
    assert_eq!(
        Process::new().serve_calls(&mut sim),
        Err(Error::SharedMemory)
    );
}

/// Every number that is served, but for those that wait.
fn number() -> impl Strategy<Value = u64> {
    let usual = vec![
        25, 29, 57, 62, 63, 64, 65, 66, 79, 80, 113, 114, 129, 130, 131, 134, 135, 160, 167, 169,
        214, 215, 222, 226, 233, 261, 278,
    ];
    prop::sample::select(usual)
}

fn argument() -> impl Strategy<Value = u64> {
    let bases = vec![
        0,
        MEMORY,
        0x55_0000_0000,
        0x7fff_0000_0000,
        1 << 48,
        1 << 56,
        1 << 63,
    ];
    let near = (
        prop::sample::select(bases),
        -2_i64..3,
        prop::sample::select(vec![1, 4096]),
    );
    prop_oneof![
        0..4_u64,
        0..64_u64,
        near.prop_map(|(base, count, unit)| base.wrapping_add_signed(count * unit)),
        any::<u64>(),
    ]
}

const MEMORY: u64 = 0x10_0000;

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn any_arguments_give_an_answer(
        calls in prop::collection::vec((number(), prop::array::uniform6(argument())), 40),
    ) {
        let mut guest = Guest::new(Process::new().stdin(io::repeat(1)));
        prop_assert_eq!(guest.call(222, &[MEMORY, 8192, 3, 0x32]), MEMORY as i64);
        for (number, arguments) in calls {
            let event = guest.try_call(number, &arguments).unwrap();
            prop_assert!(matches!(event, Event::Returned | Event::Killed(_)));
        }
    }
}
