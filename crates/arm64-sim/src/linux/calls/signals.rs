//! The signals that a program sends to itself, as `abort` does. No handler is ever called.

use super::PROCESS;
use super::caller::{Caller, Errno, Outcome, require};

const SIGKILL: u8 = 9;
pub(super) const SIGPIPE: u8 = 13;
const SIGSTOP: u8 = 19;
/// SIGCHLD, SIGCONT, the four that stop a program, SIGURG and SIGWINCH. By default they end none.
const HARMLESS: [u8; 8] = [17, 18, 19, 20, 21, 22, 23, 28];

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;

/// A `sigaction`: the handler, the flags, the restorer and the mask.
type Action = [u64; 4];

pub(super) struct Signals {
    /// By the signals' numbers, which start at 1.
    actions: [Action; 65],
    blocked: u64,
    pending: u64,
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            actions: [[SIG_DFL, 0, 0, 0]; 65],
            blocked: 0,
            pending: 0,
        }
    }
}

const fn bit(signal: u8) -> u64 {
    1 << (signal - 1)
}

fn checked(signal: i32) -> Outcome<u8> {
    require((1..=64).contains(&signal), Errno::EINVAL).map(|()| signal as u8)
}

impl Signals {
    fn handler(&self, signal: u8) -> u64 {
        self.actions[usize::from(signal)][0]
    }

    pub fn raise(&mut self, signal: u8) {
        self.pending |= bit(signal);
    }

    /// Delivers the signals that are not blocked, and gives one that ends the program.
    pub fn take_fatal(&mut self) -> Option<u8> {
        let due = self.pending & !self.blocked;
        if due == 0 {
            return None;
        }
        self.pending &= !due;
        (1..=64).find(|&signal| {
            due & bit(signal) != 0 && self.handler(signal) == SIG_DFL && !HARMLESS.contains(&signal)
        })
    }

    /// `receivers` are the IDs of a process, of a thread, or of both.
    pub fn kill(&mut self, receivers: &[i32], signal: i32) -> Outcome {
        let is_own = receivers.iter().all(|&id| id as u64 == PROCESS);
        require(is_own, Errno::ENOSYS)?;
        if signal != 0 {
            let signal = checked(signal)?;
            // The program must not take it that its handler has run.
            require(self.handler(signal) <= SIG_IGN, Errno::ENOSYS)?;
            self.raise(signal);
        }
        Ok(0)
    }

    pub fn sigaction(
        &mut self,
        caller: &mut Caller,
        signal: i32,
        new: u64,
        old: u64,
        set_size: u64,
    ) -> Outcome {
        require(set_size == 8, Errno::EINVAL)?;
        let signal = checked(signal)?;
        let action = &mut self.actions[usize::from(signal)];
        let before = *action;
        if let Some(new) = caller.read_if_given(new)? {
            require(!matches!(signal, SIGKILL | SIGSTOP), Errno::EINVAL)?;
            *action = new;
        }
        caller.write_if_wanted(old, before)
    }

    pub fn sigprocmask(
        &mut self,
        caller: &mut Caller,
        how: i32,
        new: u64,
        old: u64,
        set_size: u64,
    ) -> Outcome {
        const SIG_BLOCK: i32 = 0;
        const SIG_UNBLOCK: i32 = 1;
        const SIG_SETMASK: i32 = 2;
        require(set_size == 8, Errno::EINVAL)?;
        let before = self.blocked;
        if let Some([set]) = caller.read_if_given(new)? {
            let blocked = match how {
                SIG_BLOCK => before | set,
                SIG_UNBLOCK => before & !set,
                SIG_SETMASK => set,
                _ => return Err(Errno::EINVAL),
            };
            self.blocked = blocked & !(bit(SIGKILL) | bit(SIGSTOP));
        }
        caller.write_if_wanted(old, [before])
    }
}
