//! A text that is one instruction.

use arm64_disasm::{Instruction, decode};

use crate::input::Input;
use crate::syntax::{self, Diagnostic, Scope, Statements, Syntax};
use crate::{Error, instruction};

/// The word of one instruction, whatever features it needs. It allocates only to fail.
///
/// A destination is a distance from the instruction: `b #8` or `b .+8`.
pub fn encode(text: &str) -> Result<u32, Error> {
    encode_in(text, Scope::alone(None))
}

/// As [`encode`], for an instruction at `address`, so that a destination may be an address as
/// objdump prints it. One such as `#0x40` is an error, as it could be an address or a distance.
///
/// ```
/// # use arm64_parse::{encode, encode_at};
/// assert_eq!(encode_at("bl 27240 <abort>", 0x27200)?, encode("bl #0x40")?);
/// assert_eq!(encode_at("adrp x0, 0x28000", 0x27200)?, encode("adrp x0, #4096")?);
/// # Ok::<(), arm64_parse::Error>(())
/// ```
pub fn encode_at(text: &str, address: u64) -> Result<u32, Error> {
    encode_in(text, Scope::alone(Some(address)))
}

/// As [`encode`], but gives what the word decodes to, under the alias that disassemblers prefer.
pub fn parse(text: &str) -> Result<Instruction, Error> {
    decode(encode(text)?)
        .map_err(|undefined| Input::root(&[]).error(&Diagnostic::new(0, undefined.to_string())))
}

fn encode_in(text: &str, scope: Scope<'_>) -> Result<u32, Error> {
    let source = syntax::without_byte_order_mark(text.as_bytes());
    only_instruction(source, &scope).map_err(|diagnostic| Input::root(source).error(&diagnostic))
}

fn only_instruction(source: &[u8], scope: &Scope<'_>) -> Result<u32, Diagnostic> {
    if let Some((_, diagnostic)) = syntax::long_lines(source).next() {
        return Err(diagnostic);
    }
    let mut statements = Statements::new(source, Syntax::Gnu);
    let Some(first) = statements.next() else {
        return Err(Diagnostic::new(0, "expected an instruction"));
    };
    let mut cursor = first?;
    let name = cursor.word();
    if name.starts_with(b".") || cursor.peek() == b':' && !cursor.is_at_specifier() {
        let message = "expected an instruction; labels and directives need `TextAssembler`";
        return Err(Diagnostic::new(0, message));
    }
    let word = instruction::read(name, cursor, scope)?.word;
    if scope.uses_pages.get() && scope.origin.is_none() {
        let message = "this depends on the instruction's address; use `encode_at`";
        return Err(Diagnostic::new(0, message));
    }
    match statements.next() {
        None => Ok(word),
        Some(second) => Err(Diagnostic::new(
            second?.at(),
            "expected only one instruction; more need `TextAssembler`",
        )),
    }
}
