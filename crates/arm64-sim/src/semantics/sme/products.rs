//! What the instructions that accumulate products in ZA do to one element.

use crate::cpu::Registers;
use crate::fpu::{Format, Fpu};
use crate::semantics::operands::sign_extend;
use crate::semantics::sve::float::format_of;

#[derive(Clone, Copy)]
enum Kind {
    /// Whether each factor is signed.
    Integers([bool; 2]),
    /// The bits that are equal in two words are counted.
    Bits,
    /// The factors' format.
    Floats(Format),
}

/// Adds the products of pairs of factors to an element, or subtracts them.
#[derive(Clone, Copy)]
pub(super) struct Product {
    kind: Kind,
    subtracts: bool,
    /// The bytes of the element, and of a factor.
    size: usize,
    factor_size: usize,
}

impl Product {
    /// The instruction's name begins with the factors' types, as in `usmlall` and `bfmops`.
    pub fn new(name: &str, size: usize, factor_size: usize) -> Option<Self> {
        let stem = ["ml", "mop", "vdot", "dot"]
            .iter()
            .find_map(|stem| name.find(stem))?;
        let kind = match &name[..stem] {
            "s" => Kind::Integers([true, true]),
            "u" => Kind::Integers([false, false]),
            "su" => Kind::Integers([true, false]),
            "us" => Kind::Integers([false, true]),
            "b" => Kind::Bits,
            "f" => Kind::Floats(format_of(factor_size)),
            "bf" => Kind::Floats(Format::BFLOAT),
            _ => return None,
        };
        Some(Self {
            kind,
            subtracts: name[stem..].contains('s'),
            size,
            factor_size,
        })
    }

    /// The unit for the sums. It raises nothing, so it is dropped after use.
    pub fn fpu(&self, r: &Registers) -> Fpu {
        match self.kind {
            Kind::Floats(format) if self.size == self.factor_size => za_unit(r, format),
            _ => za_unit(r, Format::SINGLE),
        }
    }

    /// The first or the second factor of a pair, in the form that [`add`](Self::add) takes.
    #[inline(always)]
    pub fn factor(&self, fpu: &Fpu, which: usize, bits: u64) -> u64 {
        let negates = self.subtracts && which == 0;
        match self.kind {
            Kind::Integers(is_signed) => {
                let value = match is_signed[which] {
                    true => sign_extend(bits, 8 * self.factor_size as u32),
                    false => bits as i64,
                };
                (if negates { -value } else { value }) as u64
            }
            Kind::Floats(format) if negates => Fpu { format, ..*fpu }.negate(bits),
            _ => bits,
        }
    }

    /// There may be any bits above the element.
    #[inline(always)]
    pub fn add(&self, fpu: &mut Fpu, old: u64, a: &[u64], b: &[u64]) -> u64 {
        match (self.kind, a, b) {
            (Kind::Floats(_), &[a], &[b]) if self.size == self.factor_size => {
                fpu.multiply_add(old, a, b)
            }
            (Kind::Floats(format), &[a], &[b]) => {
                fpu.multiply_add(old, fpu.widen(format, a), fpu.widen(format, b))
            }
            (Kind::Floats(Format::HALF), ..) => fpu.half_dot_add(old, [a[0], a[1]], [b[0], b[1]]),
            (Kind::Floats(_), ..) => fpu.bfloat_dot_add(old, [a[0], a[1]], [b[0], b[1]]),
            (Kind::Bits, ..) => {
                let equal = i64::from(((a[0] ^ b[0]) as u32).count_zeros());
                old.wrapping_add_signed(if self.subtracts { -equal } else { equal })
            }
            (Kind::Integers(_), ..) => {
                (a.iter().zip(b)).fold(old, |sum, (a, &b)| sum.wrapping_add(a.wrapping_mul(b)))
            }
        }
    }
}

/// The floating-point unit for arithmetic on ZA.
pub(super) fn za_unit(r: &Registers, format: Format) -> Fpu {
    let fpu = Fpu {
        format,
        fpcr: r.fpcr,
        // No flag is kept, and with them all set the host's arithmetic is used most often.
        fpsr: u32::MAX,
    };
    fpu.for_za()
}
