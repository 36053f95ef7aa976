//! Random runs on the simulator: the original against its copies, with the original overwritten.

use std::cell::Cell;

use arm64_masm::prelude::*;
use arm64_move::disasm::decode;
use arm64_move::{ErrorKind, Run};
use arm64_sim::{Protection, Simulator};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{FAR, NEAR, ORIGIN, TARGET, simulator_with, words_of};

/// The words on each side of the run. All are `brk`, but for a function and a landing pad.
const MARGIN: i64 = 16;
const START: u64 = ORIGIN - 4 * MARGIN as u64;
/// The function's index, counted from the run's first word.
const FUNCTION: i64 = -8;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Add,
    Subtract,
    Jump,
    Call,
    CallFunction,
    BranchIf(Cond),
    BranchIfZero,
    BranchIfBit(u8),
    Address(i64),
    Page,
    Load(Width),
    LoadSigned,
    LoadVector(Element),
    Prefetch,
}

/// An operation, its register, and the index of the word that it refers to.
type Item = (Operation, XReg, i64);

fn items() -> impl Strategy<Value = Vec<Item>> {
    use Operation::*;
    let simple = [
        Jump,
        Call,
        CallFunction,
        BranchIfZero,
        Page,
        LoadSigned,
        Prefetch,
    ];
    let operation = prop_oneof![
        6 => select(vec![Add, Subtract]),
        7 => select(simple.to_vec()),
        2 => select(vec![Cond::Eq, Cond::Ne, Cond::Lt, Cond::Hi, Cond::Al]).prop_map(BranchIf),
        1 => select(vec![0, 1, 63]).prop_map(BranchIfBit),
        1 => (0..4_i64).prop_map(Address),
        2 => select(vec![Width::W32, Width::W64]).prop_map(Load),
        2 => select(vec![Element::S, Element::D, Element::Q]).prop_map(LoadVector),
    ];
    let register = select(vec![X0, X1, X2, X16, XZR]);
    vec((operation, register, -5..12_i64), 0..9)
}

fn emit(asm: &mut Assembler, index: i64, (operation, x, to): Item) {
    // The word before the run is its landing pad, which would lead into the overwritten words.
    let distance = 4 * (if to == -1 { -2 } else { to } - index);
    let to = Relative(distance);
    match operation {
        Operation::Add => asm.add(X1, x, X1.lsl(1)),
        Operation::Subtract => asm.subs(x, x, X2),
        Operation::Jump => asm.b(to),
        Operation::Call => asm.bl(to),
        Operation::CallFunction => asm.bl(Relative(4 * (FUNCTION - index))),
        Operation::BranchIf(cond) => asm.b_cond(cond, to),
        Operation::BranchIfZero => asm.cbz(x, to),
        Operation::BranchIfBit(bit) => asm.tbnz(x, bit, to),
        Operation::Address(byte) => asm.adr(x, Relative(distance + byte)),
        Operation::Page => asm.adrp(x, Relative(distance << 24)),
        Operation::Load(width) => asm.ldr(x.with_width(width), to),
        Operation::LoadSigned => asm.ldrsw(x, to),
        Operation::LoadVector(element) => asm.ldr(V0.scalar(element), to),
        Operation::Prefetch => asm.prfm(Prefetch::Pldl1keep, to),
    }
}

/// The run with its margins.
fn image(items: &[Item]) -> Vec<u32> {
    let mut asm = Assembler::new(TARGET);
    for index in -MARGIN..items.len() as i64 + MARGIN {
        match usize::try_from(index).ok().and_then(|at| items.get(at)) {
            Some(&item) => emit(&mut asm, index, item),
            None if index == FUNCTION => asm.madd(X0, X0, X1, X2),
            None if index == FUNCTION + 1 => asm.ret(),
            None if index == -1 => asm.bti(Bti::C),
            None => asm.brk(100 + index),
        }
    }
    words_of(asm.finish().unwrap().bytes())
}

#[derive(Clone, Debug, PartialEq)]
struct Outcome {
    pc: u64,
    x: Vec<u64>,
    v0: u128,
    flags: Nzcv,
}

/// The state at the `brk` that ends the call, or `None` if it loops until the fuel is gone.
fn outcome(sim: &mut Simulator, entry: u64, inputs: [u64; 3], fuel: u64) -> Option<Outcome> {
    let registers = sim.registers_mut();
    let all = RegList::from_masks(!0, 0).general();
    for (register, value) in all.clone().zip(inputs.into_iter().cycle()) {
        registers.set(register, value);
    }
    registers.set_vector(V0, !0);
    registers.set_nzcv(Nzcv::from_bits(inputs[0] as u8 % 16).unwrap());
    sim.set_fuel(Some(fuel));
    let before = sim.executed();
    let fault = sim.call::<()>(entry, ()).unwrap_err();
    if sim.executed() - before >= fuel {
        return None;
    }
    assert!(
        fault.instruction().unwrap().to_string().starts_with("brk"),
        "{fault}"
    );
    let registers = fault.registers();
    Some(Outcome {
        pc: fault.pc(),
        x: all.chain([SP]).map(|x| registers.get(x)).collect(),
        v0: registers.vector(V0),
        flags: registers.nzcv(),
    })
}

/// The run on its own, in a macro assembler, and with instrumentation that counts in x20.
fn copies(run: &Run<'_>) -> Result<[Code; 3], arm64_move::Error> {
    let (mut masm, mut asm) = (MacroAssembler::new(TARGET), Assembler::new(TARGET));
    masm.bti(Bti::C);
    run.emit(&mut masm)?;
    asm.bti(Bti::C);
    run.emit_with(&mut asm, |asm, _, _| asm.add(X20, X20, 1))?;
    Ok([
        run.assemble(TARGET)?,
        masm.finish().unwrap(),
        asm.finish().unwrap(),
    ])
}

#[test]
fn a_moved_run_does_what_the_original_does() {
    let (cases, compared) = (Cell::new(0), Cell::new(0));
    let inputs = prop::array::uniform3(prop_oneof![0..3_u64, any::<u64>()]);
    check(600, (items(), inputs), |(items, inputs)| {
        cases.set(cases.get() + 1);
        let mut image = image(&items);
        let range = MARGIN as usize..MARGIN as usize + items.len();
        let words = image[range.clone()].to_vec();
        let copies = match copies(&Run::new(&words, ORIGIN).scratch([X16, X17])) {
            Ok(copies) => copies,
            Err(error) => {
                use ErrorKind::{AddressInside, ReturnAddress, SplitLiteral};
                let kind = error.kind();
                return assert!(matches!(kind, AddressInside | SplitLiteral | ReturnAddress));
            }
        };
        let mut original = simulator_with(&image, START);
        let steps = std::rc::Rc::new(Cell::new(0));
        let (counter, inside) = (steps.clone(), ORIGIN..ORIGIN + 4 * items.len() as u64);
        original.start_trace(move |step| {
            counter.set(counter.get() + u64::from(inside.contains(&step.pc())));
        });
        let Some(expected) = outcome(&mut original, ORIGIN - 4, inputs, 100) else {
            return;
        };
        compared.set(compared.get() + 1);

        let writes = |register: XReg| {
            let effects = |&word| decode(word).unwrap().effects();
            words
                .iter()
                .any(|word| effects(word).writes().contains(register))
        };
        // x16 is scratch unless the run has changed it, and a call leaves another address in x30.
        let is_kept = expected.x[16] != inputs[16 % 3];
        let ignored = [Some(17), (!is_kept).then_some(16), writes(LR).then_some(30)];
        image[range].fill(0);
        let mut sim = simulator_with(&image, START);
        for (which, code) in copies.iter().enumerate() {
            for address in [NEAR, FAR].map(|base| base + 0x1_0000 * which as u64) {
                sim.install_at(code, address, Protection::ReadExecute)
                    .unwrap();
                let mut actual = outcome(&mut sim, address, inputs, 2000).unwrap();
                for number in ignored.into_iter().flatten() {
                    actual.x[number] = expected.x[number];
                }
                if which == 2 {
                    actual.x[20] = actual.x[20].wrapping_sub(steps.get());
                }
                assert_eq!(actual, expected, "copy {which} at {address:#x}");
            }
        }
    });
    assert!(
        compared.get() * 2 > cases.get(),
        "{compared:?} of {cases:?}"
    );
}
