//! What a linked set does.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use arm64_masm::prelude::*;
use arm64_sim::{Function, Machine, Mnemonic, Patch, Simulator};

use crate::{address_of_triple, calling, function, machines, returning, run};

/// Where each `bl` in `function` goes. After its `ret` or `b` come addresses, which may look like one.
fn calls(function: &Function) -> Vec<u64> {
    let decoded = (0..function.size()).step_by(4).map(|offset| {
        let entry = function.at_offset(offset).unwrap();
        // SAFETY: installed code is readable.
        let word = unsafe { entry.as_ptr().cast::<u32>().read() };
        (arm64_disasm::decode(word).unwrap(), entry.address())
    });
    decoded
        .take_while(|(it, _)| !matches!(it.mnemonic(), Mnemonic::Ret | Mnemonic::B))
        .filter(|(instruction, _)| instruction.mnemonic() == Mnemonic::Bl)
        .map(|(call, address)| call.branch_target(address).unwrap())
        .collect()
}

#[test]
fn calls_within_a_set_and_to_an_earlier_one_are_one_bl() {
    for machine in machines() {
        let linker = machine.linker();
        let codes = [
            calling("a", "b", 1),
            returning("c", 100),
            calling("b", "c", 10),
        ];
        let first = linker.link(&codes).unwrap();
        let second = linker.link([&calling("d", "a", 1000)]).unwrap();
        let [a, c, b] = first.functions() else {
            panic!("{first:?}");
        };
        assert_eq!((calls(a), calls(b)), (vec![b.address()], vec![c.address()]));
        assert_eq!(calls(&second.functions()[0]), [a.address()]);
        assert_eq!(linker.address_of("b").unwrap(), b.address());

        // The second set keeps alive what it calls.
        drop((first, linker));
        assert_eq!(run(&second, "d", 0), 1111);
    }
}

#[test]
fn an_empty_set_links_and_is_freed() {
    for machine in machines() {
        let linker = machine.linker();
        let set = linker.link([]).unwrap();
        assert!(set.functions().is_empty());
        // SAFETY: it has no code.
        unsafe { linker.free([&set]) }.unwrap();
    }
}

#[test]
fn each_code_keeps_its_alignment() {
    for machine in machines() {
        let aligned = function("aligned", |masm| {
            masm.align(4096);
            let here = masm.label();
            masm.bind(here);
            masm.adr(X0, here);
            masm.ret();
        });
        let codes = [returning("before", 1), aligned, returning("after", 2)];
        let set = machine.linker().link(&codes).unwrap();
        assert_eq!(run(&set, "aligned", 0), set.functions()[1].address());
        assert_eq!(run(&set, "aligned", 0) % 4096, 0);
        assert_eq!([run(&set, "before", 0), run(&set, "after", 0)], [1, 2]);
    }
}

#[test]
fn the_hosts_functions_and_data_have_names() {
    static TABLE: [u64; 2] = [5, 7];
    for machine in machines() {
        let linker = machine.linker();
        linker
            .define("triple", address_of_triple(&machine))
            .unwrap();
        linker.define("table", TABLE.as_ptr() as u64).unwrap();
        let code = function("f", |masm| {
            let (table, triple) = (masm.symbol("table"), masm.symbol("triple"));
            masm.ldr(X0, table.plus(8));
            masm.b(triple);
        });
        assert_eq!(run(&linker.link([&code]).unwrap(), "f", 0), 21);
    }
}

#[test]
fn only_a_branch_that_does_not_reach_takes_a_veneer() {
    // The address of `far` is 64 too low, and its calls make up for that.
    fn plain(name: &str, callee: &str, addend: i64) -> Code {
        let mut asm = Assembler::new(Target::host());
        let (start, callee) = (asm.label(), asm.symbol(callee).plus(addend));
        asm.export(name, start);
        asm.bind(start);
        asm.str(LR, SP.pre_index(-16));
        asm.bl(callee);
        asm.ldr(LR, SP.post_index(16));
        asm.b(callee);
        asm.data_symbol(callee);
        asm.finish().unwrap()
    }
    for machine in machines() {
        let (linker, triple) = (machine.linker(), address_of_triple(&machine));
        linker.define("far", triple - 64).unwrap();
        // Nothing is there, but it is out of reach whatever the host's layout.
        linker.define("nowhere", 1 << 60).unwrap();
        let codes = [
            plain("lost", "nowhere", 0),
            plain("times_9", "far", 64),
            plain("lost_too", "nowhere", 0),
        ];
        let first = linker.link(&codes).unwrap();
        let second = linker.link([&plain("times_81", "times_9", 0)]).unwrap();
        assert_eq!(run(&second, "times_81", 2), 162);

        let [lost, times_9, lost_too] = first.functions() else {
            panic!("{first:?}");
        };
        assert_eq!(calls(&second.functions()[0]), [times_9.address()]);
        assert_eq!(calls(lost), calls(lost_too));
        // SAFETY: a veneer has its target at 8, and the code has its datum at 16.
        unsafe {
            assert_eq!(((calls(lost)[0] + 8) as *const u64).read(), 1 << 60);
            assert_eq!(times_9.as_ptr().add(16).cast::<u64>().read(), triple);
        }
    }
}

#[test]
fn labels_marks_and_patch_points_work() {
    for machine in machines() {
        let mut inner = None;
        let code = function("f", |masm| {
            masm.patchable_constant(X0, 10, 1);
            let inner = *inner.insert(masm.label());
            masm.bind(inner);
            masm.add(X0, X0, 1);
            masm.mark(2);
            masm.add(X0, X0, 100);
            masm.ret();
        });
        let linker = machine.linker();
        let set = linker.link([&returning("first", 0), &code]).unwrap();
        let (f, mark) = (&set.functions()[1], code.marks()[0].offset());
        // SAFETY: from each of these places the code takes a number and returns one.
        unsafe {
            let inner = f.at(inner.unwrap()).unwrap();
            assert_eq!(inner.call::<u64>((1_u64,)).unwrap(), 102);
            assert_eq!(
                f.at_offset(mark).unwrap().call::<u64>((1_u64,)).unwrap(),
                101
            );
            assert_eq!(run(&set, "f", 0), 111);
            f.patch(1, Patch::Constant(20)).unwrap();
        }
        assert_eq!(run(&set, "f", 0), 121);
    }
}

#[test]
fn a_panic_passes_through_linked_frames() {
    extern "C-unwind" fn throw() {
        resume_unwind(Box::new(7_u8));
    }
    for machine in machines() {
        let linker = machine.linker();
        let throw = machine.host_function(throw as extern "C-unwind" fn());
        linker.define("throw", throw).unwrap();
        linker.declare_replaceable("inner").unwrap();
        let codes = [calling("outer", "inner", 0), calling("inner", "throw", 0)];
        let set = linker.link(&codes).unwrap();
        let payload = catch_unwind(AssertUnwindSafe(|| run(&set, "outer", 0))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
    }
}

#[test]
fn redefining_redirects_calls_pointers_and_recursion_but_rewrites_no_caller() {
    for machine in machines() {
        let linker = machine.linker();
        linker.declare_replaceable("f").unwrap();
        let recursive = function("f", |masm| {
            let (again, f) = (masm.label(), masm.symbol("f"));
            masm.cbnz(X0, again);
            masm.ret();
            masm.bind(again);
            masm.sub(X0, X0, 1);
            masm.b(f);
        });
        let old = linker.link([&recursive]).unwrap();
        let indirect = function("indirect", |masm| {
            let f = masm.symbol("f");
            masm.adr(X1, f);
            masm.br(X1);
        });
        let users = linker.link([&calling("g", "f", 1), &indirect]).unwrap();
        let address = linker.address_of("f").unwrap();
        assert_eq!([run(&users, "g", 3), run(&users, "indirect", 3)], [1, 0]);

        // SAFETY: both definitions take a number and return one.
        let new = unsafe { linker.redefine([&returning("f", 50)]) }.unwrap();
        assert_eq!([run(&users, "g", 3), run(&users, "indirect", 3)], [51, 50]);
        assert_eq!(calls(&users.functions()[0]), [address]);
        assert_eq!(linker.address_of("f").unwrap(), address);
        assert_eq!(run(&old, "f", 0), 50);
        // SAFETY: the old definition is still installed.
        let in_old = |x: u64| unsafe { old.functions()[0].call::<u64>((x,)) }.unwrap();
        assert_eq!([in_old(0), in_old(1)], [0, 50]);

        // The stub outlives the set that it came with.
        assert_eq!(new.replaced.len(), 1);
        // SAFETY: nothing is running.
        unsafe { linker.free(&new.replaced) }.unwrap();
        drop((old, new));
        assert_eq!(run(&users, "g", 3), 51);
    }
}

#[test]
fn a_stub_is_a_landing_pad_and_keeps_the_scratch_registers() {
    let target = Target::new(Target::host().platform(), Simulator::FEATURES);
    let machine = Machine::simulated(target);
    let linker = machine.linker();
    linker.declare_replaceable("sum").unwrap();
    let sum = function("sum", |masm| {
        masm.raw().add(X0, X16, X17);
        masm.ret();
    });
    let caller = function("caller", |masm| {
        let sum = masm.symbol("sum");
        masm.raw().bti(Bti::C);
        masm.raw().movz(X16, imm(4));
        masm.raw().movz(X17, imm(5));
        masm.raw().b(sum);
    });
    let set = linker.link([&sum, &caller]).unwrap();
    assert_eq!(run(&set, "caller", 0), 9);
    assert_eq!(run(&set, "sum", 0), 9);
    // SAFETY: the simulator stops at the first instruction, which is no landing pad.
    assert!(unsafe { set.functions()[0].call::<u64>(()) }.is_err());
}

#[test]
fn a_plain_simulator_links_and_leaves_nothing_of_a_refused_set() {
    let options = arm64_sim::Options::new(Target::host()).without(arm64_sim::Check::LandingPads);
    let mut sim = Simulator::new(options);
    let negate = sim.host_function(|_: &mut Simulator, x: u64| x.wrapping_neg());
    sim.define("negate", negate).unwrap();
    let first = sim.link([&calling("a", "b", 1), &calling("b", "negate", 100)]);
    assert_eq!(sim.address_of("b").unwrap(), first.unwrap()[1]);

    let unreachable = function("unreachable", |masm| {
        let negate = masm.symbol("negate");
        masm.raw().cbz(X0, negate);
    });
    let error = sim.link([&calling("c", "a", 5), &unreachable]).unwrap_err();
    assert!(error.to_string().contains("negate"), "{error}");
    assert!(sim.address_of("c").is_err());
    let c = sim.link([&calling("c", "a", 1000)]).unwrap()[0];
    assert_eq!(sim.call::<u64>(c, (30_u64,)).unwrap(), 1071);
    assert!(sim.read(c - 16, &mut [0]).is_err());
}
