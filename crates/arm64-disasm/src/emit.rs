//! Emitting a mnemonic with operands that are known only at run time.

use alloc::string::ToString;
use alloc::vec::Vec;

use arm64_asm::internal::{Form, Sink, Text};
use arm64_asm::operand::Operand;
use arm64_asm::{Emitter, ErrorKind};

use crate::Mnemonic;
use crate::generated::forms::FORMS;
use crate::operands::MAX_OPERANDS;

/// Gives every assembler the method [`emit`](Self::emit), which takes an instruction in the shape
/// that [`decode`](crate::decode) gives.
pub trait Emit: Emitter {
    /// Emits what the method of `mnemonic` emits for `operands`: one word, or on the macro
    /// assembler perhaps an expansion. An error is kept for `finish`, with the caller's line.
    ///
    /// ```
    /// use arm64_disasm::asm::prelude::*;
    /// use arm64_disasm::{Emit, Mnemonic, decode};
    ///
    /// let mut asm = Assembler::new(Target::linux());
    /// let load = decode(0xf840_8403)?;
    /// asm.emit(load.mnemonic(), load.operands());
    /// asm.emit(Mnemonic::Add, &[X0.into(), X0.into(), X3.lsl(2).into()]);
    /// assert_eq!(asm.finish()?.bytes(), [0x03, 0x84, 0x40, 0xf8, 0x00, 0x08, 0x03, 0x8b]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A decoded destination is a distance, which means another address once the instruction has
    /// moved. Replace it by a `Label` or an `Absolute`, or use the crate `arm64-move`.
    #[inline]
    #[track_caller]
    fn emit(&mut self, mnemonic: Mnemonic, operands: &[Operand]) {
        if let Some(form) = choose_form(self, mnemonic, operands) {
            self.put_declined(form, operands);
        }
    }
}

impl<E: Emitter> Emit for E {}

/// It is an error if no form has so many operands.
#[track_caller]
fn choose_form(
    sink: &mut dyn Sink,
    mnemonic: Mnemonic,
    operands: &[Operand],
) -> Option<&'static Form> {
    let forms = FORMS[mnemonic as usize];
    if let Some(form) = Form::choose(forms, operands) {
        return Some(form);
    }
    let counts = (0..=MAX_OPERANDS).filter(|&count| forms.iter().any(|form| form.arity() == count));
    let counts = Vec::from_iter(counts.map(|count| count.to_string())).join(" or ");
    sink.buffer_mut().fail(
        ErrorKind::InvalidOperand,
        format_args!(
            "`{}`: the number of operands must be {counts}, not {}",
            Text(mnemonic.as_str(), operands),
            operands.len()
        ),
    );
    None
}
