//! What a function's frame holds.

use arm64_asm::prelude::*;

/// What a function needs of its frame, for [`enter_frame`](crate::MacroAssembler::enter_frame).
///
/// ```text
///              | stack arguments      |  incoming(0)
/// sp on entry  +----------------------+
///              | padding, if any      |
///              | d8 to d15, as used   |
///              | x19 to x28, as used  |
///              | x30                  |
/// x29 -------> | the caller's x29     |
///              +----------------------+
///              | padding, if any      |
/// sp --------> | locals               |  local(0)
///              +----------------------+
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use = "give it to `enter_frame`"]
pub struct FrameLayout {
    pub(super) used: RegList,
    pub(super) locals: usize,
    pub(super) has_landing_pad: bool,
    pub(super) is_signed: bool,
    pub(super) is_growing: bool,
}

impl FrameLayout {
    /// The most bytes of locals: 1 GiB.
    pub const MAX_LOCALS: usize = 1 << 30;

    /// A frame of x29 and x30 alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds registers that the function writes. The [callee-saved](crate::CALLEE_SAVED) among them
    /// are saved.
    pub fn uses(mut self, registers: impl Into<RegList>) -> Self {
        self.used = self.used | registers.into();
        self
    }

    /// Sets the size of the locals, which start at a multiple of 16.
    pub fn locals(mut self, bytes: usize) -> Self {
        self.locals = bytes;
        self
    }

    /// Lets the body add [locals](crate::MacroAssembler::add_local) and
    /// [saved registers](crate::MacroAssembler::add_saved_registers) to those of this layout.
    ///
    /// A call of the function executes at most two instructions more than with a frame of the final
    /// size: a jump at the end of the prologue, and one to the epilogue. The prologue always takes
    /// 88 bytes after its landing pad.
    pub fn growing(mut self) -> Self {
        self.is_growing = true;
        self
    }

    /// Lets the function be called through a register in BTI-guarded pages. It costs a `nop` on a
    /// processor without BTI.
    pub fn with_bti(mut self) -> Self {
        self.has_landing_pad = true;
        self
    }

    /// Signs the return address on entry and authenticates it at every exit. It costs two `nop`s
    /// on a processor without pointer authentication. The key is B for Windows, and otherwise A.
    pub fn with_signed_return(mut self) -> Self {
        self.is_signed = true;
        self
    }
}
