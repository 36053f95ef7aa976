//! The tests that execute. A *claim* is one thing that the table says of an instruction: execution
//! must never contradict the claims, and must confirm each at least once.

mod claims;
mod excuses;
mod fitting;
mod footprint;
mod machine;
mod prover;
mod state;
mod tally;
mod values;
mod words;
mod wrong_claims;

use std::{env, fs};

use arm64_disasm::{Feature, FeatureSet};

use crate::record::{self, RECORD, STALE};
use crate::rows::rows;
use claims::Claims;
use prover::Prover;
use tally::Tally;

/// A prover, if this is an emulator with SME. Hardware is not given arbitrary system instructions.
fn prover() -> Option<Prover> {
    let model = env::var("ARM64_TEST_CPU").ok();
    let needed = FeatureSet::of(&[Feature::Sve, Feature::SmeFa64, Feature::Mte2]);
    if model.is_some() && FeatureSet::host().unwrap().contains_all(needed) {
        return Some(Prover::new());
    }
    assert_ne!(model.as_deref(), Some("max"), "this QEMU lacks SME");
    eprintln!("effects are executed only on QEMU's `max`: checking only the record of that run");
    None
}

#[test]
fn every_claim_holds_and_matters() {
    let Some(mut prover) = prover() else { return };
    let selection = env::var("ARM64_EFFECTS_ROWS").ok();
    let mut rows = rows();
    if let Some(names) = &selection {
        rows.retain(|row| names.split(',').any(|name| name == row.form.mnemonic));
        assert!(!rows.is_empty(), "no encoding is called {names}");
    }

    let mut tally = Tally::default();
    for row in rows {
        tally.add(row, prover.prove(row, &Claims::of));
    }
    let features = FeatureSet::host().unwrap().to_string();
    let (text, problems) = (tally.record(&features), tally.problems.join("\n"));
    assert!(problems.is_empty(), "{problems}\n\nOf the others:\n{text}");
    if selection.is_some() {
        return;
    }
    if env::var_os("ARM64_EFFECTS_RECORD").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/data/effects-run.txt");
        fs::write(path, text).unwrap();
    } else if features == record::field("features") {
        assert_eq!(text, RECORD, "{STALE}");
    } else {
        return eprintln!("this QEMU has other features than the recorded one, and gives:\n{text}");
    }
    assert_eq!(tally.unused_excuses(), [""; 0], "these excuse nothing");
}
