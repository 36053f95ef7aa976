//! The names of the functions in a `Code`.

use alloc::borrow::Cow;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use arm64_asm::Code;

use super::frames::frames;

/// A part of the code that profilers and debuggers show as one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    /// It is [`plain`].
    pub name: Cow<'a, str>,
    /// Its offsets in the code.
    pub range: Range<usize>,
}

/// Functions that cover all of the code, which is at `address`, in order.
///
/// One starts with the code, with each function that has unwind steps, and with each named label
/// or export that is not inside such a function. Without either it is called after its address.
pub fn functions(code: &Code, address: u64) -> Vec<Function<'_>> {
    let (frames, size) = (frames(code), code.bytes().len());
    let mut starts = BTreeMap::from([(0, None)]);
    starts.extend(frames.iter().map(|frame| (frame.range.start, None)));
    let labels = code.symbols().chain(code.exports());
    for label in labels.filter(|label| !label.name().is_empty()) {
        let earlier = &frames[..frames.partition_point(|frame| frame.range.start < label.offset())];
        if earlier
            .last()
            .is_none_or(|frame| frame.range.end <= label.offset())
        {
            let name = starts.entry(label.offset()).or_default();
            name.get_or_insert(label.name());
        }
    }
    starts.remove(&size);

    let ends = starts.keys().skip(1).chain([&size]);
    (starts.iter().zip(ends))
        .map(|((&start, name), &end)| Function {
            name: name.map_or_else(|| format!("jit_{:x}", address + start as u64).into(), plain),
            range: start..end,
        })
        .collect()
}

/// `text` with its control characters escaped, since a zero or a line break would end it in the
/// formats that it is written to.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use arm64_asm::UnwindStep;
    use arm64_asm::prelude::*;

    use super::*;

    #[test]
    fn labels_inside_a_function_start_no_symbol() {
        let mut asm = Assembler::new(Target::linux());
        for (name, step) in [
            (None, None),
            (Some("framed"), Some(UnwindStep::Begin)),
            (Some("its loop"), None),
            (Some("leaf\n"), Some(UnwindStep::End)),
            (None, Some(UnwindStep::Begin)),
        ] {
            let label = asm.named_label(name.unwrap_or_default());
            asm.bind(label);
            step.inspect(|&step| asm.unwind(step));
            asm.nop();
        }
        let code = asm.finish().unwrap();
        let found = functions(&code, 0x1000);
        let found: Vec<_> = found.iter().map(|s| (&*s.name, s.range.clone())).collect();
        let expected = [
            ("jit_1000", 0..4),
            ("framed", 4..12),
            ("leaf\\n", 12..16),
            ("jit_1010", 16..20),
        ];
        assert_eq!(found, expected);
    }
}
