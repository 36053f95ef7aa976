//! The code memory of the whole process.

use std::sync::OnceLock;

use arm64_asm::Code;

use crate::os::Lock;
use crate::{CodeMemory, Error, Function, Options};

/// Each is made when all before it are full, up to 4 GiB of code.
static MEMORIES: [OnceLock<CodeMemory>; 32] = [const { OnceLock::new() }; 32];

/// Makes `code` executable for every thread, in memory that the whole process shares.
///
/// The first 128 MiB of functions are within `b` and `bl` of each other. For guarded pages or a
/// limit on the size, use a [`CodeMemory`] of your own. Code of about 128 MiB gets a range to
/// itself.
///
/// # Errors
///
/// See [`Error`]: the host must be AArch64, have every feature that the code needs, and be the
/// [platform](Code::platform) that it was made for.
pub fn install(code: &Code) -> Result<Function, Error> {
    in_shared_memory(code.alignment(), None, |memory| memory.install(code))
}

/// Has `install` try the ranges until one is not full, first the one that holds the address `near`.
pub(crate) fn in_shared_memory<T>(
    alignment: usize,
    near: Option<u64>,
    install: impl Fn(&CodeMemory) -> Result<T, Error>,
) -> Result<T, Error> {
    let preferred = near.and_then(|address| {
        let holds = |memory: &CodeMemory| memory.arena.lock().holds(address);
        (MEMORIES.iter().map_while(OnceLock::get)).position(holds)
    });
    let first = preferred.unwrap_or(0);
    let mut result = install(get_or_create(&MEMORIES[first])?);
    for memory in MEMORIES[..first].iter().chain(&MEMORIES[first + 1..]) {
        let Err(Error::Full { needed, .. }) = result else {
            break;
        };
        // With its trap, its padding and any unwind tables, the largest code fits in none of them.
        let capacity = needed + alignment;
        if capacity > CodeMemory::MAX_CAPACITY {
            return install(&CodeMemory::of_any_size(Options::new().capacity(capacity))?);
        }
        result = install(get_or_create(memory)?);
    }
    result
}

fn get_or_create(slot: &OnceLock<CodeMemory>) -> Result<&CodeMemory, Error> {
    // A hardened application on macOS may get only one region, so two threads must not race.
    static CREATING: Lock<()> = Lock::new(());

    if let Some(memory) = slot.get() {
        return Ok(memory);
    }
    let _creating = CREATING.lock();
    match slot.get() {
        Some(memory) => Ok(memory),
        None => CodeMemory::new(Options::new()).map(|memory| slot.get_or_init(|| memory)),
    }
}
