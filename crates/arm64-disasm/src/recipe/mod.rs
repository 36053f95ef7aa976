//! Decoding without a branch on the kind of instruction.
//!
//! A processor cannot guess which instruction comes next, and one wrong guess costs it more than
//! all the decoding. So the commonest rows are data for one function. A *recipe* says how to pick a
//! row's operands from a table by their fields, and how to compute the one number that is too wide
//! for a table. The generator derives it from the row's codecs.
//!
//! A caller that goes on to branch on the kind of instruction still pays for one wrong guess.

mod banks;

use arm64_asm::internal::{UnrolledUsage, constant, with_number};
use arm64_asm::operand::{Cond, Destination, Mem, Operand};
pub use banks::{Bank, ENTRIES};
use banks::{OFFSET, OPERANDS, POST_INDEXED, PRE_INDEXED};

use crate::Instruction;
use crate::decode::{Decoded, Decoder, Spelling};
use crate::generated::direct::{RECIPE_OF, RECIPES};
use crate::operands::Operands;
use crate::table::Row;
use crate::text::Template;

/// The most operands that a recipe has. They are aligned to the end, so the last is always last.
pub const PICKS: usize = 3;

/// How to decode the words of one row.
#[repr(align(64))]
pub struct Recipe {
    pub row: Row,
    pub picks: [Pick; PICKS],
    /// How many of the first picks stand for no operand.
    pub unused: u8,
    pub template: Template,
    pub effects: Option<UnrolledUsage>,
    words: Words,
    /// Decodes the other words with the same top bits.
    otherwise: Decoder,
    pub number: Linear,
    /// An address of the last operand's mode for each base.
    addresses: &'static [Mem; 32],
    /// Where the constant, the destination and the address are written.
    indices: [Index; 3],
}

/// What the last operand is. An address has its pick as its base.
#[derive(Clone, Copy)]
pub enum Last {
    Picked,
    Imm,
    Destination,
    Offset,
    PreIndex,
    PostIndex,
}

impl Recipe {
    pub const fn new(
        row: Row,
        stem: &str,
        used: &[Pick],
        last: Last,
        number: Linear,
        words: Words,
        otherwise: Decoder,
    ) -> Self {
        use Index::{End, Start};
        let (mut picks, unused) = ([Pick::NOTHING; PICKS], PICKS - used.len());
        let mut index = unused;
        while index < PICKS {
            picks[index] = used[index - unused];
            index += 1;
        }
        Self {
            effects: UnrolledUsage::of(row.encoding()),
            row,
            picks,
            unused: unused as u8,
            template: Template::new(stem, used, last),
            words,
            otherwise,
            number,
            addresses: match last {
                Last::PreIndex => &PRE_INDEXED,
                Last::PostIndex => &POST_INDEXED,
                _ => &OFFSET,
            },
            indices: match last {
                Last::Picked => [Start, Start, Start],
                Last::Imm => [End, Start, Start],
                Last::Destination => [Start, End, Start],
                Last::Offset | Last::PreIndex | Last::PostIndex => [Start, Start, End],
            },
        }
    }

    /// The instruction in `word`, which is one of its `words`.
    ///
    /// A `match` on the last operand's type would become a jump. So one of each type is written, the
    /// right one to the end and the others to the start, where the first pick then replaces them.
    // The result is filled in place: copying it so soon after those writes would double the time.
    #[inline(always)]
    fn decode(&'static self, word: u32) -> Decoded {
        let blank = Operand::Cond(Cond::Al);
        let mut decoded = Ok(Instruction {
            row: &self.row,
            word,
            operands: Operands::Three([blank, blank, blank]),
            unused: self.unused,
            recipe: Some(self),
        });
        if let Ok(Instruction {
            operands: Operands::Three(operands),
            ..
        }) = &mut decoded
        {
            let [first, second, last] = &self.picks;
            operands[1] = *second.operand(word);
            operands[2] = *last.operand(word);
            let number = self.number.value(word);
            let [imm_at, destination_at, address_at] = &self.indices;
            operands[*imm_at as usize] = Operand::Imm(constant(number));
            operands[*destination_at as usize] =
                Operand::Destination(Destination::Relative(number));
            let address = with_number(self.addresses[last.field(word)], number);
            operands[*address_at as usize] = Operand::Mem(address);
            operands[0] = *first.operand(word);
        }
        decoded
    }
}

/// The decoder of all top bits that have a recipe.
pub fn follow(word: u32, spelling: Spelling) -> Decoded {
    let recipe = &RECIPES[usize::from(RECIPE_OF[spelling as usize][word as usize >> 21])];
    if recipe.words.have(word) {
        recipe.decode(word)
    } else {
        (recipe.otherwise)(word, spelling)
    }
}

/// The words that have one pattern of bits, and not another.
pub struct Words {
    with: (u32, u32),
    except: (u32, u32),
}

impl Words {
    pub const fn with(mask: u32, bits: u32) -> Self {
        Self {
            with: (mask, bits),
            except: (0, !0),
        }
    }

    pub const fn except(self, mask: u32, bits: u32) -> Self {
        let except = (mask, bits);
        Self { except, ..self }
    }

    #[inline(always)]
    fn have(&self, word: u32) -> bool {
        word & self.with.0 == self.with.1 && word & self.except.0 != self.except.1
    }
}

/// An index among the operands that needs no bounds check.
#[derive(Clone, Copy)]
enum Index {
    Start = 0,
    End = PICKS as isize - 1,
}

/// Five bits of a word, which select a member of a bank.
#[derive(Clone, Copy)]
pub struct Pick {
    pub bank: Bank,
    members: &'static [Operand; 32],
    /// Moves the bits to the top of the word, in fewer steps than a shift and a mask take.
    factor: u32,
}

impl Pick {
    pub const NOTHING: Self = Self::new(Bank::Nothing, 0);

    pub const fn new(bank: Bank, lsb: u32) -> Self {
        let factor = 1 << (27 - lsb);
        let members = &OPERANDS.0[bank as usize / 32];
        Self {
            bank,
            members,
            factor,
        }
    }

    #[inline(always)]
    fn field(&self, word: u32) -> usize {
        word.wrapping_mul(self.factor) as usize >> 27
    }

    #[inline(always)]
    fn operand(&self, word: u32) -> &'static Operand {
        &self.members[self.field(word)]
    }

    /// Its index in the table of all banks.
    #[inline(always)]
    pub fn entry(&self, word: u32) -> usize {
        self.bank as usize + self.field(word)
    }
}

/// The number `field * scale + offset`.
#[derive(Clone, Copy)]
pub struct Linear {
    lsb: u8,
    mask: u32,
    /// Flipping a signed field's highest bit adds that bit's value, which `offset` takes off again.
    sign: u32,
    scale: i64,
    offset: i64,
}

impl Linear {
    pub const ZERO: Self = Self::unsigned(0, 0, 0, 0);

    pub const fn unsigned(lsb: u8, len: u8, scale: i64, offset: i64) -> Self {
        Self {
            lsb,
            mask: (1 << len) - 1,
            sign: 0,
            scale,
            offset,
        }
    }

    pub const fn signed(lsb: u8, len: u8, scale: i64, offset: i64) -> Self {
        let sign = 1 << (len - 1);
        Self {
            sign,
            ..Self::unsigned(
                lsb,
                len,
                scale,
                offset.wrapping_sub(scale.wrapping_mul(sign as i64)),
            )
        }
    }

    #[inline(always)]
    pub fn value(self, word: u32) -> i64 {
        let field = i64::from((word >> self.lsb & self.mask) ^ self.sign);
        // A halfword at the top of a register wraps on the way.
        field.wrapping_mul(self.scale).wrapping_add(self.offset)
    }
}
