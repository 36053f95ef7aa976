//! The two ways to run an instruction on a context, which has the same address in both.

use std::ptr;
use std::sync::LazyLock;

use arm64_disasm::Instruction;
use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, Function, Options, Protection, Simulator, VectorLength};
use arm64_tests::machine::{install, request_vector_length};

use super::context::{Context, FPCR, FPSR, GENERAL, MOST_BYTES, NZCV, PREDICATES, VECTORS};

/// Where the caller's registers wait: x19 to x30, d8 to d15, and sp.
const SAVED: usize = MOST_BYTES;
const MAPPED_BYTES: usize = SAVED + 256;

/// Some gathers have addresses of 32 bits. The memory lies in one page, so that no load that may
/// stop early does.
static ADDRESS: LazyLock<u64> = LazyLock::new(|| {
    let (hint, protection) = (0x3000_0000, libc::PROT_READ | libc::PROT_WRITE);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without MAP_FIXED, this replaces no memory.
    let start = unsafe {
        libc::mmap(
            ptr::without_provenance_mut(hint),
            MAPPED_BYTES,
            protection,
            flags,
            -1,
            0,
        )
    };
    assert!(start.addr() < 1 << 31, "no memory is free below 2 GiB");
    start.expose_provenance() as u64
});

pub struct Runners {
    native: Function,
    sim: Simulator,
    simulated: u64,
    /// The offset of each stub in the code.
    stubs: Vec<u64>,
}

impl Runners {
    /// The code is a function that takes the address of the context, and that of a stub.
    pub fn new<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Self {
        let mut asm = Assembler::new(Target::host());
        let done = asm.label();
        enter(&mut asm);
        let mut stubs = Vec::new();
        for instruction in instructions {
            let start = asm.label();
            asm.bind(start);
            asm.ldr(X0, X30.at(GENERAL));
            asm.inst(instruction.word());
            // A prefix needs an instruction after it. This one adds nothing.
            if let Some(sequel) = neutral_sequel(instruction) {
                asm.inst(sequel);
            }
            asm.b(done);
            stubs.push(start);
        }
        asm.bind(done);
        leave(&mut asm);
        let code = asm.finish().unwrap();

        let options = Options::new(crate::processor::target()).without(Check::LandingPads);
        let mut sim = Simulator::new(
            options
                .without(Check::Signature)
                .without(Check::BelowStackPointer),
        );
        (sim.map(*ADDRESS, MAPPED_BYTES, Protection::ReadWrite)).unwrap();
        Self {
            native: install(&code),
            simulated: sim.install(&code).unwrap(),
            sim,
            stubs: Vec::from_iter(stubs.iter().map(|&it| code.offset_of(it).unwrap() as u64)),
        }
    }

    pub fn memory(&self) -> u64 {
        *ADDRESS
    }

    pub fn set_length(&mut self, length: VectorLength) {
        assert_eq!(request_vector_length(length), length);
        self.sim.registers_mut().set_vector_length(length);
    }

    /// # Safety
    ///
    /// From this context the stub must touch only the context's memory.
    pub unsafe fn execute(&self, stub: usize, before: &Context) -> Vec<u8> {
        let (start, count) = (
            ptr::with_exposed_provenance_mut::<u8>(*ADDRESS as usize),
            before.bytes.len(),
        );
        let entry = self.native.address() + self.stubs[stub];
        // SAFETY: only one test uses the mapping, which holds any context. The code keeps the
        // calling convention, and the caller answers for the instruction.
        unsafe {
            start.copy_from(before.bytes.as_ptr(), count);
            self.native.call::<()>((*ADDRESS, entry)).unwrap();
            std::slice::from_raw_parts(start, count).to_vec()
        }
    }

    pub fn simulate(&mut self, stub: usize, before: &Context) -> Result<Vec<u8>, Fault> {
        self.sim.write(*ADDRESS, &before.bytes).unwrap();
        let entry = self.simulated + self.stubs[stub];
        self.sim.call::<()>(self.simulated, (*ADDRESS, entry))?;
        let mut after = before.bytes.clone();
        self.sim.read(*ADDRESS, &mut after).unwrap();
        Ok(after)
    }
}

/// After a `movprfx`: a shift of its destination by zero, under its predicate.
fn neutral_sequel(instruction: &Instruction) -> Option<u32> {
    use arm64_disasm::operand::Operand::{Governing, Z};
    let mut asm = Assembler::new(Target::host());
    match (instruction.mnemonic().as_str(), instruction.operands()) {
        ("movprfx", &[Z(d), Governing(g), _]) => asm.lsl_sve(d, g.register().merging(), d, 0),
        ("movprfx", &[Z(d), _]) => asm.lsl_sve(d.d(), P0.merging(), d.d(), 0),
        _ => return None,
    }
    Some(u32::from_le_bytes(
        asm.finish().unwrap().bytes().try_into().unwrap(),
    ))
}

fn callee_saved() -> impl Iterator<Item = (Result<XReg, DReg>, usize)> {
    let general = (19..=30).map(|number| Ok(XReg::new(number).unwrap()));
    let vector = (8..16).map(|number| Err(DReg::new(number).unwrap()));
    general.chain(vector).zip((SAVED + 8..).step_by(8))
}

fn general() -> impl Iterator<Item = (XReg, Mem)> {
    (0..30).map(|number| {
        (
            XReg::new(number).unwrap(),
            X30.at(GENERAL + 8 * usize::from(number)),
        )
    })
}

const CONTROLS: [(SysReg, usize); 3] = [
    (SysReg::NZCV, NZCV),
    (SysReg::FPCR, FPCR),
    (SysReg::FPSR, FPSR),
];

/// Loads all but x0, which has the stub's address, and goes there.
fn enter(asm: &mut Assembler) {
    for (register, offset) in callee_saved() {
        match register {
            Ok(general) => asm.str(general, X0.at(offset)),
            Err(vector) => asm.str(vector, X0.at(offset)),
        }
    }
    asm.mov(X30, X0);
    asm.mov(X0, X1);
    asm.mov(X1, SP);
    asm.str(X1, X30.at(SAVED));
    asm.add(X1, X30, imm(PREDICATES));
    asm.ldr(P0, X1.at(mul_vl(16)));
    asm.wrffr(P0.b());
    (0..16).for_each(|it| asm.ldr(PReg::new(it).unwrap(), X1.at(mul_vl(it))));
    asm.add(X1, X30, imm(VECTORS));
    (0..32).for_each(|it| asm.ldr(ZReg::new(it).unwrap(), X1.at(mul_vl(it))));
    for (control, offset) in CONTROLS {
        asm.ldr(X1, X30.at(offset));
        asm.msr(control, X1);
    }
    asm.ldr(X1, X30.at(GENERAL + 8 * 31));
    asm.mov(SP, X1);
    general()
        .skip(1)
        .for_each(|(register, at)| asm.ldr(register, at));
    asm.br(X0);
}

fn leave(asm: &mut Assembler) {
    general().for_each(|(register, at)| asm.str(register, at));
    asm.mov(X1, SP);
    asm.str(X1, X30.at(GENERAL + 8 * 31));
    asm.ldr(X1, X30.at(SAVED));
    asm.mov(SP, X1);
    for (control, offset) in CONTROLS {
        asm.mrs(X1, control);
        asm.str(X1, X30.at(offset));
    }
    asm.msr(SysReg::FPCR, XZR);
    asm.add(X1, X30, imm(VECTORS));
    (0..32).for_each(|it| asm.str(ZReg::new(it).unwrap(), X1.at(mul_vl(it))));
    asm.add(X1, X30, imm(PREDICATES));
    (0..16).for_each(|it| asm.str(PReg::new(it).unwrap(), X1.at(mul_vl(it))));
    asm.rdffr(P0.b());
    asm.str(P0, X1.at(mul_vl(16)));
    asm.mov(X0, X30);
    for (register, offset) in callee_saved() {
        match register {
            Ok(general) => asm.ldr(general, X0.at(offset)),
            Err(vector) => asm.ldr(vector, X0.at(offset)),
        }
    }
    asm.ret();
}
