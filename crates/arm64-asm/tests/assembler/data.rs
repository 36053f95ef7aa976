//! Data and alignment.

use arm64_asm::ErrorKind;
use arm64_asm::prelude::*;

use crate::{assemble, refusal, words, words_of};

#[test]
fn padding_is_nop_after_code_and_zero_after_data() {
    let code = assemble(|asm| {
        asm.ret();
        asm.align(8);
        asm.data_u16(0x1234);
        asm.align(16);
        asm.data_u64(0x1122_3344_5566_7788);
        asm.ret();
    })
    .unwrap();
    let (ret, nop) = (0xd65f_03c0, 0xd503_201f);
    let expected = [ret, nop, 0x1234, 0, 0x5566_7788, 0x1122_3344, ret];
    assert_eq!(words_of(code.bytes()), expected);
    assert_eq!(code.alignment(), 16);
    assert!(code.data_ranges().eq(std::iter::once(8..24)));
}

#[test]
fn neither_an_instruction_nor_a_destination_may_be_misaligned() {
    let instruction = refusal(|asm| {
        asm.data(b"odd");
        asm.nop();
    });
    let destination = refusal(|asm| {
        let label = asm.label();
        asm.b(label);
        asm.data(b"odd");
        asm.bind(label);
    });
    assert_eq!([instruction, destination], [ErrorKind::Misaligned; 2]);
}

#[test]
fn an_alignment_is_a_power_of_two() {
    for bytes in [0, 12, 1 << 17] {
        assert_eq!(refusal(|asm| asm.align(bytes)), ErrorKind::InvalidOperand);
    }
}

#[test]
fn a_distance_is_signed() {
    let table = words(|asm| {
        let (start, end) = (asm.label(), asm.label());
        asm.bind(start);
        asm.data_distance(end, start);
        asm.data_distance(start, end);
        asm.bind(end);
    });
    assert_eq!(table, [8, -8_i32 as u32]);
}

#[test]
fn a_copy_of_code_has_its_bytes_and_nothing_of_earlier_code() {
    let mut asm = Assembler::new(Target::linux());
    asm.data(&[0xee; 1000]);
    asm.reset();
    asm.nop();
    asm.data(b"odd");
    let code = asm.finish().unwrap();
    assert_eq!(code.clone().bytes(), b"\x1f\x20\x03\xd5odd");
    assert!(format!("{code:?}").contains("[1f, 20, 03, d5, 6f, 64, 64]"));
    assert!(!format!("{code:?}").contains("238"));
}
