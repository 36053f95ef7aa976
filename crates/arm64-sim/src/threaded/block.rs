//! Blocks: how they are put together, and what is known of each.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use super::node::{Cursor, Unit};
use super::operation::{Destructor, Operation};
use crate::cpu::{Mask, Usage};

/// How far a block goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    /// To a branch, or as far as it can.
    Whole,
    /// One instruction, for a slow step.
    Single,
}

/// A block that is being decoded.
pub(crate) struct Draft {
    start: u64,
    /// A bit for each kind of indirect branch that may land here.
    pub landing_pad: u8,
    details: Details,
    operations: Vec<Operation>,
    /// The units that the operations take.
    size: usize,
}

/// What a run needs of a block. Its nodes follow.
#[repr(C, align(16))]
pub(super) struct Header {
    details: Option<Box<Details>>,
    pub start: u64,
    /// The alerts that keep a branch from entering: a [`Mask`].
    pub watches: Cell<u64>,
    /// The number of instructions.
    pub length: u32,
    pub landing_pad: u8,
}

#[derive(Default)]
struct Details {
    /// The start of the executable region.
    region: u64,
    /// The registers that it uses before it has overwritten them: a [`Mask`].
    needs: u64,
    /// As in [`Usage`].
    touches: u64,
    /// The units that the hooks on the block take, before the first instruction's nodes.
    prologue: usize,
    ends_with_branch: bool,
    instructions: Vec<Summary>,
    /// Each with the offset of its node.
    destructors: Vec<(usize, Destructor)>,
}

/// The block up to and with one instruction.
#[derive(Clone, Copy, Default)]
struct Summary {
    /// The offset after the instruction's nodes, in units.
    end: usize,
    /// The registers that have been written without being read: a [`Mask`].
    overwritten: u64,
}

impl Draft {
    /// The most instructions in a block.
    pub const LONGEST: u64 = 32;

    pub fn new(start: u64, region: u64) -> Self {
        Self {
            start,
            landing_pad: 0,
            details: Details {
                region,
                ..Details::default()
            },
            operations: Vec::new(),
            size: 0,
        }
    }

    /// A block that stands for one instruction, which must always take a slow step.
    pub fn slow(start: u64, region: u64) -> Self {
        let mut draft = Self::new(start, region);
        draft.details.needs = Mask::ALWAYS;
        draft.details.instructions.push(Summary::default());
        draft
    }

    pub fn length(&self) -> u64 {
        self.details.instructions.len() as u64
    }

    /// The address after the last instruction.
    pub fn end(&self) -> u64 {
        self.start + 4 * self.length()
    }

    pub fn is_complete(&self) -> bool {
        self.details.ends_with_branch || self.length() == Self::LONGEST
    }

    /// Adds what runs first, unless the block is only continued.
    pub fn set_prologue(&mut self, hook: Operation) {
        self.add_hook(hook);
        self.details.prologue = self.size;
    }

    /// Adds what runs before the next instruction.
    pub fn add_hook(&mut self, hook: Operation) {
        self.size += hook.size();
        self.operations.push(hook);
    }

    pub fn add_instruction(&mut self, operation: Operation, usage: Usage) {
        self.details.ends_with_branch = operation.is_branch();
        self.add_hook(operation);
        let (details, used) = (&mut self.details, usage.uses);
        let overwritten = details.instructions.last().map_or(0, |it| it.overwritten);
        details.needs |= used & !overwritten;
        details.touches |= usage.touches;
        details.instructions.push(Summary {
            end: self.size,
            overwritten: overwritten | usage.writes & !used,
        });
    }

    /// Adds an instruction whose operation does the last one's work too, and cannot fault.
    pub fn fuse_instruction(&mut self, both: Operation, usage: Usage) {
        self.size -= self.operations.pop().map_or(0, |first| first.size());
        if let Some(first) = self.details.instructions.last_mut() {
            first.end = self.size;
        }
        self.add_instruction(both, usage);
    }

    pub(super) fn finish(mut self) -> Owned {
        // A run ends only because each block takes fuel.
        assert!(self.length() > 0);
        if !self.operations.last().is_some_and(Operation::is_branch) {
            self.add_hook(Operation::jump(self.end(), |_| {}));
        }
        let (mut units, mut details) = (Unit::blank(Header::UNITS + self.size), self.details);
        let mut offset = 0;
        for operation in self.operations {
            let size = operation.size();
            let destructor = operation.move_to(&mut units[Header::UNITS + offset..]);
            (details.destructors).extend(destructor.map(|it| (offset, it)));
            offset += size;
        }
        let overwritten = details.instructions.last().map_or(0, |it| it.overwritten);
        let header = Header {
            start: self.start,
            watches: Cell::new(details.needs | overwritten),
            length: details.instructions.len() as u32,
            landing_pad: self.landing_pad,
            details: Some(Box::new(details)),
        };
        let units = Box::into_raw(units);
        // SAFETY: the first units were left for the header.
        unsafe { units.cast::<Header>().write(header) };
        Owned(units)
    }
}

impl Header {
    const UNITS: usize = size_of::<Self>() / size_of::<Unit>();

    /// What stands where there is no block. It cannot be entered, and has no landing pad.
    pub const fn closed() -> *const Self {
        #[repr(transparent)]
        struct Shared(Header);
        // SAFETY: only the headers that a cache owns are ever written.
        unsafe impl Sync for Shared {}
        static CLOSED: Shared = Shared(Header {
            details: None,
            start: u64::MAX,
            watches: Cell::new(Mask::ALWAYS),
            length: u32::MAX,
            landing_pad: 0,
        });
        &raw const CLOSED.0
    }

    #[inline(always)]
    pub fn nodes(block: *const Self) -> Cursor {
        Cursor(block.wrapping_add(1).cast())
    }
}

/// The memory of a block: a header, and nodes.
pub(super) struct Owned(*mut [Unit]);

impl Owned {
    pub fn get(&self) -> Block<'_> {
        Block(self.0.cast(), PhantomData)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let nodes = Header::nodes(self.0.cast()).0;
        // SAFETY: `finish` has leaked the units, and moved the header and these nodes into them.
        unsafe {
            for &(offset, destructor) in &self.get().details().destructors {
                destructor(Cursor(nodes.add(offset)));
            }
            ptr::drop_in_place(self.0.cast::<Header>());
            drop(Box::from_raw(self.0));
        }
    }
}

/// A block of a cache.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a>(*const Header, PhantomData<&'a Header>);

impl<'a> Block<'a> {
    /// # Safety
    ///
    /// `header` must be that of an [`Owned`] that lives for `'a`.
    pub(super) unsafe fn new(header: *const Header) -> Self {
        Self(header, PhantomData)
    }

    pub(super) fn pointer(self) -> *const Header {
        self.0
    }

    fn header(self) -> &'a Header {
        // SAFETY: it lives for `'a`.
        unsafe { &*self.0 }
    }

    fn details(self) -> &'a Details {
        (self.header().details.as_deref()).expect("only the closed block has none")
    }

    pub fn start(self) -> u64 {
        self.header().start
    }

    /// The number of instructions.
    pub fn length(self) -> u64 {
        self.header().length.into()
    }

    /// The start of its executable region.
    pub fn region(self) -> u64 {
        self.details().region
    }

    /// The alerts that concern it: a [`Mask`].
    pub fn watches(self) -> u64 {
        self.header().watches.get()
    }

    /// Those among them that it does not simply end, by overwriting the register.
    pub fn needs(self) -> u64 {
        self.details().needs
    }

    /// What its instructions [touch](Usage::touches).
    pub fn touches(self) -> u64 {
        self.details().touches
    }

    /// The alerts that its first `count` instructions end.
    pub fn overwritten_by(self, count: u64) -> u64 {
        let last = (count as usize).checked_sub(1);
        last.map_or(0, |last| self.details().instructions[last].overwritten)
    }

    pub fn has_prologue(self) -> bool {
        self.details().prologue != 0
    }

    pub fn ends_with_branch(self) -> bool {
        self.details().ends_with_branch
    }

    /// Keeps branches from entering it.
    pub(super) fn close(self) {
        self.header().watches.set(Mask::ALWAYS);
    }

    /// The first node after the prologue.
    pub(super) fn body(self) -> Cursor {
        let nodes = Header::nodes(self.0).0;
        Cursor(nodes.wrapping_add(self.details().prologue))
    }

    /// How many instructions lie before the node at `cursor`.
    pub(super) fn instructions_before(self, cursor: Cursor) -> u64 {
        let offset = (cursor.0.addr() - Header::nodes(self.0).0.addr()) / size_of::<Unit>();
        (self.details().instructions).partition_point(|it| it.end <= offset) as u64
    }
}
