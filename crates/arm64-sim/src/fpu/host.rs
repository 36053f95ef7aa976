//! Short cuts through the host's arithmetic.
//!
//! Processors differ over NaNs, subnormals and underflow, and Rust can neither choose a rounding
//! mode nor read the flags. So each function here declines unless the mode is to nearest and all
//! values are ordinary. The only flag that can then arise is the inexact one, which is worked out
//! from the values.

use super::{Format, Fpu, INEXACT, ROUNDING_MODE};

/// Evaluates `$body` with the named bits as the host's floats, and gives the result's bits.
macro_rules! on_host {
    ($format:expr, |$($name:ident),*| $body:expr) => {
        if $format == Format::SINGLE {
            $(let $name = f32::from_bits($name as u32);)*
            u64::from($body.to_bits())
        } else {
            $(let $name = f64::from_bits($name);)*
            $body.to_bits()
        }
    };
}

impl Format {
    /// Whether it is finite, and too great to have been rounded up from a subnormal.
    #[inline(always)]
    fn is_ordinary(self, bits: u64) -> bool {
        (self.least_normal() + 1..self.infinity()).contains(&self.magnitude(bits))
    }

    #[inline(always)]
    fn is_zero(self, bits: u64) -> bool {
        self.magnitude(bits) == 0
    }

    /// The exponent of the lowest set bit of an ordinary number.
    #[inline(always)]
    fn lowest_bit_exponent(self, bits: u64) -> i32 {
        let zeros = (bits | self.least_normal()).trailing_zeros();
        self.unpack(bits, true).exponent + zeros as i32
    }

    /// Whether `product` is exactly `a × b`, given that one of the three was rounded from the
    /// others. If their lowest set bits agree, both are odd multiples of one power of two. They
    /// then differ by at least twice that or not at all, and rounding errs by less.
    #[inline(always)]
    fn is_exact_product(self, product: u64, a: u64, b: u64) -> bool {
        self.lowest_bit_exponent(product)
            == self.lowest_bit_exponent(a) + self.lowest_bit_exponent(b)
    }
}

impl Fpu {
    #[inline(always)]
    fn suits_host<const N: usize>(&self, operands: [u64; N]) -> Option<Format> {
        let format = self.format;
        let suits = |bits| format.is_ordinary(bits) || format.is_zero(bits);
        let is_plain = format.bits > 16 && self.fpcr & ROUNDING_MODE == 0;
        (is_plain && operands.into_iter().all(suits)).then_some(format)
    }

    /// The flag is sticky, so most programs soon have no need of `is_exact`.
    #[inline(always)]
    fn accept(&mut self, result: u64, is_exact: impl FnOnce() -> bool) -> Option<u64> {
        if !self.format.is_ordinary(result) {
            return None;
        }
        if self.fpsr & INEXACT == 0 && !is_exact() {
            self.fpsr |= INEXACT;
        }
        Some(result)
    }

    #[inline(always)]
    pub(super) fn host_add(&mut self, a: u64, b: u64) -> Option<u64> {
        let format = self.suits_host([a, b])?;
        let sum = on_host!(format, |a, b| (a + b));
        if format.is_zero(sum) {
            return Some(sum);
        }
        // Taking the greater term from the sum never rounds.
        let is_ordered = format.magnitude(a) >= format.magnitude(b);
        let (great, small) = if is_ordered { (a, b) } else { (b, a) };
        self.accept(sum, || {
            format.is_zero(on_host!(format, |sum, great, small| (sum - great - small)))
        })
    }

    #[inline(always)]
    pub(super) fn host_multiply(&mut self, a: u64, b: u64) -> Option<u64> {
        let format = self.suits_host([a, b])?;
        let product = on_host!(format, |a, b| (a * b));
        if format.is_zero(a) || format.is_zero(b) {
            return Some(product);
        }
        self.accept(product, || format.is_exact_product(product, a, b))
    }

    #[inline(always)]
    pub(super) fn host_divide(&mut self, a: u64, b: u64) -> Option<u64> {
        let format = self.suits_host([a, b])?;
        let quotient = on_host!(format, |a, b| (a / b));
        self.accept(quotient, || format.is_exact_product(a, quotient, b))
    }

    #[inline(always)]
    pub(super) fn host_square_root(&mut self, a: u64) -> Option<u64> {
        let format = self.suits_host([a])?;
        let root = on_host!(format, |a| a.sqrt());
        self.accept(root, || format.is_exact_product(a, root, root))
    }

    /// Whether a fused result is exact is no easier to tell than to compute it, so this waits until
    /// the flag is set.
    #[inline(always)]
    pub(super) fn host_multiply_add(&mut self, addend: u64, a: u64, b: u64) -> Option<u64> {
        let format = self.suits_host([addend, a, b])?;
        if self.fpsr & INEXACT == 0 {
            return None;
        }
        let result = on_host!(format, |addend, a, b| a.mul_add(b, addend));
        format.is_ordinary(result).then_some(result)
    }
}
