//! The layouts of floats, and the numbers that they stand for.

/// An IEEE 754 binary format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub bits: u32,
    pub fraction_bits: u32,
}

impl Format {
    pub const HALF: Self = Self::of_size(16);
    pub const SINGLE: Self = Self::of_size(32);
    pub const DOUBLE: Self = Self::of_size(64);
    /// BFloat16, the upper half of a single.
    pub const BFLOAT: Self = Self {
        bits: 16,
        fraction_bits: 7,
    };

    /// The format of 16, 32 or 64 bits.
    pub const fn of_size(bits: u32) -> Self {
        let fraction_bits = match bits {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        Self {
            bits,
            fraction_bits,
        }
    }

    #[inline(always)]
    pub const fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    #[inline(always)]
    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    #[inline(always)]
    pub(super) const fn with_sign(self, is_negative: bool, magnitude: u64) -> u64 {
        (is_negative as u64) << (self.bits - 1) | magnitude
    }

    /// Also the place of a significand's leading one.
    #[inline(always)]
    pub(super) const fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    /// Also the mask of the exponent.
    #[inline(always)]
    pub const fn infinity(self) -> u64 {
        self.sign() - self.least_normal()
    }

    /// The bit that makes a NaN quiet.
    pub(super) const fn quiet(self) -> u64 {
        self.least_normal() / 2
    }

    pub(super) const fn default_nan(self) -> u64 {
        self.infinity() | self.quiet()
    }

    #[inline(always)]
    pub(super) const fn bias(self) -> i32 {
        (self.infinity() >> (self.fraction_bits + 1)) as i32
    }

    #[inline(always)]
    pub(super) const fn is_subnormal(self, bits: u64) -> bool {
        self.magnitude(bits) != 0 && bits & self.infinity() == 0
    }

    #[inline(always)]
    pub const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    /// A number that is normal in this format, or zero, and loses no bit.
    pub const fn exactly(self, value: f64) -> u64 {
        let magnitude = match value.abs().to_bits() >> (52 - self.fraction_bits) {
            0 => 0,
            bits => bits - (((Self::DOUBLE.bias() - self.bias()) as u64) << self.fraction_bits),
        };
        self.with_sign(value.is_sign_negative(), magnitude)
    }

    /// An infinity or a NaN in another format. The sign and the top of the payload carry over.
    pub(super) const fn move_payload(self, bits: u64, to: Self) -> u64 {
        let payload = bits << (64 - self.fraction_bits) >> (64 - to.fraction_bits);
        to.with_sign(bits & self.sign() != 0, to.infinity() | payload)
    }

    pub(super) const fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.quiet() == 0
    }

    pub(super) const fn is_quiet_nan(self, bits: u64) -> bool {
        self.magnitude(bits) >= self.default_nan()
    }

    #[inline(always)]
    pub(super) fn unpack(self, bits: u64, is_always_finite: bool) -> Number {
        let magnitude = self.magnitude(bits);
        let biased = (magnitude >> self.fraction_bits) as i32;
        let leading = if biased == 0 { 0 } else { self.least_normal() };
        let class = match magnitude {
            0 => Class::Zero,
            _ if magnitude < self.infinity() || is_always_finite => Class::Finite,
            _ if magnitude == self.infinity() => Class::Infinite,
            _ => Class::Nan,
        };
        Number {
            class,
            is_negative: bits != magnitude,
            significand: (leading | magnitude & (self.least_normal() - 1)).into(),
            exponent: biased.max(1) - self.bias() - self.fraction_bits as i32,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Zero,
    /// And not zero.
    Finite,
    Infinite,
    Nan,
}

/// If finite, `significand × 2^exponent`, with a significand below 2^126.
///
/// A result that is not exact has far more bits than any format, and the lowest of them set. It
/// then rounds as the exact result would.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub class: Class,
    pub is_negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

impl Number {
    #[inline(always)]
    pub const fn new(is_negative: bool, significand: u128, exponent: i32) -> Self {
        Self {
            class: match significand {
                0 => Class::Zero,
                _ => Class::Finite,
            },
            is_negative,
            significand,
            exponent,
        }
    }

    /// The exponent of the highest bit of a finite number.
    #[inline(always)]
    pub const fn scale(self) -> i32 {
        self.exponent + self.significand.ilog2() as i32
    }

    /// The same finite number, as long as it can be with room for a carry.
    pub const fn widened(self) -> Self {
        let shift = 124 - self.significand.ilog2();
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    /// The exact product of two operands. Zero times infinity has none.
    pub fn times(self, other: Self) -> Option<Self> {
        let class = match (self.class, other.class) {
            (Class::Zero, Class::Infinite) | (Class::Infinite, Class::Zero) => return None,
            (Class::Finite, class) | (class, _) => class,
        };
        Some(Self {
            class,
            is_negative: self.is_negative != other.is_negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        })
    }
}
