//! The barriers of a VM's heap. The object is in the model's memory, and so is a table.

use arm64_masm::asm::operand::Destination;
use arm64_masm::prelude::*;
use arm64_masm::runtime::{Address, *};
use proptest::prelude::*;
use proptest::sample::select;

use super::context::Context;
use super::model::Model;
use super::operands::*;
use super::step::{Kind, kinds};

const TAGGING: Tagging = Tagging::new(ValueFormat::Untagged);
/// Where the stub leaves x0, and x1 after it.
const REPORT: usize = 1024;
/// The byte for the object, as a card or for its side bit.
const TABLE: usize = 1056;
const FLAG: usize = 1064;

#[derive(Clone, Copy, Debug)]
enum Filter {
    HeaderByte(u8),
    HeaderBits(u8),
    SideBit,
    While(bool),
    All,
}

/// An object with one field, and a barrier for it.
#[derive(Clone, Copy, Debug)]
struct Site {
    object: XReg,
    at: usize,
    filter: Filter,
    passes_object: bool,
    /// Whether the stub is outside the code. It then reports nothing.
    is_far: bool,
    /// Whether a scratch register is acquired across the barrier.
    holds_scratch: bool,
}

fn site() -> BoxedStrategy<Site> {
    let filter = prop_oneof![
        any::<u8>().prop_map(Filter::HeaderByte),
        select(&[1, 0x80, 0x18]).prop_map(Filter::HeaderBits),
        Just(Filter::SideBit),
        any::<bool>().prop_map(Filter::While),
        Just(Filter::All),
    ];
    let parts = (x(), 0..64_usize, filter, any::<[bool; 3]>());
    let site = |(object, word, filter, flags): (_, usize, _, [bool; 3])| Site {
        object,
        at: 8 * word,
        filter,
        passes_object: flags[0],
        is_far: flags[1],
        holds_scratch: flags[2],
    };
    parts.prop_map(site).boxed()
}

impl Site {
    /// Points `object` to the object, and makes [`SPARE`] the base of a table with a byte for each
    /// 64 bytes.
    fn prepare(self, masm: &mut MacroAssembler) -> WriteBarrier {
        masm.set_tagging(TAGGING);
        masm.add(self.object, MEMORY, imm(self.at));
        if let Filter::While(is_on) = self.filter {
            masm.mov(SPARE, i64::from(is_on));
            masm.strb(SPARE.w(), MEMORY.at(FLAG));
        }
        masm.add(SPARE, MEMORY, imm(TABLE));
        masm.sub(SPARE, SPARE, self.object.lsr(6));
        let (offset, table) = (5, SPARE.into());
        let filter = match self.filter {
            Filter::HeaderByte(most) => BarrierFilter::HeaderByte {
                offset,
                at_most: Word::Constant(most.into()),
            },
            Filter::HeaderBits(mask) => BarrierFilter::HeaderBits { offset, mask },
            Filter::SideBit => BarrierFilter::SideBit { table, shift: 3 },
            Filter::While(_) => {
                BarrierFilter::While(Word::At8(Address::Based(MEMORY, FLAG as i32)))
            }
            Filter::All => BarrierFilter::All,
        };
        WriteBarrier {
            tagging: TAGGING,
            filter,
            passes_object: self.passes_object,
        }
    }

    /// Runs `emit` with a stub, and expects a mark to go to its call.
    fn with_stub(
        self,
        masm: &mut MacroAssembler,
        context: &mut Context,
        emit: impl FnOnce(&mut MacroAssembler, Destination),
    ) {
        let mut stub = context.outside.at("increment", 0);
        if !self.is_far {
            let (start, end) = (masm.label(), masm.label());
            masm.b(end);
            masm.bind(start);
            masm.str(X0, MEMORY.at(REPORT));
            if self.passes_object {
                masm.str(X1, MEMORY.at(REPORT + 8));
            }
            masm.ret();
            masm.bind(end);
            stub = start.into();
        }
        // A far call takes x16 or x17, and a side bit needs two registers.
        let may_hold = !self.is_far && !matches!(self.filter, Filter::SideBit);
        let held = (self.holds_scratch && may_hold).then(|| masm.scratch());
        if let Some(held) = &held {
            masm.mov(held.x(), T1);
        }
        context.mark_call_without_map(masm);
        emit(masm, stub);
        if let Some(held) = held {
            masm.mov(T1, held.x());
            masm.release(held);
        }
    }

    /// Does to the model what `prepare` does.
    fn enter(self, model: &mut Model) {
        model.assign(self.object, |it| it.address(self.at));
        if let Filter::While(is_on) = self.filter {
            model.store(FLAG, 1, is_on.into());
        }
    }

    fn passes(self, model: &Model) -> bool {
        let byte = model.memory[self.at + 5];
        match self.filter {
            Filter::HeaderByte(most) => byte <= most,
            Filter::HeaderBits(mask) => byte & mask != 0,
            Filter::SideBit => model.memory[TABLE] >> (model.address(self.at) / 8 % 8) & 1 == 1,
            Filter::While(is_on) => is_on,
            Filter::All => true,
        }
    }

    fn report(self, model: &mut Model, first: u64) {
        if !self.is_far {
            model.store(REPORT, 8, first.into());
            if self.passes_object {
                model.store(REPORT + 8, 8, model.address(self.at).into());
            }
        }
    }
}

/// A reference count: the last, another, the highest, or an immortal one.
fn count() -> BoxedStrategy<u32> {
    select(&[1, 1, 2, 0x7fff_ffff, 0x8000_0001]).boxed()
}

pub fn barriers() -> Vec<Kind> {
    use CardMarking::*;
    kinds! { |masm, context, model|
        "record_write_field" Lost (site in site(), value in x(), is_cold in any::<bool>()) {
            let barrier = site.prepare(masm);
            masm.str(value, site.object.at(8));
            site.with_stub(masm, context, |masm, stub| {
                let action = if is_cold { BarrierAction::ColdCall(stub) } else { stub.into() };
                masm.record_write_field(barrier, action, site.object, 8, value, SmiCheck::Needed);
            });
        } => {
            site.enter(model);
            model.store(site.at + 8, 8, model.read(value));
            if model.get(value) != 0 && site.passes(model) {
                site.report(model, model.address(site.at + 8));
            }
        }
        "a card" Lost (
            site in site(), marking in select(&[Always, UnlessDirty, IfBitSet(7)]),
            dirty in select(&[0_u8, 0x55]), is_scanned_concurrently in any::<bool>()
        ) {
            let barrier = site.prepare(masm);
            let cards = CardTable { base: SPARE.into(), shift: 6, dirty, marking, is_scanned_concurrently };
            masm.str(XZR, site.object.at(8));
            context.mark_access(masm);
            masm.record_write_field(barrier, BarrierAction::ObjectCard(cards), site.object, 8, XZR, SmiCheck::Omitted);
        } => {
            site.enter(model);
            model.store(site.at + 8, 8, 0);
            if site.passes(model) && (marking != IfBitSet(7) || model.memory[TABLE] >= 0x80) {
                model.memory[TABLE] = dirty;
            }
        }
        "mark_card" Lost (site in site(), marking in select(&[Always, UnlessDirty]), dirty in select(&[0_u8, 0x55])) {
            site.prepare(masm);
            let cards = CardTable { shift: 6, dirty, marking, ..CardTable::hotspot(SPARE.into()) };
            context.mark_access(masm);
            masm.mark_card(cards, site.object);
        } => {
            site.enter(model);
            model.memory[TABLE] = dirty;
        }
        "log_old_field, log_old_value" Lost (site in site(), is_field in any::<bool>()) {
            let barrier = site.prepare(masm);
            masm.add(T0, site.object, 8);
            site.with_stub(masm, context, |masm, stub| match is_field {
                true => masm.log_old_field(barrier, stub, site.object, 8, SmiCheck::Needed),
                false => masm.log_old_value(barrier, stub, site.object, T0, SmiCheck::Needed),
            });
        } => {
            site.enter(model);
            model.assign(T0, |it| it.address(site.at + 8));
            let old = model.load(site.at + 8, 8) as u64;
            if old != 0 && site.passes(model) {
                site.report(model, old);
            }
        }
        "retain_value, release_value" Lost (site in site(), count in count(), retains in any::<bool>()) {
            let site = Site { passes_object: false, ..site };
            site.prepare(masm);
            masm.mov(SPARE, imm(count));
            masm.str(SPARE.w(), site.object.at(0));
            if retains {
                context.mark_access(masm);
                masm.retain_value(RefCounts::CPYTHON, site.object, SmiCheck::Omitted);
            } else {
                site.with_stub(masm, context, |masm, stub| {
                    masm.release_value(RefCounts::CPYTHON, stub, site.object, SmiCheck::Needed);
                });
            }
        } => {
            site.enter(model);
            let new = if count >> 31 == 1 { count } else if retains { count + 1 } else { count - 1 };
            model.store(site.at, 4, new.into());
            if new == 0 {
                Site { passes_object: false, ..site }.report(model, model.address(site.at));
            }
        }
    }
}

/// The steps that may go to the context's target.
pub fn tests() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "release_value_or_jump" Lost (object in x(), word in 0..64_usize, count in count()) {
            masm.set_tagging(TAGGING);
            masm.add(object, MEMORY, imm(8 * word));
            masm.mov(SPARE, imm(count));
            masm.str(SPARE.w(), object.at(0));
            context.mark_access(masm);
            masm.release_value_or_jump(RefCounts::CPYTHON, object, SmiCheck::Needed, context.target);
        } => {
            model.assign(object, |it| it.address(8 * word));
            model.store(8 * word, 4, (count - u32::from(count >> 31 == 0)).into());
            model.jumps = count == 1;
        }
    }
}
