//! From an address in installed code to what the code has recorded about it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::shape::{FrameShape, Shapes};
use crate::{Code, LazyExit, Mark, StackMap, StackMaps, TrapSite};

/// What a loader keeps of a [`Code`] to look up addresses in it: its symbols, marks, source
/// positions, trap sites, stack maps, lazy exits and the shapes of its frames.
#[derive(Debug)]
pub struct CodeMap {
    // The lists are in the order of the offsets.
    size: usize,
    symbols: Box<[(usize, Box<str>)]>,
    marks: Box<[Mark]>,
    lines: Box<[Line]>,
    files: Box<[Box<str>]>,
    trap_sites: Box<[TrapSite]>,
    stack_maps: StackMaps,
    shapes: Shapes,
    lazy_exits: Box<[LazyExit]>,
    /// The same, in the order of the exits.
    calls_by_exit: Box<[LazyExit]>,
}

#[derive(Debug)]
struct Line {
    range: Range<u32>,
    file: u32,
    number: u32,
}

impl CodeMap {
    /// A copy of what `code` has recorded.
    #[inline] // So that only a loader compiles it, with its sorts and its map.
    pub fn of(code: &Code) -> Arc<Self> {
        // The last of the names at an offset is the one that is found, so exports come last.
        let symbols = code.symbols().chain(code.exports());
        let mut symbols = Vec::from_iter(symbols.map(|it| (it.offset(), it.name().into())));
        symbols.sort_by_key(|&(offset, _)| offset);

        let (mut files, mut indices) = (Vec::new(), BTreeMap::new());
        let lines = code.source_positions().map(|position| Line {
            range: position.range().start as u32..position.range().end as u32,
            file: *indices.entry(position.file()).or_insert_with(|| {
                files.push(position.file().into());
                files.len() as u32 - 1
            }),
            number: position.line(),
        });
        let mut calls_by_exit = Box::<[LazyExit]>::from(code.lazy_exits());
        calls_by_exit.sort_unstable_by_key(|it| it.exit());
        Arc::new(Self {
            size: code.bytes().len(),
            symbols: symbols.into(),
            marks: code.marks().into(),
            lines: lines.collect(),
            files: files.into(),
            trap_sites: code.trap_sites().into(),
            stack_maps: code.stack_maps().clone(),
            shapes: Shapes::of(code),
            lazy_exits: code.lazy_exits().into(),
            calls_by_exit,
        })
    }

    /// The code's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where the code goes on, if there is a trap site at `offset`. A signal handler may call this.
    pub fn resume_offset(&self, offset: usize) -> Option<usize> {
        let found = (self.trap_sites).binary_search_by_key(&offset, |site| site.offset());
        Some(self.trap_sites[found.ok()?].resume())
    }

    /// The location of `pc`, if that is in the code that was installed at `start`.
    pub fn locate(self: &Arc<Self>, start: u64, pc: u64) -> Option<Location> {
        (pc.checked_sub(start)? < self.size as u64).then(|| Location {
            map: Arc::clone(self),
            start,
            pc,
        })
    }
}

/// An address in installed code, with what the code has recorded about it.
///
/// It stays valid after the code is freed. It prints as `0x7f001008 <spill+0x4> (parse.js:42)`.
#[derive(Clone)]
pub struct Location {
    map: Arc<CodeMap>,
    start: u64,
    pc: u64,
}

impl Location {
    /// The address.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// The addresses of the installed function, which is one whole [`Code`].
    pub fn function(&self) -> Range<u64> {
        self.start..self.start + self.map.size as u64
    }

    /// How many bytes into the function this is.
    pub fn offset(&self) -> usize {
        (self.pc - self.start) as usize
    }

    /// The nearest named or exported label at or before this, and the distance from it.
    pub fn symbol(&self) -> Option<(&str, usize)> {
        let (symbols, offset) = (&self.map.symbols, self.offset());
        let (start, name) = symbols[..symbols.partition_point(|it| it.0 <= offset)].last()?;
        Some((name, offset - start))
    }

    /// The marks of the instruction here.
    pub fn marks(&self) -> &[Mark] {
        let (marks, offset) = (self.function_marks(), self.offset());
        let rest = &marks[marks.partition_point(|mark| mark.offset() < offset)..];
        &rest[..rest.partition_point(|mark| mark.offset() == offset)]
    }

    /// All the marks of the function, in order.
    pub fn function_marks(&self) -> &[Mark] {
        &self.map.marks
    }

    /// The stack map of the call here, or of the [one that this stands for](Self::original_call).
    pub fn stack_map(&self) -> Option<StackMap<'_>> {
        self.map.stack_maps.at(self.call_offset())
    }

    /// The address of the [lazy exit](LazyExit) of the same call.
    pub fn lazy_exit(&self) -> Option<u64> {
        let exits = &self.map.lazy_exits;
        let found = exits.binary_search_by_key(&self.call_offset(), |it| it.call());
        Some(self.start + exits[found.ok()?].exit() as u64)
    }

    /// If a [lazy exit](LazyExit) comes next, the call that it belongs to, and otherwise this. So
    /// a return address less 4 leads to the call's marks even after it has been redirected.
    pub fn original_call(&self) -> Self {
        Self {
            pc: self.start + self.call_offset() as u64,
            ..self.clone()
        }
    }

    fn call_offset(&self) -> usize {
        let (calls, offset) = (&self.map.calls_by_exit, self.offset());
        let found = calls.binary_search_by_key(&(offset + 4), |it| it.exit());
        found.map_or(offset, |index| calls[index].call())
    }

    /// What the frame here holds of its caller, if the unwind steps describe a complete frame.
    pub fn frame(&self) -> Option<&FrameShape> {
        self.map.shapes.at(self.offset())
    }

    /// The file and the line; see [`Emitter::source_position`](crate::Emitter::source_position).
    pub fn source_position(&self) -> Option<(&str, u32)> {
        let (lines, offset) = (&self.map.lines, self.offset() as u32);
        let line = lines.get(lines.partition_point(|line| line.range.end <= offset))?;
        (line.range.contains(&offset)).then(|| (&*self.map.files[line.file as usize], line.number))
    }
}

impl fmt::Display for Location {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.pc)?;
        if let Some((name, distance)) = self.symbol() {
            write!(f, " <{}+{distance:#x}>", name.escape_debug())?;
        }
        match self.source_position() {
            Some((file, line)) => write!(f, " ({}:{line})", file.replace(char::is_control, "?")),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Location {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({self})")
    }
}
