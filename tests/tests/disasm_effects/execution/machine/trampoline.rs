//! The code around the instruction. It is a C function that takes a state's bytes, loads all the
//! registers from them, and after the instruction stores them all back.

use arm64_disasm::{Feature, FeatureSet};
use arm64_masm::Target;
use arm64_parse::{Dialect, TextAssembler};

use super::map::{ENTRY, EXIT, PAGE, SAVED, WORD};
use crate::execution::state::offsets::{FPCR, FPMR, FPSR, NZCV, P, SP, SVCR, Z, ZT0};

/// The bytes from [`ENTRY`] on.
pub fn assemble() -> Vec<u8> {
    let features = FeatureSet::host().unwrap();
    let mut controls = vec![("fpcr", FPCR), ("fpsr", FPSR), ("nzcv", NZCV)];
    controls.extend(features.contains(Feature::Fpmr).then_some(("fpmr", FPMR)));
    let load_controls = each(&controls, |(name, at)| {
        format!("ldr x1, [x0, #{at}]; msr {name}, x1")
    });
    let store_controls = each(&controls, |(name, at)| {
        format!("mrs x1, {name}; str x1, [x0, #{at}]")
    });
    let [
        (save, load_x, load_za, load_z),
        (restore, store_x, store_za, store_z),
    ] = [("st", "ld"), ("ld", "st")].map(|(caller, state)| {
        let matrix = matrix(state, features.contains(Feature::Sme2));
        (callee_saved(caller), general(state), matrix, vectors(state))
    });
    let (half_page, padding) = (EXIT - ENTRY, WORD - 4 - ENTRY - PAGE);

    // No register is free at the exit, so x0 waits in TPIDR2_EL0. The instruction may have
    // changed TPIDR_EL0, which Rust needs.
    let source = format!(
        "       mov x1, #{SAVED}
                mov x2, sp; mrs x3, tpidr_el0; mrs x4, fpcr
                {save}
                ldr x1, [x0, #{SVCR}]; msr svcr, x1
                {load_za}
                add x2, x0, #{P}; ldr p0, [x2, #16, mul vl]; wrffr p0.b
                {load_z}
                {load_controls}
                ldr x1, [x0, #{SP}]; mov sp, x1
                {load_x}
                ldr x0, [x0]
                b word

                .balign {half_page}
        exit:   msr tpidr2_el0, x0
                mov x0, #{SAVED}; ldr x0, [x0]
                {store_x}
                mrs x1, tpidr2_el0; str x1, [x0]; msr tpidr2_el0, xzr
                mov x1, sp; str x1, [x0, #{SP}]
                {store_controls}
                {store_z}
                add x2, x0, #{P}; rdffr p0.b; str p0, [x2, #16, mul vl]
                mrs x1, svcr; str x1, [x0, #{SVCR}]
                {store_za}
                smstop
                mov x1, #{SAVED}
                {restore}
                mov sp, x2; msr tpidr_el0, x3; msr fpcr, x4
                ret

                .balign {PAGE}
                .zero {padding}
        word:   nop; nop; b exit"
    );
    let code = TextAssembler::new(Target::host())
        .with_dialect(Dialect::Gnu)
        .assemble(source);
    let bytes = code
        .unwrap_or_else(|errors| panic!("{errors}"))
        .bytes()
        .to_vec();
    assert_eq!(bytes.len() as u64, WORD + 8 - ENTRY);
    bytes
}

fn each<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(line)).join("\n")
}

/// These and the others load if `op` is `ld`, and store if it is `st`.
fn callee_saved(op: &str) -> String {
    let general = [0, 2, 3, 4]
        .into_iter()
        .chain(19..31)
        .map(|n| format!("x{n}"));
    let registers = general.chain((8..16).map(|n| format!("d{n}")));
    each(registers.enumerate(), |(index, register)| {
        format!("{op}r {register}, [x1, #{}]", 8 * index)
    })
}

fn general(op: &str) -> String {
    each(1..31, |n| format!("{op}r x{n}, [x0, #{}]", 8 * n))
}

fn vectors(op: &str) -> String {
    let predicates = each(0..16, |n| format!("{op}r p{n}, [x2, #{n}, mul vl]"));
    let vectors = each(0..32, |n| format!("{op}r z{n}, [x2, #{n}, mul vl]"));
    format!("add x2, x0, #{P}\n{predicates}\nadd x2, x0, #{Z}\n{vectors}")
}

/// ZA and ZT0, if SVCR in x1 has them on.
fn matrix(op: &str, has_table: bool) -> String {
    let table = format!("add x2, x0, #{ZT0}; {op}r zt0, [x2]");
    let table = if has_table { &table } else { "" };
    format!(
        "   tbz x1, #1, 2f
            {table}
            add x2, x0, #{Z}; addvl x2, x2, #16; addvl x2, x2, #16
            rdvl x3, #1; mov w12, #0
        1:  {op}r za[w12, 0], [x2]
            add x2, x2, x3; add w12, w12, #1; cmp w12, w3; b.ne 1b
        2:"
    )
}
