//! What became of all the encodings.

use std::collections::{BTreeMap, BTreeSet};

use arm64_disasm::FeatureSet;
use arm64_disasm::internal::Candidate;

use super::excuses::EXCUSES;
use super::prover::Verdict;

#[derive(Default)]
pub struct Tally {
    pub problems: Vec<String>,
    proven: usize,
    excused: usize,
    /// The mnemonics that each reason has excused.
    reasons: BTreeMap<&'static str, BTreeSet<&'static str>>,
    /// Encodings of features that the processor lacks.
    missing: usize,
    /// The mnemonic of each other encoding that was illegal.
    refused: Vec<&'static str>,
}

impl Tally {
    pub fn add(&mut self, row: Candidate, verdict: Result<Verdict, String>) {
        let features = FeatureSet::host().unwrap();
        let is_implemented = row.encoding.needs.alternative_in(features).is_some();
        match verdict {
            Err(problem) => self.problems.push(problem),
            Ok(Verdict::Proven) => self.proven += 1,
            Ok(Verdict::Excused(reasons)) => {
                self.excused += 1;
                for reason in reasons {
                    let mnemonics = self.reasons.entry(reason).or_default();
                    mnemonics.insert(row.form.mnemonic);
                }
            }
            Ok(Verdict::Illegal) if is_implemented => self.refused.push(row.form.mnemonic),
            Ok(Verdict::Illegal) => self.missing += 1,
        }
    }

    pub fn unused_excuses(&self) -> Vec<&'static str> {
        let reasons = EXCUSES.iter().map(|excuse| excuse.reason);
        Vec::from_iter(reasons.filter(|reason| !self.reasons.contains_key(reason)))
    }

    /// The text of the record.
    pub fn record(&self, features: &str) -> String {
        let list = |names: &BTreeSet<&str>| Vec::from_iter(names.iter().copied()).join(" ");
        let mut lines = vec![
            format!("features: {features}"),
            format!("proven: {}", self.proven),
            format!("excused: {}", self.excused),
            format!("missing: {}", self.missing),
            format!("refused: {}", self.refused.len()),
            format!(
                "refusals: {}",
                list(&self.refused.iter().copied().collect())
            ),
        ];
        for (reason, mnemonics) in &self.reasons {
            lines.push(format!("excuse: {} | {reason}", list(mnemonics)));
        }
        lines.join("\n") + "\n"
    }
}
