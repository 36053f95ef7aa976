//! Runs workloads and prints their results.

use anyhow::Result;
use bench::{Measurement, ON_REQUEST, PROFILES, WORKLOADS};
use clap::Parser;
use clap::builder::PossibleValuesParser;

/// Times each workload beside its peers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Measure the size of the code at each call, and peak memory, instead of time.
    #[arg(long, exclusive = true)]
    footprint: bool,
    /// Run only our side of this, ten times, for a profiler.
    #[arg(long, exclusive = true)]
    #[arg(value_parser = PossibleValuesParser::new(PROFILES.iter().map(|(name, _)| name)))]
    profile: Option<String>,
    /// The workloads to run; if none is given, all but those whose peers take long to build.
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|(name, _)| name)))]
    workloads: Vec<String>,
}

fn main() -> Result<()> {
    let Args {
        json,
        footprint,
        profile,
        workloads,
    } = Args::parse();
    if footprint {
        return bench::footprint::print();
    }
    if let Some((_, run)) = PROFILES
        .iter()
        .find(|(name, _)| profile.as_deref() == Some(name))
    {
        return run();
    }
    if !json {
        println!(
            "{:<16} {:<18} {:>14} {:>14} {:>10}",
            "workload", "peer", "peer ns", "ours ns", "peer/ours"
        );
    }
    for (workload, run) in WORKLOADS {
        let is_usual = workloads.is_empty() && !ON_REQUEST.contains(workload);
        if !is_usual && !workloads.iter().any(|name| name == workload) {
            continue;
        }
        for Measurement {
            peer,
            peer_ns,
            ours_ns,
            remark,
            figures,
        } in run()?
        {
            if json {
                let mut object = serde_json::json!({"workload": workload, "peer": peer, "peer_ns": peer_ns, "ours_ns": ours_ns});
                for (key, figure) in figures {
                    object[key] = figure.into();
                }
                println!("{object}");
            } else {
                let ratio = peer_ns / ours_ns;
                println!(
                    "{workload:<16} {peer:<18} {peer_ns:>14.2} {ours_ns:>14.2} {ratio:>10.2}  {remark}"
                );
            }
        }
    }
    Ok(())
}
