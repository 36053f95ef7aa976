//! Plans a short sequence of instructions that loads a constant.
//!
//! The *plain* plan is a `movz` or `movn`, then a `movk` for each halfword that is still wrong.
//! Most constants have nothing shorter among the forms below, so a few bit tests that every such
//! form must pass come before the searches for them.
//!
//! | Steps | Form |
//! |---|---|
//! | 1 | a bitmask; `movn` or a bitmask through the W register |
//! | 2 or 3 | a bitmask, then one or two `movk` |
//! | 2 | two bitmasks, joined by `orr`, `and` or `eor` |
//! | 2 or 3 | `movn`, perhaps a `movk`, then `eor` or `eon` with itself shifted |
//! | 3 | the low half, then `orr` with itself shifted by 32 |

mod bitmasks;
mod halfwords;
pub(crate) mod queries;
mod shifted;
#[cfg(test)]
mod tests;

use arm64_bits::{LogicalImmediate, Width, sign_extend};

use halfwords::Halfwords;

/// One instruction of a plan. It uses no register but the destination, and changes no flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// `movz rd, #half, lsl #shift`
    Movz { half: u16, shift: u8 },
    /// `movn rd, #half, lsl #shift`
    Movn { half: u16, shift: u8 },
    /// `movk rd, #half, lsl #shift`
    Movk { half: u16, shift: u8 },
    /// `orr rd, zr, #imm`
    Bitmask(u64),
    /// `orr rd, rd, #imm`
    Orr(u64),
    /// `and rd, rd, #imm`
    And(u64),
    /// `eor rd, rd, #imm`
    Eor(u64),
    /// `orr rd, rd, rd, lsl #n`
    OrrShifted(u8),
    /// `eor rd, rd, rd, lsl #n`
    EorShifted(u8),
    /// `eon rd, rd, rd, lsl #n`
    EonShifted(u8),
}

/// The one to four instructions that load a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MovPlan {
    /// After those that are needed come some that are not.
    steps: [Step; 4],
    len: u8,
    width: Width,
}

/// The length of the *usual* plan, unless another may be shorter. That has a move for each halfword
/// from the lowest up: `movn` first if the value is negative, and `movz` if not. The halfwords that are
/// left out are copies of the sign. `value` must fit `width`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn usual_len(value: u64, width: Width) -> Option<u8> {
    let signed = sign_extend(value, width.bits());
    let magnitude = (signed ^ signed >> 63) as u64;
    let uniform = Halfwords::uniform(value);

    // A constant's size is the one thing to mispredict, so that is tested first. Taking the
    // rarer sizes off one at a time mispredicts less than halving the range.
    //
    // `|` and `&` instead of `||` and `&&`, here and in the other quick tests: their parts are
    // unpredictable, but their results are nearly always false.
    let (len, may_be_shorter) = if magnitude >> 48 != 0 {
        (
            4,
            may_take_three_steps(value) | uniform.has_any_of_lowest(4),
        )
    } else if magnitude >> 32 != 0 {
        (3, may_take_two_steps(value) | uniform.has_any_of_lowest(3))
    } else {
        let is_long = magnitude >> 16 != 0;
        let has_shortcut =
            uniform.has_any_of_lowest(2) | bitmasks::may_be_one_in_two_halfwords(value);
        // In a W register, `movz` comes before `movn` for the one value that both load.
        let is_unusual = is_long & has_shortcut | (value == 0xffff_0000);
        (1 + u8::from(is_long), is_unusual)
    };
    (!may_be_shorter).then_some(len)
}

impl MovPlan {
    /// Plans to load `value` into a register of `width`. At `W32` only its low half counts.
    ///
    /// Where an assembler accepts `mov rd, #value`, the plan is the instruction that it picks.
    pub(crate) fn new(value: u64, width: Width) -> Self {
        let value = value & width.mask();
        match usual_len(value, width) {
            Some(len) => {
                let is_negative = sign_extend(value, width.bits()) < 0;
                Self {
                    steps: wide_moves(value, is_negative, [0, 16, 32, 48]),
                    len,
                    width,
                }
            }
            None => Self::unusual(value, width),
        }
    }

    /// The plan, if it has at most two steps. Most longer ones are refused without a search.
    #[inline]
    pub(crate) fn up_to_two(value: u64, width: Width) -> Option<Self> {
        let is_possible =
            width == Width::W32 || may_take_two_steps(value) || Plain::new(value, width).len() <= 2;
        is_possible
            .then(|| Self::new(value, width))
            .filter(|plan| plan.len <= 2)
    }

    /// The width of the register that the steps name. Writing to a W register clears the upper
    /// half, which makes some 64-bit constants cheaper.
    #[inline]
    pub(crate) fn width(&self) -> Width {
        self.width
    }

    /// The instructions, in order.
    #[inline]
    pub(crate) fn steps(&self) -> impl ExactSizeIterator<Item = Step> + use<> {
        self.steps.into_iter().take(self.len())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.into()
    }

    /// Plans any value that fits `width`.
    #[cold]
    fn unusual(value: u64, width: Width) -> Self {
        let plain = Plain::new(value, width);
        let shorter = match plain.len() {
            2 => one_step(value, width),
            3 if may_take_two_steps(value) => up_to_two_steps(value),
            4 if may_take_three_steps(value) => up_to_three_steps(value),
            _ => None,
        };
        shorter.unwrap_or_else(|| plain.plan())
    }

    fn start(first: Step, width: Width) -> Self {
        Self {
            steps: [first; 4],
            len: 1,
            width,
        }
    }

    fn then(mut self, step: Step) -> Self {
        self.steps[self.len()] = step;
        self.len += 1;
        self
    }
}

/// The plain plan before its steps are written out.
#[derive(Clone, Copy)]
struct Plain {
    value: u64,
    width: Width,
    /// Whether it starts with `movn`.
    inverted: bool,
    /// The halfwords that take an instruction.
    written: Halfwords,
}

impl Plain {
    #[inline]
    fn new(value: u64, width: Width) -> Self {
        let after_movz = Halfwords::nonzero(value);
        let after_movn = Halfwords::nonzero(value ^ width.mask());
        let inverted = after_movn.len() < after_movz.len();
        Self {
            value,
            width,
            inverted,
            written: if inverted { after_movn } else { after_movz },
        }
    }

    #[inline]
    fn len(self) -> u8 {
        self.written.len().max(1)
    }

    #[inline]
    fn plan(self) -> MovPlan {
        MovPlan {
            steps: wide_moves(self.value, self.inverted, self.written.shifts()),
            len: self.len(),
            width: self.width,
        }
    }
}

/// The steps that write the halfwords at `shifts`. Making all four, needed or not, takes no branch.
#[inline]
fn wide_moves(value: u64, inverted: bool, shifts: [u8; 4]) -> [Step; 4] {
    let mut steps = shifts.map(|shift| movk(value, shift));
    let (half, shift) = ((value >> shifts[0]) as u16, shifts[0]);
    steps[0] = if inverted {
        Step::Movn { half: !half, shift }
    } else {
        Step::Movz { half, shift }
    };
    steps
}

/// The `movk` that sets the halfword at `shift` to that of `value`.
#[inline]
fn movk(value: u64, shift: u8) -> Step {
    let half = (value >> shift) as u16;
    Step::Movk { half, shift }
}

/// The single steps other than a `movz` or `movn` of the whole register.
fn one_step(value: u64, width: Width) -> Option<MovPlan> {
    let bitmask = |width| {
        LogicalImmediate::encode(value, width).map(|_| MovPlan::start(Step::Bitmask(value), width))
    };
    bitmask(width).or_else(|| {
        let narrow = Plain::new(u32::try_from(value).ok()?.into(), Width::W32);
        match narrow.len() {
            1 => Some(narrow.plan()),
            _ => bitmask(Width::W32),
        }
    })
}

fn up_to_two_steps(value: u64) -> Option<MovPlan> {
    one_step(value, Width::W64)
        .or_else(|| bitmasks::with_one_movk(value))
        .or_else(|| bitmasks::pair(value))
        .or_else(|| shifted::eor_with_itself(value, 2))
}

fn up_to_three_steps(value: u64) -> Option<MovPlan> {
    up_to_two_steps(value)
        .or_else(|| bitmasks::with_two_movks(value))
        .or_else(|| shifted::equal_halves(value))
        .or_else(|| shifted::eor_with_itself(value, 3))
}

/// True of all that is found in under three steps, among values whose plain plan has three.
#[inline]
fn may_take_two_steps(value: u64) -> bool {
    (Halfwords::of_some_bitmask(value).len() >= 3)
        | bitmasks::may_be_pair_with_run(value)
        | shifted::may_take_two_steps(value)
}

/// True of all that is found in under four steps, among values whose plain plan has four.
#[inline]
fn may_take_three_steps(value: u64) -> bool {
    // Two `movk`, or the two ends of a run, change at most two halfwords of a bitmask. Any other
    // pair of bitmasks has equal halves.
    (Halfwords::of_some_bitmask(value).len() >= 2)
        | shifted::has_equal_halves(value)
        | shifted::may_take_three_steps(value)
}
