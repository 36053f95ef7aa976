//! Outer products, and the other instructions that update a whole tile.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::*;

use super::products::Product;
use super::za;
use crate::cpu::Registers;
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::operands::{predicate_of, size_of};

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let &[
        Operand::Tile(tile),
        rows,
        columns,
        first @ Operand::Z(n),
        ..,
    ] = context.operands
    else {
        return None;
    };
    let (number, size) = (usize::from(tile.number()), tile.element()?.bytes() as usize);
    let (rows, columns, n) = (predicate_of(rows)?, predicate_of(columns)?, n.number());
    let start = move |bytes, row, column| (row * size + number) * bytes + column * size;
    let &[_, _, _, _, Operand::Z(m)] = context.operands else {
        let is_horizontal = context.mnemonic == Addha;
        return context.compute(move |r| {
            let bytes = r.matrix.vector_bytes();
            for row in r.vectors.predicate(rows).lanes(size) {
                for column in r.vectors.predicate(columns).lanes(size) {
                    let term = r
                        .vectors
                        .element(n, size, if is_horizontal { column } else { row });
                    let (za, start) = (&mut r.matrix.za, start(bytes, row, column));
                    let sum = za::read(za, start, size).wrapping_add(term as u64);
                    za::write(za, start, size, sum);
                }
            }
        });
    };
    let factor_size = size_of(first);
    let (product, ways) = (
        Product::new(context.name(), size, factor_size)?,
        size / factor_size,
    );
    context.compute(move |r| {
        let (mut fpu, bytes) = (product.fpu(r), r.matrix.vector_bytes());
        let [a, b] = [(0, n, rows), (1, m.number(), columns)].map(|(which, vector, predicate)| {
            Factors::new(r, vector, predicate, factor_size, ways, |bits| {
                product.factor(&fpu, which, bits)
            })
        });
        for row in 0..bytes / size {
            for column in (0..bytes / size).filter(|&column| a.active[row] & b.active[column] != 0)
            {
                let (za, start) = (&mut r.matrix.za, start(bytes, row, column));
                let (a, b) = (
                    &a.values[row * ways..][..ways],
                    &b.values[column * ways..][..ways],
                );
                let sum = product.add(&mut fpu, za::read(za, start, size), a, b);
                za::write(za, start, size, sum);
            }
        }
    })
}

/// One source of an outer product, which has `ways` factors for each row or column.
struct Factors {
    /// Those that are inactive are zero.
    values: [u64; 256],
    /// For each row or column, a bit for each of its active factors.
    active: [u8; 128],
}

impl Factors {
    fn new(
        r: &Registers,
        vector: u8,
        predicate: u8,
        size: usize,
        ways: usize,
        prepare: impl Fn(u64) -> u64,
    ) -> Self {
        let (mut values, mut active) = ([0; 256], [0; 128]);
        for lane in r.vectors.predicate(predicate).lanes(size) {
            values[lane] = prepare(r.vectors.element(vector, size, lane) as u64);
            active[lane / ways] |= 1 << (lane % ways);
        }
        Self { values, active }
    }
}
