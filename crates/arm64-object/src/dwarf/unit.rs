//! The compilation unit of generated code, through which a debugger finds its line table.

use core::ops::Range;

use super::output::Output;
use crate::code::Function;
use crate::{Object, SectionId};

const UNIT: u8 = 1;
const FUNCTION: u8 = 2;

/// Each kind of entry has its tag, whether it has children, and each attribute with its form.
#[rustfmt::skip]
const ABBREVIATIONS: &[u8] = &[
    UNIT, 0x11, 1,     // DW_TAG_compile_unit
    0x03, 0x08,        // DW_AT_name, a string
    0x11, 0x01,        // DW_AT_low_pc, an address
    0x12, 0x0f,        // DW_AT_high_pc, a length
    0x10, 0x17,        // DW_AT_stmt_list, an offset
    0, 0,
    FUNCTION, 0x2e, 0, // DW_TAG_subprogram
    0x03, 0x08,
    0x11, 0x01,
    0x12, 0x0f,
    0x3f, 0x19,        // DW_AT_external, which is there
    0, 0,
    0,
];

/// Adds a unit called `name` for all of `text`. The object has no debugging sections yet.
pub(crate) fn write_unit(
    object: &mut Object,
    text: SectionId,
    name: &str,
    functions: &[Function<'_>],
) {
    let size = object[text].size() as usize;
    let lines = Output::to_debugging(object, "debug_line").section;
    let mut abbreviations = Output::to_debugging(object, "debug_abbrev");
    abbreviations.extend(ABBREVIATIONS);
    let abbreviations = abbreviations.section;

    let entry = |out: &mut Output<'_>, kind, name: &str, range: &Range<usize>| {
        out.byte(kind);
        out.string(name);
        out.address(text, range.start as u32);
        out.unsigned(range.len() as u64);
    };
    Output::to_debugging(object, "debug_info").with_length(|out| {
        let (version, address_size) = (4, 8);
        out.integer(version, 2);
        out.section_offset(abbreviations, 0);
        out.byte(address_size);
        entry(out, UNIT, name, &(0..size));
        out.section_offset(lines, 0);
        for function in functions {
            entry(out, FUNCTION, &function.name, &function.range);
        }
        out.byte(0);
    });
}
