//! Bump allocation.

use arm64_masm::Source;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::{Vm, field, vms};

/// An allocation space with its variables.
pub struct Space {
    pub layout: AllocationSpace,
    /// The address of the variable that has the top.
    pub top: u64,
    pub start: u64,
    limit: u64,
}

impl Space {
    /// With room for 8 KiB, and the limit in the word after the top.
    pub fn new(vm: &Vm) -> Self {
        let start = vm.reserve(8192, 8);
        let ((variable, top), (next, limit)) = (vm.variable(start), vm.variable(start + 8192));
        let layout = AllocationSpace::v8(variable);
        assert_eq!(layout.limit, Word::At(next));
        Self {
            layout,
            top,
            start,
            limit,
        }
    }

    pub fn leave_room(&self, vm: &Vm, bytes: i64) {
        vm.write(self.limit, self.start.wrapping_add_signed(bytes));
    }
}

#[test]
fn an_object_fits_up_to_the_limit() {
    for vm in vms() {
        let space = Space::new(&vm);
        let sizes: [(Source, u64, i64); 7] = [
            (8.into(), 0, 8),
            (4088.into(), 0, 4088),
            (0x12_3458.into(), 0, 0x12_3458),
            (0x12_3456_7898.into(), 0, 0x12_3456_7898),
            (X1.into(), 48, 48),
            (X1.lsl(3).into(), 5, 40),
            (W1.uxtw().lsl(3).into(), 0xdead_0000_0003, 24),
        ];
        for limit in [space.layout.limit, X2.into()] {
            let layout = AllocationSpace {
                limit,
                ..space.layout
            };
            for (size, x1, bytes) in sizes {
                let start = space.start;
                let probes = [
                    (
                        vm.probe(|masm, gc| masm.allocate(layout, X0, size, gc)),
                        0,
                        start,
                    ),
                    (
                        vm.probe(|masm, gc| masm.allocate_at_top(layout, X0, size, gc)),
                        start,
                        start,
                    ),
                    (
                        vm.probe(|masm, gc| {
                            masm.allocate_tagged(layout, vm.tagging(), X0, size, gc)
                        }),
                        0,
                        vm.tag(start),
                    ),
                ];
                for (probe, x0, result) in probes {
                    for room in [-8, bytes - 8, bytes, bytes + 8] {
                        space.leave_room(&vm, room);
                        let run =
                            probe.with([(X0, x0), (X1, x1), (X2, start.wrapping_add_signed(room))]);
                        match room >= bytes {
                            true => run
                                .writes(space.top, start + bytes as u64)
                                .yields(X0, Some(result)),
                            false => run.yields(X0, None),
                        }
                    }
                }
            }
        }
    }
}

#[test]
fn a_size_that_wraps_around_does_not_fit() {
    for vm in vms() {
        let space = Space::new(&vm);
        let probe = vm.probe(|masm, gc| masm.allocate(space.layout, X0, X1, gc));
        for size in [
            -8_i64 as u64,
            space.start.wrapping_neg(),
            1 << 63,
            (1 << 63) - 8,
        ] {
            probe.with([(X1, size)]).yields(X0, None);
        }
        probe.with([(X1, 12)]).fails_assertion("multiple of 8");
    }
}

#[test]
fn one_scratch_register_is_enough() {
    for vm in vms() {
        let space = Space::new(&vm);
        let probe = vm.probe(|masm, gc| {
            masm.with_scratch(|masm, _| masm.allocate(space.layout, X0, 4104, gc));
        });
        probe
            .with([])
            .writes(space.top, space.start + 4104)
            .yields(X0, Some(space.start));
    }
}

#[test]
fn a_limit_of_zero_switches_allocation_off() {
    for vm in vms() {
        let layout = AllocationSpace {
            limit: Word::Constant(0),
            ..Space::new(&vm).layout
        };
        vm.probe(|masm, gc| masm.allocate(layout, X0, 8, gc))
            .with([])
            .yields(X0, None);
    }
}

#[test]
fn undoing_makes_the_object_the_top() {
    for vm in vms() {
        let (space, object) = (Space::new(&vm), vm.blob());
        let probe = vm.straight(|masm| masm.undo_allocation(space.layout, X1));
        for given in [object, field(object, 0)] {
            probe
                .with([(X1, given)])
                .writes(space.top, field(object, 0))
                .keeps_flags()
                .falls_through();
        }
    }
}

#[test]
fn a_heap_number_gets_its_map_and_value() {
    for vm in vms() {
        let (space, (numbers, map), bits) = (Space::new(&vm), vm.numbers(), vm.junk());
        let number = vm.tag(space.start);
        for value in [None, Some(D3)] {
            let probe = vm
                .probe(|masm, gc| masm.allocate_heap_number(space.layout, numbers, X0, value, gc));
            space.leave_room(&vm, numbers.size.into());
            probe
                .with([])
                .and_double(D3, bits)
                .writes(space.top, field(number, numbers.size))
                .writes(field(number, numbers.objects.map), map)
                .writes(field(number, numbers.value), value.map_or(0, |_| bits))
                .yields(X0, Some(number));
            space.leave_room(&vm, i64::from(numbers.size) - 8);
            probe.with([]).yields(X0, None);
        }
    }
}
