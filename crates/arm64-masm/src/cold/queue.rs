//! Cold code whose closures borrow, and get the whole compiler.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::fmt;

use arm64_asm::internal::Token;
use arm64_asm::prelude::*;

use super::Site;
use crate::MacroAssembler;

type Closure<'a, Compiler> = Box<dyn FnOnce(&mut Compiler) + 'a>;

/// The cold code that a compiler has written and not yet placed; see [`WritesColdCode`].
///
/// The compiler keeps it, because the assembler has no lifetime and so cannot hold what borrows.
pub struct ColdQueue<'a, Compiler> {
    pieces: VecDeque<(Site, Closure<'a, Compiler>)>,
    /// While there are pieces: the identity of their code, and the scope that makes `finish` fail.
    scope: Option<(u64, Token)>,
}

impl<Compiler> ColdQueue<'_, Compiler> {
    /// An empty queue.
    pub fn new() -> Self {
        Self {
            pieces: VecDeque::new(),
            scope: None,
        }
    }

    /// Drops the pieces of code that has been reset.
    fn forget_other_code(&mut self, masm: &MacroAssembler) {
        let is_other = |(owner, _): &mut (u64, Token)| *owner != masm.raw.buffer.identity();
        if self.scope.take_if(is_other).is_some() {
            self.pieces.clear();
        }
    }
}

impl<Compiler> Default for ColdQueue<'_, Compiler> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Compiler> fmt::Debug for ColdQueue<'_, Compiler> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sites = self.pieces.iter().map(|(site, _)| site.location);
        f.debug_list().entries(sites).finish()
    }
}

/// [Cold code](MacroAssembler::cold) for a compiler with state of its own. Each closure gets the
/// whole compiler, and may borrow whatever lives for `'a`, such as the syntax tree.
///
/// ```
/// use arm64_masm::prelude::*;
///
/// struct Compiler<'a> {
///     masm: MacroAssembler,
///     cold: ColdQueue<'a, Self>,
///     messages: Vec<&'a str>,
/// }
///
/// impl<'a> WritesColdCode<'a> for Compiler<'a> {
///     fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>) {
///         (&mut self.masm, &mut self.cold)
///     }
/// }
///
/// impl<'a> Compiler<'a> {
///     fn fail_if_zero(&mut self, value: XReg, message: &'a str) {
///         let fail = self.cold(move |this| {
///             this.messages.push(message);
///             this.masm.mov(X0, imm(this.messages.len()));
///             this.masm.ret();
///         });
///         self.masm.cbz(value, fail);
///     }
/// }
///
/// let message = String::from("division by zero");
/// let masm = MacroAssembler::new(Target::linux());
/// let mut compiler = Compiler { masm, cold: ColdQueue::new(), messages: Vec::new() };
/// compiler.fail_if_zero(X1, &message);
/// compiler.masm.ret();
/// compiler.place_cold_code();
/// compiler.masm.finish().unwrap();
/// ```
pub trait WritesColdCode<'a>: Sized {
    /// The compiler's assembler and its queue.
    fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>);

    /// As [`MacroAssembler::cold`]. `emit` sees the compiler as it is when the code is placed, so
    /// give it a copy of anything that changes until then, such as which value is in which register.
    ///
    /// Only [`place_cold_code`](Self::place_cold_code) can place it. `finish` fails if that has not.
    #[must_use = "branch to the label"]
    #[track_caller]
    fn cold(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> Label {
        const WHAT: &str = "cold code that waits for `WritesColdCode::place_cold_code`";
        let (masm, queue) = self.cold_parts();
        queue.forget_other_code(masm);
        if queue.scope.is_none() {
            let buffer = &mut masm.raw.buffer;
            queue.scope = Some((buffer.identity(), buffer.open_scope(WHAT)));
        }
        let site = masm.new_site();
        let label = site.label;
        queue.pieces.push_back((site, Box::new(emit)));
        label
    }

    /// As [`MacroAssembler::place_cold_code`], for the queue's code and then the assembler's. Call
    /// it before [`end_frame`](MacroAssembler::end_frame) if the closures use the compiler's frame.
    #[track_caller]
    fn place_cold_code(&mut self) {
        let (masm, queue) = self.cold_parts();
        queue.forget_other_code(masm);
        if queue.pieces.is_empty() {
            return masm.place_cold_code();
        }
        let Some(interrupted) = masm.interrupt() else {
            return;
        };
        while self.cold_parts().0.can_place(&interrupted) {
            let (masm, queue) = self.cold_parts();
            let Some((site, emit)) = queue.pieces.pop_front() else {
                break;
            };
            let start = masm.begin_piece(&site);
            emit(self);
            self.cold_parts().0.end_piece(&site, start, &interrupted);
        }
        let (masm, queue) = self.cold_parts();
        queue.pieces.clear();
        if let Some((_, token)) = queue.scope.take() {
            _ = masm.raw.buffer.close_scope(token);
        }
        masm.place_pending(&interrupted);
        masm.resume(interrupted);
    }
}
