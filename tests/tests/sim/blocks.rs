//! Whole blocks must do exactly what single steps do, which the differential test compares with a
//! processor: whatever the fuel, and wherever a fault or a change of code comes.

use arm64_masm::prelude::*;
use arm64_sim::{Event, FaultKind, Protection, Simulator};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{assemble, install, simulator, stop};

const CODE: u64 = 0x10_0000;
const DATA: u64 = 0x20_0000;
const FUEL: u64 = 300;

/// A kind of instruction, and bits for its operands.
type Choice = (u8, u32);

/// x0 is the data, x1 to x4 have values, x5 and x6 have none at first, and x19 is a host function.
fn emit(asm: &mut Assembler, (kind, bits): Choice, place: usize, length: usize) {
    let x = |shift: u32| [X1, X2, X3, X4][(bits >> shift) as usize % 4];
    let (d, n, m, small) = (x(0), x(2), x(4), i64::from(bits >> 6 & 63));
    let cond = {
        use Cond::*;
        [Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le][(bits >> 12) as usize % 14]
    };
    let target = Relative(4 * ((bits >> 16) as i64 % length as i64 - place as i64));
    match kind {
        0 => asm.subs(d, n, m),
        1 => asm.subs(d.w(), n.w(), m.w()),
        2 => asm.cmp(n, small),
        3 => asm.adds(d.w(), n.w(), small),
        4 => asm.adds(d, n, m.lsl(small)),
        5 => asm.ands(d, n, m),
        6 => asm.tst(n.w(), 1 << (small % 32)),
        7..=11 => asm.b_cond(cond, target),
        12 => asm.tbz(n, small, target),
        13 => asm.csinc(d, n, m, cond),
        14 => asm.madd(d, n, m, d),
        15 => asm.ldr(d, X0.at(small)),
        16 => asm.str(n, X0.at(small)),
        17 => asm.strb(n.w(), X0.post_index(small % 8)),
        18 => asm.mov(X5, n),
        19 => asm.mov(X6, small),
        20 if small < 16 => asm.add(d, X5, X6),
        21 if small < 8 => asm.blr(X19),
        22 if small < 32 => asm.bl(target),
        23 if small < 32 => asm.ret(),
        _ => asm.eor(d, n, m.ror(small)),
    }
}

/// All that can be seen of a simulator, and why it has stopped.
fn observe(
    sim: &Simulator,
    outcome: Result<Event, arm64_sim::Fault>,
) -> impl Eq + std::fmt::Debug + use<> {
    let mut data = [0; 128];
    sim.read(DATA, &mut data).unwrap();
    let outcome = outcome.map_err(|fault| fault.to_string());
    let registers = format!("{:?}", sim.registers());
    (outcome, sim.executed(), registers, data)
}

fn start(program: &[Choice], values: [u64; 4]) -> Simulator {
    let mut sim = simulator();
    let code = assemble(|asm| {
        for (place, &choice) in program.iter().enumerate() {
            emit(asm, choice, place, program.len());
        }
    });
    sim.install_at(&code, CODE, Protection::ReadExecute)
        .unwrap();
    sim.map(DATA, 128, Protection::ReadWrite).unwrap();
    let host = sim.host_function(|_: &mut Simulator| DATA);
    sim.registers_mut().set(X19, host);
    let [a, b, c, d] = values;
    sim.start(CODE, (DATA, a, b, c, d)).unwrap();
    sim.registers_mut().set_nzcv(Nzcv::C);
    sim
}

#[test]
fn blocks_do_what_single_steps_do() {
    let value = prop_oneof![any::<u64>(), 0..4_u64, Just(1 << 31), Just(1 << 63)];
    let program = vec((0..26_u8, any::<u32>()), 1..80);
    let cases = (program, proptest::array::uniform4(value), 1..FUEL);
    arm64_tests::property::check(150, cases, |(program, values, portion)| {
        let [mut whole, mut single] = [(); 2].map(|()| start(&program, values));
        for _ in 0..FUEL / portion {
            whole.set_fuel(Some(portion));
            single.set_fuel(Some(portion));
            let resumed = whole.resume();
            let mut stepped = single.step();
            while matches!(stepped, Ok(Event::Stepped)) {
                stepped = single.step();
            }
            let kind = resumed.as_ref().err().map(|fault| fault.kind());
            assert_eq!(observe(&whole, resumed), observe(&single, stepped));
            if kind != Some(FaultKind::OutOfFuel) {
                // Going on shows whether the same registers still count as clobbered.
                for sim in [&mut whole, &mut single] {
                    let next = sim.registers().pc() + 4;
                    sim.registers_mut().set_pc(next);
                }
            }
        }
    });
}

#[test]
fn a_store_changes_a_later_instruction_of_its_own_block() {
    let mut sim = simulator();
    let code = assemble(|asm| {
        asm.str(W1, X0.at(8));
        asm.nop();
        asm.mov(X0, 1);
    });
    sim.install_at(&code, CODE, Protection::ReadWriteExecute)
        .unwrap();
    let word = |value: i64| {
        let code = assemble(|asm| asm.mov(X0, value));
        u32::from_le_bytes(*code.bytes().first_chunk().unwrap())
    };
    assert_eq!(sim.call::<u64>(CODE, (CODE, word(1))).unwrap(), 1);
    let (kind, text) = stop(sim.call::<u64>(CODE, (CODE, word(2))));
    assert!(matches!(kind, FaultKind::NotFlushed { .. }));
    assert_eq!(text, "mov x0, #2");
    sim.flush(CODE..CODE + 12);
    assert_eq!(sim.call::<u64>(CODE, (CODE, word(2))).unwrap(), 2);
}

#[test]
fn linked_branches_find_changed_code_however_often_it_changes() {
    let mut sim = simulator();
    let function = install(&mut sim, |asm| {
        let (again, callee) = (asm.label(), asm.label());
        asm.mov(X9, X30);
        asm.adr(X10, callee);
        asm.bind(again);
        asm.bl(callee);
        asm.blr(X10);
        asm.subs(X1, X1, 1);
        asm.b_cond(Cond::Ne, again);
        asm.br(X9);
        asm.bind(callee);
        asm.nop();
    });
    // Enough for the dead blocks to be freed more than once.
    for step in 0..600 {
        let code = assemble(|asm| asm.add(X0, X0, step));
        sim.write(function + 28, code.bytes()).unwrap();
        sim.flush(function + 28..function + 32);
        assert_eq!(sim.call::<i64>(function, (0_u64, 3_u64)).unwrap(), 6 * step);
    }
}

#[test]
fn a_long_run_takes_little_of_the_hosts_stack() {
    let run = || {
        let mut sim = simulator();
        let function = install(&mut sim, |asm| {
            asm.stp(Q0, Q0, SP.pre_index(-32));
            asm.fmla(V0.s4(), V0.s4(), V0.s4());
            asm.mla(V0.b16(), V0.b16(), V0.b16());
            asm.ld2(V1.b16().list(2), SP.post_index(32));
            asm.subs(X0, X0, 1);
            asm.b_cond(Cond::Ne, Relative(-20));
        });
        sim.call::<u64>(function, (2000_u64, 0.0)).unwrap()
    };
    let thread = std::thread::Builder::new().stack_size(384 << 10);
    assert_eq!(thread.spawn(run).unwrap().join().unwrap(), 0);
}
