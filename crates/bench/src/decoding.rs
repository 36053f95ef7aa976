//! The workloads that decode real code: the `.text` of AArch64 libc.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::hint::black_box;
use std::mem::discriminant;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction};

use crate::Measurement;
use crate::race::race;

const LIBC: &str = "/usr/aarch64-linux-gnu/lib/libc.so.6";

fn libc_words() -> Result<Vec<u32>> {
    let file = std::fs::read(LIBC).with_context(|| {
        format!("cannot read {LIBC}; on Debian, run `apt-get install libc6-arm64-cross`")
    })?;
    let elf = object::File::parse(&*file)?;
    let text = elf.section_by_name(".text").context("libc has no .text")?;
    let (words, _) = text.data()?.as_chunks();
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}

/// What a workload does with each decoded instruction.
trait Consumer: Default {
    fn consume(&mut self, instruction: &impl Display);
}

#[derive(Default)]
struct Discard;

impl Consumer for Discard {
    #[inline(always)]
    fn consume(&mut self, instruction: &impl Display) {
        black_box(instruction);
    }
}

#[derive(Default)]
struct Print(String);

impl Consumer for Print {
    #[inline(always)]
    fn consume(&mut self, instruction: &impl Display) {
        self.0.clear();
        write!(self.0, "{instruction}").unwrap();
        black_box(&self.0);
    }
}

fn decode_all<C: Consumer>(words: &[u32]) {
    let mut consumer = C::default();
    for &word in words {
        if let Ok(instruction) = &arm64_disasm::decode(word) {
            consumer.consume(instruction);
        }
    }
}

fn compare<C: Consumer>(words: &[u32]) -> Vec<Measurement> {
    let mut ours = || decode_all::<C>(words);
    let mut yaxpeax = || {
        let (mut consumer, decoder) = (C::default(), InstDecoder::default());
        let mut instruction = Instruction::default();
        for word in words {
            let bytes = word.to_le_bytes();
            if decoder
                .decode_into(&mut instruction, &mut U8Reader::new(&bytes))
                .is_ok()
            {
                consumer.consume(&instruction);
            }
        }
    };
    let mut disarm64 = || {
        let mut consumer = C::default();
        for &word in words {
            if let Some(opcode) = &disarm64::decoder::decode(word) {
                consumer.consume(opcode);
            }
        }
    };
    let [ours, yaxpeax, disarm64] = race(words.len(), [&mut ours, &mut yaxpeax, &mut disarm64]);
    vec![
        Measurement::new("yaxpeax", yaxpeax, ours),
        Measurement::new("disarm64", disarm64, ours),
    ]
}

/// The least that it costs to branch on each instruction's kind: an indirect call, chosen by the
/// top 11 bits, of a function that does nothing. Each list of operand types has its own.
fn floor(words: &[u32]) -> Measurement {
    fn nothing<const N: u32>() -> u32 {
        N
    }
    macro_rules! four_each {
        ($($n:literal)*) => {
            [$(nothing::<$n>, nothing::<{ $n + 16 }>, nothing::<{ $n + 32 }>, nothing::<{ $n + 48 }>),*]
        };
    }
    let functions: [fn() -> u32; 64] = four_each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    let (mut table, mut kinds) = ([functions[0]; 2048], HashMap::new());
    for instruction in words.iter().flat_map(|&word| arm64_disasm::decode(word)) {
        let types = Vec::from_iter(instruction.operands().iter().map(discriminant));
        let next = functions[kinds.len() % functions.len()];
        table[instruction.word() as usize >> 21] = *kinds.entry(types).or_insert(next);
    }
    let mut floor = || {
        let table = black_box(&table);
        for &word in words {
            table[word as usize >> 21]();
        }
    };
    let mut ours = || decode_all::<Discard>(words);
    let [ours, floor] = race(words.len(), [&mut ours, &mut floor]);
    Measurement::new("floor", floor, ours)
}

/// To operands; disarm64 only finds the opcode.
pub(crate) fn decode() -> Result<Vec<Measurement>> {
    let words = libc_words()?;
    let mut measurements = compare::<Discard>(&words);
    measurements.push(floor(&words));
    Ok(measurements)
}

pub(crate) fn text() -> Result<Vec<Measurement>> {
    Ok(compare::<Print>(&libc_words()?))
}
