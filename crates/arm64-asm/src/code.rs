//! Finished code.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use arm64_cpu::FeatureSet;

use crate::buffer::{Binding, Labels, Notes, Word};
use crate::operand::Label;
use crate::parts::narrow;
use crate::{Platform, Relocation};

/// Finished code, not yet at any address.
///
/// It can be built on any host. [`relocate`](Self::relocate) writes it for the address where it
/// will run; `arm64-jit` does that and makes it executable.
pub struct Code {
    /// The code, and then what was left of the last window.
    pub(crate) words: Vec<Word>,
    pub(crate) len: u32,
    pub(crate) first_label: u64,
    pub(crate) labels: Vec<Binding>,
    pub(crate) features: FeatureSet,
    pub(crate) platform: Platform,
    pub(crate) notes: Notes,
}

static_assertions::assert_impl_all!(Code: Send, Sync);

/// No code, to be filled by `finish_into`.
impl Default for Code {
    #[inline]
    fn default() -> Self {
        Self {
            words: Vec::new(),
            len: 0,
            first_label: 0,
            labels: Vec::new(),
            features: FeatureSet::EMPTY,
            platform: Platform::HOST,
            notes: Notes::new(),
        }
    }
}

// Neither this nor `Debug` is derived, since the rest of the window may be far larger than the code.
impl Clone for Code {
    fn clone(&self) -> Self {
        Self {
            words: self.words[..self.len.div_ceil(4) as usize].to_vec(),
            labels: self.labels.clone(),
            notes: self.notes.clone(),
            ..*self
        }
    }
}

impl fmt::Debug for Code {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code")
            .field("bytes", &format_args!("{:02x?}", self.bytes()))
            .field("features", &self.features)
            .field("platform", &self.platform)
            .field("notes", &*self.notes)
            .finish_non_exhaustive()
    }
}

impl Code {
    /// The limit on one piece of code, 128 MiB: as far as `b` reaches.
    pub const MAX_SIZE: usize = 128 << 20;

    /// The bytes. They are ready to run as they are if there are no
    /// [`relocations`](Self::relocations).
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.words.as_flattened()[..self.len as usize]
    }

    /// What the code's address must be a multiple of: a power of two, at least 4.
    #[inline]
    pub fn alignment(&self) -> usize {
        self.notes.alignment as usize
    }

    /// The features beyond ARMv8.0 that the code needs. Those of feature scopes are left out.
    #[inline]
    pub fn features(&self) -> FeatureSet {
        self.features
    }

    /// The system whose conventions the code was made for.
    #[inline]
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// Where `label` was bound, if it was and is one of this code.
    #[inline]
    pub fn offset_of(&self, label: Label) -> Option<usize> {
        let (_, binding) = Labels::find(self.first_label, &self.labels, label)?;
        Some(binding.bound()? as usize)
    }

    /// The named labels that were bound, in the order in which they were made.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> + Clone {
        self.notes.names.iter().filter_map(|(index, name)| {
            Some(Symbol {
                name,
                offset: self.labels[*index as usize].bound()?,
            })
        })
    }

    /// The places that depend on the code's address or on a symbol's, in order.
    #[inline]
    pub fn relocations(&self) -> &[Relocation] {
        &self.notes.relocations
    }

    /// The marks, in order.
    #[inline]
    pub fn marks(&self) -> &[Mark] {
        &self.notes.marks
    }

    /// The comments, in order.
    pub fn comments(&self) -> &[Comment] {
        &self.notes.comments
    }

    /// The parts that are data rather than instructions, in order.
    pub fn data_ranges(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.notes
            .data
            .iter()
            .map(|range| range.start as usize..range.end as usize)
    }
}

/// A label with a name: one of a [`Code`]'s [`symbols`](Code::symbols) or
/// [`exports`](Code::exports).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol<'a> {
    pub(crate) name: &'a str,
    pub(crate) offset: u32,
}

impl<'a> Symbol<'a> {
    /// The name.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// Where the label is.
    pub fn offset(self) -> usize {
        self.offset as usize
    }
}

/// An instruction under a tag of the user's own; see [`Emitter::mark`](crate::Emitter::mark).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark {
    pub(crate) offset: u32,
    pub(crate) tag: u64,
    pub(crate) kind: MarkKind,
}

/// What travels as a mark. In finished code, all but the user's own have lists of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum MarkKind {
    User,
    TrapSite,
    StackMap,
    LazyExit,
}

impl fmt::Debug for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mark")
            .field("offset", &self.offset)
            .field("tag", &self.tag)
            .finish()
    }
}

impl Mark {
    /// A mark for [`CodeParts`](crate::CodeParts).
    pub fn new(offset: usize, tag: u64) -> Self {
        Self {
            offset: narrow(offset),
            tag,
            kind: MarkKind::User,
        }
    }

    /// Where the instruction is. A call returns to this offset plus 4.
    #[inline]
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// The tag.
    #[inline]
    pub fn tag(self) -> u64 {
        self.tag
    }
}

/// Text for a listing; see [`Emitter::comment`](crate::Emitter::comment).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comment {
    pub(crate) offset: u32,
    pub(crate) text: String,
}

impl Comment {
    /// A comment for [`CodeParts`](crate::CodeParts).
    pub fn new(offset: usize, text: impl Into<String>) -> Self {
        let (offset, text) = (narrow(offset), text.into());
        Self { offset, text }
    }

    /// Where what it describes starts.
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The offsets of a [`Code`]'s labels, for a runtime that installs the code and then drops it.
///
/// ```
/// use arm64_asm::{LabelOffsets, prelude::*};
///
/// let mut asm = Assembler::new(Target::linux());
/// let second_entry = asm.label();
/// asm.nop();
/// asm.bind(second_entry);
/// asm.ret();
/// let offsets = LabelOffsets::of(&asm.finish()?);
/// assert_eq!(offsets.get(second_entry), Some(4));
/// # Ok::<(), arm64_asm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LabelOffsets {
    first: u64,
    bindings: Vec<Binding>,
}

impl LabelOffsets {
    /// Copies the offsets of the labels of `code`.
    #[inline]
    pub fn of(code: &Code) -> Self {
        Self {
            first: code.first_label,
            bindings: code.labels.clone(),
        }
    }

    /// Where `label` was bound, or `None` if it was not or belongs to other code.
    #[inline]
    pub fn get(&self, label: Label) -> Option<usize> {
        let (_, binding) = Labels::find(self.first, &self.bindings, label)?;
        Some(binding.bound()? as usize)
    }
}
