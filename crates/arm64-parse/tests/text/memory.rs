//! How much is allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::{ASSEMBLER, assemble};

thread_local! {
    pub static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes that this thread has allocated and not freed, and the most that those have been.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: isize) {
    let (now, most) = BYTES.get();
    BYTES.set((now + change, most.max(now + change)));
}

/// With the header and the rounding of a usual allocator.
fn cost(size: usize) -> isize {
    (size + 8).next_multiple_of(16).max(32) as isize
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        count(cost(layout.size()));
        // SAFETY: the caller has the same duties to us.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        count(cost(size) - cost(layout.size()));
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-cost(layout.size()));
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn memory_stays_under_twenty_times_the_source() {
    // Just short of a power of two, as the spare half of a list that has doubled is never touched.
    const COUNT: usize = (1 << 14) - 8;
    let lines: [fn(usize) -> String; 5] = [
        |n| format!("l{n:06}:\n"),
        |n| format!("l{n}: b l{n}\n"),
        |_| "1: b 1b\n".into(),
        |_| "mov x0, #n\n".into(),
        |_| ".quad start\n".into(),
    ];
    for line in lines {
        let source = format!("start:\n{}n = 1", (0..COUNT).map(line).collect::<String>());
        let products: [&dyn Fn() -> bool; 2] = [&|| assemble(&source).is_ok(), &|| {
            ASSEMBLER.assemble_object(&source).is_ok()
        }];
        for make in products {
            BYTES.set((0, 0));
            assert!(make());
            let (most, size) = (BYTES.get().1 as usize, source.len());
            assert!(most + size < 20 * size, "{}: {most} for {size}", line(0));
        }
    }
}
