//! What a specifier such as `:lo12:` asks for in each kind of instruction, and filling that in.
//!
//! The numbers are those of Arm's "ELF for the Arm 64-bit Architecture".

use std::ops::RangeInclusive;

use arm64_asm::Reference;
use arm64_object::RelocationKind::{self, *};

use super::fixup::Field;
use crate::syntax::{Cursor, Diagnostic, Specifier, Suffix};

/// `ldr x0, :got:name`
pub const GOT_LITERAL: RelocationKind = Elf(309);
/// `R_AARCH64_NONE` changes no bytes, but a linker that keeps its section keeps its symbol's too.
pub const KEEPS_SYMBOL: RelocationKind = Elf(0);

const ABSOLUTE_MOVES: RangeInclusive<u16> = 263..=272;
const RELATIVE_MOVES: RangeInclusive<u16> = 287..=293;

/// The specifiers of `movz`, `movn` and `movk`. The digit after `_g` says which 16 bits they take.
#[rustfmt::skip]
const MOVES: [(&str, u16); 35] = [
    ("abs_g0", 263), ("abs_g0_nc", 264), ("abs_g1", 265), ("abs_g1_nc", 266), ("abs_g2", 267),
    ("abs_g2_nc", 268), ("abs_g3", 269), ("abs_g0_s", 270), ("abs_g1_s", 271), ("abs_g2_s", 272),
    ("prel_g0", 287), ("prel_g0_nc", 288), ("prel_g1", 289), ("prel_g1_nc", 290), ("prel_g2", 291),
    ("prel_g2_nc", 292), ("prel_g3", 293), ("gotoff_g0_nc", 301), ("gotoff_g1", 302),
    ("tlsgd_g1", 515), ("tlsgd_g0_nc", 516), ("dtprel_g2", 523), ("dtprel_g1", 524),
    ("dtprel_g1_nc", 525), ("dtprel_g0", 526), ("dtprel_g0_nc", 527), ("gottprel_g1", 539),
    ("gottprel_g0_nc", 540), ("tprel_g2", 544), ("tprel_g1", 545), ("tprel_g1_nc", 546),
    ("tprel_g0", 547), ("tprel_g0_nc", 548), ("tlsdesc_off_g1", 565), ("tlsdesc_off_g0_nc", 566),
];

const SHIFT_BY_12: u32 = 1 << 22;
/// Where `movz` differs from `movn`, and `movk` from both.
const NOT_INVERTED: u32 = 1 << 30;
const KEEPS: u32 = 1 << 29;

/// The kinds of instruction that have a field for a relocation.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Distance(Reference),
    Add,
    /// A load or a store with an unsigned offset, of 2 to this power bytes.
    Access(u8),
    Move,
    Other,
}

/// The field must still be zero. If not, the specifier was in another operand.
fn class_of(word: u32, reference: Option<Reference>) -> Class {
    match reference {
        Some(reference) => Class::Distance(reference),
        None if word & 0x5fbf_fc00 == 0x1100_0000 => Class::Add,
        None if word & 0x3fbf_fc00 == 0x3d80_0000 => Class::Access(4),
        None if word & 0x3b3f_fc00 == 0x3900_0000 => Class::Access((word >> 30) as u8),
        None if word & 0x1fff_ffe0 == 0x1280_0000 => Class::Move,
        None => Class::Other,
    }
}

/// The field for the operand `text`, which has `specifier`. It sets the shift that goes with that.
pub fn field(
    specifier: Specifier,
    text: Cursor<'_>,
    reference: Option<Reference>,
    word: &mut u32,
) -> Result<Field, Diagnostic> {
    let name = match specifier {
        Specifier::Prefix(at) => text.within(at..text.span().end).word().as_str(),
        Specifier::Suffix(Suffix::Page) => "pg_hi21",
        Specifier::Suffix(Suffix::PageOffset) => "lo12",
        Specifier::Suffix(Suffix::GotPage) => "got",
        Specifier::Suffix(Suffix::GotPageOffset) => "got_lo12",
        _ => "",
    };
    let (name, class) = (name.to_ascii_lowercase(), class_of(*word, reference));
    let is_page = class == Class::Distance(Reference::Page21);
    let is_x_load = class == Class::Access(3) && *word >> 22 == 0x3e5;
    let kind = match (specifier, class) {
        _ if is_page && name == "pg_hi21" => return Ok(Field::Distance(Reference::Page21, 2)),
        (Specifier::Suffix(Suffix::DescriptorPage), _) if is_page => Some(DescriptorPage21),
        (Specifier::Suffix(Suffix::DescriptorPageOffset), _) if is_x_load => {
            Some(DescriptorPageOffset12)
        }
        (_, Class::Distance(reference)) => distance(&name, reference),
        (_, Class::Add) if name.ends_with("hi12") => {
            *word |= SHIFT_BY_12;
            sum(&name)
        }
        (_, Class::Add) if *word & SHIFT_BY_12 == 0 => sum(&name),
        (_, Class::Access(log2)) => access(&name, log2, is_x_load),
        (_, Class::Move) => wide_move(&name, word),
        _ => None,
    };
    let predicate = "has a relocation specifier that is unknown, or not for this instruction";
    (kind.map(Field::Specified)).ok_or_else(|| Diagnostic::about(text.span(), predicate))
}

fn distance(name: &str, reference: Reference) -> Option<RelocationKind> {
    use Reference::{Address21 as Adr, Literal19 as Load, Page21 as Adrp};

    Some(match (name, reference) {
        ("pg_hi21_nc", Adrp) => Elf(276),
        ("got", Adrp) => GotPage21,
        ("got", Load) => GOT_LITERAL,
        ("tlsgd", Adr) => Elf(512),
        ("tlsgd", Adrp) => Elf(513),
        ("tlsldm", Adr) => Elf(517),
        ("tlsldm", Adrp) => Elf(518),
        ("gottprel", Adrp) => Elf(541),
        ("gottprel", Load) => Elf(543),
        ("tlsdesc", Load) => Elf(560),
        ("tlsdesc", Adr) => Elf(561),
        ("tlsdesc", Adrp) => Elf(562),
        _ => return None,
    })
}

fn sum(name: &str) -> Option<RelocationKind> {
    Some(Elf(match name {
        "lo12" => return Some(PageOffset12),
        "tlsgd_lo12" => 514,
        "tlsldm_lo12_nc" => 519,
        "dtprel_hi12" => 528,
        "dtprel_lo12" => 529,
        "dtprel_lo12_nc" => 530,
        "tprel_hi12" => 549,
        "tprel_lo12" => 550,
        "tprel_lo12_nc" => 551,
        "tlsdesc_lo12" => 564,
        _ => return None,
    }))
}

fn access(name: &str, log2: u8, is_x_load: bool) -> Option<RelocationKind> {
    // Those for 1 to 8 bytes are two apart. That for 16 bytes was added later.
    let sized = |byte: u16, quad: u16| {
        if log2 == 4 {
            quad
        } else {
            byte + 2 * u16::from(log2)
        }
    };
    Some(Elf(match name {
        "lo12" => return Some(ScaledPageOffset12(log2)),
        "dtprel_lo12" => sized(531, 572),
        "dtprel_lo12_nc" => sized(532, 573),
        "tprel_lo12" => sized(552, 570),
        "tprel_lo12_nc" => sized(553, 571),
        _ if !is_x_load => return None,
        "got_lo12" => return Some(GotPageOffset12),
        "gotoff_lo15" => 310,
        "gotpage_lo15" => 313,
        "gottprel_lo12" => 542,
        "tlsdesc_lo12" => 563,
        _ => return None,
    }))
}

fn half_of(name: &str) -> u32 {
    let digit = name.bytes().find(u8::is_ascii_digit);
    digit.map_or(0, |digit| u32::from(digit - b'0'))
}

/// Whether a linker makes the instruction `movz` or `movn`, by the value's sign.
fn is_signed(name: &str) -> bool {
    name.ends_with("_s") || !name.starts_with("abs") && !name.ends_with("_nc")
}

fn wide_move(name: &str, word: &mut u32) -> Option<RelocationKind> {
    let &(_, number) = MOVES.iter().find(|(known, _)| *known == name)?;
    let (half, is_wide) = (half_of(name), *word >> 31 == 1);
    let fits = (half < 2 || is_wide) && !(is_signed(name) && *word & KEEPS != 0);
    *word |= half << 21;
    fits.then_some(Elf(number))
}

/// Whether the field holds a part of a distance, and not of an address.
pub fn is_relative_move(kind: RelocationKind) -> bool {
    matches!(kind, Elf(number) if RELATIVE_MOVES.contains(&number))
}

pub fn is_absolute_move(kind: RelocationKind) -> bool {
    matches!(kind, Elf(number) if ABSOLUTE_MOVES.contains(&number))
}

/// `word` with the part of `value` that `kind` takes: 12 bits, or 16 for a move. An error is a
/// predicate.
pub fn filled(word: u32, kind: RelocationKind, value: i64) -> Result<u32, String> {
    let number = match kind {
        Elf(number) => number,
        ScaledPageOffset12(log2) if value % (1 << log2) != 0 => {
            return Err(format!(
                "must be a multiple of {} for this access",
                1 << log2
            ));
        }
        ScaledPageOffset12(log2) => return Ok(word | (value as u32 & 0xfff) >> log2 << 10),
        _ => return Ok(word | (value as u32 & 0xfff) << 10),
    };
    let name = MOVES.iter().find(|(_, known)| *known == number);
    let name = name.map_or("", |(name, _)| name);
    let (word, bits) = match (is_signed(name), value) {
        (false, _) => (word, value as u64),
        (true, 0..) => (word | NOT_INVERTED, value as u64),
        (true, _) => (word & !NOT_INVERTED, !value as u64),
    };
    match bits >> (16 * half_of(name)) {
        0x1_0000.. if !name.ends_with("_nc") => Err(format!(
            "is {value:#x}, which has more bits than `:{name}:` allows"
        )),
        field => Ok(word | (field as u32 & 0xffff) << 5),
    }
}
