//! Storing code as bytes, and what is said of bytes that are no such code.

mod version_1;

use arm64_asm::prelude::*;
use arm64_asm::{
    CacheError, FeatureSet, LazyExit, PartsError, Platform, RefSize, StackMap, StackSlot,
    UnwindStep,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use version_1::FILE;

const HEADER: usize = 28;
/// The sections that must be there: for Linux, an alignment of 4, no features, and a `ret`.
const SMALLEST: &[u8] = b"TRGT\x03\x00\x04\x00CODE\x04\xc0\x03\x5f\xd6";

/// `body` after a header with right checksums.
fn sealed(version: u32, body: &[u8]) -> Vec<u8> {
    let mut bytes = b"\x89A64JIT\n".to_vec();
    bytes.extend(version.to_le_bytes());
    bytes.extend(((HEADER + body.len()) as u64).to_le_bytes());
    bytes.extend(crc32fast::hash(body).to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    [&bytes, body].concat()
}

fn with_sections(more: &[u8]) -> Result<Code, CacheError> {
    Code::from_bytes(&sealed(1, &[SMALLEST, more].concat()))
}

/// One call that leaves something in the code.
#[derive(Clone, Debug)]
enum Item {
    Call(String, i32),
    Address(String, i32),
    Jump(u64),
    Table,
    Export(String),
    Named(String),
    TrapSite,
    Mark(u64),
    Comment(String),
    Position(String, u32),
    Function(u8, i16),
    Data(Vec<u8>),
}

impl Item {
    fn emit(&self, asm: &mut Assembler, index: usize) {
        let here = match self {
            Self::Named(name) => asm.named_label(name),
            _ => asm.label(),
        };
        asm.bind(here);
        match self {
            Self::Call(name, words) => {
                let symbol = asm.symbol(name);
                asm.bl(symbol.plus(i64::from(words / 8 * 4)));
            }
            Self::Address(name, addend) => {
                let symbol = asm.symbol(name).plus(i64::from(addend / 2));
                asm.adrp(X0, symbol);
                asm.add_page_offset(X0, X0, symbol);
            }
            Self::Jump(address) => asm.cbz(X0, Absolute(address & !3)),
            Self::Table => asm.data_address(here),
            Self::Export(name) => asm.export(format!("{name}/{index}"), here),
            Self::Named(_) => {}
            Self::TrapSite => {
                asm.trap_site(here);
                asm.ldr(X0, X1.at(0));
            }
            Self::Mark(tag) => asm.mark(*tag),
            Self::Comment(text) => asm.comment(text),
            Self::Position(file, line) => asm.source_position(file, *line),
            Self::Function(number, slot) => {
                let offset = i32::from(*slot) * 8;
                asm.unwind(UnwindStep::Begin);
                for register in [
                    XReg::new(number % 31).unwrap().into(),
                    DReg::new(*number).unwrap().into(),
                ] {
                    asm.unwind(UnwindStep::Saved { register, offset });
                }
            }
            Self::Data(bytes) => {
                asm.data(bytes);
                asm.align(4);
            }
        }
    }
}

fn code() -> impl Strategy<Value = Code> {
    let text = || prop_oneof!["[ab]{0,1}", "(?s).{0,12}"];
    let item = prop_oneof![
        (text(), any::<i32>()).prop_map(|(name, addend)| Item::Call(name, addend)),
        (text(), any::<i32>()).prop_map(|(name, addend)| Item::Address(name, addend)),
        any::<u64>().prop_map(Item::Jump),
        Just(Item::Table),
        text().prop_map(Item::Export),
        text().prop_map(Item::Named),
        Just(Item::TrapSite),
        any::<u64>().prop_map(Item::Mark),
        text().prop_map(Item::Comment),
        (text(), prop_oneof![0..2_u32, any::<u32>()])
            .prop_map(|(file, line)| Item::Position(file, line)),
        (0..32_u8, any::<i16>()).prop_map(|(number, slot)| Item::Function(number, slot)),
        vec(any::<u8>(), 0..20).prop_map(Item::Data),
    ];
    let platforms = &[
        Platform::Linux,
        Platform::Android,
        Platform::Apple,
        Platform::Windows,
    ];
    (vec(item, 0..40), select(platforms)).prop_map(|(items, platform)| {
        let mut asm = Assembler::new(Target::new(platform, Target::linux().features()));
        for (index, item) in items.iter().enumerate() {
            item.emit(&mut asm, index);
        }
        asm.finish().unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn any_code_comes_back_as_it_was(code in code()) {
        let stored = code.to_bytes();
        let rebuilt = Code::from_bytes(&stored).unwrap();
        prop_assert_eq!(rebuilt.to_bytes(), stored);
        prop_assert_eq!(rebuilt.into_parts(), code.into_parts());
    }

    #[test]
    fn any_features_come_back_as_they_were(
        added in subsequence(Feature::ALL, 0..Feature::ALL.len()),
        removed in subsequence(Feature::ALL, 0..4),
    ) {
        let mut parts = Code::default().into_parts();
        parts.features = FeatureSet::of(&added).difference(FeatureSet::of(&removed));
        let stored = Code::from_parts(parts.clone()).unwrap().to_bytes();
        prop_assert_eq!(Code::from_bytes(&stored).unwrap().features(), parts.features);
    }

    #[test]
    fn any_code_that_is_cut_or_changed_is_refused(code in code(), at: Index, change in 1..=u8::MAX) {
        let mut stored = code.to_bytes();
        let at = at.index(stored.len());
        let is_truncated = matches!(Code::from_bytes(&stored[..at]), Err(CacheError::Truncated { .. }));
        prop_assert!(is_truncated);
        stored[at] ^= change;
        prop_assert!(matches!(Code::from_bytes(&stored), Err(CacheError::Damaged(_) | CacheError::Foreign)));
    }
}

#[test]
fn every_truncation_is_reported_as_one() {
    for len in 0..FILE.len() {
        let whole = if len < HEADER { HEADER } else { FILE.len() };
        let error = Code::from_bytes(&FILE[..len]).unwrap_err();
        let CacheError::Truncated { found, needed, .. } = error else {
            panic!("{len} bytes: {error}");
        };
        assert_eq!((found, needed), (len, whole as u64));
    }
}

/// `bytes` with each one bit changed, and the index of that bit's byte.
fn bit_flips(bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..8 * bytes.len()).map(|bit| {
        let mut changed = bytes.to_vec();
        changed[bit / 8] ^= 1 << (bit % 8);
        (bit / 8, changed)
    })
}

#[test]
fn every_flipped_bit_is_reported_as_damage() {
    for (at, bytes) in bit_flips(FILE) {
        match Code::from_bytes(&bytes).unwrap_err() {
            CacheError::Foreign if at < 8 => {}
            CacheError::Damaged(_) if at >= 8 => {}
            error => panic!("byte {at}: {error}"),
        }
    }
    let longer = Code::from_bytes(&[FILE, &[0]].concat());
    assert!(matches!(longer, Err(CacheError::Damaged(_))));
}

/// With right checksums a flipped bit reaches the reader, and what that accepts must be usable.
#[test]
fn any_content_is_refused_or_makes_valid_code() {
    let (mut accepted, mut inconsistent) = (0, 0);
    for (_, body) in bit_flips(&FILE[HEADER..]) {
        match Code::from_bytes(&sealed(1, &body)) {
            Ok(code) => {
                accepted += 1;
                let _ = code.relocate_with(&mut [0; 256], 0, |_, _| Some(0));
                let parts = Code::from_bytes(&code.to_bytes()).unwrap().into_parts();
                assert_eq!(parts, code.into_parts());
            }
            Err(CacheError::Inconsistent(_)) => inconsistent += 1,
            Err(CacheError::Malformed(_) | CacheError::Newer(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
    assert!(accepted > 0 && inconsistent > 0);
}

#[test]
fn other_data_is_foreign() {
    let as_text = String::from_utf8_lossy(FILE);
    for bytes in [b"\x7fELF".as_slice(), b"{}", &[0; 4096], as_text.as_bytes()] {
        assert_eq!(Code::from_bytes(bytes).unwrap_err(), CacheError::Foreign);
    }
}

#[test]
fn what_a_newer_release_wrote_is_named_or_skipped() {
    let newer = |what: &str| CacheError::Newer(what.into());
    let version_2 = Code::from_bytes(&sealed(2, b"anything"));
    assert_eq!(version_2.unwrap_err(), newer("version 2 of the format"));
    let feature = Code::from_bytes(&sealed(1, b"TRGT\x0c\x00\x04\x01\x08FEAT_NEW"));
    assert_eq!(feature.unwrap_err(), newer("the feature \"FEAT_NEW\""));
    for (section, what) in [
        (b"NEW\n\x01\x00".as_slice(), "the section `NEW\\n`"),
        (b"RELO\x05\x00\x63\x00\x00\x00", "the kind of relocation 99"),
        (
            b"UNWD\x05\x00\x63\x00\x00\x00",
            "the kind of unwind step 99",
        ),
    ] {
        assert_eq!(with_sections(section).unwrap_err(), newer(what));
    }
    let skipped = with_sections(b"hint\x03abcMARK\x02\x00\x09").unwrap();
    assert_eq!((skipped.bytes().len(), skipped.marks()[0].tag()), (4, 9));
}

#[test]
fn content_that_breaks_the_format_is_refused() {
    const HUGE: &[u8] = b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    let malformed = |result: Result<Code, CacheError>, cause: &str| match result {
        Err(CacheError::Malformed(message)) => assert!(message.contains(cause), "{message}"),
        other => panic!("{other:?}"),
    };
    malformed(
        Code::from_bytes(&sealed(1, &SMALLEST[..8])),
        "`CODE` is missing",
    );
    malformed(with_sections(b"CODE\x00"), "`CODE` comes twice");
    malformed(with_sections(b"IMPT\x02\x01\xff"), "`IMPT` has an item");
    // No memory is reserved for the sizes that these state.
    malformed(with_sections(&[b"MARK", HUGE].concat()), "past the end");
    malformed(
        with_sections(&[b"IMPT\x09", HUGE].concat()),
        "`IMPT` has an item",
    );
    let slots = [b"SMAP\x0c\x00\x00\x00", HUGE].concat();
    malformed(with_sections(&slots), "`SMAP` has an item");
    let features = [b"TRGT\x0b\x00\x04", HUGE].concat();
    malformed(
        Code::from_bytes(&sealed(1, &features)),
        "`TRGT` has an item",
    );

    for (section, expected) in [
        (b"RELO\x05\x00\x03\x02\x00\x00".as_slice(), "relocations"),
        (b"TRAP\x02\x00\x04", "trap_sites"),
        (b"SMAP\x04\x04\x00\x00\x00", "stack_maps"),
        (b"SMAP\x06\x00\x00\x00\x01\x07\x00", "stack_maps"),
        (b"LAZY\x02\x00\x00", "lazy_exits"),
        (b"line\x04\x00\x04\x00\x01", "source_positions"),
    ] {
        let error = with_sections(section).unwrap_err();
        let CacheError::Inconsistent(PartsError::Item { list, .. }) = error else {
            panic!("{error}");
        };
        assert_eq!(list, expected);
    }
}

#[test]
fn a_files_name_is_stored_and_rebuilt_once() {
    let (mut asm, names) = (
        Assembler::new(Target::linux()),
        ["a", "b"].map(|it| it.repeat(1000)),
    );
    for line in 1..=100 {
        asm.source_position(&names[line as usize % 2], line);
        asm.nop();
    }
    let stored = asm.finish().unwrap().to_bytes();
    assert!(stored.len() < 4000);
    let rebuilt = Code::from_bytes(&stored).unwrap();
    let files = Vec::from_iter(rebuilt.source_positions().map(|it| it.file()));
    assert!(files[0] == names[1] && std::ptr::eq(files[0], files[98]));
}

#[test]
fn stack_maps_and_lazy_exits_are_stored_as_the_guide_says() {
    let slots = [(-8, RefSize::Full), (20, RefSize::Compressed)];
    let slots = slots.map(|(offset, size)| StackSlot { offset, size });
    let mut parts = Code::default().into_parts();
    parts.bytes = vec![0; 12];
    (parts.stack_maps).push(StackMap::new(0, [X0].into(), [X1].into(), &slots));
    parts.lazy_exits.push(LazyExit::new(0, 8));

    let stored = Code::from_parts(parts.clone()).unwrap().to_bytes();
    assert!(stored.ends_with(b"SMAP\x08\x00\x01\x02\x02\x0f\x00\x28\x01LAZY\x02\x00\x08"));
    assert_eq!(Code::from_bytes(&stored).unwrap().into_parts(), parts);
}
