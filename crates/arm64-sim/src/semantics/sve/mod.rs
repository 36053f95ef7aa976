//! SVE and SVE2.
//!
//! Operations read the vector length when they run, so code is decoded once for all lengths. They
//! are made in one of three ways, from the fastest to the most general:
//!
//! - [`arrays`] has a closure for each size of element, in which a segment is an array that the
//!   host's vector unit takes. It is for the instructions that loops spend their time on.
//! - [`elements`] calls a function for each element, which sees the segments that it lies in.
//! - The rest move elements between segments, and work on the registers directly.
//!
//! Sizes of elements are in bytes.

mod arrays;
mod compare;
mod counts;
mod elements;
pub(super) mod float;
mod guard;
pub(super) mod integer;
pub(super) mod memory;
mod moves;
pub(super) mod operands;
mod permute;
mod predicates;
mod prefix;
mod reduce;
mod whiles;

use arm64_asm::operand::Operand;
use arm64_asm::{Feature, FeatureSet};
use arm64_disasm::{Instruction, Mnemonic};

pub(crate) use prefix::check_prefix;

use super::{Operation, Site};
use crate::cpu::{Cpu, Registers};
use crate::fault_kind::{Trap, trap};
use crate::{FaultKind, Options};
use guard::Guard;
pub(super) use guard::watches;

/// The features whose instructions all have semantics here.
pub(crate) const FEATURES: FeatureSet = FeatureSet::of(&[
    Feature::Sve,
    Feature::Sve2,
    Feature::Sve2p1,
    Feature::F32Mm,
    Feature::F64Mm,
    Feature::SveB16B16,
    Feature::SveBitPerm,
    Feature::SveAes,
    Feature::SvePmull128,
    Feature::SveSha3,
    Feature::SveSm4,
]);

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    const GROUPS: [fn(&Context) -> Option<Operation>; 10] = [
        memory::compile,
        whiles::compile,
        counts::compile,
        compare::compile,
        moves::compile,
        permute::compile,
        predicates::compile,
        reduce::compile,
        float::compile,
        integer::compile,
    ];
    let context = Context::new(instruction, site);
    GROUPS.iter().find_map(|compile| compile(&context))
}

/// The instruction that is being compiled. Every operation on scalable registers is made through
/// this, which puts the [`Guard`] before it.
pub(super) struct Context<'a> {
    pub mnemonic: Mnemonic,
    pub operands: &'a [Operand],
    pub options: &'a Options,
    guard: Guard,
}

impl<'a> Context<'a> {
    pub fn new(instruction: &'a Instruction, site: Site<'a>) -> Self {
        Self {
            mnemonic: instruction.mnemonic(),
            operands: instruction.operands(),
            options: site.options,
            guard: Guard::of(instruction),
        }
    }

    pub fn name(&self) -> &'static str {
        self.mnemonic.as_str()
    }

    /// An operation on registers alone.
    pub fn compute(&self, run: impl Fn(&mut Registers) + 'static) -> Option<Operation> {
        self.access(
            #[inline(always)]
            move |cpu| {
                run(&mut cpu.registers);
                Ok(())
            },
        )
    }

    /// As [`compute`](Self::compute), for an instruction that is undefined if a vector has fewer
    /// than `bytes`.
    pub fn compute_if_length_holds(
        &self,
        bytes: usize,
        run: impl Fn(&mut Registers) + 'static,
    ) -> Option<Operation> {
        self.access(move |cpu| {
            require_length(&cpu.registers, bytes)?;
            run(&mut cpu.registers);
            Ok(())
        })
    }

    /// An operation that may reach memory, and fault.
    pub fn access(
        &self,
        run: impl Fn(&mut Cpu) -> Result<(), Trap> + 'static,
    ) -> Option<Operation> {
        let guard = self.guard;
        Some(super::access(move |cpu| {
            guard.pass(cpu)?;
            run(cpu)
        }))
    }
}

fn require_length(registers: &Registers, bytes: usize) -> Result<(), Trap> {
    match registers.vectors.length().bytes() < bytes {
        true => trap(FaultKind::Undefined),
        false => Ok(()),
    }
}
