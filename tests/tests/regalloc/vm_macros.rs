//! A VM's macros on virtual registers: allocation, a barrier, a poll and a deoptimisation.

use std::mem::offset_of;
use std::sync::mpsc::{Sender, channel};

use arm64_masm::runtime::*;
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{host_function, install, machine, target};

use crate::pools::{POOLS, Pool};
use crate::{add_all, builder, finish, multiples};

const CELLS: usize = 5;
/// A map, a small integer, and the next cell.
type Cell = [u64; 3];

/// x26 points to this.
#[repr(C)]
#[derive(Default)]
struct Vm {
    top_frame: u64,
    stop: u64,
    top: u64,
    limit: u64,
    log_top: u64,
    log_limit: u64,
    /// Where the collector puts the next cell.
    old_top: u64,
    /// Where the function has its result at the exit.
    result: Option<XReg>,
    next: Option<Continuation>,
}

macro_rules! variable {
    ($field:ident) => {
        Address::Based(X26, offset_of!(Vm, $field) as i32)
    };
}

const STACK: StackLayout = StackLayout::PLAIN;
const EXITS: ExitLayout = ExitLayout {
    stack: STACK,
    top_frame: variable!(top_frame),
    saved_context: None,
};
const TAGGING: Tagging = Tagging {
    smi: SmiFormat::Shifted63,
    heap_tag: 1,
};
const OBJECTS: ObjectLayout = ObjectLayout {
    tagging: TAGGING,
    map: 0,
};
const SPACE: AllocationSpace = AllocationSpace {
    top: variable!(top),
    limit: Word::At(variable!(limit)),
};
const LOG: StoreBuffer = StoreBuffer {
    top: variable!(log_top),
    end: StoreBufferEnd::Limit(Word::At(variable!(log_limit))),
};
const BARRIER: WriteBarrier = WriteBarrier {
    tagging: TAGGING,
    filter: BarrierFilter::All,
    passes_object: false,
};
const EXIT_TAG: u64 = 7;

/// At a poll it moves the cell of each root. At the exit it returns from the function.
extern "C-unwind" fn safepoint(registers: *mut SavedRegisters, vm: *mut Vm) -> u64 {
    // SAFETY: the stub passes its own frame, and x26.
    let (registers, vm, machine) = unsafe { (&*registers, &mut *vm, machine()) };
    // SAFETY: it reads only the frames of our own code.
    let read = |address| Some(unsafe { *(address as *const u64) });
    if registers.tag() == Some(EXIT_TAG) {
        let exit = machine.locate_call(registers.return_address()).unwrap();
        let mut next = Continuation::new(STACK, registers);
        next.pop_frame(&exit, read, |address| machine.strip_signature(address));
        next.registers().set(X0, registers.get(vm.result.unwrap()));
        return vm.next.insert(next).address().unwrap();
    }
    let walk = StackWalk::new(STACK, vm.top_frame, read).with_code(|at| machine.locate_call(at));
    let evacuate = |root: u64, _| {
        if let Some(reference) = read(root).filter(|value| value & 1 == 1) {
            // SAFETY: the root has a cell, and the old space has room for each.
            unsafe {
                *(vm.old_top as *mut Cell) = ((reference - 1) as *mut Cell).replace([!0; 3]);
                *(root as *mut u64) = vm.old_top + 1;
            }
            vm.old_top += size_of::<Cell>() as u64;
        }
    };
    walk.visit_references(0, evacuate).unwrap();
    Continuation::RETURN
}

/// Makes a list of the numbers up to its argument, and adds them to many other values.
fn function(pool: Pool, [safepoint, barrier]: [Absolute; 2], result: Sender<XReg>) -> Code {
    let (mut f, calls) = (builder(1), SafepointCalls::new(STACK, safepoint));
    pool.apply(&mut f);
    f.reserve([X26]);
    f.set_landing_pad(true);
    f.configure(|masm| masm.set_tagging(TAGGING));
    let (count, list, cell, item) = (f.argument(0), f.new_reference(), f.new_x(), f.new_x());
    let (sum, again, next) = (f.new_x(), f.label(), f.label());
    let (others, full) = (multiples(&mut f, count, 30), f.cold(|f| f.return_value(0)));
    f.mov(list, 0);
    f.bind(again);
    f.pinned((writes(cell), full), |masm, (cell, full)| {
        masm.allocate_object(SPACE, OBJECTS, cell, 24, Word::Constant(0x101), full);
    });
    f.pinned(
        (writes(item), reads(count), full),
        |masm, (item, count, full)| {
            masm.try_smi_tag(TAGGING.smi, item, count, full);
        },
    );
    f.stp(item, list, TAGGING.field(cell, 8));
    f.pinned((reads(cell), reads(list)), move |masm, (cell, list)| {
        masm.record_write_field(BARRIER, barrier, cell, 16, list, SmiCheck::Needed);
    });
    f.mov(list, cell);
    f.pinned_call((), move |masm, ()| {
        masm.poll(calls, Poll::Flag(Word::At(variable!(stop))))
    });
    f.sub(count, count, 1);
    f.cbnz(count, again);

    f.mov(sum, 0);
    f.bind(next);
    f.ldp(item, list, TAGGING.field(list, 8));
    f.pinned((writes(item), reads(item)), |masm, (to, from)| {
        masm.smi_untag(TAGGING.smi, to, from)
    });
    f.add(sum, sum, item);
    f.cbnz(list, next);
    add_all(&mut f, sum, &others);
    f.pinned(reads(sum), move |masm, sum| {
        result.send(sum).unwrap();
        let exit = masm.deopt_exit(calls, EXIT_TAG);
        masm.cbnz(sum, exit);
    });
    f.return_value(1);
    finish(&mut f)
}

#[test]
fn a_function_allocates_logs_polls_and_deoptimises() {
    let mut masm = MacroAssembler::new(target());
    let labels = [masm.label(), masm.label()];
    masm.entry_stub(EXITS, None, &[(X26, X4.into())], |masm| {
        masm.mov(X0, X5);
        masm.call(X1);
    });
    masm.bind(labels[0]);
    let safepoint = host_function(safepoint as extern "C-unwind" fn(_, _) -> _);
    masm.safepoint_stub(EXITS, None, Word::Constant(safepoint), X26.into());
    masm.bind(labels[1]);
    masm.store_buffer_stub(LOG, Word::Constant(0), X26.into());
    let code = masm.finish().unwrap();
    let entry = install(&code);
    let stubs = labels.map(|it| Absolute(entry.address() + code.offset_of(it).unwrap() as u64));

    for pool in POOLS {
        let (sender, receiver) = channel();
        let function = install(&function(pool, stubs, sender));
        let result = receiver.recv().ok();
        // Whether the polls stop, and how many cells the heap has room for.
        for (stop, room) in [(0, CELLS), (1, CELLS), (1, CELLS - 1)] {
            let (mut young, mut old, mut log) = ([[0; 3]; CELLS], [[0; 3]; CELLS], [0; 2 * CELLS]);
            let [top, old_top] =
                [&mut young, &mut old].map(|it: &mut [Cell; CELLS]| it.as_mut_ptr() as u64);
            let log_top = log.as_mut_ptr() as u64;
            let (limit, log_limit) = (top + 24 * room as u64, log_top + 16 * CELLS as u64);
            let mut vm = Vm {
                stop,
                top,
                limit,
                log_top,
                log_limit,
                old_top,
                result,
                ..Vm::default()
            };
            let count = CELLS as u64;
            let arguments = (function.address(), 0_u64, 0_u64, 0_u64, &raw mut vm, count);
            // SAFETY: the code begins with the entry stub, and all that `vm` points to is there.
            let sum: u64 = unsafe { entry.call(arguments) }.unwrap();

            let expected = (1..=count).sum::<u64>() + count * (1..=30).sum::<u64>();
            assert_eq!(sum, if room == CELLS { expected } else { 0 }, "{pool:?}");
            assert_eq!(vm.old_top, old_top + stop * 24 * room as u64);
            // The first cell has a small integer in place of a next one.
            let slots = Vec::from_iter((1..room as u64).map(|cell| top + 24 * cell + 16));
            assert_eq!(log[..((vm.log_top - log_top) / 8) as usize], slots);
        }
    }
}
