//! The encodings of the table, as docs/coverage.md counts them.

use std::collections::HashSet;
use std::ptr;

use arm64_disasm::internal::{self, Candidate};
use arm64_masm::asm::internal::{Encoding, Form};

/// One candidate of the decoder for each encoding.
pub fn rows() -> Vec<Candidate> {
    let mut seen = HashSet::new();
    let is_new = |row: &Candidate| seen.insert(identity(row.form, row.encoding));
    internal::candidates().filter(is_new).collect()
}

/// The addresses of a form and of its encoding. The compiler may merge equal encodings of two
/// forms, such as those of `mov` and `mova`.
pub type Identity = (usize, Option<usize>);

/// The table has a copy of `mrs` and its like for each group of registers. They count as one.
pub fn identity(form: &'static Form, encoding: &'static Encoding) -> Identity {
    let has_register = encoding.mask & 31 != 31;
    let has_copies = has_register && matches!(form.mnemonic, "mrs" | "msr" | "mrrs" | "msrr");
    let encoding = (!has_copies).then(|| ptr::from_ref(encoding).addr());
    (ptr::from_ref(form).addr(), encoding)
}
