//! The write barrier, its filters and the store buffer.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{host_function, target};

use crate::vm::{Vm, each_vm, field};

/// Emits `stub` where execution does not fall into it, and returns its label.
pub fn out_of_line(masm: &mut MacroAssembler, stub: impl FnOnce(&mut MacroAssembler)) -> Label {
    let (entry, after) = (masm.label(), masm.label());
    masm.b(after);
    masm.bind(entry);
    stub(masm);
    masm.bind(after);
    entry
}

/// A stub that leaves its arguments in x10 and x11, and sp's low bits in x12.
pub fn reporting_stub(masm: &mut MacroAssembler) -> Label {
    out_of_line(masm, |masm| {
        masm.mov(X10, X0);
        masm.mov(X11, X1);
        masm.and(X12, SP, 15);
        masm.mov(X0, -1);
        masm.ret();
    })
}

/// A barrier for stores from old to new, with an old and a young object.
fn generational(vm: &Vm) -> (WriteBarrier, u64, u64) {
    let (old, young) = (vm.blob(), vm.blob());
    let space = NewSpace {
        start: vm.word(field(young, 0)),
        size: vm.word(0x1238),
    };
    (
        WriteBarrier {
            tagging: vm.tagging(),
            filter: BarrierFilter::OldToNew(space),
            passes_object: false,
        },
        old,
        young,
    )
}

#[test]
fn the_new_space_includes_its_start_but_not_its_end() {
    each_vm(|vm| {
        for (start, size) in [(0x7654_3200_0000, 1 << 24), (0x1_2345_6788, 0x12_3458)] {
            let space = NewSpace {
                start: vm.word(start),
                size: vm.word(size),
            };
            let inside = vm.probe(|masm, to| masm.jump_if_in_new_space(space, X1, to));
            let outside = vm.probe(|masm, to| masm.jump_if_not_in_new_space(space, X1, to));
            for address in [
                0,
                start - 1,
                start,
                start + size - 1,
                start + size,
                start | 1 << 63,
            ] {
                let is_inside = (start..start + size).contains(&address);
                inside.with([(X1, address)]).branches_if(is_inside);
                outside.with([(X1, address)]).branches_if(!is_inside);
            }
        }
    });
}

#[test]
fn only_a_young_value_in_an_old_object_is_recorded() {
    each_vm(|vm| {
        let ((barrier, old, young), offset) = (generational(&vm), vm.at(24));
        let probe = vm.straight(|masm| {
            let stub = reporting_stub(masm);
            masm.record_write_field(barrier, stub, X1, offset, X2, SmiCheck::Needed);
        });
        // The last is a small integer that looks like a young address.
        for value in [young, old, field(young, 8)] {
            for object in [old, young] {
                vm.set(object, offset, value);
                let run = probe.with([(X1, object), (X2, value)]);
                match (object, value) == (old, young) {
                    true => run
                        .gives(X10, field(old, offset))
                        .clobbers(X11)
                        .gives(X12, 0)
                        .falls_through(),
                    false => run.falls_through(),
                }
            }
        }
        probe
            .with([(X1, old), (X2, 6)])
            .fails_assertion("does not have its value");
    });
}

#[test]
fn the_stub_gets_its_arguments_from_any_registers() {
    each_vm(|vm| {
        let (barrier, old, young) = generational(&vm);
        let (barrier, slot) = (
            WriteBarrier {
                passes_object: true,
                ..barrier
            },
            field(old, 40),
        );
        vm.write(slot, young);
        let registers = [X0, X1, X2, LR];
        for (object, address) in registers
            .into_iter()
            .flat_map(|a| registers.map(|b| (a, b)))
        {
            let probe = vm.straight(|masm| {
                let stub = reporting_stub(masm);
                match object == address {
                    true => {
                        masm.record_write_field(barrier, stub, object, 40, X3, SmiCheck::Omitted)
                    }
                    false => {
                        masm.record_write(barrier, stub, object, address, X3, SmiCheck::Omitted)
                    }
                }
            });
            probe
                .with([(address, slot), (object, old), (X3, young)])
                .gives(X10, slot)
                .gives(X11, old)
                .gives(X12, 0)
                .falls_through();
        }
    });
}

#[test]
fn data_on_a_second_stack_survives_the_call() {
    each_vm(|vm| {
        let (barrier, old, young) = generational(&vm);
        vm.set(old, 8, young);
        let probe = vm.straight(|masm| {
            let stub = reporting_stub(masm);
            masm.switch_stack_pointer(X28);
            masm.push([X5]);
            masm.record_write_field(barrier, stub, X1, 8, X2, SmiCheck::Needed);
            masm.pop([X6]);
            masm.switch_stack_pointer(SP);
        });
        probe
            .with([(X1, old), (X2, young), (X5, 55)])
            .gives(X6, 55)
            .gives(X10, field(old, 8))
            .gives(X12, 0)
            .clobbers(X11)
            .clobbers(X28)
            .falls_through();
    });
}

#[test]
fn both_pages_must_have_their_flag() {
    each_vm(|vm| {
        let pages = PageLayout {
            size: vm.pick([1 << 20, 4096, 1 << 16]),
            flags: vm.pick([8, 0, 40_000]),
        };
        let (to_here, from_here) = vm.pick([(4, 8), (1 << 63, 0b101), (0x1234_0000_0000, 1)]);
        let barrier = WriteBarrier {
            tagging: vm.tagging(),
            filter: BarrierFilter::PageFlags {
                pages,
                to_here,
                from_here,
            },
            passes_object: true,
        };
        let barrier = vm.preset(barrier, WriteBarrier::V8);
        let [source, destination] = [(); 2].map(|()| vm.reserve(pages.flags + 64, pages.size));
        let (object, value) = (
            vm.tag(source + 16),
            vm.tag(destination + u64::from(pages.size) - 8),
        );
        vm.set(object, 8, value);
        let record = vm.straight(|masm| {
            let stub = reporting_stub(masm);
            masm.record_write_field(barrier, stub, X1, 8, X2, SmiCheck::Needed);
        });
        let set = vm.probe(|masm, to| masm.jump_if_page_flags_set(pages, X2, to_here, to));
        let lowest = |mask: u64, is_set| {
            if is_set {
                1 << mask.trailing_zeros()
            } else {
                !mask
            }
        };
        for (from, to) in [(false, false), (false, true), (true, false), (true, true)] {
            vm.set(source, pages.flags, lowest(from_here, from));
            vm.set(destination, pages.flags, lowest(to_here, to));
            set.with([(X2, value)]).branches_if(to);
            let run = record.with([(X1, object), (X2, value)]);
            match from && to {
                true => run
                    .gives(X10, field(object, 8))
                    .gives(X11, object)
                    .gives(X12, 0)
                    .falls_through(),
                false => run.falls_through(),
            }
        }
    });
}

/// Empties the buffer of 256 bytes whose top is at `top`.
extern "C-unwind" fn drain(top: u64) -> u64 {
    let top = std::ptr::with_exposed_provenance_mut::<u64>(top as usize);
    // SAFETY: the stub passes the address of a variable in the test's heap.
    unsafe { *top = (*top).wrapping_sub(256) };
    0
}

/// Calls [`drain`], and overwrites all that a C function may.
pub fn hostile_drain(masm: &mut MacroAssembler) {
    masm.bti(Bti::C);
    masm.push([X29, LR]);
    masm.mov(
        X16,
        imm(host_function(drain as extern "C-unwind" fn(u64) -> u64)),
    );
    masm.blr(X16);
    masm.pop([LR, X29]);
    let last = if target().platform().reserves_x18() {
        17
    } else {
        18
    };
    for register in RegList::from_masks((2 << last) - 1, 0).general() {
        masm.mov(register, -1);
    }
    for register in RegList::from_masks(0, u32::MAX).vector() {
        match register.number() {
            8..16 => masm.fmov(register.d().lane(1), X0),
            _ => masm.fmov(register.d(), X0),
        }
    }
    masm.ret();
}

#[test]
fn a_full_store_buffer_is_drained_with_every_register_kept() {
    let any = Address::Absolute(8);
    assert_eq!(
        StoreBuffer::v8(any),
        StoreBuffer {
            top: any,
            end: StoreBufferEnd::Bit(17)
        }
    );
    each_vm(|vm| {
        let (barrier, old, young) = generational(&vm);
        let (start, slot) = (vm.reserve(512, 512), field(old, 8));
        let (variable, top) = vm.variable(0);
        let argument = vm.word(top);
        vm.write(slot, young);
        for end in [
            StoreBufferEnd::Bit(8),
            StoreBufferEnd::Limit(vm.word(start + 256)),
        ] {
            let buffer = StoreBuffer { top: variable, end };
            for is_inline in [false, true] {
                let probe = vm.straight(|masm| {
                    let on_full = out_of_line(masm, hostile_drain);
                    masm.adr(X20, on_full);
                    if is_inline {
                        let stub = out_of_line(masm, |masm| {
                            masm.store_buffer_overflow_stub(X20.into(), argument)
                        });
                        masm.remember_slot(buffer, stub, X3);
                    } else {
                        let stub = out_of_line(masm, |masm| {
                            masm.store_buffer_stub(buffer, X20.into(), argument)
                        });
                        masm.record_write(barrier, stub, X1, X3, X2, SmiCheck::Needed);
                    }
                });
                for (used, then) in [(0, 8), (240, 248), (248, 0)] {
                    vm.write(top, start + used);
                    probe
                        .with([(X1, old), (X2, young), (X3, slot)])
                        .clobbers(X20)
                        .writes(start + used, slot)
                        .writes(top, start + then)
                        .falls_through();
                }
            }
        }
    });
}

#[test]
fn a_queue_fills_downward_and_is_drained_at_zero() {
    each_vm(|vm| {
        let (start, (variable, top)) = (vm.reserve(256, 8), vm.variable(0));
        let end = StoreBufferEnd::Zero {
            start: vm.word(start),
        };
        let (buffer, argument) = (StoreBuffer { top: variable, end }, vm.word(top));
        for is_inline in [false, true] {
            let probe = vm.straight(|masm| {
                let on_full = out_of_line(masm, hostile_drain);
                masm.adr(X20, on_full);
                let stub = out_of_line(masm, |masm| match is_inline {
                    true => masm.store_buffer_overflow_stub(X20.into(), argument),
                    false => masm.store_buffer_stub(buffer, X20.into(), argument),
                });
                match is_inline {
                    true => masm.remember_slot(buffer, stub, X0),
                    false => masm.bl(stub),
                }
            });
            // `drain` takes 256 from the 0 that it finds.
            for (free, then) in [(256, 248), (16, 8), (8, 256_u64.wrapping_neg())] {
                vm.write(top, free);
                let run = probe.with([(X0, 88)]).clobbers(X20).clobbers(LR);
                run.writes(start + free - 8, 88)
                    .writes(top, then)
                    .falls_through();
            }
        }
    });
}

#[test]
fn a_stub_passes_its_arguments_to_rust_and_saves_only_what_is_live() {
    extern "C-unwind" fn subtract(variable: u64, first: u64, second: u64) {
        // SAFETY: the stub passes the address of a variable in the test's heap.
        unsafe { *std::ptr::with_exposed_provenance_mut(variable as usize) = first - second };
    }
    each_vm(|vm| {
        let (_, variable) = vm.variable(0);
        let argument = vm.word(variable);
        let subtract = vm.word(host_function(subtract as extern "C-unwind" fn(_, _, _)));
        let everything = RegList::from_masks(u32::MAX >> 1, u32::MAX);
        let call = |function: fn(&mut MacroAssembler, Word) -> Word, live| {
            vm.straight(|masm| {
                let function = function(masm, subtract);
                let stub = out_of_line(masm, |masm| masm.barrier_stub(function, argument, live));
                masm.bl(stub);
            })
        };
        let probe = call(|_, subtract| subtract, everything);
        let run = probe.with([(X0, 50), (X1, 8), (X16, 16)]).clobbers(LR);
        run.writes(variable, 42).falls_through();

        let hostile = |masm: &mut MacroAssembler, _| {
            let function = out_of_line(masm, hostile_drain);
            masm.adr(X20, function);
            X20.into()
        };
        // Of v8, a C function keeps only a half.
        let live = RegList::from([X1, X7, X21]).with(V8).with(V20);
        let probe = call(hostile, live);
        let run = probe
            .with([(X16, 16), (X17, 17)])
            .clobbers(X20)
            .clobbers(LR);
        let others = RegList::from_masks(0x4_ffff, u32::MAX) - live;
        let run = run.clobbers_all(others);
        run.writes(variable, 256_u64.wrapping_neg()).falls_through();
    });
}

#[test]
fn the_stub_keeps_scratch_registers_that_are_on_loan() {
    each_vm(|vm| {
        let (start, (variable, top)) = (vm.reserve(512, 512), vm.variable(0));
        let (buffer, argument) = (
            StoreBuffer {
                top: variable,
                end: StoreBufferEnd::Bit(8),
            },
            vm.word(top),
        );
        let probe = vm.straight(|masm| {
            let on_full = out_of_line(masm, hostile_drain);
            let stub = out_of_line(masm, |masm| {
                masm.store_buffer_stub(buffer, X20.into(), argument)
            });
            masm.adr(X20, on_full);
            masm.fmov(D31, X16);
            masm.bl(stub);
            masm.mov(X5, X16);
            masm.mov(X6, X17);
            masm.fmov(X7, D31);
        });
        for (used, then) in [(0, 8), (248, 0)] {
            vm.write(top, start + used);
            let run = probe
                .with([(X0, 88), (X16, 16), (X17, 17)])
                .clobbers(X20)
                .clobbers(LR);
            run.gives(X5, 16)
                .gives(X6, 17)
                .gives(X7, 16)
                .writes(start + used, 88)
                .writes(top, start + then)
                .falls_through();
        }
    });
}
