//! Single and double floats, on the host's unit.
//!
//! When rounding is to nearest and nothing is flushed, every IEEE 754 processor gives the same
//! finite results. Processors differ over NaNs and underflow, and Rust cannot read the flags. So a
//! result is taken only if it is *plain*: it can have raised no exception but the inexact one. That
//! flag is sticky. Until it is set, a result must also be known to be exact.

use std::array;
use std::ops::{Add, Div, Mul, Neg, Sub};

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::Accelerated;
use super::lanes::{Lane, V};
use crate::cpu::{General, Registers, VectorFile};
use crate::fpu::{INEXACT, UNLIKE_HOST};
use crate::semantics::Operation;

pub(super) trait Float:
    Lane
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const GREATEST: Self;
    const LEAST_NORMAL: Self;
    /// From here on, the rounding error of a product is too great to vanish by underflow.
    const LEAST_CHECKABLE: Self;
    fn magnitude(self) -> Self;
    /// `self × factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl Float for $type {
            const ZERO: Self = 0.0;
            const GREATEST: Self = $type::MAX;
            const LEAST_NORMAL: Self = $type::MIN_POSITIVE;
            const LEAST_CHECKABLE: Self = $type::MIN_POSITIVE / $type::EPSILON / $type::EPSILON;

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

floats!(f32 f64);

/// One lane's result. The tests use `&` and `|`, since a branch would keep the lanes apart.
#[derive(Clone, Copy)]
pub(super) struct Rounded<T> {
    value: T,
    is_plain: bool,
    /// It may be false for an exact result.
    is_exact: bool,
}

#[inline]
fn is_finite<F: Float>(value: F) -> bool {
    value.magnitude() <= F::GREATEST
}

/// Whether it is too great to have been rounded up from a subnormal.
#[inline]
fn is_above_underflow<F: Float>(value: F) -> bool {
    value.magnitude() > F::LEAST_NORMAL
}

#[inline]
fn is_exact_product<F: Float>(product: F, a: F, b: F) -> bool {
    let is_checkable = product.magnitude() >= F::LEAST_CHECKABLE;
    (a == F::ZERO) | (b == F::ZERO) | is_checkable & (a.fused(b, -product) == F::ZERO)
}

/// A sum never underflows, and taking the greater term from it never rounds.
#[inline]
pub(super) fn sum<F: Float>(a: F, b: F) -> Rounded<F> {
    let value = a + b;
    Rounded {
        value,
        is_plain: is_finite(value),
        is_exact: (value - a == b) & (value - b == a),
    }
}

#[inline]
pub(super) fn product<F: Float>(a: F, b: F) -> Rounded<F> {
    let value = a * b;
    Rounded {
        value,
        is_plain: is_finite(value) & (is_above_underflow(value) | (a == F::ZERO) | (b == F::ZERO)),
        is_exact: is_exact_product(value, a, b),
    }
}

#[inline]
pub(super) fn fused<F: Float>(a: F, b: F, addend: F) -> Rounded<F> {
    let value = a.fused(b, addend);
    Rounded {
        value,
        is_plain: is_finite(value) & (is_above_underflow(value) | (a == F::ZERO) | (b == F::ZERO)),
        is_exact: is_exact_product(a * b, a, b) & sum(a * b, addend).is_exact,
    }
}

#[inline]
pub(super) fn quotient<F: Float>(a: F, b: F) -> Rounded<F> {
    let value = a / b;
    Rounded {
        value,
        is_plain: is_finite(value) & (is_above_underflow(value) | (a == F::ZERO)),
        is_exact: is_exact_product(a, value, b),
    }
}

#[inline]
fn exact<T>(value: T, is_plain: bool) -> Rounded<T> {
    Rounded {
        value,
        is_plain,
        is_exact: true,
    }
}

/// `a` if it wins, or else `b`. A tie is declined, as it may be between zeros of both signs.
#[inline]
fn winner<F: Float>(a: F, b: F, a_wins: bool) -> Rounded<F> {
    exact(if a_wins { a } else { b }, (a < b) | (a > b))
}

/// The values of `N` lanes, if the host's results and the flags as they stand are Arm's.
#[inline(always)]
pub(super) fn accept<T: Copy, const N: usize>(
    registers: &Registers,
    lane: impl Fn(usize) -> Rounded<T>,
) -> Option<[T; N]> {
    let (mut values, mut is_plain) = ([lane(0).value; N], true);
    for (index, value) in values.iter_mut().enumerate() {
        let result = lane(index);
        *value = result.value;
        is_plain &= result.is_plain;
    }
    if registers.fpcr & UNLIKE_HOST != 0 || !is_plain {
        return None;
    }
    let mut is_exact = true;
    if registers.fpsr & INEXACT == 0 {
        for index in 0..N {
            is_exact &= lane(index).is_exact;
        }
    }
    is_exact.then_some(values)
}

/// An operation that sets the first `N` lanes of `d`.
fn fill<T: Lane, const N: usize>(
    general: Operation,
    d: V,
    lane: impl Fn(&VectorFile, usize) -> Rounded<T> + 'static,
) -> Operation {
    general.with_vector_path(move |cpu| {
        let r = &mut cpu.registers;
        let values = accept::<T, N>(r, |index| lane(&r.vectors, index))?;
        d.set(&mut r.vectors, &values);
        Some(())
    })
}

/// A register, the bytes of a lane, and the number of lanes.
fn shape(operand: &Operand) -> Option<(V, u32, u32)> {
    match *operand {
        Operand::FpReg(it) => Some((V(it.number()), it.element().bytes(), 1)),
        Operand::Vector(it) => {
            let (number, shape) = (it.register().number(), it.arrangement());
            Some((V(number), shape.element().bytes(), shape.lanes()))
        }
        _ => None,
    }
}

/// Evaluates `$body` with `F` as the float of `$bytes` bytes, `I` as the integer of that size, and
/// `N` as `$count`. For a shape that is not listed, it returns `$general`.
macro_rules! shaped {
    ($general:ident, $bytes:expr, $count:expr, [$($size:tt x $lanes:literal)*], $body:expr) => {
        match ($bytes, $count) {
            $(($size, $lanes) => {
                shaped!(@types $size);
                #[allow(dead_code)]
                const N: usize = $lanes;
                Ok($body)
            })*
            _ => Err($general),
        }
    };
    (@types 4) => { type F = f32; #[allow(dead_code)] type I = i32; };
    (@types 8) => { type F = f64; #[allow(dead_code)] type I = i64; };
}

pub(super) fn accelerate(
    general: Operation,
    mnemonic: Mnemonic,
    operands: &[Operand],
) -> Accelerated {
    use Operand::{FpReg, Reg};
    let shapes: [_; 4] = array::from_fn(|index| operands.get(index).and_then(shape));
    match (mnemonic, operands, shapes) {
        (Fcmp | Fcmpe, [FpReg(_), _], [Some((n, bytes, _)), m, ..]) => {
            compare(general, bytes, n, m.map(|(m, ..)| m))
        }
        (Scvtf, &[FpReg(_), Reg(n)], [Some((d, bytes, _)), ..]) => {
            from_integer(general, bytes, d, n.into())
        }
        (Fcvtzs, &[Reg(d), FpReg(_)], [_, Some((n, bytes, _)), ..]) => {
            to_integer(general, bytes, d.into(), n)
        }
        (Fcvt, _, [Some((d, 8, 1)), Some((n, 4, 1)), ..]) => {
            Ok(fill::<_, 1>(general, d, move |v, _| {
                let single = n.lane::<f32>(v, 0);
                exact(f64::from(single), !single.is_nan())
            }))
        }
        (Fcvt, _, [Some((d, 4, 1)), Some((n, 8, 1)), ..]) => {
            Ok(fill::<_, 1>(general, d, move |v, _| {
                let double = n.lane::<f64>(v, 0);
                let value = double as f32;
                Rounded {
                    value,
                    is_plain: is_finite(value) & (is_above_underflow(value) | (double == 0.0)),
                    is_exact: f64::from(value) == double,
                }
            }))
        }
        (_, &[_, _, Operand::Lane(m)], [Some(d), Some((n, ..)), ..]) => {
            let element = (V(m.register().number()), m.index() as u8);
            by_element(general, mnemonic, d, n, element)
        }
        (_, _, [Some(d), Some((n, ..)), m, a])
            if shapes.iter().flatten().count() == operands.len() =>
        {
            let [m, a] = [m, a].map(|it| it.unwrap_or(d).0);
            lane_by_lane(general, mnemonic, d, [n, m, a])
        }
        _ => Err(general),
    }
}

fn lane_by_lane(
    general: Operation,
    mnemonic: Mnemonic,
    (d, bytes, count): (V, u32, u32),
    [n, m, addend]: [V; 3],
) -> Accelerated {
    macro_rules! each {
        ($shapes:tt, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
            shaped!(
                general,
                bytes,
                count,
                $shapes,
                fill::<_, N>(general, d, move |v, at| {
                    let ($a, $b, $c): (F, F, F) =
                        (n.lane(v, at), m.lane(v, at), addend.lane(v, at));
                    $body
                })
            )
        };
    }
    macro_rules! scalar {
        ($($function:tt)*) => { each!([4 x 1 8 x 1], $($function)*) };
    }
    macro_rules! vector {
        ($($function:tt)*) => { each!([4 x 4 8 x 2], $($function)*) };
    }
    macro_rules! both {
        ($($function:tt)*) => { each!([4 x 1 8 x 1 4 x 4 8 x 2], $($function)*) };
    }
    macro_rules! basic {
        ($($function:tt)*) => { each!([4 x 1 8 x 1 4 x 2 4 x 4 8 x 2], $($function)*) };
    }
    match mnemonic {
        Fadd => basic!(|a, b, _| sum(a, b)),
        Fsub => basic!(|a, b, _| sum(a, -b)),
        Fmul => basic!(|a, b, _| product(a, b)),
        Fmadd | Fmla => basic!(|a, b, c| fused(a, b, c)),
        Fmsub | Fmls => basic!(|a, b, c| fused(-a, b, c)),
        Fnmadd => scalar!(|a, b, c| fused(-a, b, -c)),
        Fnmsub => scalar!(|a, b, c| fused(a, b, -c)),
        Fnmul => scalar!(|a, b, _| product(-a, b)),
        Fdiv => both!(|a, b, _| quotient(a, b)),
        Fsqrt => both!(|a, _, _| {
            let value = a.sqrt();
            Rounded {
                value,
                is_plain: is_finite(value),
                is_exact: is_exact_product(a, value, value),
            }
        }),
        Fabs => both!(|a, _, _| exact(a.abs(), !a.is_nan())),
        Fneg => both!(|a, _, _| exact(-a, !a.is_nan())),
        Fmax | Fmaxnm => both!(|a, b, _| winner(a, b, a > b)),
        Fmin | Fminnm => both!(|a, b, _| winner(a, b, a < b)),
        Frintm => scalar!(|a, _, _| exact(a.floor(), !a.is_nan())),
        Frintp => scalar!(|a, _, _| exact(a.ceil(), !a.is_nan())),
        Frintz => scalar!(|a, _, _| exact(a.trunc(), !a.is_nan())),
        Frintn => both!(|a, _, _| exact(a.round_ties_even(), !a.is_nan())),
        Fcmeq => vector!(|a, b, _| exact(-I::from(a == b), (a <= b) | (a > b))),
        Fcmge => vector!(|a, b, _| exact(-I::from(a >= b), (a <= b) | (a > b))),
        Fcmgt => vector!(|a, b, _| exact(-I::from(a > b), (a <= b) | (a > b))),
        _ => Err(general),
    }
}

fn by_element(
    general: Operation,
    mnemonic: Mnemonic,
    (d, bytes, count): (V, u32, u32),
    n: V,
    (m, index): (V, u8),
) -> Accelerated {
    macro_rules! each {
        (|$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
            shaped!(general, bytes, count, [4 x 4 8 x 2], fill::<_, N>(general, d, move |v, at| {
                let ($a, $b, $c): (F, F, F) =
                    (n.lane(v, at), m.lane(v, index.into()), d.lane(v, at));
                $body
            }))
        };
    }
    match mnemonic {
        Fmul => each!(|a, b, _| product(a, b)),
        Fmla => each!(|a, b, c| fused(a, b, c)),
        Fmls => each!(|a, b, c| fused(-a, b, c)),
        _ => Err(general),
    }
}

/// `fcmp`, with zero if there is no `m`.
fn compare(general: Operation, bytes: u32, n: V, m: Option<V>) -> Accelerated {
    shaped!(general, bytes, 1, [4 x 1 8 x 1], general.with_vector_path(move |cpu| {
        let r = &mut cpu.registers;
        let (a, b): (F, F) = (n.lane(&r.vectors, 0), m.map_or(0.0, |m| m.lane(&r.vectors, 0)));
        let flags = u8::from(a < b) << 3 | u8::from(a == b) << 2 | u8::from(a >= b) << 1;
        [r.flags] = accept(r, |_| exact(flags, flags != 0))?;
        Some(())
    }))
}

fn from_integer(general: Operation, bytes: u32, d: V, n: General) -> Accelerated {
    let (n, unused) = (n.source(), 64 - n.bits() as u8);
    shaped!(general, bytes, 1, [4 x 1 8 x 1], general.with_vector_path(move |cpu| {
        let r = &mut cpu.registers;
        let integer = (r.slot(n) << unused) as i64 >> unused;
        let lanes: [F; 1] = accept(r, |_| Rounded {
            value: integer as F,
            is_plain: true,
            is_exact: integer.unsigned_abs() <= 1 << F::MANTISSA_DIGITS,
        })?;
        d.set(&mut r.vectors, &lanes);
        Some(())
    }))
}

fn to_integer(general: Operation, bytes: u32, d: General, n: V) -> Accelerated {
    let limit = (1_u64 << (d.bits() - 1)) as f32;
    shaped!(general, bytes, 1, [4 x 1 8 x 1], general.with_vector_path(move |cpu| {
        let r = &mut cpu.registers;
        let float: F = n.lane(&r.vectors, 0);
        let [integer] = accept(r, |_| Rounded {
            value: float as i64,
            is_plain: float.abs() < F::from(limit),
            is_exact: float.trunc() == float,
        })?;
        r.write(d, integer as u64);
        Some(())
    }))
}
