//! Where a call returns to once its function has been invalidated.
//!
//! Until the code is finished, a lazy exit is a mark whose tag is the index of a *request*.

use core::panic::Location;

use crate::buffer::Buffer;
use crate::code::MarkKind;
use crate::operand::Label;
use crate::parts::narrow;
use crate::{Code, ErrorKind};

/// A call, with the code that it returns to instead once its function has been invalidated.
///
/// The instruction before that code belongs to it, and stands for the call: unwinders and stack
/// walks look there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LazyExit {
    call: u32,
    exit: u32,
}

impl LazyExit {
    /// A lazy exit for [`CodeParts`](crate::CodeParts).
    pub fn new(call: usize, exit: usize) -> Self {
        let (call, exit) = (narrow(call), narrow(exit));
        Self { call, exit }
    }

    /// Where the call is.
    #[inline]
    pub fn call(self) -> usize {
        self.call as usize
    }

    /// Where it is to return. For a call that itself leaves the function for good, that is its own
    /// return address.
    #[inline]
    pub fn exit(self) -> usize {
        self.exit as usize
    }
}

/// One call of `lazy_exit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExitRequest {
    exit: Option<Label>,
    at: u32,
    location: &'static Location<'static>,
    calls: u32,
}

impl Buffer {
    /// Gives the next instruction a lazy exit at a label that will be bound, or else at its own
    /// return address.
    #[track_caller]
    pub fn lazy_exit(&mut self, exit: Option<Label>) {
        self.add_mark(MarkKind::LazyExit, self.notes.exit_requests.len() as u64);
        let at = self.cursor();
        self.notes.exit_requests.push(ExitRequest {
            exit,
            at,
            location: Location::caller(),
            calls: 0,
        });
    }

    /// Whether a lazy exit is among the marks from the index `first` on.
    #[inline]
    pub fn has_lazy_exit_among(&self, first: usize) -> bool {
        let marks = self.notes.marks.get(first..).unwrap_or_default();
        marks.iter().any(|mark| mark.kind == MarkKind::LazyExit)
    }

    /// Turns the requests into exits, once everything has its final offset.
    #[inline(never)]
    pub(crate) fn resolve_lazy_exits(&mut self) {
        if self.error().is_some() {
            return;
        }
        if let Err((request, cause)) = self.try_resolve_lazy_exits() {
            let kind = ErrorKind::InvalidOperand;
            self.fail_at(
                kind,
                request.at,
                request.location,
                format_args!("`lazy_exit`: {cause}"),
            );
        }
        (self.notes.marks).retain(|mark| mark.kind != MarkKind::LazyExit);
        self.notes.exit_requests.clear();
    }

    fn try_resolve_lazy_exits(&mut self) -> Result<(), (ExitRequest, &'static str)> {
        let patchable = self.patchable_calls();
        for index in 0..self.notes.marks.len() {
            let mark = self.notes.marks[index];
            if mark.kind != MarkKind::LazyExit || !self.is_call(mark.offset, &patchable) {
                continue;
            }
            self.notes.exit_requests[mark.tag as usize].calls += 1;
            let (request, call) = (self.notes.exit_requests[mark.tag as usize], mark.offset);
            let exit = (request.exit).map_or(Some(call + 4), |label| self.offset_of(label));
            let exit = exit.ok_or((request, "its code is never placed"))?;
            if self.notes.lazy_exits.last().map(|last| last.call) == Some(call) {
                return Err((request, "the call already has one"));
            }
            self.notes.lazy_exits.push(LazyExit { call, exit });
        }
        match self.notes.exit_requests.iter().find(|it| it.calls != 1) {
            Some(&request) => Err((request, super::CALL_MUST_FOLLOW)),
            None => Ok(()),
        }
    }
}

impl Code {
    /// The lazy exits, which the macro assembler's `lazy_exit` records, in the order of their calls.
    #[inline]
    pub fn lazy_exits(&self) -> &[LazyExit] {
        &self.notes.lazy_exits
    }
}
