//! Reference counts in objects' headers.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{SmiCheck, Tagging, ValueFormat};

/// Where each heap object counts the references to it. No macro changes a count atomically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RefCounts {
    /// How values are represented.
    pub tagging: Tagging,
    /// The offset of the count.
    pub count: u32,
    /// Its size.
    pub width: Width,
    /// An object whose count has this bit set is *immortal*: no macro writes to it. A count that
    /// grows as far as this bit stays there, where it would otherwise wrap around in the end.
    pub immortal_bit: Option<u8>,
}

impl RefCounts {
    /// The counts of 64-bit CPython with its global lock: 32 bits, and immortal when negative.
    pub const CPYTHON: Self = Self {
        tagging: Tagging::new(ValueFormat::Untagged),
        count: 0,
        width: Width::W32,
        immortal_bit: Some(31),
    };
}

impl Layout for RefCounts {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        let (count, bits) = (self.count, self.width.bits());
        let bytes = (bits / 8).min(self.tagging.alignment());
        check.require(
            count % bytes == 0,
            format_args!("`RefCounts::count` is {count}, but must be a multiple of {bytes}"),
        );
        if let Some(bit) = self.immortal_bit {
            check.shift("RefCounts::immortal_bit", bit, 1, bits as u8 - 1);
        }
    }
}

/// What happens to a count.
#[derive(Clone, Copy, Debug)]
enum Change {
    Retain,
    /// With where to go if it becomes 0.
    Release(Label),
}

impl MacroAssembler {
    /// Adds 1 to the count of `value`, unless that is immortal or no heap object.
    #[doc(alias("Py_INCREF", "Py_XINCREF", "incref"))]
    #[track_caller]
    pub fn retain_value(&mut self, counts: RefCounts, value: XReg, smi_check: SmiCheck) {
        const NAME: &str = "retain_value";
        expand_marked!(self, NAME, counts, [input("value", value)], {
            self.change_count(NAME, counts, value, smi_check, Change::Retain);
        });
    }

    /// Subtracts 1 from the count of `value`, unless that is immortal or no heap object. If that
    /// was the last reference, [cold code](Self::cold) calls `stub` with the object in x0, as a
    /// [write barrier](crate::runtime::WriteBarrier) does. [`barrier_stub`](Self::barrier_stub)
    /// makes a stub that calls Rust to free it.
    ///
    /// It needs no frame, and works on either stack pointer. Its operand and lr are kept.
    #[doc(alias("Py_DECREF", "Py_XDECREF", "decref"))]
    #[track_caller]
    pub fn release_value(
        &mut self,
        counts: RefCounts,
        stub: impl Into<Destination>,
        value: XReg,
        smi_check: SmiCheck,
    ) {
        const NAME: &str = "release_value";
        let (stub, tagging) = (stub.into(), counts.tagging);
        expand!(self, NAME, counts, [input("value", value)], {
            let (done, call) = (self.label(), self.stub_call(NAME, stub, None));
            let free = self.cold_in_macro(stub, done, move |masm| {
                let mut object = value;
                if tagging.boxes_references() {
                    // The call moves it to x0 before it needs a scratch register.
                    expand!(masm, NAME, (), [], |spare| {
                        object = masm.reference_in(tagging, value, spare);
                    });
                }
                masm.call_barrier_stub(call, object, 0);
            });
            self.change_count(NAME, counts, value, smi_check, Change::Release(free));
            self.bind(done);
        });
    }

    /// As [`release_value`](Self::release_value), but branches to `was_last` with the count at 0.
    /// Use it where freeing an object can run the VM's code, and so needs an exit frame.
    #[track_caller]
    pub fn release_value_or_jump(
        &mut self,
        counts: RefCounts,
        value: XReg,
        smi_check: SmiCheck,
        was_last: Label,
    ) {
        const NAME: &str = "release_value_or_jump";
        expand_marked!(self, NAME, counts, [input("value", value)], {
            self.change_count(NAME, counts, value, smi_check, Change::Release(was_last));
        });
    }

    #[track_caller]
    fn change_count(
        &mut self,
        name: &'static str,
        counts: RefCounts,
        value: XReg,
        smi_check: SmiCheck,
        change: Change,
    ) {
        let (tagging, done) = (counts.tagging, self.label());
        self.filter_smi(tagging, smi_check, value, done);
        let mut scope = self.begin_macro(name, RegList::EMPTY);
        let count = self.macro_scratch(&mut scope).with_width(counts.width);
        let mut object = value;
        if tagging.boxes_references() {
            let spare = self.macro_scratch(&mut scope);
            object = self.reference_in(tagging, value, spare);
        }
        let field = tagging.field(object, counts.count);
        self.ldr(count, field);
        if let Some(bit) = counts.immortal_bit {
            self.tbnz(count, bit, done);
        }
        match change {
            Change::Retain => {
                self.add(count, count, 1);
                self.str(count, field);
            }
            Change::Release(was_last) => {
                if self.emits_debug_code() {
                    self.cmp(count, 0);
                    self.check(
                        Cond::Ne,
                        "an object is released more often than it was retained",
                    );
                }
                self.sub(count, count, 1);
                self.str(count, field);
                self.cbz(count, was_last);
            }
        }
        self.end_macro(scope);
        self.bind(done);
    }
}
