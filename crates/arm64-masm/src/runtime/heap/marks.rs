//! Passing a mark to a heap macro's loads and stores.

/// As `expand!`, and puts the marks that wait before the macro on each of its accesses.
macro_rules! expand_marked {
    ($masm:ident, $($rest:tt)*) => {{
        let marks = $masm.waiting_marks();
        $crate::runtime::expansion::expand!($masm, $($rest)*);
        $masm.mark_accesses(marks);
    }};
}

pub(super) use expand_marked;
