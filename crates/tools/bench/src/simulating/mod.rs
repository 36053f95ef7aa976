//! The workloads `simulate*`: the same words, run by our simulator and by a peer.

mod lua;
mod programs;
mod qemu;

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Result, ensure};
use arm64_masm::prelude::*;
use arm64_sim::{Protection, Simulator};

use crate::cpp::Library;
use crate::race::{Measurement, race};
pub use lua::{lua, profile_lua};
use programs::{BYTES, Program};

/// What our simulator has made of a program.
struct Run {
    code: Code,
    result: u64,
    /// In one call.
    instructions: u64,
    /// For each of them.
    nanoseconds: f64,
}

impl Run {
    fn of(program: Program, sim: &mut Simulator) -> Result<Self> {
        let mut masm = MacroAssembler::new(sim.target());
        program(&mut masm);
        let code = masm.finish()?;
        let function = sim.install(&code)?;
        let buffer = sim.allocate(&vec![0; BYTES], Protection::ReadWrite)?;
        let result = sim.call::<u64>(function, (buffer, BYTES))?;
        let instructions = sim.executed();
        let mut again = || assert_eq!(sim.call(function, (buffer, BYTES)).ok(), Some(result));
        let [nanoseconds] = race(instructions as usize, [&mut again]);
        Ok(Self {
            code,
            result,
            instructions,
            nanoseconds,
        })
    }

    /// Our time beside that of a peer's whole call, which must have the same result.
    fn beside(&self, peer: &'static str, result: &[u8], nanoseconds: f64) -> Result<Measurement> {
        ensure!(
            result == self.result.to_le_bytes(),
            "our result is {:#x}, and that of {peer} has the bytes {result:x?}",
            self.result
        );
        let each = nanoseconds / self.instructions as f64;
        Ok(Measurement {
            remark: format!("{} instructions", self.instructions),
            ..Measurement::new(peer, each, self.nanoseconds)
        })
    }

    fn beside_qemu(&self, program: Program, target: Target) -> Result<Measurement> {
        let (result, nanoseconds) = qemu::run(program, target)?;
        self.beside("qemu", &result.to_le_bytes(), nanoseconds)
    }

    fn beside_library(&self, library: Library, driver: &str) -> Result<Measurement> {
        let (nanoseconds, result) = library.run(driver, &BYTES.to_string(), self.code.bytes())?;
        self.beside(library.name(), &result, nanoseconds)
    }
}

fn beside_qemu(program: Program, target: Target) -> Result<Vec<Measurement>> {
    let ours = Run::of(program, &mut Simulator::new(target))?;
    Ok(vec![ours.beside_qemu(program, target)?])
}

pub fn simulate() -> Result<Vec<Measurement>> {
    let ours = Run::of(programs::sieve, &mut Simulator::new(Target::linux()))?;
    Ok(vec![
        ours.beside_library(Library::Vixl, "vixl_simulator")?,
        ours.beside_qemu(programs::sieve, Target::linux())?,
    ])
}

pub fn calls() -> Result<Vec<Measurement>> {
    beside_qemu(programs::fibonacci, Target::linux())
}

pub fn float() -> Result<Vec<Measurement>> {
    beside_qemu(programs::integral, Target::linux())
}

pub fn f32x4() -> Result<Vec<Measurement>> {
    beside_qemu(programs::f32x4, Target::linux())
}

pub fn i8x16() -> Result<Vec<Measurement>> {
    beside_qemu(programs::i8x16, Target::linux())
}

/// The one of two programs in which our ratio is worse. Vectors have 256 bits by default.
pub fn sve() -> Result<Vec<Measurement>> {
    let target = Target::linux().with(Feature::Sve2);
    let floats = beside_qemu(programs::scalable_floats, target)?.remove(0);
    let bytes = beside_qemu(programs::scalable_bytes, target)?.remove(0);
    let [of_floats, of_bytes] = [&floats, &bytes].map(|it| it.peer_ns / it.ours_ns);
    Ok(vec![Measurement {
        remark: format!("floats {of_floats:.2}, bytes {of_bytes:.2}"),
        ..if of_floats < of_bytes { floats } else { bytes }
    }])
}

pub fn hooked() -> Result<Vec<Measurement>> {
    let (mut sim, count) = (Simulator::new(Target::linux()), Rc::new(Cell::new(0_u64)));
    let counted = Rc::clone(&count);
    sim.add_instruction_hook(0..u64::MAX, move |_| counted.set(counted.get() + 1));
    let ours = Run::of(programs::sieve, &mut sim)?;
    ensure!(count.get() == sim.executed(), "our hook has missed some");
    Ok(vec![ours.beside_library(Library::Unicorn, "unicorn")?])
}
