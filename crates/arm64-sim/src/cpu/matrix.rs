//! SME's state: streaming mode, the array ZA and the look-up table ZT0.

use super::{Cpu, Mask, Registers};
use crate::fault_kind::{Trap, trap};
use crate::{Check, FaultKind, VectorLength};

/// The bits of SVCR.
pub(crate) const STREAMING: u64 = 0b01;
pub(crate) const ZA_ENABLED: u64 = 0b10;

#[derive(Clone)]
pub(crate) struct MatrixState {
    svcr: u64,
    /// The vector lengths outside streaming mode, and in it.
    lengths: [VectorLength; 2],
    /// As many vectors as one has bytes in streaming mode. It is empty while ZA is off.
    pub za: Vec<u8>,
    pub zt0: [u8; 64],
    /// TPIDR2_EL0, which says where a callee may save ZA.
    pub lazy_save_block: u64,
}

impl MatrixState {
    pub fn new() -> Self {
        Self {
            svcr: 0,
            lengths: [VectorLength::DEFAULT, VectorLength::DEFAULT_STREAMING],
            za: Vec::new(),
            zt0: [0; 64],
            lazy_save_block: 0,
        }
    }

    pub fn svcr(&self) -> u64 {
        self.svcr
    }

    /// The bytes of one of ZA's vectors.
    pub fn vector_bytes(&self) -> usize {
        self.lengths[1].bytes()
    }

    /// The [`Mask`] of the modes that the processor is in.
    pub fn alerts(&self) -> u64 {
        let mode = match self.svcr & STREAMING {
            0 => Mask::NOT_STREAMING,
            _ => Mask::STREAMING,
        };
        mode | (u64::from(self.svcr & ZA_ENABLED == 0) * Mask::ZA_OFF)
    }

    /// Keeps `length` for when streaming mode is off, and tells whether that is now.
    pub fn set_normal_length(&mut self, length: VectorLength) -> bool {
        self.lengths[0] = length;
        self.svcr & STREAMING == 0
    }
}

impl Registers {
    /// Whether the processor is in streaming mode.
    pub fn is_streaming(&self) -> bool {
        self.matrix.svcr & STREAMING != 0
    }

    /// Does what `smstart sm` or `smstop sm` does. A change of mode zeroes the Z registers, the
    /// predicates and FFR, and sets every flag in FPSR.
    pub fn set_streaming(&mut self, is_on: bool) {
        self.switch_modes(STREAMING, is_on);
    }

    /// Does what `smstart za` or `smstop za` does. ZA and ZT0 begin as zeros.
    pub fn set_za_enabled(&mut self, is_on: bool) {
        self.switch_modes(ZA_ENABLED, is_on);
    }

    /// The length of the Z registers in streaming mode, and of ZA's vectors.
    pub fn streaming_vector_length(&self) -> VectorLength {
        self.matrix.lengths[1]
    }

    /// Changes that length, leaves streaming mode, and turns ZA off.
    ///
    /// # Panics
    ///
    /// If the length is no power of two.
    #[track_caller]
    pub fn set_streaming_vector_length(&mut self, length: VectorLength) {
        self.set_svcr(0);
        self.matrix.lengths[1] = length.for_streaming();
    }

    /// ZA's vectors, one after another, unless it is off.
    pub fn za(&self) -> Option<&[u8]> {
        Some(&self.matrix.za[..]).filter(|za| !za.is_empty())
    }

    /// The same, to change them.
    pub fn za_mut(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.matrix.za[..]).filter(|za| !za.is_empty())
    }

    /// The look-up table, unless ZA is off.
    pub fn zt0(&self) -> Option<&[u8; 64]> {
        self.za().map(|_| &self.matrix.zt0)
    }

    /// The same, to change it.
    pub fn zt0_mut(&mut self) -> Option<&mut [u8; 64]> {
        self.za().is_some().then_some(&mut self.matrix.zt0)
    }

    pub(crate) fn switch_modes(&mut self, bits: u64, is_on: bool) {
        self.set_svcr(self.matrix.svcr & !bits | (u64::from(is_on) * bits));
    }

    pub(crate) fn set_svcr(&mut self, value: u64) {
        let matrix = &mut self.matrix;
        let changed = (matrix.svcr ^ value) & (STREAMING | ZA_ENABLED);
        if changed == 0 {
            return;
        }
        // The rest of the running block was admitted under the old modes.
        self.alerts = self.alerts & !matrix.alerts() | Mask::ATTENTION;
        matrix.svcr ^= changed;
        self.alerts |= matrix.alerts();
        if changed & ZA_ENABLED != 0 {
            let rows = usize::from(value & ZA_ENABLED != 0) * matrix.vector_bytes();
            matrix.za.clear();
            matrix.za.resize(rows * rows, 0);
            matrix.zt0 = [0; 64];
        }
        if changed & STREAMING != 0 {
            (self.vectors).set_length(matrix.lengths[(value & STREAMING) as usize]);
            (0..32).for_each(|number| self.vectors.set(number, [0; 16]));
            self.set_fpsr(u32::MAX);
        }
    }
}

impl Cpu {
    /// Fails unless the modes are those in which an ordinary function may be called.
    pub fn require_modes_for_call(&self) -> Result<(), Trap> {
        let matrix = &self.registers.matrix;
        // With a block to save it in, ZA may stay on.
        let allowed = u64::from(matrix.lazy_save_block != 0) * ZA_ENABLED;
        self.require_modes(matrix.svcr & allowed)
    }

    /// Fails unless SVCR has the `expected` value.
    pub fn require_modes(&self, expected: u64) -> Result<(), Trap> {
        let actual = self.registers.matrix.svcr;
        if actual == expected || !self.options.checks(Check::StreamingMode) {
            return Ok(());
        }
        trap(match (actual ^ expected) & STREAMING {
            0 => FaultKind::WrongZaState {
                is_on: actual & ZA_ENABLED != 0,
            },
            _ => FaultKind::WrongStreamingMode {
                is_on: actual & STREAMING != 0,
            },
        })
    }
}
