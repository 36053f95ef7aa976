//! The header, which is the same in every version of the format.
//!
//! It has a checksum of its own, so that a damaged version or length is not taken for a newer or a
//! truncated file.

use alloc::format;

use super::CacheError;

/// As in PNG, the first byte and the line feed show a transfer that took the data for text.
const MAGIC: [u8; 8] = *b"\x89A64JIT\n";
const VERSION: u32 = 1;

// Where the little-endian fields are.
const VERSION_AT: usize = 8;
const LENGTH_AT: usize = 12;
const BODY_CHECKSUM_AT: usize = 20;
const OWN_CHECKSUM_AT: usize = 24;
pub(super) const SIZE: usize = 28;

/// Writes the header over the first [`SIZE`] bytes.
pub(super) fn fill(bytes: &mut [u8]) {
    let length = bytes.len() as u64;
    let (header, body) = bytes.split_at_mut(SIZE);
    header[..VERSION_AT].copy_from_slice(&MAGIC);
    header[VERSION_AT..LENGTH_AT].copy_from_slice(&VERSION.to_le_bytes());
    header[LENGTH_AT..BODY_CHECKSUM_AT].copy_from_slice(&length.to_le_bytes());
    header[BODY_CHECKSUM_AT..OWN_CHECKSUM_AT].copy_from_slice(&checksum(body));
    let own = checksum(&header[..OWN_CHECKSUM_AT]);
    header[OWN_CHECKSUM_AT..].copy_from_slice(&own);
}

/// What follows the header, if that is all there, undamaged and of this version.
pub(super) fn body(bytes: &[u8]) -> Result<&[u8], CacheError> {
    if bytes.iter().zip(MAGIC).any(|(&byte, magic)| byte != magic) {
        return Err(CacheError::Foreign);
    }
    let found = bytes.len();
    let truncated = |needed| CacheError::Truncated { found, needed };
    let (header, body) = bytes.split_first_chunk().ok_or(truncated(SIZE as u64))?;
    if field(header, OWN_CHECKSUM_AT) != checksum(&header[..OWN_CHECKSUM_AT]) {
        return Err(CacheError::Damaged("its header's checksum is wrong"));
    }
    match u32::from_le_bytes(field(header, VERSION_AT)) {
        VERSION => {}
        0 => return Err(CacheError::Malformed("there is no version 0".into())),
        newer => return Err(CacheError::Newer(format!("version {newer} of the format"))),
    }
    match u64::from_le_bytes(field(header, LENGTH_AT)) {
        length if length > found as u64 => Err(truncated(length)),
        length if length < found as u64 => Err(CacheError::Damaged("more data follows its end")),
        _ if field(header, BODY_CHECKSUM_AT) != checksum(body) => {
            Err(CacheError::Damaged("its checksum is wrong"))
        }
        _ => Ok(body),
    }
}

fn field<const N: usize>(header: &[u8; SIZE], at: usize) -> [u8; N] {
    core::array::from_fn(|index| header[at + index])
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}
