//! Each check trips on wrong code, passes right code, and can be switched off.

use arm64_masm::prelude::*;
use arm64_sim::{Access, Check, FaultKind, Options, Protection, Register, Simulator};

use crate::{in_frame, install, options, run, simulator, stop};

type Body = fn(&mut Assembler);

fn without(check: Check) -> Simulator {
    Simulator::new(options().without(check))
}

fn general(register: XReg) -> Register {
    Register::General(register)
}

#[test]
fn a_fault_names_the_address_symbol_instruction_and_source_line() {
    let mut sim = simulator();
    let function = install(&mut sim, |asm| {
        asm.nop();
        let name = asm.named_label("spill");
        asm.bind(name);
        asm.source_position("compiler.rs", 41);
        asm.sub(SP, SP, 8);
        asm.source_position("compiler.rs", 42);
        asm.str(X0, SP.at(0));
    });
    let fault = sim.call::<()>(function, (7_u64,)).unwrap_err();
    let (pc, sp) = (function + 8, sim.stack().end - 8);
    assert_eq!(
        fault.to_string(),
        format!(
            "misaligned sp: {sp:#x} is not a multiple of 16\n  \
             at {pc:#x} <spill+0x4>: str x0, [sp] (compiler.rs:42)"
        )
    );
    assert_eq!(fault.pc(), pc);
    assert_eq!(fault.source_position(), Some(("compiler.rs", 42)));
    assert_eq!(
        (fault.registers().get(X0), fault.registers().get(SP)),
        (7, sp)
    );
}

#[test]
fn sp_must_be_aligned_when_it_is_a_base_or_the_host_is_called() {
    let accesses: [Body; 5] = [
        |asm| asm.str(X0, SP.at(0)),
        |asm| asm.ldrb(W0, SP.at(XZR)),
        |asm| asm.stp(Q0, Q1, SP.at(0)),
        |asm| asm.ld1(V0.b16().list(1), SP.at(0)),
        |asm| asm.swp(X0, X0, SP.at(0)),
    ];
    for access in accesses {
        let below = |bytes: i64| {
            move |asm: &mut Assembler| {
                asm.sub(SP, SP, bytes);
                access(asm);
                asm.add(SP, SP, bytes);
            }
        };
        let (kind, _) = stop(run(&mut simulator(), 0, below(40)));
        assert!(matches!(kind, FaultKind::MisalignedStack { .. }));
        run(&mut simulator(), 0, below(48)).unwrap();
        run(&mut without(Check::StackAlignment), 0, below(40)).unwrap();
    }

    let mut sim = simulator();
    let host = sim.host_function(|_: &mut Simulator| {});
    let (kind, text) = stop(run(&mut sim, host, |asm| {
        asm.sub(SP, SP, 8);
        asm.blr(X0);
    }));
    assert!(matches!(kind, FaultKind::MisalignedStack { .. }));
    assert_eq!(text, "blr x0");
}

#[test]
fn callee_saved_registers_must_be_kept() {
    let changes: [(Body, Register); 6] = [
        (|asm| asm.mov(X19, 0), general(X19)),
        (|asm| asm.mov(W28, W28), general(X28)),
        (|asm| asm.mov(X29, SP), general(X29)),
        (|asm| asm.sub(SP, SP, 16), general(SP)),
        (|asm| asm.fmov(D8, XZR), Register::Vector(V8)),
        (|asm| asm.fmov(D15, D14), Register::Vector(V15)),
    ];
    for (change, expected) in changes {
        let mut sim = simulator();
        let (kind, text) = stop(run(&mut sim, 0, change));
        assert!(matches!(kind, FaultKind::CalleeSaved { register, .. } if register == expected));
        assert_eq!(text, "ret");
        run(&mut sim, 0, |asm| in_frame(asm, |asm| asm.mov(X19, 0))).unwrap();
        run(&mut without(Check::CalleeSaved), 0, change).unwrap();
    }
    run(&mut simulator(), 0, |asm| asm.fmov(D8.lane(1), X0)).unwrap();
}

#[test]
fn inner_calls_are_held_to_the_convention_only_on_request() {
    let calling = |callee: Body| {
        move |asm: &mut Assembler| {
            let (inner, over, again) = (asm.label(), asm.label(), asm.label());
            asm.b(over);
            asm.bind(inner);
            callee(asm);
            asm.ret();
            asm.bind(over);
            in_frame(asm, |asm| {
                asm.mov(X20, 3);
                asm.bind(again);
                asm.bl(inner);
                asm.subs(X20, X20, 1);
                asm.b_cond(Cond::Ne, again);
            });
        }
    };
    let strict = || Simulator::new(options().with(Check::InnerCalls));
    let careless = calling(|asm| asm.mov(X19, 1));
    run(&mut simulator(), 0, careless).unwrap();
    let (kind, _) = stop(run(&mut strict(), 0, careless));
    assert!(matches!(kind, FaultKind::CalleeSaved { after: 1, .. }));
    let careful = calling(|asm| in_frame(asm, |asm| asm.mov(X19, 1)));
    run(&mut strict(), 0, careful).unwrap();
}

/// Runs `after` just after a host function has returned 5, with x19 pointing to some memory.
fn after_host_call(mut sim: Simulator, after: Body) -> Result<u64, arm64_sim::Fault> {
    let host = sim.host_function(|_: &mut Simulator| 5_u64);
    let memory = sim.allocate(&[0; 16], Protection::ReadWrite).unwrap();
    let function = install(&mut sim, |asm| {
        in_frame(asm, |asm| {
            asm.mov(X19, X1);
            asm.mov(X9, X1);
            asm.blr(X0);
            after(asm);
        });
    });
    // Twice, since an instruction that is decoded already takes another path.
    let [first, second] = [(); 2].map(|()| sim.call::<u64>(function, (host, memory)));
    let outline = |result: &Result<u64, arm64_sim::Fault>| result.clone().map_err(|it| it.pc());
    assert_eq!(outline(&first), outline(&second));
    second
}

#[test]
fn caller_saved_registers_are_lost_in_a_host_call() {
    let uses: [(Body, Register); 11] = [
        (|asm| asm.add(X0, X0, X9), general(X9)),
        (|asm| asm.add(X0, X0, W1.sxtw()), general(X1)),
        (|asm| asm.ldr(X0, X9.at(0)), general(X9)),
        (|asm| asm.str(X17, X19.at(0)), general(X17)),
        (|asm| asm.movk(X2, 1), general(X2)),
        (|asm| asm.cbz(X3, Relative(4)), general(X3)),
        (|asm| asm.cset(X0, Cond::Eq), Register::Nzcv),
        (|asm| asm.adc(X0, X0, X0), Register::Nzcv),
        (|asm| asm.fmov(X0, D0), Register::Vector(V0)),
        (|asm| asm.fmov(X0, D8.lane(1)), Register::Vector(V8)),
        (|asm| asm.str(Q15, X19.at(0)), Register::Vector(V15)),
    ];
    for (using, register) in uses {
        let (kind, _) = stop(after_host_call(simulator(), using));
        assert_eq!(kind, FaultKind::CallerSaved { register });
        after_host_call(without(Check::CallerSaved), using).unwrap();
    }

    let harmless: [Body; 6] = [
        |asm| {
            asm.mov(X9, 0);
            asm.add(X0, X0, X9);
        },
        |asm| {
            asm.eor(X9, X9, X9);
            asm.add(X0, X0, X9);
        },
        |asm| {
            asm.cmp(X0, 5);
            asm.csel(X0, X0, XZR, Cond::Eq);
        },
        |asm| asm.str(D8, X19.at(0)),
        |asm| {
            asm.stp(X0, X1, SP.pre_index(-16));
            asm.ldp(X0, X1, SP.post_index(16));
        },
        |asm| {
            asm.sub(SP, SP, 16);
            asm.stur(Q0, X29.at(-16));
            asm.add(SP, SP, 16);
        },
    ];
    for body in harmless {
        assert_eq!(after_host_call(simulator(), body).unwrap(), 5);
    }
}

#[test]
fn a_host_call_without_a_frame_loses_the_return_address() {
    let mut sim = simulator();
    sim.set_fuel(Some(100));
    let host = sim.host_function(|_: &mut Simulator| 5_u64);
    let result = run(&mut sim, host, |asm| asm.blr(X0));
    let register = general(LR);
    let lost = FaultKind::CallerSaved { register };
    assert!(lost.to_string().contains("needs a frame"));
    assert_eq!(stop(result), (lost, "ret".into()));
    let tail_call = run(&mut sim, host, |asm| {
        asm.mov(X19, X0);
        asm.blr(X19);
        asm.br(X19);
    });
    assert_eq!(stop(tail_call), (lost, "br x19".into()));

    // A later call writes x30 anew, so that its callee can return.
    let result = after_host_call(simulator(), |asm| {
        asm.bl(Relative(8));
        asm.b(Relative(8));
        asm.ret();
    });
    assert_eq!(result.unwrap(), 5);
}

/// Calls a leaf unless x0 is zero, and returns by one of two ways.
fn call_a_leaf(asm: &mut Assembler, before: Body, after: Body) {
    let [leaf, skip, odd] = [(); 3].map(|()| asm.label());
    asm.cbz(X0, skip);
    before(asm);
    asm.bl(leaf);
    after(asm);
    asm.bind(skip);
    asm.tbnz(X0, 0, odd);
    asm.ret();
    asm.bind(odd);
    asm.ret();
    asm.bind(leaf);
}

#[test]
fn a_call_without_a_frame_is_reported_and_does_not_loop() {
    let frameless: Body = |asm| call_a_leaf(asm, |_| {}, |_| {});
    // The code after the call may be reached by another way first, and rightly so.
    for arguments in [&[1][..], &[0, 0, 2]] {
        let mut sim = simulator();
        sim.set_fuel(Some(100));
        let function = install(&mut sim, frameless);
        for &argument in arguments {
            let fault = sim.call::<u64>(function, (argument as u64,)).err();
            let call = function + 4;
            let expected = (argument != 0).then_some(FaultKind::LostReturnAddress { call });
            assert_eq!(fault.map(|it| it.kind()), expected);
        }
    }

    let mut lenient = without(Check::ReturnAddress);
    lenient.set_fuel(Some(100));
    assert_eq!(
        stop(run(&mut lenient, 1, frameless)).0,
        FaultKind::OutOfFuel
    );
    let saving: Body = |asm| call_a_leaf(asm, |asm| asm.mov(X9, X30), |asm| asm.mov(X30, X9));
    assert_eq!(run(&mut simulator(), 1, saving).unwrap(), 1);
}

#[test]
fn a_rust_function_that_was_not_registered_is_explained() {
    extern "C" fn foreign() {}
    let address = foreign as *const () as u64;
    let fault = run(&mut simulator(), address, |asm| asm.br(X0)).unwrap_err();
    assert!(fault.to_string().contains("not from `host_function`"));
}

#[test]
fn a_lost_register_is_neither_an_argument_nor_a_result() {
    let mut sim = simulator();
    let host = sim.host_function(|_: &mut Simulator, _: u64| {});
    let calls = |count| {
        move |asm: &mut Assembler| {
            in_frame(asm, |asm| {
                asm.mov(X19, X0);
                (0..count).for_each(|_| asm.blr(X19));
            });
        }
    };
    let lost = FaultKind::CallerSaved {
        register: general(X0),
    };
    assert_eq!(
        stop(run(&mut sim, host, calls(2))),
        (lost, "blr x19".into())
    );
    assert_eq!(stop(run(&mut sim, host, calls(1))), (lost, "ret".into()));
    let once = install(&mut sim, calls(1));
    sim.call::<()>(once, (host,)).unwrap();
}

#[test]
fn the_stack_below_sp_must_not_be_read() {
    let reads: [Body; 4] = [
        |asm| asm.ldur(X0, SP.at(-8)),
        |asm| asm.ldp(X0, X1, X2.at(-16)),
        |asm| asm.ldr(Q0, X2.pre_index(-128)),
        |asm| {
            asm.sub(X2, X2, 16);
            asm.ld1(V0.b16().list(1), X2.at(0));
        },
    ];
    for read in reads {
        let body = |asm: &mut Assembler| {
            asm.mov(X2, SP);
            read(asm);
        };
        let (kind, _) = stop(run(&mut simulator(), 0, body));
        assert!(matches!(kind, FaultKind::BelowStackPointer { .. }));
        run(&mut without(Check::BelowStackPointer), 0, body).unwrap();
        run(&mut Simulator::new(Target::apple()), 0, body).unwrap();
    }
    let atomics: [Body; 4] = [
        |asm| asm.ldar(X0, X2.at(0)),
        |asm| asm.ldxr(X0, X2.at(0)),
        |asm| asm.ldadd(X0, X0, X2.at(0)),
        |asm| asm.cas(X0, X1, X2.at(0)),
    ];
    for read in atomics {
        let (kind, _) = stop(run(&mut simulator(), 0, |asm| {
            asm.sub(X2, SP, 16);
            read(asm);
        }));
        assert!(matches!(kind, FaultKind::BelowStackPointer { .. }));
    }
    let beyond_red_zone = |asm: &mut Assembler| asm.ldur(X0, SP.at(-136));
    stop(run(
        &mut Simulator::new(Target::apple()),
        0,
        beyond_red_zone,
    ));

    let push_pop_and_probe = |asm: &mut Assembler| {
        asm.str(X0, SP.pre_index(-16));
        asm.ldr(X0, SP.post_index(16));
        asm.ldur(XZR, SP.at(-256));
    };
    assert_eq!(run(&mut simulator(), 3, push_pop_and_probe).unwrap(), 3);
}

#[test]
fn x18_is_not_written_where_it_is_reserved() {
    let writes: [Body; 4] = [
        |asm| asm.mov(W18, 1),
        |asm| asm.ldp(X17, X18, X0.at(0)),
        |asm| asm.str(X0, X18.post_index(8)),
        |asm| asm.stxr(W18, X1, X0.at(0)),
    ];
    for write in writes {
        let attempt = |options: Options| {
            let mut sim = Simulator::new(options);
            let memory = sim.allocate(&[0; 16], Protection::ReadWrite).unwrap();
            sim.registers_mut().set(X18, memory);
            run(&mut sim, memory, write)
        };
        for target in [Target::apple(), Target::windows(), Target::android()] {
            assert_eq!(stop(attempt(target.into())).0, FaultKind::PlatformRegister);
            attempt(Options::new(target).without(Check::PlatformRegister)).unwrap();
        }
        attempt(Target::linux().into()).unwrap();
    }
    run(&mut Simulator::new(Target::windows()), 0, |asm| {
        asm.mov(X0, X18)
    })
    .unwrap();

    let mut for_apple = Assembler::new(Target::apple());
    for_apple.mov(X18, 1);
    let mut sim = without(Check::SamePlatform);
    let function = sim.install(&for_apple.finish().unwrap()).unwrap();
    assert_eq!(
        stop(sim.call::<()>(function, ())).0,
        FaultKind::PlatformRegister
    );
}

const MOV_W0_2: u32 = 0x5280_0040;

#[test]
fn code_that_the_host_patches_must_be_flushed() {
    let mut sim = simulator();
    let function = install(&mut sim, |asm| asm.mov(W0, 1));
    assert_eq!(sim.call::<u32>(function, ()).unwrap(), 1);
    sim.write(function, &MOV_W0_2.to_le_bytes()).unwrap();
    let missing = "dc cvau";
    let expected = (FaultKind::NotFlushed { missing }, "mov w0, #2".into());
    assert_eq!(stop(sim.call::<u32>(function, ())), expected);
    sim.flush(function..function + 4);
    assert_eq!(sim.call::<u32>(function, ()).unwrap(), 2);
}

#[test]
fn code_that_patches_itself_needs_each_step_of_the_flush() {
    let steps: [(&str, Body); 5] = [
        ("dc cvau", |asm| asm.dc(Dc::Cvau, X2)),
        ("dsb", |asm| asm.dsb(Barrier::Ish)),
        ("ic ivau", |asm| asm.ic_with(Ic::Ivau, X2)),
        ("dsb", |asm| asm.dsb(Barrier::Ish)),
        ("isb", |asm| asm.isb()),
    ];
    // The patched instruction runs once before, so that it is decoded.
    let attempt = |mut sim: Simulator, count: usize| {
        let code = crate::assemble(|asm| {
            let (patched, done) = (asm.label(), asm.label());
            asm.bind(patched);
            asm.mov(W0, 1);
            asm.cbz(W1, done);
            asm.adr(X2, patched);
            asm.str(W1, X2.at(0));
            steps[..count].iter().for_each(|(_, step)| step(asm));
            asm.mov(W1, 0);
            asm.b(patched);
            asm.bind(done);
        });
        sim.install_at(&code, 0x1000, Protection::ReadWriteExecute)
            .unwrap();
        sim.call::<u32>(0x1000, (0, MOV_W0_2))
    };
    for (count, (missing, _)) in steps.into_iter().enumerate() {
        assert_eq!(
            stop(attempt(simulator(), count)).0,
            FaultKind::NotFlushed { missing }
        );
    }
    assert_eq!(attempt(simulator(), 5).unwrap(), 2);
    assert_eq!(attempt(without(Check::Flush), 0).unwrap(), 2);
}

#[test]
fn indirect_branches_need_the_right_landing_pad() {
    let branches: [Body; 3] = [|asm| asm.blr(X1), |asm| asm.br(X1), |asm| asm.br(X16)];
    // Whether each pad takes a call, a jump, and a jump through x16.
    let pads: [(Body, [bool; 3]); 6] = [
        (|asm| asm.nop(), [false, false, false]),
        (|asm| asm.bti_none(), [false, false, false]),
        (|asm| asm.bti(Bti::C), [true, false, true]),
        (|asm| asm.paciasp(), [true, false, true]),
        (|asm| asm.bti(Bti::J), [false, true, true]),
        (|asm| asm.bti(Bti::Jc), [true, true, true]),
    ];
    let guarded = || Simulator::new(options().with(Check::LandingPads));
    for (pad, takes) in pads {
        for (branch, is_taken) in branches.into_iter().zip(takes) {
            let body = |asm: &mut Assembler| {
                asm.bti(Bti::C);
                in_frame(asm, |asm| {
                    asm.adr(X1, Relative(12));
                    asm.mov(X16, X1);
                    branch(asm);
                    pad(asm);
                });
            };
            match run(&mut guarded(), 0, body) {
                Ok(_) => assert!(is_taken),
                Err(fault) => {
                    let target = fault.pc() + 4;
                    assert_eq!(fault.kind(), FaultKind::NoLandingPad { target });
                    assert!(!is_taken);
                }
            }
            run(&mut without(Check::LandingPads), 0, body).unwrap();
            run(&mut Simulator::new(Target::linux()), 0, body).unwrap();
        }
    }
    let (kind, _) = stop(run(&mut guarded(), 0, |asm| asm.nop()));
    assert!(matches!(kind, FaultKind::NoLandingPad { .. }));
}

#[test]
fn authentication_fails_with_another_key_modifier_or_pointer() {
    let wrong: [Body; 5] = [
        |asm| asm.autiasp(),
        |asm| {
            asm.paciasp();
            asm.autibsp();
        },
        |asm| {
            asm.paciasp();
            asm.sub(SP, SP, 16);
            asm.retaa();
        },
        |asm| {
            asm.paciasp();
            asm.add(X30, X30, 4);
            asm.autiasp();
        },
        |asm| {
            asm.paciasp();
            asm.paciasp();
            asm.autiasp();
        },
    ];
    let is_wild = |kind| {
        matches!(
            kind,
            FaultKind::Unmapped {
                access: Access::Execute,
                ..
            }
        )
    };
    for body in wrong {
        let (kind, _) = stop(run(&mut simulator(), 0, body));
        assert!(matches!(kind, FaultKind::Authentication { .. }));
        assert!(is_wild(
            stop(run(&mut without(Check::Authentication), 0, body)).0
        ));
    }
    assert!(is_wild(
        stop(run(&mut simulator(), 0, |asm| asm.paciasp())).0
    ));

    let right = |asm: &mut Assembler| {
        asm.pacibsp();
        in_frame(asm, |_| {});
        asm.autibsp();
    };
    run(&mut simulator(), 0, right).unwrap();
    // Without the feature these are hints.
    run(&mut Simulator::new(Target::linux()), 0, wrong[1]).unwrap();
}
