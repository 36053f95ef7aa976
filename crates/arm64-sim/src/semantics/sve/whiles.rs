//! The instructions that make a loop's predicate from its counter, and that end a loop.

use std::ops::Range;

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::Context;
use super::counts::vectors_spanned;
use super::operands::size_of;
use crate::cpu::scalable::{Predicate, flags};
use crate::cpu::{General, Registers};
use crate::semantics::Operation;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{P, PList, Pn, Reg};
    let (first, n, m) = match *context.operands {
        [Reg(n), Reg(m)] if matches!(context.mnemonic, Ctermeq | Ctermne) => {
            return terminate(context, n.into(), m.into());
        }
        [first, Reg(n), Reg(m), ..] => (first, General::from(n), General::from(m)),
        _ => return None,
    };
    let size = size_of(first);
    if let (Whilewr | Whilerw, P(d)) = (context.mnemonic, first) {
        return conflict_free(context, d.number(), size, n, m);
    }
    let condition = Condition::of(context.mnemonic, n, m)?;
    // The part of the active elements that lies in the vector with this index.
    let mask = move |active: &Range<usize>, count: usize, vector: usize| {
        let [start, end] = [active.start, active.end].map(|at| at.saturating_sub(vector * count));
        Predicate::leading(end, size) & !Predicate::below(start * size)
    };
    match first {
        P(d) => context.compute(move |r| {
            let count = r.vectors.count(size);
            let active = condition.evaluate(r, count);
            (r.vectors).set_predicate(d.number(), mask(&active, count, 0));
        }),
        PList(pair) => context.compute(move |r| {
            let count = r.vectors.count(size);
            let active = condition.evaluate(r, 2 * count);
            for vector in 0..2 {
                let number = pair.first().number() + vector as u8;
                (r.vectors).set_predicate(number, mask(&active, count, vector));
            }
        }),
        Pn(d) => {
            let vectors = vectors_spanned(*context.operands.last()?)?;
            context.compute(move |r| {
                let count = vectors * r.vectors.count(size);
                let counter = Predicate::counter(condition.evaluate(r, count), count, size);
                r.vectors.set_predicate(d.number(), counter);
            })
        }
        _ => None,
    }
}

/// A comparison of a counter with a limit, as if both were unsigned and the counter went up.
#[derive(Clone, Copy)]
struct Condition {
    counter: General,
    limit: General,
    /// The bits to flip in both to make that so.
    flipped: u64,
    is_inclusive: bool,
    /// The counter goes down, from the last element.
    descends: bool,
}

impl Condition {
    fn of(mnemonic: Mnemonic, counter: General, limit: General) -> Option<Self> {
        let (is_signed, descends) = match mnemonic {
            Whilelt | Whilele => (true, false),
            Whilelo | Whilels => (false, false),
            Whilegt | Whilege => (true, true),
            Whilehi | Whilehs => (false, true),
            _ => return None,
        };
        Some(Self {
            counter,
            limit,
            flipped: u64::from(is_signed) << (counter.bits() - 1)
                ^ (u64::from(descends) * counter.mask),
            is_inclusive: matches!(mnemonic, Whilele | Whilels | Whilege | Whilehs),
            descends,
        })
    }

    /// Which of `count` elements are active. It sets the flags for them.
    #[inline(always)]
    fn evaluate(self, r: &mut Registers, count: usize) -> Range<usize> {
        let counter = r.read(self.counter) ^ self.flipped;
        let steps = match r.read(self.limit) ^ self.flipped {
            // The counter wraps around, and so never passes the limit.
            limit if self.is_inclusive && limit == self.limit.mask => u64::MAX,
            limit => (limit + u64::from(self.is_inclusive)).saturating_sub(counter),
        };
        let active = steps.min(count as u64) as usize;
        let (any, all) = (active != 0, active == count);
        if self.descends {
            r.flags = flags(all, any, any);
            return count - active..count;
        }
        r.flags = flags(any, any, all);
        0..active
    }
}

/// `whilewr` and `whilerw`: the elements that can be accessed at two addresses without a hazard.
fn conflict_free(
    context: &Context,
    d: u8,
    size: usize,
    n: General,
    m: General,
) -> Option<Operation> {
    let is_symmetric = context.mnemonic == Whilerw;
    context.compute(move |r| {
        let (n, m, count) = (r.read(n), r.read(m), r.vectors.count(size));
        let distance = if is_symmetric {
            m.abs_diff(n)
        } else {
            m.saturating_sub(n)
        };
        let active = match distance / size as u64 {
            0 => count,
            elements => elements.min(count as u64) as usize,
        };
        r.vectors.set_predicate(d, Predicate::leading(active, size));
        r.flags = flags(true, true, active == count);
    })
}

fn terminate(context: &Context, n: General, m: General) -> Option<Operation> {
    let ends_if_equal = context.mnemonic == Ctermeq;
    context.compute(move |r| {
        let (ends, carry) = (
            (r.read(n) == r.read(m)) == ends_if_equal,
            r.flags & 0b0010 != 0,
        );
        r.flags = r.flags & 0b0110 | u8::from(ends) << 3 | u8::from(!ends && !carry);
    })
}
