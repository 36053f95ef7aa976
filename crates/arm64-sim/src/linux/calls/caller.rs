//! The program as a system call sees it: memory behind pointers that may be wrong.

use crate::{Access, Simulator};

/// The kernel's numbers for errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::upper_case_acronyms, reason = "they have the kernel's names")]
pub(super) enum Errno {
    EIO = 5,
    EBADF = 9,
    EAGAIN = 11,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EEXIST = 17,
    EINVAL = 22,
    ENOTTY = 25,
    ENOSPC = 28,
    ESPIPE = 29,
    EPIPE = 32,
    ENOSYS = 38,
    ETIMEDOUT = 110,
}

pub(super) type Outcome<T = u64> = Result<T, Errno>;

pub(super) fn require(holds: bool, otherwise: Errno) -> Outcome<()> {
    holds.then_some(()).ok_or(otherwise)
}

pub(super) struct Caller<'a> {
    pub sim: &'a mut Simulator,
}

impl Caller<'_> {
    /// How many of the `size` bytes at `address` the program itself could access.
    pub fn usable(&mut self, address: u64, size: usize, access: Access) -> usize {
        self.sim.accessible(address, size, access)
    }

    fn admit(&mut self, address: u64, size: usize, access: Access) -> Outcome<()> {
        require(self.usable(address, size, access) == size, Errno::EFAULT)
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Outcome<()> {
        self.admit(address, bytes.len(), Access::Read)?;
        self.sim.read(address, bytes).map_err(|_| Errno::EFAULT)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.admit(address, bytes.len(), Access::Write)?;
        self.sim.write(address, bytes).map_err(|_| Errno::EFAULT)
    }

    pub fn read_words<const N: usize>(&mut self, address: u64) -> Outcome<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_le_bytes))
    }

    pub fn write_words<const N: usize>(&mut self, address: u64, words: [u64; N]) -> Outcome<()> {
        self.write(address, words.map(u64::to_le_bytes).as_flattened())
    }

    /// For an argument that may be null.
    pub fn read_if_given<const N: usize>(&mut self, address: u64) -> Outcome<Option<[u64; N]>> {
        (address != 0).then(|| self.read_words(address)).transpose()
    }

    /// For the last result of a call, which the caller may decline with null.
    pub fn write_if_wanted<const N: usize>(&mut self, address: u64, words: [u64; N]) -> Outcome {
        if address != 0 {
            self.write_words(address, words)?;
        }
        Ok(0)
    }
}
