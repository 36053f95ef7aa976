//! Registers that are chosen at run time, and lists of them.

use arm64_asm::operand::Gpr;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::prelude::*;

use crate::words;

#[test]
fn a_helper_can_be_generic_over_the_width() {
    fn square_plus_one<Size: GeneralSize>(asm: &mut Assembler, value: Gpr<Size>) {
        asm.mul(value, value, value);
        asm.add(value, value, 1);
    }
    let emitted = words(|asm| {
        square_plus_one(asm, W1);
        square_plus_one(asm, X1);
    });
    assert_eq!(
        emitted,
        [0x1b01_7c21, 0x1100_0421, 0x9b01_7c21, 0x9100_0421]
    );
}

#[test]
fn a_number_past_the_last_register_is_refused() {
    assert_eq!((XReg::new(30), DReg::new(31)), (Ok(X30), Ok(D31)));
    assert!(XReg::new(31).is_err() && WReg::new(31).is_err());
    for number in [32, 33, 40, 255] {
        assert!(XReg::new(number).is_err() && Reg::new(number, Width::W32).is_err());
        assert!(DReg::new(number).is_err() && VReg::new(number).is_err());
        assert!(ZReg::new(number).is_err() && PReg::new(number - 16).is_err());
    }
    let message = XReg::new(40).unwrap_err().to_string();
    assert!(
        message.contains("40") && message.contains("30"),
        "{message}"
    );
}

#[test]
fn a_list_keeps_the_two_banks_apart_and_ignores_widths() {
    let list = RegList::from([X3, X1]).with(D1).with(W30);
    assert!(list.contains(W1) && list.contains(Q1) && !list.contains(D3));
    assert!(list.general().eq([X1, X3, X30]));
    assert!(list.vector().eq([V1]));
    assert_eq!((list - RegList::from([X1, X2])).len(), 3);
    assert!(!list.with(XZR).contains(SP));
}
