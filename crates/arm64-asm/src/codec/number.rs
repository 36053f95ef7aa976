//! A number in an instruction: where its bits lie, and how they are scaled.

use core::fmt::{self, Display};

use super::no_fit;

/// `Bits(lsb, count, from)`: `count` bits of the word at `lsb` hold a field's bits from `from` up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits(pub u8, pub u8, pub u8);

impl Bits {
    /// Fills the unused places of [`Number::bits`].
    pub const NONE: Self = Self(0, 0, 0);

    #[inline(always)]
    const fn ones(self) -> u32 {
        (1 << self.1) - 1
    }
}

/// The value `field * step + offset`, from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// Where the field lies in the word.
    pub bits: [Bits; 4],
    /// The bits of the field that the word has no room for, and so must be zero. A scale that is
    /// a power of two is given this way.
    pub zeros: u32,
    /// The field's sign bit, or 0 if it is unsigned.
    pub sign: u32,
    /// What the field is multiplied by.
    pub step: i32,
    /// What is then added.
    pub offset: i32,
    /// The lowest value.
    pub min: i32,
    /// The highest value.
    pub max: i32,
    /// Whether an earlier operand has filled the bits, so that this one must agree.
    pub tied: bool,
}

impl Number {
    /// The number that is always zero, from which the others differ in a few fields.
    pub const ZERO: Self = Self {
        bits: [Bits::NONE; 4],
        zeros: 0,
        sign: 0,
        step: 1,
        offset: 0,
        min: 0,
        max: 0,
        tied: false,
    };

    /// Adds `value` to `word`, if it is one that the number can have.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn encode(&self, value: i64, word: u32) -> Option<u32> {
        let field = if let Some(run) = self.run_of_bits() {
            if value.wrapping_sub(self.min as i64) & !(run as i64) != 0 {
                return no_fit();
            }
            (value as i32 - self.offset) as u32
        } else {
            if value < self.min as i64 || value > self.max as i64 {
                return no_fit();
            }
            let distance = value as i32 - self.offset;
            let field = (distance / self.step) as u32;
            if distance % self.step != 0 || field & self.zeros != 0 {
                return no_fit();
            }
            field
        };
        if self.tied {
            (word & self.scatter(!0) == self.scatter(field)).then_some(word)
        } else {
            Some(word | self.scatter(field))
        }
    }

    /// Most numbers are `min` plus any pattern of one run of bits, so that one test checks both
    /// their range and their scale. This is that run.
    #[inline(always)]
    const fn run_of_bits(&self) -> Option<u32> {
        let (span, scale) = (self.max.abs_diff(self.min), self.zeros + 1);
        let is_run = scale.is_power_of_two() && (span + scale).is_power_of_two();
        if is_run && self.step == 1 && (self.min - self.offset) as u32 & self.zeros == 0 {
            Some(span)
        } else {
            None
        }
    }

    /// Whether it is any five bits in one piece, as most registers' numbers are.
    #[inline(always)]
    pub(super) fn is_five_bits(&self) -> bool {
        let is_plain = !self.tied && self.step == 1 && self.offset == 0;
        is_plain
            && matches!(
                (self.min, self.max, self.bits),
                (0, 31, [Bits(_, 5, 0), ..])
            )
    }

    /// Moves a field that lies in one piece to its place in the word, with no mask.
    #[inline(always)]
    pub(super) fn shift(&self, field: u32) -> u32 {
        field << self.bits[0].0
    }

    /// The value in `word`, if it is in the limits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn decode(&self, word: u32) -> Option<i64> {
        #[inline(always)]
        fn take(word: u32, bits: Bits) -> u32 {
            (word >> bits.0 & bits.ones()) << bits.2
        }
        let [a, b, c, d] = self.bits;
        let field = take(word, a) | take(word, b) | take(word, c) | take(word, d);
        let signed = (field ^ self.sign).wrapping_sub(self.sign) as i32;
        let value = signed * self.step + self.offset;
        (self.min <= value && value <= self.max).then_some(value as i64)
    }

    /// As [`decode`](Self::decode), for a register's number.
    #[inline(always)]
    pub fn register(&self, word: u32) -> Option<u8> {
        Some(self.decode(word)? as u8)
    }

    /// A bit for each value below 32 that it can have.
    pub fn small_values(&self) -> u32 {
        let free = Self {
            tied: false,
            ..*self
        };
        match (self.min, self.run_of_bits()) {
            (0..32, Some(run @ ..32)) if self.zeros == 0 => u32::MAX >> (31 - run) << self.min,
            _ => (0..32).fold(0, |all, value| {
                all | u32::from(free.encode(value, 0).is_some()) << value
            }),
        }
    }

    #[inline(always)]
    fn scatter(&self, field: u32) -> u32 {
        #[inline(always)]
        fn place(field: u32, bits: Bits) -> u32 {
            (field >> bits.2 & bits.ones()) << bits.0
        }
        let [a, b, c, d] = self.bits;
        place(field, a) | place(field, b) | place(field, c) | place(field, d)
    }

    /// The valid values as text, each between `prefix` and `suffix`: `z0.s to z7.s`.
    pub fn values<P: Display, S: Display>(&self, prefix: P, suffix: S) -> Values<P, S> {
        Values {
            number: *self,
            prefix,
            suffix,
        }
    }
}

/// Prints the valid values.
impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values("", "").fmt(f)
    }
}

/// See [`Number::values`].
#[derive(Debug)]
pub struct Values<P, S> {
    number: Number,
    prefix: P,
    suffix: S,
}

impl<P: Display, S: Display> Display for Values<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            number,
            prefix,
            suffix,
        } = self;
        write_values(f, number, prefix, suffix)
    }
}

fn write_values(
    f: &mut fmt::Formatter<'_>,
    number: &Number,
    prefix: &dyn Display,
    suffix: &dyn Display,
) -> fmt::Result {
    let Number {
        min, max, zeros, ..
    } = *number;
    let stride = number.step.abs() << zeros.trailing_ones();
    let untied = Number {
        tied: false,
        ..*number
    };
    let is_valid = |value: i32| value <= max && untied.encode(value.into(), 0).is_some();
    let has_gaps = zeros & (zeros + 1) != 0;

    let mut next = Some(min);
    while let Some(first) = next {
        let mut last = if has_gaps { first } else { max };
        while is_valid(last + stride) {
            last += stride;
        }
        write!(f, "{prefix}{first}{suffix}")?;
        match (last - first) / stride {
            0 => {}
            1 => write!(f, " or {prefix}{last}{suffix}")?,
            _ if stride == 1 => write!(f, " to {prefix}{last}{suffix}")?,
            _ => write!(f, " to {prefix}{last}{suffix} in steps of {stride}")?,
        }
        next = (last + 1..=max).find(|&value| is_valid(value));
        if next.is_some() {
            f.write_str(" or ")?;
        }
    }
    match number.tied {
        false => Ok(()),
        true if number.offset == 1 => f.write_str(", and the one after the operand before it"),
        true => f.write_str(", and the same as the earlier operand that shares its bits"),
    }
}
