//! Operands as text. The common ones are written directly, which is faster than their `Display`
//! and gives the same text.

use core::fmt;

use arm64_asm::Width;
use arm64_asm::internal::codec::Notation;
use arm64_asm::operand::{Cond, Destination, Index, Mem, MemMode, Operand, Reg, Shifted};

use super::line::{Line, Piece};

/// The 32 names of registers with this letter.
const fn bank(letter: &str) -> [Piece; 32] {
    let mut names = [Piece::new(letter); 32];
    let mut number = 0;
    while number < 32 {
        names[number] = names[number].numbered(number as u8);
        number += 1;
    }
    names
}

const fn general_bank(letter: &str, zero: &str, sp: &str) -> [[Piece; 32]; 2] {
    let mut names = bank(letter);
    names[31] = Piece::new(zero);
    [names, [Piece::new(sp); 32]]
}

/// The general registers' names, indexed by width, then by whether it is sp, then by number.
static GENERAL: [[[Piece; 32]; 2]; 2] = [
    general_bank("w", "wzr", "wsp"),
    general_bank("x", "xzr", "sp"),
];
/// The scalar registers' names, indexed by element and then by number.
static SCALAR: [[Piece; 32]; 5] = [bank("b"), bank("h"), bank("s"), bank("d"), bank("q")];

impl Line {
    /// `notation` is a closure because finding it takes several loads, and most operands need none.
    #[inline(always)]
    pub fn operand(&mut self, operand: &Operand, notation: impl Fn() -> Notation) -> fmt::Result {
        match operand {
            Operand::Reg(register) => self.register(*register),
            Operand::Mem(address) => self.address(address)?,
            Operand::Destination(Destination::Relative(distance)) => self.decimal(*distance)?,
            Operand::Imm(imm) => self.integer(imm.value(), notation())?,
            _ => self.rarer_operand(operand, notation())?,
        }
        Ok(())
    }

    fn rarer_operand(&mut self, operand: &Operand, notation: Notation) -> fmt::Result {
        match operand {
            Operand::Cond(cond) => self.cond(*cond),
            Operand::FpReg(register) => {
                self.piece(SCALAR[register.element() as usize][usize::from(register.number())]);
            }
            Operand::Shifted(shifted) if *shifted != shifted.register().into() => {
                self.shifted(*shifted)?
            }
            _ => match (operand, notation) {
                (Operand::Float(value), Notation::EightDecimals) => {
                    self.format(format_args!("#{value:.8}"))?;
                }
                (_, Notation::Alternate) => self.format(format_args!("{operand:#}"))?,
                _ => self.format(format_args!("{operand}"))?,
            },
        }
        Ok(())
    }

    #[inline(always)]
    fn register(&mut self, register: Reg) {
        let bank = &GENERAL[usize::from(register.width() == Width::W64)];
        self.piece(bank[usize::from(register.is_sp())][usize::from(register.number())]);
    }

    #[inline(always)]
    pub fn cond(&mut self, cond: Cond) {
        let names = b"eqnehslomiplvsvchilsgeltgtlealnv";
        self.push(&[names[cond as usize * 2], names[cond as usize * 2 + 1]]);
    }

    #[inline(always)]
    fn integer(&mut self, value: i64, notation: Notation) -> fmt::Result {
        match (notation, value) {
            (Notation::PaddedHex, 0) => self.push(b"#0000000000000000"),
            (Notation::PaddedHex, _) => self.format(format_args!("#{value:#016x}"))?,
            (Notation::Hex, _) if value != 0 => self.hex(value as u64),
            _ => self.decimal(value)?,
        }
        Ok(())
    }

    fn shifted(&mut self, shifted: Shifted) -> fmt::Result {
        self.register(shifted.register());
        self.push([b", lsl ", b", lsr ", b", asr ", b", ror "][shifted.shift() as usize]);
        self.decimal(shifted.amount().into())
    }

    #[inline(always)]
    fn address(&mut self, address: &Mem) -> fmt::Result {
        let MemMode::Offset(offset) = address.mode() else {
            return self.rarer_address(address);
        };
        self.base(address);
        if offset != 0 {
            self.push(b", ");
            self.decimal(offset)?;
        }
        self.push(b"]");
        Ok(())
    }

    fn rarer_address(&mut self, address: &Mem) -> fmt::Result {
        match address.mode() {
            MemMode::PreIndex(step) => {
                self.base(address);
                self.push(b", ");
                self.decimal(step)?;
                self.push(b"]!");
            }
            MemMode::PostIndex(step) => {
                self.base(address);
                self.push(b"], ");
                self.decimal(step)?;
            }
            MemMode::Indexed(index) => {
                self.base(address);
                self.push(b", ");
                match index {
                    Index::Plain(register) => self.register(register),
                    Index::Shifted(shifted) => self.shifted(shifted)?,
                    Index::Extended(extended) => self.format(format_args!("{extended}"))?,
                }
                self.push(b"]");
            }
            _ => self.format(format_args!("{address}"))?,
        }
        Ok(())
    }

    #[inline(always)]
    fn base(&mut self, address: &Mem) {
        self.push(b"[");
        self.register(address.base().untyped());
    }
}
