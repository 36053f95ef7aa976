//! Writes a function and its model side by side, and chooses the steps' operands.

use arm64_masm::{AnyReg, Value};
use arm64_regalloc::prelude::*;
use arm64_tests::machine::target;

use super::graph::{Additions, Graph};
use super::model::{CONDITIONS, Effect, Model, Script, Then, number};
use super::plan::{Kind, Plan, Step};
use crate::conventions::{SHAPES, Shape, received, with_prototype};

/// The bytes of the function's memory: some for any access, a hash, and 16 for each value and slot.
pub const AREA: usize = 256;
pub const HASH: usize = AREA;
const STORED_SLOTS: usize = HASH + 16;
const STORED_VALUES: usize = STORED_SLOTS + SLOT_BYTES;
pub const MEMORY_BYTES: usize = STORED_VALUES + 16 * 256;
/// Those of both stack slots.
pub const SLOT_BYTES: usize = 2 * AREA;
/// How often the function may pass a loop's head.
const FUEL: i64 = 24;

/// The addresses that the function knows.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub memory: u64,
    /// The last byte before it is accessible, and this one is not.
    pub guard: u64,
}

pub struct Writer<'a> {
    pub f: FunctionBuilder,
    pub plan: &'a Plan,
    pub addresses: Addresses,
    /// Has the address of the function's memory.
    pub base: XReg,
    pub slots: Vec<XReg>,
    /// Whether the flags are those of the model's last comparison.
    pub has_flags: bool,
    /// Each at the largest size that it is used at.
    values: Vec<AnyReg>,
    /// The indices of the arguments and physical registers among them.
    preset: Vec<usize>,
    labels: Vec<Label>,
    script: Script,
    graph: Graph,
    /// The run of the script that is being written.
    run: usize,
    /// The block, and the index of the step in it.
    place: (usize, usize),
    step: Step,
    choices_made: usize,
    /// What this step's further operands must differ from.
    excluded: Vec<usize>,
}

/// Writes the function twice, as the first time shows where each value must be set.
pub fn write(plan: &Plan, addresses: Addresses) -> (FunctionBuilder, Script) {
    let draft = Writer::new(plan, addresses).function(&Additions::default());
    let additions = draft.graph.additions(plan.blocks.len() + 1);
    let writer = Writer::new(plan, addresses).function(&additions);
    (writer.f, writer.script)
}

fn argument(f: &mut FunctionBuilder, index: usize, ty: CType) -> AnyReg {
    match ty.vector_element() {
        Some(size) => f.vector_argument(index).scalar(size).into(),
        None => f.argument(index).into(),
    }
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan, addresses: Addresses) -> Self {
        let target = match plan.is_armv8_0 {
            true => Target::new(target().platform(), Target::linux().features()),
            false => target(),
        };
        let mut f = with_prototype!(SHAPES[plan.shape], |it| FunctionBuilder::new(target, it));
        plan.pool.apply(&mut f);
        f.set_landing_pad(plan.protects_branches);
        f.set_signed_return(plan.protects_branches);
        if plan.reserves_context {
            f.reserve([X28]);
        }
        let mut values = Vec::from_iter((0..16 + plan.values).map(|index| match index {
            ..16 if index % 2 == 0 => f.new_x().into(),
            ..16 => f.new_q().into(),
            _ => match index % 8 {
                0 => f.new_w().into(),
                1 => f.new_s().into(),
                2 | 5 => f.new_d().into(),
                3 => f.new_q().into(),
                _ => AnyReg::from(f.new_x()),
            },
        }));
        let parameters = SHAPES[plan.shape].parameters.iter().enumerate();
        let mut others = Vec::from_iter(parameters.map(|(index, &ty)| argument(&mut f, index, ty)));
        if plan.names_registers {
            others.splice(..0, [X5.into(), X25.into(), Q5.into(), D12.into()]);
        }
        let preset = Vec::from_iter((0..others.len()).map(|index| 1 + index + index / 2));
        for (&index, value) in preset.iter().zip(others) {
            values.insert(index, value);
        }
        let large = usize::from(plan.has_large_frame) * 40_000;
        let sizes = [AREA + large, AREA].into_iter().filter(|_| plan.has_slots);
        Self {
            base: if plan.reserves_context {
                X28
            } else {
                f.new_x()
            },
            slots: sizes.map(|bytes| f.stack_slot(bytes)).collect(),
            labels: (0..plan.blocks.len() + 2).map(|_| f.label()).collect(),
            f,
            plan,
            addresses,
            has_flags: false,
            values,
            preset,
            script: Script {
                runs: vec![Vec::new()],
                ..Script::default()
            },
            graph: Graph::default(),
            run: 0,
            place: (0, 0),
            step: plan.blocks[0].end.clone(),
            choices_made: 0,
            excluded: Vec::new(),
        }
    }

    fn function(mut self, additions: &Additions) -> Self {
        let (plan, exit, fuel) = (self.plan, self.exit(), self.f.new_x());
        self.step.kind.0 = "entry";
        self.enter();
        self.f.mov(fuel, FUEL);
        self.then(move |m| m.set(fuel, FUEL as u64));
        self.set_first(additions);
        self.go_on();
        for (block, index) in plan.blocks.iter().zip(1..) {
            let write = |w: &mut Self| {
                w.bind(w.labels[index]);
                w.has_flags = block.takes_flags;
                for (step, at) in block.steps.iter().chain([&block.end]).zip(0..) {
                    w.place = (index, at);
                    w.step.kind.0 = "entry";
                    w.set_first(additions);
                    if at == 0 && additions.loop_heads.contains(&index) {
                        let exit = w.labels[exit];
                        w.f.sub(fuel, fuel, 1);
                        w.f.tbnz(fuel, 63, exit);
                        w.then(move |m| m.set(fuel, m.get(fuel).wrapping_sub(1)));
                        w.then(move |m| ((m.get(fuel) as i64) < 0).then_some(exit));
                    }
                    (w.step, w.choices_made) = (step.clone(), 0);
                    w.excluded.clear();
                    step.kind.1(w);
                }
            };
            match block.is_cold {
                true => drop(self.cold(write)),
                false => write(&mut self),
            }
        }
        self.bind(self.labels[exit]);
        (self.place, self.step.kind.0, self.choices_made) = ((exit, 0), "entry", 0);
        self.set_first(additions);
        self.leave();
        self
    }

    /// Sets what all steps may use, and takes the arguments as values.
    fn enter(&mut self) {
        let (base, memory) = (self.base, self.addresses.memory);
        if base != X28 {
            self.f.mov(base, imm(memory));
        }
        self.then(move |m| m.set(base, memory));
        for (index, slot) in self.slots.clone().into_iter().enumerate() {
            let start = MEMORY_BYTES + AREA * index;
            self.f.copy_fixed(slot.at(0), base.at(0), AREA);
            self.then(move |m| m.set(slot, memory + start as u64));
            self.then(move |m| m.memory.copy_within(..AREA, start));
        }
        self.set_physical(RegList::EMPTY);
        for (index, &ty) in self.shape().parameters.iter().enumerate() {
            let argument = argument(&mut self.f, index, ty);
            self.then(move |m| m.write(argument, received(ty, m.arguments[index])));
        }
    }

    fn set_first(&mut self, additions: &Additions) {
        for &index in additions.first_set.get(&self.place).into_iter().flatten() {
            self.set_anyhow(index);
        }
    }

    /// Sets the physical registers among the values, but for the `kept` ones.
    pub fn set_physical(&mut self, kept: RegList) {
        for index in 0..self.values.len() {
            let is_lost = match self.values[index] {
                AnyReg::General(it) => !it.is_virtual() && !kept.contains(it),
                AnyReg::Float(it) => {
                    !it.v().is_virtual() && (it == Q5.into() || !kept.contains(it))
                }
                _ => unreachable!(),
            };
            if is_lost {
                self.set_anyhow(index);
            }
        }
    }

    /// Sets a value to a constant, or loads it.
    fn set_anyhow(&mut self, index: usize) {
        let (value, from) = (self.values[index], self.base.at(index % (AREA - 16)));
        match value {
            AnyReg::General(register) if index % 3 == 0 => {
                let constant = (index as u64).pow(index as u32 % 5) & register.width().mask();
                self.f.mov(register, imm(constant));
                self.then(move |m| m.set(register, constant));
            }
            _ => self.load(value, from),
        }
    }

    pub fn load(&mut self, to: AnyReg, from: Mem) {
        self.f.ldr(to, from);
        self.then(move |m| {
            let value = m.value(from.into(), to.bytes() as usize);
            m.write(to, value);
        });
    }

    pub fn store(&mut self, from: AnyReg, to: Mem) {
        self.f.str(from, to);
        self.then(move |m| {
            let (value, index) = (m.read(from), m.access(to));
            m.store(index, from.bytes() as usize, value);
        });
    }

    /// Stores the stack slots, and the values that the plan keeps.
    pub fn store_all(&mut self) {
        for index in 0..self.values.len() {
            if index * 37 % 100 < self.plan.kept {
                let value = self.mention(index);
                self.store(value, self.base.at(STORED_VALUES + 16 * index));
            }
        }
        for (index, slot) in self.slots.clone().into_iter().enumerate() {
            let (from, to) = (MEMORY_BYTES + AREA * index, STORED_SLOTS + AREA * index);
            self.f.copy_fixed(self.base.at(to), slot.at(0), AREA);
            self.then(move |m| m.memory.copy_within(from..from + AREA, to));
        }
    }

    pub fn leave(&mut self) {
        self.store_all();
        let types = self.shape().results;
        let results = Vec::from_iter(types.iter().map(|&ty| self.argument(ty)));
        self.f.return_value(&results[..]);
        self.then(move |m| Then::Return(m.values(&results, types)));
    }

    pub fn shape(&self) -> &'static Shape {
        &SHAPES[self.plan.shape]
    }

    fn exit(&self) -> usize {
        self.plan.blocks.len() + 1
    }

    /// Adds the meaning of the instructions that have just been written.
    pub fn then<T: Into<Then>>(&mut self, effect: impl Fn(&mut Model) -> T + 'static) {
        let effect = Box::new(move |model: &mut Model| effect(model).into());
        self.script.runs[self.run].push(Effect(self.step.kind.0, effect));
    }

    /// Says that they write `to` and nothing else.
    pub fn assigns(&mut self, to: impl Into<AnyReg>, value: impl Fn(&Model) -> u128 + 'static) {
        let to = to.into();
        self.then(move |m| m.write(to, value(m)));
    }

    pub fn bind(&mut self, label: Label) {
        self.f.bind(label);
        let place = (self.run, self.script.runs[self.run].len());
        self.script.labels.insert(label, place);
    }

    pub fn jump(&mut self, label: Label) {
        self.f.b(label);
        self.then(move |_| Some(label));
    }

    /// Gives the label of the cold code that `write` writes.
    pub fn cold(&mut self, write: impl FnOnce(&mut Self)) -> Label {
        let (cold, outer) = (self.f.begin_cold(), self.run);
        let label = cold.label();
        self.run = self.script.runs.len();
        self.script.runs.push(Vec::new());
        self.script.labels.insert(label, (self.run, 0));
        write(self);
        self.f.end_cold(cold);
        self.run = outer;
        label
    }

    /// Writes one of `kinds` inside the current step.
    pub fn nested(&mut self, kinds: &[Kind]) {
        self.excluded.clear();
        self.one_of(kinds).1(self);
        self.excluded.clear();
    }

    fn takes_flags(&self, block: usize) -> bool {
        (self.plan.blocks.get(block - 1)).is_some_and(|block| block.takes_flags)
    }

    /// The label of a block that the flags allow a jump to. Most lie ahead.
    pub fn target(&mut self) -> Label {
        let (here, exit) = (self.place.0, self.exit());
        let first = match self.choose(3) {
            0 => 1 + self.choose(exit - 1),
            _ => exit.min(here + 1 + self.choose(3)),
        };
        let fits = |&block: &usize| self.has_flags || !self.takes_flags(block);
        let block = (first..=exit).find(fits).unwrap();
        self.graph.edges.insert((here, block));
        self.labels[block]
    }

    /// Ends the block by going on to the next, with no jump if that follows in the code.
    pub fn go_on(&mut self) {
        let (here, blocks) = (self.place.0, &self.plan.blocks);
        let is_cold =
            |block: usize| block > 0 && blocks.get(block - 1).is_some_and(|it| it.is_cold);
        let next_hot = (here + 1..).find(|&block| !is_cold(block)).unwrap();
        let falls = !is_cold(here) && (next_hot == here + 1 || self.choose(2) == 0);
        let next = if falls { next_hot } else { here + 1 };
        if self.takes_flags(next) {
            self.cond();
        }
        self.graph.edges.insert((here, next));
        if !falls {
            self.jump(self.labels[next]);
        }
    }

    /// A number below `count`.
    pub fn choose(&mut self, count: usize) -> usize {
        let (choices, made) = (&self.step.choices, self.choices_made);
        self.choices_made += 1;
        (usize::from(choices[made % choices.len()]) + made / choices.len() * 29) % count
    }

    pub fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.choose(options.len())]
    }

    pub fn constant(&self) -> i64 {
        self.step.constant
    }

    fn mention(&mut self, index: usize) -> AnyReg {
        if !self.preset.contains(&index) {
            self.graph.uses.entry(index).or_default().push(self.place);
        }
        self.values[index]
    }

    /// A value that `fits`: one of the few that all blocks use, one near the focus, or any.
    fn value(&mut self, fits: impl Fn(AnyReg) -> bool) -> Option<AnyReg> {
        let block = self.plan.blocks.get(self.place.0.wrapping_sub(1));
        let (focus, count) = (block.map_or(0, |it| it.focus), self.values.len());
        let first = match self.choose(4) {
            0 => self.choose(6),
            1 => self.choose(count),
            _ => focus + self.choose(12),
        };
        let is_free = |index: &usize| fits(self.values[*index]) && !self.excluded.contains(index);
        let index = (first..first + count).map(|it| it % count).find(is_free)?;
        Some(self.mention(index))
    }

    /// Keeps `register` out of the step's further operands.
    pub fn exclusively<R: Into<AnyReg> + Copy>(
        &mut self,
        choose: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let register = choose(self);
        let is_it = |value: &AnyReg| match (*value, register.into()) {
            (AnyReg::General(one), AnyReg::General(other)) => one.aliases(other),
            (AnyReg::Float(one), AnyReg::Float(other)) => one.v() == other.v(),
            _ => false,
        };
        self.excluded.extend(self.values.iter().position(is_it));
        register
    }

    pub fn width(&mut self) -> Width {
        self.one_of(&[Width::W64, Width::W64, Width::W32])
    }

    pub fn general(&mut self, width: Width) -> Reg {
        let fits = |it: AnyReg| matches!(it, AnyReg::General(_)) && it.bytes() * 8 >= width.bits();
        match self.value(fits) {
            Some(AnyReg::General(register)) => register.with_width(width),
            _ => unreachable!("there are eight X registers"),
        }
    }

    /// A register that is written before the other operands are read. Only a virtual one may be
    /// among those.
    pub fn early_result(&mut self, width: Width) -> Reg {
        let register = self.general(width);
        match register.is_virtual() {
            true => register,
            false => self.exclusively(|_| register),
        }
    }

    pub fn x(&mut self) -> XReg {
        self.general(Width::W64).x()
    }

    pub fn w(&mut self) -> WReg {
        self.general(Width::W32).w()
    }

    pub fn r(&mut self) -> Reg {
        let width = self.width();
        self.general(width)
    }

    /// A value that is used at `size` or a larger one.
    pub fn float(&mut self, size: Element) -> FpReg {
        match self.value(|it| matches!(it, AnyReg::Float(_)) && it.bytes() >= size.bytes()) {
            Some(AnyReg::Float(register)) => register.v().scalar(size),
            _ => unreachable!("there are eight Q registers"),
        }
    }

    pub fn v(&mut self) -> VReg {
        self.float(Element::Q).v()
    }

    pub fn d(&mut self) -> DReg {
        self.float(Element::D).v().d()
    }

    /// One that is not physical.
    pub fn virtual_v(&mut self) -> VReg {
        let fits =
            |it: AnyReg| matches!(it, AnyReg::Float(q) if q.v().is_virtual() && it.bytes() == 16);
        match self.value(fits) {
            Some(AnyReg::Float(register)) => register.v(),
            _ => unreachable!("there are eight Q registers"),
        }
    }

    pub fn virtual_x(&mut self) -> XReg {
        let fits =
            |it: AnyReg| matches!(it, AnyReg::General(x) if x.is_virtual() && it.bytes() == 8);
        match self.value(fits) {
            Some(AnyReg::General(register)) => register.x(),
            _ => unreachable!("there are eight X registers"),
        }
    }

    /// Chooses a bank and a size, and gives what chooses registers of those.
    pub fn class(&mut self) -> impl Fn(&mut Self) -> AnyReg + Copy + use<'a> {
        let class = self.choose(6);
        move |w| match class {
            0 | 1 => w.x().into(),
            2 => w.w().into(),
            _ => w
                .float([Element::Q, Element::D, Element::S][class - 3])
                .into(),
        }
    }

    pub fn any(&mut self) -> AnyReg {
        self.class()(self)
    }

    pub fn sign(&mut self) -> Signedness {
        self.one_of(&[Signedness::Unsigned, Signedness::Signed])
    }

    pub fn source(&mut self, width: Width, sign: Signedness) -> Source {
        match self.choose(8) {
            0 => (number(self.constant() as u64, width, sign) as i64).into(),
            1 => (self.choose(100) as i64).into(),
            2 => self.general(width).lsl(self.choose(8)).into(),
            3 => self.general(width).lsr(self.choose(8)).into(),
            4 => self.w().sxth().lsl(self.choose(8)).into(),
            _ => self.general(width).into(),
        }
    }

    /// Two registers and a source, of one width.
    pub fn rrs(&mut self, sign: Signedness) -> (Reg, Reg, Source) {
        let rd = self.r();
        (rd, self.general(rd.width()), self.source(rd.width(), sign))
    }

    pub fn compare(&mut self) {
        let rn = self.r();
        let source = self.source(rn.width(), Signedness::Signed);
        self.f.cmp(rn, source);
        self.then(move |m| m.compared = m.comparison(rn, source));
        self.has_flags = true;
    }

    /// A condition on the flags as they are, or on a new comparison if they are lost.
    pub fn cond(&mut self) -> Cond {
        if !self.has_flags {
            self.compare();
        }
        self.one_of(&CONDITIONS)
    }

    /// Sets `to` to the address of the memory's byte `index`, which may be far outside it.
    pub fn point(&mut self, to: XReg, index: i64) {
        let base = self.base;
        self.f.add(to, base, index);
        self.assigns(to, move |m| m.get(base).wrapping_add(index as u64).into());
    }

    /// A base and a constant, in the memory or a stack slot, with room for 64 bytes.
    pub fn plain_address(&mut self) -> Mem {
        let base = match self.choose(4) {
            slot if slot < self.slots.len() => self.slots[slot],
            _ => self.base,
        };
        let step = self.one_of(&[8, 16, 1]);
        base.at(self.choose(128 / step) * step)
    }

    /// Any way to address 64 bytes.
    pub fn address(&mut self) -> Mem {
        let (plain, index, far) = (
            self.plain_address(),
            self.choose(128) as i64,
            self.constant(),
        );
        match self.choose(8) {
            0 => {
                let (masked, from) = (self.f.new_x(), self.w());
                self.f.and(masked.w(), from, 15);
                self.assigns(masked, move |m| (m.get(from) & 15).into());
                plain.base().at(masked.lsl(self.choose(4)))
            }
            1 => {
                let copy = self.f.new_x();
                self.f.mov(copy, plain.base());
                self.assigns(copy, move |m| m.read(plain.base()));
                copy.post_index(index)
            }
            2 => {
                let base = self.x();
                self.point(base, index.wrapping_sub(far));
                base.at(far)
            }
            3 => {
                let base = self.exclusively(Self::x);
                self.point(base, index - 16);
                base.pre_index(16)
            }
            4 => {
                let base = self.exclusively(Self::x);
                self.point(base, index);
                base.post_index(far)
            }
            _ => plain,
        }
    }

    /// A register, a constant or memory, to pass or return as a `ty`.
    pub fn argument(&mut self, ty: CType) -> Value {
        let bits = self.constant().rotate_left(self.choose(64) as u32);
        match (self.choose(6), ty.vector_element()) {
            (0, _) => self.plain_address().into(),
            (1, None) if ty == CType::I8 => i64::from(bits as i8).into(),
            (1, None) if ty == CType::I64 => bits.into(),
            (1, None) => i64::from(bits as u16).into(),
            (1, Some(Element::S)) => (bits as f32).into(),
            (1, Some(Element::D)) => (bits as f64).into(),
            (_, Some(size)) => self.float(size).into(),
            (_, None) if ty == CType::I64 => self.x().into(),
            (_, None) => self.w().into(),
        }
    }

    /// A register for a result, unlike the others. A narrow float's is never used at a larger size,
    /// as the rest of it is undefined.
    pub fn result(&mut self, ty: CType) -> AnyReg {
        self.exclusively(|w| {
            let is_float = |it: AnyReg| matches!(it, AnyReg::Float(_));
            let value = match ty.vector_element() {
                Some(size) => w.value(|it| is_float(it) && it.bytes() == size.bytes()),
                None => w.value(|it| !is_float(it) && it.bytes() as usize >= ty.size()),
            };
            match (value, ty.vector_element()) {
                (Some(AnyReg::General(register)), _) if ty != CType::I64 => register.w().into(),
                (Some(value), _) => value,
                (None, Some(size)) => w.f.new_v().scalar(size).into(),
                (None, None) => w.f.new_x().into(),
            }
        })
    }
}
