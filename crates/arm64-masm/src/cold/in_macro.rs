//! The slow paths of the assembler's own macros.

use core::panic::Location;

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use crate::MacroAssembler;

impl MacroAssembler {
    /// As [`cold`](Self::cold), for a macro whose slow path calls `callee` and goes on at `back`.
    /// Only a label or a distance need be named, to be checked.
    /// A closure loses the caller's line, so this gives that line to its errors and its coverage.
    ///
    /// Ask for it while the macro holds its operands, and before it takes its temporaries. `emit`
    /// gets no workaround for an erratum.
    #[track_caller]
    pub(crate) fn cold_in_macro(
        &mut self,
        callee: impl Into<Option<Destination>>,
        back: Label,
        emit: impl FnOnce(&mut Self) + Send + Sync + 'static,
    ) -> Label {
        let (location, at) = (Location::caller(), self.raw.buffer.cursor());
        let label = match callee.into() {
            Some(Destination::Label(label)) => self.raw.buffer.index_of(label).map(|_| label),
            Some(Destination::Relative(bytes)) => {
                self.refuse(format_args!(
                    "cold code cannot call by {bytes} bytes, as it is placed later: use a label"
                ));
                None
            }
            _ => None,
        };
        self.cold(move |masm| {
            let exit = label.map(|label| (label, at, location));
            masm.cold_state().stubs.exits.extend(exit);
            masm.unwatched(location, |masm| {
                emit(masm);
                masm.b(back);
            });
            // No piece is placed after an error, so this one has caused any that there is.
            masm.raw.buffer.blame(location);
        })
    }
}
