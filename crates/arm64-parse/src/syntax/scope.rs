//! What the names in an expression stand for.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::{Diagnostic, Quoted, Specifier, Syntax, Word};
use crate::symbols::{
    Definition, Locate, Location, Operator, Place, RegisterName, Symbol, Symbols, Unresolved, Value,
};

/// An operand whose field is filled in at the end, or by a linker.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub specifier: Option<Specifier>,
    pub value: Value,
    pub start: usize,
    pub end: usize,
}

/// What a word meant, in an instruction that is put off until the end.
#[derive(Clone, Copy, Debug)]
pub struct Captured {
    /// Where it is in the statement.
    pub at: u32,
    pub symbol: Option<Symbol>,
    pub register: Option<RegisterName>,
}

#[derive(Clone, Copy)]
enum Names<'a> {
    /// There is no source around the instruction.
    None,
    /// As the source has defined them so far, for a statement at this place and in this atom.
    Current(&'a RefCell<Symbols>, Place, u32),
    Captured(&'a RefCell<Symbols>, &'a [Captured]),
}

/// The names that a statement sees, and what its operands have turned out to need.
pub struct Scope<'a> {
    names: Names<'a>,
    pub syntax: Syntax,
    /// The address of [`Symbol::START`], if it has one.
    pub origin: Option<u64>,
    /// Whether a number may be left unknown for now.
    pub may_wait: bool,
    /// Whether `:lo12:` of a label becomes a number, as no linker will follow.
    pub computes_page_offsets: bool,
    /// Whether a value holds only if the code starts at the start of a page.
    pub uses_pages: Cell<bool>,
    /// Whether an operand has failed for a reason that the rest of the source may remove.
    pub is_waiting: Cell<bool>,
    pub has_used_name: Cell<bool>,
    pub reference: Cell<Option<Reference>>,
}

/// The number that a label such as `1:` has.
pub fn label_number(digits: &[u8]) -> Option<u64> {
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    digits.iter().try_fold(0u64, |number, &digit| {
        let digit = char::from(digit).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    })
}

/// The number in `1b` or `1f`, and whether it is the latter.
#[inline]
pub fn numbered_reference(word: &[u8]) -> Option<(u64, bool)> {
    match word {
        [digits @ .., way @ (b'b' | b'f')] => Some((label_number(digits)?, *way == b'f')),
        _ => None,
    }
}

/// The error for an expression that starts at `at`.
#[cold]
pub fn unresolved(cause: Unresolved, symbols: &Symbols, at: usize) -> Diagnostic {
    let (symbol, predicate) = match cause {
        Unresolved::Invalid(message) => return Diagnostic::new(at, message),
        Unresolved::Circular(symbol) => (symbol, "is defined by itself"),
        Unresolved::Undefined(symbol) if !symbols.is_complete() => {
            (symbol, "must be defined before it is used here")
        }
        Unresolved::Undefined(symbol) => match numbered_reference(symbols.name(symbol)) {
            Some(_) => (symbol, "is not defined: no label with that number follows"),
            None => (symbol, "is not defined"),
        },
    };
    match symbols.name(symbol) {
        [] => Diagnostic::new(at, format!("a name in this expression {predicate}")),
        name => Diagnostic::new(at, format!("{} {predicate}", Quoted(name))),
    }
}

impl<'a> Scope<'a> {
    #[inline]
    fn with_names(names: Names<'a>, syntax: Syntax, origin: Option<u64>) -> Self {
        Self {
            names,
            syntax,
            origin,
            may_wait: false,
            computes_page_offsets: true,
            uses_pages: Cell::new(false),
            is_waiting: Cell::new(false),
            has_used_name: Cell::new(false),
            reference: Cell::new(None),
        }
    }

    /// For an instruction with no source around it.
    pub fn alone(address: Option<u64>) -> Self {
        Self::with_names(Names::None, Syntax::Gnu, address)
    }

    #[inline]
    pub fn new(symbols: &'a RefCell<Symbols>, here: Place, atom: u32, syntax: Syntax) -> Self {
        Self::with_names(Names::Current(symbols, here, atom), syntax, None)
    }

    /// For an instruction that was put off.
    pub fn captured(symbols: &'a RefCell<Symbols>, words: &'a [Captured], syntax: Syntax) -> Self {
        Self::with_names(Names::Captured(symbols, words), syntax, None)
    }

    #[inline]
    fn symbols(&self) -> Option<&'a RefCell<Symbols>> {
        match self.names {
            Names::None => None,
            Names::Current(symbols, ..) | Names::Captured(symbols, _) => Some(symbols),
        }
    }

    pub fn is_alone(&self) -> bool {
        self.symbols().is_none()
    }

    fn capture_of(words: &[Captured], word: Word<'_>) -> Option<Captured> {
        let found = words.binary_search_by_key(&word.span().start, |one| one.at as usize);
        Some(words[found.ok()?])
    }

    /// The register that `.req` has given the name `alias`, with which `word` starts.
    #[inline]
    pub fn register(&self, word: Word<'_>, alias: &[u8]) -> Option<RegisterName> {
        match self.names {
            Names::None => None,
            Names::Current(symbols, ..) => symbols.borrow().register(alias),
            Names::Captured(_, words) => Self::capture_of(words, word)?.register,
        }
    }

    /// Whether `name` is defined. If not, the rest of the source may define it.
    pub fn knows(&self, name: Word<'_>) -> bool {
        let symbol = match self.names {
            Names::None => None,
            Names::Current(symbols, ..) => symbols.borrow().find(&name),
            Names::Captured(_, words) => Self::capture_of(words, name).and_then(|it| it.symbol),
        };
        let found = symbol.zip(self.symbols());
        let is_known = found.is_some_and(|(symbol, all)| all.borrow().is_defined(symbol));
        if !is_known {
            self.is_waiting.set(self.may_wait);
        }
        is_known
    }

    /// The symbol that a name, `.`, `1b` or `1f` refers to.
    #[inline]
    pub fn symbol(&self, name: Word<'_>) -> Result<Symbol, Diagnostic> {
        let (is_here, numbered) = (*name == *b".", numbered_reference(&name));
        let found = match (self.names, numbered) {
            (Names::None, _) => is_here.then_some(Symbol::START),
            (Names::Captured(_, words), _) => {
                Self::capture_of(words, name).and_then(|it| it.symbol)
            }
            (Names::Current(symbols, place, atom), _) if is_here => {
                Some(symbols.borrow_mut().add(Definition::Label { place, atom }))
            }
            _ if name.len() > Symbols::LONGEST_NAME => {
                return Err(Diagnostic::about(name.span(), "is too long for a name"));
            }
            (Names::Current(symbols, ..), None) => Some(symbols.borrow_mut().named(&name)),
            (Names::Current(symbols, ..), Some((number, true))) => {
                Some(symbols.borrow_mut().next_numbered(number, &name))
            }
            (Names::Current(symbols, ..), Some((number, false))) => {
                symbols.borrow().last_numbered(number)
            }
        };
        found.ok_or_else(|| {
            let predicate = match numbered {
                Some((_, true)) => "is not defined: no label with that number follows",
                Some((_, false)) => "is not defined: no label with that number comes before",
                None => "is not defined",
            };
            Diagnostic::about(name.span(), predicate)
        })
    }

    #[inline]
    pub fn value_of(&self, name: Word<'_>) -> Result<Value, Diagnostic> {
        let symbol = self.symbol(name)?;
        self.has_used_name.set(true);
        Ok(match self.symbols() {
            Some(symbols) => symbols.borrow_mut().value(symbol),
            None => symbol.into(),
        })
    }

    #[inline]
    pub fn apply(
        &self,
        left: Value,
        operator: Operator,
        right: Value,
    ) -> Result<Value, &'static str> {
        match (left.constant().zip(right.constant()), self.symbols()) {
            (Some((a, b)), _) => operator.compute(a, b).map(Value::from),
            (None, Some(symbols)) => symbols.borrow_mut().apply(left, operator, right),
            (None, None) => (operator.apply(left, right, self)?)
                .ok_or("a label can only be added or subtracted"),
        }
    }

    /// Works out `value`, which starts at `at`, in terms of labels. No name may be undefined.
    pub fn resolve(&self, value: Value, at: usize) -> Result<Value, Diagnostic> {
        let value = self.resolve_or_import(value, at)?;
        let Some(symbols) = self.symbols().map(RefCell::borrow) else {
            return Ok(value);
        };
        match value.symbols().find(|&one| !symbols.is_defined(one)) {
            Some(symbol) => Err(unresolved(Unresolved::Undefined(symbol), &symbols, at)),
            None => Ok(value),
        }
    }

    /// As [`resolve`](Self::resolve), but at the end undefined names may remain.
    pub fn resolve_or_import(&self, value: Value, at: usize) -> Result<Value, Diagnostic> {
        let Some(mut symbols) = self.symbols().map(RefCell::borrow_mut) else {
            return Ok(value.folded(self));
        };
        match symbols.resolve(value) {
            Ok(value) => Ok(value.folded(&*symbols)),
            Err(cause) => Err(unresolved(cause, &symbols, at)),
        }
    }

    /// `value` as a number.
    #[inline]
    pub fn number(&self, value: Value, span: Range<usize>) -> Result<i64, Diagnostic> {
        match value.constant() {
            Some(number) => Ok(number),
            None => self.number_from_symbols(value, span),
        }
    }

    fn number_from_symbols(&self, value: Value, span: Range<usize>) -> Result<i64, Diagnostic> {
        let value = match value.folded(self) {
            value if !self.may_wait => self.resolve(value, span.start)?,
            value if value.constant().is_some() || value.location(self).is_some() => value,
            _ => return Err(self.wait(span.start)),
        };
        value.constant().ok_or_else(|| {
            let predicate = match value.plus.and(value.minus) {
                Some(_) => "spans two sections, so it is not known here",
                None => "is a place in the code, but a number is needed here",
            };
            Diagnostic::about(span, predicate)
        })
    }

    /// Puts the instruction off. The error is never shown.
    pub fn wait(&self, at: usize) -> Diagnostic {
        self.is_waiting.set(true);
        Diagnostic::new(at, "this is not known yet")
    }
}

impl Locate for Scope<'_> {
    #[inline]
    fn locate(&self, symbol: Symbol) -> Option<Location> {
        match self.symbols() {
            Some(symbols) => symbols.borrow().locate(symbol),
            None => Some(Location {
                region: 0,
                address: self.origin.unwrap_or(0),
                atom: 0,
            }),
        }
    }
}
