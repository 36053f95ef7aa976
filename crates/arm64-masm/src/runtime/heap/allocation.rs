//! Allocating by moving a pointer.

use alloc::format;

use arm64_asm::operand::Shift;
use arm64_asm::prelude::*;

use super::map_field::MapWord;
use super::marks::expand_marked;
use crate::runtime::assumptions::Aspect;
use crate::runtime::expansion::{early_output, input};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{Address, ObjectLayout, Tagging, Word};
use crate::{IntoSource, MacroAssembler, MacroScope, Source};

/// A space in which objects are allocated one after the other, at rising addresses. One thread
/// allocates in it at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AllocationSpace {
    /// The variable that has the first free address.
    pub top: Address,
    /// The address that the top may reach but not pass. While it is below the top, as
    /// `Word::Constant(0)` always is, every allocation fails.
    pub limit: Word,
}

impl AllocationSpace {
    /// The limit is in the word after the top, so that one instruction loads both.
    pub const fn v8(top: Address) -> Self {
        Self {
            top,
            limit: Word::At(top.next()),
        }
    }
}

impl Layout for AllocationSpace {
    fn check(&self, check: &mut Check) {
        check.address("AllocationSpace::top", self.top);
        check.whole_word("AllocationSpace::limit", self.limit);
        check.require(
            self.limit != Word::At(self.top),
            format_args!(
                "`AllocationSpace::top` and `AllocationSpace::limit` are the same variable"
            ),
        );
    }
}

/// One allocation.
#[derive(Clone, Copy, Debug)]
struct Request {
    space: AllocationSpace,
    result: XReg,
    size: Source,
    heap_tag: u8,
    alignment: u32,
    /// Whether `result` has the top already.
    has_top: bool,
}

impl Request {
    fn untagged(
        space: AllocationSpace,
        tagging: Tagging,
        result: XReg,
        size: impl IntoSource,
    ) -> Self {
        Self {
            space,
            result,
            size: size.into(),
            heap_tag: 0,
            alignment: tagging.alignment(),
            has_top: false,
        }
    }
}

impl Layout for Request {
    fn check(&self, check: &mut Check) {
        self.space.check(check);
        if let Source::Constant(size) = self.size {
            check.require(
                size > 0,
                format_args!("`size` is {size}, but must be positive"),
            );
            check.multiple("size", size, self.alignment);
        }
    }
}

/// The bits of the register of `size` that its shift to the left loses.
fn bits_shifted_out(size: Source) -> u64 {
    let (bits, amount) = match size {
        Source::Shifted(shifted) if shifted.shift() == Shift::Lsl => (64, shifted.amount()),
        Source::Extended(extended) => (extended.extend().bits(), extended.amount()),
        _ => return 0,
    };
    // An amount out of range is refused where the size is added.
    let kept = u64::MAX.checked_shr(amount as u32).unwrap_or(u64::MAX);
    u64::MAX >> (64 - bits) & !kept
}

impl MacroAssembler {
    /// Takes `size` bytes from `space`, and puts their untagged address into `result`.
    ///
    /// If they do not fit, it branches to `gc_required` with the top unchanged and any value in
    /// `result`. `size` is a multiple of 8, or of the [chosen](Self::set_tagging) alignment: a
    /// constant, a register, or for a number of words `X1.lsl(3)`.
    ///
    /// A size is unsigned, so a negative one never fits, nor does one whose shift
    /// overflows 64 bits. A W register is extended with zeros, before any shift to the left: for a
    /// signed one, write `W1.sxtw()`.
    #[doc(alias = "Allocate")]
    #[track_caller]
    pub fn allocate(
        &mut self,
        space: AllocationSpace,
        result: XReg,
        size: impl IntoSource,
        gc_required: Label,
    ) {
        let tagging = self.assumed_tagging("allocate", Aspect::Alignment);
        self.bump(
            "allocate",
            Request::untagged(space, tagging, result, size),
            (),
            gc_required,
        );
    }

    /// As [`allocate`](Self::allocate), where `result` has the space's top already.
    #[doc(alias = "RESULT_CONTAINS_TOP")]
    #[track_caller]
    pub fn allocate_at_top(
        &mut self,
        space: AllocationSpace,
        result: XReg,
        size: impl IntoSource,
        gc_required: Label,
    ) {
        let tagging = self.assumed_tagging("allocate_at_top", Aspect::Alignment);
        let request = Request {
            has_top: true,
            ..Request::untagged(space, tagging, result, size)
        };
        self.bump("allocate_at_top", request, (), gc_required);
    }

    /// As [`allocate`](Self::allocate), with a reference as the `result`, and the alignment of
    /// `tagging`.
    #[doc(alias = "TAG_OBJECT")]
    #[track_caller]
    pub fn allocate_tagged(
        &mut self,
        space: AllocationSpace,
        tagging: Tagging,
        result: XReg,
        size: impl IntoSource,
        gc_required: Label,
    ) {
        let request = Request {
            heap_tag: tagging.heap_tag,
            ..Request::untagged(space, tagging, result, size)
        };
        self.bump("allocate_tagged", request, tagging, gc_required);
    }

    /// As [`allocate_tagged`](Self::allocate_tagged), and stores the object's map. The caller
    /// fills the other fields before a collector can look.
    #[track_caller]
    pub fn allocate_object(
        &mut self,
        space: AllocationSpace,
        objects: ObjectLayout,
        result: XReg,
        size: impl IntoSource,
        map: Word,
        gc_required: Label,
    ) {
        if let Source::Constant(size @ 1..) = size.into() {
            if size < i64::from(objects.map) + i64::from(objects.map_field().bytes) {
                return self.refuse(format_args!(
                    "`allocate_object`: {size} bytes have no room for a map at offset {}",
                    objects.map
                ));
            }
        }
        let layout = MapWord("map", objects, map);
        expand_marked!(
            self,
            "allocate_object",
            layout,
            [early_output("result", result)],
            {
                self.allocate_tagged(space, objects.tagging, result, size, gc_required);
                self.store_map(objects, result, map);
            }
        );
    }

    /// Gives back `object`, a reference or an address, and all that was allocated after it. The
    /// flags are kept.
    #[doc(alias = "UndoAllocationInNewSpace")]
    #[track_caller]
    pub fn undo_allocation(&mut self, space: AllocationSpace, object: XReg) {
        let tagging = self.assumed_tagging("undo_allocation", Aspect::Alignment);
        expand_marked!(
            self,
            "undo_allocation",
            space,
            [input("object", object)],
            |start| {
                self.and(start, object, -i64::from(tagging.alignment()));
                self.store_word(start, space.top);
            }
        );
    }

    /// `result` serves as the new top until that is stored, which saves a register.
    #[track_caller]
    fn bump(
        &mut self,
        name: &'static str,
        request: Request,
        more: impl Layout,
        gc_required: Label,
    ) {
        let Request {
            result,
            size,
            heap_tag,
            alignment,
            ..
        } = request;
        let size_register = size.register().map_or(XZR, Reg::x);
        let arguments = [early_output("result", result), input("size", size_register)];
        let Some(mut scope) = self.begin_expansion(name, (more, request), &arguments) else {
            return;
        };
        let marks = self.waiting_marks();
        // A larger constant may need the register that the limit would wait in.
        let is_short = matches!(size, Source::Constant(..4096) | Source::Register(_));
        let size = self.widen_size(size, &mut scope);
        if let lost @ 1.. = bits_shifted_out(size) {
            self.jump_if_any_set(size_register, imm(lost), gc_required);
        }
        if size.register().is_some() && self.emits_debug_code() {
            let bytes = self.macro_scratch(&mut scope);
            self.mov(bytes, size);
            self.tst(bytes, imm(alignment - 1));
            let message = format!("the size of an allocation is not a multiple of {alignment}");
            self.check(Cond::Eq, &message);
            self.macro_release(&mut scope, bytes);
        }

        let space = self.share_base(request.space, &mut scope);
        let is_pair = space == AllocationSpace::v8(space.top) && is_short && !request.has_top;
        let spare;
        let limit = match space.top {
            Address::Based(base, offset @ -512..=504) if is_pair => {
                spare = self.macro_scratch(&mut scope);
                self.ldp(result, spare, base.at(offset));
                self.adds(result, result, size);
                spare
            }
            top => {
                if !request.has_top {
                    self.load_word(result, Word::At(top));
                }
                self.adds(result, result, size);
                spare = self.macro_scratch(&mut scope);
                self.word_in(space.limit, spare)
            }
        };
        // A sum that wrapped around counts as above the limit.
        self.ccmp(result, limit, Nzcv::C, Cond::Lo);
        self.b_cond(Cond::Hi, gc_required);
        self.macro_release(&mut scope, spare);
        self.store_word(result, space.top);

        if let Source::Constant(size) = size {
            self.sub(result, result, size - i64::from(heap_tag));
        } else {
            self.sub(result, result, size);
            if heap_tag != 0 {
                self.add(result, result, imm(heap_tag));
            }
        }
        self.end_macro(scope);
        self.mark_accesses(marks);
    }

    /// `size` as an operand of 64 bits.
    #[track_caller]
    fn widen_size(&mut self, size: Source, scope: &mut MacroScope) -> Source {
        let Some(register) = size.register().filter(|it| it.width() == Width::W32) else {
            return size;
        };
        match size {
            Source::Register(_) => register.w().uxtw().into(),
            Source::Shifted(shifted) if shifted.shift() == Shift::Lsl => {
                register.w().uxtw().lsl(shifted.amount()).into()
            }
            Source::Shifted(_) => {
                let bytes = self.macro_scratch(scope);
                self.mov(bytes.w(), size);
                bytes.into()
            }
            _ => size,
        }
    }

    /// Forms the address of the top just once, if a register can be spared for it.
    #[track_caller]
    fn share_base(&mut self, space: AllocationSpace, scope: &mut MacroScope) -> AllocationSpace {
        if matches!(space.top, Address::Based(..)) || self.free_scratch().general().len() < 2 {
            return space;
        }
        let base = self.macro_scratch(scope);
        self.form_address(base, space.top);
        let top = Address::Based(base, 0);
        match space == AllocationSpace::v8(space.top) {
            true => AllocationSpace::v8(top),
            false => AllocationSpace { top, ..space },
        }
    }
}
