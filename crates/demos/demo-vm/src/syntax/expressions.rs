//! Parsing expressions, by precedence climbing.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::{Binary, Expression, Form, Place, Unary};
use crate::error::{Position, Result};

/// The infix operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["===", "!=="],
    &["<", "<=", ">", ">="],
    &["<<", ">>", ">>>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn level(text: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.contains(&text))
}

fn place(target: Expression<'_>) -> Result<Place<'_>> {
    match *target.form {
        Form::Read(place) => Ok(place),
        _ => Err(target.position.error("this cannot be assigned to")),
    }
}

/// `++` or `--`.
fn count<'a>(sign: &Token, target: Expression<'a>, yields_old: bool) -> Result<Expression<'a>> {
    let operator = if sign.text == "++" {
        Binary::Increment
    } else {
        Binary::Decrement
    };
    let (place, operand) = (place(target)?, Form::Number(1.0).at(sign.position));
    Ok(Form::Update {
        place,
        operator,
        operand,
        yields_old,
    }
    .at(sign.position))
}

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Result<Expression<'a>> {
        self.nested(Self::assignment)
    }

    pub fn parenthesized(&mut self) -> Result<Expression<'a>> {
        self.expect("(")?;
        let inside = self.expression()?;
        self.expect(")").map(|()| inside)
    }

    fn assignment(&mut self) -> Result<Expression<'a>> {
        let left = self.infix(0)?;
        let position = self.token.position;
        let form = if self.eat("?")? {
            let then = self.expression()?;
            self.expect(":")?;
            Form::Conditional(left, then, self.expression()?)
        } else if self.eat("=")? {
            Form::Assign(place(left)?, self.expression()?)
        } else if let Some(operator) = self.token.text.strip_suffix('=').and_then(Binary::written) {
            self.advance()?;
            let (place, operand) = (place(left)?, self.expression()?);
            Form::Update {
                place,
                operator,
                operand,
                yields_old: false,
            }
        } else {
            return Ok(left);
        };
        Ok(form.at(position))
    }

    fn infix(&mut self, loosest: usize) -> Result<Expression<'a>> {
        let mut left = self.prefix()?;
        while let Some(level) = level(self.token.text).filter(|&level| level >= loosest) {
            let (sign, right) = (self.operator()?, self.infix(level + 1)?);
            let form = match Binary::written(sign.text) {
                Some(operator) => Form::Binary(operator, left, right),
                None if sign.text == "&&" => Form::And(left, right),
                None => Form::Or(left, right),
            };
            left = form.at(sign.position);
        }
        Ok(left)
    }

    fn prefix(&mut self) -> Result<Expression<'a>> {
        if !matches!(self.token.text, "!" | "-" | "+" | "~" | "++" | "--") {
            return self.postfix();
        }
        let (sign, operand) = (self.advance()?, self.nested(Self::prefix)?);
        let form = match (Unary::written(sign.text), &*operand.form) {
            (Some(Unary::Negate), Form::Number(value)) => Form::Number(-value),
            (Some(operator), _) => Form::Unary(operator, operand),
            (None, _) if sign.text == "!" => Form::Not(operand),
            (None, _) => return count(&sign, operand, false),
        };
        Ok(form.at(sign.position))
    }

    fn postfix(&mut self) -> Result<Expression<'a>> {
        let mut left = self.primary()?;
        while matches!(self.token.text, "." | "[" | "(") {
            let Token { text, position, .. } = self.operator()?;
            let form = match text {
                "." => self.member(left)?,
                "(" => Form::Call(left, self.list(")", Self::expression)?),
                _ => {
                    let key = self.expression()?;
                    self.expect("]")?;
                    Form::Read(Place::Element(left, key))
                }
            };
            left = form.at(position);
        }
        match self.token.text {
            "++" | "--" if !self.token.starts_line => count(&self.advance()?, left, true),
            _ => Ok(left),
        }
    }

    fn word(&mut self) -> Result<&'a str> {
        match self.token.kind {
            Kind::Word => Ok(self.advance()?.text),
            _ => Err(self.expected("the name of a property")),
        }
    }

    /// The arguments of a built-in function, which takes exactly `N`.
    fn arguments<const N: usize>(&mut self, name: &str) -> Result<[Expression<'a>; N]> {
        let position = self.token.position;
        self.expect("(")?;
        let plural = if N == 1 { "" } else { "s" };
        (self.list(")", Self::expression)?.try_into())
            .map_err(|_| position.error(format!("`{name}` takes {N} argument{plural} here")))
    }

    fn member(&mut self, holder: Expression<'a>) -> Result<Form<'a>> {
        Ok(match (self.word()?, self.token.text) {
            ("push", "(") => self.arguments("push").map(|[it]| Form::Push(holder, it))?,
            ("pop", "(") => self.arguments("pop").map(|[]| Form::Pop(holder))?,
            ("toFixed", "(") => self
                .arguments("toFixed")
                .map(|[it]| Form::ToFixed(holder, it))?,
            (name, _) => Form::Read(Place::Property(holder, name)),
        })
    }

    /// `Math` and `console` are not values: what follows them is known when compiling.
    fn built_in(&mut self, object: &str, position: Position) -> Result<Form<'a>> {
        self.expect(".")?;
        let name = format!("{object}.{}", self.word()?);
        if let Some(operator) = Unary::written(&name) {
            self.arguments(&name).map(|[a]| Form::Unary(operator, a))
        } else if let Some(operator) = Binary::written(&name) {
            self.arguments(&name)
                .map(|[a, b]| Form::Binary(operator, a, b))
        } else if name == "Math.PI" {
            Ok(Form::Number(std::f64::consts::PI))
        } else if name == "console.log" {
            self.expect("(")?;
            self.list(")", Self::expression).map(Form::Log)
        } else {
            Err(position.error(format!("`{name}` is not supported")))
        }
    }

    fn primary(&mut self) -> Result<Expression<'a>> {
        let position = self.token.position;
        if self.token.is_name() {
            return Ok(Form::Read(Place::Variable(self.name()?)).at(position));
        }
        let literal = match (&self.token.kind, self.token.text) {
            (&Kind::Number(value), _) => Form::Number(value),
            (Kind::String(text), _) => Form::String(text.clone()),
            (_, "undefined") => Form::Undefined,
            (_, "null") => Form::Null,
            (_, text @ ("true" | "false")) => Form::Boolean(text == "true"),
            (_, "NaN") => Form::Number(f64::NAN),
            (_, "Infinity") => Form::Number(f64::INFINITY),
            (_, "(") => return self.parenthesized(),
            (_, "[" | "{" | "Math" | "console") => {
                let form = match self.advance()?.text {
                    "[" => Form::Array(self.list("]", Self::expression)?),
                    "{" => Form::Object(self.list("}", Self::property)?),
                    object => self.built_in(object, position)?,
                };
                return Ok(form.at(position));
            }
            _ => return Err(self.expected("an expression")),
        };
        self.advance()?;
        Ok(literal.at(position))
    }

    fn property(&mut self) -> Result<(String, Expression<'a>)> {
        let key = match self.token.kind.clone() {
            Kind::String(text) => self.advance().map(|_| text)?,
            _ => self.word()?.into(),
        };
        self.expect(":")?;
        Ok((key, self.expression()?))
    }
}
