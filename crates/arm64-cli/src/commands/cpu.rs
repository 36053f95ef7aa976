//! `arm64 cpu`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use arm64_cpu::{FeatureSet, Host};

use crate::output;
use crate::self_test::{self, Check};
use crate::text::Harmless;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Install, call, patch, unwind and free code here, and run an instruction of each feature
    #[arg(long)]
    self_test: bool,
    /// Also try these features, though they were not detected, such as `fcma,sve2`
    #[arg(long, value_name = "LIST", requires = "self_test", value_parser = crate::features::parse)]
    features: Option<FeatureSet>,
    /// How the self-test starts itself again for one check
    #[arg(long, hide = true, requires = "self_test", value_parser = Check::named)]
    child: Option<Check>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if !args.self_test {
        let host = Host::get()?;
        output::to_stdout(|out| describe(host, out))?;
        return Ok(ExitCode::SUCCESS);
    }
    let host = Host::get().context("the self-test runs code on this processor")?;
    let features = host.features().union(args.features.unwrap_or_default());
    match args.child {
        Some(check) => Ok(self_test::run_one(check, features)),
        None => self_test::run(features).map(|()| ExitCode::SUCCESS),
    }
}

fn describe(host: &Host, out: &mut dyn Write) -> io::Result<()> {
    let core = host.core_name().unwrap_or("unknown");
    writeln!(out, "core: {}", Harmless(core.as_bytes()))?;
    if let Some(id) = host.core_id() {
        let (implementer, part) = (id.implementer(), id.part());
        let revision = format!("r{}p{}", id.variant(), id.revision());
        writeln!(
            out,
            "id: implementer {implementer:#04x}, part {part:#05x}, {revision}"
        )?;
    }
    writeln!(out, "features: {}", host.features())?;
    let cache = host.cache();
    let sizes = [
        (
            "instruction cache line",
            Some(cache.instruction_line_bytes()),
        ),
        ("data cache line", Some(cache.data_line_bytes())),
        ("dc zva block", cache.zero_block_bytes()),
        ("sve vector", host.sve_vector_bytes()),
        ("sme vector", host.sme_vector_bytes()),
    ];
    for (what, bytes) in sizes {
        if let Some(bytes) = bytes {
            writeln!(out, "{what}: {bytes} bytes")?;
        }
    }
    let need = |is_spared| if is_spared { "no" } else { "yes" };
    writeln!(out, "new code needs dc cvau: {}", need(cache.has_idc()))?;
    writeln!(out, "new code needs ic ivau: {}", need(cache.has_dic()))
}
