//! Code of the macro assembler that counts as one instruction.

use alloc::boxed::Box;
use core::panic::Location;

use arm64_masm::MacroAssembler;

use super::FunctionBuilder;
use crate::physical::{Physical, Set};
use crate::pins::{Declaration, Pins};
use crate::program::{Closure, Constraints, Emit, Op, Unit, UnitKind};

impl FunctionBuilder {
    /// Runs any code of the macro assembler, such as a VM's macros, as one instruction.
    ///
    /// `pins` says what it does with each operand: [`reads`](crate::reads),
    /// [`writes`](crate::writes) or [`changes`](crate::changes) it, or jumps to it if it is a label.
    /// During `finish`, `emit` gets the same operands with their physical registers.
    ///
    /// The code may use the scratch registers, the flags and what it [`clobbers`](crate::clobbers).
    /// It is an error if it leaves sp elsewhere, writes another register without having stored it
    /// first, or jumps to a label of the function that it was not given.
    ///
    /// ```
    /// # use arm64_regalloc::prelude::*;
    /// # let mut f = FunctionBuilder::new(Target::linux(), Signature::new([CType::I64], CType::I64));
    /// let (pointer, value) = (f.argument(0), f.new_x());
    /// f.pinned((writes(value), reads(pointer)), |masm, (value, pointer)| {
    ///     masm.with_scratch(|masm, untagged| {
    ///         masm.and(untagged, pointer, !7);
    ///         masm.ldr(value, untagged.at(0));
    ///     });
    /// });
    /// # f.return_value(value);
    /// # f.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn pinned<P: Pins>(
        &mut self,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.record_pinned("pinned", true, pins, emit);
    }

    /// As [`pinned`](Self::pinned), for code that calls. It may overwrite all that a C function may,
    /// its operands included, and the function's references may move meanwhile.
    ///
    /// Their stack map goes to the first macro, which must be the call. Other code pins
    /// [`live_references`](crate::live_references), and makes its own.
    #[track_caller]
    pub fn pinned_call<P: Pins>(
        &mut self,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.close_bundle();
        self.end_exclusive_loop();
        self.note_c_call(Unit::CALL);
        self.record_pinned("pinned_call", true, pins, emit);
    }

    /// Records one of the macro assembler's general macros.
    #[inline]
    #[track_caller]
    pub(super) fn sequence<P: Pins>(
        &mut self,
        name: &'static str,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.record_pinned(name, false, pins, emit);
    }

    #[inline]
    #[track_caller]
    fn record_pinned<P: Pins>(
        &mut self,
        name: &'static str,
        is_users: bool,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.open.location = Location::caller();
        let start = self.program.operands.len();
        let mut declaration = Declaration {
            builder: self,
            clobbered: Default::default(),
            makes_stack_maps: false,
        };
        pins.declare(&mut declaration);
        let emit: Emit = Box::new(|masm, resolution| emit(masm, pins.resolve(resolution)));
        declaration.finish(name, is_users, emit, start);
    }

    pub(super) fn add_closure(&mut self, name: &'static str, emit: Emit) -> Op {
        self.program.closures.push(Closure {
            name,
            emit: Some(emit),
            is_users: false,
            makes_stack_maps: false,
        });
        Op::Closure(self.program.closures.len() as u32 - 1)
    }
}

impl Declaration<'_> {
    /// Adds the instruction, whose operands are those from `start` on.
    fn finish(self, name: &'static str, is_users: bool, emit: Emit, start: usize) {
        let f = self.builder;
        let op = f.add_closure(name, emit);
        f.open.flags |= Unit::EARLY;
        if !is_users {
            return f.add_instruction(op, start, UnitKind::Plain);
        }
        let closure = f.program.closures.last_mut().expect("it was just added");
        (closure.is_users, closure.makes_stack_maps) = (true, self.makes_stack_maps);
        let clobbered = Set::from(self.clobbered);
        let is_reserved = !(clobbered & f.system_registers()).is_empty();
        if self.clobbered.has_virtual() || clobbered.contains(Physical::FP) || is_reserved {
            f.reject(format_args!(
                "`clobbers` takes neither a virtual register, x29, nor a register of the system"
            ));
        }
        if self.makes_stack_maps && f.open.flags & Unit::CALL == 0 {
            f.reject(format_args!("`live_references` is a pin for `pinned_call`"));
        }
        // The code may call a stub that keeps every register but x30.
        f.program.needs_frame = true;
        let constraints = f.add_constraints(Constraints {
            clobbered,
            ..Constraints::default()
        });
        f.add_instruction(op, start, UnitKind::Constrained(constraints));
    }
}
