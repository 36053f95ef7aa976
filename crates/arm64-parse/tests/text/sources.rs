//! What a `Code` gets beside its bytes, and sources as editors save them.

use arm64_asm::{Feature, FeatureSet, RelocationKind, RelocationTarget, Target};
use arm64_parse::{Dialect, MAX_LINE, Placement, TextAssembler};

use crate::{APPLE, ASSEMBLER, NOP, RET, assemble, refusal, words};

#[test]
fn line_ends_marks_and_encodings_change_nothing() {
    let sources: [&[u8]; 6] = [
        b"a: nop\n b a\n",
        b"a: nop\r\n b a\r\n",
        b"a: nop\r b a",
        b"\xef\xbb\xbfa:\tnop \n\n\x0c\tb\ta\t",
        b"a: nop // caf\xe9\n b /* \xff */ a",
        b"# 1 \"it's.S\"\na:;nop;;b a;",
    ];
    for source in sources {
        assert_eq!(words(&assemble(source).unwrap()), [NOP, 0x17ff_ffff]);
    }
}

#[test]
fn named_labels_are_symbols_and_data_is_marked() {
    let code = assemble("f: nop; 1: nop; n = 3; table: .word n; .balign 16; end:").unwrap();
    let symbols = code.symbols().map(|one| (one.name(), one.offset()));
    assert_eq!(
        symbols.collect::<Vec<_>>(),
        [("f", 0), ("table", 8), ("end", 16)]
    );
    assert!(code.data_ranges().eq(std::iter::once(8..12)));
    assert_eq!(code.alignment(), 16);
}

#[test]
fn a_word_may_depend_on_a_later_name() {
    let code = assemble(".inst n; n = 0xd503201f").unwrap();
    assert_eq!((words(&code), code.data_ranges().count()), (vec![NOP], 0));
}

#[test]
fn the_target_limits_the_features_and_the_code_records_them() {
    let source = "nop\nldadd x0, x1, [x2]\nptrue p0.b\nmrs x0, rndr";
    let errors = TextAssembler::new(Target::linux())
        .assemble(source)
        .unwrap_err();
    let errors = errors.as_slice();
    assert_eq!(errors.len(), 3);
    for (error, feature) in errors.iter().zip(["FEAT_LSE", "FEAT_SVE", "FEAT_RNG"]) {
        assert!(error.message().contains(feature), "{error}");
    }
    let code = assemble("ldadd x0, x1, [x2]").unwrap();
    assert_eq!(code.features(), FeatureSet::from(Feature::Lse));
}

#[test]
fn an_address_as_data_follows_the_placement() {
    let source = "nop; a: nop; .quad a + 4";
    let code = assemble(source).unwrap();
    let [relocation] = code.relocations() else {
        panic!("{:?}", code.relocations());
    };
    assert_eq!(
        (relocation.offset(), relocation.kind(), relocation.target()),
        (8, RelocationKind::Address64, RelocationTarget::Offset(8))
    );

    let fixed = ASSEMBLER.with_placement(Placement::At(0x1_0000_4000));
    assert_eq!(
        words(&fixed.assemble(source).unwrap()),
        [NOP, NOP, 0x4008, 1]
    );
    assert!(fixed.assemble("a: .word a").is_err());
    let bare = ASSEMBLER.with_placement(Placement::PositionIndependent);
    assert!(bare.assemble(source).is_err());
    assert!(refusal("a: .word a").contains("needs `.quad`"));
}

#[test]
fn pages_are_counted_from_the_codes_address() {
    let source = "adrp x0, a; add x0, x0, :lo12:a; ldr x1, [x0, #:lo12:a]; .zero 4092; a:";
    let code = assemble(source).unwrap();
    // llvm-mc's words for `adrp x0, #4096`, `add x0, x0, #8` and `ldr x1, [x0, #8]`.
    assert_eq!(words(&code)[..3], [0xb000_0000, 0x9100_2000, 0xf940_0401]);
    assert_eq!(code.alignment(), 4096);

    let code = ASSEMBLER
        .with_placement(Placement::At(0x7ff8))
        .assemble(source)
        .unwrap();
    // And for `adrp x0, #8192`, `add x0, x0, #0` and `ldr x1, [x0]`.
    assert_eq!(words(&code)[..3], [0xd000_0000, 0x9100_0000, 0xf940_0001]);
}

#[test]
fn alignment_is_of_the_address() {
    let assembler = ASSEMBLER.with_placement(Placement::At(0x1008));
    assert_eq!(
        words(&assembler.assemble(".balign 16").unwrap()),
        [NOP, NOP]
    );
    let errors = ASSEMBLER
        .with_placement(Placement::At(2))
        .assemble("nop; nop");
    assert_eq!(errors.unwrap_err().as_slice().len(), 1);
}

#[test]
fn a_branch_reaches_exactly_as_far_as_its_field() {
    let source = |gap| format!("tbz w2, #0, far; .zero {gap}; far:");
    assert_eq!(words(&assemble(source(32760)).unwrap())[0], 0x3603_ffe2);
    assert_eq!(
        refusal(source(32764)),
        "1:13: error: operand 3, `far`, is 32768 bytes away, but must be -32768 to 32764 bytes \
         away in steps of 4"
    );
}

#[test]
fn limits_are_exact() {
    let line = |length| format!("nop\r\nnop{}\r\n", " ".repeat(length - 3));
    assert_eq!(words(&assemble(line(MAX_LINE)).unwrap()), [NOP, NOP]);
    assert_eq!(
        refusal(line(MAX_LINE + 1)),
        "2:1: error: the line is longer than 64 KiB"
    );
    let array = format!(".ascii \"{}\"", "a".repeat(3 * MAX_LINE));
    assert_eq!(assemble(array).unwrap().bytes().len(), 3 * MAX_LINE);
    assert_eq!(
        refusal(".zero 128 << 20\nnop"),
        "2:1: error: the code would be larger than 128 MiB"
    );
    let nested = |depth| format!(".word {}1{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(words(&assemble(nested(64)).unwrap()), [1]);
    assert!(refusal(nested(65)).contains("nested more than 64 deep"));
    assert!(refusal(format!(".word {}1", "-".repeat(60_000))).contains("nested"));
}

#[test]
fn arch_chooses_within_the_target() {
    let assembler = TextAssembler::new(Target::linux().with(Feature::Lse));
    let error = |source| assembler.assemble(source).unwrap_err().to_string();
    assert_eq!(
        error(".arch armv8.2-a+sve\nldadd x0, x1, [x2]\nptrue p0.b"),
        "3:1: error: `ptrue p0.b` needs FEAT_SVE or FEAT_SME, which the target lacks"
    );
    // What counts is what was allowed there, also if the instruction has to wait for `n`.
    assert_eq!(
        refusal(".arch armv8-a\naddvl x0, x0, #n\n.arch_extension sve\naddvl x0, x0, #n\nn = 1"),
        "2:1: error: `addvl x0, x0, #n` needs FEAT_SVE or FEAT_SME, which the source's `.arch` \
         leaves out"
    );
}

#[test]
fn an_apple_target_chooses_its_dialect_but_changes_no_meaning_unnoticed() {
    assert_eq!(
        words(&APPLE.assemble("nop ; does nothing\nret").unwrap()),
        [NOP, RET]
    );
    for (source, gnu, apple) in [
        ("nop; ret", &[NOP, RET][..], &[NOP][..]),
        ("nop; a: .word 1", &[NOP, 1], &[NOP]),
        (".word 1 << 2 + 1", &[5], &[8]),
    ] {
        let errors = APPLE.assemble(source).unwrap_err().to_string();
        assert!(errors.ends_with("or choose a dialect"), "{errors}");
        for (dialect, expected) in [(Dialect::Gnu, gnu), (Dialect::Apple, apple)] {
            assert_eq!(
                words(&APPLE.with_dialect(dialect).assemble(source).unwrap()),
                expected
            );
        }
    }
    // The bytes, halves and singles of `fdot` all give `.4s`.
    let errors = APPLE.assemble("fdot.4s v0, v1, v2").unwrap_err();
    assert!(errors.to_string().contains("may be several instructions"));
}
