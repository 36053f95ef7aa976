//! Stack maps, with a collector that moves every object at every call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr;

use arm64_masm::asm::{RefSize, RootFinder};
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{host_function, install, machine, target};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::conventions::overwrite;
use crate::pools::{POOLS, Pool};
use crate::{builder, finish};

/// A reference is `object + OBJECTS * age`, and is stale unless its age is the heap's.
const OBJECTS: u64 = 64;

#[derive(Default)]
struct Heap {
    age: u64,
    /// How many references the last collection has moved.
    moved: Vec<usize>,
    complaints: Vec<String>,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::default();
}

/// `saved` has x19 to x28.
extern "C-unwind" fn collect(frame_pointer: u64, saved: u64) {
    let (mut roots, mut slots) = (RootFinder::new(), HashMap::new());
    for (register, index) in arm64_masm::CALLEE_SAVED.general().take(10).zip(0..) {
        roots.note_saved(register, saved + 8 * index);
    }
    HEAP.with_borrow_mut(|heap| {
        let machine = machine();
        // SAFETY: the stub's frame is the newest, and all frames have records.
        for frame in unsafe { machine.call_frames(frame_pointer) } {
            if frame.call().stack_map().is_none() {
                heap.complaints.push("a call has no map".into());
            }
            let visit = |address, size| _ = slots.insert(address, size);
            (roots.visit_frame(frame.frame_pointer(), frame.call(), visit)).unwrap();
        }
        for (&address, &size) in &slots {
            let slot = ptr::with_exposed_provenance_mut::<u32>(address as usize);
            // SAFETY: the slot is in a frame that waits, and has the size that its map says.
            let reference = unsafe {
                match size {
                    RefSize::Compressed => slot.read().into(),
                    _ => slot.cast::<u64>().read(),
                }
            };
            if reference / OBJECTS != heap.age {
                heap.complaints.push(format!("a map lists {reference:#x}"));
            }
            // SAFETY: as above.
            unsafe { slot.write((reference + OBJECTS) as u32) };
        }
        heap.age += 1;
        heap.moved.push(slots.len());
    });
}

/// Collects, and overwrites all that a C function may.
fn collector() -> Code {
    let mut masm = MacroAssembler::new(target());
    let frame = masm.enter_frame(FrameLayout::new().with_bti().locals(80));
    let saved = || arm64_masm::CALLEE_SAVED.general().take(10).zip(0..);
    saved().for_each(|(register, index)| masm.raw().str(register, SP.at(8 * index)));
    let collect = host_function(collect as extern "C-unwind" fn(u64, u64));
    masm.call_c(&CCall::new(Absolute(collect)).arg(FP).arg(SP));
    masm.mov(LR, -77);
    overwrite(masm.raw(), arm64_masm::CALLEE_SAVED);
    masm.leave_frame(frame);
    masm.ret();
    masm.finish().unwrap()
}

#[derive(Clone, Debug)]
enum Step {
    Collect,
    CollectPinned,
    CollectWithOwnMap,
    CollectInColdCode,
    Copy(usize, usize),
    /// Copies a reference to a plain register, which keeps the old bits.
    Remember(usize),
    /// Adds a reference to the hash.
    Use(usize),
    /// Runs the steps so many times, which may be none.
    Repeat(u64, Vec<Step>),
}

const COUNT: usize = 12;

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let collections = [
        Step::Collect,
        Step::CollectPinned,
        Step::CollectWithOwnMap,
        Step::CollectInColdCode,
    ];
    let simple = prop_oneof![
        3 => select(collections.to_vec()),
        2 => (0..COUNT, 0..COUNT).prop_map(|(to, from)| Step::Copy(to, from)),
        1 => (0..COUNT).prop_map(Step::Remember),
        4 => (0..COUNT).prop_map(Step::Use),
    ];
    let nested =
        |inner| (0..3_u64, vec(inner, 0..6)).prop_map(|(times, steps)| Step::Repeat(times, steps));
    vec(simple.prop_recursive(2, 12, 6, nested), 0..16)
}

struct Writer {
    f: FunctionBuilder,
    /// Each third is compressed.
    references: Vec<Reg>,
    remembered: XReg,
    hash: XReg,
    collector: Absolute,
}

impl Writer {
    fn write(&mut self, step: &Step) {
        let (f, collector, hash) = (&mut self.f, self.collector, self.hash);
        let nothing = Signature::new([], CType::Void);
        match *step {
            Step::Collect => f.call(collector, &nothing, (), ()),
            Step::CollectPinned => f.pinned_call((), move |masm, ()| masm.call(collector)),
            Step::CollectWithOwnMap => f.pinned_call(live_references(), move |masm, references| {
                masm.nop();
                masm.stack_map(references);
                masm.call(collector);
            }),
            Step::CollectInColdCode => {
                let back = f.label();
                let slow = f.cold(|f| {
                    f.call(collector, &nothing, (), ());
                    f.b(back);
                });
                f.cmp(hash, hash);
                f.b_cond(Cond::Eq, slow);
                f.bind(back);
            }
            Step::Copy(to, from) => {
                let (to, from) = (self.references[to], self.references[from]);
                match to.width() == from.width() {
                    true => f.mov(to, from),
                    false => f.mov(to.w(), from.w()),
                }
            }
            Step::Remember(index) => match self.references[index] {
                full if full.width() == Width::W64 => f.mov(self.remembered, full.x()),
                compressed => f.mov(self.remembered.w(), compressed.w()),
            },
            Step::Use(index) => {
                f.add(hash, self.remembered, hash.lsl(1));
                f.add(hash, hash, self.references[index].w().uxtw());
            }
            Step::Repeat(times, ref steps) => {
                let (count, again, done) = (f.new_x(), f.label(), f.label());
                f.mov(count, imm(times));
                f.bind(again);
                f.cbz(count, done);
                steps.iter().for_each(|step| self.write(step));
                self.f.sub(count, count, 1);
                self.f.b(again);
                self.f.bind(done);
            }
        }
    }
}

struct Model {
    objects: [u64; COUNT],
    age: u64,
    remembered: u64,
    hash: u64,
}

impl Model {
    fn run(&mut self, step: &Step) {
        let reference = |index: usize| self.objects[index] + OBJECTS * self.age;
        match *step {
            Step::Copy(to, from) => self.objects[to] = self.objects[from],
            Step::Remember(index) => self.remembered = reference(index),
            Step::Use(index) => {
                self.hash = (self.hash << 1).wrapping_add(self.remembered + reference(index))
            }
            Step::Repeat(times, ref steps) => {
                (0..times).for_each(|_| steps.iter().for_each(|step| self.run(step)));
            }
            _ => self.age += 1,
        }
    }
}

fn function(steps: &[Step], pool: Pool, collector: Absolute) -> Code {
    let mut f = builder(2);
    pool.apply(&mut f);
    f.set_stack_maps(true);
    let references = (0..COUNT).map(|index| {
        // The first two are the arguments. Constants must not be made again after a call.
        let register = match index {
            ..2 => f.argument(index).untyped(),
            _ if index % 3 == 2 => f.new_w().untyped(),
            _ => f.new_x().untyped(),
        };
        f.declare_reference(register);
        (index >= 2).then(|| f.mov(register, imm(index)));
        register
    });
    let references = references.collect();
    let (remembered, hash) = (f.new_x(), f.new_x());
    f.mov(remembered, 0);
    f.mov(hash, 1);
    let mut writer = Writer {
        f,
        references,
        remembered,
        hash,
        collector,
    };
    steps.iter().for_each(|step| writer.write(step));
    writer.f.return_value(hash);
    finish(&mut writer.f)
}

#[test]
fn references_follow_their_objects() {
    let collector = install(&collector());
    check(150, (steps(), select(&POOLS)), |(steps, pool)| {
        let mut model = Model {
            objects: std::array::from_fn(|index| index as u64),
            age: 0,
            remembered: 0,
            hash: 1,
        };
        steps.iter().for_each(|step| model.run(step));
        let function = install(&function(&steps, pool, Absolute(collector.address())));
        HEAP.take();
        // SAFETY: it has this signature, and touches only its frame.
        let hash: u64 = unsafe { function.call((0_u64, 1_u64)) }.unwrap();
        let heap = HEAP.take();
        assert_eq!(
            (hash, heap.age, heap.complaints),
            (model.hash, model.age, vec![])
        );
    });
}

#[test]
fn a_map_has_only_what_is_needed_after_its_call() {
    let (collector, mut f) = (install(&collector()), builder(1));
    let (first, second, sum) = (f.new_reference(), f.new_reference(), f.new_x());
    let collect = |f: &mut FunctionBuilder| {
        f.call(
            Absolute(collector.address()),
            Signature::new([], CType::Void),
            (),
            (),
        );
    };
    let argument = f.argument(0);
    f.add(first, argument, 1);
    f.add(second, argument, 2);
    collect(&mut f);
    f.add(sum, first, 0x1000);
    collect(&mut f);
    f.add(sum, sum, second);
    collect(&mut f);
    f.return_value(sum);
    let function = install(&finish(&mut f));
    HEAP.take();
    // SAFETY: as above.
    let sum: u64 = unsafe { function.call((0_u64,)) }.unwrap();
    assert_eq!(
        (sum, HEAP.take().moved),
        (0x1003 + 3 * OBJECTS, vec![2, 1, 0])
    );
}
