//! A stored file with every section and every kind of item. Users have such files, so neither it
//! nor what it is compared with may ever change.
//!
//! It was encoded from the description of the format, not by `to_bytes`.

use arm64_asm::prelude::*;
use arm64_asm::{
    Comment, Mark, PatchKind, PatchPoint, Platform, Reference, Relocation, RelocationKind,
    RelocationTarget, SourceLine, TrapSite, UnwindStep,
};

use crate::words_of;

pub const FILE: &[u8] = include_bytes!("version-1.bin");

#[rustfmt::skip]
const WORDS: [u32; 26] = [
    0x5800_02c0, 0x9400_000d, 0xd503_201f, 0x1400_0000, 0x5400_0001, 0x3600_0000, 0x74c0_0000,
    0x5800_0001, 0x1000_0002, 0x9000_0003, 0x9100_0063, 0xf380_001f, 0xf940_0020, 0xd65f_03c0,
    0x5800_0050, 0xd61f_0200, 0, 0,
    0x5800_0051, 0xd61f_0220, 0, 0,
    0x5566_7788, 0x1122_3344, 0, 0,
];

#[rustfmt::skip]
fn relocations() -> [Relocation; 12] {
    use Reference::*;
    use RelocationKind::*;
    let symbol = |import, addend| RelocationTarget::Symbol { import, addend };
    [
        (4, Shortcut26, symbol(0, 0)),
        (12, Field(Branch26), RelocationTarget::Absolute(0xffff_8000_0000_1000)),
        (16, Field(Branch19), symbol(2, -4)),
        (20, Field(Branch14), symbol(0, 4)),
        (24, Field(Branch9), symbol(0, 8)),
        (28, Field(Literal19), symbol(1, 16)),
        (32, Field(Address21), symbol(1, 1)),
        (36, Field(Page21), symbol(1, -0x7fff_ffff)),
        (40, PageOffset12, symbol(1, -0x7fff_ffff)),
        (44, Field(Backward16), RelocationTarget::Absolute(0x1000)),
        (64, Address64, symbol(0, 0)),
        (96, Address64, RelocationTarget::Offset(52)),
    ]
    .map(|(offset, kind, target)| Relocation::new(offset, kind, target))
}

#[rustfmt::skip]
fn unwind_steps() -> [(usize, UnwindStep); 11] {
    use UnwindStep::*;
    [
        (0, Begin),
        (4, Signed),
        (8, Cfa { base: SP, offset: 32 }),
        (8, Saved { register: X30.into(), offset: -24 }),
        (12, Saved { register: D8.into(), offset: -8 }),
        (16, CfaLoaded { base: X29, offset: -16, addend: 48 }),
        (20, Remember),
        (24, Restored(D8.into())),
        (28, Authenticated),
        (32, Recall),
        (56, End),
    ]
}

#[test]
fn it_opens() {
    let parts = Code::from_bytes(FILE).unwrap().into_parts();
    assert_eq!((parts.platform, parts.alignment), (Platform::Android, 4096));
    assert!(parts.features.contains(Feature::Lse) && parts.features.contains(Feature::Sve2));
    assert_eq!(parts.features.iter().count(), 2);
    assert_eq!(words_of(&parts.bytes[..104]), WORDS);
    assert_eq!(parts.bytes[104..], [7]);
    assert_eq!(parts.data_ranges, [64..72, 80..105]);
    assert_eq!(parts.imports, ["puts", "täble\n", ""]);
    assert_eq!(
        parts.exports,
        [("main".into(), 0), ("constants".into(), 88)]
    );
    assert_eq!(parts.relocations, relocations());
    assert_eq!(parts.marks, [Mark::new(4, 7), Mark::new(48, u64::MAX)]);
    assert_eq!(parts.trap_sites, [TrapSite::new(48, 52)]);
    let patch_points = [
        PatchPoint::new(0, PatchKind::Constant, 88, 1),
        PatchPoint::new(4, PatchKind::Call, 64, 2),
        PatchPoint::new(8, PatchKind::Jump, 80, 300),
    ];
    assert_eq!(parts.patch_points, patch_points);
    assert_eq!(parts.unwind_steps, unwind_steps());
    assert_eq!(parts.symbols, [("start".into(), 0), ("recover".into(), 52)]);
    assert_eq!(parts.comments, [Comment::new(48, "may \"fault\"")]);
    let positions = [
        SourceLine::new(0..8, "a.lang", 1),
        SourceLine::new(8..20, "dir/b.lang", 70_000),
        SourceLine::new(48..56, "a.lang", 3),
    ];
    assert_eq!(parts.source_positions, positions);
}

/// So older releases read what this one writes, as long as it uses nothing new.
#[test]
fn its_code_is_stored_as_the_same_bytes() {
    assert_eq!(Code::from_bytes(FILE).unwrap().to_bytes(), FILE);
}
