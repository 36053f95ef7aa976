//! Supervisor calls, which the user's hook serves in place of an operating system.

use std::rc::Rc;

use arm64_asm::operand::Operand;
use arm64_disasm::{Mnemonic, decode};

use super::Simulator;
use super::calls::CallbackKind;
use super::run::Position;
use crate::{Fault, FaultKind};

pub(super) type SvcHook = Rc<dyn Fn(&mut Simulator, u16) -> Result<(), Fault>>;

impl Simulator {
    /// Has `hook` serve each `svc`, whose immediate it gets. Without a hook, `svc` stops as
    /// [`FaultKind::NotSimulated`].
    ///
    /// The hook takes arguments from the registers and leaves results there. As in a kernel, pc is
    /// already that of the next instruction, and the code goes on wherever the hook leaves it. A
    /// `call` that the hook makes changes no register. To end a program, [`pause`](Self::pause).
    /// If the hook fails, pc is back at the `svc`.
    pub fn set_svc_hook(
        &mut self,
        hook: impl Fn(&mut Simulator, u16) -> Result<(), Fault> + 'static,
    ) {
        self.svc_hook = Some(Rc::new(hook));
    }

    /// Removes the hook for `svc`, if there is one.
    pub fn remove_svc_hook(&mut self) {
        self.svc_hook = None;
    }

    /// Follows an instruction that did not run, which the hook may serve or a trap site catch.
    pub(super) fn serve_or_catch(&mut self, fault: FaultKind) -> Result<(), Fault> {
        let pc = self.cpu.registers.pc;
        let hook = (self.svc_hook.clone()).filter(|_| fault == FaultKind::NotSimulated);
        let Some((hook, number)) = hook.and_then(|hook| Some((hook, self.svc_number(pc)?))) else {
            return self.catch(fault);
        };
        let before = self.observe_before(pc);
        (self.cpu.registers.pc, self.position) = (pc + 4, Position::after(pc));
        self.executed += 1;
        #[cfg(feature = "sve")]
        self.cpu.discard_scalable_state();
        let served = self.run_callback(CallbackKind::Interruption, |sim| hook(sim, number));
        served.inspect_err(|_| self.cpu.registers.pc = pc)?;
        // The return from an exception clears the exclusive monitor.
        self.cpu.reservation = None;
        if let Some(before) = before {
            self.observe_after(before);
        }
        Ok(())
    }

    fn svc_number(&self, pc: u64) -> Option<u16> {
        let instruction = decode(self.cpu.memory.fetch(pc).ok()?).ok()?;
        match (instruction.mnemonic(), instruction.operands()) {
            (Mnemonic::Svc, [Operand::Imm(number)]) => Some(number.value() as u16),
            _ => None,
        }
    }
}
