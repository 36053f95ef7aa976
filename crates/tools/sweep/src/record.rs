//! LLVM's answers for a shard, kept as digests: they never change, and are most of the work.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::llvm::Disassembler;
use crate::pattern::Pattern;

/// A block is the words that share so many top bits.
const BLOCK_PREFIX: u32 = 20;

/// A hash of valid words and their texts. It takes eight bytes a step, as it is in the hot loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextDigest(u64);

impl TextDigest {
    #[inline]
    pub fn add(&mut self, word: u32, text: &[u8]) {
        self.mix((text.len() as u64) << 32 | u64::from(word));
        let mut rest = text;
        while let Some(chunk) = take(&mut rest) {
            self.mix(u64::from_le_bytes(chunk));
        }
        self.mix(
            rest.iter()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        );
    }

    /// Each step can be undone, so a single difference always shows.
    #[inline]
    fn mix(&mut self, bits: u64) {
        let product = (self.0 ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = product ^ product >> 29;
    }
}

/// What LLVM makes of one block.
pub struct Block {
    pub words: Pattern,
    pub digest: TextDigest,
    /// The low halves of the words that it warns of.
    warned: Vec<u16>,
}

impl Block {
    fn ask(words: Pattern, llvm: &mut Disassembler) -> Self {
        let (mut digest, mut warned) = (TextDigest::default(), Vec::new());
        for word in words.words() {
            if let Some(answer) = llvm.answer(word) {
                digest.add(word, answer.text);
                warned.extend(answer.has_warned.then_some(word as u16));
            }
        }
        Self {
            words,
            digest,
            warned,
        }
    }

    pub fn warned_words(&self) -> impl Iterator<Item = u32> {
        self.warned.iter().map(|&low| self.words.fill(low.into()))
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.digest.0.to_le_bytes());
        bytes.extend((self.warned.len() as u16).to_le_bytes());
        bytes.extend(self.warned.iter().flat_map(|low| low.to_le_bytes()));
    }

    fn read(words: Pattern, bytes: &mut &[u8]) -> Option<Self> {
        let digest = TextDigest(u64::from_le_bytes(take(bytes)?));
        let count = u16::from_le_bytes(take(bytes)?);
        let warned = (0..count).map(|_| take(bytes).map(u16::from_le_bytes));
        Some(Self {
            words,
            digest,
            warned: warned.collect::<Option<_>>()?,
        })
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

/// The blocks of `shard`, from the file at `path` or else from LLVM and into that file.
pub fn blocks(shard: Pattern, path: &Path, llvm: &mut Disassembler) -> Result<Vec<Block>> {
    let firsts = Pattern {
        mask: shard.mask | u32::MAX >> BLOCK_PREFIX,
        ..shard
    };
    let patterns = firsts
        .words()
        .map(|first| Pattern::prefix(first, BLOCK_PREFIX));
    if path.exists() {
        let bytes = fs::read(path)?;
        let mut rest = &bytes[..];
        let blocks: Option<_> = patterns
            .map(|words| Block::read(words, &mut rest))
            .collect();
        return blocks.with_context(|| format!("{} is cut short; delete it", path.display()));
    }
    let blocks: Vec<Block> = patterns.map(|words| Block::ask(words, llvm)).collect();
    let mut bytes = Vec::new();
    blocks.iter().for_each(|block| block.write(&mut bytes));
    // An interrupted run must not leave half a record.
    let unfinished = path.with_extension(std::process::id().to_string());
    fs::write(&unfinished, bytes)?;
    fs::rename(unfinished, path)?;
    Ok(blocks)
}
