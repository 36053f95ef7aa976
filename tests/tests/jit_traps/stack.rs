//! Stack overflow into a guard.

use std::thread;

use super::*;

/// Recurses for ever. The label goes back to the entry's sp, and returns the depth.
fn endless_recursion(target: Target) -> Code {
    assemble(target, |asm| {
        let (recurse, overflow) = (asm.label(), asm.label());
        asm.stp(FP, LR, SP.pre_index(-16));
        asm.mov(X1, SP);
        asm.movz(X0, 0);
        asm.bind(recurse);
        asm.trap_site(overflow);
        asm.stp(FP, LR, SP.pre_index(-256));
        asm.add(X0, X0, 1);
        asm.bl(recurse);
        asm.bind(overflow);
        asm.mov(SP, X1);
        asm.ldp(FP, LR, SP.post_index(16));
        asm.ret();
    })
}

/// Several times, as Windows must be given its guard page back.
fn overflow_repeatedly(call: impl Fn() -> (u64, Option<arm64_sim::Trap>), function: u64) {
    for _ in 0..3 {
        let (depth, trap) = call();
        assert!(depth > 100, "{depth}");
        let trap = trap.unwrap();
        assert!(
            matches!(trap.kind(), TrapKind::StackOverflow { .. }),
            "{trap}"
        );
        assert_eq!(trap.pc(), function + 12);
    }
}

#[test]
fn an_overflow_of_the_threads_stack_is_a_trap() {
    let test = || {
        for machine in machines() {
            let function = machine
                .install(&endless_recursion(machine.target()))
                .unwrap();
            // SAFETY: it has this type.
            let call = || unsafe { function.call(()) }.unwrap();
            overflow_repeatedly(|| (call(), machine.take_trap()), function.address());
        }
    };
    let thread = thread::Builder::new().stack_size(1 << 20).spawn(test);
    thread.unwrap().join().unwrap();
}

/// Such a thread has no alternate signal stack, and has installed nothing.
#[cfg(all(target_arch = "aarch64", unix))]
#[test]
fn so_it_is_on_a_thread_that_rust_did_not_start() {
    use std::ffi::c_void;
    use std::{mem, ptr};

    extern "C" fn test(function: *mut c_void) -> *mut c_void {
        // SAFETY: it is passed below, and outlives the thread.
        let function = unsafe { &*function.cast::<arm64_jit::Function>() };
        // SAFETY: it has this type.
        let call = || (unsafe { function.call(()) }, arm64_jit::take_trap());
        overflow_repeatedly(call, function.address());
        ptr::dangling_mut()
    }
    let function = arm64_jit::install(&endless_recursion(Target::host())).unwrap();
    let (argument, mut result) = ((&raw const function).cast_mut().cast(), ptr::null_mut());
    // SAFETY: the pointers are to live values, and the thread is joined.
    unsafe {
        let mut thread = mem::zeroed();
        assert_eq!(
            libc::pthread_create(&mut thread, ptr::null(), test, argument),
            0
        );
        assert_eq!(libc::pthread_join(thread, &mut result), 0);
    }
    assert!(!result.is_null());
}

// Windows delivers an exception on the stack that has overflowed.
#[cfg(not(windows))]
#[test]
fn a_stack_in_guarded_memory_overflows_out_of_bounds() {
    for machine in machines() {
        let stack = machine.reserve(2 * PAGE).unwrap();
        stack.make_accessible(PAGE..2 * PAGE).unwrap();
        let code = assemble(machine.target(), |asm| {
            let (again, overflow) = (asm.label(), asm.label());
            asm.mov(X1, SP);
            asm.mov(SP, X0);
            asm.bind(again);
            asm.trap_site(overflow);
            asm.str(XZR, SP.pre_index(-256));
            asm.b(again);
            asm.bind(overflow);
            asm.mov(X0, SP);
            asm.mov(SP, X1);
            asm.ret();
        });
        let (function, end) = (
            machine.install(&code).unwrap(),
            stack.address() + PAGE as u64,
        );
        // SAFETY: it has this type, and the memory is for it alone.
        let sp = unsafe { function.call::<u64>((end + PAGE as u64,)) }.unwrap();
        let kind = machine.take_trap().unwrap().kind();
        assert_eq!((sp, Err(kind)), (end, out_of_bounds(end - 256)));
    }
}

#[test]
fn a_site_on_a_prologue_covers_the_whole_frame() {
    let recursion = |target, bytes: usize, is_growing: bool| {
        let mut masm = MacroAssembler::new(target);
        let (recurse, overflow) = (masm.label(), masm.label());
        masm.stp(FP, LR, SP.pre_index(-16));
        masm.mov(X1, SP);
        masm.mov(X0, 0);
        masm.bl(recurse);
        masm.bind(overflow);
        masm.mov(SP, X1);
        masm.ldp(FP, LR, SP.post_index(16));
        masm.ret();

        masm.bind(recurse);
        masm.trap_site(overflow);
        let layout = FrameLayout::new();
        let frame = masm.enter_frame(if is_growing {
            layout.growing()
        } else {
            layout.locals(bytes)
        });
        let lowest = if is_growing {
            masm.add_local(&frame, bytes)
        } else {
            frame.local(0)
        };
        masm.str(X0, lowest);
        masm.add(X0, X0, 1);
        masm.bl(recurse);
        masm.return_from(&frame);
        masm.end_frame(frame);
        masm.finish().unwrap()
    };
    let test = move || {
        let sizes = [16, 1008, 5000, 70_000].into_iter();
        for (bytes, is_growing) in sizes.flat_map(|bytes| [(bytes, false), (bytes, true)]) {
            for machine in machines() {
                let code = recursion(machine.target(), bytes, is_growing);
                let function = machine.install(&code).unwrap();
                // SAFETY: it has this type.
                let depth: usize = unsafe { function.call(()) }.unwrap();
                let kind = machine.take_trap().unwrap().kind();
                assert!(matches!(kind, TrapKind::StackOverflow { .. }), "{kind}");
                assert!(depth * (bytes + 16) > 100 << 10, "{depth} of {bytes}");
            }
        }
    };
    let thread = thread::Builder::new().stack_size(1 << 20).spawn(test);
    thread.unwrap().join().unwrap();
}
