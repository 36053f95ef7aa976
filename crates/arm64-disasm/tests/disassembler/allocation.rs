//! Neither decoding nor printing allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Write;
use std::hint::black_box;

use arm64_disasm::internal::candidates;
use arm64_disasm::{decode, decode_without_aliases};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn no_encoding_allocates() {
    let mut text = black_box(String::with_capacity(256));
    let before = ALLOCATIONS.get();
    assert_ne!(before, 0, "allocations are counted");

    let words = candidates().map(|one| one.bits | 0x0002_0c41 & !one.mask);
    let decoded = words.flat_map(|word| [decode(word), decode_without_aliases(word)]);
    let mut printed = 0;
    for instruction in decoded.flatten() {
        text.clear();
        write!(text, "{instruction} {}", instruction.is_unpredictable()).unwrap();
        write!(text, "{:?}", instruction.effects().writes().iter().next()).unwrap();
        printed += 1;
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(printed > 10_000, "only {printed} were printed");
}
