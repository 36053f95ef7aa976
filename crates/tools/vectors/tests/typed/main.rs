//! Every form, through its typed method, gives the answers that were recorded from llvm-mc.

#[rustfmt::skip]
mod generated;

use arm64_asm::internal::{Erased, Features, Form, Keyword, Sequel, Sink, forms};
use arm64_asm::operand::Operand;
use arm64_asm::{Assembler, ErrorKind, Feature, FeatureSet, Platform, Target};
use vectors::{Sample, Tally, record_path, samples};

/// The two ways in which generated code takes the operands of a form.
struct Call {
    form: &'static Form,
    method: fn(&mut Assembler, &[Operand]),
    /// The method's fast path. The slow one would hide it if this refused too much.
    encoder: fn(&Features, &[Operand]) -> Option<u32>,
}

fn get<T: Erased>(operand: Operand) -> T {
    T::from_operand(operand).expect("a sample has the types of its form")
}

fn keyword<T: Keyword>(operand: Operand) -> T {
    let mut values = T::ALL.iter().copied();
    values
        .find(|&value| Operand::Name(value.into()) == operand)
        .expect("the enum has the keyword")
}

fn assembler(features: FeatureSet) -> Assembler {
    Assembler::new(Target::new(Platform::Linux, features))
}

/// The test of one file of the table.
fn check(group: &str, calls: &[Call]) {
    let (_, forms) = forms::GROUPS
        .iter()
        .find(|(name, _)| *name == group)
        .unwrap();
    assert_eq!(calls.len(), forms.len(), "every form has a call");

    let advice =
        format!("`cargo xtask vectors {group}` shows where llvm-mc differs, or records it");
    let path = record_path(group);
    let record = std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}\n{advice}", path.display()));
    let recorded: Vec<&str> = record
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect();

    let lines: Vec<String> = calls.iter().map(Call::answers).collect();
    let unknown: Vec<&String> = lines
        .iter()
        .filter(|line| !recorded.contains(&line.as_str()))
        .collect();
    assert!(
        unknown.is_empty(),
        "these answers are not recorded: {unknown:#?}\n{advice}"
    );
    assert_eq!(
        lines.len(),
        recorded.len(),
        "a recorded form is gone\n{advice}"
    );
}

impl Call {
    /// The line that the record must have.
    fn answers(&self) -> String {
        let mut asm = assembler(FeatureSet::of(Feature::ALL));
        let mut tally = Tally::new(self.form);
        let mut tried = Vec::new();
        for sample in samples(self.form).unwrap() {
            let word = self.word(&mut asm, &sample);
            tally.add(&sample, word);
            let needs = word.and_then(|_| Some(self.form.encode(&sample.operands)?.0.needs));
            if let Some(needs) = needs.filter(|needs| !tried.contains(needs)) {
                tried.push(needs);
                self.check_features(&sample, needs.0);
            }
        }
        tally.line()
    }

    /// The word on which the slow path, the fast path and the encoder agree, or their refusal.
    fn word(&self, asm: &mut Assembler, sample: &Sample) -> Option<u32> {
        let Sample { operands, text } = sample;
        // The first instruction takes the slow path, which records its features.
        asm.reset();
        // A prefix has no fast path, and may not follow itself.
        let count = if self.form.sequel == Sequel::Prefixed {
            1
        } else {
            2
        };
        (0..count).for_each(|_| (self.method)(asm, operands));
        let encoded = (self.encoder)(asm.buffer().features(), operands);
        match asm.finish() {
            Ok(code) => {
                let word = encoded.unwrap_or_else(|| panic!("the encoder refuses `{text}`"));
                assert_eq!(code.bytes(), word.to_le_bytes().repeat(count), "`{text}`");
            }
            Err(error) => {
                use ErrorKind::{InvalidOperand, OutOfReach, Unpredictable};
                let is_refusal =
                    matches!(error.kind(), InvalidOperand | OutOfReach | Unpredictable);
                assert!(
                    is_refusal && error.message().contains(&sample.quoted(self.form)),
                    "`{text}`: {error}"
                );
                assert_eq!(encoded, None, "the encoder takes `{text}`");
            }
        }
        encoded
    }

    /// Each alternative is enough, and none is with one of its features taken away.
    fn check_features(&self, sample: &Sample, alternatives: &[&[Feature]]) {
        let error_with = |features: FeatureSet| {
            let mut asm = assembler(features);
            // Opens the buffer's window, so that the fast path is asked.
            arm64_asm::instructions::Hints::nop(&mut asm);
            (self.method)(&mut asm, &sample.operands);
            asm.finish().err().map(|error| error.kind())
        };
        let text = &sample.text;
        if alternatives.is_empty() {
            assert_eq!(
                error_with(FeatureSet::EMPTY),
                None,
                "`{text}` without features"
            );
        }
        for &features in alternatives {
            let enough = FeatureSet::of(features);
            assert_eq!(error_with(enough), None, "`{text}` with {enough}");
            for fewer in features.iter().map(|&feature| enough.without(feature)) {
                if !alternatives
                    .iter()
                    .any(|other| fewer.contains_all(FeatureSet::of(other)))
                {
                    assert_eq!(
                        error_with(fewer),
                        Some(ErrorKind::MissingFeature),
                        "`{text}` with {fewer}"
                    );
                }
            }
        }
    }
}
