//! Native calls that Rust cannot make: variadic ones, those whose signature is known only at run
//! time, and those with a type that rustc passes otherwise than C.
//!
//! The arguments are put in an *image* of the registers and the stack, by the rules that the
//! simulator uses. A small function then loads the image, calls, and stores the result in it.

use std::mem::offset_of;
use std::ptr;
use std::sync::OnceLock;

use arm64_asm::abi::Storage;
use arm64_asm::operand::Extend;
use arm64_asm::prelude::*;
use arm64_asm::{Platform, UnwindStep};

use crate::FaultKind;
use crate::call::{Medium, Request};
use crate::fault_kind::{Trap, trap};

#[derive(Default)]
#[repr(C)]
struct Image {
    /// x0 to x8.
    general: [u64; 9],
    vector: [u128; 8],
    /// The address of the stack arguments in `memory`.
    sp: u64,
    /// Their size, a multiple of 16.
    stack_bytes: u64,
    /// The stack arguments, and above them the caller's copies, which stay here during the call.
    memory: Vec<u8>,
}

impl Image {
    fn new(request: &Request) -> Self {
        let (stack_bytes, copies) = request.measure(Platform::HOST);
        // Each copy, and then sp, may be lowered to align it.
        let copy_bytes: usize = copies.iter().map(|ty| ty.size() + ty.alignment()).sum();
        Self {
            memory: vec![0; copy_bytes + stack_bytes + 16],
            stack_bytes: stack_bytes as u64,
            ..Self::default()
        }
    }

    fn bytes(&mut self, address: u64, size: usize) -> &mut [u8] {
        let start = address as usize - self.memory.as_ptr().addr();
        &mut self.memory[start..][..size]
    }
}

impl Medium for Image {
    fn platform(&self) -> Platform {
        Platform::HOST
    }

    fn stack_top(&self) -> u64 {
        self.memory.as_ptr_range().end.addr() as u64
    }

    fn begin_call(&mut self, sp: u64) -> Result<(), Trap> {
        self.sp = sp;
        Ok(())
    }

    fn set(&mut self, storage: Storage, size: usize, bits: u128) -> Result<(), Trap> {
        match storage {
            Storage::General(register) => {
                self.general[usize::from(register.number())] = bits as u64
            }
            Storage::Vector(register) => self.vector[usize::from(register.number())] = bits,
            Storage::Stack(offset) => {
                self.write_memory(self.sp + offset as u64, &bits.to_le_bytes()[..size])?;
            }
        }
        Ok(())
    }

    fn get(&mut self, storage: Storage, _: usize, _: Option<Extend>) -> Result<u128, Trap> {
        Ok(match storage {
            Storage::General(register) => self.general[usize::from(register.number())].into(),
            Storage::Vector(register) => self.vector[usize::from(register.number())],
            Storage::Stack(_) => unreachable!("no result is among the stack arguments"),
        })
    }

    fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        self.bytes(address, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    fn read_memory(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        bytes.copy_from_slice(self.bytes(address, bytes.len()));
        Ok(())
    }
}

/// `fn(image: *mut Image, function: *const u8)`.
fn assemble_caller() -> Result<Code, arm64_asm::Error> {
    let general = |number: usize| X9.at(offset_of!(Image, general) + 8 * number);
    let vector = |number: usize| X9.at(offset_of!(Image, vector) + 16 * number);
    let cfa = |base, offset| UnwindStep::Cfa { base, offset };
    let mut asm = Assembler::new(Target::host());
    let (again, copied) = (asm.label(), asm.label());

    asm.unwind(UnwindStep::Begin);
    asm.stp(FP, LR, SP.pre_index(-32));
    asm.unwind(cfa(SP, 32));
    for (register, offset) in [(FP.into(), -32), (LR.into(), -24)] {
        asm.unwind(UnwindStep::Saved { register, offset });
    }
    asm.mov(FP, SP);
    asm.unwind(cfa(FP, 32));
    asm.str(X0, FP.at(16));
    asm.mov(X9, X0);
    asm.mov(X16, X1);

    // Copying downwards touches each page of the stack in turn.
    asm.ldp(X10, X11, X9.at(offset_of!(Image, sp)));
    asm.cbz(X11, copied);
    asm.bind(again);
    asm.sub(X11, X11, 16);
    asm.ldr(Q0, X10.at(X11));
    asm.str(Q0, SP.pre_index(-16));
    asm.cbnz(X11, again);
    asm.bind(copied);
    for (number, register) in RegList::from_masks(0x1ff, 0).general().enumerate() {
        asm.ldr(register, general(number));
    }
    for (number, register) in RegList::from_masks(0, 0xff).vector().enumerate() {
        asm.ldr(register.q(), vector(number));
    }
    asm.blr(X16);
    asm.ldr(X9, FP.at(16));
    asm.stp(X0, X1, general(0));
    asm.stp(Q0, Q1, vector(0));
    asm.stp(Q2, Q3, vector(2));

    asm.mov(SP, FP);
    asm.unwind(cfa(SP, 32));
    asm.ldp(FP, LR, SP.post_index(32));
    asm.unwind(cfa(SP, 0));
    asm.unwind(UnwindStep::Restored(FP.into()));
    asm.unwind(UnwindStep::Restored(LR.into()));
    asm.ret();
    asm.finish()
}

/// Makes the call that `request` describes, and gives the bytes of its result.
///
/// # Safety
///
/// As for [`Machine::call`](super::Machine::call).
pub(super) unsafe fn call(address: u64, request: &Request) -> Result<Vec<u8>, Trap> {
    static CALLER: OnceLock<arm64_jit::Function> = OnceLock::new();
    let caller = match CALLER.get() {
        Some(caller) => caller,
        None => match arm64_jit::install(&assemble_caller().expect("its operands are fixed")) {
            Ok(installed) => CALLER.get_or_init(|| installed),
            Err(_) => return trap(FaultKind::NoCodeMemory),
        },
    };
    let mut image = Image::new(request);
    let result_address = image.pass_arguments(request)?;
    // The callee reaches the copies through addresses that were passed as numbers.
    image.memory.as_mut_ptr().expose_provenance();
    let function = ptr::with_exposed_provenance::<u8>(address as usize);
    // SAFETY: the caller's promise, and the image has the arguments where the function expects them.
    unsafe { caller.call::<()>((&mut image, function)) };
    image.take_result(request.result, result_address)
}
