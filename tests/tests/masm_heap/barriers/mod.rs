//! Each filter, action and count, under each way to represent values.

mod counts;
mod lengths;
mod mark_bits;
mod refusals;
mod stores;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::Vm;

/// The base of compressed references.
const BASE: XReg = X28;

/// A way to represent values, with what the VM that it comes from says about it.
#[derive(Clone, Copy, Debug)]
struct Design {
    tagging: Tagging,
    /// What a value has above an object's address and its `heap_tag`.
    high_tag: u64,
    /// Values that are no heap objects.
    immediates: &'static [u64],
}

fn designs() -> Vec<Design> {
    let design = |tagging, high_tag, immediates| Design {
        tagging,
        high_tag,
        immediates,
    };
    let untagged = Tagging::new(ValueFormat::Untagged);
    let scaled = |shift| {
        let base = Some(BASE);
        untagged.with_references(References::Scaled { base, shift })
    };
    let offset_doubles = ValueFormat::OffsetDoubles {
        number_tag: None,
        not_cell_mask: None,
    };
    let tag_7 = Tagging {
        smi: SmiFormat::Shifted63,
        heap_tag: 7,
    };
    vec![
        design(Tagging::V8, 0, &[0, 5 << 32]),
        design(tag_7, 0, &[0, 0x1006]),
        design(
            Tagging::V8_COMPRESSED,
            0,
            &[0, 0x1002, 0x7654_3210_0000_0008],
        ),
        design(untagged, 0, &[0]),
        design(untagged.with_alignment(16), 0, &[0]),
        design(scaled(3), 0, &[0]),
        design(scaled(2).with_alignment(4), 0, &[0]),
        design(
            Tagging::new(ValueFormat::RUBY),
            0,
            &[0, 1, 4, 0x1002, 0x100c, u64::MAX],
        ),
        design(
            Tagging::new(offset_doubles),
            0,
            &[2, 10, 0xfffe << 48 | 8, 0x4002 << 48],
        ),
        design(
            Tagging::new(ValueFormat::SPIDERMONKEY),
            0xfffe << 48,
            &[0, 0x1000, 0xfff8_8000_0000_1000],
        ),
    ]
}

impl Design {
    /// The value of [`BASE`].
    fn base(self, vm: &Vm) -> u64 {
        match self.tagging.references() {
            References::Cage(_) => vm.start() >> 32 << 32,
            _ => vm.start(),
        }
    }

    fn reference(self, address: u64) -> u64 {
        address + u64::from(self.tagging.heap_tag)
    }

    fn value(self, address: u64) -> u64 {
        self.high_tag | self.reference(address)
    }

    /// Puts `value` into the slot at `address`.
    fn store(self, vm: &Vm, address: u64, value: u64) {
        let narrow = match self.tagging.references() {
            References::Full => return vm.write(address, value),
            References::Scaled { shift, .. } => value.saturating_sub(vm.start()) >> shift,
            _ => value,
        };
        vm.copy_in(address, &(narrow as u32).to_le_bytes());
    }
}
