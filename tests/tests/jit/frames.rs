//! Functions with each kind of frame, to unwind through.
//!
//! Each clobbers the callee-saved registers and runs a `body` if x0 is zero, and otherwise returns
//! early. For a VM's function, x0 is the count of arguments that its entry stub is given in x2.
//! Where one function calls another, the callee comes later and begins with a mark.

use std::cell::Cell;

use arm64_masm::CALLEE_SAVED;
use arm64_masm::prelude::*;
use arm64_masm::runtime::{Address, ExitFrame, ExitLayout, SavedFloats, StackLayout, Word};

use crate::assemble;

pub type Body<'a> = &'a dyn Fn(&mut MacroAssembler);

pub fn kept() -> RegList {
    CALLEE_SAVED.without(FP).without(LR)
}

/// Gives each callee-saved register its number plus `base`, unless it is in `spared`.
pub fn fill(masm: &mut MacroAssembler, base: u8, spared: RegList) {
    for register in (kept() - spared).general() {
        masm.mov(register, imm(base + register.number()));
    }
    for register in kept().vector() {
        masm.mov(X9, imm(base + register.number()));
        masm.fmov(register.d(), X9);
    }
}

/// The numbers of the registers in [`kept`] whose `values` are not those of [`fill`] with `base`.
pub fn changed(base: u8, values: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let numbers = (19..29).chain(8..16).zip(values);
    let changed = numbers.filter(|&(number, value)| value != u64::from(base + number));
    changed.map(|(number, _)| number).collect()
}

/// Where a function has its body.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// Between an early exit and the last epilogue.
    BetweenExits,
    /// In a slow path after the only epilogue.
    SlowPath,
}

const ORDERS: [Order; 2] = [Order::BetweenExits, Order::SlowPath];

/// Ordinary, large and signed frames, each with its description.
pub fn all_ordinary(body: Body<'_>) -> Vec<(String, Code)> {
    let plain = FrameLayout::new();
    let layouts = [
        plain,
        plain.locals(9_000).with_bti(),
        plain.locals(70_000),
        plain.with_signed_return(),
        plain.locals(70_000).with_signed_return(),
    ];
    let mut all = Vec::new();
    for layout in layouts {
        all.extend(ORDERS.map(|order| {
            (
                format!("{layout:?}, {order:?}"),
                ordinary(layout, order, body),
            )
        }));
        all.push((format!("{layout:?}, growing"), growing(layout, body)));
    }
    all
}

struct Compiler<'a>(&'a mut MacroAssembler, ColdQueue<'a, Self>);

impl<'a> WritesColdCode<'a> for Compiler<'a> {
    fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>) {
        (self.0, &mut self.1)
    }
}

/// The frame grows after its only exit, and the body is cold code behind the function's end.
fn growing(layout: FrameLayout, body: Body<'_>) -> Code {
    assemble(|masm| {
        let (frame, back) = (masm.enter_frame(layout.growing()), masm.label());
        let mut compiler = Compiler(masm, ColdQueue::new());
        let slow = compiler.cold(move |Compiler(masm, _)| {
            masm.push((X0, X1));
            fill(masm, 200, RegList::EMPTY);
            body(masm);
            masm.b(back);
        });
        let masm = &mut *compiler.0;
        masm.cbz(X0, slow);
        masm.bind(back);
        masm.return_from(&frame);
        masm.add_saved_registers(&frame, kept());
        _ = masm.add_local(&frame, 40);
        masm.end_frame(frame);
        compiler.place_cold_code();
    })
}

pub fn ordinary(layout: FrameLayout, order: Order, body: Body<'_>) -> Code {
    assemble(|masm| {
        let (slow, back) = (masm.label(), masm.label());
        let body_with_sp_moved = |masm: &mut MacroAssembler| {
            masm.bind(slow);
            masm.push((X0, X1));
            fill(masm, 200, RegList::EMPTY);
            body(masm);
        };
        let frame = masm.enter_frame(layout.uses(kept()));
        masm.cbz(X0, slow);
        match order {
            Order::BetweenExits => {
                masm.return_from(&frame);
                body_with_sp_moved(masm);
                masm.leave_frame(frame);
                masm.ret();
            }
            Order::SlowPath => {
                masm.bind(back);
                masm.leave_frame(frame);
                masm.ret();
                body_with_sp_moved(masm);
                masm.b(back);
            }
        }
    })
}

/// An entry stub, a VM's frame and an exit frame, on either stack, each with its description.
pub fn all_of_a_vm(top_frame: &Cell<u64>, body: Body<'_>) -> Vec<(String, Code)> {
    let mut all = Vec::new();
    for stack in [StackLayout::PLAIN, StackLayout::V8] {
        let exits = ExitLayout {
            stack,
            top_frame: Address::Absolute(top_frame.as_ptr() as u64),
            saved_context: None,
        };
        for (order, has_stub) in ORDERS
            .into_iter()
            .flat_map(|order| [(order, false), (order, true)])
        {
            let name = format!("on {}, {order:?}, stub: {has_stub}", stack.stack_pointer);
            all.push((name, of_a_vm(exits, order, has_stub, body)));
        }
    }
    all
}

/// The exit frame is a stub's, or in the middle of the VM's function.
fn of_a_vm(exits: ExitLayout, order: Order, has_stub: bool, body: Body<'_>) -> Code {
    let stack = exits.stack;
    let exit = ExitFrame::new().saving(SavedFloats::Vectors).extra_words(3);
    let body = |masm: &mut MacroAssembler| {
        fill(masm, 200, [X28].into());
        body(masm);
    };
    assemble(|masm| {
        let [function, slow, back, stub] = [(); 4].map(|()| masm.label());
        let leave_the_vm = |masm: &mut MacroAssembler| {
            masm.bind(slow);
            match has_stub {
                true => masm.call(stub),
                false => masm.with_exit_frame(exits, exit, body),
            }
        };
        masm.entry_stub(exits, None, &[], |masm| masm.call(function));

        masm.bind(function);
        masm.mark(0);
        masm.set_stack_pointer(stack.stack_pointer);
        masm.enter_vm_frame(stack, Word::Constant(2));
        masm.cbz(X0, slow);
        match order {
            Order::BetweenExits => {
                masm.return_from_vm_frame(stack, 0);
                leave_the_vm(masm);
                masm.leave_vm_frame(stack);
                masm.ret();
            }
            Order::SlowPath => {
                masm.bind(back);
                masm.leave_vm_frame(stack);
                masm.ret();
                leave_the_vm(masm);
                masm.b(back);
            }
        }

        if has_stub {
            masm.bind(stub);
            masm.mark(0);
            masm.enter_exit_frame(exits, exit);
            body(masm);
            masm.leave_exit_frame(exits, exit);
            masm.ret();
        }
    })
}
