//! Frames and registers that Rust prepares, for the safepoint stub to go on with.
//!
//! The new frames take the place of the stub's own and of Rust's. So they are built on the heap,
//! and the stub copies them once Rust has returned.

use alloc::vec::Vec;

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;
use arm64_asm::{FrameShape, Location, SavedReg};

use super::saved_registers::{STACK_POINTER, WORDS};
use super::{SavedRegisters, StackLayout};
use crate::runtime::layout::WORD;
use crate::{FrameLayout, STACK_ALIGNMENT};

/// The index in the image of the address below which the new words go. The registers come before
/// it, and the new words after it, the highest first.
pub(super) const TOP: usize = WORDS;
const HEADER: usize = TOP + 1;

const BYTES: u64 = WORD as u64;

/// Why a [`Continuation`] cannot be used. It is the first thing that was wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContinuationError {
    /// The unwind steps describe no frame at this address.
    #[error("the code at {0:#x} is not known to be inside a frame")]
    NoFrame(u64),
    /// The reader refused this address of the frame that was to be popped.
    #[error("the stack cannot be read at {0:#x}")]
    Unreadable(u64),
    /// A frame was popped that is not on the stack, or after something had been pushed.
    #[error("the frame at {0:#x} cannot be popped: it is below the stack pointer, or is a new one")]
    NotOnStack(u64),
    /// A store was not within what has been pushed or claimed, or not at an offset from x29 or the
    /// stack pointer.
    #[error("{0} is not within the new frames")]
    Outside(Mem),
    /// The stack pointer has this value where it must be a multiple of 16, or the code would go on
    /// at this address, which is not one of 4.
    #[error("{0:#x} is not aligned for a stack pointer or an instruction")]
    Misaligned(u64),
    /// More than 1 GiB was pushed or dropped.
    #[error("a continuation can move the stack pointer by at most 1 GiB")]
    TooLarge,
}

/// Where code goes on after the [safepoint stub](crate::MacroAssembler::safepoint_stub), if not
/// where it was: a stack, registers and an address. It serves deoptimisation and on-stack
/// replacement alike.
///
/// It begins as the state of the waiting code, and has methods that do what instructions would. The
/// real stack changes only when the stub's function has returned its [`address`](Self::address).
/// No collector sees what it holds, so make it after the last collection.
#[doc(alias = "OSR", alias = "on_stack_replacement", alias = "Deoptimizer")]
#[derive(Clone, Debug)]
pub struct Continuation {
    registers: SavedRegisters,
    stack_pointer: XReg,
    /// What the stub reads. The registers are copied into it last.
    image: Vec<u64>,
    error: Option<ContinuationError>,
}

impl Continuation {
    /// What the stub's function returns for the code to go on after its call. At an exit, that is
    /// an undefined instruction.
    pub const RETURN: u64 = 0;
    /// What it returns to throw [`ExceptionLayout::pending`](super::ExceptionLayout::pending).
    pub const THROW: u64 = 1;

    /// The state in which the code that has `registers` would go on.
    pub fn new(stack: StackLayout, registers: &SavedRegisters) -> Self {
        let mut image = alloc::vec![0; HEADER];
        image[TOP] = registers.get(SP);
        Self {
            registers: registers.clone(),
            stack_pointer: stack.stack_pointer,
            image,
            error: None,
        }
    }

    /// The registers with which the code goes on. x30 has the address at which it does.
    pub fn registers(&mut self) -> &mut SavedRegisters {
        &mut self.registers
    }

    /// Goes on at `address`, in the frame as it is. The code there needs no landing pad.
    pub fn jump(&mut self, address: u64) {
        self.set(LR, address);
    }

    /// Returns from the frame at x29, whose code is `at`: restores what it has saved, and goes on
    /// at its return address. Its arguments stay.
    ///
    /// `read` gives a word of the real stack, and `strip` is the machine's `strip_signature`.
    pub fn pop_frame(
        &mut self,
        at: &Location,
        mut read: impl FnMut(u64) -> Option<u64>,
        strip: impl FnOnce(u64) -> u64,
    ) {
        let (frame, Some(shape)) = (self.registers.get(FP), self.shape(at)) else {
            return;
        };
        if self.image.len() > HEADER || frame < self.image[TOP] {
            return self.fail(ContinuationError::NotOnStack(frame));
        }
        self.image[TOP] = frame.wrapping_add_signed(shape.bytes());
        self.note_stack_pointer();
        for (register, offset) in with_record(&shape) {
            let address = frame.wrapping_add_signed(offset);
            match (register, read(address)) {
                (_, None) => return self.fail(ContinuationError::Unreadable(address)),
                (SavedReg::X(register), Some(value)) => self.set(register, value),
                (SavedReg::D(register), Some(value)) => {
                    self.registers.set_vector(register.v(), value.into());
                }
                _ => {}
            }
        }
        self.jump(strip(self.registers.return_address()));
    }

    /// Calls into the middle of a function: builds what its prologue would have from x29 upwards,
    /// points x29 there, and goes on `at` that place. The function returns to where the code would
    /// have gone on. [Claim](Self::claim) or [push](Self::push) the rest of the frame next.
    ///
    /// `sign` is the machine's `sign_return_address`, for a frame that signs it.
    pub fn push_frame(&mut self, at: &Location, sign: impl FnOnce(u64, u64) -> u64) {
        let (entry, Some(shape)) = (self.registers.get(SP), self.shape(at)) else {
            return;
        };
        // Only a VM's own frames may be on a second stack.
        if shape != FrameShape::RECORD || self.stack_pointer.is_sp() {
            self.require_aligned(entry, STACK_ALIGNMENT);
        }
        if shape.is_signed() {
            self.jump(sign(self.registers.return_address(), entry));
        }
        let caller = self.registers.clone();
        let lowest = shape.saved().fold(0, |lowest, (_, at)| lowest.min(at));
        self.claim((shape.bytes() - lowest) as usize);
        self.set(FP, entry.wrapping_add_signed(-shape.bytes()));
        for (register, offset) in with_record(&shape) {
            match register {
                SavedReg::X(register) => self.store(FP.at(offset), caller.get(register)),
                SavedReg::D(register) => {
                    self.store(FP.at(offset), caller.vector(register.v()) as u64);
                }
                _ => {}
            }
        }
        self.jump(at.pc());
    }

    /// Pushes one word. On the hardware stack, push an even number.
    pub fn push(&mut self, word: u64) {
        self.claim(WORD as usize);
        self.store(SP.at(0), word);
    }

    /// Pushes `bytes` of zeros, rounded up to whole words.
    pub fn claim(&mut self, bytes: usize) {
        let pushed = (self.image.len() - HEADER) * WORD as usize;
        if bytes > FrameLayout::MAX_LOCALS - pushed {
            return self.fail(ContinuationError::TooLarge);
        }
        (self.image).resize(self.image.len() + bytes.div_ceil(WORD as usize), 0);
        self.note_stack_pointer();
    }

    /// Drops `bytes`, rounded up to whole words: first the new ones, and then those of the stack.
    pub fn drop(&mut self, bytes: usize) {
        if bytes > FrameLayout::MAX_LOCALS {
            return self.fail(ContinuationError::TooLarge);
        }
        let words = bytes.div_ceil(WORD as usize);
        let new = words.min(self.image.len() - HEADER);
        self.image.truncate(self.image.len() - new);
        self.image[TOP] = self.image[TOP].wrapping_add((words - new) as u64 * BYTES);
        self.note_stack_pointer();
    }

    /// Stores a word in what has been pushed or claimed, at an offset from x29 or the stack pointer
    /// as they are now: at [`Frame::local`](crate::Frame::local), say.
    pub fn store(&mut self, slot: Mem, value: u64) {
        self.store_bytes(slot, &value.to_le_bytes());
    }

    /// As [`store`](Self::store), for a value of any size.
    pub fn store_bytes(&mut self, slot: Mem, bytes: &[u8]) {
        let Some(depth) = self.depth_of(slot).filter(|&depth| depth >= bytes.len()) else {
            return self.fail(ContinuationError::Outside(slot));
        };
        for (index, &byte) in bytes.iter().enumerate() {
            let below_top = depth - index - 1;
            let (word, shift) = (
                &mut self.image[HEADER + below_top / 8],
                56 - below_top % 8 * 8,
            );
            *word = *word & !(0xff << shift) | u64::from(byte) << shift;
        }
    }

    /// What the stub's function returns to go on in this state.
    ///
    /// The stub reads the memory at that address after the function has returned. So keep the
    /// continuation, unchanged, in your VM's state. It may be moved there.
    ///
    /// # Errors
    ///
    /// See [`ContinuationError`].
    pub fn address(&mut self) -> Result<u64, ContinuationError> {
        self.require_aligned(self.registers.return_address(), 4);
        if self.stack_pointer.is_sp() {
            self.require_aligned(self.registers.get(SP), STACK_ALIGNMENT);
        }
        self.image[..WORDS].copy_from_slice(&self.registers.0);
        // The stub copies until it reaches this, whatever has been done to the registers.
        self.image[STACK_POINTER] = self.lowest();
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(self.image.as_ptr().expose_provenance() as u64),
        }
    }

    fn shape(&mut self, at: &Location) -> Option<FrameShape> {
        if at.frame().is_none() {
            self.fail(ContinuationError::NoFrame(at.pc()));
        }
        at.frame().copied()
    }

    /// How far `slot` is below the top of the new words, if it is among them.
    fn depth_of(&self, slot: Mem) -> Option<usize> {
        let base = match slot.base() {
            FP => self.registers.get(FP),
            base if base == SP || base == self.stack_pointer => self.lowest(),
            _ => return None,
        };
        let MemMode::Offset(offset) = slot.mode() else {
            return None;
        };
        let depth = self.image[TOP].wrapping_sub(base.wrapping_add_signed(offset));
        (depth <= self.image[TOP].wrapping_sub(self.lowest())).then_some(depth as usize)
    }

    fn lowest(&self) -> u64 {
        self.image[TOP].wrapping_sub((self.image.len() - HEADER) as u64 * BYTES)
    }

    fn note_stack_pointer(&mut self) {
        self.registers.0[STACK_POINTER] = self.lowest();
        self.registers.set(self.stack_pointer, self.lowest());
    }

    /// Unlike the public method, it changes x29 and x30 too.
    fn set(&mut self, register: XReg, value: u64) {
        self.registers.0[SavedRegisters::index_of(register)] = value;
    }

    fn require_aligned(&mut self, address: u64, alignment: usize) {
        if address % alignment as u64 != 0 {
            self.fail(ContinuationError::Misaligned(address));
        }
    }

    fn fail(&mut self, error: ContinuationError) {
        self.error.get_or_insert(error);
    }
}

/// All that a frame of `shape` holds of its caller, each with its offset from x29.
fn with_record(shape: &FrameShape) -> impl Iterator<Item = (SavedReg, i64)> {
    shape.saved().chain([(FP.into(), 0), (LR.into(), 8)])
}
