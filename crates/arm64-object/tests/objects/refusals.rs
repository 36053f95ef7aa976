use arm64_object::RelocationKind::{
    Address, Branch19, DescriptorPage21, Difference, GotPage21, Page21,
};
use arm64_object::{
    Format, FrameDescription, LineRow, Object, SectionId, SourceFile, Symbol, SymbolId,
};

use crate::relocations::refer;
use crate::{TEXT, with_text};

#[test]
fn an_object_that_cannot_be_written_is_refused_with_the_cause() {
    use Format::{Elf, MachO};

    const OUTSIDE: SymbolId = SymbolId(0);
    type Mistake = fn(&mut Object);
    let mistakes: [(Format, Mistake, &str); 15] = [
        (
            MachO,
            |it| refer(it, 0, Branch19, OUTSIDE, 0),
            "Mach-O has no such",
        ),
        (
            Elf,
            |it| refer(it, 0, DescriptorPage21, OUTSIDE, 0),
            "ELF has no such",
        ),
        (
            MachO,
            |it| refer(it, 0, GotPage21, OUTSIDE, 8),
            "takes no addend",
        ),
        (
            MachO,
            |it| refer(it, 0, Page21, OUTSIDE, 1 << 23),
            "too large",
        ),
        (
            Elf,
            |it| {
                refer(
                    it,
                    0,
                    Difference {
                        size: 4,
                        minus: OUTSIDE,
                    },
                    OUTSIDE,
                    0,
                )
            },
            "same section",
        ),
        (
            Elf,
            |it| refer(it, 4, Address(8), OUTSIDE, 0),
            "outside the section",
        ),
        (
            Elf,
            |it| refer(it, 0, Page21, SymbolId(9), 0),
            "lacks a symbol",
        ),
        (
            Elf,
            |it| _ = it.symbols.add("a\0b", Symbol::default()),
            "cannot be the name",
        ),
        (Elf, |it| it[TEXT].alignment = 3, "power of two"),
        (Elf, |it| it.format = MachO, "another format"),
        (
            MachO,
            |it| it[TEXT].name = "__TEXT,__seventeen_bytes".into(),
            "up to 16 bytes",
        ),
        (
            Elf,
            |it| it.frames.push(FrameDescription::new(TEXT, 4..12)),
            "outside it or its section",
        ),
        (
            Elf,
            |it| it.frames.push(FrameDescription::new(SectionId(1), 0..0)),
            "lacks a section",
        ),
        (
            Elf,
            |it| it.lines.rows.push(LineRow::new(TEXT, 0, 1, 1)),
            "no file",
        ),
        (
            Elf,
            |it| _ = it.lines.files.insert(u32::MAX, SourceFile::default()),
            "skip more than",
        ),
    ];
    for (format, make, cause) in mistakes {
        let mut object = with_text(format, 8);
        object.symbols.add("outside", Symbol::default());
        assert!(object.clone().into_bytes().is_ok());
        make(&mut object);
        let message = object.into_bytes().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
