//! The steps of ciphers and hashes that have instructions, as functions of 128-bit values.

pub(crate) mod aes;
pub(crate) mod sha1;
pub(crate) mod sha2;
pub(crate) mod sm3;
pub(crate) mod sm4;

/// The product of two polynomials over GF(2): a multiplication without carries.
pub(crate) fn polynomial_product(a: u64, b: u64) -> u128 {
    let (mut product, mut rest) = (0, b);
    while rest != 0 {
        product ^= u128::from(a) << rest.trailing_zeros();
        rest &= rest - 1;
    }
    product
}

fn words(vector: u128) -> [u32; 4] {
    [0, 32, 64, 96].map(|shift| (vector >> shift) as u32)
}

fn from_words(words: [u32; 4]) -> u128 {
    (words.iter().rev()).fold(0, |vector, &word| vector << 32 | u128::from(word))
}

/// Each bit of `x` chooses that of `y` or of `z`.
fn choose<T: Word>(x: T, y: T, z: T) -> T {
    (y ^ z) & x ^ z
}

fn majority<T: Word>(x: T, y: T, z: T) -> T {
    choose(x ^ y, z, x)
}

fn parity(x: u32, y: u32, z: u32) -> u32 {
    x ^ y ^ z
}

trait Word: Copy + std::ops::BitAnd<Output = Self> + std::ops::BitXor<Output = Self> {}

impl Word for u32 {}
impl Word for u64 {}

/// GF(2^8), as polynomials modulo `x^8` plus the one that these bits stand for.
#[derive(Clone, Copy)]
struct Field(u8);

impl Field {
    const fn product(self, mut a: u8, mut b: u8) -> u8 {
        let mut product = 0;
        while b != 0 {
            product ^= a * (b & 1);
            a = a << 1 ^ (self.0 * (a >> 7));
            b >>= 1;
        }
        product
    }

    /// The inverse of each element, and zero for zero. The powers of `generator` must be all the
    /// others: then its nth and its (255 - n)th are each other's inverse.
    const fn inverses(self, generator: u8) -> [u8; 256] {
        let (mut powers, mut n) = ([1; 256], 1);
        while n < 256 {
            powers[n] = self.product(powers[n - 1], generator);
            n += 1;
        }
        let (mut inverses, mut n) = ([0; 256], 0);
        while n < 255 {
            assert!(inverses[powers[n] as usize] == 0, "it is no generator");
            inverses[powers[n] as usize] = powers[255 - n];
            n += 1;
        }
        inverses
    }
}

/// An affine map of a byte: `constant`, and `byte` rotated left by each set bit of `rotations`.
const fn affine(byte: u8, rotations: u8, constant: u8) -> u8 {
    // Modulo x^8 + 1, multiplying by x rotates.
    Field(1).product(byte, rotations) ^ constant
}
