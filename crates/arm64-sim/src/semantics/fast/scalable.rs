//! SVE at the lengths that processors have, up to 512 bits, where a predicate is one `u64`.
//!
//! Arithmetic, loads and stores are declined unless all their elements are active, as they are in
//! all but the last round of a loop.

use arm64_asm::operand::{Mem, MemMode, Operand};
use arm64_disasm::Instruction;
use arm64_disasm::Mnemonic::{self, *};

use super::Accelerated;
use super::float::{Rounded, accept, fused, product, quotient, sum};
use super::integer::sized;
use super::lanes::Lane;
use crate::cpu::scalable::{ALL_ACTIVE, Predicate, element_starts, flags};
use crate::cpu::{Cpu, General, Row, Segment, VectorFile};
use crate::memory::Hint;
use crate::semantics::Operation;
use crate::semantics::sve::operands::{BYTE_MASKS, predicate_of, size_of};
use crate::semantics::sve::watches;

const MOST_SEGMENTS: usize = 4;

/// An instruction's general operation, and what its fast path must test first.
struct Guarded {
    general: Operation,
    watches: u64,
}

impl Guarded {
    fn with(self, fast: impl Fn(&mut Cpu) -> Option<()> + 'static) -> Operation {
        let watches = self.watches;
        self.general.with_vector_path(move |cpu| {
            let vectors = &cpu.registers.vectors;
            let is_usual =
                vectors.length().segments() <= MOST_SEGMENTS && vectors.is_ready(watches);
            if is_usual { fast(cpu) } else { None }
        })
    }
}

/// A Z register, by its number.
#[derive(Clone, Copy)]
struct Z(u8);

impl Z {
    #[inline(always)]
    fn lane<T: Lane>(self, row: &Row, index: usize) -> T {
        T::read(&row[usize::from(self.0 % 32)], index)
    }

    #[inline(always)]
    fn set(self, row: &mut Row, segment: Segment) {
        row[usize::from(self.0 % 32)] = segment;
    }
}

/// A predicate, and the bits that stand for its elements.
#[derive(Clone, Copy)]
struct Governing {
    number: u8,
    starts: u64,
}

impl Governing {
    #[inline(always)]
    fn active(self, vectors: &VectorFile) -> u64 {
        vectors.predicate(self.number.min(ALL_ACTIVE)).0[0] & self.starts
    }

    #[inline(always)]
    fn require_all(self, vectors: &VectorFile) -> Option<()> {
        (self.active(vectors) == vectors.predicate(ALL_ACTIVE).0[0] & self.starts).then_some(())
    }
}

#[inline(always)]
fn segment<T: Lane>(lane: impl Fn(usize) -> T) -> Segment {
    let mut segment = [0; 16];
    for index in 0..T::COUNT {
        lane(index).write(&mut segment, index);
    }
    segment
}

pub(super) fn accelerate(general: Operation, instruction: &Instruction) -> Operation {
    use Operand::{P, Reg, ZList};
    let (mnemonic, operands) = (instruction.mnemonic(), instruction.operands());
    let Some(&first) = operands.first() else {
        return general;
    };
    let size = size_of(first);
    let governing = Governing {
        number: (operands.get(1).and_then(|&it| predicate_of(it))).unwrap_or(ALL_ACTIVE),
        starts: element_starts(size),
    };
    let z = |&operand: &Operand| match operand {
        Operand::Z(it) if size_of(operand) == size => Some(Z(it.number())),
        _ => None,
    };
    let rest = operands[1..]
        .iter()
        .filter(|&&it| predicate_of(it).is_none());
    let sources: Option<Vec<Z>> = rest.map(z).collect();
    let watches = watches(instruction);
    let it = Guarded { general, watches };

    let accelerated = match (mnemonic, operands, sources.as_deref()) {
        (Whilelo | Whilelt, &[P(d), Reg(n), Reg(m)], _) => {
            let is_signed = mnemonic == Whilelt;
            Ok(count_up(
                it,
                d.number(),
                size,
                [n.into(), m.into()],
                is_signed,
            ))
        }
        (Incb | Inch | Incw | Incd, &[Reg(d), Operand::Pattern(pattern)], _)
            if pattern.number() == 31 =>
        {
            let place = [Incb, Inch, Incw, Incd]
                .iter()
                .position(|&it| it == mnemonic);
            let each_segment = (16 >> place.unwrap_or(0)) * pattern.multiplier() as u64;
            let d = General::from(d);
            Ok(it.with(move |cpu| {
                let r = &mut cpu.registers;
                let step = each_segment * r.vectors.length().segments() as u64;
                r.write(d, r.whole(d).wrapping_add(step));
                Some(())
            }))
        }
        (
            _,
            &[
                ZList(list),
                Operand::Governing(_) | P(_),
                Operand::Mem(address),
            ],
            _,
        ) => {
            let t = Z(list.first().number());
            match (mnemonic, size) {
                _ if list.count() != 1 => Err(it.general),
                (Ld1b, 1) | (Ld1h, 2) | (Ld1w, 4) | (Ld1d, 8) => {
                    transfer::<true>(it, t, governing, address)
                }
                (St1b, 1) | (St1h, 2) | (St1w, 4) | (St1d, 8) => {
                    transfer::<false>(it, t, governing, address)
                }
                _ => Err(it.general),
            }
        }
        (_, [P(d), ..], Some(&[n, m])) => {
            compare(it, mnemonic, size, d.number(), governing, [n, m])
        }
        (Sel, [Operand::Z(d), ..], Some(&[n, m])) => {
            Ok(select(it, size, governing, [Z(d.number()), n, m]))
        }
        (Movprfx, [Operand::Z(d), _], Some(&[n])) => {
            let registers = [Z(d.number()), n, n];
            Ok(integers::<u64>(it, governing, registers, |_, n, _| n))
        }
        (_, [Operand::Z(d), ..], Some(&[n, m])) => {
            arithmetic(it, mnemonic, size, governing, [Z(d.number()), n, m])
        }
        _ => Err(it.general),
    };
    accelerated.unwrap_or_else(|general| general)
}

/// `whilelo` and `whilelt`.
fn count_up(it: Guarded, d: u8, size: usize, [n, m]: [General; 2], is_signed: bool) -> Operation {
    let (flipped, starts) = (u64::from(is_signed) << (n.bits() - 1), element_starts(size));
    it.with(move |cpu| {
        let r = &mut cpu.registers;
        let count = r.vectors.count(size) as u64;
        let left = (r.read(m) ^ flipped).saturating_sub(r.read(n) ^ flipped);
        let bits = (1_u128 << (left.min(count) * size as u64)) - 1;
        (r.vectors).set_predicate(d % 16, Predicate([bits as u64 & starts, 0, 0, 0]));
        r.flags = flags(left != 0, left != 0, left >= count);
        Some(())
    })
}

fn transfer<const IS_LOAD: bool>(
    it: Guarded,
    t: Z,
    governing: Governing,
    address: Mem,
) -> Accelerated {
    let (index, shift, vectors) = match address.mode() {
        MemMode::Offset(0) => (General::ZERO, 0, 0),
        MemMode::VectorLengths(count) => (General::ZERO, 0, count as i8),
        MemMode::Indexed(it) => (it.register().into(), it.amount().unwrap_or(0) as u8, 0),
        _ => return Err(it.general),
    };
    let misalignment = if address.base().is_sp() { 15_u8 } else { 0 };
    let (base, index) = (General::from(address.base()).source(), index.source());
    let hint = Hint::default();
    Ok(it.with(move |cpu| {
        let r = &cpu.registers;
        governing.require_all(&r.vectors)?;
        let base = Some(r.slot(base)).filter(|&it| it as u8 & misalignment == 0)?;
        let bytes = r.vectors.length().bytes();
        let start = (base.wrapping_add(r.slot(index) << shift))
            .wrapping_add_signed(i64::from(vectors) * bytes as i64);
        match bytes {
            16 => copy::<IS_LOAD, 1>(cpu, t, &hint, start),
            32 => copy::<IS_LOAD, 2>(cpu, t, &hint, start),
            64 => copy::<IS_LOAD, 4>(cpu, t, &hint, start),
            _ => None,
        }
    }))
}

#[inline(always)]
fn copy<const IS_LOAD: bool, const SEGMENTS: usize>(
    cpu: &mut Cpu,
    t: Z,
    hint: &Hint,
    start: u64,
) -> Option<()> {
    let sp = cpu.registers.sp();
    if !IS_LOAD {
        cpu.note_store();
    }
    let rows = cpu
        .registers
        .vectors
        .rows_mut()
        .first_chunk_mut::<SEGMENTS>()?;
    if !IS_LOAD {
        let part = |index: usize| rows[index][usize::from(t.0 % 32)];
        return cpu.memory.write_fast::<16, SEGMENTS>(hint, start, part);
    }
    let parts = cpu.memory.read_fast::<16, SEGMENTS>(hint, start, sp)?;
    for (row, part) in rows.iter_mut().zip(&parts) {
        t.set(row, *part);
    }
    Some(())
}

fn select(it: Guarded, size: usize, governing: Governing, [d, n, m]: [Z; 3]) -> Operation {
    let element = (1_u64 << size) - 1;
    it.with(move |cpu| {
        let vectors = &mut cpu.registers.vectors;
        let mut bytes = governing.active(vectors) * element;
        for row in vectors.rows_mut() {
            let chosen = segment(|half| {
                let mask = BYTE_MASKS[usize::from((bytes >> (8 * half)) as u8)];
                n.lane::<u64>(row, half) & mask | m.lane::<u64>(row, half) & !mask
            });
            d.set(row, chosen);
            bytes >>= 16;
        }
        Some(())
    })
}

fn compare(
    it: Guarded,
    mnemonic: Mnemonic,
    size: usize,
    d: u8,
    governing: Governing,
    [n, m]: [Z; 2],
) -> Accelerated {
    // The other conditions are the opposites of these three.
    let (inversion, [n, m]) = match mnemonic {
        Cmpne => (u64::MAX, [n, m]),
        Cmpge | Cmphs => (u64::MAX, [m, n]),
        _ => (0, [n, m]),
    };
    let Guarded { general, watches } = it;
    macro_rules! each {
        ($type:ty, $holds:expr) => {
            sized!(general, size, [1 2 4 8], Guarded { general, watches }.with(move |cpu| {
                let (r, mut result) = (&mut cpu.registers, 0);
                for row in r.vectors.rows().iter().rev() {
                    let mut bits = 0_u16;
                    for at in 0..U::COUNT {
                        let holds = $holds(&n.lane::<$type>(row, at), &m.lane::<$type>(row, at));
                        bits |= u16::from(holds) << (at * 16 / U::COUNT);
                    }
                    result = result << 16 | u64::from(bits);
                }
                let active = Predicate([governing.active(&r.vectors), 0, 0, 0]);
                let result = Predicate([result ^ inversion, 0, 0, 0]) & active;
                r.vectors.set_predicate(d % 16, result);
                r.flags = result.flags(active);
                Some(())
            }))
        };
    }
    match mnemonic {
        Cmpeq | Cmpne => each!(U, U::eq),
        Cmpgt | Cmpge => each!(S, S::gt),
        Cmphi | Cmphs => each!(U, U::gt),
        _ => Err(general),
    }
}

/// Sets each element to `function` of its old value and of the two sources.
fn integers<T: Lane>(
    it: Guarded,
    governing: Governing,
    [d, n, m]: [Z; 3],
    function: impl Fn(T, T, T) -> T + 'static,
) -> Operation {
    it.with(move |cpu| {
        governing.require_all(&cpu.registers.vectors)?;
        for row in cpu.registers.vectors.rows_mut() {
            let result = segment(|at| function(d.lane(row, at), n.lane(row, at), m.lane(row, at)));
            d.set(row, result);
        }
        Some(())
    })
}

/// The same for `N` floats in a segment. Nothing is written until all results are accepted.
fn floats<F: Lane, const N: usize>(
    it: Guarded,
    governing: Governing,
    [d, n, m]: [Z; 3],
    function: impl Fn(F, F, F) -> Rounded<F> + 'static,
) -> Operation {
    it.with(move |cpu| {
        let (r, mut results) = (&mut cpu.registers, [[0; 16]; MOST_SEGMENTS]);
        governing.require_all(&r.vectors)?;
        for (row, result) in r.vectors.rows().iter().zip(&mut results) {
            let lane = |at| function(d.lane(row, at), n.lane(row, at), m.lane(row, at));
            let values = accept::<F, N>(r, lane)?;
            *result = segment(|at| values[at]);
        }
        for (row, result) in r.vectors.rows_mut().iter_mut().zip(&results) {
            d.set(row, *result);
        }
        Some(())
    })
}

fn arithmetic(
    it: Guarded,
    mnemonic: Mnemonic,
    size: usize,
    governing: Governing,
    registers: [Z; 3],
) -> Accelerated {
    let Guarded { general, watches } = it;
    macro_rules! integers {
        ($size:expr, $sizes:tt, $type:ty, $function:expr) => {
            sized!(general, $size, $sizes, {
                integers::<$type>(
                    Guarded { general, watches },
                    governing,
                    registers,
                    $function,
                )
            })
        };
    }
    macro_rules! floats {
        ($function:expr) => {
            match (size, Guarded { general, watches }) {
                (4, it) => Ok(floats::<f32, 4>(it, governing, registers, $function)),
                (8, it) => Ok(floats::<f64, 2>(it, governing, registers, $function)),
                (_, it) => Err(it.general),
            }
        };
    }
    match mnemonic {
        And => integers!(8, [8], U, |_, n, m| n & m),
        Orr => integers!(8, [8], U, |_, n, m| n | m),
        Eor => integers!(8, [8], U, |_, n, m| n ^ m),
        Add => integers!(size, [1 2 4 8], U, |_, n, m| n.wrapping_add(m)),
        Sub => integers!(size, [1 2 4 8], U, |_, n, m| n.wrapping_sub(m)),
        Mul => integers!(size, [1 2 4 8], U, |_, n, m| n.wrapping_mul(m)),
        Mla => integers!(size, [1 2 4 8], U, |d, n, m| d.wrapping_add(n.wrapping_mul(m))),
        Smax => integers!(size, [4 8], S, |_, n, m| n.max(m)),
        Smin => integers!(size, [4 8], S, |_, n, m| n.min(m)),
        Fadd => floats!(|_, n, m| sum(n, m)),
        Fsub => floats!(|_, n, m| sum(n, -m)),
        Fmul => floats!(|_, n, m| product(n, m)),
        Fdiv => floats!(|_, n, m| quotient(n, m)),
        Fmla => floats!(|d, n, m| fused(n, m, d)),
        Fmls => floats!(|d, n, m| fused(-n, m, d)),
        Fmad => floats!(fused),
        _ => Err(general),
    }
}
