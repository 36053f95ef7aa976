//! The states that are compared, with many values at the edges of their types.

use std::fmt::Write;

use arm64_tests::machine::State;
use arm64_tests::property::constant;
use proptest::array::uniform;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

pub const MEMORY_BYTES: usize = 128;
/// How many different values the vector registers have between them.
pub const VECTORS: usize = 8;

/// All that an instruction can change.
#[derive(Clone, Debug, PartialEq)]
pub struct World {
    pub registers: State,
    pub fpcr: u64,
    pub fpsr: u64,
    pub memory: [u128; MEMORY_BYTES / 16],
}

/// AHP, DN, FZ, the rounding mode, FZ16, EBF, NEP, AH and FIZ. Those of features that the
/// processor lacks must read as zero.
pub const FPCR_BITS: u64 = 0x07c8_2007;
/// QC and the cumulative exceptions.
pub const FPSR_BITS: u64 = 0x0800_009f;

pub fn world() -> impl Strategy<Value = World> {
    let controls = |mask: u64| {
        (any::<bool>(), any::<u64>()).prop_map(
            move |(is_set, bits)| {
                if is_set { bits & mask } else { 0 }
            },
        )
    };
    let fpsr = (controls(FPSR_BITS), controls(FPSR_BITS)).prop_map(|(a, b)| a & b);
    let memory = any::<[u128; MEMORY_BYTES / 16]>().no_shrink();
    let parts = (controls(FPCR_BITS), fpsr, registers(), memory);
    parts.prop_map(|(fpcr, fpsr, registers, memory)| World {
        registers,
        fpcr,
        fpsr,
        memory,
    })
}

/// Registers draw from a few values, so that operands are often equal.
fn registers() -> impl Strategy<Value = State> {
    let scalar = prop_oneof![
        constant().prop_map(|value| value as u64),
        integer(64),
        (integer(32), any::<u64>()).prop_map(|(low, high)| low | high << 32),
        any::<u64>(),
    ];
    let general = (uniform::<_, 31>(0..6_usize), uniform::<_, 6>(scalar));
    // All vectors are of one type, which is the instruction's often enough.
    let vectors = prop_oneof![
        1 => vectors(8, integer(8)),
        1 => vectors(16, integer(16)),
        1 => vectors(32, integer(32)),
        1 => vectors(64, integer(64)),
        2 => vectors(16, float(16)),
        1 => vectors(16, bfloat()),
        2 => vectors(32, float(32)),
        2 => vectors(64, float(64)),
    ];
    // The index past the end leaves a register's bits arbitrary.
    let vector = (uniform::<_, 32>(0..=VECTORS), vectors);
    let parts = (general, vector, State::any());
    parts.prop_map(|((x_indices, scalars), (v_indices, vectors), mut state)| {
        state.x = x_indices.map(|index| scalars[index]);
        for (register, index) in state.v.iter_mut().zip(v_indices) {
            *register = vectors.get(index).copied().unwrap_or(*register);
        }
        state
    })
}

/// Vectors whose lanes of `bits` draw from a dozen values.
pub fn vectors(bits: u32, lane: BoxedStrategy<u64>) -> BoxedStrategy<[u128; VECTORS]> {
    let indices = uniform::<_, VECTORS>(vec(0..12_usize, 128 / bits as usize));
    let parts = (indices, uniform::<_, 12>(lane));
    let vectors = parts.prop_map(move |(indices, lanes)| {
        let append = |vector: u128, index: usize| vector << bits | u128::from(lanes[index]);
        indices.map(|indices| indices.into_iter().fold(0, append))
    });
    vectors.boxed()
}

/// Near zero, the signed or unsigned limits, a power of two or the width; or any.
pub fn integer(bits: u32) -> BoxedStrategy<u64> {
    let edge = prop_oneof![
        2 => select(vec![0, 1 << (bits - 1)]),
        1 => (0..bits).prop_map(|bit| 1 << bit),
        1 => (-i64::from(bits)..=bits.into()).prop_map(|count| count as u64),
        2 => any::<u64>(),
    ];
    (edge, select(&[0, 0, 1, u64::MAX]))
        .prop_map(move |(edge, step)| edge.wrapping_add(step) & u64::MAX >> (64 - bits))
        .boxed()
}

/// Zeros, subnormals, infinities, NaNs, the largest, ties, the limits of integers; or any.
pub fn float(bits: u32) -> BoxedStrategy<u64> {
    let fraction_bits = match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    };
    let ones: u64 = (1 << fraction_bits) - 1;
    let top: u64 = (1 << (bits - 1 - fraction_bits)) - 1;
    let bias = top / 2;
    let exponent = prop_oneof![
        select(vec![0, 0, 1, 2, top - 2, top - 1, top, top]),
        bias - 2..bias + 4,
        select(&[10, 15, 16, 23, 30, 31, 32, 52, 62, 63, 64])
            .prop_map(move |power| (bias + power).min(top)),
        0..=top,
    ];
    let fraction = prop_oneof![
        1 => Just(0),
        1 => select(vec![1, ones, ones - 1, ones / 2 + 1]),
        1 => (0..=ones, 0..fraction_bits).prop_map(move |(bits, shift)| bits << shift & ones),
        2 => 0..=ones,
    ];
    (0..2_u64, exponent, fraction)
        .prop_map(move |(sign, exponent, fraction)| {
            sign << (bits - 1) | exponent << fraction_bits | fraction
        })
        .boxed()
}

/// The upper halves of singles.
pub fn bfloat() -> BoxedStrategy<u64> {
    float(32).prop_map(|single| single >> 16).boxed()
}

/// What differs, and the state that led there.
pub fn difference(before: &World, native: &World, simulated: &World) -> Option<String> {
    if native == simulated {
        return None;
    }
    let mut text = String::new();
    let parts = parts(before).zip(parts(native)).zip(parts(simulated));
    for (((name, before), (_, native)), (_, simulated)) in parts {
        if native != simulated {
            write!(
                text,
                "\n  {name}: {before:#x} became {native:#x}, not {simulated:#x}"
            )
            .unwrap();
        }
    }
    Some(text)
}

/// The values of the registers that `instruction` names, and of the controls.
pub fn inputs(instruction: &str, before: &World) -> String {
    let words = instruction.split(|it: char| !it.is_ascii_alphanumeric());
    let named: Vec<_> = (words.skip(1))
        .filter_map(|word| match word.split_at_checked(1)? {
            ("w" | "x", number) => Some(format!("x{number}")),
            ("b" | "h" | "s" | "d" | "q" | "v", number) => Some(format!("v{number}")),
            _ => None,
        })
        .chain(["nzcv", "fpcr"].map(String::from))
        .collect();
    let inputs = parts(before).filter(|(name, _)| named.contains(name));
    inputs.fold(String::new(), |all, (name, value)| {
        format!("{all} {name}={value:#x}")
    })
}

fn parts(world: &World) -> impl Iterator<Item = (String, u128)> {
    let State { x, sp, v, nzcv } = world.registers;
    let numbered = |prefix| move |(place, value)| (format!("{prefix}{place}"), value);
    let others = [
        ("sp", sp),
        ("nzcv", nzcv),
        ("fpcr", world.fpcr),
        ("fpsr", world.fpsr),
    ];
    (x.map(u128::from).into_iter().enumerate().map(numbered("x")))
        .chain(v.into_iter().enumerate().map(numbered("v")))
        .chain(others.map(|(name, value)| (name.to_owned(), value.into())))
        .chain(
            world
                .memory
                .into_iter()
                .enumerate()
                .map(numbered("memory ")),
        )
}
