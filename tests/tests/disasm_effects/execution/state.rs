//! All that a program can see of the machine.

use std::ops::Range;

use arm64_disasm::effects::{Register, RegisterSet};

/// Where the registers lie in a state's bytes. x0 to x30 and sp come first.
pub mod offsets {
    pub const SP: usize = 248;
    pub const NZCV: usize = 256;
    pub const FPCR: usize = 264;
    pub const FPSR: usize = 272;
    pub const FPMR: usize = 280;
    pub const SVCR: usize = 288;
    pub const ZT0: usize = 304;
    /// p0 to p15 and then FFR, with no gaps.
    pub const P: usize = 368;
    /// z0 to z31 and then the rows of ZA, with no gaps.
    pub const Z: usize = 512;
}

/// The bits of SVCR.
pub const STREAMING: u64 = 1;
pub const ZA_ON: u64 = 2;

/// The bytes that share an allocation tag.
pub const GRANULE: usize = 16;

#[derive(Clone, PartialEq)]
pub struct State {
    /// The length of a vector, in streaming mode and out of it.
    pub vector_bytes: usize,
    pub registers: Vec<u8>,
    /// The arena's bytes, and then its tags. A tag is in both halves of its byte.
    pub memory: Vec<u8>,
    /// How many of those are tags.
    pub tags: usize,
}

impl State {
    pub fn zero(vector_bytes: usize) -> Self {
        Self {
            vector_bytes,
            registers: vec![0; offsets::Z + (32 + vector_bytes) * vector_bytes],
            memory: Vec::new(),
            tags: 0,
        }
    }

    pub fn all_registers() -> impl Iterator<Item = Register> {
        use Register::{Ffr, Flags, Fpcr, Fpmr, Fpsr, P, Sp, X, Z, Za, Zt0};
        let numbered = (0..31).map(X).chain((0..32).map(Z)).chain((0..16).map(P));
        numbered.chain([Sp, Flags, Fpcr, Fpsr, Fpmr, Ffr, Za, Zt0])
    }

    /// The register's bytes. The zero register has none.
    fn range(&self, register: Register) -> Range<usize> {
        let (vector, predicate) = (self.vector_bytes, self.vector_bytes / 8);
        let (start, length) = match register {
            Register::X(number @ 0..31) => (8 * usize::from(number), 8),
            Register::X(_) => (0, 0),
            Register::Sp => (offsets::SP, 8),
            Register::Flags => (offsets::NZCV, 8),
            Register::Fpcr => (offsets::FPCR, 8),
            Register::Fpsr => (offsets::FPSR, 8),
            Register::Fpmr => (offsets::FPMR, 8),
            Register::Zt0 => (offsets::ZT0, 64),
            Register::P(number) => (offsets::P + predicate * usize::from(number), predicate),
            Register::Ffr => (offsets::P + predicate * 16, predicate),
            Register::V(number) => (offsets::Z + vector * usize::from(number), 16),
            Register::Z(number) => (offsets::Z + vector * usize::from(number), vector),
            Register::Za => (offsets::Z + vector * 32, vector * vector),
            _ => panic!("a state has no {register}"),
        };
        start..start + length
    }

    pub fn bytes(&self, register: impl Into<Register>) -> &[u8] {
        &self.registers[self.range(register.into())]
    }

    pub fn bytes_mut(&mut self, register: impl Into<Register>) -> &mut [u8] {
        let range = self.range(register.into());
        &mut self.registers[range]
    }

    /// The value of a register of 64 bits.
    pub fn get(&self, register: impl Into<Register>) -> u64 {
        let bytes = self.bytes(register).first_chunk();
        bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    pub fn set(&mut self, register: impl Into<Register>, value: u64) {
        if let Some(bytes) = self.bytes_mut(register).first_chunk_mut() {
            *bytes = value.to_le_bytes();
        }
    }

    pub fn svcr(&self) -> u64 {
        self.registers[offsets::SVCR].into()
    }

    pub fn set_svcr(&mut self, value: u64) {
        self.registers[offsets::SVCR] = value as u8;
    }

    /// Takes these registers from `other`. Of a V register it takes only the 128 bits.
    pub fn copy(&mut self, registers: impl IntoIterator<Item = Register>, other: &Self) {
        for register in registers {
            let source = other.bytes(register);
            self.bytes_mut(register).copy_from_slice(source);
        }
    }

    /// The first register outside `ignored` in which the two differ.
    pub fn difference(&self, other: &Self, ignored: RegisterSet) -> Option<Register> {
        // Nearly always there is none, which comparing the gaps between the ignored shows quickly.
        let mut skipped = Vec::from_iter(ignored.iter().map(|one| self.range(whole(one))));
        let end = self.registers.len();
        skipped.extend([offsets::SVCR..offsets::ZT0, end..end]);
        skipped.sort_unstable_by_key(|range| range.start);
        let mut start = 0;
        let is_equal = skipped.into_iter().all(|range| {
            let gap = std::mem::replace(&mut start, range.end)..range.start;
            self.registers[gap.clone()] == other.registers[gap]
        });
        let differs =
            |&one: &Register| !ignored.contains(one) && self.bytes(one) != other.bytes(one);
        (!is_equal).then(|| Self::all_registers().find(differs).unwrap())
    }
}

/// The Z register of a V register, and any other as it is.
pub fn whole(register: Register) -> Register {
    match register {
        Register::V(number) => Register::Z(number),
        other => other,
    }
}
