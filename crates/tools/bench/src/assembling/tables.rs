//! The operands of the workloads, made before any timing.

use arm64_bits::{LogicalImmediate, Width};
use proptest::prelude::*;

const SEED: u64 = 1;

/// The blocks of 16 instructions in `straight`.
pub const STRAIGHT_BLOCKS: usize = 62_500;
/// The blocks of 8 instructions in `branchy`.
pub const BRANCHY_BLOCKS: usize = 125_000;
/// The functions of 20 instructions in `tiny`.
pub const TINY_FUNCTIONS: usize = 100_000;
/// The functions in `framed-masm`, and the blocks of 8 instructions in each.
pub const FRAMED_FUNCTIONS: usize = 2000;
pub const FRAMED_BLOCKS: usize = 64;
/// The groups of 8 operations in `macro`.
pub const MACRO_GROUPS: usize = 31_250;
/// How many groups on every 16th `tbz` of `macro` goes.
pub const FAR_GROUPS: usize = 2048;

/// The operands of one instruction, so that no check is shared between two. `R` and `D` are an
/// assembler's types of general and floating-point register.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Row<R, D> {
    pub mask: u64,
    pub d: R,
    pub n: R,
    pub m: R,
    pub a: R,
    pub fd: D,
    pub fn_: D,
    pub fm: D,
    /// 0 to 63.
    pub shift: u8,
    /// 0, 16, 32 or 48.
    pub half_shift: u8,
    /// 0 to 15.
    pub hops: u8,
    pub half: u16,
    pub imm12: u16,
    pub offset: u16,
    pub pair_offset: i16,
}

/// The workloads go round this table, which fits in the second-level cache.
pub type Blocks<R, D> = Box<[[Row<R, D>; 16]; 256]>;

/// The table, with each register made from its number.
pub fn blocks<R: Copy, D: Copy>(
    general: impl Fn(u8) -> R,
    float: impl Fn(u8) -> D,
) -> Blocks<R, D> {
    let mask = (0..1_u32 << 13).prop_filter_map("a reserved encoding", |bits| {
        LogicalImmediate::from_bits(bits, Width::W64)
    });
    let registers = (0..31_u8, 0..31_u8, 0..31_u8, 1..31_u8);
    let floats = (0..32_u8, 0..32_u8, 0..32_u8);
    let small = (0..64_u8, 0..4_u8, 0..16_u8);
    let large = (any::<u16>(), 0..4096_u16, 0..4096_u16, -64..64_i16);
    let fields = seeded::values(SEED, (mask, registers, floats, small, large));
    let mut rows = fields.map(|(mask, (d, n, m, d_to_a), (fd, fn_, fm), small, large)| {
        let (shift, halfword, hops) = small;
        let (half, imm12, slot, pair_slot) = large;
        Row {
            mask: mask.value(),
            d: general(d),
            n: general(n),
            m: general(m),
            a: general((d + d_to_a) % 31),
            fd: float(fd),
            fn_: float(fn_),
            fm: float(fm),
            shift,
            half_shift: halfword * 16,
            hops,
            half,
            imm12,
            offset: slot * 8,
            pair_offset: pair_slot * 8,
        }
    });
    let mut next = |_| rows.next().expect("the values never end");
    Box::new(std::array::from_fn(|_| std::array::from_fn(&mut next)))
}

/// The table as `peers/tables.h` reads it: each field as 8 bytes.
pub(super) fn blocks_for_cpp() -> Vec<u8> {
    let fields = |row: &Row<u8, u8>| {
        let small = [
            row.d,
            row.n,
            row.m,
            row.a,
            row.fd,
            row.fn_,
            row.fm,
            row.shift,
            row.half_shift,
            row.hops,
        ];
        let large = [row.half, row.imm12, row.offset].map(i64::from);
        [row.mask as i64]
            .into_iter()
            .chain(small.map(i64::from))
            .chain(large)
            .chain([row.pair_offset.into()])
    };
    blocks(|n| n, |n| n)
        .as_flattened()
        .iter()
        .flat_map(fields)
        .flat_map(i64::to_le_bytes)
        .collect()
}

/// The operands of one group of `macro`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Group<R, D> {
    /// For `mov`, `add`, `and` and `cmp`.
    pub constants: [i64; 4],
    pub offset: i64,
    pub double: f64,
    pub d: R,
    pub n: R,
    pub fd: D,
    pub bit: u8,
}

/// A group for each of the workload's, so that no predictor learns their sizes.
pub fn groups<R, D>(general: impl Fn(u8) -> R, float: impl Fn(u8) -> D) -> Vec<Group<R, D>> {
    let constants = std::array::from_fn(|_| constant());
    let numbers = (constants, -1_i64 << 24..1 << 24, 0..1_u64 << 53, 0..64_u8);
    let registers = (0..16_u8, 0..16_u8, 0..31_u8);
    let fields = seeded::values(SEED, (numbers, registers)).take(MACRO_GROUPS);
    let group = |((constants, offset, significand, bit), (d, n, fd))| Group {
        constants,
        offset,
        double: significand as f64 / 1024.0,
        d: general(d),
        n: general(n),
        fd: float(fd),
        bit,
    };
    fields.map(group).collect()
}

/// Every length from 1 to 64 bits is as likely as another, and a quarter are negated.
fn constant() -> impl Strategy<Value = i64> {
    let parts = (any::<u64>(), 0..64_u32, prop::bool::weighted(0.25));
    parts.prop_map(|(bits, unused, is_negated)| {
        let value = ((bits | 1 << 63) >> unused) as i64;
        if is_negated {
            value.wrapping_neg()
        } else {
            value
        }
    })
}

pub(super) fn groups_for_cpp() -> Vec<u8> {
    let fields = |group: Group<u8, u8>| {
        let small = [group.d, group.n, group.fd, group.bit].map(i64::from);
        group
            .constants
            .into_iter()
            .chain([group.offset, group.double.to_bits() as i64])
            .chain(small)
    };
    groups(|n| n, |n| n)
        .into_iter()
        .flat_map(fields)
        .flat_map(i64::to_le_bytes)
        .collect()
}
