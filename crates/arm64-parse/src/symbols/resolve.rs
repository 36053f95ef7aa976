//! Working out the symbols that are defined by other symbols.
//!
//! Each is worked out once, and without recursion, as a chain may be as long as the source.

use super::{Definition, Locate, Operator, Progress, Symbol, Symbols, Value};

const TOO_COMPLEX: &str = "only a number, a symbol plus a number, or the difference of two \
    symbols can be left for later, and this is none of those";

/// Why a value cannot be worked out.
#[derive(Clone, Copy, Debug)]
pub enum Unresolved {
    Undefined(Symbol),
    Circular(Symbol),
    Invalid(&'static str),
}

impl Symbols {
    /// As [`Operator::apply`], but what cannot be known yet is left for later.
    pub fn apply(
        &mut self,
        left: Value,
        operator: Operator,
        right: Value,
    ) -> Result<Value, &'static str> {
        Ok(operator.apply(left, right, self)?.unwrap_or_else(|| {
            let operation = Box::new((left, operator, right));
            self.add(Definition::Operation(operation)).into()
        }))
    }

    /// The value in terms of labels, of other names for places and, once the whole source has been
    /// read, of undefined symbols.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Result<Value, Unresolved> {
        let is_label = |symbol| matches!(self.definition(symbol), Definition::Label { .. });
        if value.symbols().all(is_label) {
            return Ok(value);
        }
        value.symbols().try_for_each(|one| self.settle(one))?;
        // Another name for a place has a binding of its own, which decides its relocations.
        self.substituted(value, |symbol| self.locate(symbol).is_none())
    }

    /// What `symbol` is another name for.
    pub fn base(&mut self, symbol: Symbol) -> Result<Value, Unresolved> {
        self.settle(symbol)?;
        self.substituted(symbol.into(), |_| true)
    }

    fn settle(&mut self, symbol: Symbol) -> Result<(), Unresolved> {
        let mut started = Vec::new();
        let outcome = self.settle_with(symbol, &mut started);
        for symbol in started {
            self.entries[symbol.index()].progress = Progress::Untouched;
        }
        outcome
    }

    fn settle_with(&mut self, symbol: Symbol, started: &mut Vec<Symbol>) -> Result<(), Unresolved> {
        self.start(symbol, started)?;
        'next: while let Some(&symbol) = started.last() {
            let (left, operator, right) = match self.definition(symbol) {
                Definition::Operation(operation) => **operation,
                Definition::Alias(value) => (*value, Operator::Add, 0.into()),
                _ => unreachable!("only aliases and operations are started"),
            };
            for operand in left.symbols().chain(right.symbols()) {
                if self.start(operand, started)? {
                    continue 'next;
                }
            }
            let left = self.substituted(left, |_| true)?;
            let right = self.substituted(right, |_| true)?;
            let value = operator.apply(left, right, self);
            let value = value.map_err(Unresolved::Invalid)?.ok_or_else(|| {
                let mut symbols = left.symbols().chain(right.symbols());
                let undefined = symbols.find(|&one| !self.is_defined(one));
                undefined.map_or(Unresolved::Invalid(TOO_COMPLEX), Unresolved::Undefined)
            })?;
            self.define(symbol, Definition::Alias(value.folded(self)));
            self.entries[symbol.index()].progress = Progress::Settled;
            started.pop();
        }
        Ok(())
    }

    /// Adds `symbol` to those that are being worked out, if it needs that, and says whether it did.
    fn start(&mut self, symbol: Symbol, started: &mut Vec<Symbol>) -> Result<bool, Unresolved> {
        let is_complete = self.is_complete();
        let entry = &mut self.entries[symbol.index()];
        match (&entry.definition, entry.progress) {
            (Definition::Undefined, _) if !is_complete => Err(Unresolved::Undefined(symbol)),
            (_, Progress::Started) => {
                let mut cycle = started.iter().copied().skip_while(|&one| one != symbol);
                let named = cycle.find(|&one| !self.name(one).is_empty());
                Err(Unresolved::Circular(named.unwrap_or(symbol)))
            }
            (Definition::Alias(_) | Definition::Operation(_), Progress::Untouched) => {
                entry.progress = Progress::Started;
                started.push(symbol);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Puts the values of the chosen aliases, which are settled, in their places.
    fn substituted(
        &self,
        value: Value,
        is_chosen: impl Fn(Symbol) -> bool,
    ) -> Result<Value, Unresolved> {
        let term = |symbol: Option<Symbol>| match symbol.map(|one| (one, self.definition(one))) {
            Some((symbol, Definition::Alias(value))) if is_chosen(symbol) => value.folded(self),
            Some((symbol, _)) => symbol.into(),
            None => 0.into(),
        };
        let sum = term(value.plus).sum(term(value.minus).negated(), self);
        let mut sum = sum.ok_or(Unresolved::Invalid(TOO_COMPLEX))?;
        sum.number = sum.number.wrapping_add(value.number);
        Ok(sum)
    }
}
