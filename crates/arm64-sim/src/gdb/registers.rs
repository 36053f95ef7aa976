//! The registers that GDB sees, in the order of their numbers.

use std::num::NonZeroUsize;

use arm64_asm::Feature;
use arm64_asm::operand::{Nzcv, VReg, XReg};
#[cfg(feature = "sve")]
use arm64_asm::operand::{PReg, ZReg};
use arm64_asm::registers::SP;

use crate::{Register, Registers, Simulator};

/// The bits of a pointer that hold its signature.
const SIGNATURE: u64 = 0x7f << 48;

/// Where a register's value comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Plain(Register),
    Pc,
    /// The length of the vectors, in units of 64 bits.
    #[cfg(feature = "sve")]
    Granules,
    SignatureMask,
}

pub(super) struct Entry {
    /// The last part of the name of its feature in GDB's manual.
    pub feature: &'static str,
    pub name: String,
    pub source: Source,
    /// GDB cannot follow a change of the vector length, so this is fixed.
    pub bytes: usize,
}

pub(super) fn entries(sim: &Simulator) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut add = |feature, name: &dyn ToString, source, bytes| {
        entries.push(Entry {
            feature,
            name: name.to_string(),
            source,
            bytes,
        });
    };
    for register in (0..31).flat_map(XReg::new).chain([SP]) {
        add(
            "core",
            &register,
            Source::Plain(Register::General(register)),
            8,
        );
    }
    add("core", &"pc", Source::Pc, 8);
    add("core", &"cpsr", Source::Plain(Register::Nzcv), 4);

    let features = sim.target().features();
    let has_sve = cfg!(feature = "sve") && features.contains(Feature::Sve);
    let mut add_plain = |feature, register: Register, bytes| {
        add(feature, &register, Source::Plain(register), bytes);
    };
    if !has_sve {
        for register in (0..32).flat_map(VReg::new) {
            add_plain("fpu", Register::Vector(register), 16);
        }
        add_plain("fpu", Register::Fpsr, 4);
        add_plain("fpu", Register::Fpcr, 4);
    }
    #[cfg(feature = "sve")]
    if has_sve {
        let bytes = sim.registers().vector_length().bytes();
        for register in (0..32).flat_map(ZReg::new) {
            add_plain("sve", Register::Scalable(register), bytes);
        }
        add_plain("sve", Register::Fpsr, 4);
        add_plain("sve", Register::Fpcr, 4);
        for register in (0..16).flat_map(PReg::new) {
            add_plain("sve", Register::Predicate(register), bytes / 8);
        }
        add_plain("sve", Register::Ffr, bytes / 8);
        add("sve", &"vg", Source::Granules, 8);
    }
    if features.contains(Feature::PAuth) {
        add("pauth", &"pauth_dmask", Source::SignatureMask, 8);
        add("pauth", &"pauth_cmask", Source::SignatureMask, 8);
    }
    entries
}

impl Entry {
    pub fn read(&self, registers: &Registers) -> Vec<u8> {
        let mut bytes = self.whole(registers);
        bytes.resize(self.bytes, 0);
        bytes
    }

    fn whole(&self, registers: &Registers) -> Vec<u8> {
        let number = match self.source {
            Source::Pc => registers.pc(),
            Source::SignatureMask => SIGNATURE,
            Source::Plain(Register::General(register)) => registers.get(register),
            Source::Plain(Register::Nzcv) => u64::from(registers.nzcv().bits()) << 28,
            Source::Plain(Register::Fpcr) => registers.fpcr().into(),
            Source::Plain(Register::Fpsr) => registers.fpsr().into(),
            Source::Plain(Register::Vector(it)) => {
                return registers.vector(it).to_le_bytes().into();
            }
            #[cfg(feature = "sve")]
            Source::Granules => (registers.vector_length().bits() / 64).into(),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Scalable(register)) => return registers.z(register),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Predicate(register)) => return registers.predicate(register),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Ffr) => return registers.ffr(),
            #[cfg(not(feature = "sve"))]
            Source::Plain(_) => unreachable!("no entry is scalable"),
        };
        number.to_le_bytes().into()
    }

    /// Gives `None` if the register cannot take this value.
    pub fn write(&self, registers: &mut Registers, new: &[u8]) -> Option<()> {
        if new.len() != self.bytes {
            return None;
        }
        // A needless write would hide from the checks that the register is clobbered.
        if new == self.read(registers) {
            return Some(());
        }
        let mut bytes = self.whole(registers);
        bytes.iter_mut().zip(new).for_each(|(old, new)| *old = *new);
        let number = (bytes.iter().rev()).fold(0, |all, &byte| all << 8 | u128::from(byte));
        match self.source {
            Source::Pc => registers.set_pc(number as u64),
            Source::Plain(Register::General(register)) => registers.set(register, number as u64),
            Source::Plain(Register::Nzcv) => {
                registers.set_nzcv(Nzcv::from_bits((number >> 28) as u8)?);
            }
            Source::Plain(Register::Fpcr) => registers.set_fpcr(number as u32),
            Source::Plain(Register::Fpsr) => registers.set_fpsr(number as u32),
            Source::Plain(Register::Vector(register)) => registers.set_vector(register, number),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Scalable(register)) => registers.set_z(register, &bytes),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Predicate(it)) => registers.set_predicate(it, &bytes),
            #[cfg(feature = "sve")]
            Source::Plain(Register::Ffr) => registers.set_ffr(&bytes),
            _ => return None,
        }
        Some(())
    }
}

/// The architecture as gdbstub knows it. The registers depend on the target, so they are bytes.
pub(super) enum Aarch64 {}

impl gdbstub::arch::Arch for Aarch64 {
    type Usize = u64;
    type Registers = AllRegisters;
    type BreakpointKind = usize;
    type RegId = Number;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct AllRegisters(pub Vec<u8>);

impl gdbstub::arch::Registers for AllRegisters {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        let bytes = self.0.get(32 * 8..).and_then(<[u8]>::first_chunk);
        bytes.copied().map_or(0, u64::from_le_bytes)
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.0 = bytes.to_vec();
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Number(pub usize);

impl gdbstub::arch::RegId for Number {
    fn from_raw_id(number: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        Some((Self(number), None))
    }
}
