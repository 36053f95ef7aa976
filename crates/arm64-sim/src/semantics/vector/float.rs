//! Floating-point instructions that work lane by lane, on scalars and on vectors.

use std::cmp::Ordering::{self, Greater, Less};

use arm64_asm::operand::{Element, Operand};
use arm64_disasm::Mnemonic::{self, *};

use super::lanes::Lanes;
use crate::cpu::Registers;
use crate::fpu::Unordered::{self, Quiet, Signals};
use crate::fpu::{Format, Fpu, IntegerType, Rounding};
use crate::semantics::{Operation, compute};

/// Runs `body` under FPCR, and collects its exceptions in FPSR.
#[inline(always)]
pub(in crate::semantics) fn with_fpu(
    registers: &mut Registers,
    format: Format,
    body: impl FnOnce(&mut Registers, &mut Fpu),
) {
    let mut fpu = Fpu {
        format,
        fpcr: registers.fpcr,
        fpsr: registers.fpsr,
    };
    body(registers, &mut fpu);
    registers.fpsr = fpu.fpsr;
}

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    arithmetic(mnemonic, operands)
        .or_else(|| comparison(mnemonic, operands))
        .or_else(|| conversion(mnemonic, operands))
}

/// A lane of the result from those of the two sources and the addend.
pub(in crate::semantics) type Function = fn(&mut Fpu, u64, u64, u64) -> u64;

fn each_lane(
    operands: &[Operand],
    function: impl Fn(&mut Fpu, u64, u64, u64) -> u64 + 'static,
) -> Option<Operation> {
    let [d, n, m, a] = Lanes::lined_up(operands)?;
    let format = Format::of_size(n.bits);
    Some(compute(move |r| {
        with_fpu(r, format, |r, fpu| {
            d.fill(r, |r, at| {
                function(fpu, n.get(r, at), m.get(r, at), a.get(r, at))
            });
        });
    }))
}

/// As [`each_lane`], for what programs spend their time on: scalar doubles get code of their own.
fn common(
    operands: &[Operand],
    function: impl Fn(&mut Fpu, u64, u64, u64) -> u64 + 'static,
) -> Option<Operation> {
    let is_double = |it: &Operand| matches!(it, Operand::FpReg(it) if it.element() == Element::D);
    if !operands.iter().all(is_double) {
        return each_lane(operands, function);
    }
    let [d, n, m, a] = Lanes::all(operands)?.map(|lanes| lanes.register);
    Some(compute(move |r| {
        with_fpu(r, Format::DOUBLE, |r, fpu| {
            let result = function(fpu, r.v(n) as u64, r.v(m) as u64, r.v(a) as u64);
            r.set_v(d, result.into());
        });
    }))
}

fn arithmetic(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    // Inlined into both of the closures that `common` makes, so that one knows its format.
    macro_rules! common {
        ($function:expr) => {
            common(
                operands,
                #[inline(always)]
                $function,
            )
        };
    }
    match mnemonic {
        Fabs => common!(|fpu, n, _, _| fpu.absolute(n)),
        Fneg => common!(|fpu, n, _, _| fpu.negate(n)),
        Fsqrt => common!(|fpu, n, _, _| fpu.square_root(n)),
        Fadd => common!(|fpu, n, m, _| fpu.add(n, m)),
        Fsub => common!(|fpu, n, m, _| fpu.subtract(n, m)),
        Fmul => common!(|fpu, n, m, _| fpu.multiply(n, m)),
        Fdiv => common!(|fpu, n, m, _| fpu.divide(n, m)),
        Fmadd | Fmla => common!(|fpu, n, m, a| fpu.multiply_add(a, n, m)),
        Fmsub | Fmls => common!(|fpu, n, m, a| fpu.multiply_add(a, fpu.negate(n), m)),
        Fmax => common!(|fpu, n, m, _| fpu.extreme(n, m, Greater)),
        Fmin => common!(|fpu, n, m, _| fpu.extreme(n, m, Less)),
        _ => each_lane(operands, rarer_arithmetic(mnemonic)?),
    }
}

/// The instructions that have no code of their own. SVE takes those of them that it has.
pub(in crate::semantics) fn rarer_arithmetic(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Fnmadd => |fpu, n, m, a| fpu.multiply_add(fpu.negate(a), fpu.negate(n), m),
        Fnmsub => |fpu, n, m, a| fpu.multiply_add(fpu.negate(a), n, m),
        Fnmul => |fpu, n, m, _| {
            let product = fpu.multiply(n, m);
            fpu.negate(product)
        },
        Fabd => |fpu, n, m, _| {
            let difference = fpu.subtract(n, m);
            fpu.absolute(difference)
        },
        Fmulx => |fpu, n, m, _| fpu.multiply_extended(n, m),
        Fmaxnm => |fpu, n, m, _| fpu.extreme_number(n, m, Greater),
        Fminnm => |fpu, n, m, _| fpu.extreme_number(n, m, Less),
        Frecps => |fpu, n, m, _| fpu.reciprocal_step(n, m),
        Frsqrts => |fpu, n, m, _| fpu.reciprocal_root_step(n, m),
        Frecpe => |fpu, n, _, _| fpu.reciprocal_estimate(n),
        Frsqrte => |fpu, n, _, _| fpu.reciprocal_root_estimate(n),
        Frecpx => |fpu, n, _, _| fpu.reciprocal_exponent(n),
        Frinti => |fpu, n, _, _| fpu.round_to_whole(n, fpu.rounding()),
        Frintx => |fpu, n, _, _| fpu.round_to_whole_and_signal(n),
        _ => return None,
    })
}

fn comparison(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let (holds, unordered): (fn(Ordering) -> bool, Unordered) = match mnemonic {
        Fcmeq => (Ordering::is_eq, Quiet),
        Fcmge | Facge => (Ordering::is_ge, Signals),
        Fcmgt | Facgt => (Ordering::is_gt, Signals),
        Fcmle => (Ordering::is_le, Signals),
        Fcmlt => (Ordering::is_lt, Signals),
        _ => return None,
    };
    let ignores_signs = matches!(mnemonic, Facge | Facgt);
    each_lane(operands, move |fpu, n, m, _| {
        let kept = !(u64::from(ignores_signs) * fpu.format.sign());
        let order = fpu.compare(n & kept, m & kept, unordered);
        u64::from(order.is_some_and(holds)).wrapping_neg()
    })
}

/// The rounding that the instruction's name asks for.
pub(in crate::semantics) fn named_rounding(mnemonic: Mnemonic) -> Option<Rounding> {
    Some(match mnemonic {
        Frintn | Fcvtns | Fcvtnu => Rounding::TiesToEven,
        Frinta | Fcvtas | Fcvtau => Rounding::TiesAway,
        Frintp | Fcvtps | Fcvtpu => Rounding::Up,
        Frintm | Fcvtms | Fcvtmu => Rounding::Down,
        Frintz | Fcvtzs | Fcvtzu => Rounding::TowardZero,
        Fcvtxn | Fcvtxn2 => Rounding::ToOdd,
        _ => return None,
    })
}

/// The integer that a conversion takes or gives. A third operand makes it a fixed-point number.
pub(super) fn integer_type(mnemonic: Mnemonic, operands: &[Operand], bits: u32) -> IntegerType {
    IntegerType {
        bits,
        is_signed: matches!(mnemonic, Scvtf | Fcvtns | Fcvtas | Fcvtps | Fcvtms | Fcvtzs),
        fraction_bits: match operands {
            [_, _, Operand::Imm(count)] => count.value() as i32,
            _ => 0,
        },
    }
}

fn conversion(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let bits = Lanes::new(*operands.first()?)?.bits;
    let (format, integer) = (
        Format::of_size(bits),
        integer_type(mnemonic, operands, bits),
    );
    match (mnemonic, named_rounding(mnemonic)) {
        (Fcvt | Fcvtl | Fcvtl2 | Fcvtn | Fcvtn2 | Fcvtxn | Fcvtxn2, rounding) => {
            each_lane(operands, move |fpu, n, _, _| {
                fpu.convert(n, format, rounding.unwrap_or(fpu.rounding()))
            })
        }
        (Scvtf | Ucvtf, _) => each_lane(operands, move |fpu, n, _, _| {
            fpu.integer_to_float(n, integer)
        }),
        (Frintn | Frinta | Frintp | Frintm | Frintz, Some(rounding)) => {
            common(operands, move |fpu, n, _, _| {
                fpu.round_to_whole(n, rounding)
            })
        }
        (_, Some(rounding)) => each_lane(operands, move |fpu, n, _, _| {
            fpu.float_to_integer(n, integer, rounding)
        }),
        _ => None,
    }
}
