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
