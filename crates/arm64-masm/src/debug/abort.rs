//! Checks that run with the code, and stopping it with a message.

use core::mem::replace;

use arm64_asm::internal::Sink;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Destination, Gpr};
use arm64_asm::prelude::*;

use crate::MacroAssembler;

/// `udf` is its own operand, so these are also the traps' words.
const UNREACHABLE: u32 = 0xdebf;
const ABORT: u32 = 0xdeb0;

/// The longest address, the call, and the message's address and length.
const CALL_BYTES: usize = 8 * 4;

/// The message of the [`abort`](MacroAssembler::abort) whose trap is the first word of `code`, or
/// `None` if that is something else. A handler of `SIGILL` can report it.
pub fn abort_message(code: &[u8]) -> Option<&str> {
    let (len, text) = code
        .strip_prefix(&ABORT.to_le_bytes())?
        .split_first_chunk()?;
    core::str::from_utf8(text.get(..u32::from_le_bytes(*len) as usize)?).ok()
}

impl MacroAssembler {
    /// Whether the `assert` macros emit anything. They do not, unless that was
    /// [set](Self::set_debug_code).
    #[doc(alias = "emit_debug_code")]
    #[inline]
    pub fn emits_debug_code(&self) -> bool {
        self.debug.has_assertions
    }

    /// Switches the `assert` macros on or off, and returns the previous choice. It outlasts
    /// `finish` and `reset`.
    pub fn set_debug_code(&mut self, is_on: bool) -> bool {
        replace(&mut self.debug.has_assertions, is_on)
    }

    /// What [`abort`](Self::abort) calls, if anything.
    #[doc(alias = "use_real_aborts")]
    pub fn abort_handler(&self) -> Option<Destination> {
        self.debug.abort_handler
    }

    /// Chooses what [`abort`](Self::abort) calls, and returns the previous choice. It outlasts
    /// `finish` and `reset`, though a label or the result of [`symbol`](Emitter::symbol) does not.
    ///
    /// The handler is an `extern "C" fn(message: *const u8, len: usize) -> !`, at an
    /// [`Absolute`] address, a symbol or a label. The message is UTF-8, and a zero byte follows it.
    #[doc(alias = "NoUseRealAbortsScope")]
    pub fn set_abort_handler(&mut self, handler: Option<Destination>) -> Option<Destination> {
        replace(&mut self.debug.abort_handler, handler)
    }

    /// Stops the code with `message`. It needs no scratch register and no frame.
    ///
    /// It calls the [handler](Self::set_abort_handler). If there is none, or that returns, it
    /// executes an undefined instruction, at which [`abort_message`] finds the message. Without a
    /// handler, every register is then as it was.
    #[doc(alias = "Abort")]
    #[track_caller]
    pub fn abort(&mut self, message: &str) {
        self.abort_with_marks(message, self.raw.buffer.waiting_marks());
    }

    /// The marks from `marks` on are repeated at the trap, for a table of traps.
    #[track_caller]
    fn abort_with_marks(&mut self, message: &str, marks: usize) {
        // In a block, the text does not force out all the veneers that are pending.
        let block = self.begin_block(CALL_BYTES + 12 + message.len());
        let text = self.label();
        let raw = &mut self.raw;
        raw.comment(alloc::format!("abort: {message:?}"));
        if let Some(handler) = self.debug.abort_handler {
            raw.adr(X0, text);
            raw.load_constant(W1.untyped(), message.len() as u64);
            match handler {
                Destination::Absolute(address) => {
                    raw.load_constant(IP0.untyped(), address);
                    raw.blr(IP0);
                }
                Destination::Symbol(symbol) => {
                    self.adr(IP0, symbol);
                    self.raw.blr(IP0);
                }
                Destination::Label(label) => raw.bl(label),
                _ => self.refuse(format_args!(
                    "the abort handler must be a symbol, a label or an absolute address"
                )),
            }
        }
        self.raw.buffer.repeat_marks(marks);
        self.udf(ABORT);
        self.data_u32(message.len() as u32);
        self.bind(text);
        self.put_c_string(message);
        self.end_block(block);
    }

    /// Emits `text`, a zero byte, and padding to a word: at most 4 bytes more than its length.
    #[track_caller]
    pub(crate) fn put_c_string(&mut self, text: &str) {
        self.data(text.as_bytes());
        self.data_zeros(4 - text.len() % 4);
        self.raw.buffer.close_data();
    }

    /// Marks a place that execution must never reach, with an undefined instruction.
    #[doc(alias = "Unreachable")]
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.udf(UNREACHABLE);
        self.after_jump();
    }

    /// [Aborts](Self::abort) unless `cond` holds. If it does, no register or flag changes.
    #[doc(alias = "Check")]
    #[track_caller]
    pub fn check(&mut self, cond: Cond, message: &str) {
        let (marks, passed) = (self.raw.buffer.waiting_marks(), self.label());
        self.b_cond(cond, passed);
        self.abort_with_marks(message, marks);
        self.bind(passed);
    }

    /// [Aborts](Self::abort) unless `register` is zero. If it is, no register or flag changes.
    #[doc(alias = "CheckRegisterIsClear")]
    #[track_caller]
    pub fn check_zero<Size: GeneralSize>(&mut self, register: Gpr<Size>, message: &str) {
        let (marks, passed) = (self.raw.buffer.waiting_marks(), self.label());
        self.cbz(register.untyped(), passed);
        self.abort_with_marks(message, marks);
        self.bind(passed);
    }

    /// [`check`](Self::check), in [debug code](Self::set_debug_code) only.
    #[doc(alias = "Assert")]
    #[inline]
    #[track_caller]
    pub fn assert(&mut self, cond: Cond, message: &str) {
        if self.emits_debug_code() {
            self.check(cond, message);
        }
    }

    /// [`check_zero`](Self::check_zero), in [debug code](Self::set_debug_code) only.
    #[doc(alias = "AssertRegisterIsClear")]
    #[inline]
    #[track_caller]
    pub fn assert_zero<Size: GeneralSize>(&mut self, register: Gpr<Size>, message: &str) {
        if self.emits_debug_code() {
            self.check_zero(register, message);
        }
    }
}
