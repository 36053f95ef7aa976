//! Floating-point arithmetic, with the architecture's bits and exception flags on any host.
//!
//! Floats travel as their bits in a `u64`. An operation unpacks them into [`Number`]s, works out
//! the result in integers, and rounds once. [`host`] is a short cut for the cases in which every
//! IEEE 754 processor agrees.

mod arithmetic;
mod compare;
mod controls;
mod convert;
mod estimate;
mod format;
mod host;
mod round;
mod widening;

pub(crate) use compare::Unordered;
pub(crate) use controls::Controls;
pub(crate) use convert::IntegerType;
pub(crate) use estimate::{unsigned_reciprocal, unsigned_reciprocal_root};
pub(crate) use format::Format;
pub(crate) use round::Rounding;

use format::{Class, Number};

// FPSR's cumulative exceptions.
const INVALID: u32 = 1 << 0;
const DIVISION_BY_ZERO: u32 = 1 << 1;
const OVERFLOW: u32 = 1 << 2;
const UNDERFLOW: u32 = 1 << 3;
pub(crate) const INEXACT: u32 = 1 << 4;
const INPUT_SUBNORMAL: u32 = 1 << 7;

// FPCR's controls.
const FLUSH_INPUTS: u32 = 1 << 0;
/// AH, which treats NaNs, subnormals and underflow as x86 does.
const ALTERNATE_HANDLING: u32 = 1 << 1;
/// NEP.
pub(crate) const MERGES_SCALARS: u32 = 1 << 2;
const EXTENDED_BFLOAT: u32 = 1 << 13;
const FLUSH_HALVES: u32 = 1 << 19;
const ROUNDING_MODE: u32 = 0b11 << 22;
const FLUSH_TO_ZERO: u32 = 1 << 24;
const DEFAULT_NAN: u32 = 1 << 25;
pub(crate) const ALTERNATIVE_HALF: u32 = 1 << 26;
/// Not the architecture's: this reserved bit is set with AH if the processor has FEAT_RPRES.
const PRECISE_ESTIMATES: u32 = 1 << 31;

/// The controls under which numbers differ from the host's.
pub(crate) const UNLIKE_HOST: u32 =
    ROUNDING_MODE | FLUSH_TO_ZERO | FLUSH_INPUTS | ALTERNATE_HANDLING | MERGES_SCALARS;

/// The floating-point unit for the length of one instruction.
pub(crate) struct Fpu {
    /// The format of the operands.
    pub format: Format,
    pub fpcr: u32,
    pub fpsr: u32,
}

impl Fpu {
    /// A copy with other controls, whose exceptions are dropped with it.
    fn silent(&self, set: u32, cleared: u32) -> Self {
        Self {
            format: self.format,
            fpcr: self.fpcr & !cleared | set,
            fpsr: self.fpsr,
        }
    }

    /// The unit for arithmetic on ZA, which raises nothing and gives only the default NaN.
    #[cfg(feature = "sme")]
    pub fn for_za(&self) -> Self {
        self.silent(DEFAULT_NAN, 0)
    }

    #[inline(always)]
    fn is_alternate(&self) -> bool {
        self.fpcr & ALTERNATE_HANDLING != 0
    }

    /// For estimates and BFloat16, alternate handling flushes, rounds to nearest and raises nothing.
    fn approximately(&mut self, operation: impl FnOnce(&mut Self) -> u64) -> u64 {
        match self.is_alternate() {
            true => operation(&mut self.silent(FLUSH_INPUTS | FLUSH_TO_ZERO, ROUNDING_MODE)),
            false => operation(self),
        }
    }

    /// Whether tiny results become zero.
    #[inline(always)]
    fn flushes(&self, format: Format) -> bool {
        match format {
            Format::HALF => self.fpcr & FLUSH_HALVES != 0,
            _ => self.fpcr & FLUSH_TO_ZERO != 0,
        }
    }

    /// An operand as arithmetic sees it: perhaps zero, if it is subnormal.
    #[inline(always)]
    fn flush(&mut self, bits: u64) -> u64 {
        match self.format.is_subnormal(bits) {
            true => self.flush_subnormal(bits),
            false => bits,
        }
    }

    #[cold]
    fn flush_subnormal(&mut self, bits: u64) -> u64 {
        let is_flushed = if self.format == Format::HALF {
            self.flushes(Format::HALF)
        } else if self.flushes(self.format) && !self.is_alternate() {
            self.fpsr |= INPUT_SUBNORMAL;
            true
        } else {
            self.fpcr & FLUSH_INPUTS != 0
        };
        match is_flushed {
            true => bits & self.format.sign(),
            false => bits,
        }
    }

    /// Alternate handling reports the subnormals that were used, and not those that were flushed.
    #[inline(always)]
    fn report_subnormals(&mut self, operands: &[u64]) {
        if self.fpcr & (ALTERNATE_HANDLING | FLUSH_INPUTS) == ALTERNATE_HANDLING
            && self.format != Format::HALF
            && operands.iter().any(|&it| self.format.is_subnormal(it))
        {
            self.fpsr |= INPUT_SUBNORMAL;
        }
    }

    #[inline(always)]
    fn unpack(&mut self, bits: u64) -> Number {
        let bits = self.flush(bits);
        self.format.unpack(bits, false)
    }

    /// The result if an operand is a NaN: the first signalling one, or else the first quiet one.
    /// Alternate handling takes the first of either kind.
    fn propagate_nan(&mut self, operands: &[u64]) -> Option<u64> {
        let format = self.format;
        let find = |test: fn(Format, u64) -> bool| operands.iter().find(|&&it| test(format, it));
        let first = find(Format::is_nan)?;
        let signalling = find(Format::is_signalling);
        if signalling.is_some() {
            self.fpsr |= INVALID;
        }
        Some(match self.fpcr & DEFAULT_NAN {
            0 => signalling.filter(|_| !self.is_alternate()).unwrap_or(first) | format.quiet(),
            _ => self.default_nan(),
        })
    }

    pub fn default_nan(&self) -> u64 {
        (self.format).with_sign(self.is_alternate(), self.format.default_nan())
    }

    /// The result of an operation that has none.
    fn invalid(&mut self) -> u64 {
        self.fpsr |= INVALID;
        self.default_nan()
    }

    /// `operation` of the unpacked operands, unless one is a NaN.
    #[inline(never)]
    fn on_numbers<const N: usize>(
        &mut self,
        operands: [u64; N],
        operation: impl FnOnce(&mut Self, [Number; N]) -> u64,
    ) -> u64 {
        let numbers = operands.map(|bits| self.unpack(bits));
        self.propagate_nan(&operands)
            .unwrap_or_else(|| self.using(&operands, |fpu| operation(fpu, numbers)))
    }

    /// Runs `operation`, which counts as a use of `operands` if it has a proper result.
    fn using(&mut self, operands: &[u64], operation: impl FnOnce(&mut Self) -> u64) -> u64 {
        let earlier = std::mem::take(&mut self.fpsr);
        let result = operation(self);
        if self.fpsr & (INVALID | DIVISION_BY_ZERO) == 0 {
            self.report_subnormals(operands);
        }
        self.fpsr |= earlier;
        result
    }
}
