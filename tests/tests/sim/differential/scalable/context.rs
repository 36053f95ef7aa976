//! All that an instruction can change, as the bytes that the code around it loads and stores.

use std::fmt::Write;
use std::ops::Range;

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register;
use arm64_sim::VectorLength;

/// The offsets of the parts. First is the memory that instructions access.
pub const MEMORY_BYTES: usize = 1152;
/// x0 to x30, and sp.
pub const GENERAL: usize = MEMORY_BYTES;
pub const NZCV: usize = GENERAL + 8 * 32;
pub const FPCR: usize = NZCV + 8;
pub const FPSR: usize = FPCR + 8;
pub const ZT0: usize = FPSR + 16;
/// p0 to p15 and FFR, one after another.
pub const PREDICATES: usize = ZT0 + 64;
pub const VECTORS: usize = PREDICATES + 17 * 32;
/// ZA follows the last Z register.
pub const MOST_BYTES: usize = VECTORS + (32 + 256) * 256;

/// The bits of SVCR.
pub const STREAMING: u64 = 0b01;
pub const ZA_ENABLED: u64 = 0b10;

#[derive(Clone)]
pub struct Context {
    pub length: VectorLength,
    /// Up to the end of the Z registers, or of ZA if that is on.
    pub bytes: Vec<u8>,
}

impl Context {
    /// With the first of `bytes`.
    pub fn new(length: VectorLength, svcr: u64, bytes: &[u8]) -> Self {
        let za_vectors = if svcr & ZA_ENABLED == 0 {
            0
        } else {
            length.bytes()
        };
        let bytes = bytes[..VECTORS + (32 + za_vectors) * length.bytes()].to_vec();
        Self { length, bytes }
    }

    fn range(&self, register: Register) -> Range<usize> {
        let (vector, predicate) = (self.length.bytes(), self.length.bytes() / 8);
        let (start, size) = match register {
            Register::X(number) => (GENERAL + 8 * usize::from(number), 8),
            Register::Sp => (GENERAL + 8 * 31, 8),
            Register::Flags => (NZCV, 8),
            Register::Fpcr => (FPCR, 8),
            Register::Fpsr => (FPSR, 8),
            Register::P(number) => (PREDICATES + predicate * usize::from(number), predicate),
            Register::Ffr => (PREDICATES + predicate * 16, predicate),
            Register::V(number) | Register::Z(number) => {
                (VECTORS + vector * usize::from(number), vector)
            }
            Register::Zt0 => (ZT0, 64),
            Register::Za => return VECTORS + 32 * vector..self.bytes.len(),
            other => panic!("a context has no {other}"),
        };
        start..start + size
    }

    pub fn register(&self, register: Register) -> &[u8] {
        &self.bytes[self.range(register)]
    }

    pub fn register_mut(&mut self, register: Register) -> &mut [u8] {
        let range = self.range(register);
        &mut self.bytes[range]
    }

    /// A register of 64 bits. The zero register is `X(31)`.
    pub fn get(&self, register: Register) -> u64 {
        match register {
            Register::X(31) => 0,
            _ => u64::from_le_bytes(self.register(register).try_into().unwrap()),
        }
    }

    pub fn set(&mut self, register: Register, value: u64) {
        if register != Register::X(31) {
            (self.register_mut(register)).copy_from_slice(&value.to_le_bytes());
        }
    }

    /// What differs between two outcomes of this context.
    pub fn difference(&self, native: &[u8], simulated: &[u8]) -> Option<String> {
        use Register::*;
        if native == simulated {
            return None;
        }
        let registers = ((0..31).map(X).chain((0..32).map(Z)).chain((0..16).map(P)))
            .chain([Sp, Flags, Fpcr, Fpsr, Ffr, Zt0])
            .map(|register| (register.to_string(), self.range(register)));
        let memory = (0..MEMORY_BYTES).step_by(64);
        let memory = memory.map(|start| (format!("memory {start}"), start..start + 64));
        let za = self.range(Za).step_by(self.length.bytes()).enumerate();
        let za = za.map(|(row, start)| (format!("za[{row}]"), start..start + self.length.bytes()));
        let mut text = String::new();
        for (name, range) in registers.chain(memory).chain(za) {
            let [native, simulated] = [native, simulated].map(|it| &it[range.clone()]);
            if native != simulated {
                let [native, simulated] = [native, simulated].map(hex);
                let before = hex(&self.bytes[range]);
                write!(
                    text,
                    "\n  {name}: {native}\n  not {simulated}\n  was {before}"
                )
                .unwrap();
            }
        }
        Some(text)
    }

    /// The values of the registers that `instruction` reads.
    pub fn inputs(&self, instruction: &Instruction) -> String {
        let registers = instruction.effects().reads().into_iter();
        let registers = registers.filter(|&register| register != Register::Za);
        registers.fold(String::new(), |all, register| {
            format!("{all}\n  {register}: {}", hex(self.register(register)))
        })
    }
}

/// With the highest byte first, in groups of eight.
fn hex(bytes: &[u8]) -> String {
    let group = |bytes: &[u8]| String::from_iter(bytes.iter().rev().map(|it| format!("{it:02x}")));
    Vec::from_iter(bytes.chunks(8).rev().map(group)).join("_")
}
