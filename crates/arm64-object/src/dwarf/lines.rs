//! The line table, as `.debug_line`.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::output::Output;
use crate::{LineRow, Lines, Object, SectionId, SourceFile};

/// A *special* opcode adds a row after advancing the line by one of `LINE_RANGE` amounts from
/// `LINE_BASE` on, and the address by a few bytes. They start at `OPCODE_BASE`.
const LINE_BASE: i64 = -5;
const LINE_RANGE: i64 = 14;
const OPCODE_BASE: u8 = 13;
/// How many operands each opcode below that has, as the standard fixes them.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];

// `DW_LNS_*`.
const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const NEGATE_STATEMENT: u8 = 6;
const SET_BASIC_BLOCK: u8 = 7;
const SET_PROLOGUE_END: u8 = 10;
const SET_EPILOGUE_BEGIN: u8 = 11;

// `DW_LNE_*`, which follow a zero and a length.
const END_SEQUENCE: u8 = 1;
const SET_ADDRESS: u8 = 2;
const SET_DISCRIMINATOR: u8 = 4;

// The columns of DWARF 5's tables: a `DW_LNCT_*` and a `DW_FORM_*`.
const PATH_AS_STRING: [u8; 2] = [1, 0x08];
const DIRECTORY_AS_NUMBER: [u8; 2] = [2, 0x0f];
const MD5_AS_BYTES: [u8; 2] = [5, 0x1e];

/// Appends `lines` to the section for them.
pub(crate) fn write_lines(object: &mut Object, mut lines: Lines) {
    lines.rows.sort_by_key(|row| row.section);
    let is_version_5 = lines.files.contains_key(&0);
    Output::to_debugging(object, "debug_line").with_length(|out| {
        // The version, and in 5 the sizes of an address and of a segment's selector.
        out.extend(if is_version_5 { &[5, 0, 8, 0] } else { &[4, 0] });
        out.with_length(|out| {
            // Addresses count bytes, an instruction is one operation, and rows are statements.
            out.extend(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE]);
            out.extend(&OPERAND_COUNTS);
            write_files(out, &lines.files, is_version_5);
        });
        for rows in lines
            .rows
            .chunk_by(|a, b| a.section == b.section && !a.ends_sequence)
        {
            write_sequence(out, rows);
        }
    });
}

fn write_files(out: &mut Output<'_>, files: &BTreeMap<u32, SourceFile>, is_version_5: bool) {
    // Directory 0 is that of the compilation, from which paths without one count.
    let first = files.get(&0).map_or("", |file| &file.directory);
    let mut directories = Vec::from([first]);
    let mut indices = BTreeMap::from([("", 0), (first, 0)]);
    for file in files.values() {
        indices.entry(&file.directory).or_insert_with(|| {
            directories.push(&file.directory);
            directories.len() as u64 - 1
        });
    }
    // A number that has no file still takes a place.
    let (last, unused) = (files.keys().max().unwrap_or(&0), SourceFile::default());
    let listed = (u32::from(!is_version_5)..=*last).map(|it| files.get(&it).unwrap_or(&unused));
    let write_file = |out: &mut Output<'_>, file: &SourceFile| {
        // An empty name would end the table.
        out.string(if file.name.is_empty() {
            "<unnamed>"
        } else {
            &file.name
        });
        out.unsigned(indices[&*file.directory]);
    };

    if is_version_5 {
        out.byte(1);
        out.extend(&PATH_AS_STRING);
        out.unsigned(directories.len() as u64);
        directories.iter().for_each(|it| out.string(it));

        let has_digests = listed.clone().all(|file| file.md5.is_some());
        let columns = [PATH_AS_STRING, DIRECTORY_AS_NUMBER, MD5_AS_BYTES];
        let columns = &columns[..2 + usize::from(has_digests)];
        out.byte(columns.len() as u8);
        out.extend(columns.as_flattened());
        out.unsigned(u64::from(*last) + 1);
        for file in listed {
            write_file(out, file);
            file.md5
                .filter(|_| has_digests)
                .inspect(|it| out.extend(it));
        }
    } else {
        directories[1..].iter().for_each(|it| out.string(it));
        out.byte(0);
        for file in listed {
            write_file(out, file);
            // Its time and its size are unknown.
            out.extend(&[0, 0]);
        }
        out.byte(0);
    }
}

/// The rows are of one section, and only the last may end the sequence.
fn write_sequence(out: &mut Output<'_>, rows: &[LineRow]) {
    let (rows, end) = match rows {
        [rows @ .., last] if last.ends_sequence => (rows, u64::from(last.offset)),
        _ => (rows, out.object[rows[0].section].size()),
    };
    let Some(first) = rows.first() else { return };
    out.extend(&[0, 9, SET_ADDRESS]);
    out.address(first.section, first.offset);

    let mut state = LineRow::new(SectionId(0), first.offset, 1, 1);
    for row in rows {
        write_row(out, &state, row);
        state = *row;
    }
    out.byte(ADVANCE_PC);
    out.unsigned(end - u64::from(state.offset));
    out.extend(&[0, 1, END_SEQUENCE]);
}

fn write_row(out: &mut Output<'_>, before: &LineRow, row: &LineRow) {
    if row.file != before.file {
        out.byte(SET_FILE);
        out.unsigned(row.file);
    }
    if row.column != before.column {
        out.byte(SET_COLUMN);
        out.unsigned(row.column);
    }
    if row.discriminator != 0 {
        let size = row.discriminator.ilog2() as u8 / 7 + 1;
        out.extend(&[0, 1 + size, SET_DISCRIMINATOR]);
        out.unsigned(row.discriminator);
    }
    for (is_needed, opcode) in [
        (row.is_statement != before.is_statement, NEGATE_STATEMENT),
        (row.starts_block, SET_BASIC_BLOCK),
        (row.ends_prologue, SET_PROLOGUE_END),
        (row.starts_epilogue, SET_EPILOGUE_BEGIN),
    ] {
        if is_needed {
            out.byte(opcode);
        }
    }

    let mut lines = i64::from(row.line) - i64::from(before.line);
    if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
        out.byte(ADVANCE_LINE);
        out.signed(lines);
        lines = 0;
    }
    let (in_place, bytes) = (
        OPCODE_BASE + (lines - LINE_BASE) as u8,
        row.offset - before.offset,
    );
    match u8::try_from(i64::from(in_place) + LINE_RANGE * i64::from(bytes)) {
        Ok(special) => out.byte(special),
        Err(_) => {
            out.byte(ADVANCE_PC);
            out.unsigned(bytes);
            out.byte(in_place);
        }
    }
}
