//! The two ways to run a stub. Its code and its memory have the same addresses in both.

use std::cell::Cell;
use std::mem::offset_of;

use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, Options, Protection, Simulator};
use arm64_tests::machine::Program;

use super::states::{MEMORY_BYTES, World};
use super::stub::{Addresses, Stub};

/// What the native code needs beyond the registers.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Extras {
    memory: [u128; MEMORY_BYTES / 16],
    entry: u64,
    /// The register that is borrowed to find the stub, or to store the controls.
    borrowed: u64,
    fpcr: u64,
    fpsr: u64,
}

pub struct Runners {
    program: Program,
    extras: Box<Cell<Extras>>,
    sim: Simulator,
    /// For each stub: its native entry, its start, its instruction, and its end.
    places: Vec<[u64; 4]>,
}

impl Runners {
    pub fn new<'a>(stubs: impl Iterator<Item = &'a Stub>) -> Self {
        let extras = Box::<Cell<Extras>>::default();
        let address = extras.as_ptr().expose_provenance() as u64;
        let mut labels = Vec::new();
        let program = Program::new(|masm| {
            masm.align(16);
            let done = masm.label();
            masm.mov(X30, imm(address));
            masm.raw().ldr(X30, X30.at(offset_of!(Extras, fpcr)));
            masm.msr(SysReg::FPCR, X30);
            masm.mov(X30, imm(address));
            masm.raw().ldr(X30, X30.at(offset_of!(Extras, fpsr)));
            masm.msr(SysReg::FPSR, X30);
            masm.mov(X30, imm(address));
            masm.raw().ldr(X30, X30.at(offset_of!(Extras, entry)));
            masm.clrex();
            masm.br(X30);
            for stub in stubs {
                let places @ [entry, start, instruction, end] = [(); 4].map(|()| masm.label());
                masm.bind(entry);
                masm.mov(X30, imm(address));
                masm.raw().ldr(X30, X30.at(offset_of!(Extras, borrowed)));
                masm.bind(start);
                stub.emit(masm, instruction);
                masm.bind(end);
                masm.b(done);
                labels.push(places);
            }
            masm.bind(done);
            masm.fmov(D30.lane(1), X0);
            masm.mov(X0, imm(address));
            masm.raw().str(X1, X0.at(offset_of!(Extras, borrowed)));
            masm.mrs(X1, SysReg::FPCR);
            masm.raw().str(X1, X0.at(offset_of!(Extras, fpcr)));
            masm.mrs(X1, SysReg::FPSR);
            masm.raw().str(X1, X0.at(offset_of!(Extras, fpsr)));
            masm.msr(SysReg::FPCR, XZR);
            masm.raw().ldr(X1, X0.at(offset_of!(Extras, borrowed)));
            masm.fmov(X0, D30.lane(1));
        });

        let options = Options::new(crate::processor::target())
            .without(Check::LandingPads)
            .without(Check::BelowStackPointer)
            .without(Check::PlatformRegister);
        let (mut sim, code, base) = (Simulator::new(options), program.code(), program.address());
        sim.install_at(code, base, Protection::ReadExecute).unwrap();
        sim.map(address, MEMORY_BYTES, Protection::ReadWrite)
            .unwrap();
        let address_of = |label| base + code.offset_of(label).unwrap() as u64;
        Self {
            places: labels.iter().map(|labels| labels.map(address_of)).collect(),
            program,
            extras,
            sim,
        }
    }

    pub fn addresses(&self, stub: usize) -> Addresses {
        Addresses {
            instruction: self.places[stub][2],
            memory: self.extras.as_ptr().addr() as u64,
        }
    }

    /// # Safety
    ///
    /// From this state the stub must reach its end, and touch only its memory.
    pub unsafe fn execute(&self, stub: usize, before: &World) -> World {
        self.extras.set(Extras {
            memory: before.memory,
            entry: self.places[stub][0],
            borrowed: before.registers.x[30],
            fpcr: before.fpcr,
            fpsr: before.fpsr,
        });
        // SAFETY: the caller's promise.
        let registers = unsafe { self.program.run(&before.registers) };
        let extras = self.extras.get();
        World {
            registers,
            fpcr: extras.fpcr,
            fpsr: extras.fpsr,
            memory: extras.memory,
        }
    }

    pub fn simulate(&mut self, stub: usize, before: &World) -> Result<World, Fault> {
        let ([_, start, _, end], memory) = (self.places[stub], self.addresses(stub).memory);
        let (sim, all) = (&mut self.sim, RegList::from_masks(!0, !0));
        sim.start(start, ())?;
        let mut bytes = before.memory.map(u128::to_le_bytes);
        sim.write(memory, bytes.as_flattened()).unwrap();
        let registers = sim.registers_mut();
        for (register, value) in all.general().zip(before.registers.x) {
            registers.set(register, value);
        }
        for (register, value) in all.vector().zip(before.registers.v) {
            registers.set_vector(register, value);
        }
        registers.set(SP, before.registers.sp);
        registers.set_nzcv(before.registers.flags());
        registers.set_fpcr(before.fpcr as u32);
        registers.set_fpsr(before.fpsr as u32);

        while sim.registers().pc() != end {
            sim.step()?;
        }

        let (mut after, registers) = (before.registers.clone(), sim.registers());
        for (register, value) in all.general().zip(&mut after.x) {
            *value = registers.get(register);
        }
        for (register, value) in all.vector().zip(&mut after.v) {
            *value = registers.vector(register);
        }
        after.sp = registers.get(SP);
        after.set_flags(registers.nzcv());
        // As a `Program` does, report no change to the upper half of v30.
        after.v[30] = after.v[30] << 64 >> 64 | before.registers.v[30] >> 64 << 64;
        sim.read(memory, bytes.as_flattened_mut()).unwrap();
        Ok(World {
            registers: after,
            fpcr: registers.fpcr().into(),
            fpsr: registers.fpsr().into(),
            memory: bytes.map(u128::from_le_bytes),
        })
    }
}
