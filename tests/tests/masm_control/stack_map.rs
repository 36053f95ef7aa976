//! A moving collector that runs at every allocation, and finds its roots by stack maps alone.
//!
//! References have no tag, so nothing but a map tells them from the *decoys*: copies of real
//! addresses in slots and registers that no map lists.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use arm64_masm::LiveRef;
use arm64_masm::asm::RefSize;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::shells::*;
use crate::stepping::{assemble, assert_refused_at, line_of};
use crate::vm::*;

/// The words of each of three spaces. With two, every other collection would make a stale address
/// right again.
const SPACE: u64 = 256;
const FORWARDED: u64 = 1 << 63;
const FREE: u64 = 0xf4ee;
const REGISTERS: [XReg; 4] = [X21, X22, X23, X24];

/// An object is its number and a reference to another, or null. A compressed reference is the
/// number of words from the start of the heap.
struct Heap {
    memory: Memory,
    collections: Cell<u64>,
    top: Cell<u64>,
    objects: Cell<u64>,
}

impl Heap {
    fn new() -> Self {
        Self {
            memory: Memory::new(3 * SPACE as usize),
            collections: Cell::new(0),
            top: Cell::new(0),
            objects: Cell::new(0),
        }
    }

    fn index_of(&self, address: u64) -> usize {
        (address - self.memory.address(0)) as usize / 8
    }

    fn add(&self, number: u64, next: u64) -> u64 {
        let index = self.top.replace(self.top.get() + 2) as usize;
        self.memory.set(index, number);
        self.memory.set(index + 1, next);
        self.memory.address(index)
    }

    fn evacuate(&self, object: u64) -> u64 {
        let index = self.index_of(object);
        assert_eq!(
            index as u64 / SPACE,
            self.collections.get() % 3,
            "a stale root"
        );
        let (header, next) = (self.memory.get(index), self.memory.get(index + 1));
        if header & FORWARDED == 0 {
            let next = if next == 0 { 0 } else { self.evacuate(next) };
            self.memory.set(index, FORWARDED | self.add(header, next));
        }
        self.memory.get(index) & !FORWARDED
    }

    /// Moves every object, and logs the number of roots.
    fn collect(&self, vm: &Vm) {
        let (from, mut roots) = (self.collections.get() % 3, HashSet::new());
        self.top.set((from + 1) % 3 * SPACE);
        let update = |address: u64, size| {
            // SAFETY: a root is in a frame of the test's, and has this size.
            unsafe {
                let narrow = std::ptr::with_exposed_provenance_mut::<u32>(address as usize);
                match size {
                    // The entry frame has no map, and has only zeros.
                    RefSize::Full if read(address) == 0 => return,
                    RefSize::Full => write(address, self.evacuate(read(address))),
                    RefSize::Compressed => {
                        let moved = self.evacuate(self.memory.address(*narrow as usize));
                        *narrow = self.index_of(moved) as u32;
                    }
                }
            }
            assert!(roots.insert(address), "a root is visited twice");
        };
        (vm.walk()
            .visit_references(vm.get(Variable::Handlers), update))
        .unwrap();
        (from * SPACE..(from + 1) * SPACE).for_each(|index| self.memory.set(index as usize, FREE));
        self.collections.set(self.collections.get() + 1);
        vm.note(&[roots.len() as u64]);
    }

    /// `next` is read after the collection, which has updated it.
    fn allocate(&self, vm: &Vm, next: impl FnOnce() -> u64) -> u64 {
        self.collect(vm);
        self.objects.set(self.objects.get() + 1);
        self.add(self.objects.get(), next())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Full,
    Compressed,
    Decoy,
}

#[derive(Clone, Copy, Debug)]
enum Allocation {
    Runtime,
    ExitFrame,
    /// Two objects, of which the first waits in a caller-saved register and then is the `next` of
    /// the second.
    Polls,
    /// The same, with the first as an argument on the stack.
    Argument,
    /// The same, with the first among the pushed registers of a safepoint.
    Pushed,
}

#[derive(Clone, Debug)]
struct Local {
    form: Form,
    /// It has a slot if this is not free.
    register: Option<XReg>,
    allocation: Allocation,
}

#[derive(Clone, Debug)]
struct Body {
    kind: Kind,
    locals: Vec<Local>,
    has_handler: bool,
}

struct Compiler<'a> {
    masm: &'a mut MacroAssembler,
    vm: &'a Vm,
    stubs: Stubs,
    heap: u64,
    /// What each decoy held at first.
    decoys: u64,
    /// The references of the outer frames, and of this one.
    outer: usize,
    live: Vec<LiveRef>,
    objects: u64,
    log: Vec<u64>,
}

impl Compiler<'_> {
    fn map(&mut self, more: &[LiveRef]) {
        self.masm.stack_map(self.live.iter().chain(more).copied());
        self.log
            .push((self.outer + self.live.len() + more.len()) as u64);
        self.objects += 1;
    }

    fn call_runtime(&mut self, more: &[LiveRef], count: usize) {
        self.map(more);
        let function = RuntimeFunction::variadic(Vm::runtime_address());
        self.masm.call_runtime(self.stubs.runtime, function, count);
    }

    /// Leaves a new object in x0, and says whether it has a `next`.
    fn allocate(&mut self, allocation: Allocation) -> bool {
        let (vm, pointer) = (self.vm, self.vm.pointer());
        match allocation {
            Allocation::Runtime => self.call_runtime(&[], 0),
            Allocation::ExitFrame => {
                self.map(&[]);
                let frame = ExitFrame::new().saving_registers();
                self.masm
                    .with_exit_frame(vm.exits(), frame.saving(SavedFloats::Doubles), |masm| {
                        masm.load_word(X9, Vm::runtime_address());
                        masm.load_word(X2, vm.state_word());
                        masm.call_c(&CCall::new(X9).arg(0).arg(0).arg(X2).result(X0));
                    });
            }
            Allocation::Polls => {
                self.masm.mov(X0, 0);
                for more in [&[][..], &[X5.into()]] {
                    self.masm.mov(X5, X0);
                    self.map(more);
                    self.masm
                        .poll(self.stubs.safepoints, Poll::Flag(Word::Constant(1)));
                }
            }
            Allocation::Argument => {
                self.call_runtime(&[], 0);
                self.masm.push(X0);
                self.call_runtime(&[pointer.at(0).into()], 1);
            }
            Allocation::Pushed => {
                let layout = SafepointLayout {
                    registers: RegList::from([X0, X1]),
                    slots: 2,
                    float_size: Element::D,
                };
                self.call_runtime(&[], 0);
                self.masm.mov(X1, X0);
                self.masm.push_safepoint_registers(layout);
                self.masm.push(X1);
                let slot = self.masm.safepoint_slot(layout, X1);
                self.call_runtime(&[slot.into(), pointer.at(0).into()], 1);
                self.masm.load_safepoint_slot(layout, X1, X1);
                self.masm.drop(16);
                self.masm.ldr(X1, X1.at(0));
                self.vm.log(self.masm, X1);
                self.log.push(self.objects - 1);
            }
        }
        !matches!(allocation, Allocation::Runtime | Allocation::ExitFrame)
    }

    /// Emits the first of `bodies`, which calls the others. Outer frames have `taken`.
    fn function(&mut self, bodies: &[Body], taken: RegList) {
        let (vm, (body, inner)) = (self.vm, bodies.split_first().unwrap());
        let kind = if vm.pointer() == SP {
            body.kind
        } else {
            Kind::Vm
        };
        let mut free = RegList::from(REGISTERS)
            - if kind == Kind::Vm {
                taken
            } else {
                RegList::EMPTY
            };
        let registers = Vec::from_iter(body.locals.iter().map(|local| {
            let register = local.register.filter(|&it| free.contains(it))?;
            free = free.without(register);
            Some(register)
        }));
        let used = RegList::from_iter(registers.iter().flatten().copied());
        let shell = Shell::enter(self.masm, vm, kind, used, body.locals.len());
        let has_handler = body.has_handler && kind == Kind::Vm;
        if has_handler {
            let never = self.masm.trap_stub(TrapStub::udf(1));
            self.masm
                .push_try_handler(vm.handlers(), HandlerKind::Catch, never);
        }

        let mut checks = Vec::new();
        for ((local, &register), &slot) in body.locals.iter().zip(&registers).zip(&shell.slots) {
            let has_next = self.allocate(local.allocation);
            let (masm, copy) = (
                &mut *self.masm,
                Address::Absolute(self.decoys + 8 * self.objects),
            );
            // The other half of a compressed reference's slot is not written.
            let narrow = FP.at(offset_of(slot) + 4);
            match local.form {
                Form::Full => {}
                Form::Decoy => masm.store_word(X0, copy),
                Form::Compressed => {
                    masm.sub(X0, X0, imm(self.heap));
                    masm.lsr(X0, X0, 3);
                }
            }
            match (register, local.form) {
                (Some(register), _) => masm.mov(register, X0),
                (None, Form::Compressed) => masm.str(W0, narrow),
                (None, _) => masm.str(X0, slot),
            }
            self.live.extend(match (local.form, register) {
                (Form::Decoy, _) => None,
                (Form::Full, _) => Some(register.map_or(slot.into(), LiveRef::from)),
                (Form::Compressed, Some(register)) => Some(register.w().into()),
                (Form::Compressed, None) => Some(LiveRef::compressed(narrow)),
            });
            checks.push((
                local.form,
                register,
                [slot, narrow],
                copy,
                self.objects,
                has_next,
            ));
        }

        let callee = self.masm.label();
        if !inner.is_empty() {
            self.masm.stack_map(self.live.iter().copied());
            self.masm.call(callee);
        }
        let outer = self.outer + std::mem::take(&mut self.live).len();
        let mut own_log = Vec::new();
        for (form, register, [slot, narrow], copy, number, has_next) in checks {
            let masm = &mut *self.masm;
            match (register, form) {
                (Some(register), _) => masm.mov(X0, register),
                (None, Form::Compressed) => masm.ldr(W0, narrow),
                (None, _) => masm.ldr(X0, slot),
            }
            if form == Form::Decoy {
                masm.load_word(X1, Word::At(copy));
                masm.sub(X0, X0, X1);
                vm.log(masm, X0);
                own_log.push(0);
                continue;
            } else if form == Form::Compressed {
                masm.mov(X1, imm(self.heap));
                masm.add(X0, X1, X0.lsl(3));
            }
            vm.log_memory(masm, X0, 0, 1);
            own_log.push(number);
            if has_next {
                masm.ldr(X0, X0.at(8));
                vm.log_memory(masm, X0, 0, 1);
                own_log.push(number - 1);
            }
        }
        if has_handler {
            self.masm.pop_try_handler(vm.handlers());
        }
        shell.leave(self.masm);
        if !inner.is_empty() {
            self.masm.bind(callee);
            self.outer = outer;
            self.function(inner, taken | used);
        }
        self.log.extend(own_log);
    }
}

fn bodies() -> impl Strategy<Value = Vec<Body>> {
    use Allocation::*;
    let local = (
        select(&[Form::Full, Form::Compressed, Form::Decoy]),
        prop::option::of(select(&REGISTERS)),
        select(&[Runtime, ExitFrame, Polls, Argument]),
    );
    let local = local.prop_map(|(form, register, allocation)| Local {
        form,
        register,
        allocation,
    });
    let body = (Kind::any(), vec(local, 0..6), any::<bool>());
    let body = body.prop_map(|(kind, locals, has_handler)| Body {
        kind,
        locals,
        has_handler,
    });
    vec(body, 1..6)
}

fn run_collecting(vm: &Vm, bodies: &[Body]) {
    let (heap, decoys, mut expected) = (Rc::new(Heap::new()), Memory::new(64), Vec::new());
    let fill_stack = |masm: &mut MacroAssembler, function| {
        // Whatever is never written looks like a reference, and like part of an exit frame.
        for _ in 0..24 {
            masm.mov(X9, imm(heap.memory.address(0)));
            masm.sub(X10, vm.pointer(), 24);
            masm.push((X10, X9, X10, X9));
        }
        masm.drop(24 * 32);
        masm.call(function);
    };
    let installed = vm.install(fill_stack, |masm, stubs| {
        let mut compiler = Compiler {
            masm,
            vm,
            stubs,
            heap: heap.memory.address(0),
            decoys: decoys.address(0),
            outer: 0,
            live: Vec::new(),
            objects: 0,
            log: Vec::new(),
        };
        compiler.function(bodies, RegList::EMPTY);
        expected = compiler.log;
    });
    let shared = heap.clone();
    *vm.runtime.borrow_mut() = Box::new(move |vm, arguments| {
        let last = vm.get(Variable::TopFrame) + StackLayout::ARGUMENTS_OFFSET as u64;
        // SAFETY: the caller has pushed that argument.
        let next = || arguments.first().map_or(0, |_| unsafe { read(last) });
        shared.allocate(vm, next)
    });
    *vm.safepoint.borrow_mut() = Box::new(move |vm, registers| {
        // The collector writes to the stub's frame, so the reference must not be held meanwhile.
        // SAFETY: the pointer is to that frame.
        let object = heap.allocate(vm, || unsafe { (*registers).get(X5) });
        // SAFETY: as above.
        unsafe { (*registers).set(X0, object) };
        Outcome::Return
    });
    installed.run();
    assert_eq!(vm.take_log(), expected);
}

#[test]
fn stack_maps_lead_a_moving_collector_to_every_reference_and_to_nothing_else() {
    check(150, (0..5_usize, bodies()), |(vm, bodies)| {
        run_collecting(&Vm::all()[vm], &bodies);
    });
}

#[test]
fn a_stack_map_lists_pushed_safepoint_registers_by_their_slots() {
    let local = Local {
        form: Form::Full,
        register: None,
        allocation: Allocation::Pushed,
    };
    for vm in &Vm::all() {
        for &kind in Kind::all_for(vm) {
            let (locals, has_handler) = (vec![local.clone(); 2], true);
            run_collecting(
                vm,
                &[Body {
                    kind,
                    locals,
                    has_handler,
                }],
            );
        }
    }
}

fn count_sevens(vm: &Vm, _: &[u64]) -> u64 {
    let mut sevens = 0;
    // SAFETY: a root is a word of the stack.
    let count = |at, _| sevens += u64::from(unsafe { read(at) } == 7);
    (vm.walk()
        .visit_references(vm.get(Variable::Handlers), count))
    .unwrap();
    sevens
}

#[test]
fn an_argument_that_two_stack_maps_list_is_visited_once() {
    for vm in &Vm::all() {
        let installed = vm.install(MacroAssembler::call, |masm, stubs| {
            let callee = masm.label();
            let shell = Shell::enter(masm, vm, Kind::Vm, RegList::EMPTY, 0);
            masm.mov(X9, 7);
            masm.push((X9, X9));
            masm.stack_map([vm.pointer().at(0).into(), vm.pointer().at(8).into()]);
            masm.call(callee);
            shell.leave(masm);

            masm.bind(callee);
            let shell = Shell::enter(masm, vm, Kind::Vm, RegList::EMPTY, 0);
            masm.stack_map([FP.at(StackLayout::ARGUMENTS_OFFSET).into()]);
            call_runtime(masm, stubs);
            shell.leave(masm);
        });
        *vm.runtime.borrow_mut() = Box::new(count_sevens);
        assert_eq!(installed.run(), 2);
    }
}

#[test]
fn a_register_of_a_stack_map_that_nothing_has_saved_fails_the_walk() {
    let vm = &Vm::all()[2];
    for (register, saving) in [
        (X21, ExitFrame::new()),
        (X3, ExitFrame::new().saving_registers()),
    ] {
        let installed = vm.install(MacroAssembler::call, |masm, _| {
            let shell = Shell::enter(masm, vm, Kind::Vm, RegList::EMPTY, 0);
            let stub = masm.label();
            masm.stack_map([register.into()]);
            let function = RuntimeFunction::new(Vm::runtime_address(), 0);
            masm.call_runtime(RuntimeCalls::new(vm.stack, stub), function, 0);
            shell.leave(masm);
            masm.bind(stub);
            masm.c_entry_stub(vm.exits(), None, saving, vm.state_word());
        });
        *vm.runtime.borrow_mut() = Box::new(|vm, _| {
            match vm
                .walk()
                .visit_references(vm.get(Variable::Handlers), |_, _| {})
            {
                Err(WalkError::Unsaved(error)) => error.register.number().into(),
                other => panic!("{other:?}"),
            }
        });
        assert_eq!(installed.run(), register.number().into());
    }
}

#[test]
fn a_frame_with_stack_maps_is_not_zeroed() {
    let calls = RuntimeCalls::new(StackLayout::PLAIN, Absolute(0x1000));
    let zeroing_stores = |layout: FrameLayout, has_map: bool| {
        let code = assemble(|masm| {
            let frame = masm.enter_frame(layout.uses([X19]).locals(24));
            if has_map {
                masm.stack_map([]);
            }
            masm.call_runtime(calls, RuntimeFunction::new(Word::Constant(0), 0), 0);
            masm.return_from(&frame);
            masm.end_frame(frame);
        });
        let listing = arm64_disasm::Listing::new(&code).to_string();
        let zeroes = |line: &&str| line.contains("xzr, [");
        listing.lines().filter(zeroes).count()
    };
    for layout in [FrameLayout::new(), FrameLayout::new().growing()] {
        assert_eq!(zeroing_stores(layout, true), 0);
        assert!(zeroing_stores(layout, false) >= 2);
    }
}

#[test]
fn a_stack_map_that_a_walk_would_miss_or_misuse_is_refused() {
    let vm = &Vm::all()[2];
    assert_refused_at("inside an exit frame", |masm| {
        masm.enter_exit_frame(vm.exits(), ExitFrame::new());
        line_of!(masm.stack_map([]))
    });
    assert_refused_at("`safepoint_slot`", |masm| {
        masm.enter_vm_frame(vm.stack, X1);
        masm.push_safepoint_registers(SafepointLayout::V8);
        line_of!(masm.stack_map([X19.into()]))
    });
    assert_refused_at("stale x30", |masm| {
        masm.enter_vm_frame(vm.stack, X1);
        masm.stack_map([]);
        masm.call(X2);
        line_of!(masm.enter_exit_frame(vm.exits(), ExitFrame::new()))
    });
}

#[test]
fn a_stack_map_before_an_inner_frame_holds_for_all_of_that() {
    for vm in &Vm::all() {
        for &kind in Kind::all_for(vm) {
            let installed = vm.install(MacroAssembler::call, |masm, stubs| {
                let shell = Shell::enter(masm, vm, kind, RegList::EMPTY, 2);
                masm.mov(X9, 7);
                shell.slots.iter().for_each(|&slot| masm.str(X9, slot));
                masm.stack_map([shell.slots[1].into()]);
                masm.enter_internal_frame(vm.stack, Word::Constant(0), X9.into());
                call_runtime(masm, stubs);
                masm.leave_vm_frame(vm.stack);
                shell.leave(masm);
            });
            *vm.runtime.borrow_mut() = Box::new(count_sevens);
            assert_eq!(installed.run(), 2);
        }
    }
}

#[test]
fn a_stack_map_gets_the_argument_that_throw_message_pushes() {
    for vm in &Vm::all() {
        for &kind in Kind::all_for(vm) {
            let installed = vm.install(MacroAssembler::call, |masm, stubs| {
                let shell = Shell::enter(masm, vm, kind, RegList::EMPTY, 3);
                let thrower = RuntimeFunction::new(Vm::runtime_address(), 1);
                masm.mov(X9, 7);
                masm.cmp(X9, 7);
                masm.stack_map([]);
                masm.throw_message_if(stubs.runtime, Cond::Eq, thrower, X9.into());
                shell.leave(masm);
            });
            *vm.runtime.borrow_mut() = Box::new(|vm, arguments| {
                vm.set(Variable::Pending, count_sevens(vm, arguments));
                EXCEPTION_MARKER
            });
            assert_eq!(installed.run(), EXCEPTION_MARKER);
            assert_eq!(vm.get(Variable::Pending), 1);
        }
    }
}
