//! Code of the macro assembler that counts as one instruction.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::internal::{Mention as Named, RegisterBank as Bank, is_virtual};
use arm64_asm::operand::{MemMode, Operand};
use arm64_masm::MacroAssembler;

use super::FunctionBuilder;
use super::registers::first_named;
use crate::physical::{Physical, Set};
use crate::pins::{Declaration, Declared, Pins};
use crate::program::{Closure, Constraints, Emit, Mention, Op, Unit, UnitKind, Variable};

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
        self.record_pinned("pinned", Author::User, pins, emit);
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
        self.record_pinned("pinned_call", Author::CallingUser, pins, emit);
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
        self.record_pinned(name, Author::Macro, pins, emit);
    }

    /// The same for one whose results must differ from its other operands.
    #[inline]
    #[track_caller]
    pub(super) fn distinct_sequence<P: Pins>(
        &mut self,
        name: &'static str,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.record_pinned(name, Author::DistinctMacro, pins, emit);
    }

    #[inline]
    #[track_caller]
    fn record_pinned<P: Pins>(
        &mut self,
        name: &'static str,
        author: Author,
        pins: P,
        emit: impl FnOnce(&mut MacroAssembler, P::Resolved) + Send + 'static,
    ) {
        self.open.location = Location::caller();
        let mut operands = core::mem::take(&mut self.declared);
        let mut declaration = Declaration {
            operands: &mut operands,
            clobbered: Default::default(),
            makes_stack_maps: false,
            asks_live: false,
        };
        pins.declare(&mut declaration);
        let emit: Emit = Box::new(|masm, resolution| emit(masm, pins.resolve(resolution)));
        self.add_pinned(name, author, declaration, emit);
        self.declared = operands;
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

    fn add_pinned(
        &mut self,
        name: &'static str,
        author: Author,
        pins: Declaration<'_>,
        emit: Emit,
    ) {
        if author != Author::Macro {
            self.separate(name, pins.operands);
        }
        if author == Author::CallingUser {
            self.close_bundle();
            self.end_exclusive_loop();
            self.note_c_call(Unit::CALL);
        }
        let start = self.program.operands.len();
        for declared in pins.operands.drain(..) {
            match declared {
                Declared::Operand(operand, access) => self.add_operand(operand, access),
                Declared::Exit(destination, timing) => {
                    self.add_operand(destination.into(), 0);
                    self.add_edge(destination, timing);
                }
            }
        }
        let op = self.add_closure(name, emit);
        self.open.flags |= Unit::EARLY;
        if matches!(author, Author::Macro | Author::DistinctMacro) {
            return self.add_instruction(op, start, UnitKind::Plain);
        }
        let closure = self.program.closures.last_mut().expect("it was just added");
        (closure.is_users, closure.makes_stack_maps) = (true, pins.makes_stack_maps);
        let clobbered = Set::from(pins.clobbered);
        let is_reserved = !(clobbered & self.system_registers()).is_empty();
        if pins.clobbered.has_virtual() || clobbered.contains(Physical::FP) || is_reserved {
            self.reject(format_args!(
                "`clobbers` takes neither a virtual register, x29, nor a register of the system"
            ));
        }
        if pins.makes_stack_maps && author != Author::CallingUser {
            self.reject(format_args!("`live_references` is a pin for `pinned_call`"));
        }
        if pins.asks_live && author == Author::User {
            self.note_saving_code();
        }
        // The code may call a stub that keeps every register but x30.
        (self.program.needs_frame, self.program.needs_following) = (true, true);
        let constraints = self.add_constraints(Constraints {
            clobbered,
            ..Constraints::default()
        });
        self.add_instruction(op, start, UnitKind::Constrained(constraints));
    }

    /// Notes that the open unit may call, and saves the general and vector registers itself.
    pub(super) fn note_saving_code(&mut self) {
        self.own.first_saving_code.get_or_insert(self.open.location);
    }

    /// Such code would lose scalable values.
    pub(super) fn check_saving_code(&mut self) {
        let Some(location) = self.own.first_saving_code.take() else {
            return;
        };
        let is_scalable = |variable: &Variable| {
            variable.bank == Bank::Predicate || u32::from(variable.bytes) == Named::SCALABLE
        };
        if self.program.variables.iter().any(is_scalable) {
            self.open.location = location;
            self.reject(format_args!(
                "this would not keep the function's Z or P registers; use `call` or `pinned_call`"
            ));
        }
    }

    /// A variable has one register in a unit, so an operand that reads what another writes gets a copy.
    fn separate(&mut self, name: &str, operands: &mut [Declared]) {
        let mut written = Vec::new();
        for &declared in &*operands {
            let Declared::Operand(operand, access) = declared else {
                continue;
            };
            let target = first_named(operand).filter(|_| is_written(operand, access));
            if let Some(named) = target.filter(|named| is_virtual(named.code)) {
                if written.contains(&named.code) {
                    return self.reject(format_args!("`{name}` would write one register twice"));
                }
                written.push(named.code);
            }
        }
        for declared in operands {
            if let Declared::Operand(operand, access) = declared {
                // Only the first register of an operand is ever written.
                let mut is_target = is_written(*operand, *access);
                let renamed = operand.rename(|named| {
                    let is_shared =
                        !core::mem::take(&mut is_target) && written.contains(&named.code);
                    Some(if is_shared {
                        self.copy_of_variable(named)
                    } else {
                        named.code
                    })
                });
                *operand = renamed.unwrap_or(*operand);
            }
        }
    }
}

/// Whose code some pins describe.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Macro,
    DistinctMacro,
    User,
    CallingUser,
}

/// Whether an operand with these mention flags has its first register written.
fn is_written(operand: Operand, access: u8) -> bool {
    use MemMode::{Indexed, Offset, VectorLengths};
    match operand {
        Operand::Mem(address) => {
            !matches!(address.mode(), Offset(_) | Indexed(_) | VectorLengths(_))
        }
        _ => access & Mention::WRITE != 0,
    }
}
