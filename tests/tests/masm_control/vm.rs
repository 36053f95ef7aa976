//! The VMs that the tests run under, and ways to see what their code did.

use std::cell::RefCell;

use arm64_masm::Coverage;
use arm64_masm::asm::Location;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::low_memory::LowMemory;
use arm64_tests::machine::{Program, State, host_function, install, machine, target};

pub const SCRATCH: RegList = RegList::from_masks(0b11 << 16, 0);
/// x0 to x18, x30 and every vector register.
pub const VOLATILE: RegList = RegList::from_masks(0x7ffff | 1 << 30, !0);

pub const UNDEFINED: u64 = 0x0dd_f00d;
pub const EXCEPTION_MARKER: u64 = 0xe8ce_0007;
pub const TERMINATION: u64 = 0x7e53_0001;

const COUNTERS: usize = 4096;

/// Words that generated code reads and writes.
pub struct Memory(LowMemory);

impl Memory {
    pub fn new(words: usize) -> Self {
        Self(LowMemory::new(8 * words))
    }

    pub fn address(&self, index: usize) -> u64 {
        self.0.as_ptr().expose_provenance() as u64 + 8 * index as u64
    }

    pub fn get(&self, index: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|byte| self.0[8 * index + byte].get()))
    }

    pub fn set(&self, index: usize, value: u64) {
        self.set_bytes(8 * index as u32, &value.to_le_bytes());
    }

    /// Writes `value` at a byte offset that need not be aligned.
    pub fn set_bytes(&self, offset: u32, value: &[u8]) {
        for (at, &byte) in (offset as usize..).zip(value) {
            self.0[at].set(byte);
        }
    }
}

/// The VM's variables.
#[derive(Clone, Copy)]
pub enum Variable {
    TopFrame,
    SavedContext,
    Handlers,
    Pending,
    Undefined,
    NextHandle,
    HandleLimit,
    ScopeLevel,
    Scheduled,
    Profiling,
    Poll,
}

/// What a runtime function does with its arguments, the last one first.
type Runtime = Box<dyn Fn(&Vm, &[u64]) -> u64>;

/// What the safepoint stub's function does. A continuation is kept for the stub.
type Safepoint = Box<dyn Fn(&Vm, *mut SavedRegisters) -> Outcome>;

pub enum Outcome {
    Return,
    Throw,
    Continue(Box<Continuation>),
}

impl From<Continuation> for Outcome {
    fn from(continuation: Continuation) -> Self {
        Self::Continue(Box::new(continuation))
    }
}

pub type Walk = StackWalk<fn(u64) -> Option<u64>>;

pub struct Vm {
    pub stack: StackLayout,
    pub callee: CalleeLayout,
    /// The register that points to the variables, unless their addresses are in the code.
    pub base: Option<XReg>,
    /// How far above a multiple of 16 the stack pointer starts.
    pub misalignment: u64,
    pub runtime: RefCell<Runtime>,
    pub safepoint: RefCell<Safepoint>,
    continuation: RefCell<Option<Box<Continuation>>>,
    variables: Memory,
    /// The address of the next entry, and then the entries.
    log: Memory,
    counters: Memory,
}

impl std::fmt::Debug for Vm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (self.stack, self.misalignment).fmt(f)
    }
}

impl Vm {
    /// V8's layout at both alignments, and three others that share little with it.
    pub fn all() -> [Self; 5] {
        let other = CalleeLayout {
            tagging: Tagging {
                smi: SmiFormat::Shifted63,
                heap_tag: 3,
            },
            entry: 8,
            context: None,
            shared: None,
            parameter_count: 20,
        };
        let second = StackLayout {
            stack_pointer: X20,
            entry_marker: 2,
            adaptor_marker: 4,
            ..StackLayout::PLAIN
        };
        let with_context = StackLayout {
            stack_pointer: SP,
            context: Some(X19),
            ..StackLayout::V8
        };
        [
            (StackLayout::V8, CalleeLayout::V8, None, 0),
            (StackLayout::V8, CalleeLayout::V8, None, 8),
            (StackLayout::PLAIN, other, Some(X25), 0),
            (second, other, Some(X28), 8),
            (
                with_context,
                CalleeLayout {
                    context: Some(0),
                    ..other
                },
                None,
                0,
            ),
        ]
        .map(|(stack, callee, base, misalignment)| {
            let vm = Self {
                stack,
                callee,
                base,
                misalignment,
                runtime: RefCell::new(Box::new(|_, _| 0)),
                safepoint: RefCell::new(Box::new(|_, _| Outcome::Return)),
                continuation: RefCell::new(None),
                variables: Memory::new(16),
                log: Memory::new(8192),
                counters: Memory::new(COUNTERS),
            };
            vm.set(Variable::Undefined, UNDEFINED);
            vm.log.set(0, vm.log.address(1));
            vm
        })
    }

    pub fn pointer(&self) -> XReg {
        self.stack.stack_pointer
    }

    pub fn address(&self, variable: Variable) -> Address {
        match self.base {
            Some(base) => Address::Based(base, 8 * variable as i32),
            None => Address::Absolute(self.variables.address(variable as usize)),
        }
    }

    pub fn word(&self, variable: Variable) -> Word {
        Word::At(self.address(variable))
    }

    pub fn get(&self, variable: Variable) -> u64 {
        self.variables.get(variable as usize)
    }

    pub fn set(&self, variable: Variable, value: u64) {
        self.variables.set(variable as usize, value);
    }

    pub fn exits(&self) -> ExitLayout {
        ExitLayout {
            stack: self.stack,
            top_frame: self.address(Variable::TopFrame),
            saved_context: (self.stack.context).map(|_| self.address(Variable::SavedContext)),
        }
    }

    pub fn handlers(&self) -> HandlerLayout {
        HandlerLayout {
            stack: self.stack,
            head: self.address(Variable::Handlers),
            top_frame: Some(self.address(Variable::TopFrame)),
            table: None,
        }
    }

    pub fn exceptions(&self) -> ExceptionLayout {
        ExceptionLayout {
            handlers: self.handlers(),
            pending: self.address(Variable::Pending),
            marker: Word::Constant(EXCEPTION_MARKER),
            uncatchable: Some(Word::Constant(TERMINATION)),
        }
    }

    pub fn pinned(&self) -> Vec<(XReg, Word)> {
        let variables = Word::Constant(self.variables.address(0));
        self.base
            .map(|base| (base, variables))
            .into_iter()
            .collect()
    }

    pub fn coverage(&self) -> Coverage {
        Coverage::Counts {
            address: self.counters.address(0),
            capacity: COUNTERS as _,
        }
    }

    /// What runtime functions get as their last argument.
    pub fn state_word(&self) -> Word {
        Word::Constant(std::ptr::from_ref(self).expose_provenance() as u64)
    }

    /// # Safety
    ///
    /// `state` must be the [`state_word`](Self::state_word) of a VM that still exists.
    pub unsafe fn from_state<'a>(state: u64) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(state as usize) }
    }

    /// The function that runs [`runtime`](Self::runtime).
    pub fn runtime_address() -> Word {
        extern "C-unwind" fn run(count: u64, arguments: u64, state: u64) -> u64 {
            // SAFETY: the stub passes the VM's state, and the address of `count` words.
            let (vm, arguments) = unsafe {
                let words = (0..count).map(|index| read(arguments + 8 * index));
                (Vm::from_state(state), words.collect::<Vec<_>>())
            };
            vm.runtime.borrow()(vm, &arguments)
        }
        Word::Constant(host_function(run as extern "C-unwind" fn(_, _, _) -> _))
    }

    /// Emits a C entry stub out of line.
    pub fn runtime_calls(
        &self,
        masm: &mut MacroAssembler,
        saving: impl Into<ExitFrame>,
    ) -> RuntimeCalls {
        let stub = aside(masm, |masm| {
            masm.c_entry_stub(
                self.exits(),
                Some(self.exceptions()),
                saving,
                self.state_word(),
            );
        });
        RuntimeCalls::new(self.stack, stub)
    }

    /// The function that runs [`safepoint`](Self::safepoint).
    pub fn safepoint_function() -> extern "C-unwind" fn(*mut SavedRegisters, u64) -> u64 {
        extern "C-unwind" fn run(registers: *mut SavedRegisters, state: u64) -> u64 {
            // SAFETY: the stub passes the VM's state.
            let vm = unsafe { Vm::from_state(state) };
            match vm.safepoint.borrow()(vm, registers) {
                Outcome::Return => Continuation::RETURN,
                Outcome::Throw => Continuation::THROW,
                Outcome::Continue(next) => {
                    let mut kept = vm.continuation.borrow_mut();
                    kept.insert(next).address().unwrap()
                }
            }
        }
        run
    }

    /// Sets [`safepoint`](Self::safepoint) to a function that neither collects nor invalidates.
    pub fn at_safepoints(&self, run: impl Fn(&Self, &mut SavedRegisters) -> Outcome + 'static) {
        // SAFETY: the stub passes its own frame, which nothing else changes meanwhile.
        *self.safepoint.borrow_mut() = Box::new(move |vm, saved| run(vm, unsafe { &mut *saved }));
    }

    /// Emits a safepoint stub out of line.
    pub fn safepoint_calls(&self, masm: &mut MacroAssembler) -> SafepointCalls {
        let function = Word::Constant(host_function(Self::safepoint_function()));
        let (exceptions, state) = (Some(self.exceptions()), self.state_word());
        let stub = aside(masm, |masm| {
            masm.safepoint_stub(self.exits(), exceptions, function, state);
        });
        SafepointCalls::new(self.stack, stub)
    }

    /// The frames of the code that waits for Rust.
    pub fn walk(&self) -> Walk {
        // SAFETY: the walk stays in the frames of the test's own code.
        let read: fn(u64) -> Option<u64> = |at| Some(unsafe { read(at) });
        let walk = StackWalk::new(self.stack, self.get(Variable::TopFrame), read);
        walk.with_code(|address| machine().locate_call(address))
    }

    /// Invalidates the frames whose calls are chosen, and gives the number of stores.
    pub fn invalidate(&self, chooses: impl FnMut(&Location) -> bool) -> Result<usize, WalkError> {
        let sign = |address, sp| machine().sign_return_address(address, sp);
        let stores = self.walk().invalidate(chooses, sign)?;
        // SAFETY: each is a return address in one of those frames.
        (stores.iter()).for_each(|&(at, value)| unsafe { write(at, value) });
        Ok(stores.len())
    }

    /// Installs an entry stub that runs `call`, and after it `functions`. The label that both get
    /// is bound at the start of those.
    #[track_caller]
    pub fn install(
        &self,
        call: impl FnOnce(&mut MacroAssembler, Label),
        functions: impl FnOnce(&mut MacroAssembler, Stubs),
    ) -> Installed {
        let mut masm = MacroAssembler::new(target());
        let first = masm.label();
        let exceptions = Some(self.exceptions());
        masm.entry_stub(self.exits(), exceptions, &self.pinned(), |masm| {
            call(masm, first)
        });
        masm.set_stack_pointer(self.pointer());
        let stubs = Stubs {
            runtime: self.runtime_calls(&mut masm, ExitFrame::new().saving_registers()),
            safepoints: self.safepoint_calls(&mut masm),
        };
        masm.unreachable();
        masm.bind(first);
        functions(&mut masm, stubs);
        let code = masm.finish().unwrap_or_else(|error| panic!("{error}"));
        Installed(install(&code), code)
    }

    /// Emits an adaptor out of line.
    pub fn invocations(&self, masm: &mut MacroAssembler) -> InvokeLayout {
        let undefined = self.word(Variable::Undefined);
        let adaptor = aside(masm, |masm| {
            masm.arguments_adaptor_stub(self.stack, undefined)
        });
        InvokeLayout {
            stack: self.stack,
            adaptor: adaptor.into(),
        }
    }

    /// A different value in each register, but for those that the layout names.
    pub fn state(&self) -> State {
        let mut state = State::distinct();
        state.set(self.pointer(), state.sp + self.misalignment);
        if let Some(base) = self.base {
            state.set(base, self.variables.address(0));
        }
        state
    }

    /// `body`, with the VM's stack pointer selected.
    #[track_caller]
    pub fn program(&self, body: impl FnOnce(&mut MacroAssembler)) -> Program {
        Program::new(|masm| {
            masm.set_stack_pointer(self.pointer());
            body(masm);
        })
    }

    /// Runs `body` from [`state`](Self::state), and gives the states before and after.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(&mut MacroAssembler)) -> (State, State) {
        let before = self.state();
        let after = run(&self.program(body), &before);
        (before, after)
    }

    /// Checks the flags, and all registers but `changed` and the scratch registers. Beside a second
    /// stack pointer, sp need only be aligned and not above it.
    #[track_caller]
    pub fn assert_kept(&self, after: &State, expected: &State, changed: RegList) {
        let mut expected = expected.clone();
        if self.pointer() != SP {
            assert!(
                after.sp % 16 == 0 && after.sp <= after.get(self.pointer()),
                "sp in {self:?}"
            );
            expected.sp = after.sp;
        }
        after.assert_is(&expected, changed | SCRATCH, self);
    }

    /// As [`assert_kept`](Self::assert_kept), with any flags.
    #[track_caller]
    pub fn assert_registers(&self, after: &State, expected: &State, changed: RegList) {
        let expected = State {
            nzcv: after.nzcv,
            ..expected.clone()
        };
        self.assert_kept(after, &expected, changed);
    }

    /// The bytes that `words` take on the stack.
    pub fn padded(&self, words: u64) -> u64 {
        (8 * words).next_multiple_of(if self.pointer() == SP { 16 } else { 8 })
    }

    /// Emits code that pushes `values` as arguments, with a zero in any padding.
    pub fn push_values(&self, masm: &mut MacroAssembler, values: &[u64]) {
        let slots = self.padded(values.len() as u64) / 8;
        masm.claim(imm(8 * slots));
        let rising = values.iter().rev().chain([&0]);
        for (slot, &value) in (0..slots).zip(rising) {
            masm.mov(X16, imm(value));
            masm.poke(X16, 8 * slot);
        }
    }

    /// Emits code that logs what `load` puts into its register. It keeps the flags.
    pub fn log_with(
        &self,
        masm: &mut MacroAssembler,
        load: impl FnOnce(&mut MacroAssembler, XReg),
    ) {
        load(masm, X16);
        masm.mov(X17, imm(self.log.address(0)));
        masm.ldr(X17, X17.at(0));
        masm.str(X16, X17.post_index(8));
        masm.mov(X16, imm(self.log.address(0)));
        masm.str(X17, X16.at(0));
    }

    pub fn log(&self, masm: &mut MacroAssembler, value: impl Into<Source>) {
        self.log_with(masm, |masm, rd| masm.mov(rd, value.into()));
    }

    pub fn log_variable(&self, masm: &mut MacroAssembler, variable: Variable) {
        self.log_with(masm, |masm, rd| masm.load_word(rd, self.word(variable)));
    }

    /// Logs `count` words by rising address.
    pub fn log_memory(&self, masm: &mut MacroAssembler, base: XReg, offset: i64, count: u64) {
        for index in 0..count as i64 {
            self.log_with(masm, |masm, rd| masm.ldr(rd, base.at(offset + 8 * index)));
        }
    }

    /// Logs from Rust.
    pub fn note(&self, values: &[u64]) {
        for &value in values {
            self.log.set(self.log_end(), value);
            self.log.set(0, self.log.get(0) + 8);
        }
    }

    pub fn take_log(&self) -> Vec<u64> {
        let entries = (1..self.log_end())
            .map(|index| self.log.get(index))
            .collect();
        self.log.set(0, self.log.address(1));
        entries
    }

    fn log_end(&self) -> usize {
        (self.log.get(0) - self.log.address(0)) as usize / 8
    }

    /// The context in `state`, or 0.
    pub fn context(&self, state: &State) -> u64 {
        state.get(self.stack.context.unwrap_or(XZR))
    }
}

#[derive(Clone, Copy)]
pub struct Stubs {
    /// Its exit frame saves x19 to x28.
    pub runtime: RuntimeCalls,
    pub safepoints: SafepointCalls,
}

/// Calls [`Vm::runtime`] with no arguments.
pub fn call_runtime(masm: &mut MacroAssembler, stubs: Stubs) {
    masm.call_runtime(
        stubs.runtime,
        RuntimeFunction::new(Vm::runtime_address(), 0),
        0,
    );
}

/// Code that begins with an entry stub.
pub struct Installed(pub arm64_sim::Function, pub Code);

impl Installed {
    #[track_caller]
    pub fn run(&self) -> u64 {
        // SAFETY: the stub gets no arguments, and the code touches only its stack and the test's memory.
        let result = unsafe { self.0.call((0_u64, 0_u64, 0_u64, 0_u64)) };
        result.unwrap_or_else(|fault| panic!("{fault}"))
    }

    pub fn locate(&self, label: Label) -> Location {
        let offset = self.1.offset_of(label).unwrap() as u64;
        machine().locate(self.0.address() + offset).unwrap()
    }
}

/// A function object, with its shared part.
pub struct Function(Memory, CalleeLayout);

impl Function {
    pub const CONTEXT: u64 = 0xc0_47e8_7001;

    pub fn new(layout: CalleeLayout, parameters: i32) -> Self {
        let function = Self(Memory::new(32), layout);
        let mut count = layout.parameter_count;
        if let Some(shared) = layout.shared {
            function.0.set(shared as usize / 8, function.tagged() + 64);
            count += 64;
        }
        function.0.set_bytes(count, &parameters.to_le_bytes());
        if let Some(context) = layout.context {
            function.0.set(context as usize / 8, Self::CONTEXT);
        }
        function
    }

    pub fn tagged(&self) -> u64 {
        self.0.address(0) + u64::from(self.1.tagging.heap_tag)
    }

    pub fn set_entry(&self, address: u64) {
        self.0.set(self.1.entry as usize / 8, address);
    }
}

pub fn run(program: &Program, before: &State) -> State {
    // SAFETY: these tests' programs end, and touch only their stack and `Memory` that outlives them.
    unsafe { program.run(before) }
}

/// # Safety
///
/// `address` must be that of a word that the test may read.
pub unsafe fn read(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<u64>(address as usize).read() }
}

/// # Safety
///
/// `address` must be that of a word that the test may write.
pub unsafe fn write(address: u64, value: u64) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance_mut::<u64>(address as usize).write(value) }
}

pub fn address_of(program: &Program, label: Label) -> u64 {
    program.address() + program.code().offset_of(label).unwrap() as u64
}

/// Emits `code` behind a jump, and returns its label.
pub fn aside(masm: &mut MacroAssembler, code: impl FnOnce(&mut MacroAssembler)) -> Label {
    let (start, end) = (masm.label(), masm.label());
    masm.b(end);
    masm.bind(start);
    code(masm);
    masm.set_has_frame(false);
    masm.bind(end);
    start
}

/// Emits a C function that overwrites all that it may: registers, flags, and the stack below sp.
pub fn vandal(masm: &mut MacroAssembler) -> Label {
    aside(masm, |masm| {
        masm.mov(X0, -0x5a5b);
        for _ in 0..8 {
            masm.stp(X0, X0, SP.pre_index(-16));
        }
        masm.add(SP, SP, 8 * 16);
        for register in masm.caller_saved(Element::D).without(LR).general() {
            masm.mov(register, X0);
        }
        for register in VOLATILE.vector() {
            masm.fmov(register.d().lane(1), X0);
        }
        for register in masm.caller_saved(Element::D).vector() {
            masm.fmov(register.d(), X0);
        }
        masm.cmp(X0, 0);
        masm.ret();
    })
}
