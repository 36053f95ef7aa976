#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod alignment;
mod count;
mod field;
mod immediate;
mod integer;
mod nan;
mod range;
mod width;

pub use alignment::Alignment;
pub use count::{
    count_leading_sign_bits, count_leading_zeros, count_set_bits, count_trailing_zeros, mask_to_bit,
};
pub use field::BitField;
pub use immediate::{
    FloatImmediate, LogicalImmediate, VectorImmediate, decode_byte_mask, encode_byte_mask,
};
pub use integer::Integer;
pub use nan::{
    is_quiet_nan_f32, is_quiet_nan_f64, is_signalling_nan_f32, is_signalling_nan_f64,
    to_quiet_nan_f32, to_quiet_nan_f64,
};
pub use range::{fits_signed, fits_unsigned, sign_extend};
pub use width::Width;
