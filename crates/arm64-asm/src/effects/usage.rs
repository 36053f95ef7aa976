//! The table's effects as data, and how they are applied to a word.

use super::registers::{GENERAL, OTHERS, SCALABLE, VECTOR};
use super::{Effects, Flow, MemoryAccess, RegisterSet, Role};
use crate::Reference;
use crate::codec::Number;
use crate::generated::effects::{OUTLINES, ROLES, TREE, USAGES};
use crate::operand::Element;
use crate::table::Encoding;

/// Effects in terms of a word's fields. Many encodings share one.
pub struct Usage {
    pub fields: &'static [Field],
    /// The registers that no field chooses, as the words of a [`RegisterSet`].
    pub reads: [u32; 4],
    pub writes: [u32; 4],
    pub memory: Option<MemoryAccess>,
    pub addressing: Option<&'static Addressing>,
    pub flow: Flow,
    pub reference: Option<Reference>,
    pub merges: bool,
    pub prefix: Prefix,
    /// The operands' roles, where these words differ in them from the rest of their encoding.
    pub roles: Option<&'static [Role]>,
}

/// An instruction's part in a pair with `movprfx`. The element is that of its governing predicate,
/// if it has one.
pub enum Prefix {
    No,
    Is(Option<Element>),
    Takes(Option<Element>),
}

pub enum Bank {
    /// General registers, where 31 is the zero register.
    X,
    /// General registers, where 31 is sp.
    XOrSp,
    V,
    Z,
    P,
}

pub enum Access {
    Read,
    Write,
    ReadWrite,
}

/// The field of a register or a list, in a shape that is applied without a branch.
pub struct Field {
    /// Masks that put the registers' bits in the right word of the right set.
    reads: [u32; 4],
    writes: [u32; 4],
    /// A bit for each member of the list that starts at register 0.
    members: u32,
    /// The number is the sum of these: the word rotated to the right, under a mask.
    runs: [(u8, u8); 2],
}

impl Field {
    /// `first` is the register that a field of zeros names.
    pub const fn new(
        bank: Bank,
        access: Access,
        runs: [(u8, u8); 2],
        first: u32,
        members: u32,
    ) -> Self {
        let (word, registers, members) = match bank {
            Bank::X => (GENERAL, u32::MAX >> 1, members),
            Bank::XOrSp => (GENERAL, u32::MAX, members),
            Bank::V => (VECTOR, u32::MAX, members),
            Bank::Z => (SCALABLE, u32::MAX, members),
            // The copy makes a list wrap around after p15.
            Bank::P => (OTHERS, 0xffff, members | members << 16),
        };
        let mut masks = [0; 4];
        masks[word] = registers;
        let (reads, writes) = match access {
            Access::Read => (masks, [0; 4]),
            Access::Write => ([0; 4], masks),
            Access::ReadWrite => (masks, masks),
        };
        Self {
            reads,
            writes,
            members: members.rotate_left(first),
            runs,
        }
    }

    /// How many registers it names.
    pub(super) fn count(&self) -> u32 {
        let is_predicate = self.reads[OTHERS] | self.writes[OTHERS] != 0;
        self.members.count_ones() >> u32::from(is_predicate)
    }

    /// Whether it is one register, and any of 32.
    #[inline]
    pub(super) fn is_free(&self) -> bool {
        self.members == 1 && self.runs[0].1 | self.runs[1].1 == 31
    }

    #[inline(always)]
    fn registers(&self, word: u32) -> u32 {
        let run = |(rotation, mask): (u8, u8)| word.rotate_right(rotation.into()) & u32::from(mask);
        (self.members).rotate_left(run(self.runs[0]) | run(self.runs[1]))
    }
}

/// How an address differs from its base, the general register in bits 5 to 9.
pub struct Addressing {
    /// What is added, if that is a constant number of bytes.
    pub offset: Option<Number>,
    pub writeback: Writeback,
}

/// Whether the sum goes back to the base, and if so whether before or after the access.
pub enum Writeback {
    None,
    Before,
    After,
}

/// Where an instruction accesses memory, from a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BasedAccess {
    /// The register's number, where 31 is sp.
    pub base: u8,
    /// The access's distance from the base as it was before, if that is a constant.
    pub offset: Option<i64>,
    /// What is added to the base, if that is a constant.
    pub step: Option<i64>,
}

impl Usage {
    #[inline(always)]
    fn apply(&'static self, word: u32, roles: &'static [Role]) -> Effects {
        let fields = self.fields.iter();
        self.with(fields.map(|field| (field, field.registers(word))), roles)
    }

    /// The effects where each field names these registers.
    #[inline(always)]
    fn with<'a>(
        &'static self,
        fields: impl Iterator<Item = (&'a Field, u32)>,
        roles: &'static [Role],
    ) -> Effects {
        let (mut reads, mut writes) = (self.reads, self.writes);
        for (field, registers) in fields {
            for index in 0..4 {
                reads[index] |= registers & field.reads[index];
                writes[index] |= registers & field.writes[index];
            }
        }
        Effects {
            reads: RegisterSet(reads),
            writes: RegisterSet(writes),
            usage: self,
            roles,
        }
    }

    /// The registers of the fields that are only read.
    pub(super) fn sources(&self, word: u32) -> RegisterSet {
        let sources = self.fields.iter().filter(|field| field.writes == [0; 4]);
        sources.fold(RegisterSet::EMPTY, |set, field| {
            set | RegisterSet(field.reads.map(|mask| mask & field.registers(word)))
        })
    }
}

/// A usage with exactly three fields of one register each. The processor mispredicts the end of a
/// loop over the fields, unless a branch on the kind of instruction has come before.
#[expect(missing_debug_implementations, reason = "a usage has none")]
pub struct UnrolledUsage {
    usage: &'static Usage,
    roles: &'static [Role],
    fields: [&'static Field; 3],
}

impl UnrolledUsage {
    /// That of an encoding, if it is so simple.
    pub const fn of(encoding: &Encoding) -> Option<Self> {
        const NONE: Field = Field {
            reads: [0; 4],
            writes: [0; 4],
            members: 0,
            runs: [(0, 0); 2],
        };
        if encoding.usage as usize >= USAGES.len() {
            return None;
        }
        let usage = &USAGES[encoding.usage as usize];
        let (mut fields, mut index) = ([&NONE; 3], 0);
        while index < usage.fields.len() {
            let field = &usage.fields[index];
            if index == 3 || !matches!((field.members, field.runs), (1, [(_, 31), (_, 0)])) {
                return None;
            }
            fields[index] = field;
            index += 1;
        }
        Some(Self {
            usage,
            roles: encoding.roles(),
            fields,
        })
    }

    /// As [`Encoding::effects`].
    #[inline(always)]
    pub fn effects(&self, word: u32) -> Effects {
        let register = |field: &Field| 1_u32.rotate_left(word.rotate_right(field.runs[0].0.into()));
        let fields = self.fields.iter().map(|&field| (field, register(field)));
        self.usage.with(fields, self.roles)
    }
}

/// Walks the generated tree. A node is the field's `width << 8 | lsb`, and then an entry for each
/// of the field's values: the index of a usage, or `SWITCH` plus that of another node.
#[inline]
pub(super) fn usage_of(word: u32) -> &'static Usage {
    const SWITCH: u16 = 0x8000;
    let mut entry = SWITCH;
    while entry >= SWITCH {
        let node = usize::from(entry - SWITCH);
        let [lsb, width] = TREE[node].to_le_bytes();
        entry = TREE[node + 1 + (word >> lsb & ((1 << width) - 1)) as usize];
    }
    &USAGES[usize::from(entry)]
}

/// The effects of a word that has not been decoded, without roles. They mean nothing if the word
/// is no instruction.
#[inline]
pub fn effects_of_word(word: u32) -> Effects {
    usage_of(word).apply(word, &[])
}

/// The field that holds the word's destination, if it has one.
#[inline]
pub fn reference_of_word(word: u32) -> Option<Reference> {
    usage_of(word).reference
}

/// Where `word`, which has these effects, accesses memory, if it does so from a general register.
#[inline]
pub fn based_access(effects: &Effects, word: u32) -> Option<BasedAccess> {
    let addressing = effects.usage.addressing?;
    let added = (addressing.offset.as_ref()).and_then(|number| number.decode(word));
    let (offset, step) = match addressing.writeback {
        Writeback::None => (added, Some(0)),
        Writeback::Before => (added, added),
        Writeback::After => (Some(0), added),
    };
    Some(BasedAccess {
        base: (word >> 5 & 31) as u8,
        offset,
        step,
    })
}

/// The numbers of the register that `word` writes and of the one that it reads, if it makes one
/// address from another: both may be sp, which is 31.
#[inline]
pub fn pointer_sum(effects: &Effects, word: u32) -> Option<(u8, u8)> {
    let find = |mask: fn(&Field) -> u32| {
        let field = (effects.usage.fields.iter()).find(|field| mask(field) == u32::MAX)?;
        Some(field.registers(word).trailing_zeros() as u8)
    };
    let written = find(|field| field.writes[GENERAL]).filter(|_| effects.memory().is_none());
    written.zip(find(|field| field.reads[GENERAL]))
}

/// What all words with the same top bits may do with general registers, for a test that is quicker
/// than [`effects_of_word`].
#[derive(Clone, Copy, Debug)]
pub enum Outline {
    /// Control goes on, and there is no address but that in bits 5 to 9. No general register is
    /// written but that address and the one in bits 0 to 4.
    Plain {
        /// A bit for each number in bits 0 to 4 that may be a general register that is written.
        written: u32,
        /// The same for one in bits 5 to 9 that is read.
        read: u32,
    },
    /// Anything.
    Other,
}

impl Outline {
    /// The lowest of the bits that choose it.
    pub const SHIFT: u32 = 21;
    /// The table adds this where a word may use the flags, or not go on to the next.
    const MATTERS_TO_FLAGS: u8 = 16;

    /// That of the words whose top bits are `index`.
    pub const fn of(index: usize) -> Self {
        // A digit for each field: no register, one that is not sp, or any.
        const MASKS: [u32; 3] = [0, u32::MAX >> 1, u32::MAX];
        match (OUTLINES[index] % Self::MATTERS_TO_FLAGS) as usize {
            digits @ 0..9 => Self::Plain {
                written: MASKS[digits / 3],
                read: MASKS[digits % 3],
            },
            _ => Self::Other,
        }
    }

    /// Whether every instruction with the top bits of `word` goes on to the next, and neither reads
    /// nor writes the flags.
    #[inline]
    pub fn ignores_flags(word: u32) -> bool {
        OUTLINES[word as usize >> Self::SHIFT] < Self::MATTERS_TO_FLAGS
    }
}

impl Encoding {
    /// The effects of `word`, which is of this encoding.
    #[inline]
    pub fn effects(&self, word: u32) -> Effects {
        let (usage, roles) = match USAGES.get(usize::from(self.usage)) {
            Some(usage) => (usage, self.roles()),
            None => {
                let usage = usage_of(word);
                (usage, usage.roles.unwrap_or(self.roles()))
            }
        };
        usage.apply(word, roles)
    }

    /// The part that each operand plays.
    #[inline]
    pub const fn roles(&self) -> &'static [Role] {
        ROLES[self.roles as usize]
    }
}
