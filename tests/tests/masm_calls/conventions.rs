//! Calls in both directions against the code that clang compiles for each system's convention.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use arm64_masm::asm::Platform;
use arm64_masm::asm::abi::Signature;
use arm64_masm::prelude::*;
use arm64_masm::{ArgumentLayout, Value};
use arm64_sim::{Machine, Protection, Simulator};
use arm64_tests::machine::{Program, State};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::recorded::{Record, Slot, emit, systems, widened};
use crate::{VOLATILE, function, get, register, x};

/// Memory of the host's for the slots, aligned as any of their types.
#[repr(align(64))]
struct Slots([u8; SLOT_BYTES]);

const SLOT_BYTES: usize = 2048;

/// How much of the stack above sp holds sources. The result follows.
const SOURCES: usize = 512;
const CHOICES: usize = 211;

/// Runs `test` for each system and record, with bytes for the slots.
fn for_each_record<T>(prepare: impl Fn(Target) -> T, test: impl Fn(&mut T, &Record, &[u8])) {
    for (target, records) in systems() {
        let context = RefCell::new(prepare(target));
        // A failure names its record. Smaller bytes would tell no more.
        check(1, vec(any::<u8>(), SLOT_BYTES).no_shrink(), |values| {
            for record in &records {
                test(
                    &mut context.borrow_mut(),
                    record,
                    &values[..record.slot_bytes()],
                );
            }
        });
    }
}

fn install(sim: &mut Simulator, body: impl FnOnce(&mut MacroAssembler)) -> u64 {
    let mut masm = MacroAssembler::new(sim.target());
    body(&mut masm);
    sim.install(&masm.finish().unwrap()).unwrap()
}

/// A region with exactly these bytes, so that any access beyond them faults.
fn exact(sim: &mut Simulator, bytes: &[u8]) -> u64 {
    match bytes {
        [] => 0,
        _ => sim.allocate(bytes, Protection::ReadWrite).unwrap(),
    }
}

fn read(sim: &Simulator, address: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    if size > 0 {
        sim.read(address, &mut bytes).unwrap();
    }
    bytes
}

/// Points x28 to a copy of `values`, with the `blank` slots inverted so that nothing in them is
/// right by chance.
fn point_to_slots<'a>(
    sim: &mut Simulator,
    values: &[u8],
    blank: impl IntoIterator<Item = &'a Slot>,
) -> u64 {
    let mut bytes = values.to_vec();
    invert(&mut bytes, blank);
    bytes.resize(bytes.len().next_multiple_of(64), 0);
    let slots = exact(sim, &bytes);
    sim.registers_mut().set(X28, slots);
    slots
}

fn invert<'a>(bytes: &mut [u8], slots: impl IntoIterator<Item = &'a Slot>) {
    for slot in slots {
        (bytes[slot.offset..][..slot.ty.size()].iter_mut()).for_each(|byte| *byte = !*byte);
    }
}

fn with_arguments(
    mut call: CCall,
    record: &Record,
    mut add: impl FnMut(CCall, usize, &Slot) -> CCall,
) -> CCall {
    for (index, slot) in record.arguments.iter().enumerate() {
        call = add(call, index, slot);
        if record.signature.named() == Some(index + 1) {
            call = call.variadic();
        }
    }
    call
}

/// What decides where a value comes from.
#[derive(Clone, Debug)]
struct Choice {
    kind: u8,
    register: usize,
    offset: usize,
    bits: u64,
}

fn any_choice() -> impl Strategy<Value = Choice> {
    let bits = arm64_tests::property::constant();
    (0..8_u8, 0..16_usize, 0..SOURCES - 160, bits).prop_map(|(kind, register, offset, bits)| {
        Choice {
            kind,
            register,
            offset,
            bits: bits as u64,
        }
    })
}

/// The stack through sp, or through a register that also holds an argument or is kept by the callee.
const BASES: [XReg; 4] = [SP, X1, X9, X20];

fn memory_source(choice: &Choice, stack: &[u8], size: usize) -> (Value, Vec<u8>) {
    let bytes = stack[choice.offset..][..size].to_vec();
    (BASES[choice.register % 4].at(choice.offset).into(), bytes)
}

/// A register, slot or constant for `size` bytes of a value of type `ty`, and those bytes.
fn source(
    choice: &Choice,
    before: &State,
    stack: &[u8],
    ty: CType,
    size: usize,
) -> (Value, Vec<u8>) {
    let element = ty.vector_element();
    let constant = &choice.bits.to_le_bytes()[..size.min(8)];
    let value = match (choice.kind % 4, element) {
        (0, Some(Element::S)) => f32::from_bits(choice.bits as u32).into(),
        (0, Some(Element::D)) => f64::from_bits(choice.bits).into(),
        (0, None) => {
            let unsigned = choice.bits & u64::MAX >> (64 - 8 * size);
            Value::Integer(widened(ty, constant).unwrap_or(unsigned as i64))
        }
        (1, _) => return memory_source(choice, stack, size),
        _ => {
            let width = if size > 4 { Element::D } else { Element::S };
            let source = register(element.is_none(), choice.register, element.unwrap_or(width));
            return (
                source.into(),
                get(before, source).to_le_bytes()[..size].to_vec(),
            );
        }
    };
    (value, constant.to_vec())
}

fn call_from_anywhere(target: Target, record: &Record, index: usize, inputs: &Inputs) {
    let (before, stack, choices, live) = inputs;
    let mut slots = Box::new(Slots([0; SLOT_BYTES]));
    let returned = &stack[..record.result.ty.size()];
    slots.0[record.result.offset..][..returned.len()].copy_from_slice(returned);
    let mut before = before.clone();
    before.x[28] = slots.0.as_mut_ptr().expose_provenance() as u64;
    BASES.iter().for_each(|&base| before.set(base, before.sp));
    let top = std::ptr::with_exposed_provenance_mut::<u8>(before.sp as usize);
    // SAFETY: sp is in the middle of this thread's test stack, which is far larger.
    unsafe { top.copy_from(stack.as_ptr(), stack.len()) };

    // Each record starts elsewhere in the choices.
    let mut choices = choices.iter().cycle().skip(index % CHOICES);
    let (mut expected, mut described) = (Vec::new(), None);
    let program = Program::try_new(MacroAssembler::new(target), |masm| {
        let callee = function(masm, |masm| emit(masm, record.callee));
        let call = with_arguments(CCall::new(callee), record, |call, _, &Slot { ty, .. }| {
            let choice = choices.next().unwrap();
            let (whole, mut bytes) = memory_source(choice, stack, ty.size());
            let mut parts = Vec::new();
            for part in ty.parts().filter(|_| choice.kind >= 2) {
                let (value, given) =
                    source(choices.next().unwrap(), &before, stack, ty, part.len());
                bytes[part].copy_from_slice(&given);
                parts.push(value);
            }
            expected.push(bytes);
            match parts[..] {
                [] => call.arg_as(ty, whole),
                [only] => call.arg_as(ty, only),
                _ => call.arg_parts(ty, parts),
            }
        });
        let base = BASES[choices.next().unwrap().register % 4];
        let call = call.result_as(record.result.ty, base.at(SOURCES));
        masm.call_c(&call.clone().preserve(*live));
        described = Some(call);
    });
    let context = (record.line, described.unwrap());
    let program = program.unwrap_or_else(|error| panic!("{error}: {context:?}"));
    // SAFETY: the callee writes only its frame and the slots, and the call only the test stack.
    let after = unsafe { program.run(&before) };

    for (slot, value) in record.arguments.iter().zip(&expected) {
        slot.assert_stored(&slots.0, value, &context);
    }
    // SAFETY: as above.
    let stack_after = unsafe { std::slice::from_raw_parts(top, stack.len()) };
    let (result, end) = (&record.result, SOURCES + returned.len());
    assert_eq!(
        result.data(&stack_after[SOURCES..end]),
        result.data(returned),
        "{context:?}"
    );
    assert_eq!(stack_after[..SOURCES], stack[..SOURCES], "{context:?}");
    assert_eq!(stack_after[end..], stack[end..], "{context:?}");
    let lost = (VOLATILE.with(X18) | RegList::from_masks(0, !0)) - *live;
    before.nzcv = after.nzcv;
    after.assert_is(&before, lost, &context);
}

type Inputs = (State, Vec<u8>, Vec<Choice>, RegList);

#[test]
fn call_c_passes_registers_slots_and_constants_to_clangs_callees() {
    let live = any::<u32>().prop_map(|mask| RegList::from_masks(mask, 0).with(LR));
    for (target, records) in systems() {
        let stack = vec(any::<u8>(), SOURCES + 256).no_shrink();
        let inputs = (
            State::any(),
            stack,
            vec(any_choice(), CHOICES),
            live.clone(),
        );
        // Once a record has failed, only that one is tried while the inputs shrink.
        let failing = Cell::new(None);
        check(1, inputs, |inputs| {
            let only = failing.get();
            for index in only.map_or(0..records.len(), |index| index..index + 1) {
                failing.set(Some(index));
                call_from_anywhere(target, &records[index], index, &inputs);
            }
            failing.set(only);
        });
    }
}

#[test]
fn call_c_touches_exactly_the_bytes_of_its_operands() {
    for_each_record(Simulator::new, |sim, record, values| {
        let slots = point_to_slots(sim, values, &record.arguments);
        let all = record.arguments.iter().chain([&record.result]);
        let mut regions = Vec::from_iter(all.map(|slot| slot.bytes(values).to_vec()));
        regions.last_mut().unwrap().fill(0);
        let regions = Vec::from_iter(regions.iter().map(|bytes| exact(sim, bytes)));
        let bases = Vec::from_iter((0..16).chain(19..28).map(x));
        let caller = install(sim, |masm| {
            let callee = function(masm, |masm| emit(masm, record.callee));
            let frame =
                masm.enter_frame(FrameLayout::new().uses(RegList::from_iter(bases.clone())));
            for (&base, &region) in bases.iter().zip(&regions) {
                masm.mov(base, imm(region));
            }
            let call = with_arguments(CCall::new(callee), record, |call, index, slot| {
                call.arg_as(slot.ty, bases[index].at(0))
            });
            masm.call_c(&call.result_as(record.result.ty, bases[regions.len() - 1].at(0)));
            masm.leave_frame(frame);
            masm.ret();
        });
        (sim.call::<()>(caller, ())).unwrap_or_else(|fault| panic!("{fault}: {}", record.line));

        let stored = read(sim, slots, values.len());
        for slot in &record.arguments {
            slot.assert_stored(&stored, slot.bytes(values), &record.line);
        }
        let result = &record.result;
        let returned = read(sim, regions[regions.len() - 1], result.ty.size());
        result.assert_has(values, &returned, record.line);
    });
}

#[test]
fn the_host_calls_clangs_callees() {
    let machines = |target: Target| {
        let native = Some(Machine::new()).filter(|machine| machine.is_native());
        let native = native.filter(|_| target.platform() == Platform::HOST);
        Vec::from_iter(native.into_iter().chain([Machine::simulated(target)]))
    };
    for_each_record(machines, |machines, record, values| {
        for machine in machines {
            let mut slots = Box::new(Slots([0; SLOT_BYTES]));
            slots.0[..values.len()].copy_from_slice(values);
            invert(&mut slots.0, &record.arguments);
            // The caller's x28 and x30 wait outside the stack, so as not to move the arguments.
            let mut saved = [0_u64; 2];
            let saved = imm(saved.as_mut_ptr().expose_provenance());
            let mut masm = MacroAssembler::new(machine.target());
            let callee = function(&mut masm, |masm| emit(masm, record.callee));
            masm.mov(X9, saved);
            masm.stp(X28, LR, X9.at(0));
            masm.mov(X28, imm(slots.0.as_mut_ptr().expose_provenance()));
            masm.bl(callee);
            masm.mov(X9, saved);
            masm.ldp(X28, LR, X9.at(0));
            masm.ret();
            let installed = machine.install(&masm.finish().unwrap()).unwrap();

            let arguments = Vec::from_iter(record.arguments.iter().map(|slot| slot.bytes(values)));
            // SAFETY: the callee has this signature, and writes only the slots.
            let returned =
                unsafe { machine.call_dynamic(installed.address(), &record.signature, &arguments) };
            let returned = returned.unwrap_or_else(|fault| panic!("{fault}: {}", record.line));
            for (slot, value) in record.arguments.iter().zip(arguments) {
                slot.assert_stored(&slots.0, value, &record.line);
            }
            let result = &record.result;
            result.assert_has(values, &returned, record.line);
        }
    });
}

/// Has clang's caller call `callee`, which must return the result's slot of `values`.
fn call_from_clang(sim: &mut Simulator, record: &Record, values: &[u8], callee: u64) {
    let slots = point_to_slots(sim, values, [&record.result]);
    let caller = install(sim, |masm| emit(masm, record.caller));
    (sim.call::<()>(caller, (callee,))).unwrap_or_else(|fault| panic!("{fault}: {}", record.line));
    let stored = read(sim, slots, values.len());
    (record.result).assert_stored(&stored, record.result.bytes(values), &record.line);
}

#[test]
fn clangs_callers_call_code_that_is_laid_out_by_argument_layout() {
    for_each_record(Simulator::new, |sim, record, values| {
        let blank = |slot: &Slot| exact(sim, &vec![0; slot.ty.size()]);
        let regions = Vec::from_iter(record.arguments.iter().map(blank));
        let result = exact(sim, record.result.bytes(values));
        let callee = install(sim, |masm| {
            let platform = masm.target().platform();
            let mut layout = match record.signature.named() {
                Some(named) => ArgumentLayout::variadic(platform, named),
                None => ArgumentLayout::new(platform),
            };
            let frame = masm.enter_frame(FrameLayout::new());
            for (slot, &region) in record.arguments.iter().zip(&regions) {
                masm.mov(X9, imm(region));
                masm.store_c_parameter(X9.at(0), layout.locate(slot.ty), frame.incoming(0));
            }
            // The base is one of the result's own registers.
            let base = x(record.line.len() % 2);
            masm.mov(base, imm(result));
            masm.load_c_result(record.result.ty, base.at(0));
            masm.leave_frame(frame);
            masm.ret();
        });
        call_from_clang(sim, record, values, callee);
        for (slot, region) in record.arguments.iter().zip(regions) {
            let received = read(sim, region, slot.ty.size());
            slot.assert_has(values, &received, record.line);
        }
    });
}

#[test]
fn a_function_moves_the_numbers_that_clangs_callers_pass() {
    use CType::{F32, F64, I8, I16, I32, I64, U8, U16};
    let [moved, on_stack] = [(); 2].map(|()| Cell::new(0));
    for_each_record(Simulator::new, |sim, record, values| {
        let types = record.signature.parameters();
        let is_number = |ty| [I8, U8, I16, U16, I32, I64, F32, F64].contains(ty);
        if record.signature.named().is_some() || !types.iter().all(is_number) {
            return;
        }
        let region = exact(sim, &vec![0x55; 16 * types.len() + 1]);
        let result = exact(sim, record.result.bytes(values));
        let callee = install(sim, |masm| {
            let frame = masm.enter_frame(FrameLayout::new().locals(32));
            masm.mov(X9, imm(region));
            // Each has two homes: one by `move_c_parameters`, and one by a `Move`.
            let homes = Vec::from_iter((0..types.len()).map(|index| X9.at(16 * index).into()));
            masm.move_c_parameters(&homes, &record.signature, frame.incoming(0));
            let mut layout = ArgumentLayout::new(masm.target().platform()).in_frame(&frame);
            for (index, &ty) in types.iter().enumerate() {
                let sizes = [Element::B, Element::H, Element::S, Element::D];
                let request = Move::new(X9.at(16 * index + 8), layout.place(ty));
                masm.parallel_move([request.sized(sizes[ty.size().ilog2() as usize])]);
            }
            on_stack.set(on_stack.get() + usize::from(layout.stack_bytes() > 0));
            masm.mov(X9, imm(result));
            masm.load_c_result(record.result.ty, X9.at(0));
            masm.leave_frame(frame);
            masm.ret();
        });
        call_from_clang(sim, record, values, callee);
        let homes = read(sim, region, 16 * types.len());
        let slots = record.arguments.iter().flat_map(|slot| [slot, slot]);
        for (slot, home) in slots.zip(homes.chunks(8)) {
            let (value, rest) = home.split_at(slot.ty.size());
            slot.assert_has(values, value, record.line);
            assert!(rest.iter().all(|&byte| byte == 0x55), "{}", record.line);
        }
        moved.set(moved.get() + 1);
    });
    assert!(
        moved.get() >= 30 && on_stack.get() >= 6,
        "{moved:?} {on_stack:?}"
    );
}

#[test]
fn narrow_parameters_are_extended_in_their_registers() {
    for (target, _) in systems() {
        let mut sim = Simulator::new(target);
        let signature = Signature::new([CType::I8, CType::U16], CType::I32);
        let callee = install(&mut sim, |masm| {
            masm.move_c_parameters(&[W1.into(), X0.into()], &signature, SP.at(0));
            masm.sub(W0, W0, W1);
            masm.ret();
        });
        let difference: i32 = sim.call(callee, (-3_i8, 0xfff0_u16)).unwrap();
        assert_eq!(difference, 0xfff3);
    }
}

#[test]
fn clangs_callers_call_host_functions() {
    for_each_record(Simulator::new, |sim, record, values| {
        let received = Rc::new(RefCell::new(Vec::new()));
        let (log, result) = (received.clone(), record.result.bytes(values).to_vec());
        let callee = sim.dynamic_host_function(record.signature.clone(), move |_, arguments| {
            log.borrow_mut()
                .extend(arguments.iter().map(|bytes| bytes.to_vec()));
            Ok(result.clone())
        });
        call_from_clang(sim, record, values, callee);
        assert_eq!(received.borrow().len(), record.arguments.len());
        for (slot, received) in record.arguments.iter().zip(received.take()) {
            slot.assert_has(values, &received, record.line);
        }
    });
}

#[test]
fn only_apple_packs_narrow_stack_arguments() {
    let cases = [
        (Target::linux(), [0, 8, 16], 32),
        (Target::windows(), [0, 8, 16], 32),
        (Target::apple(), [0, 2, 4], 16),
    ];
    for (target, offsets, bytes) in cases {
        let mut layout = ArgumentLayout::new(target.platform());
        (0..8).for_each(|number| assert_eq!(layout.place(CType::I64), x(number).into()));
        let places = [CType::I8, CType::I16, CType::I32].map(|narrow| layout.place(narrow));
        assert_eq!(places, offsets.map(|offset| SP.at(offset).into()));
        assert_eq!(layout.stack_bytes(), bytes);
    }
}

#[test]
fn wide_values_are_placed_as_a_whole() {
    use CType::{F32, F64, I64, I128};
    let places = |mut layout: ArgumentLayout, (before, count), ty| {
        (0..count).for_each(|_| drop(layout.places(before)));
        Vec::from_iter(layout.places(ty).iter().map(ToString::to_string)).join(" ")
    };
    let [linux, apple] = [Platform::Linux, Platform::Apple].map(ArgumentLayout::new);
    let (doubles, floats) = (CType::structure(&[F64; 2]), CType::structure(&[F32; 3]));
    assert_eq!(places(linux.clone(), (I64, 1), I128), "x2 x3");
    assert_eq!(places(linux.clone(), (F64, 7), doubles), "[sp] [sp, #8]");
    assert_eq!(
        places(linux.clone(), (F64, 8), floats),
        "[sp] [sp, #4] [sp, #8]"
    );
    assert_eq!(places(linux, (I64, 1), I64.array(3)), "x1");
    assert_eq!(places(apple, (I64, 7), I128), "[sp] [sp, #8]");
    let windows = ArgumentLayout::variadic(Platform::Windows, 1);
    assert_eq!(places(windows, (I64, 7), floats), "x7 [sp]");
}
