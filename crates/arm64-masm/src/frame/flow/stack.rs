//! Where the stack pointer is in the frame, and what the macros have pushed there.
//!
//! A *position* is an address in the stack, counted from any origin. Only differences of positions
//! mean something, so the origin is chosen afresh whenever the stack pointer is lost.

use alloc::vec::Vec;

/// How many items a search looks at, so that deep stacks take linear time.
const MOST_ITEMS: usize = 32;

/// Something on the stack that a later macro must find, or must not take for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    /// A word that a `push` added to keep sp aligned.
    Padding,
    #[cfg_attr(not(feature = "runtime"), allow(dead_code))]
    Handler,
    SafepointRegisters,
}

/// An item, with the one above it. States share these lists.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pushed {
    item: Item,
    position: i32,
    above: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stack {
    /// The position of the selected stack pointer.
    top: i32,
    /// That of x29.
    fp: Option<i32>,
    /// That of sp, while a second stack pointer is selected.
    sp: Option<i32>,
    /// False once a call may have dropped arguments, which would have moved `top` from `fp`.
    is_fp_exact: bool,
    lowest_item: Option<u32>,
}

impl Stack {
    pub const UNKNOWN: Self = Self {
        top: 0,
        fp: None,
        sp: None,
        is_fp_exact: true,
        lowest_item: None,
    };

    /// With the stack pointer at `depth` from x29.
    pub(super) fn in_frame(depth: Option<i32>) -> Self {
        Self {
            top: depth.unwrap_or(0),
            fp: depth.map(|_| 0),
            ..Self::UNKNOWN
        }
    }

    /// Where the stack pointer is from x29, as far as callees keep the C convention.
    pub(super) fn likely_depth(self) -> Option<i64> {
        Some(i64::from(self.top) - i64::from(self.fp?))
    }

    pub fn depth(self) -> Option<i64> {
        self.likely_depth().filter(|_| self.is_fp_exact)
    }

    /// Where sp is from the second stack pointer.
    pub(super) fn sp_distance(self) -> Option<i64> {
        Some(i64::from(self.sp?) - i64::from(self.top))
    }

    pub(super) fn join(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let depth = (self.likely_depth()).filter(|&depth| other.likely_depth() == Some(depth));
        Self {
            is_fp_exact: self.is_fp_exact && other.is_fp_exact,
            ..Self::in_frame(depth.and_then(|depth| depth.try_into().ok()))
        }
    }

    fn position(self, offset: i64) -> Option<i32> {
        i64::from(self.top).checked_add(offset)?.try_into().ok()
    }

    /// Moves the stack pointer up by `bytes`, past the items that are then dropped.
    pub(super) fn raise(&mut self, bytes: i64, items: &[Pushed]) {
        let Some(top) = self.position(bytes) else {
            *self = Self::UNKNOWN;
            return;
        };
        self.top = top;
        self.forget_items_below(top.into(), items);
    }

    /// Sets the stack pointer to x29 plus `offset`.
    pub(super) fn set_from_fp(&mut self, offset: i64, items: &[Pushed]) {
        match self.depth() {
            Some(depth) => self.raise(offset - depth, items),
            None => *self = Self::in_frame(offset.try_into().ok()),
        }
    }

    /// Sets x29 to the stack pointer plus `offset`.
    pub(super) fn set_fp(&mut self, offset: Option<i64>) {
        self.fp = offset.and_then(|offset| self.position(offset));
        self.is_fp_exact = true;
    }

    /// Sets sp to the second stack pointer plus `offset`.
    pub(super) fn set_sp(&mut self, offset: Option<i64>) {
        self.sp = offset.and_then(|offset| self.position(offset));
    }

    /// Forgets what a call may have changed by dropping its arguments.
    pub(super) fn doubt(&mut self) {
        (self.is_fp_exact, self.sp, self.lowest_item) = (false, None, None);
    }

    pub(super) fn has_moved_from(self, earlier: Self) -> bool {
        self.fp == earlier.fp && self.top != earlier.top
    }

    pub(super) fn has_items(self) -> bool {
        self.lowest_item.is_some()
    }

    /// Items are never presumed, so an error about one needs no proof.
    pub(super) fn forget_items(&mut self) {
        self.lowest_item = None;
    }

    pub(super) fn add_item(&mut self, item: Item, offset: i64, items: &mut Vec<Pushed>) {
        if let Some(position) = self.position(offset) {
            let above = self.lowest_item.replace(items.len() as u32);
            items.push(Pushed {
                item,
                position,
                above,
            });
        }
    }

    /// The lowest items, each with its offset from the stack pointer.
    pub(super) fn items(self, items: &[Pushed]) -> impl Iterator<Item = (Item, i64)> {
        let find = |index: Option<u32>| Some(items[index? as usize]);
        core::iter::successors(find(self.lowest_item), move |pushed| find(pushed.above))
            .take(MOST_ITEMS)
            .map(move |it| (it.item, i64::from(it.position) - i64::from(self.top)))
    }

    /// Forgets what a store of `bytes` at `offset` from the stack pointer may have overwritten.
    pub(super) fn note_store(&mut self, extent: Option<(i64, i64)>, items: &[Pushed]) {
        let Some((offset, bytes)) = extent else {
            self.lowest_item = None;
            return;
        };
        let below_end = self.items(items).take_while(|&(_, at)| at < offset + bytes);
        let (count, is_hit) = below_end.fold((0, false), |(count, is_hit), (item, at)| {
            let overwrites = offset < at + 8 && item != Item::SafepointRegisters;
            (count + 1, is_hit || overwrites)
        });
        if is_hit || count == MOST_ITEMS {
            self.forget_items_below(i64::from(self.top) + offset + bytes, items);
        }
    }

    fn forget_items_below(&mut self, position: i64, items: &[Pushed]) {
        for _ in 0..MOST_ITEMS {
            match self.lowest_item.map(|index| items[index as usize]) {
                Some(lowest) if i64::from(lowest.position) < position => {
                    self.lowest_item = lowest.above;
                }
                _ => return,
            }
        }
        self.lowest_item = None;
    }
}
