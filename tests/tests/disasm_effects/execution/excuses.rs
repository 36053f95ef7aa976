//! The claims that are right by the architecture, but that no run under QEMU can confirm.

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register::{Fpcr, Fpsr};
use arm64_disasm::internal::form;

use super::claims::Claim::{self, Accesses, ClearsUpperBits, Loads, Reads, Stores, Writes};
use super::claims::Part::{Implicit, Operand};

pub struct Excuse {
    /// Separated by spaces. A `*` at the end stands for anything.
    mnemonics: &'static str,
    /// It also gets the text of the instruction.
    covers: fn(Claim, &str) -> bool,
    /// docs/coverage.md shows it.
    pub reason: &'static str,
}

pub const EXCUSES: &[Excuse] = &[
    Excuse {
        mnemonics: "prf* rprfm dc ic wfet wfit",
        covers: |claim, _| matches!(claim, Reads(_)),
        reason: "Prefetches, cache maintenance and waits read operands that change only timing.",
    },
    Excuse {
        mnemonics: "add sub sqadd sqsub uqadd uqsub mov",
        covers: |claim, text| {
            let is_unused = matches!(claim, Writes(_)) || text.contains("/z");
            is_unused && text.ends_with("#0, lsl #8")
        },
        reason: "The encoding is only for the constant `#0, lsl #8`, which changes nothing.",
    },
    Excuse {
        mnemonics: "scvtf ucvtf",
        covers: |claim, text| {
            let is_exact = text.contains(" d") && text.contains(", w")
                || text.contains(".d,") && text.ends_with(".s");
            is_exact && matches!(claim, Reads(Implicit(Fpcr)) | Writes(Implicit(Fpsr)))
        },
        reason: "A conversion of 32 bits to a double is exact, so it neither rounds nor raises.",
    },
    Excuse {
        mnemonics: "fcmuo",
        covers: |claim, text| claim == Reads(Implicit(Fpcr)) && text.contains(".h"),
        reason: "For halves, only FPCR's trap enables matter to it, and QEMU has none.",
    },
    Excuse {
        mnemonics: "fabs fneg",
        covers: |claim, text| claim == Reads(Implicit(Fpcr)) && text.contains(" v"),
        reason: "QEMU ignores FPCR.AH in their NEON forms.",
    },
    Excuse {
        mnemonics: "ld1 ld2 ld3 ld4 shll shll2",
        covers: |claim, text| {
            claim == ClearsUpperBits && (text.contains("}[") || text.starts_with("shll"))
        },
        reason: "After a load of a lane and after `shll`, QEMU fails to zero the bits above 128.",
    },
    Excuse {
        mnemonics: "cpyfm* cpyfe* cpym* cpye* setm* sete* setgm* setge*",
        covers: |claim, text| {
            let addresses = text.matches('[').count();
            matches!(claim, Writes(Operand(index, _)) if index < addresses)
        },
        reason: "Of the two algorithms allowed, QEMU has the one that advances only the count.",
    },
    Excuse {
        mnemonics: "gcspopm gcsss1 gcsss2 chkfeat",
        covers: |claim, _| {
            matches!(
                claim,
                Reads(_) | Writes(_) | Loads | Stores | Accesses { .. }
            )
        },
        reason: "The guarded control stack is off, so they do nothing.",
    },
];

/// `instruction` is under its alias, which for `sys` and `hint` tells what it does.
pub fn excuse(instruction: &Instruction, claim: Claim) -> Option<&'static str> {
    let mnemonic = form(instruction).mnemonic;
    let is_named = |pattern: &str| match pattern.strip_suffix('*') {
        Some(stem) => mnemonic.starts_with(stem),
        None => mnemonic == pattern,
    };
    let mut named = EXCUSES
        .iter()
        .filter(|one| one.mnemonics.split(' ').any(is_named));
    let found = named.find(|one| (one.covers)(claim, &instruction.to_string()));
    found.map(|one| one.reason)
}
