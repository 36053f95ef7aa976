//! The checks of `movprfx`, and of what calls clobber.

use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, FaultKind, Options, Protection, Register, Simulator};

use super::{options, simulator};
use crate::{assemble, in_frame, run, stop};

type Emit = fn(&mut Assembler);

/// The words of two instructions, which the assembler would refuse together.
fn pair(first: Emit, second: Emit) -> Vec<u8> {
    let prefix = assemble(|asm| {
        first(asm);
        asm.brk(0);
    });
    [&prefix.bytes()[..4], assemble(second).bytes()].concat()
}

fn call_words(options: Options, words: &[u8]) -> Result<(), Fault> {
    let mut sim = Simulator::new(options);
    let code = sim.allocate(words, Protection::ReadExecute).unwrap();
    sim.call(code, ())
}

#[test]
fn a_prefix_must_suit_the_next_instruction() {
    let prefix: Emit = |asm| asm.movprfx_sve(Z16.s(), P0.zeroing(), Z17.s());
    let cases: [(Emit, &str); 5] = [
        (|asm| asm.add(Z16.s(), Z17.s(), Z18.s()), "takes a prefix"),
        (
            |asm| asm.abs_sve(Z19.s(), P0.merging(), Z18.s()),
            "same destination",
        ),
        (
            |asm| asm.abs_sve(Z16.s(), P1.merging(), Z18.s()),
            "same governing predicate",
        ),
        (
            |asm| asm.abs_sve(Z16.d(), P0.merging(), Z18.d()),
            "same element size",
        ),
        (
            |asm| asm.abs_sve(Z16.s(), P0.merging(), Z16.s()),
            "as another source",
        ),
    ];
    for (sequel, expected) in cases {
        let words = pair(prefix, sequel);
        let (kind, text) = stop(call_words(options(256), &words));
        assert!(matches!(kind, FaultKind::MisusedPrefix { rule } if rule.contains(expected)));
        assert_eq!(text, "movprfx z16.s, p0/z, z17.s");
        call_words(options(256).without(Check::Prefix), &words).unwrap();
    }
    let fitting = pair(prefix, |asm| asm.abs_sve(Z16.s(), P0.merging(), Z18.s()));
    call_words(options(256), &fitting).unwrap();
}

#[test]
fn a_prefix_is_judged_again_when_the_next_instruction_changes() {
    let mut sim = simulator(256);
    let words = pair(
        |asm| asm.movprfx(Z16, Z17),
        |asm| asm.add(Z16.s(), Z16.s(), 1),
    );
    let code = sim.allocate(&words, Protection::ReadExecute).unwrap();
    sim.call::<()>(code, ()).unwrap();
    sim.write(code + 4, &assemble(|asm| asm.nop()).bytes()[..4])
        .unwrap();
    sim.flush(code + 4..code + 8);
    let (kind, _) = stop(sim.call::<()>(code, ()));
    assert!(matches!(kind, FaultKind::MisusedPrefix { .. }));
    // A branch may go straight to the second instruction.
    sim.call::<()>(code + 4, ()).unwrap();
}

/// Gives some scalable registers values, makes a call, and goes on with `after`.
fn across(
    options: Options,
    is_system_call: bool,
    after: impl FnOnce(&mut Assembler),
) -> Result<u64, Fault> {
    let mut sim = Simulator::new(options.without(Check::CalleeSaved));
    sim.set_svc_hook(|_, _| Ok(()));
    let function = sim.host_function(|_: &mut Simulator| {});
    run(&mut sim, function, |asm| {
        in_frame(asm, |asm| {
            asm.ptrue(P4.b());
            asm.setffr();
            asm.dup(Z8.d(), 3);
            asm.dup(Z16.d(), 5);
            match is_system_call {
                true => asm.svc(0),
                false => asm.blr(X0),
            }
            asm.mov(X0, 0);
            after(asm);
        });
    })
}

const USES: [(Emit, Register); 5] = [
    (|asm| asm.cntp(X0, P4, P4.b()), Register::Predicate(P4)),
    (|asm| asm.rdffr(P1.b()), Register::Ffr),
    (
        |asm| asm.add(Z1.d(), Z8.d(), Z8.d()),
        Register::Scalable(Z8),
    ),
    (
        |asm| asm.dup(Z1.d(), Z8.d().lane(2)),
        Register::Scalable(Z8),
    ),
    (
        |asm| {
            asm.ptrue_with(P0.d(), Pattern::VL3);
            asm.uaddv(D0, P0, Z8.d());
        },
        Register::Scalable(Z8),
    ),
];

#[test]
fn a_host_function_clobbers_all_but_the_lowest_halves_of_z8_to_z15() {
    for (emit, register) in USES {
        let (kind, _) = stop(across(options(256), false, emit));
        assert_eq!(kind, FaultKind::CallerSaved { register });
        across(options(256).without(Check::CallerSaved), false, emit).unwrap();
    }
    let upper_half: Emit = |asm| asm.dup(Z1.d(), Z8.d().lane(1));
    let (kind, _) = stop(across(options(128), false, upper_half));
    let register = Register::Scalable(Z8);
    assert_eq!(kind, FaultKind::CallerSaved { register });
    let (kind, _) = stop(across(options(256), false, |asm| {
        asm.dup(Z1.d(), Z16.d().lane(0))
    }));
    let register = Register::Vector(V16);
    assert_eq!(kind, FaultKind::CallerSaved { register });
}

#[test]
fn a_clobbered_register_may_be_moved_but_its_copy_not_used() {
    let uses: [(Emit, Register); 3] = [
        (|asm| asm.cntp(X0, P5, P5.b()), Register::Predicate(P5)),
        (
            |asm| asm.add(Z1.d(), Z2.d(), Z2.d()),
            Register::Scalable(Z2),
        ),
        (|asm| asm.add(Z1.d(), Z3.d(), Z3.d()), Register::Vector(V16)),
    ];
    for bits in [128, 256] {
        let run = |last: Emit| {
            across(options(bits), false, |asm| {
                asm.mov(P5.b(), P4.b());
                asm.mov(Z2.d(), Z8.d());
                asm.mov(Z3.d(), Z16.d());
                last(asm);
            })
        };
        assert_eq!(run(|asm| asm.fmov(X0, D2)).unwrap(), 3);
        for (emit, register) in uses {
            assert_eq!(stop(run(emit)).0, FaultKind::CallerSaved { register });
        }
    }
}

#[test]
fn a_system_call_clobbers_all_but_the_v_registers() {
    for (emit, register) in USES {
        let (kind, _) = stop(across(options(256), true, emit));
        assert_eq!(kind, FaultKind::LostInSystemCall { register });
    }
    // Without the check, the rest is zero, as Linux leaves it.
    let sum: Emit = |asm| {
        asm.cntp(X1, P4, P4.b());
        asm.ptrue(P0.d());
        asm.uaddv(D0, P0, Z16.d());
        asm.fmov(X0, D0);
        asm.add(X0, X0, X1);
    };
    assert_eq!(
        across(options(512).without(Check::SystemCall), true, sum).unwrap(),
        10
    );
    let lowest_segment: Emit = |asm| {
        asm.ptrue_with(P0.d(), Pattern::VL2);
        asm.uaddv(D0, P0, Z16.d());
        asm.fmov(X0, D0);
    };
    assert_eq!(across(options(512), true, lowest_segment).unwrap(), 10);
}

#[test]
fn what_a_call_keeps_or_the_code_writes_again_may_be_used() {
    let cases: [(Emit, u64); 6] = [
        (|asm| asm.dup(Z0.d(), Z8.d().lane(0)), 12),
        (|asm| asm.fmov(D0, D8), 3),
        (|asm| asm.eor(Z0.d(), Z16.d(), Z16.d()), 0),
        (
            |asm| {
                asm.ptrue(P4.d());
                asm.cpy(Z0.d(), P4.merging(), 2);
            },
            8,
        ),
        (
            |asm| {
                asm.ptrue_with(P4.d(), Pattern::VL1);
                asm.movprfx_sve(Z0.d(), P4.zeroing(), Z8.d());
                asm.add_sve(Z0.d(), P4.merging(), Z0.d(), Z8.d());
            },
            6,
        ),
        // A function with scalable arguments saves registers that its caller may have lost.
        (
            |asm| {
                asm.addvl(SP, SP, -2);
                asm.str(Z16, SP.at(0));
                asm.str(P4, SP.at(mul_vl(8)));
                asm.addvl(SP, SP, 2);
                asm.dup(Z0.d(), 1);
            },
            4,
        ),
    ];
    for (emit, expected) in cases {
        for is_system_call in [false, true] {
            let sum = across(options(256), is_system_call, |asm| {
                emit(asm);
                asm.ptrue(P0.d());
                asm.uaddv(D0, P0, Z0.d());
                asm.fmov(X0, D0);
            });
            assert_eq!(sum.unwrap(), expected);
        }
    }
}
