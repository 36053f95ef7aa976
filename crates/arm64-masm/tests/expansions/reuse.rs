//! One assembler and one `Code` for many functions.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use arm64_masm::prelude::*;

use crate::{assemble, nops};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: Every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: The caller's promises are those that it needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: It came from `alloc` above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn function(masm: &mut MacroAssembler) {
    let done = masm.label();
    masm.tbz(X0, 3, done);
    masm.load_literal(D0, 0.1);
    masm.mark(1);
    masm.bl(Absolute(0x1234_5678_9000));
    let symbol = masm.symbol("callee");
    masm.bl(symbol);
    masm.export("done", done);
    masm.trap_site(done);
    masm.ldr(X0, SymbolRef::new("variable"));
    masm.with_scratch(|masm, scratch| masm.add(scratch, X1, 0x1234_5678_9abc));
    nops(masm, 40 << 10);
    masm.bind(done);
    masm.ret();
}

#[test]
fn a_reused_assembler_makes_the_same_code_without_allocating() {
    let expected = assemble(function).unwrap();
    let (mut masm, mut code) = (MacroAssembler::new(Target::linux()), Code::default());
    // Abandoned halfway, with a literal and a branch pending.
    let label = masm.label();
    masm.load_literal(D1, 0.3);
    masm.cbz(X0, label);
    masm.reset();

    let allocations = [(); 4].map(|()| {
        let before = ALLOCATIONS.get();
        function(&mut masm);
        masm.finish_into(&mut code).unwrap();
        assert!(code.bytes() == expected.bytes());
        assert_eq!(code.relocations(), expected.relocations());
        ALLOCATIONS.get() - before
    });
    // The assembler and the code swap their memory, so each grows once.
    assert!(allocations[0] > 0);
    assert_eq!(allocations[2..], [0, 0]);
}

/// Straight code of `lead` bytes, and then something of `kind` that has a deadline. Enough follows to
/// need islands, with jumps and blocks among it.
fn late_deadline(masm: &mut MacroAssembler, lead: usize, kind: usize) {
    let done = masm.label();
    nops(masm, lead);
    match kind {
        0 => masm.tbz(X0, 3, done),
        1 => masm.raw().tbz(X0, 3, done),
        2 => masm.load_literal(D0, 0.1),
        _ => masm.patchable_constant(X0, 1, 0),
    }
    // Nothing here closes the window, so only the deadline can end it.
    nops(masm, if kind < 2 { 40 << 10 } else { 1100 << 10 });
    for round in 0..600 {
        let next = masm.label();
        masm.tbz(X1, 1, if round % 50 == 0 { done } else { next });
        masm.mov(X2, 0x1234_5678_9abc + round);
        nops(masm, round as usize % 40 * 4);
        masm.bind(next);
        match round % 100 {
            0 => masm.with_block(8, |masm| masm.nop()),
            50 => masm.ret(),
            _ => {}
        }
    }
    masm.bind(done);
    masm.ret();
}

#[test]
fn the_code_does_not_depend_on_how_large_the_buffer_was() {
    for lead in [0, 8188, 8192, 20_000] {
        for kind in 0..4 {
            let expected = assemble(|masm| late_deadline(masm, lead, kind)).unwrap();
            for earlier in [9000, 20_004, 1200 << 10] {
                let mut masm = MacroAssembler::new(Target::linux());
                nops(&mut masm, earlier);
                masm.reset();
                late_deadline(&mut masm, lead, kind);
                let is_same = masm.finish().unwrap().bytes() == expected.bytes();
                assert!(is_same, "{lead} bytes, kind {kind}, after {earlier} bytes");
            }
        }
    }
}
