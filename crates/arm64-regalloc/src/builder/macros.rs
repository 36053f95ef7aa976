//! The macro assembler's general macros, on virtual registers.

use alloc::string::String;
use alloc::vec::Vec;
use core::panic::Location;
use core::sync::atomic::Ordering;

use arm64_asm::internal::sizes::{Constant, SameSize};
use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Destination, Fpr, Gpr, Integer, Vector};
use arm64_asm::prelude::*;
#[cfg(doc)]
use arm64_masm::MacroAssembler;
use arm64_masm::{AtomicOp, Counter, IntType, IntoSource, Signedness, Source};

use super::FunctionBuilder;
use crate::pins::Exit;
use crate::program::{Timing, Unit};
use crate::{changes, reads, writes};

/// A jump that comes after the macro has written its result.
fn after(destination: impl Into<Destination>) -> Exit {
    Exit(destination.into(), Timing::AfterWrites)
}

macro_rules! by_constant {
    ($($method:ident),*) => {$(
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
        #[track_caller]
        pub fn $method<D, N>(&mut self, rd: Gpr<D>, rn: Gpr<N>, divisor: impl Constant)
        where
            D: GeneralSize + SameSize<N>,
            N: GeneralSize,
        {
            let (pins, divisor) = ((writes(rd.untyped()), reads(rn.untyped())), divisor.constant());
            self.sequence(stringify!($method), pins, move |masm, (rd, rn)| masm.$method(rd, rn, divisor));
        }
    )*};
}

/// The checked operations, each with when it jumps, and the names of its destinations.
macro_rules! checked {
    ($($method:ident($($to:ident),*) $timing:ident;)*) => {$(
        #[doc = concat!("As [`MacroAssembler::", stringify!($method), "`].")]
        #[track_caller]
        pub fn $method<D, N, S>(&mut self, sign: Signedness, rd: Gpr<D>, rn: Gpr<N>, source: S, $($to: impl Into<Destination>),*)
        where
            D: GeneralSize + SameSize<N> + SameSize<S::Size>,
            N: GeneralSize + SameSize<S::Size>,
            S: IntoSource,
        {
            let source: Source = source.into();
            let pins = (writes(rd.untyped()), reads(rn.untyped()), reads(source), $(Exit($to.into(), Timing::$timing)),*);
            self.sequence(stringify!($method), pins, move |masm, (rd, rn, source, $($to),*)| {
                masm.$method(sign, rd, rn, source, $($to),*);
            });
        }
    )*};
}

macro_rules! checks {
    ($($on_flags:ident $on_register:ident;)*) => {$(
        #[doc = concat!("As [`MacroAssembler::", stringify!($on_flags), "`].")]
        #[track_caller]
        pub fn $on_flags(&mut self, cond: Cond, message: &str) {
            let message = String::from(message);
            self.sequence(stringify!($on_flags), (), move |masm, ()| masm.$on_flags(cond, &message));
        }

        #[doc = concat!("As [`MacroAssembler::", stringify!($on_register), "`].")]
        #[track_caller]
        pub fn $on_register<Size: GeneralSize>(&mut self, register: Gpr<Size>, message: &str) {
            let message = String::from(message);
            self.sequence(stringify!($on_register), reads(register.untyped()), move |masm, register| {
                masm.$on_register(register, &message);
            });
        }
    )*};
}

/// Integers.
impl FunctionBuilder {
    by_constant!(udiv_by, sdiv_by, urem_by, srem_by);

    checked! {
        checked_add(overflow) AfterWrites;
        checked_sub(overflow) AfterWrites;
        checked_mul(overflow) AfterWrites;
        checked_div(overflow) BeforeWrites;
        checked_div_with(by_zero, overflow) BeforeWrites;
    }

    /// As [`MacroAssembler::wrapping_abs`].
    #[track_caller]
    pub fn wrapping_abs<D: GeneralSize + SameSize<N>, N: GeneralSize>(
        &mut self,
        rd: Gpr<D>,
        rn: Gpr<N>,
    ) {
        let pins = (writes(rd.untyped()), reads(rn.untyped()));
        self.sequence("wrapping_abs", pins, |masm, (rd, rn)| {
            masm.wrapping_abs(rd, rn)
        });
    }

    /// As [`MacroAssembler::checked_abs`].
    #[track_caller]
    pub fn checked_abs<D: GeneralSize + SameSize<N>, N: GeneralSize>(
        &mut self,
        rd: Gpr<D>,
        rn: Gpr<N>,
        overflow: impl Into<Destination>,
    ) {
        let pins = (writes(rd.untyped()), reads(rn.untyped()), after(overflow));
        self.sequence("checked_abs", pins, |masm, (rd, rn, to)| {
            masm.checked_abs(rd, rn, to)
        });
    }

    /// As [`MacroAssembler::mov_if`].
    #[track_caller]
    pub fn mov_if<D, S>(&mut self, rd: Gpr<D>, source: S, cond: Cond)
    where
        D: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        self.csel(
            rd.untyped(),
            Into::<Source>::into(source),
            rd.untyped(),
            cond,
        );
    }

    /// As [`MacroAssembler::zero_if`].
    #[track_caller]
    pub fn zero_if<Size: GeneralSize>(&mut self, rd: Gpr<Size>, cond: Cond) {
        self.mov_if(rd.untyped(), 0, cond);
    }

    /// As [`MacroAssembler::load_int`].
    #[track_caller]
    pub fn load_int<Size: GeneralSize>(&mut self, int: IntType, rt: Gpr<Size>, address: Mem) {
        let rt = rt.untyped();
        match (int, rt.width()) {
            (IntType::U8, _) => self.ldrb(rt.w(), address),
            (IntType::I8, _) => self.ldrsb(rt, address),
            (IntType::U16, _) => self.ldrh(rt.w(), address),
            (IntType::I16, _) => self.ldrsh(rt, address),
            (IntType::I32, Width::W64) => self.ldrsw(rt, address),
            (IntType::I32 | IntType::U32, _) => self.ldr(rt.w(), address),
            (_, Width::W64) => self.ldr(rt, address),
            _ => self.refuse(format_args!(
                "`load_int`: a W register cannot hold an {int:?}"
            )),
        }
    }

    /// As [`MacroAssembler::store_int`].
    #[track_caller]
    pub fn store_int<Size: GeneralSize>(&mut self, int: IntType, rt: Gpr<Size>, address: Mem) {
        match (int.bytes(), rt.width()) {
            (1, _) => self.strb(rt.w(), address),
            (2, _) => self.strh(rt.w(), address),
            (4, _) => self.str(rt.w(), address),
            (_, Width::W64) => self.str(rt.x(), address),
            _ => self.refuse(format_args!(
                "`store_int`: a W register cannot hold an {int:?}"
            )),
        }
    }
}

/// Branches.
impl FunctionBuilder {
    /// As [`MacroAssembler::compare_and_split`]. `next` only chooses which way is the branch.
    #[track_caller]
    pub fn compare_and_split<N, S>(
        &mut self,
        rn: Gpr<N>,
        source: S,
        cond: Cond,
        if_true: impl Into<Destination>,
        if_false: impl Into<Destination>,
        next: Option<Label>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (if_true, if_false) = (if_true.into(), if_false.into());
        let (cond, taken, other) = match cond.inverted() {
            Some(opposite) if next.map(Into::into) == Some(if_true) => {
                (opposite, if_false, if_true)
            }
            _ => (cond, if_true, if_false),
        };
        self.compare_and_branch(rn, source, cond, taken);
        self.b(other);
    }

    /// As [`MacroAssembler::test_and_split`]. `next` only chooses which way is the branch.
    #[track_caller]
    pub fn test_and_split<N, S>(
        &mut self,
        rn: Gpr<N>,
        mask: S,
        if_all_clear: impl Into<Destination>,
        if_any_set: impl Into<Destination>,
        next: Option<Label>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (if_all_clear, if_any_set) = (if_all_clear.into(), if_any_set.into());
        if next.map(Into::into) == Some(if_all_clear) {
            self.jump_if_any_set(rn, mask, if_any_set);
            self.b(if_all_clear);
        } else {
            self.jump_if_all_clear(rn, mask, if_all_clear);
            self.b(if_any_set);
        }
    }

    /// As [`MacroAssembler::switch`].
    #[track_caller]
    pub fn switch<Size: GeneralSize>(
        &mut self,
        index: Gpr<Size>,
        labels: &[Label],
        default: Label,
    ) {
        if labels.is_empty() {
            return self.b(default);
        }
        self.cmp(index.untyped(), imm(labels.len()));
        self.b_cond(Cond::Hs, default);
        self.jump_table(index, labels);
    }

    /// As [`MacroAssembler::jump_table`].
    #[track_caller]
    pub fn jump_table<Size: GeneralSize>(&mut self, index: Gpr<Size>, labels: &[Label]) {
        self.close_bundle();
        self.open.flags |= Unit::ENDS;
        let pins = (reads(index.untyped()), labels.to_vec());
        self.sequence("jump_table", pins, |masm, (index, labels)| {
            masm.jump_table(index, &labels)
        });
    }
}

/// Floats and vectors.
impl FunctionBuilder {
    /// As [`MacroAssembler::try_convert_to_int`].
    #[track_caller]
    pub fn try_convert_to_int<D: GeneralSize, N: FloatSize>(&mut self, rd: Gpr<D>, rn: Fpr<N>) {
        let pins = (writes(rd.untyped()), reads(rn.untyped()));
        self.sequence("try_convert_to_int", pins, |masm, (rd, rn)| {
            masm.try_convert_to_int(rd, rn)
        });
    }

    /// As [`MacroAssembler::checked_float_to_int`].
    #[track_caller]
    pub fn checked_float_to_int<D: GeneralSize, N: FloatSize>(
        &mut self,
        sign: Signedness,
        rd: Gpr<D>,
        rn: Fpr<N>,
        nan: impl Into<Destination>,
        overflow: impl Into<Destination>,
    ) {
        let exits = [nan.into(), overflow.into()].map(|to| Exit(to, Timing::BeforeWrites));
        // The macro may write its destination before it jumps, so that is a temporary.
        let result = self.new_general(rd.width());
        let pins = (writes(result), reads(rn.untyped()), exits);
        self.sequence(
            "checked_float_to_int",
            pins,
            move |masm, (rd, rn, [nan, overflow])| {
                masm.checked_float_to_int(sign, rd, rn, nan, overflow);
            },
        );
        self.mov(rd.untyped(), result);
    }

    /// As [`MacroAssembler::jump_if_minus_zero`].
    #[track_caller]
    pub fn jump_if_minus_zero<Size: FloatSize>(
        &mut self,
        rn: Fpr<Size>,
        to: impl Into<Destination>,
    ) {
        let pins = (reads(rn.untyped()), after(to));
        self.sequence("jump_if_minus_zero", pins, |masm, (rn, to)| {
            masm.jump_if_minus_zero(rn, to)
        });
    }

    /// As [`MacroAssembler::clamp_to_u8`].
    #[track_caller]
    pub fn clamp_to_u8(&mut self, rd: WReg, rn: WReg) {
        self.sequence("clamp_to_u8", (writes(rd), reads(rn)), |masm, (rd, rn)| {
            masm.clamp_to_u8(rd, rn)
        });
    }

    /// As [`MacroAssembler::clamp_float_to_u8`].
    #[track_caller]
    pub fn clamp_float_to_u8<Size: FloatSize>(&mut self, rd: WReg, rn: Fpr<Size>) {
        let pins = (writes(rd), reads(rn.untyped()));
        self.sequence("clamp_float_to_u8", pins, |masm, (rd, rn)| {
            masm.clamp_float_to_u8(rd, rn)
        });
    }

    /// As [`MacroAssembler::truncate_to_int32`].
    #[track_caller]
    pub fn truncate_to_int32<Size: GeneralSize>(&mut self, rd: Gpr<Size>, rn: DReg) {
        let pins = (writes(rd.untyped()), reads(rn));
        self.sequence("truncate_to_int32", pins, |masm, (rd, rn)| {
            masm.truncate_to_int32(rd, rn)
        });
    }

    /// As [`MacroAssembler::mov_vector`].
    #[track_caller]
    pub fn mov_vector(&mut self, rd: VReg, bits: u128) {
        self.sequence("mov_vector", writes(rd), move |masm, rd| {
            masm.mov_vector(rd, bits)
        });
    }

    /// As [`MacroAssembler::table_lookup`]. Up to four virtual registers are made adjacent.
    #[track_caller]
    pub fn table_lookup(&mut self, rd: Vector, table: &[VReg], indices: Vector) {
        if (1..=4).contains(&table.len()) && table.iter().all(|one| one.is_virtual()) {
            let first = self.list(table.iter().copied());
            return self.tbl(rd, first.b16().list(table.len()), indices);
        }
        let pins = (
            writes(rd),
            Vec::from_iter(table.iter().copied().map(reads)),
            reads(indices),
        );
        self.sequence("table_lookup", pins, |masm, (rd, table, indices)| {
            masm.table_lookup(rd, &table, indices);
        });
    }
}

/// Copies, fills and atomics.
impl FunctionBuilder {
    /// As [`MacroAssembler::copy_bytes`].
    #[track_caller]
    pub fn copy_bytes(&mut self, to: XReg, from: XReg, len: XReg) {
        let pins = [to, from, len].map(changes);
        self.sequence("copy_bytes", pins, |masm, [to, from, len]| {
            masm.copy_bytes(to, from, len)
        });
    }

    /// As [`MacroAssembler::fill_bytes`].
    #[track_caller]
    pub fn fill_bytes(&mut self, to: XReg, value: WReg, len: XReg) {
        let pins = (changes(to), reads(value), changes(len));
        self.sequence("fill_bytes", pins, |masm, (to, value, len)| {
            masm.fill_bytes(to, value, len)
        });
    }

    /// As [`MacroAssembler::fill_words`].
    #[track_caller]
    pub fn fill_words(&mut self, start: XReg, end: XReg, value: XReg) {
        let pins = [changes(start), reads(end), reads(value)];
        self.sequence("fill_words", pins, |masm, [start, end, value]| {
            masm.fill_words(start, end, value)
        });
    }

    /// As [`MacroAssembler::copy_fixed`].
    #[track_caller]
    pub fn copy_fixed(&mut self, to: Mem, from: Mem, bytes: usize) {
        self.open.location = Location::caller();
        self.check_store(to, bytes);
        self.check_extent(from, bytes);
        let pins = [to, from].map(reads);
        self.sequence("copy_fixed", pins, move |masm, [to, from]| {
            masm.copy_fixed(to, from, bytes)
        });
    }

    /// As [`MacroAssembler::fill_fixed`].
    #[track_caller]
    pub fn fill_fixed(&mut self, to: Mem, value: u8, bytes: usize) {
        self.open.location = Location::caller();
        self.check_store(to, bytes);
        self.sequence("fill_fixed", reads(to), move |masm, to| {
            masm.fill_fixed(to, value, bytes)
        });
    }

    /// As [`MacroAssembler::atomic_update`].
    #[track_caller]
    pub fn atomic_update<D: GeneralSize + SameSize<S>, S: GeneralSize>(
        &mut self,
        op: AtomicOp,
        int: IntType,
        old: Gpr<D>,
        operand: Gpr<S>,
        address: XReg,
        ordering: Ordering,
    ) {
        self.open.location = Location::caller();
        self.check_store(address.at(0), int.bytes() as usize);
        let pins = (
            writes(old.untyped()),
            reads(operand.untyped()),
            reads(address),
        );
        self.distinct_sequence(
            "atomic_update",
            pins,
            move |masm, (old, operand, address)| {
                masm.atomic_update(op, int, old, operand, address, ordering);
            },
        );
    }

    /// As [`MacroAssembler::compare_and_swap`].
    #[track_caller]
    pub fn compare_and_swap<D: GeneralSize + SameSize<S>, S: GeneralSize>(
        &mut self,
        int: IntType,
        old: Gpr<D>,
        expected: Gpr<S>,
        new: Gpr<S>,
        address: XReg,
        ordering: Ordering,
    ) {
        self.open.location = Location::caller();
        self.check_store(address.at(0), int.bytes() as usize);
        let values = [expected.untyped(), new.untyped()].map(reads);
        let pins = (writes(old.untyped()), values, reads(address));
        self.distinct_sequence(
            "compare_and_swap",
            pins,
            move |masm, (old, [expected, new], address)| {
                masm.compare_and_swap(int, old, expected, new, address, ordering);
            },
        );
    }
}

/// Patch points, checks and counters.
impl FunctionBuilder {
    /// As [`MacroAssembler::patchable_constant`].
    #[track_caller]
    pub fn patchable_constant(&mut self, rd: XReg, value: impl Integer, tag: u64) {
        let value = imm(value).value();
        self.sequence("patchable_constant", writes(rd), move |masm, rd| {
            masm.patchable_constant(rd, value, tag);
        });
    }

    /// As [`MacroAssembler::patchable_address`].
    #[track_caller]
    pub fn patchable_address(&mut self, rd: XReg, symbol: SymbolRef, tag: u64) {
        self.sequence("patchable_address", writes(rd), move |masm, rd| {
            masm.patchable_address(rd, symbol, tag);
        });
    }

    checks! {
        check check_zero;
        assert assert_zero;
    }

    /// As [`MacroAssembler::abort`].
    #[track_caller]
    pub fn abort(&mut self, message: &str) {
        let message = String::from(message);
        self.close_bundle();
        self.open.flags |= Unit::ENDS;
        self.sequence("abort", (), move |masm, ()| masm.abort(&message));
    }

    /// As [`MacroAssembler::unreachable`].
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.close_bundle();
        self.open.flags |= Unit::ENDS;
        self.sequence("unreachable", (), |masm, ()| masm.unreachable());
    }

    /// As [`MacroAssembler::breakpoint`].
    #[track_caller]
    pub fn breakpoint(&mut self, code: u16, message: &str) {
        let message = String::from(message);
        self.sequence("breakpoint", (), move |masm, ()| {
            masm.breakpoint(code, &message)
        });
    }

    /// As [`MacroAssembler::set_counter`].
    #[track_caller]
    pub fn set_counter(&mut self, counter: Counter, value: impl Integer) {
        let value = imm(value).value();
        self.sequence("set_counter", (), move |masm, ()| {
            masm.set_counter(counter, value)
        });
    }

    /// As [`MacroAssembler::add_to_counter`].
    #[track_caller]
    pub fn add_to_counter(&mut self, counter: Counter, step: impl Integer) {
        let step = imm(step).value();
        self.sequence("add_to_counter", (), move |masm, ()| {
            masm.add_to_counter(counter, step)
        });
    }
}
