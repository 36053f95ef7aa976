//! The forms of each mnemonic.

use arm64_asm::operand::Cond;

use super::condition::condition;
use super::shape::Shape;
use crate::generated::mnemonics::MNEMONICS;
use crate::syntax::key;

const BUCKETS: usize = 4096;

/// A hash table with linear probing: the key of each mnemonic, or 0, and its position in
/// `MNEMONICS`.
struct Table {
    keys: [u128; BUCKETS],
    positions: [u16; BUCKETS],
}

static TABLE: Table = {
    assert!(MNEMONICS.len() < BUCKETS * 3 / 4);
    let mut table = Table {
        keys: [0; BUCKETS],
        positions: [u16::MAX; BUCKETS],
    };
    let mut position = 0;
    while position < MNEMONICS.len() {
        let key = key(MNEMONICS[position].0.as_bytes());
        assert!(key != 0);
        let bucket = table.bucket_of(key);
        (table.keys[bucket], table.positions[bucket]) = (key, position as u16);
        position += 1;
    }
    table
};

impl Table {
    /// The bucket that has `key`, or else the free one that it belongs in.
    #[inline]
    const fn bucket_of(&self, key: u128) -> usize {
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut bucket = (hash >> (64 - BUCKETS.ilog2())) as usize;
        while self.keys[bucket] != key && self.keys[bucket] != 0 {
            bucket = (bucket + 1) % BUCKETS;
        }
        bucket
    }
}

#[inline]
fn shapes_of(name: &[u8]) -> Option<&'static [Shape]> {
    let position = TABLE.positions[TABLE.bucket_of(key(name))];
    Some(MNEMONICS.get(usize::from(position))?.1)
}

/// The forms that `name` may be, and the condition if it has one, as `b.eq` and `beq` do.
#[inline]
pub fn find(name: &[u8]) -> Option<(&'static [Shape], Option<Cond>)> {
    let (generic, suffix): (&[u8], _) = match name {
        [b'b' | b'B', b'.', suffix @ ..] => (b"b.cond", suffix),
        [b'b' | b'B', b'c' | b'C', b'.', suffix @ ..] => (b"bc.cond", suffix),
        _ => match (shapes_of(name), name) {
            (None, [b'b' | b'B', _, _]) => (b"b.cond", &name[1..]),
            // GNU as has this earlier name.
            (None, _) if name.eq_ignore_ascii_case(b"clearbhb") => return find(b"clrbhb"),
            (shapes, _) => return Some((shapes?, None)),
        },
    };
    Some((shapes_of(generic)?, Some(condition(suffix)?)))
}
