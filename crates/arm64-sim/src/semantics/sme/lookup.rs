//! The look-up table ZT0.

use arm64_asm::operand::{Operand, TablePart};
use arm64_disasm::Mnemonic::*;

use super::lists::Vectors;
use super::za;
use crate::cpu::General;
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::memory::Address;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{LookupTable, Mem, Reg, ZLane};
    match (context.mnemonic, context.operands) {
        (Zero, [LookupTable(_)]) => context.compute(|r| r.matrix.zt0 = [0; 64]),
        (Ldr | Str, &[LookupTable(_), Mem(address)]) => {
            let (address, is_load) = (
                Address::new(address, context.options)?,
                context.mnemonic == Ldr,
            );
            context.access(move |cpu| {
                let (start, mut table) =
                    (address.value(&cpu.registers, 0)?, cpu.registers.matrix.zt0);
                match is_load {
                    true => cpu.read(start, &mut table)?,
                    false => cpu.write(start, &table)?,
                }
                cpu.registers.matrix.zt0 = table;
                Ok(())
            })
        }
        (Movt, &[Reg(t), Operand::TablePart(TablePart::Bytes(start))]) => {
            let t = General::from(t);
            context.compute(move |r| r.write(t, za::read(&r.matrix.zt0, start as usize, 8)))
        }
        (Movt, &[Operand::TablePart(TablePart::Bytes(start)), Reg(t)]) => {
            context.compute(move |r| {
                let value = r.get(t);
                za::write(&mut r.matrix.zt0, start as usize, 8, value);
            })
        }
        // A vector has more indices than there are elements to fill, and the lane says which to use.
        (Luti2 | Luti4, &[d, LookupTable(_), ZLane(n)]) => {
            let (d, index_bits) = (
                Vectors::new(d)?,
                if context.mnemonic == Luti2 { 2 } else { 4 },
            );
            let part = n.index() as usize % (8 * d.size / (index_bits * d.count));
            context.compute(move |r| {
                let (table, count) = (r.matrix.zt0, r.vectors.count(d.size));
                d.fill(&mut r.vectors, &mut |vectors, index, lane| {
                    let bit = ((part * d.count + index) * count + lane) * index_bits;
                    let byte = vectors.element(n.register().number(), 1, bit / 8) as usize;
                    za::read(&table, 4 * ((byte >> (bit % 8)) % (1 << index_bits)), 4).into()
                });
            })
        }
        _ => None,
    }
}
