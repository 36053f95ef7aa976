//! Constants, calls and jumps that can be changed after the code is installed.

use arm64_asm::internal::Sink;
use arm64_asm::operand::{Destination, Integer};
use arm64_asm::prelude::*;
use arm64_asm::{PatchKind, RelocationTarget};

use crate::MacroAssembler;
use crate::far::Patchable;
use crate::islands::Literal;
use crate::words::{B, BL, LDR_X_LITERAL};

impl MacroAssembler {
    /// Loads a 64-bit constant that can be changed later, even while other threads run the code.
    ///
    /// It is always one instruction, with a literal of its own. [`Code::patch_points`] lists it
    /// under `tag`.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// const CACHED_MAP: u64 = 1;
    /// const HANDLER: u64 = 2;
    /// masm.patchable_constant(X1, 0, CACHED_MAP);
    /// masm.patchable_jump(Absolute(0x7f00_0000_1000), HANDLER);
    /// assert_eq!(masm.offset(), 8);
    /// assert_eq!(masm.finish()?.patch_points().len(), 2);
    /// # Ok::<(), arm64_masm::Error>(())
    /// ```
    #[track_caller]
    pub fn patchable_constant(&mut self, rd: XReg, value: impl Integer, tag: u64) {
        let literal = Literal::new((imm(value).value() as u64).into(), 8);
        self.patchable_load("patchable_constant", rd, literal, tag);
    }

    /// A [patchable constant](Self::patchable_constant) that starts out as the address of `symbol`.
    #[track_caller]
    pub fn patchable_address(&mut self, rd: XReg, symbol: SymbolRef, tag: u64) {
        if let Some(target) = self.raw.buffer.import(symbol, 1) {
            self.patchable_load("patchable_address", rd, Literal::address(target), tag);
        }
    }

    #[track_caller]
    fn patchable_load(&mut self, user: &str, rd: XReg, literal: Literal, tag: u64) {
        if rd.is_sp() || rd.is_zero() || rd.is_virtual() || self.is_reserved(rd.into()) {
            return self.refuse(format_args!("`{user}` cannot load {rd}"));
        }
        self.raw.buffer.narrow_window();
        self.inst(LDR_X_LITERAL | u32::from(rd.number()));
        if self.error().is_none() {
            let at = self.raw.buffer.cursor() - 4;
            self.raw.islands.pool.add_patchable(at, literal, tag);
        }
    }

    /// Calls a label, a symbol or an address, in one instruction that can later be pointed at any
    /// address or switched off. x16 or x17 must be a free scratch register, which the call may
    /// overwrite.
    #[track_caller]
    pub fn patchable_call(&mut self, destination: impl Into<Destination>, tag: u64) {
        self.patchable_branch(PatchKind::Call, Some(destination.into()), tag);
    }

    /// As [`patchable_call`](Self::patchable_call), for a jump.
    #[track_caller]
    pub fn patchable_jump(&mut self, destination: impl Into<Destination>, tag: u64) {
        self.patchable_branch(PatchKind::Jump, Some(destination.into()), tag);
    }

    /// A [patchable call](Self::patchable_call) or jump that starts out switched off, as a `nop`.
    #[track_caller]
    pub fn patchable_nop(&mut self, kind: PatchKind, tag: u64) {
        match kind {
            PatchKind::Call | PatchKind::Jump => self.patchable_branch(kind, None, tag),
            _ => self.refuse(format_args!(
                "`patchable_nop` stands for a call or a jump, not a {kind:?}"
            )),
        }
    }

    #[track_caller]
    fn patchable_branch(&mut self, kind: PatchKind, destination: Option<Destination>, tag: u64) {
        const USER: &str = "a patchable call or jump";
        let Some(through) = self.jump_register(&USER) else {
            return;
        };
        // A jump that is switched off falls through, so no island may take the place after it.
        let block = self.begin_block(4);
        let (at, is_call) = (self.buffer().cursor(), kind == PatchKind::Call);
        let mut target = None;
        match destination {
            None => self.raw.nop(),
            Some(Destination::Label(label)) if is_call => self.raw.bl(label),
            Some(Destination::Label(label)) => self.raw.b(label),
            Some(Destination::Absolute(address)) => {
                self.checked_callee(Absolute(address).into());
                target = Some(RelocationTarget::Absolute(address));
            }
            Some(Destination::Symbol(symbol)) => target = self.raw.buffer.import(symbol, 4),
            Some(_) => self.refuse(format_args!(
                "{USER} takes a symbol, a label or an absolute address"
            )),
        }
        if target.is_some() {
            self.inst(if is_call { BL } else { B });
        }
        self.end_block(block);
        self.trampolines.patchable.push(Patchable {
            tag,
            kind,
            at,
            through,
            target,
        });
    }
}
