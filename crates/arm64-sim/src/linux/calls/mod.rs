//! The system calls. Their numbers, flags and structures are those of Linux for AArch64.

mod caller;
mod clocks;
mod memory;
mod process;
mod signals;
mod streams;
#[cfg(feature = "sve")]
mod vectors;

use arm64_asm::registers::{X0, X1, X2, X3, X4, X5, X8};

use crate::{Event, Simulator};
use caller::{Caller, Errno, Outcome};
use clocks::Clocks;
use memory::Mappings;
pub(super) use memory::protection;
use signals::Signals;
pub(super) use streams::Streams;

/// The ID of the process, and of its only thread.
const PROCESS: u64 = 1000;
/// The ID of its user and of its group.
pub(super) const USER: u64 = 1000;

/// What the kernel keeps for a process.
pub(super) struct Kernel {
    streams: Streams,
    mappings: Mappings,
    clocks: Clocks,
    signals: Signals,
}

impl Kernel {
    pub fn new(streams: Streams, heap: u64) -> Self {
        Self {
            streams,
            mappings: Mappings::new(heap),
            clocks: Clocks::start(),
            signals: Signals::default(),
        }
    }

    /// Makes the call that the registers describe.
    pub fn serve(&mut self, sim: &mut Simulator) {
        let [number, arguments @ ..] =
            [X8, X0, X1, X2, X3, X4, X5].map(|it| sim.registers().get(it));
        let outcome = self.dispatch(&mut Caller { sim }, number as u32, arguments);
        if outcome == Err(Errno::EPIPE) {
            self.signals.raise(signals::SIGPIPE);
        }
        sim.set_result(outcome.unwrap_or_else(|errno| (errno as u64).wrapping_neg()));
        if let Some(signal) = self.signals.take_fatal() {
            sim.end_program(Event::Killed(signal));
        }
    }

    fn dispatch(&mut self, caller: &mut Caller, number: u32, arguments: [u64; 6]) -> Outcome {
        let [a, b, c, d, _, f] = arguments;
        // An `int` is the lower half of its register, whatever the upper holds.
        let int = |value: u64| value as i32;
        match number {
            25 => self.streams.fcntl(int(a), int(b)),
            29 => self.streams.ioctl(caller, int(a), int(b), c),
            57 => self.streams.close(int(a)),
            62 => self.streams.lseek(int(a)),
            63 => self.streams.read(caller, int(a), &[[b, c]]),
            64 => self.streams.write(caller, int(a), &[[b, c]]),
            65 => self.streams.readv(caller, int(a), b, c),
            66 => self.streams.writev(caller, int(a), b, c),
            73 => self.streams.ppoll(caller, a, int(b), c),
            79 => self.streams.fstatat(caller, int(a), b, c, int(d)),
            80 => self.streams.fstat(caller, int(a), b),
            // exit, exit_group
            93 | 94 => process::exit(caller, a),
            // set_tid_address, getpid, gettid
            96 | 172 | 178 => Ok(PROCESS),
            98 => self.clocks.futex(caller, a, int(b), int(c), d),
            101 => clocks::nanosleep(caller, a),
            113 => self.clocks.gettime(caller, int(a), b),
            114 => self.clocks.getres(caller, int(a), b),
            115 => self.clocks.sleep(caller, int(a), int(b), c),
            // sched_yield
            124 => Ok(0),
            // kill, tkill
            129 | 130 => self.signals.kill(&[int(a)], int(b)),
            // tgkill
            131 => self.signals.kill(&[int(a), int(b)], int(c)),
            134 => self.signals.sigaction(caller, int(a), b, c, d),
            135 => self.signals.sigprocmask(caller, int(a), b, c, d),
            160 => process::uname(caller, a),
            #[cfg(feature = "sve")]
            167 => vectors::prctl(caller, int(a), b),
            169 => clocks::gettimeofday(caller, a, b),
            // getppid
            173 => Ok(1),
            // getuid, geteuid, getgid, getegid
            174..=177 => Ok(USER),
            214 => Ok(self.mappings.brk(caller, a)),
            215 => self.mappings.munmap(caller, a, b),
            222 => self.mappings.mmap(caller, a, b, int(c), int(d), f),
            226 => memory::mprotect(caller, a, b, int(c)),
            233 => memory::madvise(caller, a, b, int(c)),
            261 => process::prlimit(caller, int(a), int(b), c, d),
            278 => process::getrandom(caller, a, b, int(c)),
            _ => Err(Errno::ENOSYS),
        }
    }
}
