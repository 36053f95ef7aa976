//! What a linker refuses. Each refusal leaves it as it was.

use arm64_masm::prelude::*;
use arm64_sim::{Error, FaultKind, LinkError, Machine};

use crate::{calling, function, kinds, link_error, machines, returning, run};

#[test]
fn an_undefined_symbol_is_named() {
    for machine in machines() {
        let linker = machine.linker();
        linker.declare_replaceable("declared").unwrap();
        for missing in ["absent", "declared"] {
            let codes = [returning("good", 1), calling("bad", missing, 0)];
            let error = link_error(linker.link(&codes));
            assert!(error.to_string().contains(missing), "{error}");
            assert_eq!(error, LinkError::Undefined(missing.into()));
            for name in ["good", "bad", missing] {
                let error = link_error(linker.address_of(name));
                assert_eq!(error, LinkError::Undefined(name.into()));
            }
            let error = machine.install(&codes[1]).unwrap_err();
            assert!(matches!(error, Error::Relocation(_)));
            assert!(error.to_string().contains(missing), "{error}");
        }
    }
}

#[test]
fn a_second_definition_is_named() {
    for machine in machines() {
        let linker = machine.linker();
        linker.define("host", 0x1000).unwrap();
        linker.declare_replaceable("replaceable").unwrap();
        let codes = [returning("fixed", 1), returning("replaceable", 2)];
        let set = linker.link(&codes).unwrap();
        for name in ["host", "fixed", "replaceable", "new"] {
            let duplicate = LinkError::Duplicate(name.into());
            assert!(duplicate.to_string().contains(name));
            let codes = [returning("new", 3), returning(name, 4)];
            assert_eq!(link_error(linker.link(&codes)), duplicate);
            if name != "new" {
                assert_eq!(link_error(linker.define(name, 0x2000)), duplicate);
            }
            let codes = [
                returning("replaceable", 5),
                codes[0].clone(),
                codes[1].clone(),
            ];
            // SAFETY: all take and return a number.
            assert_eq!(link_error(unsafe { linker.redefine(&codes) }), duplicate);
        }
        let too_late = link_error(linker.declare_replaceable("fixed"));
        assert_eq!(too_late, LinkError::Duplicate("fixed".into()));
        assert_eq!([run(&set, "fixed", 0), run(&set, "replaceable", 0)], [1, 2]);
    }
}

#[test]
fn what_installing_refuses_fails_the_whole_set() {
    for machine in machines() {
        let linker = machine.linker();
        linker.define("nowhere", 1 << 60).unwrap();
        linker.declare_replaceable("f").unwrap();
        let set = linker.link([&returning("f", 1)]).unwrap();
        let mut foreign = Assembler::new(Target::android());
        foreign.ret();
        let far = function("far", |masm| {
            let nowhere = masm.symbol("nowhere");
            masm.raw().adr(X0, nowhere);
        });
        for (code, cause) in [
            (function("empty", |_| {}), "no bytes"),
            (foreign.finish().unwrap(), "Android"),
            (far, "nowhere"),
        ] {
            // SAFETY: it is refused.
            let error = unsafe { linker.redefine([&returning("f", 2), &code]) }.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(run(&set, "f", 0), 1);
        }
        linker.undefine("nowhere").unwrap();
    }
}

#[test]
fn a_set_beyond_the_reach_of_bl_is_refused() {
    let mut asm = Assembler::new(Target::host());
    asm.data_zeros(1 << 20);
    let code = asm.finish().unwrap();
    for machine in machines() {
        let error = link_error(machine.linker().link([&code; 129]));
        assert_eq!(error, LinkError::TooLarge);
    }
}

#[test]
fn a_replaceable_symbol_is_only_the_start_of_a_function() {
    for machine in machines() {
        let linker = machine.linker();
        linker.declare_replaceable("f").unwrap();
        let users: [fn(&mut MacroAssembler, SymbolRef); 2] =
            [|masm, f| masm.b(f.plus(4)), |masm, f| masm.raw().ldr(X0, f)];
        for user in users {
            let code = function("g", |masm| {
                let f = masm.symbol("f");
                user(masm, f);
            });
            let error = link_error(linker.link([&code, &returning("f", 1)]));
            assert_eq!(error, LinkError::InsideReplaceable("f".into()));
        }
        let error = link_error(linker.define("f", 0x1000));
        assert_eq!(error, LinkError::NotOfHost("f".into()));
    }
}

#[test]
fn nothing_is_freed_while_other_code_needs_it() {
    for machine in machines() {
        let linker = machine.linker();
        linker.define("host", 0x1000).unwrap();
        let callee = linker.link([&returning("f", 1)]).unwrap();
        let codes = [calling("g", "f", 1), calling("h", "host", 0)];
        let caller = linker.link(&codes).unwrap();
        let foreign = machine.linker().link([&returning("f", 1)]).unwrap();
        let undefine = |name| link_error(linker.undefine(name));
        assert_eq!(undefine("host"), LinkError::InUse("host".into()));
        assert_eq!(undefine("g"), LinkError::NotOfHost("g".into()));
        // SAFETY: nothing is running, and nothing that is freed runs again.
        unsafe {
            let in_use = link_error(linker.free([&callee]));
            assert_eq!(in_use, LinkError::InUse("f".into()));
            for other in [&foreign, &caller] {
                let error = link_error(linker.free([&caller, other]));
                assert_eq!(error, LinkError::UnknownSet);
            }
            assert_eq!(run(&caller, "g", 0), 2);
            linker.free([&callee, &caller]).unwrap();
            assert_eq!(link_error(linker.free([&callee])), LinkError::UnknownSet);
        }
        linker.undefine("host").unwrap();
        assert_eq!(undefine("host"), LinkError::Undefined("host".into()));
        assert_eq!(run(&linker.link([&returning("f", 3)]).unwrap(), "f", 0), 3);
    }
}

#[test]
fn freed_code_is_a_fault_for_each_simulator_that_has_run_it() {
    let (one, other): (Machine, Machine) = (kinds()[0](), kinds()[0]());
    // The second time, so much else is freed that the other machine loses track of what it was.
    for others_freed in [0, 1000] {
        let function = one.install(&returning("f", 1)).unwrap();
        let address = function.address();
        // SAFETY: the simulator runs only installed code, and this returns a number.
        let call = || unsafe { other.call::<u64>(address, ()) };
        assert_eq!(call().unwrap(), 1);
        drop(function);
        let code = returning("g", 2);
        (0..others_freed).for_each(|_| drop(one.install(&code).unwrap()));
        let fault = call().unwrap_err();
        assert!(
            matches!(fault.kind(), FaultKind::Unmapped { .. }),
            "{fault}"
        );
    }
}
