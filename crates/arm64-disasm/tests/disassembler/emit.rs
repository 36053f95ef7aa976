//! Emitting what was decoded, as it is and changed.

use std::collections::BTreeSet;

use arm64_asm::effects::{Register, RegisterSet};
use arm64_asm::operand::Operand;
use arm64_asm::prelude::*;
use arm64_asm::{Error, ErrorKind, FeatureSet, Platform};
use arm64_disasm::internal::candidates;
use arm64_disasm::{Emit, Instruction, Mnemonic, decode, decode_without_aliases};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::properties::seeded;

fn emitted(mnemonic: Mnemonic, operands: &[Operand]) -> Result<u32, Error> {
    let mut asm = Assembler::new(Target::new(Platform::Linux, FeatureSet::ALL));
    asm.emit(mnemonic, operands);
    Ok(u32::from_le_bytes(
        asm.finish()?.bytes().try_into().unwrap(),
    ))
}

/// Words of every encoding: its free bits all clear, all set, and `random` times at random.
fn samples(random: usize) -> Vec<Instruction> {
    let mut runner = TestRunner::new(seeded(0));
    let mut words = Vec::new();
    for one in candidates() {
        let random = (0..random).map(|_| any::<u32>().new_tree(&mut runner).unwrap().current());
        for free in random.chain([0, !0]) {
            // The second word also has the usual values in the bits that should be fixed.
            words.push(one.bits | free & !one.mask);
            words.push(one.bits | one.encoding.bits | free & !(one.mask | one.encoding.mask));
        }
    }
    words.dedup();
    let decoded = words
        .iter()
        .map(|&word| [decode(word), decode_without_aliases(word)]);
    decoded.flatten().flatten().collect()
}

#[test]
fn every_encoding_is_emitted_as_it_was_decoded() {
    let mut with_ignored_bits = BTreeSet::new();
    for old in samples(4) {
        match emitted(old.mnemonic(), old.operands()) {
            Ok(word) if word == old.word() => {}
            Ok(word) => {
                let spellings = [decode(word), decode_without_aliases(word)].map(Result::unwrap);
                let is_alike = |new: &Instruction| {
                    (new.mnemonic(), new.operands()) == (old.mnemonic(), old.operands())
                };
                assert!(spellings.iter().any(is_alike), "{old} became {word:#x}");
                // The others had a wrong value in a bit that should be fixed.
                if !old.is_unpredictable() {
                    with_ignored_bits.insert(spellings[1].mnemonic().as_str());
                }
            }
            Err(error) => {
                assert!(old.is_unpredictable(), "{old}: {error}");
                assert_eq!(error.kind(), ErrorKind::Unpredictable, "{error}");
            }
        }
    }
    // The high bits of a bitmask's rotation, and the spare bits of an element's size or index.
    let expected = ["and", "ands", "dup", "dupm", "eor", "ins", "orr"];
    assert_eq!(Vec::from_iter(with_ignored_bits), expected);
}

#[test]
fn every_register_of_every_operand_can_be_replaced() {
    let moved = |steps: u8| {
        move |register| match register {
            Register::X(number @ ..31) => Register::X((number + steps) % 31),
            Register::V(number) => Register::V((number + steps) % 32),
            Register::Z(number) => Register::Z((number + steps) % 32),
            Register::P(number) => Register::P((number + steps) % 16),
            other => other,
        }
    };
    let back = |register| match register {
        Register::X(_) => moved(30)(register),
        _ => moved(31)(register),
    };
    for instruction in samples(1) {
        for &old in instruction.operands() {
            let new = old.map_registers(moved(1)).unwrap();
            let expected = RegisterSet::from_iter(old.registers().into_iter().map(moved(1)));
            assert_eq!(new.registers(), expected, "{old}");
            assert_eq!(new.map_registers(back), Some(old));
        }
    }
}

#[test]
fn a_replacement_that_no_operand_can_hold_is_none() {
    let list = Operand::from(V1.s4().list(2));
    assert_eq!(
        Operand::from(X1.at(X2)).replace_register(X2, Register::X(40)),
        None
    );
    assert_eq!(list.replace_register(V1, V5), None);
    assert_eq!(list.replace_register(V2, V5), None);
    assert_eq!(list.replace_register(V3, V5), Some(list));
    assert_eq!(Operand::from(X0.at(8)).replace_register(X0, V0), None);
    assert_eq!(Operand::from(D0).replace_register(V0, P0), None);
    assert_eq!(
        Operand::from(D0).replace_register(V0, Register::V(32)),
        None
    );

    assert_eq!(Operand::from(D0).replace_register(Z0, Z3), Some(D3.into()));
    assert_eq!(
        Operand::from(WZR).replace_register(XZR, X3),
        Some(W3.into())
    );
    assert_eq!(
        Operand::from(WZR).replace_register(SP, X3),
        Some(WZR.into())
    );
    let address = Operand::from(X0.at(8));
    assert_eq!(address.replace_register(W0, SP), Some(SP.at(8).into()));
}

#[test]
fn an_error_has_the_cause_and_the_callers_line() {
    let cases: [(Mnemonic, &[Operand], ErrorKind, &str); 6] = [
        (
            Mnemonic::Add,
            &[X0.into(), X1.into(), imm(4097).into()],
            ErrorKind::InvalidOperand,
            "`add x0, x1, #4097`: operand 3, #4097, must be 0 to 4095",
        ),
        (
            Mnemonic::Add,
            &[XZR.into(), X1.into(), imm(1).into()],
            ErrorKind::InvalidOperand,
            "`add xzr, x1, #1`: operand 1, xzr, must be",
        ),
        (
            Mnemonic::Ldr,
            &[X0.into(), X1.into()],
            ErrorKind::InvalidOperand,
            "`ldr x0, x1`: operand 2, x1, must be",
        ),
        (
            Mnemonic::Ret,
            &[X0.into(), X1.into()],
            ErrorKind::InvalidOperand,
            "`ret x0, x1`: the number of operands must be 0 or 1, not 2",
        ),
        (
            Mnemonic::Ldr,
            &[X0.into(), X0.post_index(8).into()],
            ErrorKind::Unpredictable,
            "`ldr x0, [x0], #8`: the result is unpredictable",
        ),
        (
            Mnemonic::Cas,
            &[X0.into(), X1.into(), X2.at(0).into()],
            ErrorKind::MissingFeature,
            "`cas x0, x1, [x2]` needs FEAT_LSE",
        ),
    ];
    for (mnemonic, operands, kind, message) in cases {
        let mut asm = Assembler::new(Target::linux());
        let ((), line) = (asm.emit(mnemonic, operands), line!());
        let error = asm.finish().unwrap_err();
        assert!(error.message().starts_with(message), "{error}");
        assert_eq!(error.kind(), kind);
        let location = error.location();
        assert_eq!((location.file(), location.line()), (file!(), line));
    }
}

#[test]
fn any_mnemonic_with_any_operands_is_an_error_or_a_word() {
    let samples = samples(0);
    let sample = (0..samples.len()).prop_map(|index| samples[index]);
    let mut runner = TestRunner::new(seeded(3000));
    let outcome = runner.run(
        &(sample.clone(), sample, 0..7_usize),
        |(one, other, kept)| {
            let first = one.operands().iter().take(kept);
            let operands = Vec::from_iter(first.chain(other.operands().iter().skip(kept)).copied());
            if let Ok(word) = emitted(one.mnemonic(), &operands) {
                prop_assert!(decode(word).is_ok());
            }
            Ok(())
        },
    );
    outcome.unwrap();
}
