//! Runs one macro, and checks where it goes, everything that it could have changed, and its marks.

use std::ops::Range;

use arm64_disasm::{Mnemonic, decode};
use arm64_masm::asm::operand::Operand;
use arm64_masm::prelude::*;
use arm64_tests::machine::{Program, State, target};

use crate::vm::{STATE, Vm};

/// Tells how the macro ended.
const EXIT: XReg = X15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    FallsThrough,
    Branches,
    Aborts,
}

/// A macro, assembled without and with debug code.
pub struct Probe<'a> {
    vm: &'a Vm,
    programs: [Program; 2],
    /// The registers that every run starts with.
    pinned: Vec<(XReg, u64)>,
}

/// The mark before `body`, or else the test's own after its preparations, is on each instruction
/// there that the disassembler gives an address, and on no other. Where a stub is called, the mark
/// is for that call instead, which may be in cold code.
#[track_caller]
fn assert_accesses_are_marked(code: &Code, body: Range<usize>) {
    let instruction_at = |offset: usize| {
        let word = code.bytes()[offset..].first_chunk().unwrap();
        decode(u32::from_le_bytes(*word)).unwrap()
    };
    let last = code.marks().last().unwrap();
    if last.offset() >= body.end && instruction_at(last.offset()).mnemonic() == Mnemonic::Bl {
        return;
    }
    let last_tag = last.tag();
    let mut accesses = Vec::new();
    let is_code = |offset: &usize| !code.data_ranges().any(|data| data.contains(offset));
    for offset in body.step_by(4).filter(is_code) {
        let instruction = instruction_at(offset);
        // The call of the abort handler has a `udf` after it.
        if instruction.mnemonic() == Mnemonic::Bl
            && instruction_at(offset + 4).mnemonic() != Mnemonic::Udf
        {
            return;
        }
        if matches!(instruction.operands().last(), Some(Operand::Mem(_))) {
            accesses.push(offset);
        }
    }
    let marks = code.marks().iter().filter(|mark| mark.tag() == last_tag);
    let marked: Vec<_> = marks.map(|mark| mark.offset()).collect();
    match accesses.is_empty() {
        true => assert_eq!(marked.len(), 1),
        false => assert_eq!(
            marked, accesses,
            "the offsets of the marks and of the accesses"
        ),
    }
}

impl Vm {
    /// `emit` gets the label to branch to.
    #[track_caller]
    pub fn probe(&self, emit: impl Fn(&mut MacroAssembler, Label)) -> Probe<'_> {
        let programs = [false, true].map(|is_debug| {
            let mut body = 0..0;
            let program = Program::try_new(MacroAssembler::new(target()), |masm| {
                let exits = [(); 3].map(|()| masm.label());
                let done = masm.label();
                masm.set_debug_code(is_debug);
                masm.set_abort_handler(Some(exits[Exit::Aborts as usize].into()));
                let start = masm.offset();
                masm.mark(0);
                emit(masm, exits[Exit::Branches as usize]);
                body = start..masm.offset();
                for (exit, label) in exits.into_iter().enumerate() {
                    masm.bind(label);
                    masm.mov(EXIT, imm(exit));
                    masm.b(done);
                }
                masm.bind(done);
            })
            .unwrap_or_else(|error| panic!("{:?}: {error}", self.flavor));
            assert_accesses_are_marked(program.code(), body);
            program
        });
        Probe {
            vm: self,
            programs,
            pinned: vec![(STATE, self.state())],
        }
    }

    /// A macro that does not branch.
    #[track_caller]
    pub fn straight(&self, emit: impl Fn(&mut MacroAssembler)) -> Probe<'_> {
        self.probe(|masm, _| emit(masm))
    }

    /// A macro that sets the flags, and a branch on `cond` after it.
    #[track_caller]
    pub fn condition(&self, cond: Cond, emit: impl Fn(&mut MacroAssembler)) -> Probe<'_> {
        self.probe(|masm, taken| {
            emit(masm);
            masm.b_cond(cond, taken);
        })
    }
}

impl Probe<'_> {
    pub fn pinning(mut self, registers: &[(XReg, u64)]) -> Self {
        self.pinned.extend(registers);
        self
    }

    /// A run from these registers, with junk in the others. They must be kept even if they are
    /// scratch registers.
    pub fn with<const N: usize>(&self, registers: [(XReg, u64); N]) -> Run<'_> {
        let mut before = self.vm.registers();
        for &(register, value) in self.pinned.iter().chain(&registers) {
            before.set(register, value);
        }
        Run {
            probe: self,
            expected: before.clone(),
            before,
            clobbered: RegList::from([X16, X17, EXIT]).with(V31)
                - RegList::from(registers.map(|input| input.0)),
            writes: Vec::new(),
            keeps_flags: false,
        }
    }
}

/// What a run must do. Whatever it does not mention must stay as it was, memory included.
#[must_use]
pub struct Run<'a> {
    probe: &'a Probe<'a>,
    before: State,
    expected: State,
    clobbered: RegList,
    writes: Vec<(u64, Vec<u8>)>,
    keeps_flags: bool,
}

impl Run<'_> {
    pub fn and_double(mut self, register: DReg, bits: u64) -> Self {
        self.before.v[usize::from(register.number())] = bits.into();
        self.gives_float(register, bits)
    }

    pub fn gives(mut self, register: XReg, value: u64) -> Self {
        self.expected.set(register, value);
        self.clobbered = self.clobbered.without(register);
        self
    }

    pub fn gives_float(mut self, register: DReg, bits: u64) -> Self {
        self.expected.v[usize::from(register.number())] = bits.into();
        self.clobbered = self.clobbered.without(register);
        self
    }

    pub fn clobbers(mut self, register: XReg) -> Self {
        self.clobbered = self.clobbered.with(register);
        self
    }

    pub fn clobbers_all(mut self, registers: RegList) -> Self {
        self.clobbered = self.clobbered | registers;
        self
    }

    pub fn writes(self, address: u64, value: u64) -> Self {
        self.writes_bytes(address, &value.to_le_bytes())
    }

    pub fn writes_bytes(mut self, address: u64, bytes: &[u8]) -> Self {
        self.writes.push((address, bytes.to_vec()));
        self
    }

    pub fn keeps_flags(mut self) -> Self {
        self.keeps_flags = true;
        self
    }

    #[track_caller]
    pub fn falls_through(self) {
        self.branches_if(false);
    }

    #[track_caller]
    pub fn branches(self) {
        self.branches_if(true);
    }

    #[track_caller]
    pub fn branches_if(self, is_taken: bool) {
        for program in &self.probe.programs {
            self.check(
                program,
                if is_taken {
                    Exit::Branches
                } else {
                    Exit::FallsThrough
                },
            );
        }
    }

    /// Falls through with `value` in `register`, or else branches with anything there.
    #[track_caller]
    pub fn yields(self, register: XReg, value: Option<u64>) {
        match value {
            Some(value) => self.gives(register, value).falls_through(),
            None => self.clobbers(register).branches(),
        }
    }

    /// Aborts with a message that has `cause`, even without debug code.
    #[track_caller]
    pub fn aborts(self, cause: &str) {
        for program in &self.probe.programs {
            self.check_abort(program, cause);
        }
    }

    /// With debug code, aborts with a message that has `cause`.
    #[track_caller]
    pub fn fails_assertion(self, cause: &str) {
        self.check_abort(&self.probe.programs[1], cause);
    }

    #[track_caller]
    fn check_abort(&self, program: &Program, cause: &str) {
        let (after, _) = self.execute(program, Exit::Aborts);
        let text = &program.code().bytes()[(after.get(X0) - program.address()) as usize..];
        let message = String::from_utf8_lossy(&text[..after.get(X1) as usize]);
        assert!(message.contains(cause), "{message}");
    }

    #[track_caller]
    fn check(&self, program: &Program, exit: Exit) {
        let vm = self.probe.vm;
        let (after, memory) = self.execute(program, exit);
        let mut expected = self.expected.clone();
        if !self.keeps_flags {
            expected.nzcv = after.nzcv;
        }
        after.assert_is(&expected, self.clobbered, &vm.flavor);

        let mut wanted = vm.snapshot();
        for (address, bytes) in &self.writes {
            wanted[(address - vm.start()) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        if memory != wanted {
            let words = memory.chunks(8).zip(wanted.chunks(8));
            let wrong: Vec<_> = words.enumerate().filter(|(_, (a, b))| a != b).collect();
            panic!("{:?}: (word, (actual, expected)): {wrong:x?}", vm.flavor);
        }
    }

    /// Returns the registers and the heap afterwards, and puts the heap back as it was.
    #[track_caller]
    fn execute(&self, program: &Program, exit: Exit) -> (State, Vec<u8>) {
        let vm = self.probe.vm;
        let original = vm.snapshot();
        // SAFETY: each test gives its macro the objects that it needs, and every exit leads to the
        // end of the body.
        let after = unsafe { program.run(&self.before) };
        let memory = vm.snapshot();
        vm.copy_in(vm.start(), &original);
        let actual = [Exit::FallsThrough, Exit::Branches, Exit::Aborts][after.get(EXIT) as usize];
        assert_eq!(
            actual,
            exit,
            "{:?}, from {:x?}",
            vm.flavor,
            &self.before.x[..5]
        );
        (after, memory)
    }
}
