//! The operations of several instructions give what Rust does, whichever registers are the same.

use arm64_regalloc::masm::AnyReg;
use arm64_regalloc::prelude::*;
use arm64_tests::machine::install;
use arm64_tests::property::{check, constant};
use proptest::prelude::*;
use proptest::sample::select;

use crate::pools::POOLS;
use crate::{builder, finish};

use Signedness::{Signed, Unsigned};

/// Three operands, and then the result.
type Four<T> = [T; 4];

/// Which of the four registers each of the four is.
fn aliases() -> impl Strategy<Value = Four<usize>> {
    (0..3_usize, 0..4_usize).prop_map(|(second, result)| [0, second, 2, result])
}

fn vector() -> impl Strategy<Value = u128> {
    let halves = (constant(), constant());
    let edges = halves.prop_map(|(high, low)| (high as u128) << 64 | u128::from(low as u64));
    prop_oneof![any::<u128>(), edges, Just(0)]
}

/// Runs `emit` on operands of both banks, and gives the general and the vector result. The
/// function fails unless flags that it has set before are kept, or `emit` gives a condition, which
/// is then the general result.
fn run(
    (pool, aliases, values): (usize, Four<usize>, Four<u128>),
    emit: impl FnOnce(&mut FunctionBuilder, Four<XReg>, Four<VReg>) -> Option<Cond>,
) -> (u64, u128) {
    let mut f = builder(1);
    POOLS[pool].apply(&mut f);
    let (memory, kept) = (f.argument(0), f.new_x());
    let (x, v) = ([(); 4].map(|()| f.new_x()), [(); 4].map(|()| f.new_v()));
    for index in 0..4 {
        f.ldr(x[index], memory.at(16 * index));
        f.ldr(v[index].q(), memory.at(16 * index));
    }
    let (x, v) = (aliases.map(|it| x[it]), aliases.map(|it| v[it]));
    f.cmp(memory, 0);
    if let Some(cond) = emit(&mut f, x, v) {
        f.cset(x[3], cond);
        f.cmp(memory, 0);
    }
    f.cset(kept, Cond::Hi);
    f.str(x[3], memory.at(0));
    f.str(v[3].q(), memory.at(16));
    f.return_value(kept);
    let (function, mut memory) = (install(&finish(&mut f)), values);
    // SAFETY: the code is a C function of these types, and stays within the four values.
    let kept = unsafe { function.call::<u64>((memory.as_mut_ptr(),)) };
    assert_eq!(kept.unwrap(), 1, "the flags have changed");
    (memory[0] as u64, memory[1])
}

fn inputs() -> impl Strategy<Value = (usize, Four<usize>, Four<u128>)> {
    (
        0..POOLS.len(),
        aliases(),
        proptest::array::uniform4(vector()),
    )
}

/// Adapts an operation that gives no condition.
fn plain(
    emit: impl FnOnce(&mut FunctionBuilder, Four<XReg>, Four<VReg>),
) -> impl FnOnce(&mut FunctionBuilder, Four<XReg>, Four<VReg>) -> Option<Cond> {
    |f, x, v| {
        emit(f, x, v);
        None
    }
}

macro_rules! integers {
    ($name:ident $view:ident $unsigned:ty, $signed:ty) => {
        #[test]
        fn $name() {
            check(40, inputs(), |input| {
                let [a, b, _, old] = input.1.map(|it| input.2[it] as $unsigned);
                let result = |emit: &dyn Fn(&mut FunctionBuilder, Four<Reg>)| {
                    let emit = plain(|f, x, _| emit(f, x.map(|it| it.$view().untyped())));
                    run(input, emit).0 as $unsigned
                };
                let ones = result(&|f, [a, .., rd]| f.count_ones(rd, a));
                assert_eq!(ones, a.count_ones() as $unsigned);
                let zeros = result(&|f, [a, .., rd]| f.trailing_zeros(rd, a));
                assert_eq!(zeros, a.trailing_zeros() as $unsigned);
                let rotated = a.rotate_left(b as u32);
                assert_eq!(result(&|f, [a, b, _, rd]| f.rotate_left(rd, a, b)), rotated);
                let by_constant = result(&|f, [a, .., rd]| f.rotate_left(rd, a, b as i64));
                assert_eq!(by_constant, rotated);
                for sign in [Signed, Unsigned] {
                    let remainder = result(&|f, [a, b, _, rd]| {
                        let by_zero = f.label();
                        f.checked_rem(sign, rd, a, b, by_zero);
                        f.bind(by_zero);
                    });
                    let expected = match sign {
                        _ if b == 0 => old,
                        Signed => (a as $signed).wrapping_rem(b as $signed) as $unsigned,
                        Unsigned => a % b,
                    };
                    assert_eq!(remainder, expected);
                }
            });
        }
    };
}

integers!(integers_of_32_bits w u32, i32);
integers!(integers_of_64_bits x u64, i64);

#[test]
fn signs_are_copied_and_bits_selected() {
    let sizes = select(&[Element::H, Element::S, Element::D][..]);
    check(40, (inputs(), sizes), |(input, size)| {
        let [a, b, c, _] = input.1.map(|it| input.2[it]);
        let result = |emit: &dyn Fn(&mut FunctionBuilder, Four<VReg>)| {
            run(input, plain(|f, _, v| emit(f, v))).1
        };
        let signed = result(&|f, v| {
            let [a, b, _, rd] = v.map(|it| it.scalar(size));
            f.copy_sign(rd, a, b);
        });
        let sign = 1 << (8 * size.bytes() - 1);
        assert_eq!(signed % (2 * sign), (a % sign) | (b & sign));
        let selected = result(&|f, [a, b, c, rd]| f.select_bits(rd, a, b, c));
        assert_eq!(selected, (a & b) | (!a & c));
        for (cond, expected) in [(Cond::Hi, a), (Cond::Ls, b)] {
            let selected = result(&|f, [a, b, _, rd]| f.select_vector(rd, a, b, cond));
            assert_eq!(selected, expected);
        }
        let any = run(input, |f, _, [a, ..]| Some(f.test_any_bit(a))).0;
        assert_eq!(any, u64::from(a != 0));
    });
}

#[test]
fn lanes_of_every_arrangement() {
    use Arrangement::*;
    let arrangements = select(&[V8B, V16B, V4H, V8H, V2S, V4S, V2D][..]);
    check(70, (inputs(), arrangements), |(input, lanes)| {
        let [a, b, ..] = input.1.map(|it| input.2[it]);
        let bits = 8 * lanes.element().bytes();
        let (mask, amount) = ((1 << bits) - 1, b as u32 % bits);
        let lane = |of: u128, index: u32| (of >> (index * bits)) & mask;
        let each = |compute: &dyn Fn(u128, u128) -> u128| -> u128 {
            let one = |index| (compute(lane(a, index), lane(b, index)) & mask) << (index * bits);
            (0..lanes.lanes()).map(one).sum()
        };
        let product = plain(|f, _, v| {
            let [a, b, _, rd] = v.map(|it| it.arranged(lanes));
            f.mul_lanes(rd, a, b);
        });
        assert_eq!(run(input, product).1, each(&|a, b| a * b));

        for sign in [None, Some(Signed), Some(Unsigned)] {
            let expected = each(&|a, _| match sign {
                None => a << amount,
                Some(Signed) => (((a << (128 - bits)) as i128) >> (128 - bits + amount)) as u128,
                Some(Unsigned) => a >> amount,
            });
            for constant in [None, Some(Source::from(b as i64))] {
                let shift = plain(|f, x, v| {
                    let [a, .., rd] = v.map(|it| it.arranged(lanes));
                    let amount = constant.unwrap_or(x[1].into());
                    match sign {
                        Some(sign) => f.shift_lanes_right(sign, rd, a, amount),
                        None => f.shift_lanes_left(rd, a, amount),
                    }
                });
                assert_eq!(run(input, shift).1, expected, "{sign:?} {constant:?}");
            }
        }

        let signs = plain(|f, x, v| f.sign_bits(x[3], v[0].arranged(lanes)));
        let sign = |index| (lane(a, index) >> (bits - 1) << index) as u64;
        assert_eq!(run(input, signs).0, (0..lanes.lanes()).map(sign).sum());
        let all = run(input, |f, _, v| {
            Some(f.test_all_lanes(v[0].arranged(lanes)))
        })
        .0;
        let expected = (0..lanes.lanes()).all(|index| lane(a, index) != 0);
        assert_eq!(all, u64::from(expected));
    });
}

#[test]
fn a_copy_keeps_the_old_value() {
    check(10, inputs(), |input| {
        let copies = plain(|f, x, v| {
            let (general, vector) = (f.new_copy(x[0]), f.new_copy(v[0].q()));
            f.mov(x[0], 0);
            f.mov_vector(v[0], 0);
            f.mov(AnyReg::from(x[3]), general);
            f.mov(AnyReg::from(v[3].q()), vector);
        });
        assert_eq!(run(input, copies), (input.2[0] as u64, input.2[0]));
    });
}

#[test]
fn unfit_operands_are_refused() {
    type Mistake = fn(&mut FunctionBuilder, XReg, VReg);
    let mistakes: [(Mistake, &str); 4] = [
        (|f, _, _| _ = f.new_register(CType::I128), "no register"),
        (|f, x, _| f.rotate_left(x, x, x.lsl(1)), "plain register"),
        (
            |f, _, v| f.copy_sign(v.s().untyped(), v.s().untyped(), v.d().untyped()),
            "one size",
        ),
        (
            |f, x, v| f.sign_bits(x, v.arranged(Arrangement::V1Q)),
            "cmlt",
        ),
    ];
    for (mistake, cause) in mistakes {
        let mut f = builder(1);
        let (x, v) = (f.argument(0), f.new_v());
        f.mov_vector(v, 1);
        mistake(&mut f, x, v);
        f.return_value(x);
        let error = f.finish().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.location().file(), file!());
    }
}
