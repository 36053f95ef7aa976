//! From the text of a script to its tree. What is accepted means what it does in JavaScript.

mod expressions;
mod lexer;
mod parser;

pub use parser::parse;

use crate::error::Position;

pub struct Script<'a> {
    pub functions: Vec<Function<'a>>,
    pub body: Vec<Statement<'a>>,
}

pub struct Function<'a> {
    pub name: Name<'a>,
    pub parameters: Vec<Name<'a>>,
    pub body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub position: Position,
}

/// What `let` or `const` declares.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub name: Name<'a>,
    pub is_const: bool,
}

pub enum Statement<'a> {
    Expression(Expression<'a>),
    Declare(Vec<(Variable<'a>, Expression<'a>)>),
    Block(Vec<Self>),
    If(Expression<'a>, Box<Self>, Option<Box<Self>>),
    /// A `while`, or a `for` after its first clause.
    Loop {
        condition: Option<Expression<'a>>,
        step: Option<Expression<'a>>,
        body: Box<Self>,
    },
    ForIn(Variable<'a>, Expression<'a>, Box<Self>),
    Break(Position),
    Continue(Position),
    Return(Expression<'a>),
    Throw(Position, Expression<'a>),
    Try {
        body: Vec<Self>,
        exception: Option<Name<'a>>,
        handler: Vec<Self>,
    },
}

pub struct Expression<'a> {
    pub position: Position,
    pub form: Box<Form<'a>>,
}

pub enum Form<'a> {
    Undefined,
    Null,
    Boolean(bool),
    Number(f64),
    String(String),
    Array(Vec<Expression<'a>>),
    Object(Vec<(String, Expression<'a>)>),
    Read(Place<'a>),
    Assign(Place<'a>, Expression<'a>),
    /// `+=` and its kin, `++` and `--`.
    Update {
        place: Place<'a>,
        operator: Binary,
        operand: Expression<'a>,
        yields_old: bool,
    },
    Unary(Unary, Expression<'a>),
    Binary(Binary, Expression<'a>, Expression<'a>),
    Not(Expression<'a>),
    And(Expression<'a>, Expression<'a>),
    Or(Expression<'a>, Expression<'a>),
    Conditional(Expression<'a>, Expression<'a>, Expression<'a>),
    Call(Expression<'a>, Vec<Expression<'a>>),
    Log(Vec<Expression<'a>>),
    Push(Expression<'a>, Expression<'a>),
    Pop(Expression<'a>),
    ToFixed(Expression<'a>, Expression<'a>),
}

/// What can be assigned to.
pub enum Place<'a> {
    Variable(Name<'a>),
    Property(Expression<'a>, &'a str),
    Element(Expression<'a>, Expression<'a>),
}

/// Declares an enum of operators, with how each is written.
macro_rules! operators {
    ($name:ident { $($variant:ident $text:literal),* $(,)? }) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn text(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }

            fn written(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|operator| operator.text() == text)
            }
        }
    };
}

operators!(Unary {
    Negate "-", Plus "+", Complement "~", Sqrt "Math.sqrt", Floor "Math.floor", Abs "Math.abs",
});

operators!(Binary {
    Add "+", Subtract "-", Multiply "*", Divide "/", Remainder "%", Increment "++", Decrement "--",
    And "&", Or "|", Xor "^", ShiftLeft "<<", ShiftRight ">>", ShiftRightUnsigned ">>>",
    Less "<", LessOrEqual "<=", Greater ">", GreaterOrEqual ">=", Equal "===", NotEqual "!==",
    Min "Math.min", Max "Math.max",
});

impl<'a> Form<'a> {
    fn at(self, position: Position) -> Expression<'a> {
        Expression {
            position,
            form: Box::new(self),
        }
    }
}
