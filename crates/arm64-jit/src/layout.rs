//! What follows the code of an installed function.

use arm64_asm::Code;

/// A zero word, `udf #0`, stops code that runs off its end. Code that ends in `ret` gets one too,
/// as it may branch to a label behind that.
const TRAP_SIZE: usize = 4;

/// The offset at which the unwinder's trailer is installed: after the code and its trap.
pub(crate) fn trailer_start(code: &Code) -> usize {
    code.bytes().len().next_multiple_of(4) + TRAP_SIZE
}
