//! Calls, parallel moves and patch points.

use arm64_masm::ArgumentLayout;
use arm64_masm::asm::{PatchKind, Platform, RelocationKind};
use arm64_masm::prelude::*;

use crate::{assemble, assert_refused, word_at, words};

const FAR: u64 = 0x7f00_1234_5678;

#[test]
fn moves_take_a_temporary_only_for_a_cycle() {
    let emitted = words(|masm| {
        masm.parallel_move([Move::new(X1, X0), Move::new(X2, X1), Move::new(D3, D3)]);
        masm.parallel_move([Move::new(X0, X1), Move::new(X1, X0)]);
        masm.parallel_move([Move::new(SP.at(0), SP.at(8)), Move::new(SP.at(8), SP.at(0))]);
    });
    let expected = [
        0xaa01_03e2, // mov x2, x1
        0xaa00_03e1, // mov x1, x0
        0xaa00_03f0, // mov x16, x0
        0xaa01_03e0, // mov x0, x1
        0xaa10_03e1, // mov x1, x16
        0xf940_03f0, // ldr x16, [sp]
        0xfd40_07ff, // ldr d31, [sp, #8]
        0xfd00_03ff, // str d31, [sp]
        0xf900_07f0, // str x16, [sp, #8]
    ];
    assert_eq!(emitted, expected);
}

#[test]
fn bad_moves_are_refused() {
    let cases: [(&str, &[Move]); 9] = [
        ("overlap", &[Move::new(X0, X0), Move::new(W0, W1)]),
        (
            "overlap",
            &[Move::new(SP.at(0), X0), Move::new(SP.at(7), X1)],
        ),
        ("sizes differ", &[Move::new(X0, W1)]),
        ("sizes differ", &[Move::new(S0, 1.5)]),
        ("sizes differ", &[Move::new(X0, SP.at(0)).sized(Element::Q)]),
        ("does not fit", &[Move::new(W0, 1 << 32)]),
        ("`f32` or an `f64`", &[Move::new(D0, 1)]),
        ("cannot be sp", &[Move::new(SP, X0)]),
        ("constant offset", &[Move::new(X0, X1.post_index(8))]),
    ];
    for (cause, moves) in cases {
        assert_refused(cause, |masm| masm.parallel_move(moves.iter().copied()));
    }
    assert_refused("needs a general scratch register", |masm| {
        masm.set_scratch_registers(RegList::from([X16]));
        masm.parallel_move([Move::new(SP.at(0), SP.at(8)), Move::new(SP.at(8), SP.at(0))]);
    });
}

#[test]
fn a_variadic_double_goes_where_each_system_wants_it() {
    let linux = [
        0x1e60_40a0, // fmov d0, d5
        0xd63f_0260, // blr x19
    ];
    let apple = [
        0xd100_43ff, // sub sp, sp, #16
        0xfd00_03e5, // str d5, [sp]
        0xd63f_0260, // blr x19
        0x9100_43ff, // add sp, sp, #16
    ];
    let windows = [
        0x9e66_00a1, // fmov x1, d5
        0xd63f_0260, // blr x19
    ];
    let cases: [(Target, &[u32], usize); 3] = [
        (Target::linux(), &linux, 4),
        (Target::apple(), &apple, 8),
        (Target::windows(), &windows, 4),
    ];
    for (target, expected, call) in cases {
        let mut masm = MacroAssembler::new(target);
        masm.set_has_frame(true);
        masm.mark(1);
        masm.call_c(&CCall::new(X19).arg(X0).variadic().arg(D5));
        let code = masm.finish().unwrap();
        assert_eq!(
            code.bytes(),
            Vec::from_iter(expected.iter().flat_map(|word| word.to_le_bytes()))
        );
        assert_eq!(code.marks()[0].offset(), call);
    }
}

#[test]
fn only_what_a_callee_may_overwrite_is_saved() {
    let emitted = words(|masm| {
        let call = CCall::new(X19).preserve(RegList::from([X20, LR]).with(Q8));
        masm.call_c(&call.preserve_doubles(RegList::from([D0, D9])));
    });
    let expected = [
        0xf81e_0ffe, // str x30, [sp, #-32]!
        0xfd00_07e0, // str d0, [sp, #8]
        0x3d80_07e8, // str q8, [sp, #16]
        0xd63f_0260, // blr x19
        0xfd40_07e0, // ldr d0, [sp, #8]
        0x3dc0_07e8, // ldr q8, [sp, #16]
        0xf842_07fe, // ldr x30, [sp], #32
    ];
    assert_eq!(emitted, expected);
}

#[test]
fn bad_calls_are_refused() {
    let call = || CCall::new(X19);
    let point = CType::structure(&[CType::F64; 2]);
    let huge = CType::U8.array(CType::MAX_SIZE);
    let cases = [
        ("argument 2", call().arg(0).arg_as(CType::F64, X0)),
        ("is an integer", call().arg_as(CType::I64, 1.0)),
        ("sizes differ", call().arg_as(CType::I64, W0)),
        ("sizes differ", call().arg_as(CType::F32, D0)),
        ("sizes differ", call().arg(B0)),
        ("does not fit", call().arg_as(CType::U8, 256)),
        ("does not fit", call().arg_as(CType::U8, -1)),
        ("does not fit", call().arg_as(CType::I8, 128)),
        ("does not fit", call().arg_as(CType::U16, -1)),
        ("does not fit", call().arg_as(CType::I16, 0x8000)),
        ("`arg_parts`", call().arg_as(CType::I128, X0)),
        ("`arg_parts`", call().arg_parts(point, [D0, D1, D2])),
        ("`arg_parts`", call().arg_as(huge, X0)),
        ("is an integer", call().arg_parts(point, [X0, X1])),
        ("sizes differ", call().arg_parts(point, [S0, S1])),
        ("sizes differ", call().arg_parts(CType::I128, [W0, W1])),
        ("constant offset", call().arg_as(point, X0.post_index(16))),
        ("constant offset", call().result_as(point, X0.at(X1))),
        ("128 MiB", call().arg_as(huge.array(usize::MAX), X0.at(0))),
        ("128 MiB", call().result_as(huge.array(2), X0.at(0))),
        (
            "512 MiB",
            (0..5).fold(call(), |call, _| call.arg_as(huge, X0.at(0))),
        ),
        ("below sp", call().arg(SP.at(-8)).preserve([X0])),
        (
            "below sp",
            call().result_as(point, SP.at(-16)).preserve([X0]),
        ),
        ("not returned in one", call().result_as(point, D0)),
        ("is an integer", call().result_as(CType::F64, X0)),
        ("sizes differ", call().result_as(CType::I8, X0)),
        (
            "more than one result",
            call().result_as(CType::I64, X0).result(X1),
        ),
        ("indirect result", call().indirect_result(W0)),
        ("no result for x5", call().result(X3).result(X4).result(X5)),
        ("overlap", call().result(X3).result(X3)),
        ("x0 to x30", CCall::new(SP)),
        ("multiple of 4", CCall::new(Absolute(FAR + 1))),
    ];
    for (cause, call) in cases {
        assert_refused(cause, |masm| {
            masm.set_has_frame(true);
            masm.call_c(&call);
        });
    }
    assert_refused("lose the return address", |masm| masm.call_c(&call()));
    assert_refused("below sp", |masm| {
        masm.printf(X9, "%d", &[SP.at(-4).into()])
    });
    assert_refused("as a double", |masm| masm.printf(X9, "%f", &[Q0.into()]));
    assert_refused("x16 or x17", |masm| {
        masm.set_scratch_registers(RegList::from([X9]));
        masm.tail_call(X0);
    });
}

#[test]
fn x18_is_never_written_where_the_system_reserves_it() {
    let writes: [fn(&mut MacroAssembler); 8] = [
        |masm| masm.pop(X18),
        |masm| masm.peek(X18, 0),
        |masm| masm.call_c(&CCall::new(X0).result(X18).preserve([LR])),
        |masm| masm.pop_list(RegList::from_masks(!0, 0), Element::D),
        |masm| masm.parallel_move([Move::new(W18, W0)]),
        |masm| masm.switch_stack_pointer(X18),
        |masm| masm.patchable_constant(X18, 0, 0),
        |masm| {
            let frame = masm.enter_frame(FrameLayout::new().uses([X18]));
            masm.end_frame(frame);
        },
    ];
    for target in [
        Target::linux(),
        Target::android(),
        Target::apple(),
        Target::windows(),
    ] {
        let is_free = target == Target::linux();
        let mut masm = MacroAssembler::new(target);
        assert_eq!(masm.allocatable_registers().contains(X18), is_free);
        assert_eq!(masm.caller_saved(Element::Q).contains(X18), is_free);
        masm.call_c(&CCall::new(X19).preserve(RegList::from([X18, LR])));
        let expected = [
            0xa9bf_7bf2, // stp x18, x30, [sp, #-16]!
            0xf81f_0ffe, // str x30, [sp, #-16]!
        ];
        assert_eq!(
            word_at(&masm.finish().unwrap(), 0),
            expected[usize::from(!is_free)]
        );
        for write in writes {
            let mut masm = MacroAssembler::new(target);
            write(&mut masm);
            assert_eq!(masm.finish().is_ok(), is_free, "{target:?}");
        }
    }
}

#[test]
fn a_call_goes_straight_to_an_address_only_as_far_as_it_reaches() {
    let code = assemble(|masm| masm.call(Absolute(FAR + 4))).unwrap();
    let placed = |address| {
        let mut memory = vec![0; code.bytes().len()];
        code.relocate(&mut memory, address).unwrap();
        u32::from_le_bytes(memory[..4].try_into().unwrap())
    };
    let [farthest, to_trampoline, load, jump] = [
        0x95ff_ffff, // bl #134217724
        0x9400_0002, // bl #8
        0x5800_0050, // ldr x16, #8
        0xd61f_0200, // br x16
    ];
    assert_eq!(placed(FAR + 8 - (128 << 20)), farthest);
    assert_eq!(placed(FAR - (128 << 20)), to_trampoline);
    assert_eq!([word_at(&code, 8), word_at(&code, 12)], [load, jump]);
    assert_eq!(code.bytes()[16..], (FAR + 4).to_le_bytes());
}

#[test]
fn each_patchable_branch_is_one_word_with_its_own_trampoline() {
    let code = assemble(|masm| {
        let start = masm.label();
        masm.bind(start);
        masm.patchable_call(Absolute(FAR), 10);
        masm.patchable_jump(Absolute(FAR), 11);
        masm.patchable_jump(start, 12);
        masm.patchable_nop(PatchKind::Call, 13);
        masm.ret();
    })
    .unwrap();
    let expected = [
        0x9400_0006, // bl #24
        0x1400_0009, // b #36
        0x17ff_fffe, // b #-8
        0xd503_201f, // nop
    ];
    let trampoline = [
        0x5800_0050, // ldr x16, #8
        0xd61f_0200, // br x16
    ];
    let kinds = [
        PatchKind::Call,
        PatchKind::Jump,
        PatchKind::Jump,
        PatchKind::Call,
    ];
    assert_eq!(code.patch_points().len(), 4);
    for point in code.patch_points() {
        let (place, literal) = (point.tag() as usize - 10, point.literal());
        assert_eq!(
            (point.kind(), point.offset(), literal),
            (kinds[place], 4 * place, 32 + 16 * place)
        );
        assert_eq!(word_at(&code, point.offset()), expected[place]);
        assert_eq!(
            [8, 4].map(|back| word_at(&code, literal - back)),
            trampoline
        );
    }
    assert_eq!(code.bytes()[48..56], FAR.to_le_bytes());
    let relocations = code.relocations().iter().map(|r| (r.offset(), r.kind()));
    assert!(relocations.eq([0, 4].map(|offset| (offset, RelocationKind::Shortcut26))));
}

#[test]
fn a_patchable_jump_that_is_switched_off_does_not_fall_into_the_pool() {
    let emitted = words(|masm| {
        masm.load_literal(W0, 1);
        masm.patchable_jump(Absolute(FAR), 0);
    });
    let [over_the_island] = [
        0x1400_0006, // b #24
    ];
    assert_eq!((emitted[2], emitted.len()), (over_the_island, 8));
}

#[test]
fn bad_patch_points_are_refused() {
    assert_refused("cannot load sp", |masm| masm.patchable_constant(SP, 0, 0));
    assert_refused("a call or a jump", |masm| {
        masm.patchable_nop(PatchKind::Constant, 0)
    });
    assert_refused("a label or", |masm| masm.patchable_call(Relative(8), 0));
    assert_refused("multiple of 4", |masm| {
        masm.patchable_jump(Absolute(FAR + 2), 0)
    });
}

#[test]
fn a_mark_goes_to_a_call_that_copies_and_to_every_access_of_a_parameter() {
    let (odd, large) = (CType::U8.array(13), CType::I64.array(3));
    let marked = |emit: &dyn Fn(&mut MacroAssembler)| {
        let code = assemble(|masm| {
            masm.set_has_frame(true);
            masm.mark(1);
            emit(masm);
        });
        let code = code.unwrap();
        Vec::from_iter(
            code.marks()
                .iter()
                .map(|mark| word_at(&code, mark.offset())),
        )
    };
    let call = CCall::new(X19)
        .arg_as(odd, X0.at(0))
        .arg_as(large, X0.at(16));
    let call = call.result_as(large, X0.at(0));
    let expected = [
        0xd63f_0260, // blr x19
    ];
    assert_eq!(marked(&|masm| masm.call_c(&call)), expected);

    let location = ArgumentLayout::new(Platform::Linux).locate(odd);
    let expected = [
        0xf900_0120, // str x0, [x9]
        0xb900_0921, // str w1, [x9, #8]
        0xb800_9130, // stur w16, [x9, #9]
    ];
    let store = |masm: &mut MacroAssembler| masm.store_c_parameter(X9.at(0), location, SP.at(0));
    assert_eq!(marked(&store), expected);
    let expected = [
        0xf940_0120, // ldr x0, [x9]
        0xb840_9130, // ldur w16, [x9, #9]
        0xb940_0921, // ldr w1, [x9, #8]
    ];
    assert_eq!(marked(&|masm| masm.load_c_result(odd, X9.at(0))), expected);
}

#[test]
fn parameters_that_cannot_be_moved_are_refused() {
    let pair = CType::structure(&[CType::I64; 2]);
    let cases: [(CType, &[arm64_masm::Place], &str); 4] = [
        (CType::F32, &[D3.into()], "sizes differ"),
        (CType::I64, &[], "0 destinations for 1 parameters"),
        (CType::I64, &[W1.into()], "sizes differ"),
        (pair, &[X9.at(0).into()], "use `store_c_parameter`"),
    ];
    for (ty, to, cause) in cases {
        let signature = arm64_masm::asm::abi::Signature::new([ty], CType::I64);
        assert_refused(cause, |masm| {
            masm.move_c_parameters(to, &signature, SP.at(0))
        });
    }
}

#[test]
fn bad_parameters_and_results_are_refused() {
    let mut layout = ArgumentLayout::new(Platform::Linux);
    let huge = CType::U8.array(CType::MAX_SIZE + 1);
    let [word, too_large] = [CType::I64, huge].map(|ty| layout.locate(ty));
    let (good, indexed) = (SP.at(0), X0.at(X1));
    for (cause, to, location, incoming) in [
        ("constant offset", indexed, word, good),
        ("constant offset", good, word, indexed),
        ("128 MiB", good, too_large, good),
    ] {
        assert_refused(cause, |masm| masm.store_c_parameter(to, location, incoming));
    }
    assert_refused("constant offset", |masm| {
        masm.load_c_result(CType::I64, indexed)
    });
    assert_refused("128 MiB", |masm| masm.load_c_result(huge, good));
    assert_eq!([0, 24].map(|bytes| CType::I64.aligned(bytes)), [None; 2]);
}
