//! Code that is generic over `Emitter` gets the expansions of the macro assembler's own methods.

use std::cell::Cell;

use arm64_masm::asm::FeatureSet;
use arm64_masm::asm::internal::{forms, put_form};
use arm64_masm::asm::operand::{Extend, Operand, Shift};
use arm64_masm::prelude::*;
use arm64_masm::{ErrorKind, Source};
use proptest::prelude::{Just, ProptestConfig, Strategy, any, prop, prop_oneof, proptest};
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{assemble, assert_refused, refusal, words};

const REGISTERS: [XReg; 12] = [X0, X0, X1, X1, X2, X2, X3, X3, X16, X17, SP, XZR];

/// The values from which each call takes its operands.
#[derive(Clone, Copy, Debug)]
struct Operands {
    registers: [XReg; 4],
    width: Width,
    element: Element,
    n: i64,
    float: f64,
    amount: u32,
    shift: Shift,
    is_signed: bool,
    mode: u8,
    cond: Cond,
    has_extensions: bool,
    has_scratch: bool,
}

impl Operands {
    fn any() -> impl Strategy<Value = Self> {
        let n = prop_oneof![
            -70..70_i64,
            -5000..5000_i64,
            (any::<i16>(), 0..48).prop_map(|(bits, shift)| i64::from(bits) << shift),
            (1..64_u32, 0..64_u32)
                .prop_map(|(zeros, by): (u32, u32)| (u64::MAX >> zeros).rotate_left(by) as i64),
            any::<i32>().prop_map(i64::from),
            any::<i64>(),
        ];
        let float = prop_oneof![
            select(&[0.0, -0.0, 1.0, 100.0, f64::INFINITY, f64::NAN]),
            any::<i16>().prop_map(|n| f64::from(n) / 16.0),
            any::<f32>().prop_map(f64::from),
            any::<f64>(),
        ];
        let sizes = (
            select(&[Width::W32, Width::W64]),
            select(&[Element::B, Element::H, Element::S, Element::D, Element::Q]),
        );
        let shifts = (
            prop_oneof![Just(0), 0..5_u32, 0..66_u32],
            select(&[Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror]),
            any::<bool>(),
        );
        let options = (prop::bool::weighted(0.8), prop::bool::weighted(0.9));
        let registers = prop::array::uniform4(select(&REGISTERS));
        (
            registers,
            sizes,
            n,
            float,
            shifts,
            0..6_u8,
            select(&Cond::ALL),
            options,
        )
            .prop_map(
                |(
                    registers,
                    (width, element),
                    n,
                    float,
                    (amount, shift, is_signed),
                    mode,
                    cond,
                    options,
                )| Self {
                    registers,
                    width,
                    element,
                    n,
                    float,
                    amount,
                    shift,
                    is_signed,
                    mode,
                    cond,
                    has_extensions: options.0,
                    has_scratch: options.1,
                },
            )
    }

    fn r(self, index: usize) -> Reg {
        self.registers[index].with_width(self.width)
    }

    fn f(self, index: usize) -> FpReg {
        [V0, V1, V31][usize::from(self.registers[index].number()) % 3].scalar(self.element)
    }

    fn shifted(self) -> arm64_masm::asm::operand::Shifted {
        self.r(2).shifted(self.shift, self.amount)
    }

    fn extended(self) -> arm64_masm::asm::operand::Extended {
        let extend = if self.is_signed {
            Extend::Sxtw
        } else {
            Extend::Uxtb
        };
        self.registers[2].w().extended(extend).lsl(self.amount)
    }

    fn address(self) -> Mem {
        let [_, _, base, index] = self.registers;
        match self.mode {
            0 => base.pre_index(self.n),
            1 => base.post_index(self.n),
            2 => base.at(index.lsl(self.amount)),
            3 => base.post_index(index),
            _ => base.at(self.n),
        }
    }

    /// Any source, as a widened method and as `put_form` take it.
    fn source(self) -> (Source, Operand) {
        match self.mode {
            0 => (self.r(2).into(), self.r(2).into()),
            1 => (self.shifted().into(), self.shifted().into()),
            2 => (self.extended().into(), self.extended().into()),
            _ => (self.n.into(), imm(self.n).into()),
        }
    }
}

type Call = fn(&mut MacroAssembler, Operands, Label);

/// The bytes and the offset of a mark, or the error.
fn outcome(operands: Operands, call: Call) -> Result<(Vec<u8>, usize), ErrorKind> {
    let mut masm = MacroAssembler::new(match operands.has_extensions {
        true => Target::new(Target::linux().platform(), FeatureSet::ALL),
        false => Target::linux(),
    });
    if !operands.has_scratch {
        masm.set_scratch_registers(RegList::EMPTY);
    }
    let label = masm.label();
    masm.mark(0);
    call(&mut masm, operands, label);
    masm.bind(label);
    masm.ret();
    match masm.finish() {
        Ok(code) => Ok((code.bytes().to_vec(), code.marks()[0].offset())),
        Err(error) => {
            assert_eq!(error.location().file(), file!(), "{error}");
            Err(error.kind())
        }
    }
}

/// Requires that `generic` is the word of `raw` where there is one, and otherwise does as `direct`.
/// A direct call differs from that word only for a `mov` that changes nothing and an `fmov` of
/// zero. Returns whether anything expanded.
fn compare(name: &str, direct: Call, generic: Call, raw: Call) -> bool {
    let seeded = ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(name.bytes().map(u64::from).sum()),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let (has_code, has_expanded) = (Cell::new(false), Cell::new(false));
    proptest!(seeded, |(operands in Operands::any())| {
            let [direct, generic, raw] = [direct, generic, raw].map(|call| outcome(operands, call));
            if raw.is_ok() {
                assert_eq!(generic, raw, "{name}");
            }
            let rd = operands.r(0);
    let is_idle = name.starts_with("mov") && (rd == operands.r(2) || rd.is_zero());
            let is_zero = name.starts_with("fmov") && (operands.float as f32).to_bits() == 0;
            if raw.is_err() || !(is_idle || is_zero) {
                assert_eq!(generic, direct, "{name}");
            }
            has_code.set(has_code.get() || generic.is_ok());
            has_expanded.set(has_expanded.get() || generic.is_ok() && raw.is_err());
        });
    assert!(has_code.get(), "{name} was always refused");
    has_expanded.get()
}

/// Compares each method on `$operands`, and requires that it expands some of them, or none.
macro_rules! compare {
    (|$o:ident, $label:tt| $expands:literal: $($method:ident)* => $operands:tt) => {$({
        fn generic(emitter: &mut impl Emitter, $o: Operands, $label: Label) {
            emitter.$method $operands;
        }
        let name = concat!(stringify!($method), stringify!($operands));
        let direct: Call = |masm, $o, $label| masm.$method $operands;
        let has_expanded = compare(name, direct, generic, |masm, o, to| generic(masm.raw(), o, to));
        assert_eq!(has_expanded, $expands, "{name}");
    })*};
}

#[test]
fn arithmetic() {
    compare!(|o, _| true: add adds sub subs and ands bic bics orr orn eor eon smax smin umax umin => (o.r(0), o.r(1), o.n));
    compare!(|o, _| true: add adds sub subs and ands bic bics orr orn eor eon adc adcs sbc sbcs => (o.r(0), o.r(1), o.r(2)));
    compare!(|o, _| true: add adds sub subs and ands bic bics orr orn eor eon => (o.r(0), o.r(1), o.shifted()));
    compare!(|o, _| true: add adds sub subs => (o.r(0), o.r(1), o.extended()));
}

#[test]
fn moves_comparisons_and_negations() {
    compare!(|o, _| true: mov cmp cmn tst => (o.r(0), o.n));
    compare!(|o, _| true: mov cmp cmn tst neg negs ngc ngcs mvn => (o.r(0), o.r(2)));
    compare!(|o, _| true: cmp cmn tst neg negs mvn => (o.r(0), o.shifted()));
    compare!(|o, _| true: cmp cmn => (o.r(0), o.extended()));
    compare!(|o, _| true: ccmp ccmn => (o.r(0), o.n, Nzcv::Z, o.cond));
    compare!(|o, _| true: ccmp ccmn => (o.r(0), o.r(1), Nzcv::Z, o.cond));
    compare!(|o, _| true: csel => (o.r(0), o.r(1), o.r(2), o.cond));
    compare!(|o, to| true: cbeq cbne cbgt cbge cblt cble cbhi cbhs cblo cbls => (o.r(0), o.n, to));
    compare!(|o, _| true: fmov fcmp fcmpe => (o.f(0), o.float));
    compare!(|o, _| true: fmov fcmp fcmpe => (S0, o.float as f32));
}

#[test]
fn loads_and_stores() {
    compare!(|o, _| true: ldr str ldrb ldrh ldrsb ldrsh ldrsw strb strh => (o.r(0), o.address()));
    compare!(|o, _| true: ldr str => (o.f(0), o.address()));
    compare!(|o, _| true: ldp stp ldpsw => (o.r(0), o.r(1), o.address()));
    compare!(|o, _| true: ldp stp => (o.f(0), o.f(1), o.address()));
}

#[test]
fn methods_that_widen_only_to_other_types() {
    compare!(|o, _| false: mul mneg sdiv udiv smulh umulh smax smin umax umin lsl lsr asr ror => (o.r(0), o.r(1), o.r(2)));
    compare!(|o, _| false: madd msub => (o.r(0), o.r(1), o.r(2), o.r(3)));
    compare!(|o, _| false: smull umull smnegl umnegl => (o.r(0).x(), o.r(1).w(), o.r(2).w()));
    compare!(|o, _| false: smaddl umaddl smsubl umsubl => (o.r(0).x(), o.r(1).w(), o.r(2).w(), o.r(3).x()));
    compare!(|o, _| false: lsl lsr asr ror => (o.r(0), o.r(1), o.amount));
    compare!(|o, to| false: cbeq cbne cbgt cbge cblt cble cbhi cbhs cblo cbls => (o.r(0), o.r(1), to));
}

/// As `compare!`, for operands whose types no generic method takes but a list of operands has.
macro_rules! compare_lists {
    (|$o:ident, $label:tt| $($method:ident $form:ident)* => $operands:tt, $list:tt) => {$({
        let has_expanded = compare(
            stringify!($method),
            |masm, $o, $label| masm.$method $operands,
            |masm, $o, $label| put_form(masm, &forms::$form, &$list),
            |masm, $o, $label| put_form(masm.raw(), &forms::$form, &$list),
        );
        assert!(has_expanded, stringify!($method));
    })*};
}

#[test]
fn lists_of_operands() {
    compare_lists!(|o, _|
        mul MUL_REG_REG_REG mneg MNEG_REG_REG_REG sdiv SDIV_REG_REG_REG udiv UDIV_REG_REG_REG
        smulh SMULH_REG_REG_REG umulh UMULH_REG_REG_REG adc ADC_REG_REG_REG
        => (o.r(0), o.r(1), o.source().0), [o.r(0).into(), o.r(1).into(), o.source().1]);
    compare_lists!(|o, _| madd MADD_REG_REG_REG_REG msub MSUB_REG_REG_REG_REG
        => (o.r(0), o.r(1), o.source().0, o.r(3)), [o.r(0).into(), o.r(1).into(), o.source().1, o.r(3).into()]);
    compare_lists!(|o, _| lsl LSL_REG_REG_REG ror ROR_REG_REG_REG smax SMAX_REG_REG_REG
        => (o.r(0), o.r(1), Source::from(o.extended())), [o.r(0).into(), o.r(1).into(), o.extended().into()]);
    compare_lists!(|o, _| csel CSEL_REG_REG_REG_COND
        => (o.r(0), o.source().0, o.r(1), o.cond), [o.r(0).into(), o.source().1, o.r(1).into(), o.cond.into()]);
    compare_lists!(|o, _| mov MOV_REG_REG => (o.r(0), o.source().0), [o.r(0).into(), o.source().1]);
    compare_lists!(|o, _| mov MOV_REG_REG => (o.f(0), o.f(1)), [o.f(0).into(), o.f(1).into()]);

    // A method does not take the registers of its neighbours.
    let far = X1.at(0x12345).into();
    for (form, register) in [
        (&forms::LDP_REG_REG_MEM, X0.untyped().into()),
        (&forms::LDRB_REG_MEM, D0.untyped().into()),
    ] {
        assert!(assemble(|masm| put_form(masm, form, &[register, far])).is_err());
    }
}

#[test]
fn where_generic_calls_differ() {
    fn copy(emitter: &mut impl Emitter) {
        emitter.mov(X0, X0);
    }
    assert_eq!(words(copy), [0xaa00_03e0]);
    assert_eq!(words(|masm| masm.mov(X0, X0)), []);

    fn zero(emitter: &mut impl Emitter) {
        emitter.fmov(S0, 0.0);
    }
    assert_eq!(words(zero), [0x1e27_03e0]); // fmov s0, wzr
    assert_eq!(words(|masm| masm.fmov(S0, 0.0)), [0x2f00_e400]); // movi d0, #0

    fn signalling(emitter: &mut impl Emitter) {
        emitter.fmov(S0, f32::from_bits(0x7f80_0001));
    }
    assert_refused("NaN with a payload", signalling);
}

#[test]
fn a_page_offset_is_never_expanded() {
    for (rd, rn) in [(XZR, X0), (X0, XZR)] {
        let kind = refusal(|masm| {
            let label = masm.label();
            masm.bind(label);
            masm.nop();
            masm.add_page_offset(rd, rn, label);
        });
        assert_eq!(kind, ErrorKind::InvalidOperand);
    }
}
