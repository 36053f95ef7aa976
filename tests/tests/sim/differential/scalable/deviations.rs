//! The cases in which QEMU 10.2 departs from Arm's pseudocode, which the simulator follows.
//!
//! Under QEMU they are not compared. `sve/semantics.rs` and `sme.rs` test each, and
//! docs/simulating-sve.md lists them.

use std::sync::LazyLock;

use arm64_disasm::effects::Register;
use arm64_disasm::operand::{Direction, Element, Operand};
use arm64_disasm::{Instruction, Mnemonic::*};

use super::context::Context;

static IS_QEMU: LazyLock<bool> =
    LazyLock::new(|| *IS_QEMU_10_0 || std::env::var("ARM64_TEST_CPU").is_ok());

/// The emulator of `cargo xtask system-test`, which has two more faults that 10.2 has mended.
static IS_QEMU_10_0: LazyLock<bool> =
    LazyLock::new(|| std::env::var("ARM64_TEST_QEMU").is_ok_and(|version| version == "10.0"));

/// Whether it wrongly runs outside streaming mode.
pub fn runs_in_any_mode(instruction: &Instruction) -> bool {
    let name = instruction.mnemonic().as_str();
    *IS_QEMU && name.contains("qrshr") && instruction.word() >> 24 == 0xc1
}

pub fn is_listed(instruction: &Instruction, before: &Context) -> bool {
    use Operand::{Governing, Mem, P, Reg, Z, ZLane, ZList};
    let (bytes, name) = (before.length.bytes(), instruction.mnemonic().as_str());
    let is_alternate = before.get(Register::Fpcr) & 0b10 != 0;
    let size = |element: Option<Element>| element.unwrap().bytes() as usize;
    let is_listed = match (instruction.mnemonic(), instruction.operands()) {
        (Whilerw | Whilewr, &[P(d), Reg(n), Reg(m)]) => {
            let [n, m] = [n, m].map(|it| before.get(Register::X(it.number())));
            (1..size(d.element()) as u64).contains(&n.abs_diff(m))
        }
        (_, &[ZList(list), Governing(g), Mem(_)])
            if name.starts_with("ldff") || name.starts_with("ldnf") =>
        {
            let predicate = before.register(Register::P(g.register().number()));
            let mut starts = (0..bytes).step_by(size(list.first().element()));
            let first = starts.find(|bit| predicate[bit / 8] >> (bit % 8) & 1 == 1);
            first.is_some_and(|first| first % 64 >= 8)
        }
        (Fmaxp | Fminp | Flogb, _) | (Fcmla, [_, _, ZLane(_), _]) => is_alternate,
        (Bfcvt | Bfcvtn, [_, ZList(_)]) => is_alternate,
        (_, &[Operand::TileSlice(slice), Governing(g), _]) if name.starts_with("ld") => {
            let predicate = before.register(Register::P(g.register().number()));
            let mut starts = (0..bytes).step_by(size(slice.tile().element()));
            slice.direction() == Direction::Vertical
                && starts.any(|bit| predicate[bit / 8] >> (bit % 8) & 1 == 0)
        }
        (Fcvtlt, &[.., Z(n)]) => is_alternate && size(n.element()) == 2,
        (Faddqv | Fmaxqv | Fminqv | Fmaxnmqv | Fminnmqv, _) => !bytes.is_power_of_two(),
        (Psel, &[.., Operand::PredicateElement(chosen)]) => {
            let select = before.get(Register::X(chosen.selector().register().number()));
            !bytes.is_power_of_two() && select >> 32 != 0
        }
        (Uzp1 | Uzp2, &[Z(d), ..]) => size(d.element()) == 16 && bytes % 32 != 0,
        (Uzp1 | Uzp2, [P(_), ..]) => bytes > 64 && !bytes.is_power_of_two(),
        (Fdot, &[_, n, m]) => (n.registers() | m.registers()).into_iter().any(|register| {
            let is_infinite = |lane: &[u8]| lane[0] == 0 && lane[1] & 0x7f == 0x7c;
            before.register(register).chunks(4).any(is_infinite)
        }),
        (Fmmla, &[Z(d), ..]) => size(d.element()) == 8 && bytes % 32 != 0,
        (Fmaxnmv | Fminnmv, _) => *IS_QEMU_10_0 && is_alternate,
        (Uqxtnb | Uqxtnt, &[_, Z(n)]) => *IS_QEMU_10_0 && size(n.element()) == 8 && bytes > 128,
        _ => false,
    };
    is_listed && *IS_QEMU
}
