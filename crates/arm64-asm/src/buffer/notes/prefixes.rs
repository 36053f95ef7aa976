//! Checking that each `movprfx` is followed by an instruction that takes it.

use core::panic::Location;

use crate::ErrorKind;
use crate::buffer::Buffer;
use crate::effects::prefix::broken_prefix_rule;

impl Buffer {
    /// Notes that the next instruction is a `movprfx`. `finish` checks the one after it.
    #[track_caller]
    pub(crate) fn note_prefix(&mut self) {
        let at = self.cursor();
        self.notes.prefixes.push((at, Location::caller()));
    }

    pub(in crate::buffer) fn check_prefixes(&mut self) {
        let broken = self.notes.prefixes.iter().find_map(|&(at, location)| {
            // What follows the code, and what data means, are the user's to know.
            let (prefix, sequel) = (self.instruction_at(at)?, self.instruction_at(at + 4)?);
            Some((at, location, broken_prefix_rule(prefix, sequel)?))
        });
        if let Some((at, location, rule)) = broken {
            self.fail_at(
                ErrorKind::Unpredictable,
                at,
                location,
                format_args!("the instruction after this `movprfx` must {rule}"),
            );
        }
        self.notes.prefixes.clear();
    }
}
