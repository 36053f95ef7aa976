//! Z and P registers are spilled whole, at each vector length that the processor has.

use arm64_masm::ErrorKind;
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{install, target};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::conventions::{SHAPES, callee, with_prototype};
use crate::host::{LONGEST, address_of, for_each_length};
use crate::pools::{POOLS, Pool};

const VECTORS: usize = 40;
const PREDICATES: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The destination differs from the first source, so the macro assembler adds `movprfx`.
    Subtract([usize; 3], usize),
    /// The same, with a `movprfx` that zeroes.
    SubtractOrZero([usize; 3], usize),
    Copy(usize, usize),
    CopyPredicate(usize, usize),
    Compare([usize; 2], [usize; 2]),
    /// Writes the low 128 bits, which zeroes the rest.
    Narrow(usize, usize),
    /// Stores two vectors and loads them, as lists.
    Swap(usize, usize),
    /// It has arguments on the stack, below the scalable slots.
    Call,
    Label,
}

fn step() -> impl Strategy<Value = Step> {
    let z = || prop_oneof![0..3_usize, 0..VECTORS];
    let p = || 0..PREDICATES;
    prop_oneof![
        ([z(), z(), z()], p()).prop_map(|(all, p)| Step::Subtract(all, p)),
        ([z(), z(), z()], p()).prop_map(|(all, p)| Step::SubtractOrZero(all, p)),
        (z(), z()).prop_map(|(to, from)| Step::Copy(to, from)),
        (p(), p()).prop_map(|(to, from)| Step::CopyPredicate(to, from)),
        ([p(), p()], [z(), z()]).prop_map(|(p, z)| Step::Compare(p, z)),
        (z(), z()).prop_map(|(to, from)| Step::Narrow(to, from)),
        (z(), 1..VECTORS).prop_map(|(one, distance)| Step::Swap(one, (one + distance) % VECTORS)),
        select(&[Step::Call, Step::Label]),
    ]
}

/// Loads all registers from its argument, runs the steps twice in a loop, and stores them.
fn function(steps: &[Step], pool: Pool) -> Result<Code, arm64_regalloc::Error> {
    let mut f = FunctionBuilder::new(target(), Signature::new([CType::I64], CType::Void));
    pool.apply(&mut f);
    let (memory, turns, again, slot) = (
        f.argument(0),
        f.new_w(),
        f.label(),
        f.stack_slot(2 * LONGEST),
    );
    let (z, p) = (
        [(); VECTORS].map(|()| f.new_z()),
        [(); PREDICATES].map(|()| f.new_p()),
    );
    let place = |index: usize| memory.at(mul_vl(index));
    (0..VECTORS).for_each(|index| f.ldr(z[index], place(index)));
    (0..PREDICATES).for_each(|index| f.ldr(p[index], place(8 * VECTORS + index)));
    f.mov(turns, 2);
    f.bind(again);
    for &step in steps {
        match step {
            // The second source may not be the destination of a `movprfx`.
            Step::Subtract([to, _, other], _) | Step::SubtractOrZero([to, _, other], _)
                if to == other => {}
            Step::Subtract([to, from, other], mask) => {
                f.sub_sve(z[to].b(), p[mask].merging(), z[from].b(), z[other].b());
            }
            Step::SubtractOrZero([to, from, other], mask) => {
                f.movprfx_sve(z[to].b(), p[mask].zeroing(), z[from].b());
                f.sub_sve(z[to].b(), p[mask].merging(), z[to].b(), z[other].b());
            }
            Step::Copy(to, from) => f.mov(z[to].d(), z[from].d()),
            Step::CopyPredicate(to, from) => f.mov(p[to].b(), p[from].b()),
            Step::Compare([to, mask], [a, b]) => {
                f.cmphi(p[to].b(), p[mask].zeroing(), z[a].b(), z[b].b())
            }
            Step::Narrow(to, from) => f.mov(z[to].v().b16(), z[from].v().b16()),
            Step::Swap(one, other) => {
                let (all, stored, loaded) = (
                    f.new_p(),
                    f.list([z[one], z[other]]),
                    f.list([z[other], z[one]]),
                );
                f.ptrue(all.b());
                f.st2b(stored.b().list(2), all, slot.at(0));
                f.ld2b(loaded.b().list(2), all.zeroing(), slot.at(0));
            }
            Step::Call => {
                let arguments = Vec::from_iter(SHAPES[4].parameters.iter().map(|_| slot.at(0)));
                let result = f.new_x();
                with_prototype!(SHAPES[4], |it| f.call(
                    Absolute(callee(4)),
                    it,
                    arguments,
                    result
                ));
            }
            Step::Label => {
                let next = f.label();
                f.tbz(turns, 0, next);
                f.nop();
                f.bind(next);
            }
        }
    }
    f.sub(turns, turns, 1);
    f.cbnz(turns, again);
    (0..VECTORS).for_each(|index| f.str(z[index], place(index)));
    (0..PREDICATES).for_each(|index| f.str(p[index], place(8 * VECTORS + index)));
    f.return_value(());
    f.finish()
}

fn model(steps: &[Step], memory: &[u8], length: usize) -> Vec<u8> {
    let (vectors, predicates) = memory.split_at(VECTORS * length);
    let mut z = Vec::from_iter(vectors.chunks(length).map(Vec::from));
    let bits =
        |bytes: &[u8]| Vec::from_iter((0..length).map(|at| bytes[at / 8] >> (at % 8) & 1 == 1));
    let mut p = Vec::from_iter(predicates.chunks(length / 8).map(bits));
    for &step in steps.iter().chain(steps) {
        match step {
            Step::Subtract([to, _, other], _) | Step::SubtractOrZero([to, _, other], _)
                if to == other => {}
            Step::Subtract([to, from, other], mask)
            | Step::SubtractOrZero([to, from, other], mask) => {
                let lane = |at: usize| match (p[mask][at], step) {
                    (true, _) => z[from][at].wrapping_sub(z[other][at]),
                    (false, Step::Subtract(..)) => z[from][at],
                    (false, _) => 0,
                };
                z[to] = (0..length).map(lane).collect();
            }
            Step::Copy(to, from) => z[to] = z[from].clone(),
            Step::CopyPredicate(to, from) => p[to] = p[from].clone(),
            Step::Compare([to, mask], [a, b]) => {
                p[to] = (0..length)
                    .map(|at| p[mask][at] && z[a][at] > z[b][at])
                    .collect();
            }
            Step::Narrow(to, from) => z[to] = [&z[from][..16], &vec![0; length - 16]].concat(),
            Step::Swap(one, other) => z.swap(one, other),
            Step::Call | Step::Label => {}
        }
    }
    let byte = |bits: &[bool]| {
        bits.iter()
            .rev()
            .fold(0, |all, &bit| all << 1 | u8::from(bit))
    };
    let predicates = Vec::from_iter(p.concat().chunks(8).map(byte));
    [z.concat(), predicates].concat()
}

#[test]
fn scalable_registers_equal_their_model_at_each_length() {
    if !target().features().contains(Feature::Sve) {
        let error = function(&[], Pool::ALL).err().map(|error| error.kind());
        let has_sme = target().features().contains(Feature::Sme);
        return assert_eq!(error, (!has_sme).then_some(ErrorKind::MissingFeature));
    }
    let bytes = |length| VECTORS * length + PREDICATES * length / 8;
    let memory = vec(any::<u8>(), bytes(LONGEST)).no_shrink();
    check(
        20,
        (vec(step(), 0..30), select(&POOLS), memory),
        |(steps, pool, memory)| {
            let function =
                install(&function(&steps, pool).unwrap_or_else(|error| panic!("{error}")));
            for_each_length(|length| {
                let mut memory = memory[..bytes(length as usize)].to_vec();
                let expected = model(&steps, &memory, length as usize);
                // SAFETY: it has this type, and touches only so many bytes.
                unsafe { function.call::<()>((address_of(&mut memory),)) }.unwrap();
                assert!(memory == expected, "with vectors of {length} bytes");
            });
        },
    );
}
