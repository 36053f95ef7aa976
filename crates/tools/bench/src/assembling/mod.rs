//! The workloads that assemble code. Where the output is fixed, each peer's must equal ours.

mod dynasm;
pub(crate) mod files;
mod floor;
mod ours;
mod tables;

use anyhow::{Result, ensure};
use dynasm::Dynasm;
pub use ours::Ours;
use tables::{
    BRANCHY_BLOCKS, FRAMED_BLOCKS, FRAMED_FUNCTIONS, MACRO_GROUPS, STRAIGHT_BLOCKS, TINY_FUNCTIONS,
};

use crate::Measurement;
use crate::cpp::Library;
use crate::race::race;

/// Runs a workload of `instructions` on us, on dynasm and on the given C++ libraries.
fn compare(
    workload: &str,
    instructions: usize,
    run_ours: fn(&mut Ours),
    run_dynasm: fn(&mut Dynasm),
    libraries: &[Library],
) -> Result<Vec<Measurement>> {
    let (mut ours, mut dynasm) = (Ours::default(), Dynasm::new());
    let [ours_ns, dynasm_ns] = race(
        instructions,
        [&mut || run_ours(&mut ours), &mut || run_dynasm(&mut dynasm)],
    );
    let mut peers = vec![("dynasm", dynasm_ns, dynasm.bytes_of(run_dynasm))];
    for library in libraries {
        let (ns, bytes) = library.run(library.name(), workload, &tables::blocks_for_cpp())?;
        peers.push((library.name(), ns / instructions as f64, bytes));
    }
    let measurement = |(peer, peer_ns, bytes): (_, _, Vec<u8>)| {
        ensure!(
            bytes == ours.code.bytes(),
            "in {workload}, {peer} has made other bytes than we have"
        );
        Ok(Measurement::new(peer, peer_ns, ours_ns))
    };
    peers.into_iter().map(measurement).collect()
}

const BOTH: &[Library] = &[Library::Vixl, Library::AsmJit];

pub(crate) fn straight() -> Result<Vec<Measurement>> {
    let instructions = STRAIGHT_BLOCKS * 16;
    let (mut ours, blocks) = (Ours::default(), tables::blocks(|n| n, |n| n));
    let mut words = vec![[0; 16]; STRAIGHT_BLOCKS];
    let [ours_ns, floor_ns] = race(
        instructions,
        [&mut || ours.straight(), &mut || {
            floor::straight(&blocks, &mut words)
        }],
    );
    let bytes = words
        .as_flattened()
        .iter()
        .flat_map(|word| word.to_le_bytes());
    ensure!(
        bytes.eq(ours.code.bytes().iter().copied()),
        "the floor has made other bytes than we have"
    );

    let mut measurements = vec![Measurement::new("floor", floor_ns, ours_ns)];
    measurements.extend(compare(
        "straight",
        instructions,
        Ours::straight,
        Dynasm::straight,
        BOTH,
    )?);
    Ok(measurements)
}

/// The same for our macro assembler, beside VIXL's. The other peers have only one assembler.
fn compare_macros(
    workload: &str,
    instructions: usize,
    run_ours: fn(&mut Ours),
    run_dynasm: fn(&mut Dynasm),
) -> Result<Vec<Measurement>> {
    let libraries = &[Library::AsmJit];
    let mut measurements = compare(workload, instructions, run_ours, run_dynasm, libraries)?;
    // VIXL's macros choose other words for a few operands, so its bytes are not compared.
    let with_macros = format!("{workload}-masm");
    let (ns, _) = Library::Vixl.run("vixl", &with_macros, &tables::blocks_for_cpp())?;
    let vixl = Measurement::new("vixl", ns / instructions as f64, measurements[0].ours_ns);
    measurements.insert(1, vixl);
    Ok(measurements)
}

pub(crate) fn straight_masm() -> Result<Vec<Measurement>> {
    compare_macros(
        "straight",
        STRAIGHT_BLOCKS * 16,
        Ours::straight_masm,
        Dynasm::straight,
    )
}

pub(crate) fn branchy_masm() -> Result<Vec<Measurement>> {
    compare_macros(
        "branchy",
        BRANCHY_BLOCKS * 8,
        Ours::branchy_masm,
        Dynasm::branchy,
    )
}

pub(crate) fn branchy() -> Result<Vec<Measurement>> {
    compare(
        "branchy",
        BRANCHY_BLOCKS * 8,
        Ours::branchy,
        Dynasm::branchy,
        BOTH,
    )
}

pub(crate) fn framed_masm() -> Result<Vec<Measurement>> {
    let instructions = FRAMED_FUNCTIONS * FRAMED_BLOCKS * 8;
    compare(
        "framed-masm",
        instructions,
        Ours::framed_masm,
        Dynasm::framed,
        &[],
    )
}

pub(crate) fn tiny_reset() -> Result<Vec<Measurement>> {
    compare(
        "tiny-reset",
        TINY_FUNCTIONS * 20,
        Ours::tiny_reset,
        Dynasm::tiny_reset,
        BOTH,
    )
}

pub(crate) fn tiny_new() -> Result<Vec<Measurement>> {
    compare(
        "tiny-new",
        TINY_FUNCTIONS * 20,
        Ours::tiny_new,
        Dynasm::tiny_new,
        BOTH,
    )
}

pub(crate) fn macros() -> Result<Vec<Measurement>> {
    let (mut ours, operations) = (Ours::default(), MACRO_GROUPS * 8);
    let [ours_ns] = race(operations, [&mut || ours.macros()]);
    let (ns, bytes) = Library::Vixl.run("vixl", "macro", &tables::groups_for_cpp())?;
    let times = Measurement::new("vixl", ns / operations as f64, ours_ns);
    Ok(vec![times.with_sizes(bytes.len(), ours.code.bytes().len())])
}

/// Our time for each of a million pending items, beside our own for each of a tenth as many.
pub(crate) fn scaling() -> Result<Vec<Measurement>> {
    const FEW: usize = 100_000;
    let measure = |peer, run: fn(&mut Ours, usize)| {
        let (mut few, mut many) = (Ours::default(), Ours::default());
        let [few_ns, many_ns] = race(
            FEW,
            [&mut || run(&mut few, FEW), &mut || run(&mut many, 10 * FEW)],
        );
        Measurement::tenfold(peer, few_ns, many_ns)
    };
    Ok(vec![
        measure("fewer-branches", Ours::pending_branches),
        measure("fewer-literals", Ours::pending_literals),
    ])
}
