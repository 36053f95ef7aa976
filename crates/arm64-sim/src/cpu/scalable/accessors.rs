//! The scalable registers as the simulator's user sees them.

use arm64_asm::effects;
use arm64_asm::operand::{PReg, ZReg};

use super::{FFR, Predicate, ScalableMask, VectorLength};
use crate::{Register, Registers};

/// Each scalable register is the bytes that `str` would store.
impl Registers {
    /// The length of the Z registers, in the mode that the processor is in.
    pub fn vector_length(&self) -> VectorLength {
        self.vectors.length()
    }

    /// Changes the length of the Z registers. The V registers keep their values; the rest of the Z
    /// registers, the predicates and FFR become zero. In streaming mode it applies once that ends.
    pub fn set_vector_length(&mut self, length: VectorLength) {
        #[cfg(feature = "sme")]
        if !self.matrix.set_normal_length(length) {
            return;
        }
        self.vectors.set_length(length);
    }

    /// A Z register, of [`VectorLength::bytes`] bytes.
    pub fn z(&self, register: ZReg) -> Vec<u8> {
        let (number, length) = (usize::from(register.number() % 32), self.vector_length());
        let valid = match self.vectors.scalable.narrowed[number] {
            true => 1,
            false => length.segments(),
        };
        let rows = &self.vectors.rows[..valid];
        let mut bytes = Vec::from_iter(rows.iter().flat_map(|row| row[number]));
        bytes.resize(length.bytes(), 0);
        bytes
    }

    /// Writes a Z register. What `bytes` leaves over becomes zero.
    ///
    /// # Panics
    ///
    /// If there are more bytes than the register has.
    #[track_caller]
    pub fn set_z(&mut self, register: ZReg, bytes: &[u8]) {
        let whole = padded::<256>(bytes, self.vector_length().bytes());
        self.set_vector(register.v(), 0);
        self.vectors.settle();
        (self.vectors).set_z(register.number(), |at| padded(&whole[16 * at..][..16], 16));
    }

    /// A predicate, which has a bit for each byte of a Z register.
    pub fn predicate(&self, register: PReg) -> Vec<u8> {
        self.predicate_bytes(register.number() % 16)
    }

    /// Writes a predicate. What `bytes` leaves over becomes zero.
    ///
    /// # Panics
    ///
    /// If there are more bytes than the register has.
    #[track_caller]
    pub fn set_predicate(&mut self, register: PReg, bytes: &[u8]) {
        self.set_predicate_bytes(register.number() % 16, bytes);
    }

    /// The first-fault register, which is as long as a predicate.
    pub fn ffr(&self) -> Vec<u8> {
        self.predicate_bytes(FFR)
    }

    /// Writes the first-fault register. What `bytes` leaves over becomes zero.
    ///
    /// # Panics
    ///
    /// If there are more bytes than the register has.
    #[track_caller]
    pub fn set_ffr(&mut self, bytes: &[u8]) {
        self.set_predicate_bytes(FFR, bytes);
    }

    /// The name and the bytes of `register`, if it is a scalable one.
    pub(crate) fn scalable(&self, register: effects::Register) -> Option<(Register, Vec<u8>)> {
        match register {
            effects::Register::Z(number) => {
                let register = ZReg::new(number).ok()?;
                Some((Register::Scalable(register), self.z(register)))
            }
            effects::Register::P(number) => {
                let register = PReg::new(number).ok()?;
                Some((Register::Predicate(register), self.predicate(register)))
            }
            effects::Register::Ffr => Some((Register::Ffr, self.ffr())),
            _ => None,
        }
    }

    fn predicate_bytes(&self, number: u8) -> Vec<u8> {
        self.vectors.predicate(number).to_bytes()[..self.vector_length().bytes() / 8].to_vec()
    }

    #[track_caller]
    fn set_predicate_bytes(&mut self, number: u8, bytes: &[u8]) {
        let whole = padded::<32>(bytes, self.vector_length().bytes() / 8);
        (self.vectors).set_predicate(number, Predicate::from_bytes(whole));
        self.vectors.mark_intact(ScalableMask::predicate(number));
    }
}

#[track_caller]
fn padded<const N: usize>(bytes: &[u8], limit: usize) -> [u8; N] {
    let count = bytes.len();
    assert!(
        count <= limit,
        "{count} bytes do not fit a register of {limit}"
    );
    let mut whole = [0; N];
    whole[..count].copy_from_slice(bytes);
    whole
}
