//! A line of text on the stack. Writing the common pieces here takes a fraction of the time that
//! `core::fmt` takes.

use core::fmt;

/// Enough for the longest instruction, and for the padding of its last piece.
const CAPACITY: usize = 128;

/// A string of up to seven bytes, packed into an integer with its length in the highest byte. An
/// integer is copied with one store, where the compiler would copy an array byte by byte.
#[derive(Clone, Copy)]
pub struct Piece(u64);

impl Piece {
    pub const fn new(text: &str) -> Self {
        let mut piece = Self(0);
        while piece.len() < text.len() {
            piece = piece.then(text.as_bytes()[piece.len()]);
        }
        piece
    }

    /// The piece, followed by `number`, which is below 100.
    pub const fn numbered(self, number: u8) -> Self {
        match number / 10 {
            0 => self.then(b'0' + number),
            tens => self.then(b'0' + tens).then(b'0' + number % 10),
        }
    }

    const fn then(self, byte: u8) -> Self {
        assert!(self.len() < 7);
        Self((self.0 | ((byte as u64) << (8 * self.len()))) + (1 << 56))
    }

    #[inline(always)]
    const fn len(self) -> usize {
        (self.0 >> 56) as usize
    }
}

/// Aligned, so that checking it for UTF-8 goes by whole words.
#[repr(C, align(16))]
pub struct Line {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Line {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            bytes: [0; CAPACITY],
            len: 0,
        }
    }

    /// Appends the first `len` of `bytes`. The others must be ASCII too.
    #[inline(always)]
    pub fn padded<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        self.bytes[self.len..self.len + N].copy_from_slice(&bytes);
        self.len += len;
    }

    #[inline(always)]
    pub fn push<const N: usize>(&mut self, text: &[u8; N]) {
        self.padded(*text, N);
    }

    #[inline(always)]
    pub fn piece(&mut self, piece: Piece) {
        self.padded(piece.0.to_le_bytes(), piece.len());
    }

    /// Appends `#` and the value in decimal.
    #[inline(always)]
    pub fn decimal(&mut self, value: i64) -> fmt::Result {
        let magnitude = value.unsigned_abs();
        if magnitude >= 100_000_000 {
            return self.format(format_args!("#{value}"));
        }
        self.padded(*b"#-", 1 + usize::from(value < 0));
        self.digits(decimal_digits(magnitude));
        Ok(())
    }

    /// Appends `#0x` and the value in hexadecimal.
    pub fn hex(&mut self, value: u64) {
        self.push(b"#0x");
        for digit in (0..=(value | 1).ilog2() / 4).rev() {
            self.push(&[b"0123456789abcdef"[(value >> (digit * 4)) as usize & 15]]);
        }
    }

    /// Appends eight digits, one in each byte, less the leading zeros.
    #[inline(always)]
    fn digits(&mut self, digits: u64) {
        let zeros = (digits | 1 << 56).trailing_zeros() / 8;
        let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (zeros * 8);
        self.padded(text.to_le_bytes(), 8 - zeros as usize);
    }

    #[inline(never)]
    pub fn format(&mut self, arguments: fmt::Arguments<'_>) -> fmt::Result {
        fmt::write(self, arguments)
    }

    #[inline(always)]
    pub fn as_str(&self) -> Result<&str, fmt::Error> {
        // Validating a fixed number of bytes avoids a mispredicted branch on the length.
        let checked = if self.len <= 32 { 32 } else { CAPACITY };
        let text = core::str::from_utf8(&self.bytes[..checked]).map_err(|_| fmt::Error)?;
        text.get(..self.len).ok_or(fmt::Error)
    }
}

impl fmt::Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes.get_mut(self.len..self.len + text.len());
        room.ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}

/// The eight digits of a number below 10^8, the highest in the lowest byte.
///
/// Each step splits every group of digits in two at once. The multiplications and shifts divide by
/// 100 and by 10, exactly so for numbers below 10,000 and 100.
#[inline(always)]
fn decimal_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let high = ((fours * 5243) >> 19) & 0x7f_0000_007f;
    let twos = high | ((fours - high * 100) << 16);
    let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    high | ((twos - high * 10) << 8)
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let every_group = (0..10_000).flat_map(|group| [group, -group, group * 10_001]);
        let limits = [99_999_999, 100_000_000, -100_000_000, i64::MIN, i64::MAX];
        for value in every_group.chain(limits) {
            let mut line = Line::new();
            line.decimal(value).unwrap();
            line.hex(value as u64);
            assert_eq!(line.as_str().unwrap(), format!("#{value}#{value:#x}"));
        }
    }
}
