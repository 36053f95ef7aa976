//! Every register as a constant.

use crate::operand::{
    BReg, DReg, HReg, LookupTable, PReg, PnReg, QReg, SReg, Tile, VReg, WReg, XReg, ZReg, ZaArray,
};

/// Each name has the number of its place in the list.
macro_rules! registers {
    ($($type:ident: $($name:ident)*;)*) => {
        mod numbers {
            $(pub enum $type { $($name),* })*
        }

        $($(
            #[doc = concat!("The register ", stringify!($name), ".")]
            pub const $name: $type = $type::known(numbers::$type::$name as _);
        )*)*
    };
}

registers! {
    XReg:
    X0 X1 X2 X3 X4 X5 X6 X7 X8 X9 X10 X11 X12 X13 X14 X15
    X16 X17 X18 X19 X20 X21 X22 X23 X24 X25 X26 X27 X28 X29 X30;

    WReg:
    W0 W1 W2 W3 W4 W5 W6 W7 W8 W9 W10 W11 W12 W13 W14 W15
    W16 W17 W18 W19 W20 W21 W22 W23 W24 W25 W26 W27 W28 W29 W30;

    BReg:
    B0 B1 B2 B3 B4 B5 B6 B7 B8 B9 B10 B11 B12 B13 B14 B15
    B16 B17 B18 B19 B20 B21 B22 B23 B24 B25 B26 B27 B28 B29 B30 B31;

    HReg:
    H0 H1 H2 H3 H4 H5 H6 H7 H8 H9 H10 H11 H12 H13 H14 H15
    H16 H17 H18 H19 H20 H21 H22 H23 H24 H25 H26 H27 H28 H29 H30 H31;

    SReg:
    S0 S1 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 S12 S13 S14 S15
    S16 S17 S18 S19 S20 S21 S22 S23 S24 S25 S26 S27 S28 S29 S30 S31;

    DReg:
    D0 D1 D2 D3 D4 D5 D6 D7 D8 D9 D10 D11 D12 D13 D14 D15
    D16 D17 D18 D19 D20 D21 D22 D23 D24 D25 D26 D27 D28 D29 D30 D31;

    QReg:
    Q0 Q1 Q2 Q3 Q4 Q5 Q6 Q7 Q8 Q9 Q10 Q11 Q12 Q13 Q14 Q15
    Q16 Q17 Q18 Q19 Q20 Q21 Q22 Q23 Q24 Q25 Q26 Q27 Q28 Q29 Q30 Q31;

    VReg:
    V0 V1 V2 V3 V4 V5 V6 V7 V8 V9 V10 V11 V12 V13 V14 V15
    V16 V17 V18 V19 V20 V21 V22 V23 V24 V25 V26 V27 V28 V29 V30 V31;

    ZReg:
    Z0 Z1 Z2 Z3 Z4 Z5 Z6 Z7 Z8 Z9 Z10 Z11 Z12 Z13 Z14 Z15
    Z16 Z17 Z18 Z19 Z20 Z21 Z22 Z23 Z24 Z25 Z26 Z27 Z28 Z29 Z30 Z31;

    PReg:
    P0 P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12 P13 P14 P15;

    PnReg:
    PN0 PN1 PN2 PN3 PN4 PN5 PN6 PN7 PN8 PN9 PN10 PN11 PN12 PN13 PN14 PN15;

    Tile:
    ZA0 ZA1 ZA2 ZA3 ZA4 ZA5 ZA6 ZA7 ZA8 ZA9 ZA10 ZA11 ZA12 ZA13 ZA14 ZA15;
}

/// SME's matrix, as an array of vectors.
pub const ZA: ZaArray = ZaArray(None);
/// SME2's look-up table.
pub const ZT0: LookupTable = LookupTable;

/// The stack pointer.
pub const SP: XReg = XReg::coded(XReg::SP_CODE);
/// The low half of the stack pointer.
pub const WSP: WReg = SP.w();
/// The 64-bit register that reads as zero and ignores writes.
pub const XZR: XReg = XReg::coded(XReg::ZERO_CODE);
/// The 32-bit register that reads as zero and ignores writes.
pub const WZR: WReg = XZR.w();
/// The frame pointer, x29.
pub const FP: XReg = X29;
/// The link register, x30.
pub const LR: XReg = X30;
/// The first register that a call's trampoline may change, x16.
pub const IP0: XReg = X16;
/// The second register that a call's trampoline may change, x17.
pub const IP1: XReg = X17;
