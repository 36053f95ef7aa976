//! Calls in both directions against the code that clang compiles for each system's convention.

use arm64_masm::{AnyReg, Place, Value};
use arm64_regalloc::prelude::*;
use arm64_sim::{Protection, Simulator};
use proptest::prelude::any;

use crate::finish;
use crate::pools::{POOLS, Pool};
use crate::recorded::{Record, Slot, emit, systems, widened};

/// A simulator with random slots at x28, as clang's code takes them, and a copy of them at x27.
struct Bench {
    sim: Simulator,
    values: Vec<u8>,
    slots: u64,
    copy: u64,
}

const BYTES: usize = 2048;

impl Bench {
    /// Inverts some slots, so that nothing in them is right by chance.
    fn reset<'a>(&mut self, at: u64, blank: impl IntoIterator<Item = &'a Slot>) {
        let mut bytes = self.values.clone();
        for slot in blank {
            (bytes[slot.offset..][..slot.ty.size()].iter_mut()).for_each(|byte| *byte = !*byte);
        }
        self.sim.write(at, &bytes).unwrap();
        self.sim.registers_mut().set(X28, self.slots);
        self.sim.registers_mut().set(X27, self.copy);
    }

    fn read(&self, at: u64) -> Vec<u8> {
        let mut bytes = vec![0; BYTES];
        self.sim.read(at, &mut bytes).unwrap();
        bytes
    }

    fn install_recorded(&mut self, function: &[u8]) -> u64 {
        let mut masm = MacroAssembler::new(self.sim.target());
        emit(&mut masm, function);
        self.sim.install(&masm.finish().unwrap()).unwrap()
    }

    fn builder(&self, signature: &Signature, pool: Pool) -> FunctionBuilder {
        let mut f = FunctionBuilder::new(self.sim.target(), signature);
        f.reserve([X27, X28]);
        pool.apply(&mut f);
        f
    }

    fn install(&mut self, mut f: FunctionBuilder, record: &Record) -> u64 {
        assert_eq!(f.error(), None, "{}", record.line);
        self.sim.install(&finish(&mut f)).unwrap()
    }

    fn call(&mut self, function: u64, argument: u64, record: &Record) {
        (self.sim.call::<()>(function, (argument,)))
            .unwrap_or_else(|fault| panic!("{fault}: {}", record.line));
    }

    /// Has clang's caller call `function`, and checks the result that it gets.
    fn call_from_clang(&mut self, function: u64, record: &Record) {
        let caller = self.install_recorded(record.caller);
        self.call(caller, function, record);
        let result = &record.result;
        result.assert_stored(
            &self.read(self.slots),
            result.bytes(&self.values),
            &record.line,
        );
    }
}

fn for_each_record(test: impl Fn(&mut Bench, &Record, usize)) {
    for (target, records) in systems().into_iter().filter(|it| it.0 != Target::android()) {
        let mut sim = Simulator::new(target);
        let values = Vec::from_iter(seeded::values(seeded::test_seed(), any::<u8>()).take(BYTES));
        let [slots, copy] = [(); 2].map(|()| sim.allocate(&values, Protection::ReadWrite).unwrap());
        let mut bench = Bench {
            sim,
            values,
            slots,
            copy,
        };
        for (index, record) in records.iter().enumerate() {
            test(&mut bench, record, index);
        }
    }
}

/// A new register for a value of `ty`, unless that is passed as memory.
fn register_for(f: &mut FunctionBuilder, ty: CType) -> Option<AnyReg> {
    use CType::*;
    match ty {
        I8 | U8 | I16 | U16 | I32 => Some(f.new_w().into()),
        I64 => Some(f.new_x().into()),
        F16 | F32 | F64 | F128 | V64 | V128 => Some(f.new_v().scalar(ty.vector_element()?).into()),
        _ => None,
    }
}

/// The slot of the copy: in a register, with junk beyond a narrow integer, or as memory.
fn value_of(f: &mut FunctionBuilder, slot: &Slot, choice: usize) -> Value {
    let memory = X27.at(slot.offset);
    match (register_for(f, slot.ty), choice % 4) {
        (Some(register), 1..) => {
            f.ldr(register, memory);
            register.into()
        }
        (None, 1) => {
            let own = f.stack_slot(slot.ty.size());
            f.copy_fixed(own.at(0), memory, slot.ty.size());
            own.at(0).into()
        }
        (None, 2..) => {
            let base = f.new_x();
            f.add(base, X27, imm(slot.offset + 24));
            base.at(-24).into()
        }
        _ => memory.into(),
    }
}

/// Checks a register that was stored whole in the slot of the copy.
fn assert_received(slot: &Slot, bench: &Bench, record: &Record) {
    let copy = bench.read(bench.copy);
    slot.assert_has(&bench.values, slot.bytes(&copy), record.line);
    if let Some(wide) = widened(slot.ty, slot.bytes(&bench.values)) {
        let extended = u64::from(wide as u32).to_le_bytes();
        assert_eq!(
            copy[slot.offset..][..8],
            extended,
            "{slot:?} of {}",
            record.line
        );
    }
}

fn store_whole(f: &mut FunctionBuilder, register: AnyReg, slot: &Slot) {
    match register {
        AnyReg::General(register) => f.str(register.x(), X27.at(slot.offset)),
        _ => f.str(register, X27.at(slot.offset)),
    }
}

fn pool(index: usize) -> Pool {
    POOLS[index % POOLS.len()]
}

#[test]
fn functions_call_clangs_callees() {
    for_each_record(|bench, record, index| {
        let callee = bench.install_recorded(record.callee);
        let mut f = bench.builder(&Signature::new([CType::I64], CType::Void), pool(index));
        let slots = record.arguments.iter().zip(index / 7..);
        let arguments = Vec::from_iter(slots.map(|(slot, choice)| value_of(&mut f, slot, choice)));
        let (result, register) = (&record.result, register_for(&mut f, record.result.ty));
        let results: Vec<Place> = match register {
            _ if result.ty == CType::Void => vec![],
            Some(register) => vec![register.into()],
            None => {
                let base = f.new_x();
                f.add(base, X27, imm(result.offset));
                vec![base.at(0).into()]
            }
        };
        let callee_register = f.argument(0);
        f.call(
            callee_register,
            &record.signature,
            &arguments[..],
            &results[..],
        );
        register.inspect(|&register| store_whole(&mut f, register, result));
        f.return_value(());
        let function = bench.install(f, record);

        bench.reset(bench.slots, &record.arguments);
        bench.reset(bench.copy, [result]);
        bench.call(function, callee, record);
        let stored = bench.read(bench.slots);
        for slot in &record.arguments {
            slot.assert_stored(&stored, slot.bytes(&bench.values), &record.line);
        }
        assert_received(result, bench, record);
    });
}

/// A parameter's register, or its memory.
fn parameter(f: &mut FunctionBuilder, index: usize, ty: CType) -> Place {
    match register_for(f, ty) {
        Some(AnyReg::Float(like)) => f.vector_argument(index).scalar(like.element()).into(),
        Some(_) if ty == CType::I64 => f.argument(index).into(),
        Some(_) => f.argument(index).w().into(),
        None => f.argument(index).at(0).into(),
    }
}

#[test]
fn clangs_callers_call_functions() {
    for_each_record(|bench, record, index| {
        let mut f = bench.builder(&record.signature, pool(index));
        for (index, slot) in record.arguments.iter().enumerate().rev() {
            match parameter(&mut f, index, slot.ty) {
                Place::Register(register) => store_whole(&mut f, register, slot),
                Place::Memory(memory) => f.copy_fixed(X27.at(slot.offset), memory, slot.ty.size()),
                _ => unreachable!(),
            }
        }
        match record.result.ty {
            CType::Void => f.return_value(()),
            _ => {
                let result = value_of(&mut f, &record.result, index / 7);
                f.return_value(result);
            }
        }
        let function = bench.install(f, record);

        bench.reset(bench.slots, [&record.result]);
        bench.reset(bench.copy, &record.arguments);
        bench.call_from_clang(function, record);
        (record.arguments.iter()).for_each(|slot| assert_received(slot, bench, record));
    });
}

#[test]
fn a_tail_call_passes_on_what_clangs_callers_pass_or_is_refused() {
    let passed = std::cell::Cell::new(0);
    for_each_record(|bench, record, index| {
        let callee = bench.install_recorded(record.callee);
        let mut f = bench.builder(&record.signature, pool(index));
        let slots = record.arguments.iter().enumerate();
        let arguments = Vec::from_iter(
            slots.map(|(index, slot)| Value::from(parameter(&mut f, index, slot.ty))),
        );
        // The callee stores into the copy.
        f.mov(X28, X27);
        f.tail_call(Absolute(callee), &record.signature, &arguments[..]);
        let tail = match f.finish() {
            Ok(code) => bench.sim.install(&code).unwrap(),
            // A copy that is passed by its address would be in the frame that has ended.
            Err(_) if record.arguments.iter().any(|slot| slot.ty.size() > 16) => return,
            Err(error) => panic!("{error}: {}", record.line),
        };
        // The caller's x28 and x30 wait outside the stack, so as not to move the arguments.
        let mut asm = Assembler::new(bench.sim.target());
        asm.str(LR, X27.at(BYTES - 8));
        asm.bl(Absolute(tail));
        asm.ldr(LR, X27.at(BYTES - 8));
        asm.ldr(X28, X27.at(BYTES - 16));
        asm.ret();
        let function = bench.sim.install(&asm.finish().unwrap()).unwrap();

        bench.reset(bench.slots, [&record.result]);
        bench.reset(bench.copy, &record.arguments);
        let saved = bench.copy + BYTES as u64 - 16;
        bench.sim.write(saved, &bench.slots.to_le_bytes()).unwrap();
        bench.call_from_clang(function, record);
        let stored = bench.read(bench.copy);
        for slot in &record.arguments {
            slot.assert_stored(&stored, slot.bytes(&bench.values), &record.line);
        }
        passed.set(passed.get() + 1);
    });
    assert!(passed.get() > 500, "{passed:?}");
}
