//! Our side of the assembling workloads, for day-to-day work: `cargo bench -p bench`.

use bench::assembling::Ours;
use criterion::Criterion;

fn main() {
    type Workload = fn(&mut Ours);
    let workloads: [(&str, Workload); 7] = [
        ("straight", Ours::straight),
        ("straight-masm", Ours::straight_masm),
        ("branchy", Ours::branchy),
        ("branchy-masm", Ours::branchy_masm),
        ("macro", Ours::macros),
        ("tiny-reset", Ours::tiny_reset),
        ("tiny-new", Ours::tiny_new),
    ];
    let (mut criterion, mut ours) = (Criterion::default().configure_from_args(), Ours::default());
    for (name, run) in workloads {
        criterion.bench_function(name, |bencher| bencher.iter(|| run(&mut ours)));
    }
    criterion.final_summary();
}
