//! Making and reading values in Rust, exactly as generated code does.

use super::value_format::{CANONICAL_NAN, NUMBER_TAG, OTHER_BIT};
use super::{NanTags, References, Tagging, ValueFormat};

impl Tagging {
    /// Whether `value` points to an object.
    pub const fn is_heap_object(self, value: u64) -> bool {
        let values = self.values();
        let has_tag = match values {
            ValueFormat::Untagged => true,
            ValueFormat::LowTags(tags) => (value as u8 ^ tags.pointer_tag) & tags.pointer_mask == 0,
            ValueFormat::OffsetDoubles { .. } => value & (NUMBER_TAG | 1 << OTHER_BIT) == 0,
            ValueFormat::NanTags(tags) => {
                let tag = (value >> NanTags::SHIFT) as u32;
                tags.first_pointer <= tag && tag <= tags.last_pointer
            }
        };
        has_tag && !(values.has_null() && value & self.null_width().mask() == 0)
    }

    /// The value for the object at `address`.
    ///
    /// # Panics
    ///
    /// Under [`NanTags`], if the address has more than 47 bits, as Linux's may on AArch64.
    ///
    /// ```should_panic
    /// # use arm64_masm::runtime::*;
    /// Tagging::new(ValueFormat::LUAJIT).encode_object(0xffff_9910_0400);
    /// ```
    #[track_caller]
    pub const fn encode_object(self, address: u64) -> u64 {
        match self.values() {
            ValueFormat::NanTags(tags) => {
                assert!(
                    address <= NanTags::PAYLOAD,
                    "a NaN box holds 47 bits of an address: map the heap with a lower one as a hint"
                );
                address | NanTags::shifted(tags.pointer)
            }
            _ => address.wrapping_add(self.heap_tag as u64),
        }
    }

    /// The address of the object, if `value` is one.
    pub const fn decode_object(self, value: u64) -> Option<u64> {
        if !self.is_heap_object(value) {
            None
        } else if self.boxes_references() {
            Some(value & NanTags::PAYLOAD)
        } else {
            Some(value.wrapping_sub(self.heap_tag as u64))
        }
    }

    /// The address of the object, if `value` is one on a VM's stack. An absent value is 0 under any
    /// tagging, and a marker may be any word that is not aligned.
    pub(crate) fn object_on_stack(self, value: u64) -> Option<u64> {
        let is_aligned = |address: &u64| address.checked_rem(self.alignment().into()) == Some(0);
        self.decode_object(value)
            .filter(|_| value != 0)
            .filter(is_aligned)
    }

    /// The value for `double`, if the format boxes doubles. Every NaN becomes
    /// `0x7ff8_0000_0000_0000` first.
    pub const fn encode_double(self, double: f64) -> Option<u64> {
        let bits = match double.is_nan() {
            true => CANONICAL_NAN,
            false => double.to_bits(),
        };
        match self.values() {
            ValueFormat::OffsetDoubles { .. } => Some(bits.wrapping_sub(NUMBER_TAG)),
            ValueFormat::NanTags(_) => Some(bits),
            ValueFormat::Untagged | ValueFormat::LowTags(_) => None,
        }
    }

    /// The double, if `value` is a boxed one.
    pub const fn decode_double(self, value: u64) -> Option<f64> {
        match self.values() {
            ValueFormat::OffsetDoubles { .. } if !matches!(value & NUMBER_TAG, 0 | NUMBER_TAG) => {
                Some(f64::from_bits(value.wrapping_add(NUMBER_TAG)))
            }
            ValueFormat::NanTags(_) if value < NanTags::shifted(NanTags::FIRST) => {
                Some(f64::from_bits(value))
            }
            _ => None,
        }
    }

    /// What a field holds for `value`, in its [`field_size`](Self::field_size) bytes. `base` is
    /// what the base register has, or 0 if there is none.
    pub const fn compress(self, value: u64, base: u64) -> u64 {
        match self.references() {
            References::Full => value,
            References::Cage(_) => value as u32 as u64,
            References::Scaled { shift, .. } => {
                value.saturating_sub(base).wrapping_shr(shift as u32) as u32 as u64
            }
        }
    }

    /// The value that a field holds: the opposite of [`compress`](Self::compress). In a cage, a
    /// small integer gets the upper half of the base, as it does in generated code.
    pub const fn decompress(self, field: u64, base: u64) -> u64 {
        let shift = match self.references() {
            References::Full => return field,
            References::Cage(_) => 0,
            References::Scaled { shift, .. } => shift as u32,
        };
        match field as u32 {
            0 if self.values().has_null() => 0,
            field => base.wrapping_add((field as u64).wrapping_shl(shift)),
        }
    }
}
