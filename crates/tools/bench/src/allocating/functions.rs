//! The functions that every allocator is given, made before any timing.

use proptest::prelude::*;

const SEED: u64 = 1;

/// How often each loop goes round.
const TRIPS: u8 = 4;

/// Three quarters of the operands are drawn from so many of the values, and the rest from all.
const HOT_VALUES: u32 = 8;

/// The number of a virtual register.
pub type Register = u32;

/// Holds a function's argument: the address of [`SLOTS`] numbers, and then of the callee's address.
pub const BASE: Register = 0;
/// The numbers that a function loads and stores.
pub const SLOTS: u8 = 32;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Constant(u8),
    Decrement,
    Add,
    Eor,
    Madd,
    /// Loads this slot. Its input is the base.
    Load(u8),
    /// Stores to this slot. Its inputs are the base and the value.
    Store(u8),
    /// Calls its first input with the other two, by the C convention.
    Call,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub operation: Operation,
    /// A store ignores this.
    pub result: Register,
    /// Those that the operation does not take are [`BASE`].
    pub inputs: [Register; 3],
}

impl Instruction {
    pub fn written(&self) -> Option<Register> {
        (!matches!(self.operation, Operation::Store(_))).then_some(self.result)
    }

    pub fn read(&self) -> &[Register] {
        &self.inputs[..match self.operation {
            Operation::Constant(_) => 0,
            Operation::Decrement | Operation::Load(_) => 1,
            Operation::Add | Operation::Eor | Operation::Store(_) => 2,
            Operation::Madd | Operation::Call => 3,
        }]
    }
}

#[derive(Debug)]
pub enum Statement {
    Plain(Instruction),
    /// The body, and a `cbnz` back to its start.
    Loop {
        counter: Register,
        body: Vec<Statement>,
    },
    /// A `tbz` on bit 0 to `even`; then `odd`, which ends with a `b` over `even`.
    Choice {
        tested: Register,
        odd: Vec<Statement>,
        even: Vec<Statement>,
    },
}

/// `fn(base: *mut u64) -> u64`
#[derive(Debug)]
pub struct Function {
    pub registers: u32,
    pub body: Vec<Statement>,
    pub result: Register,
}

impl Function {
    /// The instructions of the input, in which a call is one and the return is one.
    pub fn instructions(&self) -> usize {
        count(&self.body) + 1
    }
}

fn count(statements: &[Statement]) -> usize {
    let counts = statements.iter().map(|statement| match statement {
        Statement::Plain(_) => 1,
        Statement::Loop { body, .. } => count(body) + 1,
        Statement::Choice { odd, even, .. } => count(odd) + count(even) + 2,
    });
    counts.sum()
}

/// The sizes of a function.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The values that are live throughout, besides the base and the loops' counters.
    pub values: u32,
    /// How many times the two nested loops, with their if-else and two calls, follow one another.
    pub nests: usize,
    /// The least number of random instructions in each of a nest's seven runs.
    pub run: usize,
}

/// Endless functions of one shape.
pub fn functions(shape: Shape) -> impl Iterator<Item = Function> {
    let value = || {
        // The hot values are spread out, so that it does not pay to favour the first registers.
        let hot = (0..HOT_VALUES).prop_map(move |index| 1 + index * shape.values / HOT_VALUES);
        prop_oneof![3 => hot, 1 => 1..=shape.values]
    };
    let draws = (0..5_u8, [value(), value(), value()], 0..SLOTS);
    let mut generator = Generator {
        shape,
        draws: seeded::values(SEED, draws),
        registers: 0,
    };
    std::iter::repeat_with(move || generator.function())
}

/// The kind of an instruction, three values and a slot.
type Draw = (u8, [Register; 3], u8);

struct Generator<D> {
    shape: Shape,
    draws: D,
    registers: u32,
}

impl<D: Iterator<Item = Draw>> Generator<D> {
    /// Loads every value first and adds them all up last, so that they are live in between.
    fn function(&mut self) -> Function {
        let values = self.shape.values;
        self.registers = 1 + values;
        let load = |value| plain(Operation::Load((value % u32::from(SLOTS)) as u8), value, []);
        let mut body = Vec::from_iter((1..=values).map(load));
        for _ in 0..self.shape.nests {
            self.nest(&mut body);
        }
        body.extend((2..=values).map(|value| plain(Operation::Add, 1, [1, value])));
        Function {
            registers: self.registers,
            body,
            result: 1,
        }
    }

    fn nest(&mut self, code: &mut Vec<Statement>) {
        let mut inner = self.run();
        inner.push(Statement::Choice {
            tested: self.draw().1[0],
            odd: self.run(),
            even: self.run(),
        });
        inner.extend(self.run());

        let mut outer = self.run();
        outer.extend(self.repeat(inner));
        outer.extend(self.call());
        outer.extend(self.run());

        code.extend(self.repeat(outer));
        code.extend(self.call());
        code.extend(self.run());
    }

    /// Every instruction that writes a value also reads it, so that no value is ever dead.
    fn run(&mut self) -> Vec<Statement> {
        let mut code = Vec::new();
        while code.len() < self.shape.run {
            let (kind, [value, a, b], slot) = self.draw();
            match kind {
                0 => code.push(plain(Operation::Add, value, [value, a])),
                1 => code.push(plain(Operation::Eor, value, [value, a])),
                2 => code.push(plain(Operation::Madd, value, [a, b, value])),
                3 => code.push(plain(Operation::Store(slot), BASE, [BASE, value])),
                _ => {
                    let loaded = self.temporary();
                    code.push(plain(Operation::Load(slot), loaded, []));
                    code.push(plain(Operation::Add, value, [value, loaded]));
                }
            }
        }
        code
    }

    fn call(&mut self) -> [Statement; 2] {
        let (callee, (_, [value, other, _], _)) = (self.temporary(), self.draw());
        [
            plain(Operation::Load(SLOTS), callee, []),
            plain(Operation::Call, value, [callee, value, other]),
        ]
    }

    fn repeat(&mut self, mut body: Vec<Statement>) -> [Statement; 2] {
        let counter = self.temporary();
        body.push(plain(Operation::Decrement, counter, [counter]));
        [
            plain(Operation::Constant(TRIPS), counter, []),
            Statement::Loop { counter, body },
        ]
    }

    fn temporary(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    fn draw(&mut self) -> Draw {
        self.draws.next().expect("the values never end")
    }
}

fn plain<const N: usize>(operation: Operation, result: Register, read: [Register; N]) -> Statement {
    let mut inputs = [BASE; 3];
    inputs[..N].copy_from_slice(&read);
    Statement::Plain(Instruction {
        operation,
        result,
        inputs,
    })
}
