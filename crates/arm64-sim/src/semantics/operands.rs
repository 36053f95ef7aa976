//! Operands in the form in which operations hold them.

use arm64_asm::operand::{Cond, Extend, Nzcv, Operand, Shift};

use crate::cpu::{General, Registers, Slot};

/// A condition, as a bit for each value of the flags.
#[derive(Clone, Copy)]
pub(super) struct Condition(u16);

impl From<Cond> for Condition {
    fn from(cond: Cond) -> Self {
        let holds = |&flags: &u8| Nzcv::from_bits(flags).is_some_and(|flags| cond.holds(flags));
        Self((0..16).filter(holds).map(|flags| 1 << flags).sum())
    }
}

impl Condition {
    #[inline(always)]
    pub fn holds(self, registers: &Registers) -> bool {
        u32::from(self.0) >> (registers.flags % 32) & 1 == 1
    }
}

/// The low `bits` of `value`, extended by their sign.
#[inline(always)]
pub(super) fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// Shifts a value of `bits` bits by less than that. The result may have any bits above them.
#[inline(always)]
pub(super) fn shift(value: u64, kind: Shift, amount: u32, bits: u32) -> u64 {
    match kind {
        Shift::Lsl => value << amount,
        Shift::Lsr => value >> amount,
        Shift::Asr => (sign_extend(value, bits) >> amount) as u64,
        Shift::Ror => value >> amount | value << ((bits - amount) % 64),
    }
}

/// A value that an operation takes. There may be any bits above the operation's width.
pub(super) trait Source: Copy + 'static {
    fn value(self, registers: &Registers) -> u64;
}

impl Source for u64 {
    #[inline(always)]
    fn value(self, _: &Registers) -> u64 {
        self
    }
}

/// A constant that keeps its node small.
impl Source for i32 {
    #[inline(always)]
    fn value(self, _: &Registers) -> u64 {
        self as u64
    }
}

impl Source for General {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        registers.whole(self)
    }
}

impl Source for Slot {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        registers.slot(self)
    }
}

/// A register that is shifted left.
#[derive(Clone, Copy)]
pub(super) struct ShiftedLeft(Slot, u8);

impl Source for ShiftedLeft {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        registers.slot(self.0) << self.1
    }
}

/// A register that is shifted right or rotated.
#[derive(Clone, Copy)]
pub(super) struct Shifted(General, Shift, u32);

impl Source for Shifted {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        let Self(register, kind, amount) = self;
        shift(registers.read(register), kind, amount, register.bits())
    }
}

/// A register that is perhaps extended, and then shifted left.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    register: Slot,
    /// How many of its upper bits the extension replaces.
    unused: u8,
    is_signed: bool,
    amount: u8,
}

impl Scaled {
    pub fn new(register: impl Into<General>, extend: Extend, amount: i32) -> Self {
        Self {
            register: register.into().source(),
            unused: 64 - extend.bits() as u8,
            is_signed: extend.is_signed(),
            amount: amount as u8,
        }
    }

    /// The same value, if there is no extension.
    pub fn as_shift(self) -> Option<ShiftedLeft> {
        (self.unused == 0).then_some(ShiftedLeft(self.register, self.amount))
    }
}

impl Source for Scaled {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        let top = registers.slot(self.register) << self.unused;
        let extended = match self.is_signed {
            true => (top as i64 >> self.unused) as u64,
            false => top >> self.unused,
        };
        extended << self.amount
    }
}

/// The last operand of an arithmetic or logical instruction.
#[derive(Clone, Copy)]
pub(super) enum AnySource {
    Small(i32),
    Constant(u64),
    Plain(Slot),
    ShiftedLeft(ShiftedLeft),
    Scaled(Scaled),
    Shifted(Shifted),
}

impl AnySource {
    pub fn new(operand: Operand) -> Option<Self> {
        Some(match operand {
            Operand::Imm(constant) => Self::constant(constant.value() as u64),
            Operand::ShiftedImm(it) => Self::constant((it.value() as u64) << it.amount()),
            Operand::Reg(register) => Self::Plain(General::from(register).source()),
            Operand::Extended(it) => {
                Self::Scaled(Scaled::new(it.register(), it.extend(), it.amount()))
            }
            Operand::Shifted(it) => match it.shift() {
                Shift::Lsl => {
                    let register = General::from(it.register()).source();
                    match it.amount() {
                        0 => Self::Plain(register),
                        amount => Self::ShiftedLeft(ShiftedLeft(register, amount as u8)),
                    }
                }
                kind => Self::Shifted(Shifted(it.register().into(), kind, it.amount() as u32)),
            },
            _ => return None,
        })
    }

    fn constant(value: u64) -> Self {
        i32::try_from(value as i64).map_or(Self::Constant(value), Self::Small)
    }
}

/// For the rarer instructions, which are not worth a closure for each kind of source.
impl Source for AnySource {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u64 {
        specialize!(self, |source| source.value(registers))
    }
}

/// Evaluates `$body` with an [`AnySource`] as its own type, so that closures in it need no test.
macro_rules! specialize {
    ($any:expr, |$source:ident| $body:expr) => {
        match $any {
            AnySource::Small($source) => $body,
            AnySource::Constant($source) => $body,
            AnySource::ShiftedLeft($source) => $body,
            AnySource::Plain($source) => $body,
            AnySource::Scaled($source) => $body,
            AnySource::Shifted($source) => $body,
        }
    };
}

/// Evaluates `$body` with the constant `$bits` as the width of `$register`.
macro_rules! by_width {
    ($register:expr, |$bits:ident| $body:expr) => {
        if $register.bits() == 64 {
            const $bits: u32 = 64;
            $body
        } else {
            const $bits: u32 = 32;
            $body
        }
    };
}

pub(super) use {by_width, specialize};

/// The low `BITS` of `value`.
#[inline(always)]
pub(super) fn truncate<const BITS: u32>(value: u64) -> u64 {
    value & u64::MAX >> (64 - BITS)
}
