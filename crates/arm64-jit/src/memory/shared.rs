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
/// limit on the size, use a [`CodeMemory`] of your own.
///
/// # Errors
///
/// See [`Error`]: the host must be AArch64, have every feature that the code needs, and be the
/// [platform](Code::platform) that it was made for.
pub fn install(code: &Code) -> Result<Function, Error> {
    let install_in = |memory| get_or_create(memory)?.install(code);
    let [earlier @ .., last] = &MEMORIES;
    (earlier.iter().map(install_in))
        .find(|result| !matches!(result, Err(Error::Full { .. })))
        .unwrap_or_else(|| install_in(last))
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
