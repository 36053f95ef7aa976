//! The two ways to run an instruction on a context, which has the same address in both.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use arm64_disasm::Instruction;
use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, Function, Options, Protection, Simulator, VectorLength};
use arm64_tests::machine::{install, request_vector_length};

use super::context::{
    self, Context, FPCR, FPSR, GENERAL, MOST_BYTES, NZCV, PREDICATES, STREAMING, VECTORS,
    ZA_ENABLED,
};

/// After the longest context the caller's registers wait: sp, x19 to x30, and d8 to d15.
const SAVED: usize = MOST_BYTES.next_multiple_of(4096);
const MAPPED_BYTES: usize = SAVED + 256;

/// Some gathers have addresses of 32 bits. The memory lies in one page, so that no load that may
/// stop early does.
fn map_low_memory() -> u64 {
    static HINT: AtomicUsize = AtomicUsize::new(0x3000_0000);
    let hint = ptr::without_provenance_mut(HINT.fetch_add(1 << 20, Ordering::Relaxed));
    let (protection, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: without MAP_FIXED, this replaces no memory.
    let start = unsafe { libc::mmap(hint, MAPPED_BYTES, protection, flags, -1, 0) };
    assert!(start.addr() < 1 << 31, "no memory is free below 2 GiB");
    start.expose_provenance() as u64
}

thread_local! {
    /// Where this thread's contexts are.
    static ADDRESS: u64 = map_low_memory();
}

pub fn memory() -> u64 {
    ADDRESS.with(|&address| address)
}

/// Gives this thread the longest vectors up to `wanted` for these modes, and tells which.
pub fn request_length(wanted: VectorLength, svcr: u64) -> VectorLength {
    const PR_SME_SET_VL: i32 = 63;
    if svcr == 0 {
        return request_vector_length(wanted);
    }
    // SAFETY: the option takes one integer, and no Rust code uses SME.
    let answer = unsafe { libc::prctl(PR_SME_SET_VL, wanted.bytes(), 0_usize, 0_usize, 0_usize) };
    VectorLength::from_bits(8 * u32::from(answer as u16)).unwrap()
}

pub struct Runners {
    native: Function,
    sim: Simulator,
    simulated: u64,
    /// The offset of each stub in the code.
    stubs: Vec<u64>,
}

impl Runners {
    /// The code is a function that takes the address of the context, and that of a stub.
    /// Each stub runs in the modes of `svcr`.
    pub fn new<'a>(instructions: impl Iterator<Item = &'a Instruction>, svcr: u64) -> Self {
        let mut asm = Assembler::new(Target::host());
        let done = asm.label();
        enter(&mut asm, svcr);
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
        leave(&mut asm, svcr);
        let code = asm.finish().unwrap();

        let options = Options::new(crate::processor::target()).without(Check::LandingPads);
        let mut sim = Simulator::new(
            options
                .without(Check::Signature)
                .without(Check::BelowStackPointer),
        );
        (sim.map(memory(), MAPPED_BYTES, Protection::ReadWrite)).unwrap();
        Self {
            native: install(&code),
            simulated: sim.install(&code).unwrap(),
            sim,
            stubs: Vec::from_iter(stubs.iter().map(|&it| code.offset_of(it).unwrap() as u64)),
        }
    }

    pub fn set_length(&mut self, length: VectorLength, svcr: u64) {
        assert_eq!(request_length(length, svcr), length);
        match svcr {
            0 => self.sim.registers_mut().set_vector_length(length),
            _ => self.sim.registers_mut().set_streaming_vector_length(length),
        }
    }

    /// # Safety
    ///
    /// From this context the stub must touch only the context's memory.
    pub unsafe fn execute(&self, stub: usize, before: &Context) -> Vec<u8> {
        let (start, count) = (
            ptr::with_exposed_provenance_mut::<u8>(memory() as usize),
            before.bytes.len(),
        );
        let entry = self.native.address() + self.stubs[stub];
        // SAFETY: only this thread uses the mapping, which holds any context. The code keeps the
        // calling convention, and the caller answers for the instruction.
        unsafe {
            start.copy_from(before.bytes.as_ptr(), count);
            self.native.call::<()>((memory(), entry)).unwrap();
            std::slice::from_raw_parts(start, count).to_vec()
        }
    }

    pub fn simulate(&mut self, stub: usize, before: &Context) -> Result<Vec<u8>, Fault> {
        self.sim.write(memory(), &before.bytes).unwrap();
        let entry = self.simulated + self.stubs[stub];
        self.sim.call::<()>(self.simulated, (memory(), entry))?;
        let mut after = before.bytes.clone();
        self.sim.read(memory(), &mut after).unwrap();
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

/// Stores or loads the caller's registers, with the context's address in `context`.
fn transfer_saved(asm: &mut Assembler, context: XReg, is_load: bool) {
    asm.add(X2, context, imm(SAVED));
    for number in (19..30).step_by(2) {
        let [a, b] = [number, number + 1].map(|it| XReg::new(it).unwrap());
        let at = X2.at(8 * (number - 18));
        if is_load {
            asm.ldp(a, b, at)
        } else {
            asm.stp(a, b, at)
        }
    }
    for number in (8..16).step_by(2) {
        let [a, b] = [number, number + 1].map(|it| DReg::new(it).unwrap());
        let at = X2.at(8 * (number + 8));
        if is_load {
            asm.ldp(a, b, at)
        } else {
            asm.stp(a, b, at)
        }
    }
}

/// Loads or stores the scalable registers that the modes of `svcr` have.
fn transfer_scalable(asm: &mut Assembler, svcr: u64, is_load: bool) {
    macro_rules! transfer {
        ($register:expr, $at:expr) => {
            if is_load {
                asm.ldr($register, $at)
            } else {
                asm.str($register, $at)
            }
        };
    }
    let (has, is_streaming) = (
        |it| Target::host().features().contains(it),
        svcr & STREAMING != 0,
    );
    if is_streaming || has(Feature::Sve) {
        let has_ffr = !is_streaming || has(Feature::SmeFa64);
        asm.add(X1, X30, imm(PREDICATES));
        if has_ffr && is_load {
            asm.ldr(P0, X1.at(mul_vl(16)));
            asm.wrffr(P0.b());
        }
        (0..16).for_each(|it| transfer!(PReg::new(it).unwrap(), X1.at(mul_vl(it))));
        if has_ffr && !is_load {
            asm.rdffr(P0.b());
            asm.str(P0, X1.at(mul_vl(16)));
        }
        asm.add(X1, X30, imm(VECTORS));
        (0..32).for_each(|it| transfer!(ZReg::new(it).unwrap(), X1.at(mul_vl(it))));
    }
    if svcr & ZA_ENABLED == 0 {
        return;
    }
    let again = asm.label();
    asm.add(X1, X30, imm(VECTORS));
    (0..2).for_each(|_| asm.addsvl(X1, X1, 16));
    asm.rdsvl(X2, 1);
    asm.mov(W12, 0);
    asm.bind(again);
    transfer!(ZA.at(W12, 0), X1.at(mul_vl(0)));
    asm.addsvl(X1, X1, 1);
    asm.add(W12, W12, 1);
    asm.sub(X2, X2, 1);
    asm.cbnz(X2, again);
    if has(Feature::Sme2) {
        asm.add(X1, X30, imm(context::ZT0));
        transfer!(ZT0, X1.at(0));
    }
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
fn enter(asm: &mut Assembler, svcr: u64) {
    transfer_saved(asm, X0, false);
    asm.mov(X30, X0);
    asm.mov(X0, X1);
    asm.mov(X1, SP);
    asm.str(X1, X2.at(0));
    if svcr != 0 {
        asm.mov(X1, imm(svcr));
        asm.msr(SysReg::SVCR, X1);
    }
    transfer_scalable(asm, svcr, true);
    for (control, offset) in CONTROLS {
        asm.ldr(X1, X30.at(offset));
        asm.msr(control, X1);
    }
    asm.ldr(X1, X30.at(GENERAL + 8 * 31));
    asm.mov(SP, X1);
    (general().skip(1)).for_each(|(register, at)| asm.ldr(register, at));
    asm.br(X0);
}

fn leave(asm: &mut Assembler, svcr: u64) {
    general().for_each(|(register, at)| asm.str(register, at));
    asm.mov(X1, SP);
    asm.str(X1, X30.at(GENERAL + 8 * 31));
    for (control, offset) in CONTROLS {
        asm.mrs(X1, control);
        asm.str(X1, X30.at(offset));
    }
    asm.msr(SysReg::FPCR, XZR);
    transfer_scalable(asm, svcr, false);
    if svcr != 0 {
        asm.smstop();
    }
    transfer_saved(asm, X30, true);
    asm.ldr(X1, X2.at(0));
    asm.mov(SP, X1);
    asm.ret();
}
