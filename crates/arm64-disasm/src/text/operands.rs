//! Operands as text. The common ones are written directly, which is faster than their `Display`
//! and gives the same text.

use core::fmt;

use arm64_asm::Width;
use arm64_asm::internal::codec::Notation;
use arm64_asm::internal::plain_offset;
use arm64_asm::operand::{
    Cond, Destination, Extended, ImmShift, Index, Mem, MemMode, Operand, Reg, Shifted,
};

use super::line::Line;
use super::names::NAMES;
use crate::recipe::Bank;

impl Line<'_> {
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
                let bank = Bank::B as usize + 32 * register.element() as usize;
                self.piece(NAMES[bank + usize::from(register.number())]);
            }
            Operand::Shifted(shifted) if *shifted != shifted.register().into() => {
                self.shifted(*shifted)?
            }
            Operand::Extended(extended) => self.extended(*extended)?,
            Operand::ShiftedImm(imm) if imm.shift() == ImmShift::Lsl => {
                self.decimal(imm.value())?;
                self.push(b", lsl ");
                self.decimal(imm.amount().into())?;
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
        // The first four banks are W and X, each with the zero register and then with sp.
        let bank = 2 * usize::from(register.width() == Width::W64) + usize::from(register.is_sp());
        self.piece(NAMES[bank * 32 + usize::from(register.number())]);
    }

    #[inline(always)]
    pub fn cond(&mut self, cond: Cond) {
        self.piece(NAMES[Bank::Cond as usize + cond as usize]);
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

    fn extended(&mut self, extended: Extended) -> fmt::Result {
        let (register, extend) = (extended.register(), extended.extend());
        self.register(register);
        self.push([b", uxt", b", sxt"][usize::from(extend.is_signed())]);
        self.push(&[b"bhwx"[extend as usize % 4]]);
        // A shift by 0 is written if it was given.
        if extended != register.extended(extend) {
            self.push(b" ");
            self.decimal(extended.amount().into())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn address(&mut self, address: &Mem) -> fmt::Result {
        let Some(offset) = plain_offset(*address) else {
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
                    Index::Extended(extended) => self.extended(extended)?,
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
