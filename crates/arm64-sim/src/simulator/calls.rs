//! Calls from the host into simulated code, and back out.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use arm64_asm::abi::{CType, Locator, Signature};

use super::Simulator;
use super::run::Position;
use crate::call::{Callback, Medium, Request, check_length};
use crate::cpu::{Copies, General, Mask, Preserved};
use crate::fault_kind::Trap;
use crate::memory::HOST_FUNCTIONS;
use crate::semantics::{Branch, require_landing_pad};
use crate::{Arguments, Check, Event, Fault, FaultKind, HostFunction, Value};

/// What a call from the host returns to. The host functions' addresses follow.
pub(super) const RETURN_ADDRESS: u64 = HOST_FUNCTIONS;
const SPACING: u64 = 16;
/// Those of machines take the upper half of the range, and are the same in each simulator.
const SHARED_FUNCTIONS: Range<u64> = HOST_FUNCTIONS + (1 << 31)..HOST_FUNCTIONS + (1 << 32);

pub(crate) fn shared_function_address(number: usize) -> u64 {
    SHARED_FUNCTIONS.start + SPACING * number as u64
}

/// The stack that the host's own frames would take between two calls. It covers a red zone.
const HOST_FRAME: u64 = 4096;

/// A call from the host that has not returned.
pub(super) struct Call {
    /// The callee-saved registers as the host had them.
    outside: Preserved,
    /// As the code must leave them: the same, but for sp.
    inside: Preserved,
    link: u64,
    /// SVCR, which the code must leave as it is too.
    #[cfg(feature = "sme")]
    modes: u64,
    pc: u64,
    position: Position,
    inner_calls: usize,
    must_pause: bool,
    /// Where a result that is returned in memory goes.
    result_address: u64,
}

/// The user's code that gets the simulator in the middle of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallbackKind {
    HostFunction,
    /// The debugger or the hook for `svc`, where the code expects no call.
    Interruption,
}

#[derive(Clone, Copy)]
pub(super) struct ActiveCallback {
    kind: CallbackKind,
    /// Where the host's stack was when the outermost callback began.
    host_sp: usize,
}

#[inline(always)]
fn host_sp() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

impl Simulator {
    /// Calls the code at `address` as a C function, and gives its result.
    ///
    /// A host function may call again. Whether the call returns, faults, or is left by a host
    /// function's panic, sp and the callee-saved registers are as before, and the simulator is
    /// ready for the next.
    ///
    /// # Errors
    ///
    /// The first [`Fault`].
    pub fn call<R: Value>(&mut self, address: u64, arguments: impl Arguments) -> Result<R, Fault> {
        let bytes = self.call_with(address, &Request::typed(arguments, R::TYPE))?;
        Ok(R::from_bytes(&bytes))
    }

    /// As [`call`](Self::call), for a variadic function: `variadic` stands for its `...`. There C's
    /// promotions apply, so an `f32` is passed as a `double`.
    ///
    /// # Errors
    ///
    /// The first [`Fault`].
    pub fn call_variadic<R: Value>(
        &mut self,
        address: u64,
        named: impl Arguments,
        variadic: impl Arguments,
    ) -> Result<R, Fault> {
        let bytes = self.call_with(address, &Request::variadic(named, variadic, R::TYPE))?;
        Ok(R::from_bytes(&bytes))
    }

    /// As [`call`](Self::call), for a signature that is known only at run time. Each argument, and
    /// the result, is the bytes that it has in memory.
    ///
    /// ```
    /// # use arm64_asm::prelude::*;
    /// # use arm64_sim::{CType, Signature, Simulator};
    /// # let mut sim = Simulator::new(Target::linux());
    /// # let mut asm = Assembler::new(Target::linux());
    /// asm.rev(W0, W0);
    /// asm.ret();
    /// let reverse = sim.install(&asm.finish()?)?;
    /// let four_bytes = CType::U8.array(4);
    /// let signature = Signature::new([four_bytes], four_bytes);
    /// assert_eq!(sim.call_dynamic(reverse, &signature, &[b"live"])?, b"evil");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The first [`Fault`], which may be that the arguments do not fit the signature.
    pub fn call_dynamic(
        &mut self,
        address: u64,
        signature: &Signature,
        arguments: &[&[u8]],
    ) -> Result<Vec<u8>, Fault> {
        let request = Request::dynamic(signature, arguments).map_err(|kind| self.fault(*kind))?;
        self.call_with(address, &request)
    }

    pub(crate) fn call_with(&mut self, address: u64, request: &Request) -> Result<Vec<u8>, Fault> {
        // Paused code expects no call, so it has saved nothing.
        let is_paused =
            (self.callback).is_some_and(|callback| callback.kind == CallbackKind::Interruption);
        let paused = is_paused.then(|| self.cpu.registers.save());
        let call = self.enter(address, request);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let call = call.as_ref().map_err(Fault::clone)?;
            self.run_to_return()?;
            self.verify(call)?;
            (self.cpu.take_result(request.result, call.result_address))
                .map_err(|kind| self.fault(*kind))
        }));
        if let Ok(call) = &call {
            self.leave(call);
        }
        if let Some(registers) = paused {
            self.cpu.registers.restore(&registers);
        }
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Runs the user's `action`, which can start and drive only calls of its own.
    pub(super) fn run_callback<T>(
        &mut self,
        kind: CallbackKind,
        action: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let host_sp = self.callback.map_or(host_sp(), |outer| outer.host_sp);
        let callback = ActiveCallback { kind, host_sp };
        let outer = (self.started.take(), self.callback.replace(callback));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| action(self)));
        self.abandon();
        (self.started, self.callback) = outer;
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    pub(super) fn abandon(&mut self) {
        if let Some(call) = self.started.take() {
            self.leave(&call);
        }
    }

    /// Sets up a call as [`call`](Self::call) does, but runs nothing: [`step`](Self::step) and
    /// [`resume`](Self::resume) do. An earlier call that was started so is abandoned, and so is
    /// one that a host function starts and does not finish.
    ///
    /// A `call` between two steps changes the caller-saved registers, as any call does.
    ///
    /// # Errors
    ///
    /// A [`Fault`] if there is no stack for the arguments, or no landing pad.
    pub fn start(&mut self, address: u64, arguments: impl Arguments) -> Result<(), Fault> {
        self.abandon();
        let call = self.enter(address, &Request::typed(arguments, CType::Void))?;
        self.started = Some(Box::new(call));
        Ok(())
    }

    /// Runs one instruction of the call that was started, or a whole host function.
    ///
    /// # Errors
    ///
    /// A [`Fault`]. The call stays where it is, so it can go on if the cause is removed.
    pub fn step(&mut self) -> Result<Event, Fault> {
        self.advance(true)
    }

    /// Runs the call that was started until it returns, or hits a breakpoint or watchpoint.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step). After [`FaultKind::OutOfFuel`], add fuel and resume.
    pub fn resume(&mut self) -> Result<Event, Fault> {
        self.advance(false)
    }

    fn advance(&mut self, is_single_step: bool) -> Result<Event, Fault> {
        if self.started.is_none() {
            return Err(self.fault(FaultKind::NotStarted));
        }
        let event = self.run(is_single_step)?;
        if let Some(call) = self.started.take_if(|_| event == Event::Returned) {
            let verdict = self.verify(&call);
            self.leave(&call);
            verdict?;
        } else if event.ends_program() {
            self.abandon();
        }
        Ok(event)
    }

    /// Saves what the host needs back, and moves pc to `address`.
    pub(super) fn begin(&mut self, address: u64) -> Call {
        let registers = &mut self.cpu.registers;
        let outside = Preserved::of(registers);
        let call = Call {
            outside,
            inside: outside,
            link: registers.read(General::LR),
            #[cfg(feature = "sme")]
            modes: registers.matrix.svcr(),
            pc: registers.pc,
            position: self.position,
            inner_calls: self.cpu.inner_calls.depth(),
            must_pause: std::mem::take(&mut self.cpu.must_pause),
            result_address: 0,
        };
        if self.callback.is_some() || self.started.is_some() {
            registers.write(General::SP, registers.sp().wrapping_sub(HOST_FRAME));
        } else {
            registers.copies = Copies::default();
        }
        registers.write(General::LR, RETURN_ADDRESS);
        registers.reset_alerts();
        (registers.pc, self.position) = (address, Position::after(address));
        self.debugging.paused_at = None;
        self.cpu.reservation = None;
        call
    }

    fn enter(&mut self, address: u64, request: &Request) -> Result<Call, Fault> {
        let host_stack = self
            .callback
            .map_or(0, |callback| callback.host_sp.abs_diff(host_sp()));
        if host_stack > self.cpu.options.host_stack_size {
            return Err(self.fault(FaultKind::HostStackOverflow));
        }
        let mut call = self.begin(address);
        let mut prepare = || -> Result<(), Trap> {
            if self.cpu.options.guards_branches() {
                require_landing_pad(&self.cpu, address, Branch::Call)?;
            }
            call.result_address = self.cpu.pass_arguments(request)?;
            Ok(())
        };
        if let Err(kind) = prepare() {
            let fault = self.fault(*kind);
            self.leave(&call);
            return Err(fault);
        }
        call.inside = Preserved::of(&self.cpu.registers);
        Ok(call)
    }

    fn verify(&self, call: &Call) -> Result<(), Fault> {
        #[cfg(feature = "sme")]
        (self.cpu.require_modes(call.modes)).map_err(|kind| self.fault(*kind))?;
        if !self.cpu.options.checks(Check::CalleeSaved) {
            return Ok(());
        }
        (call.inside.verify(&self.cpu.registers)).map_err(|kind| self.fault(*kind))
    }

    fn leave(&mut self, call: &Call) {
        let registers = &mut self.cpu.registers;
        #[cfg(feature = "sme")]
        registers.set_svcr(call.modes);
        call.outside.restore(registers);
        registers.write(General::LR, call.link);
        registers.reset_alerts();
        (registers.pc, self.position) = (call.pc, call.position);
        self.cpu.inner_calls.unwind_to(call.inner_calls);
        self.cpu.must_pause = call.must_pause;
    }

    /// Registers a Rust function, and gives the address at which code calls it as a C function.
    ///
    /// As natively, the address is too far for `bl`: use `blr` or the macro assembler's calls.
    ///
    /// ```
    /// # use arm64_asm::prelude::*;
    /// # use arm64_sim::Simulator;
    /// let mut sim = Simulator::new(Target::linux());
    /// let power = sim.host_function(|_: &mut Simulator, x: f64, n: i32| x.powi(n));
    ///
    /// let mut asm = Assembler::new(Target::linux());
    /// asm.br(X1);
    /// let tail_call = sim.install(&asm.finish()?)?;
    /// assert_eq!(sim.call::<f64>(tail_call, (1.5, 2, power))?, 2.25);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn host_function<Parameters>(&mut self, function: impl HostFunction<Parameters>) -> u64 {
        self.add_callback(function.into_callback())
    }

    /// As [`host_function`](Self::host_function), for a signature that is known only at run time,
    /// or is variadic. Each argument, and the result, is the bytes that it has in memory.
    pub fn dynamic_host_function(
        &mut self,
        signature: Signature,
        function: impl Fn(&mut Simulator, &[&[u8]]) -> Result<Vec<u8>, Fault> + 'static,
    ) -> u64 {
        let types = signature.parameters().to_vec();
        let body = Box::new(move |sim: &mut Simulator, mut bytes: &[u8]| {
            let arguments = types.iter().map(|ty| {
                let argument;
                (argument, bytes) = bytes.split_at(ty.size());
                argument
            });
            function(sim, &Vec::from_iter(arguments))
        });
        self.add_callback(Callback { signature, body })
    }

    fn add_callback(&mut self, callback: Callback) -> u64 {
        self.host_functions.push(Rc::new(callback));
        RETURN_ADDRESS + SPACING * self.host_functions.len() as u64
    }

    pub(super) fn host_function_at(&self, pc: u64) -> Option<Rc<Callback>> {
        let offset = pc.checked_sub(RETURN_ADDRESS + SPACING)?;
        if SHARED_FUNCTIONS.contains(&pc) && offset % SPACING == 0 {
            let number = (pc - SHARED_FUNCTIONS.start) / SPACING;
            return (self.sharing.as_ref()?.host_functions)(number as usize);
        }
        let function = self.host_functions.get((offset / SPACING) as usize);
        function.filter(|_| offset % SPACING == 0).cloned()
    }

    /// The bytes of a host function's arguments, and the address for a result in memory.
    fn receive(&mut self, signature: &Signature) -> Result<(Vec<u8>, u64), Trap> {
        let platform = self.cpu.platform();
        let (mut locator, mut bytes) = (Locator::new(platform, signature.named()), Vec::new());
        for &ty in signature.parameters() {
            self.cpu.take(&locator.argument(ty), &mut bytes)?;
        }
        let result_address = match Locator::result(platform, signature.result()).address() {
            Some(storage) => self.cpu.get(storage, 8, None)? as u64,
            None => 0,
        };
        Ok((bytes, result_address))
    }

    pub(super) fn call_host(&mut self, function: &Callback) -> Result<(), Fault> {
        let (sp, options) = (self.cpu.registers.sp(), self.cpu.options);
        if sp % 16 != 0 && options.checks(Check::StackAlignment) {
            return Err(self.fault(FaultKind::MisalignedStack { sp }));
        }
        #[cfg(feature = "sme")]
        (self.cpu.require_modes_for_call()).map_err(|kind| self.fault(*kind))?;
        self.executed += 1;
        let way_back = self.cpu.registers.require_intact(Mask::general(30));
        let (signature, body) = (&function.signature, &function.body);
        let (arguments, result_address) =
            self.receive(signature).map_err(|kind| self.fault(*kind))?;
        let result = self.run_callback(CallbackKind::HostFunction, |sim| body(sim, &arguments))?;
        let location = Locator::result(options.target.platform(), signature.result());
        let returned = way_back
            .and(check_length(location.ty(), &result))
            .and_then(|()| {
                // This comes first, so that a fault leaves the registers as they were.
                (location.address()).map_or(Ok(()), |_| self.cpu.write(result_address, &result))
            });
        returned.map_err(|kind| self.fault(*kind))?;

        let cpu = &mut self.cpu;
        if options.checks(Check::CallerSaved) {
            cpu.registers
                .clobber_caller_saved(options.target.platform());
            #[cfg(feature = "sve")]
            cpu.clobber_scalable_state();
            cpu.note_copies(&[]);
        } else {
            // The function may have written those that the host's call left without a value.
            cpu.registers.alerts &= !Mask::ARGUMENTS;
        }
        (cpu.put_pieces(&location, &result)).map_err(|kind| self.fault(*kind))?;
        let cpu = &mut self.cpu;
        cpu.reservation = None;
        cpu.registers.pc = cpu.registers.read(General::LR);
        Ok(())
    }
}
