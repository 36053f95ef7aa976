//! `mmap` and its kin, against a model that keeps each page by itself.

use arm64_sim::asm::prelude::*;
use arm64_sim::linux::Process;
use arm64_sim::{FaultKind, Protection};
use proptest::prelude::*;

use crate::{Guest, code, config};

const BRK: u64 = 214;
const MUNMAP: u64 = 215;
const MMAP: u64 = 222;
const MPROTECT: u64 = 226;
const MADVISE: u64 = 233;
const ANYWHERE: u64 = 0x22;
const FIXED: u64 = 0x32;
const ENOMEM: i64 = -12;

const PAGE: u64 = 4096;
const PAGES: usize = 8;
/// The simulator keeps the pages on the two sides of 1 GiB in different buffers.
const FIRST: u64 = (1 << 30) - 4 * PAGE;

#[derive(Clone, Copy, Debug)]
enum Change {
    Map(u64),
    Protect(u64),
    Unmap,
    Discard,
}

fn change() -> impl Strategy<Value = Change> {
    let protection = || prop::sample::select(vec![0, 1, 3]);
    prop_oneof![
        3 => protection().prop_map(Change::Map),
        3 => protection().prop_map(Change::Protect),
        1 => Just(Change::Unmap),
        1 => Just(Change::Discard),
    ]
}

fn function(guest: &mut Guest, emit: impl FnOnce(&mut Assembler)) -> u64 {
    let code = code(|asm| {
        asm.bti(Bti::C);
        emit(asm);
        asm.ret();
    });
    guest.sim.install(&code).unwrap()
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn pages_change_in_any_pieces(
        changes in prop::collection::vec((change(), 0..PAGES, 1..PAGES), 25),
    ) {
        let mut guest = Guest::new(Process::new());
        let load = function(&mut guest, |asm| asm.ldr(X0, X0.at(0)));
        let store = function(&mut guest, |asm| asm.str(X1, X0.at(0)));
        // The protection of each page, and its last word.
        let mut model = [None::<(u64, u64)>; PAGES];
        for (round, (change, first, count)) in (1_u64..).zip(changes) {
            let pages = &mut model[first..PAGES.min(first + count)];
            let (start, size) = (FIRST + first as u64 * PAGE, pages.len() as u64 * PAGE);
            let (result, expected) = match change {
                Change::Map(protection) => {
                    pages.fill(Some((protection, 0)));
                    (guest.call(MMAP, &[start, size, protection, FIXED]), start as i64)
                }
                Change::Unmap => {
                    pages.fill(None);
                    (guest.call(MUNMAP, &[start, size]), 0)
                }
                _ if pages.contains(&None) => (guest.call(MPROTECT, &[start, size, 3]), ENOMEM),
                Change::Protect(protection) => {
                    pages.iter_mut().flatten().for_each(|page| page.0 = protection);
                    (guest.call(MPROTECT, &[start, size, protection]), 0)
                }
                Change::Discard => {
                    pages.iter_mut().flatten().for_each(|page| page.1 = 0);
                    (guest.call(MADVISE, &[start, size, 4]), 0)
                }
            };
            prop_assert_eq!(result, expected);
            for (index, page) in (1..).zip(&mut model) {
                let (address, new) = (FIRST + index * PAGE - 8, round << 8 | index);
                let readable = page.filter(|page| page.0 != 0).map(|page| page.1);
                prop_assert_eq!(guest.sim.call::<u64>(load, (address,)).ok(), readable);
                let writable = page.as_mut().filter(|page| page.0 == 3).map(|page| page.1 = new);
                prop_assert_eq!(guest.sim.call::<()>(store, (address, new)).ok(), writable);
            }
        }
    }
}

#[test]
fn the_heap_grows_and_shrinks_and_comes_back_as_zeros() {
    let mut guest = Guest::new(Process::new());
    let start = guest.call(BRK, &[0]) as u64;
    let (end, mut byte) = (start + 3 * PAGE, [9]);
    assert_eq!(guest.call(BRK, &[end]), end as i64);
    guest.sim.write(end - 1, &[7]).unwrap();
    assert_eq!(guest.call(BRK, &[start + 1]), start as i64 + 1);
    assert!(guest.sim.read(end - 1, &mut byte).is_err());
    guest.call(BRK, &[end]);
    guest.sim.read(end - 1, &mut byte).unwrap();
    assert_eq!(byte, [0]);
    assert_eq!(guest.call(BRK, &[start + (17 << 30)]), end as i64);
}

#[test]
fn a_reservation_may_be_far_larger_than_the_memory() {
    let mut guest = Guest::new(Process::new());
    let start = guest.call(MMAP, &[0, 1 << 44, 0, ANYWHERE]) as u64;
    assert_eq!(guest.call(MPROTECT, &[start + (1 << 40), PAGE, 3]), 0);
    assert_eq!(guest.call(MPROTECT, &[start, 1 << 44, 3]), ENOMEM);
    assert_eq!(guest.call(MUNMAP, &[start, 1 << 44]), 0);
}

#[test]
fn the_stack_and_the_users_regions_stay() {
    let mut guest = Guest::new(Process::new());
    let constant = guest.sim.allocate(&[1; 4096], Protection::Read).unwrap();
    for address in [constant, guest.sim.stack().start] {
        for number in [MUNMAP, MPROTECT, MMAP] {
            assert_eq!(guest.call(number, &[address, PAGE, 3, FIXED]), -13);
        }
    }
}

#[test]
fn a_jit_runs_its_latest_code_and_needs_landing_pads_only_if_it_asks() {
    let mut guest = Guest::new(Process::new());
    let page = guest.call(MMAP, &[0, PAGE, 3, ANYWHERE]) as u64;
    for value in [1_u64, 2] {
        let constant = code(|asm| {
            asm.movz(X0, value as i64);
            asm.ret();
        });
        guest.call(MPROTECT, &[page, PAGE, 3]);
        guest.sim.write(page, constant.bytes()).unwrap();
        assert!(guest.sim.call::<u64>(page, ()).is_err());
        guest.call(MPROTECT, &[page, PAGE, 5]);
        assert_eq!(guest.sim.call::<u64>(page, ()).unwrap(), value);
    }
    guest.call(MPROTECT, &[page, PAGE, 0x15]);
    let fault = guest.sim.call::<u64>(page, ()).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::NoLandingPad { target: page });
}
