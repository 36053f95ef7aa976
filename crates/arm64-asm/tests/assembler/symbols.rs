//! Imports, exports and trap sites.

use arm64_asm::prelude::*;
use arm64_asm::{CodeParts, ErrorKind, PartsError, RelocationError, TrapSite};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{assemble, refusal, words_of};

const FAR: SymbolRef = SymbolRef::new("far");

/// The words at 0x10000, with every symbol at `address`.
fn placed(code: &Code, address: u64) -> Result<Vec<u32>, RelocationError> {
    let mut memory = vec![0xaa; code.bytes().len()];
    let result = code.relocate_with(&mut memory, 0x1_0000, |_, _| Some(address));
    assert!(result.is_ok() || memory.iter().all(|&byte| byte == 0xaa));
    result.map(|()| words_of(&memory))
}

#[test]
fn every_field_takes_a_symbol_and_its_addend() {
    let code = assemble(|asm| {
        let same = asm.symbol("far");
        asm.bl(FAR);
        asm.b(same.plus(8));
        asm.b_cond(Cond::Ne, FAR.plus(-4));
        asm.cbz(X1, FAR);
        asm.tbnz(W2, 3, FAR);
        asm.ldr(X3, FAR.plus(16).plus(-8));
        asm.adr(X4, FAR.plus(1));
        asm.adrp(X5, FAR.plus(0xf03));
        asm.add_page_offset(X5, X5, FAR.plus(0xf03));
        asm.data_symbol(FAR.plus(-0x101));
    })
    .unwrap();
    assert!(code.imports().eq(["far"]));
    let expected = [
        0x9400_0440,
        0x1400_0441,
        0x5400_87a1,
        0xb400_87a1,
        0x3718_8782,
        0x5800_87a3,
        0x3000_8744,
        0xd000_0005,
        0x9100_0ca5,
        0x1_0fff,
        0,
    ];
    assert_eq!(placed(&code, 0x1_1100).unwrap(), expected);
}

#[test]
fn a_symbol_that_cannot_be_used_is_named() {
    let code = assemble(|asm| asm.cbz(X0, FAR.plus(-8))).unwrap();
    let undefined = code.relocate(&mut [0; 4], 0).unwrap_err();
    assert!(matches!(undefined, RelocationError::UndefinedSymbol { name, .. } if name == "far"));
    assert!(placed(&code, 0x11_0004).is_ok());
    for address in [0x11_0008, 0x1_0002] {
        let error = placed(&code, address).unwrap_err();
        assert!(matches!(error, RelocationError::SymbolOutOfReach { name, .. } if name == "far"));
    }
    // It would wrap around to within reach.
    let error = placed(&code, 4).unwrap_err().to_string();
    assert!(error.contains("\"far\" at 0x4") && error.contains("outside the address space"));
}

#[test]
fn a_name_that_is_imported_and_exported_is_the_codes_own_unless_it_is_given() {
    let code = assemble(|asm| {
        let start = asm.label();
        asm.export("far", start);
        asm.bind(start);
        asm.nop();
        asm.bl(FAR);
    })
    .unwrap();
    assert!(code.imports().eq(["far"]));
    let mut memory = [0; 8];
    code.relocate(&mut memory, 0x4000).unwrap();
    assert_eq!(words_of(&memory)[1], 0x97ff_ffff);
    assert_eq!(placed(&code, 0x1_0008).unwrap()[1], 0x9400_0001);
}

#[test]
fn misuse_of_a_symbol_is_an_error() {
    let mut other = Assembler::new(Target::linux());
    let (foreign, foreign_label) = (other.symbol("f"), other.label());
    let with_its_own = |asm: &mut Assembler| {
        asm.symbol("f");
        asm.bl(foreign);
    };
    assert_eq!(refusal(with_its_own), ErrorKind::ForeignSymbol);
    other.reset();
    with_its_own(&mut other);
    assert_eq!(other.finish().unwrap_err().kind(), ErrorKind::ForeignSymbol);

    assert_eq!(refusal(|asm| asm.bl(FAR.plus(2))), ErrorKind::Misaligned);
    assert_eq!(
        refusal(|asm| asm.ldr(W0, FAR.plus(1))),
        ErrorKind::Misaligned
    );
    let largest = i64::from(i32::MAX);
    assert_eq!(FAR.plus(largest).addend(), Some(largest));
    assert_eq!(FAR.plus(-largest).addend(), Some(-largest));
    for overflowed in [
        FAR.plus(largest).plus(1),
        FAR.plus(-largest - 1),
        FAR.plus(1 << 32),
        FAR.plus(8).plus(i64::MAX),
        FAR.plus(i64::MIN).plus(1 << 31),
    ] {
        let error = assemble(|asm| asm.data_symbol(overflowed)).unwrap_err();
        assert!(error.message().contains("\"far\" must be less than 2 GiB"));
    }

    let export_foreign = |asm: &mut Assembler| asm.export("f", foreign_label);
    assert_eq!(refusal(export_foreign), ErrorKind::ForeignLabel);
    let export = |asm: &mut Assembler, is_bound: bool| {
        let label = asm.label();
        asm.export("f", label);
        if is_bound {
            asm.bind(label);
        }
    };
    let twice = assemble(|asm| (0..2).for_each(|_| export(asm, true))).unwrap_err();
    assert_eq!(twice.kind(), ErrorKind::ExportedTwice);
    assert_eq!(twice.message(), "\"f\" is already exported");
    let unbound = assemble(|asm| export(asm, false)).unwrap_err();
    assert_eq!(unbound.kind(), ErrorKind::UnboundLabel);
    assert!(unbound.message().contains("\"f\"") && unbound.location().file() == file!());
}

#[test]
fn many_names_stay_apart() {
    const COUNT: usize = 50_000;
    let code = assemble(|asm| {
        for number in 0..COUNT {
            let (label, next) = (
                asm.label(),
                asm.symbol(format!("f{}", (number + 1) % COUNT)),
            );
            asm.export(format!("f{number}"), label);
            asm.bind(label);
            asm.b(next);
        }
    })
    .unwrap();
    let mut memory = vec![0; 4 * COUNT];
    code.relocate(&mut memory, 0).unwrap();
    assert!(
        words_of(&memory)[..COUNT - 1]
            .iter()
            .all(|&word| word == 0x1400_0001)
    );
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(64)
    })]

    #[test]
    fn the_imports_are_the_names_in_use_by_first_use(
        names in prop::collection::vec(("[ab\\x00\n\"é]{0,3}", any::<bool>()), 0..60),
    ) {
        let code = assemble(|asm| {
            for (name, is_used) in &names {
                let symbol = asm.symbol(name);
                if *is_used {
                    asm.bl(symbol);
                }
            }
        })
        .unwrap();
        let used = Vec::from_iter(names.iter().filter(|it| it.1).map(|it| it.0.as_str()));
        let mut distinct = Vec::new();
        for name in &used {
            if !distinct.contains(name) {
                distinct.push(name);
            }
        }
        prop_assert!(code.imports().eq(distinct));
        let mut memory = vec![0; code.bytes().len()];
        let resolve = |name: &str, at: arm64_asm::Relocation| {
            (name == used[at.offset() / 4]).then_some(0)
        };
        prop_assert_eq!(code.relocate_with(&mut memory, 0, resolve), Ok(()));
    }
}

fn with_trap_sites(asm: &mut Assembler) {
    let resume = asm.label();
    asm.export("resume", resume);
    asm.mark(5);
    asm.trap_site(resume);
    asm.trap_site(resume);
    asm.ldr(X0, X1.at(0));
    asm.bl(FAR);
    asm.trap_site(resume);
    asm.udf(1);
    asm.data_u32(0);
    asm.bind(resume);
    asm.ret();
}

#[test]
fn trap_sites_are_listed_apart_from_marks() {
    let code = assemble(with_trap_sites).unwrap();
    assert_eq!(
        code.trap_sites(),
        [TrapSite::new(0, 16), TrapSite::new(8, 16)]
    );
    assert_eq!(code.marks(), [arm64_asm::Mark::new(0, 5)]);
}

#[test]
fn a_trap_site_that_could_never_work_is_an_error() {
    type Emit = fn(&mut Assembler, Label);
    let cases: [(&str, Emit); 7] = [
        ("must follow", |asm, resume| {
            asm.add(X0, X0, 1);
            asm.bind(resume);
            asm.ret();
        }),
        ("must follow", |asm, resume| {
            asm.data_u32(0);
            asm.bind(resume);
            asm.ret();
        }),
        ("must follow", |asm, resume| asm.bind(resume)),
        ("never bound", |asm, _| asm.brk(0)),
        ("at an instruction", |asm, resume| {
            asm.brk(0);
            asm.bind(resume);
        }),
        ("at an instruction", |asm, resume| {
            asm.brk(0);
            asm.bind(resume);
            asm.data_u32(0xd65f_03c0);
        }),
        ("resumes elsewhere", |asm, resume| {
            let other = asm.label();
            asm.trap_site(other);
            asm.bind(other);
            asm.brk(0);
            asm.bind(resume);
            asm.ret();
        }),
    ];
    for (cause, emit) in cases {
        let error = assemble(|asm| {
            let resume = asm.label();
            asm.trap_site(resume);
            emit(asm, resume);
        });
        let error = error.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
        assert_eq!(error.location().file(), file!());
    }
}

#[test]
fn the_parts_keep_them_and_are_checked() {
    let parts = assemble(with_trap_sites).unwrap().into_parts();
    assert_eq!(parts.imports, ["far"]);
    assert_eq!(parts.exports, [("resume".into(), 16)]);
    let rebuilt = Code::from_parts(parts.clone()).unwrap();
    assert_eq!(
        (rebuilt.export("resume"), rebuilt.export("far")),
        (Some(16), None)
    );
    assert_eq!(rebuilt.into_parts(), parts);

    type Change = fn(&mut CodeParts);
    let changes: [(&str, Change); 9] = [
        ("relocations", |it| it.imports.clear()),
        ("imports", |it| it.imports.push("far".into())),
        ("exports", |it| it.exports.push(("resume".into(), 0))),
        ("exports", |it| it.exports[0].1 = 21),
        ("trap_sites", |it| it.trap_sites.reverse()),
        ("trap_sites", |it| it.trap_sites[1] = it.trap_sites[0]),
        ("trap_sites", |it| it.trap_sites[1] = TrapSite::new(6, 16)),
        ("trap_sites", |it| it.trap_sites[1] = TrapSite::new(8, 12)),
        ("trap_sites", |it| it.trap_sites[1] = TrapSite::new(8, 20)),
    ];
    for (expected, change) in changes {
        let mut parts = parts.clone();
        change(&mut parts);
        let error = Code::from_parts(parts).unwrap_err();
        assert!(
            matches!(error, PartsError::Item { list, .. } if list == expected),
            "{error}"
        );
    }
}
