//! Operands on their way to a slow path.
//!
//! Rust passes a value of more than two fields in memory, and the compiler makes those stores before
//! it knows that the fast path has declined. So such an operand is packed into two machine words. The
//! commonest kind of each packs to its plain values, which are in registers already.

use arm64_bits::Width;

use super::size::{FloatSize, GeneralSize};
use super::*;

/// An operand that can be an argument of a slow path. It has no methods, since they would show on a
/// user's `impl IntoSource`.
pub trait Argument: Copy {
    /// What is passed.
    type Packed: Copy;

    /// Done by the caller, inline.
    fn pack(operand: Self) -> Self::Packed;

    /// Done by the slow path.
    fn unpack(packed: Self::Packed) -> Self;

    /// The operand without its type.
    fn erase(operand: Self) -> Operand;
}

macro_rules! passed_whole {
    ($(<$($size:ident: $bound:ident)?> $type:ty, |$operand:ident| $erased:expr;)*) => {$(
        impl<$($size: $bound)?> Argument for $type {
            type Packed = Self;

            #[inline(always)]
            fn pack(operand: Self) -> Self {
                operand
            }

            #[inline(always)]
            fn unpack(packed: Self) -> Self {
                packed
            }

            #[inline(always)]
            fn erase(operand: Self) -> Operand {
                let $operand = operand;
                $erased
            }
        }
    )*};
}

passed_whole! {
    <Size: GeneralSize> Gpr<Size>, |register| Operand::Reg(register.untyped());
    <Size: FloatSize> Fpr<Size>, |register| Operand::FpReg(register.untyped());
    <> Vector, |vector| Operand::Vector(vector);
    <> Mem, |address| Operand::Mem(address);
    <> i64, |value| Operand::Imm(Imm(value));
    <> Imm, |constant| Operand::Imm(constant);
    <> Cond, |cond| Operand::Cond(cond);
    <> Label, |label| Operand::from(label);
    <> Operand, |operand| operand;
}

/// Two numbers of 32 bits as one.
#[inline(always)]
pub(super) const fn join(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

#[inline(always)]
pub(super) const fn split(both: u64) -> (u32, u32) {
    (both as u32, (both >> 32) as u32)
}

impl<Size: GeneralSize> Argument for Shifted<Size> {
    type Packed = (Gpr<Size>, u64);

    #[inline(always)]
    fn pack(operand: Self) -> Self::Packed {
        let modifier = join(operand.amount() as u32, operand.shift() as u32);
        (operand.register(), modifier)
    }

    #[inline(always)]
    fn unpack((register, modifier): Self::Packed) -> Self {
        let (amount, shift) = split(modifier);
        register.shifted(Shift::ALL[shift as usize % 4], amount as i32)
    }

    #[inline(always)]
    fn erase(operand: Self) -> Operand {
        Operand::Shifted(operand.untyped())
    }
}

impl Extended {
    /// The register's code with the amount, and then the extension with two flags above it.
    #[inline(always)]
    pub(super) const fn to_numbers(self) -> (u64, u32) {
        let is_x = is_x(self.register());
        let kind = self.extend() as u32 | is_x << 3 | (self.is_shifted as u32) << 4;
        (join(self.register().code(), self.amount() as u32), kind)
    }

    #[inline]
    pub(super) const fn from_numbers(numbers: u64, kind: u32) -> Self {
        let (code, amount) = split(numbers);
        Self {
            register: register_of(code, kind >> 3),
            extend: Extend::ALL[kind as usize % 8],
            is_shifted: kind & 16 != 0,
            amount: amount as i32,
        }
    }
}

impl Argument for Extended {
    type Packed = (u64, u32);

    #[inline(always)]
    fn pack(operand: Self) -> Self::Packed {
        operand.to_numbers()
    }

    #[inline(always)]
    fn unpack((numbers, kind): Self::Packed) -> Self {
        Self::from_numbers(numbers, kind)
    }

    #[inline(always)]
    fn erase(operand: Self) -> Operand {
        Operand::Extended(operand)
    }
}

/// A register's width as a bit.
#[inline(always)]
pub(super) const fn is_x(register: Reg) -> u32 {
    matches!(register.size, Width::W64) as u32
}

/// The register with this code, and the width that the lowest of `bits` says.
#[inline(always)]
pub(super) const fn register_of(code: u32, bits: u32) -> Reg {
    XReg::coded(code).with_width(if bits & 1 != 0 {
        Width::W64
    } else {
        Width::W32
    })
}

impl Argument for ShiftedImm {
    type Packed = (i64, u64);

    #[inline(always)]
    fn pack(operand: Self) -> Self::Packed {
        let modifier = join(operand.amount() as u32, operand.shift() as u32);
        (operand.value(), modifier)
    }

    #[inline(always)]
    fn unpack((value, modifier): Self::Packed) -> Self {
        match split(modifier) {
            (amount, 0) => imm(value).lsl(amount as i32),
            (amount, _) => imm(value).msl(amount as i32),
        }
    }

    #[inline(always)]
    fn erase(operand: Self) -> Operand {
        Operand::ShiftedImm(operand)
    }
}

#[cfg(test)]
mod tests {
    use core::fmt::Debug;

    use super::*;
    use crate::registers::{SP, X0, X30, XZR};

    const AMOUNTS: [i32; 6] = [i32::MIN, -1, 0, 1, 63, i32::MAX];
    const VALUES: [i64; 6] = [i64::MIN, -1, 0, 8, 1 << 32, i64::MAX];
    const REGISTERS: [XReg; 6] = [X0, X30, XZR, SP, XReg::coded(32), XReg::coded(!0 >> 1)];

    fn comes_back<A: Argument + PartialEq + Debug>(operand: A) {
        assert_eq!(A::unpack(A::pack(operand)), operand);
    }

    fn has_parts(address: Mem, base: XReg, mode: MemMode) {
        assert_eq!((address.base(), address.mode()), (base, mode));
        assert_eq!(parts::address(base, mode), address);
    }

    fn indices() -> impl Iterator<Item = Index> {
        let registers = REGISTERS.into_iter();
        let registers = registers.flat_map(|x| [x.untyped(), x.w().untyped()]);
        registers.flat_map(|register| {
            let extended = Extend::ALL.map(|extend| register.extended(extend));
            let modified = AMOUNTS.into_iter().flat_map(move |amount| {
                let shifted = Shift::ALL.map(|shift| register.shifted(shift, amount));
                let scaled = extended.map(|extended| Index::Extended(extended.lsl(amount)));
                shifted.map(Index::Shifted).into_iter().chain(scaled)
            });
            (modified.chain(extended.map(Index::Extended))).chain([Index::Plain(register)])
        })
    }

    #[test]
    fn a_modified_register_comes_back_alone_and_as_an_index() {
        for index in indices() {
            match index {
                Index::Plain(register) => comes_back(register),
                Index::Shifted(shifted) => comes_back(shifted),
                Index::Extended(extended) => comes_back(extended),
            }
            for base in REGISTERS {
                has_parts(base.at(index), base, MemMode::Indexed(index));
            }
        }
    }

    #[test]
    fn every_other_address_comes_back() {
        for base in REGISTERS {
            for value in VALUES {
                has_parts(base.at(value), base, MemMode::Offset(value));
                has_parts(base.at(mul_vl(value)), base, MemMode::VectorLengths(value));
                has_parts(base.pre_index(value), base, MemMode::PreIndex(value));
                has_parts(base.post_index(value), base, MemMode::PostIndex(value));
            }
            for step in REGISTERS {
                has_parts(
                    base.post_index(step),
                    base,
                    MemMode::PostIndexRegister(step),
                );
            }
            has_parts(base.advancing(), base, MemMode::Advancing);
        }
    }

    #[test]
    fn a_shifted_constant_comes_back() {
        for value in VALUES {
            for amount in AMOUNTS {
                comes_back(imm(value).lsl(amount));
                comes_back(imm(value).msl(amount));
            }
        }
    }
}
