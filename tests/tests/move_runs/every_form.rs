//! Every pc-relative encoding of the table keeps its target, also those that are not simulated.

use std::collections::{BTreeMap, BTreeSet};

use arm64_masm::asm::operand::Operand;
use arm64_masm::prelude::*;
use arm64_move::Run;
use arm64_move::disasm::internal::candidates;
use arm64_move::disasm::{Instruction, Mnemonic, decode};

use crate::{FAR, NEAR, ORIGIN, words, words_of};

/// Follows jumps and constants from the first word of `code`, taking every branch. Gives the one
/// other instruction, if there is one, and the address that is used or arrived at.
fn follow(code: &Code, start: u64) -> (Option<Instruction>, u64) {
    let mut bytes = code.bytes().to_vec();
    code.relocate(&mut bytes, start).unwrap();
    let (words, mut pc) = (words_of(&bytes), start);
    let (mut other, mut constants) = (None, BTreeMap::new());
    while let Some(&word) = words.get((pc.wrapping_sub(start) / 4) as usize) {
        let one = decode(word).unwrap();
        let (register, last) = (word & 31, one.operands().last());
        let base = || constants[&(word >> 5 & 31)];
        let (field, shift) = (u64::from(word >> 5 & 0xffff), (word >> 21 & 3) * 16);
        match (one.mnemonic(), last) {
            (Mnemonic::Mov | Mnemonic::Movz, _) => _ = constants.insert(register, field << shift),
            (Mnemonic::Movk, _) => *constants.get_mut(&register).unwrap() |= field << shift,
            (Mnemonic::Ret, _) => return (other, base()),
            (_, Some(Operand::Mem(_))) => return (Some(one), base()),
            (_, Some(Operand::Reg(x))) => return (Some(one), constants[&x.number().into()]),
            (Mnemonic::B, _) if other.is_none() && !constants.is_empty() => {
                return (None, constants.pop_first().unwrap().1);
            }
            (Mnemonic::B, _) => {}
            _ => assert_eq!(other.replace(one), None),
        }
        pc = one.branch_target(pc).unwrap_or(pc + 4);
    }
    (other, pc)
}

#[test]
fn every_pc_relative_encoding_keeps_its_target() {
    let mut fields = BTreeSet::new();
    for one in candidates() {
        let Some(field) = one.form.reference else {
            continue;
        };
        let (lowest, highest) = field.reach().into_inner();
        let distances = [lowest, highest, -8 * i64::from(field.unit())];
        let registers = (0..32).map(|number| number * 0x0001_0001);
        for (free, distance) in registers.zip(distances.into_iter().cycle()) {
            let word =
                one.bits | free & !one.mask & !field.mask() | field.encode(distance).unwrap();
            let original = decode(word).unwrap();
            let run = [word];
            let run = Run::new(&run, ORIGIN).scratch([X15, X16, X17]);
            let code = run.assemble(Target::linux()).unwrap();
            for address in [NEAR, FAR] {
                let (moved, target) = follow(&code, address);
                assert_eq!(Some(target), original.target(ORIGIN), "{original}");
                let Some(moved) = moved else {
                    use Mnemonic::{Adr, Adrp, B};
                    assert!(matches!(original.mnemonic(), Adr | Adrp | B), "{original}");
                    continue;
                };
                let name = original.mnemonic().as_str();
                let name = name.replace("sppc", "sppcr");
                let kept = ..original.operands().len() - 1;
                assert_eq!(moved.mnemonic().as_str(), name);
                assert_eq!(moved.operands()[kept], original.operands()[kept]);
            }
        }
        fields.insert(format!("{field:?}"));
    }
    assert_eq!(fields.len(), 8, "{fields:?}");
}

#[test]
fn a_short_branch_reaches_across_a_run_that_grows() {
    for (branch, span) in [("cbgt x0, x1", 200), ("tbz w0, #3", 8000)] {
        let mut run = words(&format!("{branch}, #{}", 4 * span));
        run.resize(span, words("adrp x2, #0")[0]);
        run.extend(words("b #4096"));
        let run = Run::new(&run, ORIGIN).scratch([X16]);
        let (moved, target) = follow(&run.assemble(Target::linux()).unwrap(), FAR);
        assert!(moved.unwrap().to_string().starts_with(branch));
        assert_eq!(target, ORIGIN + 4 * span as u64 + 4096);
    }
}
