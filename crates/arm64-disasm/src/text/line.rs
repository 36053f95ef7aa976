//! A line of text on the stack. Writing the common pieces here takes a fraction of the time that
//! `core::fmt` takes.

use core::fmt;

use crate::Mnemonic;

/// Enough for the longest instruction, and for the padding of its last piece.
pub const CAPACITY: usize = 128;

/// A string of up to seven bytes, packed into an integer with its length in the highest byte. An
/// integer is copied with one store, where the compiler would copy an array byte by byte.
#[derive(Clone, Copy)]
pub struct Piece(u64);

impl Piece {
    pub const fn new(text: &str) -> Self {
        Self(0).and(text)
    }

    /// `text`, with a minus sign just beyond its end.
    pub const fn signed(text: &str) -> Self {
        Self(Self::new(text).and("-").0 - (1 << 56))
    }

    /// The piece, followed by `text`.
    pub const fn and(mut self, text: &str) -> Self {
        let mut rest = text.as_bytes();
        while let [byte, others @ ..] = rest {
            (self, rest) = (self.then(*byte), others);
        }
        self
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
        // The mask lets the compiler leave out bounds checks.
        (self.0 >> 56) as usize & 7
    }
}

/// Aligned, so that checking it for UTF-8 goes by whole words.
#[repr(align(16))]
pub struct Buffer<const N: usize>([u8; N]);

impl<const N: usize> Buffer<N> {
    pub const EMPTY: Self = Self([0; N]);
}

/// It borrows its bytes, so that the compiler can keep the length in a register.
pub struct Line<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn new<const N: usize>(buffer: &'a mut Buffer<N>) -> Self {
        let bytes = &mut buffer.0;
        Self { bytes, len: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Goes back to the length `len` if `condition` holds, without a branch.
    #[inline(always)]
    pub fn cut_if(&mut self, condition: bool, len: usize) {
        self.len -= (self.len - len) * usize::from(condition);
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

    #[inline(always)]
    pub fn stem(&mut self, mnemonic: Mnemonic) {
        let (name, len) = mnemonic.padded_stem();
        self.padded(name, len);
    }

    /// Appends `#` and the value in decimal.
    #[inline(always)]
    pub fn decimal(&mut self, value: i64) -> fmt::Result {
        if !is_short(value) {
            return self.format(format_args!("#{value}"));
        }
        self.short_decimal(const { Piece::signed("#") }, value);
        Ok(())
    }

    /// Appends a [`signed`](Piece::signed) piece, and in decimal a value that [`is_short`].
    #[inline(always)]
    pub fn short_decimal(&mut self, before: Piece, value: i64) {
        self.padded(
            before.0.to_le_bytes(),
            before.len() + usize::from(value < 0),
        );
        let magnitude = value.unsigned_abs() as u32;
        let len = decimal_len(magnitude);
        let text = (decimal_digits(magnitude) | u64::from_le_bytes([b'0'; 8])) >> (64 - 8 * len);
        self.padded(text.to_le_bytes(), len);
    }

    /// Appends `#0x` and the value in hexadecimal.
    pub fn hex(&mut self, value: u64) {
        self.push(b"#0x");
        let zeros = (value | 1).leading_zeros() / 4;
        let value = value << (zeros * 4);
        let [high, low] = [value >> 32, value & 0xffff_ffff].map(hex_digits);
        let text = u128::from(low) << 64 | u128::from(high);
        self.padded(text.to_le_bytes(), 16 - zeros as usize);
    }

    #[inline(never)]
    pub fn format(&mut self, arguments: fmt::Arguments<'_>) -> fmt::Result {
        fmt::write(self, arguments)
    }

    #[inline(always)]
    pub fn as_str(&self) -> Result<&str, fmt::Error> {
        // Validating a fixed number of bytes avoids a mispredicted branch on the length.
        let text = core::str::from_utf8(&self.bytes[..self.len.max(32)]).map_err(|_| fmt::Error)?;
        text.get(..self.len).ok_or(fmt::Error)
    }
}

impl fmt::Write for Line<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes.get_mut(self.len..self.len + text.len());
        room.ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}

/// Whether `value` has at most eight decimal digits.
#[inline(always)]
pub fn is_short(value: i64) -> bool {
    value.unsigned_abs() < 100_000_000
}

/// How many digits a number below 10^8 has. The line's length is needed first, and this is ready
/// well before the digits are.
#[inline(always)]
fn decimal_len(number: u32) -> usize {
    /// For each count of bits: the fewest digits less one above bit 32, and below it what makes a
    /// number carry into them if it has a digit more.
    static ADDENDS: [u64; 32] = {
        let (mut addends, mut log) = ([0; 32], 0);
        while log < 27 {
            let fewest = (1_u32 << log).ilog10() + 1;
            addends[log] = ((fewest as u64) << 32) - 10_u64.pow(fewest);
            log += 1;
        }
        addends
    };
    let sum = u64::from(number) + ADDENDS[(number | 1).ilog2() as usize];
    (sum >> 32) as usize % 8 + 1
}

/// The eight digits of a number below 10^8, the highest in the lowest byte.
#[inline(always)]
fn decimal_digits(number: u32) -> u64 {
    /// The three digits of each number below 1,000. The further entries save bounds checks.
    static GROUPS: [u32; 1024] = {
        let (mut groups, mut group) = ([0; 1024], 0);
        while group < 1000 {
            groups[group as usize] = (group / 100) | (group / 10 % 10) << 8 | (group % 10) << 16;
            group += 1;
        }
        groups
    };
    let (thousands, millions) = (number / 1000, number / 1_000_000);
    let digits = |group: u32| u64::from(GROUPS[group as usize % 1024]);
    digits(millions) >> 8 | digits(thousands - millions * 1000) << 16 | digits(number % 1000) << 40
}

/// The eight hexadecimal digits of a number below 2^32 as text, the highest in the lowest byte.
#[inline(always)]
fn hex_digits(number: u64) -> u64 {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let halves = (number | number << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (halves | halves << 8) & 0x00ff_00ff_00ff_00ff;
    let digits = (bytes | bytes << 4) & (15 * EACH);
    let letters = (digits + 6 * EACH) >> 4 & EACH;
    (digits + u64::from(b'0') * EACH + letters * u64::from(b'a' - b'9' - 1)).swap_bytes()
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let every_group = (0..10_000).flat_map(|group| [group, -group, group * 10_001]);
        // The count of digits comes from the count of bits and one comparison.
        let powers = (0..63)
            .map(|log| 1 << log)
            .chain((0..19).map(|log| 10_i64.pow(log)));
        let edges = powers.flat_map(|power| [power - 1, power, -power]);
        for value in every_group.chain(edges).chain([i64::MIN, i64::MAX]) {
            let mut buffer = Buffer::<CAPACITY>::EMPTY;
            let mut line = Line::new(&mut buffer);
            line.decimal(value).unwrap();
            line.hex(value as u64);
            assert_eq!(line.as_str().unwrap(), format!("#{value}#{value:#x}"));
        }
    }
}
