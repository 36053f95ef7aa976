//! The instructions that make, combine and test predicates.

use arm64_asm::operand::{Inactive, Operand};
use arm64_disasm::Mnemonic::{self, *};

use super::Context;
use super::counts::by_pattern;
use super::operands::{predicate_of, size_of};
use crate::cpu::scalable::{ALL_ACTIVE, FFR, Predicate};
use crate::cpu::{General, VectorFile};
use crate::semantics::Operation;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{P, PList, Pattern, Pn, PnLane, PredicateElement, Z, ZLane};
    let size = context.operands.first().map_or(1, |&first| size_of(first));
    let copy =
        |to, from| context.compute(move |r| r.vectors.set_predicate(to, r.vectors.predicate(from)));
    match (context.mnemonic, context.operands) {
        (Setffr, []) => copy(FFR, ALL_ACTIVE),
        (Wrffr, &[P(n)]) => copy(FFR, n.number()),
        (Rdffr, &[P(d)]) => copy(d.number(), FFR),
        (Ptest, &[P(g), P(n)]) => context.compute(move |r| {
            r.flags = (r.vectors.predicate(n.number())).flags(r.vectors.predicate(g.number()));
        }),
        (Ptrue | Ptrues, &[P(d), Pattern(pattern)]) => {
            let sets_flags = context.mnemonic == Ptrues;
            context.compute(move |r| {
                let result = Predicate::leading(by_pattern(pattern, r.vectors.count(size)), size);
                r.vectors.set_predicate(d.number(), result);
                if sets_flags {
                    r.flags = result.flags(result);
                }
            })
        }
        (Ptrue, &[Pn(d)]) => set(context, d.number(), move |_| {
            Predicate::counter(0..1, 1, size)
        }),
        (Pfalse, &[P(d)]) => set(context, d.number(), |_| Predicate::NONE),
        (Pext, &[d, PnLane(n)]) => {
            let (first, count) = match d {
                PList(list) => (list.first().number(), 2),
                _ => (predicate_of(d)?, 1),
            };
            context.compute(move |r| {
                let counter = r.vectors.predicate(n.register().number());
                for index in 0..count {
                    let vector = usize::from(n.index() as u8 * count + index);
                    let mask = counter.counted(vector, r.vectors.length()).of_size(size);
                    r.vectors.set_predicate((first + index) % 16, mask);
                }
            })
        }
        (Psel, &[P(d), P(n), PredicateElement(chosen)]) => {
            let (m, select) = (
                chosen.register(),
                General::from(chosen.selector().register()),
            );
            let offset = *chosen.selector().offsets().start() as usize;
            let size = size_of(P(m));
            context.compute(move |r| {
                let lane = (r.read(select) as usize + offset) % r.vectors.count(size);
                let result = match r.vectors.predicate(m.number()).get(lane * size) {
                    true => r.vectors.predicate(n.number()),
                    false => Predicate::NONE,
                };
                r.vectors.set_predicate(d.number(), result);
            })
        }
        (Pmov, &[P(d), Z(n)]) => from_vector(context, d.number(), size, n.number(), 0),
        (Pmov, &[P(d), ZLane(n)]) => from_vector(
            context,
            d.number(),
            size,
            n.register().number(),
            n.index() as usize,
        ),
        (Pmov, &[Z(d), n]) => to_vector(context, d.number(), 0, n),
        (Pmov, &[ZLane(d), n]) => to_vector(context, d.register().number(), d.index() as usize, n),
        _ => governed(context, size),
    }
}

/// Sets the predicate `d`, and leaves the flags.
pub(super) fn set(
    context: &Context,
    d: u8,
    value: impl Fn(&VectorFile) -> Predicate + 'static,
) -> Option<Operation> {
    context.compute(move |r| r.vectors.set_predicate(d, value(&r.vectors)))
}

/// A vector holds packed predicates, with a bit for each element. `part` says which is meant.
fn from_vector(context: &Context, d: u8, size: usize, n: u8, part: usize) -> Option<Operation> {
    set(context, d, move |vectors| {
        let count = vectors.count(size);
        Predicate::from_fn(count, size, |lane| {
            let bit = part * count + lane;
            vectors.element(n, 1, bit / 8) >> (bit % 8) & 1 == 1
        })
    })
}

/// Writing the first part clears the rest.
fn to_vector(context: &Context, d: u8, part: usize, n: Operand) -> Option<Operation> {
    let (size, n) = (size_of(n), predicate_of(n)?);
    context.compute(move |r| {
        let (predicate, count) = (r.vectors.predicate(n), r.vectors.count(size));
        r.vectors.fill(d, 1, &mut |vectors, byte| {
            let old = if part == 0 {
                0
            } else {
                vectors.element(d, 1, byte)
            };
            (0..8).fold(old, |all, bit| {
                match (8 * byte + bit).checked_sub(part * count) {
                    Some(lane) if lane < count => {
                        all & !(1 << bit) | u128::from(predicate.get(lane * size)) << bit
                    }
                    _ => all,
                }
            })
        });
    })
}

/// The instructions with a destination, a governing predicate, and up to two sources.
fn governed(context: &Context, size: usize) -> Option<Operation> {
    let mnemonic = context.mnemonic;
    let numbers: Option<Vec<_>> = context
        .operands
        .iter()
        .map(|&it| predicate_of(it))
        .collect();
    let [d, g, n, m] = match *numbers? {
        [d, g] => [d, g, FFR, FFR],
        // The third source of `brka` and `brkb` is what they merge with.
        [d, g, n] => [d, g, n, d],
        [d, g, n, m] => [d, g, n, m],
        _ => return None,
    };
    let merges = matches!(context.operands[1],
        Operand::Governing(it) if it.inactive() == Inactive::Merged);
    let function = function(mnemonic, merges)?;
    let sets_flags = context.name().ends_with('s') || matches!(mnemonic, Pfirst | Pnext);
    let tested = if mnemonic == Brkns { ALL_ACTIVE } else { g };
    context.compute(move |r| {
        let [g, n, m, tested] = [g, n, m, tested].map(|it| r.vectors.predicate(it).of_size(size));
        let result = function(g, n, m);
        r.vectors.set_predicate(d, result);
        if sets_flags {
            r.flags = result.flags(tested);
        }
    })
}

type Function = fn(Predicate, Predicate, Predicate) -> Predicate;

fn function(mnemonic: Mnemonic, merges: bool) -> Option<Function> {
    Some(match mnemonic {
        And | Ands => |g, n, m| g & n & m,
        Bic | Bics => |g, n, m| g & n & !m,
        Eor | Eors => |g, n, m| g & (n ^ m),
        Orr | Orrs => |g, n, m| g & (n | m),
        Orn | Orns => |g, n, m| g & (n | !m),
        Nor | Nors => |g, n, m| g & !(n | m),
        Nand | Nands => |g, n, m| g & !(n & m),
        Sel => |g, n, m| g & n | !g & m,
        Rdffr | Rdffrs => |g, ffr, _| g & ffr,
        Brka if merges => |g, n, old| until(g, n, 1) | old & !g,
        Brkb if merges => |g, n, old| until(g, n, 0) | old & !g,
        Brka | Brkas => |g, n, _| until(g, n, 1),
        Brkb | Brkbs => |g, n, _| until(g, n, 0),
        Brkpa | Brkpas => |g, n, m| unless_broken(g, n, until(g, m, 1)),
        Brkpb | Brkpbs => |g, n, m| unless_broken(g, n, until(g, m, 0)),
        Brkn | Brkns => unless_broken,
        Pfirst => |g, n, _| n | until(g, g, 1),
        Pnext => |g, n, _| {
            let later = g & !Predicate::below(n.last().map_or(0, |last| last + 1));
            until(later, later, 1)
        },
        _ => return None,
    })
}

/// The active elements before the first that `breaks`, and with `extra` as 1 that one too.
fn until(active: Predicate, breaks: Predicate, extra: usize) -> Predicate {
    let first = (active & breaks).first();
    first.map_or(active, |first| active & Predicate::below(first + extra))
}

/// `next`, if the last active element of `previous` is true.
fn unless_broken(active: Predicate, previous: Predicate, next: Predicate) -> Predicate {
    match active.last() {
        Some(last) if previous.get(last) => next,
        _ => Predicate::NONE,
    }
}
