//! The expansions of operations on a register and a source.

use core::fmt::{self, Display};

use arm64_asm::prelude::*;

use super::Operation;
use crate::instructions::source::Text;
use crate::{MacroAssembler, Source};

/// The operand that an alias leaves out, because it is the zero register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Omits {
    Nothing,
    Rd,
    Rn,
}

impl Omits {
    /// The destination and the first source of an alias that names only `given`.
    #[inline(always)]
    pub fn registers(self, given: Reg) -> (Reg, Reg) {
        let zero = XZR.with_width(given.width());
        match self {
            Self::Rd => (zero, given),
            _ => (given, zero),
        }
    }
}

/// An operation as the user has written it.
#[derive(Debug)]
pub(super) struct Spelling {
    pub mnemonic: &'static str,
    pub operation: Operation,
    pub omits: Omits,
}

/// A call of one of the methods.
#[derive(Clone, Copy)]
struct Request {
    spelling: &'static Spelling,
    rd: Reg,
    rn: Reg,
    source: Source,
}

impl Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            spelling,
            rd,
            rn,
            source,
        } = self;
        match spelling.omits {
            Omits::Nothing => Text(spelling.mnemonic, &[rd, rn, source]).fmt(f),
            Omits::Rd => Text(spelling.mnemonic, &[rn, source]).fmt(f),
            Omits::Rn => Text(spelling.mnemonic, &[rd, source]).fmt(f),
        }
    }
}

/// The constant of an `add` or a `sub` as two that one instruction each takes.
///
/// A signal may come between the two, so sp must not be above live data there. `sets_sp` says that sp
/// is set from another register.
#[inline]
fn in_two_steps(operation: Operation, value: i64, sets_sp: bool) -> Option<(i64, i64)> {
    const STEP: i64 = 4096;
    let is_lowering = match operation {
        Operation::Add => value < 0,
        Operation::Sub => value > 0,
        _ => return None,
    };
    let mut low = value % STEP;
    if is_lowering && sets_sp {
        // What is just above the result may be live, so the first step goes past it.
        low -= STEP * low.signum();
    }
    let high = value.checked_sub(low)?;
    (high.unsigned_abs() < 1 << 24).then_some((high, low))
}

impl MacroAssembler {
    /// The slow path of the inlined methods: the operands need more than one word, or the buffer's
    /// window is full.
    #[inline]
    #[track_caller]
    pub(super) fn binary_slow_path(
        &mut self,
        spelling: &'static Spelling,
        rd: Reg,
        rn: Reg,
        source: Source,
    ) {
        match (rd.width(), rn.width(), source) {
            (Width::W64, Width::W64, Source::Constant(value)) => {
                self.expand_wide_constant(spelling, rd.x(), rn.x(), value);
            }
            _ => self.expand_binary(spelling, rd, rn, source),
        }
    }

    /// The commonest expansion, which needs none of the checks of a source's width.
    #[inline(never)]
    #[track_caller]
    fn expand_wide_constant(
        &mut self,
        spelling: &'static Spelling,
        rd: XReg,
        rn: XReg,
        value: i64,
    ) {
        let (rd, rn, source) = (rd.untyped(), rn.untyped(), Source::Constant(value));
        let has_effect = !rd.is_zero() || spelling.operation.sets_flags();
        // With room, the caller has found that this is not one word.
        if has_effect && self.raw.buffer.is_open() {
            self.binary_with_constant(
                Request {
                    spelling,
                    rd,
                    rn,
                    source,
                },
                value,
            );
        } else {
            self.expand_binary(spelling, rd, rn, source);
        }
    }

    #[inline(never)]
    #[track_caller]
    pub(super) fn expand_binary(
        &mut self,
        spelling: &'static Spelling,
        rd: Reg,
        rn: Reg,
        source: Source,
    ) {
        let (request, operation) = (
            Request {
                spelling,
                rd,
                rn,
                source,
            },
            spelling.operation,
        );
        let source = match Source::Register(rn)
            .checked(rd.width())
            .and(source.checked(rd.width()))
        {
            Ok(source) => source,
            Err(cause) => return self.refuse(format_args!("{request}: {cause}")),
        };
        if !self.admit_physical_in(&request, source.reads().with(rd).with(rn)) {
            return;
        }
        // The request as it was made comes first, so that the word does not depend on whether the
        // fast path had room.
        if self.try_binary(operation, rd, rn, request.source) {
            return;
        }
        if source != request.source && self.try_binary(operation, rd, rn, source) {
            return;
        }
        match source {
            _ if rd.is_zero() && !operation.sets_flags() => {}
            Source::Constant(value) => self.binary_with_constant(request, value),
            _ => self.binary_in_registers(&request, operation, source),
        }
    }

    /// Emits the operation if it is one word.
    #[inline]
    #[must_use]
    #[track_caller]
    fn try_binary(&mut self, operation: Operation, rd: Reg, rn: Reg, source: Source) -> bool {
        let word = operation.encode(self.raw.buffer.features(), rd, rn, source);
        if let Some(word) = word {
            self.inst(word);
        }
        word.is_some()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn binary_with_constant(&mut self, request: Request, value: i64) {
        let Request {
            spelling: &Spelling { operation, .. },
            rd,
            rn,
            ..
        } = request;
        let is_special = rn.number() == 31 || rd.is_sp() || rd.is_virtual() || rn.is_virtual();
        if (is_special || matches!(value, -1 | 0)) && self.special_constant(&{ request }, value) {
            return;
        }
        if let Some(steps) = in_two_steps(operation, value, false) {
            return self.put_two_steps(operation, rd, rn, steps);
        }

        // Sixteen bits anywhere take one move, as the operation can shift them into place.
        let (width, shift) = (rd.width(), value.trailing_zeros());
        let is_short = (-0x1_0000..=0xffff).contains(&(value >> shift));
        let is_one_halfword = (value as u64 & width.mask()) >> (shift & !15) <= 0xffff;
        let pays = is_short & !is_one_halfword & (shift % 16 != 0) & !operation.uses_carry();
        let shift = if pays { shift } else { 0 };
        let live = RegList::EMPTY.with(rn);
        let rm = match (self.free_scratch() - live).general().next() {
            Some(free) => free,
            None => self.temporary(live, Some(rd.x()), &{ request }),
        };
        self.raw
            .load_constant(rm.with_width(width), (value >> shift) as u64);
        self.inst(operation.on_numbers(width, [rd, rn, rm.untyped()].map(Reg::number), shift));
    }

    /// Deals with 0, -1 and the registers that are not x0 to x30, and says if it did. It leaves those
    /// cases that are like any other.
    #[cold]
    #[track_caller]
    fn special_constant(&mut self, request: &Request, value: i64) -> bool {
        let (operation, rd, rn) = (request.spelling.operation, request.rd, request.rn);
        let (width, zero) = (rd.width(), Source::Register(XZR.with_width(rd.width())));
        let sets_sp = rd.is_sp() && !rn.is_sp();
        if !self.admit_physical_in(request, RegList::from([rd, rn])) {
            return true;
        }
        if let Some(result) = operation.on_zero(value).filter(|_| rn.is_zero()) {
            self.expand_move(rd, Source::Constant((result as u64 & width.mask()) as i64));
        } else if value == 0 {
            self.binary_in_registers(request, operation, zero);
        } else if let Some(complementary) = operation.on_complement().filter(|_| value == -1) {
            self.binary_in_registers(request, complementary, zero);
        } else if let Some(steps) = in_two_steps(operation, value, sets_sp) {
            self.put_two_steps(operation, rd, rn, steps);
        } else if rd.is_sp() || rn.is_sp() {
            self.binary_in_registers(request, operation, Source::Constant(value));
        } else {
            return false;
        }
        true
    }

    #[inline(never)]
    #[track_caller]
    fn put_two_steps(&mut self, operation: Operation, rd: Reg, rn: Reg, (high, low): (i64, i64)) {
        for (rn, step) in [(rn, high), (rd, low)] {
            match operation {
                Operation::Add => self.raw.add(rd, rn, step),
                _ => self.raw.sub(rd, rn, step),
            }
        }
    }

    /// Moves into temporaries whichever of the three operands the operation cannot take.
    #[track_caller]
    fn binary_in_registers(&mut self, request: &Request, operation: Operation, source: Source) {
        let &Request { rd, mut rn, .. } = request;
        let (width, spare) = (rd.width(), Some(rd.x()));
        let mut temporary = None;
        let rm = match source {
            Source::Register(rm) if !rm.is_sp() => rm,
            _ => {
                // A scratch register that is an operand keeps its value, unless it is the result.
                let live = (source.reads().without(rd)).with(rn);
                let rm = *temporary.insert(self.temporary(live, spare, request).with_width(width));
                self.raw.evaluate(rm, source);
                rm
            }
        };
        if self.try_binary(operation, rd, rn, rm.into()) {
            return;
        }

        let live = source.reads().with(rn).with(rm);
        let any = X0.with_width(width);
        if operation
            .encode(self.raw.buffer.features(), any, rn, rm.into())
            .is_none()
        {
            rn = *temporary.insert(self.temporary(live, spare, request).with_width(width));
            self.raw.mov(rn, request.rn);
        }
        if !self.try_binary(operation, rd, rn, rm.into()) {
            let result = match temporary {
                Some(temporary) => temporary,
                None => self.temporary(live, None, request).with_width(width),
            };
            if !self.try_binary(operation, result, rn, rm.into()) {
                self.refuse(format_args!("{request} has no encoding"));
            }
            self.raw.mov(rd, result);
        }
    }
}
