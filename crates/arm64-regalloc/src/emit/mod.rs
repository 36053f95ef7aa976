//! Handing an allocated function to the macro assembler.

mod frame;
mod pinned;

use alloc::format;
use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::Error;
use arm64_asm::abi::CALLEE_SAVED;
use arm64_asm::internal::{Mention as Named, Sink, SourceLine, is_virtual, put_form};
use arm64_asm::operand::{Destination, MemMode, Operand};
use arm64_asm::prelude::*;
use arm64_masm::internal::{
    begin_body, bind_in_body, expect_words, note_flags_lost, put_plain_words,
};
use arm64_masm::{Callee, Frame, FrameLayout, LiveRef, MacroAssembler};
use frame::Slots;

use crate::allocate::{Allocation, Step, Stored, Transfer};
use crate::analysis::Class;
use crate::builder::Settings;
use crate::listing::{ItemText, Name};
use crate::physical::Physical;
use crate::program::*;

/// An epilogue that restores so many registers is emitted once, and later returns jump to it.
const WORTH_SHARING: usize = 1;

pub(crate) struct Function<'a> {
    pub program: &'a mut Program,
    pub allocation: &'a Allocation,
    pub settings: &'a Settings,
    pub entry: Label,
    pub source: SourceLine,
    /// What its convention preserves.
    pub preserved: RegList,
}

/// Lists that are kept for their memory.
#[derive(Debug, Default)]
pub(crate) struct Lists {
    /// The number of each variable's register in the current unit.
    numbers: Vec<u8>,
    /// The offset at which each unit begins, and its position.
    offsets: Vec<(u32, u32)>,
    references: Vec<LiveRef>,
}

struct Emission<'a> {
    function: Function<'a>,
    masm: &'a mut MacroAssembler,
    lists: &'a mut Lists,
    slots: Slots,
    frame: Option<Frame>,
    shares_epilogue: bool,
    epilogue: Option<Label>,
    /// The label of the stub for a stack overflow, if the prologue leads there.
    overflow: Option<Label>,
}

/// Emits `function` into `code`. An error that no unit has caused is blamed on `caller`.
pub(crate) fn finish(
    function: Function<'_>,
    masm: &mut MacroAssembler,
    lists: &mut Lists,
    code: &mut Code,
    caller: &'static Location<'static>,
) -> Result<(), Error> {
    lists.offsets.clear();
    lists.numbers.clear();
    lists
        .numbers
        .resize(function.program.variables.len(), u8::MAX);
    let allocation = function.allocation;
    let mut emission = Emission {
        slots: Slots::new(function.program, allocation),
        function,
        masm,
        lists,
        frame: None,
        shares_epilogue: false,
        epilogue: None,
        overflow: None,
    };
    // Most steps are one instruction, and a frame has about twenty.
    expect_words(
        emission.masm,
        allocation.words.len() + allocation.steps.len() + 24,
    );
    emission.prologue();
    emission.body(allocation);
    if !allocation.stubs.is_empty() {
        emission.masm.buffer_mut().set_source_line(SourceLine::NONE);
        allocation.stubs.iter().for_each(|&it| emission.step(it));
    }
    if let Some(frame) = emission.frame.take() {
        emission.masm.end_frame(frame);
    }
    if let Some((label, stub)) = emission
        .overflow
        .zip(emission.function.settings.overflow_stub)
    {
        emission
            .masm
            .buffer_mut()
            .set_source_line(emission.function.source);
        emission.masm.bind(label);
        stub.emit_here(emission.masm, None);
    }
    (emission.masm.finish_into(code)).map_err(|error| emission.blame(error, caller))
}

impl Emission<'_> {
    fn prologue(&mut self) {
        let Function {
            program,
            allocation,
            settings,
            ..
        } = &self.function;
        let written = (allocation.used | program.written) - settings.reserved;
        let saved = (written.list() & self.function.preserved & CALLEE_SAVED).without(FP);
        let uses_record = [Physical::FP, Physical::LR]
            .iter()
            .any(|&it| program.named.contains(it));
        let has_frame = program.needs_frame
            || settings.keeps_frame
            || uses_record
            || self.slots.bytes != 0
            || !saved.is_empty();

        self.masm.buffer_mut().set_source_line(self.function.source);
        self.masm.bind(self.function.entry);
        if !has_frame {
            if settings.has_landing_pad {
                self.masm.bti(Bti::C);
            }
            return;
        }
        let mut layout = FrameLayout::new()
            .uses(saved)
            .locals(self.slots.bytes as usize);
        if settings.has_landing_pad {
            layout = layout.with_bti();
        }
        if settings.signs_return {
            layout = layout.with_signed_return();
        }
        if settings.overflow_stub.is_some() {
            let label = *self.overflow.insert(self.masm.label());
            self.masm.trap_site(label);
        }
        self.frame = Some(self.masm.enter_frame(layout));
        self.shares_epilogue = saved.len() >= WORTH_SHARING;
        if !program.needs_following && !uses_record && !program.named.contains(Physical::SP) {
            begin_body(self.masm);
        }
    }

    fn body(&mut self, allocation: &Allocation) {
        let (mut done, mut guards) = (0, &allocation.guards[..]);
        let mut put_up_to = |masm: &mut MacroAssembler, end: u32| {
            let start = core::mem::replace(&mut done, end);
            if start != end {
                let count = guards.iter().take_while(|guard| guard.0 < end).count();
                let (own, later) = guards.split_at(count);
                let sites = own.iter().map(|&(at, to)| ((at - start) as usize, to));
                put_plain_words(masm, &allocation.words[start as usize..end as usize], sites);
                guards = later;
            }
        };
        for index in 0..=allocation.steps.len() {
            let step = allocation.steps.get(index);
            put_up_to(
                self.masm,
                step.map_or(allocation.words.len() as u32, |it| it.0),
            );
            if let Some(&(_, step)) = step {
                self.step(step);
            }
        }
    }

    #[inline(always)]
    fn step(&mut self, step: Step) {
        if self.masm.error().is_some() {
            return;
        }
        if self.function.settings.annotates {
            self.annotate(step);
        }
        match step {
            Step::Unit(index) => self.unit(index as usize),
            Step::Bind(label) => bind_in_body(self.masm, label),
            _ => self.rarer_step(step),
        }
    }

    #[inline(never)]
    fn rarer_step(&mut self, step: Step) {
        match step {
            Step::Unit(_) | Step::Bind(_) => {}
            Step::Item(index) => self.note(index as usize),
            Step::Move(transfer) => self.copy(transfer),
            Step::Spill(register, stored) => self.spill(register, stored),
            Step::Reload(register, stored) => self.reload(register, stored),
            Step::ZeroExtend(register) => self.masm.mov(register.x().w(), register.x().w()),
            Step::Jump(label) => self.masm.b(label),
            Step::LandingPad => self.masm.bti(Bti::J),
        }
    }

    #[cold]
    fn annotate(&mut self, step: Step) {
        let (what, variable) = match step {
            Step::Unit(index) => {
                let unit = self.function.program.units[index as usize];
                return self.annotate_items(unit.kind, unit.items, unit.mentions);
            }
            Step::Item(start) => {
                let end = start + 1;
                return self.annotate_items(UnitKind::Run, Span { start, end }, Span::default());
            }
            Step::Move(transfer) => ("move", transfer.variable),
            Step::Spill(_, stored) => ("spill", stored.variable),
            Step::Reload(_, stored) => ("reload", stored.variable),
            _ => return,
        };
        (self.masm).comment(format!(
            "{what} {}",
            Name::of(self.function.program, variable)
        ));
    }

    #[inline(never)]
    fn unit(&mut self, index: usize) {
        let program = &*self.function.program;
        let unit = program.units[index];
        (self.lists.offsets).push((self.masm.buffer().cursor(), unit.position));
        if let [
            Item {
                op: Op::Call,
                operands,
                ..
            },
        ] = program.items[unit.items.range()]
        {
            // The commonest call has no mark, and nothing to rename.
            if let [Operand::Destination(Destination::Symbol(callee))] =
                program.operands[operands.range()]
            {
                return self.call(&unit, callee.into());
            }
        }
        let mut mentions = unit.mentions.range();
        if let UnitKind::Fixed(_) = unit.kind {
            // Only the callee is an operand.
            mentions.start = mentions.start.max(mentions.end.saturating_sub(1));
        }
        for mention in &program.mentions[mentions] {
            self.lists.numbers[mention.variable as usize] = mention.register.number() as u8;
        }
        let end = unit.items.end - u32::from(unit.has(Unit::ELIDED));
        for item in unit.items.start..end {
            let item = self.function.program.items[item as usize];
            self.make_physical(&unit, item.operands);
            let operands = &self.function.program.operands[item.operands.range()];
            match item.op {
                Op::Widened(method) => (method.emit)(self.masm, operands),
                Op::Form(form) => {
                    put_form(self.masm, form, operands);
                    if unit.has(Unit::CALL) {
                        self.lose_flags(&unit);
                    }
                }
                Op::Bind(label) => self.masm.bind(label),
                _ => self.rarer_item(&unit, item),
            }
        }
        // The site would pass to the next instruction, where the values may be elsewhere.
        if unit.items.range().len() > 1 && !self.masm.buffer().waiting_trap_sites().is_empty() {
            (self.masm).refuse("`trap_site`: what follows it emits nothing, and so cannot fault");
        }
    }

    #[inline(always)]
    fn call(&mut self, unit: &Unit, callee: Callee) {
        self.stack_map(unit);
        self.masm.call(callee);
        self.lose_flags(unit);
    }

    /// Makes it an error to read the flags as the call in `unit` leaves them.
    #[inline]
    fn lose_flags(&mut self, unit: &Unit) {
        if !unit.has(Unit::DEAD) {
            note_flags_lost(self.masm);
        }
    }

    /// Emits an item of a run, unless it is a word.
    fn note(&mut self, index: usize) {
        match self.function.program.items[index].op {
            Op::Mark(tag) => self.masm.mark(tag),
            Op::TrapSite(resume) | Op::Guard(resume) => self.masm.trap_site(resume),
            _ => {}
        }
    }

    #[cold]
    fn annotate_items(&mut self, kind: UnitKind, items: Span, mentions: Span) {
        let program = &*self.function.program;
        for item in &program.items[items.range()] {
            let buffer = self.masm.buffer();
            if let Some(text) = ItemText::of_instruction(program, kind, mentions, item, buffer) {
                let text = format!("{text}");
                self.masm.comment(text);
            }
        }
    }

    /// Replaces the virtual registers of some operands, and the labels that have stubs.
    #[inline(always)]
    fn make_physical(&mut self, unit: &Unit, operands: Span) {
        let program = &mut *self.function.program;
        let numbers = &self.lists.numbers;
        let physical = |named: Named| {
            if !is_virtual(named.code) {
                return Some(named.code);
            }
            let index = (named.code - program.first_code) as usize;
            Some(
                match numbers[index] {
                    u8::MAX => match program.variables[index].kind {
                        VariableKind::List { start, .. } => {
                            numbers[program.members[start as usize] as usize]
                        }
                        _ => return None,
                    },
                    number => number,
                }
                .into(),
            )
        };
        for operand in &mut program.operands[operands.range()] {
            match operand {
                Operand::Destination(Destination::Label(label)) => {
                    *label = emitted(&program.edges[unit.edges.range()], *label, false);
                }
                Operand::Imm(_) | Operand::Cond(_) | Operand::Destination(_) => {}
                _ => *operand = operand.rename(physical).unwrap_or(*operand),
            }
        }
    }

    #[inline(never)]
    fn rarer_item(&mut self, unit: &Unit, item: Item) {
        let program = &mut *self.function.program;
        let operands = &program.operands[item.operands.range()];
        match item.op {
            Op::Incoming(method) => {
                if let [register, Operand::Mem(address)] = *operands {
                    let MemMode::Offset(offset) = address.mode() else {
                        unreachable!("an argument is at a constant offset")
                    };
                    let address = (self.frame.as_ref()).map_or(address, |it| it.incoming(offset));
                    (method.emit)(self.masm, &[register, address.into()]);
                }
            }
            Op::Closure(index) => self.closure(unit, item.operands, index as usize),
            Op::Call => {
                let callee = callee_of(operands);
                self.call(unit, callee);
            }
            Op::TailCall => match &self.frame {
                Some(frame) => self.masm.tail_call_from(frame, callee_of(operands)),
                None => self.masm.tail_call(callee_of(operands)),
            },
            Op::Return => self.leave(unit),
            Op::Mark(tag) => self.masm.mark(tag),
            Op::TrapSite(resume) => {
                self.masm
                    .trap_site(emitted(&program.edges[unit.edges.range()], resume, true));
            }
            Op::Source(line) => self.masm.buffer_mut().set_source_line(line),
            Op::Comment(index) => self.masm.comment(&*program.comments[index as usize]),
            Op::Features(features) => {
                (self.masm.buffer_mut()).set_scoped_features(&program.features[features.range()]);
            }
            Op::Nothing(_)
            | Op::Word(_)
            | Op::Guard(_)
            | Op::Widened(_)
            | Op::Form(_)
            | Op::Bind(_) => {}
        }
    }

    fn leave(&mut self, unit: &Unit) {
        let Some(frame) = &self.frame else {
            return self.masm.ret();
        };
        // A mark needs a `ret` of its own.
        if self.shares_epilogue && unit.items.range().len() == 1 {
            if let Some(epilogue) = self.epilogue {
                return self.masm.b(epilogue);
            }
            let epilogue = *self.epilogue.insert(self.masm.label());
            self.masm.bind(epilogue);
        }
        self.masm.return_from(frame);
    }

    /// Gathers the references that are live across a call.
    fn gather_references(&mut self, unit: &Unit) {
        let program = &*self.function.program;
        self.lists.references.clear();
        let (UnitKind::Fixed(index) | UnitKind::Constrained(index)) = unit.kind else {
            return;
        };
        let references = program.constraints[index as usize].references;
        for stored in &self.function.allocation.references[references.range()] {
            let slot = self.slots.through_fp(stored.slot);
            self.lists
                .references
                .push(match program.variables[stored.variable as usize].kind {
                    VariableKind::Reference {
                        is_compressed: true,
                    } => LiveRef::compressed(slot),
                    _ => slot.into(),
                });
        }
    }

    fn stack_map(&mut self, unit: &Unit) {
        if self.function.program.has_references || self.function.settings.has_stack_maps {
            self.gather_references(unit);
            self.masm.stack_map(self.lists.references.iter().copied());
        }
    }

    fn class_of(&self, variable: u32) -> Class {
        Class::of(&self.function.program.variables[variable as usize])
    }

    fn copy(&mut self, Transfer { to, from, variable }: Transfer) {
        match self.class_of(variable) {
            Class::General | Class::Address => self.masm.mov(to.x(), from.x()),
            Class::Double => self.masm.fmov(to.v().d(), from.v().d()),
            Class::Quad => self.masm.mov(to.v().q(), from.v().q()),
            #[cfg(feature = "sve")]
            Class::Scalable => self.masm.mov(to.v().z().d(), from.v().z().d()),
            #[cfg(feature = "sve")]
            Class::Predicate => self.masm.mov(to.p().b(), from.p().b()),
            #[cfg(not(feature = "sve"))]
            _ => self.masm.refuse(crate::NO_SVE),
        }
    }

    fn spill(&mut self, register: Physical, Stored { variable, slot }: Stored) {
        let class = self.class_of(variable);
        let address = self.slots.address(class, slot);
        match class {
            Class::General | Class::Address => self.masm.str(register.x(), address),
            Class::Double => self.masm.str(register.v().d(), address),
            Class::Quad => self.masm.str(register.v().q(), address),
            #[cfg(feature = "sve")]
            Class::Scalable => self.masm.str(register.v().z(), address),
            #[cfg(feature = "sve")]
            Class::Predicate => self.masm.str(register.p(), address),
            #[cfg(not(feature = "sve"))]
            _ => self.masm.refuse(crate::NO_SVE),
        }
    }

    fn reload(&mut self, register: Physical, Stored { variable, slot }: Stored) {
        if let VariableKind::Slot { depth, .. } =
            self.function.program.variables[variable as usize].kind
        {
            return self.masm.sub(register.x(), FP, i64::from(depth));
        }
        let class = self.class_of(variable);
        let address = self.slots.address(class, slot);
        match class {
            Class::General | Class::Address => self.masm.ldr(register.x(), address),
            Class::Double => self.masm.ldr(register.v().d(), address),
            Class::Quad => self.masm.ldr(register.v().q(), address),
            #[cfg(feature = "sve")]
            Class::Scalable => self.masm.ldr(register.v().z(), address),
            #[cfg(feature = "sve")]
            Class::Predicate => self.masm.ldr(register.p(), address),
            #[cfg(not(feature = "sve"))]
            _ => self.masm.refuse(crate::NO_SVE),
        }
    }

    /// Gives an error of the macro assembler the line that asked for the instruction.
    #[cold]
    fn blame(&mut self, error: Error, caller: &'static Location<'static>) -> Error {
        if !crate::is_ours(error.location()) {
            return error;
        }
        let program = &*self.function.program;
        let offsets = &self.lists.offsets;
        let count = offsets.partition_point(|&(offset, _)| offset as usize <= error.offset());
        let location = (offsets[..count].last()).map_or(caller, |it| program.location(it.1));
        self.masm.buffer_mut().blame(location);
        self.masm.error().cloned().unwrap_or(error)
    }
}

/// The label that a unit with these edges is to use for `label`.
#[inline]
fn emitted(edges: &[Edge], label: Label, is_trap: bool) -> Label {
    let first = edges.partition_point(|edge| edge.label < label);
    let mut same = edges[first..].iter().take_while(|edge| edge.label == label);
    let found = same.find(|edge| (edge.timing == Timing::Trap) == is_trap);
    found.map_or(label, |edge| edge.emitted)
}

fn callee_of(operands: &[Operand]) -> Callee {
    match *operands {
        [Operand::Reg(register)] => register.x().into(),
        [Operand::Destination(Destination::Label(label))] => label.into(),
        [Operand::Destination(Destination::Symbol(symbol))] => symbol.into(),
        [Operand::Destination(Destination::Absolute(address))] => Absolute(address).into(),
        _ => unreachable!("a call has its callee as its one operand"),
    }
}
