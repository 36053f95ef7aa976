//! Emitting the operations, and noting what they should log.

use std::collections::VecDeque;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;

use super::RESULT;
use super::environment::{ARGUMENT, Environment, RESUME, SAVED, VALUES};
use super::model::{Layer, Model, Object, Verdict};
use super::operations::{
    BarrierKind, Lookalike, Operation, Sizing, Step, Stop, has_internal_frame,
};
use crate::vm::*;

const SAFEPOINTS: SafepointLayout = SafepointLayout {
    registers: RegList::from_masks(1 << 9, 0),
    slots: 4,
    float_size: Element::D,
};

/// A label and a prologue right after it are another function, to which a call before them need
/// not return.
fn set_apart_from_label(masm: &mut MacroAssembler) {
    (0..5).for_each(|_| masm.csdb());
}

/// What a piece of code logs: a word, or all that another piece does.
#[derive(Clone, Copy)]
enum Entry {
    Word(u64),
    Piece(usize),
}

struct SlowPath<'a> {
    back: Label,
    body: &'a [Step],
    model: Model,
    piece: usize,
}

pub struct Compiled {
    pub log: Vec<u64>,
    pub mistake: Option<&'static str>,
}

pub struct Compiler<'a> {
    environment: Environment<'a>,
    model: Model,
    frame: Option<Frame>,
    /// What a growing frame is told to save just before it is closed.
    late_saves: Option<RegList>,
    cold: ColdQueue<'a, Self>,
    /// Where the assembler is while cold code is written or placed.
    lent: MacroAssembler,
    pieces: Vec<Vec<Entry>>,
    piece: usize,
    slow_paths: VecDeque<(Label, SlowPath<'a>)>,
    loops: u64,
    objects: u64,
    mistake: Option<&'static str>,
}

impl<'a> WritesColdCode<'a> for Compiler<'a> {
    fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>) {
        (&mut self.lent, &mut self.cold)
    }
}

impl<'a> Compiler<'a> {
    pub fn compile(
        masm: &mut MacroAssembler,
        environment: Environment<'a>,
        steps: &'a [Step],
        has_stops: bool,
    ) -> Compiled {
        let mut compiler = Self {
            environment,
            model: Model {
                stack: environment.vm.stack,
                layers: vec![],
                floor: 0,
                is_in_body: false,
                is_in_rotated_loop: false,
                has_left_frame: false,
                has_internal_frame: has_internal_frame(steps),
                has_stops,
            },
            frame: None,
            late_saves: None,
            cold: ColdQueue::new(),
            lent: MacroAssembler::new(masm.target()),
            pieces: vec![vec![]],
            piece: 0,
            slow_paths: VecDeque::new(),
            loops: 0,
            objects: ARGUMENT.0,
            mistake: None,
        };
        for step in steps {
            compiler.step(masm, step);
        }
        while compiler.model.layers.len() > 1 {
            compiler.remove_top(masm);
        }
        compiler.return_from_here(masm);
        if let Some(frame) = compiler.take_frame(masm) {
            masm.end_frame(frame);
        }
        compiler.lending(masm, Self::place_cold_code);
        while let Some((start, path)) = compiler.slow_paths.pop_front() {
            masm.bind(start);
            compiler.slow_path(masm, path);
            compiler.lending(masm, Self::place_cold_code);
        }
        Compiled {
            log: compiler.words(0),
            mistake: compiler.mistake,
        }
    }

    fn lending<T>(&mut self, masm: &mut MacroAssembler, run: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(masm, &mut self.lent);
        let result = run(self);
        std::mem::swap(masm, &mut self.lent);
        result
    }

    fn slow_path(&mut self, masm: &mut MacroAssembler, path: SlowPath<'a>) {
        (self.model, self.piece) = (path.model, path.piece);
        self.body(masm, path.body);
        masm.b(path.back);
    }

    /// The frame, for closing it.
    fn take_frame(&mut self, masm: &mut MacroAssembler) -> Option<Frame> {
        let frame = self.frame.take()?;
        if let Some(saved) = self.late_saves.take() {
            masm.add_saved_registers(&frame, saved);
        }
        Some(frame)
    }

    fn words(&self, piece: usize) -> Vec<u64> {
        let words = |&entry: &Entry| match entry {
            Entry::Word(word) => vec![word],
            Entry::Piece(piece) => self.words(piece),
        };
        self.pieces[piece].iter().flat_map(words).collect()
    }

    fn expect(&mut self, words: impl IntoIterator<Item = u64>) {
        self.pieces[self.piece].extend(words.into_iter().map(Entry::Word));
    }

    /// A piece of the log that comes here, so many times.
    fn new_piece(&mut self, times: usize) -> usize {
        let piece = self.pieces.len();
        self.pieces.push(vec![]);
        self.pieces[self.piece].extend(vec![Entry::Piece(piece); times]);
        piece
    }

    fn new_objects(&mut self, count: usize) -> Vec<Object> {
        let mut next = || {
            self.objects += 0x100;
            Object(self.objects)
        };
        (0..count).map(|_| next()).collect()
    }

    fn expect_collection(&mut self, others: &[Object]) {
        let mut roots = self.model.roots();
        roots.extend(others.iter().chain([&ARGUMENT]).map(|object| object.0));
        roots.sort_unstable();
        self.expect(roots);
    }

    /// Logs the object in `register`, which it overwrites.
    fn log_object(&mut self, masm: &mut MacroAssembler, register: XReg, object: Object) {
        self.environment.load(masm, X12, Object(0));
        masm.sub(register, register, X12);
        self.environment.vm.log(masm, register);
        self.expect([object.0]);
    }

    /// Compiles `steps`, and then undoes what they have left on the stack.
    fn body(&mut self, masm: &mut MacroAssembler, steps: &'a [Step]) {
        let (floor, was_in_body) = (self.model.floor, self.model.is_in_body);
        (self.model.floor, self.model.is_in_body) = (self.model.layers.len(), true);
        for step in steps {
            self.step(masm, step);
        }
        while self.model.layers.len() > self.model.floor {
            self.remove_top(masm);
        }
        (self.model.floor, self.model.is_in_body) = (floor, was_in_body);
    }

    fn step(&mut self, masm: &mut MacroAssembler, step: &'a Step) {
        match self.model.judge(&step.operation) {
            _ if matches!(
                step.operation,
                Operation::LeaveFrame | Operation::AddLocal(_)
            ) && self.frame.is_none() =>
            {
                return;
            }
            Verdict::Right => {}
            Verdict::Mistake(mistake) if step.is_forced && self.mistake.is_none() => {
                self.mistake = Some(mistake);
            }
            _ => return,
        }
        let before = self.model.clone();
        let was_right = self.mistake.is_none();
        self.emit(masm, &step.operation);
        if !was_right && matches!(before.judge(&step.operation), Verdict::Mistake(_)) {
            self.model = before;
        }
        masm.mark(match self.model.frame() {
            None => 0,
            Some(Layer::Frame { bytes, .. }) => *bytes,
            Some(_) => 16,
        });
        // Not `nop`, which may be the padding between a call and the next function.
        masm.csdb();
    }

    fn emit(&mut self, masm: &mut MacroAssembler, operation: &'a Operation) {
        use Operation::*;
        let (environment, vm) = (self.environment, self.environment.vm);
        let collector = RuntimeFunction::variadic(Vm::runtime_address());
        match *operation {
            EnterFrame {
                words,
                saves,
                is_signed,
                lookalike,
                sizing,
            } => self.enter_frame(masm, words, saves, is_signed, lookalike, sizing),
            EnterVmFrame | EnterInternalFrame => {
                set_apart_from_label(masm);
                let object = self.new_objects(1)[0];
                environment.load(masm, X1, object);
                match operation {
                    EnterVmFrame => masm.enter_vm_frame(vm.stack, X1),
                    _ => masm.enter_internal_frame(vm.stack, Word::Constant(6), X1.into()),
                }
                self.model.has_left_frame = false;
                let offset = if let EnterVmFrame = operation {
                    -16
                } else {
                    -24
                };
                self.model
                    .layers
                    .push(Layer::VmFrame(object, FP.at(offset)));
            }
            EnterExitFrame(floats, extra) => {
                let frame = ExitFrame::new().saving(floats).extra_words(extra);
                set_apart_from_label(masm);
                masm.enter_exit_frame(vm.exits(), frame);
                self.model.has_left_frame = false;
                self.model.layers.push(Layer::ExitFrame(frame, floats));
            }
            LeaveFrame | LeaveVmFrame | LeaveExitFrame => self.leave(masm, operation),
            ReadLocal(index) => {
                let (local, object) = self.model.locals()[index % self.model.locals().len()];
                masm.ldr(X9, local);
                if let Some(object) = object {
                    self.log_object(masm, X9, object);
                }
            }
            AddLocal(words) => {
                let local = masm.add_local(self.frame.as_ref().unwrap(), 8 * words);
                let object = self.new_objects(1)[0];
                environment.load(masm, X9, object);
                masm.str(X9, local);
                masm.ldr(X10, local);
                masm.str(XZR, local);
                self.log_object(masm, X10, object);
            }
            Trap(code) => {
                let trap = masm.trap_stub(TrapStub::udf(code));
                masm.cbnz(XZR, trap);
            }
            Safepoint { stop, has_map } => self.stop(masm, stop, has_map),
            OverrunLocals => masm.stp(XZR, XZR, self.model.locals().last().unwrap().0),
            Push(count) | Claim(count) => {
                let objects = self.new_objects(count);
                let registers = environment.load_all(masm, &objects);
                if let Push(_) = operation {
                    masm.push(registers);
                } else {
                    masm.mov(X12, imm(count));
                    masm.claim(match self.objects & 0x100 {
                        0 => Source::from(X12.lsl(3)),
                        _ => imm(8 * count).into(),
                    });
                    masm.poke(&Vec::from_iter(registers.iter().rev().copied())[..], 0);
                }
                self.model.layers.push(Layer::Values(objects));
            }
            Pop | PopHandler => self.remove_top(masm),
            PushHandler => {
                let never = aside(masm, |masm| masm.unreachable());
                masm.push_try_handler(vm.handlers(), HandlerKind::Finally, never);
                self.model.layers.push(Layer::Handler);
            }
            PushSafepoint => {
                let object = self.new_objects(1)[0];
                environment.load(masm, X9, object);
                masm.push_safepoint_registers(SAFEPOINTS);
                self.model.layers.push(Layer::Safepoint(object));
            }
            CallRuntime { count, pushes_each } => {
                let objects = self.new_objects(count);
                let registers = environment.load_all(masm, &objects);
                for pushed in registers.chunks(if pushes_each { 1 } else { 3 }) {
                    masm.push(pushed);
                }
                masm.call_runtime(environment.runtime, collector, count);
                self.expect(objects.iter().rev().map(|object| object.0));
                self.expect_collection(&objects);
            }
            Invoke(count) => {
                let mut objects = self.new_objects(count);
                environment.push_arguments(masm, &objects);
                masm.mov(X1, 0);
                masm.adr(X3, environment.callee);
                let (calls, expected) = (environment.invocations, ParameterCount::Constant(2));
                masm.invoke_code(
                    calls,
                    arm64_masm::runtime::Invoke::Call,
                    X3,
                    expected,
                    imm(count),
                );
                if count != 2 {
                    // The adaptor's copies.
                    objects.extend_from_within(..count.min(2));
                }
                self.expect_collection(&objects);
            }
            TailCallRuntime => masm.tail_call_runtime(environment.runtime, collector, 0),
            Collect => {
                masm.load_word(X9, Vm::runtime_address());
                masm.load_word(X2, vm.state_word());
                masm.call_c(&CCall::new(X9).arg(0).arg(0).arg(X2));
                self.expect_collection(&[]);
            }
            CallC { uses_result } => self.call_c(masm, uses_result),
            Borrow { is_rewritten } => {
                let borrowed = masm.scratch();
                masm.mov(borrowed.x(), 7);
                masm.call_runtime(environment.runtime, collector, 0);
                self.expect_collection(&[]);
                if is_rewritten {
                    masm.mov(borrowed.x(), 7);
                }
                masm.mov(X9, borrowed.x());
                masm.release(borrowed);
                vm.log(masm, X9);
                self.expect([7]);
            }
            Barrier(kind) => self.write_barrier(masm, kind),
            EarlyReturn => {
                let (over, inside) = (masm.label(), self.model.clone());
                masm.cbz(XZR, over);
                // Nothing of it runs, and so nothing is logged.
                let unused = self.new_piece(0);
                let piece = std::mem::replace(&mut self.piece, unused);
                if !self.is_frame_released() {
                    self.return_from_here(masm);
                } else {
                    masm.unreachable();
                }
                (self.model, self.piece) = (inside, piece);
                masm.bind(over);
            }
            WithExitFrame(floats, ref body) => {
                let frame = ExitFrame::new().saving(floats);
                masm.with_exit_frame(vm.exits(), frame, |masm| {
                    self.model.layers.push(Layer::ExitFrame(frame, floats));
                    self.body(masm, body);
                    self.model.layers.pop();
                });
            }
            SlowPath(ref body) | Cold(ref body) => {
                let back = masm.label();
                let path = self::SlowPath {
                    back,
                    body,
                    model: self.model.clone(),
                    piece: self.new_piece(1),
                };
                let start = if let Cold(_) = operation {
                    let emit = |this: &mut Self| {
                        let mut masm = MacroAssembler::new(this.lent.target());
                        std::mem::swap(&mut masm, &mut this.lent);
                        this.slow_path(&mut masm, path);
                        this.lent = masm;
                    };
                    self.lending(masm, |this| this.cold(emit))
                } else {
                    let start = masm.label();
                    self.slow_paths.push_back((start, path));
                    start
                };
                masm.cbz(XZR, start);
                masm.bind(back);
            }
            Loop {
                is_rotated,
                ref body,
            } => self.emit_loop(masm, is_rotated, body),
            Try(ref body) => {
                let caught = masm.label();
                masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
                self.model.layers.push(Layer::Handler);
                self.body(masm, body);
                self.model.layers.pop();
                masm.throw(vm.handlers());
                masm.bind(caught);
            }
        }
    }

    fn stop(&mut self, masm: &mut MacroAssembler, stop: Stop, has_map: bool) {
        let (environment, resume) = (self.environment, masm.label());
        let (calls, tag) = (environment.safepoints, self.objects * 0x55);
        let is_mistake = self.model.is_in_exit_frame();
        let slots = self.model.slots().filter(|_| has_map);
        let objects = self.new_objects(usize::from(slots.is_some()));
        // Only the safepoint stub saves a caller-saved register.
        let register = if stop == Stop::Poll { X9 } else { X24 };
        masm.adr(RESUME, resume);
        (objects.iter()).for_each(|&object| environment.load(masm, register, object));
        match slots {
            Some(slots) => {
                masm.stack_map(slots.into_iter().map(Into::into).chain([register.into()]))
            }
            None if is_mistake && has_map => masm.stack_map([]),
            None => {}
        }
        match stop {
            Stop::Poll => masm.poll(calls, Poll::Flag(RESUME.into())),
            Stop::EagerExit => {
                let exit = masm.deopt_exit(calls, tag);
                masm.cbz(XZR, exit);
            }
            Stop::Call | Stop::LazyExit => {
                if stop == Stop::LazyExit {
                    masm.lazy_exit(calls, tag);
                }
                let collector = RuntimeFunction::variadic(Vm::runtime_address());
                masm.call_runtime(environment.saving_runtime, collector, 0);
            }
        }
        if stop != Stop::EagerExit {
            self.expect_collection(&objects);
        }
        if let Stop::EagerExit | Stop::LazyExit = stop {
            self.expect([tag]);
        }
        // A label right after a call may begin the next function.
        masm.csdb();
        masm.bind(resume);
        (objects.iter()).for_each(|&object| self.log_object(masm, register, object));
    }

    /// Whether the code is in an ordinary frame whose `Frame` has been given back.
    fn is_frame_released(&self) -> bool {
        let is_ordinary = |layer: &Layer| matches!(layer, Layer::Frame { .. });
        self.model.layers.iter().any(is_ordinary) && self.frame.is_none()
    }

    fn enter_frame(
        &mut self,
        masm: &mut MacroAssembler,
        words: usize,
        saves: usize,
        is_signed: bool,
        lookalike: Lookalike,
        sizing: Sizing,
    ) {
        let saved = RegList::from_iter(SAVED[..saves].iter().copied());
        let is_growing = sizing != Sizing::Fixed;
        let layout = match is_growing {
            true => FrameLayout::new().locals(8 * words).growing(),
            false => FrameLayout::new().locals(8 * words).uses(saved),
        };
        self.late_saves = is_growing.then_some(saved);
        set_apart_from_label(masm);
        let frame = masm.enter_frame(match is_signed {
            true => layout.with_signed_return(),
            false => layout,
        });
        let stack = self.model.stack;
        let mut locals = Vec::new();
        for (index, object) in self.new_objects(words).into_iter().enumerate() {
            let local = frame.local(8 * index);
            let other = match (lookalike, words.next_multiple_of(2) - index) {
                (Lookalike::Entry, 2) => Some(stack.entry_marker),
                (Lookalike::Entry, 3 | 4) => Some(0),
                (Lookalike::Adaptor, 2) => Some(stack.adaptor_marker),
                _ => None,
            };
            match other {
                Some(word) => masm.mov(X9, imm(word)),
                None => self.environment.load(masm, X9, object),
            }
            masm.str(X9, local);
            locals.push((local, other.is_none().then_some(object)));
        }
        let mut room = saves.next_multiple_of(2);
        if sizing == Sizing::GrowingWithArguments {
            masm.ldr(XZR, frame.incoming(0));
            room = 18;
        }
        self.model.layers.push(Layer::Frame {
            bytes: 16 + 8 * room as u64,
            is_plain: saves == 0 && !is_signed && !is_growing,
            is_growing,
            locals,
        });
        self.frame = Some(frame);
    }

    /// Leaves the innermost frame with all that is in it, by the macro of `operation`.
    fn leave(&mut self, masm: &mut MacroAssembler, operation: &Operation) {
        let vm = self.environment.vm;
        let start = self.model.layers.iter().rposition(Layer::is_frame);
        let is_mistake = matches!(self.model.judge(operation), Verdict::Mistake(_));
        match (operation, self.model.frame()) {
            (Operation::LeaveFrame, _) => {
                let frame = self.take_frame(masm).unwrap();
                masm.leave_frame(frame);
            }
            (Operation::LeaveVmFrame, _) => masm.leave_vm_frame(vm.stack),
            (_, Some(&Layer::ExitFrame(frame, _))) => masm.leave_exit_frame(vm.exits(), frame),
            _ => masm.leave_exit_frame(vm.exits(), ExitFrame::new()),
        }
        if !is_mistake {
            let left = self.model.layers.drain(start.unwrap()..).next();
            self.model.has_left_frame |= matches!(left, Some(Layer::Frame { .. }));
        }
    }

    fn remove_top(&mut self, masm: &mut MacroAssembler) {
        let vm = self.environment.vm;
        match self.model.layers.pop().unwrap() {
            Layer::Frame { .. } => match self.take_frame(masm) {
                Some(frame) => masm.leave_frame(frame),
                None => masm.unreachable(),
            },
            Layer::VmFrame(..) => masm.leave_vm_frame(vm.stack),
            Layer::ExitFrame(frame, _) => masm.leave_exit_frame(vm.exits(), frame),
            Layer::Values(objects) => {
                masm.pop(&VALUES[..objects.len()]);
                for (register, object) in VALUES.into_iter().zip(objects.into_iter().rev()) {
                    self.log_object(masm, register, object);
                }
            }
            Layer::Safepoint(object) => {
                masm.pop_safepoint_registers(SAFEPOINTS);
                self.log_object(masm, X9, object);
            }
            Layer::Handler => masm.pop_try_handler(vm.handlers()),
        }
    }

    fn return_from_here(&mut self, masm: &mut MacroAssembler) {
        let stack = self.model.stack;
        while self.model.layers.len() > 1 {
            self.remove_top(masm);
        }
        let arguments = 8 * (1 + i64::from(stack.has_receiver));
        match (self.model.layers.first(), &self.frame) {
            (Some(Layer::VmFrame(..)), _) => {
                masm.mov(X0, imm(RESULT));
                return masm.return_from_vm_frame(stack, 1);
            }
            (Some(Layer::Frame { .. }), Some(frame)) => {
                let end = aside(masm, |masm| {
                    masm.mov(X0, imm(RESULT));
                    masm.drop(arguments);
                    masm.ret();
                });
                return masm.tail_call_from(frame, end);
            }
            (Some(_), _) => self.remove_top(masm),
            (None, _) => {}
        }
        masm.mov(X0, imm(RESULT));
        masm.drop(arguments);
        masm.ret();
    }

    fn call_c(&mut self, masm: &mut MacroAssembler, uses_result: bool) {
        extern "C-unwind" fn halve(value: f64) -> f64 {
            value / 2.0
        }
        let halve = Absolute(host_function(halve as extern "C-unwind" fn(_) -> _));
        let call = CCall::new(halve).arg(3.0);
        let saves_floats = match self.model.frame() {
            Some(&Layer::ExitFrame(_, floats)) => floats != SavedFloats::None,
            _ => false,
        };
        if !uses_result && saves_floats {
            // Whether a later operation happens to use the result is not worth modelling.
            return masm.call_c(&call);
        }
        masm.call_c(&call.result(D0));
        if uses_result {
            masm.fmov(X9, D0);
            self.environment.vm.log(masm, X9);
            self.expect([1.5_f64.to_bits()]);
        }
    }

    /// A barrier whose stub is called, and pushes on the VM's stack.
    fn write_barrier(&mut self, masm: &mut MacroAssembler, kind: BarrierKind) {
        if masm.stack_pointer() != self.model.stack.stack_pointer {
            return;
        }
        let (start, size) = (Word::Constant(0x1000), Word::Constant(0x1000));
        let barrier = WriteBarrier {
            tagging: Tagging::V8,
            filter: BarrierFilter::OldToNew(NewSpace { start, size }),
            passes_object: true,
        };
        let stub = self.environment.barrier_stub;
        for (register, value) in [
            (X0, 0x9001),
            (X1, 0x1001),
            (X2, 2),
            (X3, 3),
            (X4, 4),
            (X5, 5),
        ] {
            masm.mov(register, value);
        }
        // An object of one word, after the loops' counters. As a count or a value, it has 1.
        masm.mov(X6, imm(self.environment.epoch + 8 * 1000 + 1));
        masm.mov(X7, 1);
        masm.str(X7, X6.at(-1));
        let (tagging, check) = (barrier.tagging, SmiCheck::Needed);
        match kind {
            BarrierKind::InLine => masm.record_write_field(barrier, stub, X0, 8, X1, check),
            BarrierKind::InColdCode => {
                let action = BarrierAction::ColdCall(stub.into());
                masm.record_write_field(barrier, action, X0, 8, X1, check);
            }
            BarrierKind::OldValue => {
                let filter = BarrierFilter::While(X7.into());
                masm.log_old_field(WriteBarrier { filter, ..barrier }, stub, X6, 0, check);
            }
            BarrierKind::Release => {
                let counts = RefCounts {
                    tagging,
                    ..RefCounts::CPYTHON
                };
                masm.release_value(counts, stub, X6, check);
            }
        }
        self.environment.vm.log(masm, X0);
        self.environment.vm.log(masm, X1);
        self.expect([0x9001, 0x1001]);
    }

    fn emit_loop(&mut self, masm: &mut MacroAssembler, is_rotated: bool, body: &'a [Step]) {
        // The words after the epoch count the rounds, one for each loop.
        self.loops += 1;
        let counter = Address::Absolute(self.environment.epoch + 8 * self.loops);
        let (again, test) = (masm.label(), masm.label());
        masm.mov(X9, 1 + i64::from(is_rotated));
        masm.store_word(X9, counter);
        if is_rotated {
            masm.b(test);
        }
        masm.bind(again);
        let rounds = self.new_piece(2);
        let piece = std::mem::replace(&mut self.piece, rounds);
        let was_rotated = self.model.is_in_rotated_loop;
        self.model.is_in_rotated_loop |= is_rotated;
        self.body(masm, body);
        (self.piece, self.model.is_in_rotated_loop) = (piece, was_rotated);
        masm.bind(test);
        masm.load_word(X9, Word::At(counter));
        masm.subs(X9, X9, 1);
        masm.store_word(X9, counter);
        masm.b_cond(Cond::Ge, again);
    }
}
