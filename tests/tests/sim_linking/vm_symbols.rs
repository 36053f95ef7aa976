//! A VM's variables and values, and a call's arguments, by name.

use std::cell::Cell;

use arm64_masm::prelude::*;
use arm64_masm::runtime::{Address, AllocationSpace, Word};

use crate::{address_of_triple, function, machines, run};

const VM: SymbolRef = SymbolRef::new("vm");
/// Its top and its limit follow a word for a result.
const SPACE: AllocationSpace = AllocationSpace::v8(Address::Symbol(VM.plus(8)));

#[test]
fn a_layout_is_made_before_any_assembler_and_resolved_by_the_linker() {
    let allocate = function("allocate", |masm| {
        let is_full = masm.label();
        masm.allocate(SPACE, X0, 32, is_full);
        masm.store_word(X0, Address::Symbol(VM));
        masm.ret();
        masm.bind(is_full);
        masm.load_word(X0, Word::Symbol(VM.plus(1)));
        masm.ret();
    });
    let is_vm = function("is_vm", |masm| {
        masm.compare_word(X0, Word::Symbol(VM));
        masm.cset(X0, Cond::Eq);
        masm.ret();
    });
    let tripled = function("tripled", |masm| {
        let frame = masm.enter_frame(FrameLayout::new());
        masm.call_c(
            &CCall::new(SymbolRef::new("triple"))
                .arg(VM.plus(-4))
                .result(X0),
        );
        masm.leave_frame(frame);
        masm.ret();
    });
    for machine in machines() {
        let vm = [0_u64, 0x1000, 0x1030].map(Cell::new);
        let (linker, address) = (machine.linker(), vm.as_ptr().expose_provenance() as u64);
        linker.define("vm", address).unwrap();
        linker
            .define("triple", address_of_triple(&machine))
            .unwrap();
        let set = linker.link([&allocate, &is_vm, &tripled]).unwrap();

        assert_eq!(
            [0, 0].map(|_| run(&set, "allocate", 0)),
            [0x1000, address + 1]
        );
        assert_eq!(vm.each_ref().map(Cell::get), [0x1000, 0x1020, 0x1030]);
        assert_eq!(
            [address, address + 8].map(|x| run(&set, "is_vm", x)),
            [1, 0]
        );
        assert_eq!(run(&set, "tripled", 0), 3 * (address - 4));
    }
}

#[test]
fn a_variable_that_is_not_at_a_whole_word_is_refused() {
    let mut masm = MacroAssembler::new(Target::linux());
    masm.store_word(X0, Address::Symbol(VM.plus(4)));
    let error = masm.finish().unwrap_err();
    assert!(error.message().contains("multiple of 8"), "{error}");
}
