//! Sums, products, quotients and roots.

use super::{Class, DIVISION_BY_ZERO, Fpu, Number, Rounding};

const TWO: Number = Number::new(false, 2, 0);
const THREE_HALVES: Number = Number::new(false, 3, -1);

impl Fpu {
    #[inline(always)]
    pub fn negate(&self, a: u64) -> u64 {
        a ^ self.changeable_sign(a)
    }

    #[inline(always)]
    pub fn absolute(&self, a: u64) -> u64 {
        a & !self.changeable_sign(a)
    }

    /// Even a NaN's sign changes, except with alternate handling.
    #[inline(always)]
    fn changeable_sign(&self, a: u64) -> u64 {
        match self.is_alternate() && self.format.is_nan(a) {
            true => 0,
            false => self.format.sign(),
        }
    }

    /// `a × 2^exponent`
    #[cfg(feature = "sve")]
    pub fn scale(&mut self, a: u64, exponent: i64) -> u64 {
        // Any more would overflow or vanish just the same.
        let exponent = exponent.clamp(-4096, 4096) as i32;
        self.on_numbers([a], |fpu, [mut a]| {
            a.exponent += exponent;
            fpu.round(a)
        })
    }

    #[inline(always)]
    pub fn add(&mut self, a: u64, b: u64) -> u64 {
        self.host_add(a, b)
            .unwrap_or_else(|| self.on_numbers([a, b], |fpu, [a, b]| fpu.sum(a, b)))
    }

    #[inline(always)]
    pub fn subtract(&mut self, a: u64, b: u64) -> u64 {
        // A NaN keeps its sign.
        let is_nan = self.format.is_nan(b);
        self.add(a, if is_nan { b } else { self.negate(b) })
    }

    #[inline(always)]
    pub fn multiply(&mut self, a: u64, b: u64) -> u64 {
        self.host_multiply(a, b).unwrap_or_else(|| {
            self.on_numbers([a, b], |fpu, [a, b]| match a.times(b) {
                Some(product) => fpu.round(product),
                None => fpu.invalid(),
            })
        })
    }

    /// `fmulx`, for which zero times infinity is two.
    pub fn multiply_extended(&mut self, a: u64, b: u64) -> u64 {
        self.on_numbers([a, b], |fpu, [a, b]| {
            let is_negative = a.is_negative != b.is_negative;
            fpu.round(a.times(b).unwrap_or(Number { is_negative, ..TWO }))
        })
    }

    /// `addend + a × b`, rounded once.
    #[inline(always)]
    pub fn multiply_add(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        self.host_multiply_add(addend, a, b)
            .unwrap_or_else(|| self.fuse(addend, a, b))
    }

    fn fuse(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        let [first, second, third] = [addend, a, b].map(|bits| self.unpack(bits));
        let product = second.times(third);
        let nan = match product {
            _ if self.is_alternate() => self.propagate_nan(&[a, b, addend]),
            // An invalid product prevails over a quiet NaN.
            None if !self.format.is_signalling(addend) => None,
            _ => self.propagate_nan(&[addend, a, b]),
        };
        nan.unwrap_or_else(|| match product {
            Some(product) => self.using(&[addend, a, b], |fpu| fpu.sum(first, product)),
            None => self.invalid(),
        })
    }

    /// `2 - a × b`
    pub fn reciprocal_step(&mut self, a: u64, b: u64) -> u64 {
        self.newton_step(TWO, a, b, 0)
    }

    /// `(3 - a × b) / 2`
    pub fn reciprocal_root_step(&mut self, a: u64, b: u64) -> u64 {
        self.newton_step(THREE_HALVES, a, b, -1)
    }

    /// `constant - a × b × 2^scale`, where zero times infinity is zero.
    fn newton_step(&mut self, constant: Number, a: u64, b: u64, scale: i32) -> u64 {
        self.approximately(|fpu| {
            fpu.on_numbers([fpu.negate(a), b], |fpu, [a, b]| {
                let mut product = a.times(b).unwrap_or(Number::new(false, 0, 0));
                product.exponent += scale;
                fpu.sum(constant, product)
            })
        })
    }

    pub(super) fn sum(&mut self, a: Number, b: Number) -> u64 {
        match self.unrounded_sum(a, b) {
            Some(sum) => self.round(sum),
            None => self.invalid(),
        }
    }

    /// Opposite infinities have none.
    pub(super) fn unrounded_sum(&self, a: Number, b: Number) -> Option<Number> {
        let signs_differ = a.is_negative != b.is_negative;
        let mut sum = match (a.class, b.class) {
            (Class::Infinite, Class::Infinite) if signs_differ => return None,
            (Class::Infinite, _) | (_, Class::Zero) => a,
            (_, Class::Infinite) | (Class::Zero, _) => b,
            _ => finite_sum(a.widened(), b.widened()),
        };
        if sum.class == Class::Zero && signs_differ {
            sum.is_negative = self.rounding() == Rounding::Down;
        }
        Some(sum)
    }

    #[inline(always)]
    pub fn divide(&mut self, a: u64, b: u64) -> u64 {
        self.host_divide(a, b)
            .unwrap_or_else(|| self.on_numbers([a, b], |fpu, [a, b]| fpu.quotient(a, b)))
    }

    pub(super) fn quotient(&mut self, a: Number, b: Number) -> u64 {
        let is_negative = a.is_negative != b.is_negative;
        let magnitude = match (a.class, b.class) {
            (Class::Zero, Class::Zero) | (Class::Infinite, Class::Infinite) => {
                return self.invalid();
            }
            (Class::Zero, _) | (_, Class::Infinite) => 0,
            (Class::Infinite, _) => self.format.infinity(),
            (_, Class::Zero) => {
                self.fpsr |= DIVISION_BY_ZERO;
                self.format.infinity()
            }
            _ => {
                let a = a.widened();
                let whole = a.significand / b.significand;
                let marked = whole | u128::from(whole * b.significand != a.significand);
                return self.round(Number::new(is_negative, marked, a.exponent - b.exponent));
            }
        };
        self.format.with_sign(is_negative, magnitude)
    }

    #[inline(always)]
    pub fn square_root(&mut self, a: u64) -> u64 {
        self.host_square_root(a).unwrap_or_else(|| {
            self.on_numbers([a], |fpu, [a]| match a.class {
                Class::Zero => fpu.round(a),
                _ if a.is_negative => fpu.invalid(),
                Class::Finite => fpu.round(finite_root(a.widened())),
                _ => fpu.round(a),
            })
        })
    }
}

/// Widened numbers end in many zeros. So bits are lost only from one that is much the smaller, and
/// then too little cancels for the mark of that loss to reach the result.
fn finite_sum(a: Number, b: Number) -> Number {
    let is_ordered = (a.exponent, a.significand) >= (b.exponent, b.significand);
    let (great, small) = if is_ordered { (a, b) } else { (b, a) };
    let shift = (great.exponent - small.exponent).min(127);
    let kept = small.significand >> shift;
    let aligned = kept | u128::from(kept << shift != small.significand);
    let significand = match a.is_negative == b.is_negative {
        true => great.significand + aligned,
        false => great.significand - aligned,
    };
    Number::new(great.is_negative, significand, great.exponent)
}

fn finite_root(a: Number) -> Number {
    let square = a.significand << (a.exponent & 1);
    let root = square.isqrt();
    let marked = root | u128::from(root * root != square);
    Number::new(false, marked, a.exponent >> 1)
}
