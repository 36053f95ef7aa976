//! Every operand that a narrow field can stand for, ready to be copied.

use arm64_asm::Width::{W32, W64};
use arm64_asm::internal::{address, constant, register_or_zero};
use arm64_asm::operand::{Cond, Element, Mem, MemMode, Operand, Reg, VReg};
use arm64_asm::{Width, registers::SP};

/// 32 consecutive entries of the table, by the index of the first. That of conditions has each
/// twice.
#[derive(Clone, Copy)]
pub enum Bank {
    W = 0,
    WOrSp = 32,
    X = 64,
    XOrSp = 96,
    B = 128,
    H = 160,
    S = 192,
    D = 224,
    Q = 256,
    Cond = 288,
    /// The base of an address.
    Base = 320,
    /// The integers from 0 to 31.
    Small = 352,
    /// Those from 32 to 63.
    Larger = 384,
    Nothing = 416,
}

/// The size of the table.
pub const ENTRIES: usize = Bank::Nothing as usize + 32;

impl Bank {
    const ALL: [Self; 14] = {
        use Bank::*;
        [
            W, WOrSp, X, XOrSp, B, H, S, D, Q, Cond, Base, Small, Larger, Nothing,
        ]
    };

    /// The operand of an entry of the table, if it has one.
    pub const fn operand(entry: usize) -> Option<Operand> {
        if entry >= Self::Nothing as usize {
            return None;
        }
        let number = entry as u8 % 32;
        Some(match Self::ALL[entry / 32] {
            Self::W => Operand::Reg(register_or_zero(number, W32)),
            Self::WOrSp => Operand::Reg(register_or_sp(number, W32)),
            Self::X => Operand::Reg(register_or_zero(number, W64)),
            Self::XOrSp | Self::Base => Operand::Reg(register_or_sp(number, W64)),
            Self::B => scalar(number, Element::B),
            Self::H => scalar(number, Element::H),
            Self::S => scalar(number, Element::S),
            Self::D => scalar(number, Element::D),
            Self::Q => scalar(number, Element::Q),
            Self::Cond => Operand::Cond(Cond::ALL[entry % 16]),
            _ => Operand::Imm(constant((entry - Self::Small as usize) as i64)),
        })
    }
}

const fn register_or_sp(number: u8, width: Width) -> Reg {
    match number {
        31 => SP.with_width(width),
        _ => register_or_zero(number, width),
    }
}

const fn scalar(number: u8, element: Element) -> Operand {
    match VReg::new(number) {
        Ok(register) => Operand::FpReg(register.scalar(element)),
        Err(_) => unreachable!(),
    }
}

/// Aligned, so that no entry lies in two cache lines.
#[repr(align(64))]
pub struct Table(pub [[Operand; 32]; ENTRIES / 32]);

pub static OPERANDS: Table = {
    let (mut operands, mut entry) = ([[Operand::Cond(Cond::Al); 32]; ENTRIES / 32], 0);
    while let Some(operand) = Bank::operand(entry) {
        operands[entry / 32][entry % 32] = operand;
        entry += 1;
    }
    Table(operands)
};

pub static OFFSET: [Mem; 32] = addresses(MemMode::Offset(0));
pub static PRE_INDEXED: [Mem; 32] = addresses(MemMode::PreIndex(0));
pub static POST_INDEXED: [Mem; 32] = addresses(MemMode::PostIndex(0));

/// An address for each number of a base.
const fn addresses(mode: MemMode) -> [Mem; 32] {
    let (mut addresses, mut number) = ([address(SP, mode); 32], 0);
    while number < 31 {
        addresses[number] = address(register_or_zero(number as u8, W64).x(), mode);
        number += 1;
    }
    addresses
}
