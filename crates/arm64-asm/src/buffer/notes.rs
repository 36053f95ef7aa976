//! What a piece of code carries beside its bytes.

mod fall_through;
mod prefixes;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut, Range};

use fall_through::FallThrough;

use super::Buffer;
use super::data::Paddings;
use crate::code::MarkKind;
use crate::notes::{Adjacency, ExitRequest, Line, MapRequest, Nesting, TrapRequest};
use crate::operand::Label;
use crate::symbols::SymbolTable;
use crate::{
    Code, Comment, ErrorKind, LazyExit, Mark, PatchPoint, Relocation, RelocationKind,
    RelocationTarget, StackMaps, TrapSite, UnwindStep,
};

/// As many as the largest piece of code has instructions.
const MOST_MARK_COPIES: usize = Code::MAX_SIZE / 4;

/// Behind a pointer that is made on the first write, so that small code without any notes is
/// quick to finish, move and drop.
#[derive(Clone, Debug)]
pub(crate) struct Notes(Option<Box<NoteLists>>);

impl Notes {
    #[inline]
    pub const fn new() -> Self {
        Self(None)
    }

    #[inline]
    pub fn clear(&mut self) {
        if let Some(lists) = &mut self.0 {
            lists.clear();
        }
    }

    #[inline]
    pub fn has_lists(&self) -> bool {
        self.0.is_some()
    }
}

impl From<NoteLists> for Notes {
    fn from(lists: NoteLists) -> Self {
        Self(Some(Box::new(lists)))
    }
}

impl Deref for Notes {
    type Target = NoteLists;

    #[inline]
    fn deref(&self) -> &NoteLists {
        static NONE: NoteLists = NoteLists::new();
        self.0.as_deref().unwrap_or(&NONE)
    }
}

impl DerefMut for Notes {
    #[inline]
    fn deref_mut(&mut self) -> &mut NoteLists {
        self.0.get_or_insert_with(NoteLists::boxed)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NoteLists {
    pub alignment: u32,
    pub relocations: Vec<Relocation>,
    pub marks: Vec<Mark>,
    pub comments: Vec<Comment>,
    pub data: Vec<Range<u32>>,
    pub paddings: Paddings,
    pub adjacency: Adjacency,
    /// Each with its label's index, in the order of those.
    pub names: Vec<(u32, String)>,
    pub unwind: Vec<(u32, UnwindStep)>,
    pub nesting: Nesting,
    pub patch_points: Vec<PatchPoint>,
    pub lines: Vec<Line>,
    pub files: Vec<String>,
    pub symbols: SymbolTable,
    pub trap_sites: Vec<TrapSite>,
    /// Empty in finished code.
    pub trap_requests: Vec<TrapRequest>,
    /// Offsets with the indices of their requests. Empty in finished code.
    pub trap_candidates: Vec<(u32, usize)>,
    /// The sites that need no request, each with its label. Empty in finished code.
    pub known_traps: Vec<(u32, Label)>,
    pub stack_maps: StackMaps,
    /// Empty in finished code.
    pub map_requests: Vec<MapRequest>,
    pub lazy_exits: Vec<LazyExit>,
    /// Empty in finished code.
    pub exit_requests: Vec<ExitRequest>,
    /// Empty in finished code.
    pub fall_throughs: Vec<FallThrough>,
    /// The offset of each `movprfx`, and who emitted it.
    pub prefixes: Vec<(u32, &'static core::panic::Location<'static>)>,
}

impl NoteLists {
    #[cold]
    fn boxed() -> Box<Self> {
        Box::new(Self::new())
    }

    pub const fn new() -> Self {
        Self {
            alignment: 4,
            relocations: Vec::new(),
            marks: Vec::new(),
            comments: Vec::new(),
            data: Vec::new(),
            paddings: Paddings::new(),
            adjacency: Adjacency::NONE,
            names: Vec::new(),
            unwind: Vec::new(),
            nesting: Nesting::OUTSIDE,
            patch_points: Vec::new(),
            lines: Vec::new(),
            files: Vec::new(),
            symbols: SymbolTable::new(),
            trap_sites: Vec::new(),
            trap_requests: Vec::new(),
            trap_candidates: Vec::new(),
            known_traps: Vec::new(),
            stack_maps: StackMaps::new(),
            map_requests: Vec::new(),
            lazy_exits: Vec::new(),
            exit_requests: Vec::new(),
            fall_throughs: Vec::new(),
            prefixes: Vec::new(),
        }
    }

    fn clear(&mut self) {
        self.alignment = 4;
        self.relocations.clear();
        self.marks.clear();
        self.comments.clear();
        self.data.clear();
        self.paddings.clear();
        self.adjacency = Adjacency::NONE;
        self.names.clear();
        self.unwind.clear();
        self.nesting = Nesting::OUTSIDE;
        self.patch_points.clear();
        self.lines.clear();
        self.files.clear();
        self.symbols.clear();
        self.trap_sites.clear();
        self.trap_requests.clear();
        self.trap_candidates.clear();
        self.known_traps.clear();
        self.stack_maps.clear();
        self.map_requests.clear();
        self.lazy_exits.clear();
        self.exit_requests.clear();
        self.fall_throughs.clear();
        self.prefixes.clear();
    }
}

/// What was waiting for the next instruction, while something else is placed before that.
#[derive(Debug)]
#[must_use]
pub struct Detached {
    start: u32,
    first_mark: usize,
    first_comment: usize,
}

impl Buffer {
    /// A new label with a name.
    pub fn named_label(&mut self, name: String) -> Label {
        self.notes
            .names
            .push((self.labels.bindings.len() as u32, name));
        self.label()
    }

    /// How an error calls the label of this index.
    pub(super) fn label_name(&self, index: u32) -> String {
        match self
            .notes
            .names
            .binary_search_by_key(&index, |(index, _)| *index)
        {
            Ok(place) => format!("the label {:?}", self.notes.names[place].1),
            Err(_) => format!("label {index}"),
        }
    }

    /// Marks the next instruction.
    #[inline]
    pub fn mark(&mut self, tag: u64) {
        self.add_mark(MarkKind::User, tag);
    }

    #[inline]
    pub(crate) fn add_mark(&mut self, kind: MarkKind, tag: u64) {
        let offset = self.cursor();
        self.notes.marks.push(Mark { offset, tag, kind });
    }

    /// Attaches a comment to the next instruction.
    pub fn comment(&mut self, text: String) {
        let offset = self.cursor();
        self.notes.comments.push(Comment { offset, text });
    }

    /// Notes that the bytes at `offset` depend on where the code is placed.
    pub fn add_relocation(&mut self, offset: u32, kind: RelocationKind, target: RelocationTarget) {
        self.notes.relocations.push(Relocation {
            offset,
            kind,
            target,
        });
    }

    /// The index of the first mark that waits for the next instruction.
    #[inline]
    pub fn waiting_marks(&self) -> usize {
        let (marks, cursor) = (&self.notes.marks, self.cursor());
        match marks.last() {
            Some(last) if last.offset == cursor => marks.partition_point(|m| m.offset < cursor),
            _ => marks.len(),
        }
    }

    /// Whether there is a mark of this index.
    #[inline]
    pub fn has_mark(&self, index: usize) -> bool {
        index < self.notes.marks.len()
    }

    /// Makes the marks that were waiting at the index `first` wait for the next instruction again.
    /// A macro uses it to pass them to its one access or call.
    #[inline]
    pub fn move_marks(&mut self, first: usize) {
        let cursor = self.cursor();
        if (self.notes.marks.get(first)).is_some_and(|mark| mark.offset != cursor) {
            self.place_marks(first, &[cursor]);
        }
    }

    /// Takes out the marks that were waiting at the index `first`, for an instruction that is
    /// emitted much later.
    pub fn take_marks(&mut self, first: usize) -> Vec<Mark> {
        self.move_marks(first);
        match self.has_mark(first) {
            true => self.notes.marks.split_off(first),
            false => Vec::new(),
        }
    }

    /// Makes the marks that were taken out wait for the next instruction.
    pub fn put_marks(&mut self, marks: Vec<Mark>) {
        let offset = self.cursor();
        (self.notes.marks).extend(marks.into_iter().map(|mark| Mark { offset, ..mark }));
    }

    /// Leaves the marks that were waiting at the index `first` where they are, and gives the next
    /// instruction copies of them.
    #[track_caller]
    pub fn repeat_marks(&mut self, first: usize) {
        let cursor = self.cursor();
        if let Some(&Mark { offset, .. }) =
            self.notes.marks.get(first).filter(|m| m.offset < cursor)
        {
            self.place_marks(first, &[offset, cursor]);
        }
    }

    /// Puts the marks that were waiting at the index `first` on each of `offsets`, which ascend.
    /// This replaces any copies that an inner macro has made of them.
    #[inline(never)]
    #[track_caller]
    pub fn place_marks(&mut self, first: usize, offsets: &[u32]) {
        let (Some(&Mark { offset, .. }), [nearest, others @ ..]) =
            (self.notes.marks.get(first), offsets)
        else {
            return;
        };
        let end = self.notes.marks.partition_point(|m| m.offset <= offset);
        if (end - first).saturating_mul(others.len()) > MOST_MARK_COPIES {
            let (marks, accesses) = (end - first, offsets.len());
            return self.fail(
                ErrorKind::TooLarge,
                format_args!(
                    "{marks} marks on each of {accesses} accesses pass the limit of 2^25 for one macro"
                ),
            );
        }
        let NoteLists {
            marks,
            trap_requests,
            ..
        } = &mut *self.notes;
        marks.truncate(end);
        for mark in &mut marks[first..] {
            mark.offset = *nearest;
            if mark.kind == MarkKind::TrapSite {
                trap_requests[mark.tag as usize].reach(*others.last().unwrap_or(nearest));
            }
        }
        for &offset in others {
            for index in first..end {
                let mark = marks[index];
                marks.push(Mark { offset, ..mark });
            }
        }
    }

    /// The offset and the word of each instruction from `start` to the cursor. Data is left out.
    pub fn instructions_from(&self, start: u32) -> impl Iterator<Item = (u32, u32)> {
        let offsets = (start.next_multiple_of(4)..self.cursor()).step_by(4);
        offsets.filter_map(|at| Some((at, self.instruction_at(at)?)))
    }

    /// The instruction that starts at the offset `at`, if one does.
    pub fn instruction_at(&self, at: u32) -> Option<u32> {
        let data = &self.notes.data;
        // Mostly all data comes after the code.
        let next = (data.first().filter(|first| at < first.end))
            .or_else(|| data.get(data.partition_point(|range| range.end <= at)));
        let is_code = at % 4 == 0 && next.is_none_or(|range| at < range.start);
        let word = self.words().get(at as usize / 4).filter(|_| is_code)?;
        Some(u32::from_le_bytes(*word))
    }

    /// Passes the marks of instructions on to those that have taken their place. Each pair has the
    /// old offset and the new one, in the order of the old.
    pub fn redirect_marks(&mut self, moves: &[(u32, u32)]) {
        let marks = &mut self.notes.marks;
        for mark in marks.iter_mut() {
            if let Ok(index) = moves.binary_search_by_key(&mark.offset, |&(from, _)| from) {
                mark.offset = moves[index].1;
            }
        }
        marks.sort_by_key(|mark| mark.offset);
    }

    /// Takes up the labels, marks and comments at the cursor.
    pub fn detach(&mut self) -> Detached {
        self.detach_labels();
        let comments = &self.notes.comments;
        let first_comment = comments.partition_point(|comment| comment.offset < self.cursor());
        Detached {
            start: self.cursor(),
            first_mark: self.waiting_marks(),
            first_comment,
        }
    }

    /// Puts them down at the cursor.
    #[track_caller]
    pub fn attach(&mut self, detached: Detached) {
        self.note_insertion(detached.start);
        self.attach_labels();
        self.move_marks(detached.first_mark);
        let cursor = self.cursor();
        if (self.notes.comments.get(detached.first_comment)).is_some_and(|c| c.offset != cursor) {
            for comment in &mut self.notes.comments[detached.first_comment..] {
                comment.offset = cursor;
            }
        }
    }
}
