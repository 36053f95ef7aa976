//! Integer vectors: the instructions that neither saturate nor round.

use std::ops::BitAnd;

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::Accelerated;
use super::lanes::{Lane, V};
use crate::cpu::{General, Segment, VectorFile};
use crate::semantics::Operation;

/// A vector operand, or a scalar as a vector of one lane.
#[derive(Clone, Copy)]
struct Shape {
    register: V,
    lane_bytes: u32,
    bytes: u32,
}

impl Shape {
    fn of(operand: Operand) -> Option<Self> {
        let (number, lane_bytes, bytes) = match operand {
            Operand::Vector(it) => {
                let shape = it.arrangement();
                (
                    it.register().number(),
                    shape.element().bytes(),
                    shape.bytes(),
                )
            }
            Operand::FpReg(it) => (it.number(), it.element().bytes(), it.element().bytes()),
            _ => return None,
        };
        let register = V(number);
        Some(Self {
            register,
            lane_bytes,
            bytes,
        })
    }

    /// An operation that sets each of these lanes to its `value`.
    fn fill<T: Lane + BitAnd<Output = T>>(
        self,
        general: Operation,
        value: impl Fn(&VectorFile, usize) -> T + 'static,
    ) -> Operation {
        let d = self.register.0;
        let extent: Segment = (u128::MAX >> (128 - 8 * self.bytes)).to_le_bytes();
        general.with_vector_path(move |cpu| {
            let (vectors, mut result) = (&mut cpu.registers.vectors, [0; 16]);
            for index in 0..T::COUNT {
                (value(vectors, index) & T::read(&extent, index)).write(&mut result, index);
            }
            vectors.set(d, result);
            Some(())
        })
    }
}

/// Evaluates `$body` with `U` and `S` as the unsigned and signed types of `$bytes` bytes, and `UW`
/// and `SW` as those of twice as many. For another size, it returns `$general`.
macro_rules! sized {
    ($general:ident, $bytes:expr, [$($size:tt)*], $body:expr) => {
        match $bytes {
            $($size => {
                sized!(@types $size);
                Ok($body)
            })*
            _ => Err($general),
        }
    };
    (@types 1) => { sized!(@types u8 i8 u16 i16); };
    (@types 2) => { sized!(@types u16 i16 u32 i32); };
    (@types 4) => { sized!(@types u32 i32 u64 i64); };
    (@types 8) => { sized!(@types u64 i64 u128 i128); };
    (@types $u:ident $s:ident $uw:ident $sw:ident) => {
        #[allow(dead_code)] type U = $u;
        #[allow(dead_code)] type S = $s;
        #[allow(dead_code)] type UW = $uw;
        #[allow(dead_code)] type SW = $sw;
    };
}

#[cfg(feature = "sve")]
pub(super) use sized;

pub(super) fn accelerate(
    general: Operation,
    mnemonic: Mnemonic,
    operands: &[Operand],
) -> Accelerated {
    let shape = |index: usize| operands.get(index).copied().and_then(Shape::of);
    let Some(d) = shape(0) else {
        return Err(general);
    };
    match (operands, shape(1), shape(2)) {
        ([_, _, _], Some(n), Some(m)) if d.lane_bytes == m.lane_bytes => {
            binary(general, mnemonic, d, n.register, m.register)
                .or_else(|general| across_two(general, mnemonic, d, n.register, m.register))
        }
        ([_, _, _], Some(n), Some(m)) => widening(general, mnemonic, d, n, m, 0),
        (&[_, _, Operand::Imm(amount)], Some(n), _) if d.lane_bytes > n.lane_bytes => {
            widening(general, mnemonic, d, n, n, amount.value() as u32)
        }
        (&[_, _, Operand::Imm(constant)], Some(n), _) => {
            with_constant(general, mnemonic, d, n.register, constant.value() as u32)
        }
        ([_, _], Some(n), _) => unary(general, mnemonic, d, n),
        (&[_, _, _, Operand::Imm(first)], Some(n), Some(m)) if mnemonic == Ext && d.bytes == 16 => {
            let (d, n, m, shift) = (d.register.0, n.register.0, m.register.0, 8 * first.value());
            Ok(general.with_vector_path(move |cpu| {
                let r = &mut cpu.registers;
                r.set_v(d, r.v(n) >> shift | r.v(m) << 1 << (127 - shift));
                Some(())
            }))
        }
        (&[_, Operand::Reg(n)], ..) if mnemonic == Dup || mnemonic == Fmov => {
            let (n, to, count) = (
                General::from(n).source(),
                d.register,
                d.bytes / d.lane_bytes,
            );
            macro_rules! spread {
                ($count:expr) => {
                    general.with_vector_path(move |cpu| {
                        let lanes = [cpu.registers.slot(n) as U; $count];
                        to.set(&mut cpu.registers.vectors, &lanes);
                        Some(())
                    })
                };
            }
            match (count, d.bytes) {
                (1, _) => sized!(general, d.lane_bytes, [4 8], spread!(1)),
                (_, 16) => sized!(general, d.lane_bytes, [1 2 4 8], spread!(U::COUNT)),
                _ => Err(general),
            }
        }
        _ => Err(general),
    }
}

/// Each lane of the result comes from the same lanes of both sources, and of itself.
fn binary(general: Operation, mnemonic: Mnemonic, d: Shape, n: V, m: V) -> Accelerated {
    let old = d.register;
    macro_rules! each {
        ($bytes:expr, $sizes:tt, $type:ty, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
            sized!(
                general,
                $bytes,
                $sizes,
                d.fill(general, move |v, at| {
                    let ($a, $b, $c): ($type, $type, $type) =
                        (n.lane(v, at), m.lane(v, at), old.lane(v, at));
                    $body
                })
            )
        };
    }
    macro_rules! bitwise {
        ($($function:tt)*) => { each!(8, [8], U, $($function)*) };
    }
    macro_rules! compare {
        ($type:ty, |$a:ident, $b:ident| $holds:expr) => {
            each!(d.lane_bytes, [1 2 4 8], $type, |$a, $b, _| -S::from($holds))
        };
    }
    let size = d.lane_bytes;
    match mnemonic {
        And => bitwise!(|a, b, _| a & b),
        Bic => bitwise!(|a, b, _| a & !b),
        Orr => bitwise!(|a, b, _| a | b),
        Orn => bitwise!(|a, b, _| a | !b),
        Eor => bitwise!(|a, b, _| a ^ b),
        Bsl => bitwise!(|a, b, old| a & old | b & !old),
        Bit => bitwise!(|a, b, old| a & b | old & !b),
        Bif => bitwise!(|a, b, old| old & b | a & !b),
        Add => each!(size, [1 2 4 8], U, |a, b, _| a.wrapping_add(b)),
        Sub => each!(size, [1 2 4 8], U, |a, b, _| a.wrapping_sub(b)),
        Mul => each!(size, [1 2 4], U, |a, b, _| a.wrapping_mul(b)),
        Mla => each!(size, [1 2 4], U, |a, b, old| old.wrapping_add(a.wrapping_mul(b))),
        Mls => each!(size, [2 4], U, |a, b, old| old.wrapping_sub(a.wrapping_mul(b))),
        Smax => each!(size, [1 2 4], S, |a, b, _| a.max(b)),
        Smin => each!(size, [1 2 4], S, |a, b, _| a.min(b)),
        Umax => each!(size, [1 2 4], U, |a, b, _| a.max(b)),
        Umin => each!(size, [1 2 4], U, |a, b, _| a.min(b)),
        Uabd => each!(size, [1 2], U, |a, b, _| a.abs_diff(b)),
        Cmeq => compare!(U, |a, b| a == b),
        Cmgt => compare!(S, |a, b| a > b),
        Cmge => compare!(S, |a, b| a >= b),
        Cmhi => compare!(U, |a, b| a > b),
        Cmhs => compare!(U, |a, b| a >= b),
        Cmtst => compare!(U, |a, b| a & b != 0),
        _ => Err(general),
    }
}

/// Each lane of the result comes from some lanes of both whole sources, laid end to end.
fn across_two(general: Operation, mnemonic: Mnemonic, d: Shape, n: V, m: V) -> Accelerated {
    macro_rules! pick {
        ($sizes:tt, |$joined:ident, $at:ident| $body:expr) => {
            sized!(
                general,
                d.lane_bytes,
                $sizes,
                d.fill(general, move |v, $at| {
                    let $joined = |at: usize| if at < U::COUNT { n } else { m }.lane::<U>(v, at);
                    $body
                })
            )
        };
    }
    match mnemonic {
        _ if d.bytes != 16 => Err(general),
        Uzp1 => pick!([1 2 4 8], |lane, at| lane(2 * at)),
        Uzp2 => pick!([1 2 4 8], |lane, at| lane(2 * at + 1)),
        Zip1 => pick!([1 2 4 8], |lane, at| lane(at % 2 * U::COUNT + at / 2)),
        Zip2 => pick!([1 2 4 8], |lane, at| lane(at % 2 * U::COUNT + (U::COUNT + at) / 2)),
        Addp => pick!([1 2 4 8], |lane, at| lane(2 * at).wrapping_add(lane(2 * at + 1))),
        Umaxp => pick!([1 4], |lane, at| lane(2 * at).max(lane(2 * at + 1))),
        Uminp => pick!([1 4], |lane, at| lane(2 * at).min(lane(2 * at + 1))),
        _ => Err(general),
    }
}

/// `m` has lanes of half the size, and so may `n`.
fn widening(
    general: Operation,
    mnemonic: Mnemonic,
    d: Shape,
    n: Shape,
    m: Shape,
    amount: u32,
) -> Accelerated {
    if d.bytes != 16 || d.lane_bytes != 2 * m.lane_bytes {
        return Err(general);
    }
    let (old, size, is_upper) = (d.register, m.lane_bytes, m.bytes == 16);
    let (n, m) = (n.register, m.register);
    // `$a` and `$b` are the narrow lanes of `n` and `m`, extended, and `$c` is that of `$wide`.
    macro_rules! each {
        ($type:ty, $wide:ident, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
            sized!(general, size, [1 2 4], d.fill(general, move |v, at| {
                let narrow = usize::from(is_upper) * UW::COUNT + at;
                let extended = |source: V| source.lane::<$type>(v, narrow) as UW;
                let ($a, $b, $c) = (extended(n), extended(m), $wide.lane::<UW>(v, at));
                $body
            }))
        };
    }
    match mnemonic {
        Ushll | Ushll2 => each!(U, old, |a, _, _| a << amount),
        Sshll | Sshll2 => each!(S, old, |a, _, _| a << amount),
        Uaddl | Uaddl2 => each!(U, old, |a, b, _| a.wrapping_add(b)),
        Saddl | Saddl2 => each!(S, old, |a, b, _| a.wrapping_add(b)),
        Uaddw | Uaddw2 => each!(U, n, |_, b, a| a.wrapping_add(b)),
        Saddw | Saddw2 => each!(S, n, |_, b, a| a.wrapping_add(b)),
        Umull | Umull2 => each!(U, old, |a, b, _| a.wrapping_mul(b)),
        Smull | Smull2 => each!(S, old, |a, b, _| a.wrapping_mul(b)),
        Umlal | Umlal2 => each!(U, old, |a, b, old| old.wrapping_add(a.wrapping_mul(b))),
        Smlal | Smlal2 => each!(S, old, |a, b, old| old.wrapping_add(a.wrapping_mul(b))),
        _ => Err(general),
    }
}

/// A shift by `amount`, or a comparison with zero.
fn with_constant(
    general: Operation,
    mnemonic: Mnemonic,
    d: Shape,
    n: V,
    amount: u32,
) -> Accelerated {
    macro_rules! each {
        ($sizes:tt, $type:ty, |$a:ident| $body:expr) => {
            sized!(
                general,
                d.lane_bytes,
                $sizes,
                d.fill(general, move |v, at| {
                    let $a: $type = n.lane(v, at);
                    $body
                })
            )
        };
    }
    match mnemonic {
        // Rust has no shift by a whole lane.
        _ if amount == 8 * d.lane_bytes => Err(general),
        Shl => each!([1 2 4 8], U, |a| a << amount),
        Ushr => each!([1 2 4 8], U, |a| a >> amount),
        Sshr => each!([1 2 4 8], S, |a| a >> amount),
        Cmeq => each!([1 2 4 8], S, |a| -S::from(a == 0)),
        Cmlt => each!([1 2 4 8], S, |a| -S::from(a < 0)),
        Shrn => narrow(general, d, n, amount),
        _ => Err(general),
    }
}

fn narrow(general: Operation, d: Shape, n: V, amount: u32) -> Accelerated {
    sized!(general, d.lane_bytes, [1 2 4], d.fill(general, move |v, at| {
        if at < UW::COUNT { (n.lane::<UW>(v, at) >> amount) as U } else { 0 }
    }))
}

fn unary(general: Operation, mnemonic: Mnemonic, d: Shape, source: Shape) -> Accelerated {
    let (n, size) = (source.register, d.lane_bytes);
    macro_rules! each {
        ($bytes:expr, $sizes:tt, $function:expr) => {
            sized!(
                general,
                $bytes,
                $sizes,
                d.fill(general, move |v, at| $function(n.lane(v, at)))
            )
        };
    }
    macro_rules! fold {
        ($function:expr) => {
            sized!(general, size, [1 2 4], general.with_vector_path(move |cpu| {
                let (vectors, mut result) = (&mut cpu.registers.vectors, U::default());
                for at in 0..U::COUNT {
                    result = $function(result, n.lane(vectors, at));
                }
                d.register.set(vectors, &[result]);
                Some(())
            }))
        };
    }
    match mnemonic {
        Not | Mvn => each!(8, [8], |a: U| !a),
        Fmov => each!(size, [4 8], |a: U| a),
        Neg => each!(size, [1 2 4 8], S::wrapping_neg),
        Abs => each!(size, [1 2 4], S::wrapping_abs),
        Cnt => each!(size, [1], |a: U| a.count_ones() as U),
        Xtn => narrow(general, d, n, 0),
        Addv if source.bytes == 16 => fold!(U::wrapping_add),
        Umaxv if source.bytes == 16 => fold!(U::max),
        _ => Err(general),
    }
}
