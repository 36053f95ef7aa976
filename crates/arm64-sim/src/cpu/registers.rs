//! The register file.

use std::fmt::{self, Debug};

use arm64_asm::FeatureSet;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Nzcv, RegList, VReg, XReg};
use arm64_asm::registers::SP;

#[cfg(feature = "sme")]
use super::matrix::MatrixState;
use super::vectors::VectorFile;
use super::{Copies, Part};
use crate::Register;
use crate::fpu::Controls;

/// The slots after x0 to x30. The zero register reads one and writes another, so it needs no test.
const SP_SLOT: u8 = 31;
const ZERO_SLOT: u8 = 32;
const DISCARD_SLOT: u8 = 33;

/// A general register as an operand: sp and the zero register are told apart, and the width known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct General {
    /// Ones in each of its bits.
    pub mask: u64,
    source: u8,
    destination: u8,
}

/// Where a general register is read, or where it is written. It takes one byte, for the operations
/// that know their width by their type.
#[derive(Clone, Copy)]
pub(crate) struct Slot(u8);

impl General {
    pub const SP: Self = Self::x(SP_SLOT);
    pub const LR: Self = Self::x(30);
    pub const ZERO: Self = Self {
        destination: DISCARD_SLOT,
        ..Self::x(ZERO_SLOT)
    };

    pub const fn x(number: u8) -> Self {
        Self {
            mask: u64::MAX,
            source: number,
            destination: number,
        }
    }

    /// 32 or 64.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        32 + (self.mask >> 32) as u32 % 2 * 32
    }

    pub const fn source(self) -> Slot {
        Slot(self.source)
    }

    pub const fn destination(self) -> Slot {
        Slot(self.destination)
    }

    pub const fn is_zero(self) -> bool {
        self.source == ZERO_SLOT
    }
}

impl<Size: GeneralSize> From<Gpr<Size>> for General {
    fn from(register: Gpr<Size>) -> Self {
        let whole = match register.is_zero() {
            true => Self::ZERO,
            false => Self::x(register.number()),
        };
        let mask = register.width().mask();
        Self { mask, ..whole }
    }
}

/// Sets of registers as bits: x0 to x30, the flags, and v0 to v31.
///
/// The bits of v8 to v15 stand for their upper halves. Those of callee-saved registers, which
/// no call can clobber, are free to signal to the run loop, so that it makes one test a block.
pub(crate) struct Mask;

impl Mask {
    /// The general registers that a call may change: x0 to x18, and x30.
    pub const CALLER_SAVED: u64 = ((1 << 19) - 1) | 1 << 30;
    /// The registers that may hold an argument: x0 to x8, and v0 to v7.
    pub const ARGUMENTS: u64 = 0x1ff | 0xff << 32;
    /// Raised in each of SME's modes, and watched by the instructions that the mode refuses.
    #[cfg(feature = "sme")]
    pub const ZA_OFF: u64 = 1 << 25;
    #[cfg(feature = "sme")]
    pub const NOT_STREAMING: u64 = 1 << 26;
    #[cfg(feature = "sme")]
    pub const STREAMING: u64 = 1 << 27;
    /// Always raised, and watched by the blocks that no branch may enter.
    pub const ALWAYS: u64 = 1 << 28;
    /// Raised by an access or a hook, to end the run before the next instruction.
    pub const ATTENTION: u64 = 1 << 29;
    pub const FLAGS: u64 = 1 << 31;
    pub const VECTORS: u64 = !0 << 32;

    pub const fn general(number: u8) -> u64 {
        1 << number & Self::CALLER_SAVED
    }

    pub const fn vector(number: u8) -> u64 {
        1 << (32 + number % 32)
    }

    /// The registers whose alerts concern a set of [`Part`]s.
    pub const fn of_parts(parts: u128) -> u64 {
        const PRESERVED_HALVES: u64 = 0xff00 << 32;
        let lower = parts as u64 & (Self::CALLER_SAVED | Self::FLAGS | Self::VECTORS);
        lower & !PRESERVED_HALVES | ((parts >> 64) as u64) << 32
    }

    /// The lowest register in `mask`.
    pub fn first(mask: u64) -> Register {
        let list = RegList::from_masks(mask as u32 & !(Self::FLAGS as u32), (mask >> 32) as u32);
        let general = list.general().next().map(Register::General);
        let vector = list.vector().next().map(Register::Vector);
        general.or(vector).unwrap_or(Register::Nzcv)
    }
}

/// The registers of a simulated processor.
#[derive(Clone)]
pub struct Registers {
    /// One for each value of a [`Slot`], so that none needs a test.
    x: [u64; 256],
    pub(crate) vectors: VectorFile,
    #[cfg(feature = "sme")]
    pub(crate) matrix: MatrixState,
    /// N, Z, C and V in bits 3 to 0.
    pub(crate) flags: u8,
    pub(crate) fpcr: u32,
    controls: Controls,
    pub(crate) fpsr: u32,
    pub(crate) pc: u64,
    /// A [`Mask`]: the registers that are clobbered, and the run loop's signals.
    pub(crate) alerts: u64,
    /// A [`Mask`]: where an alert stems from the host's call, and not from a host function.
    pub(crate) clobbered_on_entry: u64,
    /// A [`Mask`]: the registers that the user has set, which the host's call leaves alone.
    pub(crate) set_by_hand: u64,
    pub(crate) copies: Copies,
}

impl Registers {
    /// Callee-saved registers get values that no code writes by chance, so that a change shows.
    pub(crate) fn new(features: FeatureSet, sp: u64) -> Self {
        const UNLIKELY: u64 = 0xca11_ee00_5afe_0000;
        let mut registers = Self {
            x: [0; 256],
            vectors: VectorFile::new(),
            #[cfg(feature = "sme")]
            matrix: MatrixState::new(),
            flags: 0,
            fpcr: 0,
            controls: Controls::of(features),
            fpsr: 0,
            pc: 0,
            alerts: 0,
            clobbered_on_entry: 0,
            set_by_hand: 0,
            copies: Copies::default(),
        };
        for number in 19..29 {
            registers.x[number] = UNLIKELY + number as u64;
        }
        for number in 8..16 {
            registers.set_v(number, u128::from(UNLIKELY) + 0x100 + u128::from(number));
        }
        registers.write(General::SP, sp);
        registers.reset_alerts();
        registers
    }

    /// With SVE they take kilobytes. These two are not inlined, so that no copy lies in the frames
    /// of nested calls.
    #[inline(never)]
    pub(crate) fn save(&self) -> Box<Self> {
        Box::new(self.clone())
    }

    #[inline(never)]
    pub(crate) fn restore(&mut self, saved: &Self) {
        self.clone_from(saved);
    }

    /// No register is clobbered any more.
    pub(crate) fn reset_alerts(&mut self) {
        self.alerts = Mask::ALWAYS;
        #[cfg(feature = "sve")]
        (self.vectors).mark_intact(super::scalable::ScalableMask::ALL);
        #[cfg(feature = "sme")]
        {
            self.alerts |= self.matrix.alerts();
        }
    }

    /// What reading an X or W register, sp or a zero register gives.
    pub fn get<Size: GeneralSize>(&self, register: Gpr<Size>) -> u64 {
        self.read(register.into())
    }

    /// Writes a general register. As on the processor, a W register clears the upper half.
    pub fn set<Size: GeneralSize>(&mut self, register: Gpr<Size>, value: u64) {
        self.alerts &= !Mask::general(register.number());
        self.set_by_hand |= Mask::general(register.number());
        self.copies.forget(Part(register.number()).bit());
        self.write(register.into(), value);
    }

    /// All 128 bits of a vector register, with lane 0 lowest.
    pub fn vector(&self, register: VReg) -> u128 {
        self.v(register.number())
    }

    /// Writes all of a vector register. With SVE, the rest of its Z register becomes zero.
    pub fn set_vector(&mut self, register: VReg, value: u128) {
        self.alerts &= !Mask::vector(register.number());
        self.set_by_hand |= Mask::vector(register.number());
        self.copies.forget(Part::whole(register.number()));
        self.set_v(register.number(), value);
    }

    /// The condition flags.
    pub fn nzcv(&self) -> Nzcv {
        Nzcv::from_bits(self.flags).expect("the flags are four bits")
    }

    /// Sets the condition flags.
    pub fn set_nzcv(&mut self, flags: Nzcv) {
        self.alerts &= !Mask::FLAGS;
        self.flags = flags.bits();
    }

    /// The floating-point control register.
    pub fn fpcr(&self) -> u32 {
        Controls::visible(self.fpcr)
    }

    /// Sets the controls that the target has. Exceptions never trap, as on most processors.
    pub fn set_fpcr(&mut self, value: u32) {
        self.fpcr = self.controls.after_writing(value);
    }

    /// The floating-point status register.
    pub fn fpsr(&self) -> u32 {
        self.fpsr
    }

    /// Sets QC and the cumulative exception flags.
    pub fn set_fpsr(&mut self, value: u32) {
        self.fpsr = value & 0x0800_009f;
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Makes a paused call go on at `address`.
    pub fn set_pc(&mut self, address: u64) {
        self.pc = address;
    }

    /// The operand's value, extended by zeros.
    #[inline(always)]
    pub(crate) fn read(&self, register: General) -> u64 {
        self.whole(register) & register.mask
    }

    /// All 64 bits, whatever the operand's width.
    #[inline(always)]
    pub(crate) fn whole(&self, register: General) -> u64 {
        self.slot(register.source())
    }

    #[inline(always)]
    pub(crate) fn slot(&self, slot: Slot) -> u64 {
        self.x[usize::from(slot.0)]
    }

    #[inline(always)]
    pub(crate) fn set_slot(&mut self, slot: Slot, value: u64) {
        self.x[usize::from(slot.0)] = value;
    }

    /// Writes as much of `value` as the operand holds.
    #[inline(always)]
    pub(crate) fn write(&mut self, register: General, value: u64) {
        self.set_slot(register.destination(), value & register.mask);
    }

    #[inline(always)]
    pub(crate) fn sp(&self) -> u64 {
        self.whole(General::SP)
    }

    /// A vector register. Numbers wrap around after 31, as in a list.
    #[inline(always)]
    pub(crate) fn v(&self, number: u8) -> u128 {
        u128::from_le_bytes(self.vectors.get(number))
    }

    #[inline(always)]
    pub(crate) fn set_v(&mut self, number: u8, value: u128) {
        self.vectors.set(number, value.to_le_bytes());
    }

    /// Every register but pc, with its value.
    pub(crate) fn values(&self) -> impl Iterator<Item = (Register, u128)> {
        let all = RegList::from_masks(!0, !0);
        let general = |register: XReg| (Register::General(register), self.get(register).into());
        let vector = |register| (Register::Vector(register), self.vector(register));
        (all.general().chain([SP]).map(general))
            .chain(all.vector().map(vector))
            .chain([
                (Register::Nzcv, self.flags.into()),
                (Register::Fpcr, self.fpcr().into()),
                (Register::Fpsr, self.fpsr.into()),
            ])
    }
}

impl Debug for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Registers");
        fields.field("pc", &format_args!("{:#x}", self.pc));
        for (register, value) in self.values() {
            fields.field(&register.to_string(), &format_args!("{value:#x}"));
        }
        fields.finish()
    }
}
