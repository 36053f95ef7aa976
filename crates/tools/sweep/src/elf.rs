//! Compiled code, which must come back as the very same words.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, ObjectSection, SectionKind};

use crate::compare::Comparison;

/// Checks each distinct word in the executable sections of an ELF file.
pub fn run(path: &Path, comparison: &mut Comparison) -> Result<()> {
    let bytes = fs::read(path)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    ensure!(
        file.architecture() == Architecture::Aarch64,
        "it is not for AArch64"
    );
    let mut words = Vec::new();
    for section in file.sections() {
        if section.kind() == SectionKind::Text {
            let (chunks, _) = section.data()?.as_chunks();
            words.extend(chunks.iter().copied().map(u32::from_le_bytes));
        }
    }
    ensure!(!words.is_empty(), "it has no code");
    eprintln!("{}: {} words", path.display(), words.len());
    for word in BTreeSet::from_iter(words) {
        comparison.check_compiled(word);
    }
    Ok(())
}
