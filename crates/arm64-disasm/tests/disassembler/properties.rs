//! What holds for every word, and for any bytes in a listing.

use arm64_asm::prelude::*;
use arm64_disasm::internal::{candidates, decode_by_trees, decode_without_aliases_by_trees};
use arm64_disasm::{Listing, decode, decode_without_aliases, scan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(64),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Any word, or one with the fixed bits of an encoding: most encodings are too small to be hit.
fn words() -> impl Strategy<Value = u32> {
    let patterns = Vec::from_iter(candidates().map(|one| (one.mask, one.bits)));
    let encoded = (select(patterns), any::<u32>());
    prop_oneof![
        any::<u32>(),
        encoded.prop_map(|((mask, bits), free)| bits | free & !mask)
    ]
}

/// The trees know no recipes, so their operands, text and effects come from the codecs and the table.
#[track_caller]
fn assert_as_by_trees(word: u32) {
    for (direct, by_trees) in [
        (decode(word), decode_by_trees(word)),
        (
            decode_without_aliases(word),
            decode_without_aliases_by_trees(word),
        ),
    ] {
        assert_eq!(direct, by_trees);
        if let (Ok(direct), Ok(by_trees)) = (direct, by_trees) {
            assert_eq!(direct.operands(), by_trees.operands(), "{word:#x}");
            assert_eq!(direct.to_string(), by_trees.to_string(), "{word:#x}");
            assert_eq!(direct.effects(), by_trees.effects(), "{word:#x}");
        }
    }
}

/// Aliases and the limits of numbers lie where whole fields are zeros or ones.
#[test]
fn the_edges_of_every_decoder_are_as_by_the_trees() {
    const FIELDS: [u32; 4] = [0x1f, 0x3e0, 0xfc00, 0x1f_0000];
    for top in 0..1 << 11 {
        for ones in 0..1 << FIELDS.len() {
            let fields = (0..FIELDS.len()).filter(|index| ones >> index & 1 == 1);
            assert_as_by_trees(fields.fold(top << 21, |word, index| word | FIELDS[index]));
        }
    }
}

proptest! {
    #![proptest_config(seeded(30_000))]

    #[test]
    fn any_word_decodes_alike_in_every_way(word in words(), address: u64) {
        let (preferred, plain) = (decode(word), decode_without_aliases(word));
        assert_as_by_trees(word);
        prop_assert_eq!(preferred.err(), plain.err());
        for instruction in [preferred, plain].into_iter().flatten() {
            prop_assert_eq!(instruction.word(), word);
            let name = instruction.mnemonic().as_str().trim_end_matches("cond");
            prop_assert!(instruction.to_string().starts_with(name));
            let named = instruction.with_destination("there").to_string();
            prop_assert_eq!(named.ends_with(" there"), instruction.target(address).is_some());
        }
    }
}

#[derive(Clone, Debug)]
enum Piece {
    Word(u32),
    Data(Vec<u8>),
    Comment(String),
}

fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    let text = vec(prop_oneof![Just('\n'), Just('\x1b'), any::<char>()], 0..8);
    let piece = prop_oneof![
        words().prop_map(Piece::Word),
        vec(prop_oneof![9 => Just(0), 1 => any::<u8>()], 0..40).prop_map(Piece::Data),
        text.prop_map(|letters| Piece::Comment(String::from_iter(letters))),
    ];
    vec(piece, 0..12)
}

/// The bytes that a line of a listing shows, less its offset.
fn bytes_in(line: &str) -> Vec<u8> {
    let hex = |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    match Vec::from_iter(line.split_whitespace())[..] {
        [".zero", count] => vec![0; count.parse().unwrap()],
        [".byte", byte] => vec![hex(byte) as u8],
        [".word", word] | [word, ..] => hex(word).to_le_bytes().into(),
        [] => panic!("a line has only an offset"),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_scan_gives_each_word_once_and_decodes_it(words in vec(words(), 0..6)) {
        let scanned = scan(words.iter().copied()).map(|word| (word.bits(), word.decode()));
        let expected = words.iter().map(|&word| (word, decode_by_trees(word)));
        prop_assert_eq!(Vec::from_iter(scanned), Vec::from_iter(expected));
    }

    #[test]
    fn a_listing_shows_each_byte_once_at_its_offset(pieces in pieces()) {
        let mut asm = Assembler::new(Target::linux());
        for piece in pieces {
            match piece {
                Piece::Word(word) => {
                    asm.align(4);
                    asm.inst(word);
                }
                Piece::Data(bytes) => asm.data(&bytes),
                Piece::Comment(text) => asm.comment(text),
            }
        }
        let code = asm.finish().unwrap();
        let listing = Listing::new(&code).to_string();
        prop_assert!(!listing.contains(['\x1b', '\r']));

        let mut shown = Vec::new();
        for line in listing.lines().map(str::trim_start).filter(|line| !line.starts_with("//")) {
            let (offset, rest) = line.split_once(' ').unwrap();
            prop_assert_eq!(usize::from_str_radix(offset, 16), Ok(shown.len()));
            shown.extend(bytes_in(rest));
        }
        prop_assert_eq!(shown, code.bytes());
    }
}
