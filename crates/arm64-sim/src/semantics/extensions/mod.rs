//! Optional Advanced SIMD instructions that are more than a function of one lane of each operand.

mod complex;
mod cryptography;
mod float;
mod merging;
mod products;

use arm64_asm::operand::Operand;
use arm64_disasm::Instruction;

pub(super) use merging::merge_if_asked;

use super::{Operation, compute};
use crate::fpu::{Format, Fpu};

pub(super) fn compile(instruction: &Instruction) -> Option<Operation> {
    let groups = [
        cryptography::compile,
        products::compile,
        complex::compile,
        float::compile,
    ];
    (groups.iter()).find_map(|compile| compile(instruction.mnemonic(), instruction.operands()))
}

/// A vector, a scalar or an element, by where it is.
#[derive(Clone, Copy)]
struct Part {
    register: u8,
    /// The size of a lane.
    bits: u32,
    lanes: u32,
    /// Of an element or a group of them, which then serves every lane.
    index: Option<u32>,
}

impl Part {
    fn new(operand: &Operand) -> Option<Self> {
        let (register, element, lanes, index) = match *operand {
            Operand::FpReg(it) => (it.number(), it.element(), 1, None),
            Operand::Vector(it) => {
                let shape = it.arrangement();
                (it.register().number(), shape.element(), shape.lanes(), None)
            }
            Operand::Lane(it) => {
                let element = it.group().map(|group| group.element()).or(it.element())?;
                (it.register().number(), element, 1, Some(it.index() as u32))
            }
            _ => return None,
        };
        Some(Self {
            register,
            bits: 8 * element.bytes(),
            lanes,
            index,
        })
    }

    /// The destination and two sources. The last register stands in for any that is missing.
    fn three(operands: &[Operand]) -> Option<[Self; 3]> {
        let mut parts = operands.iter().map_while(Self::new);
        let (d, n) = (parts.next()?, parts.next()?);
        Some([d, n, parts.next().unwrap_or(n)])
    }
}

/// Lane `at` of a vector with lanes of `bits`.
#[inline(always)]
fn lane(vector: u128, bits: u32, at: u32) -> u64 {
    (vector >> (bits * at)) as u64 & u64::MAX >> (64 - bits)
}

/// Makes each lane of the destination from the whole of the three registers and its own number.
fn each_lane(
    parts @ [d, ..]: [Part; 3],
    format: Format,
    function: impl Fn(&mut Fpu, [u128; 3], u32) -> u64 + 'static,
) -> Operation {
    compute(move |r| {
        let vectors = parts.map(|part| r.v(part.register));
        let mut fpu = Fpu {
            format,
            fpcr: r.fpcr,
            fpsr: r.fpsr,
        };
        let result = (0..d.lanes).fold(0, |result, at| {
            let value = lane(function(&mut fpu, vectors, at).into(), d.bits, 0);
            result | u128::from(value) << (d.bits * at)
        });
        r.set_v(d.register, result);
        r.fpsr = fpu.fpsr;
    })
}
