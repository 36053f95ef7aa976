//! The operands of system instructions.

use core::fmt::{self, Display};

use crate::generated::system_registers::{BY_NAME, NAMED, STARTS};

/// A system register, for `mrs` and `msr`.
///
/// A register given by its name is checked: `msr` refuses one that is read-only, `mrs` one that is
/// write-only, and both one whose feature the target lacks. One given by its numbers is not, and so
/// is unequal to a constant that has such a limit. Compare [`bits`](Self::bits) to ignore that.
///
/// ```
/// use arm64_asm::prelude::*;
///
/// let mut asm = Assembler::new(Target::linux());
/// asm.mrs(X0, SysReg::CTR_EL0);
/// assert!(asm.error().is_none());
/// asm.msr(SysReg::CTR_EL0, X0);
/// assert!(asm.error().is_some());
///
/// assert_eq!(SysReg::from_name("tpidr_el0"), Some(SysReg::TPIDR_EL0));
/// assert_eq!(SysReg::from_name("S3_0_C15_C2_0"), SysReg::new(3, 0, 15, 2, 0));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SysReg {
    pub(crate) bits: u16,
    pub(crate) access: Access,
    /// The registers of a group need the same features. Those of group 0 need none.
    pub(crate) group: u8,
}

/// What may be done with a system register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
    Both,
}

impl SysReg {
    /// The register `S<op0>_<op1>_C<crn>_C<crm>_<op2>`, or `None` unless op0 is at most 3, op1 and
    /// op2 at most 7, and crn and crm at most 15.
    pub const fn new(op0: u8, op1: u8, crn: u8, crm: u8, op2: u8) -> Option<Self> {
        if op0 > 3 || op1 > 7 || crn > 15 || crm > 15 || op2 > 7 {
            return None;
        }
        let high = (op0 as u16) << 14 | (op1 as u16) << 11 | (crn as u16) << 7;
        let bits = high | (crm as u16) << 3 | op2 as u16;
        Some(Self::known(bits, Access::Both, 0))
    }

    /// The register that assembly text calls `name`, such as `TPIDR_EL0` or `S3_3_C13_C0_2`, in any
    /// letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        fn upper(text: &str) -> impl Iterator<Item = u8> {
            text.bytes().map(|letter| letter.to_ascii_uppercase())
        }
        let entry = |place: u16| NAMED[usize::from(place)];
        match BY_NAME.binary_search_by(|&place| upper(entry(place).0).cmp(upper(name))) {
            Ok(found) => Some(entry(BY_NAME[found]).1),
            Err(_) => Self::from_numbers(name),
        }
    }

    fn from_numbers(name: &str) -> Option<Self> {
        let mut parts = name.split('_');
        let [op0, op1, crn, crm, op2] = ["S", "", "C", "C", ""].map(|prefix| {
            let (start, digits) = parts.next()?.split_at_checked(prefix.len())?;
            let is_number = start.eq_ignore_ascii_case(prefix) && !digits.starts_with('+');
            digits.parse().ok().filter(|_| is_number)
        });
        Self::new(op0?, op1?, crn?, crm?, op2?).filter(|_| parts.next().is_none())
    }

    const fn known(bits: u16, access: Access, group: u8) -> Self {
        Self {
            bits,
            access,
            group,
        }
    }

    /// The register of an instruction that makes this access: a named one, if that allows it.
    pub(crate) fn decoded(bits: u16, access: Access) -> Self {
        let mut named = names_of(bits).map(|(_, register)| register);
        let found = named.find(|register| register.allows(access));
        found.unwrap_or(Self::known(bits, Access::Both, 0))
    }

    /// The 16 bits `op0:op1:CRn:CRm:op2`.
    #[inline]
    pub const fn bits(self) -> u16 {
        self.bits
    }

    #[inline(always)]
    pub(crate) fn allows(self, access: Access) -> bool {
        self.access == access || self.access == Access::Both
    }

    #[inline(always)]
    pub(crate) fn group(self) -> u8 {
        self.group
    }
}

fn names_of(bits: u16) -> impl Iterator<Item = (&'static str, SysReg)> {
    let high = usize::from(bits >> 7);
    let near = &NAMED[STARTS[high].into()..STARTS[high + 1].into()];
    let first = near.partition_point(|(_, register)| register.bits < bits);
    (near[first..].iter().copied()).take_while(move |(_, register)| register.bits == bits)
}

impl Display for SysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = names_of(self.bits).find(|(_, named)| named == self) {
            return f.write_str(name);
        }
        let [op0, op1, crn, crm, op2] =
            [(14, 3), (11, 7), (7, 15), (3, 15), (0, 7)].map(|(lsb, mask)| self.bits >> lsb & mask);
        write!(f, "S{op0}_{op1}_C{crn}_C{crm}_{op2}")
    }
}

impl fmt::Debug for SysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SysReg({self})")
    }
}

/// The `Cn` or `Cm` operand of `sys`: `Cr(7)` is `c7`. Above 15 it is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cr(pub u8);

impl Display for Cr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c{}", self.0)
    }
}

/// A value of any enum in [`names`](super::names), as its keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub(crate) &'static &'static str);

impl Name {
    /// The keyword, as it is printed.
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
