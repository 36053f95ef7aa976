//! Collecting the errors of one reading.
//!
//! An error that shows at the end is *late*: the text of its statement, which a macro may have
//! made, is gone by then. So it only has the statement's serial number, and gets its position and
//! its notes when the next reading comes to that statement.

use std::borrow::Cow;
use std::ops::Range;

use crate::input::Input;
use crate::syntax::Diagnostic;
use crate::{Error, Errors, MAX_ERRORS};

/// A part of a statement that has been read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    statement: u32,
    /// From the statement's start.
    start: u16,
    end: u16,
}

impl Site {
    /// Where it is, counted from the statement's start.
    pub fn span(self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    /// Another part of the same statement.
    #[inline]
    pub fn part(self, span: Range<usize>) -> Self {
        let narrow = |offset: usize| offset.try_into().unwrap_or(u16::MAX);
        let (start, end) = (narrow(span.start), narrow(span.end));
        Self { start, end, ..self }
    }
}

#[derive(Default)]
pub struct Report {
    /// Each with its offset in the source itself, by which they are sorted.
    errors: Vec<(usize, Error)>,
    /// Each with its statement, from whose start it counts.
    late: Vec<(u32, Diagnostic)>,
    /// The late errors of the reading before, the last first.
    awaited: Vec<(u32, Diagnostic)>,
    /// The present statement's serial number, from 1.
    statement: u32,
    statement_start: usize,
    has_ended: bool,
    is_cut_short: bool,
}

/// An error about no statement in particular.
pub fn about_source(message: &'static str) -> Errors {
    Errors::new([Input::root(&[]).error(&Diagnostic::new(0, message))])
}

impl Report {
    #[inline]
    pub fn begin_statement(&mut self, input: &Input<'_>) {
        (self.statement, self.statement_start) = (self.statement + 1, input.statement.get());
        if (self.awaited.last()).is_some_and(|(statement, _)| *statement <= self.statement) {
            self.add_awaited(input);
        }
    }

    #[cold]
    fn add_awaited(&mut self, input: &Input<'_>) {
        if let Some((_, error)) = self.awaited.pop() {
            self.add(input, &error.moved(self.statement_start));
        }
    }

    pub fn statement_start(&self) -> usize {
        self.statement_start
    }

    #[inline]
    pub fn site(&self, span: Range<usize>) -> Site {
        let (statement, start) = (self.statement, self.statement_start);
        let whole = Site {
            statement,
            ..Site::default()
        };
        whole.part(span.start.saturating_sub(start)..span.end.saturating_sub(start))
    }

    #[cold]
    pub fn add(&mut self, input: &Input<'_>, error: &Diagnostic) {
        if self.errors.len() <= MAX_ERRORS {
            let offset = input.offset_in_root(error.at());
            self.errors.push((offset, input.error(error)));
        }
        if self.errors.len() > MAX_ERRORS {
            self.cut_short();
        }
    }

    /// Adds an error whose offsets count from the start of the statement of `site`.
    #[cold]
    pub fn add_late(&mut self, site: Site, error: Diagnostic) {
        if !self.has_just_refused(site) {
            self.late.push((site.statement, error));
        }
    }

    /// Whether the latest late error is in the statement of `site`, which needs no other.
    #[inline]
    pub fn has_just_refused(&self, site: Site) -> bool {
        (self.late.last()).is_some_and(|(statement, _)| *statement == site.statement)
    }

    /// Adds a late error that starts by quoting `site`.
    pub fn refuse(&mut self, site: Site, predicate: impl Into<Cow<'static, str>>) {
        self.add_late(site, Diagnostic::about(site.span(), predicate));
    }

    /// Whether to stop looking for late errors.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.late.len() > MAX_ERRORS
    }

    /// Leaves the rest of the source unread, as `.end` does.
    pub fn end(&mut self) {
        self.has_ended = true;
    }

    /// Gives up on the rest of the source, for the error that comes next.
    pub fn cut_short(&mut self) {
        (self.has_ended, self.is_cut_short) = (true, true);
    }

    /// Takes [`cut_short`](Self::cut_short) back, as the whole source had been read by then.
    pub fn resume(&mut self) {
        self.is_cut_short = false;
    }

    #[inline]
    pub fn goes_on(&self) -> bool {
        !self.has_ended
    }

    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty() || !self.late.is_empty()
    }

    /// What another reading must start with, or else all the errors.
    pub fn for_next_reading(mut self) -> Result<Self, Errors> {
        if self.late.is_empty() {
            return Err(self.into_errors());
        }
        self.late.sort_by_key(|(statement, _)| *statement);
        self.late.dedup_by_key(|(statement, _)| *statement);
        self.late.reverse();
        Ok(Self {
            awaited: self.late,
            ..Self::default()
        })
    }

    pub fn into_errors(mut self) -> Errors {
        if self.errors.is_empty() {
            // Only an included file that has changed between the readings can bring this about.
            return about_source("the source has changed while it was read");
        }
        self.errors.sort_by_key(|(offset, _)| *offset);
        Errors::new(self.errors.into_iter().map(|(_, error)| error))
    }
}
