//! Whole VMs with numbers: one with NaN boxes, and one with compressed pointers.
//!
//! The program puts each of its doubles into a list, as a small integer if it is one. Then it walks
//! the list, checks each type, and writes the numbers out. The list's head is old from the second
//! allocation on, so only the write barrier keeps the newest pair alive.

mod compressed;
mod nan_box;

use std::cell::RefCell;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{host_function, install, target};
use proptest::prelude::*;

use crate::vm::{STATE, Vm};

const PAIR_TYPE: u32 = 0x15;
/// The VM's variables, by their index.
const TOP: u16 = 0;
const LIMIT: u16 = 1;
const TOP_FRAME: u16 = 2;
const NIL: u16 = 3;
/// The first that a design may use.
const OWN: u16 = 4;
const ROOTS: RootTable = RootTable { register: STATE };
const SPACE: AllocationSpace = AllocationSpace::v8(ROOTS.address(TOP));
const EXITS: ExitLayout = ExitLayout {
    stack: StackLayout::PLAIN,
    top_frame: ROOTS.address(TOP_FRAME),
    saved_context: None,
};

fn variable(vm: &Vm, index: u16) -> u64 {
    vm.state() + 8 * u64::from(index)
}

/// Where a pair has its number and the next pair.
struct Pair {
    size: u32,
    number: u32,
    next: u32,
}

/// A design with its collector.
trait Heap: 'static {
    const TYPES: TypeLayout;
    const NUMBERS: NumberLayout;
    const PAIR: Pair;
    const BARRIER: WriteBarrier;

    fn new(vm: &Vm) -> Self;

    /// Sets the registers that the tagging names.
    fn emit_entry(masm: &mut MacroAssembler);

    /// Puts a pair with its header into x0.
    fn emit_pair(masm: &mut MacroAssembler, is_full: Label);

    /// Puts a value for d0 into x0.
    fn emit_double(masm: &mut MacroAssembler, is_full: Label);

    /// Emits the barrier's stub. `world` is for [`World::at`].
    fn emit_stub(masm: &mut MacroAssembler, world: Word);

    /// Collects, and leaves room for one object. `roots` are the addresses of stack slots.
    fn collect(&mut self, vm: &Vm, roots: &[u64]) -> Result<(), Dangling>;
}

/// After a collection, a live object points to one that was freed.
#[derive(Debug, PartialEq, Eq)]
struct Dangling;

struct World<'a, H> {
    vm: &'a Vm,
    heap: H,
    collections: usize,
    outcome: Result<(), Dangling>,
}

impl<H: Heap> World<'_, H> {
    fn at<T>(address: u64, action: impl FnOnce(&mut Self) -> T) -> T {
        let world = std::ptr::with_exposed_provenance::<RefCell<Self>>(address as usize);
        // SAFETY: only `run` gives out such an address, and its world outlives the code's call.
        action(&mut unsafe { &*world }.borrow_mut())
    }

    /// Gives 0 if the code must stop.
    extern "C-unwind" fn collect(world: u64) -> u64 {
        Self::at(world, |world| {
            let (mut roots, top_frame) = (Vec::new(), world.vm.read(variable(world.vm, TOP_FRAME)));
            let walk = StackWalk::new(EXITS.stack, top_frame, |it| Some(read_stack(it)));
            walk.visit_roots(0, |root| roots.push(root)).unwrap();
            world.collections += 1;
            world.outcome = world.heap.collect(world.vm, &roots);
            world.outcome.is_ok().into()
        })
    }
}

fn read_stack(address: u64) -> u64 {
    // SAFETY: only the walk gives out these addresses, which are in the frames of the running code.
    unsafe { std::ptr::with_exposed_provenance::<u64>(address as usize).read() }
}

fn write_stack(address: u64, value: u64) {
    // SAFETY: as for reading.
    unsafe { std::ptr::with_exposed_provenance_mut::<u64>(address as usize).write(value) }
}

/// The function's variables, which the collector sees, and the registers that it does not.
const HEAD: i64 = -24;
const NUMBER: i64 = -32;
const CURSOR: XReg = X19;
const START: XReg = X20;
const END: XReg = X21;

/// Compiles `fn(_, _, _, _, state, start, end)`, which replaces the doubles from `start` to `end` by
/// what it reads back. It returns 1, or 0 if it has stopped.
fn compile<H: Heap>(world: Word, has_barrier: bool) -> Code {
    let (tagging, Pair { number, next, .. }) = (H::TYPES.objects.tagging, H::PAIR);
    let collect = Absolute(host_function(
        World::<H>::collect as extern "C-unwind" fn(u64) -> u64,
    ));
    let mut masm = MacroAssembler::new(target());
    let [function, stub, stop, fill, filled, walk, walked] = [(); 7].map(|()| masm.label());
    masm.set_tagging(tagging);
    masm.set_debug_code(true);
    let pinned = [(STATE, X4.into()), (START, X5.into()), (END, X6.into())];
    masm.entry_stub(EXITS, None, &pinned, |masm| {
        H::emit_entry(masm);
        masm.call(function);
    });
    masm.bind(stub);
    H::emit_stub(&mut masm, world);

    let allocate = |masm: &mut MacroAssembler, emit: fn(&mut MacroAssembler, Label)| {
        let again = masm.label();
        let is_full = masm.cold(move |masm| {
            masm.with_exit_frame(
                EXITS,
                ExitFrame::new().saving(SavedFloats::Doubles),
                |masm| {
                    masm.load_word(X0, world);
                    masm.call(collect);
                },
            );
            masm.cbnz(X0, again);
            masm.b(stop);
        });
        masm.bind(again);
        emit(masm, is_full);
    };
    let new_pair = |masm: &mut MacroAssembler| {
        allocate(masm, H::emit_pair);
        masm.load_root(ROOTS, X1, NIL);
        masm.store_tagged(tagging, X1, tagging.field(X0, number));
        masm.store_tagged(tagging, X1, tagging.field(X0, next));
    };
    masm.bind(function);
    masm.enter_vm_frame(EXITS.stack, Word::Constant(0));
    masm.push([XZR; 2]);
    new_pair(&mut masm);
    masm.str(X0, FP.at(HEAD));
    masm.mov(CURSOR, END);

    masm.bind(fill);
    masm.compare_and_branch(CURSOR, START, Cond::Eq, filled);
    let (is_double, has_value) = (masm.label(), masm.label());
    masm.ldr(D0, CURSOR.pre_index(-8));
    masm.try_float_to_smi(tagging.smi, X0, D0, is_double);
    masm.b(has_value);
    masm.bind(is_double);
    allocate(&mut masm, H::emit_double);
    masm.bind(has_value);
    masm.str(X0, FP.at(NUMBER));
    // The first of these is garbage.
    new_pair(&mut masm);
    new_pair(&mut masm);
    masm.ldp(X2, X1, FP.at(NUMBER));
    masm.load_tagged(tagging, X3, tagging.field(X1, next));
    masm.store_tagged(tagging, X2, tagging.field(X0, number));
    masm.store_tagged(tagging, X3, tagging.field(X0, next));
    masm.store_tagged(tagging, X0, tagging.field(X1, next));
    if has_barrier {
        masm.record_write_field(H::BARRIER, stub, X1, next, X0, SmiCheck::Needed);
    }
    masm.b(fill);

    masm.bind(filled);
    new_pair(&mut masm);
    masm.ldr(X1, FP.at(HEAD));
    masm.bind(walk);
    masm.load_tagged(tagging, X1, tagging.field(X1, next));
    masm.jump_if_root(ROOTS, X1, NIL, walked);
    masm.jump_if_not_heap_object(tagging, X1, stop);
    masm.jump_if_not_object_type(H::TYPES, X1, PAIR_TYPE, stop);
    masm.load_tagged(tagging, X2, tagging.field(X1, number));
    masm.load_number(H::NUMBERS, D0, X2, stop);
    masm.compare_and_branch(CURSOR, END, Cond::Eq, stop);
    masm.str(D0, CURSOR.post_index(8));
    masm.b(walk);

    masm.bind(stop);
    masm.mov(CURSOR, 0);
    masm.bind(walked);
    masm.cmp(CURSOR, END);
    masm.cset(X0, Cond::Eq);
    masm.return_from_vm_frame(EXITS.stack, 0);
    masm.finish().unwrap_or_else(|error| panic!("{error}"))
}

/// What a run leaves.
struct Outcome<H> {
    doubles: Vec<u64>,
    collections: usize,
    heap: H,
}

fn run<H: Heap>(vm: &Vm, doubles: &[u64], has_barrier: bool) -> Result<Outcome<H>, Dangling> {
    vm.clear();
    let start = vm.reserve(8 * doubles.len() as u32, 8);
    let addresses = (start..).step_by(8).take(doubles.len());
    for (address, &bits) in addresses.clone().zip(doubles) {
        vm.write(address, bits);
    }
    let (heap, end) = (H::new(vm), start + 8 * doubles.len() as u64);
    let world = RefCell::new(World {
        vm,
        heap,
        collections: 0,
        outcome: Ok(()),
    });
    let address = Word::Constant((&raw const world).expose_provenance() as u64);
    let function = install(&compile::<H>(address, has_barrier));
    let arguments = (0_u64, 0_u64, 0_u64, 0_u64, vm.state(), start, end);
    // SAFETY: the code begins with the entry stub. It touches only the heap and its own frames, and
    // stops as soon as the heap is wrong.
    let is_complete = unsafe { function.call::<u64>(arguments) }.unwrap();
    let World {
        heap,
        collections,
        outcome,
        ..
    } = world.into_inner();
    outcome?;
    assert_eq!(is_complete, 1);
    let doubles = addresses.map(|address| vm.read(address)).collect();
    Ok(Outcome {
        doubles,
        collections,
        heap,
    })
}

/// The bits of some doubles. Many are integers, or NaNs that look like addresses near `heap`.
fn doubles(heap: u64) -> impl Strategy<Value = Vec<u64>> {
    let double = prop_oneof![
        any::<i32>().prop_map(|it| f64::from(it).to_bits()),
        any::<f64>().prop_map(f64::to_bits),
        (0xfff0..=0xffff_u64, 0..256_u64).prop_map(move |(tag, it)| tag << 48 | (heap + 16 * it)),
    ];
    prop::collection::vec(double, 0..40)
}
