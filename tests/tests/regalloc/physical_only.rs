//! A virtual register is an error on the assemblers, though its low bits are a register's number.

use std::sync::atomic::Ordering::SeqCst;

use arm64_disasm::Emit;
use arm64_masm::asm::UnwindStep;
use arm64_masm::asm::internal::{general_of, vector_of};
use arm64_masm::asm::{SavedReg, operand::Operand};
use arm64_masm::runtime::*;
use arm64_masm::{AnyReg, LiveRef, Value};
use arm64_regalloc::prelude::*;

use crate::every_row::{every_feature, members, mentions, samples};
use crate::rows::rows;
use crate::words::Sampler;

/// What makes a code virtual, and leaves its low bits.
const BEYOND: u32 = 1 << 16;

#[test]
fn no_instruction_takes_one() {
    let (sampler, mut tried) = (Sampler::new(), 0);
    let (mut asm, mut masm) = (
        Assembler::new(every_feature()),
        MacroAssembler::new(every_feature()),
    );
    for row in rows() {
        let instruction = samples(&sampler, row)[0];
        let all = mentions(instruction.operands());
        for chosen in (0..all.len()).filter(|&index| members(all[index]).count() > 0) {
            let mut indices = 0..;
            let mut change = |code| {
                if indices.next() == Some(chosen) {
                    code + BEYOND
                } else {
                    code
                }
            };
            let changed = |operand: &Operand| operand.rename(|it| Some(change(it.code))).unwrap();
            let operands = Vec::from_iter(instruction.operands().iter().map(changed));
            asm.reset();
            asm.emit(instruction.mnemonic(), &operands);
            masm.reset();
            masm.emit(instruction.mnemonic(), &operands);
            for error in [asm.error(), masm.error()] {
                let is_named = error.is_some_and(|error| error.message().contains("virtual"));
                assert!(is_named, "register {chosen} of `{instruction}`: {error:?}");
            }
            tried += 1;
        }
    }
    assert!(tried > 15_000, "{tried}");
}

/// Gives physical registers, but for the one that is asked for at a chosen turn.
struct Operands {
    turn: usize,
    chosen: Option<usize>,
}

impl Operands {
    fn code(&mut self, number: u8) -> u32 {
        self.turn += 1;
        u32::from(number)
            + if self.chosen == Some(self.turn - 1) {
                BEYOND
            } else {
                0
            }
    }

    fn x(&mut self, number: u8) -> XReg {
        general_of(self.code(number))
    }

    fn w(&mut self, number: u8) -> WReg {
        self.x(number).w()
    }

    fn v(&mut self, number: u8) -> VReg {
        vector_of(self.code(number))
    }
}

type Case = (&'static str, fn(&mut MacroAssembler, &mut Operands, Label));

macro_rules! cases {
    (|$masm:ident, $o:ident, $label:ident| $($body:expr;)*) => {
        &[$((stringify!($body), |$masm, $o, $label| {
            let _ = (&$o, $label);
            $body;
        })),*]
    };
}

const FAR: i64 = 0x1234_5678_9abc;
const SYMBOL: SymbolRef = SymbolRef::new("symbol");
const SIGNED: Signedness = Signedness::Signed;

/// Among them are operands that a macro encodes itself, or only notes. One that the code does not
/// depend on, as in a product with 0, need not be refused.
const CASES: &[Case] = cases! { |m, o, l|
    m.mov(o.x(1), FAR);
    m.mov(o.w(1), 0);
    m.mov(o.x(1), o.x(2).ror(3));
    { let same = o.v(1).q(); m.mov(same, same) };
    m.mov(AnyReg::from(o.v(1).d()), AnyReg::from(o.x(2)));
    m.mov(o.x(1), SYMBOL);
    m.add(o.x(1), o.x(2), FAR);
    { let same = o.x(1); m.add(same, same, 0) };
    m.and(o.x(1), o.x(2), 0);
    m.orr(o.x(1), o.x(2), -1);
    m.bics(o.w(1), o.w(2), o.w(3).sxtb());
    m.adc(o.x(1), o.x(2), 5);
    m.cmp(o.x(1), FAR);
    m.tst(o.x(1), 0);
    m.neg(o.x(1), FAR);
    m.mul(o.x(1), o.x(2), 9);
    m.madd(o.x(1), o.x(2), 0, o.x(3));
    m.udiv(o.x(1), o.x(2), 0);
    m.smax(o.x(1), o.x(2), FAR);
    { let same = o.x(1); m.lsl(same, same, 0) };
    m.ror(o.x(1), o.x(2), Source::from(o.x(3).lsl(1)));
    m.ccmp(o.x(1), FAR, Nzcv::Z, Cond::Eq);
    m.csel(o.x(1), 1, 0, Cond::Eq);
    m.csel(o.x(1), o.x(2), o.x(3), Cond::Al);
    m.mov_if(o.x(1), o.x(2), Cond::Eq);
    m.zero_if(o.x(1), Cond::Eq);
    m.ldr(o.x(1), o.x(2).at(FAR));
    m.ldr(o.v(1).q(), o.x(2).at(o.x(3).lsl(7)));
    m.ldr(o.x(1), l);
    m.ldr(o.v(1).d(), SYMBOL);
    m.strb(o.w(1), o.x(2).post_index(o.x(3)));
    m.ldp(o.x(1), o.x(2), o.x(3).pre_index(FAR));
    m.ld2(o.v(1).s4().list(2), o.x(2).at(FAR));
    m.ldar(o.x(1), o.x(2).at(8));
    m.load_literal(o.x(1), FAR);
    m.load_literal(o.v(1).q(), 1_u128 << 99);
    m.load_int(IntType::I16, o.x(1), o.x(2).at(0));
    m.store_int(IntType::I16, o.x(1), o.x(2).at(0));
    m.fmov(o.v(1).d(), 0.0);
    m.fmov(o.v(1).d(), 0.1);
    m.fcmp(o.v(1).d(), 0.1);
    m.adr(o.x(1), l);
    m.adr(o.x(1), Absolute(FAR as u64));
    m.add_page_offset(o.x(1), o.x(2), SYMBOL);
    m.cbz(o.x(1), SYMBOL);
    m.cbgt(o.x(1), FAR, l);
    m.compare_and_branch(o.x(1), 0, Cond::Hs, l);
    m.compare_and_branch(o.x(1), 0, Cond::Lo, l);
    m.compare_and_branch(o.x(1), o.x(2), Cond::Al, l);
    m.jump_if_any_set(o.x(1), 5, l);
    m.jump_if_all_clear(o.x(1), 4, l);
    m.compare_and_split(o.x(1), 1, Cond::Eq, l, SYMBOL, None);
    m.test_and_split(o.x(1), 1, l, SYMBOL, None);
    m.switch(o.w(1), &[l, l], l);
    m.jump_table(o.x(1), &[l]);
    m.udiv_by(o.x(1), o.x(2), 7);
    m.srem_by(o.x(1), o.x(2), 7);
    m.checked_add(SIGNED, o.x(1), o.x(2), o.x(3), l);
    m.checked_mul(SIGNED, o.x(1), o.x(2), 0, l);
    m.checked_div(SIGNED, o.x(1), o.x(2), 0, l);
    m.checked_abs(o.x(1), o.x(2), l);
    m.wrapping_abs(o.x(1), o.x(2));
    m.try_convert_to_int(o.x(1), o.v(2).d());
    m.checked_float_to_int(SIGNED, o.x(1), o.v(2).d(), l, l);
    m.jump_if_minus_zero(o.v(1).s(), l);
    m.truncate_to_int32(o.x(1), o.v(2).d());
    m.clamp_to_u8(o.w(1), o.w(2));
    m.clamp_float_to_u8(o.w(1), o.v(2).d());
    m.copy_bytes(o.x(1), o.x(2), o.x(3));
    m.fill_bytes(o.x(1), o.w(2), o.x(3));
    m.fill_words(o.x(1), o.x(2), o.x(3));
    m.copy_fixed(o.x(1).at(0), o.x(2).at(0), 500);
    m.fill_fixed(o.x(1).at(0), 1, 500);
    m.atomic_update(AtomicOp::Add, IntType::U64, o.x(1), o.x(2), o.x(3), SeqCst);
    m.compare_and_swap(IntType::U64, o.x(1), o.x(2), o.x(3), o.x(4), SeqCst);
    m.mov_vector(o.v(1), 1 << 99);
    m.table_lookup(o.v(1).b16(), &[o.v(2), o.v(3)], o.v(4).b16());
    m.parallel_move([Move::new(o.x(1), o.x(2).at(0)), Move::new(o.v(3).d(), o.v(4).d())]);
    { let same = o.x(1); m.parallel_move([Move::new(same, same)]) };
    m.patchable_constant(o.x(1), 1, 1);
    m.patchable_address(o.x(1), SYMBOL, 1);
    m.check_zero(o.x(1), "");
    m.printf(SYMBOL, "%lld", &[Value::from(o.x(1))]);
    m.push((o.x(1), o.x(2)));
    m.pop((o.v(1).d(), o.v(2).d()));
    m.push_list([o.x(1)], Element::D);
    m.pop_list([o.v(1)], Element::D);
    m.push_times(o.x(1), 2);
    m.peek(o.x(1), 0);
    m.poke(o.x(1), o.x(2));
    m.claim(o.x(1));
    m.set_stack_pointer(o.x(28));
    m.switch_stack_pointer(o.x(28));
    m.set_scratch_registers([o.x(9)]);
    m.call(o.x(1));
    m.jump(o.x(1));
    m.call_c(&CCall::new(o.x(9)).arg(o.x(0)).arg(o.v(0).d()).result(o.x(0)).preserve([o.x(5)]));
    m.call_c(&CCall::new(SYMBOL).arg_as(CType::I64.array(3), o.x(1).at(0)).result_as(CType::I64.array(3), o.x(2).at(0)));
    m.call_c(&CCall::new(SYMBOL).indirect_result(o.x(8)).preserve_doubles([o.v(1)]));
    m.move_c_parameters(&[o.x(0).into()], &Signature::new([CType::I64], CType::Void), X9.at(0));
    m.load_c_result(CType::I128, o.x(1).at(0));
    { let frame = m.enter_frame(FrameLayout::new().uses([o.x(19)])); m.leave_frame(frame) };
    { let frame = m.enter_frame(FrameLayout::new().growing()); m.add_saved_registers(&frame, [o.x(19)]); m.leave_frame(frame) };
    { let frame = m.enter_frame(FrameLayout::new().uses([X19])); m.stack_map([LiveRef::from(o.x(19))]); m.call(SYMBOL); m.leave_frame(frame) };
    { let stub = m.trap_stub(TrapStub::exit(o.x(0), 1, o.x(9))); m.b(stub) };
    { m.unwind(UnwindStep::Begin); m.unwind(UnwindStep::Cfa { base: o.x(29), offset: 16 }); m.unwind(UnwindStep::End) };
    { m.unwind(UnwindStep::Begin); m.unwind(UnwindStep::Saved { register: SavedReg::X(o.x(19)), offset: -8 }); m.unwind(UnwindStep::End) };
    m.sub_sve(o.v(1).z().s(), P0.merging(), o.v(2).z().s(), o.v(3).z().s());
    m.ldr(o.v(1).z(), o.x(2).at(mul_vl(1000)));
    m.smi_tag(SmiFormat::Shifted63, o.x(1), o.x(2));
    m.try_smi_tag(SmiFormat::Shifted63, o.x(1), o.x(2), l);
    m.jump_if_smi(o.x(1), l);
};

/// A virtual register prints with a `%`.
fn names_it(message: &str) -> bool {
    message.contains("virtual") || message.contains('%')
}

#[test]
fn no_macro_takes_one() {
    let mut accepted = Vec::new();
    for &(text, emit) in CASES {
        let assemble = |chosen| {
            let (mut masm, mut operands) = (
                MacroAssembler::new(every_feature()),
                Operands { turn: 0, chosen },
            );
            let label = masm.label();
            masm.set_has_frame(!text.contains("enter_frame"));
            emit(&mut masm, &mut operands, label);
            masm.bind(label);
            masm.udf(0);
            (masm.finish().err(), operands.turn)
        };
        let (error, count) = assemble(None);
        if let Some(error) = error {
            accepted.push(format!("{text} is refused as it is: {error}"));
            continue;
        }
        for chosen in 0..count {
            match assemble(Some(chosen)).0 {
                Some(error) if names_it(error.message()) && error.location().file() == file!() => {}
                other => accepted.push(format!(
                    "register {chosen} of {text}: {:?}",
                    other.map(|it| it.to_string())
                )),
            }
        }
    }
    assert!(accepted.is_empty(), "{}", accepted.join("\n"));
}
