//! Where the table and llvm-mc differ.

mod features;
mod stricter;

use anyhow::Result;
use arm64_asm::internal::{Encoding, Form};
use arm64_asm::operand::Operand;
use vectors::{Answer, LlvmMc, Sample, Tally, samples};

use features::Witness;

/// What became of the samples of one form.
#[derive(Debug)]
pub struct Comparison {
    pub form: &'static Form,
    pub samples: usize,
    /// How many of them LLVM assembles and we refuse for a listed reason.
    pub stricter: usize,
    /// The differences, in words.
    pub faults: Vec<String>,
    tally: Tally,
    witnesses: Vec<Witness>,
}

/// Compares every form of `groups`.
pub fn groups(llvm: &LlvmMc, groups: &[&[&'static Form]]) -> Result<Vec<Vec<Comparison>>> {
    let mut comparisons = groups
        .iter()
        .map(|forms| group(llvm, forms))
        .collect::<Result<Vec<_>>>()?;
    features::check(
        llvm,
        &mut comparisons.iter_mut().flatten().collect::<Vec<_>>(),
    )?;
    Ok(comparisons)
}

fn group(llvm: &LlvmMc, forms: &[&'static Form]) -> Result<Vec<Comparison>> {
    let sampled: Vec<Result<Vec<Sample>>> = forms.iter().map(|form| samples(form)).collect();
    let texts: Vec<&str> = sampled
        .iter()
        .flatten()
        .flatten()
        .map(|sample| sample.text.as_str())
        .collect();
    let mut answers = llvm.assemble("+all", &texts)?.into_iter();

    let mut comparisons = Vec::new();
    for (form, samples) in forms.iter().zip(&sampled) {
        let mut comparison = Comparison::new(form);
        match samples {
            Ok(samples) => {
                for (sample, answer) in samples.iter().zip(&mut answers) {
                    comparison.add(sample, &answer);
                }
                comparison.check_reach();
            }
            Err(error) => comparison.faults.push(format!("{error:#}")),
        }
        comparisons.push(comparison);
    }
    Ok(comparisons)
}

impl Comparison {
    fn new(form: &'static Form) -> Self {
        let (faults, tally, witnesses) = (Vec::new(), Tally::new(form), Vec::new());
        Self {
            form,
            samples: 0,
            stricter: 0,
            faults,
            tally,
            witnesses,
        }
    }

    /// The form's line in the record, if all agrees.
    pub fn record(&self) -> Option<String> {
        self.faults.is_empty().then(|| self.tally.line())
    }

    fn has_witness(&self, encoding: &Encoding) -> bool {
        self.witnesses
            .iter()
            .any(|witness| std::ptr::eq(witness.encoding, encoding))
    }

    /// Finds the encodings that no sample has put to the test.
    fn check_reach(&mut self) {
        if !self.faults.is_empty() {
            return;
        }
        let unreached = self
            .form
            .encodings
            .iter()
            .filter(|one| !self.has_witness(one));
        self.faults = unreached
            .map(|one| {
                format!(
                    "earlier rows take every sample of the encoding {:08x}",
                    one.bits
                )
            })
            .collect();
    }

    fn add(&mut self, sample: &Sample, answer: &Answer) {
        self.samples += 1;
        let ours = self.form.encode(&sample.operands);
        let mut expected = answer.as_ref().ok().copied();
        if ours.is_none() && expected.is_some() && stricter::applies(self.form, &sample.operands) {
            self.stricter += 1;
            expected = None;
        }
        self.tally.add(sample, expected);

        if ours.map(|(_, word)| word) != expected {
            let ours = ours
                .map(|(_, word)| word)
                .ok_or_else(|| self.form.diagnose(&sample.operands).2);
            let (ours, theirs) = (describe(&ours), describe(answer));
            self.faults.push(format!(
                "{}\nours:    {ours}\nllvm-mc: {theirs}",
                sample.text
            ));
        } else if let Some((encoding, word)) = ours {
            // LLVM has a feature for each name, and otherwise one for each encoding.
            let has_keyword = sample
                .operands
                .iter()
                .any(|one| matches!(one, Operand::Name(_) | Operand::SysReg(_)));
            if has_keyword || !self.has_witness(encoding) {
                self.witnesses.push(Witness {
                    encoding,
                    word,
                    text: sample.text.clone(),
                });
            }
        }
    }
}

fn describe(answer: &Answer) -> String {
    match answer {
        Ok(word) => format!("{word:08x}  {word:032b}"),
        Err(message) => format!("refused: {message}"),
    }
}
