//! Code may move a clobbered register, to keep it for a caller with a convention of its own. Only a
//! use of the copy is a fault.

use arm64_masm::prelude::*;
use arm64_sim::{Event, Fault, FaultKind, Protection, Register, Simulator};

use crate::{in_frame, install, simulator, stop};

type Body = fn(&mut Assembler);

/// Ways to keep x6 and d17 in x20 and d8, each with its way back.
const SAVES: [(Body, Body); 7] = [
    (|asm| asm.mov(X20, X6), |asm| asm.mov(X6, X20)),
    (|asm| asm.mov(W20, W6), |asm| asm.mov(W6, W20)),
    (|asm| asm.fmov(D8, X6), |asm| asm.fmov(X6, D8)),
    (|asm| asm.fmov(D8, D17), |asm| asm.fmov(D17, D8)),
    (|asm| asm.fmov(X20, D17), |asm| asm.fmov(D17, X20)),
    (
        |asm| asm.mov(V8.b16(), V17.b16()),
        |asm| asm.mov(V17.b16(), V8.b16()),
    ),
    (
        |asm| asm.ins(V8.d().lane(0), V17.d().lane(0)),
        |asm| asm.ins(V17.d().lane(0), V8.d().lane(0)),
    ),
];

/// What may come between, and leaves x20 and d8 as they were.
const BETWEEN: [Body; 5] = [
    |_| {},
    |asm| asm.blr(X19),
    |asm| {
        asm.stp(X19, X20, SP.pre_index(-32));
        asm.str(D8, SP.at(16));
        asm.mov(X20, 1);
        asm.fmov(D8, X20);
        asm.blr(X19);
        asm.ldr(D8, SP.at(16));
        asm.ldp(X19, X20, SP.post_index(32));
    },
    |asm| {
        asm.sub(SP, SP, 32);
        asm.stur(Q8, X29.at(-32));
        asm.stur(X20, X29.at(-40));
        asm.movi(V8.b16(), 0);
        asm.mov(X20, 0);
        asm.ldur(X9, X29.at(-40));
        asm.ldur(Q3, X29.at(-32));
        asm.mov(X20, X9);
        asm.fmov(D8, D3);
        asm.add(SP, SP, 32);
    },
    |asm| {
        let again = asm.label();
        asm.mov(X9, 100);
        asm.bind(again);
        asm.subs(X9, X9, 1);
        asm.b_cond(Cond::Ne, again);
    },
];

/// Runs `body` after a host function, whose address is in x19. It takes no argument and gives 5.
fn after_host_call(body: impl FnOnce(&mut Assembler)) -> Result<u64, Fault> {
    let mut sim = simulator();
    let host = sim.host_function(|_: &mut Simulator| 5_u64);
    let function = install(&mut sim, |asm| {
        in_frame(asm, |asm| {
            asm.str(D8, SP.pre_index(-16));
            asm.mov(X19, X0);
            asm.blr(X19);
            body(asm);
            asm.ldr(D8, SP.post_index(16));
        });
    });
    // The second call finds the blocks decoded and linked, and the third goes by single steps.
    let [first, second] = [(); 2].map(|()| sim.call::<u64>(function, (host,)));
    assert_eq!(format!("{first:?}"), format!("{second:?}"));
    sim.start(function, (host,)).unwrap();
    let last = std::iter::repeat_with(|| sim.step()).find(|it| !matches!(it, Ok(Event::Stepped)));
    if let Some(Err(fault)) = last {
        assert_eq!(format!("{:?}", Err::<u64, _>(fault)), format!("{first:?}"));
    }
    second
}

fn lost(register: Register) -> FaultKind {
    FaultKind::CallerSaved { register }
}

#[test]
fn a_clobbered_register_may_be_kept_in_another_but_not_used() {
    for (index, (save, restore)) in SAVES.into_iter().enumerate() {
        let (register, using, text): (_, Body, _) = match index {
            ..3 => (Register::General(X6), |asm| asm.cmp(W6, 1), "cmp w6, #1"),
            _ => (
                Register::Vector(V17),
                |asm| asm.fabs(D0, D17),
                "fabs d0, d17",
            ),
        };
        for between in BETWEEN {
            let run = |last: Body| {
                after_host_call(|asm| [save, between, restore, last].iter().for_each(|it| it(asm)))
            };
            assert_eq!(run(|_| {}).unwrap(), 5);
            assert_eq!(stop(run(using)), (lost(register), text.into()));
        }
    }
}

#[test]
fn every_use_of_a_copy_is_a_fault() {
    let uses: [Body; 8] = [
        |asm| asm.add(X0, X0, X20),
        |asm| asm.ldr(X0, X20.at(0)),
        |asm| asm.str(X20, X19.at(0)),
        |asm| asm.cbz(X20, Relative(4)),
        |asm| asm.br(X20),
        |asm| asm.mov(X0, X20),
        |asm| asm.strb(W20, SP.at(8)),
        |asm| {
            asm.str(W20, SP.at(8));
            asm.ldrsw(X1, SP.at(8));
        },
    ];
    for using in uses {
        let fault = after_host_call(|asm| {
            asm.mov(X20, X9);
            using(asm);
        });
        let message = fault.clone().unwrap_err().to_string();
        assert_eq!(stop(fault).0, lost(Register::General(X9)));
        let origin = message.lines().nth(2).unwrap();
        assert!(origin.contains("copy") && origin.ends_with("mov x20, x9"));
    }
    let direct = after_host_call(|asm| asm.add(X0, X0, X9)).unwrap_err();
    assert!(!direct.to_string().contains("copy"));
}

#[test]
fn a_copy_ends_when_it_is_overwritten() {
    let bodies: [Body; 3] = [
        |asm| {
            asm.mov(X20, 0);
            asm.add(X0, X0, X20);
        },
        |asm| {
            asm.str(X20, SP.at(8));
            asm.str(X0, SP.at(8));
            asm.ldrb(W0, SP.at(8));
        },
        |asm| {
            asm.mov(X0, X20);
            asm.blr(X19);
        },
    ];
    for body in bodies {
        let result = after_host_call(|asm| {
            asm.mov(X20, X9);
            body(asm);
        });
        assert_eq!(result.unwrap(), 5);
    }
}

#[test]
fn a_selection_uses_only_the_register_that_it_takes() {
    let run = |select: Body| {
        after_host_call(|asm| {
            asm.cmp(X0, 5);
            select(asm);
        })
    };
    let harmless: [Body; 4] = [
        |asm| asm.csel(X0, X0, X9, Cond::Eq),
        |asm| asm.csinc(X1, X9, XZR, Cond::Ne),
        |asm| asm.csel(X1, X9, X0, Cond::Eq),
        |asm| asm.fcsel(D0, D1, D2, Cond::Eq),
    ];
    for select in harmless {
        assert_eq!(run(select).unwrap(), 5);
    }
    let uses: [Body; 3] = [
        |asm| asm.csel(X0, X0, X9, Cond::Ne),
        |asm| asm.csneg(X0, X9, X0, Cond::Eq),
        |asm| asm.csinc(X1, X0, X9, Cond::Ne),
    ];
    for select in uses {
        assert_eq!(stop(run(select)).0, lost(Register::General(X9)));
    }
    let without_flags = after_host_call(|asm| asm.csel(X1, X0, X0, Cond::Eq));
    assert_eq!(stop(without_flags).0, lost(Register::Nzcv));
}

#[test]
fn the_halves_of_a_vector_are_followed_apart() {
    let run = |last: Body| {
        after_host_call(|asm| {
            asm.fmov(D8, X0);
            asm.blr(X19);
            asm.mov(V17.b16(), V8.b16());
            last(asm);
        })
    };
    assert_eq!(run(|asm| asm.fmov(X0, D17)).unwrap(), 5);
    run(|asm| asm.abs(D0, D17)).unwrap();
    let uses: [Body; 2] = [
        |asm| asm.abs(V0.d2(), V17.d2()),
        |asm| asm.fmov(X0, D17.lane(1)),
    ];
    for using in uses {
        assert_eq!(stop(run(using)).0, lost(Register::Vector(V8)));
    }
}

#[test]
fn a_copy_of_a_missing_argument_is_no_argument() {
    let mut sim = simulator();
    let in_register = sim.host_function(|_: &mut Simulator, _: u64, _: f64| {});
    let on_stack =
        sim.host_function(|_: &mut Simulator, _: u128, _: u128, _: u128, _: u128, _: u64| {});
    let function = install(&mut sim, |asm| {
        in_frame(asm, |asm| {
            asm.mov(X19, X8);
            asm.fmov(D0, X19);
            asm.str(X19, SP.pre_index(-16));
            asm.blr(X0);
            asm.add(SP, SP, 16);
        });
    });
    let register = Register::General(X8);
    for host in [in_register, on_stack] {
        let result = sim.call::<()>(function, (host, 0_u64, 0_u128, 0_u128, 0_u128));
        assert_eq!(
            stop(result),
            (FaultKind::NoValue { register }, "blr x0".into())
        );
    }
}

#[test]
fn a_copy_outlasts_a_nested_call_but_not_its_own() {
    let mut sim = simulator();
    let inner = install(&mut sim, |asm| in_frame(asm, |asm| asm.mov(X20, 0)));
    let host = sim.host_function(move |sim: &mut Simulator| sim.call::<()>(inner, ()));
    let outer = install(&mut sim, |asm| {
        in_frame(asm, |asm| {
            asm.mov(X20, X1);
            asm.blr(X0);
            asm.cmp(X20, 0);
        });
    });
    let register = Register::General(X1);
    let expected = (FaultKind::NoValue { register }, "cmp x20, #0".into());
    assert_eq!(stop(sim.call::<()>(outer, (host,))), expected);

    let memory = sim.allocate(&[0; 8], Protection::ReadWrite).unwrap();
    let copy = install(&mut sim, |asm| asm.mov(X9, X1));
    let store = install(&mut sim, |asm| asm.str(X9, X0.at(0)));
    sim.call::<()>(copy, ()).unwrap();
    sim.call::<()>(store, (memory,)).unwrap();
}
