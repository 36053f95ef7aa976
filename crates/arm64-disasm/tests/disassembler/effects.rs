//! Effects, in the cases that are easy to get wrong. Execution checks them in the `tests` package.

use arm64_asm::internal::{Slot, effects_of_word, forms};
use arm64_asm::registers::{D1, SP, W3, XZR, Z1};
use arm64_disasm::effects::{AccessSize, Effects, Flow, Register, RegisterSet, Role};
use arm64_disasm::{decode, decode_without_aliases};
use proptest::prelude::*;

use crate::properties::seeded;

fn names(set: RegisterSet) -> String {
    Vec::from_iter(set.iter().map(|register| register.to_string())).join(" ")
}

fn effects(word: u32, text: &str) -> Effects {
    let instruction = decode(word).unwrap();
    assert_eq!(instruction.to_string(), text);
    instruction.effects()
}

#[test]
fn registers_are_those_of_the_architecture_manual() {
    for (word, text, reads, writes) in [
        (0x7100_043f, "cmp w1, #1", "x1", "nzcv"),
        (0xba1f_0020, "adcs x0, x1, xzr", "x1 nzcv", "x0 nzcv"),
        (0x9100_03bf, "mov sp, x29", "x29", "sp"),
        (0xf2a0_0020, "movk x0, #1, lsl #16", "x0", "x0"),
        (0x1a9f_17e0, "cset w0, eq", "nzcv", "x0"),
        (0xa8c1_7bfd, "ldp x29, x30, [sp], #16", "sp", "x29 x30 sp"),
        (0xc800_7c41, "stxr w0, x1, [x2]", "x1 x2", "x0"),
        (
            0x4820_7c82,
            "casp x0, x1, x2, x3, [x4]",
            "x0 x1 x2 x3 x4",
            "x0 x1",
        ),
        (
            0xf83f_d002,
            "ld64b x2, [x0]",
            "x0",
            "x2 x3 x4 x5 x6 x7 x8 x9",
        ),
        (
            0x1d01_0440,
            "cpyp [x0]!, [x1]!, x2!",
            "x0 x1 x2",
            "x0 x1 x2 nzcv",
        ),
        (0xd63f_0020, "blr x1", "x1", "x30"),
        (0xd65f_0bff, "retaa", "x30 sp", ""),
        (0xd503_211f, "pacia1716", "x16 x17", "x17"),
        (0xd53b_4200, "mrs x0, NZCV", "nzcv", "x0"),
        (0xd51b_4400, "msr FPCR, x0", "x0", "fpcr"),
        (0xd53b_d040, "mrs x0, TPIDR_EL0", "", "x0"),
        (0x1e22_2820, "fadd s0, s1, s2", "v1 v2 fpcr fpsr", "v0 fpsr"),
        (0x0e21_2820, "xtn v0.8b, v1.8h", "v1", "v0"),
        (0x4e21_2820, "xtn2 v0.16b, v1.8h", "v0 v1", "v0"),
        (
            0x0dc1_b01f,
            "ld3 { v31.s, v0.s, v1.s }[1], [x0], x1",
            "x0 x1 v0 v1 v31",
            "x0 v0 v1 v31",
        ),
        (0x0496_a440, "abs z0.s, p1/m, z2.s", "z0 z2 p1", "z0"),
        (
            0x8503_6440,
            "ldff1w { z0.s }, p1/z, [x2, z3.s, uxtw]",
            "x2 z3 p1 ffr",
            "z0 ffr",
        ),
        (0x2520_743f, "pext { p15.b, p0.b }, pn9[0]", "p9", "p0 p15"),
        (
            0xa140_0011,
            "ld1b { z17.b, z25.b }, pn8/z, [x0]",
            "x0 p8",
            "z17 z25",
        ),
        (
            0xc080_2021,
            "mov za0h.s[w13, 1], p0/m, z1.s",
            "x13 z1 p0 za",
            "za",
        ),
        (0xc008_00ff, "zero {za}", "", "za"),
        (0xd503_457f, "smstart za", "za zt0", "za zt0"),
    ] {
        let effects = effects(word, text);
        assert_eq!(names(effects.reads()), reads, "{text}");
        assert_eq!(names(effects.writes()), writes, "{text}");
    }
}

#[test]
fn memory_has_its_direction_and_size() {
    use AccessSize::{Fixed, Scalable, Variable};
    for (word, text, expected) in [
        (0x7980_0020, "ldrsh x0, [x1]", Some((true, false, Fixed(2)))),
        (
            0xad00_07e0,
            "stp q0, q1, [sp]",
            Some((false, true, Fixed(32))),
        ),
        (
            0xc820_8861,
            "stlxp w0, x1, x2, [x3]",
            Some((false, true, Fixed(16))),
        ),
        (
            0x3820_0041,
            "ldaddb w0, w1, [x2]",
            Some((true, true, Fixed(1))),
        ),
        (
            0x0d60_e400,
            "ld4r { v0.4h, v1.4h, v2.4h, v3.4h }, [x0]",
            Some((true, false, Fixed(8))),
        ),
        (
            0xa580_a000,
            "ld1sb { z0.d }, p0/z, [x0]",
            Some((true, false, Scalable(2))),
        ),
        (
            0xe530_e000,
            "st2w { z0.s, z1.s }, p0, [x0]",
            Some((false, true, Scalable(32))),
        ),
        (
            0x8580_0000,
            "ldr p0, [x0]",
            Some((true, false, Scalable(2))),
        ),
        (0xd50b_7420, "dc zva, x0", Some((false, true, Variable))),
        (0xd50b_7b20, "dc cvau, x0", None),
        (0xf980_0000, "prfm pldl1keep, [x0]", None),
    ] {
        let memory = effects(word, text).memory();
        let found = memory.map(|memory| (memory.loads(), memory.stores(), memory.size()));
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn control_flow_is_told_apart() {
    for (word, text, flow) in [
        (0xd503_201f, "nop", Flow::Next),
        (0x1400_0002, "b #8", Flow::Jump),
        (0x3618_0040, "tbz w0, #3, #8", Flow::Branch),
        (0x9400_0002, "bl #8", Flow::Call),
        (0xd61f_081f, "braaz x0", Flow::IndirectJump),
        (0xd63f_0000, "blr x0", Flow::IndirectCall),
        (0xd65f_03c0, "ret", Flow::Return),
        (0xd400_0001, "svc #0", Flow::SystemCall),
        (0xd420_0020, "brk #0x1", Flow::Trap),
    ] {
        assert_eq!(effects(word, text).flow(), flow, "{text}");
    }
}

#[test]
fn operands_have_roles() {
    use Role::{Address, Immediate, Read, ReadWrite, Tied, Write};
    let cases: &[(u32, &str, &[Role])] = &[
        (0xf840_8420, "ldr x0, [x1], #8", &[Write, Address]),
        (
            0xb37e_0820,
            "bfi x0, x1, #2, #3",
            &[ReadWrite, Read, Immediate, Immediate],
        ),
        (0xf820_8041, "swp x0, x1, [x2]", &[Read, Write, Address]),
        (0xea01_081f, "tst x0, x1, lsl #2", &[Read, Read]),
        (
            0x0480_0020,
            "add z0.s, p0/m, z0.s, z1.s",
            &[ReadWrite, Read, Tied(0), Read],
        ),
        (0x04a0_f3e0, "sqincw x0, w0", &[Write, Tied(0)]),
    ];
    for &(word, text, roles) in cases {
        assert_eq!(effects(word, text).roles(), roles, "{text}");
    }
}

#[test]
fn merging_is_told_from_accumulating() {
    for (word, text, merges) in [
        (0xf2a0_0020, "movk x0, #1, lsl #16", true),
        (0x4e21_2820, "xtn2 v0.16b, v1.8h", true),
        (0x0496_a440, "abs z0.s, p1/m, z2.s", true),
        (0xe01f_0000, "ld1b {za0h.b[w12, 0]}, p0/z, [x0]", true),
        (0x4582_9020, "eorbt z0.s, z1.s, z2.s", true),
        (0x8080_0000, "fmopa za0.s, p0/m, p0/m, z0.s, z0.s", false),
        (0x4ea2_9420, "mla v0.4s, v1.4s, v2.4s", false),
        (0x0483_4440, "mla z0.s, p1/m, z2.s, z3.s", false),
        (0x0480_0020, "add z0.s, p0/m, z0.s, z1.s", false),
    ] {
        assert_eq!(effects(word, text).merges(), merges, "{text}");
    }
}

#[test]
fn a_set_holds_whole_registers() {
    let set = RegisterSet::from_iter([W3.into(), SP.into(), XZR.into(), D1.into(), Register::Za]);
    assert_eq!((names(set).as_str(), set.len()), ("x3 sp v1 za", 4));
    assert!(set.contains(Z1) && !set.contains(XZR) && !set.contains(Register::V(33)));

    let scalable = RegisterSet::from_iter([Z1]);
    assert_eq!(names(set | scalable), "x3 sp z1 za");
    assert_eq!(names(set.without(scalable)), "x3 sp za");
    assert_eq!(format!("{scalable:?}"), "{z1}");
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Aliases, other spellings and the tree over undecoded words each get there in their own way.
    #[test]
    fn every_spelling_of_a_word_has_the_same_effects(free: u32, ones: u32, is_dense: bool) {
        let summary = |one: Effects| {
(one.reads(), one.writes(), one.memory(), one.flow(), one.takes_prefix())
};
        let free = if is_dense { free | ones } else { free };
        for form in forms::all() {
            for encoding in form.encodings {
                let word = encoding.bits | free & !encoding.mask;
                let word = (encoding.rules.iter()).try_fold(word, |word, rule| rule.apply(word));
                let is_of_encoding = |&word: &u32| {
                    let decodes = |Slot(size, codec): &Slot| codec.decode_any(word, *size).is_some();
                    encoding.rules.iter().all(|rule| rule.holds(word))
                        && encoding.slots.iter().all(decodes)
                };
                let Some(word) = word.filter(is_of_encoding) else { continue };
                let Ok(preferred) = decode(word) else { continue };
                for other in [
                    preferred.effects(),
                    decode_without_aliases(word).unwrap().effects(),
                    effects_of_word(word),
                ] {
                    let own = summary(encoding.effects(word));
                    prop_assert_eq!(own, summary(other), "`{}` as {}", preferred, form.mnemonic);
                }
                let effects = preferred.effects();
                prop_assert_eq!(effects.roles().len(), preferred.operands().len());
                for (operand, role) in preferred.operands().iter().zip(effects.roles()) {
                    let set = match role {
                        Role::Immediate => RegisterSet::EMPTY,
                        Role::Write => effects.writes() | effects.reads(),
                        _ => effects.reads(),
                    };
                    prop_assert!(operand.registers().without(set).is_empty(), "{}", preferred);
                }
            }
        }
    }
}
