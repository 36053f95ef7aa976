//! Floating-point instructions that give a vector.

mod common;
pub(in crate::semantics) mod convert;
mod products;
mod series;

use std::cmp::Ordering::{Greater, Less};

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::Context;
use super::elements::{Rotation, Segments, each_float};
use super::operands::Operands;
use crate::fpu::{Format, Fpu};
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::semantics::vector::{Function, named_rounding, rarer_arithmetic};

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let name = context.name();
    let is_float = name.starts_with('f') || name.starts_with("bf") || name.ends_with("cvtf");
    if !is_float || !matches!(context.operands, [Operand::Z(_), ..]) {
        return None;
    }
    let operands = match context.mnemonic {
        Fsubr | Fdivr => Operands::new(context)?.reversed(),
        _ => Operands::new(context)?,
    };
    common::compile(context, operands)
        .or_else(|| convert::compile(context, operands))
        .or_else(|| products::compile(context, operands))
        .or_else(|| lanes(context, operands))
}

pub(in crate::semantics) fn format_of(size: usize) -> Format {
    Format::of_size(8 * size as u32)
}

fn lanes(context: &Context, operands: Operands) -> Option<Operation> {
    let format = match context.name().starts_with('b') {
        true => Format::BFLOAT,
        false => format_of(operands.sizes[0]),
    };
    let (mnemonic, turns) = (context.mnemonic, operands.quarter_turns());
    let rotated = |fpu: &Fpu, it: &Segments, rotation: Rotation| {
        let part = it.m.get(rotation.part);
        if rotation.negates {
            fpu.negate(part)
        } else {
            part
        }
    };
    macro_rules! each {
        ($function:expr) => {
            each_float(context, operands, format, Box::new($function))
        };
    }
    match mnemonic {
        Fcadd => each!(move |fpu, it, lane| {
            fpu.add(it.n.get(lane), rotated(fpu, it, Rotation::of(turns, lane)))
        }),
        Fcmla => each!(move |fpu, it, lane| {
            let rotation = Rotation::of(turns, lane);
            let (n, m) = (it.n.get(rotation.factor), rotated(fpu, it, rotation));
            fpu.multiply_add(it.d.get(lane), n, m)
        }),
        Faddp | Fmaxp | Fminp | Fmaxnmp | Fminnmp => {
            let function = function(mnemonic)?;
            each!(move |fpu, it, lane| {
                let (pair, first) = it.pair(lane);
                function(fpu, pair.get(first), pair.get(first + 1), 0)
            })
        }
        Ftmad => each!(|fpu, it, lane| {
            series::trigonometric_step(fpu, it.n.get(lane), it.m.get(lane), it.a.get(0) as usize)
        }),
        Frintn | Frinta | Frintp | Frintm | Frintz => {
            let rounding = named_rounding(mnemonic)?;
            each!(move |fpu, it, lane| fpu.round_to_whole(it.n.get(lane), rounding))
        }
        _ => {
            let function = function(mnemonic)?;
            each!(move |fpu, it, lane| function(
                fpu,
                it.n.get(lane),
                it.m.get(lane),
                it.d.get(lane)
            ))
        }
    }
}

/// The function of an instruction, or the one that a pairwise instruction or a reduction applies.
/// Its third value is the element that it replaces.
#[inline(always)]
pub(in crate::semantics) fn function(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Fadd | Bfadd | Faddp | Faddv | Faddqv | Fadda => |fpu, n, m, _| fpu.add(n, m),
        Fsub | Fsubr | Bfsub => |fpu, n, m, _| fpu.subtract(n, m),
        Fmul | Bfmul => |fpu, n, m, _| fpu.multiply(n, m),
        Fdiv | Fdivr => |fpu, n, m, _| fpu.divide(n, m),
        Fmla | Bfmla => |fpu, n, m, d| fpu.multiply_add(d, n, m),
        Fmls | Bfmls => |fpu, n, m, d| fpu.multiply_add(d, fpu.negate(n), m),
        Fnmla => |fpu, n, m, d| fpu.multiply_add(fpu.negate(d), fpu.negate(n), m),
        Fnmls => |fpu, n, m, d| fpu.multiply_add(fpu.negate(d), n, m),
        Fmad => |fpu, m, a, d| fpu.multiply_add(a, d, m),
        Fmsb => |fpu, m, a, d| fpu.multiply_add(a, fpu.negate(d), m),
        Fnmad => |fpu, m, a, d| fpu.multiply_add(fpu.negate(a), fpu.negate(d), m),
        Fnmsb => |fpu, m, a, d| fpu.multiply_add(fpu.negate(a), d, m),
        Fmax | Bfmax | Fmaxp | Fmaxv | Fmaxqv => |fpu, n, m, _| fpu.extreme(n, m, Greater),
        Fmin | Bfmin | Fminp | Fminv | Fminqv => |fpu, n, m, _| fpu.extreme(n, m, Less),
        Fmaxnm | Bfmaxnm | Fmaxnmp | Fmaxnmv | Fmaxnmqv => {
            |fpu, n, m, _| fpu.extreme_number(n, m, Greater)
        }
        Fminnm | Bfminnm | Fminnmp | Fminnmv | Fminnmqv => {
            |fpu, n, m, _| fpu.extreme_number(n, m, Less)
        }
        Fclamp | Bfclamp => |fpu, low, high, d| {
            let raised = fpu.extreme_number(low, d, Greater);
            fpu.extreme_number(raised, high, Less)
        },
        Fscale => |fpu, n, m, _| fpu.scale(n, sign_extend(m, fpu.format.bits)),
        Flogb => |fpu, n, _, _| fpu.logarithm(n) as u64,
        Fabs => |fpu, n, _, _| fpu.absolute(n),
        Fneg => |fpu, n, _, _| fpu.negate(n),
        Fsqrt => |fpu, n, _, _| fpu.square_root(n),
        Ftsmul => |fpu, n, m, _| series::starting_value(fpu, n, m),
        Ftssel => |fpu, n, m, _| series::first_factor(fpu, n, m),
        Fexpa => |fpu, n, _, _| series::exponential(fpu.format, n),
        _ => return rarer_arithmetic(mnemonic),
    })
}
