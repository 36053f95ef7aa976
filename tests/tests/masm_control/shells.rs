//! The prologue and the epilogue of a function, in every kind of frame.

use arm64_masm::asm::operand::MemMode;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::machine;
use proptest::prelude::*;
use proptest::sample::select;

use crate::vm::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Vm,
    Ordinary { is_growing: bool, is_signed: bool },
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Vm,
        Self::ordinary(false, false),
        Self::ordinary(false, true),
        Self::ordinary(true, false),
        Self::ordinary(true, true),
    ];

    pub const fn ordinary(is_growing: bool, is_signed: bool) -> Self {
        Self::Ordinary {
            is_growing,
            is_signed,
        }
    }

    pub fn any() -> impl Strategy<Value = Self> {
        select(&Self::ALL[..])
    }

    /// Those that `vm` can have: an ordinary frame needs the hardware stack.
    pub fn all_for(vm: &Vm) -> &'static [Self] {
        &Self::ALL[..if vm.pointer() == SP { 5 } else { 1 }]
    }
}

/// An open frame.
pub struct Shell {
    frame: Option<Frame>,
    stack: StackLayout,
    /// Those that a growing frame is told of last.
    late_saves: Option<RegList>,
    /// One word each. They are not written.
    pub slots: Vec<Mem>,
    /// The bytes from the stack pointer to x29.
    pub bytes: usize,
}

impl Shell {
    /// A VM's frame saves nothing, whatever it `uses`.
    #[track_caller]
    pub fn enter(
        masm: &mut MacroAssembler,
        vm: &Vm,
        kind: Kind,
        uses: RegList,
        words: usize,
    ) -> Self {
        let mut shell = Self {
            frame: None,
            stack: vm.stack,
            late_saves: None,
            slots: Vec::new(),
            bytes: vm.padded(words as u64) as usize,
        };
        let Kind::Ordinary {
            is_growing,
            is_signed,
        } = kind
        else {
            masm.enter_vm_frame(vm.stack, Word::Constant(0));
            masm.claim(imm(shell.bytes));
            shell
                .slots
                .extend((0..words as i64).map(|index| FP.at(-24 - 8 * index)));
            shell.bytes += 16;
            return shell;
        };
        let layout = match is_growing {
            true => FrameLayout::new().growing(),
            false => FrameLayout::new().uses(uses).locals(8 * words),
        };
        let frame = masm.enter_frame(match is_signed {
            true => layout.with_signed_return(),
            false => layout,
        });
        shell.slots.extend((0..words).map(|index| match is_growing {
            true => masm.add_local(&frame, 8),
            false => frame.local(8 * index),
        }));
        (shell.frame, shell.late_saves) = (Some(frame), is_growing.then_some(uses));
        shell
    }

    /// Returns, and drops no argument.
    #[track_caller]
    pub fn leave(self, masm: &mut MacroAssembler) {
        let Some(frame) = self.frame else {
            let has_receiver = false;
            masm.return_from_vm_frame(
                StackLayout {
                    has_receiver,
                    ..self.stack
                },
                0,
            );
            return masm.place_cold_code();
        };
        masm.return_from(&frame);
        if let Some(saves) = self.late_saves {
            masm.add_saved_registers(&frame, saves);
        }
        masm.end_frame(frame);
    }
}

/// A continuation that has returned from the frame of the code that waits.
pub fn without_frame(vm: &Vm, registers: &SavedRegisters) -> Continuation {
    let (machine, mut next) = (machine(), Continuation::new(vm.stack, registers));
    let at = machine.locate_call(registers.return_address()).unwrap();
    // SAFETY: it reads the frame that waits.
    let read = |address| Some(unsafe { read(address) });
    next.pop_frame(&at, read, |address| machine.strip_signature(address));
    next
}

pub fn sign(address: u64, sp: u64) -> u64 {
    machine().sign_return_address(address, sp)
}

pub fn offset_of(slot: Mem) -> i64 {
    match slot.mode() {
        MemMode::Offset(offset) => offset,
        _ => panic!("{slot}"),
    }
}

/// What `slot` has in the frame of the code that waits.
pub fn value_in(registers: &SavedRegisters, slot: Mem) -> u64 {
    // SAFETY: the tests give slots of that frame.
    unsafe {
        read(
            registers
                .get(slot.base())
                .wrapping_add_signed(offset_of(slot)),
        )
    }
}
