//! An access with any address does what the plain instruction does at the address that a model
//! computes, and changes the base as the model says.

use arm64_masm::asm::internal::{Form, Text, forms as table, put_form};
use arm64_masm::asm::operand::Operand;
use arm64_masm::prelude::*;
use arm64_masm::{Coverage, ErrorKind};
use arm64_sim::Simulator;
use arm64_tests::machine::{Program, State, target};
use arm64_tests::property::{check, constant};
use proptest::prelude::*;
use proptest::sample::select;

use crate::samples::{
    any_operands, base_of, data_registers, example, forms, has_own_method, with_last,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Offset,
    PreIndex,
    PostIndex,
    Indexed,
    Scaled(u32),
    SignedWord(u32),
    PostIndexRegister,
}

impl Mode {
    /// The address whose constant is `n`, or whose register `index` holds that.
    fn address(self, base: XReg, index: XReg, n: i64) -> Mem {
        match self {
            Self::Offset => base.at(n),
            Self::PreIndex => base.pre_index(n),
            Self::PostIndex => base.post_index(n),
            Self::Indexed => base.at(index),
            Self::Scaled(shift) => base.at(index.lsl(shift)),
            Self::SignedWord(shift) => base.at(index.w().sxtw().lsl(shift)),
            Self::PostIndexRegister => base.post_index(index),
        }
    }

    /// How far the access is from the base, and how far the base moves if it is updated.
    fn effect(self, n: i64) -> (i64, Option<i64>) {
        match self {
            Self::Offset | Self::Indexed => (n, None),
            Self::Scaled(shift) => (n << shift, None),
            Self::SignedWord(shift) => (i64::from(n as i32) << shift, None),
            Self::PreIndex => (n, Some(n)),
            Self::PostIndex | Self::PostIndexRegister => (0, Some(n)),
        }
    }
}

fn any_mode() -> impl Strategy<Value = Mode> {
    use Mode::*;
    prop_oneof![
        5 => select(&[Offset, PreIndex, PostIndex, Indexed, PostIndexRegister]),
        1 => (0..64_u32).prop_map(Scaled),
        1 => (0..64_u32).prop_map(SignedWord),
    ]
}

/// Room for the largest access, at the alignment of any.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
struct Memory([u64; 8]);

impl Memory {
    fn address(&mut self) -> u64 {
        self.0.as_mut_ptr().expose_provenance() as u64
    }
}

const CONTENTS: Memory = Memory([
    0x8192_a3b4_c5d6_e7f8,
    0x0123_4567_89ab_cdef,
    3,
    4 << 8,
    5 << 16,
    6 << 24,
    7 << 32,
    8 << 40,
]);

/// Whether the machine runs `form`, and it has an address that is extended.
fn is_runnable(form: &Form) -> bool {
    let features = target().features().intersection(Simulator::FEATURES);
    let first = &form.encodings[0];
    first.needs.alternative_in(features).is_some()
        && first.bits & 0x0a00_0000 == 0x0800_0000
        && form.reference.is_none()
        && !form.mnemonic.starts_with("ldra")
        // Block copies and fills end with a register, and their addresses take no offset.
        && base_of(&example(first)).is_some()
}

fn compare(form: &Form, operands: &[Operand], mode: Mode, index: XReg, n: i64, mut state: State) {
    let (base, data) = (base_of(operands).unwrap(), data_registers(operands));
    let index = if index == base { X28 } else { index };
    let index = if index == base { X27 } else { index };
    // As a base, sp must be aligned.
    let n = if base == SP { n & !15 } else { n };
    let used = data.with(base).with(index);
    let mut unused = (RegList::from_masks(0x3_ffff, 0) - used).general();
    let (pointer, free) = (unused.next().unwrap(), unused.next_back().unwrap());

    let operands = with_last(operands, mode.address(base, index, n));
    let text = Text(form.mnemonic, &operands).to_string();
    let extended = Program::try_new(MacroAssembler::new(target()), |masm| {
        // Each operand is a scratch register too, and only one other is.
        let has_index = !matches!(mode, Mode::Offset | Mode::PreIndex | Mode::PostIndex);
        let named = if has_index { used } else { data.with(base) };
        masm.set_scratch_registers(named.with(free).without(FP));
        masm.clrex();
        put_form(masm, form, &operands);
    });
    let (offset, step) = mode.effect(n);
    if step.is_some() && data.contains(base) {
        let kind = extended.unwrap_err().kind();
        return assert_eq!(kind, ErrorKind::Unpredictable, "{text}");
    }
    let extended = extended.unwrap_or_else(|error| panic!("{error}"));
    let plain = Program::new(|masm| {
        masm.clrex();
        put_form(masm.raw(), form, &with_last(&operands, pointer.at(0)));
    });

    let mut memory = CONTENTS;
    state.set(pointer, memory.address());
    state.set(index, n as u64);
    state.set(base, memory.address().wrapping_sub(offset as u64));
    // SAFETY: the one access is to `memory`.
    let mut expected = unsafe { plain.run(&state) };
    if let Some(step) = step {
        expected.set(base, state.get(base).wrapping_add(step as u64));
    }
    let expected_memory = std::mem::replace(&mut memory, CONTENTS);
    let address = memory.address();
    // SAFETY: as above.
    let actual = unsafe { extended.run(&state) };
    actual.assert_is(&expected, RegList::from([free]), &text);
    assert_eq!(memory, expected_memory, "{text}");
    if step.is_none() && form.encode(&operands).is_none() && !has_own_method(form, &operands) {
        // Nothing else shows where a prefetch went.
        assert_eq!(actual.get(free), address, "{text}");
    }
}

#[test]
fn every_form_with_any_registers_and_address() {
    let runnable = Vec::from_iter(forms().filter(|form| is_runnable(form)));
    assert!(runnable.len() > 80, "{}", runnable.len());
    let indices = Vec::from_iter(RegList::from_masks(!0, 0).without(X18).general());
    for form in runnable {
        let cases = (
            any_operands(form),
            any_mode(),
            select(indices.clone()),
            constant(),
            State::any(),
        );
        check(12, cases, |(operands, mode, index, n, state)| {
            compare(form, &operands, mode, index, n, state);
        });
    }
}

#[test]
fn at_the_edges_of_each_range() {
    // Each has a range of its own, or none. Beyond those are the ranges of `add` and `mov`.
    let samples: [(&Form, &[i64]); 8] = [
        (&table::LDAR_REG_MEM, &[0, 4096, 1 << 16, 1 << 24, i64::MIN]),
        (&table::LDUR_REG_MEM, &[256]),
        (&table::STTRB_REG_MEM, &[256]),
        (&table::LDAPUR_REG_MEM, &[256]),
        (&table::STNP_REG_REG_MEM, &[256, 512]),
        (&table::LDNP_FP_REG_FP_REG_MEM, &[256, 1024]),
        (&table::PRFM_PREFETCH_MEM, &[256, 32768]),
        (&table::CASPAL_REG_REG_REG_REG_MEM, &[0]),
    ];
    check(1, State::any(), |state| {
        for (form, edges) in samples.iter().filter(|(form, _)| is_runnable(form)) {
            let sizes = [form.encodings.first(), form.encodings.last()];
            for operands in sizes.into_iter().flatten().map(example) {
                let around = |edge: i64| [-16, -8, -4, -1, 0, 1].map(|by| edge.wrapping_add(by));
                let signed = edges.iter().flat_map(|&edge| [edge, edge.wrapping_neg()]);
                for n in signed.flat_map(around) {
                    for mode in [Mode::Offset, Mode::PreIndex, Mode::PostIndex] {
                        compare(form, &operands, mode, X20, n, state.clone());
                    }
                }
            }
        }
    });
}

#[test]
fn a_step_is_read_before_the_load_overwrites_it() {
    let operands = [X1.untyped().into(), X2.at(0).into()];
    check(8, (constant(), State::any()), |(n, state)| {
        let mode = Mode::PostIndexRegister;
        compare(&table::LDAR_REG_MEM, &operands, mode, X1, n, state);
    });
}

#[test]
fn an_exclusive_loop_makes_progress_at_any_offset() {
    check(24, (constant(), State::any()), |(offset, mut state)| {
        let (mut memory, mut counters) = (CONTENTS, [0_u64; 16]);
        let counts = Coverage::Counts {
            address: counters.as_mut_ptr().expose_provenance() as u64,
            capacity: counters.len(),
        };
        let (load, store) = (0, 1);
        let program = Program::new(|masm| {
            let again = masm.label();
            masm.set_coverage(counts);
            masm.bind(again);
            masm.mark(load);
            masm.ldaxp(X0, X1, X2.at(offset));
            masm.add(X0, X0, 1);
            masm.mark(store);
            masm.stlxp(W16, X1, X0, X2.at(offset));
            masm.cbnz(W16, again);
            masm.set_coverage(Coverage::Off);
        });
        let code = program.code();
        let [first, last] = [0, 1].map(|index| code.marks()[index].offset());
        let is_access = |&at: &usize| crate::accesses_memory(crate::word_at(code, at));
        assert!(
            (first..=last)
                .step_by(4)
                .filter(is_access)
                .eq([first, last])
        );

        state.set(X2, memory.address().wrapping_sub(offset as u64));
        // SAFETY: the accesses are to `memory` and `counters`.
        unsafe { program.run(&state) };
        assert_eq!(memory.0[..2], [CONTENTS.0[1], CONTENTS.0[0] + 1]);
    });
}
