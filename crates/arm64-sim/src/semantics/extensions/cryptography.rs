//! AES, SHA, SM3 and SM4, and the polynomial product of doublewords.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::{Part, lane};
use crate::crypto::{aes, polynomial_product, sha1, sha2, sm3, sm4};
use crate::semantics::{Operation, compute};

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let parts @ [d, _, m] = Part::three(operands)?;
    // These take the destination's old value, and the two sources.
    let function: fn(u128, u128, u128) -> u128 = match mnemonic {
        Aese => |d, n, _| aes::encrypt(d, n),
        Aesd => |d, n, _| aes::decrypt(d, n),
        Aesmc => |_, n, _| aes::mix_columns(n),
        Aesimc => |_, n, _| aes::unmix_columns(n),
        Pmull if d.bits == 128 => |_, n, m| polynomial_product(n as u64, m as u64),
        Pmull2 if d.bits == 128 => |_, n, m| polynomial_product(lane(n, 64, 1), lane(m, 64, 1)),
        Sha1c => sha1::choice_rounds,
        Sha1p => sha1::parity_rounds,
        Sha1m => sha1::majority_rounds,
        Sha1h => |_, n, _| (n as u32).rotate_left(30).into(),
        Sha1su0 => sha1::start_schedule,
        Sha1su1 => |d, n, _| sha1::finish_schedule(d, n),
        Sha256h => |d, n, m| sha2::rounds_256(d, n, m)[0],
        Sha256h2 => |d, n, m| sha2::rounds_256(n, d, m)[1],
        Sha256su0 => |d, n, _| sha2::start_schedule_256(d, n),
        Sha256su1 => sha2::finish_schedule_256,
        Sha512h => sha2::first_terms_512,
        Sha512h2 => sha2::second_terms_512,
        Sha512su0 => |d, n, _| sha2::start_schedule_512(d, n),
        Sha512su1 => sha2::finish_schedule_512,
        Rax1 => |_, n, m| n ^ rotate_halves(m, 63),
        Sm3partw1 => sm3::start_expansion,
        Sm3partw2 => sm3::finish_expansion,
        Sm4e => |d, n, _| sm4::encrypt(d, n),
        Sm4ekey => |_, n, m| sm4::next_keys(n, m),
        Sm3tt1a | Sm3tt1b | Sm3tt2a | Sm3tt2b => {
            let (index, is_late) = (m.index?, matches!(mnemonic, Sm3tt1b | Sm3tt2b));
            let round = match mnemonic {
                Sm3tt1a | Sm3tt1b => sm3::first_half,
                _ => sm3::second_half,
            };
            let function = move |d, n, m| round(d, n, lane(m, 32, index) as u32, is_late);
            return Some(on_vectors(d, parts, function));
        }
        _ => return with_fourth_operand(mnemonic, parts, operands.get(3)?),
    };
    Some(on_vectors(d, parts, function))
}

fn with_fourth_operand(
    mnemonic: Mnemonic,
    parts @ [d, n, m]: [Part; 3],
    fourth: &Operand,
) -> Option<Operation> {
    let sources = || Some([n, m, Part::new(fourth)?]);
    Some(match (mnemonic, fourth) {
        (Eor3, _) => on_vectors(d, sources()?, |n, m, a| n ^ m ^ a),
        (Bcax, _) => on_vectors(d, sources()?, |n, m, a| n ^ m & !a),
        (Sm3ss1, _) => on_vectors(d, sources()?, sm3::ss1),
        (Xar, Operand::Imm(amount)) => {
            let amount = amount.value() as u32;
            on_vectors(d, parts, move |_, n, m| rotate_halves(n ^ m, amount))
        }
        _ => return None,
    })
}

fn on_vectors(
    d: Part,
    sources: [Part; 3],
    function: impl Fn(u128, u128, u128) -> u128 + 'static,
) -> Operation {
    let (d, [a, b, c]) = (d.register, sources.map(|part| part.register));
    compute(move |r| r.set_v(d, function(r.v(a), r.v(b), r.v(c))))
}

/// Rotates each doubleword right.
fn rotate_halves(vector: u128, amount: u32) -> u128 {
    let [low, high] = [0, 1].map(|at| u128::from(lane(vector, 64, at).rotate_right(amount)));
    high << 64 | low
}
