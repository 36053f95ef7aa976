//! Writing the sections.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem::take;

use serde::Serialize;

use super::numbers::Numbered;
use super::*;
use crate::{RefSize, Symbol};

/// Appends the sections of `code` to `out`.
pub(super) fn sections(code: &Code, out: &mut Vec<u8>) {
    let mut features: Vec<_> = code.features().iter().map(|it| it.name()).collect();
    // The order of the enum may change in any release.
    features.sort_unstable();
    let platform = code.platform().to_numbers();
    list(out, TARGET, [(platform, code.alignment(), features)]);
    section(out, BYTES, code.bytes());

    let data = code.data_ranges();
    list(out, DATA_RANGES, data.map(|it| (it.start, it.end)));
    list(out, IMPORTS, code.imports());
    list(out, EXPORTS, code.exports().map(name_and_offset));
    let relocations = (code.relocations().iter())
        .map(|it| (it.offset, it.kind.to_numbers(), it.target.to_numbers()));
    list(out, RELOCATIONS, relocations);
    let marks = code.marks().iter();
    list(out, MARKS, marks.map(|it| (it.offset, it.tag)));
    let sites = code.trap_sites().iter();
    list(out, TRAP_SITES, sites.map(|it| (it.offset(), it.resume())));
    let maps = code.stack_maps().iter().map(|map| {
        let slots = map.slots().iter();
        let slots = Vec::from_iter(slots.map(|it| (it.offset, it.size.to_numbers())));
        let mask = |size| map.registers(size).general_mask();
        (
            map.offset(),
            mask(RefSize::Full),
            mask(RefSize::Compressed),
            slots,
        )
    });
    list(out, STACK_MAPS, maps);
    let exits = code.lazy_exits().iter();
    list(out, LAZY_EXITS, exits.map(|it| (it.call(), it.exit())));
    let points = (code.patch_points().iter())
        .map(|it| (it.offset, it.kind.to_numbers(), it.literal, it.tag));
    list(out, PATCH_POINTS, points);
    let steps = code.unwind_steps();
    list(
        out,
        UNWIND_STEPS,
        steps.map(|(at, it)| (at, it.to_numbers())),
    );
    list(out, NAMES, code.symbols().map(name_and_offset));
    let comments = code.comments().iter();
    list(out, COMMENTS, comments.map(|it| (it.offset, it.text())));
    source_positions(code, out);
}

fn name_and_offset(symbol: Symbol<'_>) -> (&str, usize) {
    (symbol.name(), symbol.offset())
}

/// Each file's name is stored once.
fn source_positions(code: &Code, out: &mut Vec<u8>) {
    let (mut files, mut indices) = (Vec::new(), BTreeMap::new());
    let lines = code.source_positions().map(|position| {
        let file = *indices.entry(position.file()).or_insert_with(|| {
            files.push(position.file());
            files.len() - 1
        });
        let range = position.range();
        (range.start, range.end, file, position.line())
    });
    list(out, LINES, lines);
    list(out, FILES, files);
}

/// Appends a section of `items`, unless there are none.
fn list<T: Serialize>(out: &mut Vec<u8>, tag: Tag, items: impl IntoIterator<Item = T>) {
    let mut content = Vec::new();
    for item in items {
        append(&mut content, &item);
    }
    if !content.is_empty() {
        section(out, tag, &content);
    }
}

fn section(out: &mut Vec<u8>, tag: Tag, content: &[u8]) {
    append(out, &(tag, content.len()));
    out.extend_from_slice(content);
}

fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    *out = postcard::to_extend(value, take(out)).expect("numbers and text always fit in a vector");
}
