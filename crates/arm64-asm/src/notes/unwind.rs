//! How to find a function's caller from any of its instructions.

use alloc::vec::Vec;

use crate::buffer::Buffer;
use crate::operand::{DReg, XReg};
use crate::registers::{SP, XZR};
use crate::{Code, ErrorKind};

/// A change in how to find the caller; see [`Emitter::unwind`](crate::Emitter::unwind).
///
/// The steps follow DWARF's model. The *CFA*, or canonical frame address, is the value that `sp`
/// had on entry. Each step holds from where it is recorded until a later one in the code changes
/// it, whatever way execution takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UnwindStep {
    /// A function begins, and ends the one before it. The CFA is `sp`, and every register has the
    /// caller's value, with the unsigned return address in `x30`.
    Begin,
    /// The function ends. Without this it goes on to the next `Begin`, or to the end of the code.
    End,
    /// The CFA is `base + offset`.
    Cfa {
        /// Usually `sp` or `x29`.
        base: XReg,
        /// In bytes.
        offset: i32,
    },
    /// The CFA is `addend` plus the eight bytes at `base + offset`: for a frame on another stack
    /// that holds a copy of `sp`.
    CfaLoaded {
        /// Usually `x29`.
        base: XReg,
        /// In bytes.
        offset: i32,
        /// In bytes.
        addend: u32,
    },
    /// The caller's value of a register is in memory, at the CFA plus `offset`.
    Saved {
        /// The register.
        register: SavedReg,
        /// In bytes: a multiple of 8, usually negative.
        offset: i32,
    },
    /// The register has the caller's value again.
    Restored(SavedReg),
    /// The return address has been signed by `paciasp`, or on Windows by `pacibsp`, with `sp` equal
    /// to the CFA.
    Signed,
    /// The return address has been authenticated, and is plain again.
    Authenticated,
    /// Pushes the whole state on a stack: before an epilogue that has more code after it.
    Remember,
    /// Pops the state that `Remember` pushed: after that epilogue's `ret`.
    Recall,
}

/// A register whose value an unwinder can bring back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SavedReg {
    /// One of `x0` to `x30`.
    X(XReg),
    /// The low 64 bits of a vector register, which are all that a callee must keep.
    D(DReg),
}

impl SavedReg {
    fn is_virtual(self) -> bool {
        match self {
            Self::X(register) => register.is_virtual(),
            Self::D(register) => register.v().is_virtual(),
        }
    }
}

impl From<XReg> for SavedReg {
    fn from(register: XReg) -> Self {
        Self::X(register)
    }
}

impl From<DReg> for SavedReg {
    fn from(register: DReg) -> Self {
        Self::D(register)
    }
}

/// How many states the open function has remembered, or `None` outside a function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Nesting(Option<u32>);

impl Nesting {
    pub const OUTSIDE: Self = Self(None);

    /// Takes `step` at `offset`, or says what is wrong with it.
    #[inline(always)]
    pub fn advance(&mut self, offset: u32, step: UnwindStep) -> Result<(), &'static str> {
        use UnwindStep::*;

        if offset % 4 != 0 && step != End {
            return Err("it must be at a multiple of 4 bytes: call `align(4)` after data");
        }
        self.0 = match (step, self.0) {
            (Begin, _) => Some(0),
            (_, None) => return Err("no function is open: record `UnwindStep::Begin` first"),
            (End, _) => None,
            (Remember, Some(depth)) => Some(depth.saturating_add(1)),
            (Recall, Some(0)) => return Err("no state has been remembered"),
            (Recall, Some(depth)) => Some(depth - 1),
            (Cfa { base, .. } | CfaLoaded { base, .. }, _) if base == XZR => {
                return Err("the base cannot be xzr");
            }
            (Saved { register, .. } | Restored(register), _)
                if register == SP.into() || register == XZR.into() =>
            {
                return Err("sp and xzr are never saved");
            }
            (Cfa { base, .. } | CfaLoaded { base, .. }, _) if base.is_virtual() => {
                return Err("the base cannot be a virtual register");
            }
            (Saved { register, .. } | Restored(register), _) if register.is_virtual() => {
                return Err("a virtual register is never saved");
            }
            (Saved { offset, .. }, _) if offset % 8 != 0 => {
                return Err("the offset must be a multiple of 8");
            }
            (_, open) => open,
        };
        Ok(())
    }
}

impl Buffer {
    /// Records `step` at the cursor: right after the instruction that it describes.
    #[inline(always)]
    #[track_caller]
    pub fn unwind(&mut self, step: UnwindStep) {
        self.unwind_at(self.cursor(), step);
    }

    /// Records `step` at `offset`, which is not before the last step.
    #[inline(always)]
    #[track_caller]
    pub fn unwind_at(&mut self, offset: u32, step: UnwindStep) {
        match self.notes.nesting.advance(offset, step) {
            Ok(()) => self.notes.unwind.push((offset, step)),
            Err(reason) => self.refuse_step(step, reason),
        }
    }

    #[cold]
    #[track_caller]
    fn refuse_step(&mut self, step: UnwindStep, reason: &str) {
        self.fail(
            ErrorKind::InvalidOperand,
            format_args!("the unwind step `{step:?}`: {reason}"),
        );
    }

    /// The steps so far, each with its offset.
    #[inline]
    pub fn unwind_steps(&self) -> &[(u32, UnwindStep)] {
        &self.notes.unwind
    }

    /// The same, for a sink that rewrites them. It answers for their order and their nesting.
    #[inline]
    pub fn unwind_steps_mut(&mut self) -> &mut Vec<(u32, UnwindStep)> {
        &mut self.notes.unwind
    }

    /// How many steps have been recorded.
    #[inline]
    pub fn unwind_step_count(&self) -> usize {
        self.notes.unwind.len()
    }

    /// How many states the open function has remembered and not recalled.
    #[inline]
    pub fn remembered_states(&self) -> u32 {
        self.notes.nesting.0.unwrap_or(0)
    }

    /// Whether [`UnwindStep::Begin`] has been recorded, and no `End` since.
    #[inline]
    pub fn is_in_function(&self) -> bool {
        self.notes.nesting.0.is_some()
    }
}

impl Code {
    /// The unwind steps in order, each with the offset from which it holds.
    pub fn unwind_steps(&self) -> impl ExactSizeIterator<Item = (usize, UnwindStep)> + Clone {
        let steps = self.notes.unwind.iter();
        steps.map(|&(offset, step)| (offset as usize, step))
    }
}
