//! Linked sets in code memory. What is the same on the simulator is tested through `Machine`.

use arm64_asm::prelude::*;
use arm64_jit::{CodeMemory, Error, LinkError, Linked, Options};

use super::process::alone;
use super::{exporting, new_memory, returning};

fn constant(name: &str, value: u16) -> Code {
    exporting(name, |asm| {
        asm.movz(X0, imm(value));
        asm.ret();
    })
}

fn jumping(name: &str, target: &str) -> Code {
    exporting(name, |asm| {
        let target = asm.symbol(target);
        asm.bti(Bti::C);
        asm.b(target);
    })
}

fn run(set: &Linked, name: &str) -> u64 {
    // SAFETY: these functions take nothing and return a number.
    unsafe { set.entry(name).unwrap().call(()) }
}

#[test]
fn redefinitions_use_the_same_memory_again_and_all_of_it_returns() {
    let memory = new_memory(1);
    let linker = memory.linker();
    linker.declare_replaceable("f").unwrap();
    linker.link([&constant("f", 0)]).unwrap();
    let caller = linker.link([&jumping("g", "f")]).unwrap();
    let usage = memory.usage();
    // Together they are larger than the memory.
    for value in 1..5_000 {
        // SAFETY: each returns a number, and nothing is running.
        unsafe {
            let new = linker.redefine([&constant("f", value)]).unwrap();
            linker.free(&new.replaced).unwrap();
        }
        assert_eq!((run(&caller, "g"), memory.usage()), (value.into(), usage));
    }
    drop((linker, caller));
    assert_eq!(memory.usage().used, 0);
}

#[test]
fn a_refused_set_takes_no_memory() {
    let memory = new_memory(1);
    let linker = memory.linker();
    linker.define("odd", 1).unwrap();
    let (good, large) = (constant("good", 1), returning(1, memory.usage().capacity));
    let misaligned = linker.link([&good, &jumping("bad", "odd")]);
    assert!(matches!(misaligned, Err(Error::Relocation(_))));
    assert!(matches!(
        linker.link([&good, &large]),
        Err(Error::Full { .. })
    ));
    assert_eq!(memory.usage().used, 0);
}

#[test]
fn on_guarded_pages_a_definition_needs_no_landing_pad() {
    let linker = CodeMemory::new(Options::new().guarded(true))
        .unwrap()
        .linker();
    linker.declare_replaceable("f").unwrap();
    let set = linker.link([&constant("f", 1)]).unwrap();
    assert_eq!(run(&set, "f"), 1);
    // SAFETY: both return a number.
    unsafe { linker.redefine([&constant("f", 2)]) }.unwrap();
    assert_eq!(run(&set, "f"), 2);
}

#[test]
fn sets_in_different_ranges_call_each_other_but_do_not_redefine() {
    alone(
        "sets_in_different_ranges_call_each_other_but_do_not_redefine",
        || {
            let linker = arm64_jit::linker();
            let large = |name, value| {
                exporting(name, |asm| {
                    asm.movz(X0, imm(value));
                    asm.ret();
                    asm.data_zeros(1 << 20);
                })
            };
            linker.declare_replaceable("early").unwrap();
            linker.declare_replaceable("late").unwrap();
            let early = linker.link([&constant("early", 1)]).unwrap();
            // These fill two ranges but for less than 1 MiB.
            let ballast = exporting("ballast", |asm| asm.data_zeros(127 << 20));
            let fillers = [(); 2].map(|()| arm64_jit::install(&ballast).unwrap());
            let codes = [jumping("caller", "early"), large("late", 2_u16)];
            let late = linker.link(&codes).unwrap();
            let distance = |set: &Linked| set.functions()[0].address();
            assert!(distance(&early).abs_diff(distance(&late)) > 128 << 20);
            assert_eq!(run(&late, "caller"), 1);

            // SAFETY: each returns a number.
            unsafe {
                let error = linker.redefine([&large("early", 3)]).unwrap_err();
                assert!(
                    matches!(error, Error::Link(LinkError::OutOfReach(name)) if name == "early")
                );
                // The first range has room again, but a definition goes where its stub is.
                drop(fillers);
                linker.redefine([&constant("late", 4)]).unwrap();
            }
            assert_eq!([run(&late, "caller"), run(&late, "late")], [1, 4]);
        },
    );
}
