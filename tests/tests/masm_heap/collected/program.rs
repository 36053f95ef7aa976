//! The programs, and a model of what they do.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::heap::Kind;

/// How many variables a program has.
pub const ROOTS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Expression {
    New(Kind),
    /// A value that is no heap object.
    Immediate(u64),
    /// The object of number 0, which no collector frees or moves.
    Permanent,
    Variable(usize),
    /// A slot of the object in a variable, by its index modulo their number, or 0 if there is none.
    Slot(usize, usize),
}

/// The object that a statement allocates has the statement's index, plus 1, as its number.
#[derive(Clone, Copy, Debug)]
pub enum Statement {
    Assign(usize, Expression),
    /// To a slot, as [`Expression::Slot`] names it.
    Store(usize, usize, Expression),
}

impl Statement {
    pub fn expression(&self) -> Expression {
        let (Self::Assign(_, expression) | Self::Store(_, _, expression)) = *self;
        expression
    }

    pub fn allocation(&self) -> Option<Kind> {
        match self.expression() {
            Expression::New(kind) => Some(kind),
            _ => None,
        }
    }
}

pub fn programs(immediates: &'static [u64]) -> impl Strategy<Value = Vec<Statement>> {
    let (variable, index) = (0..ROOTS, select(&[0, 1, 22]));
    let kind = select(&[Kind::Pair, Kind::Array, Kind::Pair, Kind::Array, Kind::Leaf]);
    let expression = prop_oneof![
        5 => kind.prop_map(Expression::New),
        1 => select(immediates).prop_map(Expression::Immediate),
        1 => Just(Expression::Permanent),
        2 => variable.clone().prop_map(Expression::Variable),
        3 => (variable.clone(), index.clone()).prop_map(|(it, at)| Expression::Slot(it, at)),
    ];
    let statement = prop_oneof![
        1 => (variable.clone(), expression.clone()).prop_map(|(it, to)| Statement::Assign(it, to)),
        2 => (variable, index, expression).prop_map(|(it, at, to)| Statement::Store(it, at, to)),
    ];
    prop::collection::vec(statement, 0..200)
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Immediate(u64),
    /// By its number.
    Object(u32),
}

const NULL: Value = Value::Immediate(0);

/// It never frees anything.
pub struct Model {
    program: Vec<Statement>,
    step: usize,
    pub variables: [Value; ROOTS],
    pub objects: HashMap<u32, (Kind, Vec<Value>)>,
}

impl Model {
    pub fn new(program: &[Statement]) -> Self {
        Self {
            program: program.to_vec(),
            step: 0,
            variables: [NULL; ROOTS],
            objects: HashMap::from([(0, (Kind::Leaf, vec![]))]),
        }
    }

    /// Runs the statements before `step`, and says what that one allocates.
    pub fn advance_to(&mut self, step: usize) -> Option<Kind> {
        while self.step < step {
            let statement = self.program[self.step];
            self.step += 1;
            let value = self.evaluate(statement.expression());
            match statement {
                Statement::Assign(variable, _) => self.variables[variable] = value,
                Statement::Store(variable, index, _) => {
                    if let Some(slot) = self.slot(variable, index) {
                        *slot = value;
                    }
                }
            }
        }
        self.program.get(step)?.allocation()
    }

    fn evaluate(&mut self, expression: Expression) -> Value {
        match expression {
            Expression::New(kind) => {
                let number = self.step as u32;
                self.objects
                    .insert(number, (kind, vec![NULL; kind.slots()]));
                Value::Object(number)
            }
            Expression::Immediate(bits) => Value::Immediate(bits),
            Expression::Permanent => Value::Object(0),
            Expression::Variable(variable) => self.variables[variable],
            Expression::Slot(variable, index) => self.slot(variable, index).map_or(NULL, |it| *it),
        }
    }

    fn slot(&mut self, variable: usize, index: usize) -> Option<&mut Value> {
        let Value::Object(number) = self.variables[variable] else {
            return None;
        };
        let (_, slots) = self.objects.get_mut(&number)?;
        let index = index.checked_rem(slots.len())?;
        Some(&mut slots[index])
    }
}
