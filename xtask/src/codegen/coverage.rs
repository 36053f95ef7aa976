//! `docs/coverage.md`: what the table has of each extension, and how much of it has been run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Output;
use crate::isa::{Needs, Role, Table};

/// The test that proves effects writes it, and fails if it is stale.
const EFFECTS_RECORD: &str = "tests/data/effects-run.txt";
/// Its constants `FEATURES` list what is simulated, and its tests demand all rows of those.
const SEMANTICS: &str = "crates/arm64-sim/src/semantics";
/// So many of a feature's mnemonics are named.
const EXAMPLES: usize = 5;
/// Stands for no feature, and sorts before them all.
const BASE: &str = "";

#[derive(Default)]
struct Counts<'a> {
    mnemonics: BTreeSet<&'a str>,
    encodings: usize,
    simulated: usize,
    registers: usize,
}

pub fn generate(table: &Table, output: &mut Output) -> Result<()> {
    let simulated = simulated_features(&crate::workspace_root().join(SEMANTICS))?;
    ensure!(!simulated.is_empty(), "{SEMANTICS} has no `FEATURES`");
    let mut all = Counts::default();
    let mut by_feature: BTreeMap<&str, Counts<'_>> = BTreeMap::new();
    for form in &table.forms {
        for encoding in &form.encodings {
            // The copies of `mrs` and its like for each group of registers are not instructions.
            let is_copy = encoding.system_register().is_some() && !encoding.when.is_empty();
            if is_copy {
                continue;
            }
            let is_met = |all: &Vec<String>| all.iter().all(|it| simulated.contains(it));
            let is_simulated = encoding.needs.0.is_empty() || encoding.needs.0.iter().any(is_met);
            all.add(&form.mnemonic, encoding.role, is_simulated);
            for feature in features(&encoding.needs) {
                let counts = by_feature.entry(feature).or_default();
                counts.add(&form.mnemonic, encoding.role, is_simulated);
            }
        }
    }
    for register in &table.system_registers {
        all.registers += 1;
        for feature in features(&register.group.needs) {
            by_feature.entry(feature).or_default().registers += 1;
        }
    }

    let rows: String = (by_feature.iter())
        .map(|(feature, counts)| counts.row(feature))
        .collect();
    let effects = effects_section()?;
    let page = format!(
        "# Instruction set coverage

The assembler, the disassembler and the text assembler share one table, which has every instruction
that LLVM 22 knows: {} mnemonics, {} encodings and {} names of system registers.
[Testing](testing.md#sweep) says how that is checked.

An encoding is one form at one size, or an alias that the disassembler prints. It counts under each
`Feature` that its requirement names, so most of SVE counts under `Sme` too. Hints such as `bti` and
`paciasp` need no feature. The typed methods of SVE and SME need the cargo features `sve` and `sme`.

| Feature | Mnemonics | Encodings | Simulated | System registers | For example |
|---|--:|--:|--:|--:|---|
{rows}
## The simulator

[The simulator](simulator.md#what-is-simulated) has semantics for {} encodings, as a program meets
them: a privileged one stops as undefined. Those of SVE and SME need its cargo features. Its
features are {}.

{effects}",
        all.mnemonics.len(),
        all.encodings,
        all.registers,
        all.simulated,
        Vec::from_iter(simulated.iter().map(|name| format!("`{name}`"))).join(", "),
    );
    output.add("docs/coverage.md", &page);
    Ok(())
}

/// The features in each constant `FEATURES` under `path`. They are read as text, because the
/// generator must build even when the code that it generates does not.
fn simulated_features(path: &Path) -> Result<BTreeSet<String>> {
    let mut features = BTreeSet::new();
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            features.extend(simulated_features(&entry?.path())?);
        }
    } else if path.extension().is_some_and(|it| it == "rs") {
        let source = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let constants = source.split("FEATURES: FeatureSet =").skip(1);
        let values = constants.filter_map(|rest| rest.split(';').next());
        let names = values.flat_map(|value| value.split("Feature::").skip(1));
        features
            .extend(names.filter_map(|rest| Some(rest.split([',', ']', ')']).next()?.to_owned())));
    }
    Ok(features)
}

/// What became of the encodings in the recorded run of the test that proves effects.
fn effects_section() -> Result<String> {
    let path = crate::workspace_root().join(EFFECTS_RECORD);
    let record = fs::read_to_string(path).context(EFFECTS_RECORD)?;
    let values = |name: &'static str| {
        let lines = record.lines().filter_map(|line| line.split_once(": "));
        lines.filter_map(move |(key, value)| (key == name).then_some(value))
    };
    let field = |name| {
        let missing = || format!("{EFFECTS_RECORD} has no `{name}`");
        values(name).next().with_context(missing)
    };
    let quoted = |names: &str| format!("`{}`", names.replace(' ', "`, `"));
    let excuses = values("excuse").filter_map(|line| line.split_once(" | "));
    let excuses = excuses.map(|(names, reason)| format!("| {} | {reason} |\n", quoted(names)));
    Ok(format!(
        "## Effects

Each encoding's [effects](effects.md#the-proof) are checked on QEMU's `max`, in user mode.

| Outcome | Encodings |
|---|--:|
| Executed: nothing contradicts its effects, and each of them was seen | {} |
| Executed, but an effect cannot be seen, for a reason below | {} |
| Not executed: QEMU does not offer the feature to a program | {} |
| Not executed: privileged, or turned off for a program | {} |

The last are forms of {}.

| Some forms of | Why an effect cannot be seen |
|---|---|
{}",
        field("proven")?,
        field("excused")?,
        field("missing")?,
        field("refused")?,
        quoted(field("refusals")?),
        String::from_iter(excuses),
    ))
}

fn features(needs: &Needs) -> BTreeSet<&str> {
    let named = needs.0.iter().flatten().map(String::as_str);
    named.chain(needs.0.is_empty().then_some(BASE)).collect()
}

impl<'a> Counts<'a> {
    fn add(&mut self, mnemonic: &'a str, role: Role, is_simulated: bool) {
        self.mnemonics.insert(mnemonic);
        self.encodings += usize::from(role != Role::Sibling);
        self.simulated += usize::from(role != Role::Sibling && is_simulated);
    }

    fn row(&self, feature: &str) -> String {
        let name = match feature {
            BASE => "none".to_owned(),
            _ => format!("`{feature}`"),
        };
        let step = self.mnemonics.len().div_ceil(EXAMPLES).max(1);
        let examples = self.mnemonics.iter().step_by(step);
        let examples = Vec::from_iter(examples.map(|mnemonic| format!("`{mnemonic}`")));
        format!(
            "| {name} | {} | {} | {} | {} | {} |\n",
            self.mnemonics.len(),
            self.encodings,
            self.simulated,
            self.registers,
            examples.join(", ")
        )
    }
}
