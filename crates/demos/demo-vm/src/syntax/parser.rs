//! A recursive-descent parser: its tools, and statements.

use std::mem;

use super::lexer::{Kind, Lexer, Token};
use super::{Form, Function, Name, Script, Statement, Variable};
use crate::error::{Position, Result, ScriptError};

// Together these bound the height of the tree, and so the recursion of all that walks it.
const MOST_NESTING: usize = 500;
const MOST_OPERATORS: usize = 10_000;

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    nesting: usize,
    /// How many the statement has had. `a + b + c` makes a tree deeper without any nesting.
    operators: usize,
    is_in_function: bool,
}

pub fn parse(source: &str) -> Result<Script<'_>> {
    let mut lexer = Lexer::new(source);
    let token = lexer.token()?;
    let mut parser = Parser {
        lexer,
        token,
        nesting: 0,
        operators: 0,
        is_in_function: false,
    };
    let (mut functions, mut body) = (Vec::new(), Vec::new());
    while parser.token.kind != Kind::End {
        match parser.eat("function")? {
            true => functions.push(parser.function()?),
            false => body.push(parser.declaration_or_statement()?),
        }
    }
    Ok(Script { functions, body })
}

impl<'a> Parser<'a> {
    pub fn advance(&mut self) -> Result<Token<'a>> {
        Ok(mem::replace(&mut self.token, self.lexer.token()?))
    }

    pub fn eat(&mut self, text: &str) -> Result<bool> {
        let is_there = self.token.text == text;
        if is_there {
            self.advance()?;
        }
        Ok(is_there)
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        match self.eat(text)? {
            true => Ok(()),
            false => Err(self.expected(&format!("`{text}`"))),
        }
    }

    pub fn expected(&self, what: &str) -> ScriptError {
        self.token.position.error(match self.token.text {
            "" => format!("expected {what}, but the file ends"),
            "var" => "`var` is not supported: use `let`".into(),
            "function" => "functions are supported only as declarations at the top level".into(),
            text @ ("==" | "!=") => format!("`{text}` is not supported: use `{text}=`"),
            text if self.token.is_lacking() || text == "of" => format!("`{text}` is not supported"),
            text => format!("expected {what}, but found `{text}`"),
        })
    }

    pub fn name(&mut self) -> Result<Name<'a>> {
        if !self.token.is_name() {
            return Err(self.expected("a name"));
        }
        let Token { text, position, .. } = self.advance()?;
        Ok(Name { text, position })
    }

    /// Items between commas, up to `close`.
    pub fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            items.push(item(self)?);
            if self.token.text != close && !self.eat(",")? {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MOST_NESTING {
            let message = format!("this is nested more than {MOST_NESTING} deep");
            return Err(self.token.position.error(message));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    /// Takes a token that extends the expression before it.
    pub fn operator(&mut self) -> Result<Token<'a>> {
        self.operators += 1;
        if self.operators > MOST_OPERATORS {
            let message = format!("the statement has more than {MOST_OPERATORS} operators");
            return Err(self.token.position.error(message));
        }
        self.advance()
    }

    /// Whether there is a semicolon here, or JavaScript would insert one.
    fn is_at_end(&self) -> bool {
        self.token.starts_line || matches!(self.token.text, ";" | "}" | "")
    }

    fn end(&mut self, statement: Statement<'a>) -> Result<Statement<'a>> {
        if !self.is_at_end() {
            return Err(self.expected("`;`"));
        }
        self.eat(";")?;
        Ok(statement)
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.list(")", Self::name)?;
        self.is_in_function = true;
        let body = self.block()?;
        self.is_in_function = false;
        Ok(Function {
            name,
            parameters,
            body,
        })
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !matches!(self.token.text, "}" | "") {
            statements.push(self.declaration_or_statement()?);
        }
        self.expect("}")?;
        Ok(statements)
    }

    fn declaration_or_statement(&mut self) -> Result<Statement<'a>> {
        self.operators = 0;
        match self.variable()? {
            Some(first) => self.declaration(first).and_then(|all| self.end(all)),
            None => self.nested(Self::statement),
        }
    }

    /// `let name` or `const name`, if that is next.
    fn variable(&mut self) -> Result<Option<Variable<'a>>> {
        let is_const = self.eat("const")?;
        if !is_const && !self.eat("let")? {
            return Ok(None);
        }
        Ok(Some(Variable {
            name: self.name()?,
            is_const,
        }))
    }

    fn declaration(&mut self, mut variable: Variable<'a>) -> Result<Statement<'a>> {
        let mut all = Vec::new();
        loop {
            let value = match self.eat("=")? {
                true => self.expression()?,
                false if variable.is_const => return Err(self.expected("`=`")),
                false => Form::Undefined.at(variable.name.position),
            };
            all.push((variable, value));
            if !self.eat(",")? {
                return Ok(Statement::Declare(all));
            }
            variable.name = self.name()?;
        }
    }

    fn body(&mut self) -> Result<Box<Statement<'a>>> {
        self.nested(Self::statement).map(Box::new)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let position = self.token.position;
        if self.token.text == "{" {
            self.block().map(Statement::Block)
        } else if self.eat(";")? {
            Ok(Statement::Block(Vec::new()))
        } else if self.eat("if")? {
            let (condition, then) = (self.parenthesized()?, self.body()?);
            let otherwise = self.eat("else")?.then(|| self.body()).transpose()?;
            Ok(Statement::If(condition, then, otherwise))
        } else if self.eat("while")? {
            let condition = Some(self.parenthesized()?);
            Ok(Statement::Loop {
                condition,
                step: None,
                body: self.body()?,
            })
        } else if self.eat("for")? {
            self.for_loop()
        } else if self.eat("try")? {
            self.try_catch()
        } else {
            self.simple_statement(position).and_then(|it| self.end(it))
        }
    }

    fn simple_statement(&mut self, position: Position) -> Result<Statement<'a>> {
        Ok(if self.eat("break")? {
            Statement::Break(position)
        } else if self.eat("continue")? {
            Statement::Continue(position)
        } else if self.eat("throw")? {
            Statement::Throw(position, self.expression()?)
        } else if !self.eat("return")? {
            Statement::Expression(self.expression()?)
        } else if !self.is_in_function {
            return Err(position.error("`return` is outside any function"));
        } else if self.is_at_end() {
            Statement::Return(Form::Undefined.at(position))
        } else {
            Statement::Return(self.expression()?)
        })
    }

    fn for_loop(&mut self) -> Result<Statement<'a>> {
        self.expect("(")?;
        let first = match self.variable()? {
            Some(variable) if self.eat("in")? => {
                let object = self.expression()?;
                self.expect(")")?;
                return Ok(Statement::ForIn(variable, object, self.body()?));
            }
            Some(variable) => Some(self.declaration(variable)?),
            None if self.token.text == ";" => None,
            None => Some(Statement::Expression(self.expression()?)),
        };
        if self.token.text == "in" {
            return Err(self
                .token
                .position
                .error("write `for (const name in object)`"));
        }
        self.expect(";")?;
        let mut clause = |close| {
            let clause = (self.token.text != close).then(|| self.expression());
            let clause = clause.transpose()?;
            self.expect(close).map(|()| clause)
        };
        let (condition, step) = (clause(";")?, clause(")")?);
        let rest = Statement::Loop {
            condition,
            step,
            body: self.body()?,
        };
        Ok(Statement::Block(first.into_iter().chain([rest]).collect()))
    }

    fn try_catch(&mut self) -> Result<Statement<'a>> {
        let body = self.block()?;
        self.expect("catch")?;
        let exception = self.eat("(")?.then(|| self.name()).transpose()?;
        if exception.is_some() {
            self.expect(")")?;
        }
        Ok(Statement::Try {
            body,
            exception,
            handler: self.block()?,
        })
    }
}
