//! The workloads that allocate registers. What is timed is also run, and must equal a model.

mod asmjit;
mod functions;
mod model;
mod ours;
mod regalloc2;
mod rows;
mod ssa;

use ::regalloc2::Algorithm;
use anyhow::{Context, Result};
use functions::{Function, Shape};
use model::Model;
use ours::Ours;
use rows::Rows;
use ssa::Ssa;

use self::regalloc2::Regalloc2;
use crate::Measurement;
use crate::cpp::Library;
use crate::race::race;

const PEERS: [&str; 3] = ["asmjit", "ion", "fastalloc"];
/// The numbers of live values in `allocate`.
const SIZES: [u32; 2] = [12, 40];

/// What one allocator achieves with one number of values.
#[derive(Clone, Copy)]
struct Score {
    /// The time for each input instruction.
    ns: f64,
    /// The instructions executed for each one of the input, unless the code is known to be wrong.
    executed: Option<f64>,
}

fn input(values: u32) -> Vec<Function> {
    let shape = Shape {
        values,
        nests: 1,
        run: 20,
    };
    functions::functions(shape).take(200).collect()
}

/// Checks our code for `functions`, and returns the instructions that it executes.
fn check(ours: &mut Ours, functions: &[Rows], models: &[Model]) -> Result<u64> {
    model::simulate(models, &ours.machine_code(functions)?).context("in our code")
}

fn compile_checked(ours: &mut Ours, functions: &[Rows]) {
    ours.compile_all(functions).expect("it has been checked");
}

/// Our score, and that of each of [`PEERS`].
fn scores(values: u32, asmjit: Library) -> Result<(Score, [Score; 3])> {
    let functions = input(values);
    let models = Vec::from_iter(functions.iter().map(Model::of));
    let in_rows = Vec::from_iter(functions.iter().map(Rows::of));
    let in_ssa = Vec::from_iter(functions.iter().map(Ssa::of));
    let instructions = functions.iter().map(Function::instructions).sum();
    let input_executed: u64 = models.iter().map(|model| model.executed).sum();

    let mut ours = Ours::new();
    let [mut ion, mut fast] = [Algorithm::Ion, Algorithm::Fastalloc].map(Regalloc2::new);
    let ours_executed = check(&mut ours, &in_rows, &models)?;
    let ion_executed = ion.executed(&in_ssa, &models).context("in ion's code")?;
    let fast_executed = fast
        .executed(&in_ssa, &models)
        .context("in fastalloc's code")?;
    // AsmJit has a process, and so the caches, to itself. The others take no turns either.
    let [ion_ns] = race(instructions, [&mut || ion.allocate_all(&in_ssa)]);
    let [fast_ns] = race(instructions, [&mut || fast.allocate_all(&in_ssa)]);
    let [ours_ns] = race(instructions, [&mut || compile_checked(&mut ours, &in_rows)]);

    let (asmjit_ns, machine_code) = asmjit::compile(asmjit, &in_rows)?;
    // With more values AsmJit keeps one in x30 across a call, which overwrites it.
    let asmjit_executed = (values == SIZES[0]).then(|| model::simulate(&models, &machine_code));
    let asmjit_executed = asmjit_executed.transpose().context("in AsmJit's code")?;

    let score = |ns, executed: Option<u64>| Score {
        ns,
        executed: executed.map(|count| count as f64 / input_executed as f64),
    };
    let peers = [
        score(asmjit_ns / instructions as f64, asmjit_executed),
        score(ion_ns, Some(ion_executed)),
        score(fast_ns, Some(fast_executed)),
    ];
    Ok((score(ours_ns, Some(ours_executed)), peers))
}

pub(crate) fn allocate() -> Result<Vec<Measurement>> {
    let sizes = [
        scores(SIZES[0], Library::AsmJit)?,
        scores(SIZES[1], Library::AsmJit)?,
    ];
    let peers = PEERS.into_iter().enumerate();
    let compare = |(index, peer)| compare(peer, sizes.map(|(ours, peers)| (peers[index], ours)));
    Ok(peers.map(compare).collect())
}

/// AsmJit's line of `allocate`, with a release build of it.
pub(crate) fn beside_release() -> Result<Vec<Measurement>> {
    let library = Library::AsmJitRelease;
    let sizes = [scores(SIZES[0], library)?, scores(SIZES[1], library)?];
    let sizes = sizes.map(|(ours, [asmjit, ..])| (asmjit, ours));
    Ok(vec![compare(library.name(), sizes)])
}

/// From the peer's score and ours for each of [`SIZES`]. The times are those of the size at which
/// our ratio is worse, and the figures have everything.
fn compare(name: &'static str, sizes: [(Score, Score); 2]) -> Measurement {
    let [few, many] = sizes.map(|(peer, ours)| peer.ns / ours.ns);
    let (peer, ours) = sizes[usize::from(many < few)];
    let mut measurement = Measurement::new(name, peer.ns, ours.ns);
    let mut remarks = Vec::new();
    for (values, (peer, ours)) in SIZES.into_iter().zip(sizes) {
        let mut remark = format!("{values} values: {:.0} ns, ours {:.0}", peer.ns, ours.ns);
        if let (Some(peer), Some(ours)) = (peer.executed, ours.executed) {
            remark += &format!(", executed {peer:.2}, ours {ours:.2}");
        }
        remarks.push(remark);
        for (side, Score { ns, executed }) in [("peer", peer), ("ours", ours)] {
            let figures = &mut measurement.figures;
            figures.push((format!("{side}_ns_{values}"), ns));
            figures.extend(executed.map(|it| (format!("{side}_executed_{values}"), it)));
        }
    }
    measurement.remark = remarks.join("; ");
    measurement
}

/// Our time for one function, and for another with ten times as much of one thing. That thing makes
/// up nearly all of both, so that nothing constant hides how the time grows.
pub(crate) fn scaling() -> Result<Vec<Measurement>> {
    let measure = |peer, shapes: [Shape; 2]| -> Result<_> {
        let prepare = |shape| -> Result<_> {
            let mut ours = Ours::new();
            let function = functions::functions(shape)
                .next()
                .context("they never end")?;
            let rows = [Rows::of(&function)];
            check(&mut ours, &rows, &[Model::of(&function)])?;
            Ok((ours, rows, function.instructions()))
        };
        let ((mut few, small, instructions), (mut many, large, _)) =
            (prepare(shapes[0])?, prepare(shapes[1])?);
        let [few_ns, many_ns] = race(
            instructions,
            [&mut || compile_checked(&mut few, &small), &mut || {
                compile_checked(&mut many, &large)
            }],
        );
        Ok(Measurement::tenfold(peer, few_ns, many_ns))
    };
    let shape = |values, nests, run| Shape { values, nests, run };
    Ok(vec![
        measure(
            "fewer-instructions",
            [1500, 15_000].map(|run| shape(40, 1, run)),
        )?,
        measure("fewer-blocks", [500, 5000].map(|nests| shape(40, nests, 1)))?,
        measure(
            "fewer-values",
            [2000, 20_000].map(|values| shape(values, 5, 1)),
        )?,
    ])
}

pub(crate) fn profile<const VALUES: u32>() -> Result<()> {
    let (mut ours, functions) = (Ours::new(), input(VALUES));
    let instructions: usize = functions.iter().map(Function::instructions).sum();
    let in_rows = Vec::from_iter(functions.iter().map(Rows::of));
    (0..10).try_for_each(|_| ours.compile_all(&in_rows))?;
    println!("compiled {} input instructions", 10 * instructions);
    Ok(())
}
