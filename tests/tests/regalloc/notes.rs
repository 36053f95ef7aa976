//! Marks, comments, source positions and unwind steps outlast the allocation.

use std::collections::HashMap;

use arm64_disasm::{Listing, Mnemonic};
use arm64_masm::asm::SavedReg;
use arm64_regalloc::prelude::*;
use arm64_sim::{Event, Simulator, TrapKind};
use arm64_tests::machine::{install, machine, target};
use arm64_tests::unwinding::rules_at;

use crate::pools::{POOLS, Pool};
use crate::{add_all, builder, finish, instruction_at, marked, multiples};

const CALLEE: SymbolRef = SymbolRef::new("callee");

fn position_at(code: &Code, offset: usize) -> Option<u32> {
    let mut positions = code.source_positions();
    Some(positions.find(|it| it.range().contains(&offset))?.line())
}

#[test]
fn notes_stay_with_their_instructions_among_spills() {
    let mut f = builder(1);
    Pool::ARGUMENTS.apply(&mut f);
    let (x, back) = (f.argument(0), f.label());
    f.source_position("a.js", 1);
    let values = multiples(&mut f, x, 12);
    let note = |f: &mut FunctionBuilder, number: u32| {
        f.source_position("a.js", number);
        f.comment(format!("note {number}"));
        f.mark(number.into());
    };
    note(&mut f, 2);
    f.rbit(values[0], values[5]);
    note(&mut f, 3);
    let slow = f.cold(|f| {
        note(f, 4);
        f.clz(values[1], values[9]);
        f.b(back);
    });
    f.tbz(values[7], 3, slow);
    note(&mut f, 5);
    f.bind(back);
    f.ldrsb(values[2], values[11].at(0x12345));
    note(&mut f, 6);
    f.call(
        CALLEE,
        Signature::new([CType::I64; 12], CType::I8),
        &values,
        x,
    );
    f.source_position("a.js", 7);
    add_all(&mut f, x, &values);
    f.return_value(x);

    let code = finish(&mut f);
    let listing = Listing::new(&code).to_string();
    let expected = [
        Mnemonic::Rbit,
        Mnemonic::Tbz,
        Mnemonic::Clz,
        Mnemonic::Ldrsb,
        Mnemonic::Bl,
    ];
    for (number, mnemonic) in (2..).zip(expected) {
        let offset = marked(&code, number.into());
        let actual = match instruction_at(&code, offset).mnemonic() {
            Mnemonic::Tbnz => Mnemonic::Tbz,
            other => other,
        };
        assert_eq!(
            (actual, position_at(&code, offset)),
            (mnemonic, Some(number)),
            "{listing}"
        );
        let text = format!("note {number}");
        let comment = code.comments().iter().find(|it| it.text() == text).unwrap();
        assert!(
            (comment.offset()..comment.offset() + 128).contains(&offset),
            "{listing}"
        );
    }
    assert_eq!(position_at(&code, 0), Some(1), "{listing}");
    assert!(marked(&code, 4) > marked(&code, 6), "{listing}");
}

#[test]
fn marks_stay_in_order_where_a_copy_or_a_jump_needs_no_code() {
    let mut f = builder(1);
    let (x, copy, next) = (f.argument(0), f.new_x(), f.label());
    f.mark(1);
    f.mov(copy, x);
    f.mark(2);
    f.b(next);
    f.bind(next);
    f.mark(3);
    f.rbit(copy, copy);
    f.return_value(copy);
    let code = finish(&mut f);
    let offsets = [1, 2, 3].map(|tag| marked(&code, tag));
    assert!(offsets.is_sorted(), "{offsets:?}");
    assert_eq!(instruction_at(&code, offsets[2]).mnemonic(), Mnemonic::Rbit);
}

#[test]
fn annotations_change_no_instruction() {
    // Half of the spill slots are beyond the 32 KiB that one instruction reaches.
    const VALUES: i64 = 8200;
    let [plain, annotated] = [false, true].map(|is_on| {
        let mut f = builder(1);
        f.set_annotations(is_on);
        let x = f.argument(0);
        let values = multiples(&mut f, x, VALUES);
        let trap = f.trap_stub(TrapStub::exit(X0, 1, SymbolRef::new("trap")));
        for &value in &values[..40] {
            f.trap_site(trap);
            f.ldr(value, value.at(0));
        }
        add_all(&mut f, x, &values);
        f.return_value(x);
        finish(&mut f)
    });
    assert!(plain.bytes() == annotated.bytes());
    assert_eq!(plain.trap_sites().len(), 40);
    assert_eq!(plain.trap_sites(), annotated.trap_sites());
    assert!((annotated.comments().iter()).any(|it| it.text() == "add %x0, %x0, %x40"));
}

/// Returns early, from cold code, by a tail call or at its end, as its argument says.
fn function_with_exits(pool: Pool, slot_bytes: usize, callee: Absolute) -> Code {
    let signature = Signature::new([CType::I64], CType::I64);
    let mut f = FunctionBuilder::new(Target::linux(), &signature);
    pool.apply(&mut f);
    f.set_signed_return(slot_bytes > 0);
    let (x, float, later) = (f.argument(0), f.new_d(), f.label());
    let (values, way) = (multiples(&mut f, x, 30), f.new_x());
    f.mov(way, x);
    f.ucvtf(float, x);
    if slot_bytes > 0 {
        let slot = f.stack_slot(slot_bytes);
        f.str(x, slot.at(0));
    }
    f.cbnz(way, later);
    f.return_value(values[3]);
    f.bind(later);
    f.call(callee, &signature, x, x);
    let returns = f.cold(|f| f.return_value(values[4]));
    let leaves = f.cold(|f| f.tail_call(callee, &signature, values[5]));
    f.compare_and_branch(way, 1, Cond::Eq, returns);
    f.compare_and_branch(way, 2, Cond::Eq, leaves);
    f.fcvtzu(x, float);
    add_all(&mut f, x, &values);
    f.return_value(x);
    finish(&mut f)
}

/// Checks at each instruction that the unwind steps lead to the caller's registers.
fn step_through(sim: &mut Simulator, code: &Code, way: u64) {
    let address = sim.install(code).unwrap();
    sim.start(address, (way,)).unwrap();
    let general = arm64_masm::CALLEE_SAVED.with(LR).general().map(SavedReg::X);
    let floats = arm64_masm::CALLEE_SAVED
        .vector()
        .map(|it| SavedReg::D(it.d()));
    let value = |sim: &Simulator, register| match register {
        SavedReg::X(register) => sim.registers().get(register),
        SavedReg::D(register) => sim.registers().vector(register.v()) as u64,
        _ => unreachable!(),
    };
    let callers = HashMap::<_, _>::from_iter(general.chain(floats).map(|it| (it, value(sim, it))));
    let callers_sp = sim.registers().get(SP);
    loop {
        let offset = sim.registers().pc().wrapping_sub(address) as usize;
        if offset < code.bytes().len() {
            let rules = rules_at(code, offset).expect("each instruction is in the function");
            let cfa = sim
                .registers()
                .get(rules.cfa.0)
                .wrapping_add_signed(rules.cfa.1.into());
            assert_eq!(cfa, callers_sp, "at {offset:#x} of\n{}", Listing::new(code));
            for (&register, &expected) in &callers {
                let mut bytes = value(sim, register).to_le_bytes();
                if let Some(&offset) = rules.saved.get(&register) {
                    sim.read(cfa.wrapping_add_signed(offset.into()), &mut bytes)
                        .unwrap();
                }
                let actual = u64::from_le_bytes(bytes);
                assert_eq!(
                    actual,
                    expected,
                    "{register:?} at {offset:#x} of\n{}",
                    Listing::new(code)
                );
            }
        }
        if sim.step().unwrap() == Event::Returned {
            return;
        }
    }
}

#[test]
fn the_unwind_steps_hold_at_every_instruction() {
    let mut sim = Simulator::new(Target::linux());
    let mut asm = Assembler::new(Target::linux());
    asm.ret();
    let callee = Absolute(sim.install(&asm.finish().unwrap()).unwrap());
    for (pool, slot_bytes) in POOLS.into_iter().zip([0, 70_000, 8, 0, 600, 5000]) {
        let code = function_with_exits(pool, slot_bytes, callee);
        (0..4).for_each(|way| step_through(&mut sim, &code, way));
    }
}

#[test]
fn a_stack_overflow_goes_to_the_stub() {
    // The outer function keeps its frame in x28, to which the stub goes back.
    let mut asm = Assembler::new(target());
    asm.bti(Bti::Jc);
    asm.mov(SP, X28);
    asm.ldp(FP, LR, SP.at(0));
    asm.ldr(X28, SP.at(16));
    asm.add(SP, SP, 32);
    asm.ret();
    let exit = install(&asm.finish().unwrap());

    let nothing = Signature::new([], CType::Void);
    let mut f = FunctionBuilder::new(target(), &nothing);
    f.set_stack_overflow_stub(Some(TrapStub::exit(X0, 77, Absolute(exit.address()))));
    f.stack_slot(50_000);
    f.call(f.entry(), &nothing, (), ());
    f.return_value(());
    let endless = install(&finish(&mut f));

    let mut asm = Assembler::new(target());
    asm.stp(FP, LR, SP.pre_index(-32));
    asm.str(X28, SP.at(16));
    asm.mov(X28, SP);
    asm.blr(X0);
    let outer = install(&asm.finish().unwrap());
    // SAFETY: it has this type, and comes back through the stub.
    let result = unsafe { outer.call::<u64>((endless.address(),)) };
    assert_eq!(result.unwrap(), 77);
    let kind = machine().take_trap().unwrap().kind();
    assert!(matches!(kind, TrapKind::StackOverflow { .. }), "{kind:?}");
}
