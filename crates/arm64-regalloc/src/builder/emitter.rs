//! The builder as an [`Emitter`]: it records what an assembler would do at once.

use alloc::string::String;
use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::effects::Flow;
use arm64_asm::internal::{Buffer, Form, Sink, effects_of_word};
use arm64_asm::operand::{Destination, Operand};
use arm64_asm::prelude::*;
use arm64_asm::{ErrorKind, FeatureScope, UnwindStep};
use arm64_masm::MacroAssembler;

use super::FunctionBuilder;
use crate::program::{Item, NONE, Op, Span, Unit, UnitKind};
use crate::{reads, writes};

#[doc(hidden)]
impl Sink for FunctionBuilder {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        self.masm.buffer()
    }

    #[inline(always)]
    fn buffer_mut(&mut self) -> &mut Buffer {
        self.masm.buffer_mut()
    }

    #[inline(always)]
    fn is_open(&self) -> bool {
        false
    }

    #[inline(always)]
    #[track_caller]
    fn put_declined(&mut self, form: &'static Form, operands: &[Operand]) {
        self.open.location = Location::caller();
        self.record_form(form, operands);
    }
}

/// [`offset`](Emitter::offset) is always 0, since nothing is emitted before `finish`. Use labels and
/// marks. It is an error to record [unwind steps](Emitter::unwind), which the builder makes itself.
impl Emitter for FunctionBuilder {
    #[track_caller]
    fn bind(&mut self, label: Label) {
        self.open.location = Location::caller();
        let Some(index) = self.label_index(label) else {
            return;
        };
        if self.is_bound(label) {
            let message = "the label is already bound";
            return self.fail(ErrorKind::LabelBoundTwice, format_args!("{message}"));
        }
        self.close_bundle();
        self.program.label_mut(index).is_bound = true;
        self.add_item(Op::Bind(label), self.program.operands.len());
        self.add_unit(UnitKind::Bind(index));
        self.open.begin_block();
    }

    fn is_bound(&self, label: Label) -> bool {
        let index = self.buffer().find_index(label);
        let known = index.and_then(|index| self.program.labels.get(index as usize));
        label == self.entry || known.is_some_and(|known| known.is_bound)
    }

    #[track_caller]
    fn export(&mut self, name: impl AsRef<str>, label: Label) {
        self.masm.export(name, label);
        if label != self.entry {
            self.exports.push((label, Location::caller()));
        }
    }

    #[track_caller]
    fn trap_site(&mut self, resume: Label) {
        self.open.location = Location::caller();
        self.label_index(resume);
        self.wait_for_instruction(Op::TrapSite(resume));
    }

    #[track_caller]
    fn mark(&mut self, tag: u64) {
        self.open.location = Location::caller();
        self.wait_for_instruction(Op::Mark(tag));
    }

    fn comment(&mut self, text: impl Into<String>) {
        self.add_note(Op::Comment(self.program.comments.len() as u32));
        self.program.comments.push(text.into());
    }

    fn source_position(&mut self, file: &str, line: u32) {
        self.masm.source_position(file, line);
        self.source = self.buffer().source_line();
        if self.program.units.len() == self.own.entry_units {
            self.prologue_source = self.source;
        }
        self.add_note(Op::Source(self.source));
    }

    #[track_caller]
    fn unwind(&mut self, _: UnwindStep) {
        self.refuse("the builder makes the function's unwind steps itself");
    }

    #[track_caller]
    fn inst(&mut self, word: u32) {
        self.open.location = Location::caller();
        let effects = effects_of_word(word);
        if effects.flow() != Flow::Next {
            return self.refuse("`inst` takes no branch, call or trap; use its method");
        }
        self.name_physical(effects.reads().into(), false);
        self.name_physical(effects.writes().into(), true);
        self.program.needs_following = true;
        self.sequence("inst", (), move |masm, ()| masm.inst(word));
    }

    #[track_caller]
    fn add_page_offset(&mut self, rd: XReg, rn: XReg, destination: impl Into<Destination>) {
        let destination = destination.into();
        self.sequence(
            "add_page_offset",
            (writes(rd), reads(rn)),
            move |masm, (rd, rn)| {
                masm.add_page_offset(rd, rn, destination);
            },
        );
    }

    #[track_caller]
    fn align(&mut self, bytes: usize) {
        self.directive(".align", UnitKind::Plain, move |masm| masm.align(bytes));
    }

    #[track_caller]
    fn data(&mut self, bytes: &[u8]) {
        let bytes = Vec::from(bytes);
        self.directive(".data", UnitKind::Barrier, move |masm| masm.data(&bytes));
    }

    #[track_caller]
    fn data_zeros(&mut self, len: usize) {
        self.directive(".data", UnitKind::Barrier, move |masm| masm.data_zeros(len));
    }

    #[track_caller]
    fn data_address(&mut self, label: Label) {
        self.directive(".data", UnitKind::Barrier, move |masm| {
            masm.data_address(label)
        });
    }

    #[track_caller]
    fn data_symbol(&mut self, symbol: SymbolRef) {
        self.directive(".data", UnitKind::Barrier, move |masm| {
            masm.data_symbol(symbol)
        });
    }

    #[track_caller]
    fn data_distance(&mut self, label: Label, base: Label) {
        let emit = move |masm: &mut MacroAssembler| masm.data_distance(label, base);
        self.directive(".data", UnitKind::Barrier, emit);
    }

    #[track_caller]
    fn begin_feature(&mut self, feature: Feature) -> FeatureScope {
        let scope = self.masm.begin_feature(feature);
        self.note_features();
        scope
    }

    #[track_caller]
    fn end_feature(&mut self, scope: FeatureScope) {
        self.masm.end_feature(scope);
        self.note_features();
    }
}

impl FunctionBuilder {
    fn wait_for_instruction(&mut self, op: Op) {
        self.open.waiting.push(Item {
            op,
            operands: Span::default(),
            location: self.open.location,
        });
        self.open.is_unusual = true;
    }

    /// Records data or padding.
    #[track_caller]
    fn directive(
        &mut self,
        name: &'static str,
        kind: UnitKind,
        emit: impl FnOnce(&mut MacroAssembler) + Send + 'static,
    ) {
        self.open.location = Location::caller();
        self.close_bundle();
        let op = self.add_closure(name, alloc::boxed::Box::new(|masm, _| emit(masm)));
        self.add_item(op, self.program.operands.len());
        if kind == UnitKind::Barrier {
            self.open.flags |= Unit::ENDS;
        }
        self.add_unit(kind);
    }

    /// Records which features the open scopes allow here.
    pub(super) fn note_features(&mut self) {
        let start = self.program.features.len() as u32;
        (self.program.features).extend(self.masm.buffer().scoped_features());
        self.add_note(Op::Features(Span::rest(start, &self.program.features)));
    }

    /// Other code can enter the function only at its start. A label where no path arrives is data.
    pub(super) fn check_exports(&mut self) {
        for index in 0..self.exports.len() {
            let (label, location) = self.exports[index];
            let known = (self.buffer().find_index(label))
                .and_then(|index| self.program.labels.get(index as usize));
            let block = known.map_or(NONE, |known| known.block);
            if block != NONE && !self.analysis.is_data(&self.program, block) {
                self.open.location = location;
                self.reject(format_args!(
                    "`export` takes `entry()` or the label of data; this label is inside the \
                     function, after its prologue"
                ));
            }
        }
    }
}
