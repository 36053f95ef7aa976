//! A function as it was recorded.
//!
//! - A *variable* is a virtual register, and a *mention* one use of it.
//! - An *item* is one call to the macro assembler, with its operands.
//! - A *unit* is what the allocator takes as one instruction: usually one item. Nothing is put
//!   between the items of a unit, so marks and `movprfx` share that of their instruction.
//! - A *word* is an item that was encoded when it was recorded, but for its register fields.
//! - A *run* is a unit of consecutive words. It has one mention for each of their variables, which
//!   is a read if the first use is one, and a write if any is.
//! - An *edge* is a way in which a unit may go to a label.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::Location;

use arm64_asm::internal::{Form, RegisterBank as Bank, SourceLine};
use arm64_asm::operand::{Label, Operand};
use arm64_asm::{ErrorKind, Feature};
use arm64_masm::MacroAssembler;

use crate::physical::{Physical, Set};
use crate::pins::Resolution;

/// An index or a position that there is not.
pub(crate) const NONE: u32 = u32::MAX;

/// The most variables, and the most items, that a function may have.
pub(crate) const LIMIT: usize = 1 << 24;

/// How far apart the *positions* of items are. An instruction reads and writes at its position. Its
/// edges are one later, and the way on to the next block is two later.
pub(crate) const STRIDE: u32 = 4;

/// An instruction that lacks only the numbers of its virtual registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    /// Its mnemonic, behind a thin pointer.
    pub name: &'static &'static str,
    /// 1 if it writes its first field, or else 0.
    pub results: u8,
    pub bits: u32,
    /// For each field, the index of its mention in the run.
    pub mentions: [u8; 4],
}

impl Word {
    /// The lowest bits of the fields: Rd or Rt, Rn, Rm and Ra.
    pub const SHIFTS: [u8; 4] = [0, 5, 16, 10];
    /// Stands in a field that has no virtual register. A run has fewer mentions.
    pub const UNUSED: u8 = 63;
    /// The most words and notes in a run.
    pub const MOST_ITEMS: usize = 64;

    /// Whether `bits` are in the architecture's group of loads and stores.
    #[inline(always)]
    pub const fn is_access(bits: u32) -> bool {
        bits & 0x0a00_0000 == 0x0800_0000
    }

    /// A bit for each of its mentions.
    #[inline(always)]
    pub fn mask(&self) -> u64 {
        (self.mentions.iter()).fold(0, |mask, &mention| mask | 1 << (mention % 64))
    }
}

/// A range of indices into one of the program's lists.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From `start` to the end of `list`.
    #[inline(always)]
    pub fn rest<T>(start: u32, list: &[T]) -> Self {
        let end = list.len() as u32;
        Self { start, end }
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Its size is a power of two, as it is looked up for every operand.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Variable {
    pub kind: VariableKind,
    /// The unit that first wrote it after the last label, counted in the order of recording.
    pub first_write: u32,
    /// Its mention in the last run that has had one.
    pub mention: u32,
    /// The most bytes that a mention touches.
    pub bytes: u16,
    pub bank: Bank,
    /// Its bank again, unless it is a stack slot or a list.
    pub value_bank: Option<Bank>,
    /// Whether some mention may read a value from before a label.
    pub may_be_global: bool,
}

impl Variable {
    #[inline(always)]
    pub fn new(bank: Bank, kind: VariableKind) -> Self {
        Self {
            kind,
            first_write: 0,
            mention: NONE,
            bytes: 0,
            bank,
            value_bank: (kind == VariableKind::Plain).then_some(bank),
            may_be_global: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableKind {
    Plain,
    Reference {
        is_compressed: bool,
    },
    /// The address of a stack slot that starts so far below x29.
    Slot {
        depth: u32,
        bytes: u32,
    },
    /// It stands for so many of the program's `members`.
    List {
        start: u32,
        count: u32,
    },
}

/// `next` and `until` lie as in a `Life`, so that one move copies both.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Mention {
    pub variable: u32,
    /// After the unit, the position of the value's next read, and the last one that needs it.
    pub next: u32,
    pub until: u32,
    pub flags: u8,
    /// Where the unit has it. A call's is fixed from the start.
    pub register: Physical,
    /// Where the value would best go, if it is written or reloaded.
    pub hint: Physical,
}

impl Mention {
    pub const READ: u8 = 1;
    pub const WRITE: u8 = 2;
    /// It is read only because the write keeps a part.
    pub const PARTIAL: u8 = 4;
    /// Its home is a spill slot, and an edge will need this write there.
    pub const STORE: u8 = 8;
    /// A 32-bit argument or result, whose upper half the convention leaves undefined.
    pub const NARROW: u8 = 16;
    /// What is called. It may stay in any register that the arguments leave alone.
    pub const CALLEE: u8 = 32;

    #[inline(always)]
    pub const fn new(variable: u32, flags: u8) -> Self {
        Self {
            variable,
            next: NONE,
            until: 0,
            flags,
            register: Physical::NONE,
            hint: Physical::NONE,
        }
    }

    #[inline(always)]
    pub const fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub label: Label,
    /// What the unit is given: that label, or the label of moves that lead there.
    pub emitted: Label,
    /// The label's index, until the analysis makes it that of its block.
    pub target: u32,
    pub timing: Timing,
}

/// When an edge is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timing {
    AfterWrites,
    BeforeWrites,
    /// By a fault, and so before the writes.
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unit {
    pub items: Span,
    pub mentions: Span,
    /// In the order of their labels.
    pub edges: Span,
    pub kind: UnitKind,
    /// That of its first item, once the analysis has found it.
    pub position: u32,
    pub flags: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnitKind {
    /// Its variables may be in any registers.
    Plain,
    /// Its items are words, and their marks and trap sites.
    Run,
    /// It copies so many bytes from its second mention to its first.
    Copy(u16),
    /// It has the constraints of this index.
    Constrained(u32),
    /// A call, a return or the entry, with the constraints of this index and fixed registers.
    Fixed(u32),
    /// It binds the label of this index.
    Bind(u32),
    /// It emits no code, as a comment does not.
    Note,
    /// It only begins a block.
    Split,
    /// It sets its variable to no particular value.
    Undefined,
    /// No path may arrive here: it is data, or the end of the function or of cold code.
    Barrier,
}

impl Unit {
    /// It writes before it has read everything, so no result may take a source's register.
    pub const EARLY: u8 = 1;
    /// Execution does not go on to the next unit.
    pub const ENDS: u8 = 2;
    /// It is a `b`.
    pub const JUMP: u8 = 4;
    pub const CALL: u8 = 8;
    pub const EXCLUSIVE_LOAD: u8 = 16;
    pub const EXCLUSIVE_STORE: u8 = 32;
    /// The allocator has made its last item needless.
    pub const ELIDED: u8 = 64;
    /// The allocator has found that no path arrives at it.
    pub const DEAD: u8 = 128;

    #[inline(always)]
    pub const fn last_position(&self) -> u32 {
        self.position + STRIDE * (self.items.end - self.items.start - 1)
    }

    #[inline(always)]
    pub const fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Constraints {
    pub groups: Span,
    /// Registers that it overwrites, and that none of its operands may have.
    pub clobbered: Set,
    /// Registers that it overwrites after it has read its operands. If there are any, it also
    /// overwrites all but the low 64 bits of every vector register.
    pub lost: Set,
    /// The registers whose values are needed afterwards, once they are allocated.
    pub live: Set,
    /// Its stack map among the allocation's `references`.
    pub references: Span,
}

/// Variables that must be in evenly spaced registers, or one that may be only in some.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub members: [u32; Self::LONGEST],
    pub count: u8,
    pub stride: u8,
    pub bank: Bank,
    /// A bit for each number that the first may have.
    pub starts: u32,
}

impl Group {
    /// `ld64b` has eight registers.
    pub const LONGEST: usize = 8;

    pub fn members(&self) -> &[u32] {
        &self.members[..self.count.into()]
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    pub op: Op,
    pub operands: Span,
    pub location: &'static Location<'static>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Form(&'static Form),
    Word(Word),
    Widened(&'static Widened),
    /// The same, with an address that counts from sp as it was on entry.
    Incoming(&'static Widened),
    /// An index into the program's `closures`.
    Closure(u32),
    Call,
    TailCall,
    Return,
    Bind(Label),
    Mark(u64),
    TrapSite(Label),
    /// A trap site that leads to a dead end, and is the only note of a word that loads or stores.
    Guard(Label),
    Source(SourceLine),
    /// An index into the program's `comments`.
    Comment(u32),
    /// The features that open scopes allow, among the program's `features`.
    Features(Span),
    /// It emits nothing, and has this name in listings.
    Nothing(&'static str),
}

/// A method of the macro assembler whose arguments are all operands.
#[derive(Debug)]
pub(crate) struct Widened {
    pub name: &'static str,
    /// How many of the first operands it writes.
    pub results: usize,
    pub emit: fn(&mut MacroAssembler, &[Operand]),
}

pub(crate) type Emit = Box<dyn FnOnce(&mut MacroAssembler, &mut Resolution<'_>) + Send>;

/// Any other call to the macro assembler.
pub(crate) struct Closure {
    pub name: &'static str,
    /// Until it has run.
    pub emit: Option<Emit>,
    /// Whether a user wrote it, so that its code must be checked.
    pub is_users: bool,
    pub makes_stack_maps: bool,
}

impl core::fmt::Debug for Closure {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.name)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelUse {
    /// Its block, once the analysis has found that.
    pub block: u32,
    pub is_bound: bool,
    pub is_target: bool,
    /// Whether it is that of a trap stub, from which no path leads on.
    pub is_dead_end: bool,
}

/// Why a function cannot be allocated, and the position that shows it.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub kind: ErrorKind,
    pub position: u32,
    pub message: String,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    /// The code of variable 0.
    pub first_code: u32,
    pub variables: Vec<Variable>,
    pub members: Vec<u32>,
    /// Once the function is finished, the cold ones follow from `first_cold` on.
    pub units: Vec<Unit>,
    pub first_cold: u32,
    pub items: Vec<Item>,
    pub operands: Vec<Operand>,
    pub mentions: Vec<Mention>,
    pub edges: Vec<Edge>,
    pub constraints: Vec<Constraints>,
    pub groups: Vec<Group>,
    pub closures: Vec<Closure>,
    pub comments: Vec<String>,
    pub features: Vec<Feature>,
    /// By the label's index. It ends with the last that is in use.
    pub labels: Vec<LabelUse>,
    /// The physical registers that it reads or writes itself.
    pub named: Set,
    /// Those that it writes, or lets a callee overwrite.
    pub written: Set,
    pub slot_bytes: u32,
    pub outgoing_bytes: u32,
    pub needs_frame: bool,
    pub has_references: bool,
    pub has_exclusive: bool,
    /// Whether it has code that the macro assembler must follow: pinned code, a word given to
    /// `inst`, or a change of the streaming mode.
    pub needs_following: bool,
}

impl Program {
    /// Forgets the function, and keeps the memory.
    pub fn clear(&mut self) {
        self.variables.clear();
        self.members.clear();
        self.units.clear();
        self.items.clear();
        self.operands.clear();
        self.mentions.clear();
        self.edges.clear();
        self.constraints.clear();
        self.groups.clear();
        self.closures.clear();
        self.comments.clear();
        self.features.clear();
        self.labels.clear();
        (self.named, self.written) = (Set::EMPTY, Set::EMPTY);
        (self.slot_bytes, self.outgoing_bytes) = (0, 0);
        (self.needs_frame, self.has_references, self.has_exclusive) = (false, false, false);
        self.needs_following = false;
    }

    pub fn label_mut(&mut self, index: u32) -> &mut LabelUse {
        const UNUSED: LabelUse = LabelUse {
            block: NONE,
            is_bound: false,
            is_target: false,
            is_dead_end: false,
        };
        if self.labels.len() <= index as usize {
            self.labels.resize(index as usize + 1, UNUSED);
        }
        &mut self.labels[index as usize]
    }

    fn unit_at(&self, position: u32) -> &Unit {
        &self.units[self.units.partition_point(|it| it.position <= position) - 1]
    }

    /// The position of the first instruction that names `variable` in the unit at `position`.
    pub fn first_use(&self, variable: u32, position: u32) -> u32 {
        let unit = self.unit_at(position);
        let mentions = &self.mentions[unit.mentions.range()];
        let is_it = |&index: &u8| {
            (mentions.get(usize::from(index))).is_some_and(|it| it.variable == variable)
        };
        let has_it = |it: &Item| matches!(it.op, Op::Word(word) if word.mentions.iter().any(is_it));
        let item = self.items[unit.items.range()].iter().position(has_it);
        position + STRIDE * item.unwrap_or(0) as u32
    }

    /// The source position that is in force at `position`.
    pub fn source_at(&self, position: u32) -> SourceLine {
        let units = &self.units[..self.units.partition_point(|it| it.position <= position)];
        let items = units
            .iter()
            .flat_map(|unit| &self.items[unit.items.range()]);
        let source = items.rev().find_map(|item| match item.op {
            Op::Source(source) => Some(source),
            _ => None,
        });
        source.unwrap_or(SourceLine::NONE)
    }

    /// The line that asked for the instruction at `position`.
    pub fn location(&self, position: u32) -> &'static Location<'static> {
        let unit = self.unit_at(position);
        let item = match unit.kind {
            UnitKind::Run => unit.items.start + (position - unit.position) / STRIDE,
            _ => unit.items.end - 1,
        };
        self.items[item as usize].location
    }
}
