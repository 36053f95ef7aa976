//! Executes one word on the processor, from a whole state to a whole state.

pub mod map;
mod signals;
mod trampoline;

use std::arch::asm;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{mem, process, ptr, slice};

use arm64_disasm::effects::Register;
use arm64_disasm::{Feature, FeatureSet};
pub use signals::Signal;

use super::state::{GRANULE, State, ZA_ON};
use map::{ENTRY, LARGE_ARENA, PAGE, REGION, SAVED, SMALL_ARENA, WORD};

const PR_SVE_SET_VL: i32 = 50;
const PR_SET_TAGGED_ADDR_CTRL: i32 = 55;
const PR_SME_SET_VL: i32 = 63;
const PROT_MTE: i32 = 0x20;
/// Tagged addresses, without checks. `irg` may choose only the tag 1, so it is not random.
const TAG_CONTROL: usize = 1 | 1 << 1 << 3;

/// The register with the number of a system call, and the only call that is made.
pub const SYSTEM_CALL: (Register, u64) = (Register::X(8), libc::SYS_getpid as u64);

pub fn is_system_call(word: u32) -> bool {
    word & 0xffe0_001f == 0xd400_0001
}

#[derive(Clone, PartialEq)]
pub struct Outcome {
    pub state: State,
    /// `None` if control went on to the next instruction.
    pub signal: Option<Signal>,
    pub has_called_system: bool,
}

/// The addresses are fixed, so there is one at a time.
pub struct Machine {
    _turn: MutexGuard<'static, ()>,
    features: FeatureSet,
    word: u32,
    vector_bytes: usize,
}

impl Machine {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static MAPPED: Once = Once::new();
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        MAPPED.call_once(map_region);
        signals::install();
        assert_eq!(control_thread(PR_SET_TAGGED_ADDR_CTRL, TAG_CONTROL), 0);
        Self {
            _turn: turn,
            features: FeatureSet::host().unwrap(),
            word: 0,
            vector_bytes: 0,
        }
    }

    /// Sets the word that is run, and the one before it.
    pub fn load(&mut self, preparation: u32, word: u32) {
        assert!(!super::words::is_semihosting(word));
        self.word = word;
        let words = pointer(WORD - 4).cast::<[u32; 2]>();
        // SAFETY: the page is mapped, and only the one machine uses it. QEMU sees a write through
        // the mapping that it executes, without a flush.
        unsafe { words.write_volatile([preparation, word]) };
    }

    /// # Safety
    ///
    /// From this state, the word must access and jump to nothing that is mapped outside
    /// [`REGION`].
    pub unsafe fn run(&mut self, mut state: State) -> Outcome {
        let (calls_system, first) = (is_system_call(self.word), state.get(Register::X(0)));
        assert!(!calls_system || state.get(SYSTEM_CALL.0) == SYSTEM_CALL.1);
        self.set_vector_bytes(state.vector_bytes);
        let had_matrix = state.svcr() & ZA_ON != 0;
        let length = state.memory.len() - state.tags;
        let arena = match length <= PAGE as usize {
            true => SMALL_ARENA.start,
            false => LARGE_ARENA.start,
        };
        let (data, tags) = state.memory.split_at_mut(length);
        let granules = || (arena..).step_by(GRANULE);

        // SAFETY: the arena is mapped with tags, only the one machine uses it, and no reference to
        // it lives while the word runs. The trampoline keeps the calling convention, and accesses
        // as many bytes as a state has at this vector length. The caller answers for the word.
        let signal = unsafe {
            slice::from_raw_parts_mut(pointer(arena), length).copy_from_slice(data);
            (tags.iter().zip(granules())).for_each(|(&tag, address)| store_tag(address, tag));
            let entry: extern "C" fn(*mut u8) = mem::transmute(pointer(ENTRY));
            let signal = signals::catch(|| entry(state.registers.as_mut_ptr()));
            data.copy_from_slice(slice::from_raw_parts(pointer(arena), length));
            (tags.iter_mut().zip(granules())).for_each(|(tag, address)| *tag = load_tag(address));
            signal
        };
        // Turning ZA off loses what it and ZT0 held.
        if had_matrix && state.svcr() & ZA_ON == 0 {
            state.bytes_mut(Register::Za).fill(0);
            state.bytes_mut(Register::Zt0).fill(0);
        }
        // The result is the system's doing, and shows only that the call was made.
        let has_called_system =
            calls_system && state.get(Register::X(0)) == u64::from(process::id());
        if has_called_system {
            state.set(Register::X(0), first);
        }
        Outcome {
            state,
            signal,
            has_called_system,
        }
    }

    /// Whether the processor has the register.
    pub fn has(&self, register: Register) -> bool {
        match register {
            Register::Fpmr => self.features.contains(Feature::Fpmr),
            Register::Zt0 => self.features.contains(Feature::Sme2),
            _ => true,
        }
    }

    fn set_vector_bytes(&mut self, bytes: usize) {
        if mem::replace(&mut self.vector_bytes, bytes) != bytes {
            for option in [PR_SVE_SET_VL, PR_SME_SET_VL] {
                assert_eq!(control_thread(option, bytes), bytes as i32);
            }
        }
    }
}

fn control_thread(option: i32, value: usize) -> i32 {
    // SAFETY: these options take one integer, and no Rust code holds a scalable vector or a tag.
    unsafe { libc::prctl(option, value, 0_usize, 0_usize, 0_usize) }
}

fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

fn map_region() {
    use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
    let map = |range: Range<u64>, protection, flags| {
        let (start, flags) = (
            pointer(range.start).cast(),
            MAP_PRIVATE | MAP_ANONYMOUS | flags,
        );
        // SAFETY: only parts of the region are replaced, after all of it was found free.
        let mapped = unsafe { libc::mmap(start, map::length(&range), protection, flags, -1, 0) };
        assert_eq!(mapped, start, "cannot map {range:#x?}");
    };
    let data = PROT_READ | PROT_WRITE;
    map(REGION, libc::PROT_NONE, 0);
    map(ENTRY..ENTRY + 2 * PAGE, data | PROT_EXEC, MAP_FIXED);
    map(SAVED..SAVED + PAGE, data, MAP_FIXED);
    map(SMALL_ARENA, data | PROT_MTE, MAP_FIXED);
    map(LARGE_ARENA, data | PROT_MTE, MAP_FIXED);
    let code = trampoline::assemble();
    // SAFETY: the code ends in the second of its two pages.
    unsafe { ptr::copy_nonoverlapping(code.as_ptr(), pointer(ENTRY), code.len()) };
}

/// # Safety
///
/// `address` must be a granule of an arena.
unsafe fn store_tag(address: u64, tag: u8) {
    let tagged = address | u64::from(tag & 15) << 56;
    // SAFETY: the caller's promise.
    unsafe { asm!(".arch_extension memtag", "stg {0}, [{0}]", in(reg) tagged) };
}

/// # Safety
///
/// `address` must be a granule of an arena.
unsafe fn load_tag(mut address: u64) -> u8 {
    // SAFETY: the caller's promise.
    unsafe { asm!(".arch_extension memtag", "ldg {0}, [{0}]", inout(reg) address) };
    (address >> 56) as u8 * 0x11
}
