//! How much is allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use arm64_parse::TextAssembler;

use crate::{APPLE, ASSEMBLER, assemble};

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

/// Just short of a power of two, as the spare half of a list that has doubled is never touched.
const COUNT: usize = (1 << 12) - 8;

/// Names have six digits, as most of a million would.
fn source(lines: &str) -> String {
    let repeated = (0..COUNT).map(|n| lines.replace('N', &format!("{}", 100_000 + n)) + "\n");
    format!(".file 1 \"a\"\ns:\n{}k = 1", String::from_iter(repeated))
}

/// The source itself counts too.
fn check(lines: &str, product: &str, make: impl FnOnce(&str)) {
    let source = source(lines);
    BYTES.set((0, 0));
    make(&source);
    let ratio = 1.0 + BYTES.get().1 as f64 / source.len() as f64;
    assert!(ratio < 20.0, "{lines:?} as {product}: {ratio:.1} times");
}

fn write(assembler: &TextAssembler, source: &str) {
    let object = assembler.assemble_object(source).unwrap();
    object.into_bytes().unwrap();
}

#[test]
fn memory_stays_under_twenty_times_the_source() {
    for lines in [
        "lN:",
        "lN=1",
        "lN:b lN",
        "1: b 1b",
        ".globl lN\nlN:",
        ".weak lN",
        "bl lN",
        "bl u",
        ".quad s",
        ".quad lN",
        "mov x0,k",
        "ldr w0,=N",
        ".loc 1 1",
        ".cfi_startproc\n.cfi_offset 1,8\n.cfi_endproc",
        "nop",
    ] {
        check(lines, "a `Code`", |source| drop(assemble(source).unwrap()));
        check(lines, "ELF", |source| write(&ASSEMBLER, source));
        check(lines, "Mach-O", |source| write(&APPLE, source));
    }
}

#[test]
fn so_it_does_with_a_section_for_each_function() {
    let lines = ".section .text.fN,\"ax\",@progbits\nfN:\nb f100000";
    check(lines, "a `Code`", |source| drop(assemble(source).unwrap()));
    check(lines, "ELF", |source| write(&ASSEMBLER, source));
}
