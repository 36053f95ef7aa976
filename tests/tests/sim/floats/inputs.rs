//! Operands that are hard to get right: at the edges, and related so that results are there too.
//!
//! They are made without floating-point arithmetic, to be the same on every host.

use arm64_tests::property::constant;
use proptest::prelude::*;
use proptest::sample::select;

use super::Case;

const INEXACT: u64 = 1 << 4;
/// AHP, DN, FZ and the rounding mode.
pub const CONTROLS: u64 = 0x07c0_0000;
/// FZ16, EBF, NEP, AH and FIZ.
const LATER_CONTROLS: u64 = 0x0008_2007;

/// A case whose lanes are floats of `bits`.
pub fn case(bits: u32) -> impl Strategy<Value = Case> {
    let operands = Format::new(bits).operands();
    // Half are in the default mode, where the host's arithmetic is used.
    let fpcr = prop_oneof![Just(0), prop::bits::u64::masked(CONTROLS)];
    let fpcr = (fpcr, prop::bits::u64::masked(LATER_CONTROLS)).prop_map(|(a, b)| a | b);
    let fpsr = select(&[0, 0, INEXACT]);
    let parts = ([operands.clone(), operands], constant(), fpcr, fpsr);
    parts.prop_map(move |(lanes, x2, fpcr, fpsr)| {
        let [n, m, addend] = [0, 1, 2].map(|operand| {
            let lane =
                |index: u32| u128::from(lanes[index as usize % 2][operand]) << (index * bits);
            (0..128 / bits).map(lane).sum()
        });
        Case {
            v: [addend, n, m, addend],
            x2: x2 as u64,
            fpcr,
            fpsr,
            nzcv: 0,
        }
    })
}

#[derive(Clone, Copy)]
struct Format {
    bits: u32,
    fraction_bits: u32,
    bias: i64,
}

impl Format {
    fn new(bits: u32) -> Self {
        let (fraction_bits, bias) = match bits {
            16 => (10, 15),
            32 => (23, 127),
            _ => (52, 1023),
        };
        Self {
            bits,
            fraction_bits,
            bias,
        }
    }

    /// Two sources and an addend.
    fn operands(self) -> BoxedStrategy<[u64; 3]> {
        let float = move |exponent| self.float(exponent);
        let plain = (self.exponents())
            .prop_flat_map(move |exponents| exponents.map(float))
            .boxed();
        let (one, infinity) = (self.power(0), self.power(self.bias + 1));
        let root_above_a_float = one + (2 << (self.fraction_bits / 2)) - 1;
        prop_oneof![
            17 => plain.clone(),
            // All but the last bits cancel.
            2 => (plain.clone(), self.sign(), 0..3_u64)
                .prop_map(|([n, _, addend], sign, last)| [n, n ^ sign ^ last, addend]),
            2 => (plain.clone(), float(0), self.sign())
                .prop_map(|([n, ..], m, sign)| [n, m, n ^ sign]),
            // The product rounds up to the least normal, and so underflows on Arm alone.
            1 => Just([one - 1, self.power(1 - self.bias), 0]),
            1 => plain.prop_map(move |[_, m, addend]| [root_above_a_float, m, addend]),
            // An invalid product, perhaps beside a NaN.
            1 => float(self.bias + 1).prop_map(move |addend| [infinity, 0, addend]),
        ]
        .boxed()
    }

    /// The exponents of two sources and an addend.
    fn exponents(self) -> impl Strategy<Value = [i64; 3]> {
        let precision = i64::from(self.fraction_bits);
        let apart = move |distance| {
            (self.exponent(), near(0, distance)).prop_map(|(first, gap)| (first, first + gap))
        };
        let two = || (self.exponent(), self.exponent());
        let sources = prop_oneof![
            two(),
            apart(1),
            apart(precision + 3),
            // The product, or the quotient, is at an edge.
            two().prop_map(|(first, goal)| (first, goal - first)),
            two().prop_map(|(first, goal)| (first, first - goal)),
        ];
        sources.prop_flat_map(move |(first, second)| {
            let product = first + second;
            let addend = prop_oneof![
                self.exponent(),
                near(product, 2 * precision + 3),
                near(product, 1),
            ];
            addend.prop_map(move |third| [first, second, third])
        })
    }

    /// Near a limit of this or a narrower format or of an integer, near one, or any.
    fn exponent(self) -> BoxedStrategy<i64> {
        let precision = self.fraction_bits.into();
        let limits = vec![-149, -126, -24, -14, 15, 31, 63, 127, precision];
        prop_oneof![
            2 => near(0, 3),
            2 => near(-self.bias, 1),
            1 => near(self.bias + 1, 2),
            2 => (select(limits), near(0, 1)).prop_map(|(limit, step)| limit + step),
            1 => near(0, self.bias),
        ]
        .boxed()
    }

    /// An exponent beyond the format's gives a zero or subnormal, or an infinity or NaN.
    fn float(self, exponent: i64) -> BoxedStrategy<u64> {
        let ones = (1_u64 << self.fraction_bits) - 1;
        let shifted = || (0..=ones, 0..self.fraction_bits);
        let fraction = prop_oneof![
            6 => Just(0),
            3 => ones - 1..=ones,
            1 => Just(1),
            2 => (select(vec![1, ones]), 0..self.fraction_bits)
                .prop_map(|(bits, shift)| bits << shift),
            3 => shifted().prop_map(|(bits, shift)| bits >> shift),
            3 => shifted().prop_map(|(bits, shift)| bits << shift),
            6 => 0..=ones,
        ];
        let biased = (exponent + self.bias).clamp(0, 2 * self.bias + 1) as u64;
        (self.sign(), fraction)
            .prop_map(move |(sign, fraction)| sign | biased << self.fraction_bits | fraction & ones)
            .boxed()
    }

    fn power(self, exponent: i64) -> u64 {
        ((exponent + self.bias) as u64) << self.fraction_bits
    }

    fn sign(self) -> impl Strategy<Value = u64> {
        select(vec![0, 1 << (self.bits - 1)])
    }
}

fn near(middle: i64, distance: i64) -> std::ops::RangeInclusive<i64> {
    middle - distance..=middle + distance
}
