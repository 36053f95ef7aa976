//! Where a frame keeps its caller's registers, as the unwind steps say.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::notes::is_call;
use crate::operand::{DReg, XReg};
use crate::registers::{FP, SP};
use crate::{Code, SavedReg, UnwindStep};

/// x19 to x29, and then d8 to d15.
const KEPT: usize = 19;
const FIRST_FLOAT: usize = 11;

/// What a frame holds of its caller; see [`Location::frame`](crate::Location::frame).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameShape {
    /// From the CFA, or 0 for a register that is not saved.
    offsets: [i32; KEPT],
    is_signed: bool,
}

fn index_of(register: SavedReg) -> Option<usize> {
    match register {
        SavedReg::X(x) if (19..=29).contains(&x.number()) => Some(usize::from(x.number()) - 19),
        SavedReg::D(d) if (8..16).contains(&d.number()) => {
            Some(FIRST_FLOAT + usize::from(d.number()) - 8)
        }
        _ => None,
    }
}

impl FrameShape {
    const NONE: Self = Self {
        offsets: [0; KEPT],
        is_signed: false,
    };

    /// The caller's x29 and the return address alone, as in each of a VM's own frames.
    pub const RECORD: Self = {
        let mut shape = Self::NONE;
        shape.offsets[FIRST_FLOAT - 1] = -16;
        shape
    };

    /// How far above x29 the caller's stack begins: where the stack pointer was on entry.
    pub fn bytes(&self) -> i64 {
        -i64::from(self.offsets[FIRST_FLOAT - 1])
    }

    /// Whether the return address is signed, with the stack pointer on entry as the modifier.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// Those of x19 to x28 and d8 to d15 that the frame has saved, each with its offset from x29.
    pub fn saved(&self) -> impl Iterator<Item = (SavedReg, i64)> {
        let general = (19..=29).map(|number| SavedReg::X(XReg::known(number)));
        let floats = (8..16).map(|number| SavedReg::D(DReg::known(number)));
        (general.chain(floats).zip(self.offsets))
            .filter(|&(register, offset)| offset != 0 && register != FP.into())
            .map(|(register, offset)| (register, i64::from(offset) + self.bytes()))
    }
}

/// The shapes of a piece of code.
#[derive(Debug, Default)]
pub(super) struct Shapes {
    /// From each of these offsets on, the index of the shape, if there is a frame.
    rows: Box<[(u32, Option<u32>)]>,
    shapes: Box<[FrameShape]>,
}

impl Shapes {
    #[inline] // As `CodeMap::of` is.
    pub fn of(code: &Code) -> Self {
        use UnwindStep::*;

        let (mut rows, mut shapes, mut remembered) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shape, mut base) = (FrameShape::NONE, SP);
        let mut steps = code.unwind_steps().peekable();
        while let Some((at, step)) = steps.next() {
            let mut set = |register, offset| {
                if let Some(index) = index_of(register) {
                    shape.offsets[index] = offset;
                }
            };
            match step {
                Saved { register, offset } => set(register, offset),
                Restored(register) => set(register, 0),
                Begin | End => (shape, base) = (FrameShape::NONE, SP),
                Cfa { base: new, .. } | CfaLoaded { base: new, .. } => base = new,
                Signed | Authenticated => shape.is_signed = step == Signed,
                Remember => remembered.push((shape, base)),
                Recall => (shape, base) = remembered.pop().unwrap_or((FrameShape::NONE, SP)),
            }
            let end = steps.peek().map_or(code.bytes().len(), |next| next.0);
            if at == end {
                continue;
            }
            // The states within a prologue or an epilogue are left out. They are based on sp, as
            // are those of some frames that are built by hand.
            let mut words = code.bytes()[at..end].chunks_exact(4);
            let calls =
                |word: &[u8]| is_call(u32::from_le_bytes([word[0], word[1], word[2], word[3]]));
            let has_frame = shape.bytes() != 0 && (base != SP || words.any(calls));
            if has_frame && shapes.last() != Some(&shape) {
                shapes.push(shape);
            }
            let index = has_frame.then(|| shapes.len() as u32 - 1);
            if rows.last().and_then(|&(_, last)| last) != index {
                rows.push((at as u32, index));
            }
        }
        Self {
            rows: rows.into(),
            shapes: shapes.into(),
        }
    }

    pub fn at(&self, offset: usize) -> Option<&FrameShape> {
        let before = &self.rows[..self.rows.partition_point(|row| row.0 as usize <= offset)];
        Some(&self.shapes[before.last()?.1? as usize])
    }
}
