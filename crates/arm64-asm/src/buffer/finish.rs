//! Handing the finished code over.

use core::mem::swap;

use super::Buffer;
use crate::{Code, Error};

impl Buffer {
    /// Moves the code out, and starts afresh. After an error nothing changes, so that asking again
    /// fails again.
    pub fn finish(&mut self) -> Result<Code, Error> {
        self.complete()?;
        let mut code = Code::default();
        self.hand_over(&mut code);
        Ok(code)
    }

    /// As [`finish`](Self::finish), but replaces `code` and takes that one's memory.
    pub fn finish_into(&mut self, code: &mut Code) -> Result<(), Error> {
        self.complete()?;
        self.hand_over(code);
        Ok(())
    }

    /// Does what had to wait for the end.
    #[inline(always)]
    fn complete(&mut self) -> Result<(), Error> {
        self.check_scopes();
        if self.error.is_none() {
            self.resolve_all();
        }
        if self.notes.has_lists() {
            self.complete_notes();
        }
        self.error.clone().map_or(Ok(()), Err)
    }

    #[inline(never)]
    fn complete_notes(&mut self) {
        if !self.notes.paddings.is_empty() {
            self.fill_entered_padding();
        }
        if !self.notes.fall_throughs.is_empty() {
            self.check_fall_throughs();
        }
        if !self.notes.prefixes.is_empty() {
            self.check_prefixes();
        }
        if self.notes.symbols.has_exports() {
            self.check_exports();
        }
        if self.has_unresolved_trap_sites() {
            self.resolve_trap_sites();
        }
        if !self.notes.map_requests.is_empty() {
            self.resolve_stack_maps();
        }
        if !self.notes.exit_requests.is_empty() {
            self.resolve_lazy_exits();
        }
        let relocations = &mut self.notes.relocations;
        relocations.sort_unstable_by_key(|relocation| relocation.offset);
    }

    #[inline(always)]
    fn hand_over(&mut self, code: &mut Code) {
        code.first_label = self.labels.first;
        code.features = self.features.used;
        code.platform = self.target.platform();
        code.len = self.cursor();
        swap(&mut code.words, &mut self.words);
        swap(&mut code.notes, &mut self.notes);
        self.labels.finish_into(&mut code.labels);
        self.start_again();
    }
}
