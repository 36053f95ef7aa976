//! `call_c` against the code that clang compiles for each system's convention.

use arm64_masm::prelude::*;
use arm64_masm::{ArgumentLayout, Value};
use arm64_tests::machine::{Program, State};
use arm64_tests::random::Random;

use crate::{VOLATILE, function, get, low_bytes, read, register, write};

const RECORDED: &str = include_str!("../../data/clang-callees.txt");
/// How far above sp the result goes. The slots that are sources come before it.
const RESULT: u64 = 256;

fn parameter(letter: char) -> (CType, Element) {
    match letter {
        'b' => (CType::I8, Element::B),
        'B' => (CType::U8, Element::B),
        'h' => (CType::I16, Element::H),
        'H' => (CType::U16, Element::H),
        'i' => (CType::I32, Element::S),
        'l' => (CType::I64, Element::D),
        'f' => (CType::F32, Element::S),
        'd' => (CType::F64, Element::D),
        'q' => (CType::V128, Element::Q),
        _ => panic!("{letter} is no type"),
    }
}

/// A register, slot or constant of a type, and its bits.
fn random_source(random: &mut Random, before: &State, letter: char) -> (Value, u128) {
    let (size, is_integer) = (parameter(letter).1, !"fdq".contains(letter));
    let bytes = size.bytes() as usize;
    let bits = low_bytes((random.constant() as u64).into(), bytes);
    match (random.below(4), letter) {
        (0, 'f') => (f32::from_bits(bits as u32).into(), bits),
        (0, 'd') => (f64::from_bits(bits as u64).into(), bits),
        (0, _) if is_integer => (Value::Integer(returned(letter, bits)[0] as i64), bits),
        (1, _) => {
            let offset = (bytes * random.below(16)) as u64;
            (SP.at(offset).into(), read(before.sp + offset, bytes))
        }
        _ => {
            let source = register(is_integer, random.below(18), size);
            (source.into(), low_bytes(get(before, source), bytes))
        }
    }
}

/// The words that the callee returns for an argument with these bits.
fn returned(letter: char, bits: u128) -> Vec<u64> {
    match letter {
        'b' => vec![bits as i8 as u64],
        'h' => vec![bits as i16 as u64],
        'i' => vec![bits as i32 as u64],
        'q' => vec![bits as u64, (bits >> 64) as u64],
        _ => vec![bits as u64],
    }
}

fn check(random: &mut Random, target: Target, signature: &str, words: &[u32]) {
    let before = State::random(random);
    (0..128).for_each(|word| write(before.sp + 8 * word, random.bits()));
    let mut expected = Vec::new();
    let mut described = None;
    let program = Program::try_new(MacroAssembler::new(target), |masm| {
        let callee = function(masm, |masm| {
            masm.with_block(4 * words.len(), |masm| {
                words.iter().for_each(|&word| masm.inst(word))
            });
        });
        let mut call = CCall::new(callee).indirect_result(Value::Address(SP.at(RESULT)));
        for letter in signature.chars() {
            if letter == '.' {
                call = call.variadic();
                continue;
            }
            let (source, bits) = random_source(random, &before, letter);
            call = call.arg_as(parameter(letter).0, source);
            expected.extend(returned(letter, bits));
        }
        let live = RegList::from_masks(random.bits() as u32, 0).with(LR);
        masm.call_c(&call.clone().preserve(live));
        described = Some((call, live));
    });
    // SAFETY: the callee writes only its frame and its result, on the test stack.
    let after = unsafe { program.unwrap().run(&before) };
    let actual =
        (0..expected.len() as u64).map(|word| read(before.sp + RESULT + 8 * word, 8) as u64);
    let (call, live) = described.unwrap();
    assert_eq!(
        Vec::from_iter(actual),
        expected,
        "{target:?} {signature} {call:?}"
    );
    let lost = (VOLATILE.with(X18) | RegList::from_masks(0, !0)) - live;
    after.assert_is(
        &State {
            nzcv: after.nzcv,
            ..before
        },
        lost,
        &call,
    );
}

#[test]
fn functions_that_clang_compiled_receive_their_arguments() {
    let mut random = Random::new(1);
    let lines = Vec::from_iter(RECORDED.lines().filter(|line| !line.starts_with('#')));
    assert_eq!(lines.len(), 320);
    for line in lines {
        let mut fields = line.split(' ');
        let (system, signature) = (fields.next().unwrap(), fields.next().unwrap());
        let words = Vec::from_iter(fields.map(|word| u32::from_str_radix(word, 16).unwrap()));
        let target = match system {
            "linux" => Target::linux(),
            "android" => Target::android(),
            "apple" => Target::apple(),
            _ => Target::windows(),
        };
        check(&mut random, target, signature, &words);
    }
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
        (0..8).for_each(|number| assert_eq!(layout.place(CType::I64), crate::x(number).into()));
        let places = [CType::I8, CType::I16, CType::I32].map(|narrow| layout.place(narrow));
        assert_eq!(places, offsets.map(|offset| SP.at(offset).into()));
        assert_eq!(layout.stack_bytes(), bytes);
    }
}
