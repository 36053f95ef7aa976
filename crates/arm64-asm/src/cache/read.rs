//! Reading the sections.
//!
//! No memory is reserved for a count that the data states. Each item takes at least a byte, so
//! memory is linear in the data's size.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use arm64_cpu::{Feature, FeatureSet};
use serde::Deserialize;

use super::numbers::Numbered;
use super::*;
use crate::operand::RegList;
use crate::{
    CodeParts, Comment, LazyExit, Mark, PatchPoint, Relocation, SourceLine, StackMap, StackSlot,
    TrapSite,
};

/// The code whose sections are `body`.
pub(super) fn code(mut body: &[u8]) -> Result<Code, CacheError> {
    let mut reader = Reader::default();
    let mut seen = Vec::new();
    while !body.is_empty() {
        let (tag, content, rest) = split_section(body)
            .ok_or_else(|| CacheError::Malformed("a section runs past the end".into()))?;
        let section = Section { tag, content };
        if seen.contains(&tag) {
            return Err(section.malformed("comes twice"));
        }
        if reader.read(section)? {
            seen.push(tag);
        } else if !tag[0].is_ascii_lowercase() {
            let what = format!("the section `{}`", tag.escape_ascii());
            return Err(CacheError::Newer(what));
        }
        body = rest;
    }
    if let Some(&tag) = [TARGET, BYTES].iter().find(|tag| !seen.contains(tag)) {
        return Err(Section { tag, content: &[] }.malformed("is missing"));
    }
    reader.finish()
}

/// The first section's tag and content, and what follows it.
fn split_section(body: &[u8]) -> Option<(Tag, &[u8], &[u8])> {
    let ((tag, content), rest) = postcard::take_from_bytes(body).ok()?;
    Some((tag, content, rest))
}

/// What is left to read of a section.
struct Section<'a> {
    tag: Tag,
    content: &'a [u8],
}

impl<'a> Section<'a> {
    fn next<T: Deserialize<'a>>(&mut self) -> Result<T, CacheError> {
        let (item, rest) = postcard::take_from_bytes(self.content)
            .map_err(|_| self.malformed("has an item that cannot be read"))?;
        self.content = rest;
        Ok(item)
    }

    /// All the items, each as `convert` makes it.
    fn list<T: Deserialize<'a>, U>(
        mut self,
        mut convert: impl FnMut(T) -> Result<U, CacheError>,
    ) -> Result<Vec<U>, CacheError> {
        let mut items = Vec::new();
        while !self.content.is_empty() {
            items.push(convert(self.next()?)?);
        }
        Ok(items)
    }

    fn malformed(&self, reason: &str) -> CacheError {
        let tag = self.tag.escape_ascii();
        CacheError::Malformed(format!("the section `{tag}` {reason}"))
    }
}

#[derive(Default)]
struct Reader {
    /// Its source positions lack their files, as a copy of a name for each is not linear.
    parts: CodeParts,
    files: Vec<String>,
    /// For each source position, an index into `files`.
    file_indices: Vec<u32>,
}

impl Reader {
    /// Takes in `section`, and says whether its tag is known.
    fn read(&mut self, section: Section<'_>) -> Result<bool, CacheError> {
        let parts = &mut self.parts;
        match section.tag {
            TARGET => self.read_target(section)?,
            BYTES if section.content.len() > Code::MAX_SIZE => {
                let error = PartsError::TooLarge(section.content.len());
                return Err(CacheError::Inconsistent(error));
            }
            BYTES => parts.bytes = section.content.into(),
            DATA_RANGES => parts.data_ranges = section.list(|(start, end)| Ok(start..end))?,
            IMPORTS => parts.imports = section.list(Ok)?,
            EXPORTS => parts.exports = section.list(Ok)?,
            RELOCATIONS => {
                parts.relocations = section.list(|(at, kind, target)| {
                    let kind = Numbered::from_numbers(kind)?;
                    Ok(Relocation::new(at, kind, Numbered::from_numbers(target)?))
                })?;
            }
            MARKS => parts.marks = section.list(|(at, tag)| Ok(Mark::new(at, tag)))?,
            TRAP_SITES => parts.trap_sites = section.list(|(at, to)| Ok(TrapSite::new(at, to)))?,
            STACK_MAPS => self.read_stack_maps(section)?,
            LAZY_EXITS => parts.lazy_exits = section.list(|(at, to)| Ok(LazyExit::new(at, to)))?,
            PATCH_POINTS => {
                parts.patch_points = section.list(|(at, kind, literal, tag)| {
                    let kind = Numbered::from_numbers(kind)?;
                    Ok(PatchPoint::new(at, kind, literal, tag))
                })?;
            }
            UNWIND_STEPS => {
                parts.unwind_steps =
                    section.list(|(at, step)| Ok((at, Numbered::from_numbers(step)?)))?;
            }
            NAMES => parts.symbols = section.list(Ok)?,
            COMMENTS => {
                parts.comments =
                    section.list(|(at, text): (_, &str)| Ok(Comment::new(at, text)))?;
            }
            FILES => self.files = section.list(Ok)?,
            LINES => {
                parts.source_positions = section.list(|(start, end, file, line)| {
                    self.file_indices.push(file);
                    Ok(SourceLine::new(start..end, "", line))
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_target(&mut self, mut section: Section<'_>) -> Result<(), CacheError> {
        let (platform, alignment, features): (_, _, u64) = section.next()?;
        self.parts.platform = Numbered::from_numbers(platform)?;
        self.parts.alignment = alignment;
        for _ in 0..features {
            self.parts.features = self.parts.features.union(feature_named(section.next()?)?);
        }
        match section.content {
            [] => Ok(()),
            _ => Err(section.malformed("is too long")),
        }
    }

    fn read_stack_maps(&mut self, mut section: Section<'_>) -> Result<(), CacheError> {
        let mut slots = Vec::new();
        while !section.content.is_empty() {
            let (at, full, compressed, count): (_, _, _, u64) = section.next()?;
            slots.clear();
            for _ in 0..count {
                let (offset, size) = section.next()?;
                let size = Numbered::from_numbers(size)?;
                slots.push(StackSlot { offset, size });
            }
            let [full, compressed] = [full, compressed].map(|mask| RegList::from_masks(mask, 0));
            (self.parts.stack_maps).push(StackMap::new(at, full, compressed, &slots));
        }
        Ok(())
    }

    fn finish(self) -> Result<Code, CacheError> {
        let lacks_file = |&index: &u32| index as usize >= self.files.len();
        if let Some(index) = self.file_indices.iter().position(lacks_file) {
            return Err(CacheError::Inconsistent(PartsError::Item {
                list: "source_positions",
                index,
                reason: "there is no such file",
            }));
        }
        let mut code = Code::from_parts(self.parts).map_err(CacheError::Inconsistent)?;
        code.notes.set_files(self.files, &self.file_indices);
        Ok(code)
    }
}

/// The set of just that feature, without those that it depends on.
fn feature_named(name: &str) -> Result<FeatureSet, CacheError> {
    match Feature::ALL.iter().find(|feature| feature.name() == name) {
        Some(&feature) => {
            let needed = FeatureSet::from(feature);
            Ok(needed.difference(needed.without(feature)))
        }
        None => Err(CacheError::Newer(format!("the feature {name:?}"))),
    }
}
