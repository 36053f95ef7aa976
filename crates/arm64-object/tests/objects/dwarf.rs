use arm64_object::{Format, FrameDescription, FrameInstruction, LineRow, SourceFile};
use gimli::{
    BaseAddresses, CallFrameInstruction as Read, CieOrFde, ColumnType, DebugFrame, DebugLine,
    DebugLineOffset, EhFrame, EndianSlice, LittleEndian, UnwindSection, Vendor,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{TEXT, contents, with_text};

fn config() -> ProptestConfig {
    let config = ProptestConfig::default();
    ProptestConfig {
        rng_seed: match config.rng_seed {
            RngSeed::Random => RngSeed::Fixed(1),
            given => given,
        },
        failure_persistence: None,
        ..config
    }
}

/// Distances on both sides of each change of encoding.
fn distance() -> impl Strategy<Value = u32> {
    prop_oneof![9 => 0..24u32, 3 => select(&[63, 64, 255, 256]), 1 => select(&[65_535, 65_536])]
}

fn instruction() -> impl Strategy<Value = FrameInstruction> {
    use FrameInstruction::*;

    let offset = prop_oneof![8 => (-40..40).prop_map(|it| it * 8), 1 => any::<i32>()];
    (0..12u8, 0..128u16, offset).prop_map(|(kind, register, offset)| match kind {
        0 => Cfa(register, offset),
        1 => CfaRegister(register),
        2 => CfaOffset(offset),
        3 => ValueOffset(register, offset),
        4 => Register(register, offset as u16),
        5 => Restore(register),
        6 => Undefined(register),
        7 => SameValue(register),
        8 => [RememberState, RestoreState, NegateRaState][usize::from(register) % 3].clone(),
        _ => Offset(register, offset),
    })
}

/// The length of the only function in `section`, and its instructions.
fn read_frame<'a>(
    section: impl UnwindSection<EndianSlice<'a, LittleEndian>>,
) -> (u64, Vec<(u32, FrameInstruction)>) {
    use FrameInstruction::*;

    let bases = BaseAddresses::default().set_eh_frame(0);
    let mut entries = section.entries(&bases);
    entries.next().unwrap();
    let Some(CieOrFde::Fde(entry)) = entries.next().unwrap() else {
        panic!("the second entry is not a function's")
    };
    assert!(entries.next().unwrap().is_none());
    let entry = entry.parse(UnwindSection::cie_from_offset).unwrap();
    let bytes = |units: i64| (units * entry.cie().data_alignment_factor()) as i32;
    let (mut found, mut location) = (Vec::new(), 0);
    let mut instructions = entry.instructions(&section, &bases);
    while let Some(next) = instructions.next().unwrap() {
        let instruction = match next {
            Read::Nop => continue,
            Read::AdvanceLoc { delta } => {
                location += delta * entry.cie().code_alignment_factor() as u32;
                continue;
            }
            Read::DefCfa { register, offset } => Cfa(register.0, offset as i32),
            Read::DefCfaSf {
                register,
                factored_offset,
            } => Cfa(register.0, bytes(factored_offset)),
            Read::DefCfaRegister { register } => CfaRegister(register.0),
            Read::DefCfaOffset { offset } => CfaOffset(offset as i32),
            Read::DefCfaOffsetSf { factored_offset } => CfaOffset(bytes(factored_offset)),
            Read::Offset {
                register,
                factored_offset,
            } => Offset(register.0, bytes(factored_offset as i64)),
            Read::OffsetExtendedSf {
                register,
                factored_offset,
            } => Offset(register.0, bytes(factored_offset)),
            Read::ValOffsetSf {
                register,
                factored_offset,
            } => ValueOffset(register.0, bytes(factored_offset)),
            Read::Register {
                dest_register,
                src_register,
            } => Register(dest_register.0, src_register.0),
            Read::Restore { register } => Restore(register.0),
            Read::Undefined { register } => Undefined(register.0),
            Read::SameValue { register } => SameValue(register.0),
            Read::RememberState => RememberState,
            Read::RestoreState => RestoreState,
            Read::NegateRaState => NegateRaState,
            other => panic!("{other:?}"),
        };
        found.push((location, instruction));
    }
    (entry.len(), found)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn gimli_reads_the_frame_that_was_written(
        steps in vec((distance(), instruction()), 0..8),
        format in select(&[Format::Elf, Format::MachO]),
    ) {
        let mut frame = FrameDescription::new(TEXT, 0..0);
        for (distance, instruction) in steps {
            frame.range.end += distance;
            frame.instructions.push((frame.range.end, instruction));
        }
        let mut object = with_text(format, frame.range.len());
        let expected = (u64::from(frame.range.end), frame.instructions.clone());
        (object.frames, object.has_debug_frame) = (vec![frame], true);
        let bytes = object.into_bytes().unwrap();

        let mut section = EhFrame::new(contents(&bytes, ".eh_frame"), LittleEndian);
        section.set_address_size(8);
        section.set_vendor(Vendor::AArch64);
        prop_assert_eq!(&read_frame(section), &expected);
        let mut section = DebugFrame::new(contents(&bytes, ".debug_frame"), LittleEndian);
        section.set_address_size(8);
        section.set_vendor(Vendor::AArch64);
        prop_assert_eq!(&read_frame(section), &expected);
    }

    #[test]
    fn gimli_reads_the_lines_that_were_written(
        rows in vec((distance(), select(&[1, 2, 5]), prop_oneof![90..110u32, any::<u32>()], 0..3u32, select(&[0, 0, 127, 128]), any::<[bool; 4]>()), 1..8),
        is_version_5: bool,
    ) {
        let (mut expected, mut offset) = (Vec::new(), 0);
        for (distance, file, line, column, discriminator, flags) in rows {
            offset += distance;
            let mut row = LineRow::new(TEXT, offset, file, line);
            (row.column, row.discriminator) = (column, discriminator);
            [row.is_statement, row.starts_block, row.ends_prologue, row.starts_epilogue] = flags;
            expected.push(row);
        }
        let mut object = with_text(Format::Elf, offset as usize + 4);
        object[TEXT].address = Some(0x1000);
        object.lines.rows = expected.clone();
        // Two are alike, and there is a gap: the numbers must stay.
        for (number, name) in [(0, "a"), (1, "a"), (2, "a"), (5, "b")].into_iter().skip((!is_version_5).into()) {
            let (directory, name) = (format!("/{name}"), name.to_owned());
            object.lines.files.insert(number, SourceFile { directory, name, md5: None });
        }
        let bytes = object.into_bytes().unwrap();

        let section = DebugLine::new(contents(&bytes, ".debug_line"), LittleEndian);
        let mut rows = section.program(DebugLineOffset(0), 8, None, None).unwrap().rows();
        for wanted in expected {
            let (header, read) = rows.next_row().unwrap().unwrap();
            let (offset, line) = (read.address() - 0x1000, read.line().map_or(0, u64::from));
            let mut row = LineRow::new(TEXT, offset as u32, read.file_index() as u32, line as u32);
            if let ColumnType::Column(column) = read.column() {
                row.column = column.get() as u32;
            }
            (row.discriminator, row.is_statement) = (read.discriminator() as u32, read.is_stmt());
            (row.starts_block, row.ends_prologue) = (read.basic_block(), read.prologue_end());
            (row.starts_epilogue, row.ends_sequence) = (read.epilogue_begin(), read.end_sequence());
            prop_assert_eq!(row, wanted);

            let file = read.file(header).unwrap();
            let text = |it: &str| gimli::AttributeValue::String(EndianSlice::new(it.to_owned().leak().as_bytes(), LittleEndian));
            let name = if wanted.file == 5 { "b" } else { "a" };
            prop_assert_eq!(file.path_name(), text(name));
            prop_assert_eq!(file.directory(header), Some(text(&format!("/{name}"))));
        }
        let (_, last) = rows.next_row().unwrap().unwrap();
        prop_assert_eq!((last.end_sequence(), last.address()), (true, 0x1004 + u64::from(offset)));
    }
}
