//! The barriers before and after a store.

use std::cell::RefCell;
use std::collections::BTreeSet;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::property::check;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{BASE, Design, designs};
use crate::barrier::reporting_stub;
use crate::probe::Run;
use crate::vm::{Flavor, Vm, each_vm, with_vm};

const PAGE: u64 = 4096;
/// The first two are young. Those with an odd index have the flags.
const PAGES: u64 = 4;
const HEADER_BYTE: u32 = 3;
const CARD_SHIFT: u8 = 5;
/// Has what other layouts keep in a variable.
const PINNED: XReg = X20;

/// Pages for objects, and a table that serves for side bits and for cards.
struct Scene<'a> {
    vm: &'a Vm,
    start: u64,
    table: u64,
    /// The address of a variable for a flag or a threshold.
    variable: u64,
    filters: Vec<BarrierFilter>,
    card_base: Word,
}

impl<'a> Scene<'a> {
    fn new(vm: &'a Vm) -> Self {
        let start = vm.reserve((PAGES * PAGE) as u32, PAGE as u32);
        let table = vm.reserve((PAGES * PAGE) as u32 >> CARD_SHIFT, 8);
        vm.reserve(8, 8);
        let (address, variable) = vm.variable(0);
        let byte = |at_most| BarrierFilter::HeaderByte {
            offset: HEADER_BYTE,
            at_most,
        };
        let bits = |mask| BarrierFilter::HeaderBits {
            offset: HEADER_BYTE,
            mask,
        };
        let side_bit = |shift| BarrierFilter::SideBit {
            table: vm.word(table.wrapping_sub(start >> (shift + 3))),
            shift,
        };
        let filters = vec![
            BarrierFilter::OldToNew(NewSpace {
                start: vm.word(start),
                size: vm.word(2 * PAGE),
            }),
            BarrierFilter::PageFlags {
                pages: PageLayout {
                    size: PAGE as u32,
                    flags: 8,
                },
                to_here: 4,
                from_here: 0x50,
            },
            BarrierFilter::OtherRegion { shift: 12 },
            byte(Word::Constant(0)),
            byte(Word::Constant(100)),
            byte(Word::At32(address)),
            bits(0x80),
            bits(0x05),
            side_bit(3),
            side_bit(5),
            BarrierFilter::While(Word::At8(address)),
            BarrierFilter::While(PINNED.into()),
            BarrierFilter::All,
        ];
        for page in 0..PAGES {
            vm.write(
                start + page * PAGE + 8,
                if page % 2 == 1 { 0x14 } else { !0x54 },
            );
        }
        Self {
            vm,
            start,
            table,
            variable,
            filters,
            card_base: vm.word(table.wrapping_sub(start >> CARD_SHIFT)),
        }
    }

    fn byte(&self, address: u64) -> u8 {
        self.vm.read(address) as u8
    }

    /// The address of an object, by its page and its place there.
    fn object(&self, design: Design, (page, index): (u64, u64)) -> u64 {
        self.start + page * PAGE + 16 + index * u64::from(design.tagging.alignment())
    }

    /// Arranges the memory, and gives the addresses of the object and the slot.
    fn arrange(&self, case: &Case) -> (u64, u64) {
        let (vm, object) = (self.vm, self.object(case.design, case.object));
        let bytes = vec![case.table_byte; (PAGES * PAGE) as usize >> CARD_SHIFT];
        // Its neighbours differ, in case a macro reads the wrong byte.
        let bytes = bytes.iter().zip(0..).map(|(byte, at)| byte.rotate_left(at));
        vm.copy_in(self.table, &Vec::from_iter(bytes));
        vm.write(object, !0 << 32 | u64::from(case.header) << 24 | 0xff_ffff);
        vm.write(self.variable, !0 << 32 | u64::from(case.variable));
        let slot = object + u64::from(case.offset());
        case.design.store(vm, slot, self.value(case));
        (object, slot)
    }

    fn value(&self, case: &Case) -> u64 {
        match case.value {
            Ok(place) => case.design.value(self.object(case.design, place)),
            Err(index) => *index.get(case.design.immediates),
        }
    }

    /// Whether `filter` should let the store of `case` pass.
    fn passes(&self, filter: BarrierFilter, case: &Case) -> bool {
        let (from, to) = (case.object.0, case.value.map_or(0, |place| place.0));
        match filter {
            BarrierFilter::OldToNew(_) => from >= 2 && to < 2,
            BarrierFilter::PageFlags { .. } => from % 2 == 1 && to % 2 == 1,
            BarrierFilter::OtherRegion { .. } => from != to,
            BarrierFilter::HeaderByte { at_most, .. } => match at_most {
                Word::Constant(most) => u64::from(case.header) <= most,
                _ => u32::from(case.header) <= case.variable,
            },
            BarrierFilter::HeaderBits { mask, .. } => case.header & mask != 0,
            BarrierFilter::SideBit { shift, .. } => {
                let bit = (self.object(case.design, case.object) - self.start) >> shift;
                self.byte(self.table + bit / 8) >> (bit % 8) & 1 == 1
            }
            BarrierFilter::While(Word::Register(_)) => case.variable != 0,
            BarrierFilter::While(_) => case.variable % 256 != 0,
            _ => true,
        }
    }

    fn inputs(&self, case: &Case, object: u64, slot: u64) -> [(XReg, u64); 5] {
        let [object_register, slot_register, value_register] = case.registers;
        [
            (object_register, case.design.reference(object)),
            (slot_register, slot),
            (value_register, self.value(case)),
            (BASE, case.design.base(self.vm)),
            (PINNED, u64::from(case.variable) << 32),
        ]
    }
}

/// Runs `test` on so many `values`, each in the scene of one of the VMs.
fn check_in_scenes<S: Strategy>(cases: u32, values: S, test: impl Fn(&Scene, S::Value)) {
    with_vm(Flavor::V8, |v8| {
        with_vm(Flavor::Absolute, |absolute| {
            with_vm(Flavor::Far, |far| {
                let scenes = [&v8, &absolute, &far].map(Scene::new);
                check(cases, (0..3_usize, &values), |(at, value)| {
                    test(&scenes[at], value)
                });
            });
        });
    });
}

#[derive(Clone, Debug)]
struct Case {
    design: Design,
    filter: Index,
    passes_object: bool,
    /// Whether the macro is given the slot's offset, and not its address.
    is_field: bool,
    /// Those of the object, the slot and the value.
    registers: [XReg; 3],
    object: (u64, u64),
    slot: u32,
    /// An object, or one of the design's immediates.
    value: Result<(u64, u64), Index>,
    omits_smi_check: bool,
    header: u8,
    variable: u32,
    table_byte: u8,
}

impl Case {
    fn any() -> impl Strategy<Value = Self> {
        let place = (0..PAGES, 0..40_u64);
        let registers = Just(vec![X0, X1, X2, LR]).prop_shuffle();
        let parts = (
            (select(designs()), any::<Index>(), any::<[bool; 3]>()),
            (registers, place.clone(), 0..100_u32),
            prop::result::maybe_ok_weighted(0.8, place, any::<Index>()),
            select(&[0_u8, 0, 1, 100, 101, 0x80, 0xfa]),
            select(&[0_u32, 0, 1, 100, 256]),
            select(&[0_u8, 0xff, 0x55, 0x0f, 0x81]),
        );
        parts.prop_map(|(how, place, value, header, variable, table_byte)| {
            let (design, filter, [passes_object, is_field, omits_smi_check]) = how;
            let (registers, object, slot) = place;
            Self {
                design,
                filter,
                passes_object,
                is_field,
                registers: [registers[0], registers[1], registers[2]],
                object,
                slot,
                value,
                omits_smi_check,
                header,
                variable,
                table_byte,
            }
        })
    }

    fn offset(&self) -> u32 {
        8 + self.slot * self.design.tagging.field_size()
    }

    fn barrier(&self, filters: &[BarrierFilter]) -> WriteBarrier {
        WriteBarrier {
            tagging: self.design.tagging,
            filter: *self.filter.get(filters),
            passes_object: self.passes_object,
        }
    }

    /// `may_be_anything` says that the macro takes any value without a check.
    fn smi_check(&self, may_be_anything: bool) -> SmiCheck {
        match self.omits_smi_check && (may_be_anything || self.value.is_ok()) {
            true => SmiCheck::Omitted,
            false => SmiCheck::Needed,
        }
    }

    /// Expects a call of the [`reporting_stub`] with `first` in x0.
    fn expect_call<'a>(&self, run: Run<'a>, first: u64, object: u64) -> Run<'a> {
        let run = run.gives(X10, first).gives(X12, 0);
        match self.passes_object {
            true => run.gives(X11, self.design.reference(object)),
            false => run.clobbers(X11),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Call,
    ColdCall,
    /// Whether it is the slot's, and the marking and the number for dirty.
    Card(bool, CardMarking, u8),
}

fn actions() -> impl Strategy<Value = Action> {
    use CardMarking::*;
    let marking = select(&[Always, UnlessDirty, IfBitSet(4)]);
    let card = (any::<bool>(), marking, select(&[0, 0x0f]));
    prop_oneof![
        Just(Action::Call),
        Just(Action::ColdCall),
        card.prop_map(|(is_by_slot, marking, dirty)| Action::Card(is_by_slot, marking, dirty)),
    ]
}

#[test]
fn a_store_is_recorded_exactly_if_it_passes_the_filter() {
    let seen = RefCell::new(BTreeSet::new());
    let cases = (Case::any(), actions(), any::<bool>());
    check_in_scenes(600, cases, |scene, (case, action, is_concurrent)| {
        let vm = scene.vm;
        let (barrier, (object, slot)) = (case.barrier(&scene.filters), scene.arrange(&case));
        let index = case.filter.index(scene.filters.len());
        // The first three filters look at the value.
        let smi_check = case.smi_check(index >= 3);
        let cards = |marking, dirty| CardTable {
            base: scene.card_base,
            shift: CARD_SHIFT,
            dirty,
            marking,
            is_scanned_concurrently: is_concurrent,
        };
        let probe = vm.straight(|masm| {
            let action = match action {
                Action::Call => reporting_stub(masm).into(),
                Action::ColdCall => BarrierAction::ColdCall(reporting_stub(masm).into()),
                Action::Card(true, how, dirty) => BarrierAction::SlotCard(cards(how, dirty)),
                Action::Card(_, how, dirty) => BarrierAction::ObjectCard(cards(how, dirty)),
            };
            let ([object, slot, value], offset) = (case.registers, case.offset());
            masm.mark(1);
            match case.is_field {
                true => masm.record_write_field(barrier, action, object, offset, value, smi_check),
                false => masm.record_write(barrier, action, object, slot, value, smi_check),
            }
        });

        let run = probe.with(scene.inputs(&case, object, slot));
        if smi_check == SmiCheck::Needed && case.value.is_err() {
            return run.falls_through();
        }
        let passes = scene.passes(barrier.filter, &case);
        seen.borrow_mut().insert((index, passes));
        let run = match action {
            _ if !passes => run,
            Action::Call | Action::ColdCall => case.expect_call(run, slot, object),
            Action::Card(is_by_slot, marking, dirty) => {
                let address = if is_by_slot { slot } else { object };
                let card = scene.table + ((address - scene.start) >> CARD_SHIFT);
                match marking {
                    CardMarking::IfBitSet(bit) if scene.byte(card) >> bit & 1 == 0 => run,
                    _ => run.writes(card, vm.read(card) & !0xff | u64::from(dirty)),
                }
            }
        };
        run.falls_through();
    });
    // Each filter has both outcomes, but the last.
    assert_eq!(seen.borrow().len(), 2 * 13 - 1, "{seen:?}");
}

#[test]
fn an_old_value_is_logged_exactly_if_the_filter_passes_and_it_is_a_heap_object() {
    check_in_scenes(200, Case::any(), |scene, case| {
        let vm = scene.vm;
        let (barrier, smi_check) = (case.barrier(&scene.filters[3..]), case.smi_check(false));
        let probe = vm.straight(|masm| {
            let (stub, [object, slot, _]) = (reporting_stub(masm), case.registers);
            masm.mark(1);
            match case.is_field {
                true => masm.log_old_field(barrier, stub, object, case.offset(), smi_check),
                false => masm.log_old_value(barrier, stub, object, slot, smi_check),
            }
        });
        let (object, slot) = scene.arrange(&case);
        let mut run = probe.with(scene.inputs(&case, object, slot));
        if let (true, Ok(place)) = (scene.passes(barrier.filter, &case), case.value) {
            let old = case.design.reference(scene.object(case.design, place));
            run = case.expect_call(run, old, object);
        }
        run.falls_through();
    });
}

#[test]
fn an_empty_slot_among_offset_doubles_is_not_logged() {
    each_vm(|vm| {
        let barrier = WriteBarrier {
            tagging: Tagging::new(ValueFormat::JAVASCRIPT_CORE),
            filter: BarrierFilter::All,
            passes_object: false,
        };
        let probe = vm.straight(|masm| {
            let stub = reporting_stub(masm);
            masm.log_old_field(barrier, stub, X1, 8, SmiCheck::Needed);
        });
        probe.with([(X1, vm.reserve(16, 8))]).falls_through();
    });
}

#[test]
fn debug_code_sees_that_the_slot_has_another_value() {
    each_vm(|vm| {
        let object = vm.reserve(64, 16);
        for design in designs() {
            let barrier = WriteBarrier {
                tagging: design.tagging,
                filter: BarrierFilter::All,
                passes_object: false,
            };
            let probe = vm.straight(|masm| {
                let stub = reporting_stub(masm);
                masm.record_write_field(barrier, stub, X1, 8, X2, SmiCheck::Needed);
            });
            design.store(&vm, object + 8, design.value(object));
            let base = (BASE, design.base(&vm));
            // The second is what the slot has, if it is compressed.
            for wrong in [design.value(object + 16), vm.read(object + 8) ^ 1 << 46] {
                let run = probe.with([(X1, design.reference(object)), (X2, wrong), base]);
                run.fails_assertion("does not have its value");
            }
        }
    });
}
