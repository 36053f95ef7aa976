//! The expansions of loads and stores.

use core::fmt::{self, Display};

use arm64_asm::ErrorKind;
use arm64_asm::internal::{address, plain_offset};
use arm64_asm::operand::{Extend, Index, MemMode, Shift};
use arm64_asm::prelude::*;

use crate::mov_plan::{MovPlan, usual_len};
use crate::{MacroAssembler, RawAssembler, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Ldr,
    Ldrb,
    Ldrh,
    Ldrsb,
    Ldrsh,
    Ldrsw,
    Ldp,
    Ldpsw,
    Str,
    Strb,
    Strh,
    Stp,
}

/// The registers that are loaded or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    General(Reg),
    Float(FpReg),
    GeneralPair(Reg, Reg),
    FloatPair(FpReg, FpReg),
}

/// A call of one of the methods.
#[derive(Clone, Copy, Debug)]
struct Request {
    access: Access,
    transfer: Transfer,
    base: XReg,
    mode: MemMode,
}

impl Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{} ",
            alloc::format!("{:?}", self.access).to_ascii_lowercase()
        )?;
        match self.transfer {
            Transfer::General(rt) => write!(f, "{rt}"),
            Transfer::Float(rt) => write!(f, "{rt}"),
            Transfer::GeneralPair(rt, rt2) => write!(f, "{rt}, {rt2}"),
            Transfer::FloatPair(rt, rt2) => write!(f, "{rt}, {rt2}"),
        }?;
        write!(f, ", {}`", address(self.base, self.mode))
    }
}

impl Request {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_load(&self) -> bool {
        !matches!(
            self.access,
            Access::Str | Access::Strb | Access::Strh | Access::Stp
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_pair(&self) -> bool {
        matches!(
            self.transfer,
            Transfer::GeneralPair(..) | Transfer::FloatPair(..)
        )
    }

    /// The binary logarithm of the bytes of each register in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scale(&self) -> u32 {
        match (self.access, self.transfer) {
            (Access::Ldrb | Access::Ldrsb | Access::Strb, _) => 0,
            (Access::Ldrh | Access::Ldrsh | Access::Strh, _) => 1,
            (Access::Ldrsw | Access::Ldpsw, _) => 2,
            (_, Transfer::General(rt) | Transfer::GeneralPair(rt, _)) => {
                rt.width().bits().ilog2() - 3
            }
            (_, Transfer::Float(rt) | Transfer::FloatPair(rt, _)) => rt.element().bytes().ilog2(),
        }
    }

    /// The general registers that are loaded or stored; the zero register where there is none.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn general(&self) -> [XReg; 2] {
        match self.transfer {
            Transfer::General(rt) => [rt.x(), XZR],
            Transfer::GeneralPair(rt, rt2) => [rt.x(), rt2.x()],
            Transfer::Float(_) | Transfer::FloatPair(..) => [XZR; 2],
        }
    }

    /// The registers that make up the address.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn address_registers(&self) -> RegList {
        RegList::EMPTY.with(self.base).with(match self.mode {
            MemMode::Indexed(index) => index.register().x(),
            MemMode::PostIndexRegister(step) => step,
            _ => XZR,
        })
    }

    /// Whether an encoding has `offset`; as a step, if `is_step`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fits(&self, offset: i64, is_step: bool) -> bool {
        let scale = self.scale();
        // `&` and `|`, since the parts are unpredictable.
        let is_scaled_in = |range: core::ops::Range<i64>| {
            (offset & ((1 << scale) - 1) == 0) & range.contains(&(offset >> scale))
        };
        match self.is_pair() {
            true => is_scaled_in(-64..64),
            false => (-256..256).contains(&offset) | (!is_step & is_scaled_in(0..4096)),
        }
    }

    fn takes_index(&self, index: Index) -> bool {
        let is_x = index.register().width() == Width::W64;
        let is_kind = match index {
            Index::Plain(_) => is_x,
            Index::Shifted(shifted) => is_x && shifted.shift() == Shift::Lsl,
            Index::Extended(extended) => match extended.extend() {
                Extend::Uxtw | Extend::Sxtw => !is_x,
                extend => is_x && extend == Extend::Sxtx,
            },
        };
        let is_amount = index
            .amount()
            .is_none_or(|amount| amount == 0 || amount == self.scale() as i32);
        is_kind && is_amount && !self.is_pair() && !index.register().is_sp()
    }

    /// `offset` as a part that one `add` takes, and a rest that the access takes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn split(&self, offset: i64) -> Option<(i64, i64)> {
        let low = offset & 0xfff;
        let rest = if self.fits(low, false) {
            low
        } else {
            low - 4096
        };
        if !self.fits(rest, false) {
            return None;
        }
        let high = offset.checked_sub(rest)?;
        (high.unsigned_abs() < 1 << 24).then_some((high, rest))
    }
}

impl MacroAssembler {
    /// The slow path of the inlined methods: the operands need more than one word, or the buffer's
    /// window is full. Each method has a copy, in which the kind of access is a constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(super) fn access_slow_path(&mut self, access: Access, transfer: Transfer, address: Mem) {
        if let Some(offset) = plain_offset(address) {
            let base = address.base();
            let mode = MemMode::Offset(offset);
            let request = Request {
                access,
                transfer,
                base,
                mode,
            };
            let [rt, _] = request.general();
            // The commonest case needs none of the general one's checks.
            let is_plain = !rt.is_sp() && !rt.is_virtual() && !base.is_zero() && !base.is_virtual();
            if is_plain && !request.is_pair() && !request.fits(offset, false) {
                let marks = self.raw.buffer.waiting_marks();
                let target = self.far_offset(&request, offset);
                self.raw.buffer.move_marks(marks);
                return self.raw.access(access, transfer, target);
            }
        }
        self.expand_access(access, transfer, address);
    }

    #[track_caller]
    pub(super) fn expand_access(&mut self, access: Access, transfer: Transfer, address: Mem) {
        let (base, mode) = (address.base(), address.mode());
        let request = Request {
            access,
            transfer,
            base,
            mode,
        };
        let updates_base = matches!(
            mode,
            MemMode::PreIndex(_) | MemMode::PostIndex(_) | MemMode::PostIndexRegister(_)
        );
        let [rt, rt2] = request.general();
        let has_sp = rt.is_sp() || rt2.is_sp();
        let overlaps_base =
            updates_base && [rt, rt2].contains(&base) && (request.is_load() || !base.is_sp());
        let used = RegList::from([rt, rt2]) | request.address_registers();
        let is_written_twice = request.is_load()
            && match transfer {
                Transfer::GeneralPair(rt, rt2) => rt.aliases(rt2),
                Transfer::FloatPair(rt, rt2) => rt.v() == rt2.v(),
                _ => false,
            };
        if !self.admit_physical_in(&request, used) {
            return;
        }
        if base.is_zero() {
            return self.refuse(format_args!("{request}: the base must be sp or x0 to x30"));
        }
        if overlaps_base || is_written_twice {
            let cause = "the result is unpredictable where a register is written twice, or is both stored and updated";
            return self
                .raw
                .buffer
                .fail(ErrorKind::Unpredictable, format_args!("{request}: {cause}"));
        }

        let marks = self.raw.buffer.waiting_marks();
        let held = self.hold(used);
        if has_sp {
            self.transfer_sp(request, marks);
        } else {
            self.transfer(request, marks);
        }
        self.let_go(held);
    }

    /// Loads or stores sp through a temporary.
    #[cold]
    #[track_caller]
    fn transfer_sp(&mut self, request: Request, marks: usize) {
        let copy = self.temporary(RegList::EMPTY, None, &request);
        let mut width = Width::W64;
        let mut replace = |rt: Reg| match rt.is_sp() {
            true => {
                width = rt.width();
                copy.with_width(width)
            }
            false => rt,
        };
        let transfer = match request.transfer {
            Transfer::General(rt) => Transfer::General(replace(rt)),
            Transfer::GeneralPair(rt, rt2) => Transfer::GeneralPair(replace(rt), replace(rt2)),
            floats => floats,
        };
        let held = self.hold(RegList::from([copy]));
        if !request.is_load() {
            self.raw.mov(copy, SP);
        }
        self.transfer(
            Request {
                transfer,
                ..request
            },
            marks,
        );
        if request.is_load() {
            self.raw.mov(SP.with_width(width), copy.with_width(width));
        }
        self.let_go(held);
    }

    /// Emits the access and what its address needs. Its registers are held.
    #[track_caller]
    fn transfer(&mut self, request: Request, marks: usize) {
        let Request { base, mode, .. } = request;
        // What is added to the base after the access.
        let mut step = None;
        let target = match mode {
            MemMode::Offset(offset) if !request.fits(offset, false) => {
                self.far_offset(&request, offset)
            }
            MemMode::Indexed(index) if !request.takes_index(index) => {
                let index = Source::of_index(index);
                if let Err(cause) = index.checked(Width::W64) {
                    return self.refuse(format_args!("{request}: {cause}"));
                }
                let sum = self.address_temporary(&request);
                self.add(sum, base, index);
                sum.at(0)
            }
            MemMode::PreIndex(bytes) if !request.fits(bytes, true) => {
                self.add(base, base, bytes);
                base.at(0)
            }
            MemMode::PostIndex(bytes) if !request.fits(bytes, true) => {
                step = Some(Source::Constant(bytes));
                base.at(0)
            }
            MemMode::PostIndexRegister(mut register) => {
                if request.is_load() && !register.is_zero() && request.general().contains(&register)
                {
                    let copy = self.temporary(RegList::EMPTY, None, &request);
                    self.raw.mov(copy, register);
                    register = copy;
                }
                step = Some(register.into());
                base.at(0)
            }
            _ => address(base, mode),
        };
        self.raw.buffer.move_marks(marks);
        self.raw.access(request.access, request.transfer, target);
        if let Some(step) = step {
            self.add(base, base, step);
        }
    }

    /// A register for the address: a scratch register, or one that the access will load anyway.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn address_temporary(&mut self, request: &Request) -> XReg {
        let [rt, rt2] = request.general();
        let in_use = request.address_registers().with(rt).with(rt2);
        match (self.free_scratch() - in_use).general().next() {
            Some(free) => free,
            None => self.spare_for_address(&{ *request }),
        }
    }

    #[cold]
    #[track_caller]
    fn spare_for_address(&mut self, request: &Request) -> XReg {
        let live = request.address_registers();
        let is_spare = |&rt: &XReg| request.is_load() && !rt.is_zero() && !live.contains(rt);
        match request.general().into_iter().find(is_spare) {
            // A load that traps must leave its destination as it was.
            Some(spare) if self.waiting_trap_sites().is_empty() => spare,
            _ => self.temporary(self.free_scratch(), None, request),
        }
    }

    /// Emits the shortest way to `offset`, and returns the address that is left for the access.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn far_offset(&mut self, request: &Request, offset: i64) -> Mem {
        let (base, temporary) = (request.base, self.address_temporary(request));
        let is_one_move = (-0x1_0000..=0xffff).contains(&offset) && !request.is_pair();
        if let Some((high, rest)) = request.split(offset).filter(|_| !is_one_move) {
            self.raw.add(temporary, base, high);
            return temporary.at(rest);
        }
        if request.is_pair() {
            self.add(temporary, base, offset);
            return temporary.at(0);
        }
        let scale = request.scale();
        if scale > 0 && offset.trailing_zeros() >= scale && is_shorter_scaled(offset, scale) {
            self.raw
                .load_constant(temporary.untyped(), (offset >> scale) as u64);
            return base.at(temporary.lsl(scale));
        }
        self.raw.load_constant(temporary.untyped(), offset as u64);
        base.at(temporary)
    }
}

/// Whether `offset` takes fewer moves without its lowest bits, which an index can shift back.
fn is_shorter_scaled(offset: i64, scale: u32) -> bool {
    let moves = |value: i64| {
        let usual = usual_len(value as u64, Width::W64).map(usize::from);
        usual.unwrap_or_else(|| MovPlan::new(value as u64, Width::W64).len())
    };
    moves(offset >> scale) < moves(offset)
}

impl RawAssembler {
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn access(&mut self, access: Access, transfer: Transfer, address: Mem) {
        use Transfer::*;
        match (access, transfer) {
            (Access::Ldrb, General(rt)) => self.ldrb(rt, address),
            (Access::Ldrh, General(rt)) => self.ldrh(rt, address),
            (Access::Ldrsb, General(rt)) => self.ldrsb(rt, address),
            (Access::Ldrsh, General(rt)) => self.ldrsh(rt, address),
            (Access::Ldrsw, General(rt)) => self.ldrsw(rt, address),
            (Access::Strb, General(rt)) => self.strb(rt, address),
            (Access::Strh, General(rt)) => self.strh(rt, address),
            (Access::Str, General(rt)) => self.str(rt, address),
            (_, General(rt)) => self.ldr(rt, address),
            (Access::Str, Float(rt)) => self.str(rt, address),
            (_, Float(rt)) => self.ldr(rt, address),
            (Access::Ldpsw, GeneralPair(rt, rt2)) => self.ldpsw(rt, rt2, address),
            (Access::Stp, GeneralPair(rt, rt2)) => self.stp(rt, rt2, address),
            (_, GeneralPair(rt, rt2)) => self.ldp(rt, rt2, address),
            (Access::Stp, FloatPair(rt, rt2)) => self.stp(rt, rt2, address),
            (_, FloatPair(rt, rt2)) => self.ldp(rt, rt2, address),
        }
    }
}
