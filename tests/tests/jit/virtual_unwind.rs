//! The unwinder of Windows finds the callers from every instruction of each kind of frame.
//!
//! Each instruction in turn is replaced by an undefined one. An exception handler then walks the
//! stack from there, with the registers that the processor really had.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;
use std::sync::Once;

use arm64_jit::{Function, install};
use arm64_masm::prelude::*;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, CONTEXT, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH,
    EXCEPTION_POINTERS, RtlLookupFunctionEntry, RtlVirtualUnwind, UNW_FLAG_NHANDLER,
};

use crate::assemble;
use crate::frames::{Order, all_of_a_vm, all_ordinary, changed, fill, kept, ordinary};

/// More than any of the functions nests.
const MOST_FRAMES: usize = 8;

/// How far before a return address a walk looks for its function. Exceptions look at the call;
/// Rust's backtraces look at the return address itself.
const LOOK_BACKS: [u64; 2] = [4, 0];

/// Where a function continues after its call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
struct Continuation {
    sp: u64,
    fp: u64,
    pc: u64,
}

/// What a walk out of the tested code has found.
#[derive(Debug, PartialEq, Eq)]
struct Walk {
    /// The calls that it passed inside the code.
    calls: usize,
    caller: Continuation,
    /// The numbers of the callee-saved registers that are not the caller's.
    lost: Vec<u8>,
}

thread_local! {
    static TESTED: RefCell<Range<u64>> = const { RefCell::new(0..0) };
    /// The generated caller writes this.
    static CALLER: Cell<Continuation> = Cell::default();
    static WALKS: Cell<Option<[Walk; 2]>> = const { Cell::new(None) };
}

/// The system's type is aligned, but not its binding.
#[repr(align(16))]
struct Aligned(CONTEXT);

fn walk(context: CONTEXT, tested: &Range<u64>, look_back: u64) -> Walk {
    let (Aligned(context), mut calls) = (&mut Aligned(context), 0);
    // SAFETY: every form of the context's unions is plain numbers. The tested code is readable,
    // and the unwinder reads only its tables and this thread's stack.
    unsafe {
        for depth in 0..MOST_FRAMES {
            let pc = (context.Pc - if depth == 0 { 0 } else { look_back }) as usize;
            let (mut base, mut data, mut frame) = (0, ptr::null_mut(), 0);
            let entry = RtlLookupFunctionEntry(pc, &mut base, ptr::null_mut());
            let link = context.Anonymous.Anonymous.Lr;
            if !entry.is_null() {
                let (kind, saves) = (UNW_FLAG_NHANDLER, ptr::null_mut());
                RtlVirtualUnwind(kind, base, pc, entry, context, &mut data, &mut frame, saves);
            } else if context.Pc != link {
                // Windows takes it for a leaf, unless it would be its own caller.
                context.Pc = link;
            } else {
                break;
            }
            if !tested.contains(&context.Pc) {
                break;
            }
            let is_bl = ((context.Pc - 4) as *const u32).read() >> 26 == 0b100101;
            calls += usize::from(is_bl);
        }
        let (x, v) = (context.Anonymous.X, context.V);
        let (sp, fp, pc) = (context.Sp, x[29], context.Pc);
        let values = (x[19..29].iter().copied()).chain(v[8..16].iter().map(|v| v.Anonymous.Low));
        Walk {
            calls,
            caller: Continuation { sp, fp, pc },
            lost: changed(100, values),
        }
    }
}

unsafe extern "system" fn on_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes the thread's context, for the handler to change.
    let context = unsafe { &mut *(*exception).ContextRecord };
    let tested = TESTED.with_borrow(Range::clone);
    if !tested.contains(&context.Pc) {
        return EXCEPTION_CONTINUE_SEARCH;
    }
    WALKS.set(Some(LOOK_BACKS.map(|back| walk(*context, &tested, back))));
    // The caller's epilogue restores the other registers.
    let Continuation { sp, fp, pc } = CALLER.get();
    (context.Sp, context.Anonymous.Anonymous.Fp, context.Pc) = (sp, fp, pc);
    EXCEPTION_CONTINUE_EXECUTION
}

/// A function that fills the callee-saved registers, writes its continuation at x5, and calls x4.
fn caller() -> Function {
    let code = assemble(|masm| {
        let (frame, back) = (
            masm.enter_frame(FrameLayout::new().uses(kept())),
            masm.label(),
        );
        masm.mov(X9, SP);
        masm.stp(X9, FP, X5.at(0));
        masm.adr(X9, back);
        masm.str(X9, X5.at(16));
        fill(masm, 100, RegList::EMPTY);
        masm.call(X4);
        masm.bind(back);
        masm.leave_frame(frame);
        masm.ret();
    });
    install(&code).unwrap()
}

/// The walks from the instruction at `offset`, on whichever of its two paths `code` runs that.
fn walks_from(caller: &Function, code: &Code, offset: usize) -> [Walk; 2] {
    let mut parts = code.clone().into_parts();
    parts.bytes[offset..offset + 4].fill(0);
    let function = install(&Code::from_parts(parts).unwrap()).unwrap();
    let (start, continuation) = (function.address(), CALLER.with(Cell::as_ptr));
    TESTED.set(start..start + function.size() as u64);
    let walks = [0_u64, 1].into_iter().find_map(|count| {
        // SAFETY: the code returns, or the handler does that for it.
        unsafe { caller.call::<()>((count, 0_u64, count, &0_u64, start, continuation)) };
        WALKS.take()
    });
    TESTED.take();
    walks.unwrap_or_else(|| panic!("no path runs the instruction at {offset:#x}"))
}

/// The offset of each instruction from which a walk goes wrong, with what it has found.
fn wrong_walks(code: &Code) -> Vec<(usize, Walk)> {
    static HANDLER: Once = Once::new();
    // SAFETY: the handler passes on every exception outside the tested code.
    HANDLER.call_once(|| {
        assert!(!unsafe { AddVectoredExceptionHandler(1, Some(on_exception)) }.is_null())
    });

    let (caller, mut wrong) = (caller(), Vec::new());
    // No path runs the `nop`s that a growing frame's prologue jumps over.
    let is_instruction = |offset: &usize| {
        let is_nop = code.bytes()[*offset..].starts_with(&0xd503_201f_u32.to_le_bytes());
        !is_nop && !code.data_ranges().any(|data| data.contains(offset))
    };
    for offset in (0..code.bytes().len()).step_by(4).filter(is_instruction) {
        let walks = walks_from(&caller, code, offset);
        let callees = code.marks().iter().filter(|mark| mark.offset() <= offset);
        let right = Walk {
            calls: callees.count(),
            caller: CALLER.get(),
            lost: Vec::new(),
        };
        wrong.extend(
            walks
                .into_iter()
                .find(|walk| *walk != right)
                .map(|walk| (offset, walk)),
        );
    }
    wrong
}

#[track_caller]
fn assert_all_right(functions: Vec<(String, Code)>) {
    let mut report = String::new();
    for (name, code) in functions {
        let wrong = wrong_walks(&code);
        if let Some((offset, walk)) = wrong.first() {
            let count = wrong.len();
            report += &format!("{name}: {count} wrong, the first at {offset:#x}: {walk:?}\n");
        }
    }
    assert!(report.is_empty(), "{report}");
}

/// Calls Rust, which leaves x30 pointing into the code.
fn call_nothing(masm: &mut MacroAssembler) {
    extern "C" fn nothing() {}
    masm.mov(X9, imm(nothing as *const () as u64));
    masm.call(X9);
}

#[test]
fn from_every_instruction_of_ordinary_large_and_signed_frames() {
    assert_all_right(all_ordinary(&call_nothing));
}

#[test]
fn from_every_instruction_of_a_vms_frames_and_exit_frames() {
    assert_all_right(all_of_a_vm(&Cell::new(0), &call_nothing));
}

#[test]
fn a_step_that_comes_one_instruction_late_is_noticed() {
    let mut parts = ordinary(FrameLayout::new(), Order::SlowPath, &call_nothing).into_parts();
    let after_the_push = parts
        .unwind_steps
        .iter_mut()
        .filter(|(offset, _)| *offset == 4);
    after_the_push.for_each(|(offset, _)| *offset = 8);
    let wrong = wrong_walks(&Code::from_parts(parts).unwrap());
    assert!(matches!(wrong[..], [(4, _)]), "{wrong:x?}");
}
