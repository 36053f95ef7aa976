//! Functions with conventions of their own run under all of the simulator's default checks.

use arm64_disasm::Listing;
use arm64_regalloc::prelude::*;
use arm64_sim::Simulator;

use crate::finish;

const TARGET: Target = Target::linux();

fn unary() -> Signature {
    Signature::new([CType::I64], CType::I64)
}

/// Gives `double(x) + 1`, by a call of the host and a tail call.
fn middle(prototype: &FunctionType) -> Code {
    let mut f = FunctionBuilder::new(TARGET, prototype);
    let x = f.argument(0);
    f.call(SymbolRef::new("double"), unary(), x, x);
    f.tail_call(SymbolRef::new("increment"), prototype, x);
    finish(&mut f)
}

fn increment(prototype: &FunctionType) -> Code {
    let mut f = FunctionBuilder::new(TARGET, prototype);
    let x = f.argument(0);
    f.add(x, x, 1);
    f.return_value(x);
    finish(&mut f)
}

/// A C function that calls `middle` twice. The first call meets registers that the host has not
/// passed, and the second those that `double` has clobbered.
fn entry(prototype: &FunctionType) -> Code {
    let mut f = FunctionBuilder::new(TARGET, unary());
    let x = f.argument(0);
    f.call(SymbolRef::new("middle"), prototype, x, x);
    f.call(SymbolRef::new("double"), unary(), x, x);
    f.call(SymbolRef::new("middle"), prototype, x, x);
    f.return_value(x);
    finish(&mut f)
}

#[test]
fn linked_and_cached_functions_pass_the_default_checks() {
    let usual = arm64_masm::asm::abi::CALLEE_SAVED;
    let keeps_more = Convention::new()
        .general_arguments([X0])
        .general_results([X0]);
    let keeps_more = keeps_more.preserves(usual.with(X6).with(X9).with(V17));
    let keeps_nothing = Convention::new().preserves(RegList::EMPTY);
    let conventions = [
        keeps_more.clone(),
        keeps_more.general_arguments([X8]).general_results([X12]),
        keeps_nothing.clone(),
        keeps_nothing
            .general_arguments([X21])
            .general_results([X19]),
    ];
    for (index, convention) in conventions.iter().enumerate() {
        let prototype = convention.function([CType::I64], [CType::I64]);
        let listing = Listing::new(&middle(&prototype)).to_string();
        let moves_x6 = |line: &str| line.contains("mov") && line.ends_with(", x6");
        assert_eq!(listing.lines().any(moves_x6), index < 2, "{listing}");

        let mut sim = Simulator::new(TARGET);
        let double = sim.host_function(|_: &mut Simulator, x: u64| 2 * x);
        sim.define("double", double).unwrap();
        let mut address = 0;
        for (name, code) in [
            ("increment", increment(&prototype)),
            ("middle", middle(&prototype)),
            ("entry", entry(&prototype)),
        ] {
            let stored = Code::from_bytes(&code.to_bytes()).unwrap();
            address = sim.link([&stored]).unwrap()[0];
            sim.define(name, address).unwrap();
        }
        assert_eq!(sim.call::<u64>(address, (10_u64,)).unwrap(), 85);
    }
}
