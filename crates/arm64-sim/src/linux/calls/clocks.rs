//! Telling the time, and waiting.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::caller::{Caller, Errno, Outcome, require};

const CLOCK_REALTIME: i32 = 0;
const CLOCK_MONOTONIC: i32 = 1;

pub(super) struct Clocks {
    start: Instant,
}

impl Clocks {
    pub fn start() -> Self {
        let start = Instant::now();
        Self { start }
    }

    fn now(&self, clock: i32) -> Outcome<Duration> {
        match clock {
            // The real time, its coarse form and TAI.
            CLOCK_REALTIME | 5 | 11 => Ok(real_time()),
            // Processor time; and the raw, coarse and boot-time forms of the monotonic clock.
            CLOCK_MONOTONIC | 2 | 3 | 4 | 6 | 7 => Ok(self.start.elapsed()),
            _ => Err(Errno::EINVAL),
        }
    }

    pub fn gettime(&self, caller: &mut Caller, clock: i32, result: u64) -> Outcome {
        let now = self.now(clock)?;
        (caller.write_words(result, [now.as_secs(), now.subsec_nanos().into()])).map(|()| 0)
    }

    pub fn getres(&self, caller: &mut Caller, clock: i32, result: u64) -> Outcome {
        self.now(clock)?;
        caller.write_if_wanted(result, [0, 1])
    }

    /// `clock_nanosleep`
    pub fn sleep(&self, caller: &mut Caller, clock: i32, flags: i32, time: u64) -> Outcome {
        const TIMER_ABSTIME: i32 = 1;
        let (now, time) = (self.now(clock)?, duration(caller, time)?);
        thread::sleep(match flags & TIMER_ABSTIME {
            0 => time,
            _ => time.saturating_sub(now),
        });
        Ok(0)
    }

    /// There is one thread, so nobody is woken, and only its timeout ends a wait.
    pub fn futex(
        &self,
        caller: &mut Caller,
        address: u64,
        operation: i32,
        expected: i32,
        timeout: u64,
    ) -> Outcome {
        const WAIT: i32 = 0;
        const WAKE: i32 = 1;
        const WAIT_BITSET: i32 = 9;
        const WAKE_BITSET: i32 = 10;
        const PRIVATE: i32 = 128;
        const REALTIME: i32 = 256;
        let is_absolute = match operation & !(PRIVATE | REALTIME) {
            WAKE | WAKE_BITSET => return Ok(0),
            WAIT => false,
            WAIT_BITSET => true,
            _ => return Err(Errno::ENOSYS),
        };
        let mut value = [0; 4];
        caller.read(address, &mut value)?;
        require(value == expected.to_le_bytes(), Errno::EAGAIN)?;
        require(timeout != 0, Errno::ENOSYS)?;
        let clock = match operation & REALTIME {
            0 => CLOCK_MONOTONIC,
            _ => CLOCK_REALTIME,
        };
        self.sleep(caller, clock, is_absolute.into(), timeout)?;
        Err(Errno::ETIMEDOUT)
    }
}

pub(super) fn nanosleep(caller: &mut Caller, time: u64) -> Outcome {
    thread::sleep(duration(caller, time)?);
    Ok(0)
}

pub(super) fn gettimeofday(caller: &mut Caller, result: u64, zone: u64) -> Outcome {
    let now = real_time();
    caller.write_if_wanted(result, [now.as_secs(), now.subsec_micros().into()])?;
    caller.write_if_wanted(zone, [0])
}

fn real_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Reads a `timespec`.
fn duration(caller: &mut Caller, address: u64) -> Outcome<Duration> {
    let [seconds, nanoseconds] = caller.read_words(address)?;
    require(
        seconds as i64 >= 0 && nanoseconds < 1_000_000_000,
        Errno::EINVAL,
    )?;
    Ok(Duration::new(seconds, nanoseconds as u32))
}
