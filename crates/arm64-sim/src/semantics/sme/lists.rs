//! SME2's instructions on lists of Z registers.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::*;

use crate::cpu::VectorFile;
use crate::fpu::{Format, Fpu};
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::semantics::sve::Context;
use crate::semantics::sve::float::{self, convert, format_of};
use crate::semantics::sve::integer::single::Work;
use crate::semantics::sve::operands::size_of;
use crate::semantics::vector::{named_rounding, with_fpu};

/// A list of Z registers, or one that stands for every member of a list.
#[derive(Clone, Copy)]
pub(super) struct Vectors {
    first: u8,
    stride: u8,
    pub count: usize,
    /// The bytes of an element.
    pub size: usize,
}

impl Vectors {
    pub fn new(operand: Operand) -> Option<Self> {
        let (first, stride, count) = match operand {
            Operand::Z(register) => (register, 0, 1),
            Operand::ZList(list) => (list.first(), list.stride() as u8, list.count() as usize),
            _ => return None,
        };
        Some(Self {
            first: first.number(),
            stride,
            count,
            size: size_of(operand),
        })
    }

    /// The number of the register with this index.
    #[inline(always)]
    pub fn get(self, index: usize) -> u8 {
        (self.first + self.stride * index as u8) % 32
    }

    #[inline(always)]
    pub fn element(self, vectors: &VectorFile, index: usize, lane: usize) -> u64 {
        vectors.element(self.get(index), self.size, lane) as u64
    }

    fn integer(self, vectors: &VectorFile, index: usize, lane: usize, is_signed: bool) -> i128 {
        match self.element(vectors, index, lane) {
            bits if is_signed => sign_extend(bits, 8 * self.size as u32).into(),
            bits => bits.into(),
        }
    }

    /// Sets each element of each register to its `value`, once all are known.
    pub fn fill(
        self,
        vectors: &mut VectorFile,
        value: &mut dyn FnMut(&VectorFile, usize, usize) -> u128,
    ) {
        let mut results = [[0; 16]; 4];
        for (index, result) in results[..self.count].iter_mut().enumerate() {
            *result = vectors.collect(self.size, &mut |vectors, lane| value(vectors, index, lane));
        }
        for (index, result) in results[..self.count].iter().enumerate() {
            vectors.set_z(self.get(index), |segment| result[segment].to_le_bytes());
        }
    }
}

/// The element in one lane of the result's register with an index.
type Elementwise = Box<dyn Fn(&mut Fpu, &VectorFile, usize, usize) -> u128>;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let lists = Vec::from_iter(context.operands.iter().filter_map(|&it| Vectors::new(it)));
    let (d, n, m) = (*lists.first()?, *lists.get(1)?, *lists.last()?);
    let format = match context.name().starts_with("bf") && n.size == 2 {
        true => Format::BFLOAT,
        false => format_of(n.size),
    };
    let function = permutation(context, d, n, m).or_else(|| match d.size == n.size {
        true => arithmetic(context, d, n, m),
        false => resizing(context, d, n),
    })?;
    let least_bytes = usize::from(matches!(context.mnemonic, Zip | Uzp)) * d.count * d.size;
    context.compute_if_length_holds(least_bytes, move |r| {
        with_fpu(r, format, |r, fpu| {
            d.fill(&mut r.vectors, &mut |vectors, index, lane| {
                function(fpu, vectors, index, lane)
            });
        });
    })
}

fn permutation(context: &Context, d: Vectors, n: Vectors, m: Vectors) -> Option<Elementwise> {
    // Two sources are named apart, and four as a list.
    let source = move |index| {
        if n.count == 1 && index == 1 {
            m.first
        } else {
            n.get(index)
        }
    };
    Some(match (context.mnemonic, context.operands) {
        (Zip, _) => Box::new(move |_, vectors, index, lane| {
            let position = index * vectors.count(d.size) + lane;
            vectors.element(source(position % d.count), d.size, position / d.count)
        }),
        (Uzp, _) => Box::new(move |_, vectors, index, lane| {
            let (position, count) = (lane * d.count + index, vectors.count(d.size));
            vectors.element(source(position / count), d.size, position % count)
        }),
        (Sel, &[_, Operand::Pn(g), ..]) => Box::new(move |_, vectors, index, lane| {
            let active = vectors
                .predicate(g.number())
                .counted(index, vectors.length());
            let chosen = if active.get(lane * d.size) { n } else { m };
            chosen.element(vectors, index, lane).into()
        }),
        _ => return None,
    })
}

fn arithmetic(context: &Context, d: Vectors, n: Vectors, m: Vectors) -> Option<Elementwise> {
    let mnemonic = context.mnemonic;
    if let Some(convert) = convert::function(mnemonic, d.size, n.size) {
        return Some(Box::new(move |fpu, vectors, index, lane| {
            convert(fpu, n.element(vectors, index, lane)).into()
        }));
    }
    if let Some(rounding) = named_rounding(mnemonic) {
        return Some(Box::new(move |fpu, vectors, index, lane| {
            (fpu.round_to_whole(n.element(vectors, index, lane), rounding)).into()
        }));
    }
    if let Some(function) = float::function(mnemonic) {
        return Some(Box::new(move |fpu, vectors, index, lane| {
            let [d, n, m] = [d, n, m].map(|it| it.element(vectors, index, lane));
            function(fpu, n, m, d).into()
        }));
    }
    let work = Work::of(mnemonic)?;
    Some(Box::new(move |_, vectors, index, lane| {
        let [old, a, b] = [d, n, m].map(|it| it.integer(vectors, index, lane, work.is_signed));
        let b = match mnemonic {
            Srshl | Urshl => m.integer(vectors, index, lane, true).clamp(-127, 127),
            _ => b,
        };
        work.apply(d.size, old, a, b).into()
    }))
}

/// Narrows several vectors into one, or widens each vector into two. If the name ends in `n` or
/// `l` the narrow elements are interleaved, and otherwise they are in order.
fn resizing(context: &Context, d: Vectors, n: Vectors) -> Option<Elementwise> {
    let is_interleaved = context.name().ends_with(['n', 'l']);
    let origin = move |vectors: &VectorFile, index: usize, lane: usize| {
        let count = vectors.count(d.size.max(n.size));
        match (d.size < n.size, is_interleaved) {
            (true, true) => (lane % n.count, lane / n.count),
            (true, false) => (lane / count, lane % count),
            (false, true) => (index / 2, 2 * lane + index % 2),
            (false, false) => (index / 2, index % 2 * count + lane),
        }
    };
    if let Some(convert) = convert::function(context.mnemonic, d.size, n.size) {
        return Some(Box::new(move |fpu, vectors, index, lane| {
            let (index, lane) = origin(vectors, index, lane);
            convert(fpu, n.element(vectors, index, lane)).into()
        }));
    }
    let amount = match context.operands.last()? {
        Operand::Imm(amount) => amount.value().into(),
        _ => 0,
    };
    let work = Work::of(context.mnemonic)?;
    Some(Box::new(move |_, vectors, index, lane| {
        let (index, lane) = origin(vectors, index, lane);
        let value = n.integer(vectors, index, lane, work.is_signed);
        work.apply(d.size, 0, value, amount).into()
    }))
}
