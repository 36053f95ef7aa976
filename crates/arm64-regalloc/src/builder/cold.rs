//! Code that is placed after the function.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::{Sink, SourceLine, Token};
use arm64_asm::prelude::*;
use arm64_masm::TrapStub;

use super::FunctionBuilder;
use crate::pins::Exit;
use crate::program::{Item, Op, Span, Timing, Unit};

/// Cold code that is being written; see [`FunctionBuilder::begin_cold`].
#[derive(Debug)]
#[must_use = "give it to `end_cold`, or `finish` fails"]
pub struct Cold {
    label: Label,
    token: Token,
    location: &'static Location<'static>,
    /// How much other cold code is open around it.
    depth: u32,
    first_unit: usize,
    /// What was in force in the code that it interrupts.
    waiting: Vec<Item>,
    source: SourceLine,
}

impl Cold {
    /// The label of its first instruction.
    pub fn label(&self) -> Label {
        self.label
    }
}

#[derive(Debug, Default)]
pub(super) struct Stubs {
    /// The latest stubs, each with its label and the index of the item that has its source position.
    shared: Vec<(TrapStub, Label, usize)>,
    open_colds: u32,
}

impl Stubs {
    /// How many different stubs are searched for an equal one.
    const MOST_SHARED: usize = 64;

    pub fn clear(&mut self) {
        self.shared.clear();
        self.open_colds = 0;
    }
}

impl FunctionBuilder {
    /// Runs `emit` at once, and gives the label of what it records. That code is placed after the
    /// function, and the allocator counts it as rare. It must end with a jump, a return or
    /// [`unreachable`](Self::unreachable).
    ///
    /// ```
    /// # use arm64_regalloc::prelude::*;
    /// # let mut f = FunctionBuilder::new(Target::linux(), Signature::new([CType::I64], CType::I64));
    /// let (cached, back) = (f.argument(0), f.label());
    /// let refill = f.cold(|f| {
    ///     f.call(SymbolRef::new("refill"), Signature::new([], CType::I64), (), cached);
    ///     f.b(back);
    /// });
    /// f.cbz(cached, refill);
    /// f.bind(back);
    /// f.return_value(cached);
    /// # f.finish().unwrap();
    /// ```
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn cold(&mut self, emit: impl FnOnce(&mut Self)) -> Label {
        let cold = self.begin_cold();
        let label = cold.label;
        emit(self);
        self.end_cold(cold);
        label
    }

    /// Begins [cold code](Self::cold), for a compiler that cannot lend the builder to a closure.
    #[track_caller]
    pub fn begin_cold(&mut self) -> Cold {
        self.close_bundle();
        let cold = Cold {
            label: self.label(),
            token: self.buffer_mut().open_scope("cold code"),
            location: Location::caller(),
            depth: self.stubs.open_colds,
            first_unit: self.program.units.len(),
            waiting: core::mem::take(&mut self.open.waiting),
            source: self.source,
        };
        self.stubs.open_colds += 1;
        self.bind(cold.label);
        if !self.buffer().scoped_features().is_empty() {
            self.note_features();
        }
        self.add_note(Op::Source(self.source));
        cold
    }

    /// Ends cold code. What follows goes on from where that began.
    #[track_caller]
    pub fn end_cold(&mut self, cold: Cold) {
        if !self.buffer_mut().close_scope(cold.token) {
            return;
        }
        self.stubs.open_colds -= 1;
        if cold.depth != self.stubs.open_colds || self.error().is_some() {
            self.open.location = Location::caller();
            let message = "cold code is ended before the cold code inside it";
            return self.fail(ErrorKind::UnbalancedScope, format_args!("{message}"));
        }
        self.open.location = cold.location;
        self.end_with_barrier("end of cold code");
        let has_features = !self.program.features.is_empty();
        if has_features {
            self.add_note(Op::Features(Span::default()));
        }
        (self.cold_units).extend(self.program.units.drain(cold.first_unit..));
        self.open.begin_block();
        self.open.is_unusual |= !cold.waiting.is_empty();
        (self.open.waiting, self.source) = (cold.waiting, cold.source);
        if has_features {
            // A scope may have begun or ended in the cold code.
            self.note_features();
        }
    }

    /// The label of `stub`, which is placed as [cold code](Self::cold). Equal stubs share one. If
    /// that serves several source positions, it has none.
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn trap_stub(&mut self, stub: TrapStub) -> Label {
        let mut latest = self.stubs.shared.iter().rev().take(Stubs::MOST_SHARED);
        if let Some(&(_, label, item)) = latest.find(|shared| shared.0 == stub) {
            let op = &mut self.program.items[item].op;
            if !matches!(*op, Op::Source(source) if source == self.source) {
                *op = Op::Source(SourceLine::NONE);
            }
            return label;
        }
        let cold = self.begin_cold();
        (self.stubs.shared).push((stub, cold.label, self.program.items.len() - 1));
        let (label, (resume, loaded)) = (cold.label, stub.parts());
        self.open.flags |= Unit::ENDS;
        match resume {
            Some(resume) => {
                if let Some(register) = loaded {
                    self.name_physical(RegList::from([register]).into(), true);
                }
                let exit = Exit(resume.into(), Timing::AfterWrites);
                self.sequence("trap_stub", exit, move |masm, to| {
                    stub.emit_here(masm, Some(to))
                });
            }
            None => {
                self.sequence("trap_stub", (), move |masm, ()| stub.emit_here(masm, None));
                if let Some(index) = self.label_index(label) {
                    self.program.label_mut(index).is_dead_end = true;
                }
            }
        }
        self.end_cold(cold);
        label
    }
}
