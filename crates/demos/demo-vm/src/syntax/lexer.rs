//! Tokens. It knows those that the language lacks too, so that `a ** b` is not read as `a * *b`.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::error::{LINE_ENDS, Position, Result};

const SYMBOLS: &str = "{ } ( ) [ ] ; , . : ? = ! ~ + - * / % & | ^ << >> >>> < <= > >= === !== \
    && || ++ -- += -= *= /= %= &= |= ^= <<= >>= >>>=";
const KEYWORDS: &str = "break catch const continue else false for function if let null return \
    throw true try while undefined NaN Infinity Math console";
/// The rest of JavaScript's symbols and reserved words.
const LACKING: &str = "== != ** **= => ... ?. ?? ??= &&= ||= ` <!-- arguments async await case \
    class debugger default delete do enum export extends finally import in instanceof new static \
    super switch this typeof var void with yield";
const LONGEST_SYMBOL: usize = 4;

/// All that cannot be a name.
static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lists = [SYMBOLS, KEYWORDS, LACKING].into_iter();
    lists.flat_map(|list| list.split(' ')).collect()
});

#[derive(Clone, PartialEq)]
pub enum Kind {
    Word,
    Symbol,
    Number(f64),
    String(String),
    End,
}

pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub position: Position,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn is_lacking(&self) -> bool {
        LACKING.split(' ').any(|text| text == self.text)
    }

    pub fn is_name(&self) -> bool {
        self.kind == Kind::Word && !RESERVED.contains(self.text)
    }
}

pub struct Lexer<'a> {
    source: &'a str,
    rest: &'a str,
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut lexer = Self {
            source,
            rest: source,
        };
        if lexer.eat("#!") {
            lexer.take_while(|c| !LINE_ENDS.contains(&c));
        }
        lexer
    }

    pub fn token(&mut self) -> Result<Token<'a>> {
        let previous_end = self.position();
        self.skip_blanks()?;
        let position = self.position();
        let starts_line = self.since(previous_end).contains(LINE_ENDS);
        let mut ahead = self.rest.chars();
        let kind = match (ahead.next(), ahead.next()) {
            (None, _) => Kind::End,
            (Some('0'..='9'), _) | (Some('.'), Some('0'..='9')) => Kind::Number(self.number()?),
            (Some(quote @ ('"' | '\'')), _) => Kind::String(self.string(quote)?),
            (Some(first), _) if is_word_part(first) => {
                self.take_while(is_word_part);
                Kind::Word
            }
            (Some(first), _) => {
                let symbol = (1..=LONGEST_SYMBOL)
                    .filter_map(|length| self.rest.get(..length))
                    .rfind(|symbol| RESERVED.contains(symbol))
                    .ok_or_else(|| position.error(format!("unexpected character {first:?}")))?;
                self.eat(symbol);
                Kind::Symbol
            }
        };
        Ok(Token {
            kind,
            text: self.since(position),
            position,
            starts_line,
        })
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(|c| c.is_whitespace() || c == '\u{feff}');
            let start = self.position();
            if self.eat("//") {
                self.take_while(|c| !LINE_ENDS.contains(&c));
            } else if self.eat("/*") {
                let parts = self.rest.split_once("*/");
                (_, self.rest) = parts.ok_or_else(|| start.error("the comment never ends"))?;
            } else {
                return Ok(());
            }
        }
    }

    fn number(&mut self) -> Result<f64> {
        let start = self.position();
        let value = if self.eat("0x") || self.eat("0X") {
            let digits = self.take_while(|c| c.is_ascii_hexdigit());
            u128::from_str_radix(digits, 16).ok().map(|n| n as f64)
        } else {
            let whole = self.take_while(|c| c.is_ascii_digit());
            if self.eat(".") {
                self.take_while(|c| c.is_ascii_digit());
            }
            if ["e+", "e-", "E+", "E-", "e", "E"]
                .iter()
                .any(|e| self.eat(e))
            {
                self.take_while(|c| c.is_ascii_digit());
            }
            let looks_octal = whole.len() > 1 && whole.starts_with('0');
            self.since(start).parse().ok().filter(|_| !looks_octal)
        };
        match (value, self.take_while(is_word_part)) {
            (Some(value), "") => Ok(value),
            _ => Err(start.error(format!("`{}` is not a supported number", self.since(start)))),
        }
    }

    fn string(&mut self, quote: char) -> Result<String> {
        let (start, mut text) = (self.position(), String::new());
        self.next_char();
        loop {
            let position = self.position();
            text.push(match self.next_char() {
                None | Some('\n' | '\r') => return Err(start.error("the string never ends")),
                Some(c) if c == quote => return Ok(text),
                Some('\\') => match self.next_char() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some(c @ ('\\' | '"' | '\'')) => c,
                    _ => return Err(position.error(r#"the only escapes are \n \r \t \\ \" \'"#)),
                },
                Some(c) => c,
            });
        }
    }

    fn position(&self) -> Position {
        Position(self.source.len() - self.rest.len())
    }

    fn since(&self, start: Position) -> &'a str {
        &self.source[start.0..self.position().0]
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next_char(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let start = self.position();
        self.rest = self.rest.trim_start_matches(belongs);
        self.since(start)
    }
}
