//! Where LLVM is wrong. `docs/llvm-differences.md` gives the reasons; keep each entry as narrow as
//! its reason.

use arm64_disasm::Instruction;
use arm64_disasm::Mnemonic::{Ldtr, Ldtrb, Ldtrh, Ldtrsb, Ldtrsh, Stgp};

/// Whether LLVM's warning about an instruction is unfounded.
pub fn warning(instruction: &Instruction) -> bool {
    let register = |lsb: u32| instruction.word() >> lsb & 31;
    let [first, base, second] = [0, 5, 10].map(register);
    match instruction.mnemonic() {
        Ldtr | Ldtrb | Ldtrh | Ldtrsb | Ldtrsh => first == base,
        Stgp => first == base || second == base,
        _ => false,
    }
}

/// Whether LLVM's text of `word` comes from having `stshh` among the words of `msr`, and not among
/// the hints.
///
/// LLVM 22.1.2 has that bug, which its pull request 189588 corrects and 22.1.8 no longer has. It is
/// excused because xtask takes any release of LLVM 22.
pub fn text(word: u32, theirs: &str) -> bool {
    match word & !0xe0 {
        0xd501_961f => theirs.starts_with("stshh "),
        0xd503_261f => theirs == format!("hint #{}", word >> 5 & 127),
        _ => false,
    }
}
