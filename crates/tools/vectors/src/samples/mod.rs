//! The operands with which a form is tried. They depend on nothing but the form's own rows.
//!
//! Words with each operand's bits at zero, at all ones and at random values are decoded to
//! operands. Then each part of those is taken to its limits, and one step past them.

mod parts;

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use arm64_asm::internal::codec::Notation;
use arm64_asm::internal::{Encoding, Form, Rule, SYSTEM_REGISTERS, Slot};
use arm64_asm::operand::Operand;
use proptest::prelude::any;

use crate::digest::Digest;
use parts::{Part, parts, with_part};

/// One call of a form, valid or not.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The operands.
    pub operands: Vec<Operand>,
    /// The instruction as assembly text.
    pub text: String,
}

impl Sample {
    /// The call as an error quotes it, when no encoding has been chosen to give the notation.
    pub fn quoted(&self, form: &Form) -> String {
        text(form.mnemonic, &[], &self.operands)
    }
}

/// The samples of every encoding of `form`, each once.
pub fn samples(form: &Form) -> Result<Vec<Sample>> {
    let mut texts = HashSet::new();
    let mut samples = Vec::new();
    // The later encodings of `mrs` and its like differ only in the named registers that they take.
    let register = system_register(form);
    for encoding in register.map_or(form.encodings, |_| &form.encodings[..1]) {
        let lists = Sampler::new(form, encoding)
            .and_then(Sampler::run)
            .with_context(|| {
                format!(
                    "the encoding of `{}` with the bits {:08x}",
                    form.mnemonic, encoding.bits
                )
            })?;
        for operands in lists {
            let text = text(form.mnemonic, encoding.slots, &operands);
            if texts.insert(text.clone()) {
                samples.push(Sample { operands, text });
            }
        }
    }
    if let Some(place) = register {
        let (mut operands, mnemonic) = (samples[0].operands.clone(), form.mnemonic);
        for &(name, register) in SYSTEM_REGISTERS {
            operands[place] = register.into();
            // A register with two names prints as the first.
            let text = text(mnemonic, &[], &operands).replace(&register.to_string(), name);
            let operands = operands.clone();
            samples.push(Sample { operands, text });
        }
    }
    Ok(samples)
}

/// The place of the form's operand that is a system register.
fn system_register(form: &Form) -> Option<usize> {
    let Encoding { bits, slots, .. } = &form.encodings[0];
    slots.iter().position(|Slot(size, codec)| {
        matches!(codec.decode_any(*bits, *size), Some(Operand::SysReg(_)))
    })
}

fn text(mnemonic: &str, slots: &[Slot], operands: &[Operand]) -> String {
    let (mut text, operands) = match (mnemonic.strip_suffix("cond"), operands) {
        (Some(stem), [cond, rest @ ..]) => (format!("{stem}{cond}"), rest),
        _ => (mnemonic.to_owned(), operands),
    };
    for (place, operand) in operands.iter().enumerate() {
        let separator = if place == 0 { " " } else { ", " };
        let slot = slots.iter().nth_back(operands.len() - 1 - place);
        match slot.map(|Slot(_, codec)| codec.notation()) {
            Some(Notation::Alternate) => write!(text, "{separator}{operand:#}"),
            _ => write!(text, "{separator}{operand}"),
        }
        .expect("a string takes any text");
    }
    text
}

/// Any two bits of a word differ in one of these, so that no two can be swapped unnoticed.
const STRIPES: [u32; 5] = [
    0xaaaa_aaaa,
    0xcccc_cccc,
    0xf0f0_f0f0,
    0xff00_ff00,
    0xffff_0000,
];
const RANDOM_WORDS: usize = 2;
/// Enough to find the one valid value of a 16-bit field.
const SEARCH_LIMIT: usize = 1 << 21;
/// How many steps a limit may lie past the farthest value that was decoded.
const WALK_LIMIT: usize = 64;
/// Where the fields of general registers start.
const REGISTER_FIELDS: [u32; 4] = [0, 5, 10, 16];

struct Sampler<'a> {
    encoding: &'a Encoding,
    seed: u64,
    /// A valid word, from which most samples differ in one operand, and its operands.
    word: u32,
    operands: Vec<Operand>,
    found: Vec<Vec<Operand>>,
}

impl<'a> Sampler<'a> {
    fn new(form: &Form, encoding: &'a Encoding) -> Result<Self> {
        // Each encoding has its own seed, so that a change to one row leaves the others' records.
        let mut seed = Digest::default();
        seed.add(form.mnemonic.as_bytes());
        seed.add(&encoding.bits.to_le_bytes());
        let mut sampler = Self {
            encoding,
            seed: seed.0,
            word: 0,
            operands: Vec::new(),
            found: Vec::new(),
        };
        let mut words = seeded::values(sampler.seed, any::<u32>());
        (sampler.word, sampler.operands) = sampler.first_valid(&mut words)?;
        sampler.found.push(sampler.operands.clone());
        for _ in 0..RANDOM_WORDS {
            let (_, operands) = sampler.first_valid(&mut words)?;
            sampler.found.push(operands);
        }
        Ok(sampler)
    }

    fn run(mut self) -> Result<Vec<Vec<Operand>>> {
        for word in [0, !0].into_iter().chain(STRIPES) {
            self.add_word(word);
        }
        self.add_overlaps();

        let mut earlier_bits = 0;
        for place in 0..self.operands.len() {
            let bits = self.bits_of(place);
            self.add_word(self.word & !bits);
            self.add_word(self.word | bits);
            if let Operand::Name(_) = self.operands[place] {
                self.add_every_value(bits)?;
            }
            self.add_changes(place, bits, bits & earlier_bits != 0);
            earlier_bits |= bits;
        }
        Ok(self.found)
    }

    /// The first of `words` that the encoding takes, with its operands.
    fn first_valid(&self, words: impl Iterator<Item = u32>) -> Result<(u32, Vec<Operand>)> {
        words
            .take(SEARCH_LIMIT)
            .find_map(|word| {
                let operands = self.decode(word)?;
                self.encoding
                    .encode(&operands)
                    .map(|_| (self.complete(word), operands))
            })
            .context("no word decodes to operands that it encodes")
    }

    /// `word` with the encoding's fixed bits.
    fn complete(&self, word: u32) -> u32 {
        word & !self.encoding.mask | self.encoding.bits
    }

    fn decode_slot(&self, place: usize, word: u32) -> Option<Operand> {
        let Slot(size, codec) = self.encoding.slots[place];
        codec.decode_any(self.complete(word), size)
    }

    fn decode(&self, word: u32) -> Option<Vec<Operand>> {
        (0..self.encoding.slots.len())
            .map(|place| self.decode_slot(place, word))
            .collect()
    }

    fn add_word(&mut self, word: u32) {
        self.found.extend(self.decode(word));
    }

    /// The bits on which an operand depends.
    fn bits_of(&self, place: usize) -> u32 {
        each_bit(!self.encoding.mask)
            .filter(|bit| self.decode_slot(place, self.word ^ bit) != Some(self.operands[place]))
            .sum()
    }

    fn add_every_value(&mut self, bits: u32) -> Result<()> {
        ensure!(bits.count_ones() <= 16, "a keyword has more than 16 bits");
        let mut value = bits;
        while value != 0 {
            self.add_word(self.word & !bits | value);
            value = (value - 1) & bits;
        }
        Ok(())
    }

    /// Makes each two registers of a memory access the same, as a number and as 31.
    fn add_overlaps(&mut self) {
        let is_access = self
            .operands
            .iter()
            .any(|operand| matches!(operand, Operand::Mem(_)));
        if !is_access
            && self
                .encoding
                .rules
                .iter()
                .all(|rule| matches!(rule, Rule::Copy(..)))
        {
            return;
        }
        for (place, a) in REGISTER_FIELDS.into_iter().enumerate() {
            for b in &REGISTER_FIELDS[place + 1..] {
                let ones = 1 << a | 1 << b;
                if self.encoding.mask & (31 * ones) == 0 {
                    self.add_word(self.word & !(31 * ones) | (6 * ones));
                    self.add_word(self.word | (31 * ones));
                }
            }
        }
    }

    fn add_changes(&mut self, place: usize, bits: u32, is_tied: bool) {
        // A field's least and greatest values, signed or not, have at most one bit unlike the rest.
        let values = each_bit(bits).chain([0]).flat_map(|bit| [bit, bits ^ bit]);
        let decoded: Vec<Vec<Part>> = values
            .filter_map(|value| self.decode_slot(place, self.word & !bits | value))
            .map(parts)
            .collect();

        for (index, part) in parts(self.operands[place]).into_iter().enumerate() {
            let values = match part {
                Part::Choice { chosen, count } => {
                    let seed = self.seed ^ (place as u64) << 8 ^ (index as u64 + 1);
                    let steps = seeded::values(seed, 1..count).take(1);
                    steps.map(|step| (chosen + step) % count).collect()
                }
                Part::Number(value) => {
                    let seen = decoded.iter().filter_map(|parts| match parts.get(index) {
                        Some(&Part::Number(value)) => Some(value),
                        _ => None,
                    });
                    let range = Range::of(value, seen);
                    let mut values = range.edges(|value| {
                        self.changed(place, index, value)
                            .is_some_and(|operands| self.encoding.encode(&operands).is_some())
                    });
                    if is_tied {
                        values.push(value ^ range.stride);
                    }
                    values
                }
            };
            for value in values {
                self.found.extend(self.changed(place, index, value));
            }
        }
    }

    fn changed(&self, place: usize, part: usize, value: i64) -> Option<Vec<Operand>> {
        let changed = with_part(self.operands[place], part, value)?;
        let mut operands = self.operands.clone();
        operands[place] = changed;
        Some(operands)
    }
}

fn each_bit(bits: u32) -> impl Iterator<Item = u32> {
    (0..32)
        .map(|place| 1 << place)
        .filter(move |bit| bits & bit != 0)
}

/// The values that a number was seen to have.
struct Range {
    min: i64,
    max: i64,
    stride: i64,
    /// Whether the value just below the greatest was not seen, as for sp after x30.
    may_have_gaps: bool,
}

impl Range {
    fn of(first: i64, others: impl Iterator<Item = i64>) -> Self {
        let mut values: Vec<i64> = others.chain([first]).collect();
        values.sort_unstable();
        values.dedup();
        let stride = values
            .iter()
            .fold(0, |stride, value| gcd(stride, value.abs_diff(first)));
        let (min, max) = (values[0], values[values.len() - 1]);
        let stride = i64::try_from(stride).unwrap_or(1).max(1);
        let may_have_gaps = min != max && !values.contains(&(max - stride));
        Self {
            min,
            max,
            stride,
            may_have_gaps,
        }
    }

    /// The values on both sides of each limit, and those between two steps.
    fn edges(&self, is_valid: impl Fn(i64) -> bool) -> Vec<i64> {
        let walk = |from: i64, step: i64| {
            let valid = std::iter::successors(Some(from), |last| {
                Some(last.wrapping_add(step)).filter(|&next| is_valid(next))
            });
            let last = valid.take(WALK_LIMIT).last().unwrap_or(from);
            [last, last.wrapping_add(step)]
        };
        let Self {
            min, max, stride, ..
        } = *self;
        let mut edges = [walk(min, -stride), walk(max, stride)].concat();
        if self.may_have_gaps {
            edges.extend(walk(min, stride));
        }
        if stride > 1 {
            edges.extend([min + 1, min + stride / 2]);
        }
        edges
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
