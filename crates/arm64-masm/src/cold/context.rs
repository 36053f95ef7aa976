//! What is in force at one place in the code, so that it can be put in force at another.

use alloc::vec::Vec;

use arm64_asm::internal::SourceLine;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::debug::DebugSettings;
use crate::frame::flow::Bookmark;
use crate::scratch::ScratchRegisters;
use crate::watch::Workarounds;

/// Coverage is left out: its counters belong to whatever array is chosen when the code is emitted.
#[derive(Debug)]
pub(super) struct Context {
    pub bookmark: Bookmark,
    /// A number that equal unwind rules share.
    pub rules: u32,
    pub line: SourceLine,
    scratch: ScratchRegisters,
    unsaved: RegList,
    /// Those of the open feature scopes.
    features: Vec<Feature>,
    debug: DebugSettings,
    workarounds: Workarounds,
    extension: Option<u32>,
}

impl Context {
    pub fn acquired(&self) -> RegList {
        self.scratch.acquired
    }
}

impl MacroAssembler {
    pub(super) fn context(&mut self) -> Context {
        // Following the code may add unwind steps, so that comes first.
        let bookmark = self.bookmark();
        let buffer = &self.raw.buffer;
        Context {
            bookmark,
            rules: self.cold.get_or_insert_default().rules.current(buffer),
            line: buffer.source_line(),
            scratch: self.scratch,
            unsaved: self.unsaved,
            features: buffer.scoped_features().to_vec(),
            debug: self.debug,
            workarounds: self.workarounds(),
            extension: self.extension.as_mut().map(|it| it.save_settings()),
        }
    }

    /// Puts all of `context` in force but its bookmark.
    #[track_caller]
    pub(super) fn restore_context(&mut self, context: &Context) {
        self.raw.follow_to_cursor();
        if !self.has_coverage() {
            self.raw.buffer.set_source_line(context.line);
        }
        let (rules, buffer) = (
            &mut self.cold.get_or_insert_default().rules,
            &mut self.raw.buffer,
        );
        rules.describe(context.rules, buffer);
        buffer.set_scoped_features(&context.features);
        (self.scratch, self.unsaved) = (context.scratch, context.unsaved);
        self.debug = context.debug;
        self.set_workarounds(context.workarounds);
        if let (Some(extension), Some(settings)) = (&mut self.extension, context.extension) {
            extension.restore_settings(settings);
        }
    }
}
