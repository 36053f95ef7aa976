use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{install, target};

use crate::vm::*;

/// Each layout, with the numbers of its general registers.
fn layouts(vm: &Vm) -> (SafepointLayout, Vec<usize>) {
    match vm.pointer() {
        X20 => {
            let registers = RegList::from([X1, X3, X7]).with(V2).with(V9);
            (
                SafepointLayout {
                    registers,
                    slots: 4,
                    float_size: Element::Q,
                },
                vec![1, 3, 7],
            )
        }
        _ => (
            SafepointLayout::V8,
            (0..16).chain(18..28).chain([29, 30]).collect(),
        ),
    }
}

#[test]
fn registers_are_in_their_slots_and_come_back_from_there() {
    for vm in &Vm::all() {
        let (layout, numbers) = layouts(vm);
        let (mut state, after) = vm.run(|masm| {
            masm.push_safepoint_registers(layout);
            vm.log(masm, vm.pointer());
            vm.log_memory(masm, vm.pointer(), 0, numbers.len() as u64);
            masm.load_safepoint_slot(layout, X1, X7);
            masm.store_safepoint_slot(layout, X1, X3);
            for register in (layout.registers & masm.allocatable_registers()).general() {
                masm.mov(register, 0);
            }
            masm.pop_safepoint_registers(layout);
        });
        let top = state.get(vm.pointer()) - 8 * layout.slots as u64;
        let is_reserved = |number| number == 18 && target().platform().reserves_x18();
        let slots = numbers.iter().map(|&number| {
            if is_reserved(number) {
                0
            } else {
                state.x[number]
            }
        });
        assert_eq!(
            vm.take_log(),
            [top].into_iter().chain(slots).collect::<Vec<_>>()
        );
        state.set(X3, state.get(X7));
        vm.assert_kept(&after, &state, RegList::EMPTY);
        for number in 0..31 {
            let slot = numbers.iter().position(|&other| other == number);
            assert_eq!(layout.slot_of(XReg::new(number as u8).unwrap()), slot);
        }
    }
}

#[test]
fn floats_come_back_at_the_layout_s_size() {
    for vm in &Vm::all() {
        let (layout, _) = layouts(vm);
        let (mut state, after) = vm.run(|masm| {
            masm.push_safepoint_floats(layout);
            layout
                .registers
                .vector()
                .for_each(|register| masm.fmov(register.d(), XZR));
            masm.pop_safepoint_floats(layout);
        });
        if layout.float_size == Element::D {
            (0..15)
                .chain(16..30)
                .for_each(|number| state.v[number] &= u128::from(u64::MAX));
        }
        vm.assert_kept(&after, &state, RegList::EMPTY);
    }
}

#[test]
fn a_reserved_x18_is_not_written_whatever_its_slot_has() {
    let layout = SafepointLayout::V8;
    let mut masm = MacroAssembler::new(Target::new(Platform::Apple, target().features()));
    masm.mov(X0, X18);
    masm.mvn(X1, X18);
    masm.push_safepoint_registers(layout);
    masm.poke(X1, 8 * layout.slot_of(X18).unwrap());
    masm.pop_safepoint_registers(layout);
    masm.eor(X0, X0, X18);
    masm.ret();
    let function = install(&masm.finish().unwrap());
    // SAFETY: it is a function without arguments, which restores all that it changes.
    let changed_bits: u64 = unsafe { function.call(()) }.unwrap();
    assert_eq!(changed_bits, 0);
}
