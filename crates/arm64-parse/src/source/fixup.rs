//! What is filled in after the whole source has been read.

use arm64_asm::Reference;
use arm64_object::RelocationKind;

use super::report::Site;
use crate::symbols::{Place, Value};
use crate::syntax::Diagnostic;

/// A field of a piece that will hold something of `value`.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub field: Field,
    pub value: Value,
    pub site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The value itself, in so many bytes.
    Data(u8),
    /// The value itself, as the word of an `.inst`.
    Word,
    /// The distance to it, in the instruction's last operand, which has this number.
    Distance(Reference, u8),
    /// What a specifier has asked for.
    Specified(RelocationKind),
}

/// A LEB128 number whose size has been guessed.
#[derive(Clone, Copy, Debug)]
pub struct Leb {
    pub place: Place,
    pub value: Value,
    pub is_signed: bool,
    pub site: Site,
}

/// Refuses a value that is neither a signed nor an unsigned number of so many bytes.
#[inline]
pub fn check_fit(value: i64, bytes: usize, span: std::ops::Range<usize>) -> Result<(), Diagnostic> {
    if bytes >= 8 {
        return Ok(());
    }
    let limit = 1i64 << (bytes * 8);
    if (-limit / 2..limit).contains(&value) {
        return Ok(());
    }
    let predicate = format!("must be {} to {}", -limit / 2, limit - 1);
    Err(Diagnostic::about(span, predicate))
}

/// The bytes of `value` as LEB128, and how many there are: at least `least`.
#[inline]
pub fn leb128(value: i64, is_signed: bool, least: usize) -> ([u8; 10], usize) {
    let mut rest = match is_signed {
        true => i128::from(value),
        false => i128::from(value as u64),
    };
    let (mut bytes, mut length) = ([0; 10], 0);
    loop {
        let byte = rest as u8 & 0x7f;
        rest >>= 7;
        let implied = -i128::from(is_signed && byte & 0x40 != 0);
        let is_last = rest == implied && length + 1 >= least;
        bytes[length] = byte | u8::from(!is_last) << 7;
        length += 1;
        if is_last {
            return (bytes, length);
        }
    }
}
