//! The workloads that decode real code: the `.text` of AArch64 libc.

use std::fmt::{Display, Write};
use std::hint::black_box;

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

fn scan<C: Consumer>(words: &[u32]) {
    let mut consumer = C::default();
    for word in arm64_disasm::scan(words.iter().copied()) {
        if let Ok(instruction) = &word.decode() {
            consumer.consume(instruction);
        }
    }
}

fn word_by_word<C: Consumer, I: Display, E>(words: &[u32], decode: impl Fn(u32) -> Result<I, E>) {
    let mut consumer = C::default();
    for &word in words {
        if let Ok(instruction) = &decode(word) {
            consumer.consume(instruction);
        }
    }
}

fn disarm64<C: Consumer>(words: &[u32]) {
    let mut consumer = C::default();
    for &word in words {
        if let Some(opcode) = &disarm64::decoder::decode(word) {
            consumer.consume(opcode);
        }
    }
}

fn compare<C: Consumer>(ours: impl Fn(&[u32])) -> Result<Vec<Measurement>> {
    let words = &*libc_words()?;
    let mut ours = || ours(words);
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
    let mut disarm64 = || disarm64::<C>(words);
    let [ours, yaxpeax, disarm64] = race(words.len(), [&mut ours, &mut yaxpeax, &mut disarm64]);
    Ok(vec![
        Measurement::new("yaxpeax", yaxpeax, ours),
        Measurement::new("disarm64", disarm64, ours),
    ])
}

/// To operands; disarm64 only finds the opcode.
pub(crate) fn decode() -> Result<Vec<Measurement>> {
    compare::<Discard>(scan::<Discard>)
}

/// The same, for a caller that does not know its next word.
pub(crate) fn decode_single() -> Result<Vec<Measurement>> {
    compare::<Discard>(|words| word_by_word::<Discard, _, _>(words, arm64_disasm::decode))
}

/// Decoding with effects, beside our own decoding alone.
pub(crate) fn effects() -> Result<Vec<Measurement>> {
    let words = &*libc_words()?;
    let mut with_effects = || {
        for word in arm64_disasm::scan(words.iter().copied()) {
            if let Ok(instruction) = &word.decode() {
                black_box((instruction, &instruction.effects()));
            }
        }
    };
    let mut alone = || scan::<Discard>(words);
    let [ours, alone] = race(words.len(), [&mut with_effects, &mut alone]);
    Ok(vec![Measurement::new("decode", alone, ours)])
}

fn print(words: &[u32]) {
    word_by_word::<Print, _, _>(words, arm64_disasm::decode);
}

pub(crate) fn text() -> Result<Vec<Measurement>> {
    compare::<Print>(print)
}

/// Beside disarm64, and beside our own text with aliases.
pub(crate) fn text_without_aliases() -> Result<Vec<Measurement>> {
    let words = &*libc_words()?;
    let mut ours = || word_by_word::<Print, _, _>(words, arm64_disasm::decode_without_aliases);
    let (mut peer, mut with_aliases) = (|| disarm64::<Print>(words), || print(words));
    let [ours, peer, with_aliases] = race(words.len(), [&mut ours, &mut peer, &mut with_aliases]);
    Ok(vec![
        Measurement::new("disarm64", peer, ours),
        Measurement::new("text", with_aliases, ours),
    ])
}
