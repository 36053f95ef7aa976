//! The macro assembler extends every form of the table that has an address or a destination.

use std::collections::BTreeSet;

use arm64_masm::asm::internal::{Form, Text, put_form};
use arm64_masm::asm::operand::{Destination, Operand};
use arm64_masm::prelude::*;

use crate::samples::{example, forms, has_own_method, with_last};
use crate::{accesses_memory, unrestricted, word_at};

/// The starts of the mnemonics that are not extended, and why.
const EXCEPTIONS: [(&[&str], &str); 3] = [
    (
        &["ldraa", "ldrab"],
        "the base is authenticated before the offset is added",
    ),
    (
        &["cpy", "set"],
        "three instructions advance the same registers, which have no offset",
    ),
    (
        &["autiasppc", "autibsppc", "retaasppc", "retabsppc"],
        "the label is part of the signature; `autiasppcr` and its kin take any address",
    ),
];

const FAR: i64 = 0x12_3456_789b;

/// Their registers are in no example.
fn addresses() -> [Mem; 8] {
    let base = X21;
    [
        base.at(FAR),
        base.at(-FAR),
        base.at(X20),
        base.at(X20.lsl(9)),
        base.at(W20.sxth()),
        base.pre_index(FAR),
        base.post_index(-FAR),
        base.post_index(X20),
    ]
}

/// Whether the form takes `address`. If so, it must be the only access, and have the mark.
fn takes_address(form: &Form, operands: &[Operand], address: Mem) -> bool {
    let mut masm = unrestricted();
    let operands = with_last(operands, address);
    masm.mark(0);
    put_form(&mut masm, form, &operands);
    let Ok(code) = masm.finish() else {
        return false;
    };
    let (text, marked) = (Text(form.mnemonic, &operands), code.marks()[0].offset());
    let offsets = (0..code.bytes().len()).step_by(4);
    let accesses = offsets.filter(|&at| accesses_memory(word_at(&code, at)));
    assert!(accesses.eq([marked]), "{text}");
    // It is still the same instruction, and so has the same ordering.
    let word_for = |address: Mem| Some(form.encode(&with_last(&operands, address))?.1);
    let choices = [address, address.base().at(0), X16.at(0)].map(word_for);
    let word = word_at(&code, marked);
    match has_own_method(form, &operands) {
        true => assert!(form.has(word), "{text}"),
        false => assert!(choices.contains(&Some(word)), "{text}"),
    }
    true
}

/// Whether the form reaches 2 MiB back and ahead, and an address that is terabytes away.
fn takes_destinations(form: &Form, operands: &[Operand]) -> bool {
    let mut masm = unrestricted();
    let (behind, ahead) = (masm.label(), masm.label());
    masm.bind(behind);
    masm.data_zeros(2 << 20);
    let destinations: [Destination; 3] = [behind.into(), ahead.into(), Absolute(1 << 44).into()];
    for destination in destinations {
        put_form(&mut masm, form, &with_last(operands, destination));
    }
    masm.data_zeros(2 << 20);
    masm.bind(ahead);
    masm.data_zeros(16);
    masm.finish().is_ok_and(|code| {
        let mut memory = vec![0; code.bytes().len()];
        code.relocate(&mut memory, 0x1_0000).is_ok()
    })
}

#[test]
fn every_form_with_an_address_or_a_destination_is_extended() {
    let (mut extended, mut refused) = (BTreeSet::new(), BTreeSet::new());
    for form in forms() {
        for (index, encoding) in form.encodings.iter().enumerate() {
            let has = |is_kind: fn(&Operand) -> bool| {
                let mut slots = encoding.slots.iter();
                let word = encoding.bits | 1 << 14 & !encoding.mask;
                slots.any(|slot| {
                    slot.1
                        .decode_any(word, slot.0)
                        .is_some_and(|it| is_kind(&it))
                })
            };
            let is_extended = if has(|operand| matches!(operand, Operand::Mem(_))) {
                let operands = example(encoding);
                let takes = |address| takes_address(form, &operands, address);
                addresses().into_iter().all(takes)
            } else if has(|operand| matches!(operand, Operand::Destination(_))) {
                // The other sizes have the same field, and each try copies megabytes.
                let is_sample = index == 0 || index + 1 == form.encodings.len();
                !is_sample || takes_destinations(form, &example(encoding))
            } else {
                continue;
            };
            match is_extended {
                true => extended.insert(form.mnemonic),
                false => refused.insert(form.mnemonic),
            };
        }
    }
    for sample in ["ldar", "caspal", "ld4r", "prfum", "ldrsw", "tbz", "adrp"] {
        assert!(extended.contains(sample), "{sample}");
    }
    for (starts, reason) in EXCEPTIONS {
        for start in starts {
            let before = refused.len();
            refused.retain(|mnemonic| !mnemonic.starts_with(start));
            assert!(
                refused.len() < before,
                "{start} is extended, though {reason}"
            );
        }
    }
    assert!(refused.is_empty(), "not extended: {refused:?}");
}
