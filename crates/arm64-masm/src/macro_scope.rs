//! The scope of a macro that is made of other macros.

use arm64_asm::ErrorKind;
use arm64_asm::internal::Token;
use arm64_asm::operand::{RegList, XReg};

use crate::MacroAssembler;
use crate::scratch::Held;
use crate::trap_sites::WaitingTrapSites;

/// A macro that is being emitted; see [`MacroAssembler::begin_macro`].
///
/// It is a token, and not a closure, because errors in a closure would lose the caller's line.
#[derive(Debug)]
#[must_use = "give it to `end_macro`, or `finish` fails"]
pub struct MacroScope {
    name: &'static str,
    /// The operands, and the scratch registers that it has acquired.
    live: RegList,
    held: Held,
    /// How many scopes are open around it.
    depth: u32,
    /// The identity of the code.
    owner: u64,
    token: Token,
    trap_sites: WaitingTrapSites,
}

impl MacroAssembler {
    /// Begins a macro of your own, which errors call `name`. Until [`end_macro`](Self::end_macro),
    /// no macro uses one of `operands` as a scratch register, so your caller may pass any register.
    /// [`call_c`](Self::call_c) saves them. A [trap site](arm64_asm::Emitter::trap_site) just before
    /// the scope covers every access in it.
    ///
    /// Scopes nest. It is an error if one is never ended.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// #[track_caller]
    /// fn add_field(masm: &mut MacroAssembler, sum: XReg, object: XReg, offset: i64) {
    ///     let mut scope = masm.begin_macro("add_field", [sum, object]);
    ///     let field = masm.macro_scratch(&mut scope);
    ///     masm.ldr(field, object.at(offset));
    ///     masm.add(sum, sum, field);
    ///     masm.end_macro(scope);
    /// }
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// add_field(&mut masm, X16, X0, 8); // loads into x17
    /// # masm.finish().unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn begin_macro(&mut self, name: &'static str, operands: impl Into<RegList>) -> MacroScope {
        let (live, depth) = (operands.into(), self.scratch.open_macros);
        self.scratch.open_macros += 1;
        MacroScope {
            name,
            live,
            held: self.hold(live),
            depth,
            owner: self.raw.buffer.identity(),
            token: self.raw.buffer.open_scope("the scope of a macro"),
            trap_sites: self.waiting_trap_sites(),
        }
    }

    /// Acquires a general scratch register until the macro ends. It is an error if none is free.
    ///
    /// For a vector register use [`vector_scratch`](Self::vector_scratch), which also avoids the
    /// operands.
    #[track_caller]
    pub fn macro_scratch(&mut self, scope: &mut MacroScope) -> XReg {
        let register = self.temporary(RegList::EMPTY, None, &format_args!("`{}`", scope.name));
        self.set_live(scope, scope.live.with(register));
        register
    }

    /// Says that the macro no longer needs `register`, an operand or a scratch register that it
    /// acquired. The macros that follow may use it again.
    #[track_caller]
    pub fn macro_release(&mut self, scope: &mut MacroScope, register: XReg) {
        self.set_live(scope, scope.live.without(register));
    }

    /// Ends the innermost macro, and releases its registers.
    #[inline]
    #[track_caller]
    pub fn end_macro(&mut self, scope: MacroScope) {
        if self.admit_scope(&scope) && self.raw.buffer.close_scope(scope.token) {
            self.scratch.open_macros = scope.depth;
            self.let_go(scope.held);
            self.cover_accesses(scope.trap_sites);
        }
    }

    #[track_caller]
    fn set_live(&mut self, scope: &mut MacroScope, live: RegList) {
        if self.admit_scope(scope) {
            scope.live = live;
            self.hold_instead(&mut scope.held, live);
        }
    }

    /// Whether `scope` is the innermost of this code. It is an error if not: an inner macro relies
    /// on the outer ones to hold the registers that they share.
    #[inline]
    #[track_caller]
    fn admit_scope(&mut self, scope: &MacroScope) -> bool {
        let cause = if scope.owner != self.raw.buffer.identity() {
            "was begun on another assembler, or before a finish or reset"
        } else if scope.depth + 1 != self.scratch.open_macros {
            "is used while a macro inside it has not ended"
        } else {
            return true;
        };
        self.raw.buffer.fail(
            ErrorKind::UnbalancedScope,
            format_args!("the scope of `{}` {cause}", scope.name),
        );
        false
    }
}
