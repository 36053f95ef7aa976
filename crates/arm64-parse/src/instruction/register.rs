//! The names of registers.

use arm64_asm::Width;
use arm64_asm::operand::bank::Bank;
use arm64_asm::operand::{
    Arrangement, Direction, Element, FpReg, Lane, PReg, PnReg, Reg, Scalable, Tile, VReg, ZReg,
};
use arm64_asm::registers::{FP, IP0, IP1, LR, SP, WSP, WZR, XZR};

use crate::symbols::RegisterName;
use crate::syntax::{Cursor, Scope, Word, small_number};

/// What follows the dot in a vector register's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suffix {
    None,
    Element(Element),
    Arrangement(Arrangement),
}

impl Suffix {
    /// From text such as `.4s`, which may be empty.
    #[inline]
    pub fn named(text: &[u8]) -> Option<Self> {
        Some(match text {
            [_, letter] => Self::Element(element(*letter)?),
            [_, lanes @ .., letter] => {
                let lanes = small_number(lanes)?.into();
                Self::Arrangement(Arrangement::new(element(*letter)?, lanes)?)
            }
            [_] => return None,
            [] => Self::None,
        })
    }

    pub fn lane(self, register: VReg, index: i64) -> Lane {
        match self {
            Self::None => register.lane(index),
            Self::Element(element) => register.scalar(element).lane(index),
            Self::Arrangement(arrangement) => register.arranged(arrangement).lane(index),
        }
    }
}

/// A word that names a register, with any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    General(Reg),
    Scalar(FpReg),
    Vector(VReg, Suffix),
    Z(ZReg),
    P(PReg),
    Pn(PnReg),
    Za(Option<Element>),
    Tile(Tile),
    Slices(Tile, Direction),
    Zt0,
}

impl Register {
    /// Takes the next word, if it names a register.
    #[inline]
    pub fn read(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Option<Self> {
        cursor.word_as(|word| Self::of(word, scope))
    }

    /// The register that has this name of its own, or through `.req`.
    #[inline]
    pub fn of(word: Word<'_>, scope: &Scope<'_>) -> Option<Self> {
        Self::named(&word).or_else(|| Self::aliased(word, scope))
    }

    fn aliased(word: Word<'_>, scope: &Scope<'_>) -> Option<Self> {
        let (alias, suffix) = split_suffix(&word);
        let name = scope.register(word, alias)?;
        let length = name.iter().take_while(|&&letter| letter != 0).count();
        let mut text = [0; 2 * size_of::<RegisterName>()];
        text[..length].copy_from_slice(&name[..length]);
        let whole = text.get_mut(..length + suffix.len())?;
        whole[length..].copy_from_slice(suffix);
        Self::named(whole)
    }

    #[inline]
    pub fn named(word: &[u8]) -> Option<Self> {
        let (first, rest) = word.split_first()?;
        let general = |width| Reg::new(small_number(rest)?, width).ok();
        match first.to_ascii_lowercase() {
            b'x' => general(Width::W64).map(Self::General),
            b'w' => general(Width::W32).map(Self::General),
            b'v' => vector(rest),
            b'z' => scalable(rest).map(Self::Z).or_else(|| matrix(rest)),
            b'p' => match rest {
                [b'n' | b'N', rest @ ..] => scalable(rest).map(Self::Pn),
                _ => scalable(rest).map(Self::P),
            },
            letter => scalar(letter, rest),
        }
        .or_else(|| special(word).map(Self::General))
    }
}

/// What comes before the first dot, and the rest.
#[inline]
pub fn split_suffix(word: &[u8]) -> (&[u8], &[u8]) {
    let dot = word.iter().position(|&letter| letter == b'.');
    word.split_at(dot.unwrap_or(word.len()))
}

fn special(word: &[u8]) -> Option<Reg> {
    let lower = |letter: u8| letter.to_ascii_lowercase();
    let name = match *word {
        [a, b] => [lower(a), lower(b), b' '],
        [a, b, c] => [a, b, c].map(lower),
        _ => return None,
    };
    Some(match &name {
        b"sp " => SP.into(),
        b"wsp" => WSP.into(),
        b"xzr" => XZR.into(),
        b"wzr" => WZR.into(),
        b"fp " => FP.into(),
        b"lr " => LR.into(),
        b"ip0" => IP0.into(),
        b"ip1" => IP1.into(),
        _ => return None,
    })
}

#[inline]
fn element(letter: u8) -> Option<Element> {
    Some(match letter.to_ascii_lowercase() {
        b'b' => Element::B,
        b'h' => Element::H,
        b's' => Element::S,
        b'd' => Element::D,
        b'q' => Element::Q,
        _ => return None,
    })
}

fn scalar(letter: u8, digits: &[u8]) -> Option<Register> {
    let register = FpReg::new(small_number(digits)?, element(letter)?);
    register.ok().map(Register::Scalar)
}

/// What comes before a suffix such as `.s`, and that suffix.
#[inline]
fn split_element(text: &[u8]) -> Option<(&[u8], Option<Element>)> {
    match text {
        [stem @ .., b'.', letter] => Some((stem, Some(element(*letter)?))),
        _ => Some((text, None)),
    }
}

fn vector(text: &[u8]) -> Option<Register> {
    let (digits, suffix) = split_suffix(text);
    let suffix = Suffix::named(suffix)?;
    let register = VReg::new(small_number(digits)?).ok()?;
    Some(Register::Vector(register, suffix))
}

#[inline]
fn scalable<B: Bank>(text: &[u8]) -> Option<Scalable<B>> {
    let (digits, element) = split_element(text)?;
    let register = Scalable::new(small_number(digits)?).ok()?;
    Some(element.map_or(register, |element| register.with_element(element)))
}

/// ZA, its tiles and ZT0, from the text after the `z`.
fn matrix(text: &[u8]) -> Option<Register> {
    let (stem, element) = split_element(text)?;
    let tile = |digits| {
        Some(
            Tile::new(small_number(digits)?)
                .ok()?
                .with_element(element?),
        )
    };
    Some(match stem {
        [b't' | b'T', b'0'] if element.is_none() => Register::Zt0,
        [b'a' | b'A'] => Register::Za(element),
        [b'a' | b'A', digits @ .., b'h' | b'H'] => {
            Register::Slices(tile(digits)?, Direction::Horizontal)
        }
        [b'a' | b'A', digits @ .., b'v' | b'V'] => {
            Register::Slices(tile(digits)?, Direction::Vertical)
        }
        [b'a' | b'A', digits @ ..] => Register::Tile(tile(digits)?),
        _ => return None,
    })
}
