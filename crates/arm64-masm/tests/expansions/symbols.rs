//! What the macros make of symbols.

use arm64_masm::ErrorKind;
use arm64_masm::asm::{RelocationError, RelocationKind};
use arm64_masm::prelude::*;

use crate::{assemble, assert_refused, refusal};

const F: SymbolRef = SymbolRef::new("f");
const G: SymbolRef = SymbolRef::new("g");

/// The words at 0x1000, with `f` and `g` at these addresses.
fn placed(code: &Code, f: u64, g: u64) -> Result<Vec<u32>, RelocationError> {
    let mut memory = vec![0; code.bytes().len()];
    code.relocate_with(&mut memory, 0x1000, |name, _| {
        Some(if name == "f" { f } else { g })
    })?;
    let words = memory.chunks(4);
    Ok(words
        .map(|word| u32::from_le_bytes(word.try_into().unwrap()))
        .collect())
}

#[test]
fn a_call_is_direct_where_it_reaches_and_otherwise_shares_a_trampoline() {
    let code = assemble(|masm| {
        let same = masm.symbol("f");
        masm.call(F);
        masm.bl(G);
        masm.bl(same);
        masm.ret();
    })
    .unwrap();
    #[rustfmt::skip]
    let expected = [
        0x9400_0400, 0x9400_0007, 0x9400_03fe, 0xd65f_03c0, // bl f; bl #28; bl f; ret
        0x5800_0050, 0xd61f_0200, 0x2000, 0,                // ldr x16, #8; br x16; .quad f
        0x5800_0050, 0xd61f_0200, 4, 0x7f00,                // ldr x16, #8; br x16; .quad g
    ];
    assert_eq!(placed(&code, 0x2000, 0x7f00_0000_0004).unwrap(), expected);

    let odd = placed(&code, 0x2000, 0x7f00_0000_0002).unwrap_err();
    assert!(matches!(odd, RelocationError::InvalidSymbolAddress { name, .. } if name == "g"));
}

#[test]
fn an_address_is_a_literal_that_is_shared_only_with_its_equals() {
    let code = assemble(|masm| {
        masm.adr(X0, F.plus(8));
        masm.mov(X1, F.plus(8));
        masm.adr(X2, G.plus(8));
        masm.load_literal(X3, 8);
        masm.patchable_address(X4, F.plus(8), 1);
        masm.adr(XZR, F);
        masm.ret();
    })
    .unwrap();
    #[rustfmt::skip]
    let expected = [
        0x5800_00c0, 0x5800_00a1, 0x5800_00c2, 0x5800_00e3, 0x5800_0104, 0xd65f_03c0,
        0x108, 0, 0x208, 0, 8, 0, 0x108, 0,
    ];
    assert_eq!(placed(&code, 0x100, 0x200).unwrap(), expected);
    assert_eq!(code.patch_points()[0].literal(), 48);
}

#[test]
fn only_raw_instructions_need_a_symbol_in_reach() {
    let has_field = |code: Code| {
        (code.relocations().iter()).any(|it| matches!(it.kind(), RelocationKind::Field(_)))
    };
    fn emit(asm: &mut impl Emitter) {
        asm.tbz(X0, 1, F);
        asm.adrp(X0, F);
        asm.ldr(D0, F);
        asm.ldrsw(X0, F);
        asm.prfm(Prefetch::Pldl1keep, F);
    }
    assert!(!has_field(assemble(emit).unwrap()));
    assert!(has_field(assemble(|masm| emit(masm.raw())).unwrap()));
}

#[test]
fn what_cannot_work_is_refused() {
    let foreign = MacroAssembler::new(Target::linux()).symbol("f");
    type Use = fn(&mut MacroAssembler, SymbolRef);
    let jumps: [Use; 4] = [
        |masm, symbol| masm.call(symbol),
        |masm, symbol| masm.cbz(X0, symbol),
        |masm, symbol| masm.patchable_jump(symbol, 1),
        |masm, symbol| masm.call_c(&CCall::new(symbol)),
    ];
    for jump in jumps {
        assert_eq!(
            refusal(|masm| jump(masm, foreign)),
            ErrorKind::ForeignSymbol
        );
        assert_refused("must be a multiple of 4", |masm| jump(masm, F.plus(2)));
    }
    assert_refused("less than 2 GiB", |masm| masm.mov(X0, F.plus(1 << 40)));
    assert_refused("x16 or x17", |masm| {
        masm.set_scratch_registers([X9]);
        masm.jump(F);
    });
}
