//! The causes of faults. The processor and the memory both raise them, so this uses neither.

use std::fmt::{self, Display};

use arm64_asm::operand::{PReg, VReg, XReg, ZReg};
use arm64_asm::registers::LR;
use arm64_disasm::Requirement;

use crate::Check;

/// What went wrong. Those that name a [`Check`] can be switched off.
///
/// A test can build the value that it expects and compare. So variants will be added but will gain
/// no fields: further detail belongs to [`Fault`](crate::Fault).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// The word is no instruction, is `udf`, or needs more privilege than a program has.
    #[error("undefined instruction")]
    Undefined,
    /// The instruction needs features that the simulator's target lacks.
    #[error("undefined instruction: it needs {0}, which the simulated processor lacks")]
    MissingFeature(Requirement),
    /// The architecture leaves open what the instruction does, so processors differ.
    #[error("unpredictable instruction")]
    Unpredictable,
    /// The simulator has no semantics for the instruction.
    #[error("not simulated")]
    NotSimulated,
    /// A `brk` or `hlt` with this number.
    #[error("trap {0:#x}")]
    Trap(u16),
    /// No memory is there.
    #[error("cannot {access} {address:#x}: no memory is mapped there{}", advice_on_access(*.access))]
    Unmapped {
        /// The first byte that is missing.
        address: u64,
        /// What was tried.
        access: Access,
    },
    /// The memory's [`Protection`](crate::Protection) forbids the access.
    #[error("cannot {access} {address:#x}: the memory's protection forbids it")]
    Protected {
        /// The first byte that is protected.
        address: u64,
        /// What was tried.
        access: Access,
    },
    /// An access fell just below the stack.
    #[error("stack overflow: {address:#x} is beyond the stack's end")]
    StackOverflow {
        /// Its address.
        address: u64,
    },
    /// Calls between host functions and simulated code nest deeper than
    /// [`Options::host_stack_size`](crate::Options::host_stack_size) allows.
    #[error("stack overflow: calls through host functions nest beyond `Options::host_stack_size`")]
    HostStackOverflow,
    /// An atomic, exclusive or ordered access, or a branch's target, is not aligned.
    #[error("the address {address:#x} is not a multiple of {alignment}")]
    Misaligned {
        /// The address.
        address: u64,
        /// What it must be a multiple of.
        alignment: usize,
    },
    /// [`Check::StackAlignment`] failed.
    #[error("misaligned sp: {sp:#x} is not a multiple of 16")]
    MisalignedStack {
        /// The stack pointer.
        sp: u64,
    },
    /// [`Check::CalleeSaved`] or
    /// [`Check::InnerCalls`] failed.
    #[error("callee-saved {register} was {before:#x} at the call, but is {after:#x} at the return{}", advice_on_change(*.register, *.after))]
    CalleeSaved {
        /// The register. Of a vector register only the low 64 bits count.
        register: Register,
        /// Its value at the call.
        before: u64,
        /// Its value at the return.
        after: u64,
    },
    /// [`Check::CallerSaved`] failed.
    #[error("use of caller-saved {register}, which a host function was free to change{}", advice_on_loss(*.register))]
    CallerSaved {
        /// The register. Of `v8` to `v15` only the upper half is lost.
        register: Register,
    },
    /// [`Check::Signature`] failed: an argument or result is missing.
    #[error(
        "use of {register}, which the call did not pass and the code has not written (are the \
         types of the arguments and the result right?)"
    )]
    NoValue {
        /// The register.
        register: Register,
    },
    /// [`Check::Signature`] failed: on Apple's platforms, the code gave
    /// the host an integer of 8 or 16 bits without extending it.
    #[error(
        "the narrow integer in {register} is not extended to 32 bits, as the convention demands"
    )]
    NotExtended {
        /// The register.
        register: Register,
    },
    /// A call by a [`Signature`](crate::Signature) was given too many or too few arguments.
    #[error("the signature has {expected} parameters, but there are {actual} arguments")]
    ArgumentCount {
        /// How many the signature has.
        expected: usize,
        /// How many were given.
        actual: usize,
    },
    /// An argument or a host function's result has other than its type's size.
    #[error("a value has {actual} bytes, but its type in the signature has {expected}")]
    ValueSize {
        /// The type's size.
        expected: usize,
        /// The value's.
        actual: usize,
    },
    /// A type is larger than [`CType::MAX_SIZE`](crate::CType::MAX_SIZE).
    #[error("an argument or a result may have at most 128 MiB")]
    ValueTooLarge,
    /// A native [`Machine`](crate::Machine) could not install the code through which it makes
    /// the calls that Rust cannot, such as variadic ones.
    #[error("the system gives no executable memory for the code that makes this call")]
    NoCodeMemory,
    /// [`Check::BelowStackPointer`] failed.
    #[error("read of {address:#x}, below sp ({sp:#x}), where a signal handler may have written")]
    BelowStackPointer {
        /// What was read.
        address: u64,
        /// The stack pointer.
        sp: u64,
    },
    /// [`Check::PlatformRegister`] failed.
    #[error("write to x18, which the platform reserves")]
    PlatformRegister,
    /// [`Check::Flush`] failed.
    #[error("the instruction was overwritten but not flushed: the next step would be `{missing}`")]
    NotFlushed {
        /// The first step that is missing of `dc cvau`, `dsb`, `ic ivau`, `dsb` and `isb`.
        missing: &'static str,
    },
    /// [`Check::LandingPads`] failed.
    #[error("no BTI landing pad for this kind of branch at {target:#x}")]
    NoLandingPad {
        /// Where the branch goes.
        target: u64,
    },
    /// [`Check::Authentication`] failed.
    #[error("authentication of the pointer {pointer:#x} with the modifier {modifier:#x} failed")]
    Authentication {
        /// The pointer, with its signature.
        pointer: u64,
        /// The modifier.
        modifier: u64,
    },
    /// [`Check::ReturnAddress`] failed.
    #[error(
        "endless loop: the call at {call:#x} overwrites x30, and its function returns without \
         restoring it (code that calls needs a frame to keep its return address)"
    )]
    LostReturnAddress {
        /// The address of the call.
        call: u64,
    },
    /// [`Check::Exclusives`] failed.
    #[error(
        "a store came between the exclusive load and this exclusive store, which on some \
         processors then always fails (was a register spilled?)"
    )]
    StoreBetweenExclusives,
    /// [`Check::Prefix`] failed.
    #[error("misused `movprfx`: the next instruction must {rule}")]
    MisusedPrefix {
        /// What the next instruction fails to do.
        rule: &'static str,
    },
    /// [`Check::SystemCall`] failed.
    #[error("use of {register}, which a system call was free to change")]
    LostInSystemCall {
        /// The register. Of a Z register the lowest 128 bits are kept.
        register: Register,
    },
    /// Without `FEAT_SME_FA64`, streaming mode lacks most of Advanced SIMD and some of SVE.
    #[error("streaming mode forbids this instruction, unless the processor has FEAT_SME_FA64")]
    ForbiddenInStreamingMode,
    /// The processor has the instruction only in streaming mode.
    #[error("the instruction needs streaming mode, which is off (is an `smstart` missing?)")]
    NeedsStreamingMode,
    /// The instruction uses ZA or ZT0.
    #[error("the instruction needs ZA, which is off (is an `smstart` missing?)")]
    NeedsZa,
    /// [`Check::StreamingMode`] failed.
    #[error("streaming mode is {} where the host takes over", on_or_off(*.is_on))]
    WrongStreamingMode {
        /// Whether it is on.
        is_on: bool,
    },
    /// [`Check::StreamingMode`] failed.
    #[error("ZA is {} where the host takes over", on_or_off(*.is_on))]
    WrongZaState {
        /// Whether it is on.
        is_on: bool,
    },
    /// The limit of [`Simulator::set_fuel`](crate::Simulator::set_fuel) was reached.
    #[error("out of fuel")]
    OutOfFuel,
    /// A breakpoint or watchpoint was hit in a [`call`](crate::Simulator::call), which cannot pause,
    /// and there is no [debugger](crate::Simulator::set_debugger).
    #[error("{0}")]
    Paused(crate::Event),
    /// There is nothing to step or resume.
    #[error("no call has been started")]
    NotStarted,
}

impl FaultKind {
    /// The check that finds this, if one does. [`Check::InnerCalls`] finds the same as
    /// [`Check::CalleeSaved`], which is the answer for both.
    pub fn check(&self) -> Option<Check> {
        Some(match self {
            Self::MisalignedStack { .. } => Check::StackAlignment,
            Self::CalleeSaved { .. } => Check::CalleeSaved,
            Self::CallerSaved { .. } => Check::CallerSaved,
            Self::NoValue { .. } | Self::NotExtended { .. } => Check::Signature,
            Self::BelowStackPointer { .. } => Check::BelowStackPointer,
            Self::PlatformRegister => Check::PlatformRegister,
            Self::NotFlushed { .. } => Check::Flush,
            Self::NoLandingPad { .. } => Check::LandingPads,
            Self::Authentication { .. } => Check::Authentication,
            Self::LostReturnAddress { .. } => Check::ReturnAddress,
            Self::StoreBetweenExclusives => Check::Exclusives,
            Self::MisusedPrefix { .. } => Check::Prefix,
            Self::LostInSystemCall { .. } => Check::SystemCall,
            Self::WrongStreamingMode { .. } | Self::WrongZaState { .. } => Check::StreamingMode,
            _ => return None,
        })
    }
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

fn advice_on_access(access: Access) -> &'static str {
    match access {
        Access::Execute => {
            " (is a `ret` missing, or is this a Rust function's address but not from `host_function`?)"
        }
        Access::Read | Access::Write => "",
    }
}

fn advice_on_change(register: Register, after: u64) -> &'static str {
    match (register, after) {
        (Register::Vector(_), 0) => {
            " (if the code switches streaming mode, it must save d8 to d15)"
        }
        _ => "",
    }
}

fn advice_on_loss(register: Register) -> &'static str {
    match register {
        Register::General(LR) => " (code that calls needs a frame to keep its return address)",
        _ => "",
    }
}

/// A register that a fault or a trace names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Register {
    /// `x0` to `x30`, or `sp`.
    General(XReg),
    /// `v0` to `v31`.
    Vector(VReg),
    /// The condition flags.
    Nzcv,
    /// The floating-point control register.
    Fpcr,
    /// The floating-point status register.
    Fpsr,
    /// `z0` to `z31`.
    Scalable(ZReg),
    /// `p0` to `p15`.
    Predicate(PReg),
    /// The first-fault register.
    Ffr,
}

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::General(register) => Display::fmt(register, f),
            Self::Vector(register) => Display::fmt(register, f),
            Self::Nzcv => f.write_str("nzcv"),
            Self::Fpcr => f.write_str("fpcr"),
            Self::Fpsr => f.write_str("fpsr"),
            Self::Scalable(register) => Display::fmt(register, f),
            Self::Predicate(register) => Display::fmt(register, f),
            Self::Ffr => f.write_str("ffr"),
        }
    }
}

/// What is done to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An instruction fetch.
    Execute,
}

impl Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "execute",
        })
    }
}

/// A fault on its way out of an instruction. It is boxed so that results fit in registers.
pub(crate) type Trap = Box<FaultKind>;

/// Kept out of line, so that the paths which do not fault stay short.
#[cold]
#[inline(never)]
pub(crate) fn trap<T>(kind: FaultKind) -> Result<T, Trap> {
    Err(Box::new(kind))
}

/// `alignment` is a power of two.
#[inline(always)]
pub(crate) fn require_aligned(address: u64, alignment: usize) -> Result<(), Trap> {
    match address & (alignment as u64 - 1) {
        0 => Ok(()),
        _ => trap(FaultKind::Misaligned { address, alignment }),
    }
}
