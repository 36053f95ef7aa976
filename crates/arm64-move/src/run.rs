//! The words to be moved, and the caller's choices.

use alloc::vec::Vec;

use arm64_asm::prelude::*;
use arm64_disasm::Instruction;
use arm64_disasm::effects::RegisterSet;

use crate::plan::{self, Action, Step};
use crate::source::{Source, falls_through};
use crate::write::Writer;
use crate::{Error, ErrorKind, FarJump, checks, sequences};

/// Consecutive words of machine code, which execution enters at the first.
///
/// A hook may overwrite them: the moved code does not read them at their original address or go back
/// into them, unless through a pointer that it is given or loads. The [crate's page](crate) says what
/// becomes of each instruction.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// The run, and after it any words that stay.
    all: Source<'a>,
    count: usize,
    scratch: RegList,
    far_jump: FarJump,
}

/// What a run becomes, once nothing stands against moving it.
struct Plan<'a> {
    source: Source<'a>,
    steps: Vec<Step>,
    /// Whether execution can go on after the last word.
    falls_off: bool,
    far: Option<(XReg, FarJump)>,
}

impl<'a> Run<'a> {
    /// The most words that a run may have: 4 MiB of code.
    pub const MAX_WORDS: usize = 1 << 20;

    /// All of `words`, of which the first came from `address`.
    pub fn new(words: &'a [u32], address: u64) -> Self {
        Self::start_of(words, address, words.len())
    }

    /// The first `count` words of a `function` at `address`, which a hook is to overwrite.
    ///
    /// Moving them is an error if the function is shorter, or if the rest of it branches to them or
    /// reads them. It may call the first word, and then goes through the hook as any caller does.
    /// Prefer this to [`new`](Self::new) where the function's size is known.
    pub fn start_of(function: &'a [u32], address: u64, count: usize) -> Self {
        Self {
            all: Source {
                words: function,
                address,
            },
            count,
            scratch: RegList::EMPTY,
            far_jump: FarJump::default(),
        }
    }

    /// Names the general registers that may be overwritten: nothing needs the values that they have
    /// when the run starts, or that a call in it leaves in them. At the start of a C function, those
    /// include x16 and x17.
    ///
    /// At most one is used, and never x30 or one that the run reads or writes. By default there is none,
    /// which is enough for a run that stays inside until it returns and loads no vector literal.
    #[must_use]
    pub fn scratch(self, registers: impl Into<RegList>) -> Self {
        let scratch = registers.into();
        Self { scratch, ..self }
    }

    /// Chooses how to go to an address beyond the reach of `b`.
    #[must_use]
    pub fn far_jump(self, far_jump: FarJump) -> Self {
        Self { far_jump, ..self }
    }

    /// Code that does at any address what the run does at its own.
    ///
    /// If `target` has BTI it starts with `bti c`, so that it can be called through a pointer.
    ///
    /// # Errors
    ///
    /// See [`ErrorKind`].
    pub fn assemble(&self, target: Target) -> Result<Code, Error> {
        let mut asm = Assembler::new(target);
        if asm.has_feature(Feature::Bti) {
            asm.bti(Bti::C);
        }
        self.emit(&mut asm)?;
        Ok(asm
            .finish()
            .expect("a checked plan has only valid instructions, all in reach"))
    }

    /// Emits the moved run into an open assembler, after any code of yours. Execution never falls
    /// out of it into what is emitted next.
    ///
    /// # Errors
    ///
    /// See [`ErrorKind`]. Nothing is emitted then.
    #[track_caller]
    pub fn emit(&self, asm: &mut impl Emitter) -> Result<(), Error> {
        self.plan(asm.target())?.write(asm, false, |_, _, _| {})
    }

    /// As [`emit`](Self::emit), and calls `before` ahead of each instruction that can execute, with
    /// its original address. Branches to the instruction arrive at what `before` emits.
    ///
    /// That code must keep the flags and every register that the run uses. If those include x16 or
    /// x17, which macros overwrite, and it does so without having saved them, `finish` fails. A
    /// landing pad at the run's start stays in front.
    ///
    /// `before` is not called where nothing may come between:
    /// after `movprfx`, inside a memory copy or fill, and from an exclusive load to its store.
    ///
    /// # Errors
    ///
    /// See [`ErrorKind`]. Nothing is emitted then.
    #[track_caller]
    pub fn emit_with<E: Emitter>(
        &self,
        asm: &mut E,
        before: impl FnMut(&mut E, u64, &Instruction),
    ) -> Result<(), Error> {
        self.plan(asm.target())?.write(asm, true, before)
    }

    /// The run, and the words that stay.
    fn split(&self) -> Result<(Source<'a>, Source<'a>), ErrorKind> {
        let Source { words, address } = self.all;
        if self.count > Self::MAX_WORDS {
            return Err(ErrorKind::TooLarge);
        }
        if address % 4 != 0 {
            return Err(ErrorKind::Misaligned);
        }
        if address.checked_add(size_of_val(words) as u64).is_none() {
            return Err(ErrorKind::WrapsAround);
        }
        let (words, rest) = (words.split_at_checked(self.count)).ok_or(ErrorKind::TooShort)?;
        let run = Source { words, address };
        let rest = Source {
            words: rest,
            address: run.end(),
        };
        Ok((run, rest))
    }

    fn plan(&self, target: Target) -> Result<Plan<'a>, Error> {
        let (source, rest) =
            (self.split()).map_err(|kind| Error::new(kind, self.all.address, None))?;
        let reachable = source.reachable()?;
        let scratch = plan::free_register(&source, &reachable, self.scratch, target.platform())?;
        let mut steps = plan::steps(&source, &reachable, scratch)?;
        sequences::join_sequences(&source, &mut steps)?;
        checks::return_addresses(&self.all, &steps)?;
        checks::indirect_jumps(&source, &steps)?;
        checks::references_from(&rest, &source)?;
        if let Some(index) = checks::computed_reference(&self.all, &source) {
            let kind = match index < self.count {
                true => ErrorKind::AddressInside,
                false => ErrorKind::ReferenceFromOutside,
            };
            return Err(self.all.error(index, kind));
        }

        // A step that falls through is followed by another, unless it is the run's last word.
        let last = reachable.last().copied().unwrap_or(0);
        let falls_off = steps.is_empty() || falls_through(&source.decode(last)?);
        let jumps_far = self.far_jump != FarJump::Never;
        if jumps_far && scratch.is_none() {
            let leaves = |step: &&Step| matches!(step.action, Action::BranchOutside(_));
            if let Some(step) = steps.iter().find(leaves) {
                return Err(source.error(step.index, ErrorKind::NoScratchRegister));
            }
            if falls_off {
                return Err(source.error(last, ErrorKind::NoWayBack));
            }
        }
        Ok(Plan {
            source,
            steps,
            falls_off,
            far: scratch
                .filter(|_| jumps_far)
                .map(|one| (one, self.far_jump)),
        })
    }
}

impl Plan<'_> {
    #[track_caller]
    fn write<E: Emitter>(
        &self,
        asm: &mut E,
        is_instrumented: bool,
        mut before: impl FnMut(&mut E, u64, &Instruction),
    ) -> Result<(), Error> {
        let Self { source, steps, .. } = self;
        let mut writer = Writer::new(asm, source.words, steps, self.far, is_instrumented);
        let mut used = RegisterSet::EMPTY;
        for step in steps {
            let effects = source.decode(step.index)?.effects();
            used |= effects.reads() | effects.writes();
        }
        for step in steps {
            let instruction = source.decode(step.index)?;
            writer.arrive(step.index);
            if is_instrumented && !step.is_joined {
                if step.index == 0 {
                    writer.repeat_landing_pad(&instruction);
                }
                let start = writer.asm.offset();
                before(writer.asm, source.address_of(step.index), &instruction);
                writer.check_instrumentation(start, used);
            }
            writer.replace(&instruction, &step.action);
        }
        if self.falls_off {
            writer.jump(source.end());
        }
        writer.finish();
        Ok(())
    }
}
