//! The border between Rust and the generated code, which has all of the program's `unsafe`.
//!
//! Rust enters the code once, through the entry stub. The code comes back through the C entry stub
//! whenever it needs a *service*, and there the collector can walk its stack.

mod arrays;
mod objects;
mod primitives;

use std::cell::Cell;
use std::collections::HashMap;
use std::slice;

use arm64_masm::runtime::{RuntimeFunction, StackWalk, Word};
use arm64_sim::Machine;

use crate::compiler::compile;
use crate::error::{Position, ScriptError};
use crate::heap::{Heap, Value};
use crate::layout::*;
use crate::syntax::Script;

/// A service's result, or the message of an error that ends the script.
type Outcome = Result<Value, String>;

/// A service's arguments, where the code pushed them. A collection updates them there, so read them
/// again after [`Vm::reserve`].
#[derive(Clone, Copy)]
struct Arguments<'a>(&'a [Cell<Value>]);

impl Arguments<'_> {
    fn iter(self) -> impl Iterator<Item = Value> {
        self.0.iter().rev().map(Cell::get)
    }

    /// The first `N`.
    fn get<const N: usize>(self) -> [Value; N] {
        std::array::from_fn(|index| self.0[self.0.len() - 1 - index].get())
    }
}

/// Declares `Services`, with an entry point for each of these methods of `Vm`.
macro_rules! services {
    ($($name:ident: $kind:ident($($arity:literal)?),)*) => {
        /// The functions that the code can call.
        #[derive(Clone, Copy)]
        pub struct Services {
            $(pub $name: RuntimeFunction,)*
            pub on_full_buffer: Word,
        }

        impl Services {
            pub fn new(machine: &Machine) -> Self {
                type Entry = unsafe extern "C-unwind" fn(usize, *const Cell<Value>, *mut Vm) -> u64;
                $(unsafe extern "C-unwind" fn $name(
                    count: usize,
                    last: *const Cell<Value>,
                    vm: *mut Vm,
                ) -> u64 {
                    // SAFETY: the C entry stub passes the words that the code pushed, and
                    // `Root::Vm`, which nothing else uses while the code runs.
                    let (words, vm) = unsafe { (slice::from_raw_parts(last, count), &mut *vm) };
                    vm.$name(Arguments(words)).unwrap_or_else(|message| vm.abandon(message)).0
                })*
                let address = |entry: Entry| Word::Constant(machine.host_function(entry));
                let on_full = machine.host_function(on_full_buffer as unsafe extern "C" fn(_));
                Self {
                    $($name: RuntimeFunction::$kind(address($name) $(, $arity)?),)*
                    on_full_buffer: Word::Constant(on_full),
                }
            }
        }
    };
}

services! {
    allocate: new(1),
    fail: new(1),
    box_number: new(0),
    unary: new(2),
    binary: new(3),
    to_fixed: new(2),
    log: variadic(),
    not_callable: new(1),
    get_property: new(2),
    set_property: new(3),
    enumerate: new(1),
    get_element: new(2),
    set_element: new(4),
    cannot_push: new(1),
    pop: new(1),
}

unsafe extern "C" fn on_full_buffer(vm: *mut Vm) {
    // SAFETY: the stub passes `Root::Vm`, which nothing else uses while the code runs.
    let heap = unsafe { &mut (*vm).heap };
    heap.statistics.buffer_overflows += 1;
    heap.drain_store_buffer();
}

pub struct Vm {
    pub heap: Heap,
    /// The array literals, with their allocation sites.
    pub sites: Vec<(Position, Value)>,
    /// For the return address of each call that can fail, what it was compiled from.
    positions: HashMap<u64, Position>,
    failure: Option<ScriptError>,
}

impl Vm {
    pub fn new(heap: Heap) -> Self {
        Self {
            heap,
            sites: Vec::new(),
            positions: HashMap::new(),
            failure: None,
        }
    }

    /// Compiles and runs `script`. An error that is the script's own is a [`ScriptError`].
    pub fn run(&mut self, script: &Script) -> anyhow::Result<()> {
        let machine = Machine::new();
        let program = compile(script, &machine, &mut self.heap)?;
        let installed = machine.install(&program.code)?;
        self.sites = program.sites;
        for &(object, label) in &program.functions {
            self.heap
                .raw(object, function::ENTRY)
                .set(installed.address_of(label)?);
        }
        for mark in program.code.marks() {
            let return_address = installed.address() + mark.offset() as u64 + 4;
            self.positions
                .insert(return_address, Position(mark.tag() as usize));
        }

        let roots = self.heap.roots_address();
        // The function, no receiver, no arguments, and x26.
        let arguments = (program.main.0, 0_u64, 0_u64, 0_u64, roots);
        self.heap.variable(Root::Vm).set(&raw mut *self as u64);
        // SAFETY: the code begins with the entry stub. It checks each value's type, each index and
        // the depth of the stack, so it touches only this heap and its own frames.
        let result = Value(unsafe { installed.call(arguments)? });
        if result != self.heap.root(Root::Threw) {
            return Ok(());
        }
        let error = self.failure.take().unwrap_or_else(|| self.uncaught());
        Err(error.into())
    }

    fn uncaught(&self) -> ScriptError {
        let (heap, exception) = (&self.heap, self.heap.root(Root::Pending));
        let mut text = heap.describe(exception);
        if heap.type_of(exception) == Type::Object {
            let message = heap.property(exception, "message").ok();
            if let Some(message) = message.and_then(|message| heap.string(message)) {
                text += &format!(" with the message {message:?}");
            }
        }
        let position = Position(heap.variable(Root::ThrownAt).get() as usize);
        position.error(format!("uncaught exception: {text}"))
    }

    /// The frames of the code that has called the running service.
    fn walk(&self) -> StackWalk<impl FnMut(u64) -> Option<u64> + use<>> {
        // SAFETY: the walk reads only the frames between the exit frame and the entry frame.
        let read = |address| Some(unsafe { *(address as *const u64) });
        StackWalk::new(STACK, self.heap.variable(Root::TopFrame).get(), read)
    }

    /// Has the C entry stub throw the exception that no `catch` sees. JavaScript would often have
    /// gone on, so a script that caught these errors would print something else here than there.
    fn abandon(&mut self, message: String) -> Value {
        let mut calls = self.walk().filter_map(|frame| frame.ok()?.return_address);
        let position = calls.find_map(|address| self.positions.get(&address).copied());
        self.failure = Some(position.unwrap_or_default().error(message));
        self.heap
            .variable(Root::Pending)
            .set(self.heap.root(Root::Failure).0);
        self.heap.root(Root::Threw)
    }

    /// Makes room to allocate `bytes`. Only this collects, and so makes Rust's values stale.
    fn reserve(&mut self, bytes: u64) -> Result<(), String> {
        if self.heap.has_room_for(bytes) {
            return Ok(());
        }
        let (handlers, mut roots) = (self.heap.variable(Root::Handlers).get(), Vec::new());
        // SAFETY: a root is a word in a frame that waits for this service.
        let add = |address| roots.push(unsafe { &*(address as *const Cell<Value>) });
        self.walk()
            .visit_roots(handlers, add)
            .expect("the stack is whole");
        self.heap.collect(&roots, bytes)
    }

    /// The slow path of an allocation in the code, which fills in the bytes at once.
    fn allocate(&mut self, arguments: Arguments) -> Outcome {
        let [bytes] = arguments.get().map(Value::to_count);
        self.reserve(bytes.into())?;
        Ok(self.heap.allocate(bytes))
    }

    fn fail(&mut self, arguments: Arguments) -> Outcome {
        let [message] = arguments.get();
        Err(self.heap.string(message).expect("the code passes a string"))
    }

    fn not_callable(&mut self, arguments: Arguments) -> Outcome {
        let [callee] = arguments.get();
        Err(self.type_error("only a function can be called", callee))
    }

    fn type_error(&self, rule: &str, culprit: Value) -> String {
        format!("type error: {rule}, not {}", self.heap.describe(culprit))
    }
}
