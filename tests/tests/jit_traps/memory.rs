//! Reserving and growing guarded memory.

use std::collections::BTreeSet;

use arm64_sim::MemoryError;
use arm64_tests::property::check;
use proptest::collection::vec;

use super::*;

#[test]
fn a_32_bit_index_needs_no_check() {
    for machine in machines() {
        let mut memory = machine.reserve(8 << 30).unwrap();
        let base = memory.address();
        let (load, store) = (
            install_site(&machine, load),
            install_site(&machine, |asm| asm.str(X0, X0.at(0))),
        );
        assert_eq!(run(&machine, &load, base), out_of_bounds(base));
        memory.make_accessible(0..PAGE).unwrap();
        memory.write(8, &77_u64.to_le_bytes()).unwrap();
        assert_eq!(run(&machine, &load, base + 8), Ok(77));
        run(&machine, &store, base).unwrap();
        assert_eq!(memory.as_mut_slice()[..8], base.to_le_bytes());
        let last = base + (8 << 30) - 8;
        assert_eq!(run(&machine, &store, last), out_of_bounds(last));
    }
}

#[test]
fn code_and_rust_reach_exactly_the_pages_that_were_made_accessible() {
    const PAGES: usize = 6;
    for machine in machines() {
        let function = install_site(&machine, load);
        check(12, vec((0..=PAGES, 0..=PAGES + 1), 1..5), |requests| {
            let memory = machine.reserve(PAGES * PAGE).unwrap();
            let mut model = BTreeSet::new();
            for (start, end) in requests {
                let mut grown = model.clone();
                grown.extend(start..end);
                let is_one_part = grown
                    .iter()
                    .zip(grown.iter().skip(1))
                    .all(|(a, b)| a + 1 == *b);
                let result = memory.make_accessible(start * PAGE..end * PAGE);
                assert_eq!(result.is_ok(), start <= end && end <= PAGES && is_one_part);
                if result.is_ok() {
                    model = grown;
                }
                for offset in (0..PAGES).flat_map(|page| [page * PAGE, (page + 1) * PAGE - 8]) {
                    let address = memory.address() + offset as u64;
                    let is_accessible = model.contains(&(offset / PAGE));
                    let written = memory.write(offset, &address.to_le_bytes());
                    assert_eq!(written.is_ok(), is_accessible);
                    assert_eq!(memory.read(offset, &mut [0; 8]).is_ok(), is_accessible);
                    let expected = written.map_err(|_| TrapKind::OutOfBounds { address });
                    assert_eq!(
                        run(&machine, &function, address),
                        expected.map(|()| address)
                    );
                }
            }
        });
    }
}

#[test]
fn bad_requests_are_errors() {
    use MemoryError::*;
    let machine = Machine::new();
    assert!(matches!(machine.reserve(0), Err(Empty)));
    assert!(matches!(machine.reserve(4096), Err(NotWholePages(4096))));
    assert!(matches!(machine.reserve(1 << 60), Err(System { .. })));

    let memory = one_page(&machine);
    let grow = |range| memory.make_accessible(range).unwrap_err();
    assert!(matches!(grow(0..PAGE + 1), NotWholePages(_)));
    assert!(matches!(grow(1..PAGE), NotWholePages(1)));
    assert!(matches!(grow(0..5 * PAGE), OutOfBounds { .. }));
    assert!(matches!(grow(2 * PAGE..3 * PAGE), Gap { .. }));
    for offset in [PAGE - 1, usize::MAX] {
        assert!(matches!(
            memory.write(offset, &[1, 1]),
            Err(OutOfBounds { .. })
        ));
    }
    let mut last = [9];
    memory.read(PAGE - 1, &mut last).unwrap();
    assert_eq!((last, memory.accessible()), ([0], 0..PAGE));
}

/// The first load makes a simulator remember the host's memory as it was before the reservation.
#[test]
fn memory_that_a_host_function_reserves_is_guarded_at_once() {
    extern "C" fn reserve(slot: *mut Option<GuardedMemory>) -> u64 {
        // SAFETY: the test passes its variable.
        let slot = unsafe { &mut *slot };
        slot.insert(GuardedMemory::reserve(PAGE).unwrap()).address()
    }
    for machine in machines() {
        let reserve = machine.host_function(reserve as extern "C" fn(_) -> _);
        let code = assemble(machine.target(), |asm| {
            let (again, done) = (asm.label(), asm.label());
            asm.stp(FP, LR, SP.pre_index(-16));
            asm.bind(again);
            asm.ldr(XZR, X2.post_index(8));
            asm.add(X2, X2, 4088);
            asm.sub(X3, X3, 1);
            asm.cbnz(X3, again);
            asm.blr(X1);
            asm.trap_site(done);
            asm.ldr(X0, X0.at(0));
            asm.bind(done);
            asm.ldp(FP, LR, SP.post_index(16));
            asm.ret();
        });
        let function = machine.install(&code).unwrap();
        let (mut slot, pages) = (None::<GuardedMemory>, vec![0_u8; 256 << 12]);
        let arguments = (&raw mut slot, reserve, pages.as_ptr(), 256_u64);
        // SAFETY: the code has this type, and reads one word of each page.
        let address = unsafe { function.call::<u64>(arguments) }.unwrap();
        assert_eq!(address, slot.unwrap().address());
        let kind = machine.take_trap().unwrap().kind();
        assert_eq!(kind, TrapKind::OutOfBounds { address });
    }
}
