//! Words and the text that llvm-mc 22 prints for them.

use arm64_disasm::decode;

#[track_caller]
fn assert_texts(cases: &[(u32, &str)]) {
    for &(word, text) in cases {
        assert_eq!(decode(word).unwrap().to_string(), text, "{word:08x}");
    }
}

#[test]
fn aliases_are_preferred() {
    assert_texts(&[
        (0x9100_03e2, "mov x2, sp"),
        (0xaa03_03e2, "mov x2, x3"),
        (0xf100_143f, "cmp x1, #5"),
        (0xd37d_f020, "lsl x0, x1, #3"),
        (0x1a9f_17e0, "cset w0, eq"),
        (0x9b02_7c20, "mul x0, x1, x2"),
        (0xb821_005f, "stadd w1, [x2]"),
        (0xd50b_7420, "dc zva, x0"),
        (0xd503_245f, "bti c"),
        (0xd503_261f, "stshh keep"),
    ]);
}

#[test]
fn numbers_have_llvms_notation() {
    assert_texts(&[
        (0x121c_6c62, "and w2, w3, #0xfffffff0"),
        (0x1280_0022, "mov w2, #-2"),
        (0xd2f0_0010, "mov x16, #-9223372036854775808"),
        (0xd140_07ff, "sub sp, sp, #1, lsl #12"),
        (0x1e6e_1002, "fmov d2, #1.00000000"),
        (0x2f00_e402, "movi d2, #0000000000000000"),
        (0x6f05_e540, "movi v0.2d, #0xff00ff00ff00ff00"),
        (0xd420_0000, "brk #0"),
        (0xd400_1001, "svc #0x80"),
        (0x3604_0002, "tbz w2, #0, #-32768"),
        (0xb000_0002, "adrp x2, #4096"),
        (0x5400_0042, "b.hs #8"),
    ]);
}

#[test]
fn addresses_leave_out_what_is_zero() {
    assert_texts(&[
        (0xf940_0022, "ldr x2, [x1]"),
        (0xf840_0c22, "ldr x2, [x1, #0]!"),
        (0xf85f_83e2, "ldur x2, [sp, #-8]"),
        (0xf863_d822, "ldr x2, [x1, w3, sxtw #3]"),
        (0x3863_7822, "ldrb w2, [x1, x3, lsl #0]"),
        (0xacbf_0c22, "stp q2, q3, [x1], #-32"),
        (0x4dff_3c1f, "ld4 { v31.b, v0.b, v1.b, v2.b }[15], [x0], #4"),
        (0xbc21_805f, "stfadd s1,  [x2]"),
        (0x1d01_0440, "cpyp [x0]!, [x1]!, x2!"),
    ]);
}

#[test]
fn scalable_operands_are_printed() {
    assert_texts(&[
        (0xc5e3_c440, "ld1d { z0.d }, p1/z, [x2, z3.d, lsl #3]"),
        (0xe548_e000, "st1w { z0.s }, p0, [x0, #-8, mul vl]"),
        (0x04e1_e080, "cntd x0, vl4, mul #2"),
        (0x25a1_4410, "whilelt pn8.s, x0, x1, vlx2"),
        (0x8081_2000, "fmopa za0.s, p0/m, p1/m, z0.s, z1.s"),
        (0xc134_1801, "fmla za.s[w8, 1, vgx4], { z0.s - z3.s }, z4.s"),
        (0xe01f_0000, "ld1b {za0h.b[w12, 0]}, p0/z, [x0]"),
        (0xc008_0011, "zero {za0.s}"),
        (0xd503_437f, "smstart sm"),
    ]);
}

#[test]
fn a_system_register_is_named_only_where_the_access_is_allowed() {
    assert_texts(&[
        (0xd53b_d040, "mrs x0, TPIDR_EL0"),
        (0xd53b_0020, "mrs x0, CTR_EL0"),
        (0xd51b_0020, "msr S3_3_C0_C0_1, x0"),
        (0xd510_1080, "msr OSLAR_EL1, x0"),
        (0xd530_1080, "mrs x0, S2_0_C1_C0_4"),
        (0xd533_0500, "mrs x0, DBGDTRRX_EL0"),
        (0xd513_0500, "msr DBGDTRTX_EL0, x0"),
        (0xd53b_2400, "mrs x0, RNDR"),
        (0xd53c_4300, "mrs x0, SPSR_irq"),
        (0xd538_f200, "mrs x0, S3_0_C15_C2_0"),
        (0xd578_2000, "mrrs x0, x1, TTBR0_EL1"),
    ]);
}

#[test]
fn a_width_pads_the_whole_instruction() {
    assert_eq!(format!("{:8}|", decode(0xd65f_03c0).unwrap()), "ret     |");
}

#[test]
fn a_mnemonic_debugs_as_its_variant() {
    use arm64_disasm::Mnemonic::{Add, BCond, Ld1r};
    assert_eq!(format!("{:?}", [Add, BCond, Ld1r]), "[Add, BCond, Ld1r]");
}
