//! Code ageing: a collector overwrites a function's prologue to learn whether it still runs.

use arm64_asm::internal::forms;
use arm64_asm::prelude::*;
use arm64_asm::{Error, Reference, UnwindStep};

use super::StackLayout;
use crate::MacroAssembler;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout};
use crate::words::{X, size_in};

const BYTES: usize = AgeSequences::BYTES;
/// Where the stub's address is in the old sequence.
const STUB_OFFSET: usize = 12;

/// The two prologues of a function, either of which can overwrite the other.
///
/// The *young* one builds a [frame](StackLayout). The *old* one jumps through x16 to a stub, with
/// x30 intact. The stub makes the function young again and resumes at its start; if it does that
/// with `ret`, the start needs no `bti`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AgeLayout {
    /// The stack pointer and the context.
    pub stack: StackLayout,
    /// The register that has the function.
    pub function: XReg,
    /// The register in which the stub gets the address of the sequence.
    pub start: XReg,
}

impl AgeLayout {
    /// The function in x1. The start goes into x0, and so replaces the number of arguments.
    pub const V8: Self = Self {
        stack: StackLayout::V8,
        function: X1,
        start: X0,
    };
}

impl Layout for AgeLayout {
    fn check(&self, check: &mut Check) {
        let Self {
            stack,
            function,
            start,
        } = *self;
        let mut taken = RegList::from([IP0, FP, LR, stack.stack_pointer, stack.context_or_zero()]);
        stack.check(check);
        for (name, register) in [
            ("AgeLayout::function", function),
            ("AgeLayout::start", start),
        ] {
            check.register(name, register);
            check.require(
                !taken.contains(register),
                format_args!("`{name}` is {register}, which the prologue needs for something else"),
            );
            taken = taken.with(register);
        }
    }
}

impl MacroAssembler {
    /// As [`enter_vm_frame`](Self::enter_vm_frame), in exactly [`AgeSequences::BYTES`].
    #[doc(alias = "EmitFrameSetupForCodeAgePatching")]
    #[track_caller]
    pub fn young_prologue(&mut self, ages: AgeLayout) {
        self.state_at_prologue(true);
        let layout = (ages, self.on_vm_stack(ages.stack));
        expand!(self, "young_prologue", layout, [], {
            let block = self.begin_exact_block(BYTES);
            self.enter_vm_frame(ages.stack, ages.function);
            if ages.stack.stack_pointer.is_sp() {
                self.nop();
                self.nop();
            }
            self.end_block(block);
        });
    }

    /// The prologue of a function that starts out old, and goes to the address `stub` when it is
    /// first called. What follows runs in the frame that the young one builds.
    #[doc(alias = "EmitCodeAgeSequence")]
    #[track_caller]
    pub fn old_prologue(&mut self, ages: AgeLayout, stub: u64) {
        let outer = self.state_at_prologue(true);
        let layout = (ages, self.on_vm_stack(ages.stack));
        expand!(self, "old_prologue", layout, [], {
            let block = self.begin_exact_block(BYTES);
            self.unwind(UnwindStep::Begin);
            self.raw.ldr(IP0, Relative(STUB_OFFSET as i64));
            self.raw.adr(ages.start, Relative(-4));
            self.raw.br(IP0);
            self.data_u64(stub);
            self.describe_frame();
            self.note_vm_frame(outer);
            self.end_block(block);
        });
    }
}

/// The bytes of both prologues, for a collector to recognise and to write.
///
/// No thread may be running a prologue while it is overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AgeSequences {
    young: [u8; BYTES],
    old: [u8; BYTES],
}

impl AgeSequences {
    /// The size of either prologue.
    pub const BYTES: usize = 20;

    /// Assembles them.
    ///
    /// # Errors
    ///
    /// If the layout is inconsistent.
    #[track_caller]
    pub fn new(ages: AgeLayout) -> Result<Self, Error> {
        let mut masm = MacroAssembler::new(Target::linux());
        masm.set_stack_pointer(ages.stack.stack_pointer);
        masm.young_prologue(ages);
        masm.old_prologue(ages, 0);
        let code = masm.finish()?;
        let [young, old] =
            [0, BYTES].map(|start| core::array::from_fn(|i| code.bytes()[start + i]));
        Ok(Self { young, old })
    }

    /// The young prologue.
    pub fn young(&self) -> [u8; BYTES] {
        self.young
    }

    /// The old prologue that goes to `stub`. A VM may have a stub for each age.
    pub fn old(&self, stub: u64) -> [u8; BYTES] {
        let mut bytes = self.old;
        bytes[STUB_OFFSET..].copy_from_slice(&stub.to_le_bytes());
        bytes
    }

    /// Whether `code` starts with the young prologue.
    #[doc(alias = "IsYoungSequence")]
    pub fn is_young(&self, code: &[u8]) -> bool {
        code.starts_with(&self.young)
    }

    /// The address of the stub, if `code` starts with an old prologue.
    #[doc(alias = "IsCodeAgeSequence")]
    pub fn stub_of(&self, code: &[u8]) -> Option<u64> {
        let address = code.strip_prefix(&self.old[..STUB_OFFSET])?.first_chunk()?;
        Some(u64::from_le_bytes(*address))
    }
}

/// Where the literal is that the instruction `word` at `address` loads, if it is an `ldr` of an X
/// register from a literal: the first word of an old prologue, or a constant that a collector
/// updates.
#[doc(alias = "GetRelocatedValueLocation")]
pub fn literal_address(word: u32, address: u64) -> Option<u64> {
    (size_in(&forms::LDR_REG_DESTINATION, word) == Some(X))
        .then(|| address.wrapping_add_signed(Reference::Literal19.decode(word)))
}
