//! Copying and filling memory, at any alignment.

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use super::IntType;
use crate::MacroAssembler;

/// A larger fixed size takes a loop.
const MOST_UNROLLED: i64 = 128;

/// A base register and an offset.
type Address = (XReg, i64);

/// The order in which the bytes of a block are copied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Ascending,
    Descending,
}

/// The view of `register` with the most bytes, up to `bytes`.
fn largest_piece(register: VReg, bytes: i64) -> FpReg {
    let sizes = [Element::B, Element::H, Element::S, Element::D, Element::Q];
    register.scalar(sizes[bytes.ilog2().min(4) as usize])
}

impl MacroAssembler {
    /// Copies `len` bytes, from the first up. The blocks may overlap only if `to` is not above `from`.
    ///
    /// Both pointers end up past their blocks and `len` at zero; the flags are undefined. It is
    /// `cpyfp` and its sequel where the target has them. Otherwise it takes a scratch register, and
    /// is faster with two.
    #[doc(alias = "CopyBytes", alias = "memcpy")]
    #[track_caller]
    pub fn copy_bytes(&mut self, to: XReg, from: XReg, len: XReg) {
        let [to_reg, from_reg, len_reg] = [to, from, len].map(XReg::untyped);
        if !self.admit_destination("copy_bytes", to_reg, &[from_reg, len_reg])
            || !self.admit_destination("copy_bytes", from_reg, &[len_reg])
            || !self.admit_destination("copy_bytes", len_reg, &[])
        {
            return;
        }
        let marks = self.waiting_marks();
        if self.has_feature(Feature::Mops) {
            let (to, from, len) = (to.advancing(), from.advancing(), len.updated());
            self.raw.cpyfp(to, from, len);
            self.raw.cpyfm(to, from, len);
            self.raw.cpyfe(to, from, len);
        } else {
            let live = RegList::from([to, from, len]);
            let first = self.temporary(live, None, &"`copy_bytes`");
            let second = (self.free_scratch() - live.with(first)).general().next();
            self.store_run(to, Some(from), len, first, second);
        }
        self.mark_accesses(marks);
    }

    /// Sets `len` bytes to the low byte of `value`.
    ///
    /// `to` ends up past the block and `len` at zero; the flags are undefined. It is `setp` and its
    /// sequel where the target has them. Otherwise it takes a scratch register, unless `value` is
    /// the zero register.
    #[doc(alias = "memset")]
    #[track_caller]
    pub fn fill_bytes(&mut self, to: XReg, value: WReg, len: XReg) {
        if !self.admit_operands("fill_bytes", &[value.untyped()])
            || !self.admit_destination("fill_bytes", to.into(), &[value.into(), len.into()])
            || !self.admit_destination("fill_bytes", len.into(), &[value.into()])
        {
            return;
        }
        let marks = self.waiting_marks();
        if self.has_feature(Feature::Mops) {
            let (to, len) = (to.advancing(), len.updated());
            self.raw.setp(to, len, value.x());
            self.raw.setm(to, len, value.x());
            self.raw.sete(to, len, value.x());
        } else {
            let mut bytes = XZR;
            if !value.is_zero() {
                bytes = self.temporary(RegList::from([to, value.x(), len]), None, &"`fill_bytes`");
                self.raw.and(bytes.w(), value, 0xff);
                for filled in [8, 16, 32] {
                    self.raw.orr(bytes, bytes, bytes.lsl(filled));
                }
            }
            self.store_run(to, None, len, bytes, Some(bytes));
        }
        self.mark_accesses(marks);
    }

    /// Stores `len` bytes from `first` and `second`, which it loads `from` memory if that is given.
    #[track_caller]
    fn store_run(
        &mut self,
        to: XReg,
        from: Option<XReg>,
        len: XReg,
        first: XReg,
        second: Option<XReg>,
    ) {
        let (again, rest) = (self.label(), self.label());
        let step = if second.is_some() { 16 } else { 8 };
        self.raw.subs(len, len, step);
        self.b_cond(Cond::Lo, rest);
        self.bind(again);
        if let Some(second) = second {
            if let Some(from) = from {
                self.raw.ldp(first, second, from.post_index(step));
            }
            self.raw.stp(first, second, to.post_index(step));
        } else {
            self.move_piece(IntType::U64, to, from, first);
        }
        self.raw.subs(len, len, step);
        self.b_cond(Cond::Hs, again);
        self.bind(rest);
        // The low bits of `len` are still those of the length.
        for piece in [IntType::U64, IntType::U32, IntType::U16, IntType::U8] {
            if i64::from(piece.bytes()) < step {
                let skip = self.label();
                self.tbz(len, piece.bytes().ilog2(), skip);
                self.move_piece(piece, to, from, first);
                self.bind(skip);
            }
        }
        self.mov(len, 0);
    }

    #[track_caller]
    fn move_piece(&mut self, piece: IntType, to: XReg, from: Option<XReg>, data: XReg) {
        if let Some(from) = from {
            self.load_int(piece, data, from.post_index(piece.bytes()));
        }
        self.store_int(piece, data, to.post_index(piece.bytes()));
    }

    /// Stores `value` in each eight bytes from `start` up to `end`, and advances `start` to there.
    /// The flags are undefined afterwards.
    #[doc(alias = "InitializeFieldsWithFiller")]
    #[track_caller]
    pub fn fill_words(&mut self, start: XReg, end: XReg, value: XReg) {
        let others = [end.untyped(), value.untyped()];
        if !self.admit_destination("fill_words", start.untyped(), &others)
            || !self.admit_operands("fill_words", &others)
        {
            return;
        }
        let (again, test) = (self.label(), self.label());
        let marks = self.waiting_marks();
        self.b(test);
        self.bind(again);
        self.raw.str(value, start.post_index(8));
        self.bind(test);
        self.compare_and_branch(start, end, Cond::Lo, again);
        self.mark_accesses(marks);
    }

    /// Copies a number of bytes that is known now.
    ///
    /// Each address is a base and any offset, such as `X0.at(-1)` for a tagged pointer. The bases
    /// and the flags stay as they are. It takes a vector scratch register, and above 128 bytes, where
    /// it loops, two general ones.
    ///
    /// The blocks may overlap, as for `memmove`, if they have one base, or if both are on the stack
    /// at a distance that the assembler knows. Otherwise they must be apart.
    #[doc(alias = "CopyFields", alias = "memmove")]
    #[track_caller]
    pub fn copy_fixed(&mut self, to: Mem, from: Mem, bytes: usize) {
        let bytes = self.admit_amount("copy_fixed", "bytes", bytes);
        self.check_block(to, bytes.unwrap_or(0).into());
        self.check_block(from, bytes.unwrap_or(0).into());
        let (to, from) = (
            self.block_at("copy_fixed", to),
            self.block_at("copy_fixed", from),
        );
        if let (Some(to), Some(from), Some(bytes @ 1..)) = (to, from, bytes) {
            let marks = self.waiting_marks();
            let data = self.vector_temporary(RegList::EMPTY, &"`copy_fixed`");
            let (held, bytes) = (self.hold(RegList::from([to.0, from.0])), i64::from(bytes));
            match self.distance(from, to) {
                Some(up) if (1..bytes).contains(&up) => {
                    self.copy_in_order(to, from, data, bytes, Order::Descending);
                }
                Some(up) if (1 - bytes..0).contains(&up) => {
                    self.copy_in_order(to, from, data, bytes, Order::Ascending);
                }
                _ => self.store_fixed(to, Some(from), data, bytes),
            }
            self.let_go(held);
            self.mark_accesses(marks);
        }
    }

    /// As [`copy_fixed`](Self::copy_fixed), but sets each byte to `value`.
    #[track_caller]
    pub fn fill_fixed(&mut self, to: Mem, value: u8, bytes: usize) {
        let bytes = self.admit_amount("fill_fixed", "bytes", bytes);
        self.check_block(to, bytes.unwrap_or(0).into());
        if let (Some(to), Some(bytes @ 1..)) = (self.block_at("fill_fixed", to), bytes) {
            let marks = self.waiting_marks();
            let data = self.vector_temporary(RegList::EMPTY, &"`fill_fixed`");
            let held = self.hold(RegList::from([to.0]));
            self.mov_vector(data, u128::from_le_bytes([value; 16]));
            self.store_fixed(to, None, data, bytes.into());
            self.let_go(held);
            self.mark_accesses(marks);
        }
    }

    #[track_caller]
    fn block_at(&mut self, user: &str, address: Mem) -> Option<Address> {
        if let MemMode::Offset(offset) = address.mode() {
            return Some((address.base(), offset));
        }
        self.refuse(format_args!(
            "`{user}`: the address {address} must be a base and a constant offset"
        ));
        None
    }

    /// `to - from`, if that is known.
    fn distance(&mut self, from: Address, to: Address) -> Option<i64> {
        let bases = self.base_distance(from.0, to.0)?;
        Some(bases.wrapping_add(to.1).wrapping_sub(from.1))
    }

    /// Works in pieces of one size. The last may overlap the one before it.
    #[track_caller]
    fn store_fixed(&mut self, to: Address, from: Option<Address>, data: VReg, bytes: i64) {
        let piece = largest_piece(data, bytes);
        let size = piece.element().bytes();
        let mut start = 0;
        if bytes > MOST_UNROLLED {
            start = bytes / 16 * 16;
            self.loop_over_vectors(to, from, data.q(), start, Order::Descending);
        }
        for offset in (start..bytes).step_by(size as usize) {
            self.store_piece(to, from, piece, offset.min(bytes - i64::from(size)));
        }
    }

    /// Reads each byte once, and so before it is overwritten if the order is right.
    #[track_caller]
    fn copy_in_order(&mut self, to: Address, from: Address, data: VReg, bytes: i64, order: Order) {
        // What is left to copy.
        let (mut start, mut end) = (0, bytes);
        while start < end {
            let at = |(base, offset): Address, more: i64| (base, offset.wrapping_add(more));
            let piece = largest_piece(data, end - start);
            let has_loop = end - start > MOST_UNROLLED;
            let size = match has_loop {
                true => (end - start) / 16 * 16,
                false => piece.element().bytes().into(),
            };
            let offset = if order == Order::Ascending {
                start += size;
                start - size
            } else {
                end -= size;
                end
            };
            if has_loop {
                self.loop_over_vectors(
                    at(to, offset),
                    Some(at(from, offset)),
                    data.q(),
                    size,
                    order,
                );
            } else {
                self.store_piece(to, Some(from), piece, offset);
            }
        }
    }

    #[track_caller]
    fn store_piece(&mut self, to: Address, from: Option<Address>, data: FpReg, offset: i64) {
        if let Some((base, first)) = from {
            self.ldr(data, base.at(first.wrapping_add(offset)));
        }
        self.str(data, to.0.at(to.1.wrapping_add(offset)));
    }

    #[track_caller]
    fn loop_over_vectors(
        &mut self,
        to: Address,
        from: Option<Address>,
        data: QReg,
        bytes: i64,
        order: Order,
    ) {
        let index = self.temporary(RegList::EMPTY, None, &"a copy or fill of over 128 bytes");
        let (held, again) = (self.hold(RegList::from([index])), self.label());
        // The index ends at zero either way, so that the flags are not needed.
        let (first, origin) = match order {
            Order::Ascending => (-bytes, bytes),
            Order::Descending => (bytes, 0),
        };
        self.mov(index, first);
        self.bind(again);
        if order == Order::Descending {
            self.raw.sub(index, index, 16);
        }
        if let Some((base, offset)) = from {
            let origin = self.address_of((base, offset.wrapping_add(origin)));
            self.raw.ldr(data, origin.at(index));
        }
        let origin = self.address_of((to.0, to.1.wrapping_add(origin)));
        self.raw.str(data, origin.at(index));
        if order == Order::Ascending {
            self.raw.add(index, index, 16);
        }
        self.cbnz(index, again);
        self.let_go(held);
    }

    #[track_caller]
    fn address_of(&mut self, (base, offset): Address) -> XReg {
        if offset == 0 {
            return base;
        }
        let sum = self.temporary(RegList::EMPTY, None, &"a copy or fill of over 128 bytes");
        self.add(sum, base, offset);
        sum
    }
}
