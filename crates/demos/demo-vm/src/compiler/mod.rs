//! A baseline compiler: one walk over the tree, with no register allocation.
//!
//! An expression leaves its value in x0. Whatever must outlast another expression is pushed, and
//! local variables are pushed too, so at every call all live values are on the stack, where the
//! collector finds them. A call that can fail is *marked* with its position in the source.
//!
//! ```text
//! x29 + 16   the last argument
//! x29        the caller's x29, and the return address
//! x29 - 16   the function
//! x29 - 24   variables, try handlers and temporaries: `depth` words, down to x28
//! ```

mod expressions;
mod literals;
mod operators;
mod places;
mod statements;
mod stubs;

use std::collections::HashMap;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_sim::Machine;

use self::statements::Loop;
use self::stubs::Stubs;
use crate::error::{Position, Result};
use crate::heap::{Heap, Value};
use crate::layout::*;
use crate::runtime::Services;
use crate::syntax::{Name, Script, Statement, Variable};

/// The most words of a frame, of a function's parameters, and of a literal. So a frame passes the
/// stack's limit by little, and a literal always fits in the nursery.
const MOST_WORDS: usize = 30_000;

pub struct Program {
    /// It begins with the entry stub.
    pub code: Code,
    /// The function for the top level.
    pub main: Value,
    /// The function objects, which need the addresses of their labels once the code is installed.
    pub functions: Vec<(Value, Label)>,
    pub sites: Vec<(Position, Value)>,
}

#[derive(Clone, Copy)]
enum Home {
    /// An index in `Root::Globals`.
    Global(u32),
    /// Bytes from x29.
    Frame(i64),
    /// In scope, but its declaration is still to come.
    Later,
}

#[derive(Clone, Copy)]
struct Binding {
    home: Home,
    is_const: bool,
}

struct Compiler<'a> {
    masm: MacroAssembler,
    heap: &'a mut Heap,
    stubs: Stubs,
    services: Services,
    functions: Vec<(Value, Label)>,
    sites: Vec<(Position, Value)>,
    /// The first is the global scope.
    scopes: Vec<HashMap<&'a str, Binding>>,
    // About the current function.
    parameter_count: i64,
    depth: usize,
    loops: Vec<Loop>,
    /// The depth at which each active try handler ends.
    handlers: Vec<usize>,
}

pub fn compile<'a>(
    script: &Script<'a>,
    machine: &Machine,
    heap: &'a mut Heap,
) -> anyhow::Result<Program> {
    let mut masm = MacroAssembler::new(machine.target());
    masm.set_debug_code(heap.is_stressed);
    let services = Services::new(machine);
    let stubs = Stubs::emit(&mut masm, services);
    let mut compiler = Compiler {
        masm,
        heap,
        stubs,
        services,
        functions: Vec::new(),
        sites: Vec::new(),
        scopes: vec![HashMap::new()],
        parameter_count: 0,
        depth: 0,
        loops: Vec::new(),
        handlers: Vec::new(),
    };
    let main = compiler.script(script)?;
    compiler.sites.sort_by_key(|(position, _)| position.0);
    Ok(Program {
        code: compiler.masm.finish()?,
        main,
        functions: compiler.functions,
        sites: compiler.sites,
    })
}

/// The variables that `statements` declare, without those of blocks inside.
fn declared<'a>(statements: &[Statement<'a>]) -> impl Iterator<Item = Variable<'a>> {
    let lists = statements.iter().filter_map(|statement| match statement {
        Statement::Declare(list) => Some(list),
        _ => None,
    });
    lists.flatten().map(|&(variable, _)| variable)
}

fn check_count(count: usize, what: &str, position: Position) -> Result<u32> {
    match count <= MOST_WORDS {
        true => Ok(count as u32),
        false => Err(position.error(format!("there are more than {MOST_WORDS} {what}"))),
    }
}

impl<'a> Compiler<'a> {
    fn script(&mut self, script: &Script<'a>) -> Result<Value> {
        let names = script.functions.iter().map(|function| function.name);
        let functions = names.map(|name| Variable {
            name,
            is_const: true,
        });
        let mut globals = Vec::new();
        for variable in functions.chain(declared(&script.body)) {
            self.declare(variable, Home::Global(globals.len() as u32))?;
            globals.push(self.heap.root(Root::Hole));
        }
        for (function, global) in script.functions.iter().zip(&mut globals) {
            *global = self.function(function.name.position, &function.parameters, |this| {
                this.statements(&function.body)
            })?;
        }
        let start = Position::default();
        let globals = self.constant(start, |heap| heap.permanent_list(&globals))?;
        self.heap.variable(Root::Globals).set(globals.0);
        self.function(start, &[], |this| {
            script.body.iter().try_for_each(|it| this.statement(it))
        })
    }

    /// Compiles a function, and returns its object.
    fn function(
        &mut self,
        position: Position,
        parameters: &[Name<'a>],
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Value> {
        let count = check_count(parameters.len(), "parameters", position)?;
        let function_map = self.heap.root(Root::FunctionMap);
        let object = self.constant(position, |heap| {
            heap.permanent(function_map, function::SIZE)
        })?;
        self.heap
            .raw(object, function::PARAMETER_COUNT)
            .set(count.into());
        (self.parameter_count, self.depth) = (count.into(), 0);
        self.scopes.push(HashMap::new());
        for (&name, from_last) in parameters.iter().zip((0..i64::from(count)).rev()) {
            let offset = i64::from(StackLayout::ARGUMENTS_OFFSET) + 8 * from_last;
            self.declare(
                Variable {
                    name,
                    is_const: false,
                },
                Home::Frame(offset),
            )?;
        }

        let entry = self.masm.label();
        self.functions.push((object, entry));
        self.masm.bind(entry);
        self.masm.bti(Bti::C);
        self.masm.enter_vm_frame(STACK, X1);
        self.masm
            .compare_word(STACK.stack_pointer, Root::StackLimit.word());
        self.fail_if(
            Cond::Lo,
            position,
            "stack overflow: the recursion is too deep",
        )?;
        body(self)?;
        self.masm.load_word(X0, Root::Undefined.word());
        self.masm.return_from_vm_frame(STACK, self.parameter_count);
        self.scopes.pop();
        Ok(object)
    }

    fn declare(&mut self, variable: Variable<'a>, home: Home) -> Result<()> {
        let Variable { name, is_const } = variable;
        let scope = self.scopes.last_mut().expect("there is a global scope");
        match scope.insert(name.text, Binding { home, is_const }) {
            None => Ok(()),
            Some(_) => Err(name
                .position
                .error(format!("`{}` is declared twice", name.text))),
        }
    }

    fn binding(&mut self, name: Name) -> Result<&mut Binding> {
        let mut scopes = self.scopes.iter_mut().rev();
        (scopes.find_map(|scope| scope.get_mut(name.text))).ok_or_else(|| {
            name.position
                .error(format!("`{}` is not defined", name.text))
        })
    }

    /// Makes a permanent object for the code at `position`.
    fn constant(
        &mut self,
        position: Position,
        make: impl FnOnce(&mut Heap) -> Result<Value, String>,
    ) -> Result<Value> {
        make(self.heap).map_err(|message| position.error(message))
    }

    /// Pushes `value`, and returns where it is from x29.
    fn push(&mut self, value: XReg, position: Position) -> Result<i64> {
        self.masm.push(value);
        self.depth += 1;
        check_count(self.depth, "values in one function's frame", position)?;
        Ok(i64::from(StackLayout::MARKER_OFFSET) - 8 * self.depth as i64)
    }

    fn pop(&mut self, into: XReg) {
        self.masm.pop(into);
        self.depth -= 1;
    }

    fn drop_to(&mut self, depth: usize) {
        self.masm.drop(8 * (self.depth - depth) as i64);
        self.depth = depth;
    }

    fn call_stub(&mut self, stub: Label, position: Position) {
        self.masm.mark(position.0 as u64);
        self.masm.bl(stub);
    }

    /// Calls `service` with the top `count` words, and drops them.
    fn call_service(&mut self, service: RuntimeFunction, count: usize, position: Position) {
        self.masm.mark(position.0 as u64);
        self.masm.call_runtime(self.stubs.runtime, service, count);
        self.depth -= count;
    }

    /// Ends the script with `message` if `cond` holds.
    fn fail_if(&mut self, cond: Cond, position: Position, message: &str) -> Result<()> {
        let message = Word::Constant(self.constant(position, |heap| heap.intern(message))?.0);
        self.masm.mark(position.0 as u64);
        self.masm
            .throw_message_if(self.stubs.runtime, cond, self.services.fail, message);
        Ok(())
    }
}
