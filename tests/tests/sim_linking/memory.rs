//! The heap that linking takes. arm64-jit's tests count the code memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use arm64_tests::process::rerun_alone;
use arm64_tests::property::effort;

use crate::{calling, machines, returning, run};

thread_local! {
    /// The bytes that this thread has allocated and not freed, and all that it has allocated.
    static BYTES: Cell<(isize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each request is passed on as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn count(bytes: isize) {
    let (live, total) = BYTES.get();
    BYTES.set((live + bytes, total + bytes.max(0) as usize));
}

/// With `ARM64_TEST_EFFORT=500` these are a million.
#[test]
fn redefinitions_take_bounded_memory() {
    // Other tests' code would share the process's tables, and move this one's to new addresses.
    if let Some(output) = rerun_alone() {
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{output:?}");
    }
    for machine in machines() {
        let linker = machine.linker();
        linker.declare_replaceable("f").unwrap();
        linker.link([&returning("base", 0)]).unwrap();
        let versions = [1, 2, 3].map(|addend| calling("f", "base", addend));
        linker.link([&versions[0]]).unwrap();
        let caller = linker.link([&calling("g", "f", 10)]).unwrap();
        let redefine = |round: u32| {
            // SAFETY: each version takes a number and returns one, and nothing is running.
            unsafe {
                let new = linker.redefine([&versions[round as usize % 3]]).unwrap();
                linker.free(&new.replaced).unwrap();
            }
            assert_eq!(run(&caller, "g", 0), 11 + u64::from(round % 3));
        };
        (0..300).for_each(redefine);
        let (before, _) = BYTES.get();
        (0..2000 * effort()).for_each(redefine);
        let growth = BYTES.get().0 - before;
        assert!(growth < 32 << 10, "{growth} bytes");
    }
}

#[test]
fn a_long_chain_links_in_memory_that_is_linear() {
    for machine in machines() {
        let bytes_for = |count: u64| {
            let link = |n: u64| calling(&format!("f{n}"), &format!("f{}", n + 1), 1);
            let last = returning(&format!("f{count}"), 0);
            let codes = Vec::from_iter((0..count).map(link).chain([last]));
            let (_, before) = BYTES.get();
            let set = machine.linker().link(&codes).unwrap();
            let bytes = BYTES.get().1 - before;
            assert_eq!(run(&set, "f0", 0), count);
            bytes
        };
        let (small, large) = (bytes_for(500), bytes_for(4000));
        assert!(large < 12 * small, "{small} and {large} bytes");
    }
}
