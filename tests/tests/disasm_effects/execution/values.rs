//! States whose values make a difference: special floats, limits, equal elements, small indices.
//!
//! Drawing from a strategy takes longer than running an instruction, so all words share these.

use arm64_disasm::effects::Register;
use proptest::prelude::*;
use proptest::sample::select;

use super::state::State;

/// The bytes that are drawn in each style. A register is a slice of them.
const RIBBON_BYTES: usize = 1024;
/// A prime, so that stepping through the states does not keep to a few styles.
const STATES: usize = 251;

/// FIZ, AH, EBF, FZ16, the rounding mode, FZ, DN and AHP. NEP stays 0.
const FPCR_BITS: u64 = 0x07c8_2003;
/// The exceptions' sticky bits, and QC.
const FPSR_BITS: u64 = 0x0800_009f;
/// The first format of each source and of the result, overflow, and small scales.
const FPMR_BITS: u64 = 0x0003_0303_c049;

/// The bytes of an element, and its values.
type Style = (usize, BoxedStrategy<u64>);

fn styles() -> Vec<Style> {
    let mut styles = vec![(8, any::<u64>().boxed()), (8, any::<u64>().boxed())];
    for bytes in [1, 2, 4, 8] {
        let sign = 1_u64 << (8 * bytes - 1);
        let limits = select(vec![0, 1, u64::MAX, sign, sign, sign - 1]);
        let indices = prop_oneof![0..4_u64, 0..128 / bytes as u64];
        styles.extend([(bytes, limits.boxed()), (bytes, indices.boxed())]);
    }
    for (bytes, fraction_bits) in [(2, 10), (2, 7), (4, 23), (8, 52)] {
        styles.push((bytes, floats(8 * bytes as u32, fraction_bits)));
    }
    styles
}

/// Zeros, denormals, infinities, both kinds of NaN, and numbers near 1 and near the limits.
fn floats(bits: u32, fraction_bits: u32) -> BoxedStrategy<u64> {
    let top = (1_u64 << (bits - 1 - fraction_bits)) - 1;
    let exponent = select(vec![0, 0, 1, top / 2, top / 2 + 3, top - 1, top, top]);
    let fraction = prop_oneof![1 => Just(0), 3 => 0..1_u64 << fraction_bits];
    let join = move |(sign, exponent, fraction): (u64, u64, u64)| {
        sign << (bits - 1) | exponent << fraction_bits | fraction
    };
    (0..2_u64, exponent, fraction).prop_map(join).boxed()
}

pub fn states(vector_bytes: usize) -> Vec<State> {
    let seed = seeded::test_seed() << 32 | (vector_bytes as u64) << 8;
    let ribbon = |((bytes, values), index): (Style, u64)| {
        let elements = seeded::values(seed | index, values).take(RIBBON_BYTES / bytes);
        Vec::from_iter(elements.flat_map(|value| value.to_le_bytes().into_iter().take(bytes)))
    };
    let ribbons = Vec::from_iter(styles().into_iter().zip(0..).map(ribbon));
    let mut choices = seeded::values(!seed, any::<u64>());
    let state = |index: usize| {
        let mut state = State::zero(vector_bytes);
        for (register, choice) in State::all_registers().zip(&mut choices) {
            // In one state of three the registers have different styles.
            let style = if index % 3 == 0 {
                choice >> 48
            } else {
                index as u64
            };
            fill(
                &mut state,
                register,
                &ribbons[style as usize % ribbons.len()],
                choice,
            );
        }
        state
    };
    (0..STATES).map(state).collect()
}

/// Bytes for the arena.
pub fn memory(bytes: usize) -> Vec<u8> {
    let words = seeded::values(seeded::test_seed(), any::<u64>());
    words.flat_map(u64::to_le_bytes).take(bytes).collect()
}

fn fill(state: &mut State, register: Register, ribbon: &[u8], choice: u64) {
    let (kind, bits) = (choice % 8, choice >> 3);
    let prefix = (1 << (bits % state.vector_bytes as u64)) - 1_u64;
    let value = match (register, kind) {
        (Register::Flags, _) => bits & 0xf000_0000,
        (Register::Fpcr | Register::Fpsr, 0 | 1) => 0,
        (Register::Fpcr, _) => bits & FPCR_BITS,
        (Register::Fpsr, 2..6) => 0,
        (Register::Fpsr, _) => bits & FPSR_BITS,
        (Register::Fpmr, _) => bits & FPMR_BITS,
        (Register::P(_) | Register::Ffr, 0 | 1) => u64::MAX,
        (Register::P(_), 2) => 0,
        (Register::P(_), 3) | (Register::Ffr, _) => prefix,
        (Register::P(_), 4) => bits & bits >> 7 & bits >> 19,
        (Register::P(_), _) => choice.rotate_right(3),
        _ => {
            let start = bits as usize % (RIBBON_BYTES / 16) * 8;
            for chunk in state.bytes_mut(register).chunks_mut(RIBBON_BYTES / 2) {
                chunk.copy_from_slice(&ribbon[start..][..chunk.len()]);
            }
            return;
        }
    };
    let bytes = state.bytes_mut(register);
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
