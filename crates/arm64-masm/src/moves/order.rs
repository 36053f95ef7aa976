//! Ordering moves so that none overwrites what another has yet to read.
//!
//! A move *waits* for each other move that reads its destination. One that waits for none is
//! emitted. When all that are left wait, some form a cycle, which is opened by *parking* one source
//! in a scratch register. No move writes that register, so each source is parked at most once.

use alloc::vec::Vec;

use arm64_asm::prelude::*;

use super::waits::Waits;
use super::{Move, Place, Step};
use crate::MacroAssembler;

impl MacroAssembler {
    /// Makes all the moves as if at once: every source and every address has its value from before
    /// the first. The bits of a register above the size of its move are left unspecified.
    ///
    /// It is an error if destinations overlap. A slot may be named through sp, x29 and the second
    /// stack pointer alike, where the assembler knows how far apart they are. Memory under any other
    /// two base registers must be distinct. A cycle takes a scratch register of either bank, and a
    /// copy from memory to memory another. The flags are kept.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// masm.parallel_move([
    ///     Move::new(X0, X1),
    ///     Move::new(X1, X0),
    ///     Move::new(D0, SP.at(8)),
    ///     Move::new(SP.at(8), 42),
    ///     Move::new(SP.at(16), SP.at(32)).sized(Element::Q),
    /// ]);
    /// # masm.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn parallel_move(&mut self, moves: impl IntoIterator<Item = Move>) {
        let mut steps = Vec::new();
        for request in moves {
            match Step::new(request, None) {
                Ok(step) => steps.push(step),
                Err(cause) => {
                    let Move { to, from, .. } = request;
                    return self.refuse(format_args!("the move to {to} from {from}: {cause}"));
                }
            }
        }
        let marks = self.waiting_marks();
        self.resolve(&steps);
        self.mark_accesses(marks);
    }

    #[track_caller]
    pub(crate) fn resolve(&mut self, steps: &[Step]) {
        let mut operands = RegList::EMPTY;
        for step in steps {
            let to = step.to;
            if matches!(to, Place::Register(register) if self.is_reserved(register)) {
                return self.refuse(format_args!("the move to {to}: the system reserves it"));
            }
            operands = operands | to.registers() | step.from.registers();
        }
        let steps = self.with_aliases(steps);
        let mut waits = match Waits::new(&steps) {
            Ok(waits) => waits,
            Err([one, other]) => {
                return self.refuse(format_args!("the destinations {one} and {other} overlap"));
            }
        };

        let held = self.hold(operands);
        let (mut steps, mut parked) = (steps.to_vec(), RegList::EMPTY);
        while !waits.is_empty() && self.error().is_none() {
            let in_use = self.hold(parked);
            if let Some(ready) = waits.take_ready() {
                self.emit_step(steps[ready]);
                parked = parked - steps[ready].from.registers();
            } else {
                let step = &mut steps[waits.open_cycle()];
                let register = self.park(*step);
                step.from = register.into();
                parked = parked | register.alone();
            }
            self.let_go(in_use);
        }
        self.let_go(held);
    }
}
