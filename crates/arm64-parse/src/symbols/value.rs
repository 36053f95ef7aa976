//! What an expression gives, and arithmetic on that in 64 bits.

use std::num::NonZeroU32;

/// An entry of the symbol table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(NonZeroU32);

impl Symbol {
    /// The start of the first section, or else of an instruction that has no source around it.
    pub const START: Self = Self::at(0);

    #[inline]
    pub const fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// Where a label is.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The distances between the labels of one region are known.
    pub region: u32,
    /// Counted from the region's start, unless the code has been given an address.
    pub address: u64,
    /// The part of a Mach-O section that the label is in. A linker may move those apart.
    pub atom: u32,
}

/// Knows where some symbols are.
pub trait Locate {
    fn locate(&self, symbol: Symbol) -> Option<Location>;
}

/// `plus - minus + number`, which is as much as a relocation can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub number: i64,
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
}

impl From<i64> for Value {
    #[inline]
    fn from(number: i64) -> Self {
        let (plus, minus) = (None, None);
        Self {
            number,
            plus,
            minus,
        }
    }
}

impl From<Symbol> for Value {
    #[inline]
    fn from(symbol: Symbol) -> Self {
        Self::past(symbol, 0)
    }
}

impl Value {
    #[inline]
    pub fn past(symbol: Symbol, bytes: i64) -> Self {
        Self {
            plus: Some(symbol),
            ..bytes.into()
        }
    }

    #[inline]
    pub fn constant(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    /// The symbol, if this is one symbol plus a number.
    #[inline]
    pub fn symbol(self) -> Option<Symbol> {
        self.plus.filter(|_| self.minus.is_none())
    }

    pub fn symbols(self) -> impl Iterator<Item = Symbol> {
        [self.plus, self.minus].into_iter().flatten()
    }

    /// Where this is, if it is a label plus a number.
    #[inline]
    pub fn location(self, labels: &dyn Locate) -> Option<Location> {
        let mut location = labels.locate(self.symbol()?)?;
        location.address = location.address.wrapping_add_signed(self.number);
        Some(location)
    }

    /// A number, if this is the difference of two labels whose distance is known.
    #[inline]
    pub fn folded(self, labels: &dyn Locate) -> Self {
        match distance(self.plus, self.minus, labels) {
            Some(distance) => self.number.wrapping_add(distance).into(),
            None => self,
        }
    }

    pub fn negated(self) -> Self {
        Self {
            number: self.number.wrapping_neg(),
            plus: self.minus,
            minus: self.plus,
        }
    }

    /// `None` if more symbols remain than a value has room for.
    pub fn sum(self, other: Self, labels: &dyn Locate) -> Option<Self> {
        let mut number = self.number.wrapping_add(other.number);
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        let is_full = |pair: &[Option<Symbol>; 2]| pair.iter().all(Option::is_some);
        for (added, taken) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            if !is_full(&plus) && !is_full(&minus) {
                break;
            }
            if let Some(distance) = distance(plus[added], minus[taken], labels) {
                number = number.wrapping_add(distance);
                (plus[added], minus[taken]) = (None, None);
            }
        }
        (!is_full(&plus) && !is_full(&minus)).then(|| Self {
            number,
            plus: plus[0].or(plus[1]),
            minus: minus[0].or(minus[1]),
        })
    }
}

#[inline]
fn distance(to: Option<Symbol>, from: Option<Symbol>, labels: &dyn Locate) -> Option<i64> {
    let (to, from) = (to?, from?);
    if to == from {
        return Some(0);
    }
    let (to, from) = (labels.locate(to)?, labels.locate(from)?);
    (to.region == from.region).then(|| to.address.wrapping_sub(from.address) as i64)
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    OrNot,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Both,
    Either,
    /// What `!` does, with zero as its other operand.
    Neither,
}

impl Operator {
    /// `None` if the result depends on a symbol in a way that no value can hold.
    pub fn apply(
        self,
        left: Value,
        right: Value,
        labels: &dyn Locate,
    ) -> Result<Option<Value>, &'static str> {
        use Operator::*;

        let is_label = |value: Value| value.location(labels).is_some();
        match self {
            Add if is_label(left) && is_label(right) => return Err("two labels cannot be added"),
            Add => return Ok(left.sum(right, labels)),
            Subtract => return Ok(left.sum(right.negated(), labels)),
            _ => {}
        }
        let (left, right) = (left.folded(labels), right.folded(labels));
        let numbers = match (self, left.constant().zip(right.constant())) {
            (_, Some(numbers)) => Some(numbers),
            (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, None) => {
                let difference = left.sum(right.negated(), labels);
                difference.and_then(|value| Some((value.folded(labels).constant()?, 0)))
            }
            _ if is_label(left) || is_label(right) => {
                return Err("a label can only be added or subtracted");
            }
            _ => None,
        };
        let result = numbers.map(|(a, b)| self.compute(a, b));
        Ok(result.transpose()?.map(Value::from))
    }

    #[inline]
    pub fn compute(self, a: i64, b: i64) -> Result<i64, &'static str> {
        use Operator::*;

        // As in other assemblers, a comparison that holds is all ones.
        let truth = |holds: bool| -i64::from(holds);
        Ok(match self {
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Multiply => a.wrapping_mul(b),
            Divide | Remainder if b == 0 => return Err("division by zero"),
            Divide => a.wrapping_div(b),
            Remainder => a.wrapping_rem(b),
            ShiftLeft | ShiftRight if !(0..64).contains(&b) => {
                return Err("a shift must be by 0 to 63");
            }
            ShiftLeft => a << b,
            ShiftRight => (a as u64 >> b) as i64,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            OrNot => a | !b,
            Equal => truth(a == b),
            NotEqual => truth(a != b),
            Less => truth(a < b),
            LessOrEqual => truth(a <= b),
            Greater => truth(a > b),
            GreaterOrEqual => truth(a >= b),
            Both => (a != 0 && b != 0).into(),
            Either => (a != 0 || b != 0).into(),
            Neither => (a == 0 && b == 0).into(),
        })
    }
}
