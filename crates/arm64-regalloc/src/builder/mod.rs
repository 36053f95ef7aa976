//! The builder's state and settings, and the way from what it has recorded to `Code`.

mod calls;
mod cold;
mod composite;
mod emitter;
mod entry;
mod forms;
mod macros;
mod moves;
mod passing;
mod pinned;
mod record;
mod registers;
mod run;
mod slots;
pub(crate) mod widened;
mod words;

use alloc::vec::Vec;
use core::fmt::{self, Display};
use core::panic::Location;

use arm64_asm::internal::{Sink, SourceLine};
use arm64_asm::prelude::*;
use arm64_asm::{Error, ErrorKind};
use arm64_masm::{AnyReg, MacroAssembler, TrapStub, Value};
pub use cold::Cold;
use record::Open;
use run::OpenRun;

use crate::allocate::Allocator;
use crate::analysis::Analysis;
use crate::convention::{Layout, Prototype};
use crate::emit::{self, Function};
use crate::physical::{Physical, Set};
use crate::pins::Declared;
use crate::program::{LIMIT, Program, Refusal, Unit};

/// Builds a function from instructions and macros on virtual registers.
///
/// It has every method of the [`Assembler`], and takes any constant, offset and distance as the
/// [`MacroAssembler`] does. Nothing is emitted until [`finish`](Self::finish), which allocates the
/// registers and makes the frame.
///
/// ```
/// use arm64_regalloc::prelude::*;
///
/// let mut f = FunctionBuilder::new(Target::linux(), Signature::new([CType::I64], CType::I64));
/// let (number, square) = (f.argument(0), f.new_x());
/// f.mul(square, number, number);
/// f.return_value(square);
/// assert_eq!(f.finish()?.bytes().len(), 8);
/// # Ok::<(), arm64_regalloc::Error>(())
/// ```
#[derive(Debug)]
pub struct FunctionBuilder {
    /// While the function is recorded, this only makes labels and symbols, and keeps the error.
    masm: MacroAssembler,
    pub(crate) program: Program,
    settings: Settings,
    open: Open,
    run: OpenRun,
    own: entry::Own,
    /// The callee's, during a call.
    layout: Layout,
    values: Vec<Value>,
    /// The operands of the pinned code that is being recorded.
    declared: Vec<Declared>,
    /// The variables that a call has in fixed registers, with the flags of their mentions.
    fixed: Vec<(AnyReg, Physical, u8)>,
    pub(crate) cold_units: Vec<Unit>,
    stubs: cold::Stubs,
    pub(crate) entry: Label,
    exports: Vec<(Label, &'static Location<'static>)>,
    source: SourceLine,
    prologue_source: SourceLine,
    pub(crate) is_finished: bool,
    analysis: Analysis,
    allocator: Allocator,
    emission: emit::Lists,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub allocatable: Set,
    pub reserved: Set,
    pub has_landing_pad: bool,
    pub signs_return: bool,
    pub keeps_frame: bool,
    pub overflow_stub: Option<TrapStub>,
    pub has_stack_maps: bool,
    pub annotates: bool,
}

impl FunctionBuilder {
    /// Begins a function of type `prototype`: a [`Signature`](arm64_masm::Signature) for one that C
    /// can call, or a [`FunctionType`](crate::FunctionType).
    #[track_caller]
    pub fn new(target: Target, prototype: impl Prototype) -> Self {
        let mut masm = MacroAssembler::new(target);
        masm.buffer_mut().hide_offsets();
        let mut builder = Self {
            program: Program::default(),
            settings: Settings {
                allocatable: Set::from(masm.allocatable_registers()) | Set::PREDICATES,
                reserved: Set::EMPTY,
                has_landing_pad: false,
                signs_return: false,
                keeps_frame: false,
                overflow_stub: None,
                has_stack_maps: false,
                annotates: false,
            },
            open: Open::new(target),
            run: OpenRun::NONE,
            own: entry::Own::default(),
            layout: Layout::default(),
            values: Vec::new(),
            declared: Vec::new(),
            fixed: Vec::new(),
            cold_units: Vec::new(),
            stubs: cold::Stubs::default(),
            entry: masm.label(),
            exports: Vec::new(),
            source: SourceLine::NONE,
            prologue_source: SourceLine::NONE,
            is_finished: false,
            analysis: Analysis::default(),
            allocator: Allocator::default(),
            emission: emit::Lists::default(),
            masm,
        };
        builder.reset(prototype);
        builder
    }

    /// Forgets the function, its registers, its labels and any error, and begins another. The
    /// memory and the settings are kept.
    #[track_caller]
    pub fn reset(&mut self, prototype: impl Prototype) {
        prototype.lay_out(self.target().platform(), &mut self.own.layout);
        self.begin_function();
    }

    #[track_caller]
    fn begin_function(&mut self) {
        self.masm.reset();
        self.program.clear();
        self.program.first_code = registers::fresh_codes();
        self.open.clear();
        self.run.clear();
        self.cold_units.clear();
        self.stubs.clear();
        self.exports.clear();
        self.entry = self.masm.label();
        (self.source, self.prologue_source) = (SourceLine::NONE, SourceLine::NONE);
        self.is_finished = false;
        self.enter();
    }

    /// The label before the prologue: to [`export`](Emitter::export), or for the function to call
    /// itself.
    #[inline]
    pub fn entry(&self) -> Label {
        self.entry
    }

    /// Allocates the registers and emits the function. To make another, [`reset`](Self::reset).
    ///
    /// # Errors
    ///
    /// The first error, with the line that caused it. It stays until `reset`.
    #[track_caller]
    pub fn finish(&mut self) -> Result<Code, Error> {
        let mut code = Code::default();
        self.finish_into(&mut code).map(|()| code)
    }

    /// As [`finish`](Self::finish), but replaces `code` and goes on with its memory. A compiler
    /// that reuses one builder and one `Code` soon allocates next to nothing.
    ///
    /// # Errors
    ///
    /// As for `finish`; `code` is then unchanged.
    #[track_caller]
    pub fn finish_into(&mut self, code: &mut Code) -> Result<(), Error> {
        self.open.location = Location::caller();
        if core::mem::replace(&mut self.is_finished, true) {
            let message = "the function is finished already; begin the next with `reset`";
            self.fail(ErrorKind::UnbalancedScope, format_args!("{message}"));
        }
        self.end_recording();
        if self.error().is_none() {
            if let Err(refusal) = self.allocate() {
                self.open.location = self.program.location(refusal.position);
                let source = self
                    .buffer()
                    .source_text(self.program.source_at(refusal.position));
                let source =
                    source.map(|(file, line)| alloc::format!(" (compiling {file}:{line})"));
                let (message, source) = (refusal.message, source.unwrap_or_default());
                self.fail(refusal.kind, format_args!("{message}{source}"));
            }
        }
        if let Some(error) = self.error() {
            return Err(error.clone());
        }
        let function = Function {
            program: &mut self.program,
            allocation: &self.allocator.output,
            settings: &self.settings,
            entry: self.entry,
            source: self.prologue_source,
            preserved: self.own.layout.preserved,
        };
        emit::finish(
            function,
            &mut self.masm,
            &mut self.emission,
            code,
            self.open.location,
        )
    }

    fn end_recording(&mut self) {
        self.masm.buffer_mut().check_scopes();
        let location = self.open.location;
        self.check_arguments();
        self.check_saving_code();
        self.open.location = location;
        self.end_with_barrier("end");
        self.program.first_cold = self.program.units.len() as u32;
        self.program.units.append(&mut self.cold_units);
        if self.program.items.len() > LIMIT {
            let message = "the function passes the limit of 2^24 instructions";
            self.fail(ErrorKind::TooLarge, format_args!("{message}"));
        }
    }

    fn allocate(&mut self) -> Result<(), Refusal> {
        let Settings { reserved, .. } = self.settings;
        let allocatable = self.settings.allocatable - reserved - self.program.named;
        let pool = self.own.pool(allocatable);
        self.analysis.run(&mut self.program, &pool)?;
        self.check_exports();
        self.check_convention_against(reserved);
        let (program, analysis) = (&mut self.program, &mut self.analysis);
        let annotates = self.settings.annotates;
        (self.allocator).run(program, analysis, &pool, &mut self.masm, annotates)
    }

    /// Records an error of the kind [`InvalidOperand`](ErrorKind::InvalidOperand), unless there is
    /// an earlier one, as [`MacroAssembler::refuse`] does.
    #[cold]
    #[track_caller]
    pub fn refuse(&mut self, message: impl Display) {
        self.check_arguments();
        self.masm.refuse(message);
    }

    /// Records an error of the call that is being recorded.
    #[cold]
    fn fail(&mut self, kind: ErrorKind, message: fmt::Arguments<'_>) {
        self.check_arguments();
        (self.masm.buffer_mut()).fail_at(kind, 0, self.open.location, message);
    }

    #[cold]
    fn reject(&mut self, message: fmt::Arguments<'_>) {
        self.fail(ErrorKind::InvalidOperand, message);
    }
}

/// The settings, which outlast [`reset`](Self::reset). Each holds for the whole function, wherever
/// in it the call is.
impl FunctionBuilder {
    /// Sets `registers` aside, as for a VM's context: they are never allocated, and never saved or
    /// restored. Instructions may name them. Every callee must keep them, or mean to change them.
    #[track_caller]
    pub fn reserve(&mut self, registers: impl Into<RegList>) {
        let registers = registers.into();
        if registers.has_virtual() || !(Set::from(registers) & Set::SCRATCH).is_empty() {
            return self.refuse("x16, x17, v31 and virtual registers cannot be reserved");
        }
        if !(Set::from(registers) & self.own.restored).is_empty() {
            return self.refuse(
                "the function has a return that restores this register; `reserve` it before that",
            );
        }
        self.settings.reserved |= registers.into();
    }

    /// Allocates only these general and vector registers, less any that are reserved or named. Those
    /// that a [`MacroAssembler`] does not count as
    /// [allocatable](MacroAssembler::allocatable_registers) are left out.
    #[track_caller]
    pub fn set_allocatable(&mut self, registers: impl Into<RegList>) {
        let registers = registers.into();
        if registers.has_virtual() {
            return self.refuse("`set_allocatable` takes only physical registers");
        }
        let possible = registers & self.masm.allocatable_registers();
        self.settings.allocatable = Set::from(possible) | Set::PREDICATES;
    }

    /// Whether the function begins with `bti c`, so that it can be called through a register in
    /// BTI-guarded pages.
    pub fn set_landing_pad(&mut self, is_on: bool) {
        self.settings.has_landing_pad = is_on;
    }

    /// Whether a function that has a frame signs its return address.
    pub fn set_signed_return(&mut self, is_on: bool) {
        self.settings.signs_return = is_on;
    }

    /// Whether the function has a frame even if it needs none, for a profiler or a stack walk.
    pub fn set_frame_kept(&mut self, is_on: bool) {
        self.settings.keeps_frame = is_on;
    }

    /// Makes the prologue of a function that has a frame a [trap site](Emitter::trap_site), so that a
    /// stack overflow goes to `stub`. There sp and x29 are unknown, so it cannot lead to a label.
    #[track_caller]
    pub fn set_stack_overflow_stub(&mut self, stub: Option<TrapStub>) {
        if stub.is_some_and(|stub| stub.parts().0.is_some()) {
            return self.refuse("the stub for a stack overflow cannot go on in the function");
        }
        self.settings.overflow_stub = stub;
    }

    /// Whether each call has a stack map even if the function has no
    /// [references](Self::declare_reference), for a collector that expects one in every frame.
    pub fn set_stack_maps(&mut self, is_on: bool) {
        self.settings.has_stack_maps = is_on;
    }

    /// Whether the code has each instruction from before allocation as a comment, and says what
    /// each spill, reload and move is for.
    pub fn set_annotations(&mut self, is_on: bool) {
        self.settings.annotates = is_on;
    }

    /// Changes settings of the macro assembler that emits the function, such as debug code or the
    /// workarounds for errata. It is an error to emit, or to choose other scratch registers or
    /// another stack pointer.
    #[track_caller]
    pub fn configure<T>(&mut self, configure: impl FnOnce(&mut MacroAssembler) -> T) -> T {
        let registers = self.masm.allocatable_registers();
        let result = configure(&mut self.masm);
        let scratch = self.masm.free_scratch();
        let is_unchanged = self.masm.allocatable_registers() == registers
            && Set::from(scratch) == Set::SCRATCH
            && self.masm.offset() == 0;
        if !is_unchanged {
            self.refuse(
                "`configure` may neither emit, nor change the scratch registers or the stack pointer",
            );
            // The settings would outlast the error.
            self.masm.set_scratch_registers(Set::SCRATCH.list());
            self.masm.set_stack_pointer(SP);
        }
        result
    }
}
