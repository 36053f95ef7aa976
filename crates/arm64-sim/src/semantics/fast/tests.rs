//! Each fast path must leave what its general operation leaves, which other tests compare with a
//! processor.

use std::collections::BTreeMap;

use arm64_asm::{FeatureSet, Platform, Target};
use arm64_disasm::Instruction;
use proptest::prelude::RngCore;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::cpu::{Cpu, General};
use crate::fpu::INEXACT;
use crate::memory::Memory;
use crate::semantics::{FEATURES, Operation, Site, compile_general, decode_for_execution};
use crate::{Options, Protection};

const DATA: u64 = 0x1000;
const SIZE: usize = 512;
const WORDS: usize = 300_000;
/// Of each mnemonic with each shape of operands.
const WORDS_OF_A_FORM: usize = 2;
const STATES: usize = 24;

/// Mostly what arithmetic finds hard: the ends of the range, few bits, and equal values.
fn float(random: &mut TestRng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (choice, bits) = (random.next_u32(), random.next_u64());
    let (top, near) = ((1 << exponent_bits) - 1, u64::from(choice >> 8 & 3));
    let exponent = match choice % 32 {
        0 => near,
        1 => top - near,
        2 => top / 4 + near,
        3 => top / 2 + 30 + 32 * (near % 2) + near / 2,
        4 => u64::from(fraction_bits) * (near / 2 + 1) + near % 2,
        5 | 6 => return bits >> 63 << (exponent_bits + fraction_bits),
        _ => top / 2 - 1 + near,
    };
    let fraction = match choice >> 16 & 7 {
        0 => bits,
        1 => !0 << (bits % 2),
        _ => bits << (fraction_bits - 2),
    };
    (bits >> 63 << exponent_bits | exponent) << fraction_bits | fraction & !(!0 << fraction_bits)
}

fn vector(random: &mut TestRng, kind: usize) -> u128 {
    let mut half = || match kind % 3 {
        0 => float(random, 11, 52),
        1 => float(random, 8, 23) << 32 | float(random, 8, 23),
        _ => random.next_u64() & [!0, 0x8181_8181_8181_8181][kind / 3 % 2],
    };
    u128::from(half()) << 64 | u128::from(half())
}

fn cpu(options: Options) -> Cpu {
    // SAFETY: the memory is not shared.
    let mut memory = unsafe { Memory::new(SIZE, false) }.unwrap();
    memory.map(DATA, SIZE, Protection::ReadWrite).unwrap();
    Cpu::new(options, memory)
}

/// Registers, and the bytes of the data and of the stack. Addresses lie in and around both.
fn state(random: &mut TestRng, cpu: &Cpu, kind: usize) -> (crate::Registers, [u8; SIZE]) {
    let (mut registers, mut bytes) = (cpu.registers.clone(), [0; SIZE]);
    random.fill_bytes(&mut bytes);
    for number in 0..32 {
        let bits = random.next_u64();
        let offset = (bits >> 8) % SIZE as u64;
        let value = match bits % 8 {
            _ if number == 31 => cpu.memory.stack().start + (offset & !7),
            0 => random.next_u64() >> (offset % 64),
            1 => (offset % 16).wrapping_sub(8),
            2 => offset % 16,
            3 => cpu.memory.stack().start + offset,
            _ => DATA + offset,
        };
        registers.write(General::x(number), value);
        registers.set_v(number, vector(random, kind));
    }
    #[cfg(feature = "sve")]
    scalable::fill(random, &mut registers, kind);
    registers.fpsr = [0, INEXACT][kind / 6 % 2];
    registers.fpcr = [1 << 22, 1 << 24, 1 << 25, 0, 0, 0, 0, 0][random.next_u32() as usize % 8];
    (registers, bytes)
}

fn effect(
    operation: &Operation,
    cpu: &mut Cpu,
    (registers, bytes): &(crate::Registers, [u8; SIZE]),
) -> impl PartialEq + std::fmt::Debug + use<> {
    let (regions, mut after) = ([DATA, cpu.memory.stack().start], [[0; SIZE]; 2]);
    cpu.registers = registers.clone();
    for start in regions {
        cpu.memory.copy_in(start, bytes).unwrap();
    }
    let result = operation.run(cpu);
    for (start, bytes) in regions.into_iter().zip(&mut after) {
        cpu.memory.copy_out(start, bytes).unwrap();
    }
    #[cfg(feature = "sve")]
    let after = (after, scalable::values(&cpu.registers));
    (result, Vec::from_iter(cpu.registers.values()), after)
}

/// A word of loads and stores or of vectors, with the small offsets that stay in the memory.
fn instruction(random: &mut TestRng) -> Option<Instruction> {
    let (word, choice) = (random.next_u32(), random.next_u32());
    let word = match choice % 10 {
        0 => word & !(1 << 25 | 0xf << 18) | 1 << 27,
        1 => word & !(0b11 << 28 | 1 << 25 | 0x3f << 16) | 0b11 << 26,
        2 => word & !(1 << 25 | 0xf << 18) | 1 << 27 | 31 << 5,
        3 | 4 => word & !(0x1f << 16) | 0b111 << 25 | choice & choice >> 8 & 0b10011 << 16,
        5 => word & !(0x3f << 10 | 0b11 << 29) | 0b1111 << 25,
        // Scalar floats with one source, their comparisons, and their conversions.
        6 => word & 0x805f_e3ff & !(choice & 0x1f_e01f) | 0x1e20_0000,
        // Vectors with one source.
        7 => word & 0x60d1_f3ff | 0x0e20_0800,
        _ => word & !(1 << 31) | 0b111 << 25,
    };
    decode_for_execution(word).ok()
}

#[test]
fn fast_paths_agree_with_the_general_operations() {
    let compared = compare(FEATURES, instruction);
    assert!(compared > 800, "only {compared} words have a fast path");
}

/// Gives the number of words that were compared.
fn compare(features: FeatureSet, instruction: fn(&mut TestRng) -> Option<Instruction>) -> usize {
    let options = Options::new(Target::new(Platform::Linux, features));
    let (mut cpu, mut forms) = (cpu(options), BTreeMap::new());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let states = Vec::from_iter((0..50 * STATES).map(|kind| state(&mut random, &cpu, kind)));
    let mut states = states.iter().cycle();
    let site = Site {
        pc: DATA,
        options: &options,
    };
    let mut compared = 0;
    for instruction in (0..WORDS).filter_map(|_| instruction(&mut random)) {
        let Ok(general) = compile_general(&instruction, site) else {
            continue;
        };
        let before = general.handler_address();
        let fast = super::accelerate(general, &instruction, site);
        // A handler serves one type of closure.
        let form = (instruction.mnemonic().as_str(), fast.handler_address());
        let count = forms.entry(form).or_insert(0);
        if form.1 == before || *count == WORDS_OF_A_FORM {
            continue;
        }
        *count += 1;
        compared += 1;
        let general = compile_general(&instruction, site).unwrap();
        for state in states.by_ref().take(STATES) {
            let expected = effect(&general, &mut cpu, state);
            let found = effect(&fast, &mut cpu, state);
            assert!(found == expected, "{instruction} from {:?}", state.0);
        }
    }
    compared
}

#[cfg(feature = "sve")]
mod scalable {
    use super::*;
    use crate::cpu::scalable::Predicate;
    use crate::semantics::sve;
    use crate::{Registers, VectorLength};

    pub fn fill(random: &mut TestRng, registers: &mut Registers, kind: usize) {
        let bits = [128, 128, 256, 256, 384, 512, 640][kind % 7];
        registers.set_vector_length(VectorLength::from_bits(bits).unwrap());
        registers.vectors.settle();
        for number in 0..32 {
            registers
                .vectors
                .set_z(number, |_| vector(random, kind).to_le_bytes());
            let gaps = random.next_u64() & [0, 0, 0xaa, 1 << 8, !0][random.next_u32() as usize % 5];
            (registers.vectors).set_predicate(number % 16, Predicate([!gaps; 4]));
        }
        if kind % 11 == 0 {
            registers.set_v(kind as u8, 0);
        }
    }

    pub fn values(registers: &Registers) -> impl PartialEq + std::fmt::Debug + use<> {
        let mut vectors = registers.vectors.clone();
        vectors.settle();
        let predicates = Vec::from_iter((0..16).map(|number| vectors.predicate(number).0));
        (vectors.rows().to_vec(), predicates)
    }

    #[test]
    fn so_do_those_of_sve() {
        let compared = compare(FEATURES.union(sve::FEATURES), |random| {
            let (word, choice) = (random.next_u32(), random.next_u32());
            // Rows with few free bits need some of the others cleared, or set.
            let word = match choice % 4 {
                0 => word & !(0xf << 28 | 0x3f << 16) | (choice & 0x21 << 16),
                1 => word & !(0xf << 28) | 0x1f << 5,
                _ => word,
            };
            decode_for_execution(word & !(0xf << 25) | 0b0010 << 25).ok()
        });
        assert!(compared > 150, "only {compared} words have a fast path");
    }
}
