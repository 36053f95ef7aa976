//! A mark goes to a macro's access or call, whatever comes before that.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_masm::{Coverage, Erratum};

use crate::{assemble, word_at};

const FAR: Address = Address::Absolute(0x7f12_3456_7890);

/// The marked word, which is the same with counters and workarounds.
#[track_caller]
fn marked(emit: impl Fn(&mut MacroAssembler)) -> u32 {
    let [plain, watched] = [false, true].map(|is_watched| {
        let code = assemble(|masm| {
            if is_watched {
                let (address, capacity) = (0x1000, 100);
                masm.set_coverage(Coverage::Counts { address, capacity });
                masm.set_workaround(Erratum::A53MultiplyAccumulate, true);
            }
            masm.set_has_frame(true);
            masm.mark(1);
            emit(masm);
        });
        let code = code.unwrap();
        let word = word_at(&code, code.marks()[0].offset());
        // The distance of a `bl` differs.
        if word >> 26 == BL >> 26 { BL } else { word }
    });
    assert_eq!(plain, watched);
    plain
}

const BL: u32 = 0x9400_0000;

#[test]
fn to_the_access_behind_an_address_or_a_value() {
    let load = marked(|masm| masm.load_word(X0, Word::At(FAR)));
    assert_eq!(load, 0xf940_0000, "ldr x0, [x0]");
    let store = marked(|masm| masm.store_word(X0, FAR));
    assert_eq!(store, 0xf900_0200, "str x0, [x16]");
    let map = marked(|masm| masm.store_map(ObjectLayout::V8, X0, Word::At(FAR)));
    assert_eq!(map, 0xf81f_f010, "stur x16, [x0, #-1]");
}

#[test]
fn to_the_call_behind_a_filter_or_a_format() {
    const STUB: Absolute = Absolute(0x4000);
    let macros: [fn(&mut MacroAssembler); 5] = [
        |masm| masm.record_write(WriteBarrier::V8, STUB, X2, X3, X4, SmiCheck::Needed),
        |masm| masm.record_write_field(WriteBarrier::V8, STUB, X2, 8, X4, SmiCheck::Needed),
        |masm| masm.remember_slot(StoreBuffer::v8(FAR), STUB, X2),
        |masm| masm.printf(STUB, "%d", &[W0.into()]),
        |masm| masm.printf_clobbering(STUB, "%d", &[W0.into()]),
    ];
    assert_eq!(macros.map(marked), [BL; 5]);
}
