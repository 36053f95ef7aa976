//! Comparing words with LLVM.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use arm64_asm::internal::{Rule, effects_of_word};
use arm64_disasm::{Instruction, decode, decode_without_aliases, internal};
use arm64_parse::encode;
use vectors::LlvmMc;

use crate::excused;
use crate::llvm::Disassembler;
use crate::report::{Fault, Report};

/// One thread's comparison.
pub struct Comparison {
    pub llvm: Disassembler,
    pub report: Report,
    /// Our text of the last valid word.
    text: String,
    /// Each text that we assemble to another word than it came from: that word, and ours.
    respelt: HashMap<String, (u32, u32)>,
}

impl Comparison {
    pub fn new(llvm: Disassembler, report: Report) -> Self {
        Self {
            llvm,
            report,
            text: String::new(),
            respelt: HashMap::new(),
        }
    }

    /// Makes every check of `word`.
    pub fn check(&mut self, word: u32) {
        self.round_trip(word);
        self.compare(word);
        self.check_without_aliases(word);
    }

    /// As `check`, for a word from a compiler, which has no other spelling to come back as.
    pub fn check_compiled(&mut self, word: u32) {
        if let Some(text) = self.round_trip(word).map(str::to_owned)
            && encode(&text).ok() != Some(word)
        {
            (self.report).add(Fault::Reassembly, word, &text, || text.clone());
        }
        self.compare(word);
    }

    /// Checks that `word` is the same instruction with and without aliases.
    fn check_without_aliases(&mut self, word: u32) {
        let texts = [decode(word), decode_without_aliases(word)]
            .map(|decoded| decoded.map(|instruction| instruction.to_string()).ok());
        let meaning = |text: &String| {
            encode(text)
                .ok()
                .map(|word| decode(word).map(|one| one.to_string()))
        };
        let [preferred, plain] = texts.each_ref().map(Option::as_ref);
        if preferred != plain && preferred.map(meaning) != plain.map(meaning) {
            let text = preferred.or(plain).map_or("", String::as_str);
            (self.report).add(Fault::Alias, word, text, || format!("{texts:?}"));
        }
        if let (Ok(preferred), Ok(plain)) = (decode(word), decode_without_aliases(word)) {
            let all = [preferred.effects(), plain.effects(), effects_of_word(word)];
            let sets = all.map(|one| (one.reads(), one.writes(), one.memory(), one.flow()));
            if sets != [sets[0]; 3] {
                let text = preferred.to_string();
                (self.report).add(Fault::Effects, word, &text, || format!("{all:?}"));
            }
        }
    }

    /// Counts `word` and checks that it assembles again. Gives our text, if it is valid.
    #[inline]
    pub fn round_trip(&mut self, word: u32) -> Option<&str> {
        self.report.words += 1;
        let instruction = &decode(word).ok()?;
        self.report.valid += 1;
        self.text.clear();
        write!(self.text, "{instruction}").expect("printing cannot fail");
        let text = &self.text;
        match encode(text) {
            Ok(ours) if ours == word => {}
            Ok(_) if self.respelt.contains_key(text) => {}
            Ok(ours) => drop(self.respelt.insert(text.clone(), (word, ours))),
            Err(_) if has_overlap(instruction) => {}
            Err(error) => (self.report).add(Fault::Reassembly, word, text, || {
                format!("{text}  is refused: {error}")
            }),
        }
        Some(text)
    }

    /// Checks that `word` is valid for both or neither, with the same text.
    pub fn compare(&mut self, word: u32) {
        let ours = decode(word).ok().map(|ours| ours.to_string());
        let answer = self.llvm.answer(word);
        let has_warned = answer.is_some_and(|answer| answer.has_warned);
        let theirs = answer.map(|answer| String::from_utf8_lossy(answer.text));
        let report = &mut self.report;
        match (ours, theirs) {
            (None, Some(theirs)) => {
                report.add(Fault::Missing, word, &theirs, || theirs.to_string())
            }
            (Some(ours), None) => report.add(Fault::Extra, word, &ours, || ours.clone()),
            (Some(ours), Some(theirs)) if ours != theirs && !excused::text(word, &theirs) => {
                report.add(Fault::Text, word, &theirs, || {
                    format!("LLVM: {theirs}\n{:14}ours: {ours}", "")
                });
            }
            _ => {}
        }
        if has_warned {
            self.expect_unpredictable(word);
        }
    }

    /// Checks a word that LLVM warns of.
    pub fn expect_unpredictable(&mut self, word: u32) {
        if let Some(ours) = decode(word)
            .ok()
            .filter(|ours| !ours.is_unpredictable() && !excused::warning(ours))
        {
            let text = ours.to_string();
            self.report
                .add(Fault::Unmarked, word, &text, || text.clone());
        }
    }

    /// Asks llvm-mc about the texts that did not give their own word back.
    pub fn finish(&mut self, llvm_mc: &LlvmMc) -> Result<()> {
        let mut respelt = Vec::from_iter(self.respelt.drain());
        respelt.sort_by_key(|(_, words)| *words);
        for batch in respelt.chunks(1 << 18) {
            let texts: Vec<&str> = batch.iter().map(|(text, _)| text.as_str()).collect();
            for ((text, (word, ours)), answer) in
                batch.iter().zip(llvm_mc.assemble("+all", &texts)?)
            {
                if answer != Ok(*ours) {
                    self.report.add(Fault::Reassembly, *word, text, || {
                        format!("{text}  ours: {ours:08x}, llvm-mc: {answer:08x?}")
                    });
                }
            }
        }
        Ok(())
    }
}

/// Whether registers overlap that must not, which the assembler refuses on purpose.
fn has_overlap(instruction: &Instruction) -> bool {
    let is_broken = |rule: &Rule| !rule.holds(instruction.word());
    internal::encoding(instruction).rules.iter().any(is_broken)
}
