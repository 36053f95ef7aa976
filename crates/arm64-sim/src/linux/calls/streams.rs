//! The three standard streams, which are the only files that a program has.

use std::io::{self, ErrorKind, Read, Write};

use super::caller::{Caller, Errno, Outcome, require};
use super::{USER, clocks};
use crate::Access;

/// The most bytes that are held at once. It is the capacity of a pipe.
const PIECE: usize = 64 << 10;
/// The most bytes that Linux moves in one call.
const LONGEST_TRANSFER: u64 = 0x7fff_f000;
const MOST_BUFFERS: u64 = 1024;
const MOST_POLLED: i32 = 1024;

/// An address and a length, as in an `iovec`.
type Buffer = [u64; 2];

pub(in crate::linux) struct Streams {
    pub input: Box<dyn Read>,
    pub outputs: [Box<dyn Write>; 2],
    pub are_terminals: [bool; 3],
    are_open: [bool; 3],
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            input: Box::new(io::empty()),
            outputs: [Box::new(io::sink()), Box::new(io::sink())],
            are_terminals: [false; 3],
            are_open: [true; 3],
        }
    }
}

impl Streams {
    /// Which of the three a descriptor is.
    fn find(&self, descriptor: i32) -> Outcome<usize> {
        let index = descriptor as usize;
        require(self.are_open.get(index) == Some(&true), Errno::EBADF).map(|()| index)
    }

    pub(super) fn close(&mut self, descriptor: i32) -> Outcome {
        self.are_open[self.find(descriptor)?] = false;
        Ok(0)
    }

    pub(super) fn lseek(&self, descriptor: i32) -> Outcome {
        self.find(descriptor).and(Err(Errno::ESPIPE))
    }

    pub(super) fn fcntl(&self, descriptor: i32, command: i32) -> Outcome {
        const F_GETFD: i32 = 1;
        const F_GETFL: i32 = 3;
        const O_WRONLY: u64 = 1;
        match (self.find(descriptor)?, command) {
            (_, F_GETFD) | (0, F_GETFL) => Ok(0),
            (_, F_GETFL) => Ok(O_WRONLY),
            _ => Err(Errno::ENOSYS),
        }
    }

    /// Answers the two requests by which C libraries recognise a terminal.
    pub(super) fn ioctl(
        &self,
        caller: &mut Caller,
        descriptor: i32,
        request: i32,
        result: u64,
    ) -> Outcome {
        const TCGETS: i32 = 0x5401;
        const TIOCGWINSZ: i32 = 0x5413;
        require(self.are_terminals[self.find(descriptor)?], Errno::ENOTTY)?;
        match request {
            TCGETS => {
                // ICRNL; OPOST and ONLCR; CS8, CREAD and 38400 baud; ISIG, ICANON and ECHO.
                let modes = [0x100_u32, 0x5, 0xbf, 0xb].map(u32::to_le_bytes);
                caller.write(result, &[modes.as_flattened(), &[0; 20]].concat())?;
            }
            // The size is unknown.
            TIOCGWINSZ => caller.write_words(result, [0])?,
            _ => return Err(Errno::ENOSYS),
        }
        Ok(0)
    }

    pub(super) fn fstat(&self, caller: &mut Caller, descriptor: i32, result: u64) -> Outcome {
        const S_IFIFO: u64 = 0o010_000;
        const S_IFCHR: u64 = 0o020_000;
        let index = self.find(descriptor)?;
        let kind = match self.are_terminals[index] {
            true => S_IFCHR,
            false => S_IFIFO,
        };
        let mut status = [0; 16];
        // The inode; the mode and the links; the user and the group; the size of a block.
        status[1] = index as u64 + 1;
        status[2] = kind | 0o600 | 1 << 32;
        status[3] = USER | USER << 32;
        status[7] = 4096;
        caller.write_words(result, status).map(|()| 0)
    }

    /// Only with an empty path, which is how some versions of glibc ask for `fstat`.
    pub(super) fn fstatat(
        &self,
        caller: &mut Caller,
        descriptor: i32,
        path: u64,
        result: u64,
        flags: i32,
    ) -> Outcome {
        const AT_EMPTY_PATH: i32 = 0x1000;
        let mut first = [0];
        caller.read(path, &mut first)?;
        require(first == [0] && flags & AT_EMPTY_PATH != 0, Errno::ENOSYS)?;
        self.fstat(caller, descriptor, result)
    }

    /// An open stream is always ready: the call that uses it does the waiting.
    pub(super) fn ppoll(
        &self,
        caller: &mut Caller,
        list: u64,
        count: i32,
        timeout: u64,
    ) -> Outcome {
        const READABLE: u16 = 0x1 | 0x40;
        const WRITABLE: u16 = 0x4 | 0x100;
        const POLLNVAL: u16 = 0x20;
        require((0..=MOST_POLLED).contains(&count), Errno::EINVAL)?;
        let mut ready = 0;
        for address in (0..count as u64).map(|index| list.wrapping_add(8 * index)) {
            let [entry] = caller.read_words(address)?;
            let (descriptor, wanted) = (entry as i32, (entry >> 32) as u16);
            let events = match self.find(descriptor) {
                Ok(0) => wanted & READABLE,
                Ok(_) => wanted & WRITABLE,
                Err(_) if descriptor < 0 => 0,
                Err(_) => POLLNVAL,
            };
            caller.write(address.wrapping_add(6), &events.to_le_bytes())?;
            ready += u64::from(events != 0);
        }
        if ready == 0 {
            // Nothing could end a wait without a timeout.
            require(timeout != 0, Errno::ENOSYS)?;
            clocks::nanosleep(caller, timeout)?;
        }
        Ok(ready)
    }

    pub(super) fn readv(
        &mut self,
        caller: &mut Caller,
        from: i32,
        list: u64,
        count: u64,
    ) -> Outcome {
        let buffers = buffers(caller, list, count)?;
        self.read(caller, from, &buffers)
    }

    pub(super) fn writev(
        &mut self,
        caller: &mut Caller,
        to: i32,
        list: u64,
        count: u64,
    ) -> Outcome {
        let buffers = buffers(caller, list, count)?;
        self.write(caller, to, &buffers)
    }

    /// Reads once, as from a pipe.
    pub(super) fn read(&mut self, caller: &mut Caller, from: i32, buffers: &[Buffer]) -> Outcome {
        require(self.find(from)? == 0, Errno::EBADF)?;
        // A length may overstate its buffer, if less input comes. No byte is taken and then lost.
        let (mut room, mut size) = (Vec::new(), 0);
        for (address, length) in pieces(buffers) {
            if size + length > PIECE {
                break;
            }
            let usable = caller.usable(address, length, Access::Write);
            room.push((address, usable));
            size += usable;
            if usable < length {
                require(size != 0, Errno::EFAULT)?;
                break;
            }
        }
        if size == 0 {
            return Ok(0);
        }
        let mut bytes = vec![0; size];
        let count = loop {
            match self.input.read(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => break outcome.map_err(errno)?,
            }
        };
        let mut rest = &bytes[..count];
        for (address, length) in room {
            let part;
            (part, rest) = rest.split_at(length.min(rest.len()));
            caller.write(address, part)?;
        }
        Ok(count as u64)
    }

    pub(super) fn write(&mut self, caller: &mut Caller, to: i32, buffers: &[Buffer]) -> Outcome {
        let index = self.find(to)?.checked_sub(1).ok_or(Errno::EBADF)?;
        let (output, mut done) = (&mut self.outputs[index], 0);
        for (address, length) in pieces(buffers) {
            let mut bytes = vec![0; length];
            let written = caller.read(address, &mut bytes).and_then(|()| {
                (output.write_all(&bytes).and_then(|()| output.flush())).map_err(errno)
            });
            match written {
                Ok(()) => done += length as u64,
                Err(errno) if done == 0 => return Err(errno),
                Err(_) => break,
            }
        }
        Ok(done)
    }
}

fn buffers(caller: &mut Caller, list: u64, count: u64) -> Outcome<Vec<Buffer>> {
    require(count <= MOST_BUFFERS, Errno::EINVAL)?;
    ((0..count).map(|index| caller.read_words(list.wrapping_add(16 * index)))).collect()
}

/// The addresses and lengths of as much of `buffers` as one call moves.
pub(super) fn pieces(buffers: &[Buffer]) -> impl Iterator<Item = (u64, usize)> {
    let mut left = LONGEST_TRANSFER;
    buffers.iter().flat_map(move |&[address, length]| {
        let length = length.min(left);
        left -= length;
        let piece = move |at: u64| (address.wrapping_add(at), PIECE.min((length - at) as usize));
        (0..length).step_by(PIECE).map(piece)
    })
}

fn errno(error: io::Error) -> Errno {
    match error.kind() {
        ErrorKind::BrokenPipe => Errno::EPIPE,
        ErrorKind::StorageFull => Errno::ENOSPC,
        ErrorKind::WouldBlock => Errno::EAGAIN,
        _ => Errno::EIO,
    }
}
