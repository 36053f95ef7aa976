//! The value of `--features`.

use arm64_asm::Target;
use arm64_cpu::{ArchLevel, Feature, FeatureSet};

/// The list goes on from ARMv8.0's, so that it can take those away too: `-advsimd`.
pub fn beyond_baseline(list: &str) -> Result<FeatureSet, String> {
    parse(&format!("{}, {list}", Target::linux().features()))
}

/// The error suggests a name, if one is like the first that is unknown.
pub fn parse(list: &str) -> Result<FeatureSet, String> {
    list.parse().map_err(|error| {
        let mut items = list.split(|c: char| c == ',' || c.is_whitespace());
        let unknown = items.find(|item| item.parse::<FeatureSet>().is_err());
        match unknown.and_then(most_alike) {
            Some(name) => format!("{error} (did you mean `{name}`?)"),
            None => format!("{error}"),
        }
    })
}

fn most_alike(unknown: &str) -> Option<String> {
    let short = |name: &str| name.to_lowercase().replace("feat_", "");
    let letters = |name: &str| short(name).replace(|c: char| !c.is_alphanumeric(), "");
    let features = Feature::ALL.iter().map(Feature::to_string);
    // A level cannot be taken away.
    let levels =
        (ArchLevel::ALL.iter().map(ArchLevel::to_string)).filter(|_| !unknown.starts_with('-'));
    let wanted = letters(unknown);
    let (likeness, name) = (features.chain(levels))
        .map(|name| (strsim::jaro(&wanted, &letters(&name)), name))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.8).then(|| short(&name))
}
