//! What a program finds on its stack: from sp upwards, the number of arguments, the addresses of
//! the arguments and of the environment's variables, the auxiliary vector, and then the strings.

use super::calls::USER;
use super::{Error, Layout};
use crate::Simulator;
use crate::memory::pages::PAGE;

// The keys of the auxiliary vector, from the kernel's `linux/auxvec.h`.
const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_BASE: u64 = 7;
const AT_FLAGS: u64 = 8;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_PLATFORM: u64 = 15;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;
const AT_HWCAP2: u64 = 26;
const AT_HWCAP3: u64 = 29;
const AT_EXECFN: u64 = 31;

/// Gives sp, and the bytes of the auxiliary vector.
pub(super) fn fill(
    sim: &mut Simulator,
    arguments: &[Vec<u8>],
    environment: &[Vec<u8>],
    layout: &Layout,
) -> Result<(u64, Vec<u8>), Error> {
    // As in Linux, a program always has a name.
    let nameless = [Vec::new()];
    let arguments = match arguments {
        [] => &nameless,
        _ => arguments,
    };
    if arguments
        .iter()
        .chain(environment)
        .any(|it| it.contains(&0))
    {
        return Err(Error::Arguments("hold a zero byte"));
    }
    let mut strings = vec![0; 16];
    getrandom::fill(&mut strings).map_err(|_| Error::NoRandomBytes)?;
    let mut add = |string: &[u8]| {
        let offset = strings.len() as u64;
        strings.extend(string.iter().chain(&[0]));
        offset
    };
    let platform = add(b"aarch64");
    let lists = [arguments, environment].map(|list| Vec::from_iter(list.iter().map(|it| add(it))));
    strings.extend([0; 8]);

    let stack = sim.stack();
    let base = stack.end.saturating_sub(strings.len() as u64);
    // Without HWCAP_CPUID, since the registers that identify the processor are not simulated.
    let [hwcap, hwcap2, hwcap3] = sim.target().features().to_hwcaps();
    let auxiliary = [
        [AT_HWCAP, hwcap],
        [AT_PAGESZ, PAGE],
        [AT_CLKTCK, 100],
        [AT_PHDR, layout.headers.0],
        [AT_PHENT, 56],
        [AT_PHNUM, layout.headers.1],
        [AT_BASE, 0],
        [AT_FLAGS, 0],
        [AT_ENTRY, layout.entry],
        [AT_UID, USER],
        [AT_EUID, USER],
        [AT_GID, USER],
        [AT_EGID, USER],
        [AT_SECURE, 0],
        [AT_RANDOM, base],
        [AT_HWCAP2, hwcap2],
        [AT_HWCAP3, hwcap3],
        [AT_EXECFN, base + lists[0][0]],
        [AT_PLATFORM, base + platform],
        [AT_NULL, 0],
    ];
    let auxiliary = Vec::from_iter(auxiliary.iter().flatten().flat_map(|it| it.to_le_bytes()));
    let pointers = (lists.iter()).flat_map(|list| list.iter().map(|at| base + at).chain([0]));
    let words = [arguments.len() as u64].into_iter().chain(pointers);
    let table = Vec::from_iter(words.flat_map(u64::to_le_bytes).chain(auxiliary.clone()));

    let sp = base.saturating_sub(table.len() as u64) & !15;
    if stack.end - sp > (stack.end - stack.start) / 4 {
        return Err(Error::Arguments("take more than a quarter of the stack"));
    }
    for (address, bytes) in [(base, strings), (sp, table)] {
        sim.write(address, &bytes).expect("this is on the stack");
    }
    Ok((sp, auxiliary))
}
