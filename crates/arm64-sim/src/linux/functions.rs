//! The names of a program's functions, to say where a fault is.

use std::ops::Range;

#[derive(Default)]
pub(crate) struct Functions {
    /// The addresses of each, and where its name starts in `names`.
    pub(super) spans: Vec<(Range<u64>, usize)>,
    /// ELF's string table, in which a zero ends each name.
    pub(super) names: Vec<u8>,
}

impl Functions {
    /// The function that holds `pc`, and the offset in it.
    pub fn find(&self, pc: u64) -> Option<(String, usize)> {
        let around = self.spans.iter().filter(|(span, _)| span.contains(&pc));
        let (span, name) = around.max_by_key(|(span, _)| span.start)?;
        let name = self.names.get(*name..)?.split(|&byte| byte == 0).next()?;
        let name = String::from_utf8_lossy(name).into_owned();
        Some((name, (pc - span.start) as usize))
    }
}
