//! What cannot be moved, each beside a like run that can.

use arm64_masm::prelude::*;
use arm64_move::ErrorKind::{self, *};
use arm64_move::{FarJump, Run};

use crate::{ORIGIN, TARGET, words};

/// The error's kind and the index of the word that it blames.
fn verdict(run: Run<'_>) -> Option<(ErrorKind, u64)> {
    let error = run.assemble(TARGET).err()?;
    Some((error.kind(), (error.address() - ORIGIN) / 4))
}

#[track_caller]
fn check(scratch: RegList, cases: &[(&str, Option<(ErrorKind, u64)>)]) {
    for (text, expected) in cases {
        let words = words(text);
        let run = Run::new(&words, ORIGIN).scratch(scratch);
        assert_eq!(verdict(run), *expected, "{text}");
    }
}

#[test]
fn a_scratch_register_is_asked_for_only_where_it_is_needed() {
    let cases = [
        (
            "ldr x0, #64; adr x1, #64; adrp x2, #0; cbz x0, #-12; ret",
            None,
        ),
        ("ldr d0, #8; ret; 0x1; 0x2", None),
        ("blr x1; br x2", None),
        ("ldr d0, #64; ret", Some((NoScratchRegister, 0))),
        ("ldr xzr, #64; ret", Some((NoScratchRegister, 0))),
        (
            "nop; prfm pldl1keep, #64; ret",
            Some((NoScratchRegister, 1)),
        ),
        ("nop; cbz x0, #64; ret", Some((NoScratchRegister, 1))),
        ("bl #64; ret", Some((NoScratchRegister, 0))),
        ("retaasppc #-64", Some((NoScratchRegister, 0))),
        ("nop; nop", Some((NoWayBack, 1))),
    ];
    check(RegList::EMPTY, &cases);

    let words = words("cbz x0, #64; bl #64");
    let run = Run::new(&words, ORIGIN).far_jump(FarJump::Never);
    assert_eq!(verdict(run), None);
}

#[test]
fn a_register_that_the_run_uses_is_no_scratch_register() {
    let cases = [
        (
            "ldr d0, #64; add x0, x0, x16; ret",
            Some((NoScratchRegister, 0)),
        ),
        ("mov w16, #1", Some((NoWayBack, 0))),
        ("pacia1716", Some((NoWayBack, 0))),
        ("b #8; mov x16, #1; nop", None),
    ];
    check([X16].into(), &cases);
    check(
        [X0].into(),
        &[("nop", None), ("blr x9", Some((NoWayBack, 0)))],
    );
    check([X30].into(), &[("nop", Some((NoWayBack, 0)))]);
    check([X8].into(), &[("svc #0", Some((NoWayBack, 0)))]);

    let words = words("nop");
    let run = Run::new(&words, ORIGIN).scratch([X18]);
    assert!(run.assemble(Target::linux()).is_ok());
    assert_eq!(run.assemble(Target::apple()).unwrap_err().kind(), NoWayBack);
}

#[test]
fn what_depends_on_the_original_address_is_refused() {
    let (page, offset) = (
        ((ORIGIN + 12) & !0xfff) - (ORIGIN & !0xfff),
        (ORIGIN + 12) & 0xfff,
    );
    let word_by_page = format!("adrp x2, #{page}; ldr w0, [x2, #{offset}]; ret; 0x2a");
    let cases = [
        ("nop; 0xffffffff", Some((Undefined, 1))),
        ("ret; 0xffffffff", None),
        // ldr x0, [x0], #8
        ("0xf8408400", Some((Unpredictable, 0))),
        ("nop; adr x0, #-4", Some((AddressInside, 1))),
        ("adr x0, #7; nop", Some((AddressInside, 0))),
        ("adr x0, #8; adr x1, #-5", None),
        (&*word_by_page, Some((AddressInside, 1))),
        (
            "adr x2, #12; sub x2, x2, #8; br x2",
            Some((AddressInside, 2)),
        ),
        (
            "adr x2, #12; ldur x0, [x2, #-4]; ret",
            Some((AddressInside, 1)),
        ),
        ("adr x2, #12; ldr x0, [x2]; ret", None),
        ("ldr x0, #4; nop", Some((SplitLiteral, 0))),
        ("ldr x0, #-4", Some((SplitLiteral, 0))),
        ("ldr q0, #-4", Some((SplitLiteral, 0))),
        ("ldr w0, #-4", None),
        ("bl #4; nop", Some((ReturnAddress, 0))),
        ("bl #8; nop; ldr w0, [x30]; ret", Some((ReturnAddress, 2))),
        ("blr x1; mov x0, x30", Some((ReturnAddress, 1))),
        ("str x30, [sp]; bl #-4; ldr x30, [sp]; autiasp; ret", None),
        ("br x0; mov x0, #1; ret", Some((IndirectJumpInside, 0))),
        ("ldr x9, #8; br x9; 0x1234567; 0x89abcdef; nop; 0x0", None),
        ("paciasppc", Some((SignsAddress, 0))),
        ("pacnbibsppc", Some((SignsAddress, 0))),
        ("pacm; paciasp", Some((SignsAddress, 0))),
        ("paciasp", None),
    ];
    check([X16].into(), &cases);
}

#[test]
fn part_of_a_sequence_is_refused() {
    let [p, m, e] = ["p", "m", "e"].map(|part| format!("cpy{part} [x0]!, [x1]!, x2!"));
    let (load, store) = ("ldaxr x0, [x1]", "stlxr w2, x0, [x1]");
    let pages = "adrp x3, #0; ".repeat(8);
    let cases = [
        (format!("{load}; cbz x0, #64; {store}; cbnz w2, #-12"), None),
        (format!("nop; {load}; nop"), Some((SplitExclusive, 1))),
        (format!("{store}; {load}"), Some((SplitExclusive, 0))),
        (
            format!("{load}; {store}; {load}"),
            Some((SplitExclusive, 2)),
        ),
        (format!("{load}; {pages} {store}"), Some((LongExclusive, 9))),
        ("movprfx z0, z1; abs z0.s, p0/m, z2.s".into(), None),
        ("0x0420bc20; nop".into(), Some((Unpredictable, 0))),
        ("nop; movprfx z0, z1".into(), Some((SplitSequence, 1))),
        (format!("{p}; {m}; {e}"), None),
        (format!("{p}; {m}"), Some((SplitSequence, 0))),
        (format!("{m}; {e}"), Some((SplitSequence, 0))),
        ("setgp [x0]!, x1!, x2".into(), Some((SplitSequence, 0))),
        ("setgop [x0]!, x1!".into(), Some((SplitSequence, 0))),
    ];
    for (text, expected) in cases {
        check([X16].into(), &[(&text, expected)]);
    }
}

#[test]
fn the_rest_of_a_function_may_not_use_a_moved_calls_return_address() {
    for (text, expected) in [
        ("nop; bl #64; mov x0, x30; ret", Some((ReturnAddress, 2))),
        ("nop; bl #64; ldr x30, [sp]; mov x0, x30; ret", None),
        ("nop; bl #64; 0xffffffff", None),
        // This call becomes the constant.
        ("nop; bl #4; mov x0, x30; ret", None),
    ] {
        let words = words(text);
        let run = Run::start_of(&words, ORIGIN, 2).scratch([X16]);
        assert_eq!(verdict(run), expected, "{text}");
    }
}

#[test]
fn instrumentation_stays_off_each_path_from_an_exclusive_load_to_its_store() {
    let (load, store) = ("ldxr x2, [x1]", "stxr w0, x2, [x1]");
    let cases: [(String, &[u64]); 2] = [
        (
            format!("{load}; cbnz x0, #12; {store}; ret; add x2, x2, #1; b #-12"),
            &[0, 3],
        ),
        (
            format!("{load}; cbnz x0, #12; {store}; ret; {store}; ret"),
            &[0, 3, 5],
        ),
    ];
    for (text, expected) in cases {
        let (words, mut seen) = (words(&text), Vec::new());
        let note = |_: &mut Assembler, address: u64, _: &_| seen.push((address - ORIGIN) / 4);
        (Run::new(&words, ORIGIN).emit_with(&mut Assembler::new(TARGET), note)).unwrap();
        assert_eq!(seen, expected, "{text}");
    }
}

#[test]
fn instrumentation_may_not_lose_a_scratch_register_that_the_run_uses() {
    for (text, saves, is_refused) in [
        ("mov x16, #1; mov x0, x16; ret", false, true),
        ("mov x16, #1; mov x0, x16; ret", true, false),
        ("mov x0, #1; ret", false, false),
    ] {
        let (words, mut masm) = (words(text), MacroAssembler::new(TARGET));
        let count = |masm: &mut MacroAssembler, _, _: &_| {
            if saves {
                masm.str(X16, X10.at(0));
            }
            masm.add(X9, X9, 0x123_4567);
            if saves {
                masm.ldr(X16, X10.at(0));
            }
        };
        Run::new(&words, ORIGIN)
            .emit_with(&mut masm, count)
            .unwrap();
        let message = masm.finish().err().map(|error| error.to_string());
        assert_eq!(
            message.is_some_and(|it| it.contains("overwrites x16")),
            is_refused,
            "{text}"
        );
    }
}

#[test]
fn instrumentation_leaves_a_landing_pad_in_front() {
    for (first, pad) in [("bti jc", "bti jc"), ("paciasp", "bti c"), ("nop", "yield")] {
        let (run, mut asm) = (words(&format!("{first}; ret")), Assembler::new(TARGET));
        (Run::new(&run, ORIGIN).emit_with(&mut asm, |asm, _, _| asm.yield_())).unwrap();
        assert_eq!(
            asm.finish().unwrap().bytes()[..4],
            words(pad)[0].to_le_bytes()
        );
    }
}

#[test]
fn the_rest_of_a_function_must_do_without_the_run() {
    for (last, is_refused) in [
        ("cbnz x0, #-4", true),
        ("b #-8", true),
        ("bl #-4", true),
        ("adr x0, #-4", true),
        ("ldr x0, #-12", true),
        ("ldr w0, #-12", false),
        ("cbnz x0, #0", false),
        ("bl #-8", false),
        ("adr x0, #-8", false),
        ("adrp x0, #0", false),
    ] {
        let function = words(&format!("nop; nop; {last}"));
        let run = Run::start_of(&function, ORIGIN, 2).scratch([X16]);
        let expected = is_refused.then_some((ReferenceFromOutside, 2));
        assert_eq!(verdict(run), expected, "{last}");
    }
    let short = words("ret");
    assert_eq!(
        verdict(Run::start_of(&short, ORIGIN, 2)),
        Some((TooShort, 0))
    );
}

#[test]
fn an_impossible_address_or_size_is_refused() {
    let kind =
        |words: &[u32], address| Some(Run::new(words, address).assemble(TARGET).err()?.kind());
    let mut words = words("ret");
    assert_eq!(kind(&words, ORIGIN + 2), Some(Misaligned));
    assert_eq!(kind(&words, u64::MAX - 3), Some(WrapsAround));
    assert_eq!(kind(&words, u64::MAX - 7), None);
    words.resize(Run::MAX_WORDS + 1, 0);
    assert_eq!(kind(&words, ORIGIN), Some(TooLarge));
}

#[test]
fn an_error_says_why_and_where_and_emits_nothing() {
    let mut asm = Assembler::new(TARGET);
    let error = Run::new(&words("nop; adr x0, #0"), 0x1000)
        .emit(&mut asm)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot move `adr x0, #0` at 0x1004: it takes an address inside the run, which could mean \
         the original or the copy"
    );
    assert_eq!(asm.offset(), 0);
}
