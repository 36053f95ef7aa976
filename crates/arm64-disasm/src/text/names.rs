//! The text of each operand in the recipes' table.

use arm64_asm::operand::Operand;

use super::line::Piece;
use crate::recipe::{Bank, ENTRIES};

pub static NAMES: [Piece; ENTRIES] = names(false);

/// Each with what parts it from a next operand. A condition there is the end of a mnemonic.
pub static FOLLOWED: [Piece; ENTRIES] = names(true);

const fn names(is_followed: bool) -> [Piece; ENTRIES] {
    let (mut names, mut entry) = ([Piece::new(""); ENTRIES], 0);
    while let Some(operand) = Bank::operand(entry) {
        names[entry] = name(operand, entry).and(match operand {
            _ if !is_followed => "",
            Operand::Cond(_) => " ",
            _ => ", ",
        });
        entry += 1;
    }
    names
}

const fn name(operand: Operand, entry: usize) -> Piece {
    const LETTERS: [&str; 9] = ["w", "w", "x", "x", "b", "h", "s", "d", "q"];
    const THIRTY_ONE: [&str; 4] = ["wzr", "wsp", "xzr", "sp"];
    const CONDITIONS: [&str; 16] = [
        "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al",
        "nv",
    ];
    let (bank, number) = (entry / 32, entry as u8 % 32);
    match operand {
        _ if bank == Bank::Base as usize / 32 => match number {
            31 => Piece::new("[sp"),
            _ => Piece::new("[x").numbered(number),
        },
        Operand::Reg(_) if number == 31 => Piece::new(THIRTY_ONE[bank]),
        Operand::Cond(cond) => Piece::new(CONDITIONS[cond as usize]),
        Operand::Imm(imm) => Piece::new("#").numbered(imm.value() as u8),
        _ => Piece::new(LETTERS[bank]).numbered(number),
    }
}
