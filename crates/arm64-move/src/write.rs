//! Emitting the steps of a plan, and after them a trampoline for each address that they branch to.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use arm64_asm::internal::{Room, effects_of_word, forms, reference_of_word};
use arm64_asm::operand::Operand;
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, Reference, RelocationKind, RelocationTarget};
use arm64_disasm::effects::{Flow, RegisterSet};
use arm64_disasm::{Emit, Instruction, Mnemonic};

use crate::plan::{Action, CONSTANT_BYTES, Step};

/// How moved code goes to an original address that is more than 128 MiB away.
///
/// Each such jump or call becomes a plain `b` or `bl` if the code is placed within reach. That
/// works under every kind of branch protection, so the choice matters only beyond it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FarJump {
    /// By `ret` through a scratch register. It needs no landing pad, so it can enter the middle of
    /// a function that BTI guards. It faults in a thread that has a guarded control stack.
    #[default]
    Ret,
    /// By `br` through a scratch register. It works with a guarded control stack and is predicted
    /// better, but faults where BTI guards the original code.
    Br,
    /// It does not, and needs no scratch register for jumps. Placing the code out of reach is an
    /// error.
    Never,
}

/// A `b`, the address and the jump.
const EXIT_BYTES: usize = 4 + CONSTANT_BYTES + 4;

/// The way to one address outside the run.
#[derive(Default)]
struct Exit {
    /// A `b` to the address, for conditional branches, which do not reach as far.
    veneer: Option<Label>,
    /// Where a `b` or `bl` goes if the address is out of its reach.
    trampoline: Option<Label>,
}

pub struct Writer<'a, E> {
    pub asm: &'a mut E,
    words: &'a [u32],
    /// The register and the instruction of far jumps, if there are any.
    far: Option<(XReg, FarJump)>,
    /// An upper bound on the size of all that is emitted, if there is one.
    max_bytes: Option<usize>,
    /// The label of each word that a branch inside the run goes to.
    labels: BTreeMap<usize, Label>,
    exits: BTreeMap<u64, Exit>,
}

impl<'a, E: Emitter> Writer<'a, E> {
    pub fn new(
        asm: &'a mut E,
        words: &'a [u32],
        steps: &[Step],
        far: Option<(XReg, FarJump)>,
        is_instrumented: bool,
    ) -> Self {
        let (mut labels, mut max_bytes) = (BTreeMap::new(), 4 + EXIT_BYTES);
        for step in steps {
            max_bytes += step.action.max_bytes();
            match step.action {
                Action::BranchInside(index) => {
                    _ = labels.entry(index).or_insert_with(|| asm.label())
                }
                Action::BranchOutside(_) => max_bytes += EXIT_BYTES,
                _ => {}
            }
        }
        Self {
            asm,
            words,
            far,
            max_bytes: (!is_instrumented).then_some(max_bytes),
            labels,
            exits: BTreeMap::new(),
        }
    }

    /// Makes the branches to the word at `index` arrive at what is emitted next.
    #[track_caller]
    pub fn arrive(&mut self, index: usize) {
        if let Some(&label) = self.labels.get(&index) {
            self.asm.bind(label);
        }
    }

    /// If an indirect branch may land on `instruction`, lets it land here.
    #[track_caller]
    pub fn repeat_landing_pad(&mut self, instruction: &Instruction) {
        match instruction.mnemonic() {
            Mnemonic::Bti => self.act(instruction, &Action::Copy),
            Mnemonic::Paciasp | Mnemonic::Pacibsp => self.asm.bti(Bti::C),
            _ => {}
        }
    }

    /// Reports it if the user's code from `start` on loses a scratch register of the macros that is
    /// among the `used` ones. What is read first may have been saved.
    #[track_caller]
    pub fn check_instrumentation(&mut self, start: usize, used: RegisterSet) {
        let buffer = self.asm.buffer_mut();
        for register in [IP0, IP1].into_iter().filter(|&one| used.contains(one)) {
            let first_use = (buffer.instructions_from(start as u32))
                .map(|(_, word)| effects_of_word(word))
                .find(|effects| (effects.reads() | effects.writes()).contains(register));
            if first_use.is_some_and(|effects| !effects.reads().contains(register)) {
                buffer.fail(
                    ErrorKind::InvalidOperand,
                    format_args!(
                        "the instrumentation overwrites {register}, which the run uses: save it, \
                         or choose other scratch registers"
                    ),
                );
            }
        }
    }

    /// Emits what takes the place of `instruction`.
    #[track_caller]
    pub fn replace(&mut self, instruction: &Instruction, action: &Action) {
        // The original may test for a feature before it uses it, so the target need not have it.
        let mut alternatives = instruction.requirement().alternatives();
        let is_allowed = |all: &[Feature]| all.iter().all(|&one| self.asm.has_feature(one));
        let lacking = match alternatives.clone().any(is_allowed) {
            true => &[],
            false => alternatives.next().unwrap_or_default(),
        };
        let mut scopes = Vec::new();
        for &feature in lacking {
            scopes.push(self.asm.begin_feature(feature));
        }
        self.act(instruction, action);
        while let Some(scope) = scopes.pop() {
            self.asm.end_feature(scope);
        }
    }

    #[track_caller]
    fn act(&mut self, instruction: &Instruction, action: &Action) {
        match *action {
            Action::Copy => self
                .asm
                .emit(instruction.mnemonic(), instruction.operands()),
            Action::BranchInside(index) => self.branch(instruction, self.labels[&index]),
            Action::BranchOutside(address) => match instruction.effects().flow() {
                Flow::Jump => self.jump(address),
                Flow::Call => self.leave(forms::BL_DESTINATION.encodings[0].bits, address),
                _ => {
                    let veneer = &mut self.exits.entry(address).or_default().veneer;
                    let veneer = *veneer.get_or_insert_with(|| self.asm.label());
                    self.branch(instruction, veneer);
                }
            },
            Action::Constant(register, value) => self.constant(register, value),
            Action::Access(base, address) => {
                self.constant(base, address);
                self.emit_with_last(instruction, base.at(0).into());
            }
            Action::LoadCopy(ref indices) => {
                let (literal, next) = (self.asm.label(), self.asm.label());
                self.emit_with_last(instruction, literal.into());
                self.asm.b(next);
                self.asm.bind(literal);
                for &word in &self.words[indices.clone()] {
                    self.asm.data_u32(word);
                }
                self.asm.bind(next);
            }
            Action::Authenticate(mnemonic, register, address) => {
                self.constant(register, address);
                self.asm.emit(mnemonic, &[register.into()]);
            }
        }
    }

    /// Emits `instruction` with `last` in place of its destination.
    #[track_caller]
    fn emit_with_last(&mut self, instruction: &Instruction, last: Operand) {
        let mut operands = instruction.operands().to_vec();
        operands.pop();
        operands.push(last);
        self.asm.emit(instruction.mnemonic(), &operands);
    }

    /// Emits the branch `instruction` to `label`, however far that turns out to be.
    #[track_caller]
    fn branch(&mut self, instruction: &Instruction, label: Label) {
        let reference = reference_of_word(instruction.word());
        let reach = reference.map_or(0, |field| *field.reach().end());
        let is_in_reach = self.max_bytes.is_some_and(|bytes| bytes as i64 <= reach);
        if is_in_reach || reference == Some(Reference::Branch26) {
            return self.emit_with_last(instruction, label.into());
        }
        // Not every condition has an opposite, so the branch stays and skips a jump.
        let (taken, next) = (self.asm.label(), self.asm.label());
        self.emit_with_last(instruction, taken.into());
        self.asm.b(next);
        self.asm.bind(taken);
        self.asm.b(label);
        self.asm.bind(next);
    }

    /// Puts `value` into `register` without touching memory or the flags.
    #[track_caller]
    fn constant(&mut self, register: XReg, value: u64) {
        self.asm.movz(register, imm(value as u16));
        for shift in [16, 32, 48] {
            let part = (value >> shift) as u16;
            if part != 0 {
                self.asm.movk(register, imm(part).lsl(shift));
            }
        }
    }

    /// Jumps to `address`, outside the run.
    #[track_caller]
    pub fn jump(&mut self, address: u64) {
        self.leave(forms::B_DESTINATION.encodings[0].bits, address);
    }

    /// Emits the `b` or `bl` in `word`, to `address` or else to its trampoline.
    ///
    /// It writes to the buffer itself, as the macro assembler would bring a trampoline of its own,
    /// which overwrites x16 or x17 and needs a landing pad.
    #[track_caller]
    fn leave(&mut self, word: u32, address: u64) {
        let trampoline = self.far.map(|_| {
            let trampoline = &mut self.exits.entry(address).or_default().trampoline;
            *trampoline.get_or_insert_with(|| self.asm.label())
        });
        self.asm.make_room(Room::Instruction(word));
        let buffer = self.asm.buffer_mut();
        let (at, target) = (buffer.cursor(), RelocationTarget::Absolute(address));
        match trampoline.and_then(|label| buffer.index_of(label)) {
            Some(label) => {
                buffer.add_relocation(at, RelocationKind::Shortcut26, target);
                buffer.force_put_reference(word, Reference::Branch26, label);
            }
            None => {
                buffer.add_relocation(at, RelocationKind::Field(Reference::Branch26), target);
                buffer.force_put(word);
            }
        }
    }

    /// Emits the veneers and the trampolines.
    #[track_caller]
    pub fn finish(mut self) {
        let exits = self.exits.iter();
        let veneers = exits.filter_map(|(&address, exit)| Some((address, exit.veneer?)));
        for (address, veneer) in Vec::from_iter(veneers) {
            self.asm.bind(veneer);
            self.jump(address);
        }
        for (address, exit) in core::mem::take(&mut self.exits) {
            if let (Some(trampoline), Some((register, jump))) = (exit.trampoline, self.far) {
                self.asm.bind(trampoline);
                self.constant(register, address);
                match jump {
                    FarJump::Br => self.asm.br(register),
                    _ => self.asm.ret_with(register),
                }
            }
        }
    }
}
