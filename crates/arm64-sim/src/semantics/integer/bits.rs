//! Shifts, bit fields, counts, reversals and checksums.

use arm64_asm::operand::Shift;
use arm64_disasm::Mnemonic::{self, *};

use super::combine;
use crate::cpu::General;
use crate::semantics::operands::{AnySource, shift, sign_extend};
use crate::semantics::{Operation, compute, inline};

pub(super) fn unary(mnemonic: Mnemonic, d: General, n: General) -> Option<Operation> {
    /// The function takes the value and its width.
    fn apply(d: General, n: General, function: impl Fn(u64, u32) -> u64 + 'static) -> Operation {
        compute(move |r| r.write(d, function(r.read(n), n.bits())))
    }
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    Some(match mnemonic {
        Rbit => apply(d, n, |value, bits| value.reverse_bits() >> (64 - bits)),
        Rev => apply(d, n, |value, bits| value.swap_bytes() >> (64 - bits)),
        Rev32 => apply(d, n, |value, _| value.swap_bytes().rotate_left(32)),
        Rev16 => apply(d, n, |value, _| {
            (value & EVEN_BYTES) << 8 | value >> 8 & EVEN_BYTES
        }),
        Clz => apply(d, n, |value, bits| {
            (value.leading_zeros() - (64 - bits)).into()
        }),
        Cls => apply(d, n, |value, bits| {
            let value = sign_extend(value, bits);
            ((value ^ value >> 63).leading_zeros() - (64 - bits) - 1).into()
        }),
        Ctz => apply(d, n, |value, bits| value.trailing_zeros().min(bits).into()),
        Cnt => apply(d, n, |value, _| value.count_ones().into()),
        Abs => apply(d, n, |value, bits| sign_extend(value, bits).unsigned_abs()),
        _ => return None,
    })
}

pub(super) fn binary(
    mnemonic: Mnemonic,
    d: General,
    n: General,
    m: AnySource,
) -> Option<Operation> {
    // The polynomials, with their bits reversed.
    const CRC32: u64 = 0xedb8_8320;
    const CRC32C: u64 = 0x82f6_3b78;
    let AnySource::Plain(m) = m else { return None };
    let (mask, bits) = (d.mask, d.bits());
    let shifted = move |kind, value: u64, amount: u64| {
        shift(value & mask, kind, amount as u32 & (bits - 1), bits)
    };
    let checksum = |polynomial: u64, count: u32| {
        combine(d, n, m, move |sum, data| {
            (0..count).fold(sum & mask, |sum, bit| {
                sum >> 1 ^ (((sum ^ data >> bit) & 1) * polynomial)
            })
        })
    };
    Some(match mnemonic {
        Lsl => combine(d, n, m, move |a, b| shifted(Shift::Lsl, a, b)),
        Lsr => combine(d, n, m, move |a, b| shifted(Shift::Lsr, a, b)),
        Asr => combine(d, n, m, move |a, b| shifted(Shift::Asr, a, b)),
        Ror => combine(d, n, m, move |a, b| shifted(Shift::Ror, a, b)),
        Crc32b => checksum(CRC32, 8),
        Crc32h => checksum(CRC32, 16),
        Crc32w => checksum(CRC32, 32),
        Crc32x => checksum(CRC32, 64),
        Crc32cb => checksum(CRC32C, 8),
        Crc32ch => checksum(CRC32C, 16),
        Crc32cw => checksum(CRC32C, 32),
        Crc32cx => checksum(CRC32C, 64),
        _ => return None,
    })
}

pub(super) fn extract([d, n, m]: [General; 3], lsb: u32) -> Operation {
    let bits = d.bits();
    inline(move |r| {
        let joined = u128::from(r.read(n)) << bits | u128::from(r.read(m));
        r.write(d, (joined >> lsb) as u64);
    })
}

pub(super) fn bitfield(
    mnemonic: Mnemonic,
    d: General,
    n: General,
    immr: u32,
    imms: u32,
) -> Option<Operation> {
    // The field has `width` bits and moves to bit `to`. Its top bit is bit `imms` of the source.
    let (width, to) = match imms.checked_sub(immr) {
        Some(difference) => (difference + 1, 0),
        None => (imms + 1, d.bits() - immr),
    };
    let field = u64::MAX >> (64 - width) << to;
    let (result, n) = (d.destination(), n.source());
    let (up, down) = (63 - imms, 64 - width - to);
    let rotation = (up + 64 - down) % 64;
    Some(match mnemonic {
        Ubfm => inline(move |r| r.set_slot(result, r.slot(n).rotate_left(rotation) & field)),
        Bfm => inline(move |r| {
            r.write(
                d,
                r.whole(d) & !field | r.slot(n).rotate_left(rotation) & field,
            );
        }),
        Sbfm => {
            let kept = u64::MAX << to & d.mask;
            inline(move |r| r.set_slot(result, ((r.slot(n) << up) as i64 >> down) as u64 & kept))
        }
        _ => return None,
    })
}
