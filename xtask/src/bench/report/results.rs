//! The benchmark's JSON, and the medians of several runs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// One line of one run.
#[derive(Debug, Deserialize)]
pub struct Sample {
    workload: String,
    peer: String,
    peer_ns: f64,
    ours_ns: f64,
    #[serde(flatten)]
    figures: BTreeMap<String, f64>,
}

/// The medians of all samples of one workload and one peer.
#[derive(Debug)]
pub struct Line {
    pub workload: String,
    pub peer: String,
    pub peer_ns: f64,
    pub ours_ns: f64,
    /// The median of each run's own ratio, since the machine's speed changes between runs.
    pub ratio: f64,
    /// The JSON object's other numbers, by their keys.
    pub figures: BTreeMap<String, f64>,
}

impl Line {
    /// The peer's name as its authors write it, or what it is.
    pub fn peer_name(&self) -> &str {
        match self.peer.as_str() {
            // Only the allocator is much slower in Debian's build.
            "asmjit" if self.workload == "allocate" => "AsmJit (debug)",
            "asmjit" => "AsmJit",
            "asmjit-release" => "AsmJit (release)",
            "cranelift" => "Cranelift",
            "qemu" => "QEMU",
            "unicorn" => "Unicorn",
            "vixl" => "VIXL",
            "winch" => "Winch",
            "yaxpeax" => "yaxpeax-arm",
            "floor" => "unchecked stores",
            "decode" => "our decode",
            "text" => "our text",
            "one by one" => "our install",
            "5651985" => "ours at 5651985",
            other => other,
        }
    }

    /// What there is ten times as much of, if this line shows how our time grows.
    pub fn scaled(&self) -> Option<&str> {
        self.peer.strip_prefix("fewer-")
    }

    /// Whether the peer is another project, and not code of our own.
    pub fn has_outside_peer(&self) -> bool {
        let own = ["floor", "decode", "text", "one by one", "5651985"];
        self.scaled().is_none() && !own.contains(&self.peer.as_str())
    }
}

pub fn parse(text: &str) -> Result<Vec<Sample>> {
    let objects = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let samples: Vec<Sample> = objects.into_iter().collect::<Result<_, _>>()?;
    ensure!(!samples.is_empty(), "it has no results");
    for sample in &samples {
        let (workload, peer) = (&sample.workload, &sample.peer);
        for name in [workload, peer].into_iter().chain(sample.figures.keys()) {
            let is_plain = !name.contains(char::is_control);
            ensure!(is_plain, "the name {name:?} has a control character");
        }
        for time in [sample.peer_ns, sample.ours_ns] {
            // These bounds keep every ratio finite.
            let is_time = (1e-6..1e15).contains(&time);
            ensure!(
                is_time,
                "{time} ns, in {workload} and {peer}, is not a time"
            );
        }
    }
    Ok(samples)
}

/// The first word of a workload's name, which its variants share.
pub fn family(workload: &str) -> &str {
    workload.split('-').next().unwrap_or_default()
}

/// A line for each workload and peer, in the order in which they first come. Each [`family`] is
/// kept together.
pub fn medians(samples: &[Sample]) -> Vec<Line> {
    let families = grouped(samples, |sample| family(&sample.workload)).into_iter();
    let workloads = families.flat_map(|all| grouped(all, |sample| &sample.workload));
    let peers = workloads.flat_map(|all| grouped(all, |sample| &sample.peer));
    let line = |samples: Vec<&Sample>| {
        let figures = samples.iter().flat_map(|sample| &sample.figures);
        let figures = grouped(figures, |&(key, _)| key).into_iter();
        Line {
            workload: samples[0].workload.clone(),
            peer: samples[0].peer.clone(),
            peer_ns: median(samples.iter().map(|it| it.peer_ns)),
            ours_ns: median(samples.iter().map(|it| it.ours_ns)),
            ratio: median(samples.iter().map(|it| it.peer_ns / it.ours_ns)),
            figures: figures
                .map(|all| (all[0].0.clone(), median(all.iter().map(|it| *it.1))))
                .collect(),
        }
    };
    peers.map(line).collect()
}

/// The items of each key, with the keys in the order in which they first come.
pub fn grouped<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut indices) = (Vec::<Vec<T>>::new(), BTreeMap::new());
    for item in items {
        let index = *indices.entry(key(&item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[index].push(item);
    }
    groups
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// A number to three digits, or with two after the point if it is less than one.
pub fn rounded(number: f64) -> String {
    match number {
        ..9.995 => format!("{number:.2}"),
        9.995..99.95 => format!("{number:.1}"),
        _ => {
            let mut digits = format!("{number:.0}");
            for comma in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
                digits.insert(comma, ',');
            }
            digits
        }
    }
}
