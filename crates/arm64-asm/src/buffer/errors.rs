//! Keeping the first error, and the scopes that must be closed.

use alloc::string::ToString;
use core::fmt;
use core::panic::Location;

use super::Buffer;
use crate::error::Offset;
use crate::{Error, ErrorKind};

/// Proof that a scope of one piece of code is open.
#[derive(Debug)]
pub struct Token {
    owner: u64,
    id: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OpenScope {
    id: u32,
    what: &'static str,
    at: u32,
    location: &'static Location<'static>,
}

impl Buffer {
    /// The first error.
    #[inline(always)]
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// Records an error of the caller at the cursor, if it is the first.
    #[cold]
    #[track_caller]
    pub fn fail(&mut self, kind: ErrorKind, message: fmt::Arguments<'_>) {
        self.fail_at(kind, self.cursor(), Location::caller(), message);
    }

    /// Records an error, if it is the first. From then on nothing is appended.
    #[cold]
    pub fn fail_at(
        &mut self,
        kind: ErrorKind,
        at: u32,
        location: &'static Location<'static>,
        message: fmt::Arguments<'_>,
    ) {
        if self.error.is_none() {
            let offset = Offset {
                bytes: at,
                is_shown: !self.hides_offsets,
            };
            self.error = Some(Error::new(kind, message.to_string(), offset, location));
        }
        self.close_window();
    }

    /// Gives the error, if there is one, to the call at `location`.
    pub fn blame(&mut self, location: &'static Location<'static>) {
        if let Some(error) = &mut self.error {
            error.location = location;
        }
    }

    /// Leaves the offset out of every error's text, for a sink whose user never sees offsets.
    pub fn hide_offsets(&mut self) {
        self.hides_offsets = true;
    }

    /// Notes that the caller has begun `what`, which must end before the code does.
    #[inline]
    #[track_caller]
    pub fn open_scope(&mut self, what: &'static str) -> Token {
        let id = self.open_scopes.last().map_or(0, |last| last.id + 1);
        let scope = OpenScope {
            id,
            what,
            at: self.cursor(),
            location: Location::caller(),
        };
        self.open_scopes.push(scope);
        Token {
            owner: self.identity(),
            id,
        }
    }

    /// Ends a scope, in any order. A token of other code is an error, and gives false.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn close_scope(&mut self, token: Token) -> bool {
        let index = self
            .open_scopes
            .iter()
            .rposition(|scope| scope.id == token.id);
        match index.filter(|_| token.owner == self.identity()) {
            Some(index) => {
                self.open_scopes.remove(index);
                true
            }
            None => {
                let message =
                    "the scope was begun on another assembler, or before a finish or reset";
                self.fail(ErrorKind::UnbalancedScope, format_args!("{message}"));
                false
            }
        }
    }

    /// A scope that is still open is an error.
    #[inline]
    pub fn check_scopes(&mut self) {
        if let Some(&OpenScope {
            what, at, location, ..
        }) = self.open_scopes.first()
        {
            self.fail_at(
                ErrorKind::UnbalancedScope,
                at,
                location,
                format_args!("{what} begins here and is never ended"),
            );
        }
    }
}
